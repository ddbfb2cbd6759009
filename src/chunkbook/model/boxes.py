"""Boxes of cells that may overlap.

`start` and `end` have a row for each box and a column for each axis. A box has the cells from `start` up to, but not
including, `end`.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from chunkbook.model.attrs import Array


def layers_of(start: Array, end: Array) -> Array:
    """Return the lowest layer for each box that puts it beneath all earlier boxes that it overlaps."""
    layers = np.zeros(len(start), np.int64)
    for row, earlier_rows in overlaps_with_earlier(start, end):
        layers[row] = layers[earlier_rows].max() + 1
    return layers


def overlaps_with_earlier(start: Array, end: Array) -> Iterator[tuple[int, Array]]:
    """Yield each row whose box overlaps earlier ones, with their rows. It comes after any of those that is yielded."""
    for rows in _clusters(start, end):
        own_start = start[rows]
        own_end = end[rows]
        for n in range(1, len(rows)):
            overlaps = ((own_start[:n] < own_end[n]) & (own_end[:n] > own_start[n])).all(axis=1)
            if overlaps.any():
                yield int(rows[n]), rows[:n][overlaps]


def covered_cells(start: Array, end: Array) -> int:
    """Return how many cells lie in at least one box."""
    is_alone = np.ones(len(start), bool)
    cells = 0
    for rows in _clusters(start, end):
        is_alone[rows] = False
        cells += _cells_in_union(start[rows], end[rows])
    return cells + int((end - start)[is_alone].prod(axis=1).sum())


def _clusters(start: Array, end: Array) -> list[Array]:
    """Split the boxes wherever a cut across an axis touches none, and return the rows of each set of two or more.

    Boxes of different sets cannot overlap, so the scenes of one date are never compared with those of another.
    """
    cluster = np.zeros(len(start), np.int64)
    for axis in range(start.shape[1]):
        # Counting in edges, and giving each cluster its own stretch of them, lets one sort serve all clusters.
        edges = np.unique(np.append(start[:, axis], end[:, axis]))
        low = np.searchsorted(edges, start[:, axis]) + cluster * len(edges)
        high = np.searchsorted(edges, end[:, axis]) + cluster * len(edges)
        order = np.argsort(low)
        follows_a_cut = low[order[1:]] >= np.maximum.accumulate(high[order])[:-1]
        cluster[order[:1]] = 0
        cluster[order[1:]] = np.cumsum(follows_a_cut)
    rows = np.flatnonzero(np.bincount(cluster)[cluster] > 1)
    if not rows.size:
        return []
    rows = rows[np.argsort(cluster[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(cluster[rows])) + 1)


def _cells_in_union(start: Array, end: Array) -> int:
    """Cut the first axis at every edge, and add up the slices between them."""
    if not len(start):
        return 0
    if start.shape[1] == 0:
        return 1
    if start.shape[1] == 1:
        order = np.argsort(start[:, 0])
        reached = np.maximum.accumulate(end[order, 0])
        first_new = np.maximum(start[order, 0], np.append(0, reached[:-1]))
        return int((reached - first_new).sum())
    cells = 0
    for low, high in pairwise(np.unique(np.append(start[:, 0], end[:, 0])).tolist()):
        in_slice = (start[:, 0] <= low) & (end[:, 0] >= high)
        cells += (high - low) * _cells_in_union(start[in_slice, 1:], end[in_slice, 1:])
    return cells
