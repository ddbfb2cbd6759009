"""Zarr's attributes, which may be any JSON, as the typed values that netCDF has."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from chunkbook.importers.common.fill_values import fill_as_attribute, parse_fill
from chunkbook.model.attrs import from_array


def without_hidden(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the attributes in which xarray and NCZarr keep their own records, as xarray does."""
    return {name: value for name, value in attrs.items() if not _is_hidden(name)}


def _is_hidden(name: str) -> bool:
    return name == "_ARRAY_DIMENSIONS" or name.lower().startswith("_nc")


def typed_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Return numbers as NumPy values, text as it is, and what netCDF has no type for as JSON text."""
    return {name: _typed(value) for name, value in attrs.items()}


def array_attrs(given: Mapping[str, Any], dtype: np.dtype[Any], implied: Mapping[str, str]) -> dict[str, Any]:
    """Return the attributes of an array: those `given` in its metadata, and those `implied` by its type.

    JSON has no types of numbers, so a _FillValue is given the array's own.
    """
    attrs = typed_attrs(given) | dict(implied)
    attrs.pop("_FillValue", None)
    if given.get("_FillValue") is not None and dtype.kind != "V":
        attrs["_FillValue"] = _typed_fill_value(given["_FillValue"], dtype)
    return attrs


def _typed_fill_value(value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if dtype.kind in "iu" and isinstance(value, float) and not value.is_integer():
        return _typed(value)  # it equals no value, but would once it was rounded
    try:
        return fill_as_attribute(parse_fill(value, dtype))
    except (ValueError, OverflowError):  # no value of this type equals it, unless by _Unsigned
        return _typed(value)


def _typed(value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    item_types = set(map(type, items))
    if item_types <= {str}:
        return value
    if item_types == {bool}:
        dtype = "int8"
    elif item_types == {int}:
        dtype = "int64" if max(items) < 2**63 else "uint64"
    elif item_types <= {int, float}:
        dtype = "float64"
    else:
        return json.dumps(value)
    try:
        return from_array(np.array(items, dtype))
    except OverflowError:
        return json.dumps(value)
