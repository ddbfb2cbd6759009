"""Chunks that lie in several runs of bytes, as HDF4's linked blocks do. DMR++ lists them too."""

import numpy as np

from chunkbook.codecs.hdf4 import ZEROS
from chunkbook.errors import UnsupportedError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout
from chunkbook.storage.handle import Range


def linked_table(layout: Layout, count: int, written: dict[int, list[Range]]) -> tuple[Layout, Array]:
    """A chunk of several runs gets a range that covers them, and a codec that picks them out."""
    table = np.zeros((count, 3), np.int64)
    lists: dict[int, tuple[int, ...]] = {}
    tried: dict[int, int] = {}
    whole = []
    for row, runs in written.items():
        real = [run for run in runs if run[0] != ZEROS]
        if len(runs) == len(real) == 1:
            whole.append(row)
            table[row, :2] = runs[0]
        elif real:
            start, end = min(real)[0], max(map(sum, real))
            # The codec tells chunks apart by their lengths, so a range starts early enough to have its own.
            length = tried.get(end - start, end - start)
            while length in lists:
                length += 1
            tried[end - start] = length
            if (start := end - length) < 0:
                raise UnsupportedError("its linked blocks are too entangled; hrepack puts them in order")
            lists[length] = tuple(n for at, size in runs for n in (ZEROS if at == ZEROS else at - start, size))
            table[row, :2] = start, length
    if not lists:
        return layout, table
    table[whole, 2] = 1 << len(layout.codecs)
    params = tuple(n for length, runs in lists.items() for n in (length, len(runs) // 2, *runs))
    return Layout(layout.dtype, layout.chunks, (*layout.codecs, Codec("hdf4-blocks", params)), layout.fill), table
