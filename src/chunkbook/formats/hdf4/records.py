"""Number types, Vgroups and Vdata tables, and the data set that is made of them."""

import struct
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from chunkbook.errors import UnsupportedError
from chunkbook.formats.hdf4.elements import TABLE_ROWS, Elements, Key
from chunkbook.model.attrs import from_array, from_chars, until_nul

RawAttrs: TypeAlias = tuple[tuple[str, np.dtype[Any], bytes], ...]
"""Names, types and stored bytes. Unlike values, these can be the key of a cache."""

TEXT = np.dtype("S1")
_TYPES = {
    3: "u1", 4: "S1", 5: "f4", 6: "f8", 20: "i1", 21: "u1", 22: "i2", 23: "u2", 24: "i4", 25: "u4", 26: "i8", 27: "u8",
}  # fmt: skip
_BIG_CLASS, _LITTLE_CLASS = 1, 4
_LITTLE_FLAG = 0x4000


class DataSet(NamedTuple):
    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    number_type: bytes
    attrs: RawAttrs
    data: Key | None
    is_unlimited: bool = False
    """If so, the length of the first dimension follows from that of the data."""
    skip: int = 0
    """Where the values start in their element."""


class Group(NamedTuple):
    name: str
    kind: str
    members: tuple[Key, ...]


class Table(NamedTuple):
    name: str
    kind: str
    rows: int
    row_bytes: int
    types: tuple[int, ...]


def stored_type(record: bytes) -> np.dtype[Any]:
    """From a number type element."""
    _, code, _, machine = record[:4]
    if code in _TYPES and (machine in (_BIG_CLASS, _LITTLE_CLASS) or _TYPES[code][1] == "1"):
        return np.dtype(("<" if machine == _LITTLE_CLASS else ">") + _TYPES[code])
    raise UnsupportedError(f"its HDF4 number type {code}, of machine class {machine}, is not read")


def field_type(code: int) -> np.dtype[Any] | None:
    """None for a type that depends on the machine that wrote it."""
    name = _TYPES.get(code & ~_LITTLE_FLAG)
    return np.dtype(("<" if code & _LITTLE_FLAG else ">") + name) if name else None


def attribute_values(raw: RawAttrs) -> dict[str, Any]:
    return {
        name: from_chars(name, data) if dtype == TEXT else from_array(np.frombuffer(data, dtype))
        for name, dtype, data in raw
    }


def _texts(data: bytes, at: int, count: int) -> list[str]:
    texts = []
    for _ in range(count):
        (length,) = struct.unpack_from(">H", data, at)
        texts.append(until_nul(data[at + 2 : (at := at + 2 + length)]))
    return texts


@lru_cache(4096)
def parse_group(data: bytes) -> Group:
    (count,) = struct.unpack_from(">H", data)
    numbers = struct.unpack_from(f">{2 * count}H", data, 2)
    name, kind = _texts(data, 2 + 4 * count, 2)
    return Group(name, kind, tuple(zip(numbers[:count], numbers[count:], strict=True)))


@lru_cache(4096)
def parse_table(data: bytes) -> Table:
    rows, row_bytes, fields = struct.unpack_from(">IHH", data, 2)
    *_, name, kind = _texts(data, 10 + 8 * fields, fields + 2)
    return Table(name, kind, rows, row_bytes, struct.unpack_from(f">{fields}H", data, 10))


def table_bytes(elements: Elements, ref: int, table: Table) -> bytes:
    size = table.rows * table.row_bytes
    rows: bytes = struct.unpack_from(f"{size}s", elements.read((TABLE_ROWS, ref)))[0] if size else b""
    return rows
