"""DAP4's types and attributes."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import UnsupportedError
from chunkbook.model.attrs import Array, from_array

NUMBERS = {
    "Byte": "u1", "UInt8": "u1", "Int8": "i1", "UInt16": "u2", "Int16": "i2", "UInt32": "u4", "Int32": "i4",
    "UInt64": "u8", "Int64": "i8", "Float32": "f4", "Float64": "f8",
}  # fmt: skip
TEXTS = ("String", "URL", "URI", "Url")
VARIABLES = {*NUMBERS, *TEXTS, "Char", "Enum", "Structure", "Sequence", "Opaque"}

# The bookkeeping of netCDF and of the program that wrote the sidecar.
_HIDDEN = {
    "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties",
    "_nc3_strict", "origname", "fullnamepath", "dmr_sds_ref", "build_dmrpp_metadata", "DODS_EXTRA",
}  # fmt: skip
_GLOBAL = ("NC_GLOBAL", "HDF5_GLOBAL", "HDF_GLOBAL", "H5_GLOBAL")

Stated = tuple[tuple[str, str, tuple[str, ...]], ...]
"""The name, type and values of attributes, as text."""


def stated_attributes(element: Element) -> Stated:
    return tuple(_flattened(element, ""))


def _flattened(element: Element, prefix: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    for attribute in element.iterfind("Attribute"):
        if (name := attribute.attrib["name"]) in _HIDDEN:
            continue
        if (kind := attribute.get("type", "String")) == "Container":
            yield from _flattened(attribute, prefix if name in _GLOBAL else f"{prefix}{name}.")
        else:
            yield prefix + name, kind, values_of(attribute)


def values_of(attribute: Element) -> tuple[str, ...]:
    if "value" in attribute.attrib:
        return (attribute.attrib["value"],)
    return tuple([value.get("value", value.text or "") for value in attribute.iterfind("Value")])


def to_attrs(stated: Stated) -> dict[str, Any]:
    return {name: _value(kind, values) for name, kind, values in stated}


@lru_cache(8192)
def _value(kind: str, values: tuple[str, ...]) -> Any:
    if kind in NUMBERS:
        return from_array(to_numbers(values, np.dtype(NUMBERS[kind])))
    return list(values) if len(values) > 1 else "".join(values)


def to_numbers(texts: tuple[str, ...], dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array([float(text) for text in texts]).astype(dtype)
    if dtype.itemsize == 1:  # bytes are printed with either sign
        return np.array([int(text) for text in texts], np.int16).astype(dtype)
    return np.array([int(text) for text in texts], dtype)


def structure_type(variable: Element, order: str, offsets: str) -> np.dtype[Any]:
    """`offsets` are those of all members but the first, and then the size. Without them members are packed."""
    members = [member for member in variable if member.tag in VARIABLES]
    if not members or any(m.tag not in NUMBERS or m.find("Dim[@name]") is not None for m in members):
        raise UnsupportedError("a structure that holds more than numbers; index the data file itself")
    shapes = [tuple(int(dim.attrib["size"]) for dim in member.iterfind("Dim")) for member in members]
    spec: dict[str, Any] = {
        "names": [member.attrib["name"] for member in members],
        "formats": [(order + NUMBERS[member.tag], shape) for member, shape in zip(members, shapes, strict=True)],
    }
    if offsets:
        *starts, size = map(int, offsets.split())
        spec |= {"offsets": [0, *starts], "itemsize": size}
    return np.dtype(spec)  # type: ignore[call-overload]
