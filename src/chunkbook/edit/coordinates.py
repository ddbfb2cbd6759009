"""Giving a dataset new coordinates, and making coordinates of variables that it has."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.edit.cutting import compact, listed_as_coordinates
from chunkbook.edit.geotransform import follow_relabelling
from chunkbook.edit.lookup import check_scalars, decoded_labels, find_paths, new_path, visible_dims, visible_sizes
from chunkbook.edit.names import with_coordinates_kept, with_units_on_bounds
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import attribute_value
from chunkbook.model.dataset import Dataset, Encoding, Report, Variable
from chunkbook.model.layout import native

if TYPE_CHECKING:
    import xarray as xr


def set_coords(dataset: Dataset, names: Iterable[str]) -> Dataset:
    """Make coordinates of these variables."""
    found = [path for name in names for path in find_paths(name, dataset.variables)]
    return _as_coordinates(dataset, found)


def assign_coords(dataset: Dataset, coordinates: Mapping[str, Variable]) -> Dataset:
    """Add coordinates by their paths, in place of any variables there. `make_coordinates` makes them."""
    _check_sizes(dataset, coordinates)
    relabelled_dims = [path for path, variable in coordinates.items() if variable.dims == (path,)]
    variables = follow_relabelling(with_units_on_bounds(dataset, coordinates).variables, relabelled_dims)
    varying = {path: names for path, names in dataset.report.varying.items() if path not in coordinates}
    report = with_labels(dataset.report, relabelled_dims)._replace(varying=varying)
    assigned = _as_coordinates(replace(dataset, variables={**variables, **coordinates}, report=report), coordinates)
    assigned = with_coordinates_kept(dataset, assigned)
    check_scalars(assigned)
    replaces_data = any(dataset.variables[path].pieces for path in coordinates.keys() & dataset.variables.keys())
    return compact(assigned) if replaces_data else assigned


def with_labels(report: Report, dims: Iterable[str]) -> Report:
    """Note that these dimensions are now labelled by their own coordinates, whatever put the files in order."""
    relabelled = set(dims)
    joins = [join._replace(label=join.dim) if join.dim in relabelled else join for join in report.joins]
    return report._replace(joins=tuple(joins))


def _as_coordinates(dataset: Dataset, variable_paths: Iterable[str]) -> Dataset:
    loose = [path for path in variable_paths if path not in dataset.variables[path].dims]
    for path in loose:
        if len(paths.leaf(path).split()) != 1:  # the attribute that lists coordinates separates them by spaces
            raise UsageError(f"{paths.shown(path)!r} cannot be a coordinate\nGive it a name without spaces.")
    return listed_as_coordinates(dataset, loose)


def _check_sizes(dataset: Dataset, coordinates: Mapping[str, Variable]) -> None:
    kept = {path: variable for path, variable in dataset.variables.items() if path not in coordinates}
    sizes = replace(dataset, variables=kept).sizes()
    for path, variable in coordinates.items():
        for dim, length in zip(variable.dims, variable.shape, strict=True):
            if sizes.setdefault(dim, length) != length:
                raise UsageError(
                    f"the coordinate {paths.shown(path)!r} has {length:,} values along {paths.shown(dim)!r}, "
                    f"which has the length {sizes[dim]:,}\nGive one value for each cell."
                )


def make_coordinates(dataset: Dataset, coords: Mapping[str, Any]) -> dict[str, Variable]:
    """Return the variables, by their paths, that the arguments of xarray's `assign_coords` stand for.

    A value is a scalar, a list for the dimension of that name, a tuple (dims, values) or (dims, values, attrs), a
    DataArray, or a function of a Dataset of the dimensions' coordinates. A DataArray is aligned by its labels.
    """
    by_group: dict[str, dict[str, Any]] = {}
    for name, value in coords.items():
        for path in _paths_for(dataset, name, value):
            by_group.setdefault(paths.parent(path), {})[paths.leaf(path)] = value
    variables = {}
    for group, given in by_group.items():
        variables.update(_coordinates_in_group(dataset, group, given))
    return variables


def _paths_for(dataset: Dataset, name: str, value: Any) -> list[str]:
    """Return where a coordinate goes: wherever its name is in use, else beside its dimensions, else in the root."""
    path = new_path(name, dataset)
    sizes = visible_sizes(dataset)
    in_use = naming.matching([*dataset.variables, *sizes], [name])
    if in_use:
        return sorted(in_use)
    if "/" in name:
        return [path]

    dims = value[0] if isinstance(value, tuple) and value else getattr(value, "dims", ())
    dim_names = list(dims) if isinstance(dims, list | tuple) else [dims]
    groups = {paths.parent(dim) for dim in sizes if paths.leaf(dim) in dim_names}
    beside_dims = [
        paths.join(group, name)
        for group in sorted(groups)
        if all(paths.resolve(str(dim), group, sizes) for dim in dim_names)
    ]
    return beside_dims or [path]


def _coordinates_in_group(dataset: Dataset, group: str, given: Mapping[str, Any]) -> dict[str, Variable]:
    """Let xarray assign the coordinates to a Dataset that has only this group's labels, and take what it added."""
    import xarray as xr

    dims_by_name = _dims_seen_from(dataset, group)
    dims_of = visible_dims(dataset)
    labels = {}
    for name, dim in dims_by_name.items():
        if dims_of.get(dim) == (dim,):
            decoded = decoded_labels(dataset, dim)
            labels[name] = (name, decoded.values, decoded.attrs)
    try:
        assigned = xr.Dataset(coords=labels).assign_coords(given)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise UsageError(
            f"cannot assign {', '.join(map(repr, given))}: {error}\n"
            "Give a list for a dimension, a single value, a DataArray, or a tuple of dimensions and values."
        ) from None

    variables = {}
    for key, coordinate in assigned.coords.items():
        name = str(key)
        path = new_path(paths.join(group, name), dataset)
        is_new = paths.resolve(name, group, dataset.variables) is None  # it came along with a DataArray
        if name in given or is_new:
            dims = [dims_by_name.get(str(dim), paths.join(group, str(dim))) for dim in coordinate.dims]
            variables[path] = stored_variable(path, dims, coordinate.variable)
    return variables


