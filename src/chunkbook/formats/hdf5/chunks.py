"""From any chunk index to one chunk table. Entries are decoded as NumPy columns."""

import struct
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5 import datasets
from chunkbook.formats.hdf5.arrays import extensible_array, fixed_array
from chunkbook.formats.hdf5.btrees import v1_entries, v2_records
from chunkbook.formats.hdf5.datasets import Dataset, Description, Placement
from chunkbook.formats.hdf5.file import File
from chunkbook.model.attrs import Array
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import c_strides, chunk_grid
from chunkbook.model.limits import CHUNK_ROW_BYTES, check_chunk_count, max_chunks


class _Entries(NamedTuple):
    """Written chunks in any order."""

    cells: list[Array]
    """Their place in the chunk grid, one array per axis."""
    address: Array
    length: Array | int
    mask: Array | int


def has_index(placement: Placement) -> bool:
    return placement.chunks is not None and placement.indexing not in (datasets.SINGLE, datasets.IMPLICIT)


def locate(file: File, dataset: Dataset) -> Storage:
    description, placement = dataset.description, dataset.placement
    if placement.address is None or 0 in description.shape:
        return None
    if placement.chunks is None:
        item, offset = description.layout.dtype.itemsize, file.base + placement.address
        if offset + prod(description.shape) * item > file.source.size:
            raise FormatError("truncated or damaged: a variable's data lies past the end of the file")
        return Strided(offset, c_strides(description.shape, item))
    leaf = placement.indexing == datasets.BTREE_1 and _lone_leaf(description, file.sizes.address)
    if leaf and (table := _lone_chunk(file, placement.address, leaf)) is not None:
        return table
    grid = _grid(description)
    check_chunk_count(prod(grid), max_chunks(file.source.size))
    file.source.spend(prod(grid) * CHUNK_ROW_BYTES, UnsupportedError)
    if placement.indexing == datasets.BTREE_1:
        entries = v1_entries(file, placement.address, 1, 8 + 8 * len(placement.chunks))
        found = _btree_1(entries, placement.chunks, file.sizes.address)
    elif placement.indexing == datasets.BTREE_2:
        found = _btree_2(file, placement.address, prod(placement.chunks), len(grid))
    else:
        found = _by_position(file, description, placement, grid)
    table = _table(file, found, grid)
    if placement.plain_edges:
        _unfilter_edges(table.reshape(*grid, 3), description)
    return table


@lru_cache(1024)
def _grid(description: Description) -> tuple[int, ...]:
    shape = description.space.shape
    return chunk_grid(shape, (description.layout.chunks or ())[: len(shape)])


@lru_cache(1024)
def _lone_leaf(description: Description, address_size: int) -> struct.Struct | None:
    """The start of a B-tree that holds one chunk, for a dataset that has room for no more."""
    grid = _grid(description)
    if max(grid) > 1 or address_size != 8:
        return None
    return struct.Struct(f"<8s16xII{8 * len(grid) + 8}sQ")


def _lone_chunk(file: File, address: int, leaf: struct.Struct) -> Array | None:
    """The usual case in daily files, where setting up NumPy columns would be most of the work."""
    lead, length, mask, start, offset = leaf.unpack(file.read(address, leaf.size))
    offset += file.base
    if lead != b"TREE\x01\x00\x01\x00" or start.strip(b"\0") or not 0 < length <= file.source.size - offset:
        return None
    return np.array(((offset, length, mask),), np.int64)


def _column(records: bytes, record_size: int, at: int, width: int) -> Array:
    """One little-endian field of every record, as int64."""
    count = len(records) // record_size
    if count and width in (1, 2, 4, 8):
        return np.ndarray(count, f"<u{width}", records, at, (record_size,)).astype(np.int64)
    wide = np.zeros((count, 8), np.uint8)
    wide[:, :width] = np.frombuffer(records, np.uint8).reshape(count, record_size)[:, at : at + width]
    return wide.view("<i8")[:, 0]


