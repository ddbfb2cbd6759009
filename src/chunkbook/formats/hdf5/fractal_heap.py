"""Fractal heaps, which hold dense links, dense attributes and shared messages.

A heap has an address space of its own, which is stored in "direct blocks". They are found through "indirect blocks":
tables whose rows list blocks of doubling size. An object's ID gives its offset and length in that space.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.btrees import read_v2_records
from chunkbook.formats.hdf5.file import (
    CHECKSUM_SIZE,
    FieldReader,
    FieldSizes,
    Hdf5File,
    bytes_for_bits,
    bytes_to_hold,
    check_checksum,
    check_signature,
    mark_visited,
    without_checksum,
)

# The types of object, which the high half of an ID's first byte gives.
_MANAGED = 0  # in the heap's blocks
_HUGE = 1  # elsewhere in the file
_TINY = 2  # in the ID itself

_DIRECT_BLOCKS_HAVE_CHECKSUMS = 0x02
_MISSING_OBJECT = "damaged: an object is missing from its HDF5 heap"


class _FractalHeapHeader(NamedTuple):
    id_size: int
    has_checksums: bool
    huge_btree_address: int | None
    table_width: int
    starting_block_size: int
    max_direct_block_size: int
    offset_size: int
    """The bytes that an offset in the heap takes."""
    length_size: int
    """The bytes that an object's length takes in its ID."""
    root_address: int | None
    root_rows: int
    """0 if the root is a direct block."""


class _DirectBlock(NamedTuple):
    heap_offset: int
    address: int
    size: int


@dataclass(frozen=True, slots=True, eq=False)
class _BlockContents:
    """What is wanted from one direct block. It hashes by identity, and so is a cheap key for a cache."""

    checksum_start: int | None
    spans: list[slice]


class _Whereabouts(NamedTuple):
    """Where some objects of a heap lie. The files of a series mostly agree on that, whatever the objects hold."""

    ranges: list[tuple[int, int]]
    """The address and size of each direct block."""
    contents: list[_BlockContents]
    unmanaged_ids: list[bytes]
    order: list[int]
    """Each wanted object's position, counting through the blocks' objects and then the unmanaged ones."""


def read_heap_objects(file: Hdf5File, address: int, heap_ids: tuple[bytes, ...]) -> list[bytes]:
    """Return the bytes of the objects with these IDs, from the heap whose header is at `address`."""
    header_size = 26 + 12 * file.sizes.length + 3 * file.sizes.address
    heap = _parse_header(file.read(address, header_size), file.sizes)
    where = file.remembered(_find_objects, heap, heap_ids)
    objects: list[bytes] = []
    # All blocks are fetched together, since nearly every object in a heap is wanted.
    for contents, block in zip(where.contents, file.read_many(where.ranges), strict=True):
        objects += _objects_in_block(contents, block)
    for heap_id in where.unmanaged_ids:
        objects.append(_read_unmanaged_object(file, heap, heap_id))
    return [objects[position] for position in where.order]


@lru_cache(256)
def _parse_header(data: bytes, sizes: FieldSizes) -> _FractalHeapHeader:
    check_signature(data, b"FRHP")
    # Filters make the header longer, so its checksum would not be where it is looked for.
    has_filters = any(data[7:9])
    if has_filters:
        raise FormatError("its list of names is compressed, which chunkbook cannot read; rewrite it with h5repack")
    fields = FieldReader(without_checksum(data, b"FRHP"), sizes, position=5)
    id_size = fields.number(2)
    fields.skip(2)  # the size of the filters
    flags = fields.number(1)
    max_managed_object_size = fields.number(4)
    fields.skip(sizes.length)  # the next huge object's ID
    huge_btree_address = fields.address()
    fields.skip(9 * sizes.length + sizes.address)  # free space and statistics
    table_width = fields.number(2)
    starting_block_size = fields.length()
    max_direct_block_size = fields.length()
    offset_bits = fields.number(2)
    fields.skip(2)  # the root's starting number of rows
    root_address = fields.address()
    root_rows = fields.number(2)

    block_offset_size = bytes_for_bits(max_direct_block_size.bit_length() - 1)
    return _FractalHeapHeader(
        id_size=id_size,
        has_checksums=bool(flags & _DIRECT_BLOCKS_HAVE_CHECKSUMS),
        huge_btree_address=huge_btree_address,
        table_width=table_width,
        starting_block_size=starting_block_size,
        max_direct_block_size=max_direct_block_size,
        offset_size=bytes_for_bits(offset_bits),
        length_size=min(block_offset_size, bytes_to_hold(max_managed_object_size)),
        root_address=root_address,
        root_rows=root_rows,
    )