def _dims_seen_from(dataset: Dataset, group: str) -> dict[str, str]:
    """Return the path of each dimension that a group's variables can use, by its name."""
    sizes = visible_sizes(dataset)
    found = {}
    for name in dict.fromkeys(map(paths.leaf, sizes)):
        dim = paths.resolve(name, group, sizes)
        if dim is not None:
            found[name] = dim
    return found


def stored_variable(path: str, dims: Iterable[str], given: "xr.Variable") -> Variable:
    """Return a user's values as a variable that a recipe can hold. Dates and durations become CF numbers."""
    import xarray as xr

    # Any encoding is left behind: its type and packing were chosen for other values.
    encoded = xr.Variable(given.dims, given.values, given.attrs)
    try:
        for coder in (xr.coders.CFDatetimeCoder(), xr.coders.CFTimedeltaCoder()):
            encoded = coder.encode(encoded)
    except (ValueError, TypeError, OverflowError) as error:
        raise UsageError(f"cannot store the times of {paths.shown(path)!r}: {error}") from None
    values = np.asarray(encoded.values)
    attrs = {name: attribute_value(name, value) for name, value in encoded.attrs.items()}

    if values.dtype.kind in "OUT" and all(isinstance(item, str) for item in values.flat):
        values = values.astype(object)
    elif values.dtype == bool:
        values = values.astype(np.int8)
        attrs["dtype"] = "bool"  # as xarray writes it
    elif values.dtype.kind in "iuf":
        values = values.astype(native(values.dtype))
    else:
        raise UsageError(
            f"{paths.shown(path)!r} cannot have values of the type {values.dtype}\n"
            "Use numbers, text, dates or durations."
        )
    return Variable(tuple(dims), values.shape, Encoding(values.dtype), attrs, values)