def _btree_1(entries: bytes, chunks: tuple[int, ...], address_size: int) -> _Entries:
    key_size = 8 + 8 * len(chunks)
    size, cells = key_size + address_size, []
    for axis, chunk in enumerate(chunks[:-1]):
        start = _column(entries, size, 8 + 8 * axis, 8)
        cells.append(start // chunk)
        if not np.array_equal(cells[-1] * chunk, start):
            raise FormatError("damaged: a chunk does not start on the chunk grid")
    length, mask = _column(entries, size, 0, 4), _column(entries, size, 4, 4)
    return _Entries(cells, _column(entries, size, key_size, address_size), length, mask)


def _btree_2(file: File, address: int, chunk_bytes: int, rank: int) -> _Entries:
    records, size = v2_records(file, address)
    lead = size - 8 * rank
    cells = [_column(records, size, lead + 8 * axis, 8) for axis in range(rank)]
    return _Entries(cells, *_addresses(records, size, lead, file.sizes.address, chunk_bytes))


def _addresses(records: bytes, size: int, lead: int, width: int, plain: int) -> tuple[Array, Array, Array]:
    """An address, then for filtered chunks a length of any width and a mask."""
    address = _column(records, size, 0, width)
    if lead == width:
        return address, np.full(len(address), plain), np.zeros_like(address)
    return address, _column(records, size, width, lead - width - 4), _column(records, size, lead - 4, 4)


def _by_position(file: File, description: Description, placement: Placement, grid: tuple[int, ...]) -> _Entries:
    """Indexes that number chunks in the grid of the largest shape allowed, the unlimited axis first."""
    assert placement.chunks is not None and placement.address is not None
    plain, limits = prod(placement.chunks), description.space.limits
    widest = [-(-(limit or 1) // chunk) for limit, chunk in zip(limits, placement.chunks, strict=False)]
    if placement.indexing in (datasets.SINGLE, datasets.IMPLICIT):
        if placement.indexing == datasets.SINGLE and prod(grid) > 1:
            raise FormatError("damaged: an HDF5 dataset is larger than its single chunk")
        if prod(grid) * plain > file.source.size and placement.size is None:
            raise FormatError("truncated or damaged: a chunk lies past the end of the file")
        cells = list(np.indices(grid).reshape(len(grid), -1))
        address = placement.address + np.ravel_multi_index(cells, widest) * plain
        return _Entries(cells, address, placement.size or plain, placement.mask)
    read = fixed_array if placement.indexing == datasets.FIXED_ARRAY else extensible_array
    runs, size = read(file, placement.address)
    width = file.sizes.address
    address, length, mask = _addresses(b"".join([run.entries for run in runs]), size, size, width, plain)
    written = address != (-1 if width == 8 else 256**width - 1)
    positions = [np.arange(len(run.entries) // size) + run.first for run in runs]
    position = np.concatenate([np.empty(0, np.int64), *positions])[written]
    slowest, *others = sorted(range(len(grid)), key=lambda axis: limits[axis] is not None)
    cell_at = {}
    for axis in reversed(others):
        position, cell_at[axis] = np.divmod(position, widest[axis])
    cell_at[slowest] = position
    return _Entries([cell_at[axis] for axis in range(len(grid))], address[written], length[written], mask[written])


def _table(file: File, found: _Entries, grid: tuple[int, ...]) -> Array:
    table = np.zeros((prod(grid), 3), np.int64)
    rows = np.empty((len(found.address), 3), np.int64)
    rows[:, 0], rows[:, 1], rows[:, 2] = found.address + file.base, found.length, found.mask
    number, inside = np.zeros(len(rows), np.int64), np.ones(len(rows), bool)
    for cell, count in zip(found.cells, grid, strict=True):
        number = number * count + cell
        inside &= cell.view(np.uint64) < count
    if not inside.all():  # chunks can outlive a shrinking of the dataset
        number, rows = number[inside], rows[inside]
    offset, length = rows[:, 0], rows[:, 1]
    if len(rows) and (min(offset.min(), length.min()) <= 0 or (offset > file.source.size - length).any()):
        raise FormatError("truncated or damaged: a chunk lies past the end of the file")
    if len(rows) == len(table) and (number[1:] > number[:-1]).all():
        return rows
    table[number] = rows
    if np.count_nonzero(table[:, 1]) != len(rows):
        raise FormatError("damaged: its chunk index lists a chunk twice")
    return table


def _unfilter_edges(table: Array, description: Description) -> None:
    layout = description.layout
    for axis, (length, chunk) in enumerate(zip(description.space.shape, layout.chunks or (), strict=False)):
        if length % chunk:
            table.swapaxes(0, axis)[-1, ..., 2] = (1 << len(layout.codecs)) - 1
