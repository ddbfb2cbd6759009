"""From a selection to jobs: byte ranges, and what to do with them once they are fetched.

A job covers as many small chunks, and as many small files, as are worth one round of array operations. Nothing is
planned for each chunk or each file.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, product
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.cf.packing import from_stored, from_stored_into
from chunkbook.codecs.chain import ChunkDecoder, fill_value
from chunkbook.codecs.decoder import Buffer
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable, Encoding
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import Layout, c_strides
from chunkbook.model.pieces import Pieces
from chunkbook.read.cuts import Cut, Cutter, Span, chunk_addresses, chunk_window, pick_cells, target_index
from chunkbook.read.selection import Picks
from chunkbook.read.stacks import Stack, find_stacks
from chunkbook.read.strided import Runs, find_runs, gather
from chunkbook.storage.handle import LOCAL_GAP, REMOTE_GAP

# A job of several chunks or pieces stays within all of these. They bound its memory, and leave work for other threads.
_JOB_BYTES = 1 << 20
_JOB_CELLS = 1 << 18
_JOB_CHUNKS = 2048
_JOB_PIECES = 128

_PLAIN_BLOCK_CELLS = 1 << 19
"""Plain bytes are read as if they were in chunks of about this many cells, which bounds the memory of a job."""
_LOCAL_WHOLE_CHUNK_BYTES = 64 << 10
"""From a disk, uncompressed chunks up to this size are quicker to read whole than to pick bytes from."""
_NO_RANGES = np.empty((0, 3), np.int64)


class ReadJob(NamedTuple):
    """Byte ranges, and the function that puts their values into the result."""

    sources: list[int]
    """The sources that must be unchanged, in ascending order. That includes any whose chunks were never written."""
    ranges: Array
    """Rows of source, offset and length."""
    memory: int
    """The bytes that it holds while it runs."""
    finish: Callable[[Sequence[Buffer]], object]
    piece_by_piece: Callable[[], Iterable["ReadJob"]] = tuple
    """It makes a job of each piece, which shows which of several sources has a damaged chunk."""


class _Share(NamedTuple):
    """The part of a selection that one job reads from each of its pieces."""

    layout: Layout
    decoder: ChunkDecoder | None
    cuts: tuple[Cut, ...]
    """A cut for each axis of the result."""
    addresses: Array
    """How far each of the cuts' chunks lies from a piece's base, in rows of the chunk table or in bytes."""
    runs: Runs | None
    """The wanted bytes, if the values are stored plainly and are worth reading in part."""

    @property
    def targets(self) -> list[range | Array]:
        return [cut.target for cut in self.cuts]


class ReadPlan:
    """Makes the jobs that fill `result` with a selection of one variable. They are made as they are asked for."""

    _max_chunks = _JOB_CHUNKS
    _max_pieces = _JOB_PIECES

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
        self._decoders: dict[int, ChunkDecoder] = {}

    def jobs(self, pieces: Pieces, is_remote: Callable[[int], bool]) -> Iterator[ReadJob]:
        """Yield the jobs of the pieces in turn. `is_remote(source)` says whether a source is on a server."""
        assert DEFERRED not in pieces.base, "a lazy recipe is read by LazyReader, or completed first"
        cutters = [Cutter(picks, pieces) for picks in self._selection]
        for stack in find_stacks(pieces, self._selection):
            is_on_server = is_remote(int(stack.sources[0]))
            shares = partial(self._shares, pieces, stack.model, cutters, is_on_server)
            first_two = list(islice(shares(), 2)) if len(stack.sources) > 1 else []
            if len(first_two) == 1:
                # Each remote file gets a job of its own, so that the waits for them overlap.
                for part in stack.split(1 if is_on_server else self._pieces_per_job(first_two[0])):
                    yield from self._jobs_of(first_two[0], part)
            else:
                for part in stack.split(1):
                    for share in shares():
                        yield from self._jobs_of(share, part)

    def _shares(self, pieces: Pieces, piece: int, cutters: Sequence[Cutter], is_on_server: bool) -> Iterator[_Share]:
        """Divide what is selected of one piece into shares, each of which is little enough for one job."""
        layout_number = int(pieces.layout[piece])
        layout = self._layouts[layout_number]
        strides = pieces.strides[piece].tolist()
        chunk_shape = layout.chunks or _plain_block_shape(layout, strides)
        columns = [column[piece].tolist() for column in (pieces.start, pieces.count, pieces.origin, pieces.step)]
        spans = list(zip(*columns, chunk_shape, strict=True))

        gap, whole_up_to = (REMOTE_GAP, REMOTE_GAP) if is_on_server else (LOCAL_GAP, _LOCAL_WHOLE_CHUNK_BYTES)
        decoder = None
        plain_strides: Sequence[int] | None = None
        if layout.chunks is None:
            plain_strides = strides
            strides = [length * stride for length, stride in zip(chunk_shape, strides, strict=True)]
        else:
            if layout_number not in self._decoders:
                self._decoders[layout_number] = ChunkDecoder(layout)
            decoder = self._decoders[layout_number]
            if not layout.codecs and layout.order is None and _chunk_bytes(layout) > whole_up_to:
                plain_strides = c_strides(layout.chunks, layout.dtype.itemsize)

        max_chunks = min(_chunks_per_job(layout), self._max_chunks) if plain_strides is None else 1
        for cuts in product(*_cut_piece(cutters, spans, max_chunks)):
            runs = None
            if plain_strides is not None and pieces.base[piece] != NOWHERE:
                runs = find_runs(plain_strides, layout.dtype.itemsize, self._selection, cuts, gap)
            yield _Share(layout, decoder, cuts, chunk_addresses(self._selection, cuts, strides), runs)

    def _pieces_per_job(self, share: _Share) -> int:
        """Return of how many pieces one job can read this share."""
        limits = [self._max_pieces, _JOB_CELLS // prod(map(len, share.targets))]
        if share.runs:
            limits += [_JOB_BYTES // share.runs.nbytes, _JOB_CHUNKS // len(share.runs.ranges)]
        elif share.layout.chunks is not None:
            limits.append(_chunks_per_job(share.layout) // len(share.addresses))
        return max(min(limits), 1)

    def _jobs_of(self, share: _Share, stack: Stack) -> Iterator[ReadJob]:
        """Yield the job that reads a share of each piece of a stack. Pieces that turn out to differ get one each."""
        if stack.bases[0] == NOWHERE:
            yield self._fill_job(share, stack)
            return
        addresses = (stack.bases[:, np.newaxis] + share.addresses).ravel()
        if share.layout.chunks is None:
            yield self._plain_job(share, stack, addresses)
            return
        rows = self._table[addresses]
        lengths = rows[:, 1]
        if not np.count_nonzero(lengths):
            yield self._fill_job(share, stack)
        elif share.runs and (lengths == _chunk_bytes(share.layout)).all():
            yield self._plain_job(share, stack, rows[:, 0])
        elif share.runs and len(stack.sources) > 1:
            yield from self._piece_by_piece(share, stack)
        else:
            yield self._chunk_job(share, stack, rows)

    def _piece_by_piece(self, share: _Share, stack: Stack) -> Iterator[ReadJob]:
        for piece in stack.split(1):
            yield from self._jobs_of(share, piece)

    def _job(
        self, share: _Share, stack: Stack, ranges: Array, memory: int, finish: Callable[[Sequence[Buffer]], object]
    ) -> ReadJob:
        sources = sorted(set(stack.sources.tolist()))
        return ReadJob(sources, ranges, memory, finish, partial(self._piece_by_piece, share, stack))

    def _chunk_job(self, share: _Share, stack: Stack, rows: Array) -> ReadJob:
        """`rows` are those of the chunk table, for each chunk of each piece."""
        is_written = rows[:, 1] > 0
        written = np.empty((len(rows), 4), np.int64)  # source, offset, length and mask
        written[:, 0] = stack.sources.repeat(len(share.addresses))
        written[:, 1:] = rows
        if np.count_nonzero(is_written) < len(rows):
            written = written[is_written]
        memory = len(rows) * _chunk_bytes(share.layout) + int(written[:, 2].sum())
        finish = partial(self._finish_chunks, share, stack, is_written, written[:, 3].tolist())
        return self._job(share, stack, written[:, :3], memory, finish)

    def _finish_chunks(
        self, share: _Share, stack: Stack, is_written: Array, masks: list[int], buffers: Sequence[Buffer]
    ) -> None:
        assert share.decoder is not None
        targets = stack.targets(share.targets)
        is_one_box = len(is_written) == 1 and _are_ranges(share.targets)
        out = self._part_to_decode_into(targets) if is_one_box else None
        windows = share.decoder.decode_many(buffers, masks, chunk_window(self._selection, share.cuts), out)
        if windows is out:
            return
        if len(windows) < len(is_written):
            written = windows
            windows = np.full((len(is_written), *written.shape[1:]), fill_value(share.layout), written.dtype)
            windows[is_written] = written
        by_piece = windows.reshape(len(stack.sources), len(share.addresses), *windows.shape[1:])
        stored = stack.join(pick_cells(self._selection, share.cuts, by_piece), share.targets)
        self._place(targets, stored, share.layout)

    def _part_to_decode_into(self, targets: Sequence[range | Array]) -> Array | None:
        """Return where one chunk's window goes, with a first axis of length 1, if it goes there as it is stored."""
        if self._encoding.unpack:
            return None
        return self._result[np.newaxis, *target_index(targets)]

    def _plain_job(self, share: _Share, stack: Stack, offsets: Array) -> ReadJob:
        """`offsets` are those of the share's block in each piece."""
        assert share.runs is not None
        ranges = np.empty((len(offsets), len(share.runs.ranges), 3), np.int64)
        ranges[:, :, 0] = stack.sources[:, np.newaxis]
        ranges[:, :, 1:] = share.runs.ranges
        ranges[:, :, 1] += offsets[:, np.newaxis]
        finish = partial(self._finish_plain, share, stack)
        return self._job(share, stack, ranges.reshape(-1, 3), len(offsets) * share.runs.nbytes, finish)

    def _finish_plain(self, share: _Share, stack: Stack, buffers: Sequence[Buffer]) -> None:
        assert share.runs is not None
        stored = stack.join(gather(share.runs, buffers, share.layout.dtype), share.targets)
        self._place(stack.targets(share.targets), stored, share.layout)

    def _fill_job(self, share: _Share, stack: Stack) -> ReadJob:
        """It reads nothing, but its sources are checked like any other: the chunks may have been written since."""

        def finish(_: Sequence[Buffer]) -> None:
            self._place(stack.targets(share.targets), fill_value(share.layout), share.layout)

        return self._job(share, stack, _NO_RANGES, 0, finish)

    def _place(self, targets: Sequence[range | Array], stored: Array, layout: Layout) -> None:
        """Put stored values into the result, at every combination of these positions."""
        index = target_index(targets)
        if _are_ranges(targets):
            from_stored_into(self._result[*index, ...], stored, layout, self._encoding)
        else:
            self._result[index] = from_stored(stored, layout, self._encoding)


