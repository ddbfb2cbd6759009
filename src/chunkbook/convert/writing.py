"""Encoding a block's chunks and shards, and putting them in the store."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from chunkbook.convert.compression import Compression
from chunkbook.convert.metadata import chunk_key, encode_by_zarr
from chunkbook.convert.storing import Overflow
from chunkbook.convert.targets import Target
from chunkbook.model.attrs import Array
from chunkbook.parallel.threads import in_threads
from chunkbook.storage.write.stores import Store

_ABSENT = 2**64 - 1
_SLAB_CELLS = 1 << 17


class Written(NamedTuple):
    nbytes: int = 0
    error: float = 0.0
    """The largest that packing made."""

    def plus(self, other: "Written") -> "Written":
        return Written(self.nbytes + other.nbytes, max(self.error, other.error))


class Writer:
    def __init__(self, store: Store, target: Target, codec: Compression, zarr_format: int) -> None:
        self.store, self._target, self._codec, self._format = store, target, codec, zarr_format
        self._is_numeric = target.storing.dtype.kind in "iufc"
        self._fill, self._own = target.fill if self._is_numeric else None, threading.local()
        after = [prod(target.chunks[axis + 1 :]) for axis in range(len(target.chunks))]
        self._slab = [max(_SLAB_CELLS // cells, 1) for cells in after]

    def write(self, values: Array, corner: Sequence[int], threads: int, advance: Callable[[int], None]) -> Written:
        def write_unit(tile: tuple[tuple[int, ...], Array]) -> Written:
            start, part = tile
            parts, error = self._shard(part, start) if self._target.shards else self._chunk(part, start)
            if parts:
                cell = [first // length for first, length in zip(start, self._target.unit, strict=True)]
                self.store.put(chunk_key(self._target, cell, self._format), parts)
            advance(part.nbytes)
            return Written(sum(map(len, parts)), error)

        total = Written()
        for written in in_threads(
            write_unit, _tiles(values, corner, self._target.unit), threads if self._is_numeric else 1
        ):
            total = total.plus(written)
        return total

    def _chunk(self, values: Array, start: Sequence[int]) -> tuple[list[Any], float]:
        """Nothing for a chunk that is all fill, where readers are sure to supply that."""
        target = self._target
        if not self._is_numeric:
            return [encode_by_zarr(target, values, self._codec, self._format)], 0.0
        # Each thread keeps one chunk's memory, and fills it in slabs that fit the processor's cache.
        if (chunk := getattr(self._own, "chunk", None)) is None:
            chunk = self._own.chunk = np.empty(target.chunks, target.storing.dtype.newbyteorder("<"))
        if values.shape != target.chunks:
            chunk[...] = self._fill
        error, is_empty = 0.0, self._format == 3
        for corner, slab in _tiles(values, [0] * values.ndim, self._slab):
            try:
                stored, worst = target.storing.convert(slab)
            except Overflow as overflow:
                raise Overflow((np.add(start, corner) + overflow.cell).tolist(), overflow.value, target.path) from None
            chunk[tuple(map(slice, corner, np.add(corner, slab.shape)))] = stored
            error, is_empty = max(error, worst), is_empty and _is_all(stored, self._fill)
        return [] if is_empty else [self._codec.encode(chunk.reshape(-1).view(np.uint8), chunk.itemsize)], error

    def _shard(self, values: Array, start: Sequence[int]) -> tuple[list[Any], float]:
        """The chunks, then their offsets and lengths, then a checksum of those."""
        chunks, parts, at, worst = self._target.chunks, list[Any](), 0, 0.0
        index = np.full((*np.floor_divide(self._target.unit, chunks), 2), _ABSENT, "<u8")
        for first, part in _tiles(values, start, chunks):
            encoded, error = self._chunk(part, first)
            worst = max(worst, error)
            if encoded:
                index[tuple(np.subtract(first, start) // chunks)] = at, len(encoded[0])
                parts.append(bytes(encoded[0]))
                at += len(encoded[0])
        listed = index.tobytes()
        return parts and [*parts, listed, google_crc32c.value(listed).to_bytes(4, "little")], worst


def _tiles(values: Array, corner: Sequence[int], shape: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Array]]:
    for offsets in product(*map(range, [0] * values.ndim, values.shape, shape)):
        box: list[Any] = [slice(first, first + length) for first, length in zip(offsets, shape, strict=True)]
        yield tuple(map(sum, zip(corner, offsets, strict=True))), values[*box, ...]


def _is_all(values: Array, fill: Any) -> bool:
    return values.dtype.kind != "c" and bool((np.isnan(values) if fill != fill else values == fill).all())
