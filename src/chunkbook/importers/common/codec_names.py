"""Zarr's codecs, by any of their names, as ours. docs/codecs.md says what each of ours does."""

import json
from collections.abc import Callable
from math import prod
from typing import Any, TypeAlias

import numpy as np

from chunkbook.errors import UnsupportedError
from chunkbook.model.layout import Codec

_Configuration: TypeAlias = dict[str, Any]
_DType: TypeAlias = np.dtype[Any]

_RENAMED = {
    "blosc": "blosc",
    "bz2": "bzip2",
    "fletcher32": "fletcher32",
    "gzip": "gzip",
    "lz4": "lz4-block",
    "zlib": "deflate",
    "zstd": "zstd",
    "imagecodecs_blosc": "blosc",
    "imagecodecs_bz2": "bzip2",
    "imagecodecs_lz4h5": "lz4",
    "imagecodecs_lzma": "lzma",
    "imagecodecs_lzw": "lzw",
    "imagecodecs_packbits": "packbits",
    "imagecodecs_zlib": "deflate",
    "imagecodecs_zstd": "zstd",
}
"""Our name for each codec that needs no parameter to be decoded."""
_DEFAULT_CHECKSUM_LOCATIONS = {"crc32c": "end", "crc32": "start", "adler32": "start"}
_DEFAULT_SHUFFLE_WIDTH = 4
_LZMA_FORMAT_XZ = 1


def our_codecs(name: str, configuration: _Configuration, dtype: _DType) -> list[Codec]:
    """Return our codec for one of Zarr's, or none if there is nothing to undo. `dtype` is that of the array.

    Raises UnsupportedError for a codec that we lack, and for a setting of one that we would decode wrongly.
    """
    name = name.removeprefix("numcodecs.")
    if name in _RENAMED:
        return [Codec(_RENAMED[name])]
    if name in _DEFAULT_CHECKSUM_LOCATIONS:
        location = configuration.get("location") or _DEFAULT_CHECKSUM_LOCATIONS[name]
        return [Codec(name, (1 if location == "start" else 0,))]
    if name in _TRANSLATORS:
        return _TRANSLATORS[name](configuration, dtype)
    raise _unsupported(name)


def _unsupported(name: str) -> UnsupportedError:
    return UnsupportedError(f"its codec {name!r} is not supported")


def _shuffle(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    width = int(configuration.get("elementsize", _DEFAULT_SHUFFLE_WIDTH))
    return [Codec("shuffle", (width,))] if width > 1 else []


def _lzma(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    if configuration.get("format", _LZMA_FORMAT_XZ) != _LZMA_FORMAT_XZ:
        raise _unsupported("lzma")
    return [Codec("lzma")]


def _deflate(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    if configuration.get("raw"):
        raise _unsupported("imagecodecs_deflate")
    return [Codec("deflate")]


def _bitround(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    return []  # rounded floats are still floats


def _delta(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    return [_numeric_codec("delta", *_encoded_and_decoded_types(configuration, dtype))]


def _fixed_scale_offset(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    encoded, decoded = _encoded_and_decoded_types(configuration, dtype)
    return [_numeric_codec("scale-offset", encoded, decoded, configuration["scale"], configuration["offset"])]


def _quantize(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    return _cast(*_encoded_and_decoded_types(configuration, dtype))


def _astype(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    decoded = np.dtype(configuration.get("decode_dtype") or dtype)
    return _cast(np.dtype(configuration["encode_dtype"] or decoded), decoded)


def _encoded_and_decoded_types(configuration: _Configuration, dtype: _DType) -> tuple[_DType, _DType]:
    decoded = np.dtype(configuration.get("dtype") or dtype)
    encoded = np.dtype(configuration.get("astype") or decoded)
    return encoded, decoded


def _cast(encoded: _DType, decoded: _DType) -> list[Codec]:
    return [] if encoded == decoded else [_numeric_codec("cast", encoded, decoded)]


def _numeric_codec(name: str, encoded: _DType, decoded: _DType, *terms: float) -> Codec:
    """A codec's `params` are integers, so types and floats go in its `tables`, as JSON."""
    are_real_numbers = encoded.kind in "iuf" and decoded.kind in "iuf"
    if not are_real_numbers or encoded.itemsize > decoded.itemsize:
        raise UnsupportedError(f"its codec {name!r} from {decoded} to {encoded} is not supported")
    return Codec(name, tables=json.dumps([encoded.str, decoded.str, *terms]).encode())


def _horizontal_predictor(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    """TIFF's predictor 2."""
    pixels, sample_shape = _predictor_row("imagecodecs_delta", configuration)
    dtype = np.dtype(configuration.get("dtype") or dtype)
    if dtype.kind not in "iu":
        raise UnsupportedError(f"its codec 'imagecodecs_delta' on {dtype.str} is not supported")
    is_big_endian = dtype.str.startswith(">")
    return [Codec("differences", (pixels, prod(sample_shape), dtype.itemsize, int(is_big_endian)))]


def _floating_point_predictor(configuration: _Configuration, dtype: _DType) -> list[Codec]:
    """TIFF's predictor 3."""
    pixels, sample_shape = _predictor_row("imagecodecs_floatpred", configuration)
    dtype = np.dtype(configuration.get("dtype") or dtype)
    if not dtype.str.startswith("<f") or len(sample_shape) > 1:
        raise UnsupportedError(f"its codec 'imagecodecs_floatpred' on {dtype.str} is not supported")
    return [Codec("float-differences", (pixels, prod(sample_shape), dtype.itemsize))]


def _predictor_row(name: str, configuration: _Configuration) -> tuple[int, list[int]]:
    """Return the length of the axis that differences are taken along, and the lengths of the axes after it."""
    if not configuration.get("shape") or configuration.get("dist", 1) != 1:
        raise _unsupported(name)
    axis = configuration.get("axis", -1)
    pixels, *sample_shape = map(int, configuration["shape"][axis:])
    return pixels, sample_shape


_TRANSLATORS: dict[str, Callable[[_Configuration, _DType], list[Codec]]] = {
    "astype": _astype,
    "bitround": _bitround,
    "delta": _delta,
    "fixedscaleoffset": _fixed_scale_offset,
    "lzma": _lzma,
    "quantize": _quantize,
    "shuffle": _shuffle,
    "imagecodecs_deflate": _deflate,
    "imagecodecs_delta": _horizontal_predictor,
    "imagecodecs_floatpred": _floating_point_predictor,
}
