"""Columns to Parquet and back."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from chunkbook.model.attrs import Array
from chunkbook.model.limits import MAX_TABLE_BYTES, MAX_TABLE_VALUES
from chunkbook.recipefile.archive import Archive, damaged

_TYPES = {
    **dict.fromkeys(("location", "etag", "kind", "label", "pattern", "start"), pa.string()),
    "bytes": pa.binary(),
    "data": pa.binary(),
    "text": pa.list_(pa.string()),
    "ranges": pa.list_(pa.int64()),
}
"""Of the columns that are not int64."""


def to_parquet(columns: Mapping[str, Any], group_rows: int | None = None, measured: Sequence[str] = ()) -> bytes:
    # Offsets, positions and sorted names climb in small steps, which delta encodings all but erase.
    encodings = {pa.int64(): "DELTA_BINARY_PACKED", pa.string(): "DELTA_BYTE_ARRAY"}
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_arrays(list(columns.values()), list(columns)),
        sink,
        compression="zstd",
        use_dictionary=False,
        row_group_size=group_rows,
        write_statistics=list(measured) or False,
        store_schema=False,
        column_encoding={name: encodings[c.type] for name, c in columns.items() if c.type in encodings},
    )
    return bytes(sink.getvalue())


# pyarrow.array() imports pandas, which takes longer than most builds. Buffers need no import.


def from_integers(values: Any) -> Any:
    values = np.ascontiguousarray(values, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


def _offsets(items: Sequence[Any]) -> Any:
    return pa.py_buffer(np.cumsum([0, *map(len, items)]).astype(np.int32))


def from_binaries(items: Sequence[bytes], kind: Any) -> Any:
    return pa.Array.from_buffers(kind, len(items), [None, _offsets(items), pa.py_buffer(b"".join(items))])


def from_strings(items: Sequence[str]) -> Any:
    return from_binaries([item.encode() for item in items], pa.string())


def from_lists(items: Sequence[Sequence[Any]], to_array: Any) -> Any:
    flat = to_array([value for item in items for value in item])
    return pa.Array.from_buffers(pa.list_(flat.type), len(items), [None, _offsets(items)], children=[flat])


def numbers_of(table: Any, name: str) -> Array:
    return np.from_dlpack(table.column(name).combine_chunks()).astype(np.int64, copy=False)


class Table:
    """Some columns of a member, with the types of the specification, no nulls, and a length in `rows`.

    Its row groups are decoded as they are asked for, so one row costs the same in a table of any length.
    """

    def __init__(
        self, archive: Archive, name: str, columns: Sequence[str], rows: range = range(MAX_TABLE_VALUES)
    ) -> None:
        self._archive, self._name, self._columns = archive, name, columns
        self._groups: dict[int, Any] = {}
        self._lock = threading.Lock()
        with self._errors():
            self._file = pq.ParquetFile(pa.BufferReader(archive.read(name)))
            metadata = self._file.metadata
            if metadata.num_rows not in rows or _is_oversized(metadata):
                raise damaged(archive.location, f"its {name} has another length than it should")
            self.edges = [0, *accumulate(metadata.row_group(n).num_rows for n in range(metadata.num_row_groups))]

    def whole(self) -> Any:
        return self._decoded(range(len(self.edges) - 1))

    def group(self, number: int) -> Any:
        with self._lock:
            if number not in self._groups:
                self._groups[number] = self._decoded(range(number, number + 1)).combine_chunks()
            return self._groups[number]

    def extremes(self, number: int, column: str) -> tuple[float, float]:
        """Of a column in a row group. They are infinite where the writer recorded none."""
        with self._errors():
            found = self._file.metadata.row_group(number).column(self._file.schema.names.index(column)).statistics
            return (int(found.min), int(found.max)) if found is not None and found.has_min_max else (-inf, inf)

    def _decoded(self, groups: range) -> Any:
        with self._errors():
            table = self._file.read_row_groups(groups, self._columns, use_threads=False)
            table.validate(full=True)
            # Other writers prefer other widths of lists and strings.
            wanted = pa.schema([(column, _TYPES.get(column, pa.int64())) for column in self._columns])
            table = table if table.schema.equals(wanted) else table.cast(wanted)
        lists = [part.values for column in table.columns if pa.types.is_list(column.type) for part in column.chunks]
        is_short = table.num_rows != self.edges[groups.stop] - self.edges[groups.start]
        if is_short or any(column.null_count for column in [*table.columns, *lists]):
            raise damaged(self._archive.location, f"its {self._name} lacks values")
        return table

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, TypeError) as error:
            raise damaged(
                self._archive.location, f"its {self._name} is no Parquet table with the right columns"
            ) from error


def _is_oversized(metadata: Any) -> bool:
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    return sum(group.num_rows for group in groups) != metadata.num_rows or (
        sum(group.total_byte_size for group in groups) > MAX_TABLE_BYTES
    )


def exactly(rows: int) -> range:
    return range(rows, min(rows + 1, MAX_TABLE_VALUES))
