"""From a selection to jobs: byte ranges, and what to do with them once they are fetched."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, product
from math import prod
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.packing import from_stored
from chunkbook.codecs.chain import ChunkDecoder, fill_value
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable, Encoding
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import Layout, c_strides
from chunkbook.model.pieces import Pieces
from chunkbook.read.cuts import Cut, Cutter, place, target_index
from chunkbook.read.selection import Picks
from chunkbook.read.strided import Runs, find_runs, gather
from chunkbook.storage.handle import Range

_PLAIN_BLOCK_CELLS = 1 << 19
"""Plain bytes are read as if they were in chunks of about this many cells, which bounds the memory of a job."""
_ROWS_AT_ONCE = 4096

Cuts = tuple[Cut, ...]
"""The share of a selection that lies in one chunk: a cut for each axis of the result."""


class ReadJob(NamedTuple):
    """Byte ranges of one source, and the function that puts their values into the result."""

    source: int
    ranges: Sequence[Range]
    memory: int
    """The bytes that it holds while it runs."""
    finish: Callable[[Sequence[memoryview]], object]


class ReadPlan:
    """Makes the jobs that fill `result` with a selection of one variable. They are made as they are asked for."""

    def __init__(
        self,
        selection: Sequence[Picks],
        encoding: Encoding,
        layouts: Sequence[Layout],
        table: ChunkTable,
        result: Array,
    ) -> None:
        self._selection = selection
        self._encoding = encoding
        self._layouts = layouts
        self._table = table
        self._result = result
        self._axes = [axis for picks in selection for axis in picks.axes]
        is_in_order = self._axes == sorted(self._axes)
        self._only_slices = is_in_order and all(isinstance(picks.cells, range) for picks in selection)
        self._decoders: dict[int, ChunkDecoder] = {}

    def jobs(self, pieces: Pieces, gap_of: Callable[[int], int]) -> Iterator[ReadJob]:
        """Yield the jobs of each piece in turn. `gap_of(source)` says how close ranges must be to be read as one."""
        cutters = [Cutter(picks, pieces) for picks in self._selection]
        for source, layout_number, base, _, _, start, count, origin, step, strides in _rows(pieces):
            assert base != DEFERRED, "a lazy recipe is read by LazyReader, or completed first"
            layout = self._layouts[layout_number]
            chunk_shape = layout.chunks or _plain_block_shape(layout, strides)
            spans = list(zip(start, count, origin, step, chunk_shape, strict=True))
            cuts_by_axis = [cutter.cut(tuple([spans[axis] for axis in cutter.picks.axes])) for cutter in cutters]
            if base == NOWHERE:
                for cuts in product(*cuts_by_axis):
                    yield self._fill_job(source, layout, cuts)
            elif layout.chunks is None:
                block_strides = [length * stride for length, stride in zip(chunk_shape, strides, strict=True)]
                for cuts, offset in self._with_addresses(cuts_by_axis, block_strides, base):
                    yield self._plain_job(source, layout, cuts, offset, strides, gap_of(source))
            else:
                chunks = self._with_addresses(cuts_by_axis, strides, base)
                yield from self._chunk_jobs(source, layout_number, chunks, gap_of(source))

    def _with_addresses(
        self, cuts_by_axis: list[list[Cut]], strides: Sequence[int], base: int
    ) -> Iterator[tuple[Cuts, int]]:
        """Pair every combination of cuts with its chunk's address, which is base + sum(chunk number * stride)."""
        terms_by_axis = []
        for picks, cuts in zip(self._selection, cuts_by_axis, strict=True):
            own_strides = [strides[axis] for axis in picks.axes]
            terms_by_axis.append([sum(map(mul, cut.chunk, own_strides)) for cut in cuts])
        addresses = map(sum, product([base], *terms_by_axis))
        return zip(product(*cuts_by_axis), addresses, strict=True)

    def _chunk_jobs(
        self, source: int, layout_number: int, chunks: Iterator[tuple[Cuts, int]], gap: int
    ) -> Iterator[ReadJob]:
        """Yield a job for each of `chunks`, which are cuts with their row in the chunk table."""
        layout = self._layouts[layout_number]
        assert layout.chunks is not None
        if layout_number not in self._decoders:
            self._decoders[layout_number] = ChunkDecoder(layout)
        decoder = self._decoders[layout_number]
        chunk_bytes = prod(layout.chunks) * layout.dtype.itemsize
        can_read_in_part = not layout.codecs and layout.order is None and chunk_bytes > gap
        while batch := list(islice(chunks, _ROWS_AT_ONCE)):
            rows = self._table[np.array([row for _, row in batch])].tolist()
            for (cuts, _), (offset, length, mask) in zip(batch, rows, strict=True):
                if length == 0:
                    yield self._fill_job(source, layout, cuts)
                elif can_read_in_part and length == chunk_bytes:
                    strides = c_strides(layout.chunks, layout.dtype.itemsize)
                    yield self._plain_job(source, layout, cuts, offset, strides, gap)
                else:
                    finish = partial(self._finish_chunk, layout, decoder, cuts, mask)
                    yield ReadJob(source, ((offset, length),), chunk_bytes + length, finish)

    def _finish_chunk(
        self, layout: Layout, decoder: ChunkDecoder, cuts: Cuts, mask: int, buffers: Sequence[memoryview]
    ) -> None:
        if self._only_slices:
            values = decoder.decode(buffers[0], mask, tuple([cut.within for cut in cuts]))
        else:
            values = self._pick_points(decoder, cuts, mask, buffers[0])
        self._place(cuts, from_stored(values, layout, self._encoding))

    def _pick_points(self, decoder: ChunkDecoder, cuts: Cuts, mask: int, data: memoryview) -> Array:
        """Decode the box that the slices among `cuts` span, and then take the listed cells out of it."""
        window = [slice(None)] * len(self._axes)
        for picks, cut in zip(self._selection, cuts, strict=True):
            if isinstance(cut.within, slice):
                window[picks.axes[0]] = cut.within
        values = decoder.decode(data, mask, tuple(window)).transpose(self._axes)
        for result_axis, cut in enumerate(cuts):
            if not isinstance(cut.within, slice):
                earlier_axes = [slice(None)] * result_axis
                values = values[*earlier_axes, *cut.within]
        return values

    def _plain_job(
        self, source: int, layout: Layout, cuts: Cuts, offset: int, strides: Sequence[int], gap: int
    ) -> ReadJob:
        runs = find_runs(offset, strides, layout.dtype.itemsize, self._selection, cuts, gap)
        memory = sum([length for _, length in runs.ranges]) + runs.positions.nbytes
        return ReadJob(source, runs.ranges, memory, partial(self._finish_plain, layout, cuts, runs))

    def _finish_plain(self, layout: Layout, cuts: Cuts, runs: Runs, buffers: Sequence[memoryview]) -> None:
        stored = gather(runs, buffers, layout.dtype)
        self._place(cuts, from_stored(stored, layout, self._encoding))

    def _fill_job(self, source: int, layout: Layout, cuts: Cuts) -> ReadJob:
        """It reads nothing, but its source is checked like any other: the chunk may have been written since."""
        value = from_stored(fill_value(layout), layout, self._encoding)
        return ReadJob(source, (), 0, lambda _: self._place(cuts, value))

    def _place(self, cuts: Cuts, values: Array) -> None:
        place(self._result, cuts, values)


