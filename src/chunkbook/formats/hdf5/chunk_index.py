"""Where a dataset's bytes lie: from any of HDF5's chunk indexes to one chunk table.

An index can have millions of entries, so they are decoded as NumPy columns and never one by one.
"""

from collections.abc import Iterable
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.array_indexes import EntryRun, read_extensible_array, read_fixed_array
from chunkbook.formats.hdf5.btrees import CHUNK_NODE, read_v1_entries, read_v2_records
from chunkbook.formats.hdf5.data_layout import ChunkedLayout, ChunkIndexType
from chunkbook.formats.hdf5.datasets import DatasetDescription, Hdf5Dataset
from chunkbook.formats.hdf5.file import Hdf5File
from chunkbook.model.attrs import Array
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import c_strides, chunk_grid
from chunkbook.model.limits import CHUNK_ROW_BYTES
from chunkbook.model.sparse import is_sparse

_WITHOUT_STORED_INDEX = (ChunkIndexType.SINGLE_CHUNK, ChunkIndexType.IMPLICIT)
_FILTER_MASK_SIZE = 4
_RUNS_PER_BATCH = 64
_PAST_THE_END = "truncated or damaged: a chunk lies past the end of the file"


class _WrittenChunks(NamedTuple):
    """The chunks that an index lists, in any order. A plain number stands for the same value in every chunk."""

    grid_cells: list[Array]
    """Their places in the chunk grid, as one array for each axis."""
    address: Array
    length: Array | int
    filter_mask: Array | int


class SparseTable(NamedTuple):
    """The chunks of a dataset that has room for far more."""

    written: Array
    """Their rising numbers, counting the places of the grid in C order."""
    rows: Array


def prefetch_chunk_indexes(file: Hdf5File, datasets: Iterable[Hdf5Dataset]) -> None:
    """Fetch the roots of a remote file's chunk indexes in one round trip, before they are read one by one."""
    if not file.source.is_remote:
        return
    addresses = []
    for dataset in datasets:
        layout = dataset.data_layout
        if isinstance(layout, ChunkedLayout) and layout.address and layout.index_type not in _WITHOUT_STORED_INDEX:
            addresses.append(layout.address)
    file.prefetch(addresses)


def locate_data(file: Hdf5File, dataset: Hdf5Dataset) -> Storage | SparseTable:
    """Return the dataset's chunk table, or its offset and strides, or None if nothing was written to it."""
    description = dataset.description
    layout = dataset.data_layout
    if layout.address is None or 0 in description.shape:
        return None
    if not isinstance(layout, ChunkedLayout):
        return _locate_contiguous(file, description, layout.address)

    grid = _grid(description)
    written, rows = _chunk_rows(file, _read_index(file, description, layout, layout.address), grid)
    if layout.has_unfiltered_edges:
        _mark_edges_unfiltered(written, rows, description)
    if is_sparse(prod(grid), len(rows)):
        file.source.spend(rows.nbytes, UnsupportedError)
        return SparseTable(written, rows) if len(rows) else None
    file.source.spend(prod(grid) * CHUNK_ROW_BYTES, UnsupportedError)
    if len(rows) == prod(grid):
        return rows
    table = np.zeros((prod(grid), 3), np.int64)
    table[written] = rows
    return table


def _locate_contiguous(file: Hdf5File, description: DatasetDescription, address: int) -> Strided:
    offset = file.base + address
    item_size = description.layout.dtype.itemsize
    if offset + prod(description.shape) * item_size > file.source.size:
        raise FormatError("truncated or damaged: a variable's data lies past the end of the file")
    return Strided(offset, c_strides(description.shape, item_size))


def _chunk_shape(description: DatasetDescription) -> tuple[int, ...]:
    """Return the shape of a chunk, without the axes that come from an array type."""
    assert description.layout.chunks is not None
    return description.layout.chunks[: len(description.dataspace.shape)]


@lru_cache(1024)
def _grid(description: DatasetDescription) -> tuple[int, ...]:
    """Return the number of chunks along each axis."""
    return chunk_grid(description.dataspace.shape, _chunk_shape(description))


def _read_index(file: Hdf5File, description: DatasetDescription, layout: ChunkedLayout, address: int) -> _WrittenChunks:
    if layout.index_type == ChunkIndexType.BTREE_V1:
        return _read_btree_v1(file, layout, address)
    if layout.index_type == ChunkIndexType.BTREE_V2:
        return _read_btree_v2(file, layout, address)
    if layout.index_type in _WITHOUT_STORED_INDEX:
        return _consecutive_chunks(file, description, layout, address)
    if layout.index_type == ChunkIndexType.FIXED_ARRAY:
        runs, entry_size = read_fixed_array(file, address)
    else:
        runs, entry_size = read_extensible_array(file, address)
    return _chunks_in_array(file, description, layout, runs, entry_size)


