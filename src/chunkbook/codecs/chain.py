"""Undoing a chunk's codecs, last one first. No step may produce more than the chunk can need."""

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs import fits, grib, hdf4, hdf5, tiff, zarr
from chunkbook.codecs.decoder import Buffer, Decoder
from chunkbook.codecs.hdf5 import interleave_planes
from chunkbook.codecs.inflating import inflate_together
from chunkbook.codecs.scratch import MAX_SCRATCH_BYTES, scratch
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout
from chunkbook.model.limits import MAX_CHUNK_BYTES, MAX_INFLATION

DECODERS: dict[str, Decoder] = {
    **hdf5.DECODERS,
    **tiff.DECODERS,
    **grib.DECODERS,
    **hdf4.DECODERS,
    **fits.DECODERS,
    **zarr.DECODERS,
}
"""Every codec that a recipe may name."""

_MAX_RATIOS = {
    "deflate": MAX_INFLATION,
    "gzip": MAX_INFLATION,
    "lzf": 100,
    "packbits": 64,
    "lzw": 4096,
    "zstd": 1 << 16,
}
"""No stream of these inflates further, so a forged shape gets no room that its bytes could not fill."""
_SPARE_BYTES = 1024

# What the libraries, NumPy and struct raise for bytes that are not what the codec wrote.
_SIGNS_OF_DAMAGE = (RuntimeError, ValueError, TypeError, LookupError, ArithmeticError, struct.error)


class ChunkDecoder:
    """Decodes the chunks of one layout. It works out beforehand all that is the same for each of them."""

    def __init__(self, layout: Layout) -> None:
        assert layout.chunks is not None
        self._dtype = layout.dtype
        stored_order = layout.order or range(len(layout.chunks))
        self._stored_shape = tuple(layout.chunks[axis] for axis in stored_order)
        self._transposition = tuple(stored_order.index(axis) for axis in range(len(stored_order)))
        self._nbytes = prod(layout.chunks) * layout.dtype.itemsize
        # An inner step's output may be another compressor's, which can exceed the plain size.
        self._limit = self._nbytes + self._nbytes // 4 + _SPARE_BYTES
        # Each step is a codec, and the bit of a chunk's filter mask which says that the codec was skipped.
        self._steps = [(1 << number, codec) for number, codec in reversed(list(enumerate(layout.codecs)))]
        self._last_step_is_shuffle = layout.codecs[:1] == (Codec("shuffle", (layout.dtype.itemsize,)),)
        compressors = layout.codecs[1:] if self._last_step_is_shuffle else layout.codecs
        is_deflated = [codec.name for codec in compressors] == ["deflate"]
        self._inflates_together = is_deflated and self._nbytes <= MAX_SCRATCH_BYTES

    def decode(self, data: Buffer, mask: int = 0, window: tuple[Any, ...] = ()) -> Array:
        """Return a chunk's stored values, or raise FormatError if it is damaged.

        `mask` is the chunk's filter mask. `window` indexes the chunk, if only a part of it is wanted.
        """
        stays_shuffled = self._last_step_is_shuffle and not mask & 1
        plain = np.frombuffer(self._undo_codecs(data, mask, stays_shuffled), np.uint8)
        if not stays_shuffled:
            return self._as_values(plain[np.newaxis])[0, *window, ...]
        planes = self._as_planes(plain[np.newaxis])[:, 0]
        in_window = planes[:, *window]
        values = np.empty(in_window.shape[1:], self._dtype)
        interleave_planes(in_window, values[..., np.newaxis].view(np.uint8))
        return values

    def decode_many(
        self, chunks: Sequence[Buffer], masks: list[int], window: tuple[slice, ...], out: Array | None = None
    ) -> Array:
        """Return the same window of several chunks, along a new first axis. `masks` has the filter mask of each.

        The values may lie in the thread's scratch memory, so they must be used before it decodes others. If they have
        to be unshuffled, and `out` has just their type and shape, they are put there, and `out` is returned.
        """
        has_masks = any(masks)
        stay_shuffled = self._last_step_is_shuffle and not has_masks
        rows = inflate_together(chunks, self._nbytes) if self._inflates_together and not has_masks else None
        if rows is None:  # this also finds out what is wrong with a chunk that could not be inflated with the others
            rows = self._plain_rows(chunks, masks, stay_shuffled)
        if not stay_shuffled:
            return self._as_values(rows)[:, *window]
        in_window = self._as_planes(rows)[:, :, *window]
        shape = in_window.shape[1:]
        if out is None or out.dtype != self._dtype or out.shape != shape:
            out = scratch("unshuffled", in_window.size).view(self._dtype).reshape(shape)
        interleave_planes(in_window, out[..., np.newaxis].view(np.uint8))
        return out

    def _as_values(self, rows: Array) -> Array:
        values = rows.view(self._dtype).reshape(len(rows), *self._stored_shape)
        return values.transpose(0, *[axis + 1 for axis in self._transposition])

    def _as_planes(self, rows: Array) -> Array:
        """View shuffled chunks with an axis for the bytes of a value, then one for the chunks, then the variable's."""
        planes = rows.reshape(len(rows), self._dtype.itemsize, *self._stored_shape)
        return planes.transpose(1, 0, *[axis + 2 for axis in self._transposition])

    def _plain_rows(self, chunks: Sequence[Buffer], masks: Sequence[int], stay_shuffled: bool) -> Array:
        if len(chunks) == 1:
            return np.frombuffer(self._undo_codecs(chunks[0], masks[0], stay_shuffled), np.uint8)[np.newaxis]
        rows = scratch("inflated", len(chunks) * self._nbytes).reshape(len(chunks), self._nbytes)
        for row, data, mask in zip(rows, chunks, masks, strict=True):
            row[:] = np.frombuffer(self._undo_codecs(data, mask, stay_shuffled), np.uint8)
        return rows

    def _undo_codecs(self, data: Buffer, mask: int, stays_shuffled: bool) -> Buffer:
        """Return a chunk's plain bytes. A final unshuffle can be put off, so that only the window pays for it."""
        if self._steps and self._nbytes > MAX_CHUNK_BYTES:
            raise FormatError(f"it decodes to {self._nbytes:,} bytes, and the limit is {MAX_CHUNK_BYTES:,}")
        for skip_bit, codec in self._steps[:-1] if stays_shuffled else self._steps:
            if mask & skip_bit:
                continue
            if codec.name == "fits-tile":  # a tile's number, in the mask's high bits, decides its shape and scale
                codec = codec._replace(params=(*codec.params, mask >> 32))
            max_ratio = _MAX_RATIOS.get(codec.name)
            limit = min(self._limit, max_ratio * len(data) + _SPARE_BYTES) if max_ratio else self._limit
            try:
                data = DECODERS[codec.name](data, codec, limit)
            except _SIGNS_OF_DAMAGE as error:
                raise FormatError(f"{codec.name} cannot decode it") from error
        if len(data) != self._nbytes:
            raise FormatError(f"it holds {len(data):,} bytes where {self._nbytes:,} are expected")
        return data


def fill_value(layout: Layout) -> Array:
    """Return what unwritten storage reads as, as an array of the stored type with no axes."""
    if not layout.fill:
        return np.zeros((), layout.dtype)
    return np.frombuffer(layout.fill, layout.dtype).reshape(())
