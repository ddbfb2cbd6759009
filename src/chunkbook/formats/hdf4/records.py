"""The records that describe a data set: number types, Vgroups (lists of elements) and Vdata (tables)."""

import struct
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf4.elements import DFTAG_VS, ElementDirectory, ElementKey
from chunkbook.model.attrs import from_array, from_chars, until_nul

RawAttrs: TypeAlias = tuple[tuple[str, np.dtype[Any], bytes], ...]
"""The name, type and stored bytes of each attribute. Unlike their values, these can be the key of a cache."""

CHAR8 = np.dtype("S1")
DFNT_UCHAR8 = 3
_NUMBER_TYPES = {
    3: "u1", 4: "S1", 5: "f4", 6: "f8", 20: "i1", 21: "u1", 22: "i2", 23: "u2", 24: "i4", 25: "u4", 26: "i8", 27: "u8",
}  # fmt: skip
"""NumPy's type for each of HDF4's DFNT codes."""
_BIG_ENDIAN_CLASS = 1
_LITTLE_ENDIAN_CLASS = 4
_DFNT_LITEND = 0x4000


class ScientificDataSet(NamedTuple):
    """An array with attributes: HDF4's counterpart of a netCDF variable."""

    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    number_type: bytes
    """The element that gives its type: a version, a DFNT code, a width and a machine class."""
    attrs: RawAttrs
    data_element: ElementKey | None
    """None if nothing was ever written."""
    is_unlimited: bool = False
    """If so, `shape` starts with 0, and the true length follows from the size of the data."""
    data_start: int = 0
    """The byte of the element at which its values start."""

    @property
    def is_dimension_scale(self) -> bool:
        """Whether it holds the coordinates of its one dimension."""
        return self.dims == (self.name,)


class Vgroup(NamedTuple):
    """A named list of elements."""

    name: str
    class_name: str
    members: tuple[ElementKey, ...]


class Vdata(NamedTuple):
    """The header of a table."""

    name: str
    class_name: str
    row_count: int
    row_bytes: int
    field_types: tuple[int, ...]


def number_type_dtype(record: bytes) -> np.dtype[Any]:
    """Return the type that a number type element describes. Raises UnsupportedError for VAX and Cray numbers."""
    _version, code, _width, machine_class = record[:4]
    if code in _NUMBER_TYPES:
        dtype = np.dtype(_NUMBER_TYPES[code])
        if machine_class == _LITTLE_ENDIAN_CLASS:
            return np.dtype("<" + _NUMBER_TYPES[code])
        if machine_class == _BIG_ENDIAN_CLASS or dtype.itemsize == 1:
            return np.dtype(">" + _NUMBER_TYPES[code])
    raise UnsupportedError(f"its HDF4 number type {code}, of machine class {machine_class}, is not read")


def vdata_field_dtype(code: int) -> np.dtype[Any] | None:
    """Return the type of a table's field, or None if it depends on the machine that wrote it."""
    name = _NUMBER_TYPES.get(code & ~_DFNT_LITEND)
    if name is None:
        return None
    byte_order = "<" if code & _DFNT_LITEND else ">"
    return np.dtype(byte_order + name)


def attribute_values(raw_attrs: RawAttrs) -> dict[str, Any]:
    """Decode the stored bytes of attributes into text and numbers."""
    return {
        name: from_chars(name, data) if dtype == CHAR8 else from_array(np.frombuffer(data, dtype))
        for name, dtype, data in raw_attrs
    }


def _read_strings(data: bytes, offset: int, count: int) -> list[str]:
    """Return `count` consecutive strings, each of which comes after its length."""
    strings = []
    for _ in range(count):
        (length,) = struct.unpack_from(">H", data, offset)
        offset += 2
        if offset + length > len(data):
            raise FormatError("damaged: a name runs past the end of its HDF4 element")
        strings.append(until_nul(data[offset : offset + length]))
        offset += length
    return strings


@lru_cache(4096)
def parse_vgroup(data: bytes) -> Vgroup:
    """Parse a Vgroup: the count of its members, all their tags, all their reference numbers, its name and class."""
    (count,) = struct.unpack_from(">H", data)
    tags = struct.unpack_from(f">{count}H", data, 2)
    refs = struct.unpack_from(f">{count}H", data, 2 + 2 * count)
    name, class_name = _read_strings(data, 2 + 4 * count, 2)
    return Vgroup(name, class_name, tuple(zip(tags, refs, strict=True)))


@lru_cache(4096)
def parse_vdata(data: bytes) -> Vdata:
    """Parse a Vdata header. After its sizes come four numbers and a name for each field, then its name and class."""
    row_count, row_bytes, field_count = struct.unpack_from(">IHH", data, 2)
    field_types = struct.unpack_from(f">{field_count}H", data, 10)
    *_field_names, name, class_name = _read_strings(data, 10 + 8 * field_count, field_count + 2)
    return Vdata(name, class_name, row_count, row_bytes, field_types)


def vdata_rows(elements: ElementDirectory, ref: int, vdata: Vdata) -> bytes:
    """Return the bytes of all rows of the table with this reference number."""
    size = vdata.row_count * vdata.row_bytes
    if not size:
        return b""
    (rows,) = struct.unpack_from(f"{size}s", elements.read((DFTAG_VS, ref)))  # unlike a slice, it fails if short
    return rows
