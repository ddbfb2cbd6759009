"""Cutting a variable into blocks that are efficient to read, such as the chunks that Dask gets by default."""

from collections.abc import Sequence
from itertools import groupby
from math import prod
from typing import TypeAlias

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Blocks, Variable
from chunkbook.model.layout import Layout, divide_up
from chunkbook.model.pieces import Pieces
from chunkbook.model.sparse import rejoined

_BlockShape: TypeAlias = list[int | None]
"""A block's length on each axis, in cells of the source. None means that pieces are not cut along that axis."""

SMALL_CHUNK_BYTES = 1 << 20
GROUPED_CHUNKS_BYTES = 16 << 20
"""Small chunks are grouped into blocks of up to this size."""
_CONTIGUOUS_BLOCK_BYTES = 64 << 20
"""Contiguous data is cut into blocks of up to this size."""
_CONTIGUOUS_RUN_BYTES = 4 << 10
"""Reading fewer contiguous bytes than this saves nothing."""
_MAX_BLOCKS_PER_AXIS = 1 << 16
"""A file can claim any shape at no cost, and Dask has no use for more blocks than this."""
_MAX_IN_MEMORY_BLOCKS_PER_AXIS = 1024


def preferred_blocks(shape: Sequence[int], layouts: Sequence[Layout], pieces: Pieces) -> Blocks:
    """Return the blocks in which to read a variable of this shape.

    Blocks end where files and stored chunks do. Small chunks are grouped, and large contiguous data is split.
    """
    one_block = tuple(((length, 1),) for length in shape)
    if pieces.size == 0 or 0 in shape:
        return one_block
    pieces = rejoined(pieces, layouts)
    block_shape = _block_shape(_most_common_layout(layouts, pieces), _largest_counts(pieces))
    is_one_whole_piece = pieces.size == 1 and pieces.cells() == prod(shape)
    if is_one_whole_piece and not any(block_shape):
        return one_block
    return tuple(_blocks_along(axis, length, block_shape[axis], pieces) for axis, length in enumerate(shape))


def stored_edges(variable: Variable, whole_files: bool = False) -> list[Array]:
    """Return, for each axis, the edges of the smallest boxes that are worth reading on their own.

    These are the stored chunks, or short runs of contiguous data. With `whole_files`, contiguous data is cut only
    where its files end.
    """
    shape = variable.shape
    pieces = variable.pieces.get() if variable.pieces else None
    if pieces is None or not pieces.size:
        return [_even_edges(length) for length in shape]

    block_shape: _BlockShape
    if any(layout.chunks for layout in variable.layouts):
        block_shape = _common_chunk_shape(variable, pieces)
    elif whole_files:
        block_shape = [None] * len(shape)
    else:
        block_shape = _contiguous_run_shape(shape, _most_common_layout(variable.layouts, pieces))
    return [_edges_along(axis, length, block_shape[axis], pieces) for axis, length in enumerate(shape)]


def _most_common_layout(layouts: Sequence[Layout], pieces: Pieces) -> Layout:
    if len(layouts) == 1:
        return layouts[0]
    return layouts[int(np.bincount(pieces.layout).argmax())]


def _largest_counts(pieces: Pieces) -> list[int]:
    """Return the length of the longest piece on each axis."""
    return pieces.count.max(axis=0).tolist()


