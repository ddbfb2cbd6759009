"""Tables whose cells have types: Parquet files, DataFrames and lists of dicts."""

import io
import os
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.inputs.tables.columns import Record
from chunkbook.model.labels import Cell, dump_duration

_UNNAMED_INDEX = "__index_level_0__"
"""The column in which pandas saves row numbers."""


def read_parquet(data: bytes) -> list[Record]:
    """Return the rows of a Parquet file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        rows = pq.ParquetFile(io.BytesIO(data)).read().to_pylist()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise FormatError(f"is a damaged Parquet file ({error})") from None
    return read_mappings({name: row[name] for name in row if name != _UNNAMED_INDEX} for row in rows)


def read_frame(frame: Any) -> list[Record]:
    """Return the rows of a pandas DataFrame. An index that has a name counts as a column."""
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if index_names:
        frame = frame.reset_index(index_names)
    if frame.columns.has_duplicates:
        raise FormatError(f"has two columns named {frame.columns[frame.columns.duplicated()][0]!r}\nRename one.")
    return read_mappings(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def read_mappings(rows: Iterable[Mapping[Any, Any]]) -> list[Record]:
    """Return the rows that these dicts hold. Empty rows are passed over."""
    records = []
    for number, row in enumerate(rows, 1):
        place = f"row {number}"
        cells = {str(name).strip(): _as_cell(value, place, name) for name, value in row.items()}
        if any(cell is not None for cell in cells.values()):
            records.append(Record(place, cells))
    return records


def _as_cell(value: Any, place: str, column: Any) -> Cell:
    """Return a value in a form that JSON can hold."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")  # nanoseconds would come out as a bare number
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return dump_duration(value)
    if isinstance(value, float | Decimal):
        return None if value != value else float(value)  # NaN is an empty cell
    if isinstance(value, bool):
        return str(value)
    if value is None or isinstance(value, str | int):
        return None if value == "" else value
    raise FormatError(f"{place} has a {type(value).__name__} for {column}\nGive text, numbers, dates or durations.")
