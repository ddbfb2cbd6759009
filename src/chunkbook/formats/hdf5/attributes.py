"""An object's attributes, as the values that netCDF4 would return.

A few are kept in the object's header ("compact" storage), and many in a fractal heap ("dense" storage).
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from math import prod
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.btrees import read_v2_records
from chunkbook.formats.hdf5.dataspaces import parse_dataspace
from chunkbook.formats.hdf5.datatypes import (
    FIXED_LENGTH_STRING_START,
    is_list_of_references,
    is_space_padded,
    parse_datatype,
)
from chunkbook.formats.hdf5.file import FieldSizes, Hdf5File, decode_name, padded
from chunkbook.formats.hdf5.fractal_heap import read_heap_objects
from chunkbook.formats.hdf5.global_heap import read_sequences
from chunkbook.formats.hdf5.object_headers import (
    IS_SHARED,
    MessageType,
    ObjectHeader,
    read_from_shared_heap,
    read_shared_message,
)
from chunkbook.model.attrs import from_array, from_chars, until_nul

DIMENSION_LIST = "DIMENSION_LIST"
"""The attribute that attaches dimension scales. Its value here is the address of each axis's scale, or 0."""

# The flag of an attribute info message.
_TRACKS_CREATION_ORDER = 0x01

# The flags of an attribute message.
_SHARED_DATATYPE = 0x01
_SHARED_DATASPACE = 0x02

_MESSAGE_PREFIX = struct.Struct("<BBHHH")
"""An attribute message's version and flags, and the sizes of its name, datatype and dataspace."""
_DENSE_RECORD = struct.Struct("<8sBII")
"""A dense attribute's heap ID, flags, creation order, and the hash of its name."""
_SCALAR_DATASPACE = bytes(3)
"""The rank, flags and type that follow the version in the dataspace of a scalar."""


@dataclass(slots=True, eq=False)
class Hdf5Attribute:
    """An attribute's value, or the `problem` that keeps it from having one.

    Equal bytes give the same object, so a tuple of these is a cheap key for a cache.
    """

    name: str
    value: Any = None
    problem: str = ""


class _AttributeMessage(NamedTuple):
    """An attribute that is not decoded yet, because its type, shape or value may be kept elsewhere in the file."""

    name: str
    flags: int
    datatype: bytes
    dataspace: bytes
    data: bytes


# A dimension scale's list of the datasets that use it. It is not needed, and it differs from file to file.
_REFERENCE_LIST = Hdf5Attribute("REFERENCE_LIST")


def read_attributes(file: Hdf5File, header: ObjectHeader) -> tuple[Hdf5Attribute, ...]:
    """Return the attributes of a group or dataset, in the order of their creation where the file knows it."""
    bodies = _compact_bodies(file, header) + _dense_bodies(file, header)
    parsed = map(_cached_parser(file.sizes), bodies)
    return tuple([item if type(item) is Hdf5Attribute else _follow_pointers(file, item) for item in parsed])  # type: ignore[arg-type]


def _compact_bodies(file: Hdf5File, header: ObjectHeader) -> list[bytes]:
    bodies = []
    for message in sorted(header.messages.get(MessageType.ATTRIBUTE, ()), key=attrgetter("creation_order")):
        if message.flags & IS_SHARED:
            bodies.append(read_shared_message(file, MessageType.ATTRIBUTE, message.body))
        else:
            bodies.append(message.body)
    return bodies


def _dense_bodies(file: Hdf5File, header: ObjectHeader) -> list[bytes]:
    if MessageType.ATTRIBUTE_INFO not in header.messages:
        return []
    attribute_info = header.messages[MessageType.ATTRIBUTE_INFO][0].body
    # The addresses follow the version, the flags, and perhaps the highest creation order so far.
    flags = attribute_info[1]
    fields = file.fields(attribute_info, position=4 if flags & _TRACKS_CREATION_ORDER else 2)
    heap_address = fields.address()
    if heap_address is None:
        return []
    heap_ids, shared_ids = file.remembered(_read_dense_ids, fields.required_address())
    bodies = read_heap_objects(file, heap_address, heap_ids)
    for position, heap_id in shared_ids.items():
        bodies.insert(position, read_from_shared_heap(file, MessageType.ATTRIBUTE, heap_id))
    return bodies


def _read_dense_ids(file: Hdf5File, btree_address: int) -> tuple[tuple[bytes, ...], dict[int, bytes]]:
    """Return the IDs of the attributes in the object's own heap, and by position those in the file's shared heap."""
    records, _ = read_v2_records(file, btree_address)
    in_creation_order = sorted(_DENSE_RECORD.iter_unpack(records), key=itemgetter(2))
    heap_ids = []
    shared_ids = {}
    for position, (heap_id, flags, _, _) in enumerate(in_creation_order):
        if flags & IS_SHARED:
            shared_ids[position] = heap_id
        else:
            heap_ids.append(heap_id)
    return tuple(heap_ids), shared_ids


@lru_cache(16)
def _cached_parser(sizes: FieldSizes) -> Callable[[bytes], Hdf5Attribute | _AttributeMessage]:
    """Return `_parse_message` with a cache. It runs for each attribute of each file, so its key is just the bytes."""
    return lru_cache(8192)(partial(_parse_message, sizes))


