"""An open file, wherever it is, and the merging of byte ranges read from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Self, TypeAlias

from chunkbook.errors import FormatError, SourceChanged, SourceError
from chunkbook.model.source import Stamp

Range: TypeAlias = tuple[int, int]
"""Offset and length."""

LOCAL_GAP, REMOTE_GAP = 4 << 10, 16 << 10
"""Ranges closer than this are read as one: the bytes between cost less than another request."""


def changed(location: str) -> SourceError:
    return SourceChanged(location, "changed while it was being read", "Try again once it has been written.")


class Handle(ABC):
    """Used by one thread at a time."""

    location: str
    gap: int
    readahead: int
    """The least that is worth fetching while parsing."""

    @abstractmethod
    def stamp(self) -> Stamp:
        """Costs no request once something has been read."""

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """Fewer bytes come back only at the end of the file."""

    def read_each(self, ranges: Sequence[Range]) -> list[bytes]:
        return [self.read(offset, length) for offset, length in ranges]

    def confirm(self) -> None:  # noqa: B027
        """Raise if the file has changed since it was opened, even if finding out takes a request."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class MemoryHandle(Handle):
    gap = readahead = 0

    def __init__(self, location: str, data: bytes) -> None:
        self.location, self._data = location, data

    def stamp(self) -> Stamp:
        return Stamp(len(self._data), 0)

    def read(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]

    def close(self) -> None:
        self._data = b""


def merge_ranges(ranges: Iterable[Range], gap: int) -> list[Range]:
    merged: list[Range] = []
    start = end = -gap - 1
    for offset, length in sorted(ranges):
        if offset > end + gap:
            if start >= 0:
                merged.append((start, end - start))
            start = offset
        if offset + length > end:
            end = offset + length
    if start >= 0:
        merged.append((start, end - start))
    return merged


def read_merged(handle: Handle, ranges: Sequence[Range]) -> list[memoryview]:
    """Read exactly these ranges, in as few requests as is worthwhile."""
    merged = merge_ranges(ranges, handle.gap)
    blocks = handle.read_each(merged)
    for (offset, length), block in zip(merged, blocks, strict=True):
        if len(block) < length:
            raise FormatError(f"the file ends before byte {offset + length:,}")
    views: list[memoryview] = [memoryview(b"")] * len(ranges)
    at, start, end, view = -1, 0, -1, memoryview(b"")
    for index in sorted(range(len(ranges)), key=ranges.__getitem__):
        offset, length = ranges[index]
        if offset + length > end:
            at += 1
            start, view = merged[at][0], memoryview(blocks[at])
            end = start + len(view)
        views[index] = view[offset - start : offset - start + length]
    return views
