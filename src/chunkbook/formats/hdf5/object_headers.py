"""Object headers, versions 1 and 2. Each group and dataset has one, which lists messages that describe it."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import CHECKSUM_SIZE, SIGNATURE_SIZE, Hdf5File, mark_visited, without_checksum
from chunkbook.formats.hdf5.fractal_heap import read_heap_objects

IS_SHARED = 0x02
"""The flag of a message whose body only points to the real one."""

# The flags of a version 2 header.
_SIZE_WIDTH_BITS = 0x03
_TRACKS_CREATION_ORDER = 0x04
_HAS_PHASE_CHANGE_VALUES = 0x10
_HAS_TIMES = 0x20

# What precedes each message: its type, size and flags, and perhaps its creation order.
_V1_MESSAGE_PREFIX = struct.Struct("<HHB3x")
_V2_MESSAGE_PREFIX = struct.Struct("<BHB")
_V2_ORDERED_MESSAGE_PREFIX = struct.Struct("<BHBH")

_IN_SHARED_HEAP = b"\x03\x01"
"""The version and type that start a pointer to a message in a heap. An 8-byte heap ID follows."""


class MessageType:
    """The numbers of the header messages that are read. They are plain integers, which are faster than an enum."""

    NIL = 0
    DATASPACE = 1
    LINK_INFO = 2
    DATATYPE = 3
    OLD_FILL_VALUE = 4
    FILL_VALUE = 5
    LINK = 6
    EXTERNAL_DATA_FILES = 7
    DATA_LAYOUT = 8
    FILTER_PIPELINE = 11
    ATTRIBUTE = 12
    SHARED_MESSAGE_TABLE = 15
    CONTINUATION = 16
    SYMBOL_TABLE = 17
    DRIVER_INFO = 20
    ATTRIBUTE_INFO = 21


class HeaderMessage(NamedTuple):
    """One message of an object header, and the address of its body."""

    body: bytes
    flags: int
    address: int
    creation_order: int
    """0 where the file does not track it."""


@dataclass(frozen=True, slots=True, eq=False)
class ObjectHeader:
    """An object's address, and its messages by their type."""

    address: int
    messages: dict[int, list[HeaderMessage]]


def read_object_header(file: Hdf5File, address: int) -> ObjectHeader:
    """Read the header at this address, with all its continuation blocks."""
    start = file.read(address, 6)
    if start.startswith(b"OHDR\x02"):
        return _read_version_2(file, address, flags=start[5])
    if start[0] == 1:
        return _read_version_1(file, address)
    raise FormatError(f"damaged: expected an HDF5 object header at address {address:,}")


def message_body(file: Hdf5File, header: ObjectHeader, message_type: int) -> bytes:
    """Return the body of the object's message of this type, wherever it is kept. It is empty if there is none."""
    if message_type not in header.messages:
        return b""
    message = header.messages[message_type][0]
    if message.flags & IS_SHARED:
        return read_shared_message(file, message_type, message.body)
    return message.body


def read_shared_message(file: Hdf5File, message_type: int, pointer: bytes) -> bytes:
    """Follow a pointer to a message in a shared heap or in another object's header, and return its body."""
    if pointer.startswith(_IN_SHARED_HEAP):
        return read_from_shared_heap(file, message_type, heap_id=pointer[2:10])
    version = pointer[0]
    address_start = 8 + file.sizes.length if version == 1 else 2
    address = file.fields(pointer, address_start).required_address()
    return message_body(file, file.remembered(read_object_header, address), message_type)


def read_from_shared_heap(file: Hdf5File, message_type: int, heap_id: bytes) -> bytes:
    """Return the body of a message from the heap in which the file keeps shared messages of its type."""
    if message_type == MessageType.OLD_FILL_VALUE:
        message_type = MessageType.FILL_VALUE
    for heap in file.shared_heaps:
        if heap.message_types & (1 << message_type):
            return file.remembered(read_heap_objects, heap.address, (heap_id,))[0]
    raise FormatError("damaged: a shared HDF5 message has no heap")


def _read_version_1(file: Hdf5File, address: int) -> ObjectHeader:
    size = int.from_bytes(file.read(address + 8, 4), "little")
    first_message = address + 16
    first_block = (first_message, file.read(first_message, size))
    return _read_messages(file, address, first_block, _V1_MESSAGE_PREFIX)


def _read_version_2(file: Hdf5File, address: int, flags: int) -> ObjectHeader:
    size_start = 6  # after the signature, version and flags
    if flags & _HAS_TIMES:
        size_start += 16
    if flags & _HAS_PHASE_CHANGE_VALUES:
        size_start += 4
    size_width = 1 << (flags & _SIZE_WIDTH_BITS)
    size = int.from_bytes(file.read(address + size_start, size_width), "little")
    messages_start = size_start + size_width
    data = without_checksum(file.read(address, messages_start + size + CHECKSUM_SIZE), b"OHDR")
    first_block = (address + messages_start, data[messages_start:])
    prefix = _V2_ORDERED_MESSAGE_PREFIX if flags & _TRACKS_CREATION_ORDER else _V2_MESSAGE_PREFIX
    return _read_messages(file, address, first_block, prefix)


def _read_messages(file: Hdf5File, address: int, first_block: tuple[int, bytes], prefix: struct.Struct) -> ObjectHeader:
    """Collect the messages of the header at `address`. A block is the address and bytes of a run of messages."""
    messages: dict[int, list[HeaderMessage]] = {}
    visited = {address}
    blocks = [first_block]
    has_order = prefix is _V2_ORDERED_MESSAGE_PREFIX
    creation_order = 0
    prefix_size = prefix.size
    unpack_prefix = prefix.unpack_from
    for block_address, block in blocks:  # the list grows as continuations are found
        position = 0
        block_size = len(block)
        while position + prefix_size <= block_size:
            if has_order:
                message_type, size, flags, creation_order = unpack_prefix(block, position)
            else:
                message_type, size, flags = unpack_prefix(block, position)
            body_start = position + prefix_size
            position = body_start + size
            if position > block_size:
                raise FormatError(f"damaged: a message overruns the HDF5 object header at {address:,}")
            if message_type == MessageType.CONTINUATION:
                has_checksum = prefix is not _V1_MESSAGE_PREFIX
                blocks.append(_read_continuation(file, block[body_start:position], has_checksum, visited))
            elif message_type != MessageType.NIL:
                message = HeaderMessage(block[body_start:position], flags, block_address + body_start, creation_order)
                messages.setdefault(message_type, []).append(message)
    return ObjectHeader(address, messages)


def _read_continuation(file: Hdf5File, pointer: bytes, has_checksum: bool, visited: set[int]) -> tuple[int, bytes]:
    """Return the address and bytes of the messages that a continuation message points to."""
    fields = file.fields(pointer)
    address = fields.required_address()
    mark_visited(visited, [address])
    data = file.read(address, fields.length())
    if has_checksum:
        return address + SIGNATURE_SIZE, without_checksum(data, b"OCHK")[SIGNATURE_SIZE:]
    return address, data
