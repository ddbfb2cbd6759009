"""One Zarr array, in terms that do not depend on the version of its format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common.data_types import TEXT
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Layout, Packing, c_strides, chunk_grid
from chunkbook.model.limits import MAX_STORE_CHUNKS, check_chunk_count, check_shape

_MAX_LENGTH = 1 << 62
_MAX_CHUNK_BYTES = 1 << 34
_INDEX_IN_A_KEY = "(?:0|[1-9][0-9]{0,17})"
"""A number with no leading zeros that fits an int64."""


class Sharding(NamedTuple):
    """How an array's chunks are gathered into shards, each of which has an index of the chunks in it."""

    shape: tuple[int, ...]
    index_layout: Layout
    index_is_first: bool


class KeyEncoding(NamedTuple):
    """How a position in the grid of chunks is spelled as a key, such as 'c/0/1' or '0.1'."""

    starts_with_c: bool
    separator: str

    def join(self, indices: Sequence[str]) -> str:
        """Return the key that has these indices. A scalar has none."""
        if self.starts_with_c:
            return self.separator.join(["c", *indices])
        return self.separator.join(indices) if indices else "0"


@dataclass(frozen=True, slots=True)
class ZarrArray:
    """What an array's metadata says."""

    prefix: str
    """What its keys start with: 'group/name/'."""
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dimension_names: Sequence[str | None]
    layout: Layout
    attrs: dict[str, Any]
    fill: Array
    """The value of unwritten chunks, as an array with no axes."""
    key_encoding: KeyEncoding
    text_codec: str = ""
    """For strings of any length, the codec that turns them into bytes."""
    sharding: Sharding | None = None

    @property
    def name(self) -> str:
        """Its path in the store, for messages."""
        return self.prefix.removesuffix("/")

    @property
    def grid(self) -> tuple[int, ...]:
        """How many objects with a key there are along each axis. They are shards, or else chunks."""
        return chunk_grid(self.shape, self.sharding.shape if self.sharding else self.chunks)

    def all_keys(self) -> list[str]:
        """Return the key of every object, without the prefix, in C order."""
        if 0 in self.grid:
            return []
        return [self.key_encoding.join(list(map(str, position))) for position in np.ndindex(self.grid)]

    def find_chunks(self, keys: Sequence[str]) -> tuple[list[str], Array]:
        """Return those of the keys below the prefix that name an object in the grid, and its number in C order."""
        grid = self.grid
        is_chunk_key = _key_pattern(self.key_encoding, len(grid)).fullmatch
        chunk_keys = list(filter(is_chunk_key, keys))
        if not chunk_keys:
            self._refuse_other_separator(keys)
        if not grid or not chunk_keys:
            return chunk_keys, np.zeros(len(chunk_keys), np.int64)
        # There may be millions of keys, so all their numbers are parsed in one go.
        numbers_as_text = " ".join(chunk_keys).replace("c", "").replace(self.key_encoding.separator, " ")
        positions = np.array(numbers_as_text.split(), np.int64).reshape(-1, len(grid))
        # An array that has shrunk may leave chunks behind.
        inside = np.flatnonzero((positions < grid).all(axis=1))
        return [chunk_keys[n] for n in inside.tolist()], positions[inside] @ np.array(c_strides(grid))

    def _refuse_other_separator(self, keys: Sequence[str]) -> None:
        """Early writers of nested stores did not declare their '/', and the whole array would read as unwritten."""
        declared = self.key_encoding.separator
        other = self.key_encoding._replace(separator="/" if declared == "." else ".")
        if any(map(_key_pattern(other, len(self.grid)).fullmatch, keys)):
            raise UnsupportedError(
                f"the keys of its chunks have {other.separator!r} where its metadata says {declared!r}"
            )


def _key_pattern(encoding: KeyEncoding, rank: int) -> re.Pattern[str]:
    as_pattern = encoding._replace(separator=re.escape(encoding.separator))
    return re.compile(as_pattern.join([_INDEX_IN_A_KEY] * rank))


def checked_shapes(shape: Sequence[int], chunks: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the shapes of an array and of its chunks, once they are seen to make a grid."""
    are_lengths = all(type(length) is int and 0 <= length < _MAX_LENGTH for length in (*shape, *chunks))
    if len(shape) != len(chunks) or not are_lengths:
        raise FormatError(f"damaged: an array has the shape {shape} and the chunks {chunks}")
    if 0 in chunks and 0 not in shape:
        raise UnsupportedError("its chunks have no size")
    return tuple(shape), tuple(max(length, 1) for length in chunks)


def completed(array: ZarrArray) -> ZarrArray:
    """Check an array against our limits, and return it with its fill value and packing in its layout."""
    layout = array.layout
    if (layout.dtype == TEXT) != bool(array.text_codec):
        raise UnsupportedError("objects other than strings are not supported")
    check_chunk_count(prod(chunk_grid(array.shape, array.chunks)), MAX_STORE_CHUNKS)
    check_shape(array.shape, layout.dtype.itemsize)
    if prod(array.chunks) * layout.dtype.itemsize > _MAX_CHUNK_BYTES:
        raise UnsupportedError(f"its chunks of {array.chunks} are too large")
    if array.key_encoding.separator not in (".", "/"):
        raise UnsupportedError(f"{array.key_encoding.separator!r} in the keys of its chunks is not supported")

    fill = b"" if array.text_codec else array.fill.tobytes()
    is_zero = not any(fill)
    layout = replace(layout, fill=b"" if is_zero else fill, packing=Packing(array.attrs))
    # This leaves out an `order` that makes no difference, so that equal layouts compare equal.
    layout = layout.with_axes(range(len(array.shape)))
    return replace(array, layout=layout)
