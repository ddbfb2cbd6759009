"""Picking cells out of plain bytes, so that only the needed ones are fetched."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.read.selection import Cut, Picks
from chunkbook.storage.handle import Range


class Runs(NamedTuple):
    """Equally long runs of wanted bytes, and the ranges that cover them."""

    ranges: list[Range]
    positions: Array
    """Where each run starts once the ranges are joined."""
    length: int
    shape: tuple[int, ...]


def find_runs(
    offset: int, strides: Sequence[int], item: int, selection: Sequence[Picks], cuts: Sequence[Cut], gap: int
) -> Runs:
    """`offset` is the address of the chunk's first cell."""
    length, starts, shape = item, np.zeros(1, np.int64), list[int]()
    for picks, cut in zip(reversed(selection), reversed(cuts), strict=True):
        if isinstance(cut.within, slice):
            stride, cells = strides[picks.axes[0]], range(*cut.within.indices(cut.within.stop))
            shape.append(len(cells))
            offset += cells.start * stride
            if len(cells) == 1 or (len(starts) == 1 and cells.step * stride == length):
                length *= len(cells)
                continue
            steps = np.arange(len(cells)) * (cells.step * stride)
        else:
            steps = np.array([strides[axis] for axis in picks.axes]) @ cut.within
            shape.append(len(steps))
        starts = (steps[:, None] + starts).ravel()
    starts += offset
    ordered = np.sort(starts, kind="stable")
    breaks = np.flatnonzero(np.diff(ordered) > length + gap) + 1
    lows = ordered[np.append(0, breaks)]
    sizes = ordered[np.append(breaks - 1, -1)] + length - lows
    shifts = np.cumsum(sizes) - sizes - lows
    positions = starts + shifts[np.searchsorted(lows, starts, "right") - 1]
    return Runs(list(zip(lows.tolist(), sizes.tolist(), strict=True)), positions, length, tuple(shape[::-1]))


def gather(runs: Runs, buffers: Sequence[memoryview], dtype: np.dtype[Any]) -> Array:
    data = buffers[0] if len(buffers) == 1 else b"".join(buffers)
    # One element per byte position, each as long as a run.
    windows = np.ndarray(len(data) - runs.length + 1, f"V{runs.length}", data, strides=(1,))
    picked = windows if len(runs.positions) == 1 else windows[runs.positions]
    return np.frombuffer(np.ascontiguousarray(picked), dtype).reshape(runs.shape)
