"""The data layout message, which says whether a dataset is stored in one piece or in chunks, and at what address."""

from typing import NamedTuple

from chunkbook.errors import UnsupportedError
from chunkbook.formats.hdf5.file import FieldReader, FieldSizes
from chunkbook.formats.hdf5.object_headers import HeaderMessage

# The layout classes.
_COMPACT = 0
_CONTIGUOUS = 1
_CHUNKED = 2

# The flags of a chunked layout, from version 4 on.
_UNFILTERED_EDGE_CHUNKS = 0x01
_FILTERED_SINGLE_CHUNK = 0x02

_VIRTUAL_DATASET = "a virtual dataset; index the files that it refers to"


class ChunkIndexType:
    """The ways in which a dataset's chunks can be found. Layouts before version 4 always use BTREE_V1."""

    BTREE_V1 = 0
    SINGLE_CHUNK = 1
    IMPLICIT = 2
    FIXED_ARRAY = 3
    EXTENSIBLE_ARRAY = 4
    BTREE_V2 = 5


_INDEX_PARAMETER_SIZES = {
    ChunkIndexType.SINGLE_CHUNK: 0,
    ChunkIndexType.IMPLICIT: 0,
    ChunkIndexType.FIXED_ARRAY: 1,
    ChunkIndexType.EXTENSIBLE_ARRAY: 5,
    ChunkIndexType.BTREE_V2: 6,
}


class ContiguousLayout(NamedTuple):
    """Values that lie in one run of plain bytes. Compact data, inside the object header, is treated like that too."""

    address: int | None
    """None if nothing was ever written."""
    size: int | None = None
    """None if the message does not say."""


class ChunkedLayout(NamedTuple):
    """Values that lie in chunks."""

    address: int | None
    """That of the chunk index, or of the first chunk where the index type needs none. None if nothing was written."""
    chunk_dims: tuple[int, ...]
    """The shape of a chunk and then, as one more dimension, the size of an element in bytes."""
    index_type: int = ChunkIndexType.BTREE_V1
    has_unfiltered_edges: bool = False
    """Whether chunks that reach past the dataset's shape skip the filters."""
    single_chunk_size: int | None = None
    """The stored size of the one chunk, if the index type is SINGLE_CHUNK and there are filters."""
    single_chunk_mask: int = 0


def parse_data_layout(message: HeaderMessage, sizes: FieldSizes) -> ContiguousLayout | ChunkedLayout:
    """Return what a data layout message of version 1 to 5 says."""
    fields = FieldReader(message.body, sizes)
    version = fields.number(1)
    if version in (1, 2):
        return _parse_version_1_or_2(fields, message.address)
    if version not in (3, 4, 5):
        raise UnsupportedError(f"HDF5 layout version {version} is newer than this chunkbook knows")

    layout_class = fields.number(1)
    if layout_class == _COMPACT:
        return _compact_layout(fields, message.address, size=fields.number(2))
    if layout_class == _CONTIGUOUS:
        return ContiguousLayout(fields.address(), size=fields.length())
    if layout_class != _CHUNKED:
        raise UnsupportedError(_VIRTUAL_DATASET)
    if version == 3:
        dimensionality = fields.number(1)
        return ChunkedLayout(fields.address(), chunk_dims=fields.numbers(dimensionality, 4))
    return _parse_chunked_version_4(fields)


def _parse_version_1_or_2(fields: FieldReader, message_address: int) -> ContiguousLayout | ChunkedLayout:
    dimensionality = fields.number(1)
    layout_class = fields.number(1)
    fields.skip(5)  # reserved
    address = None if layout_class == _COMPACT else fields.address()
    dims = fields.numbers(dimensionality, 4)
    if layout_class == _COMPACT:
        return _compact_layout(fields, message_address, size=fields.number(4))
    if layout_class == _CHUNKED:
        return ChunkedLayout(address, dims)
    return ContiguousLayout(address)


def _compact_layout(fields: FieldReader, message_address: int, size: int) -> ContiguousLayout:
    """The values are the next `size` bytes of the message."""
    address = message_address + fields.position
    fields.skip(size)
    return ContiguousLayout(address, size)


def _parse_chunked_version_4(fields: FieldReader) -> ChunkedLayout:
    flags, dimensionality, dim_size = fields.take(3)
    chunk_dims = fields.numbers(dimensionality, dim_size)
    index_type = fields.number(1)
    if index_type not in _INDEX_PARAMETER_SIZES:
        raise UnsupportedError(f"HDF5 chunk index type {index_type} is newer than this chunkbook knows")
    single_chunk_size = None
    single_chunk_mask = 0
    if index_type == ChunkIndexType.SINGLE_CHUNK and flags & _FILTERED_SINGLE_CHUNK:
        single_chunk_size = fields.length()
        single_chunk_mask = fields.number(4)
    fields.skip(_INDEX_PARAMETER_SIZES[index_type])  # the index's own header repeats them
    return ChunkedLayout(
        address=fields.address(),
        chunk_dims=chunk_dims,
        index_type=index_type,
        has_unfiltered_edges=bool(flags & _UNFILTERED_EDGE_CHUNKS),
        single_chunk_size=single_chunk_size,
        single_chunk_mask=single_chunk_mask,
    )
