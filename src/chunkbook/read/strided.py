"""Picking cells out of plain bytes, so that only the needed ones are fetched."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.read.cuts import Cut
from chunkbook.read.selection import Picks
from chunkbook.storage.handle import Range


class Runs(NamedTuple):
    """Equally long runs of wanted bytes, and the ranges of the file that cover them."""

    ranges: list[Range]
    positions: Array
    """Where each run starts once the ranges are joined."""
    length: int
    shape: tuple[int, ...]
    """The shape of the values that the runs make up."""


def find_runs(
    offset: int, strides: Sequence[int], item_size: int, selection: Sequence[Picks], cuts: Sequence[Cut], gap: int
) -> Runs:
    """Return the runs of the cells that `cuts` pick from a block whose first cell is at byte `offset`.

    Runs that lie no more than `gap` bytes apart share a range.
    """
    length = item_size
    starts = np.zeros(1, np.int64)
    shape: list[int] = []
    # From the fastest axis on, an axis lengthens the one run for as long as the bytes are contiguous.
    for picks, cut in zip(reversed(selection), reversed(cuts), strict=True):
        if isinstance(cut.within, slice):
            stride = strides[picks.axes[0]]
            cells = range(*cut.within.indices(cut.within.stop))
            shape.insert(0, len(cells))
            offset += cells.start * stride
            is_contiguous = len(starts) == 1 and cells.step * stride == length
            if is_contiguous or len(cells) == 1:
                length *= len(cells)
                continue
            distances = np.arange(len(cells)) * (cells.step * stride)
        else:
            distances = np.array([strides[axis] for axis in picks.axes]) @ cut.within
            shape.insert(0, len(distances))
        starts = (distances[:, np.newaxis] + starts).ravel()
    ranges, positions = _cover(starts + offset, length, gap)
    return Runs(ranges, positions, length, tuple(shape))


def _cover(starts: Array, length: int, gap: int) -> tuple[list[Range], Array]:
    """Return ranges that cover the runs at `starts`, and where each run starts once those ranges are joined."""
    ordered = np.sort(starts, kind="stable")
    breaks = np.flatnonzero(np.diff(ordered) > length + gap) + 1
    range_starts = ordered[np.append(0, breaks)]
    range_lengths = ordered[np.append(breaks - 1, -1)] + length - range_starts
    joined_starts = np.cumsum(range_lengths) - range_lengths
    range_of_run = np.searchsorted(range_starts, starts, "right") - 1
    positions = starts + (joined_starts - range_starts)[range_of_run]
    return list(zip(range_starts.tolist(), range_lengths.tolist(), strict=True)), positions


def gather(runs: Runs, buffers: Sequence[memoryview], dtype: np.dtype[Any]) -> Array:
    """Return the values of the runs, given the bytes of their ranges."""
    data = buffers[0] if len(buffers) == 1 else b"".join(buffers)
    # This view has one element for each byte position, as long as a run, so that one lookup copies all runs.
    windows = np.ndarray(len(data) - runs.length + 1, f"V{runs.length}", data, strides=(1,))
    picked = windows if len(runs.positions) == 1 else windows[runs.positions]
    return np.frombuffer(np.ascontiguousarray(picked), dtype).reshape(runs.shape)
