"""Reading variables: a selection becomes jobs, whose byte ranges are fetched and decoded on threads."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

import numpy as np

from chunkbook.cf.missing import is_missing
from chunkbook.cf.packing import missing_value
from chunkbook.codecs.decoder import Buffer
from chunkbook.errors import FormatError, SourceError
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable, Variable
from chunkbook.model.pieces import Pieces, evenly_spaced_runs
from chunkbook.model.source import Source
from chunkbook.parallel.garbage import seldom_collecting
from chunkbook.parallel.threads import REMOTE_THREADS, cores, in_threads
from chunkbook.read.cuts import as_slice
from chunkbook.read.fetching import fetch, named_error
from chunkbook.read.plan import FillingPlan, ReadJob, ReadPlan
from chunkbook.read.selection import Picks, is_within_one_piece, outer_picks, pieces_near, point_picks, touched
from chunkbook.read.versions import Receipt, ReceiptHistory, check_one_version, is_one_version
from chunkbook.storage import access, locations
from chunkbook.storage.handle import LOCAL_GAP, REMOTE_GAP, Range

_BATCH_BYTES = 4 << 20
_BATCH_RANGES = 2048
_REMEMBERED_SOURCES = 1024
_MANY_PIECES = 1024
_TURN_SECONDS = 0.02


class Reader:
    """Reads the variables of one dataset, given its sources and its chunk table.

    It keeps the storage options that are in force when it is made. Threads may share it, and it can be pickled.
    `threads` limits the threads of one read; by default they suit the cores, or the wait for a server.
    """

    def __init__(self, sources: Sequence[Source], table: ChunkTable, threads: int | None = None) -> None:
        self._sources = sources
        self._table = table
        self._threads = threads
        self._access = access.current()
        self._start_remembering()

    def _start_remembering(self) -> None:
        self._source = lru_cache(_REMEMBERED_SOURCES)(self._sources.__getitem__)
        self._history = ReceiptHistory()
        self._small_files_turn = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_sources", "_table", "_threads", "_access")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_remembering()

    def outer(self, variable: Variable, key: Sequence[range | Array]) -> Array:
        """Return every combination of the cells that `key` picks on each axis."""
        return self._read(variable, outer_picks(key))

    def points(self, variable: Variable, key: Sequence[Array]) -> Array:
        """Return the cells that index arrays name, one for each axis, when they are broadcast together."""
        shape = np.broadcast_shapes(*[index.shape for index in key])
        selection, order = point_picks(key)
        values = self._read(variable, selection).reshape([shape[axis] for axis in order])
        return values.transpose(np.argsort(order)).reshape(shape)

    def whole(self, variable: Variable) -> Array:
        """Return all values of a variable, whether the recipe holds them or refers to them."""
        if variable.values is not None:
            return variable.values
        return self.outer(variable, [range(length) for length in variable.shape])

    def stored_bytes(self, source: int, ranges: Sequence[Range], take: Callable[[Buffer], object]) -> None:
        """Call `take` with each of these ranges of a source, in order and undecoded."""
        jobs = (
            ReadJob([source], np.array([[source, offset, length]]), length, lambda buffers: take(buffers[0]))
            for offset, length in ranges
        )
        with access.using(self._access):
            self._run(_batches(jobs), threads=1)

    def _read(self, variable: Variable, selection: list[Picks]) -> Array:
        assert variable.pieces is not None
        shape = [picks.size for picks in selection]
        dtype = variable.encoding.dtype
        if 0 in shape:
            return np.empty(shape, dtype)
        with access.using(self._access):
            pieces = pieces_near(variable.pieces, selection)
            pieces = touched(pieces, [picks for picks in selection if not picks.is_whole_axis(variable.shape)])
            # The pieces may have further axes, of one cell, which an edit has selected away.
            selection = selection + [Picks((axis,), range(1)) for axis in range(len(variable.shape), pieces.rank)]
            # Old memory must not show in the padding of records, or in cells that a forged recipe leaves out.
            will_be_filled = dtype.names is None and is_within_one_piece(pieces, selection)
            allocate = np.empty if will_be_filled else np.zeros
            result = allocate([picks.size for picks in selection], dtype)
            if pieces.has_layers:
                self._read_layers(variable, pieces, selection, result)
            else:
                self._read_pieces(variable, pieces, selection, result)
        return result.reshape(shape)

    def _read_pieces(self, variable: Variable, pieces: Pieces, selection: list[Picks], result: Array) -> None:
        """Read pieces that do not overlap."""
        missing = missing_value(variable.encoding, variable.attrs) if variable.has_gaps else None
        if missing is not None:
            result[...] = missing
        plan = ReadPlan(selection, variable.encoding, variable.layouts, self._table, result)
        with seldom_collecting() if pieces.size > _MANY_PIECES else nullcontext():
            self._run(_batches(plan.jobs(pieces, self._is_remote)), self._threads)

    def _read_layers(self, variable: Variable, pieces: Pieces, selection: list[Picks], result: Array) -> None:
        """Read overlapping pieces from the top down. One layer is finished first, so no two threads share a cell."""
        encoding = variable.encoding
        missing = missing_value(encoding, variable.attrs)
        assert missing is not None, "only a variable that can be missing has layers"
        result[...] = missing
        find_missing = partial(is_missing, encoding=encoding, attrs=variable.attrs)
        plan = ReadPlan(selection, encoding, variable.layouts, self._table, result)  # the top layer finds all missing
        filling_plan = FillingPlan(selection, encoding, variable.layouts, self._table, result, find_missing)
        for layer in np.unique(pieces.layer).tolist():
            self._run(_batches(plan.jobs(pieces.take(pieces.layer == layer), self._is_remote)), self._threads)
            plan = filling_plan

    def _is_remote(self, source: int) -> bool:
        return locations.is_url(self._source(source).location)

    def _run(self, batches: Iterator[list[ReadJob]], threads: int | None) -> None:
        first_two = list(islice(batches, 2))
        if len(first_two) < 2:
            threads = 1
        elif threads is None:
            is_remote = any(self._is_remote(batch[0].sources[0]) for batch in first_two)
            threads = max(REMOTE_THREADS, cores()) if is_remote else cores()
        receipts: dict[int, list[Receipt]] = {}
        for own_receipts in in_threads(self._run_batch, chain(first_two, batches), threads):
            for source, receipt in own_receipts:
                receipts.setdefault(source, []).append(receipt)
        self._check_one_version(receipts)

    def _run_batch(self, jobs: list[ReadJob]) -> list[tuple[int, Receipt]]:
        """Fetch the ranges of jobs that have the same sources, and finish the jobs. Return each source's receipt."""
        numbers = jobs[0].sources
        ranges = np.concatenate([job.ranges for job in jobs])
        gap = REMOTE_GAP if self._is_remote(numbers[0]) else LOCAL_GAP
        with self._turn(len(numbers)):
            sources = self._look_up(numbers)
            buffers, receipts = fetch(numbers, sources, self._history.last_stamps(numbers), ranges, gap)
        first = 0
        try:
            for job in jobs:
                job.finish(buffers[first : first + len(job.ranges)])
                first += len(job.ranges)
        except (FormatError, SourceError) as error:
            if len(sources) == 1:
                raise named_error(sources[0], error) from error
            singles = [single for job in jobs for single in job.piece_by_piece()]
            return [receipt for single in singles for receipt in self._run_batch([single])]
        return list(zip(numbers, receipts, strict=True))

    @contextmanager
    def _turn(self, file_count: int) -> Iterator[None]:
        """Let one thread at a time go through many small files, while the others decode.

        Threads that all make short system calls lose more by passing the GIL around than they gain. If the turn is
        long in coming, the disk is slow, and there it does pay to read at the same time.
        """
        has_turn = file_count > 1 and self._small_files_turn.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                self._small_files_turn.release()

    def _look_up(self, numbers: list[int]) -> list[Source]:
        """Return these sources. A recipe file gives a slice of them far faster than it gives each in turn."""
        if len(numbers) == 1:
            return [self._source(numbers[0])]
        return [source for _, run in evenly_spaced_runs(numbers) for source in self._sources[as_slice(run)]]

    def _check_one_version(self, receipts: dict[int, list[Receipt]]) -> None:
        """Check each source's receipts from one call against each other, and against those of earlier calls."""
        for number, earlier in self._history.add(receipts).items():
            own = receipts[number]
            if is_one_version(earlier + own):
                continue
            # Without times or ETags, comparing with earlier calls would multiply the requests.
            to_compare = [receipt for receipt in earlier if receipt.stamp != own[0].stamp] + own
            if len(to_compare) > 1 and not (source := self._source(number)).data:
                try:
                    check_one_version(source, to_compare)
                except (FormatError, SourceError) as error:
                    raise named_error(source, error) from error
            if len(to_compare) > len(own):
                self._history.keep_only(number, own[-1].stamp)


def _batches(jobs: Iterable[ReadJob]) -> Iterator[list[ReadJob]]:
    """Group consecutive jobs of the same sources, which are then fetched together."""
    batch: list[ReadJob] = []
    batch_bytes = 0
    batch_ranges = 0
    for job in jobs:
        range_count = max(len(job.ranges), 1)
        is_full = batch_bytes + job.memory > _BATCH_BYTES or batch_ranges + range_count > _BATCH_RANGES
        if batch and (is_full or job.sources != batch[0].sources):
            yield batch
            batch = []
            batch_bytes = 0
            batch_ranges = 0
        batch.append(job)
        batch_bytes += job.memory
        batch_ranges += range_count
    if batch:
        yield batch
