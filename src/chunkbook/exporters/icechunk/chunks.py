"""Filling a commit to an Icechunk repository: virtual references, and chunks that are stored in it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np

from chunkbook.exporters.addresses import protocol_of
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.unwritten import require_few_unwritten
from chunkbook.model.attrs import Array
from chunkbook.model.source import Stamp
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.storage import locations
from chunkbook.storage.write.icechunk_storage import is_version_1, library
from chunkbook.storage.write.icechunk_store import IcechunkStore
from chunkbook.zarr_view import ArraySpec, ReaderSupport, VirtualArray, virtual_arrays
from chunkbook.zarr_view.references import REENCODED, ChunkBatch
from chunkbook.zarr_view.updates import ArrayChange
from chunkbook.zarr_view.updates.chunk_boxes import ChunkBox, as_mask

_FEWEST_REFERENCES_IN_A_BOX = 24
"""A call of their own does not pay for fewer."""


class _References(NamedTuple):
    """Chunks that are byte ranges of the sources, with a row for each."""

    positions: Array
    sources: Array
    offsets: Array
    lengths: Array


def plan(context: ExportContext) -> list[VirtualArray]:
    """Return the arrays for all variables. Raises NeedsReencoding if they do not fit."""
    urls = [address if locations.is_url(address) else "" for address in context.addresses.published]
    unreachable = {"Icechunk cannot refer to a URL with a query": np.array(["?" in url for url in urls], bool)}
    # A mere verdict must not import Icechunk, which is slow and may be missing.
    if context.request.target == "icechunk" and is_version_1():
        reason = "Icechunk 1 drops the port from a URL; Icechunk 2, for Python 3.12 or later, does not"
        unreachable[reason] = np.array([urlsplit(url).port is not None for url in urls], bool)
    dataset = context.dataset
    return virtual_arrays(
        dataset, dataset.variables, ReaderSupport(), reencode=context.request.reencode, unreachable=unreachable
    )


class ChunkSetter:
    """Sets chunks in the commit that a store has begun, which has the arrays' metadata already.

    `urls` has the URL of each source.
    """

    def __init__(self, context: ExportContext, store: IcechunkStore, urls: Sequence[str]) -> None:
        self._context = context
        self._store = store
        self._urls = urls
        now = datetime.now(UTC).timestamp()
        pairs = zip(self._urls, context.addresses.stamps, strict=True)
        self._checksums = [_checksum(url, stamp, now) for url, stamp in pairs]

    def write(self, array: VirtualArray, change: ArrayChange) -> None:
        """Write the stale chunks of an array."""
        if not change.stale:
            return
        require_few_unwritten(array, lambda value: _is_default(value, array.spec))
        is_stale = None if change.is_anew else _in_numbered_order(array, change.stale)
        for batch in array.batches(self._context.request.reencode):
            size = len(batch.source)
            is_wanted = np.ones(size, bool) if is_stale is None else is_stale[batch.first : batch.first + size]
            self._write_batch(array, batch, is_wanted, replaces=not change.is_anew)

    def _write_batch(self, array: VirtualArray, batch: ChunkBatch, is_wanted: Array, replaces: bool) -> None:
        in_sources = np.flatnonzero((batch.source >= 0) & is_wanted)
        is_inline = self._context.addresses.is_inline[batch.source[in_sources]]
        reencoded = np.flatnonzero((batch.source == REENCODED) & is_wanted)
        to_read = np.union1d(reencoded, in_sources[is_inline])
        self._set_references(array, batch, in_sources[~is_inline])
        for value, which in array.constants(batch):
            numbers = batch.first + np.flatnonzero(which & is_wanted)
            if not _is_default(value, array.spec):
                data = array.encode(value)
                self._store.put_all((key, data) for key in _chunk_keys(array, numbers))
            elif replaces:
                self._store.delete(_chunk_keys(array, numbers))
        nbytes = self._store_anew(array, batch.first + to_read)
        if not array.is_always_encoded and reencoded.size:
            self._context.log.count_reencoded(array.path, nbytes)
        self._context.advance(array.grid.variable.nbytes * (len(batch.source) - len(to_read)) // array.chunk_count)

    def _set_references(self, array: VirtualArray, batch: ChunkBatch, rows: Array) -> None:
        positions = array.positions(batch.first + rows)
        sources = batch.source[rows]
        offsets = batch.offset[rows] + self._context.addresses.starts[sources]
        references = _References(positions, sources, offsets, batch.length[rows])
        takes_arrays = hasattr(self._store.zarr_store, "set_virtual_refs_arr")  # Icechunk 1 and 2.0.1 lack it
        if rows.size and takes_arrays and not array.grid.is_transposed:
            references = self._set_boxes(array.path, references)
        self._set_each(array.path, references)
        self._context.log.references += len(rows)

    def _set_boxes(self, path: str, references: _References) -> _References:
        """Set each long run of references into one file that fills a box of chunks, in one call. Return the others.

        The references must be in C order.
        """
        starts = np.flatnonzero(np.diff(references.sources, prepend=-1))
        counts = np.diff(starts, append=len(references.sources))
        corners = np.minimum.reduceat(references.positions, starts)
        shapes = np.maximum.reduceat(references.positions, starts) - corners + 1
        is_box = (counts >= _FEWEST_REFERENCES_IN_A_BOX) & (shapes.prod(axis=1) == counts)
        offsets = references.offsets.astype(np.uint64)
        lengths = references.lengths.astype(np.uint64)
        store = self._store.zarr_store
        columns = [column[is_box].tolist() for column in (starts, counts, references.sources[starts], corners, shapes)]
        for start, count, source, corner, shape in zip(*columns, strict=True):
            store.set_virtual_refs_arr(
                path,
                shape,
                [self._urls[source]] * count,
                offsets[start : start + count],
                lengths[start : start + count],
                validate_containers=False,
                arr_offset=corner,
                checksum=self._checksums[source],
            )
        is_left = np.repeat(~is_box, counts)
        return _References(*[column[is_left] for column in references])

    def _set_each(self, path: str, references: _References) -> None:
        reference = library().VirtualChunkSpec
        chunks = []
        for position, source, offset, length in zip(*[column.tolist() for column in references], strict=True):
            checksum = self._checksums[source]
            etag, modified = (checksum, None) if isinstance(checksum, str) else (None, checksum)
            chunks.append(reference(position, self._urls[source], offset, length, etag, modified))
        if chunks:  # each lies in a container, but the check would not decode its escapes as readers do
            self._store.zarr_store.set_virtual_refs(path, chunks, validate_containers=False)

    def _store_anew(self, array: VirtualArray, numbers: Array) -> int:
        """Read, encode and store the chunks of these numbers. Return their size."""

        def store_chunk(chunk: tuple[int, str]) -> int:
            number, key = chunk
            data = array.reencode(number)
            self._store.put(key, [data])
            return len(data)

        total = 0
        chunks = zip(numbers.tolist(), _chunk_keys(array, numbers), strict=True)
        for nbytes in in_threads(store_chunk, chunks, cores()):
            total += nbytes
            self._context.advance(array.grid.variable.nbytes // array.chunk_count)
        return total


def _in_numbered_order(array: VirtualArray, boxes: Sequence[ChunkBox]) -> Array:
    """Return whether each chunk lies in the boxes, by its number."""
    return as_mask(boxes, array.grid.counts).transpose(array.grid.order).reshape(-1)


def _chunk_keys(array: VirtualArray, numbers: Array) -> list[str]:
    return [array.spec.chunk_key(position, zarr_format=3) for position in array.positions(numbers).tolist()]


def _is_default(value: Array, spec: ArraySpec) -> bool:
    """Return whether a chunk of this value can be left out."""
    if spec.default_value is None:
        return not value.item()
    return np.array_equal(value, spec.default_value, equal_nan=value.dtype.kind in "fc")


def _checksum(url: str, stamp: Stamp, now: float) -> str | datetime:
    """Return the ETag or the time by which Icechunk is to notice that a file has changed."""
    protocol = protocol_of(url)
    if stamp.etag and protocol not in ("http", "file"):  # it sends an ETag without quotes, which only buckets accept
        return stamp.etag
    seconds = stamp.modified // 10**9 if stamp.modified else int(now)
    if protocol == "file":  # it compares whole seconds with a local file's exact time
        seconds += 1
    return datetime.fromtimestamp(seconds, UTC)
