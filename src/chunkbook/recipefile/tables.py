"""The Parquet tables of a recipe."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, overload

import numpy as np
import pyarrow as pa

from chunkbook.errors import FormatError, SourceError
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import ChunkTable
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Input
from chunkbook.model.pieces import Pieces, concat_pieces, no_pieces
from chunkbook.model.source import Source, Stamp
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.recipefile.archive import Archive, damaged
from chunkbook.recipefile.parquet import (
    Table,
    exactly,
    from_binaries,
    from_integers,
    from_lists,
    from_strings,
    numbers_of,
    to_parquet,
)
from chunkbook.recipefile.values import dump_array
from chunkbook.storage import locations

SOURCES, PIECES, VALUES, INPUTS = (f"{name}.parquet" for name in ("sources", "pieces", "values", "inputs"))
ANCHORS = "anchors.parquet"
PART_ROWS = 1 << 16

_CHUNK_COLUMNS = ("offset", "length", "mask")
_PER_PIECE, _PER_AXIS = Pieces._fields[:4], Pieces._fields[4:]
_CACHED_PARTS, _GROUP_ROWS = 32, 1 << 14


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
    return to_parquet({"bytes": from_binaries(data, pa.binary()), "text": from_lists(strings, from_strings)})


def dump_inputs(inputs: Sequence[Input], recipe: str) -> bytes:
    starts = [locations.relative_to(recipe, [item.start])[0] if item.start else "" for item in inputs]
    return to_parquet({
        "location": from_strings(locations.relative_to(recipe, [item.location for item in inputs])),
        "pattern": from_strings([item.pattern for item in inputs]),
        "start": from_strings(starts),
    })  # fmt: skip


def load_inputs(archive: Archive) -> list[Input]:
    return [
        Input(
            _resolved(archive, row["location"]),
            row["pattern"],
            row["start"] and _resolved(archive, row["start"]),
        )
        for row in Table(archive, INPUTS, Input._fields).whole().to_pylist()
    ]


def dump_sources(sources: Sequence[Source], recipe: str) -> bytes:
    sources = list(sources)
    return to_parquet({
        "location": from_strings(locations.relative_to(recipe, [source.location for source in sources])),
        "size": from_integers([source.stamp.size for source in sources]),
        "modified": from_integers([source.stamp.modified for source in sources]),
        "etag": from_strings([source.stamp.etag for source in sources]),
        "checksum": from_integers([source.checksum for source in sources]),
        "ranges": from_lists([source.ranges for source in sources], from_integers),
        "kind": from_strings([source.kind for source in sources]),
        "data": from_binaries([source.data for source in sources], pa.binary()),
        "label": from_strings([source.label for source in sources]),
    }, _GROUP_ROWS)  # fmt: skip


class StoredSources(Sequence[Source]):
    """Columns that are loaded on first use; a Source is made only when one is asked for."""

    def __init__(self, archive: Archive, count: int, allow_local: bool, name: str = SOURCES) -> None:
        self._archive, self._count, self._name = archive, count, name
        self._refuses_local = locations.is_url(archive.location) and not allow_local

    @cached_property
    def _table(self) -> Table:
        names = ("location", "size", "modified", "etag", "checksum", "ranges", "kind", "data", "label")
        return Table(self._archive, self._name, names, exactly(self._count))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Source: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Source]: ...
    def __getitem__(self, index: int | slice) -> Source | Sequence[Source]:
        if isinstance(index, slice):
            return list(self)[index]
        row, edges = range(self._count)[index], self._table.edges
        number = bisect_right(edges, row) - 1
        return self._source(*[column[row - edges[number]].as_py() for column in self._table.group(number).columns])

    def __iter__(self) -> Iterator[Source]:
        return map(self._source, *[column.to_pylist() for column in self._table.whole().columns])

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
    return to_parquet(
        {name: from_integers(column) for name, column in columns.items()},
        _GROUP_ROWS,
        ["start_0", "count_0"] * bool(rank),
    )


class StoredPieces:
    def __init__(self, archive: Archive, count: int, rank: int) -> None:
        self._archive, self._count, self._rank = archive, count, rank

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredPieces, (self._archive, self._count, self._rank)

    @cached_property
    def table(self) -> Table:
        columns = [*_PER_PIECE, *[f"{name}_{axis}" for name in _PER_AXIS for axis in range(self._rank)]]
        return Table(self._archive, PIECES, columns, exactly(self._count))

    def load(self, rows: range, groups: Sequence[int], rank: int, check: Callable[[Pieces], None]) -> Pieces:
        """Those of the rows that are in these row groups."""
        edges, parts = self.table.edges, [no_pieces(rank)]
        for number in groups:
            first, last = max(rows.start, edges[number]), min(rows.stop, edges[number + 1])
            parts.append(_as_pieces(self.table.group(number).slice(first - edges[number], last - first), rank))
        pieces = concat_pieces(parts[1:] or parts)
        try:
            check(pieces)
        except FormatError as error:
            raise damaged(self._archive.location, str(error)) from error
        return pieces


def _as_pieces(table: Any, rank: int) -> Pieces:
    per_axis = [[numbers_of(table, f"{name}_{axis}") for axis in range(rank)] for name in _PER_AXIS]
    return Pieces(
        *[numbers_of(table, name) for name in _PER_PIECE],
        *[np.array(columns, np.int64).reshape(rank, len(table)).T for columns in per_axis],
    )


class VariablePieces(Lazy[Pieces]):
    """One variable's rows of the stored pieces."""

    def __init__(self, stored: StoredPieces, rows: range, rank: int, check: Callable[..., None]) -> None:
        super().__init__()
        self._stored, self._rows, self._rank, self._check = stored, rows, rank, check

    @cached_property
    def _groups(self) -> list[int]:
        spans = enumerate(pairwise(self._stored.table.edges))
        return [n for n, (low, high) in spans if max(low, self._rows.start) < min(high, self._rows.stop)]

    def get(self) -> Pieces:
        if self._value is None:
            self._value = self._stored.load(self._rows, self._groups, self._rank, self._check)
        return self._value

    def near(self, low: int, high: int) -> Pieces:
        def may_reach(number: int) -> bool:
            starts, counts = (self._stored.table.extremes(number, column) for column in ("start_0", "count_0"))
            return starts[0] <= high and starts[1] + counts[1] > low

        groups = list(filter(may_reach, self._groups)) if self._value is None else []
        if not groups or 2 * len(groups) > len(self._groups):
            return self.get()
        return self._stored.load(self._rows, groups, self._rank, partial(self._check, steps=range(low, high + 1)))


def chunk_part_name(part: int) -> str:
    return f"chunks/{part}.parquet"


def dump_chunks(table: ChunkTable) -> Iterator[tuple[str, bytes]]:
    def dump_part(first: int) -> tuple[str, bytes]:
        last = min(first + PART_ROWS, len(table))
        rows = table[first:last] if isinstance(table, np.ndarray) else table[np.arange(first, last)]
        columns = {name: from_integers(column) for name, column in zip(_CHUNK_COLUMNS, rows.T, strict=True)}
        return chunk_part_name(first // PART_ROWS), to_parquet(columns)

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
                rows = exactly(min(self._count - number * self._part_rows, self._part_rows))
                table = Table(self._archive, chunk_part_name(number), _CHUNK_COLUMNS, rows).whole()
                part = np.column_stack([numbers_of(table, name) for name in _CHUNK_COLUMNS])
                if part.min(initial=0) < 0:
                    raise damaged(self._archive.location, "a chunk has a negative offset or length")
            self._parts[number] = part
            if len(self._parts) > _CACHED_PARTS:
                del self._parts[next(iter(self._parts))]
            return part
