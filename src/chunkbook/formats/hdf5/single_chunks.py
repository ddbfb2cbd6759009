"""Where the data lies in datasets that are one chunk under a version 1 B-tree.

That is the usual case in daily files. The general way, with NumPy columns for each dataset, would be most of the work.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from chunkbook.formats.hdf5.btrees import CHUNK_NODE
from chunkbook.formats.hdf5.data_layout import ChunkedLayout, ChunkIndexType
from chunkbook.formats.hdf5.datasets import Hdf5Dataset
from chunkbook.formats.hdf5.file import Hdf5File
from chunkbook.model.attrs import Array

_LEAF_OF_ONE_CHUNK = CHUNK_NODE + b"\x00\x01\x00"
"""How a version 1 B-tree starts if its root is at level 0 and has 1 entry."""


class SingleChunkNode(NamedTuple):
    """The root of the B-tree of a dataset that has room for only one chunk."""

    path: str
    offset: int
    fields: struct.Struct


def single_chunk_nodes(file: Hdf5File, datasets: Mapping[str, Hdf5Dataset]) -> list[SingleChunkNode]:
    """Return where to look for the chunk of each such dataset. The files of a series share this."""
    if file.sizes.address != 8:
        return []
    nodes = []
    for path, dataset in datasets.items():
        layout = dataset.data_layout
        if not isinstance(layout, ChunkedLayout) or layout.index_type != ChunkIndexType.BTREE_V1:
            continue
        shape = dataset.description.dataspace.shape
        fits_one_chunk = all(length <= chunk for length, chunk in zip(shape, layout.chunk_dims, strict=False))
        if layout.address is not None and fits_one_chunk and 0 not in dataset.description.shape:
            nodes.append(SingleChunkNode(path, file.base + layout.address, _node_fields(len(shape))))
    return nodes


@cache
def _node_fields(ndim: int) -> struct.Struct:
    """A node's start and siblings, then its first chunk's length, filter mask, origin and address."""
    return struct.Struct(f"<8s16xII{8 * (ndim + 1)}sQ")


def single_chunk_tables(file: Hdf5File, nodes: Sequence[SingleChunkNode]) -> dict[str, Array]:
    """Return the chunk table of each dataset by its path. One whose node is in any way unusual is left out."""
    source = file.source
    paths = []
    numbers: list[int] = []
    for path, node_offset, fields in nodes:
        start, length, filter_mask, origin, address = fields.unpack(source.read(node_offset, fields.size))
        offset = file.base + address
        if start == _LEAF_OF_ONE_CHUNK and not origin.strip(b"\0") and 0 < length <= source.size - offset:
            paths.append(path)
            numbers += (offset, length, filter_mask)
    tables = np.array(numbers, np.int64).reshape(-1, 1, 3)
    return dict(zip(paths, tables, strict=True))
