"""Undoing a chunk's codecs. No step may produce more than the chunk can need."""

import struct
from collections.abc import Callable
from math import prod
from typing import Any, TypeAlias

import imagecodecs
import numpy as np

from chunkbook.codecs import fits, grib, hdf4, tiff, zarr
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout
from chunkbook.model.limits import MAX_CHUNK_BYTES, MAX_INFLATION

Buffer: TypeAlias = Any
"""bytes, a memoryview of bytes, or a flat uint8 array."""

_MAX_RATIOS = {
    "deflate": MAX_INFLATION,
    "gzip": MAX_INFLATION,
    "lzf": 100,
    "packbits": 64,
    "lzw": 4096,
    "zstd": 1 << 16,
}
"""No stream of these inflates further, so a forged shape gets no room that its bytes could not fill."""


def _declared(size: int, limit: int) -> int:
    if size > limit:
        raise FormatError(f"it claims to hold {size:,} bytes, more than its shape allows")
    return size


def _unshuffle(data: Buffer, codec: Codec, limit: int) -> Buffer:
    (width,) = codec.params
    stored = np.frombuffer(data, np.uint8)
    if not (count := len(stored) // width):
        return stored
    result = np.empty_like(stored)
    result[: count * width] = _interleave(stored[: count * width].reshape(width, count)).ravel()
    result[count * width :] = stored[count * width :]
    return result


def _interleave(planes: Array) -> Array:
    """Move the first axis last. One copy per plane is several times as fast as a transposed copy."""
    if planes.size < 256:
        return np.ascontiguousarray(planes.transpose(*range(1, planes.ndim), 0))
    if len(planes) == 2:  # whole words are faster still
        words = np.left_shift(planes[1], 8, dtype="u2", order="C")
        words |= planes[0]
        return words.astype("<u2", copy=False)[..., None].view(np.uint8)
    result = np.empty((*planes.shape[1:], len(planes)), np.uint8)
    for byte, plane in enumerate(planes):
        result[..., byte] = plane
    return result


def _fletcher32(data: Buffer, codec: Codec, limit: int) -> Buffer:
    body, stored = memoryview(data)[:-4], bytes(data[-4:])
    expected = struct.pack("<I", imagecodecs.h5checksum_fletcher32(body))
    # HDF5 before 1.6.3 swapped the bytes of each half.
    if stored not in (expected, expected[1::-1] + expected[:1:-1]):
        raise FormatError("its Fletcher-32 checksum does not match")
    return body


def _fletcher32_if_present(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """For a checksum whose place in the chain is unknown. One that fails in every place leaves the chunk too long."""
    try:
        return data if len(data) == codec.params[0] else _fletcher32(data, codec, limit)
    except FormatError:
        return data


def _szip(data: Buffer, codec: Codec, limit: int) -> Buffer:
    size = _declared(struct.unpack_from("<I", data)[0], limit)
    _, block, bits, line = codec.params
    if not (0 < block <= 64 and 0 < bits <= 64 and 0 < line <= 1 << 16):  # the library divides by them
        raise FormatError("its szip parameters are impossible")
    return imagecodecs.szip_decode(data[4:], *codec.params, out=size)


def _blosc(data: Buffer, codec: Codec, limit: int) -> Buffer:
    size, _, stored = struct.unpack_from("<3I", data, 4)
    if stored > len(data):
        raise FormatError("it is shorter than its Blosc header says")
    return imagecodecs.blosc_decode(data, numthreads=1, out=_declared(size, limit))


def _lz4(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.lz4h5_decode(data, out=_declared(struct.unpack_from(">Q", data)[0], limit))


def _bitshuffle(data: Buffer, codec: Codec, limit: int) -> Buffer:
    width, block, compressor = codec.params
    if compressor:
        size, block_bytes = struct.unpack_from(">QI", data)
        block = block_bytes // width
        decode = imagecodecs.lz4_decode if compressor == 2 else imagecodecs.zstd_decode
        # Blocks hold whole groups of 8 elements. The last few elements follow uncompressed.
        if not block:
            raise FormatError("its bitshuffle blocks are empty")
        left, at, parts = _declared(size, limit) - size % (8 * width), 12, []
        while left > 0:
            (stored,) = struct.unpack_from(">I", data, at)
            parts.append(decode(data[at + 4 : at + 4 + stored], out=min(left, block_bytes)))
            left, at = left - block_bytes, at + 4 + stored
        data = b"".join([*parts, bytes(data[at : at + size % (8 * width)])])
    if not 0 < width <= limit or block < 0 or block % 8:
        raise FormatError("its bitshuffle parameters are impossible")
    # The library allocates a whole block, however little data there is.
    block = min(block, len(data) // width // 8 * 8 + 8)
    return imagecodecs.bitshuffle_decode(bytes(data), itemsize=width, blocksize=block)


DECODERS: dict[str, Callable[[Buffer, Codec, int], Buffer]] = {
    "deflate": lambda data, _, limit: imagecodecs.deflate_decode(data, out=np.empty(limit, np.uint8)),
    "zstd": lambda data, _, limit: imagecodecs.zstd_decode(data, out=np.empty(limit, np.uint8)),
    "bzip2": lambda data, _, limit: imagecodecs.bz2_decode(data, out=limit),
    "lzf": lambda data, _, limit: imagecodecs.lzf_decode(data, out=limit),
    "shuffle": _unshuffle,
    "fletcher32": _fletcher32,
    "fletcher32-if-present": _fletcher32_if_present,
    "szip": _szip,
    "blosc": _blosc,
    "lz4": _lz4,
    "bitshuffle": _bitshuffle,
    **tiff.DECODERS,
    **grib.DECODERS,
    **hdf4.DECODERS,
    **fits.DECODERS,
    **zarr.DECODERS,
}


class ChunkDecoder:
    """Decodes the chunks of one layout."""

    def __init__(self, layout: Layout) -> None:
        assert layout.chunks is not None
        self._dtype = layout.dtype
        order = layout.order or range(len(layout.chunks))
        self._shape = tuple(layout.chunks[axis] for axis in order)
        self._axes = tuple(order.index(axis) for axis in range(len(order)))
        self._plane_axes = (0, *[axis + 1 for axis in self._axes])
        self._nbytes = prod(self._shape) * layout.dtype.itemsize
        # An inner step's output may be another compressor's, which can exceed the plain size.
        self._limit = self._nbytes + self._nbytes // 4 + 1024
        self._steps = [(1 << n, codec) for n, codec in enumerate(layout.codecs)][::-1]
        self._shuffled = layout.codecs[:1] == (Codec("shuffle", (layout.dtype.itemsize,)),)

    def decode(self, data: Buffer, mask: int = 0, window: tuple[Any, ...] = ()) -> Array:
        """The chunk's stored values, or those in a window of it."""
        # A final unshuffle is put off, so that only the window pays for it.
        planar = self._shuffled and not mask & 1
        if self._steps and self._nbytes > MAX_CHUNK_BYTES:
            raise FormatError(f"it decodes to {self._nbytes:,} bytes, and the limit is {MAX_CHUNK_BYTES:,}")
        for bit, codec in self._steps[:-1] if planar else self._steps:
            if not mask & bit:
                if codec.name == "fits-tile":  # a tile's number decides its shape, scale and dither
                    codec = codec._replace(params=(*codec.params, mask >> 32))
                ratio = _MAX_RATIOS.get(codec.name)
                try:
                    limit = min(self._limit, ratio * len(data) + 1024) if ratio else self._limit
                    data = DECODERS[codec.name](data, codec, limit)
                except (RuntimeError, ValueError, TypeError, LookupError, ArithmeticError, struct.error) as error:
                    raise FormatError(f"{codec.name} cannot decode it") from error
        if len(data) != self._nbytes:
            raise FormatError(f"it holds {len(data):,} bytes where {self._nbytes:,} are expected")
        if not planar:
            return np.frombuffer(data, self._dtype).reshape(self._shape).transpose(self._axes)[*window, ...]
        planes = np.frombuffer(data, np.uint8).reshape(-1, *self._shape)
        planes = planes.transpose(self._plane_axes)[:, *window]
        return _interleave(planes).view(self._dtype)[..., 0]


def fill_value(layout: Layout) -> Array:
    """What unwritten storage reads as, as a 0-d array of the stored type."""
    if not layout.fill:
        return np.zeros((), layout.dtype)
    return np.frombuffer(layout.fill, layout.dtype).reshape(())
