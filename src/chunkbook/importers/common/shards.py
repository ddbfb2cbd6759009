"""The index of a Zarr shard, which says where each chunk lies inside it."""

from math import prod

import numpy as np

from chunkbook.codecs.chain import ChunkDecoder
from chunkbook.errors import FormatError, SourceError
from chunkbook.importers.common.arrays import Sharding, ZarrArray
from chunkbook.importers.common.references import stack_rows
from chunkbook.model.attrs import Array
from chunkbook.model.layout import c_strides, chunk_grid
from chunkbook.model.source import Source
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_source

_ENTRY_BYTES = 16
"""An index has an offset and a length of 8 bytes for each chunk."""
_UNWRITTEN = 2**64 - 1
_CHECKSUM_BYTES = 4


def read_shard_indexes(array: ZarrArray, source: Source, shard_rows: Array) -> tuple[Source, Array]:
    """Turn the rows of references to one file's shards into those of the chunks in them.

    The file's record comes back with them. Its checksum now covers the indexes, so a rewritten shard is noticed.
    """
    try:
        with open_source(source) as handle:
            file = ByteSource(handle, {})
            chunk_rows = stack_rows(_chunks_in_shard(array, file, row) for row in shard_rows.tolist())
            is_inline = bool(source.data)
            return (source if is_inline else file.describe()), chunk_rows
    except FormatError as error:
        raise SourceError(source.location, f"the index of a shard is damaged: {error}", "Fetch it again.") from error


def _chunks_in_shard(array: ZarrArray, file: ByteSource, shard_row: list[int]) -> Array:
    assert array.sharding is not None
    shard_number, file_number, shard_offset, shard_length = shard_row
    entries = _read_index(array.sharding, file, shard_offset, shard_length)

    # The position of each of the shard's chunks in the whole array's grid of chunks.
    grid = chunk_grid(array.shape, array.chunks)
    chunks_per_shard = chunk_grid(array.sharding.shape, array.chunks)
    first_position = np.array(np.unravel_index(shard_number, array.grid), np.int64) * chunks_per_shard
    positions = first_position + np.indices(chunks_per_shard).reshape(len(grid), len(entries)).T

    # A shard at the edge of the array reaches beyond it.
    is_used = (entries != _UNWRITTEN).any(axis=1) & (positions < grid).all(axis=1)
    entries = entries[is_used]
    offsets, lengths = entries.astype(np.int64).T
    if (entries > shard_length).any() or (offsets + lengths > shard_length).any() or (lengths == 0).any():
        raise FormatError("a chunk lies outside the shard")
    numbers = positions[is_used] @ np.array(c_strides(grid), np.int64)
    files = np.full_like(numbers, file_number)
    return np.column_stack([numbers, files, shard_offset + offsets, lengths]).astype(np.int64)


def _read_index(sharding: Sharding, file: ByteSource, shard_offset: int, shard_length: int) -> Array:
    """Return the offset and length of each chunk of a shard, in C order."""
    layout = sharding.index_layout
    assert layout.chunks is not None
    chunk_count = prod(layout.chunks[:-1])
    # An index must have a known size, so its codecs can only be checksums.
    index_bytes = chunk_count * _ENTRY_BYTES + len(layout.codecs) * _CHECKSUM_BYTES
    if index_bytes > shard_length:
        raise FormatError(f"it needs {index_bytes:,} bytes, and the shard has {shard_length:,}")
    index_offset = shard_offset if sharding.index_is_first else shard_offset + shard_length - index_bytes
    return ChunkDecoder(layout).decode(file.read(index_offset, index_bytes)).reshape(chunk_count, 2)
