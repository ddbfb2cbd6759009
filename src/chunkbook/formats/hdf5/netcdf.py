"""HDF5 datasets as netCDF variables, by the rules of the netCDF library.

HDF5 has no dimensions. A netCDF dimension is a dataset that is marked as a "dimension scale", and other datasets
attach it to their axes. An axis with no scale gets a "phony" dimension.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.formats.hdf5.attributes import Hdf5Attribute
from chunkbook.formats.hdf5.datasets import DatasetDescription
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout, Packing

_HIDDEN_ATTRS = frozenset({
    "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates",
    "_NCProperties", "_nc3_strict", "_IsNetcdf4", "_SuperblockVersion", "_Format", "_Codecs",
})  # fmt: skip
_DIMENSION_ONLY = "This is a netCDF dimension but not a netCDF variable"
_NOT_A_COORDINATE = "_nc4_non_coord_"
"""netCDF puts this before the name of a variable that is named like a dimension without being its coordinate."""
_DEFAULT_FILL_VALUES = {
    "i1": -127, "i2": -32767, "i4": -2147483647, "i8": -9223372036854775806,
    "u1": 255, "u2": 65535, "u4": 4294967295, "u8": 18446744073709551614,
    "f4": 9.969209968386869e36, "f8": 9.969209968386869e36,
}  # fmt: skip


class NamedDataset(NamedTuple):
    """A dataset with paths in the place of addresses."""

    path: str
    description: DatasetDescription
    scale_paths: tuple[str | None, ...]
    """The path of each axis's dimension scale, or None. It is empty if no scale is attached."""
    is_readable: bool

    def scale_path(self, axis: int) -> str | None:
        return self.scale_paths[axis] if axis < len(self.scale_paths) else None


@dataclass(slots=True)
class _NetcdfDimension:
    path: str
    length: int
    """That of an unlimited dimension grows to the longest of its variables."""
    is_unlimited: bool


def visible_attrs(attributes: tuple[Hdf5Attribute, ...]) -> dict[str, Any]:
    """Return the values of the attributes that users see: not netCDF's bookkeeping, nor those that have no value."""
    return {item.name: item.value for item in attributes if not item.problem and item.name not in _HIDDEN_ATTRS}


@lru_cache(64)
def netcdf_variables(groups: tuple[str, ...], datasets: tuple[NamedDataset, ...]) -> dict[str, tuple[str, Header]]:
    """Return the path of each variable's dataset and the variable's header, by the variable's path.

    `groups` are the paths of all groups, with parents before their children.
    """
    dimensions_of = _assign_dimensions(groups, datasets)
    variables = {}
    for dataset in datasets:
        if dataset.path in dimensions_of:
            name = paths.leaf(dataset.path).removeprefix(_NOT_A_COORDINATE)
            axes = tuple((dim.path, dim.length, dim.is_unlimited) for dim in dimensions_of[dataset.path])
            variables[paths.join(paths.parent(dataset.path), name)] = dataset.path, _header(dataset.description, axes)
    return variables


def _assign_dimensions(
    groups: tuple[str, ...], datasets: tuple[NamedDataset, ...]
) -> dict[str, list[_NetcdfDimension]]:
    """Return the dimensions of each readable variable, by the path of its dataset."""
    dimensions = _NetcdfDimensions()
    variables_in: dict[str, list[tuple[NamedDataset, dict[str, Any]]]] = {group: [] for group in groups}
    for dataset in datasets:
        attrs = {attribute.name: attribute.value for attribute in dataset.description.attributes}
        if text(attrs, "CLASS") == "DIMENSION_SCALE" and dataset.description.dataspace.shape:
            dimensions.add_scale(dataset, attrs)
        if not text(attrs, "NAME").startswith(_DIMENSION_ONLY):
            variables_in[paths.parent(dataset.path)].append((dataset, attrs))

    dimensions_of = {}
    for group in _children_first(groups):
        for dataset, attrs in variables_in[group]:
            named = dimensions.named_for(dataset, attrs)
            for dimension, length in zip(named, dataset.description.shape, strict=True):
                if dimension is not None:
                    dimension.length = max(dimension.length, length)
            if dataset.is_readable:
                dimensions_of[dataset.path] = dimensions.complete(dataset, named)
    return dimensions_of


def _children_first(groups: tuple[str, ...]) -> list[str]:
    """Move each group after all that it contains. This is the order in which netCDF numbers phony dimensions."""
    ordered = []
    open_groups: list[str] = []
    for group in groups:
        while open_groups and not paths.is_within(group, open_groups[-1]):
            ordered.append(open_groups.pop())
        open_groups.append(group)
    return ordered + open_groups[::-1]


