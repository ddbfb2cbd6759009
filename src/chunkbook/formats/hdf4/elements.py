"""HDF4's lowest layer: elements, and where their bytes lie.

An element is named by a tag, which says what kind of thing it is, and a reference number. The file lists a data
descriptor for each, with its offset and length. The descriptor of a "special" element points at a header, which
says how to find the data. The names of the constants are those of the HDF4 specification.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from chunkbook.codecs.hdf4 import ZEROS
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.handle import Range

ElementKey: TypeAlias = tuple[int, int]
"""A tag and a reference number."""

DFTAG_NULL = 1  # an unused descriptor
DFTAG_LINKED = 20  # a linked block, or a table of them
DFTAG_COMPRESSED = 40  # the bytes of a compressed element
DFTAG_NT = 106  # a number type
DFTAG_SD = 702  # the values of a scientific data set
DFTAG_VH = 1962  # the header of a Vdata table
DFTAG_VS = 1963  # the rows of a Vdata table
DFTAG_VG = 1965  # a Vgroup

NOT_SPECIAL = 0
SPECIAL_LINKED = 1
SPECIAL_EXT = 2
SPECIAL_COMP = 3
SPECIAL_CHUNKED = 5

_SPECIAL_BIT = 0x4000
_USER_BIT = 0x8000
_NEVER_WRITTEN = -1
"""In place of a descriptor's offset or length."""
_FIRST_BLOCK_OFFSET = 4
_BLOCK_HEADER = struct.Struct(">HI")
_DESCRIPTOR = struct.Struct(">HHii")
_EXTERNAL_NAME_OFFSET = 12


class _LinkedHeader(NamedTuple):
    """The header of an element that lies in linked blocks."""

    total_length: int
    block_length: int
    blocks_per_table: int
    first_table_ref: int


