"""Which chunks of a grid are byte ranges of the sources.

There may be many millions of chunks, so this works on NumPy columns, a batch of chunks at a time.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable
from chunkbook.model.index import NOWHERE
from chunkbook.model.layout import c_strides
from chunkbook.model.pieces import Pieces
from chunkbook.zarr_view.codecs import SHORT_STRIP, CodecChain, chain_of
from chunkbook.zarr_view.grids import ArrayGrid

GAP = -1
"""No source has any cell of the chunk."""
UNWRITTEN = -2
"""A source has the chunk, but never stored it, so it is all that source's storage fill."""
REENCODED = -3
"""The chunk must be read through the recipe and encoded anew."""

BENEATH_ANOTHER = "it overlaps another file, and shows only where that has no data"

_BATCH_CHUNKS = 1 << 17


class ChunkBatch(NamedTuple):
    """Consecutive chunks of a grid, which are numbered along its axes in `ArrayGrid.order`.

    Attributes:
        first: The number of the first chunk.
        source: For each chunk, the number of its source, or GAP, UNWRITTEN or REENCODED.
        offset: Where its bytes start. For UNWRITTEN it is instead the number of the layout whose fill the chunk
            has, and for REENCODED the number of a source that is the reason.
        length: The number of its bytes.
    """

    first: int
    source: Array
    offset: Array
    length: Array


class ChunkBoxes(NamedTuple):
    """Boxes of chunks: along each axis, from the position `low` up to but not including `high`."""

    low: Array
    high: Array


class Coverage(NamedTuple):
    """How a variable's pieces lie on its grid.

    Attributes:
        pieces: The pieces.
        touched: For each piece, the chunks that hold any of its cells.
        supplied: For each piece, the chunks that it stores whole, if it is usable.
        is_usable: For each piece, whether its bytes can be the grid's chunks at all.
        shortfalls: Which pieces do not supply all that they touch, by the reason.
    """

    pieces: Pieces
    touched: ChunkBoxes
    supplied: ChunkBoxes
    is_usable: Array
    shortfalls: list[tuple[str, Array]]


