"""The Parquet tables of a recipe."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from chunkbook.errors import FormatError, SourceError
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable
from chunkbook.model.limits import MOST_TABLE_BYTES, MOST_TABLE_VALUES
from chunkbook.model.options import Input
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source, Stamp
from chunkbook.recipefile.archive import Archive, damaged
from chunkbook.recipefile.values import dump_array
from chunkbook.storage import locations
from chunkbook.storage.threads import cores, in_threads

SOURCES, PIECES, VALUES, INPUTS = (f"{name}.parquet" for name in ("sources", "pieces", "values", "inputs"))
ANCHORS = "anchors.parquet"
PART_ROWS = 1 << 16

_CHUNK_COLUMNS = ("offset", "length", "mask")
_PER_PIECE, _PER_AXIS = Pieces._fields[:4], Pieces._fields[4:]
_CACHED_PARTS = 32
_TYPES = {
    **dict.fromkeys(("location", "etag", "kind", "label", "pattern", "start"), pa.string()),
    "bytes": pa.binary(),
    "data": pa.binary(),
    "text": pa.list_(pa.string()),
    "ranges": pa.list_(pa.int64()),
}
"""Of the columns that are not int64."""


def _to_parquet(columns: Mapping[str, Any]) -> bytes:
    # Offsets, positions and sorted names climb in small steps, which delta encodings all but erase.
    encodings = {pa.int64(): "DELTA_BINARY_PACKED", pa.string(): "DELTA_BYTE_ARRAY"}
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_arrays(list(columns.values()), list(columns)),
        sink,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        store_schema=False,
        column_encoding={name: encodings[c.type] for name, c in columns.items() if c.type in encodings},
    )
    return bytes(sink.getvalue())


# pyarrow.array() imports pandas, which takes longer than most builds. Buffers need no import.


def _integers(values: Any) -> Any:
    values = np.ascontiguousarray(values, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


def _offsets(items: Sequence[Any]) -> Any:
    return pa.py_buffer(np.cumsum([0, *map(len, items)]).astype(np.int32))


def _binaries(items: Sequence[bytes], kind: Any) -> Any:
    return pa.Array.from_buffers(kind, len(items), [None, _offsets(items), pa.py_buffer(b"".join(items))])


def _strings(items: Sequence[str]) -> Any:
    return _binaries([item.encode() for item in items], pa.string())


def _lists(items: Sequence[Sequence[Any]], to_array: Any) -> Any:
    flat = to_array([value for item in items for value in item])
    return pa.Array.from_buffers(pa.list_(flat.type), len(items), [None, _offsets(items)], children=[flat])


def _numbers(table: Any, name: str) -> Array:
    return np.from_dlpack(table.column(name).combine_chunks()).astype(np.int64, copy=False)


def read_table(archive: Archive, name: str, columns: Sequence[str], rows: range = range(MOST_TABLE_VALUES)) -> Any:
    """These columns, with the types of the specification, no nulls, and a length in `rows`."""
    try:
        file = pq.ParquetFile(pa.BufferReader(archive.read(name)))
        if file.metadata.num_rows not in rows or _is_oversized(file.metadata):
            raise damaged(archive.location, f"its {name} has another length than it should")
        table = file.read(columns, use_threads=False)
        table.validate(full=True)
        # Other writers prefer other widths of lists and strings.
        wanted = pa.schema([(column, _TYPES.get(column, pa.int64())) for column in columns])
        table = table if table.schema.equals(wanted) else table.cast(wanted)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(archive.location, f"its {name} is no Parquet table with the right columns") from error
    lists = [part.values for column in table.columns if pa.types.is_list(column.type) for part in column.chunks]
    if table.num_rows not in rows or any(column.null_count for column in [*table.columns, *lists]):
        raise damaged(archive.location, f"its {name} lacks values")
    return table


def _is_oversized(metadata: Any) -> bool:
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    return sum(group.num_rows for group in groups) != metadata.num_rows or (
        sum(group.total_byte_size for group in groups) > MOST_TABLE_BYTES
    )


def _exactly(rows: int) -> range:
    return range(rows, min(rows + 1, MOST_TABLE_VALUES))


def _resolved(archive: Archive, stored: str) -> str:
    try:
        if "\0" in stored:
            raise ValueError("it holds a NUL")
        return locations.resolve(archive.location, stored)
    except ValueError as error:
        raise damaged(archive.location, f"{stored!r} is no path or URL") from error


def dump_values(arrays: Sequence[Array]) -> bytes:
    dumped = [dump_array(values) for values in arrays]
    data, strings = [data for data, _ in dumped], [strings for _, strings in dumped]
    return _to_parquet({"bytes": _binaries(data, pa.binary()), "text": _lists(strings, _strings)})


def dump_inputs(inputs: Sequence[Input], recipe: str) -> bytes:
    starts = [locations.relative_to(recipe, [item.start])[0] if item.start else "" for item in inputs]
    return _to_parquet({
        "location": _strings(locations.relative_to(recipe, [item.location for item in inputs])),
        "pattern": _strings([item.pattern for item in inputs]),
        "start": _strings(starts),
    })  # fmt: skip


def load_inputs(archive: Archive) -> list[Input]:
    return [
        Input(
            _resolved(archive, row["location"]),
            row["pattern"],
            row["start"] and _resolved(archive, row["start"]),
        )
        for row in read_table(archive, INPUTS, Input._fields).to_pylist()
    ]


def dump_sources(sources: Sequence[Source], recipe: str) -> bytes:
    sources = list(sources)
    return _to_parquet({
        "location": _strings(locations.relative_to(recipe, [source.location for source in sources])),
        "size": _integers([source.stamp.size for source in sources]),
        "modified": _integers([source.stamp.modified for source in sources]),
        "etag": _strings([source.stamp.etag for source in sources]),
        "checksum": _integers([source.checksum for source in sources]),
        "ranges": _lists([source.ranges for source in sources], _integers),
        "kind": _strings([source.kind for source in sources]),
        "data": _binaries([source.data for source in sources], pa.binary()),
        "label": _strings([source.label for source in sources]),
    })  # fmt: skip


class StoredSources(Sequence[Source]):
    """Columns that are loaded on first use; a Source is made only when one is asked for."""

    def __init__(self, archive: Archive, count: int, allow_local: bool, name: str = SOURCES) -> None:
        self._archive, self._count, self._name = archive, count, name
        self._refuses_local = locations.is_url(archive.location) and not allow_local

    @cached_property
    def _columns(self) -> list[Any]:
        names = ("location", "size", "modified", "etag", "checksum", "ranges", "kind", "data", "label")
        table = read_table(self._archive, self._name, names, _exactly(self._count))
        return [column.combine_chunks() for column in table.columns]

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Source: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Source]: ...
    def __getitem__(self, index: int | slice) -> Source | Sequence[Source]:
        if isinstance(index, slice):
            return list(self)[index]
        return self._source(*[column[index].as_py() for column in self._columns])

    def __iter__(self) -> Iterator[Source]:
        return map(self._source, *[column.to_pylist() for column in self._columns])

    def _source(
        self,
        stored: str,
        size: int,
        modified: int,
        etag: str,
        checksum: int,
        ranges: list[int],
        kind: str,
        data: bytes,
        label: str,
    ) -> Source:
        location = _resolved(self._archive, stored)
        if ranges and (len(ranges) % 2 or min(ranges) < 0 or max(ranges) > size):
            raise damaged(self._archive.location, f"the indexed ranges of {stored!r} lie outside it")
        if self._refuses_local and not data and not locations.is_url(location):
            raise SourceError(
                self._archive.location,
                f"a recipe from a URL may not read the local file {location!r}",
                "If you trust it, open it with allow_local=True, or download it.",
            )
        return Source(location, Stamp(size, modified, etag), checksum, tuple(ranges), kind, data, label)


def load_anchors(archive: Archive, count: int, allow_local: bool) -> tuple[Source, ...]:
    return tuple(StoredSources(archive, count, allow_local, ANCHORS))


def dump_pieces(all_pieces: Sequence[Pieces]) -> bytes:
    """One column per field and axis. Those of axes that a variable lacks hold 0."""
    rank = max((pieces.rank for pieces in all_pieces), default=0)
    fields = np.zeros((len(_PER_PIECE), sum(pieces.size for pieces in all_pieces)), np.int64)
    per_axis, at = np.zeros((len(_PER_AXIS), rank, fields.shape[1]), np.int64), 0
    for pieces in all_pieces:
        rows, at = slice(at, at + pieces.size), at + pieces.size
        fields[:, rows] = pieces[:4]
        per_axis[:, : pieces.rank, rows] = [column.T for column in pieces[4:]]
    columns = dict(zip(_PER_PIECE, fields, strict=True))
    columns |= {f"{name}_{axis}": per_axis[n, axis] for n, name in enumerate(_PER_AXIS) for axis in range(rank)}
    return _to_parquet({name: _integers(column) for name, column in columns.items()})


class StoredPieces:
    def __init__(self, archive: Archive, count: int, rank: int) -> None:
        self._archive, self._count, self._rank = archive, count, rank

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredPieces, (self._archive, self._count, self._rank)

    @cached_property
    def _table(self) -> Any:
        columns = [*_PER_PIECE, *[f"{name}_{axis}" for name in _PER_AXIS for axis in range(self._rank)]]
        return read_table(self._archive, PIECES, columns, _exactly(self._count))

    def load(self, first: int, count: int, rank: int, check: Callable[[Pieces], None]) -> Pieces:
        table = self._table.slice(first, count)
        per_axis = [[_numbers(table, f"{name}_{axis}") for axis in range(rank)] for name in _PER_AXIS]
        pieces = Pieces(
            *[_numbers(table, name) for name in _PER_PIECE],
            *[np.array(columns, np.int64).reshape(rank, count).T for columns in per_axis],
        )
        try:
            check(pieces)
        except FormatError as error:
            raise damaged(self._archive.location, str(error)) from error
        return pieces


def chunk_part_name(part: int) -> str:
    return f"chunks/{part}.parquet"


def dump_chunks(table: ChunkTable) -> Iterator[tuple[str, bytes]]:
    def dump_part(first: int) -> tuple[str, bytes]:
        last = min(first + PART_ROWS, len(table))
        rows = table[first:last] if isinstance(table, np.ndarray) else table[np.arange(first, last)]
        columns = {name: _integers(column) for name, column in zip(_CHUNK_COLUMNS, rows.T, strict=True)}
        return chunk_part_name(first // PART_ROWS), _to_parquet(columns)

    return in_threads(dump_part, range(0, len(table), PART_ROWS), cores() if len(table) > PART_ROWS else 1)


class StoredChunks:
    """A chunk table whose parts are loaded as their rows are asked for. The latest few are kept."""

    def __init__(self, archive: Archive, count: int, part_rows: int) -> None:
        self._archive, self._count, self._part_rows = archive, count, part_rows
        self._parts: dict[int, Array] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredChunks, (self._archive, self._count, self._part_rows)

    def __len__(self) -> int:
        return self._count

    @property
    def most_bytes(self) -> int:
        """What the kept parts can come to."""
        return min(self._count, (_CACHED_PARTS + 2) * self._part_rows) * len(_CHUNK_COLUMNS) * 8

    def __getitem__(self, rows: Array) -> Array:
        parts, within = np.divmod(rows, self._part_rows)
        if len(rows) == 1:
            return self._part(int(parts[0]))[within]
        order, found = np.argsort(parts, kind="stable"), np.empty((len(rows), 3), np.int64)
        for some in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1) if len(rows) else ():
            found[some] = self._part(int(parts[some[0]]))[within[some]]
        return found

    def _part(self, number: int) -> Array:
        with self._lock:
            part = self._parts.pop(number, None)
            if part is None:
                rows = _exactly(min(self._count - number * self._part_rows, self._part_rows))
                table = read_table(self._archive, chunk_part_name(number), _CHUNK_COLUMNS, rows)
                part = np.column_stack([_numbers(table, name) for name in _CHUNK_COLUMNS])
                if part.min(initial=0) < 0:
                    raise damaged(self._archive.location, "a chunk has a negative offset or length")
            self._parts[number] = part
            if len(self._parts) > _CACHED_PARTS:
                del self._parts[next(iter(self._parts))]
            return part