class _NetcdfDimensions:
    """The dimensions of one file. Add all its scales first, and then ask for the dimensions of each variable."""

    def __init__(self) -> None:
        self._by_path: dict[str | None, _NetcdfDimension] = {}
        self._by_id: dict[int, _NetcdfDimension] = {}
        self._by_group: dict[str, list[_NetcdfDimension]] = {}
        self._next_id = 0

    def add_scale(self, scale: NamedDataset, attrs: Attrs) -> None:
        dataspace = scale.description.dataspace
        is_unlimited = dataspace.max_shape[0] is None or dataspace.shape[0] == 0
        dimension = _NetcdfDimension(scale.path, 0 if is_unlimited else dataspace.shape[0], is_unlimited)
        stated_id = attrs.get("_Netcdf4Dimid")
        dimension_id = int(stated_id) if isinstance(stated_id, np.integer) else self._next_id
        self._next_id = max(self._next_id, dimension_id + 1)
        self._by_id[dimension_id] = dimension
        self._by_path[scale.path] = dimension
        self._by_group.setdefault(paths.parent(scale.path), []).append(dimension)

    def named_for(self, dataset: NamedDataset, attrs: Attrs) -> list[_NetcdfDimension | None]:
        """Return the dimension that the file names for each axis, or None where it names none that fits."""
        stated_ids: Any = attrs.get("_Netcdf4Coordinates")
        ids = np.ravel(stated_ids).tolist() if is_number(stated_ids) else []
        named = []
        for axis, length in enumerate(dataset.description.shape):
            dimension = self._named_for_axis(dataset, axis, ids)
            fits = dimension is not None and (dimension.is_unlimited or dimension.length == length)
            named.append(dimension if fits else None)
        return named

    def complete(self, dataset: NamedDataset, named: list[_NetcdfDimension | None]) -> list[_NetcdfDimension]:
        """Return `named` with a dimension for each axis that has none."""
        dimensions: list[_NetcdfDimension] = []
        for axis, dimension in enumerate(named):
            if dimension is None:
                dimension = self._for_unnamed_axis(dataset, axis, taken=[*named, *dimensions])
            dimensions.append(dimension)
        return dimensions

    def _named_for_axis(self, dataset: NamedDataset, axis: int, ids: list[int]) -> _NetcdfDimension | None:
        if axis == 0 and dataset.path in self._by_path:  # a scale is its own first dimension
            return self._by_path[dataset.path]
        if dataset.scale_path(axis) in self._by_path:
            return self._by_path[dataset.scale_path(axis)]
        return self._by_id.get(ids[axis]) if axis < len(ids) else None

    def _for_unnamed_axis(
        self, dataset: NamedDataset, axis: int, taken: list[_NetcdfDimension | None]
    ) -> _NetcdfDimension:
        """As in netCDF, borrow a dimension of the same length from the dataset's group, or start a phony one."""
        group = paths.parent(dataset.path)
        in_group = self._by_group.setdefault(group, [])
        length = dataset.description.shape[axis]
        max_shape = dataset.description.dataspace.max_shape
        is_unlimited = length == 0 or (axis < len(max_shape) and max_shape[axis] is None)
        # An axis whose own scale does not fit must not get another's coordinate by chance.
        if dataset.scale_path(axis) is None:
            for dimension in in_group:
                if dimension.length == length and dimension.is_unlimited == is_unlimited and dimension not in taken:
                    return dimension
        phony = _NetcdfDimension(paths.join(group, f"phony_dim_{self._next_id}"), length, is_unlimited)
        self._next_id += 1
        in_group.append(phony)
        return phony


@lru_cache(1024)
def _header(description: DatasetDescription, axes: tuple[tuple[str, int, bool], ...]) -> Header:
    """Each of `axes` is a dimension's path and length, and whether it is unlimited."""
    attrs = visible_attrs(description.attributes)
    shape = tuple(length for _, length, _ in axes)
    stops_short = shape != description.shape
    # Variable-length text has no byte range. The parser reads it, and hands over objects.
    layout = Layout(description.value_dtype) if description.value_dtype.hasobject else description.layout
    return Header(
        dims=tuple(path for path, _, _ in axes),
        shape=shape,
        layout=replace(layout, packing=Packing(attrs)),
        attrs=attrs,
        extent=description.shape if stops_short else None,
        padding=_padding(description, attrs) if stops_short else b"",
        enum=description.enum,
        unlimited=tuple(path for path, _, is_unlimited in axes if is_unlimited),
    )


def _padding(description: DatasetDescription, attrs: Attrs) -> bytes:
    """Return what netCDF gives for records that other variables have and this one never got."""
    dtype = description.layout.dtype
    if description.fill_value or dtype.kind not in "iuf":
        return description.fill_value
    fill_value = attrs.get("_FillValue")
    if not isinstance(fill_value, np.number):
        fill_value = _DEFAULT_FILL_VALUES.get(f"{dtype.kind}{dtype.itemsize}", 0)
    return np.array(fill_value).astype(dtype).tobytes()