def _read_btree_v1(file: Hdf5File, layout: ChunkedLayout, address: int) -> _WrittenChunks:
    """An entry is a chunk's length (4 bytes), its filter mask (4), its first cell (8 for each axis) and its address."""
    key_size = 8 + 8 * len(layout.chunk_dims)
    entries = _as_rows(read_v1_entries(file, address, CHUNK_NODE, key_size), key_size + file.sizes.address)
    grid_cells = []
    for axis, chunk_length in enumerate(layout.chunk_dims[:-1]):
        first_cell = _column(entries, start=8 + 8 * axis, width=8)
        grid_cell = first_cell // chunk_length
        if chunk_length > 1 and (grid_cell * chunk_length != first_cell).any():
            raise FormatError("damaged: a chunk does not start on the chunk grid")
        grid_cells.append(grid_cell)
    return _WrittenChunks(
        grid_cells,
        address=_column(entries, start=key_size, width=file.sizes.address),
        length=_column(entries, start=0, width=4),
        filter_mask=_column(entries, start=4, width=_FILTER_MASK_SIZE),
    )


def _read_btree_v2(file: Hdf5File, layout: ChunkedLayout, address: int) -> _WrittenChunks:
    """A record is like an array's entry, followed by the chunk's place in the grid in 8 bytes for each axis."""
    records = _as_rows(*read_v2_records(file, address))
    rank = len(layout.chunk_dims) - 1
    entry_size = records.shape[1] - 8 * rank
    grid_cells = [_column(records, start=entry_size + 8 * axis, width=8) for axis in range(rank)]
    return _WrittenChunks(grid_cells, *_parse_entries(file, layout, records[:, :entry_size]))


def _consecutive_chunks(
    file: Hdf5File, description: DatasetDescription, layout: ChunkedLayout, address: int
) -> _WrittenChunks:
    """A single chunk needs no index. Nor do unfiltered chunks that were all laid out, in order, at the start."""
    grid = _grid(description)
    chunk_size = prod(layout.chunk_dims)
    if layout.index_type == ChunkIndexType.SINGLE_CHUNK and prod(grid) > 1:
        raise FormatError("damaged: an HDF5 dataset is larger than its single chunk")
    is_compressed_chunk = layout.index_type == ChunkIndexType.SINGLE_CHUNK and layout.single_chunk_size is not None
    if not is_compressed_chunk and prod(grid) * chunk_size > file.source.size:
        raise FormatError(_PAST_THE_END)
    file.source.spend(prod(grid) * len(grid) * CHUNK_ROW_BYTES, UnsupportedError)  # no index is read to pay for them
    grid_cells = list(np.indices(grid).reshape(len(grid), -1))
    positions = np.ravel_multi_index(grid_cells, _max_grid(description))
    length = layout.single_chunk_size or chunk_size
    return _WrittenChunks(grid_cells, address + positions * chunk_size, length, layout.single_chunk_mask)


def _chunks_in_array(
    file: Hdf5File, description: DatasetDescription, layout: ChunkedLayout, runs: list[EntryRun], entry_size: int
) -> _WrittenChunks:
    # A page of a sparse dataset may have one chunk among a thousand entries, so only a few are decoded at a time.
    batches = [runs[at : at + _RUNS_PER_BATCH] for at in range(0, len(runs), _RUNS_PER_BATCH)] or [[]]
    found = [_written_entries(file, batch, entry_size) for batch in batches]
    positions, entries = map(np.concatenate, zip(*found, strict=True))
    return _WrittenChunks(_grid_cells_at(positions, description), *_parse_entries(file, layout, entries))


