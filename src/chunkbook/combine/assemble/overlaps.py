"""Finding pieces that cover the same cells, and cutting them so that none does."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.pieces import Pieces, concat_pieces

_Box: TypeAlias = tuple[int, ...]
"""One box of the grid that the pieces' edges make: its number along each axis on which the pieces differ."""


class Overlaps(NamedTuple):
    """What `resolve_overlaps` returns."""

    kept: Pieces
    """Pieces that overlap only as the layers of one recipe do, in the order of their places."""
    pairs: list[tuple[int, int]]
    """For each overlap, the row of the piece that was kept there, and the row of the one that gave way."""


def resolve_overlaps(pieces: Pieces, precedence: Array, fragment_numbers: Array | None = None) -> Overlaps:
    """Cut pieces so that no two cover the same cell.

    `precedence` has a number for each piece. Where pieces overlap, the one with the lowest number is kept, and in a
    tie the earlier one. If `fragment_numbers` are given, the layers of one fragment do not cut each other.
    """
    if pieces.size < 2:
        return Overlaps(pieces, [])
    start = pieces.start
    end = pieces.start + pieces.count
    differs_from_first = (start != start[0]) | (end != end[0])
    axes = np.flatnonzero(differs_from_first.any(axis=0)).tolist()
    if len(axes) == 1:  # a plain series, which needs only sorting unless steps repeat
        order = np.argsort(start[:, axes[0]], kind="stable")
        if (end[order[:-1], axes[0]] <= start[order[1:], axes[0]]).all():
            return Overlaps(pieces.take(order), [])

    # The edges of all pieces make a grid of boxes. A piece covers each of those boxes wholly or not at all.
    edges = {axis: np.unique(np.append(start[:, axis], end[:, axis])) for axis in axes}
    box_ranges = [_box_ranges(edges[axis], start[:, axis], end[:, axis]) for axis in axes]
    owner_of: dict[_Box, int] = {}
    pairs = []
    whole_rows = []
    leftovers = []
    has_layers = pieces.has_layers
    for row in np.argsort(precedence, kind="stable").tolist():
        boxes = product(*[ranges[row] for ranges in box_ranges])
        owners = {box: owner_of.setdefault(box, row) for box in boxes}
        if has_layers and fragment_numbers is not None:
            is_own_layer = (fragment_numbers == fragment_numbers[row]) & (pieces.layer != pieces.layer[row])
            owners = {box: row if is_own_layer[owner] else owner for box, owner in owners.items()}
        rivals = sorted(set(owners.values()) - {row})
        if rivals:
            pairs += [(rival, row) for rival in rivals]
            leftovers += [(row, box) for box, owner in owners.items() if owner == row]
        else:
            whole_rows.append(row)

    kept = concat_pieces([pieces.take(whole_rows), _cut_to_boxes(pieces, leftovers, edges)]).restacked()
    if axes:
        kept = kept.take(np.lexsort(kept.start.T[::-1]))
    return Overlaps(kept, pairs)


def shared_cells(pieces: Pieces, rows: tuple[int, int]) -> tuple[Pieces, Pieces]:
    """Return two overlapping pieces, each cut down to the cells that they share."""
    pair = pieces.take(list(rows))
    start = pair.start.max(axis=0)
    end = (pair.start + pair.count).min(axis=0)
    pair.origin[:] += (start - pair.start) * pair.step
    pair.start[:] = start
    pair.count[:] = end - start
    return pair.take(slice(0, 1)), pair.take(slice(1, 2))


def _box_ranges(edges: Array, start: Array, end: Array) -> list[range]:
    """Return the boxes that each piece covers along one axis."""
    return list(map(range, np.searchsorted(edges, start).tolist(), np.searchsorted(edges, end).tolist()))


def _cut_to_boxes(pieces: Pieces, wanted: Sequence[tuple[int, _Box]], edges: Mapping[int, Array]) -> Pieces:
    """Return a piece for each row and box that is wanted: the part of that row's piece which lies in the box."""
    cuts = pieces.take(np.array([row for row, _ in wanted], np.int64))
    for n, (axis, along) in enumerate(edges.items()):
        boxes = np.array([box[n] for _, box in wanted], np.int64)
        cuts.origin[:, axis] += (along[boxes] - cuts.start[:, axis]) * cuts.step[:, axis]
        cuts.start[:, axis] = along[boxes]
        cuts.count[:, axis] = along[boxes + 1] - along[boxes]
    return cuts
