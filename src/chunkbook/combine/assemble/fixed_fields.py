"""Fixed fields, such as cell areas, which an ensemble publishes for one member and means for all."""

from collections.abc import Sequence

from chunkbook.cf.roles import referred
from chunkbook.combine import dim_kinds
from chunkbook.combine.arrange import Arrangement, Axis
from chunkbook.combine.collection import ABSENT, Fragments
from chunkbook.model import paths
from chunkbook.model.attrs import text

_FIXED_QUANTITIES = frozenset({
    "cell_area", "land_area_fraction", "land_binary_mask", "sea_area_fraction", "sea_binary_mask",
    "sea_floor_depth_below_geoid", "surface_altitude",
})  # fmt: skip


def may_serve_all(arrangement: Arrangement, fragments: Fragments, axis: Axis) -> bool:
    """Return whether a variable is a fixed field that only some of the members on an axis supply."""
    if len(fragments.parts) == len(arrangement.collection.parts) or _is_time(arrangement, axis):
        return False
    positions = axis.first_positions()[fragments.parts]
    is_in_some = len(set(positions.tolist()) - {ABSENT}) < axis.size
    return is_in_some and _is_fixed(arrangement, fragments)


def shared_field_notes(arrangement: Arrangement, fragments: Fragments, lacked: Sequence[Axis]) -> list[str]:
    """Return a note if a data variable is kept once for a `lacked` axis, although only some members have it."""
    if fragments.path not in arrangement.collection.data_paths:
        return []
    members = [axis for axis in lacked if axis.is_series and axis.dim not in arrangement.data_dims]
    dims = [paths.shown(axis.dim) for axis in members if may_serve_all(arrangement, fragments, axis)]
    if not dims:
        return []
    return [
        f"{paths.shown(fragments.path)} has no time and is in only some files, so it serves every {' and '.join(dims)}"
    ]


def _is_fixed(arrangement: Arrangement, fragments: Fragments) -> bool:
    """Return whether a variable lacks time, and either other data has time or this is known not to change."""
    collection = arrangement.collection
    if any(dim_kinds.is_time(collection, dim) for header in fragments.distinct_headers for dim in header.dims):
        return False
    time_axes = [axis for axis in arrangement.joined_axes if _is_time(arrangement, axis)]
    for axis in time_axes:
        is_dated = (axis.placement_of_part[fragments.parts] != ABSENT).any()
        if is_dated and axis.dim not in arrangement.data_dims:  # it gains the date of its file
            return False
    if time_axes or any(dim_kinds.is_time(collection, dim) for dim in arrangement.data_dims):
        return True
    is_cell_measure = any(
        fragments.path in referred(path, collection.attrs_of(path), "cell_measures", collection.variables)
        for path in collection.data_paths
    )
    return is_cell_measure or text(fragments.headers[0].attrs, "standard_name") in _FIXED_QUANTITIES


def _is_time(arrangement: Arrangement, axis: Axis) -> bool:
    return any(dim_kinds.is_time(arrangement.collection, path) for path in (axis.dim, axis.coordinate) if path)
