"""The decoders of the codecs that Zarr has and HDF5 and TIFF lack."""

import json
import struct
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import imagecodecs
import numpy as np

from chunkbook.codecs.decoder import Buffer, Decoder, check_declared_size
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec


def _gzip(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.gzip_decode(data, out=np.empty(limit, np.uint8))


def _lz4_block(data: Buffer, codec: Codec, limit: int) -> Buffer:
    (size,) = struct.unpack_from("<I", data)
    check_declared_size(size, limit)
    return imagecodecs.lz4_decode(data[4:], out=size)


def _crc32c(data: memoryview) -> int:
    import google_crc32c

    return google_crc32c.value(bytes(data))


def _without_checksum(checksum_of: Callable[[memoryview], int], data: Buffer, codec: Codec, limit: int) -> Buffer:
    """Check the 4-byte checksum at one end of the data, and return the rest."""
    checksum_comes_first = codec.params[0]
    view = memoryview(data)
    stored = view[:4] if checksum_comes_first else view[-4:]
    body = view[4:] if checksum_comes_first else view[:-4]
    if struct.unpack("<I", stored)[0] != checksum_of(body):
        raise FormatError(f"its {codec.name} checksum does not match")
    return body


def _encoded_numbers(data: Buffer, codec: Codec, limit: int) -> tuple[Array, np.dtype[Any], list[Any]]:
    """Return the encoded numbers, the type that they decode to, and the codec's other terms.

    These codecs keep their settings in `tables`, as the JSON list [encoded type, decoded type, other terms...].
    """
    encoded_type, decoded_type, *terms = json.loads(codec.tables)
    decoded_dtype = np.dtype(decoded_type)
    if np.dtype(encoded_type).kind not in "iuf" or decoded_dtype.kind not in "iuf":
        raise FormatError(f"{codec.name} works only on numbers")
    values = np.frombuffer(data, encoded_type)
    if values.size * decoded_dtype.itemsize > limit:
        raise FormatError("it holds more values than its shape allows")
    return values, decoded_dtype, terms


def _delta(data: Buffer, codec: Codec, limit: int) -> Buffer:
    values, dtype, _ = _encoded_numbers(data, codec, limit)
    return np.cumsum(values, out=np.empty(values.shape, dtype)).view(np.uint8)


def _cast(data: Buffer, codec: Codec, limit: int) -> Buffer:
    values, dtype, _ = _encoded_numbers(data, codec, limit)
    return values.astype(dtype).view(np.uint8)


def _scale_offset(data: Buffer, codec: Codec, limit: int) -> Buffer:
    values, dtype, (scale, offset) = _encoded_numbers(data, codec, limit)
    return (values / scale + offset).astype(dtype).view(np.uint8)


DECODERS: dict[str, Decoder] = {
    "gzip": _gzip,
    "lz4-block": _lz4_block,
    "crc32c": partial(_without_checksum, _crc32c),
    "crc32": partial(_without_checksum, zlib.crc32),
    "adler32": partial(_without_checksum, zlib.adler32),
    "delta": _delta,
    "cast": _cast,
    "scale-offset": _scale_offset,
}
