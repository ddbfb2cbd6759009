"""From one reference per chunk to one piece per box of chunks that a file holds."""

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.index import NOWHERE
from chunkbook.model.layout import c_strides, chunk_grid
from chunkbook.model.pieces import Pieces, no_pieces

NOBODY = -1
"""The source of a piece of unwritten chunks."""
_SPARSEST = 64


def to_pieces(shape: tuple[int, ...], chunks: tuple[int, ...], rows: Array, first_row: int) -> tuple[Pieces, Array]:
    """Pieces that cover the array, and their chunk table, which is to start at `first_row`."""
    if 0 in shape:
        return no_pieces(len(shape)), np.empty((0, 3), np.int64)
    grid, rank = chunk_grid(shape, chunks) or (1,), len(shape)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    source, corner, extent = _boxes(grid, np.column_stack(np.unravel_index(rows[:, 0], grid)), rows[:, 1])

    sizes = extent.prod(axis=1) * (source != NOBODY)
    bases = np.cumsum(sizes) - sizes
    strides = np.cumprod(extent[:, ::-1], axis=1)[:, ::-1] // extent
    box = np.repeat(np.arange(len(sizes)), sizes)
    left, numbers = np.arange(len(box)) - bases[box], np.zeros(len(box), np.int64)
    for axis, stride in enumerate(c_strides(grid)):
        along, left = np.divmod(left, strides[box, axis])
        numbers += (corner[box, axis] + along) * stride

    row = np.searchsorted(rows[:, 0], numbers).clip(max=len(rows) - 1)
    table = np.zeros((len(numbers), 3), np.int64)
    table[:, :2] = rows[row, 2:] * (rows[row, :1] == numbers[:, None])

    lengths = np.array(chunks, np.int64)
    start = corner[:, :rank] * lengths
    count = np.minimum(extent[:, :rank] * lengths, np.array(shape, np.int64) - start)
    base = np.where(sizes, bases + first_row, NOWHERE)
    origin, step = np.zeros_like(start), np.ones_like(start)
    pieces = Pieces(source, np.zeros_like(source), base, sizes, start, count, origin, step, strides[:, :rank])
    return pieces, table


def _boxes(grid: tuple[int, ...], cells: Array, sources: Array) -> tuple[Array, Array, Array]:
    """The source, corner and extent of each box, in chunks."""
    # An empty stretch of an axis counts as one cell, so that a vast sparse array costs little.
    edges = [np.unique(np.r_[0, length, along, along + 1]) for length, along in zip(grid, cells.T, strict=True)]
    places = np.column_stack([np.searchsorted(cuts, along) for cuts, along in zip(edges, cells.T, strict=True)])
    owners = np.full([len(cuts) - 1 for cuts in edges], NOBODY, np.int32)
    owners[tuple(places.T)] = sources
    if 0 < len(cells) < owners.size:
        _adopt_holes(owners, cells, places, sources)
    source, corner, extent = _joined_runs(owners.ravel(), owners.shape)
    low, high = (np.column_stack(list(map(np.take, edges, ends.T))) for ends in (corner, corner + extent))
    return source.astype(np.int64), low, high - low


def _adopt_holes(owners: Array, cells: Array, places: Array, sources: Array) -> None:
    """Unwritten chunks among those of one file go to that file, so that its box stays whole."""
    order = np.argsort(sources, kind="stable")
    distinct, firsts, counts = np.unique(sources[order], return_index=True, return_counts=True)

    def bounds(points: Array) -> tuple[Array, Array]:
        return np.minimum.reduceat(points[order], firsts), np.maximum.reduceat(points[order], firsts) + 1

    (first, end), (low, high) = bounds(cells), bounds(places)
    volumes = (end - first).prod(axis=1)
    for n in np.flatnonzero((counts < volumes) & (volumes <= counts * _SPARSEST)):
        box = owners[tuple(map(slice, low[n], high[n]))]
        if ((box == NOBODY) | (box == distinct[n])).all():
            box[...] = distinct[n]


def _joined_runs(owners: Array, grid: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Runs along the last axis, then joined along each axis before it: their owners, corners and extents."""
    is_first = np.append(True, owners[1:] != owners[:-1])
    is_first[:: grid[-1]] = True
    firsts = np.flatnonzero(is_first)
    source, corner = owners[firsts], np.column_stack(np.unravel_index(firsts, grid))
    extent = np.ones_like(corner)
    extent[:, -1] = np.diff(firsts, append=len(owners))
    for axis in reversed(range(len(grid) - 1)):
        kinds = np.column_stack([source, np.delete(corner, axis, 1), extent])
        order = np.lexsort([corner[:, axis], *kinds.T])
        kinds, along = kinds[order], corner[order, axis]
        firsts = np.flatnonzero(np.append(True, (kinds[1:] != kinds[:-1]).any(axis=1) | (np.diff(along) != 1)))
        source, corner, extent = source[order[firsts]], corner[order[firsts]], extent[order[firsts]]
        extent[:, axis] = np.diff(firsts, append=len(order))
    order = np.lexsort(corner.T[::-1])
    return source[order], corner[order], extent[order]
