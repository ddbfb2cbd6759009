"""Checks of GRIB 2's packed values, for damage on which ecCodes would end the process."""

import struct
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array

_COMPLEX, _DIFFERENCED, _JPEG = 2, 3, 40
_JPEG_START = b"\xff\x4f\xff\x51"
_WIDEST = 56


def check_packing(packing: Any, data: Any, points: int) -> None:
    """Of sections 5 and 7."""
    count, template = struct.unpack_from(">IH", packing, 5)
    if count and template in (_COMPLEX, _DIFFERENCED):
        _check_groups(packing, data, points)
    elif count and template == _JPEG and packing[19] and bytes(data[5:9]) == _JPEG_START:
        width, height, precision = struct.unpack_from(">II26xB", data, 13)
        _require(width * height == count and precision < 32)


def _check_groups(packing: Any, data: Any, points: int) -> None:
    """The values lie in groups, whose widths and lengths must fit the data."""
    count, template = struct.unpack_from(">IH", packing, 5)
    groups, least_width, width_bits, least_length, increment, last_length, length_bits = struct.unpack_from(
        ">IBBIBIB", packing, 31
    )
    order, octets = struct.unpack_from("BB", packing, 47) if template == _DIFFERENCED else (0, 0)
    reference_bits, stored = packing[19], np.frombuffer(data, np.uint8)[5:]
    if not groups:  # a constant field
        return
    widths_at = (order + 1) * octets * bool(order) + -(-groups * reference_bits // 8)
    lengths_at = widths_at + -(-groups * width_bits // 8)
    values_at = lengths_at + -(-groups * length_bits // 8)
    _require(max(reference_bits, width_bits, length_bits, 8 * octets) <= _WIDEST and order <= 2)
    if not reference_bits and not len(stored):  # another way to write one
        return
    _require(max(groups, count) <= points and values_at <= len(stored))
    widths = least_width + _numbers(stored[widths_at:lengths_at], groups, width_bits)
    lengths = least_length + increment * _numbers(stored[lengths_at:values_at], groups, length_bits)
    lengths[-1] = last_length
    _require(widths.max() <= _WIDEST and lengths.sum() == count)
    _require((widths * lengths).sum() <= 8 * (len(stored) - values_at))


def _numbers(stored: Array, count: int, bits: int) -> Array:
    """As floats, whose sums cannot wrap around."""
    digits, numbers = np.unpackbits(stored, count=count * bits).reshape(count, bits), np.zeros(count)
    for column in digits.T:
        numbers = 2 * numbers + column
    return numbers


def _require(holds: object) -> None:
    if not holds:
        raise FormatError("its packed values do not fit their description")
