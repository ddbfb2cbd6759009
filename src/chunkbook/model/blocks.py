"""Blocks that are efficient to read: the chunks that Dask gets by default."""

from collections.abc import Sequence
from itertools import groupby
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.layout import Layout
from chunkbook.model.pieces import Pieces

if TYPE_CHECKING:
    from chunkbook.model.dataset import Variable

_PLAIN_RUN, _MAX_EDGES = 4 << 10, 1 << 16
_SMALL_CHUNK, _GROUPED_CHUNKS, _PLAIN_BLOCK = 1 << 20, 16 << 20, 64 << 20

Blocks = tuple[tuple[tuple[int, int], ...], ...]
"""Per axis, the (length, repeats) of consecutive blocks."""


def preferred_blocks(shape: Sequence[int], layouts: Sequence[Layout], pieces: Pieces) -> Blocks:
    """Blocks end where files and stored chunks do. Small chunks are grouped, and plain bytes are split."""
    if pieces.size == 0 or 0 in shape:
        return tuple(((length, 1),) for length in shape)
    block = _block_shape(_usual(layouts, pieces), pieces.count.max(axis=0).tolist())
    if pieces.size == 1 and not any(block) and pieces.cells() == prod(shape):
        return tuple(((length, 1),) for length in shape)
    return tuple(_along(length, block[axis], pieces, axis) for axis, length in enumerate(shape))


def _usual(layouts: Sequence[Layout], pieces: Pieces) -> Layout:
    return layouts[int(np.bincount(pieces.layout).argmax()) if len(layouts) > 1 else 0]


def _block_shape(layout: Layout, extent: list[int]) -> list[int | None]:
    """In stored cells; None takes a piece whole."""
    chunks = layout.chunks or [1] * len(extent)
    nbytes = prod(map(min, chunks, extent)) * layout.dtype.itemsize
    budget = _PLAIN_BLOCK if layout.chunks is None else _GROUPED_CHUNKS if nbytes < _SMALL_CHUNK else 0
    block: list[int | None] = []
    for chunk, length in zip(reversed(chunks), reversed(extent), strict=True):
        needed = -(-length // chunk)
        taken = max(min(needed, budget // nbytes), 1)
        block.append(None if taken == needed else chunk * taken)
        nbytes *= taken
    return block[::-1]


def _along(length: int, block: int | None, pieces: Pieces, axis: int) -> tuple[tuple[int, int], ...]:
    if block is None and int(pieces.count[:, axis].min()) == length:
        return ((length, 1),)
    if block:  # a shape costs a file nothing, and Dask has no use for more blocks than this
        block *= -(-int(pieces.count[:, axis].max()) // (block * _MAX_EDGES))
    sizes = np.diff(_edges(length, block, pieces, axis)).tolist()
    return tuple((size, len(list(run))) for size, run in groupby(sizes))


def _edges(length: int, block: int | None, pieces: Pieces, axis: int) -> Array:
    """Where pieces begin and end, and the blocks of this many stored cells inside them."""
    start, count = pieces.start[:, axis], pieces.count[:, axis]
    edges: list[Array] = [np.array([0, length]), start, start + count]
    if block is not None:
        columns = start, count, pieces.origin[:, axis], pieces.step[:, axis]
        for first, cells, origin, step in set(zip(*[column.tolist() for column in columns], strict=True)):
            low, high = sorted((origin, origin + (cells - 1) * step))
            if step and low // block < high // block:
                borders = np.arange(low // block + 1, high // block + 1) * block
                edges.append(first + (-((origin - borders) // step) if step > 0 else (origin - borders) // -step + 1))
    return np.unique(np.concatenate(edges))


def stored_edges(variable: "Variable", whole_files: bool = False) -> list[Array]:
    """On each axis, the edges of what must be read as one: chunks, or short runs of plain bytes."""
    if variable.pieces is None or not (pieces := variable.pieces.get()).size:
        return [np.unique(np.append(np.arange(0, length, 1 + length // 1024), length)) for length in variable.shape]
    usual, shape = _usual(variable.layouts, pieces), variable.shape
    block: list[int | None] = [None] * len(shape)
    if chunked := [layout.chunks[: len(shape)] for layout in variable.layouts if layout.chunks]:
        # Where files are cut differently, a box that holds any of their chunks stands for all, if it is small.
        widest = [max(lengths) for lengths in zip(*chunked, strict=True)]
        is_small = prod(map(min, widest, pieces.count.max(axis=0).tolist())) * usual.dtype.itemsize <= _PLAIN_BLOCK
        block = [*(widest if is_small or not usual.chunks else usual.chunks)]
    elif not whole_files:
        cells = max(_PLAIN_RUN // usual.dtype.itemsize, 1)
        for axis in reversed(range(len(shape))):
            block[axis], cells = max(cells, shape[axis] // _MAX_EDGES), max(cells // max(shape[axis], 1), 1)
    return [_edges(length, block[axis], pieces, axis) for axis, length in enumerate(shape)]
