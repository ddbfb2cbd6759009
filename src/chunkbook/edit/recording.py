"""Calls of edits as the JSON values that a recipe stores, and applying them.

Each `record_` function takes its arguments as xarray's method does, and returns an Edit. `apply_edit` carries it
out, both at first and in every update, so the two cannot differ. The field names of the structs below are keys in
saved recipes, and must not change.
"""

from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from chunkbook.edit import attributes, coordinates, dimensions
from chunkbook.edit.cell_checksums import check_same_cells, checksum_of_cells
from chunkbook.edit.json_values import (
    AttributeJson,
    TypedArray,
    dump_attribute,
    dump_typed_array,
    load_attribute,
    load_typed_array,
    malformed_edit,
)
from chunkbook.edit.lookup import new_path
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.model.options import Edit


class _GivenVariable(Struct):
    dims: list[str]
    data: TypedArray
    attrs: dict[str, AttributeJson]


class _AssignCoords(Struct):
    coords: dict[str, _GivenVariable]
    checksums: dict[str, int]

    def apply(self, dataset: Dataset) -> Dataset:
        check_same_cells(dataset, self.checksums)
        variables = {new_path(path, dataset): _load_variable(given) for path, given in self.coords.items()}
        return coordinates.assign_coords(dataset, variables)


class _SetCoords(Struct):
    names: list[str]

    def apply(self, dataset: Dataset) -> Dataset:
        return coordinates.set_coords(dataset, self.names)


class _ExpandDims(Struct):
    dims: list[tuple[str, int | _GivenVariable]]
    """Each name with its length or its labels. It is a list, since JSON need not keep the order of keys."""
    axes: list[int] | None

    def apply(self, dataset: Dataset) -> Dataset:
        new_dims = {name: given if isinstance(given, int) else _load_variable(given) for name, given in self.dims}
        return dimensions.expand_dims(dataset, new_dims, self.axes)


class _Squeeze(Struct):
    dims: list[str] | None
    drop: bool

    def apply(self, dataset: Dataset) -> Dataset:
        return dimensions.squeeze(dataset, self.dims, self.drop)


class _Transpose(Struct):
    dims: list[str]
    missing_dims: str

    def apply(self, dataset: Dataset) -> Dataset:
        return dimensions.transpose(dataset, self.dims, self.missing_dims)


class _SwapDims(Struct):
    dims: dict[str, str]

    def apply(self, dataset: Dataset) -> Dataset:
        return dimensions.swap_dims(dataset, self.dims)


class _AssignVariableAttrs(Struct):
    name: str
    attrs: dict[str, AttributeJson | None]

    def apply(self, dataset: Dataset) -> Dataset:
        changes = {key: None if spec is None else load_attribute(key, spec) for key, spec in self.attrs.items()}
        return attributes.assign_variable_attrs(dataset, self.name, changes)


_ARGUMENTS_OF: dict[str, Any] = {
    "assign_coords": _AssignCoords,
    "set_coords": _SetCoords,
    "expand_dims": _ExpandDims,
    "squeeze": _Squeeze,
    "transpose": _Transpose,
    "swap_dims": _SwapDims,
    "assign_variable_attrs": _AssignVariableAttrs,
}


def apply_edit(dataset: Dataset, edit: Edit) -> Dataset:
    """Return the dataset after an edit that a `record_` function made, in this run or for a stored recipe."""
    if edit.method not in _ARGUMENTS_OF:
        raise UsageError(f"the recipe was edited with {edit.method!r}, which this chunkbook lacks\nUpgrade chunkbook.")
    try:
        arguments = msgspec.convert(edit.arguments, _ARGUMENTS_OF[edit.method])
    except msgspec.ValidationError as error:
        raise malformed_edit(f"in {edit.method}, {error}") from error
    return arguments.apply(dataset)


def record_assign_coords(dataset: Dataset, coords: Mapping[str, Any]) -> Edit:
    """Record `assign_coords`. The values are stored, with a checksum of the cells that they were given for."""
    variables = coordinates.make_coordinates(dataset, coords)
    existing_dims = [dim for dim in dataset.sizes() if any(dim in variable.dims for variable in variables.values())]
    arguments = _AssignCoords(
        coords={path: _dump_variable(variable) for path, variable in variables.items()},
        checksums={dim: checksum_of_cells(dataset, dim) for dim in existing_dims},
    )
    return _edit("assign_coords", arguments)


