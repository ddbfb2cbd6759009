"""chunks/N.parquet: the offset, length and filter mask of every chunk, as one table that is cut into parts."""

import threading
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable
from chunkbook.model.limits import CHUNK_ROW_BYTES
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.recipefile import names
from chunkbook.recipefile.archive import Archive
from chunkbook.recipefile.refusals import damaged
from chunkbook.recipefile.tables.columns import integer_column, integers_of
from chunkbook.recipefile.tables.parquet import ParquetMember, exactly, to_parquet

PART_ROWS = 1 << 16
"""The rows in each part that we write. Reading one chunk costs one part, however long the table is."""

_COLUMNS = ("offset", "length", "mask")
_SCHEMA = pa.schema(dict.fromkeys(_COLUMNS, pa.int64()))
_CACHED_PARTS = 32


def dump_chunks(table: ChunkTable) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the Parquet file of each part. Only a few are in memory at once."""
    first_rows = range(0, len(table), PART_ROWS)
    threads = cores() if len(first_rows) > 1 else 1
    return in_threads(partial(_dump_part, table), first_rows, threads)


def _dump_part(table: ChunkTable, first_row: int) -> tuple[str, bytes]:
    stop = min(first_row + PART_ROWS, len(table))
    # A slice is quicker, but only a table in memory takes one.
    rows = table[first_row:stop] if isinstance(table, np.ndarray) else table[np.arange(first_row, stop)]
    columns = {name: integer_column(values) for name, values in zip(_COLUMNS, rows.T, strict=True)}
    return names.chunk_part(first_row // PART_ROWS), to_parquet(columns)


class StoredChunks:
    """The chunk table of an opened recipe. Parts are loaded as their rows are asked for, and the latest are kept."""

    def __init__(self, archive: Archive, row_count: int, part_rows: int) -> None:
        self._archive = archive
        self._row_count = row_count
        self._part_rows = part_rows
        # A cached method would refer back to this object, and so keep the recipe's file open for longer.
        self._cached_part = lru_cache(_CACHED_PARTS)(partial(_load_part, archive, row_count, part_rows))
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredChunks, (self._archive, self._row_count, self._part_rows)

    def __len__(self) -> int:
        return self._row_count

    @property
    def most_bytes(self) -> int:
        """The memory that the table may come to use: the cached parts, and two more while one is decoded."""
        return min(self._row_count, (_CACHED_PARTS + 2) * self._part_rows) * CHUNK_ROW_BYTES

    def __getitem__(self, rows: Array) -> Array:
        """Return the offset, length and mask in each of these rows."""
        part_numbers, rows_in_part = np.divmod(rows, self._part_rows)
        if len(rows) == 1:
            return self._part(int(part_numbers[0]))[rows_in_part]
        found = np.empty((len(rows), len(_COLUMNS)), np.int64)
        if len(rows):
            by_part = np.argsort(part_numbers, kind="stable")
            part_starts = np.flatnonzero(np.diff(part_numbers[by_part])) + 1
            for positions in np.split(by_part, part_starts):
                part = self._part(int(part_numbers[positions[0]]))
                found[positions] = part.take(rows_in_part[positions], axis=0)
        return found

    def whole(self) -> Array:
        """Return all rows."""
        table = np.empty((self._row_count, len(_COLUMNS)), np.int64)
        for number, first in enumerate(range(0, self._row_count, self._part_rows)):
            table[first : first + self._part_rows] = _load_part(self._archive, self._row_count, self._part_rows, number)
        return table

    def _part(self, number: int) -> Array:
        with self._lock:  # so that threads which need the same part fetch it once
            return self._cached_part(number)


def all_rows(table: ChunkTable) -> Array:
    """Return the whole of a chunk table, be it stored or in memory."""
    return table.whole() if isinstance(table, StoredChunks) else table[np.arange(len(table))]


def _load_part(archive: Archive, row_count: int, part_rows: int, number: int) -> Array:
    rows = min(row_count - number * part_rows, part_rows)
    table = ParquetMember(archive, names.chunk_part(number), _SCHEMA, exactly(rows)).whole()
    part = np.column_stack([integers_of(table, name) for name in _COLUMNS])
    if part.min(initial=0) < 0:
        raise damaged(archive.location, "a chunk has a negative offset or length")
    return part
