"""Finding pieces that cover the same cells, and cutting them so that none does."""

from itertools import product
from typing import NamedTuple

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.pieces import Pieces, concat_pieces


class Overlaps(NamedTuple):
    kept: Pieces
    """Disjoint, in the order of their places."""
    pairs: list[tuple[int, int]]
    """The rows of a piece that was kept and of one that yielded to it."""


def resolve(pieces: Pieces, priority: Array) -> Overlaps:
    """Where pieces overlap, the one with the lowest priority number is kept."""
    if pieces.size < 2:
        return Overlaps(pieces, [])
    start, end = pieces.start, pieces.start + pieces.count
    varying = np.flatnonzero(((start != start[0]) | (end != end[0])).any(axis=0)).tolist()
    if len(varying) == 1:
        order = np.argsort(start[:, varying[0]], kind="stable")
        if (end[order[:-1], varying[0]] <= start[order[1:], varying[0]]).all():
            return Overlaps(pieces.take(order), [])

    # Every edge of a piece cuts its axis. Pieces then overlap in whole cells of that grid, or not at all.
    edges = [np.unique(np.append(start[:, axis], end[:, axis])) for axis in varying]
    spans = [
        list(map(range, np.searchsorted(cuts, start[:, axis]).tolist(), np.searchsorted(cuts, end[:, axis]).tolist()))
        for axis, cuts in zip(varying, edges, strict=True)
    ]
    owners: dict[tuple[int, ...], int] = {}
    pairs, whole, rows, cells = [], [], list[int](), list[tuple[int, ...]]()
    for row in np.argsort(priority, kind="stable").tolist():
        holders = {cell: owners.setdefault(cell, row) for cell in product(*[along[row] for along in spans])}
        if rivals := sorted(set(holders.values()) - {row}):
            pairs += [(rival, row) for rival in rivals]
            left = [cell for cell, holder in holders.items() if holder == row]
            rows += [row] * len(left)
            cells += left
        else:
            whole.append(row)

    remains = pieces.take(np.array(rows, np.int64))
    for n, (axis, cuts) in enumerate(zip(varying, edges, strict=True)):
        cell = np.array([cell[n] for cell in cells], np.int64)
        remains.origin[:, axis] += (cuts[cell] - remains.start[:, axis]) * remains.step[:, axis]
        remains.start[:, axis], remains.count[:, axis] = cuts[cell], cuts[cell + 1] - cuts[cell]
    kept = concat_pieces([pieces.take(whole), remains])
    return Overlaps(kept.take(np.lexsort(kept.start.T[::-1])) if varying else kept, pairs)


def shared_box(pieces: Pieces, rows: tuple[int, int]) -> Pieces:
    """Two pieces cut down to the cells that they share."""
    pair = pieces.take(list(rows))
    start, end = pair.start.max(axis=0), (pair.start + pair.count).min(axis=0)
    pair.origin[:] += (start - pair.start) * pair.step
    pair.start[:], pair.count[:] = start, end - start
    return pair
