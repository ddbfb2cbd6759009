"""What the cache of indexes holds. It is JSON, compressed with zstd.

The files of a series repeat nearly everything, so each distinct header, layout, set of attributes and array is listed
once, and is referred to by its position in that list. What each file has for itself is held in columns.

Long arrays would be copied several times on their way through JSON. They are *attachments* instead, which lie one after
another before it, in a frame that zstd skips.
"""

from collections.abc import Mapping
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from chunkbook.model.source import Source
from chunkbook.recipefile.schema import AttributeSpec, AttrsSpec, Count, LayoutSpec, NodePath, TypeSpec

SKIPPED_FRAME: Final = b"\x50\x2a\x4d\x18"
"""It is followed by the frame's size in 4 bytes."""
SKIPPED_HEADER_BYTES: Final = 8

UNSTORED: Final = 0
"""The variable has no bytes at any address."""
CHUNKED: Final = 1
"""The variable has a table of chunks."""

CachedStorage: TypeAlias = Literal[0, 1] | tuple[Count, tuple[Count, ...]]
"""UNSTORED, CHUNKED, or the offset and strides of plain bytes."""


class CachedHeader(Struct, array_like=True):
    """A Header, with the positions of its layout and its attributes."""

    dims: tuple[NodePath, ...]
    shape: tuple[Count, ...]
    layout: Count
    attrs: Count
    extent: tuple[Count, ...] | None
    padding: bytes
    enum: tuple[tuple[str, int], ...]
    unlimited: tuple[str, ...]
    packings: list[AttrsSpec]
    renamed_from: str
    written: list[Count] | None


class CachedStack(Struct, array_like=True, gc=False):
    """Arrays of one type and shape that were read while indexing, such as each file's time, along a new first axis."""

    type: TypeSpec
    shape: tuple[Count, ...]
    data: bytes
    strings: list[str]
    attachment: Count | None = None
    """The position of the Blosc chunk that has the bytes of a long stack, in place of `data`."""


class CachedForm(Struct, array_like=True):
    """What most files have in common with others. The two lists have an item for each variable in the header set."""

    header_set: Count
    storage: list[CachedStorage]
    has_values: list[bool]
    groups: dict[str, list[str]]
    """The names of each group's attributes."""
    unsupported: dict[str, str]


class CachedGroup(Struct):
    """The attributes of one group in all files."""

    constant: AttrsSpec
    varying: dict[str, list[AttributeSpec | None]]
    """A value for each file."""


class CachedSources(Struct):
    """What a cache must hold itself when it is not inside a recipe."""

    sources: list[Source]
    """One whose location is that of its file has '' there, so that the cache stays true when the files move."""
    chunk_table: bytes


class IndexCache(Struct):
    """The whole cache.

    File n belongs to the recipe's source n. The files' chunk tables are not repeated here: they lie one after the
    other in the recipe's table, by variable and then by file.
    """

    version: str
    outside_versions: dict[str, list[str]]
    """For each kind of file, the versions of the plugin and the libraries that parsed it."""
    groups: dict[str, CachedGroup]
    attrs: list[AttrsSpec]
    layouts: list[LayoutSpec]
    headers: list[CachedHeader]
    header_sets: list[dict[str, Count]]
    """The header of each variable of a file."""
    stacks: list[CachedStack]
    """The arrays are numbered through all of them."""
    forms: list[CachedForm]
    form_of_file: list[Count]
    values: list[Count]
    """File by file, the number of the array of each variable that has values."""
    digests: dict[Count, Mapping[str, str]]
    """By the number of the file, for those that have any. So are the contexts."""
    contexts: dict[Count, str]
    attachment_sizes: list[Count]
    standalone: CachedSources | None = None