def _find_objects(file: Hdf5File, heap: _FractalHeapHeader, heap_ids: tuple[bytes, ...]) -> _Whereabouts:
    blocks = _find_direct_blocks(file, heap)
    block_offsets = [block.heap_offset for block in blocks]
    checksum_start = _block_header_size(file, heap) if heap.has_checksums else None
    contents = [_BlockContents(checksum_start, spans=[]) for _ in blocks]
    unmanaged_ids: list[bytes] = []
    places = []  # the number of each object's block, and its position among that block's objects
    length_start = 1 + heap.offset_size
    for heap_id in heap_ids:
        if _object_type(heap_id) != _MANAGED:
            places.append((len(blocks), len(unmanaged_ids)))
            unmanaged_ids.append(heap_id)
            continue
        offset = int.from_bytes(heap_id[1:length_start], "little")
        length = int.from_bytes(heap_id[length_start : length_start + heap.length_size], "little")
        number = bisect_right(block_offsets, offset) - 1
        if number < 0 or offset + length > block_offsets[number] + blocks[number].size:
            raise FormatError("damaged: an object lies outside its HDF5 heap")
        start = offset - block_offsets[number]
        places.append((number, len(contents[number].spans)))
        contents[number].spans.append(slice(start, start + length))

    objects_before = list(accumulate([len(block.spans) for block in contents], initial=0))
    return _Whereabouts(
        ranges=[(block.address, block.size) for block in blocks],
        contents=contents,
        unmanaged_ids=unmanaged_ids,
        order=[objects_before[number] + position for number, position in places],
    )


@lru_cache(64)
def _objects_in_block(contents: _BlockContents, block: bytes) -> tuple[bytes, ...]:
    """Check a direct block and cut its objects out. Most blocks are the same as in the file before."""
    check_signature(block, b"FHDB")
    start = contents.checksum_start
    if start is not None:
        # The checksum lies inside the block, and counts itself as zeros.
        end = start + CHECKSUM_SIZE
        check_checksum(block[:start] + bytes(CHECKSUM_SIZE) + block[end:], block[start:end])
    return tuple([block[span] for span in contents.spans])


def _block_header_size(file: Hdf5File, heap: _FractalHeapHeader) -> int:
    """Every block starts with its signature and version, the heap's address, and its own offset in the heap."""
    return 5 + file.sizes.address + heap.offset_size


def _find_direct_blocks(file: Hdf5File, heap: _FractalHeapHeader) -> list[_DirectBlock]:
    """Return the direct blocks in the order of their offsets."""
    if heap.root_address is None:
        return []
    if heap.root_rows == 0:
        return [_DirectBlock(0, heap.root_address, heap.starting_block_size)]
    header_size = _block_header_size(file, heap)
    max_offset = 16 * file.source.size + (1 << 20)
    direct_blocks = []
    indirect_blocks = [(0, heap.root_address, heap.root_rows)]
    visited: set[int] = set()
    for heap_offset, address, rows in indirect_blocks:  # the list grows as more are found
        mark_visited(visited, [address])
        entry_count = rows * heap.table_width
        table = file.read_checked(address, header_size + entry_count * file.sizes.address, b"FHIB")
        table.position = header_size
        for entry in range(entry_count):
            size = _block_size(heap, row=entry // heap.table_width)
            child = table.address()
            if child is not None:
                if heap_offset > max_offset:
                    raise FormatError("damaged: an HDF5 heap is far larger than its file")
                if size <= heap.max_direct_block_size:
                    direct_blocks.append(_DirectBlock(heap_offset, child, size))
                else:
                    indirect_blocks.append((heap_offset, child, _rows_to_cover(heap, size)))
            heap_offset += size
    return sorted(direct_blocks)


def _block_size(heap: _FractalHeapHeader, row: int) -> int:
    """The first two rows have blocks of the starting size, and each further row doubles it."""
    return heap.starting_block_size << max(row - 1, 0)


def _rows_to_cover(heap: _FractalHeapHeader, size: int) -> int:
    """Return the number of rows in an indirect block that stands for `size` bytes of the heap."""
    first_row_size = heap.starting_block_size * heap.table_width
    return (size // first_row_size).bit_length()


def _object_type(heap_id: bytes) -> int:
    return heap_id[0] >> 4


def _read_unmanaged_object(file: Hdf5File, heap: _FractalHeapHeader, heap_id: bytes) -> bytes:
    if _object_type(heap_id) == _TINY:
        length = (heap_id[0] & 0x0F) + 1
        return heap_id[1 : 1 + length]
    if _object_type(heap_id) != _HUGE:
        raise FormatError(_MISSING_OBJECT)
    fields = file.fields(heap_id, position=1)
    if heap.id_size > file.sizes.address + file.sizes.length:  # the ID has room to say where the object is
        return file.read(fields.required_address(), fields.length())
    return _read_huge_object(file, heap, number=fields.number(min(heap.id_size - 1, 8)))


def _read_huge_object(file: Hdf5File, heap: _FractalHeapHeader, number: int) -> bytes:
    """Look an object up in the B-tree whose records give the address, length and number of each huge object."""
    if heap.huge_btree_address is not None:
        records, record_size = file.remembered(read_v2_records, heap.huge_btree_address)
        for start in range(0, len(records), record_size):
            record = file.fields(records, start)
            address = record.required_address()
            length = record.length()
            if record.length() == number:
                return file.read(address, length)
    raise FormatError(_MISSING_OBJECT)
