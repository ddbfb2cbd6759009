"""From labels that were found in names and attributes to the values of a coordinate."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import to_text
from chunkbook.combine.dates.text import DoubtfulDates, parse_dates
from chunkbook.combine.problems import OddFiles
from chunkbook.errors import Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.spelling import option

# Longer numbers would not fit an int64 or a float64 exactly, so they stay text.
_INTEGER = re.compile(r"[+-]?\d{1,18}")
_DECIMAL = re.compile(r"[+-]?\d{1,15}(\.\d*)?")


def as_coordinate(labels: Sequence[Any], is_time: bool) -> tuple[Array, dict[str, Any]]:
    """Return the values and attributes of a coordinate with these labels.

    Args:
        labels: Dates, numbers or text. Text becomes dates or numbers if all of it reads as such.
        is_time: Whether the dimension is named like time. Only then do bare digits, such as 20200131, read as a date.

    Raises:
        DoubtfulDates: The labels are text that looks like dates, but cannot be read for certain.
    """
    if all(isinstance(label, str) for label in labels):
        labels = _parse_text(labels, is_time)
    if all(isinstance(label, datetime) for label in labels):
        return _as_cf_times(labels)
    values = np.array(labels)
    if values.dtype.kind in "iuf":
        return values, {}
    return np.array([str(label) for label in labels], object), {}


def texts_in(values: Array) -> list[str]:
    """Return the texts in an array. The last axis of an array of characters spells out each text."""
    if values.dtype == "S1" and values.ndim:
        values = np.ascontiguousarray(values).view(f"S{values.shape[-1]}")
    if values.dtype.kind == "S":
        values = to_text(values)
    return [str(item) for item in values.ravel()]


def doubtful_dates(doubt: DoubtfulDates, texts: Sequence[str], files: Sequence[str], dim: str, source: str) -> Problem:
    """Return the problem that some labels look like dates, but cannot be read for certain.

    Args:
        doubt: Which labels those are, and how they might be read.
        texts: All labels.
        files: The location of the file that each label is from.
        dim: The dimension that they label.
        source: What comes before a format in the `coord` option, such as 'attr:date:'.
    """
    name = paths.shown(dim)
    details: dict[str, str] = {}
    for number in doubt.numbers:
        details.setdefault(files[number], repr(texts[number]))
    if doubt.formats:
        choices = " or ".join(option("coord", {name: source + each}) for each in doubt.formats)
        return Problem(f"the dates for {name!r} do not say how they are to be read", details, f"Say so with {choices}.")
    total = len(set(files))
    cause = f"the text for {name!r} cannot be read as a date in {len(details):,} of {total:,} files"
    if len(details) < total:
        return OddFiles(cause, details, f"Leave these files out with {option('exclude')}.")
    remedy = (
        f"Give their format in strftime codes with {option('coord', {name: source + 'FORMAT'})}. "
        "To keep them as text, give the dimension a name that does not suggest time."
    )
    return Problem(cause, details, remedy)


def _parse_text(labels: Sequence[str], is_time: bool) -> Sequence[Any]:
    if dates := parse_dates(labels, is_time):
        return dates
    if all(map(_INTEGER.fullmatch, labels)):
        return [int(label) for label in labels]
    if all(map(_DECIMAL.fullmatch, labels)):
        return [float(label) for label in labels]
    return labels


def _as_cf_times(dates: Sequence[datetime]) -> tuple[Array, dict[str, Any]]:
    """Count dates from 1970, in the longest unit in which all are whole numbers."""
    microseconds = np.array(dates, "datetime64[us]").astype(np.int64)
    for unit, nanoseconds in times.NANOSECONDS.items():
        counts, remainders = np.divmod(microseconds, nanoseconds // 1000)
        if not remainders.any():
            return counts, {"units": f"{unit} since 1970-01-01", "calendar": "proleptic_gregorian"}
    raise AssertionError("every date is a whole number of microseconds")
