"""Object headers, versions 1 and 2, and the messages that objects share."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import File, checked, first_visit
from chunkbook.formats.hdf5.fractal import heap_objects

SHARED = 0b10


class Kind:
    """Message types."""

    DATASPACE, LINK_INFO, DATATYPE, OLD_FILL, FILL, LINK, EXTERNAL, LAYOUT = range(1, 9)
    FILTERS, ATTRIBUTE, SHARED_TABLE, CONTINUATION, SYMBOL_TABLE = 11, 12, 15, 16, 17
    DRIVER, ATTRIBUTE_INFO = 20, 21


class Message(NamedTuple):
    body: bytes
    flags: int
    address: int
    order: int
    """Its creation order, where that is tracked."""


@dataclass(frozen=True, slots=True, eq=False)
class ObjectHeader:
    address: int
    messages: dict[int, list[Message]]


_V1 = struct.Struct("<HHBxH")
_V2, _V2_ORDERED = struct.Struct("<BHB"), struct.Struct("<BHBH")


def read_header(file: File, address: int) -> ObjectHeader:
    lead = file.read(address, 6)
    modern = lead.startswith(b"OHDR\x02")
    if modern:
        flags = lead[5]
        width = 1 << (flags & 3)
        at = 6 + (16 if flags & 0x20 else 0) + (4 if flags & 0x10 else 0) + width
        size = int.from_bytes(file.read(address + at - width, width), "little")
        blocks = [(address, checked(file.read(address, at + size + 4), b"OHDR"), at)]
        prefix = _V2_ORDERED if flags & 4 else _V2
    elif lead[0] == 1:
        size = int.from_bytes(file.read(address + 8, 4), "little")
        blocks, prefix = [(address + 16, file.read(address + 16, size), 0)], _V1
    else:
        raise FormatError(f"damaged: expected an HDF5 object header at address {address:,}")

    messages: dict[int, list[Message]] = {}
    seen = {address}
    unpack, step, ordered = prefix.unpack_from, prefix.size, prefix is _V2_ORDERED
    for start, data, at in blocks:  # grows as continuations are found
        end = len(data)
        while at + step <= end:
            fields = unpack(data, at)
            kind, first = fields[0], at + step
            at = first + fields[1]
            if at > end:
                raise FormatError(f"damaged: a message overruns the HDF5 object header at {address:,}")
            if kind == Kind.CONTINUATION:
                pointer = file.fields(data, first)
                where, length = pointer.needed_address(), pointer.length()
                first_visit(seen, [where])
                more = file.read(where, length)
                blocks.append((where, checked(more, b"OCHK"), 4) if modern else (where, more, 0))
            elif kind:
                message = Message(data[first:at], fields[2], start + first, fields[3] if ordered else 0)
                messages.setdefault(kind, []).append(message)
    return ObjectHeader(address, messages)


def body_of(file: File, header: ObjectHeader, kind: int) -> bytes:
    """The object's message of this kind, wherever it is kept; empty if it has none."""
    if kind not in header.messages:
        return b""
    message = header.messages[kind][0]
    return shared_body(file, kind, message.body) if message.flags & SHARED else message.body


def shared_body(file: File, kind: int, pointer: bytes) -> bytes:
    """Follow a pointer to a message in another object's header or in the file's shared heap."""
    version = pointer[0]
    if version == 3 and pointer[1] == 1:
        bit = 1 << (Kind.FILL if kind == Kind.OLD_FILL else kind)
        for kinds, heap in file.shared_heaps:
            if kinds & bit:
                return file.remembered(heap_objects, heap, (pointer[2:10],))[0]
        raise FormatError("damaged: a shared HDF5 message has no heap")
    address = file.fields(pointer, 8 + file.sizes.length if version == 1 else 2).needed_address()
    return body_of(file, file.remembered(read_header, address), kind)
