"""Chunks that lie in several runs of bytes, as HDF4's linked blocks do. DMR++ lists such chunks too.

A chunk table has one range for each chunk. So such a chunk gets a range that covers all its runs, and the codec
'hdf4-blocks' picks the runs out. A codec is not told which chunk it decodes. It goes by the length of the range,
which must therefore differ from chunk to chunk.
"""

import numpy as np

from chunkbook.codecs.hdf4 import ZEROS
from chunkbook.errors import UnsupportedError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout
from chunkbook.storage.handle import Range


def linked_table(layout: Layout, count: int, written: dict[int, list[Range]]) -> tuple[Layout, Array]:
    """Return the layout and the chunk table of a variable that has `count` chunks.

    `written` has the (offset, length) runs of each written chunk, by its row in the table. The offset ZEROS stands
    for a run that was never written. The layout gets the extra codec only if some chunk needs it.
    """
    table = np.zeros((count, 3), np.int64)
    rows_of_one_run = []
    codec_params: list[int] = []
    lengths = _DistinctLengths()
    for row, runs in written.items():
        stored = [(offset, length) for offset, length in runs if offset != ZEROS]
        if len(runs) == 1 and stored:
            table[row, :2] = stored[0]
            rows_of_one_run.append(row)
        elif stored:
            start, length = _covering_range(stored, lengths)
            table[row, :2] = start, length
            codec_params += [length, len(runs), *_relative_runs(runs, start)]
    if not codec_params:
        return layout, table
    table[rows_of_one_run, 2] = 1 << len(layout.codecs)  # their filter mask skips the extra codec
    codecs = (*layout.codecs, Codec("hdf4-blocks", tuple(codec_params)))
    return Layout(layout.dtype, layout.chunks, codecs, layout.fill), table


class _DistinctLengths:
    """Hands out each length only once."""

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._last_given_for: dict[int, int] = {}  # so that many equal requests do not each search from the start

    def at_least(self, needed: int) -> int:
        length = self._last_given_for.get(needed, needed)
        while length in self._taken:
            length += 1
        self._taken.add(length)
        self._last_given_for[needed] = length
        return length


def _covering_range(runs: list[Range], lengths: _DistinctLengths) -> Range:
    """Return a range that covers the runs, and that starts early enough to have a length of its own."""
    first = min(offset for offset, _ in runs)
    end = max(offset + length for offset, length in runs)
    length = lengths.at_least(end - first)
    if length > end:
        raise UnsupportedError("its linked blocks are too entangled; hrepack puts them in order")
    return end - length, length


def _relative_runs(runs: list[Range], start: int) -> list[int]:
    """Return offset, length, offset, length..., with the offsets counted from `start`."""
    numbers = []
    for offset, length in runs:
        numbers += [ZEROS if offset == ZEROS else offset - start, length]
    return numbers