def record_set_coords(names: str | Iterable[str]) -> Edit:
    """Record `set_coords`, of one variable or several."""
    return _edit("set_coords", _SetCoords(_list_of_names(names)))


def record_expand_dims(dim: str | Iterable[str] | Mapping[str, Any], axis: int | Sequence[int] | None = None) -> Edit:
    """Record `expand_dims`. `dim` is a name, several, or a dict that gives each a length or a list of labels."""
    names = _list_of_names(dim)
    if len(set(names)) < len(names):
        raise UsageError("a new dimension is named twice\nName each once.")
    given = dim if isinstance(dim, Mapping) else dict.fromkeys(names, 1)
    new_dims = [(name, _dump_length_or_labels(name, given[name])) for name in names]
    axes = None
    if axis is not None:
        if np.asarray(axis).dtype.kind not in "iu":
            raise UsageError(f"axis cannot be {axis!r}\nGive a whole number for each new dimension.")
        axes = np.ravel(axis).tolist()
    return _edit("expand_dims", _ExpandDims(new_dims, axes))


def record_squeeze(dim: str | Iterable[str] | None = None, drop: bool = False) -> Edit:
    """Record `squeeze`. Without `dim`, an update removes the dimensions that have the length 1 by then."""
    return _edit("squeeze", _Squeeze(None if dim is None else _list_of_names(dim), bool(drop)))


def record_transpose(dims: Iterable[str | EllipsisType], missing_dims: str = "raise") -> Edit:
    """Record `transpose`. One of the dimensions may be `...`, for all that are not named."""
    names = _list_of_names([dimensions.THE_REST if dim is ... else dim for dim in dims])
    return _edit("transpose", _Transpose(names, str(missing_dims)))


def record_swap_dims(dims: Mapping[str, str]) -> Edit:
    """Record `swap_dims`, given the new name of each dimension by its old one."""
    return _edit("swap_dims", _SwapDims({_name(old): _name(new) for old, new in dims.items()}))


def record_variable_attrs(name: str, attrs: Mapping[str, Any]) -> Edit:
    """Record the setting of one variable's attributes. A value of None removes the attribute."""
    dumped = {_name(key): None if value is None else dump_attribute(key, value) for key, value in attrs.items()}
    return _edit("assign_variable_attrs", _AssignVariableAttrs(_name(name), dumped))


def _edit(method: str, arguments: Struct) -> Edit:
    return Edit(method, msgspec.to_builtins(arguments))


def _name(name: Any) -> str:
    if not isinstance(name, str):
        raise UsageError(f"{name!r} cannot be a name\nUse text.")
    return str(name)  # not a subclass, such as NumPy's


def _list_of_names(names: Any) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [_name(names)]
    return [_name(name) for name in names]


def _dump_length_or_labels(name: str, given: Any) -> int | _GivenVariable:
    import xarray as xr

    if isinstance(given, int | np.integer):
        return int(given)
    if np.ndim(given) != 1:
        raise UsageError(f"the new dimension {name!r} cannot be {given!r}\nGive its length, or a list of labels.")
    path = paths.absolute(name)
    labels = xr.Variable("label", np.asarray(given), getattr(given, "attrs", None))
    return _dump_variable(coordinates.stored_variable(path, [path], labels))


def _dump_variable(variable: Variable) -> _GivenVariable:
    assert variable.values is not None
    attrs = {name: dump_attribute(name, value) for name, value in variable.attrs.items()}
    return _GivenVariable(list(variable.dims), dump_typed_array(variable.values), attrs)


def _load_variable(given: _GivenVariable) -> Variable:
    values = load_typed_array(given.data)
    if len(given.dims) != values.ndim:
        raise malformed_edit("a coordinate does not have one dimension for each axis")
    attrs = {name: load_attribute(name, spec) for name, spec in given.attrs.items()}
    return Variable(tuple(map(paths.absolute, given.dims)), values.shape, Encoding(values.dtype), attrs, values)
