"""Finding pieces that cover the same cells, and cutting them so that none does."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.boxes import overlaps_with_earlier
from chunkbook.model.pieces import Pieces, concat_pieces

_Box: TypeAlias = tuple[int, ...]
"""One box of the grid that the pieces' edges make: its number along each axis on which the pieces differ."""
_Corners: TypeAlias = tuple[list[int], list[int]]
"""The start and the end of a box on each axis."""

_MAX_EXTRA_BOXES = 1 << 16
_MAX_BOXES_PER_PIECE = 16
"""Scattered pieces, as of a sparse array, make a grid whose boxes are as many as the square of their number."""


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
        if (end[:-1, axes[0]] <= start[1:, axes[0]]).all():  # in order already, which spares a long series a copy
            return Overlaps(pieces, [])
        order = np.argsort(start[:, axes[0]], kind="stable")
        if (end[order[:-1], axes[0]] <= start[order[1:], axes[0]]).all():
            return Overlaps(pieces.take(order), [])

    # The edges of all pieces make a grid of boxes. A piece covers each of those boxes wholly or not at all.
    edges = {axis: np.unique(np.append(start[:, axis], end[:, axis])) for axis in axes}
    box_ranges = [_box_ranges(edges[axis], start[:, axis], end[:, axis]) for axis in axes]
    box_count = sum(prod(map(len, ranges)) for ranges in zip(*box_ranges, strict=True))
    if box_count > _MAX_EXTRA_BOXES + _MAX_BOXES_PER_PIECE * pieces.size:
        return _resolve_by_pairs(pieces, precedence, fragment_numbers)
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


def _resolve_by_pairs(pieces: Pieces, precedence: Array, fragment_numbers: Array | None) -> Overlaps:
    """Do as `resolve_overlaps`, by taking from each piece the boxes of those that come before it."""
    order = np.argsort(precedence, kind="stable")
    start = pieces.start
    end = pieces.start + pieces.count
    is_whole = np.ones(pieces.size, bool)
    has_cells = np.ones(pieces.size, bool)
    pairs = []
    leftovers: list[tuple[int, _Corners]] = []
    for number, earlier in overlaps_with_earlier(start[order], end[order]):
        row = int(order[number])
        rivals = order[earlier]
        rivals = rivals[has_cells[rivals]]
        if fragment_numbers is not None:
            is_own_layer = (fragment_numbers[rivals] == fragment_numbers[row]) & (
                pieces.layer[rivals] != pieces.layer[row]
            )
            rivals = rivals[~is_own_layer]
        boxes = [(start[row].tolist(), end[row].tolist())]
        for rival in sorted(rivals.tolist()):
            pairs.append((rival, row))
            taken = (start[rival].tolist(), end[rival].tolist())
            boxes = [rest for box in boxes for rest in _without(box, taken)]
        is_whole[row] = False
        has_cells[row] = bool(boxes)
        leftovers += [(row, box) for box in boxes]

    cuts = pieces.take(np.array([row for row, _ in leftovers], np.int64))
    corners = np.array([box for _, box in leftovers], np.int64).reshape(-1, 2, pieces.rank)
    cuts.origin[:] += (corners[:, 0] - cuts.start) * cuts.step
    cuts.start[:] = corners[:, 0]
    cuts.count[:] = corners[:, 1] - corners[:, 0]
    return Overlaps(concat_pieces([pieces.take(is_whole), cuts]).restacked().in_order(), pairs)


def _without(box: _Corners, taken: _Corners) -> list[_Corners]:
    """Return boxes that have the cells of `box` which are not in `taken`."""
    start, end = box
    low = list(map(max, start, taken[0]))
    high = list(map(min, end, taken[1]))
    if any(first >= stop for first, stop in zip(low, high, strict=True)):
        return [box]
    rest = []
    for axis in range(len(start)):
        for first, stop in ((start[axis], low[axis]), (high[axis], end[axis])):
            if first < stop:
                rest.append(([*low[:axis], first, *start[axis + 1 :]], [*high[:axis], stop, *end[axis + 1 :]]))
    return rest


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
