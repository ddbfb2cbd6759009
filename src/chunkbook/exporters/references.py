"""Which chunks of a grid are byte ranges of the sources, worked out on columns, a slab at a time."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.exporters.chains import SHORT_STRIP, Chain, chain_of
from chunkbook.exporters.grids import Grid
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable
from chunkbook.model.index import NOWHERE
from chunkbook.model.layout import c_strides
from chunkbook.model.pieces import Pieces

GAP, UNWRITTEN, ANEW = -1, -2, -3

_SLAB_CHUNKS = 1 << 17


class Slab(NamedTuple):
    """Consecutive chunks of a grid, counted along its axes in `Grid.order`."""

    first: int
    source: Array
    """The number of a source, or GAP, UNWRITTEN or ANEW."""
    offset: Array
    """For UNWRITTEN the number of the layout whose fill it is, and for ANEW that of a source to blame."""
    length: Array


class Fitting(NamedTuple):
    """For each piece and axis, the chunks that it touches, and those among them that it supplies whole."""

    pieces: Pieces
    touched: tuple[Array, Array]
    whole: tuple[Array, Array]
    reasons: list[tuple[Array, str]]
    """Which pieces fall short, and why."""


def fit(grid: Grid, barred: Mapping[str, Array]) -> Fitting:
    """`barred` says which sources cannot be referred to, by the reason."""
    assert grid.variable.pieces is not None
    pieces, rank = grid.variable.pieces.get(), len(grid.chunks)
    start, count, origin, step, strides = (column[:, :rank] for column in pieces[4:])
    chunks, end = np.array(grid.chunks, np.int64), start + count
    written, is_plain = pieces.base != NOWHERE, (pieces.rows == 0) & (pieces.base != NOWHERE)
    long = (chunks > 1) & (count > 1)
    expected = np.zeros(rank, np.int64)
    expected[list(grid.order)] = c_strides(grid.in_order(grid.chunks), grid.dtype.itemsize)
    is_turned = np.where(is_plain, (long & (strides * step != expected)).any(axis=1), (long & (step != 1)).any(axis=1))
    is_shifted = ~is_plain & ((start - origin) % chunks).any(axis=1)

    obstacles = np.array(grid.obstacles, object)
    reasons = [
        (np.isin(pieces.layout, np.flatnonzero(obstacles == why)), why) for why in dict.fromkeys(obstacles) if why
    ]
    reasons += [(sources[pieces.source], why) for why, sources in barred.items()]
    reasons += [(is_turned, "its cells are reversed, transposed or thinned out")]
    reasons += [(is_shifted, f"it begins inside one of the dataset's chunks of {grid.chunks}")]
    reasons = [(which & written, why) for which, why in reasons]
    touched = start // chunks, -(-end // chunks)
    # A stored chunk may stick out of the array, but a run of plain bytes would stick out of its data.
    at_the_end = (end == grid.variable.shape) & ~is_plain[:, None]
    low, high = -(-start // chunks), np.where(at_the_end, touched[1], end // chunks)
    is_partial = ((low > touched[0]) | (high < touched[1])).any(axis=1)
    is_unfit = np.logical_or.reduce([which for which, _ in reasons])
    reasons.append((is_partial, f"it ends inside one of the dataset's chunks of {grid.chunks}"))
    short = [n for n, layout in enumerate(grid.variable.layouts) if any(c.name == SHORT_STRIP for c in layout.codecs)]
    reasons.append((np.isin(pieces.layout, short), "its last strip is shorter than the others"))
    # One more axis carries the verdict, which a scalar would otherwise have no place for.
    touched, whole = (
        (np.column_stack([np.zeros_like(pieces.base), first]), np.column_stack([np.int64(1) * has, last]))
        for first, last, has in ((*touched, np.ones(pieces.size, bool)), (low, high, ~is_unfit))
    )
    return Fitting(pieces, touched, whole, [(which, why) for which, why in reasons if which.any()])


def slabs(grid: Grid, fitting: Fitting | None, table: ChunkTable) -> Iterator[Slab]:
    """With no fitting, as for values that the recipe holds, every chunk is ANEW."""
    steps = np.zeros(len(grid.chunks) + 1, np.int64)
    steps[[axis + 1 for axis in grid.order]] = c_strides(grid.in_order(grid.counts))
    chains = [chain_of(layout) for layout in grid.variable.layouts]
    ends = np.array([chain[1:] if isinstance(chain, Chain) else (0, 0) for chain in chains], np.int64).reshape(-1, 2)
    for low, high in _boxes(grid):
        first, size = int(low @ steps), int((high - low).prod())
        slab = Slab(first, np.full(size, GAP if fitting else ANEW), np.zeros(size, np.int64), np.zeros(size, np.int64))
        if fitting:
            pieces = fitting.pieces
            for which, _ in fitting.reasons:
                rows, cells = _cells(fitting.touched, low, high, which)
                slab.source[cells @ steps - first], slab.offset[cells @ steps - first] = ANEW, pieces.source[rows]
            rows, cells = _cells(fitting.whole, low, high, True)
            at = cells @ steps - first
            slab.source[at], slab.offset[at], slab.length[at] = _locate(
                grid, pieces.take(rows), cells[:, 1:], table, ends
            )
        yield slab


def _boxes(grid: Grid) -> Iterator[tuple[Array, Array]]:
    """Boxes of chunks that follow each other in the store's order."""
    counts, lengths, room = grid.counts, [1] * len(grid.counts), _SLAB_CHUNKS
    if not prod(counts):
        return
    for axis in reversed(grid.order):
        lengths[axis] = max(min(counts[axis], room), 1)
        room //= counts[axis]
    for corner in product(*[range(0, counts[axis], lengths[axis]) for axis in grid.order]):
        low = np.array([0, *[corner[grid.order.index(axis)] for axis in range(len(counts))]])
        yield low, np.minimum(low + np.array([1, *lengths]), [1, *counts])


