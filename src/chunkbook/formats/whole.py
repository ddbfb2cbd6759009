"""Reading a whole small variable while its file is open for indexing."""

from functools import lru_cache
from math import prod

import numpy as np

from chunkbook.codecs.chain import ChunkDecoder, fill_value
from chunkbook.errors import UnsupportedError
from chunkbook.model.attrs import Array
from chunkbook.model.index import Header, Storage, Strided
from chunkbook.model.layout import Layout, chunk_grid, native
from chunkbook.model.limits import check_held
from chunkbook.storage.bytesource import ByteSource

_SHARED_BYTES = 1 << 18


def read_whole(source: ByteSource, header: Header, storage: Storage) -> Array:
    """The stored values in native byte order. Files with equal bytes share one read-only array."""
    shape = header.stored_shape
    small = prod(header.shape) * header.layout.dtype.itemsize <= _SHARED_BYTES
    if not small:
        _afford(source, header, storage)
    stored: tuple[tuple[bytes, int], ...] | None
    if storage is None or 0 in shape:
        stored = None
    elif isinstance(storage, Strided):
        stored = (_read_strided(source, shape, header.layout.dtype.itemsize, storage),)
    elif len(rows := storage.tolist()) == 1:
        offset, length, mask = rows[0]
        stored = ((source.read(offset, length), mask),)
    else:
        chunks = iter(source.read_many([(offset, length) for offset, length, _ in rows if length]))
        stored = tuple([(next(chunks), mask) if length else (b"", 0) for _, length, mask in rows])
    return (_assemble_shared if small else _assemble)(header, stored)


def _afford(source: ByteSource, header: Header, storage: Storage) -> None:
    """A shape costs a file nothing, so it counts only as far as stored bytes back it."""
    cells, item, stored, unwritten = prod(header.shape), header.layout.dtype.itemsize, 0, 0
    if isinstance(storage, Strided):
        stored = prod(header.stored_shape) * item
    elif storage is not None:
        stored, unwritten = int(storage[:, 1].sum()), int((storage[:, 1] == 0).sum())
    check_held(cells, item, min(stored, source.size), unwritten)
    source.spend(cells * item, UnsupportedError)


def _read_strided(source: ByteSource, shape: tuple[int, ...], item: int, storage: Strided) -> tuple[bytes, int]:
    record = prod(shape[1:]) * item
    if not shape or storage.strides[0] == record:
        return source.read(storage.offset, prod(shape) * item), 0
    offsets = range(storage.offset, storage.offset + shape[0] * storage.strides[0], storage.strides[0])
    return source.read_spaced(offsets, record), 0


def _assemble(header: Header, stored: tuple[tuple[bytes, int], ...] | None) -> Array:
    layout, shape = header.layout, header.stored_shape
    values = np.empty(header.shape, native(layout.dtype))
    if header.extent is not None:
        values[...] = fill_value(Layout(layout.dtype, fill=header.padding))
    inner = values if header.extent is None else values[tuple(map(slice, shape))]
    if stored is None:
        inner[...] = fill_value(layout)
    elif layout.chunks is None:
        inner[...] = np.frombuffer(stored[0][0], layout.dtype).reshape(shape)
    else:
        decoder = _decoder(header)
        for (data, mask), (box, window) in zip(stored, _boxes(shape, layout.chunks), strict=True):
            inner[box] = decoder.decode(data, mask, window) if data else fill_value(layout)
    values.flags.writeable = False
    return values


_assemble_shared = lru_cache(256)(_assemble)


@lru_cache(256)
def _decoder(header: Header) -> ChunkDecoder:
    return ChunkDecoder(header.layout)


@lru_cache(16)
def _boxes(shape: tuple[int, ...], chunks: tuple[int, ...]) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """Each chunk's place in the array, and the part of it that lies inside."""
    boxes = []
    for cell in np.ndindex(chunk_grid(shape, chunks)):
        box = tuple(slice(i * n, min((i + 1) * n, size)) for i, n, size in zip(cell, chunks, shape, strict=True))
        boxes.append((box, tuple(slice(part.stop - part.start) for part in box)))
    return boxes
