"""HDF4's lowest layer: elements, named by a tag and a reference number, and where their bytes lie."""

import struct
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypeAlias

from chunkbook.codecs.hdf4 import ZEROS
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.handle import Range

Key: TypeAlias = tuple[int, int]

BLOCK, COMPRESSED_BYTES, NUMBER_TYPE, DATA = 20, 40, 106, 702
TABLE_HEADER, TABLE_ROWS, GROUP = 1962, 1963, 1965
LINKED, EXTERNAL, COMPRESSED, CHUNKED = 1, 2, 3, 5
"""The ways of storing a special element, whose descriptor points at a header and not at the data."""

_UNUSED, _SPECIAL, _USER = 1, 0x4000, 0x8000


class Elements:
    """The directory of a file. Each step reads for all elements at once, to save round trips."""

    def __init__(self, source: ByteSource) -> None:
        self.source = source
        self._allowance = 4 * source.size
        self._plain: dict[Key, Range] = {}
        special: dict[Key, Range] = {}
        for tag, ref, offset, length in self._descriptors():
            if tag & (_SPECIAL | _USER) == _SPECIAL:
                special[tag - _SPECIAL, ref] = offset, length
            elif tag != _UNUSED:
                self._plain[tag, ref] = (0, 0) if -1 in (offset, length) else (offset, length)
        # Fetched together with the special headers, among which they lie.
        wanted = special | {k: span for k, span in self._plain.items() if k[0] in (NUMBER_TYPE, TABLE_HEADER, GROUP)}
        self._read = dict(zip(wanted, self._fetch(list(wanted.values())), strict=True))
        self._headers = {key: self._read.pop(key) for key in special}
        self._linked = self._follow_links()
        self._refs: dict[int, set[int]] = {}
        for tag, ref in (*self._plain, *special):
            self._refs.setdefault(tag, set()).add(ref)

    def __contains__(self, key: Key) -> bool:
        return key in self._plain or key in self._headers

    def refs(self, tag: int) -> list[int]:
        return sorted(self._refs.get(tag, ()))

    def special(self, key: Key) -> tuple[int, bytes]:
        """The way an element is stored and the rest of its header, or 0 for plain bytes."""
        header = self._headers.get(key, b"")
        return int.from_bytes(header[:2]), header[2:]

    def runs(self, key: Key) -> list[Range]:
        """The ranges that a plain or linked element consists of, in order."""
        if key in self._linked:
            runs = self._linked[key]
        elif (way := self.special(key)[0]) == EXTERNAL:
            name = self.special(key)[1][12:].decode(errors="replace").strip("\0")
            raise UnsupportedError(f"its data is in the external file {name!r}; hrepack copies it in")
        elif key in self._headers:
            raise UnsupportedError(f"it is stored as an HDF4 special element of kind {way}")
        elif key in self._plain:
            runs = [self._plain[key]] if self._plain[key][1] else []
        else:
            raise FormatError(f"damaged: it refers to the HDF4 element {key[0]}/{key[1]}, which it lacks")
        for offset, length in runs:
            if offset != ZEROS and (offset < 0 or length < 0 or offset + length > self.source.size):
                raise FormatError(f"truncated: data ends at byte {offset + length:,} but it has {self.source.size:,}")
        return runs

    def load(self, keys: Iterable[Key]) -> None:
        """Fetch in one round trip what `read` will be asked for."""
        runs = {key: self.runs(key) for key in keys if key not in self._read}
        blocks = iter(self._fetch([run for some in runs.values() for run in some]))
        self._read |= {key: b"".join(islice(blocks, len(some))) for key, some in runs.items()}

    def read(self, key: Key) -> bytes:
        if key not in self._read:
            self.load([key])
        return self._read[key]

    def _fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        self._spend(sum(abs(length) for _, length in ranges))
        return self.source.read_many(ranges)

    def _spend(self, count: int) -> None:
        """Structures that loop or lie on top of each other add up to more than the file."""
        self._allowance -= count
        if self._allowance < 0:
            raise FormatError("truncated or damaged: its HDF4 structures are larger than the file")

    def _descriptors(self) -> list[tuple[int, int, int, int]]:
        descriptors, seen, at = list[tuple[int, int, int, int]](), set(), 4
        while at:
            if at in seen:
                raise FormatError("damaged: its list of HDF4 elements runs in a circle")
            seen.add(at)
            count, following = struct.unpack(">HI", self.source.read(at, 6))
            self._spend(12 * count)
            descriptors += struct.iter_unpack(">HHii", self.source.read(at + 6, 12 * count))
            at = following
        return descriptors

    def _follow_links(self) -> dict[Key, list[Range]]:
        """Each linked element has a chain of tables that list its blocks."""
        heads = {key: struct.unpack_from(">IIIH", self.special(key)[1]) for key in self._headers if self._links(key)}
        blocks: dict[Key, list[int]] = {key: [] for key in heads}
        waiting, seen = {key: head[3] for key, head in heads.items()}, set[int]()
        while waiting := {key: ref for key, ref in waiting.items() if ref}:
            if not seen.isdisjoint(waiting.values()):
                raise FormatError("damaged: its linked blocks run in a circle")
            seen.update(waiting.values())
            tables = self._fetch([self._plain[BLOCK, ref] for ref in waiting.values()])
            for key, table in zip(list(waiting), tables, strict=True):
                waiting[key], *refs = struct.unpack_from(f">{heads[key][2] + 1}H", table)
                blocks[key] += refs
        return {key: self._joined(blocks[key], *heads[key][:2]) for key in heads}

    def _links(self, key: Key) -> bool:
        return self.special(key)[0] == LINKED

    def _joined(self, refs: list[int], left: int, block_length: int) -> list[Range]:
        """The first block is the element as it was before it grew, so it has a length of its own."""
        runs: list[Range] = []
        for n, ref in enumerate(refs):
            offset, length = self._plain[BLOCK, ref] if ref else (ZEROS, block_length)
            if length := min(block_length if n else length, left):
                left -= length
                if runs and runs[-1][0] != ZEROS and sum(runs[-1]) == offset:
                    runs[-1] = runs[-1][0], runs[-1][1] + length
                else:
                    runs.append((offset, length))
        if left:
            raise FormatError("damaged: an element is longer than its linked blocks")
        return runs
