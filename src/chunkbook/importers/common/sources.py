"""From the files that references name to the sources of a recipe, with a check that the references fit them."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from chunkbook.errors import FormatError, SourceChanged, SourceError, SourceNotFound
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.keys import refuse_broken_link
from chunkbook.importers.common.references import (
    FILE,
    INLINE,
    LENGTH,
    OFFSET,
    WHOLE_FILE,
    ChunkReferences,
    ReferredFile,
    stack_rows,
)
from chunkbook.importers.common.shards import read_shard_indexes
from chunkbook.model.attrs import Array
from chunkbook.model.source import UNSEEN, Source, Stamp
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource, referred_source
from chunkbook.storage.opening import open_source

_MAX_OFFSET = 1 << 62
_STALE_REMEDY = "Restore the file, or make the references again."


class StoreSources:
    """The sources of one store. Its arrays share them, and a file that several refer to is looked at once.

    Attributes:
        sources: Those that have been met so far. Rows and pieces refer to them by their position here.
    """

    def __init__(self, store: str) -> None:
        self.sources: list[Source] = []
        self._store = store
        self._numbers: dict[Source, int] = {}
        self._source_of_file = cache(partial(_source_of_file, store))

    def locate_chunks(self, array: ZarrArray, references: ChunkReferences) -> Array:
        """Return a row for each written chunk of an array.

        In the result, FILE is the number of a source and every LENGTH is known. A shard's row has become those of
        the chunks in it, and the rows of absent files are gone.
        """
        rows = references.rows
        if not len(rows):
            return rows
        is_negative = (rows[:, OFFSET] < 0) | (rows[:, LENGTH] < WHOLE_FILE)
        if is_negative.any() or rows[:, [OFFSET, LENGTH]].max() >= _MAX_OFFSET:
            raise FormatError(f"damaged: a chunk of {array.name!r} has an impossible offset or length")

        rows, sources = self._with_sources(references, must_open_all=array.sharding is not None)
        rows[:, LENGTH] = _checked_lengths(array, rows, sources)
        if array.sharding:
            return self._chunks_in_shards(array, rows, sources)
        source_numbers = np.array([self._number(source) for source in sources], np.int64)
        rows[:, FILE] = source_numbers[rows[:, FILE]]
        return rows

    def placeholder(self) -> int:
        """Return the number of a source that is never read. Every piece has a source, even one of unwritten chunks."""
        return self._number(self._inline_source(b""))

    def _number(self, source: Source) -> int:
        if source not in self._numbers:
            self._numbers[source] = len(self.sources)
            self.sources.append(source)
        return self._numbers[source]

    def _inline_source(self, data: bytes) -> Source:
        # A source with no data at all would be taken for a file.
        return Source(self._store, UNSEEN, checksum=0, data=data or b"\0")

    def _with_sources(self, references: ChunkReferences, must_open_all: bool) -> tuple[Array, list[Source]]:
        """Return the rows of the files that exist, sorted by file, and the sources that their FILE now counts."""
        rows = references.rows[np.argsort(references.rows[:, FILE], kind="stable")]
        file_numbers, first_rows, row_counts = np.unique(rows[:, FILE], return_index=True, return_counts=True)
        needs_size = np.minimum.reduceat(rows[:, LENGTH], first_rows) == WHOLE_FILE

        def look_up(position: int) -> Source | None:
            if file_numbers[position] == INLINE:
                return self._inline_source(references.inline_bytes)
            file = references.files[file_numbers[position]]
            return self._source_of_file(file, must_open=must_open_all or bool(needs_size[position]))

        threads = _threads_for([file.location for file in references.files])
        found = list(in_threads(look_up, range(len(file_numbers)), threads))
        exists = np.array([source is not None for source in found])
        sources = [source for source in found if source is not None]
        rows = rows[np.repeat(exists, row_counts)]
        rows[:, FILE] = np.repeat(np.arange(len(sources)), row_counts[exists])
        return rows, sources

    def _chunks_in_shards(self, array: ZarrArray, shard_rows: Array, sources: Sequence[Source]) -> Array:
        edges = np.searchsorted(shard_rows[:, FILE], np.arange(len(sources) + 1))

        def read_indexes(position: int) -> tuple[Source, Array]:
            return read_shard_indexes(array, sources[position], shard_rows[edges[position] : edges[position + 1]])

        blocks = []
        threads = _threads_for([source.location for source in sources])
        for source, chunk_rows in in_threads(read_indexes, range(len(sources)), threads):
            chunk_rows[:, FILE] = self._number(source)
            blocks.append(chunk_rows)
        return stack_rows(blocks)


def _threads_for(files: Sequence[str]) -> int:
    return REMOTE_THREADS if len(files) > 1 and any(map(locations.is_url, files)) else 1


def _checked_lengths(array: ZarrArray, rows: Array, sources: Sequence[Source]) -> Array:
    """Return the length of each row's chunk, once it is seen to lie inside its source."""
    source_sizes = np.array([len(source.data) if source.data else source.stamp.size for source in sources], np.int64)
    sizes = source_sizes[rows[:, FILE]]
    lengths = np.where(rows[:, LENGTH] == WHOLE_FILE, sizes, rows[:, LENGTH])
    faults = {
        "ends before a chunk that is said to be in it": (sizes != UNSEEN.size) & (rows[:, OFFSET] + lengths > sizes),
        # A recipe would take that for an unwritten chunk.
        "is said to hold a chunk of no bytes": lengths == 0,
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            culprit = sources[rows[is_faulty.argmax(), FILE]]
            raise SourceError(culprit.location, f"{fault}, of {array.name!r}", _STALE_REMEDY)
    return lengths


def _source_of_file(store: str, file: ReferredFile, must_open: bool) -> Source | None:
    """Return a file's record, or None if it is an unwritten chunk. A remote file is opened only if it has to be."""
    source = referred_source(file.location, store)
    has_expectations = bool(file.etag or file.not_modified_after)
    if source.stamp == UNSEEN and (must_open or has_expectations):
        try:
            with open_source(source) as handle:
                source = ByteSource(handle, {}).describe()
        except SourceNotFound:
            refuse_broken_link(file.location)
            if file.may_be_absent:
                return None
            raise
    if _has_changed(file, source.stamp):
        raise SourceChanged(file.location, "has changed since the references to it were made", _STALE_REMEDY)
    return source


def _has_changed(file: ReferredFile, stamp: Stamp) -> bool:
    if file.not_modified_after and stamp.modified > file.not_modified_after * 10**9:
        return True
    if not file.etag:
        return False
    expected = file.etag.strip('"')
    if stamp.etag:
        return stamp.etag.strip('"') != expected
    # Icechunk's ETag of a local file is its inode, its time in microseconds and its size, all in hexadecimal.
    return not expected.endswith(f"-{stamp.modified // 1000:x}-{stamp.size:x}")
