"""Fixed and extensible arrays: chunk indexes that list their entries by position."""

from typing import NamedTuple

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import Fields, File, checked


class Run(NamedTuple):
    """Consecutive entries, from the position `first`."""

    first: int
    entries: bytes


def fixed_array(file: File, address: int) -> tuple[list[Run], int]:
    """The entries that were written, and the size of one."""
    header = file.block(address, 8 + file.sizes.length + file.sizes.address, b"FAHD")
    _, entry, page_bits = header.take(3)
    count, block = header.length(), header.address()
    if block is None:
        return [], entry
    lead, page = 6 + file.sizes.address, 1 << page_bits
    if count <= page:
        return [Run(0, file.block(block, lead + count * entry, b"FADB").data[lead:])], entry
    pages = -(-count // page)
    bitmap = file.block(block, lead + (pages + 7) // 8, b"FADB").data[lead:]
    first_page = block + lead + len(bitmap) + 4
    wanted = [
        (n * page, first_page + n * (page * entry + 4), min(page, count - n * page) * entry, b"")
        for n in _set_bits(bitmap, pages)
    ]
    return _read_runs(file, wanted, 0), entry


def extensible_array(file: File, address: int) -> tuple[list[Run], int]:
    """The entries that were written, and the size of one."""
    header = file.block(address, 12 + 6 * file.sizes.length + file.sizes.address, b"EAHD")
    _, entry, bits, inline, least_entries, least_pointers, page_bits = header.take(7)
    if bits > 64 or least_entries.bit_count() != 1 or least_pointers.bit_count() != 1 or 1 << page_bits < least_entries:
        raise FormatError("damaged: an HDF5 extensible array has impossible parameters")
    header.take(6 * file.sizes.length)
    if (index_address := header.address()) is None:
        return [], entry
    # Level n has 2^(n // 2) data blocks. The index block points at those of the first levels itself.
    levels, direct_levels = 2 + bits - least_entries.bit_length(), 2 * (least_pointers.bit_length() - 1)
    pointers, width = 2 * (least_pointers - 1) + levels - direct_levels, file.sizes.address
    index = file.block(index_address, 6 + width + inline * entry + pointers * width, b"EAIB")
    index.take(1 + width)
    runs = [Run(0, index.take(inline * entry))]

    ahead = file.fields(index.data, len(index.data) - (levels - direct_levels) * width)
    file.prefetch(filter(None, (ahead.address() for _ in range(levels - direct_levels))))

    lead, page = 6 + width + (bits + 7) // 8, 1 << page_bits
    first, wanted = inline, []
    for level in range(levels):
        blocks, size = 1 << level // 2, least_entries << (level + 1) // 2
        pages = size // page if size > page else 0
        table: Fields | None = index
        written = set(range(blocks * pages)) if level < direct_levels else set()
        if level >= direct_levels:
            table, written = _secondary_block(file, index.address(), lead, blocks, pages)
        for n in range(blocks if table else 0):
            if table and (block := table.address()) is not None:
                if not pages:
                    wanted.append((first + n * size, block, lead + size * entry, b"EADB"))
                wanted += [
                    (first + n * size + k * page, block + lead + 4 + k * (page * entry + 4), page * entry, b"")
                    for k in range(pages)
                    if n * pages + k in written
                ]
        first += blocks * size
    return runs + _read_runs(file, wanted, lead), entry


def _secondary_block(
    file: File, address: int | None, lead: int, blocks: int, pages: int
) -> tuple[Fields | None, set[int]]:
    """The addresses of a level's data blocks, and which of their pages were written."""
    if address is None:
        return None, set()
    bitmap_size = blocks * ((pages + 7) // 8)
    table = file.block(address, lead + bitmap_size + blocks * file.sizes.address, b"EASB")
    table.at = lead
    return table, set(_set_bits(table.take(bitmap_size), blocks * pages))


def _read_runs(file: File, wanted: list[tuple[int, int, int, bytes]], lead: int) -> list[Run]:
    """Read (position, address, length, signature) in one batch. Pages have no signature and no lead."""
    blocks = file.read_many((address, length + 4) for _, address, length, _ in wanted)
    return [
        Run(first, checked(block, signature)[lead if signature else 0 :])
        for (first, _, _, signature), block in zip(wanted, blocks, strict=True)
    ]


def _set_bits(bitmap: bytes, count: int) -> list[int]:
    return np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8))[:count]).tolist()
