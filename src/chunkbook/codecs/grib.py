"""Decoders for GRIB fields and for the positions of their points. docs/codecs.md specifies the encodings.

A chunk runs from the start of a message to the end of the field that is meant, since a field of GRIB 2 may use
sections that were given for an earlier one. The codec's parameters are the shape of the grid.
"""

import struct
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs.eccodes import (
    BITMAP,
    DATA,
    DATA_REPRESENTATION,
    GRIB1_FLAGS_OCTET,
    GRIB1_HAS_GRID,
    GRID_DEFINITION,
    IDENTIFICATION,
    PRODUCT_DEFINITION,
    GribKeys,
    blank_grib1,
    blank_grib2,
    grib2_message,
    open_message,
)
from chunkbook.codecs.grib_checks import check_grib1, check_packing
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec

FIELD = "grib"
"""The name of the codec for a field's values."""

_DISCIPLINE_OCTET = 6
_EDITION_OCTET = 7
_GRIB1_INDICATOR_BYTES = 8
_GRIB2_INDICATOR_BYTES = 16
_BITMAP_FOLLOWS = 0
_EARLIER_BITMAP_APPLIES = 254


def _decode_field(data: Any, codec: Codec, limit: int) -> Any:
    """Return the bytes of a field's values as float64, row by row, with NaN where they are missing."""
    data = memoryview(data)
    shape = codec.params
    if _edition(data) == 1:
        check_grib1(data)
        message = bytes(data)
    else:
        message = _last_field_as_message(data, prod(shape))
    with open_message(message) as keys:
        _check_point_count(keys, prod(shape), limit)
        if keys.integer("bitmapPresent") and "bitmap" not in keys:
            raise FormatError("its bitmap is one that only its centre knows")
        keys.set("missingValue", np.nan)  # the default, 9999, may be a true value
        values = keys.array("values")
        if len(shape) == 2:
            values = _in_rows(values, shape, keys)
    return np.ascontiguousarray(values, "<f8").ravel().view(np.uint8)


def _in_rows(values: Array, shape: tuple[int, ...], keys: GribKeys) -> Array:
    """Undo scanning modes that go column by column, or back and forth. ecCodes leaves the values as stored."""
    is_by_column = keys.integer("jPointsAreConsecutive")
    lines = values.reshape(shape[::-1] if is_by_column else shape)
    if keys.integer("alternativeRowScanning"):
        lines[1::2] = lines[1::2, ::-1]
    return lines.T if is_by_column else lines


def _decode_positions(key: str, data: Any, codec: Codec, limit: int) -> Any:
    """Return the bytes of each point's latitude or longitude. The chunk ends before the message's values."""
    data = memoryview(data)
    if _edition(data) == 1:
        sections = bytes(data[_GRIB1_INDICATOR_BYTES:])
        product = sections[: int.from_bytes(sections[:3])]
        grid = sections[len(product) :] if product[GRIB1_FLAGS_OCTET] & GRIB1_HAS_GRID else b""
        message = blank_grib1(product, grid)
    else:
        message = blank_grib2(data[_DISCIPLINE_OCTET], _sections_in_force(data))
    with open_message(message) as keys:
        _check_point_count(keys, prod(codec.params), limit)
        return keys.array(key).astype("<f8", copy=False).view(np.uint8)


def _edition(data: memoryview) -> int:
    if len(data) < _GRIB2_INDICATOR_BYTES or bytes(data[:4]) != b"GRIB":
        raise FormatError("it is no GRIB message")
    return data[_EDITION_OCTET]


def _check_point_count(keys: GribKeys, points: int, limit: int) -> None:
    packed_count = keys.size("codedValues") if "codedValues" in keys else 0
    if keys.size("values") != points or packed_count > points or 8 * points > limit:
        raise FormatError(f"its GRIB field does not have {points:,} points")


def _last_field_as_message(data: memoryview, points: int) -> bytes:
    """Return a GRIB 2 message that holds only the last field of the chunk."""
    sections = _sections_in_force(data)
    if not sections.keys() >= {DATA_REPRESENTATION, BITMAP, DATA}:
        raise FormatError("it lacks a GRIB section")
    check_packing(sections[DATA_REPRESENTATION], sections[DATA], points)
    return grib2_message(data[_DISCIPLINE_OCTET], sections)


def _sections_in_force(data: memoryview) -> dict[int, memoryview]:
    """Return the last section of each number in a GRIB 2 chunk."""
    sections = {}
    last_bitmap = None
    offset = _GRIB2_INDICATOR_BYTES
    while offset < len(data):
        length, number = struct.unpack_from(">IB", data, offset)
        shortest = 6 if number == BITMAP else 5
        if not shortest <= length <= len(data) - offset or not IDENTIFICATION <= number <= DATA:
            raise FormatError("its GRIB sections do not add up")
        section = data[offset : offset + length]
        offset += length

        bitmap_indicator = section[5] if number == BITMAP else None
        if bitmap_indicator == _BITMAP_FOLLOWS:
            last_bitmap = section
        elif bitmap_indicator == _EARLIER_BITMAP_APPLIES:
            if last_bitmap is None:
                raise FormatError("it refers to an earlier bitmap, and there is none")
            section = last_bitmap
        sections[number] = section
    if not sections.keys() >= {IDENTIFICATION, GRID_DEFINITION, PRODUCT_DEFINITION}:
        raise FormatError("it lacks a GRIB section")
    return sections


DECODERS: dict[str, Callable[[Any, Codec, int], Any]] = {
    FIELD: _decode_field,
    "grib-latitudes": partial(_decode_positions, "latitudes"),
    "grib-longitudes": partial(_decode_positions, "longitudes"),
}
