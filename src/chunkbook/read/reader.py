"""Reading variables: a selection becomes jobs, whose byte ranges are fetched and decoded on threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

import numpy as np

from chunkbook.cf.missing import is_missing
from chunkbook.cf.packing import missing_value
from chunkbook.errors import FormatError, SourceError, SourceNotFound
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable, Variable
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source
from chunkbook.parallel.threads import REMOTE_THREADS, cores, in_threads
from chunkbook.read.plan import FillingPlan, ReadJob, ReadPlan
from chunkbook.read.selection import Picks, outer_picks, pieces_near, point_picks, touched
from chunkbook.read.versions import Receipt, ReceiptHistory, check_index, check_one_version, make_receipt
from chunkbook.spelling import command
from chunkbook.storage import access, locations
from chunkbook.storage.handle import LOCAL_GAP, REMOTE_GAP, Range, cut_blocks, merge_ranges, read_exactly
from chunkbook.storage.opening import open_source

_BATCH_BYTES = 4 << 20
_BATCH_JOBS = 2048
_REMEMBERED_SOURCES = 1024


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

    def stored_bytes(self, source: int, ranges: Sequence[Range], take: Callable[[memoryview], object]) -> None:
        """Call `take` with each of these ranges of a source, in order and undecoded."""
        jobs = (ReadJob(source, (span,), span[1], lambda buffers: take(buffers[0])) for span in ranges)
        with access.using(self._access):
            self._run(_batches(jobs), threads=1)

    def _read(self, variable: Variable, selection: list[Picks]) -> Array:
        assert variable.pieces is not None
        shape = [picks.size for picks in selection]
        with access.using(self._access):
            pieces = pieces_near(variable.pieces, selection)
            # The pieces may have further axes, of one cell, which an edit has selected away.
            selection = selection + [Picks((axis,), range(1)) for axis in range(len(variable.shape), pieces.rank)]
            result = np.zeros([picks.size for picks in selection], variable.encoding.dtype)
            if result.size:
                pieces = touched(pieces, selection)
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
        self._run(_batches(plan.jobs(pieces, self._gap_of)), self._threads)

    def _read_layers(self, variable: Variable, pieces: Pieces, selection: list[Picks], result: Array) -> None:
        """Read overlapping pieces from the top down. One layer is finished first, so no two threads share a cell."""
        encoding = variable.encoding
        missing = missing_value(encoding, variable.attrs)
        assert missing is not None, "only a variable that can be missing has layers"
        result[...] = missing
        find_missing = partial(is_missing, encoding=encoding, attrs=variable.attrs)
        plan = FillingPlan(selection, encoding, variable.layouts, self._table, result, find_missing)
        for layer in np.unique(pieces.layer).tolist():
            self._run(_batches(plan.jobs(pieces.take(pieces.layer == layer), self._gap_of)), self._threads)

    def _is_remote(self, source: int) -> bool:
        return locations.is_url(self._source(source).location)

    def _gap_of(self, source: int) -> int:
        return REMOTE_GAP if self._is_remote(source) else LOCAL_GAP

    def _run(self, batches: Iterator[list[ReadJob]], threads: int | None) -> None:
        first_two = list(islice(batches, 2))
        if len(first_two) < 2:
            threads = 1
        elif threads is None:
            is_remote = any(self._is_remote(batch[0].source) for batch in first_two)
            threads = max(REMOTE_THREADS, cores()) if is_remote else cores()
        receipts: dict[int, list[Receipt]] = {}
        for source, receipt in in_threads(self._run_batch, chain(first_two, batches), threads):
            receipts.setdefault(source, []).append(receipt)
        for source, own_receipts in receipts.items():
            self._check_one_version(source, own_receipts)

    def _run_batch(self, jobs: list[ReadJob]) -> tuple[int, Receipt]:
        """Fetch the ranges of some jobs of one source, and finish the jobs. Return the source and the receipt."""
        number = jobs[0].source
        source = self._source(number)
        accepted = self._history.last_stamp(number) or source.stamp
        ranges = [span for job in jobs for span in job.ranges]
        with _errors_naming(source):
            with open_source(source) as handle:
                merged = merge_ranges(ranges, handle.gap)
                try:
                    blocks = read_exactly(handle, merged)
                except FormatError:  # a change explains a short file, so that is the error to report
                    check_index(source, handle, accepted)
                    raise
                check_index(source, handle, accepted)
                if not handle.readahead:  # a local file may be written in place; a remote handle sees to itself
                    handle.confirm()
                receipt = make_receipt(handle.stamp(), merged, blocks)
            buffers = cut_blocks(merged, blocks, ranges)
            first = 0
            for job in jobs:
                job.finish(buffers[first : first + len(job.ranges)])
                first += len(job.ranges)
        return number, receipt

    def _check_one_version(self, number: int, receipts: list[Receipt]) -> None:
        earlier = self._history.add(number, receipts)
        # Without times or ETags, comparing with earlier calls would multiply the requests.
        stamp = receipts[0].stamp
        to_compare = [receipt for receipt in earlier if receipt.stamp != stamp] + receipts
        source = self._source(number)
        if len(to_compare) > 1 and not source.data:
            with _errors_naming(source):
                check_one_version(source, to_compare)
        if len(to_compare) > len(receipts):
            self._history.keep_only(number, receipts[-1].stamp)


@contextmanager
def _errors_naming(source: Source) -> Iterator[None]:
    """Give what goes wrong inside the block the source's name, and advice that suits a reader."""
    try:
        yield
    except FormatError as error:
        raise SourceError(source.location, f"a chunk is damaged: {error}", "Fetch the file again.") from error
    except SourceNotFound as error:
        remedy = f"If it has moved, run {command('relocate')}; if it is gone, {command('update')}."
        raise SourceNotFound(source.location, error.cause, remedy) from error
    except SourceError as error:
        raise type(error)(locations.shown(source.location), error.cause, error.remedy) from error


def _batches(jobs: Iterable[ReadJob]) -> Iterator[list[ReadJob]]:
    """Group consecutive jobs of one source, which are then fetched together."""
    batch: list[ReadJob] = []
    batch_bytes = 0
    for job in jobs:
        is_full = batch_bytes + job.memory > _BATCH_BYTES or len(batch) >= _BATCH_JOBS
        if batch and (is_full or job.source != batch[0].source):
            yield batch
            batch = []
            batch_bytes = 0
        batch.append(job)
        batch_bytes += job.memory
    if batch:
        yield batch
