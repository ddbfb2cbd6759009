"""One file's index: what a parser returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.layout import Layout, Packing, c_strides, chunk_grid

NOWHERE = -1
"""The address of storage that was never written."""
DEFERRED = -2
"""The address of a piece whose file is not yet indexed."""


Enum: TypeAlias = tuple[tuple[str, int], ...]
"""The names and numbers of an enum type; empty for other types."""


@dataclass(frozen=True, slots=True, eq=False)
class Header:
    """All of a variable but its whereabouts.

    Parsers hand out the same object for the same bytes, and it hashes by identity, so later
    stages work once per kind of file, not once per file.
    """

    dims: tuple[str, ...]
    """Paths, since groups may each have a dimension of one name."""
    shape: tuple[int, ...]
    layout: Layout
    attrs: Attrs
    extent: tuple[int, ...] | None = None
    """The stored shape, where it stops short of an unlimited dimension's length."""
    padding: bytes = b""
    """The value of cells beyond the extent."""
    enum: Enum = ()
    unlimited: tuple[str, ...] = ()
    packings: tuple[Packing, ...] = ()
    """One for each cell of the first axis, where bands are scaled differently."""
    renamed_from: str = ""

    @property
    def layouts(self) -> list[Layout]:
        return [replace(self.layout, packing=packing) for packing in self.packings] or [self.layout]

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return self.shape if self.extent is None else self.extent

    def row_strides(self) -> tuple[int, ...]:
        """How many rows of the chunk table lie between neighbouring chunks on each axis."""
        return c_strides(chunk_grid(self.stored_shape, self.layout.chunks or ()))


class Strided(NamedTuple):
    """Plain bytes: cell `index` starts at offset + sum(index * strides)."""

    offset: int
    strides: tuple[int, ...]


Storage: TypeAlias = Strided | Array | None
"""Plain bytes, a chunk table, or None if nothing is stored at any address.

A chunk table has one int64 row (offset, length, mask) per chunk in C order; length 0 is unwritten.
"""


@dataclass(slots=True)
class FileIndex:
    groups: Mapping[str, Attrs]
    headers: Mapping[str, Header]
    storage: Mapping[str, Storage]
    values: dict[str, Array] = field(default_factory=dict)
    """Stored values that are held in memory: strings from the parser, coordinates from the scan."""
    unsupported: Mapping[str, str] = field(default_factory=dict)
    """Why each variable ('/path') or attribute ('/path@name') is left out."""
    data_file: str = ""
    """The path or URL that the addresses are in, if the parsed file is only its sidecar."""
