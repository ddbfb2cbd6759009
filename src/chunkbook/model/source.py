"""What a recipe remembers of each file."""

from typing import NamedTuple

HEAD_BYTES = 1 << 16
"""The first read of every file. It is always part of the file's checksum."""


class Stamp(NamedTuple):
    """What the file system or server says about a file."""

    size: int
    modified: int
    """Nanoseconds since 1970, or 0 if unknown."""
    etag: str = ""

    def vouches_for(self, other: "Stamp") -> bool:
        """Whether the two prove an unchanged file. A size alone does not."""
        return self == other and bool(self.modified or self.etag)


UNSEEN = Stamp(-1, 0)
"""Of a file that others indexed and we never opened. Changes to it cannot be noticed."""


class Source(NamedTuple):
    location: str
    """An absolute path or a URL."""
    stamp: Stamp
    checksum: int
    """CRC-32 of the head and of `ranges`: all the bytes that the index was made from."""
    ranges: tuple[int, ...] = ()
    """Offset, length, offset, length..."""
    kind: str = ""
    """The format that it was parsed as. Empty where only references to it were read."""
    data: bytes = b""
    """If set, the recipe holds these bytes, and `location` is only where they came from."""

    label: str = ""
    """In a lazy recipe, the date or number that the file stands for."""

    @property
    def can_change(self) -> bool:
        """Whether there is a file, and a record to check it against."""
        return not self.data and self.stamp != UNSEEN