class FillingPlan(ReadPlan):
    """Makes the jobs of one layer of overlapping pieces. They fill only the cells of `result` that are still missing.

    A chunk that could fill none is not fetched, so each has a job of its own. `is_missing(values)` says which values
    stand for no data.
    """

    _max_chunks = 1
    _max_pieces = 1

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

    def _jobs_of(self, share: _Share, stack: Stack) -> Iterator[ReadJob]:
        so_far = np.asarray(self._result[target_index(stack.targets(share.targets))])
        if self._is_missing(so_far).any():
            yield from super()._jobs_of(share, stack)

    def _part_to_decode_into(self, targets: Sequence[range | Array]) -> None:
        return None

    def _place(self, targets: Sequence[range | Array], stored: Array, layout: Layout) -> None:
        index = target_index(targets)
        filled = np.asarray(self._result[index])
        values = from_stored(stored, layout, self._encoding)
        np.copyto(filled, values, casting="unsafe", where=self._is_missing(filled))
        self._result[index] = filled


def _cut_piece(cutters: Sequence[Cutter], spans: Sequence[Span], max_chunks: int) -> list[list[Cut]]:
    """Return the cuts on each axis of the result, such that no combination of them has more than `max_chunks` chunks.

    The last axes get the most, since their chunks are neighbours in the file and in the result.
    """
    cuts_by_axis: list[list[Cut]] = []
    for cutter in reversed(cutters):
        cuts = cutter.cut(tuple([spans[axis] for axis in cutter.picks.axes]), max_chunks)
        cuts_by_axis.insert(0, cuts)
        if cuts:
            max_chunks //= len(cuts[0].chunks)  # no later cut has more
    return cuts_by_axis


def _are_ranges(targets: Sequence[range | Array]) -> bool:
    return all([isinstance(target, range) for target in targets])


def _chunk_bytes(layout: Layout) -> int:
    assert layout.chunks is not None
    return prod(layout.chunks) * layout.dtype.itemsize


def _chunks_per_job(layout: Layout) -> int:
    max_bytes = min(_JOB_BYTES, _JOB_CELLS * layout.dtype.itemsize)
    return max(min(max_bytes // max(_chunk_bytes(layout), 1), _JOB_CHUNKS), 1)


def _plain_block_shape(layout: Layout, strides: Sequence[int]) -> list[int]:
    block_bytes = _PLAIN_BLOCK_CELLS * layout.dtype.itemsize
    return [max(block_bytes // max(stride, 1), 1) for stride in strides]
