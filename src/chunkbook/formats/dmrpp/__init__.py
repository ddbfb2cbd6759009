"""DMR++: OPeNDAP's XML index of an HDF5 or HDF4 file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.dmrpp import types
from chunkbook.formats.dmrpp.address import data_location
from chunkbook.formats.dmrpp.checking import checked
from chunkbook.formats.dmrpp.chunks import DIRECTLY, locate, references
from chunkbook.formats.dmrpp.inline import inline_values
from chunkbook.formats.hdf4.calibration import Custom, calibrated, find_custom
from chunkbook.formats.hdf4.conventions import decodable
from chunkbook.model import paths
from chunkbook.model.attrs import Array, text
from chunkbook.model.index import Enum, FileIndex, Header, Storage
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.limits import check_shape
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource

_SIGNATURE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!(--.*?--|DOCTYPE.*?)>\s*)?<(\w+:)?Dataset\s", re.DOTALL
)
_DIMENSION_ONLY = "This is a netCDF dimension but not a netCDF variable"
_HEAP_POINTER_BYTES = 16

Axes = tuple[tuple[str, int], ...]


def recognise(source: ByteSource) -> bool:
    return _SIGNATURE.match(source.head) is not None and b"dmrpp" in source.head


def parse(source: ByteSource) -> FileIndex:
    document = _Document(_read_xml(source.read(0, source.size)))
    headers, storage, values, unsupported = {}, dict[str, Storage](), {}, {}
    for group, element in document.groups.items():
        for variable in element:
            name = types.values_of(found) if (found := variable.find("Attribute[@name='NAME']")) is not None else ()
            if variable.tag not in types.VARIABLES or "".join(name).startswith(_DIMENSION_ONLY):
                continue
            path = paths.join(group, _name(variable).removeprefix("_nc4_non_coord_"))
            if path in headers:
                raise FormatError(f"damaged: it lists {path[1:]!r} twice")
            try:
                headers[path], storage[path], held, doubt = document.read(variable, group)
            except UnsupportedError as error:
                unsupported[path] = str(error)
                continue
            if held is not None:
                values[path] = held
            # What is only declared costs the sidecar a few bytes, however large.
            source.spend(sum(array.nbytes for array in (held, storage[path]) if isinstance(array, np.ndarray)))
            if doubt:
                unsupported[f"{path}@scale_factor"] = doubt
    groups = {path: types.to_attrs(types.stated_attributes(document.groups[path])) for path in sorted(document.groups)}
    index = FileIndex(groups, headers, storage, values, unsupported, data_location(document.href, source.location))
    return index if source.is_remote or locations.is_url(index.data_file) else checked(index)


def _read_xml(data: bytes) -> Element:
    """Without namespaces, which writers spell in several ways."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root: Element = ElementTree.fromstring(data)
    except DefusedXmlException as error:
        raise FormatError("it declares XML entities, which are never expanded") from error
    except ParseError as error:
        raise FormatError(f"truncated or damaged: the DMR++ is not XML ({error})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    root.attrib = {name.rpartition("}")[2]: value for name, value in root.attrib.items()}
    return root


def _name(element: Element) -> str:
    if not (name := element.get("name", "").replace("/", "_")):
        raise FormatError(f"damaged: a {element.tag} in it has no name")
    return name


def _children_first(group: Element, path: str) -> Iterator[tuple[str, Element]]:
    """The order in which netCDF numbers phony dimensions."""
    for child in group.iterfind("Group"):
        yield from _children_first(child, paths.join(path, _name(child)))
    yield path, group


