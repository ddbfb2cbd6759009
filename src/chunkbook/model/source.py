"""What a recipe remembers of each file."""

from typing import NamedTuple

HEAD_BYTES = 1 << 16
"""The size of the first read of every file, its head. These bytes are always part of the file's checksum."""


class Stamp(NamedTuple):
    """What the file system or the server says about a file, without its contents being read."""

    size: int
    modified: int
    """Nanoseconds since 1970, or 0 if unknown."""
    etag: str = ""

    @property
    def shows_changes(self) -> bool:
        """Whether a changed file would have another stamp. A size alone does not show that."""
        return self.modified != 0 or self.etag != ""

    def vouches_for(self, other: "Stamp") -> bool:
        """Return whether the two stamps prove that a file has not changed between them."""
        return self == other and self.shows_changes


UNSEEN = Stamp(-1, 0)
"""The stamp of a file that chunkbook has never opened, as in imported references. A change to it goes unnoticed."""


class Source(NamedTuple):
    """One file of a recipe: where it is, and how to tell whether it is still what was indexed."""

    location: str
    """An absolute path or a URL."""
    stamp: Stamp
    checksum: int
    """The CRC-32 of the head and of `ranges`, which together are all the bytes that the index was made from."""
    ranges: tuple[int, ...] = ()
    """The bytes beyond the head that were read, as one flat list: offset, length, offset, length and so on."""
    kind: str = ""
    """The format that it was parsed as. It is empty if only references to the file were read."""
    data: bytes = b""
    """If set, the recipe holds these bytes, and `location` is only where they came from."""
    label: str = ""
    """In a lazy recipe, the date or number that the file stands for."""

    @property
    def can_change(self) -> bool:
        """Whether a change could be noticed: the bytes are in a file, and there is a record to check it against."""
        return not self.data and self.stamp != UNSEEN
