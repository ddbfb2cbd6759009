"""Where the chunks of one array are. There may be millions, so they are the rows of one int64 array."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from chunkbook.errors import UnsupportedError
from chunkbook.model.attrs import Array

# The columns of the rows.
CHUNK = 0
"""The chunk's number in C order."""
FILE = 1
"""The number of the file that holds it, or INLINE."""
OFFSET = 2
LENGTH = 3
"""Its bytes, or WHOLE_FILE."""
COLUMN_COUNT = 4

INLINE = -1
"""The chunk's bytes are among the references themselves."""
WHOLE_FILE = -1
"""The chunk is all of its file, whose size is not yet known."""

_MAX_INLINE_BYTES = 1 << 30

T = TypeVar("T", bound=Hashable)


class ReferredFile(NamedTuple):
    """A file that holds chunks, and what the references expect of it."""

    location: str
    may_be_absent: bool = False
    """True for a Zarr chunk that no listing has shown. If it is absent, it was never written."""
    etag: str = ""
    """If this is set, the references are void for a file with another ETag."""
    not_modified_after: int = 0
    """If this is set, they are void for a file that was modified later. It is in seconds since 1970."""


class ChunkReferences(NamedTuple):
    """A row for each written chunk of an array, or for each shard, and what the rows point into."""

    rows: Array
    files: Sequence[ReferredFile]
    inline_bytes: bytes = b""


class Numbering(Generic[T]):
    """Gives each distinct item a number, from 0 on, in the order in which they are met."""

    def __init__(self) -> None:
        self._numbers: dict[T, int] = {}

    def number(self, item: T) -> int:
        """Return an item's number, which is the next free one if the item is new."""
        return self._numbers.setdefault(item, len(self._numbers))

    def items(self) -> list[T]:
        """Return the items in the order of their numbers."""
        return list(self._numbers)


class InlineChunks:
    """Gathers the bytes of inline chunks into one run, in which equal chunks stand once."""

    def __init__(self) -> None:
        self._offsets: dict[bytes, int] = {}
        self._size = 0

    def add(self, data: bytes) -> tuple[int, int, int]:
        """Return the FILE, OFFSET and LENGTH for a chunk's row."""
        if data not in self._offsets:
            self._offsets[data] = self._size
            self._size += len(data)
            if self._size > _MAX_INLINE_BYTES:
                raise UnsupportedError("it has more than 1 GB of inline chunks")
        return INLINE, self._offsets[data], len(data)

    def joined(self) -> bytes:
        """Return the run of bytes that the offsets count in."""
        return b"".join(self._offsets)


def stack_rows(blocks: Iterable[Array]) -> Array:
    """Join blocks of rows, of which there may be none."""
    return np.concatenate([np.empty((0, COLUMN_COUNT), np.int64), *blocks])
