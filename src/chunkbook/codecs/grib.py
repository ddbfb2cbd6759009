"""GRIB fields. A chunk runs from the start of a message to the end of the field that is meant."""

import struct
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs.eccodes import HAS_GRID, Keys, blank_grib1, blank_grib2, grib2_message, opened
from chunkbook.codecs.grib_checks import check_packing
from chunkbook.errors import FormatError
from chunkbook.model.layout import Codec

FIELD = "grib"
_EARLIER_BITMAP = 254


def _last_sections(data: memoryview) -> dict[int, memoryview]:
    """Those in force at the end of a GRIB 2 chunk."""
    sections, at, bitmap = {}, 16, None
    while at < len(data):
        length, number = struct.unpack_from(">IB", data, at)
        if not 5 + (number == 6) <= length <= len(data) - at or not 1 <= number <= 7:
            raise FormatError("its GRIB sections do not add up")
        sections[number], at = data[at : at + length], at + length
        if number == 6 and sections[6][5] == 0:
            bitmap = sections[6]
        elif number == 6 and sections[6][5] == _EARLIER_BITMAP:
            if bitmap is None:
                raise FormatError("it refers to an earlier bitmap, and there is none")
            sections[6] = bitmap
    if not sections.keys() >= {1, 3, 4}:
        raise FormatError("it lacks a GRIB section")
    return sections


def _single_field(data: memoryview, points: int) -> bytes:
    sections = _last_sections(data)
    if not sections.keys() >= {5, 6, 7}:
        raise FormatError("it lacks a GRIB section")
    check_packing(sections[5], sections[7], points)
    return grib2_message(data[6], sections)


def _edition(data: memoryview) -> int:
    if len(data) < 16 or bytes(data[:4]) != b"GRIB":
        raise FormatError("it is no GRIB message")
    return data[7]


def _require_size(keys: Keys, codec: Codec, limit: int) -> None:
    points = prod(codec.params)
    coded = keys.size("codedValues") if "codedValues" in keys else 0
    if keys.size("values") != points or coded > points or 8 * points > limit:
        raise FormatError(f"its GRIB field does not have {points:,} points")


def _field(data: Any, codec: Codec, limit: int) -> Any:
    data = memoryview(data)
    with opened(bytes(data) if _edition(data) == 1 else _single_field(data, prod(codec.params))) as keys:
        _require_size(keys, codec, limit)
        if keys.integer("bitmapPresent") and "bitmap" not in keys:
            raise FormatError("its bitmap is one that only its centre knows")
        keys.set("missingValue", np.nan)  # the default, 9999, may be a true value
        values = keys.array("values")
        if len(codec.params) == 2:
            by_column = keys.integer("jPointsAreConsecutive")
            values = values.reshape(codec.params[::-1] if by_column else codec.params)
            if keys.integer("alternativeRowScanning"):
                values[1::2] = values[1::2, ::-1]
            values = values.T if by_column else values
    return np.ascontiguousarray(values, "<f8").ravel().view(np.uint8)


def _positions(key: str, data: Any, codec: Codec, limit: int) -> Any:
    data = memoryview(data)
    if _edition(data) == 1:
        end = 8 + int.from_bytes(data[8:11])
        message = blank_grib1(bytes(data[8:end]), bytes(data[end:]) if data[15] & HAS_GRID else b"")
    else:
        message = blank_grib2(data[6], _last_sections(data))
    with opened(message) as keys:
        _require_size(keys, codec, limit)
        return keys.array(key).astype("<f8", copy=False).view(np.uint8)


DECODERS: dict[str, Callable[[Any, Codec, int], Any]] = {
    FIELD: _field,
    "grib-latitudes": partial(_positions, "latitudes"),
    "grib-longitudes": partial(_positions, "longitudes"),
}