def coverage_of(grid: ArrayGrid, unreachable: Mapping[str, Array]) -> Coverage:
    """Work out which chunks each piece supplies. `unreachable` marks sources to leave out, by the reason."""
    assert grid.variable.pieces is not None
    pieces = grid.variable.pieces.get()
    rank = len(grid.chunks)
    chunks = np.array(grid.chunks, np.int64)
    start = pieces.start[:, :rank]
    end = start + pieces.count[:, :rank]

    touched = ChunkBoxes(start // chunks, -(-end // chunks))
    # A stored chunk may stick out of the array, but a run of contiguous bytes would stick out of its data.
    may_stick_out = (end == grid.variable.shape) & ~_is_contiguous(pieces)[:, None]
    supplied = ChunkBoxes(-(-start // chunks), np.where(may_stick_out, touched.high, end // chunks))
    is_partial = ((supplied.low > touched.low) | (supplied.high < touched.high)).any(axis=1)

    unusable = _unusable_pieces(grid, pieces, unreachable)
    shortfalls: list[tuple[str, Any]] = [
        (BENEATH_ANOTHER, pieces.layer > 0),
        *unusable,
        (f"it ends inside one of the dataset's chunks of {grid.chunks}", is_partial),
        ("its last strip is shorter than the others", _has_short_strip(grid, pieces)),
    ]
    return Coverage(
        pieces,
        touched,
        supplied,
        is_usable=~np.logical_or.reduce([which for _, which in unusable]),
        shortfalls=[(reason, which) for reason, which in shortfalls if which.any()],
    )


def _is_contiguous(pieces: Pieces) -> Array:
    return (pieces.rows == 0) & (pieces.base != NOWHERE)


def _has_short_strip(grid: ArrayGrid, pieces: Pieces) -> Array:
    is_short = [any(codec.name == SHORT_STRIP for codec in layout.codecs) for layout in grid.variable.layouts]
    return np.array(is_short, bool)[pieces.layout]


def _unusable_pieces(grid: ArrayGrid, pieces: Pieces, unreachable: Mapping[str, Array]) -> list[tuple[str, Array]]:
    """Return the pieces none of whose bytes can be a chunk of the grid, by the reason."""
    rank = len(grid.chunks)
    layout_reasons = np.array(grid.reasons, object)
    found = [(reason, (layout_reasons == reason)[pieces.layout]) for reason in dict.fromkeys(grid.reasons) if reason]
    found += [(reason, sources[pieces.source]) for reason, sources in unreachable.items()]
    found.append(("its cells are reversed, transposed or thinned out", _is_out_of_order(grid, pieces)))
    shift = (pieces.start[:, :rank] - pieces.origin[:, :rank]) % np.array(grid.chunks, np.int64)
    is_shifted = ~_is_contiguous(pieces) & shift.any(axis=1)
    found.append((f"it begins inside one of the dataset's chunks of {grid.chunks}", is_shifted))
    is_written = pieces.base != NOWHERE
    return [(reason, which & is_written) for reason, which in found]


def _is_out_of_order(grid: ArrayGrid, pieces: Pieces) -> Array:
    """Return whether each piece's cells follow each other otherwise than those of a chunk do."""
    rank = len(grid.chunks)
    step = pieces.step[:, :rank]
    axis_matters = (np.array(grid.chunks, np.int64) > 1) & (pieces.count[:, :rank] > 1)
    chunk_strides = np.zeros(rank, np.int64)
    chunk_strides[list(grid.order)] = c_strides(grid.in_order(grid.chunks), grid.dtype.itemsize)
    differs = np.where(_is_contiguous(pieces)[:, None], pieces.strides[:, :rank] * step != chunk_strides, step != 1)
    return (axis_matters & differs).any(axis=1)


def all_batches(grid: ArrayGrid, coverage: Coverage | None, table: ChunkTable) -> Iterator[ChunkBatch]:
    """Yield all chunks of the grid in order, a batch at a time."""
    for box in _consecutive_boxes(grid):
        yield batch_of(grid, coverage, table, box)


def batch_of(grid: ArrayGrid, coverage: Coverage | None, table: ChunkTable, box: ChunkBoxes) -> ChunkBatch:
    """Return the chunks of one box, whose numbers must be consecutive. With no coverage, all are REENCODED."""
    numbering = np.zeros(len(grid.chunks), np.int64)
    numbering[list(grid.order)] = c_strides(grid.in_order(grid.counts))
    first = int(box.low @ numbering)
    size = int((box.high - box.low).prod())
    source = np.full(size, GAP if coverage else REENCODED)
    offset = np.zeros(size, np.int64)
    length = np.zeros(size, np.int64)
    if coverage:
        # All that a faulty piece touches is encoded anew, except what some piece supplies whole.
        for _, which in coverage.shortfalls:
            piece_numbers, positions = _chunks_within(box, coverage.touched, which)
            rows = positions @ numbering - first
            source[rows] = REENCODED
            offset[rows] = coverage.pieces.source[piece_numbers]
        # Nearly all chunks of a sparse array are unwritten, and need not be located.
        is_unwritten = coverage.pieces.base == NOWHERE
        piece_numbers, positions = _chunks_within(box, coverage.supplied, coverage.is_usable & is_unwritten)
        rows = positions @ numbering - first
        source[rows] = UNWRITTEN
        offset[rows] = coverage.pieces.layout[piece_numbers]
        piece_numbers, positions = _chunks_within(box, coverage.supplied, coverage.is_usable & ~is_unwritten)
        rows = positions @ numbering - first
        source[rows], offset[rows], length[rows] = _locate(grid, coverage.pieces.take(piece_numbers), positions, table)
        if coverage.pieces.has_layers:
            # A chunk that one piece supplies whole may still have cells that show another.
            piece_numbers, positions = _chunks_within(box, coverage.touched, np.ones(coverage.pieces.size, bool))
            rows = positions @ numbering - first
            is_shared = np.bincount(rows)[rows] > 1
            source[rows[is_shared]] = REENCODED
            offset[rows[is_shared]] = coverage.pieces.source[piece_numbers[is_shared]]
            length[rows[is_shared]] = 0
    return ChunkBatch(first, source, offset, length)


def _consecutive_boxes(grid: ArrayGrid) -> Iterator[ChunkBoxes]:
    counts = grid.counts
    if not prod(counts):
        return
    lengths = [1] * len(counts)
    room = _BATCH_CHUNKS
    for axis in reversed(grid.order):
        lengths[axis] = max(min(counts[axis], room), 1)
        room //= counts[axis]
    for corner in product(*[range(0, counts[axis], lengths[axis]) for axis in grid.order]):
        low = np.zeros(len(counts), np.int64)
        low[list(grid.order)] = corner
        high = np.minimum(low + np.array(lengths, np.int64), np.array(counts, np.int64))
        yield ChunkBoxes(low, high)


def _chunks_within(box: ChunkBoxes, of_pieces: ChunkBoxes, is_wanted: Array) -> tuple[Array, Array]:
    """Return the piece's number and the position of each chunk that is in a wanted piece's box and in `box`."""
    overlaps = ((of_pieces.low < box.high) & (of_pieces.high > box.low)).all(axis=1)
    piece_numbers = np.flatnonzero(overlaps & is_wanted)
    low = np.maximum(of_pieces.low[piece_numbers], box.low)
    shapes = np.maximum(np.minimum(of_pieces.high[piece_numbers], box.high) - low, 0)
    counts = shapes.prod(axis=1)
    # This is np.unravel_index for all the boxes at once, since a loop over pieces would be too slow.
    owner = np.repeat(np.arange(len(piece_numbers)), counts)
    flat_index = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    positions = low.take(owner, axis=0)
    for axis in np.flatnonzero((shapes > 1).any(axis=0))[::-1]:
        flat_index, along_axis = np.divmod(flat_index, shapes[owner, axis])
        positions[:, axis] += along_axis
    return piece_numbers[owner], positions


def _locate(grid: ArrayGrid, pieces: Pieces, positions: Array, table: ChunkTable) -> tuple[Array, Array, Array]:
    """Return the source, offset and length of the chunk at each position, given the written piece that has each."""
    rank = positions.shape[1]
    chunks = np.ones(pieces.rank, np.int64)
    chunks[:rank] = grid.chunks
    # The chunk's first cell in the source, or for chunked sources its position among their chunks.
    corner = pieces.origin.copy()
    corner[:, :rank] += (positions * chunks[:rank] - pieces.start[:, :rank]) * pieces.step[:, :rank]
    is_chunked = pieces.rows > 0
    np.floor_divide(corner, chunks, out=corner, where=is_chunked[:, None])

    offset = pieces.base + np.einsum("ij,ij->i", corner, pieces.strides)  # for chunked sources, a row of the table
    length = np.full(pieces.size, grid.chunk_bytes, np.int64)
    filter_mask = np.zeros(pieces.size, np.int64)
    offset[is_chunked], length[is_chunked], filter_mask[is_chunked] = table[offset[is_chunked]].T

    chains = [
        chain if isinstance(chain, CodecChain) else CodecChain() for chain in map(chain_of, grid.variable.layouts)
    ]
    checksum_bytes = np.array([chain.checksum_bytes for chain in chains], np.int64)[pieces.layout]
    usual_mask = np.array([chain.filter_mask for chain in chains], np.int64)[pieces.layout]
    cases = [length == 0, filter_mask != usual_mask]
    return (
        np.select(cases, [UNWRITTEN, REENCODED], pieces.source),
        np.select(cases, [pieces.layout, pieces.source], offset),
        np.select(cases, [0, 0], length - checksum_bytes),
    )
