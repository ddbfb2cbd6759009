"""Codecs for FITS fields that are not plain numbers, and for compressed tiles."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkbook.codecs.fits_tiles import decode_tile
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec

_BARE_EXPONENT = re.compile(rb"(?<=[\d.])(?=[+-])")


def _rows(data: Any, width: int) -> Array:
    return np.frombuffer(data, np.uint8).reshape(-1, width)


def _fields(data: Any, codec: Codec, limit: int) -> Any:
    stride, width = codec.params
    if not 0 < width <= stride or (len(data) - width) % stride:
        raise FormatError("it does not end with a whole field")
    return np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), width)[::stride].tobytes()


def _short(data: Any, codec: Codec, limit: int) -> Any:
    return bytes(data).ljust(min(codec.params[0], limit), b"\0")


def _sign(data: Any, codec: Codec, limit: int) -> Any:
    values = _rows(data, codec.params[0]).copy()
    values[:, 0] ^= 0x80
    return values.ravel()


def _logical(data: Any, codec: Codec, limit: int) -> Any:
    return (np.frombuffer(data, np.uint8) == ord("T")).view(np.uint8)


def _bits(data: Any, codec: Codec, limit: int) -> Any:
    (count,) = codec.params
    return np.unpackbits(_rows(data, -(-count // 8)), axis=1, count=count).ravel()


def _text(data: Any, codec: Codec, limit: int) -> Any:
    (width,) = codec.params
    chars = _rows(data, width)
    ended = chars * np.logical_and.accumulate(chars != 0, axis=1)
    return np.strings.rstrip(ended.view(f"S{width}")).astype(f"S{max(width, 2)}").tobytes()


def _numerals(data: Any, codec: Codec, limit: int) -> Any:
    width, size, decimals = codec.params
    fields = [field.strip() for field in np.frombuffer(data, f"S{width}").tolist()]
    null = codec.tables.strip() if codec.tables else None
    if decimals >= 0:
        return np.array([np.nan if f in (null, b"") else _real(f, decimals) for f in fields], ">f8").tobytes()
    dtype = np.dtype(f">i{size}")
    return np.array([np.iinfo(dtype).min if f == null else int(f or b"0") for f in fields], dtype).tobytes()


def _real(field: bytes, decimals: int) -> float:
    try:
        value = float(field)
    except ValueError:  # Fortran writes 1.5D3, and 1.5+100
        value = float(_BARE_EXPONENT.sub(b"E", field.upper().replace(b"D", b"E")))
    if decimals and b"." not in field and value and np.isfinite(value):
        raise FormatError(f"the number {field.decode()} has no decimal point, and FITS readers differ on implying one")
    return value


DECODERS: dict[str, Callable[[Any, Codec, int], Any]] = {
    "fits-fields": _fields,
    "fits-short": _short,
    "fits-sign": _sign,
    "fits-logical": _logical,
    "fits-bits": _bits,
    "fits-text": _text,
    "fits-numerals": _numerals,
    "fits-tile": decode_tile,
}
