"""Cutting data that is stored without chunks into Zarr chunks, each of which is one range of bytes."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.pieces import Pieces

GOOD_CHUNK_BYTES = 4 << 20
MAX_CHUNK_BYTES = 256 << 20
_SMALL_CHUNK_BYTES = 64 << 10


def cut_into_chunks(pieces: Pieces, rank: int, itemsize: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return a chunk shape that tiles the pieces exactly, and the order of its axes from slowest to fastest.

    Where the pieces' axes lie in different orders, the order that most cells have is taken.
    """
    byte_steps = (pieces.strides * pieces.step)[:, :rank]
    distinct, numbers = np.unique(byte_steps, axis=0, return_inverse=True)
    commonest = int(np.bincount(numbers.ravel(), pieces.count.prod(axis=1)).argmax())
    pieces = pieces.take(numbers.ravel() == commonest)
    byte_step = distinct[commonest].tolist()
    tile = np.gcd.reduce(np.concatenate([pieces.start, pieces.count]), axis=0).tolist()

    chunks = [1] * rank
    chunk_bytes = itemsize
    long_axes: list[int] = []
    for axis in sorted(range(rank), key=byte_step.__getitem__):
        if byte_step[axis] != chunk_bytes:  # the next cell along this axis does not follow the chunk so far
            continue
        length = _best_divisor(tile[axis], chunk_bytes)
        if length > 1:
            chunks[axis] = length
            chunk_bytes *= length
            long_axes.insert(0, axis)
    return tuple(chunks), axis_order(long_axes, rank)


def axis_order(long_axes: Sequence[int], rank: int) -> tuple[int, ...]:
    """Return all axes, with those along which a chunk is longer than 1 in the given order. The others stay put."""
    remaining = iter(long_axes)
    return tuple(next(remaining) if axis in long_axes else axis for axis in range(rank))


def _best_divisor(length: int, step_bytes: int) -> int:
    """Return the divisor of `length` that makes the most useful chunk, when each step along it has this size."""
    candidates = np.arange(1, isqrt(length) + 1)
    small = candidates[length % candidates == 0]
    divisors: Array = np.union1d(small, length // small)
    best = max(int(np.searchsorted(divisors, GOOD_CHUNK_BYTES // step_bytes, "right")) - 1, 0)
    is_too_small = divisors[best] * step_bytes < _SMALL_CHUNK_BYTES
    if is_too_small and best + 1 < len(divisors) and divisors[best + 1] * step_bytes <= MAX_CHUNK_BYTES:
        best += 1
    return int(divisors[best])
