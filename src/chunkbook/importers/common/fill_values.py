"""The many ways in which Zarr's JSON spells a fill value."""

import struct
from base64 import b64decode
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.importers.common.data_types import TEXT
from chunkbook.model.attrs import Array, until_nul
from chunkbook.model.layout import native

_BASE64_DOUBLE_LENGTH = 12


def parse_fill(value: Any, dtype: np.dtype[Any]) -> Array:
    """Return a `fill_value` as an array of the stored type with no axes.

    Raises ValueError or OverflowError if the type has no such value.
    """
    is_number_type = dtype.kind not in "SUVO"
    # Some writers give 0 as the fill value of any type.
    if value is None or (value == 0 and not is_number_type):
        return np.array("", TEXT) if dtype == TEXT else np.zeros((), dtype)
    if is_number_type:
        with np.errstate(over="ignore"):
            return np.array(_parse_number(value, dtype), dtype)
    if dtype.kind in "UO":
        return np.array(str(value), dtype)
    if dtype.names and isinstance(value, dict):
        return np.array(tuple(parse_fill(value[name], dtype[name]) for name in dtype.names), dtype)
    data = b64decode(value).ljust(dtype.itemsize, b"\0")
    return np.frombuffer(data, dtype, count=1).reshape(())


def _parse_number(value: Any, dtype: np.dtype[Any]) -> complex:
    if dtype.kind == "c":
        parts = value if isinstance(value, list) else [value, 0]
        return complex(*[_parse_float(part, dtype.itemsize // 2) for part in parts])
    if dtype.kind == "f":
        return _parse_float(value, dtype.itemsize)
    if value == "NaT":
        return times.NOT_A_TIME
    return int(value)


def _parse_float(value: Any, width: int) -> float:
    """Besides a number, a float may be a word such as 'NaN', its bits in hexadecimal, or xarray's base64."""
    if isinstance(value, str) and value.startswith("0x"):
        return float(np.frombuffer(bytes.fromhex(value.removeprefix("0x")), f">f{width}")[0])
    if isinstance(value, str) and len(value) == _BASE64_DOUBLE_LENGTH and value.endswith("="):
        return struct.unpack("<d", b64decode(value))[0]
    return float(value)


def fill_as_attribute(fill: Array) -> Any:
    """Return a fill value as netCDF4 would give the attribute _FillValue."""
    if fill.dtype.kind == "S" and fill.dtype.itemsize > 1:
        return until_nul(fill.item())
    if fill.dtype.kind in "SUO":
        return fill.item()
    return fill.astype(native(fill.dtype))[()]
