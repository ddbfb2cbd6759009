"""The XML of a multidimensional VRT, as plain values."""

from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.importers.vrt.elements import integers, only, parse_xml
from chunkbook.importers.vrt.references import Reference, read_reference
from chunkbook.model import paths
from chunkbook.model.attrs import Array, from_array

MAX_HELD = 1 << 25

_TYPES = {
    "Byte": "u1", "UInt8": "u1", "Int8": "i1", "UInt16": "u2", "Int16": "i2", "UInt32": "u4", "Int32": "i4",
    "UInt64": "u8", "Int64": "i8", "Float16": "f2", "Float32": "f4", "Float64": "f8", "CFloat32": "c8",
    "CFloat64": "c16", "CInt16": "c8", "CInt32": "c16", "String": "O",
}  # fmt: skip
_INLINE = ("RegularlySpacedValues", "ConstantValue", "InlineValues", "InlineValuesWithValueElement")
_OF_AN_ARRAY = (
    "DataType", "Dimension", "DimensionRef", "BlockSize", "SRS", "Unit", "NoDataValue", "Offset", "Scale",
    "Attribute", "Source", *_INLINE,
)  # fmt: skip


class Block(NamedTuple):
    """Values that the VRT holds itself."""

    at: tuple[int, ...]
    values: Array
    tolerance: float = 0
    """How far GDAL lets a coordinate stray from a regular spacing."""

    @property
    def is_constant(self) -> bool:
        return not any(self.values.strides) and self.values.dtype.kind != "O"


class VrtArray(NamedTuple):
    path: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    """None takes the sources'."""
    attrs: dict[str, Any]
    srs: str = ""


@dataclass(slots=True)
class Document:
    location: str
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """Each dimension's indexing variable."""
    arrays: dict[str, VrtArray] = field(default_factory=dict)
    contents: dict[str, list[Reference | Block]] = field(default_factory=dict)
    """Of each array. Later ones cover earlier ones."""


def parse(location: str, data: bytes) -> Document:
    root = parse_xml(data)
    if root.find("Group") is None:
        raise FormatError("a VRT of raster bands is not supported, only a multidimensional one; give its files instead")
    document = Document(location)
    _add_group(document, only(root, "Group")[0], "/")
    return document


def _name(element: Element) -> str:
    if not (name := element.get("name", "")) or "/" in name:
        raise FormatError(f"damaged: a <{element.tag}> has the name {name!r}")
    return name


def _add_group(document: Document, element: Element, path: str) -> None:
    document.groups[path] = _attributes(only(element, "Dimension", "Attribute", "Array", "Group"))
    for child in element.findall("Dimension"):
        _add_dimension(document, child, path)
    for child in element.findall("Group"):
        _add_group(document, child, paths.join(path, _name(child)))
    for child in element.findall("Array"):
        _add_array(document, only(child, *_OF_AN_ARRAY), path)


def _add_dimension(document: Document, element: Element, group: str) -> str:
    dim, size = paths.join(group, _name(element)), int(element.attrib["size"])
    if not 0 < size < 2**40 or document.sizes.setdefault(dim, size) != size:
        raise FormatError(f"damaged: its dimension {paths.shown(dim)!r} has the size {size}")
    if label := element.get("indexingVariable"):
        document.labels[dim] = label if label.startswith("/") else paths.join(group, label)
    return dim


def _add_array(document: Document, element: Element, group: str) -> None:
    path, dtype, dims = paths.join(group, _name(element)), _type(element), []
    for child in element:
        if child.tag == "Dimension":
            dims.append(_add_dimension(document, child, group))
        elif child.tag == "DimensionRef":
            if not (dim := paths.resolve(child.attrib["ref"], group, document.sizes)):
                raise FormatError(f"damaged: it has no dimension {child.attrib['ref']!r}")
            dims.append(dim)
    attrs, shape = _attributes(element), tuple(document.sizes[dim] for dim in dims)
    if unit := element.findtext("Unit"):
        attrs["units"] = unit
    for tag, name in (("Scale", "scale_factor"), ("Offset", "add_offset"), ("NoDataValue", "_FillValue")):
        if given := element.findtext(tag, "").strip():
            attrs[name] = _numbers([given], dtype if tag == "NoDataValue" else np.dtype(float), strict=False)[0]
    document.arrays[path] = VrtArray(path, tuple(dims), shape, dtype, attrs, element.findtext("SRS", "").strip())
    document.contents[path] = [
        _block(child, shape, dtype) if child.tag in _INLINE else read_reference(child, document.location)
        for child in element
        if child.tag in (*_INLINE, "Source")
    ]


def _type(element: Element) -> np.dtype[Any]:
    if (name := element.findtext("DataType", "").strip()) not in _TYPES:
        raise FormatError(f"the DataType {name!r} of {element.get('name')!r} is not supported")
    return np.dtype(_TYPES[name])


def _numbers(words: list[str], dtype: np.dtype[Any], strict: bool = True) -> Array:
    """Unless `strict`, what the type cannot hold comes as float64."""
    if dtype.kind == "O":
        return np.array(words, object)
    if dtype.kind not in "iu":
        with np.errstate(over="ignore"):
            return np.array(list(map(float, words))).astype(dtype)
    numbers = [int(word) if word.strip().lstrip("+-").isdigit() else float(word) for word in words]
    if all(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max and number % 1 == 0 for number in numbers):
        return np.array(numbers, dtype)
    if strict:
        raise FormatError(f"it has values that their type {dtype} cannot hold")
    return np.array(numbers, float)


def _attributes(element: Element) -> dict[str, Any]:
    attrs = {}
    for child in element.findall("Attribute"):
        words, dtype = [value.text or "" for value in child.findall("Value")], _type(child)
        strings = words if len(words) > 1 else "".join(words)
        attrs[child.attrib["name"]] = strings if dtype.kind == "O" else from_array(_numbers(words, dtype, strict=False))
    return attrs


def _block(element: Element, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Block:
    if prod(shape) > MAX_HELD and element.tag != "ConstantValue":
        raise FormatError(f"<{element.tag}> is not supported in an array of more than {MAX_HELD:,} cells")
    if element.tag == "RegularlySpacedValues":
        (length,), start, step = shape, float(element.attrib["start"]), float(element.attrib["increment"])
        values = start + step * np.arange(length)
        return Block((0,), (values.round() if dtype.kind in "iu" else values).astype(dtype), abs(step) / 100)
    at = (integers(element, "offset") or (0,) * len(shape)) if shape else ()
    room = tuple(size - first for size, first in zip(shape, at, strict=True))
    count = (integers(element, "count") or room) if shape else ()
    if not all(first >= 0 and 0 < n <= most for first, n, most in zip(at, count, room, strict=True)):
        raise FormatError(f"damaged: its <{element.tag}> lie outside their array")
    if element.tag == "ConstantValue":
        return Block(at, np.broadcast_to(_numbers([element.text or ""], dtype).reshape(()), count))
    if element.tag == "InlineValues":
        words = (element.text or "").replace(",", " ").split()
    else:
        words = [value.text or "" for value in element]
    return Block(at, _numbers(words, dtype).reshape(count))
