"""Zarr's types, fill values and attributes, as the model has them."""

import json
import struct
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.errors import UnsupportedError
from chunkbook.model.attrs import Array, from_array, until_nul
from chunkbook.model.layout import native

TEXT = np.dtype(object)

_NUMBERS = {"bool", "complex64", "complex128", *[f"float{n}" for n in (16, 32, 64)]} | {
    f"{sign}int{n}" for sign in ("", "u") for n in (8, 16, 32, 64)
}
_TICKS = dict(zip(("D", "h", "m", "s", "ms", "us", "ns"), times.NANOSECONDS, strict=True))
_WORDS = ("NaN", "Infinity", "-Infinity")
_WIDEST = 1 << 24


def type_v2(spec: Any) -> np.dtype[Any]:
    if isinstance(spec, str):
        return np.dtype(spec)
    return np.dtype([(name, type_v2(member), *map(tuple, shape)) for name, member, *shape in spec])


def type_v3(spec: Any) -> np.dtype[Any]:
    """Little-endian."""
    name, config = (spec, {}) if isinstance(spec, str) else (spec["name"], spec.get("configuration", {}))
    if name in _NUMBERS:
        return np.dtype(name).newbyteorder("<")
    match name:
        case "string" | "variable_length_utf8":
            return TEXT
        case "fixed_length_utf32":
            return np.dtype(f"<U{config['length_bytes'] // 4}")
        case "null_terminated_bytes":
            return np.dtype(f"S{config['length_bytes']}")
        case "numpy.datetime64" | "numpy.timedelta64" if config["unit"] != "generic":
            return np.dtype(f"<{'M' if 'date' in name else 'm'}8[{config['scale_factor']}{config['unit']}]")
        case "structured" | "struct":
            pairs = [(f["name"], f["data_type"]) if isinstance(f, dict) else f for f in config["fields"]]
            return np.dtype([(field, type_v3(member)) for field, member in pairs])
    raise UnsupportedError(f"its type {name!r} is not supported")


def stored_type(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], dict[str, str]]:
    """The type as netCDF would store it, and the attributes from which xarray gets the original back."""
    if dtype.kind == "b":
        return np.dtype(np.int8), {"dtype": "bool"}
    if dtype.kind in "Mm":
        unit, multiple = np.datetime_data(dtype)
        if unit in _TICKS and multiple == 1:
            dates = {"units": f"{_TICKS[unit]} since 1970-01-01", "calendar": "proleptic_gregorian"}
            spans = {"units": _TICKS[unit], "dtype": f"timedelta64[{unit if unit.endswith('s') else 's'}]"}
            return np.dtype(f"{dtype.str[0]}i8"), dates if dtype.kind == "M" else spans
    elif dtype == TEXT or _is_plain(dtype):
        return dtype, {}
    raise UnsupportedError(f"its type {dtype} is not supported")


def _is_plain(dtype: np.dtype[Any]) -> bool:
    members = [dtype[name].base for name in dtype.names or ()]
    return 0 < dtype.itemsize <= _WIDEST and dtype.kind in "iufcSUV" and all(map(_is_plain, members))


def fill_of(value: Any, dtype: np.dtype[Any]) -> Array:
    """A `fill_value` as a 0-d array of the stored type."""
    if value is None or (dtype.kind in "SUVO" and value == 0):
        return np.array("", TEXT) if dtype == TEXT else np.zeros((), dtype)
    if dtype.kind in "UO":
        return np.array(str(value), dtype)
    if dtype.names and isinstance(value, dict):
        return np.array(tuple(fill_of(value[name], dtype[name]) for name in dtype.names), dtype)
    if dtype.kind in "SV":
        return np.frombuffer(b64decode(value).ljust(dtype.itemsize, b"\0"), dtype, 1).reshape(())
    if dtype.kind == "c":
        parts = value if isinstance(value, list) else [value, 0]
        return np.array(complex(*[_float(part, dtype.itemsize // 2) for part in parts]), dtype)
    with np.errstate(over="ignore"):
        if dtype.kind == "f":
            return np.array(_float(value, dtype.itemsize), dtype)
    return np.array(times.NOT_A_TIME if value == "NaT" else int(value), dtype)


def _float(value: Any, width: int) -> float:
    if not isinstance(value, str) or value in _WORDS:
        return float(value)
    if value.startswith("0x"):
        return float(np.frombuffer(bytes.fromhex(value[2:]), f">f{width}")[0])
    if len(value) == 12 and value.endswith("="):  # as xarray writes a _FillValue
        return struct.unpack("<d", b64decode(value))[0]
    return float(value)


def marker(fill: Array) -> Any:
    """A fill value as the attribute _FillValue."""
    if fill.dtype.kind == "S":
        return fill.item() if fill.dtype.itemsize == 1 else until_nul(fill.item())
    return fill.item() if fill.dtype.kind in "UO" else fill.astype(native(fill.dtype))[()]


def attributes(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _attribute(value) for name, value in given.items()}


def _attribute(value: Any) -> Any:
    """What netCDF has no type for becomes JSON text."""
    items = value if isinstance(value, list) else [value]
    kinds = set(map(type, items))
    if kinds <= {str}:
        return value
    with suppress(OverflowError):
        if kinds == {bool}:
            return from_array(np.array(items, np.int8))
        if kinds == {int}:
            return from_array(np.array(items, np.int64 if max(items) < 2**63 else np.uint64))
        if kinds <= {int, float}:
            return from_array(np.array(items, np.float64))
    return json.dumps(value)
