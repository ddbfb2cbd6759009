"""An open file, wherever it is, and the merging of byte ranges read from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Self, TypeAlias

from chunkbook.errors import FormatError, SourceChanged
from chunkbook.model.source import Stamp

Range: TypeAlias = tuple[int, int]
"""The offset and length of some bytes."""

# Ranges closer than these are read as one, since the bytes between them cost less than another request.
LOCAL_GAP = 4 << 10
REMOTE_GAP = 16 << 10


def changed(location: str) -> SourceChanged:
    """Return the error for a file that was written to or replaced in the middle of a read."""
    return SourceChanged(location, "changed while it was being read", "Try again once it has been written.")


class Handle(ABC):
    """An open file, from which byte ranges are read. One thread at a time uses it, in a `with` block."""

    location: str
    gap: int
    """Ranges closer than this are worth reading as one."""
    readahead: int
    """The fewest bytes that are worth fetching while parsing. It is 0 where a read costs no round trip."""

    @abstractmethod
    def stamp(self) -> Stamp:
        """Return the file's size, time and ETag. This costs no request once something has been read."""

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """Return one range. Fewer bytes come back only at the end of the file."""

    def read_each(self, ranges: Sequence[Range]) -> list[bytes]:
        """Return several ranges, which a remote file fetches at the same time."""
        return [self.read(offset, length) for offset, length in ranges]

    def confirm(self) -> None:  # noqa: B027 (bytes in memory cannot change)
        """Raise SourceChanged if the file has changed since it was opened, even if finding out takes a request."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class MemoryHandle(Handle):
    """Bytes in memory, read as if they were the file at `location`."""

    gap = 0
    readahead = 0

    def __init__(self, location: str, data: bytes) -> None:
        self.location = location
        self._data = data

    def stamp(self) -> Stamp:
        return Stamp(len(self._data), 0)

    def read(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]

    def close(self) -> None:
        self._data = b""


def merge_ranges(ranges: Iterable[Range], gap: int) -> list[Range]:
    """Return sorted ranges that cover the given ones, joining those that lie no more than `gap` bytes apart."""
    ordered = sorted(ranges)
    if not ordered:
        return []
    merged = []
    start = end = ordered[0][0]
    for offset, length in ordered:
        if offset > end + gap:
            merged.append((start, end - start))
            start = offset
        if offset + length > end:
            end = offset + length
    merged.append((start, end - start))
    return merged


def read_merged(handle: Handle, ranges: Sequence[Range]) -> list[memoryview]:
    """Return exactly these ranges, in their order, read in as few requests as is worthwhile."""
    merged = merge_ranges(ranges, handle.gap)
    return cut_blocks(merged, read_exactly(handle, merged), ranges)


def read_exactly(handle: Handle, ranges: Sequence[Range]) -> list[bytes]:
    """Return these ranges. Raises FormatError if the file ends before one of them does."""
    blocks = handle.read_each(ranges)
    for (offset, length), block in zip(ranges, blocks, strict=True):
        if len(block) < length:
            raise FormatError(f"the file ends before byte {offset + length:,}")
    return blocks


def cut_blocks(merged: Sequence[Range], blocks: Sequence[bytes], ranges: Sequence[Range]) -> list[memoryview]:
    """Return a view of each of `ranges`, given the `blocks` that were read for their `merged` form."""
    views = [memoryview(b"")] * len(ranges)
    remaining = zip(merged, blocks, strict=True)
    block = memoryview(b"")
    block_start = 0
    block_end = -1
    # Both lists are walked once, in the order of the file, since this runs for every chunk.
    for position in sorted(range(len(ranges)), key=ranges.__getitem__):
        offset, length = ranges[position]
        if offset + length > block_end:
            (block_start, block_length), data = next(remaining)
            block_end = block_start + block_length
            block = memoryview(data)
        views[position] = block[offset - block_start : offset - block_start + length]
    return views
