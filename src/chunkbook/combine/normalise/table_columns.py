"""The labels that a table gave the files, as coordinates."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.dates.text import DoubtfulDates
from chunkbook.combine.dim_kinds import holds_time, is_time_name
from chunkbook.combine.normalise.given_coordinates import with_labels
from chunkbook.combine.normalise.label_types import as_coordinate
from chunkbook.combine.problems import OddFiles
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.assets import ASSET, DATED_BY, TIME, is_column
from chunkbook.model.attrs import Array
from chunkbook.model.index import NOWHERE, Header
from chunkbook.model.labels import Cell, load_duration
from chunkbook.model.layout import Layout
from chunkbook.spelling import option

_DATE_COLUMN = re.compile(r".*date.*|time", re.IGNORECASE)
_SHORTEST_DATE_AS_NUMBER = 1_000_000
"""From 2020031 on, a whole number in a column of times is a date."""
_SPREADSHEET_DAYS = (20_000, 80_000)
"""The years 1954 to 2119, as the day numbers that a spreadsheet saves for dates that have lost their format."""
_DURATION_UNITS = {"hours": 3600, "minutes": 60, "seconds": 1}


class TableColumns(NamedTuple):
    """What `with_table_columns` returns."""

    collection: Collection
    given_dims: dict[str, str]
    """The columns that label a dimension for certain, with words for where they came from."""


def with_table_columns(collection: Collection) -> TableColumns:
    """Add a coordinate for each column of the table that named the files, if one did.

    A column with the name of a dimension of the files labels that. So does the first column of dates, for files that
    hold no time. Any other becomes a scalar in each file, and `arrange` decides whether it is a dimension.
    """
    given_dims = {}
    for name in _columns(collection):
        cells = [part.row.get(name) for part in collection.parts]
        if all(cell is None for cell in cells):
            continue
        path = _path_for(collection, name)
        try:
            collection, is_dim = _with_column(collection, path, _as_labels(collection, name, cells))
        except DoubtfulDates as doubt:
            raise BuildError(_doubtful_dates(collection, name, cells, doubt)) from None
        if is_dim:
            given_dims[path] = str(collection.parts[0].row.get(DATED_BY, "the table") if name == TIME else "the table")
    return TableColumns(collection, given_dims)


def _columns(collection: Collection) -> list[str]:
    """Return the columns that may place files. Of an item, only the time may, and only for files that have none."""
    columns = dict.fromkeys(name for part in collection.parts if ASSET not in part.row for name in part.row)
    if any(ASSET in part.row for part in collection.parts) and not holds_time(collection):
        columns = {TIME: None} | columns
    return list(filter(is_column, columns))


def _with_column(collection: Collection, path: str, labels: Sequence[Cell]) -> tuple[Collection, bool]:
    """Return the collection with one more coordinate, and whether that labels a dimension for certain."""
    if path in collection.lengths:
        require_filled(collection, path, [part for part, label in enumerate(labels) if label is None])
        return with_labels(collection, path, [[label] for label in labels]), True
    values, attrs = _as_coordinate(collection, path, labels)
    is_the_time = times.is_time(attrs) and not holds_time(collection)
    return collection.with_table_column(_scalar_in_each_part(path, values, attrs)), is_the_time


def _doubtful_dates(collection: Collection, name: str, cells: Sequence[Cell], doubt: DoubtfulDates) -> Problem:
    filled = [part for part, cell in enumerate(cells) if cell is not None]
    files = {collection.location(filled[number]): repr(cells[filled[number]]) for number in doubt.numbers}
    cause = "can be read in several ways" if doubt.formats else "cannot be read"
    remedy = "Write dates such as 2020-01-31. If these are no dates, give the column a name that does not suggest time."
    return Problem(f"the dates in the table's column {name!r} {cause}", files, remedy)


def require_filled(collection: Collection, path: str, empty_parts: Sequence[int]) -> None:
    """Refuse the parts whose cell is empty in a column that places the files."""
    if empty_parts and any(ASSET in part.row for part in collection.parts):
        files = {collection.location(part): "" for part in empty_parts}
        cause = f"no item gives a time to {len(files):,} of {len(collection.parts):,} files"
        raise BuildError(OddFiles(cause, files, "Give these files a recipe of their own."))
    if empty_parts:
        problem = OddFiles(
            f"the table gives no {paths.leaf(path)} for {len(empty_parts):,} of {len(collection.parts):,} files",
            {collection.location(part): "" for part in empty_parts},
            f"Fill in their cells, or leave these files out with {option('exclude')}.",
        )
        raise BuildError(problem)


def _path_for(collection: Collection, name: str) -> str:
    """Return the dimension or scalar of the files that a column stands for, or else a new path."""
    known = [*collection.lengths, *collection.variables]
    same = [path for path in known if paths.matches(path, name)]
    same_but_for_case = [dim for dim in collection.lengths if paths.leaf(dim).lower() == name.lower()]
    path = next(iter(same + same_but_for_case), paths.absolute(name))
    if path in collection.variables and path not in collection.lengths and collection.dims_of(path):
        renamed = option("rename", {paths.shown(path): f"{name}_in_files"})
        remedy = f"Rename the column in the table, or the array with {renamed}."
        raise BuildError(Problem(f"the table's column {name!r} has the name of an array in the files", {}, remedy))
    return path


def _as_labels(collection: Collection, name: str, cells: Sequence[Cell]) -> Sequence[Cell]:
    """Return the cells of a column, with dates that were written as bare digits as text."""
    numbers = {part: cell for part, cell in enumerate(cells) if isinstance(cell, int | float)}
    if not numbers or not is_time_name(name):
        return cells
    if all(isinstance(number, int) and number >= _SHORTEST_DATE_AS_NUMBER for number in numbers.values()):
        return [None if cell is None else str(cell) for cell in cells]
    first_day, last_day = _SPREADSHEET_DAYS
    if _DATE_COLUMN.fullmatch(name) and all(first_day < number < last_day for number in numbers.values()):
        part, number = next(iter(numbers.items()))
        problem = Problem(
            f"the table's column {name!r} holds what look like a spreadsheet's day numbers",
            {collection.location(part): f"{name} is {number}"},
            "Write dates such as 2020-01-31, or rename the column if these are no dates.",
        )
        raise BuildError(problem)
    return cells


def _as_coordinate(collection: Collection, path: str, labels: Sequence[Cell]) -> tuple[Array, dict[str, Any]]:
    """Return the values and attributes of a column. An empty cell is NaN among numbers, and '' among text."""
    filled = [label for label in labels if label is not None]
    empty_parts = [part for part, label in enumerate(labels) if label is None]
    if all(isinstance(label, int | float) for label in filled):
        return np.array([np.nan if label is None else label for label in labels]), {}

    texts = [str(label) for label in filled]
    values, attrs = _as_durations(texts) or as_coordinate(texts, is_time_name(path))
    if "units" in attrs:
        require_filled(collection, path, empty_parts)
        return values, attrs
    # The table's reader has found the numbers. Digits that it left as text, such as a station's 01001, stay text.
    return np.array(["" if label is None else str(label) for label in labels], object), {}


def _as_durations(texts: Sequence[str]) -> tuple[Array, dict[str, Any]] | None:
    seconds = [load_duration(text) for text in texts]
    if None in seconds:
        return None
    values = np.array(seconds, float)
    for units, length in _DURATION_UNITS.items():
        if not (values % length).any():
            return (values // length).astype(np.int64), {"units": units, "dtype": "timedelta64[ns]"}
    return values, {"units": "seconds", "dtype": "timedelta64[ns]"}


def _scalar_in_each_part(path: str, values: Array, attrs: dict[str, Any]) -> Fragments:
    count = len(values)
    header = Header(dims=(), shape=(), layout=Layout(values.dtype), attrs=attrs)
    return Fragments(
        path,
        parts=list(range(count)),
        headers=[header] * count,
        values=[values[part, ...] for part in range(count)],
        storage=[None] * count,
        bases=[NOWHERE] * count,
    )
