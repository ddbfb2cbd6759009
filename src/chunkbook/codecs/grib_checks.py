"""Checks of GRIB's packed values, for damage on which ecCodes would end the whole process."""

import struct
from typing import Any, NamedTuple

import numpy as np

from chunkbook.codecs.eccodes import END_MARKER, GRIB1_FLAGS_OCTET, GRIB1_HAS_BITMAP, GRIB1_HAS_GRID
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array

# Data representation templates
_COMPLEX = 2
_COMPLEX_WITH_DIFFERENCES = 3
_JPEG_2000 = 40

_BITS_PER_VALUE_OCTET = 19
_SECTION_HEADER_BYTES = 5
_JPEG_START = b"\xff\x4f\xff\x51"
_MAX_BITS = 56

_GRIB1_INDICATOR_BYTES = 8
_GRIB1_BITMAP_HEADER_BYTES = 6
_GRIB1_DATA_HEADER_BYTES = 11
_GRIB1_LARGE_FLAG = 0x800000
_GRIB1_LARGE_UNIT = 120


class _ComplexPacking(NamedTuple):
    """Octets 32 to 47 of templates 5.2 and 5.3. The values lie in groups, each with its own width and length."""

    group_count: int
    width_reference: int
    width_bits: int
    length_reference: int
    length_increment: int
    last_length: int
    length_bits: int


def check_grib1(message: memoryview) -> None:
    """Raise FormatError if the bitmap or the data section of a whole GRIB 1 message does not fit into it."""
    flags = message[_GRIB1_INDICATOR_BYTES + GRIB1_FLAGS_OCTET]
    rest = message[_GRIB1_INDICATOR_BYTES : -len(END_MARKER)]
    rest = rest[_grib1_length(rest) :]
    if flags & GRIB1_HAS_GRID:
        rest = rest[_grib1_length(rest) :]
    if flags & GRIB1_HAS_BITMAP:
        _require(_grib1_length(rest) >= _GRIB1_BITMAP_HEADER_BYTES)
        rest = rest[_grib1_length(rest) :]
    length = _grib1_length(rest)
    if _grib1_length(message[4:]) & _GRIB1_LARGE_FLAG and length < _GRIB1_LARGE_UNIT:
        length = len(rest)  # beyond 8 MB, ECMWF uses this field to correct the length of the message
    _require(_GRIB1_DATA_HEADER_BYTES <= length <= len(rest))


def _grib1_length(section: memoryview) -> int:
    return int.from_bytes(section[:3])


def check_packing(representation: Any, data: Any, points: int) -> None:
    """Raise FormatError if a field's data section does not fit its data representation section.

    Args:
        representation: The bytes of section 5.
        data: The bytes of section 7.
        points: The size of the grid.
    """
    value_count, template = struct.unpack_from(">IH", representation, _SECTION_HEADER_BYTES)
    if not value_count:
        return
    stored = np.frombuffer(data, np.uint8)[_SECTION_HEADER_BYTES:]
    if template in (_COMPLEX, _COMPLEX_WITH_DIFFERENCES):
        _check_groups(representation, stored, points)
    elif template == _JPEG_2000 and representation[_BITS_PER_VALUE_OCTET] and bytes(stored[:4]) == _JPEG_START:
        width, height, precision = struct.unpack_from(">8xII26xB", stored.data)
        _require(width * height == value_count and precision < 32)


def _check_groups(representation: Any, stored: Array, points: int) -> None:
    value_count, template = struct.unpack_from(">IH", representation, _SECTION_HEADER_BYTES)
    reference_bits = representation[_BITS_PER_VALUE_OCTET]
    packing = _ComplexPacking(*struct.unpack_from(">IBBIBIB", representation, 31))
    difference_order = 0
    descriptor_bytes = 0
    if template == _COMPLEX_WITH_DIFFERENCES:
        difference_order, descriptor_bytes = struct.unpack_from("BB", representation, 47)
    if not packing.group_count:  # a constant field
        return
    _require(max(reference_bits, packing.width_bits, packing.length_bits, 8 * descriptor_bytes) <= _MAX_BITS)
    _require(difference_order <= 2)
    if not reference_bits and not len(stored):  # another way to write a constant field
        return

    # The data is five lists: the first values and the least difference, if there are differences; then each
    # group's reference value, each group's width, each group's length, and the packed values.
    references_start = (difference_order + 1) * descriptor_bytes if difference_order else 0
    widths_start = references_start + _whole_bytes(packing.group_count * reference_bits)
    lengths_start = widths_start + _whole_bytes(packing.group_count * packing.width_bits)
    values_start = lengths_start + _whole_bytes(packing.group_count * packing.length_bits)
    _require(max(packing.group_count, value_count) <= points and values_start <= len(stored))

    widths = _unpack(stored[widths_start:lengths_start], packing.group_count, packing.width_bits)
    widths += packing.width_reference
    lengths = _unpack(stored[lengths_start:values_start], packing.group_count, packing.length_bits)
    lengths = packing.length_reference + packing.length_increment * lengths
    lengths[-1] = packing.last_length
    _require(widths.max() <= _MAX_BITS and lengths.sum() == value_count)
    _require((widths * lengths).sum() <= 8 * (len(stored) - values_start))


def _whole_bytes(bits: int) -> int:
    return (bits + 7) // 8


def _unpack(stored: Array, count: int, bits: int) -> Array:
    """Return `count` numbers of `bits` bits each. They are floats, whose sums cannot wrap around."""
    digits = np.unpackbits(stored, count=count * bits).reshape(count, bits)
    numbers = np.zeros(count)
    for column in digits.T:
        numbers = 2 * numbers + column
    return numbers


def _require(condition: object) -> None:
    if not condition:
        raise FormatError("its packed values do not fit their description")
