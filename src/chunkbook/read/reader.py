"""Selection to pieces to merged ranges, decoded on threads straight into the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from chunkbook.cf.packing import missing_value
from chunkbook.errors import FormatError, SourceChanged, SourceError, SourceNotFound
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable, Variable
from chunkbook.model.source import Source, Stamp
from chunkbook.parallel.threads import REMOTE_THREADS, cores, in_threads
from chunkbook.read.plan import Job, Plan
from chunkbook.read.selection import Picks, outer_picks, pieces_near, point_picks, touched
from chunkbook.storage import access, locations
from chunkbook.storage.bytesource import is_unchanged
from chunkbook.storage.handle import LOCAL_GAP, REMOTE_GAP, Handle, Range, read_merged
from chunkbook.storage.opening import open_source

_BATCH_BYTES = 4 << 20
_BATCH_JOBS = 2048
CHANGED = "has changed since it was indexed"
_UPDATE = "Run `chunkbook update` on the recipe."


class Reader:
    """Reads the variables of one dataset. Thread-safe and picklable, with the storage options in force when made."""

    def __init__(self, sources: Sequence[Source], table: ChunkTable, threads: int | None = None) -> None:
        self._sources, self._table = sources, table
        self._threads, self._access = threads, access.current()
        self._checked: dict[int, Stamp] = {}
        self._recent: dict[int, Source] = {}

    def outer(self, variable: Variable, key: Sequence[range | Array]) -> Array:
        """Every combination of the cells picked on each axis."""
        with access.using(self._access):
            return self._read(variable, outer_picks(key))

    def points(self, variable: Variable, key: Sequence[Array]) -> Array:
        """The cells that index arrays of equal rank name, broadcast together."""
        shape = np.broadcast_shapes(*[index.shape for index in key])
        selection, order = point_picks(key)
        with access.using(self._access):
            values = self._read(variable, selection).reshape([shape[n] for n in order])
        return values.transpose(np.argsort(order)).reshape(shape)

    def whole(self, variable: Variable) -> Array:
        if variable.values is not None:
            return variable.values
        return self.outer(variable, [range(length) for length in variable.shape])

    def _read(self, variable: Variable, selection: list[Picks]) -> Array:
        assert variable.pieces is not None
        shape, pieces = [picks.size for picks in selection], pieces_near(variable.pieces, selection)
        selection += [Picks((axis,), range(1)) for axis in range(len(variable.shape), pieces.rank)]
        result = np.zeros([picks.size for picks in selection], variable.encoding.dtype)
        if result.size:
            if variable.has_gaps and (missing := missing_value(variable.encoding, variable.attrs)) is not None:
                result[...] = missing
            pieces = touched(pieces, selection)
            plan = Plan(selection, variable.encoding, variable.layouts, self._table, result)
            self._run(_batches(plan.jobs(pieces, self._gap_of)))
        return result.reshape(shape)

    def _source(self, number: int) -> Source:
        if (source := self._recent.get(number)) is None:
            if len(self._recent) > 1024:
                self._recent.clear()
            source = self._recent[number] = self._sources[number]
        return source

    def _gap_of(self, source: int) -> int:
        return REMOTE_GAP if locations.is_url(self._source(source).location) else LOCAL_GAP

    def _run(self, batches: Iterator[list[Job]]) -> None:
        first = list(islice(batches, 2))
        remote = any(self._gap_of(batch[0].source) == REMOTE_GAP for batch in first)
        threads = 1 if len(first) < 2 else self._threads or max(REMOTE_THREADS * remote, cores())
        for _ in in_threads(self._run_batch, chain(first, batches), threads):
            pass

    def stored_bytes(self, source: int, ranges: Sequence[Range], take: Callable[[memoryview], object]) -> None:
        """Hand over ranges of a source in order, undecoded."""

        def finish(buffers: Sequence[memoryview]) -> None:
            take(buffers[0])

        with access.using(self._access):
            for batch in _batches(Job(source, (span,), span[1], finish) for span in ranges):
                self._run_batch(batch)

    def _run_batch(self, jobs: list[Job]) -> None:
        number = jobs[0].source
        source = self._source(number)
        name = locations.shown(source.location)
        try:
            with open_source(source) as handle:
                try:
                    buffers = read_merged(handle, [span for job in jobs for span in job.ranges])
                except FormatError:  # a change explains a short file, so it is the error to report
                    self._check(number, source, handle)
                    raise
                self._check(number, source, handle)
            at = 0
            for job in jobs:
                job.finish(buffers[at : at + len(job.ranges)])
                at += len(job.ranges)
        except FormatError as error:
            raise SourceError(name, f"a chunk is damaged: {error}", "Fetch the file again.") from error
        except SourceError as error:
            remedy = error.remedy
            if isinstance(error, SourceNotFound):
                remedy = "If it has moved, run `chunkbook relocate`; if it is gone, `chunkbook update`."
            raise type(error)(name, error.cause, remedy) from error

    def _check(self, number: int, source: Source, handle: Handle) -> None:
        """A file that was copied or touched passes, once its indexed bytes are seen to be the same."""
        if not source.can_change:
            return
        stamp = handle.stamp()
        if not stamp.vouches_for(self._checked.get(number, source.stamp)):
            if not is_unchanged(handle, source):
                raise SourceChanged(source.location, CHANGED, _UPDATE)
            self._checked[number] = stamp


def _batches(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    """Jobs of one source that are fetched together."""
    batch: list[Job] = []
    weight = 0
    for job in jobs:
        if batch and (job.source != batch[0].source or weight + job.weight > _BATCH_BYTES or len(batch) >= _BATCH_JOBS):
            yield batch
            batch, weight = [], 0
        batch.append(job)
        weight += job.weight
    if batch:
        yield batch