class ElementDirectory:
    """Finds and reads the elements of one file. Each step reads for all elements at once, to save round trips."""

    def __init__(self, source: ByteSource) -> None:
        self.source = source
        self._bytes_allowed = 4 * source.size
        self._plain_ranges: dict[ElementKey, Range] = {}
        special_ranges: dict[ElementKey, Range] = {}
        for tag, ref, offset, length in self._read_descriptors():
            if tag & _SPECIAL_BIT and not tag & _USER_BIT:
                special_ranges[tag - _SPECIAL_BIT, ref] = offset, length
            elif tag != DFTAG_NULL:
                self._plain_ranges[tag, ref] = (0, 0) if _NEVER_WRITTEN in (offset, length) else (offset, length)

        # These small elements are always needed, and lie among the special headers.
        small = {key: span for key, span in self._plain_ranges.items() if key[0] in (DFTAG_NT, DFTAG_VH, DFTAG_VG)}
        wanted = special_ranges | small
        self._contents = dict(zip(wanted, self._fetch(list(wanted.values())), strict=True))
        self._special_headers = {key: self._contents.pop(key) for key in special_ranges}
        self._linked_ranges = self._follow_links()

        self._refs_by_tag: dict[int, set[int]] = {}
        for tag, ref in (*self._plain_ranges, *special_ranges):
            self._refs_by_tag.setdefault(tag, set()).add(ref)

    def __contains__(self, key: ElementKey) -> bool:
        return key in self._plain_ranges or key in self._special_headers

    def refs(self, tag: int) -> list[int]:
        """Return the reference numbers of all elements with this tag, in order."""
        return sorted(self._refs_by_tag.get(tag, ()))

    def special_header(self, key: ElementKey) -> tuple[int, bytes]:
        """Return how an element is stored, as one of the SPECIAL codes or NOT_SPECIAL, and the rest of its header."""
        header = self._special_headers.get(key, b"")
        return int.from_bytes(header[:2]), header[2:]

    def ranges(self, key: ElementKey) -> list[Range]:
        """Return the ranges of the file that a plain or linked element consists of, in order.

        A block that was never written has the offset ZEROS.
        """
        if key in self._linked_ranges:
            ranges = self._linked_ranges[key]
        elif key in self._special_headers:
            raise UnsupportedError(self._why_no_ranges(key))
        elif key in self._plain_ranges:
            offset, length = self._plain_ranges[key]
            ranges = [(offset, length)] if length else []
        else:
            raise FormatError(f"damaged: it refers to the HDF4 element {key[0]}/{key[1]}, which it lacks")
        for offset, length in ranges:
            if offset != ZEROS and (offset < 0 or length < 0 or offset + length > self.source.size):
                raise FormatError(f"truncated: data ends at byte {offset + length:,} but it has {self.source.size:,}")
        return ranges

    def prefetch(self, keys: Iterable[ElementKey]) -> None:
        """Fetch in one round trip the elements that `read` will be asked for."""
        ranges_by_key = {key: self.ranges(key) for key in keys if key not in self._contents}
        blocks = iter(self._fetch([span for ranges in ranges_by_key.values() for span in ranges]))
        for key, ranges in ranges_by_key.items():
            self._contents[key] = b"".join(islice(blocks, len(ranges)))

    def read(self, key: ElementKey) -> bytes:
        """Return the bytes of a plain or linked element."""
        if key not in self._contents:
            self.prefetch([key])
        return self._contents[key]

    def _why_no_ranges(self, key: ElementKey) -> str:
        special_code, header = self.special_header(key)
        if special_code == SPECIAL_EXT:
            name = header[_EXTERNAL_NAME_OFFSET:].decode(errors="replace").strip("\0")
            return f"its data is in the external file {name!r}; hrepack copies it in"
        return f"it is stored as an HDF4 special element of kind {special_code}"

    def _fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        self._count_bytes(sum(abs(length) for _, length in ranges))
        return self.source.read_many(ranges)

    def _count_bytes(self, count: int) -> None:
        """Stop at structures that loop or lie on top of each other, which add up to more than the file."""
        self._bytes_allowed -= count
        if self._bytes_allowed < 0:
            raise FormatError("truncated or damaged: its HDF4 structures are larger than the file")

    def _read_descriptors(self) -> list[tuple[int, int, int, int]]:
        """Return the tag, reference number, offset and length of each element. They lie in a chain of blocks."""
        descriptors: list[tuple[int, int, int, int]] = []
        visited = set()
        offset = _FIRST_BLOCK_OFFSET
        while offset:
            if offset in visited:
                raise FormatError("damaged: its list of HDF4 elements runs in a circle")
            visited.add(offset)
            count, next_offset = _BLOCK_HEADER.unpack(self.source.read(offset, _BLOCK_HEADER.size))
            length = count * _DESCRIPTOR.size
            self._count_bytes(length)
            descriptors += _DESCRIPTOR.iter_unpack(self.source.read(offset + _BLOCK_HEADER.size, length))
            offset = next_offset
        self._check_not_cut_short(descriptors)
        return descriptors

    def _check_not_cut_short(self, descriptors: list[tuple[int, int, int, int]]) -> None:
        """Refuse a file that ends before its last element does, whether or not that element is ever read."""
        end = max((offset + length for tag, _, offset, length in descriptors if tag != DFTAG_NULL), default=0)
        if end > self.source.size:
            raise FormatError(f"truncated: data ends at byte {end:,} but it has {self.source.size:,}")

    def _follow_links(self) -> dict[ElementKey, list[Range]]:
        """Return the ranges of each linked element. Each has a chain of tables that list its blocks."""
        headers = {}
        for key in self._special_headers:
            special_code, header = self.special_header(key)
            if special_code == SPECIAL_LINKED:
                headers[key] = _LinkedHeader(*struct.unpack_from(">IIIH", header))

        block_refs: dict[ElementKey, list[int]] = {key: [] for key in headers}
        visited: set[int] = set()
        table_refs = {key: header.first_table_ref for key, header in headers.items() if header.first_table_ref}
        while table_refs:
            if not visited.isdisjoint(table_refs.values()):
                raise FormatError("damaged: its linked blocks run in a circle")
            visited.update(table_refs.values())
            tables = self._fetch([self._plain_ranges[DFTAG_LINKED, ref] for ref in table_refs.values()])
            next_table_refs = {}
            for key, table in zip(table_refs, tables, strict=True):
                next_ref, *refs = struct.unpack_from(f">{1 + headers[key].blocks_per_table}H", table)
                block_refs[key] += refs
                if next_ref:
                    next_table_refs[key] = next_ref
            table_refs = next_table_refs
        return {key: self._block_ranges(block_refs[key], header) for key, header in headers.items()}

    def _block_ranges(self, block_refs: list[int], header: _LinkedHeader) -> list[Range]:
        """Return the ranges of a linked element's blocks, with neighbours made one."""
        ranges: list[Range] = []
        remaining = header.total_length
        for number, ref in enumerate(block_refs):
            offset, stated_length = self._plain_ranges[DFTAG_LINKED, ref] if ref else (ZEROS, header.block_length)
            # The first block is the element as it was before it grew, so it has a length of its own.
            length = min(stated_length if number == 0 else header.block_length, remaining)
            if not length:
                continue
            remaining -= length
            last_offset, last_length = ranges[-1] if ranges else (ZEROS, 0)
            if last_offset != ZEROS and last_offset + last_length == offset:
                ranges[-1] = last_offset, last_length + length
            else:
                ranges.append((offset, length))
        if remaining:
            raise FormatError("damaged: an element is longer than its linked blocks")
        return ranges