def _block_shape(layout: Layout, piece_shape: list[int]) -> _BlockShape:
    """Grow one stored chunk into a block, along the last axis first, until it is as large as a block may be."""
    chunk_shape = layout.chunks or [1] * len(piece_shape)
    block_bytes = prod(map(min, chunk_shape, piece_shape)) * layout.dtype.itemsize
    if layout.chunks is None:
        max_bytes = _CONTIGUOUS_BLOCK_BYTES
    elif block_bytes < SMALL_CHUNK_BYTES:
        max_bytes = GROUPED_CHUNKS_BYTES
    else:
        max_bytes = block_bytes

    block_shape: _BlockShape = [None] * len(piece_shape)
    for axis in reversed(range(len(piece_shape))):
        chunks_in_piece = divide_up(piece_shape[axis], chunk_shape[axis])
        chunks_in_block = max(min(chunks_in_piece, max_bytes // block_bytes), 1)
        if chunks_in_block != chunks_in_piece:
            block_shape[axis] = chunk_shape[axis] * chunks_in_block
        block_bytes *= chunks_in_block
    return block_shape


def _common_chunk_shape(variable: Variable, pieces: Pieces) -> _BlockShape:
    """Return one chunk shape that stands for those of all files.

    It is the smallest box that holds any of their chunks, or if that is too large the most common chunk shape.
    """
    rank = len(variable.shape)
    chunk_shapes = [layout.chunks[:rank] for layout in variable.layouts if layout.chunks]
    enclosing = [max(lengths) for lengths in zip(*chunk_shapes, strict=True)]
    most_common = _most_common_layout(variable.layouts, pieces)
    enclosing_bytes = prod(map(min, enclosing, _largest_counts(pieces))) * most_common.dtype.itemsize
    if enclosing_bytes > _CONTIGUOUS_BLOCK_BYTES and most_common.chunks:
        return list(most_common.chunks)
    return list(enclosing)


def _contiguous_run_shape(shape: Sequence[int], layout: Layout) -> _BlockShape:
    """Return the shape of a short run of neighbouring values, which fills the last axis first."""
    run_shape: _BlockShape = [None] * len(shape)
    cells = max(_CONTIGUOUS_RUN_BYTES // layout.dtype.itemsize, 1)
    for axis in reversed(range(len(shape))):
        run_shape[axis] = max(cells, shape[axis] // _MAX_BLOCKS_PER_AXIS)
        cells = max(cells // max(shape[axis], 1), 1)
    return run_shape


def _blocks_along(axis: int, length: int, block_length: int | None, pieces: Pieces) -> tuple[tuple[int, int], ...]:
    """Return the (length, repeats) of the consecutive blocks on one axis."""
    counts = pieces.count[:, axis]
    if block_length is not None:
        block_length *= divide_up(int(counts.max()), block_length * _MAX_BLOCKS_PER_AXIS)
    elif int(counts.min()) == length:  # every piece spans the whole axis
        return ((length, 1),)
    lengths = np.diff(_edges_along(axis, length, block_length, pieces)).tolist()
    return tuple((size, len(list(equal_sizes))) for size, equal_sizes in groupby(lengths))


def _edges_along(axis: int, length: int, block_length: int | None, pieces: Pieces) -> Array:
    """Return the positions on one axis where a piece starts or ends, or enters another block of its source."""
    starts = pieces.start[:, axis]
    edges: list[Array] = [np.array([0, length]), starts, starts + pieces.count[:, axis]]
    if block_length is None or (pieces.count[:, axis] == 1).all():
        return _distinct(edges)
    for start, count, origin, step in pieces.distinct_spans(axis):
        last = origin + (count - 1) * step
        first_block = min(origin, last) // block_length
        last_block = max(origin, last) // block_length
        if first_block == last_block:
            continue
        borders = np.arange(first_block + 1, last_block + 1) * block_length  # in cells of the source
        if step > 0:
            edges.append(start + divide_up(borders - origin, step))
        else:  # walking backwards, a new block starts with the first cell below a border
            edges.append(start + (origin - borders) // -step + 1)
    return _distinct(edges)


def _distinct(edges: Sequence[Array]) -> Array:
    """Return the edges in order, each once. For whole numbers, `np.unique` takes ten times as long."""
    in_order = np.sort(np.concatenate(edges))
    return in_order[np.append(True, in_order[1:] != in_order[:-1])]


def _even_edges(length: int) -> Array:
    """Return edges for values that are in memory, which can be cut anywhere."""
    spacing = 1 + length // _MAX_IN_MEMORY_BLOCKS_PER_AXIS
    return np.append(np.arange(0, length, spacing), length)
