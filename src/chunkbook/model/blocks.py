"""Blocks that are efficient to read: the chunks that Dask gets by default."""

from collections.abc import Sequence
from itertools import groupby
from math import prod

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.layout import Layout
from chunkbook.model.pieces import Pieces

_SMALL_CHUNK, _GROUPED_CHUNKS, _PLAIN_BLOCK = 1 << 20, 16 << 20, 64 << 20

Blocks = tuple[tuple[tuple[int, int], ...], ...]
"""Per axis, the (length, repeats) of consecutive blocks."""


def preferred_blocks(shape: Sequence[int], layouts: Sequence[Layout], pieces: Pieces) -> Blocks:
    """Blocks end where files and stored chunks do. Small chunks are grouped, and plain bytes are split."""
    if pieces.size == 0 or 0 in shape:
        return tuple(((length, 1),) for length in shape)
    usual = layouts[int(np.bincount(pieces.layout).argmax())]
    block = _block_shape(usual, pieces.count.max(axis=0).tolist())
    return tuple(_along(length, block[axis], pieces, axis) for axis, length in enumerate(shape))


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
    start, count = pieces.start[:, axis], pieces.count[:, axis]
    if block is None and int(count.min()) == length:
        return ((length, 1),)
    edges: list[Array] = [np.array([0, length]), start, start + count]
    if block is not None:
        columns = start, count, pieces.origin[:, axis], pieces.step[:, axis]
        for first, cells, origin, step in set(zip(*[column.tolist() for column in columns], strict=True)):
            low, high = sorted((origin, origin + (cells - 1) * step))
            borders = np.arange(low // block + 1, high // block + 1) * block
            if step:
                edges.append(first + (-((origin - borders) // step) if step > 0 else (origin - borders) // -step + 1))
    sizes = np.diff(np.unique(np.concatenate(edges))).tolist()
    return tuple((size, len(list(run))) for size, run in groupby(sizes))