def _parse_message(sizes: FieldSizes, body: bytes) -> Hdf5Attribute | _AttributeMessage:
    """Decode an attribute as far as its own bytes allow."""
    version, flags, name_size, datatype_size, dataspace_size = _MESSAGE_PREFIX.unpack_from(body)
    if version == 1:
        flags = 0  # the byte is reserved
        name_size = padded(name_size, 8)
        datatype_size = padded(datatype_size, 8)
        dataspace_size = padded(dataspace_size, 8)
    elif version not in (2, 3):
        raise FormatError(f"damaged: HDF5 has no attribute version {version}")
    name_start = 9 if version == 3 else 8  # version 3 adds the name's character set
    datatype_start = name_start + name_size
    dataspace_start = datatype_start + datatype_size
    data_start = dataspace_start + dataspace_size
    name = decode_name(body[name_start:datatype_start].partition(b"\0")[0])
    if name == _REFERENCE_LIST.name:
        return _REFERENCE_LIST

    # A short cut for single strings, since dates and file names are most of what changes from file to file.
    is_string = not flags and body[datatype_start] == FIXED_LENGTH_STRING_START
    if is_string and body[dataspace_start + 1 : dataspace_start + 4] == _SCALAR_DATASPACE:
        string_size = int.from_bytes(body[datatype_start + 4 : datatype_start + 8], "little")
        if data_start + string_size <= len(body):
            data = body[data_start : data_start + string_size]
            if is_space_padded(body[datatype_start + 1]):
                data = data.rstrip(b" ")
            return Hdf5Attribute(name, from_chars(name, data))

    message = _AttributeMessage(
        name,
        flags,
        datatype=body[datatype_start:dataspace_start],
        dataspace=body[dataspace_start:data_start],
        data=body[data_start:],
    )
    return message if flags else _decode(message, sizes)


def _decode(message: _AttributeMessage, sizes: FieldSizes) -> Hdf5Attribute | _AttributeMessage:
    """Return the attribute, or the message as it is if its data only points into the global heap."""
    name = message.name
    if name == DIMENSION_LIST:
        return message
    try:
        datatype = parse_datatype(message.datatype, sizes)
    except UnsupportedError as error:
        return Hdf5Attribute(name, problem=str(error))
    if datatype.value.base.kind == "O":
        return message
    if datatype.value.hasobject:
        return Hdf5Attribute(name, problem="a compound with variable-length text has no attribute form")

    data = _data_without_padding(message, datatype.stored.itemsize, sizes)
    dtype = datatype.stored.base
    if dtype.kind != "S":
        return Hdf5Attribute(name, from_array(np.frombuffer(data, dtype)))
    width = dtype.itemsize
    padding = b" " if datatype.is_space_padded else b""
    if len(data) <= width:
        return Hdf5Attribute(name, from_chars(name, data.rstrip(padding)))
    strings = [data[start : start + width].rstrip(padding) for start in range(0, len(data), width)]
    return Hdf5Attribute(name, list(map(until_nul, strings)))


def _follow_pointers(file: Hdf5File, message: _AttributeMessage) -> Hdf5Attribute:
    """Finish decoding an attribute, by fetching what it points to."""
    if message.flags:
        decoded = _decode(_with_shared_parts(file, message), file.sizes)
        if isinstance(decoded, Hdf5Attribute):
            return decoded
        message = decoded
    if message.name == DIMENSION_LIST:
        return Hdf5Attribute(DIMENSION_LIST, _read_scale_addresses(file, message))
    item_size = parse_datatype(message.datatype, file.sizes).stored.itemsize
    sequences = read_sequences(file, _data_without_padding(message, item_size, file.sizes), item_size=1)
    return _text_attribute(message.name, tuple(map(until_nul, sequences)))


def _with_shared_parts(file: Hdf5File, message: _AttributeMessage) -> _AttributeMessage:
    if message.flags & _SHARED_DATATYPE:
        message = message._replace(datatype=read_shared_message(file, MessageType.DATATYPE, message.datatype))
    if message.flags & _SHARED_DATASPACE:
        message = message._replace(dataspace=read_shared_message(file, MessageType.DATASPACE, message.dataspace))
    return message


def _read_scale_addresses(file: Hdf5File, message: _AttributeMessage) -> tuple[int, ...]:
    if not is_list_of_references(message.datatype):
        return ()
    address_size = file.sizes.address
    pointers = _data_without_padding(message, 8 + address_size, file.sizes)
    scales_of_axes = read_sequences(file, pointers, address_size)
    # Of several scales on one axis, netCDF takes the last.
    return tuple([int.from_bytes(scales[-address_size:], "little") for scales in scales_of_axes])


@lru_cache(1024)
def _text_attribute(name: str, strings: tuple[str, ...]) -> Hdf5Attribute:
    """Return one object for equal text, wherever in its heap each file keeps that text."""
    if len(strings) > 1:
        return Hdf5Attribute(name, list(strings))
    return Hdf5Attribute(name, strings[0] if strings else "")


def _data_without_padding(message: _AttributeMessage, item_size: int, sizes: FieldSizes) -> bytes:
    dataspace = parse_dataspace(message.dataspace, sizes)
    size = 0 if dataspace is None else prod(dataspace.shape) * item_size
    if size > len(message.data):
        raise FormatError(f"damaged: the attribute {message.name!r} is shorter than its shape")
    return message.data[:size]