def _cells(ranges: tuple[Array, Array], low: Array, high: Array, which: Array | bool) -> tuple[Array, Array]:
    """Every chunk of the chosen pieces' ranges that lies in a box: its piece, and its position."""
    near = np.flatnonzero(((ranges[0] < high) & (ranges[1] > low)).all(axis=1) & which)
    first = np.maximum(ranges[0][near], low)
    sizes = np.maximum(np.minimum(ranges[1][near], high) - first, 0)
    totals = sizes.prod(axis=1)
    owner = np.repeat(np.arange(len(near)), totals)
    rest, cells = np.arange(len(owner)) - (np.cumsum(totals) - totals)[owner], first[owner]
    for axis in np.flatnonzero((sizes > 1).any(axis=0))[::-1]:
        rest, within = np.divmod(rest, sizes[owner, axis])
        cells[:, axis] += within
    return near[owner], cells


def _locate(grid: Grid, pieces: Pieces, cells: Array, table: ChunkTable, ends: Array) -> tuple[Array, Array, Array]:
    """There is one piece for each chunk. `ends` has each layout's trailer and usual mask."""
    rank, is_tabled = cells.shape[1], pieces.rows > 0
    chunks = np.array([*grid.chunks, *[1] * (pieces.rank - rank)], np.int64)
    corner = pieces.origin
    corner[:, :rank] += (cells * chunks[:rank] - pieces.start[:, :rank]) * pieces.step[:, :rank]
    corner[is_tabled] //= chunks
    source, offset = pieces.source, pieces.base + (corner * pieces.strides).sum(axis=1)
    length, mask = np.where(pieces.base == NOWHERE, 0, grid.chunk_bytes), np.zeros(pieces.size, np.int64)
    offset[is_tabled], length[is_tabled], mask[is_tabled] = table[offset[is_tabled]].T
    trailer, usual_mask = ends[pieces.layout].T
    cases = [length == 0, mask != usual_mask]
    return (
        np.select(cases, [UNWRITTEN, ANEW], source),
        np.select(cases, [pieces.layout, source], offset),
        np.select(cases, [0, 0], length - trailer),
    )
