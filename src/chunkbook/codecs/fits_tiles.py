"""Decoding the tiles of a compressed FITS image, as in section 10 of the FITS standard 4.0.

Floats are usually quantised to integers before they are compressed. Each tile then has its own scale and offset,
and may be dithered with a fixed sequence of random numbers.
"""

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

# Recipes store these numbers, so they must not change.
NOCOMPRESS, GZIP_1, GZIP_2, RICE_1, PLIO_1, HCOMPRESS_1 = range(6)
NOT_QUANTISED, NO_DITHER, SUBTRACTIVE_DITHER_1, SUBTRACTIVE_DITHER_2 = range(4)
DATA_COLUMNS = ("COMPRESSED_DATA", "GZIP_COMPRESSED_DATA", "UNCOMPRESSED_DATA")
"""The columns that may hold a tile. One that could not be quantised is kept as floats, in the second or third."""

BITPIX_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}

_TILE_SCALES = struct.Struct(">3d")
"""A tile's ZSCALE, ZZERO and ZBLANK."""
_ZERO_VALUE = -2147483646
"""With SUBTRACTIVE_DITHER_2, this integer stands for exactly 0.0."""
_N_RANDOM = 10000
_HCOMPRESS_MAGIC = b"\xdd\x99"
_HCOMPRESS_LOCK = threading.Lock()  # the C decoder keeps its place in global variables

# The instructions of a PLIO line list, under IRAF's names. Each comes with a number N, and some use a "high value".
_ZN = 0  # write N zeros
_SH = 1  # set the high value, from N and the next word
_IH = 2  # raise the high value by N
_DH = 3  # lower it by N
_HN = 4  # write it N times
_PN = 5  # write N - 1 zeros, and then the high value
_IS = 6  # raise it by N, and write it once
_DS = 7  # lower it by N, and write it once


class TileSettings(NamedTuple):
    """The first parameters of the 'fits-tile' codec. The image's shape and a tile's shape follow them."""

    algorithm: int
    bitpix: int
    blocksize: int
    bytepix: int
    smooth: int
    quantising: int
    dither_seed: int


def decode_tile(data: Any, codec: Codec, limit: int) -> Any:
    """Return the bytes of one tile's values, padded to a whole tile if it lies at the edge of the image.

    The caller appends one more parameter to the codec's: the upper half of the chunk's mask, which says which tile
    this is and which column it comes from.
    """
    setting_count = len(TileSettings._fields)
    settings = TileSettings(*codec.params[:setting_count])
    *lengths, tile_and_column = codec.params[setting_count:]
    rank = len(lengths) // 2
    image_shape = lengths[:rank]
    whole_shape = lengths[rank:]
    tile_number, column_index = divmod(tile_and_column, len(DATA_COLUMNS))
    if settings.bitpix not in BITPIX_TYPES or prod(whole_shape) * abs(settings.bitpix) // 8 > limit:
        raise FormatError("its FITS tile does not fit its chunk")

    dtype = np.dtype(BITPIX_TYPES[settings.bitpix])
    shape = _shape_inside_image(tile_number, image_shape, whole_shape)
    if DATA_COLUMNS[column_index] == "UNCOMPRESSED_DATA":
        values = np.frombuffer(data, dtype)
    elif DATA_COLUMNS[column_index] == "GZIP_COMPRESSED_DATA":
        values = np.frombuffer(_gunzip(data, prod(shape)), dtype)
    else:
        values = _decompress(bytes(data), settings, prod(shape))
        if settings.quantising != NOT_QUANTISED:
            values = _unquantise(values, settings, tile_number, codec.tables)
        elif settings.algorithm == HCOMPRESS_1 and dtype.kind != "f" and _is_lossy_hcompress(data):
            # Lossy values may overshoot the type. Exact ones wrap, since astropy 7 compresses bytes as signed.
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)

    tile = np.zeros(whole_shape, dtype)
    tile[tuple(slice(length) for length in shape)] = values.reshape(shape)
    return tile.ravel().view(np.uint8)


def _shape_inside_image(tile_number: int, image_shape: list[int], whole_shape: list[int]) -> list[int]:
    """Return a tile's true shape, which is smaller at the far edges of the image."""
    position = np.unravel_index(tile_number, chunk_grid(image_shape, whole_shape))
    shape = []
    for index, tile_length, image_length in zip(position, whole_shape, image_shape, strict=True):
        shape.append(min(tile_length, image_length - int(index) * tile_length))
    return shape


def _decompress(data: bytes, settings: TileSettings, count: int) -> Array:
    """Return a tile's `count` stored numbers, which may still be quantised."""
    if settings.algorithm == RICE_1:
        return _decode_rice(data, count, settings.blocksize, settings.bytepix)
    if settings.algorithm == PLIO_1:
        return _decode_plio(np.frombuffer(data, ">i2").tolist(), count)
    if settings.algorithm == HCOMPRESS_1:
        return _decode_hcompress(data, count, settings.smooth)

    plain = data if settings.algorithm == NOCOMPRESS else _gunzip(data, count)
    width = len(plain) // count  # some writers widen short integers
    if settings.algorithm == GZIP_2:  # the first bytes of all values come first, then all second bytes, and so on
        plain = np.frombuffer(plain, np.uint8).reshape(width, count).T.tobytes()
    if settings.bitpix < 0 and settings.quantising == NOT_QUANTISED:
        return np.frombuffer(plain, f">f{width}")
    return np.frombuffer(plain, _integer_type(width).newbyteorder(">"))


