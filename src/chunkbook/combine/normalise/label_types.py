"""From labels that were found in names and attributes to the values of a coordinate."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.combine.filenames import parse_date
from chunkbook.model.attrs import Array

# Longer numbers would not fit an int64 or a float64 exactly, so they stay text.
_INTEGER = re.compile(r"[+-]?\d{1,18}")
_DECIMAL = re.compile(r"[+-]?\d{1,15}(\.\d*)?")


def as_coordinate(labels: Sequence[Any], is_time: bool) -> tuple[Array, dict[str, Any]]:
    """Return the values and attributes of a coordinate with these labels.

    Args:
        labels: Dates, numbers or text. Text becomes dates or numbers if all of it reads as such.
        is_time: Whether the dimension is named like time. Only then do bare digits, such as 20200131, read as a date.
    """
    if all(isinstance(label, str) for label in labels):
        labels = _parse_text(labels, is_time)
    if all(isinstance(label, datetime) for label in labels):
        return _as_cf_times(labels)
    values = np.array(labels)
    if values.dtype.kind in "iuf":
        return values, {}
    return np.array([str(label) for label in labels], object), {}


def _parse_text(labels: Sequence[str], is_time: bool) -> Sequence[Any]:
    if is_time or not any(label.isdigit() for label in labels):
        dates = [parse_date(label) for label in labels]
        if all(dates):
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
