"""B-trees of both versions. A whole tree is always wanted, so each of its levels is fetched in one batch."""

from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import (
    CHECKSUM_SIZE,
    Hdf5File,
    bytes_to_hold,
    check_signature,
    mark_visited,
    without_checksum,
)

# The signature and type that start the nodes of a version 1 tree.
GROUP_NODE = b"TREE\x00"
CHUNK_NODE = b"TREE\x01"

_V1_LEVEL_BYTE = 5
_V1_USUAL_ENTRIES = 64
"""How many entries a node has room for, unless the writer asked otherwise."""

_V2_PREFIX_SIZE = 6
"""The signature, version and type of a node."""
_V2_OVERHEAD = _V2_PREFIX_SIZE + CHECKSUM_SIZE
_V2_MAX_DEPTH = 64


class _V2PointerSizes(NamedTuple):
    """A pointer to a child is its address, its number of records, and sometimes the number of all records below it."""

    record_count: int
    by_depth: list[int]
    """The size of a whole pointer in the nodes of each depth. Leaves are at depth 0, and have no pointers."""


def read_v1_entries(file: Hdf5File, root: int, signature: bytes, key_size: int) -> bytes:
    """Return the entries of all the leaves of a version 1 tree, joined. An entry is a key and then an address.

    `signature` is GROUP_NODE or CHUNK_NODE.
    """
    entry_size = key_size + file.sizes.address
    prefix = file.read(root, 8)
    check_signature(prefix, signature)
    entries = file.read(root + _v1_header_size(file), _v1_entry_count(prefix) * entry_size)
    visited = {root}
    for level in reversed(range(prefix[_V1_LEVEL_BYTE])):
        starts = range(0, len(entries), entry_size)
        children = [int.from_bytes(entries[start + key_size : start + entry_size], "little") for start in starts]
        mark_visited(visited, children)
        entries = _read_v1_level(file, children, signature + bytes([level]), entry_size)
    return entries


def _read_v1_level(file: Hdf5File, addresses: list[int], signature: bytes, entry_size: int) -> bytes:
    """Return the entries of these nodes, joined."""
    # A node's length is in the node. Reading the usual room at once saves a round trip.
    header_size = _v1_header_size(file)
    usual_size = header_size + _V1_USUAL_ENTRIES * entry_size
    file_end = file.source.size - file.base
    ranges = []
    for address in addresses:
        size = usual_size if address + usual_size <= file_end else max(file_end - address, header_size)
        ranges.append((address, size))

    entries: list[bytes | memoryview] = []
    for address, node in zip(addresses, file.read_many(ranges), strict=True):
        check_signature(node, signature)
        end = header_size + _v1_entry_count(node) * entry_size
        if end <= len(node):
            entries.append(memoryview(node)[header_size:end])
        else:
            entries.append(file.read(address + header_size, end - header_size))
    return b"".join(entries)


def _v1_header_size(file: Hdf5File) -> int:
    """A node starts with its signature, type, level and entry count, and the addresses of its two siblings."""
    return 8 + 2 * file.sizes.address


def _v1_entry_count(node: bytes) -> int:
    return node[6] + 256 * node[7]


def read_v2_records(file: Hdf5File, address: int) -> tuple[bytes, int]:
    """Return all the records of a version 2 tree, joined in no particular order, and the size of one record."""
    header = file.read_checked(address, 18 + file.sizes.address + file.sizes.length, b"BTHD")
    header.skip(1)  # the tree's type
    node_size = header.number(4)
    record_size = header.number(2)
    depth = header.number(2)
    header.skip(2)  # the percentages at which nodes split and merge
    root = header.address()
    records_in_root = header.number(2)
    records_in_tree = header.length()

    pointer_sizes = _v2_pointer_sizes(node_size, record_size, depth, file.sizes.address)
    nodes = [] if root is None else [(root, records_in_root)]
    visited: set[int] = set()
    records = b""
    for pointer_size in reversed(pointer_sizes.by_depth):
        mark_visited(visited, [node_address for node_address, _ in nodes])
        level_records, nodes = _read_v2_level(file, nodes, record_size, pointer_size, pointer_sizes.record_count)
        records += level_records
    if len(records) != records_in_tree * record_size:
        raise FormatError("damaged: an HDF5 B-tree does not hold as many records as it says")
    return records, record_size


def _read_v2_level(
    file: Hdf5File, nodes: list[tuple[int, int]], record_size: int, pointer_size: int, count_size: int
) -> tuple[bytes, list[tuple[int, int]]]:
    """Return the records of these nodes, joined, and their children. A node is given as (address, record count)."""
    is_leaf = pointer_size == 0
    # A node has one pointer more than it has records.
    ranges = [(address, _V2_OVERHEAD + count * record_size + (count + 1) * pointer_size) for address, count in nodes]
    records = []
    children = []
    for (_, count), block in zip(nodes, file.read_many(ranges), strict=True):
        node = without_checksum(block, b"BTLF" if is_leaf else b"BTIN")
        records_end = _V2_PREFIX_SIZE + count * record_size
        records.append(node[_V2_PREFIX_SIZE:records_end])
        if not is_leaf:
            for start in range(records_end, len(node), pointer_size):
                pointer = file.fields(node, start)
                children.append((pointer.required_address(), pointer.number(count_size)))
    return b"".join(records), children


def _v2_pointer_sizes(node_size: int, record_size: int, depth: int, address_size: int) -> _V2PointerSizes:
    """The file does not state these sizes. Each count is just wide enough for the fullest tree that could be there."""
    if depth > _V2_MAX_DEPTH:
        raise FormatError("damaged: an HDF5 B-tree is impossibly deep")
    room = node_size - _V2_OVERHEAD
    max_records_below = room // record_size
    record_count_size = bytes_to_hold(max_records_below)
    total_count_size = 0  # a pointer to a leaf has no total
    by_depth = [0]
    for _ in range(depth):
        pointer_size = address_size + record_count_size + total_count_size
        by_depth.append(pointer_size)
        max_records_in_node = (room - pointer_size) // (record_size + pointer_size)
        max_records_below = (max_records_in_node + 1) * max_records_below + max_records_in_node
        total_count_size = bytes_to_hold(max_records_below)
    return _V2PointerSizes(record_count_size, by_depth)
