"""Fractal heaps, which hold dense links, dense attributes and shared messages."""

from functools import lru_cache
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.btrees import v2_records
from chunkbook.formats.hdf5.file import Fields, File, Sizes, check, checked, expect, first_visit, width_of

_MANAGED, _HUGE, _TINY = range(3)


class _Heap(NamedTuple):
    id_size: int
    checksummed: bool
    huge_tree: int | None
    width: int
    first_block: int
    largest_block: int
    offset_size: int
    length_size: int
    root: int | None
    rows: int


def heap_objects(file: File, address: int, ids: tuple[bytes, ...]) -> list[bytes]:
    heap = _parse_heap(file.read(address, 26 + 12 * file.sizes.length + 3 * file.sizes.address), file.sizes)
    blocks = file.remembered(_find_blocks, heap)
    # Nearly every object is wanted, so the heap's address space is put together whole.
    parts, end = list[bytes](), 0
    data = file.read_many([(where, size) for _, where, size in blocks])
    for (offset, _, size), block in zip(blocks, data, strict=True):
        parts += bytes(offset - end), _checked_block(block, heap.checksummed, heap.offset_size, file.sizes)
        end = offset + size
    space = b"".join(parts)
    spans, reach = _spans(ids, heap.offset_size, heap.length_size)
    if reach > end:
        raise FormatError("damaged: an object lies outside its HDF5 heap")
    return [space[span] if span else _unmanaged(file, heap, id_) for id_, span in zip(ids, spans, strict=True)]


@lru_cache(256)
def _parse_heap(data: bytes, sizes: Sizes) -> _Heap:
    if any(expect(data, b"FRHP")[7:9]):
        raise FormatError("its list of names is compressed, which chunkbook cannot read; rewrite it with h5repack")
    fields = Fields(checked(data, b"FRHP"), sizes, 5)
    id_size, _, flags, largest_object = (fields.number(size) for size in (2, 2, 1, 4))
    fields.length()
    huge_tree = fields.address()
    fields.take(9 * sizes.length + sizes.address)
    width, first, largest, bits = fields.number(2), fields.length(), fields.length(), fields.number(2)
    fields.take(2)
    length_size = min((largest.bit_length() + 6) // 8, width_of(largest_object))
    shape = width, first, largest, (bits + 7) // 8, length_size
    return _Heap(id_size, bool(flags & 2), huge_tree, *shape, fields.address(), fields.number(2))


def _find_blocks(file: File, heap: _Heap) -> list[tuple[int, int, int]]:
    """The heap offset, file address and size of each direct block."""
    if heap.root is None:
        return []
    if heap.rows == 0:
        return [(0, heap.root, heap.first_block)]
    blocks, tables, seen = [], [(0, heap.root, heap.rows)], set[int]()
    lead = 5 + file.sizes.address + heap.offset_size
    for offset, address, rows in tables:
        first_visit(seen, [address])
        table = file.block(address, lead + rows * heap.width * file.sizes.address, b"FHIB")
        table.at = lead
        for entry in range(rows * heap.width):
            size = heap.first_block << max(entry // heap.width - 1, 0)
            if (child := table.address()) is not None:
                if offset > 16 * file.source.size + (1 << 20):
                    raise FormatError("damaged: an HDF5 heap is far larger than its file")
                if size <= heap.largest_block:
                    blocks.append((offset, child, size))
                else:
                    tables.append((offset, child, (size // (heap.first_block * heap.width)).bit_length()))
            offset += size
    return sorted(blocks)


def _checked_block(block: bytes, checksummed: bool, offset_size: int, sizes: Sizes) -> bytes:
    expect(block, b"FHDB")
    if checksummed:
        at = 5 + sizes.address + offset_size
        check(block[:at] + bytes(4) + block[at + 4 :], block[at : at + 4])
    return block


@lru_cache(256)
def _spans(ids: tuple[bytes, ...], offset_size: int, length_size: int) -> tuple[list[slice | None], int]:
    """Where each managed object lies in the heap's address space, and how far they reach."""
    spans: list[slice | None] = []
    for id_ in ids:
        offset = int.from_bytes(id_[1 : 1 + offset_size], "little")
        length = int.from_bytes(id_[1 + offset_size : 1 + offset_size + length_size], "little")
        spans.append(slice(offset, offset + length) if id_[0] >> 4 == _MANAGED else None)
    return spans, max((span.stop for span in spans if span), default=0)


def _unmanaged(file: File, heap: _Heap, id_: bytes) -> bytes:
    if id_[0] >> 4 == _TINY:
        return id_[1 : 2 + (id_[0] & 15)]
    fields = file.fields(id_, 1)
    if id_[0] >> 4 == _HUGE and heap.id_size > sum(file.sizes):
        return file.read(fields.needed_address(), fields.length())
    if id_[0] >> 4 == _HUGE and heap.huge_tree is not None:
        wanted = fields.number(min(heap.id_size - 1, 8))
        records, size = file.remembered(v2_records, heap.huge_tree)
        for at in range(0, len(records), size):
            record = file.fields(records, at)
            address, length = record.needed_address(), record.length()
            if record.length() == wanted:
                return file.read(address, length)
    raise FormatError("damaged: an object is missing from its HDF5 heap")
