"""Zarr's codecs, by any of their names, as ours."""

import json
from math import prod
from typing import Any

import numpy as np

from chunkbook.errors import UnsupportedError
from chunkbook.model.layout import Codec

_WITHOUT_PARAMS = {
    "zlib": "deflate", "gzip": "gzip", "zstd": "zstd", "bz2": "bzip2", "blosc": "blosc", "lz4": "lz4-block",
    "fletcher32": "fletcher32", "imagecodecs_lzw": "lzw", "imagecodecs_packbits": "packbits",
    "imagecodecs_zlib": "deflate", "imagecodecs_zstd": "zstd", "imagecodecs_lzma": "lzma",
    "imagecodecs_bz2": "bzip2", "imagecodecs_blosc": "blosc", "imagecodecs_lz4h5": "lz4",
}  # fmt: skip
_CHECKSUM_PLACES = {"crc32c": "end", "crc32": "start", "adler32": "start"}
_XZ = 1


def our_codecs(name: str, config: dict[str, Any], dtype: np.dtype[Any]) -> list[Codec]:
    """None at all where only encoding does something. `dtype` is the array's."""
    name = name.removeprefix("numcodecs.")
    if name in _WITHOUT_PARAMS:
        return [Codec(_WITHOUT_PARAMS[name])]
    if name in _CHECKSUM_PLACES:
        return [Codec(name, (int((config.get("location") or _CHECKSUM_PLACES[name]) == "start"),))]
    match name:
        case "shuffle":
            width = int(config.get("elementsize", 4))
            return [Codec("shuffle", (width,))] if width > 1 else []
        case "lzma" if config.get("format", _XZ) == _XZ:
            return [Codec("lzma")]
        case "imagecodecs_deflate" if not config.get("raw"):
            return [Codec("deflate")]
        case "bitround":
            return []
        case "delta":
            return [_on_numbers("delta", config.get("astype"), config.get("dtype") or dtype)]
        case "quantize":
            return _cast(config.get("astype"), config.get("dtype") or dtype)
        case "astype":
            return _cast(config["encode_dtype"], config.get("decode_dtype") or dtype)
        case "fixedscaleoffset":
            terms = config["scale"], config["offset"]
            return [_on_numbers("scale-offset", config.get("astype"), config.get("dtype") or dtype, *terms)]
        case "imagecodecs_delta" | "imagecodecs_floatpred" if config.get("shape") and config.get("dist", 1) == 1:
            return [_predictor(name, config, np.dtype(config.get("dtype") or dtype))]
    raise UnsupportedError(f"its codec {name!r} is not supported")


def _cast(encoded: Any, decoded: Any) -> list[Codec]:
    return [] if np.dtype(encoded or decoded) == np.dtype(decoded) else [_on_numbers("cast", encoded, decoded)]


def _on_numbers(name: str, encoded: Any, decoded: Any, *terms: float) -> Codec:
    types = np.dtype(encoded or decoded), np.dtype(decoded)
    if any(dtype.kind not in "iuf" for dtype in types) or types[0].itemsize > types[1].itemsize:
        raise UnsupportedError(f"its codec {name!r} from {types[1]} to {types[0]} is not supported")
    return Codec(name, (), json.dumps([types[0].str, types[1].str, *terms]).encode())


def _predictor(name: str, config: dict[str, Any], dtype: np.dtype[Any]) -> Codec:
    pixels, *rest = map(int, config["shape"][config.get("axis", -1) :])
    is_big = dtype.str[0] == ">"
    if name == "imagecodecs_delta" and dtype.kind in "iu":
        return Codec("differences", (pixels, prod(rest), dtype.itemsize, int(is_big)))
    if name == "imagecodecs_floatpred" and dtype.kind == "f" and not is_big and len(rest) < 2:
        return Codec("float-differences", (pixels, prod(rest), dtype.itemsize))
    raise UnsupportedError(f"its codec {name!r} on {dtype.str} is not supported")
