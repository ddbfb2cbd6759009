"""A group's links to its members.

Old files keep them in a symbol table. Newer ones keep a few in the group's own header ("compact" storage), and
many in a fractal heap ("dense" storage).
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.btrees import GROUP_NODE, read_v1_entries, read_v2_records
from chunkbook.formats.hdf5.file import FieldReader, FieldSizes, Hdf5File, check_signature, decode_name
from chunkbook.formats.hdf5.fractal_heap import read_heap_objects
from chunkbook.formats.hdf5.object_headers import MessageType, ObjectHeader

LinkTarget: TypeAlias = int | str | None
"""A hard link's address, a soft link's path, or None for a link to another file."""

# The flag of a link info message.
_TRACKS_CREATION_ORDER = 0x01

# The flags of a link message, and the types of link.
_NAME_LENGTH_WIDTH_BITS = 0x03
_HAS_CREATION_ORDER = 0x04
_HAS_LINK_TYPE = 0x08
_HAS_CHARACTER_SET = 0x10
_HARD_LINK = 0
_SOFT_LINK = 1

_NAME_HASH_SIZE = 4
_SYMBOL_NODE_PREFIX_SIZE = 8
_CACHES_SOFT_LINK = 2
"""The cache type of a symbol table entry that is a soft link."""


class Hdf5Link(NamedTuple):
    """One member of a group. Links sort by their creation order, which is 0 if unknown, and then by name."""

    creation_order: int
    name: str
    target: LinkTarget


def is_group(header: ObjectHeader) -> bool:
    """Return whether the object with this header is a group."""
    return MessageType.SYMBOL_TABLE in header.messages or MessageType.LINK_INFO in header.messages


def read_links(file: Hdf5File, group: ObjectHeader) -> list[Hdf5Link]:
    """Return a group's links, in the order of their creation where the file knows it, and otherwise by name."""
    if MessageType.SYMBOL_TABLE in group.messages:
        fields = file.fields(group.messages[MessageType.SYMBOL_TABLE][0].body)
        btree_address = fields.required_address()
        heap_address = fields.required_address()
        return file.remembered(_read_symbol_table, btree_address, heap_address)

    link_info = file.fields(group.messages[MessageType.LINK_INFO][0].body)
    _version, flags = link_info.take(2)
    if flags & _TRACKS_CREATION_ORDER:
        link_info.skip(8)  # the highest creation order so far
    fractal_heap_address = link_info.address()
    if fractal_heap_address is not None:
        return file.remembered(_read_dense_links, fractal_heap_address, link_info.required_address())
    messages = group.messages.get(MessageType.LINK, ())
    return sorted([_parse_link(message.body, file.sizes) for message in messages])


def _read_dense_links(file: Hdf5File, heap_address: int, btree_address: int) -> list[Hdf5Link]:
    # Each record is the hash of a name, and then the ID of its link in the heap.
    records, size = read_v2_records(file, btree_address)
    heap_ids = tuple([records[start + _NAME_HASH_SIZE : start + size] for start in range(0, len(records), size)])
    return sorted([_parse_link(body, file.sizes) for body in read_heap_objects(file, heap_address, heap_ids)])


@lru_cache(1024)
def _parse_link(body: bytes, sizes: FieldSizes) -> Hdf5Link:
    fields = FieldReader(body, sizes)
    _version, flags = fields.take(2)
    link_type = fields.number(1) if flags & _HAS_LINK_TYPE else _HARD_LINK
    creation_order = fields.number(8) if flags & _HAS_CREATION_ORDER else 0
    if flags & _HAS_CHARACTER_SET:
        fields.skip(1)
    name_length = fields.number(1 << (flags & _NAME_LENGTH_WIDTH_BITS))
    name = decode_name(fields.take(name_length))
    _check_name(name)
    if link_type == _HARD_LINK:
        return Hdf5Link(creation_order, name, fields.required_address())
    if link_type == _SOFT_LINK:
        path_length = fields.number(2)
        return Hdf5Link(creation_order, name, decode_name(fields.take(path_length)))
    return Hdf5Link(creation_order, name, None)


def _read_symbol_table(file: Hdf5File, btree_address: int, heap_address: int) -> list[Hdf5Link]:
    """The B-tree leads to nodes of entries, and each entry points to its name in the local heap."""
    names = _read_local_heap(file, heap_address)
    entry_size = file.sizes.length + file.sizes.address + 24
    entries = _read_symbol_nodes(file, btree_address, entry_size)
    links = []
    for start in range(0, len(entries), entry_size):
        entry = file.fields(entries, start)
        name = file.fields(names, entry.length()).name()
        _check_name(name)
        target: LinkTarget = entry.address()
        if entry.number(4) == _CACHES_SOFT_LINK:
            entry.skip(4)  # reserved
            target = file.fields(names, entry.number(4)).name()
        links.append(Hdf5Link(0, name, target))
    return sorted(links)


def _read_local_heap(file: Hdf5File, address: int) -> bytes:
    header = file.read(address, 8 + 2 * file.sizes.length + file.sizes.address)
    check_signature(header, b"HEAP")
    fields = file.fields(header, position=8)
    data_size = fields.length()
    fields.skip(file.sizes.length)  # the head of the free list
    return file.read(fields.required_address(), data_size)


def _read_symbol_nodes(file: Hdf5File, btree_address: int, entry_size: int) -> bytes:
    """Return the entries of all the symbol table nodes that a B-tree leads to, joined."""
    key_size = file.sizes.length
    children = read_v1_entries(file, btree_address, GROUP_NODE, key_size)
    address_starts = range(key_size, len(children), key_size + file.sizes.address)
    addresses = [file.fields(children, start).required_address() for start in address_starts]

    prefixes = file.read_many((address, _SYMBOL_NODE_PREFIX_SIZE) for address in addresses)
    ranges = []
    for address, prefix in zip(addresses, prefixes, strict=True):
        check_signature(prefix, b"SNOD")
        entry_count = int.from_bytes(prefix[6:8], "little")
        ranges.append((address + _SYMBOL_NODE_PREFIX_SIZE, entry_count * entry_size))
    return b"".join(file.read_many(ranges))


def _check_name(name: str) -> None:
    if not name or "/" in name:
        raise FormatError(f"damaged: {name!r} cannot be the name of an HDF5 object")