def _integer_type(width: int) -> np.dtype[Any]:
    """FITS's bytes are unsigned, and its wider integers are signed."""
    return np.dtype("u1" if width == 1 else f"i{width}")


def _gunzip(data: Any, count: int) -> bytes:
    """Inflate a tile of `count` values, of at most 8 bytes each."""
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # which takes a gzip or a zlib header
    try:
        plain = stream.decompress(data, 8 * count + 1)
    except zlib.error as error:
        raise FormatError("gzip cannot decode it") from error
    if not stream.eof:
        raise FormatError("its gzip stream does not end with its tile")
    return plain


def _decode_rice(data: bytes, count: int, blocksize: int, bytepix: int) -> Array:
    if not 0 < blocksize <= 1024:
        raise FormatError(f"Rice blocks cannot have {blocksize} pixels")
    # The decoder notices the end of its input only after a block, so there must be memory to run into.
    guarded = memoryview(data + b"\xff" * (8 * blocksize + 16))[: len(data)]
    return np.asarray(imagecodecs.rcomp_decode(guarded, shape=(count,), dtype=_integer_type(bytepix), nblock=blocksize))


def _decode_plio(words: list[int], count: int) -> Array:
    """Decode an IRAF line list. Each word has an instruction in its upper bits and a number in its lower 12."""
    values = np.zeros(count, np.int32)
    position = 0
    high_value = 1
    instructions = iter(_plio_instructions(words))
    for word in instructions:
        instruction, number = divmod(word, 4096)
        if instruction == _SH:
            high_value = (next(instructions, 0) << 12) + number
        elif instruction in (_IH, _IS):
            high_value += number
        elif instruction in (_DH, _DS):
            high_value -= number

        if instruction == _ZN:
            position += number
        elif instruction == _HN:
            values[position : position + number] = high_value
            position += number
        elif instruction == _PN and number:
            position += number
            values[position - 1 : position] = high_value
        elif instruction in (_IS, _DS):
            values[position : position + 1] = high_value
            position += 1
    return values


def _plio_instructions(words: list[int]) -> list[int]:
    """Return the words after a line list's header, which has an old form of three words and a newer, longer one."""
    if words[2] > 0:
        start = 3
        end = words[2]
    else:
        start = words[1]
        end = (words[4] << 15) + words[3]
    if end > len(words):
        raise FormatError("its PLIO list is cut short")
    return words[start:end]


def _is_lossy_hcompress(data: Any) -> bool:
    _magic, _rows, _columns, scale = struct.unpack_from(">2s2Ii", data)
    return bool(scale > 1)


def _decode_hcompress(data: bytes, count: int, smooth: int) -> Array:
    # The C decoder trusts the stream's own size, and does not look for the end of its input.
    magic, rows, columns, _scale, _sum, *bit_planes = struct.unpack_from(">2s2Iiq3B", data)
    if magic != _HCOMPRESS_MAGIC or rows * columns != count or max(bit_planes) > 64:
        raise FormatError("its HCOMPRESS header does not fit its tile")
    guarded = np.frombuffer(data + bytes(32 * count + 4096), np.uint8)

    codecs = require("astropy.io.fits.hdu.compressed._codecs", "fits", "Reading HCOMPRESS tiles")
    decoder = codecs.HCompress1(scale=0, smooth=smooth, bytepix=8, nx=rows, ny=columns)
    with _HCOMPRESS_LOCK:
        try:
            values = decoder.decode(guarded)
        except Exception as error:  # astropy's error class is private to its C module
            raise FormatError("HCOMPRESS cannot decode it") from error
    return np.asarray(values[:count], np.int64)


def _unquantise(integers: Array, settings: TileSettings, tile_number: int, all_scales: bytes) -> Array:
    """Return the floats that a tile's integers stand for."""
    scale, zero, blank = _TILE_SCALES.unpack_from(all_scales, tile_number * _TILE_SCALES.size)
    values = integers.astype(np.float64)
    if settings.quantising != NO_DITHER:
        values = values - _dither(tile_number + settings.dither_seed - 1, len(values)) + 0.5
    values = values * scale + zero
    if settings.quantising == SUBTRACTIVE_DITHER_2:
        values[integers == _ZERO_VALUE] = 0
    values[integers == blank] = np.nan
    return values


def _dither(seed: int, count: int) -> Array:
    """Return the random numbers that were added to a tile's values.

    The number at `seed` picks a start among the first 500. When the sequence runs out, the next seed picks again.
    """
    random_numbers = _random_numbers()
    runs = []
    remaining = count
    while remaining > 0:
        start = int(random_numbers[seed % _N_RANDOM] * np.float32(500))
        run = random_numbers[start : start + remaining]
        runs.append(run)
        remaining -= len(run)
        seed += 1
    return np.concatenate(runs)


@cache
def _random_numbers() -> Array:
    """Return the standard's sequence: Park and Miller's generator, in single precision."""
    modulus = 2**31 - 1
    return np.array([pow(16807, n + 1, modulus) / modulus for n in range(_N_RANDOM)], np.float32)
