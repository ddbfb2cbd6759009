"""Attributes, compact and dense, as the values that netCDF4 would return."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.btrees import v2_records
from chunkbook.formats.hdf5.datatypes import parse_dataspace, parse_datatype
from chunkbook.formats.hdf5.file import File, Sizes
from chunkbook.formats.hdf5.fractal import heap_objects
from chunkbook.formats.hdf5.heaps import read_sequences
from chunkbook.formats.hdf5.objects import SHARED, Kind, ObjectHeader, shared_body
from chunkbook.model.attrs import from_array, from_chars, until_nul

SCALES = "DIMENSION_LIST"
"""Its value is the address of each axis's dimension scale, or 0."""

_FIXED_STRING, _SCALAR = 0x13, bytes(3)


@dataclass(slots=True, eq=False)
class Attribute:
    """Equal bytes give the same object, so a tuple of them is a cheap key."""

    name: str
    value: Any = None
    problem: str = ""


class _Parts(NamedTuple):
    """An attribute whose type, shape or value is kept elsewhere in the file."""

    name: str
    flags: int
    datatype: bytes
    dataspace: bytes
    data: bytes


def read_attributes(file: File, header: ObjectHeader) -> tuple[Attribute, ...]:
    """In the order of their creation, where the file knows it."""
    messages = sorted(header.messages.get(Kind.ATTRIBUTE, ()), key=attrgetter("order"))
    bodies = [shared_body(file, Kind.ATTRIBUTE, m.body) if m.flags & SHARED else m.body for m in messages]
    for message in header.messages.get(Kind.ATTRIBUTE_INFO, ()):
        info = file.fields(message.body, 4 if message.body[1] & 1 else 2)
        if (heap := info.address()) is not None:
            bodies += _dense_bodies(file, heap, info.needed_address())
    parsed = map(_parser(file.sizes), bodies)
    return tuple([item if type(item) is Attribute else _complete(file, item) for item in parsed])  # type: ignore[arg-type]


def _dense_bodies(file: File, heap: int, tree: int) -> list[bytes]:
    own, shared = file.remembered(_dense_ids, tree)
    bodies = heap_objects(file, heap, own)
    for position, id_ in shared:
        bodies.insert(position, shared_body(file, Kind.ATTRIBUTE, b"\x03\x01" + id_))
    return bodies


def _dense_ids(file: File, tree: int) -> tuple[tuple[bytes, ...], list[tuple[int, bytes]]]:
    """The heap IDs of the object's own attributes, and the positions and IDs of shared ones."""
    records = sorted(struct.iter_unpack("<8sBII", v2_records(file, tree)[0]), key=lambda record: record[2])
    own = tuple([id_ for id_, flags, _, _ in records if not flags & SHARED])
    return own, [(position, id_) for position, (id_, flags, _, _) in enumerate(records) if flags & SHARED]


@lru_cache(16)
def _parser(sizes: Sizes) -> Callable[[bytes], Attribute | _Parts]:
    return lru_cache(8192)(partial(_parse, sizes))


def _parse(sizes: Sizes, body: bytes) -> Attribute | _Parts:
    version, flags, name_size, type_size, space_size = struct.unpack_from("<BBHHH", body)
    if not 1 <= version <= 3:
        raise FormatError(f"damaged: HDF5 has no attribute version {version}")
    pad = 7 if version == 1 else 0
    name_at = 9 if version == 3 else 8
    type_at = name_at + (name_size + pad & ~pad)
    space_at = type_at + (type_size + pad & ~pad)
    data_at = space_at + (space_size + pad & ~pad)
    name = body[name_at:type_at].partition(b"\0")[0].decode(errors="backslashreplace")
    if name == "REFERENCE_LIST":  # the back-links of a dimension scale
        return _constant(name, None)
    if not flags and body[type_at] == _FIXED_STRING and body[space_at + 1 : space_at + 4] == _SCALAR:
        # Dates and file names: most of what changes from file to file.
        end = data_at + int.from_bytes(body[type_at + 4 : type_at + 8], "little")
        if end <= len(body):
            return Attribute(name, from_chars(name, body[data_at:end]))
    parts = _Parts(name, 0 if pad else flags, body[type_at:space_at], body[space_at:data_at], body[data_at:])
    return parts if parts.flags else _decode(parts, sizes)


def _decode(parts: _Parts, sizes: Sizes) -> Attribute | _Parts:
    name = parts.name
    if name == SCALES:
        return parts
    try:
        datatype = parse_datatype(parts.datatype, sizes)
    except UnsupportedError as error:
        return Attribute(name, problem=str(error))
    if datatype.value.base.kind == "O":
        return parts
    if datatype.value.hasobject:
        return Attribute(name, problem="a compound with variable-length text has no attribute form")
    data, item = _data(parts, datatype.stored.itemsize, sizes), datatype.stored.base
    if item.kind != "S":
        return Attribute(name, from_array(np.frombuffer(data, item)))
    if len(data) <= item.itemsize:
        return Attribute(name, from_chars(name, data))
    return Attribute(name, [until_nul(data[at : at + item.itemsize]) for at in range(0, len(data), item.itemsize)])


def _complete(file: File, parts: _Parts) -> Attribute:
    """Fetch what an attribute points to."""
    if parts.flags & 1:
        parts = parts._replace(datatype=shared_body(file, Kind.DATATYPE, parts.datatype))
    if parts.flags & 2:
        parts = parts._replace(dataspace=shared_body(file, Kind.DATASPACE, parts.dataspace))
    if parts.flags and isinstance(decoded := _decode(parts, file.sizes), Attribute):
        return decoded
    width = file.sizes.address
    if parts.name != SCALES:
        pointers = _data(parts, parse_datatype(parts.datatype, file.sizes).stored.itemsize, file.sizes)
        return _constant(parts.name, tuple([until_nul(data) for data in read_sequences(file, pointers, 1)]))
    if parts.datatype[0] & 15 != 9 or parts.datatype[8] != 0x17:  # not lists of object references
        return Attribute(SCALES, ())
    scales = read_sequences(file, _data(parts, 8 + width, file.sizes), width)
    # Of several scales on one axis, netCDF takes the last.
    return Attribute(SCALES, tuple([int.from_bytes(data[-width:], "little") for data in scales]))


@lru_cache(1024)
def _constant(name: str, strings: tuple[str, ...] | None) -> Attribute:
    if strings is None:
        return Attribute(name)
    return Attribute(name, list(strings) if len(strings) > 1 else "".join(strings))


def _data(parts: _Parts, item_size: int, sizes: Sizes) -> bytes:
    space = parse_dataspace(parts.dataspace, sizes)
    size = 0 if space is None else prod(space.shape) * item_size
    if size > len(parts.data):
        raise FormatError(f"damaged: the attribute {parts.name!r} is shorter than its shape")
    return parts.data[:size]
