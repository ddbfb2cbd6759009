"""The index of a Zarr shard."""

from math import prod

import numpy as np

from chunkbook.codecs.chain import ChunkDecoder
from chunkbook.errors import FormatError
from chunkbook.importers.metadata import ZarrArray
from chunkbook.model.attrs import Array
from chunkbook.model.layout import c_strides, chunk_grid
from chunkbook.storage.bytesource import ByteSource

_UNWRITTEN = 2**64 - 1
_CHECKSUM_BYTES = 4


def chunks_in(array: ZarrArray, file: ByteSource, row: list[int]) -> Array:
    """From a shard's row of references to those of its chunks."""
    assert array.sharding is not None
    number, target, offset, length = row
    shape, layout, index_is_first = array.sharding
    inner, grid = chunk_grid(shape, array.chunks), chunk_grid(array.shape, array.chunks)
    size = prod(inner) * 16 + _CHECKSUM_BYTES * len(layout.codecs)
    if size > length:
        raise FormatError(f"it needs {size:,} bytes, and the shard has {length:,}")
    index = ChunkDecoder(layout).decode(file.read(offset if index_is_first else offset + length - size, size))
    corner = np.array(np.unravel_index(number, array.grid), np.int64) * inner
    cells = np.indices(inner).reshape(len(inner), prod(inner)).T + corner
    spans = index.reshape(-1, 2)
    kept = (spans != _UNWRITTEN).any(axis=1) & (cells < grid).all(axis=1)
    spans = spans[kept]
    if (spans > length).any() or (spans.sum(axis=1) > length).any() or not spans[:, 1].all():
        raise FormatError("a chunk lies outside the shard")
    starts, lengths = spans.astype(np.int64).T
    numbers = cells[kept] @ np.array(c_strides(grid), np.int64)
    return np.column_stack([numbers, np.full_like(numbers, target), offset + starts, lengths]).astype(np.int64)
