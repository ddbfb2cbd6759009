"""From a selection to jobs: byte ranges, and what to do with them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, product
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.cf.packing import from_stored
from chunkbook.codecs.chain import ChunkDecoder, fill_value
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable, Encoding
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import Layout, c_strides
from chunkbook.model.pieces import Pieces
from chunkbook.read.selection import Cut, Cutter, Picks, place
from chunkbook.read.strided import Runs, find_runs, gather
from chunkbook.storage.handle import Range

_BLOCK_CELLS = 1 << 19
"""Plain bytes are read in blocks of about this many cells, which bounds the memory of a job."""
_ROWS_AT_ONCE = 4096


class Job(NamedTuple):
    source: int
    ranges: Sequence[Range]
    weight: int
    """The bytes that it holds in memory."""
    finish: Callable[[Sequence[memoryview]], None]


class Plan:
    """The jobs that fill `result`, made as they are asked for."""

    def __init__(
        self,
        selection: Sequence[Picks],
        encoding: Encoding,
        layouts: Sequence[Layout],
        table: ChunkTable,
        result: Array,
    ) -> None:
        self._selection, self._encoding, self._layouts, self._table = selection, encoding, layouts, table
        self._result = result
        self._axes = [axis for picks in selection for axis in picks.axes]
        in_order = self._axes == sorted(self._axes)
        self._only_slices = in_order and all(isinstance(picks.cells, range) for picks in selection)
        self._decoders: dict[int, ChunkDecoder] = {}

    def jobs(self, pieces: Pieces, gap_of: Callable[[int], int]) -> Iterator[Job]:
        cutters = [Cutter(picks, pieces) for picks in self._selection]
        for at in range(0, pieces.size, _ROWS_AT_ONCE):
            rows = zip(*[column[at : at + _ROWS_AT_ONCE].tolist() for column in pieces], strict=True)
            for source, number, base, _, start, count, origin, step, strides in rows:
                layout = self._layouts[number]
                block = _BLOCK_CELLS * layout.dtype.itemsize
                lengths = layout.chunks or [max(block // (stride or 1), 1) for stride in strides]
                spans = list(zip(start, count, origin, step, lengths, strict=True))
                cuts = [cutter.cut(tuple([spans[axis] for axis in cutter.picks.axes])) for cutter in cutters]
                assert base != DEFERRED, "a lazy recipe is read by LazyReader, or completed first"
                if base == NOWHERE:
                    yield from (self._fill_job(source, layout, part) for part in product(*cuts))
                elif layout.chunks is None:
                    steps = [length * stride for length, stride in zip(lengths, strides, strict=True)]
                    for part, offset in self._numbered(cuts, steps, base):
                        yield self._plain_job(source, layout, part, offset, strides, gap_of(source))
                else:
                    yield from self._chunk_jobs(source, number, self._numbered(cuts, strides, base), gap_of(source))

    def _numbered(
        self, cuts: list[list[Cut]], steps: Sequence[int], base: int
    ) -> Iterator[tuple[tuple[Cut, ...], int]]:
        """Every combination of cuts, with base + sum(chunk number * step)."""
        shares = [
            [sum([n * steps[axis] for n, axis in zip(cut.chunk, picks.axes, strict=True)]) for cut in along]
            for picks, along in zip(self._selection, cuts, strict=True)
        ]
        return zip(product(*cuts), map(sum, product([base], *shares)), strict=True)

    def _chunk_jobs(
        self, source: int, number: int, chunks: Iterator[tuple[tuple[Cut, ...], int]], gap: int
    ) -> Iterator[Job]:
        layout = self._layouts[number]
        assert layout.chunks is not None
        if number not in self._decoders:
            self._decoders[number] = ChunkDecoder(layout)
        decoder, nbytes = self._decoders[number], prod(layout.chunks) * layout.dtype.itemsize
        by_bytes = not layout.codecs and layout.order is None and nbytes > gap
        while some := list(islice(chunks, _ROWS_AT_ONCE)):
            rows = self._table[np.array([row for _, row in some])].tolist()
            for (part, _), (offset, length, mask) in zip(some, rows, strict=True):
                if length == 0:
                    yield self._fill_job(source, layout, part)
                elif by_bytes and length == nbytes:
                    strides = c_strides(layout.chunks, layout.dtype.itemsize)
                    yield self._plain_job(source, layout, part, offset, strides, gap)
                else:
                    finish = partial(self._finish_chunk, layout, decoder, part, mask)
                    yield Job(source, ((offset, length),), nbytes + length, finish)

    def _finish_chunk(
        self, layout: Layout, decoder: ChunkDecoder, cuts: tuple[Cut, ...], mask: int, buffers: Sequence[memoryview]
    ) -> None:
        if self._only_slices:
            values = decoder.decode(buffers[0], mask, tuple([cut.within for cut in cuts]))
        else:
            window = [slice(None)] * len(self._axes)
            for picks, cut in zip(self._selection, cuts, strict=True):
                if isinstance(cut.within, slice):
                    window[picks.axes[0]] = cut.within
            values = decoder.decode(buffers[0], mask, tuple(window)).transpose(self._axes)
            for position, cut in enumerate(cuts):
                if not isinstance(cut.within, slice):
                    values = values[*[slice(None)] * position, *cut.within]
        place(self._result, cuts, from_stored(values, layout, self._encoding))

    def _plain_job(
        self, source: int, layout: Layout, cuts: tuple[Cut, ...], offset: int, strides: Sequence[int], gap: int
    ) -> Job:
        runs = find_runs(offset, strides, layout.dtype.itemsize, self._selection, cuts, gap)
        weight = sum([length for _, length in runs.ranges]) + runs.positions.nbytes
        return Job(source, runs.ranges, weight, partial(self._finish_plain, layout, cuts, runs))

    def _finish_plain(self, layout: Layout, cuts: tuple[Cut, ...], runs: Runs, buffers: Sequence[memoryview]) -> None:
        place(self._result, cuts, from_stored(gather(runs, buffers, layout.dtype), layout, self._encoding))

    def _fill_job(self, source: int, layout: Layout, cuts: tuple[Cut, ...]) -> Job:
        """It reads nothing, but its source is checked like any other: the chunk may have been written since."""
        value = from_stored(fill_value(layout), layout, self._encoding)
        return Job(source, (), 0, lambda _: place(self._result, cuts, value))
