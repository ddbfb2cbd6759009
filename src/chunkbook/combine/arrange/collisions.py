"""Which files still land on each other, and whether a coordinate would tell them apart.

A *collision* is a list of parts that have a data variable in common and lie at the same place on all axes that are
joined so far. Files that hold different variables never collide, since they are merged.
"""

from collections.abc import Sequence
from typing import TypeAlias

from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.arrange.labels import Labels
from chunkbook.combine.collection import ABSENT, Collection
from chunkbook.model.attrs import Array

Collisions: TypeAlias = list[list[int]]


def starting_together(draft: Draft, tile_dims: Sequence[str] = ()) -> Collisions:
    """Return the parts that start at one place on every joined axis, and have the same labels along `tile_dims`."""
    return _collisions(draft, [axis.first_positions() for axis in draft.joined.values()], tile_dims)


def overlapping(draft: Draft, tile_dims: Sequence[str] = ()) -> Collisions:
    """Return the parts that overlap at all on every joined axis, and have the same labels along `tile_dims`."""
    return _collisions(draft, [axis.overlap_groups() for axis in draft.joined.values()], tile_dims)


def tell_apart(coordinates: Sequence[Labels], collisions: Collisions) -> bool:
    """Return whether in some collision no part has all the labels of the others, in all these coordinates.

    A file whose labels are only some of another file's is a cut-out of it, and no neighbour. Two scenes that cross
    are no cut-outs.
    """
    for parts in collisions:
        whole_parts = set(parts)
        for labels in coordinates:
            whole_parts &= _having_all_labels(labels, parts)
        if not whole_parts:
            return True
    return False


def _having_all_labels(labels: Labels, parts: list[int]) -> set[int]:
    """Return those of the parts that have every label that the others have. All do, unless their labels differ."""
    sequence_of_part = dict(zip(parts, labels.sequence_of_part[parts].tolist(), strict=True))
    sequences = set(sequence_of_part.values()) - {ABSENT}
    if len(sequences) <= 1:
        return set(parts)
    ranks = {number: set(labels.sequence(number).tolist()) for number in sequences}
    all_ranks = set().union(*ranks.values())
    return {part for part, number in sequence_of_part.items() if ranks.get(number) == all_ranks}


def differs_within(labels: Labels, collisions: Collisions) -> bool:
    """Return whether the parts of some collision have different labels, if only as a cut-out has."""
    return any(len(set(labels.sequence_of_part[parts].tolist()) - {ABSENT}) > 1 for parts in collisions)


def count_left_colliding(labels: Labels, collisions: Collisions) -> int:
    """Return how many parts would still land on another if the files were also joined by these labels."""
    return sum(len(parts) - len(set(labels.sequence_of_part[parts].tolist())) for parts in collisions)


def _collisions(draft: Draft, places_by_axis: list[Array], tile_dims: Sequence[str]) -> Collisions:
    return at_same_place(draft.collection, places_by_axis + [draft.labels[dim].sequence_of_part for dim in tile_dims])


def at_same_place(collection: Collection, columns: Sequence[Array]) -> Collisions:
    """Return the parts that share a data variable and are equal in all columns, which have a number for each part."""
    place_of_part: list[tuple[int, ...]] = [()] * len(collection.parts)
    if columns:
        place_of_part = list(zip(*[column.tolist() for column in columns], strict=True))

    collisions = []
    # Variables that are in the very same files give the same collisions, so one of them is enough.
    for parts in sorted({tuple(collection.variables[path].parts) for path in collection.data_paths}):
        parts_by_place: dict[tuple[int, ...], list[int]] = {}
        for part in parts:
            parts_by_place.setdefault(place_of_part[part], []).append(part)
        collisions += [together for together in parts_by_place.values() if len(together) > 1]
    return collisions
