"""Decoders for FITS values that are not plain numbers. docs/codecs.md specifies each encoding.

Each takes the encoded bytes, the codec with its parameters, and the most bytes that it may produce.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkbook.codecs.fits_tiles import decode_tile
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec

INTEGER_NUMERALS = -1
"""Stands in place of the number of decimals, in the parameters of 'fits-numerals'."""

_BEFORE_BARE_EXPONENT = re.compile(rb"(?<=[\d.])(?=[+-])")


def _as_rows(data: Any, width: int) -> Array:
    return np.frombuffer(data, np.uint8).reshape(-1, width)


def _pick_column(data: Any, codec: Codec, limit: int) -> Any:
    """Take one column's bytes out of a table's rows."""
    stride, width = codec.params
    if not 0 < width <= stride or (len(data) - width) % stride:
        raise FormatError("it does not end with a whole field")
    return np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), width)[::stride].tobytes()


def _pad_short_chunk(data: Any, codec: Codec, limit: int) -> Any:
    (size,) = codec.params
    return bytes(data).ljust(min(size, limit), b"\0")


def _invert_sign_bit(data: Any, codec: Codec, limit: int) -> Any:
    """Adding half the range to an integer changes only its highest bit."""
    (width,) = codec.params
    values = _as_rows(data, width).copy()
    values[:, 0] ^= 0x80
    return values.ravel()


def _decode_logicals(data: Any, codec: Codec, limit: int) -> Any:
    return (np.frombuffer(data, np.uint8) == ord("T")).view(np.uint8)


def _unpack_bits(data: Any, codec: Codec, limit: int) -> Any:
    (bits_per_row,) = codec.params
    rows = _as_rows(data, (bits_per_row + 7) // 8)
    return np.unpackbits(rows, axis=1, count=bits_per_row).ravel()


def _trim_text(data: Any, codec: Codec, limit: int) -> Any:
    """A string ends at its first NUL, and spaces at its end do not count."""
    (width,) = codec.params
    chars = _as_rows(data, width)
    is_before_nul = np.logical_and.accumulate(chars != 0, axis=1)
    strings = np.where(is_before_nul, chars, np.uint8(0)).view(f"S{width}")
    return np.strings.rstrip(strings).astype(f"S{max(width, 2)}").tobytes()


def _parse_numerals(data: Any, codec: Codec, limit: int) -> Any:
    """Parse the numbers of an ASCII table. The codec's `tables` holds the text of a missing one, if there is any."""
    width, item_size, decimals = codec.params
    numerals = [numeral.strip() for numeral in np.frombuffer(data, f"S{width}").tolist()]
    null = codec.tables.strip() if codec.tables else None
    if decimals > INTEGER_NUMERALS:
        floats = [np.nan if numeral in (null, b"") else _parse_float(numeral, decimals) for numeral in numerals]
        return np.array(floats, ">f8").tobytes()
    dtype = np.dtype(f">i{item_size}")
    lowest = np.iinfo(dtype).min
    integers = [lowest if numeral == null else int(numeral or b"0") for numeral in numerals]
    return np.array(integers, dtype).tobytes()


def _parse_float(numeral: bytes, decimals: int) -> float:
    try:
        value = float(numeral)
    except ValueError:  # Fortran also writes 1.5D3 and 1.5+100
        value = float(_BEFORE_BARE_EXPONENT.sub(b"E", numeral.upper().replace(b"D", b"E")))
    if decimals and b"." not in numeral and value != 0 and np.isfinite(value):
        raise FormatError(
            f"the number {numeral.decode()} has no decimal point, and FITS readers differ on implying one"
        )
    return value


DECODERS: dict[str, Callable[[Any, Codec, int], Any]] = {
    "fits-fields": _pick_column,
    "fits-short": _pad_short_chunk,
    "fits-sign": _invert_sign_bit,
    "fits-logical": _decode_logicals,
    "fits-bits": _unpack_bits,
    "fits-text": _trim_text,
    "fits-numerals": _parse_numerals,
    "fits-tile": decode_tile,
}
