"""The XML of a multidimensional VRT, as plain values."""

import os
import re
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import fromstring

from chunkbook.errors import FormatError
from chunkbook.interop.imports.vrt.windows import Slab, Step
from chunkbook.model import paths
from chunkbook.model.attrs import Array, from_array
from chunkbook.storage import locations
from chunkbook.storage.bytesource import referred_source

MOST_HELD = 1 << 25

_TYPES = {
    "Byte": "u1", "UInt8": "u1", "Int8": "i1", "UInt16": "u2", "Int16": "i2", "UInt32": "u4", "Int32": "i4",
    "UInt64": "u8", "Int64": "i8", "Float16": "f2", "Float32": "f4", "Float64": "f8", "CFloat32": "c8",
    "CFloat64": "c16", "CInt16": "c8", "CInt32": "c16", "String": "O",
}  # fmt: skip
_SCHEMES = {"/vsicurl/": "", "/vsis3/": "s3://", "/vsigs/": "gs://", "/vsiaz/": "az://"}
_INLINE = ("RegularlySpacedValues", "ConstantValue", "InlineValues", "InlineValuesWithValueElement")
_OF_AN_ARRAY = (
    "DataType", "Dimension", "DimensionRef", "BlockSize", "SRS", "Unit", "NoDataValue", "Offset", "Scale",
    "Attribute", "Source", *_INLINE,
)  # fmt: skip
_OF_A_SOURCE = (
    "SourceFilename", "SourceArray", "SourceBand", "SourceTranspose", "SourceView", "SourceSlab", "DestSlab",
)  # fmt: skip


class Reference(NamedTuple):
    """A Source element."""

    location: str
    array: str | int
    """A path, or the number of a band."""
    steps: tuple[Step, ...] = ()
    is_unscaled: bool = False
    slab: Slab | None = None


class Block(NamedTuple):
    """Values that the VRT holds itself."""

    at: tuple[int, ...]
    values: Array
    tolerance: float = 0
    """How far GDAL lets a coordinate stray from a regular spacing."""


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
    root = _xml(data)
    if root.find("Group") is None:
        raise FormatError("a VRT of raster bands is not supported, only a multidimensional one; give its files instead")
    document = Document(location)
    _add_group(document, _only(root, "Group")[0], "/")
    return document


def _xml(data: bytes | str) -> Element:
    try:
        return fromstring(data)
    except ParseError as error:
        raise FormatError(f"damaged: its XML cannot be parsed ({error})") from error


def _only(element: Element, *tags: str) -> Element:
    for child in element:
        if child.tag not in tags:
            raise FormatError(f"<{child.tag}> in <{element.tag}> is not supported; write it out with gdal mdim convert")
    return element


def _name(element: Element) -> str:
    if not (name := element.get("name", "")) or "/" in name:
        raise FormatError(f"damaged: a <{element.tag}> has the name {name!r}")
    return name


def _add_group(document: Document, element: Element, path: str) -> None:
    document.groups[path] = _attributes(_only(element, "Dimension", "Attribute", "Array", "Group"))
    for child in element.findall("Dimension"):
        _add_dimension(document, child, path)
    for child in element.findall("Group"):
        _add_group(document, child, paths.join(path, _name(child)))
    for child in element.findall("Array"):
        _add_array(document, _only(child, *_OF_AN_ARRAY), path)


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
        _block(child, shape, dtype) if child.tag in _INLINE else _reference(child, document.location)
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


def _integers(element: Element | None, name: str) -> tuple[int, ...]:
    return tuple(map(int, ("" if element is None else element.get(name, "")).replace(",", " ").split()))


def _block(element: Element, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Block:
    if prod(shape) > MOST_HELD:
        raise FormatError(f"<{element.tag}> is not supported in an array of more than {MOST_HELD:,} cells")
    if element.tag == "RegularlySpacedValues":
        (length,), start, step = shape, float(element.attrib["start"]), float(element.attrib["increment"])
        values = start + step * np.arange(length)
        return Block((0,), (values.round() if dtype.kind in "iu" else values).astype(dtype), abs(step) / 100)
    at = (_integers(element, "offset") or (0,) * len(shape)) if shape else ()
    room = tuple(size - first for size, first in zip(shape, at, strict=True))
    count = (_integers(element, "count") or room) if shape else ()
    if not all(first >= 0 and 0 < n <= most for first, n, most in zip(at, count, room, strict=True)):
        raise FormatError(f"damaged: its <{element.tag}> lie outside their array")
    if element.tag == "ConstantValue":
        return Block(at, np.broadcast_to(_numbers([element.text or ""], dtype).reshape(()), count))
    if element.tag == "InlineValues":
        words = (element.text or "").replace(",", " ").split()
    else:
        words = [value.text or "" for value in element]
    return Block(at, _numbers(words, dtype).reshape(count))


def _reference(element: Element, vrt: str) -> Reference:
    reference = _named_array(_only(element, *_OF_A_SOURCE), vrt)
    steps = list(reference.steps)
    if order := element.findtext("SourceTranspose"):
        steps.append(tuple(map(int, order.split(","))))
    if view := element.findtext("SourceView"):
        steps.append(view)
    offset, count, step = (_integers(element.find("SourceSlab"), name) for name in ("offset", "count", "step"))
    slab = Slab(offset, count, step, _integers(element.find("DestSlab"), "offset"))
    return reference._replace(steps=tuple(steps), slab=slab)


def _named_array(element: Element, vrt: str) -> Reference:
    name, band = element.findtext("SourceFilename", "").strip(), element.findtext("SourceBand")
    if band and name.startswith("<VRTDataset"):
        return _derived_band(_xml(name), int(band), vrt)
    flags = {key.lower(): value for child in element.findall("SourceFilename") for key, value in child.items()}
    location = _location(name, flags.get("relativetovrt", "0") != "0", vrt)
    return Reference(location, int(band) if band else paths.absolute(element.findtext("SourceArray", "").strip()))


def _derived_band(dataset: Element, band: int, vrt: str) -> Reference:
    """A VRT within the VRT, whose band shows an array through some steps."""
    (element,) = [child for n, child in enumerate(_only(dataset, "VRTRasterBand"), 1) if n == band]
    (source,) = _only(element, "ArraySource", "NoDataValue").findall("ArraySource")
    (array,) = _only(source, "DerivedArray", "SingleSourceArray")
    if array.tag == "SingleSourceArray":
        return _named_array(array, vrt)
    first, *rest = _only(array, "SingleSourceArray", "Step")
    steps = [step for wrapper in rest for step in _only(wrapper, "View", "Transpose", "GetUnscaled")]
    cuts = [s.attrib["expr"] if s.tag == "View" else _integers(s, "newOrder") for s in steps if s.tag != "GetUnscaled"]
    return _named_array(first, vrt)._replace(steps=tuple(cuts), is_unscaled=len(cuts) < len(steps))


def _location(name: str, is_relative: bool, vrt: str) -> str:
    name = re.sub(r'^(?:ZARR|NETCDF|HDF5):"([^"]*)"$', r"\1", name)
    for prefix, scheme in _SCHEMES.items():
        if name.startswith(prefix):
            name = scheme + name.removeprefix(prefix)
    if not name or re.match(r"/vsi|vrt://|<|\w\w+:(?!//)", name):
        raise FormatError(f"the source {name[:100]!r} is not supported; name a file or URL, and its SourceArray")
    location = locations.resolve(vrt, name) if is_relative or locations.is_url(name) else os.path.abspath(name)
    if locations.is_url(location) or locations.is_url(vrt):
        referred_source(location, vrt)  # which refuses credentials, and local files named from a URL
    return location
