"""Attributes as a Zarr store must hold them for xarray."""

import struct
from base64 import b64encode
from typing import Any

import numpy as np

from chunkbook.model.attrs import Attrs, is_number

_RESERVED = {".", "..", ".zattrs", ".zgroup", ".zarray", ".zmetadata", "zarr.json", ".chunkbook"}


def is_zarr_name(path: str) -> bool:
    return "\\" not in path and _RESERVED.isdisjoint(path.split("/"))


def take_marker(attrs: dict[str, Any], dtype: np.dtype[Any]) -> Any:
    """Remove _FillValue and return it as a value of the array. One that is none goes on as missing_value."""
    marker = attrs.pop("_FillValue", None)
    if dtype.kind in "OUS":
        return marker if isinstance(marker, bytes if dtype.kind == "S" else str) else None
    if isinstance(marker, np.number) and dtype.kind in "iufc":
        with np.errstate(invalid="ignore", over="ignore"):
            cast = marker.astype(dtype)
        wraps = "_Unsigned" in attrs and marker.dtype.itemsize == dtype.itemsize
        if wraps or np.array_equal(cast, marker, equal_nan=True):
            return cast
    if is_number(marker):
        attrs["missing_value"] = np.append(attrs.get("missing_value", marker), marker)
    return None


def marker_for_xarray(marker: Any) -> Any:
    """Zarr 3 attributes are JSON, so xarray writes floats as base64."""
    if isinstance(marker, np.complexfloating):
        return [marker_for_xarray(part) for part in (marker.real, marker.imag)]
    return b64encode(struct.pack("<d", marker)).decode() if isinstance(marker, np.floating) else marker


def plain_attrs(attrs: Attrs) -> dict[str, Any]:
    return {name: _plain(value) for name, value in attrs.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, str | list):
        return value
    if is_number(value):
        return value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
