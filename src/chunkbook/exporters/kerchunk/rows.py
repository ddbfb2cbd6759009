"""An array's chunks as kerchunk's rows: each is a range of a file, or holds its bytes inline."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np

from chunkbook.exporters.addresses import protocol_of, unescaped
from chunkbook.exporters.context import ExportContext
from chunkbook.model.attrs import Array
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.zarr_view import VirtualArray
from chunkbook.zarr_view.references import REENCODED, ChunkBatch

CHUNKS_ENDING = ".chunks"
"""Of the side file, which holds the chunks that were encoded anew."""
ROWS_PER_RECORD = 10_000
"""GDAL slows down in step with this."""

_INLINE_BYTES_PER_RECORD = 64 << 20


class SideFile(NamedTuple):
    """The file to which new chunks are appended, and the address by which references name it."""

    file: BinaryIO
    address: str


@contextmanager
def open_side_file(context: ExportContext, path: str, location: str) -> Iterator[SideFile | None]:
    """Yield the side file, which is written at `path` and will be published at `location`. It is kept only if used.

    Yields None where the sources are reached by another protocol than it would be, so that new chunks must be inline.
    """
    address = context.addresses.publish(location)
    if protocol_of(address) != context.addresses.main_protocol:
        yield None
        return
    with open(path, "wb") as file:
        yield SideFile(file, unescaped(address))
    if not os.path.getsize(path):
        os.remove(path)


def file_addresses(context: ExportContext, side: SideFile | None) -> list[str]:
    """Return the address for each number in `ReferenceRows.file`: those of the sources, then the side file's."""
    return [*map(unescaped, context.addresses.published), side.address if side else ""]


def rows_that_fit_in_memory(arrays: Sequence[VirtualArray]) -> int:
    """Return how many rows to make at a time, if the new chunks of these arrays are inline."""
    largest = max([array.grid.chunk_bytes for array in arrays if array.mismatch()], default=1)
    return max(min(ROWS_PER_RECORD, _INLINE_BYTES_PER_RECORD // largest), 1)


class ReferenceRows:
    """The rows of consecutive chunks, as columns.

    Attributes:
        first: The number of the first chunk.
        file: For each chunk, the number of its file in `file_addresses`, or -1 if it is inline.
        offset: Where it starts in that file, or 0.
        length: How long it is there, or 0.
        inline: Its number in `inline_data`, or -1 if it is in a file.
        inline_data: The bytes of the inline chunks. Equal constants share one item.
        is_fill: Whether it holds only the fill value, so that a format that allows gaps can leave it out.
    """

    def __init__(self, batch: ChunkBatch) -> None:
        self.first = batch.first
        self.file = batch.source.copy()
        self.offset = batch.offset.copy()
        self.length = batch.length.copy()
        self.inline = np.full(len(batch.source), -1)
        self.inline_data: list[bytes] = []
        self.is_fill = np.zeros(len(batch.source), bool)

    def set_inline(self, which: Array | int, data: bytes) -> None:
        """Give these rows these bytes."""
        self.file[which] = -1
        self.offset[which] = 0
        self.length[which] = 0
        self.inline[which] = len(self.inline_data)
        self.inline_data.append(data)


def reference_rows(
    context: ExportContext, array: VirtualArray, size: int, side: SideFile | None
) -> Iterator[ReferenceRows]:
    """Yield the rows of all of an array's chunks, `size` at a time. With no side file, new chunks are inline."""
    encoded_constants: dict[bytes, bytes] = {}
    for batch in _regrouped(array.batches(context.request.reencode), size):
        rows = ReferenceRows(batch)
        _add_constants(rows, array, batch, encoded_constants)
        _add_ranges(rows, context, batch)
        _add_new_chunks(rows, context, array, np.flatnonzero(batch.source == REENCODED), side)
        without_reading = int((batch.source != REENCODED).sum())
        context.advance(array.grid.variable.nbytes * without_reading // array.chunk_count)
        yield rows


def is_fill_value(array: VirtualArray, value: Array) -> bool:
    """Return whether a chunk of this one value needs no reference."""
    spec = array.spec
    return spec.fill_value is not None and value.tobytes() == np.array(spec.fill_value, spec.dtype).tobytes()


def _add_constants(rows: ReferenceRows, array: VirtualArray, batch: ChunkBatch, encoded: dict[bytes, bytes]) -> None:
    for value, which in array.constants(batch):
        key = value.tobytes()
        if key not in encoded:
            encoded[key] = array.encode(value)
        rows.set_inline(which, encoded[key])
        rows.is_fill[which] = is_fill_value(array, value)


def _add_ranges(rows: ReferenceRows, context: ExportContext, batch: ChunkBatch) -> None:
    addresses = context.addresses
    in_sources = np.flatnonzero(batch.source >= 0)
    sources = batch.source[in_sources]
    rows.offset[in_sources] += addresses.starts[sources]
    in_recipe = in_sources[addresses.is_inline[sources]]
    for row in in_recipe.tolist():
        start = batch.offset[row]
        rows.set_inline(row, addresses.sources[batch.source[row]].data[start : start + batch.length[row]])
    context.log.references += len(in_sources) - len(in_recipe)


def _add_new_chunks(
    rows: ReferenceRows, context: ExportContext, array: VirtualArray, new_rows: Array, side: SideFile | None
) -> None:
    encoded = in_threads(array.reencode, (new_rows + rows.first).tolist(), cores())
    with closing(encoded):
        for row, data in zip(new_rows.tolist(), encoded, strict=True):
            if side and not array.is_always_encoded:
                rows.file[row] = len(context.addresses.sources)
                rows.offset[row] = side.file.tell()
                rows.length[row] = side.file.write(data)
            else:
                rows.set_inline(row, data)
            if not array.is_always_encoded:
                context.log.count_reencoded(array.path, len(data))
            context.advance(array.grid.variable.nbytes // array.chunk_count)


def _regrouped(batches: Iterator[ChunkBatch], size: int) -> Iterator[ChunkBatch]:
    """Yield the same chunks in batches of exactly `size`, but for the last."""
    first = 0
    waiting = np.empty((3, 0), np.int64)
    for batch in batches:
        waiting = np.concatenate([waiting, np.array([batch.source, batch.offset, batch.length])], axis=1)
        while waiting.shape[1] >= size:
            yield ChunkBatch(first, *waiting[:, :size])
            first += size
            waiting = waiting[:, size:]
    if waiting.size:
        yield ChunkBatch(first, *waiting)
