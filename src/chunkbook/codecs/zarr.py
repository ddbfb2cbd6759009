"""The codecs that Zarr has and HDF5 and TIFF lack."""

import json
import struct
import zlib
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec


def _gzip(data: Any, codec: Codec, limit: int) -> Any:
    return imagecodecs.gzip_decode(data, out=np.empty(limit, np.uint8))


def _lz4_block(data: Any, codec: Codec, limit: int) -> Any:
    (size,) = struct.unpack_from("<I", data)
    if size > limit:
        raise FormatError(f"it claims to hold {size:,} bytes, more than its shape allows")
    return imagecodecs.lz4_decode(data[4:], out=size)


def _crc32c(data: memoryview) -> int:
    import google_crc32c

    return google_crc32c.value(bytes(data))


def _checked_by(checksum: Callable[[memoryview], int]) -> Callable[[Any, Codec, int], memoryview]:
    def decode(data: Any, codec: Codec, limit: int) -> memoryview:
        view = memoryview(data)
        stored, body = (view[:4], view[4:]) if codec.params[0] else (view[-4:], view[:-4])
        if struct.unpack("<I", stored)[0] != checksum(body):
            raise FormatError(f"its {codec.name} checksum does not match")
        return body

    return decode


def _numbers(data: Any, codec: Codec, limit: int) -> tuple[Array, np.dtype[Any], list[Any]]:
    """The encoded numbers, the type that they decode to, and the codec's other terms."""
    encoded, decoded, *terms = json.loads(codec.tables)
    if np.dtype(encoded).kind not in "iuf" or np.dtype(decoded).kind not in "iuf":
        raise FormatError(f"{codec.name} works only on numbers")
    values = np.frombuffer(data, encoded)
    if values.size * np.dtype(decoded).itemsize > limit:
        raise FormatError("it holds more values than its shape allows")
    return values, np.dtype(decoded), terms


def _delta(data: Any, codec: Codec, limit: int) -> Array:
    values, dtype, _ = _numbers(data, codec, limit)
    return np.cumsum(values, out=np.empty(values.shape, dtype)).view(np.uint8)


def _cast(data: Any, codec: Codec, limit: int) -> Array:
    values, dtype, _ = _numbers(data, codec, limit)
    return values.astype(dtype).view(np.uint8)


def _scale_offset(data: Any, codec: Codec, limit: int) -> Array:
    values, dtype, (scale, offset) = _numbers(data, codec, limit)
    return (values / scale + offset).astype(dtype).view(np.uint8)


DECODERS: dict[str, Callable[[Any, Codec, int], Any]] = {
    "gzip": _gzip,
    "lz4-block": _lz4_block,
    "crc32c": _checked_by(_crc32c),
    "crc32": _checked_by(zlib.crc32),
    "adler32": _checked_by(zlib.adler32),
    "delta": _delta,
    "cast": _cast,
    "scale-offset": _scale_offset,
}
