"""DAP4's types as NumPy's. The tag of a variable's element is the name of its type."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.index import Enum

NUMBER_TYPES = {
    "Byte": "u1", "UInt8": "u1", "Int8": "i1", "UInt16": "u2", "Int16": "i2", "UInt32": "u4", "Int32": "i4",
    "UInt64": "u8", "Int64": "i8", "Float32": "f4", "Float64": "f8",
}  # fmt: skip
_STRING_TYPES = ("String", "URL", "URI", "Url")
VARIABLE_TAGS = {*NUMBER_TYPES, *_STRING_TYPES, "Char", "Enum", "Structure", "Sequence", "Opaque"}

INDEX_DIRECTLY = "index the data file itself"
"""The way out where a sidecar says too little."""

_BYTE_ORDERS = {"LE": "<", "BE": ">", "": "<"}


def variable_type(
    variable: Element, settings: Mapping[str, str], group: str, enums: Mapping[str, Element]
) -> tuple[np.dtype[Any], Enum]:
    """Return a variable's stored type, and the members of its enum if it has one.

    Strings whose length is not stated get the type `object`.

    Args:
        variable: The variable's element.
        settings: The XML attributes of its `chunks` element.
        group: The path of its group.
        enums: The document's Enumeration elements, by path.
    """
    byte_order = _BYTE_ORDERS.get(settings.get("byteOrder", ""))
    if byte_order is None:
        raise FormatError(f"damaged: there is no byte order {settings['byteOrder']!r}")
    if variable.tag in NUMBER_TYPES:
        return np.dtype(byte_order + NUMBER_TYPES[variable.tag]), ()
    if variable.tag == "Enum":
        name = variable.attrib["enum"]
        enum = enums[paths.resolve(name, group, enums) or name]
        members = tuple((member.attrib["name"], int(member.attrib["value"])) for member in enum.iterfind("EnumConst"))
        return np.dtype(byte_order + NUMBER_TYPES[enum.get("basetype", "Int32")]), members
    if variable.tag == "Structure":
        return _structure_dtype(variable, byte_order, settings.get("structOffset", "")), ()
    if variable.tag == "Char":
        return np.dtype("S1"), ()
    if variable.tag in _STRING_TYPES:
        return _string_dtype(variable), ()
    raise UnsupportedError(f"a DAP {variable.tag} has no array form")


def _string_dtype(variable: Element) -> np.dtype[Any]:
    fixed_length = variable.find("FixedLengthStringArray")
    if fixed_length is None:
        return np.dtype(object)
    length = int(fixed_length.attrib["string_length"])
    return np.dtype(f"S{max(length, 1)}")


def _structure_dtype(variable: Element, byte_order: str, struct_offset: str) -> np.dtype[Any]:
    """`struct_offset` lists the offsets of all members but the first, then the size. Without it there are no gaps."""
    members = [member for member in variable if member.tag in VARIABLE_TAGS]
    if not members or not all(map(_is_plain_number, members)):
        raise UnsupportedError(f"a structure that holds more than numbers; {INDEX_DIRECTLY}")
    formats = []
    for member in members:
        shape = tuple(int(dim.attrib["size"]) for dim in member.iterfind("Dim"))
        formats.append((byte_order + NUMBER_TYPES[member.tag], shape))
    fields: Any = {"names": [member.attrib["name"] for member in members], "formats": formats}
    if struct_offset:
        *offsets, size = map(int, struct_offset.split())
        fields |= {"offsets": [0, *offsets], "itemsize": size}
    return np.dtype(fields)


def _is_plain_number(member: Element) -> bool:
    """Return whether a structure's member is a number, or an array of numbers without named dimensions."""
    return member.tag in NUMBER_TYPES and member.find("Dim[@name]") is None


def parse_numbers(texts: Sequence[str], dtype: np.dtype[Any]) -> Array:
    """Return the numbers that the sidecar has printed, as an array of this type."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array([float(text) for text in texts]).astype(dtype)
    integers = [int(text) for text in texts]
    if dtype.itemsize == 1:  # bytes are printed with either sign
        if not all(-128 <= integer <= 255 for integer in integers):
            raise FormatError(f"damaged: the sidecar gives {' '.join(texts)[:40]} as the value of a byte")
        return np.array(integers, np.int16).astype(dtype)
    return np.array(integers, dtype)
