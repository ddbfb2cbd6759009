"""Working out the joins when the user has named no dimension."""

from collections.abc import Container, Sequence

from chunkbook.cf.roles import BAND_DESCRIPTION
from chunkbook.combine import dim_kinds
from chunkbook.combine.arrange import other_times
from chunkbook.combine.arrange.collisions import (
    Collisions,
    count_left_colliding,
    differs_within,
    overlapping,
    starting_together,
    tell_apart,
)
from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.arrange.joining import join_by_labels, join_by_own_coordinate
from chunkbook.combine.arrange.refusals import ambiguous_order
from chunkbook.combine.arrange.table_dims import join_table_columns
from chunkbook.errors import BuildError
from chunkbook.model import paths
from chunkbook.model.assets import GRID
from chunkbook.model.dataset import Join
from chunkbook.spelling import option


def infer_joins(draft: Draft, is_mosaic: bool) -> Draft:
    """Join the files along time, and then along whatever else keeps them from landing on each other.

    Time is joined whenever it differs. Any other dimension is joined only if it tells apart files that would
    otherwise be at the same place. So a file of another region on another day is not taken for a tile, and is
    refused later for its other grid. If the user has said that this `is_mosaic`, a tile may lie wholly inside another.
    """
    draft = _join_time(draft)
    draft = join_table_columns(draft)
    tile_dims = [dim for dim in draft.differing_dims() if dim_kinds.is_horizontal(draft.collection, dim)]
    draft = _join_levels_and_members(draft, tile_dims)
    # A band's description may just repeat a date in the file's name, so the names come first.
    draft = _join_scalars(draft, tile_dims, except_for={BAND_DESCRIPTION})
    draft = _join_undated_files(draft, tile_dims)
    if BAND_DESCRIPTION in draft.collection.variables:
        draft = _join_one_scalar(draft, tile_dims)
    return _join_tiles(draft, tile_dims, is_mosaic)


def _join_time(draft: Draft) -> Draft:
    """Take time from a dimension's own coordinate, else from another variable along it, else from a scalar."""
    collection = draft.collection
    for dim in draft.differing_dims():
        if dim_kinds.is_time(collection, dim):
            draft = join_by_own_coordinate(draft, dim, inferred=True)
    if draft.has_time:
        return draft

    for dim in collection.lengths:
        if dim_kinds.may_be_time(collection, dim):
            draft = other_times.join_by_auxiliary_time(draft, dim, inferred=True)
    if draft.has_time:
        return draft

    unlabelled_dims = [dim for dim in collection.lengths if dim not in draft.labelled_dims]
    if any(dim_kinds.length_differs(collection, dim) for dim in unlabelled_dims):
        return draft  # swaths and lists of events cannot be stacked, whatever scalar time they have
    return other_times.join_by_scalar_time(draft, dim=None)


def _join_levels_and_members(draft: Draft, tile_dims: Sequence[str]) -> Draft:
    """Join the other dimensions whose coordinate tells overlapping files apart, the shortest first."""
    dims = [dim for dim in draft.differing_dims() if dim not in tile_dims]
    longest_in_a_file = {dim: draft.labels[dim].lengths.max() for dim in dims}
    for dim in sorted(dims, key=longest_in_a_file.__getitem__):
        if tell_apart([draft.labels[dim]], overlapping(draft)):
            draft = join_by_own_coordinate(draft, dim, inferred=True)
    return draft


def _join_scalars(draft: Draft, tile_dims: Sequence[str], except_for: Container[str]) -> Draft:
    """Turn scalars into dimensions, one at a time, for as long as one of them tells colliding files apart."""
    while True:
        count_before = len(draft.joined)
        draft = _join_one_scalar(draft, tile_dims, except_for)
        if len(draft.joined) == count_before:
            return draft


