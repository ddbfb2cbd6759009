"""B-trees of both versions. Each level is fetched in one batch."""

from collections.abc import Iterator

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import File, checked, expect, first_visit, width_of

_V2_OVERHEAD = 10  # signature, version, type and checksum
_USUAL_V1_ENTRIES = 64


def v1_entries(file: File, root: int, node_type: int, key_size: int) -> bytes:
    """The (key, address) entries of all leaves, joined."""
    signature = b"TREE" + bytes([node_type])
    lead, entry = 8 + 2 * file.sizes.address, key_size + file.sizes.address
    node = expect(file.read(root, 8), signature)
    level = node[5]
    entries = file.read(root + lead, (node[6] | node[7] << 8) * entry)
    seen = {root}
    while level:
        level -= 1
        children = [
            int.from_bytes(entries[at + key_size : at + entry], "little") for at in range(0, len(entries), entry)
        ]
        first_visit(seen, children)
        entries = b"".join(_v1_nodes(file, children, signature + bytes([level]), lead, entry))
    return entries


def _v1_nodes(file: File, addresses: list[int], signature: bytes, lead: int, entry: int) -> Iterator[bytes]:
    # A node's length is in the node. Reading the usual room at once saves a round trip.
    room, end = lead + _USUAL_V1_ENTRIES * entry, file.source.size - file.base
    nodes = file.read_many([(at, room if at + room <= end else max(end - at, lead)) for at in addresses])
    for address, node in zip(addresses, nodes, strict=True):
        size = (expect(node, signature)[6] | node[7] << 8) * entry
        yield node[lead : lead + size] if lead + size <= len(node) else file.read(address + lead, size)


def v2_records(file: File, address: int) -> tuple[bytes, int]:
    """All records, joined in no particular order, and the size of one."""
    header = file.block(address, 18 + file.sizes.address + file.sizes.length, b"BTHD")
    _, node_size, record, depth, _ = (header.number(size) for size in (1, 4, 2, 2, 2))
    root, root_count, total = header.address(), header.number(2), header.length()
    count_width, pointers = _v2_pointer_sizes(node_size, record, depth, file.sizes.address)
    nodes = [] if root is None else [(root, root_count)]
    records: list[bytes] = []
    seen: set[int] = set()
    for pointer in reversed(pointers):
        first_visit(seen, [where for where, _ in nodes])
        blocks = file.read_many((where, _V2_OVERHEAD + n * record + (n + 1) * pointer) for where, n in nodes)
        children = []
        for (_, count), block in zip(nodes, blocks, strict=True):
            data = checked(block, b"BTIN" if pointer else b"BTLF")
            records.append(data[6 : 6 + count * record])
            for at in range(6 + count * record, len(data), pointer or 1):
                child = file.fields(data, at)
                children.append((child.needed_address(), child.number(count_width)))
        nodes = children
    joined = b"".join(records)
    if len(joined) != total * record:
        raise FormatError("damaged: an HDF5 B-tree does not hold as many records as it says")
    return joined, record


def _v2_pointer_sizes(node_size: int, record: int, depth: int, address: int) -> tuple[int, list[int]]:
    """The width of a child's record count, and of a whole child pointer at each depth from the leaves."""
    if depth > 64:
        raise FormatError("damaged: an HDF5 B-tree is impossibly deep")
    below = (node_size - _V2_OVERHEAD) // record
    count_width, total_width, pointers = width_of(below), 0, [0]
    for _ in range(depth):
        pointers.append(address + count_width + total_width)
        most = (node_size - _V2_OVERHEAD - pointers[-1]) // (record + pointers[-1])
        below = (most + 1) * below + most
        total_width = width_of(below)
    return count_width, pointers