def _written_entries(file: Hdf5File, runs: list[EntryRun], entry_size: int) -> tuple[Array, Array]:
    """Return the positions and the bytes of the entries that have an address."""
    entries = _as_rows(b"".join([run.entries for run in runs]), entry_size)
    positions_of_runs = [run.first_position + np.arange(len(run.entries) // entry_size) for run in runs]
    positions = np.concatenate([np.empty(0, np.int64), *positions_of_runs])
    # All bits are set in the address of a chunk that was never written. In 8 bytes, that reads as -1.
    undefined_address = -1 if file.sizes.address == 8 else 256**file.sizes.address - 1
    is_written = _column(entries, start=0, width=file.sizes.address) != undefined_address
    if is_written.all():
        return positions, entries
    return positions[is_written], entries[is_written]


def _max_grid(description: DatasetDescription) -> tuple[int, ...]:
    """Return the chunk grid of the largest shape that the dataset may grow to. An unlimited axis counts as 1."""
    max_shape = [length or 1 for length in description.dataspace.max_shape]
    return chunk_grid(max_shape, _chunk_shape(description))


def _grid_cells_at(positions: Array, description: DatasetDescription) -> list[Array]:
    """An array numbers the chunks of the largest grid allowed in C order, with an unlimited axis moved first."""
    max_shape = description.dataspace.max_shape
    max_grid = _max_grid(description)
    axes = range(len(max_shape))
    slowest_axis = max_shape.index(None) if None in max_shape else 0
    cells_by_axis = {}
    for axis in reversed(axes):
        if axis != slowest_axis:
            positions, cells_by_axis[axis] = np.divmod(positions, max_grid[axis])
    cells_by_axis[slowest_axis] = positions
    return [cells_by_axis[axis] for axis in axes]


def _parse_entries(file: Hdf5File, layout: ChunkedLayout, entries: Array) -> tuple[Array, Array, Array]:
    """Return addresses, lengths and filter masks. The entries of unfiltered chunks hold only an address."""
    address_size = file.sizes.address
    entry_size = entries.shape[1]
    address = _column(entries, start=0, width=address_size)
    if entry_size == address_size:
        return address, np.full(len(address), prod(layout.chunk_dims)), np.zeros_like(address)
    mask_start = entry_size - _FILTER_MASK_SIZE
    length = _column(entries, start=address_size, width=mask_start - address_size)
    return address, length, _column(entries, start=mask_start, width=_FILTER_MASK_SIZE)


def _as_rows(records: bytes, record_size: int) -> Array:
    """View joined records as an array of bytes with one row for each."""
    return np.frombuffer(records, np.uint8).reshape(-1, record_size)


def _column(records: Array, start: int, width: int) -> Array:
    """Return one little-endian field of every record, as int64."""
    field = records[:, start : start + width]
    if width not in (1, 2, 4, 8):
        widened = np.zeros((len(records), 8), np.uint8)
        widened[:, :width] = field
        field = widened
        width = 8
    return field.view(f"<u{width}")[:, 0].astype(np.int64)


def _chunk_rows(file: Hdf5File, chunks: _WrittenChunks, grid: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the chunks in C order: the number of each one's place, and its row of (offset, length, filter mask)."""
    rows = np.empty((len(chunks.address), 3), np.int64)
    rows[:, 0] = chunks.address + file.base
    rows[:, 1] = chunks.length
    rows[:, 2] = chunks.filter_mask

    row_numbers = np.zeros(len(rows), np.int64)
    is_inside = np.ones(len(rows), bool)
    for cell, count in zip(chunks.grid_cells, grid, strict=True):
        row_numbers = row_numbers * count + cell
        is_inside &= cell.view(np.uint64) < count  # as unsigned, a negative cell is too large
    if not is_inside.all():  # chunks can outlive a shrinking of the dataset
        row_numbers = row_numbers[is_inside]
        rows = rows[is_inside]
    _check_inside_file(rows, file.source.size)

    if (row_numbers[1:] > row_numbers[:-1]).all():
        return row_numbers, rows
    distinct_numbers, order = np.unique(row_numbers, return_index=True)
    if len(order) != len(rows):
        raise FormatError("damaged: its chunk index lists a chunk twice")
    return distinct_numbers, rows[order]


def _check_inside_file(rows: Array, file_size: int) -> None:
    if len(rows) == 0:
        return
    offsets = rows[:, 0]
    lengths = rows[:, 1]
    if offsets.min() <= 0 or lengths.min() <= 0 or (offsets > file_size - lengths).any():
        raise FormatError(_PAST_THE_END)


def _mark_edges_unfiltered(written: Array, rows: Array, description: DatasetDescription) -> None:
    """Set the filter mask of each chunk that reaches past the dataset's shape, so that it skips every codec."""
    skip_all = (1 << len(description.layout.codecs)) - 1
    grid = _grid(description)
    for axis, (length, chunk) in enumerate(zip(description.dataspace.shape, _chunk_shape(description), strict=True)):
        if length % chunk:
            is_last_along_axis = written // c_strides(grid)[axis] % grid[axis] == grid[axis] - 1
            rows[is_last_along_axis, 2] = skip_all