class _Document:
    """What the variables of one sidecar share."""

    def __init__(self, root: Element) -> None:
        self.groups = dict(_children_first(root, "/"))
        self._sizes = {path: int(dim.attrib["size"]) for path, dim in self._declared("Dimension").items()}
        self._enums = self._declared("Enumeration")
        self._is_ordered = "version" in root.attrib
        self._stated = root.get("href", "")
        used = {item.get("href", self._stated) for tag in ("chunk", "block") for item in root.iter(tag)}
        self.href = used.pop() if len(used) == 1 else self._stated
        marks = root.iterfind("Attribute[@name='DODS_EXTRA']/Attribute[@name='Unlimited_Dimension']")
        self._unlimited = tuple(paths.absolute(name) for mark in marks for name in types.values_of(mark))
        is_hdf4 = root.find(".//Attribute[@name='dmr_sds_ref']") is not None
        self._custom = find_custom(types.to_attrs(types.stated_attributes(root))) if is_hdf4 else None

    def _declared(self, tag: str) -> dict[str, Element]:
        return {paths.join(p, _name(item)): item for p, group in self.groups.items() for item in group.iterfind(tag)}

    def read(self, variable: Element, group: str) -> tuple[Header, Storage, Array | None, str]:
        """The last is why its values are left unscaled, if they are."""
        axes, stated = self._axes(variable, group), types.stated_attributes(variable)
        shape, (dtype, enum) = tuple(length for _, length in axes), self._type(variable, group)
        check_shape(shape, dtype.itemsize)
        if any(item.get("href", self._stated) != self.href for item in references(variable)):
            raise UnsupportedError("its data is in another file than the rest; index that file")
        if (values := inline_values(variable, shape, dtype)) is not None:
            layout, storage = Layout(dtype), None
        else:
            dtype = _stored_text(variable, shape) if dtype.hasobject else dtype
            check_shape(shape, dtype.itemsize)
            layout, storage = locate(variable, shape, dtype, types.to_attrs(stated), self._is_ordered)
        header, doubt = _header(group, axes, layout, stated, enum, self._unlimited, self._custom)
        return header, storage, values, doubt

    def _axes(self, variable: Element, group: str) -> Axes:
        """As in netCDF, an unnamed axis takes a dimension of its length in its group, or starts a new one."""
        dims = variable.findall("Dim")
        names = [re.sub(r"\\(.)", r"\1", dim.get("name", "")) for dim in dims]
        found = [paths.resolve(name, group, self._sizes) if name else None for name in names]
        for axis, (dim, name) in enumerate(zip(dims, names, strict=True)):
            if found[axis] is None:
                if "size" not in dim.attrib:
                    raise FormatError(f"damaged: it does not declare the dimension {name!r}")
                size = int(dim.attrib["size"])
                alike = (p for p, n in self._sizes.items() if n == size and paths.parent(p) == group and p not in found)
                new = paths.join(group, paths.leaf(name) or f"phony_dim_{len(self._sizes)}")
                found[axis] = path = new if name else next(alike, new)
                self._sizes.setdefault(path, size)
        axes = tuple((path, self._sizes[path]) for path in found if path)
        if len(axes) > 32 or any(size < 0 for _, size in axes) or prod(size or 1 for _, size in axes) >> 56:
            raise FormatError(f"damaged: {variable.get('name')!r} has an impossible shape")
        return axes

    def _type(self, variable: Element, group: str) -> tuple[np.dtype[Any], Enum]:
        settings = found.attrib if (found := variable.find("chunks")) is not None else {}
        if (order := {"LE": "<", "BE": ">"}.get(settings.get("byteOrder") or "LE")) is None:
            raise FormatError(f"damaged: there is no byte order {settings['byteOrder']!r}")
        if variable.tag in types.NUMBERS:
            return np.dtype(order + types.NUMBERS[variable.tag]), ()
        if variable.tag == "Enum":
            enum = self._enums[paths.resolve(variable.attrib["enum"], group, self._enums) or variable.attrib["enum"]]
            members = tuple((item.attrib["name"], int(item.attrib["value"])) for item in enum.iterfind("EnumConst"))
            return np.dtype(order + types.NUMBERS[enum.get("basetype", "Int32")]), members
        if variable.tag == "Structure":
            return types.structure_type(variable, order, settings.get("structOffset", "")), ()
        if variable.tag == "Char":
            return np.dtype("S1"), ()
        if variable.tag not in types.TEXTS:
            raise UnsupportedError(f"a DAP {variable.tag} has no array form")
        fixed = variable.find("FixedLengthStringArray")
        return np.dtype(object if fixed is None else f"S{max(int(fixed.attrib['string_length']), 1)}"), ()


def _stored_text(variable: Element, shape: tuple[int, ...]) -> np.dtype[Any]:
    """Of strings whose length is not stated. Those of variable length are only pointers in the data file."""
    listed, chunks = references(variable), variable.find("chunks")
    settings = {} if chunks is None else chunks.attrib
    if (
        len(listed) == 1
        and "compressionType" not in settings
        and "variable-length" not in settings.get("fillValue", "")
    ):
        size = int(listed[0].attrib["nBytes"])
        if size == prod(shape) or (not shape and size > 0 and (size != _HEAP_POINTER_BYTES or "fillValue" in settings)):
            return np.dtype(f"S{1 if shape else size}")
    raise UnsupportedError(f"the sidecar does not hold its strings, or say how long they are{DIRECTLY}")


@lru_cache(4096)
def _header(
    group: str,
    axes: Axes,
    layout: Layout,
    stated: types.Stated,
    enum: Enum,
    unlimited: tuple[str, ...],
    custom: Custom | None,
) -> tuple[Header, str]:
    attrs, dims = types.to_attrs(stated), tuple(path for path, _ in axes)
    doubt = ""
    if custom and "orig_scale_factor" not in attrs:  # which OPeNDAP adds where it has restated the scale itself
        attrs, doubt = calibrated(decodable(attrs, layout.dtype), custom)
    if layout.dtype.kind == "S" and isinstance(attrs.get("_FillValue"), str):
        attrs["_FillValue"] = attrs["_FillValue"].encode()
    if "/" in text(attrs, "coordinates"):  # the writer adds paths, which xarray does not follow
        names = attrs["coordinates"].split()
        attrs["coordinates"] = " ".join(paths.leaf(n) if n == paths.join(group, paths.leaf(n)) else n for n in names)
    layout = replace(layout, packing=Packing(attrs))
    shape = tuple(size for _, size in axes)
    return Header(
        dims, shape, layout, attrs, enum=enum, unlimited=tuple(dim for dim in dims if dim in unlimited)
    ), doubt