def _join_one_scalar(draft: Draft, tile_dims: Sequence[str], except_for: Container[str] = ()) -> Draft:
    """Turn the scalar that best tells colliding files apart into a dimension, if any does."""
    collection = draft.collection
    used = {*draft.joined, *[axis.coordinate for axis in draft.joined.values()]}
    scalars = [path for path in collection.scalar_paths if path not in used and path not in except_for]

    # Ensemble members and stations are series of their own, even if they only partly overlap in time.
    identifiers = [path for path in scalars if dim_kinds.is_identifier(collection, path)]
    collisions = overlapping(draft, tile_dims) if identifiers else []
    if collisions:
        draft = draft.having_read(identifiers)
        best = [path for path in identifiers if tell_apart([draft.labels[path]], collisions)]
        if best:
            return _join_the_only_scalar(draft, best)

    # Any other scalar, such as a level or a forecast step, must be a coordinate, and the files must start together.
    coordinates = [path for path in scalars if path in collection.roles.coordinates]
    collisions = starting_together(draft, tile_dims) if coordinates else []
    if collisions:
        draft = draft.having_read(coordinates)
        best = _best_at_telling_apart(draft, coordinates, collisions)
        if best:
            return _join_the_only_scalar(draft, best)
    return draft


def _best_at_telling_apart(draft: Draft, scalars: Sequence[str], collisions: Collisions) -> list[str]:
    """Return the scalars that leave the fewest files colliding. Of those, the shortest axis wins, and then no time."""
    collection = draft.collection
    file_count = max(len(collection.variables[path].parts) for path in collection.data_paths)
    # If the files are already a series, a value that no two of them share is a job number or the like.
    is_series = bool(draft.joined) and file_count > max(map(len, collisions))
    costs = {}
    for path in scalars:
        labels = draft.labels[path]
        is_job_number = is_series and len(labels.values) == file_count
        if tell_apart([labels], collisions) and not is_job_number:
            costs[path] = (count_left_colliding(labels, collisions), len(labels.values), labels.is_time)
    return [path for path, cost in costs.items() if cost == min(costs.values())]


def _join_the_only_scalar(draft: Draft, candidates: Sequence[str]) -> Draft:
    """Join the files by the one candidate, or ask the user to choose if there are several."""
    if len(candidates) > 1:
        joined = [paths.shown(dim) for dim in draft.joined]
        choices = {path: option("dim", [*joined, paths.shown(path)]) for path in candidates}
        raise BuildError(ambiguous_order(choices))
    path = candidates[0]
    return join_by_labels(draft, Join(path, f"from the scalar {paths.shown(path)}", inferred=True, label=path))


def _join_undated_files(draft: Draft, tile_dims: Sequence[str]) -> Draft:
    """Take time from the file names, if files collide and hold no time at all."""
    if draft.has_time or dim_kinds.holds_time(draft.collection) or not starting_together(draft):
        return draft
    dim = dim_kinds.undated_time_dim(draft.collection) or "/time"
    # If each file is a different tile, a number that looks like a year is more likely a tile's number.
    has_repeated_tiles = bool(starting_together(draft, tile_dims))
    return other_times.join_by_dates_in_names(draft, dim, inferred=True, years=has_repeated_tiles)


def _join_tiles(draft: Draft, tile_dims: Sequence[str], is_mosaic: bool) -> Draft:
    """Join all horizontal dimensions that differ, if they tell colliding files apart, or if these are scenes."""
    collisions = starting_together(draft) if tile_dims else []
    are_scenes = GRID in draft.collection.parts[0].row
    coordinates = [draft.labels[dim] for dim in tile_dims]
    if is_mosaic:
        are_tiles = any(differs_within(labels, collisions) for labels in coordinates)
    else:
        are_tiles = tell_apart(coordinates, collisions)
    if are_scenes or are_tiles:
        for dim in tile_dims:
            draft = join_by_labels(draft, Join(dim, "as tiles", inferred=True, label=dim))
    return draft
