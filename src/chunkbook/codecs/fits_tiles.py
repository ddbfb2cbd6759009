"""The tiles of a compressed FITS image, as in section 10 of the FITS standard 4.0."""

import struct
import threading
import zlib
from functools import cache
from math import prod
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from chunkbook.errors import FormatError
from chunkbook.extras import require
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, chunk_grid

PLAIN, GZIP_1, GZIP_2, RICE, PLIO, HCOMPRESS = range(6)
EXACT, NO_DITHER, DITHER_1, DITHER_2 = range(4)
COLUMNS = ("COMPRESSED_DATA", "GZIP_COMPRESSED_DATA", "UNCOMPRESSED_DATA")
"""A tile that could not be quantised is kept as it is, in the second or third."""
TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}

_EXACT_ZERO = -2147483646
_RANDOMS = 10000
_HCOMPRESS_LOCK = threading.Lock()  # the C decoder keeps its place in global variables


class Settings(NamedTuple):
    """The first parameters of the codec. The image's shape and a tile's follow."""

    algorithm: int
    bitpix: int
    block: int
    bytepix: int
    smooth: int
    quantising: int
    seed: int


def decode_tile(data: Any, codec: Codec, limit: int) -> Any:
    count = len(Settings._fields)
    settings, (*lengths, tag) = Settings(*codec.params[:count]), codec.params[count:]
    image, full = lengths[: len(lengths) // 2], lengths[len(lengths) // 2 :]
    number, column = divmod(tag, len(COLUMNS))
    if settings.bitpix not in TYPES or prod(full) * abs(settings.bitpix) // 8 > limit:
        raise FormatError("its FITS tile does not fit its chunk")
    dtype, cell = np.dtype(TYPES[settings.bitpix]), np.unravel_index(number, chunk_grid(image, full))
    shape = [min(n, size - int(i) * n) for i, n, size in zip(cell, full, image, strict=True)]
    if column:
        values = np.frombuffer(_gunzip(data, prod(shape)) if column == 1 else data, dtype)
    else:
        values = _expand(bytes(data), settings, shape)
        if settings.quantising:
            values = _restore(values, settings, number, *struct.unpack_from(">3d", codec.tables, 24 * number))
        elif settings.algorithm == HCOMPRESS and dtype.kind != "f":  # lossy values may overshoot the type
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    tile = np.zeros(full, dtype)
    tile[tuple(map(slice, shape))] = values.reshape(shape)
    return tile.ravel().view(np.uint8)


def _expand(data: bytes, settings: Settings, shape: list[int]) -> Array:
    count = prod(shape)
    if settings.algorithm == RICE:
        return _rice(data, count, settings.block, settings.bytepix)
    if settings.algorithm == PLIO:
        return _plio(np.frombuffer(data, ">i2").tolist(), count)
    if settings.algorithm == HCOMPRESS:
        return _hcompress(data, count, settings.smooth)
    plain = data if settings.algorithm == PLAIN else _gunzip(data, count)
    width = len(plain) // count  # some writers widen short integers
    if settings.algorithm == GZIP_2:
        plain = np.frombuffer(plain, np.uint8).reshape(width, count).T.tobytes()
    is_float = settings.bitpix < 0 and not settings.quantising
    return np.frombuffer(plain, f">f{width}" if is_float else "u1" if width == 1 else f">i{width}")


def _gunzip(data: Any, count: int) -> bytes:
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)
    try:
        plain = stream.decompress(data, 8 * count + 1)
    except zlib.error as error:
        raise FormatError("gzip cannot decode it") from error
    if not stream.eof:
        raise FormatError("its gzip stream does not end with its tile")
    return plain


def _rice(data: bytes, count: int, block: int, width: int) -> Array:
    if not 0 < block <= 1024:
        raise FormatError(f"Rice blocks cannot have {block} pixels")
    # The decoder notices the end of its input only after a block, so there must be memory to run into.
    guarded = memoryview(data + b"\xff" * (8 * block + 16))[: len(data)]
    dtype = "u1" if width == 1 else f"i{width}"
    return np.asarray(imagecodecs.rcomp_decode(guarded, shape=(count,), dtype=dtype, nblock=block))


def _plio(words: list[int], count: int) -> Array:
    """IRAF's line lists: instructions of a 3-bit code and a 12-bit number, which set a level or repeat it."""
    _, start, old_length, low, high, *_ = *words, 0, 0
    start, end = (3, old_length) if old_length > 0 else (start, (high << 15) + low)
    if end > len(words):
        raise FormatError("its PLIO list is cut short")
    values, at, level = np.zeros(count, np.int32), 0, 1
    instructions = iter(words[start:end])
    for word in instructions:
        code, amount = divmod(word, 4096)
        if code == 1:
            level = (next(instructions, 0) << 12) + amount
        elif code in (2, 3, 6, 7):
            level += -amount if code % 2 else amount
        run = amount if code in (0, 4, 5) else int(code > 5)
        if run and code:
            values[at if code == 4 else at + run - 1 : at + run] = level
        at += run
    return values


def _hcompress(data: bytes, count: int, smooth: int) -> Array:
    # The C decoder trusts the stream's own size, and does not look for the end of its input.
    magic, rows, columns, _, _, *planes = struct.unpack_from(">2s2Iiq3B", data)
    if magic != b"\xdd\x99" or rows * columns != count or max(planes) > 64:
        raise FormatError("its HCOMPRESS header does not fit its tile")
    codecs = require("astropy.io.fits.hdu.compressed._codecs", "fits", "Reading HCOMPRESS tiles")
    decoder = codecs.HCompress1(scale=0, smooth=smooth, bytepix=8, nx=rows, ny=columns)
    with _HCOMPRESS_LOCK:
        try:
            values = decoder.decode(np.frombuffer(data + bytes(32 * count + 4096), np.uint8))
        except Exception as error:  # astropy's error class is private to its C module
            raise FormatError("HCOMPRESS cannot decode it") from error
    return np.asarray(values[:count], np.int64)


def _restore(levels: Array, settings: Settings, number: int, scale: float, zero: float, blank: float) -> Array:
    values = levels.astype(np.float64)
    if settings.quantising != NO_DITHER:
        values = values - _dither(number + settings.seed - 1, len(values)) + 0.5
    values = values * scale + zero
    if settings.quantising == DITHER_2:
        values[levels == _EXACT_ZERO] = 0
    values[levels == blank] = np.nan
    return values


def _dither(first: int, count: int) -> Array:
    """Runs to the end of the random numbers, each from a start that the next of them picks."""
    randoms, runs = _randoms(), []
    while count > 0:
        runs.append(randoms[int(randoms[first % _RANDOMS] * np.float32(500)) :][:count])
        first, count = first + 1, count - len(runs[-1])
    return np.concatenate(runs)


@cache
def _randoms() -> Array:
    """Park and Miller's generator, in single precision."""
    modulus = 2**31 - 1
    return np.array([pow(16807, n + 1, modulus) / modulus for n in range(_RANDOMS)], np.float32)
