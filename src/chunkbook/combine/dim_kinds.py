"""Whether a dimension is time, horizontal or something else, judged by its name and its coordinate's attributes."""

import re

from chunkbook.cf import times
from chunkbook.cf.roles import is_geographic
from chunkbook.combine.collection import ABSENT, Collection
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import text

_TIME_NAME = re.compile(r".*time.*|t|tdim|date|day|month|year", re.IGNORECASE)
_HORIZONTAL_NAMES = ("x", "y", "lat", "lon", "latitude", "longitude", "rlat", "rlon")
_HORIZONTAL_STANDARD_NAMES = ("projection_", "grid_l")
"""How projection_x_coordinate, grid_latitude and their like begin."""
_IDENTIFIER_NAMES = ("member", "realization", "ensemble", "station")


def dims_named(collection: Collection, name: str) -> list[str]:
    """Return the paths of the dimensions that a user means by a name.

    These are the files' dimensions of that name, in any group. If there is none, it is a scalar of that name, which
    is to become a dimension, or else a new dimension.
    """
    dims = [dim for dim in collection.lengths if paths.matches(dim, name)]
    if dims:
        return dims
    variable = next((path for path in collection.variables if paths.matches(path, name)), None)
    if variable is None:
        return [paths.absolute(name)]
    if collection.dims_of(variable):
        listed = ", ".join(map(paths.shown, collection.dims_of(variable)))
        raise UsageError(f"{name!r} is a variable, not a dimension\nIts dimensions: {listed}.")
    return [variable]


def is_time_name(path: str) -> bool:
    """Return whether a name suggests time, as 'time_counter' and 'date' do."""
    return _TIME_NAME.fullmatch(paths.leaf(path)) is not None


def has_time_units(collection: Collection, path: str) -> bool:
    """Return whether there is such a variable, with units like 'days since 2020-01-01'."""
    return times.is_time(collection.attrs_of(path))


def holds_time(collection: Collection) -> bool:
    """Return whether the files say what time they are for, in a coordinate or in a scalar named like time."""
    scalars = filter(is_time_name, collection.scalar_paths)
    return any(has_time_units(collection, path) for path in [*collection.roles.coordinates, *scalars])


def is_time(collection: Collection, dim: str) -> bool:
    """Return whether a dimension is time by its name, or by its coordinate's units or `axis` attribute."""
    return is_time_name(dim) or has_time_units(collection, dim) or text(collection.attrs_of(dim), "axis") == "T"


def may_be_time(collection: Collection, dim: str) -> bool:
    """Return whether a dimension is time, or has no coordinate and is unlimited or of length 1, as time often is."""
    if is_time(collection, dim):
        return True
    if dim in collection.variables:
        return False
    return dim in collection.unlimited or has_one_step(collection, dim)


def undated_time_dim(collection: Collection) -> str | None:
    """Return a dimension of length 1 that is named like time but holds no date, if the files have one."""
    for dim in collection.lengths:
        if is_time_name(dim) and not has_time_units(collection, dim) and has_one_step(collection, dim):
            return dim
    return None


def is_horizontal(collection: Collection, dim: str) -> bool:
    """Return whether a dimension runs across the map, so that files which differ in it may be tiles."""
    attrs = collection.attrs_of(dim)
    return (
        paths.leaf(dim).lower() in _HORIZONTAL_NAMES
        or text(attrs, "axis") in ("X", "Y")
        or is_geographic(attrs)
        or text(attrs, "standard_name").startswith(_HORIZONTAL_STANDARD_NAMES)
    )


def is_identifier(collection: Collection, path: str) -> bool:
    """Return whether a variable names an ensemble member or a station."""
    attrs = collection.attrs_of(path)
    return (
        paths.leaf(path).lower() in _IDENTIFIER_NAMES
        or "cf_role" in attrs
        or text(attrs, "standard_name") == "realization"
    )


def has_one_step(collection: Collection, dim: str) -> bool:
    """Return whether one label places a whole file on a dimension: it is new, or of length 1 in the files."""
    return dim not in collection.lengths or bool(collection.lengths[dim].max() == 1)


def length_differs(collection: Collection, dim: str) -> bool:
    """Return whether the parts that have a dimension differ in its length."""
    lengths = collection.lengths[dim]
    return bool((lengths[lengths != ABSENT] != lengths.max()).any())