class FillingPlan(ReadPlan):
    """Makes the jobs of one layer of overlapping pieces. They fill only the cells of `result` that are still missing.

    A chunk that could fill none is not fetched. `is_missing(values)` says which values stand for no data.
    """

    def __init__(
        self,
        selection: Sequence[Picks],
        encoding: Encoding,
        layouts: Sequence[Layout],
        table: ChunkTable,
        result: Array,
        is_missing: Callable[[Array], Array],
    ) -> None:
        super().__init__(selection, encoding, layouts, table, result)
        self._is_missing = is_missing

    def _with_addresses(
        self, cuts_by_axis: list[list[Cut]], strides: Sequence[int], base: int
    ) -> Iterator[tuple[Cuts, int]]:
        for cuts, address in super()._with_addresses(cuts_by_axis, strides, base):
            if self._is_missing(self._values_so_far(cuts)).any():
                yield cuts, address

    def _place(self, cuts: Cuts, values: Array) -> None:
        filled = self._values_so_far(cuts)
        np.copyto(filled, values, casting="unsafe", where=self._is_missing(filled))
        place(self._result, cuts, filled)

    def _values_so_far(self, cuts: Cuts) -> Array:
        return np.asarray(self._result[target_index(self._result, cuts)])


def _rows(pieces: Pieces) -> Iterator[tuple[Any, ...]]:
    """Yield each piece as Python numbers, which are quicker than NumPy's one at a time."""
    for first in range(0, pieces.size, _ROWS_AT_ONCE):
        yield from zip(*[column[first : first + _ROWS_AT_ONCE].tolist() for column in pieces], strict=True)


def _plain_block_shape(layout: Layout, strides: Sequence[int]) -> list[int]:
    block_bytes = _PLAIN_BLOCK_CELLS * layout.dtype.itemsize
    return [max(block_bytes // max(stride, 1), 1) for stride in strides]
