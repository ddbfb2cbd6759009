"""Zarr's data types, as NumPy types that netCDF could store."""

from typing import Any

import numpy as np

from chunkbook.errors import UnsupportedError
from chunkbook.model.limits import MAX_ITEM_BYTES

TEXT = np.dtype(object)
"""The type of strings of any length."""

_FORMAT3_NUMBERS = {
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128",
}  # fmt: skip
_CF_TIME_UNITS = {
    "D": "days",
    "h": "hours",
    "m": "minutes",
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
}
_XARRAY_RESOLUTIONS = ("s", "ms", "us", "ns")
_BYTES_PER_CHARACTER = 4


def parse_format2(spec: Any) -> np.dtype[Any]:
    """Return the type that a `dtype` names: NumPy's own name, or a list of [name, type] or [name, type, shape]."""
    if isinstance(spec, str):
        return np.dtype(spec)
    fields = []
    for name, field_type, *optional_shape in spec:
        shape = tuple(optional_shape[0]) if optional_shape else ()
        fields.append((name, parse_format2(field_type), shape))
    return np.dtype(fields)


def parse_format3(spec: Any) -> np.dtype[Any]:
    """Return the type that a `data_type` names. It is little-endian, since a codec gives the true byte order."""
    name = spec if isinstance(spec, str) else spec["name"]
    configuration = {} if isinstance(spec, str) else spec.get("configuration", {})
    if name in _FORMAT3_NUMBERS:
        return np.dtype(name).newbyteorder("<")
    match name:
        case "string" | "variable_length_utf8":
            return TEXT
        case "fixed_length_utf32":
            return np.dtype(f"<U{configuration['length_bytes'] // _BYTES_PER_CHARACTER}")
        case "null_terminated_bytes":
            return np.dtype(f"S{configuration['length_bytes']}")
        case "numpy.datetime64" | "numpy.timedelta64" if configuration["unit"] != "generic":
            letter = "M" if name == "numpy.datetime64" else "m"
            return np.dtype(f"<{letter}8[{configuration['scale_factor']}{configuration['unit']}]")
        case "structured" | "struct":
            return np.dtype([_format3_field(field) for field in configuration["fields"]])
    raise UnsupportedError(f"its type {name!r} is not supported")


def _format3_field(field: Any) -> tuple[str, np.dtype[Any]]:
    if isinstance(field, dict):
        return field["name"], parse_format3(field["data_type"])
    name, field_type = field
    return name, parse_format3(field_type)


def as_netcdf_type(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], dict[str, str]]:
    """Return the type as netCDF would store it, and the attributes from which xarray gets the original back."""
    if dtype.kind == "b":
        return np.dtype(np.int8), {"dtype": "bool"}
    if dtype.kind in "Mm":
        return np.dtype(np.int64).newbyteorder(dtype.byteorder), _time_attrs(dtype)
    if dtype == TEXT or _has_fixed_width(dtype):
        return dtype, {}
    raise UnsupportedError(f"its type {dtype} is not supported")


def _time_attrs(dtype: np.dtype[Any]) -> dict[str, str]:
    """Return the CF attributes of NumPy's dates or durations, which are counts of one unit."""
    unit, units_per_count = np.datetime_data(dtype)
    if unit not in _CF_TIME_UNITS or units_per_count != 1:
        raise UnsupportedError(f"its type {dtype} is not supported")
    if dtype.kind == "M":
        return {"units": f"{_CF_TIME_UNITS[unit]} since 1970-01-01", "calendar": "proleptic_gregorian"}
    resolution = unit if unit in _XARRAY_RESOLUTIONS else "s"
    return {"units": _CF_TIME_UNITS[unit], "dtype": f"timedelta64[{resolution}]"}


def _has_fixed_width(dtype: np.dtype[Any]) -> bool:
    """Return whether this is a number, a string of fixed length, or a compound of such types."""
    if dtype.kind not in "iufcSUV" or not 0 < dtype.itemsize <= MAX_ITEM_BYTES:
        return False
    return all(_has_fixed_width(dtype[name].base) for name in dtype.names or ())
