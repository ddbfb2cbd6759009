"""Joining the dimensions that the user named."""

from collections.abc import Sequence

from chunkbook.cf.roles import is_geographic
from chunkbook.combine import dim_kinds
from chunkbook.combine.arrange import other_times
from chunkbook.combine.arrange.collisions import starting_together
from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.arrange.joining import join_by_own_coordinate, join_in_order_given
from chunkbook.combine.arrange.labels import Labels


def join_named_dims(draft: Draft, names: Sequence[str]) -> Draft:
    """Join the files along each named dimension: by a coordinate if one places them, else in the order given."""
    collection = draft.collection
    named = [dim for name in names for dim in dim_kinds.dims_named(collection, name)]
    dims = [dim for dim in dict.fromkeys(named) if dim not in draft.joined]
    has_coordinate = {dim: dim in draft.labelled_dims or dim in collection.scalar_paths for dim in dims}

    for dim in dims:
        if has_coordinate[dim]:
            draft = draft.having_read([dim])
        if has_coordinate[dim] and _places_the_files(draft.labels[dim]):
            draft = join_by_own_coordinate(draft, dim, inferred=False)
        elif dim_kinds.is_time(draft.collection, dim):
            draft = _join_by_other_time(draft, dim)

    # What is left has no labels, or labels that start alike in every file. If the files still land on each other,
    # such labels only count the cells, as a swath's scan lines do. Times and degrees never do.
    files_collide = bool(starting_together(draft))
    for dim in dims:
        if dim in draft.joined:
            continue
        if has_coordinate[dim] and (_are_no_counts(draft.labels[dim]) or not files_collide):
            draft = join_by_own_coordinate(draft, dim, inferred=False)
        else:
            draft = join_in_order_given(draft, dim)
    return draft


def _places_the_files(labels: Labels) -> bool:
    """Return whether the labels differ among the files, and are no mere counts or else start at different values."""
    return labels.differs and (_are_no_counts(labels) or len(set(labels.lowest_ranks().tolist())) > 1)


def _are_no_counts(labels: Labels) -> bool:
    return labels.is_time or is_geographic(labels.attrs)


def _join_by_other_time(draft: Draft, dim: str) -> Draft:
    """Try the sources of time in turn, for a time dimension whose own coordinate is absent or of no use."""
    if dim in draft.collection.lengths:
        draft = other_times.join_by_auxiliary_time(draft, dim, inferred=False)
    if dim not in draft.joined:
        draft = other_times.join_by_scalar_time(draft, dim)
    if dim not in draft.joined and not dim_kinds.holds_time(draft.collection):
        draft = other_times.join_by_dates_in_names(draft, dim, inferred=False, years=True)
    return draft
