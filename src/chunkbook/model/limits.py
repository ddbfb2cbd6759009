"""How much a file may claim. Each limit lies above what real archives hold; docs/limits.md lists them."""

from collections.abc import Sequence
from math import prod

from chunkbook.errors import UnsupportedError

MAX_AXES = 32
MAX_BANDS = 1 << 16
MAX_AXIS_LENGTH = 1 << 40
MAX_VARIABLE_BYTES = 1 << 50
MAX_ITEM_BYTES = 1 << 24
MAX_CHUNK_BYTES = 1 << 32
"""Of a chunk that has codecs, once decoded."""

MAX_CHUNKS = 1 << 24
"""Places in one variable's chunk grid, besides those that the size of its file accounts for."""
MAX_STORE_CHUNKS = 1 << 26
"""The same for an array of a store or of references, which has no one file to compare with."""
CHUNK_ROW_BYTES = 24

MAX_UNSTORED_BYTES, MAX_UNSTORED_CELLS, MAX_UNSTORED_CHUNKS = 1 << 26, 1 << 22, 1 << 18
"""Of a coordinate or text that is read whole, besides what its stored bytes can inflate to."""
MAX_INFLATION = 1100
"""Just above what deflate can reach."""

MAX_OBJECTS = 1_000_000
MAX_NESTING = 100
MAX_SOFT_LINKS = 16

MAX_TABLE_VALUES, MAX_TABLE_BYTES = 1 << 28, 1 << 31
"""In one column of a Parquet table."""


def indexing_bytes(file_size: int) -> int:
    """What indexing one file may read and hold."""
    return (1 << 30) + 16 * file_size


def max_chunks(file_size: int) -> int:
    """A written chunk takes at least 8 bytes of its file."""
    return MAX_CHUNKS + file_size // 8


def max_links(file_size: int) -> int:
    """Groups that link to each other can have far more paths than the file has room for links."""
    return min(10_000 + file_size // 8, MAX_OBJECTS)


def check_shape(shape: Sequence[int], item_size: int) -> None:
    if len(shape) > MAX_AXES:
        raise UnsupportedError(f"it has {len(shape):,} axes, and the limit is {MAX_AXES}")
    if not 0 <= item_size <= MAX_ITEM_BYTES:
        raise UnsupportedError(f"each of its values has {item_size:,} bytes, and the limit is {MAX_ITEM_BYTES:,}")
    # An empty array's other axes still enter strides and block sizes.
    nbytes = prod([length or 1 for length in shape]) * (item_size or 1)
    if nbytes > MAX_VARIABLE_BYTES or not all([0 <= length <= MAX_AXIS_LENGTH for length in shape]):
        raise UnsupportedError(f"its shape {tuple(shape)} is past the limits on size")


def check_chunk_count(count: int, most: int) -> None:
    if count > most:
        raise UnsupportedError(
            f"it has room for {count:,} chunks, and the limit is {most:,}; rewrite it with larger chunks"
        )


def check_held(cells: int, item_size: int, stored_bytes: int, unwritten_chunks: int = 0) -> None:
    """Before an array is made in memory from this many bytes of a file."""
    backed = stored_bytes * MAX_INFLATION
    is_large = cells > MAX_UNSTORED_CELLS + backed or cells * item_size > MAX_UNSTORED_BYTES + backed
    if is_large or unwritten_chunks > MAX_UNSTORED_CHUNKS:
        raise UnsupportedError(f"its {cells:,} values must be held in memory, and hardly any were written")
