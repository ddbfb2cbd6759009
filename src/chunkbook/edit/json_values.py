"""The arguments of edits as JSON values and back, so that a recipe can store them for an update to repeat.

A value that JSON has no type for becomes an object with a single key that names its kind, as in
{"datetime": "2020-01-31"}.
"""

import re
from datetime import time, timedelta
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from chunkbook.errors import UsageError
from chunkbook.model.attrs import Array, attribute_value

_TIME_OF_DAY = re.compile(r"\d\d:")
_ISO_DATE = re.compile(r"(-?\d+)-(\d\d)-(\d\d)(?:T(\d\d):(\d\d):(\d\d)(?:\.(\d{6}))?)?")


def dump_indexer(indexer: Any) -> Any:
    """Return an indexer of `sel` or `isel` as JSON values: a label or position, a slice of them, or a list."""
    if isinstance(indexer, slice):
        return {"slice": [dump_indexer(part) for part in (indexer.start, indexer.stop, indexer.step)]}
    if np.ndim(indexer) > 0:
        return [dump_indexer(item) for item in np.asarray(indexer)]
    if hasattr(indexer, "shape"):  # a NumPy scalar, or an array or DataArray without dimensions
        scalar = np.asarray(indexer)
        indexer = scalar[()] if scalar.dtype.kind in "mM" else scalar.item()
    return _dump_scalar(indexer)


def _dump_scalar(value: Any) -> Any:
    if isinstance(value, timedelta | np.timedelta64):
        return {"nanoseconds": int(np.timedelta64(value, "ns").astype(np.int64))}
    if isinstance(value, np.datetime64):
        return {"datetime": str(value)}
    if hasattr(value, "isoformat"):  # a date of any calendar, or a time of day
        return {"datetime": value.isoformat()}
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if value is None or isinstance(value, str | int | float):
        return value
    raise UsageError(f"a recipe cannot store {value!r}\nUse numbers, text, dates or durations.")


def load_indexer(spec: Any) -> Any:
    """Return an indexer that selects what the one given to `dump_indexer` did."""
    match spec:
        case list():
            return [load_indexer(item) for item in spec]
        case {"slice": parts}:
            return slice(*map(load_indexer, parts))
        case {"nanoseconds": count}:
            return np.timedelta64(count, "ns")
        case {"datetime": iso}:
            return _load_date(iso)
        case {"float": name}:
            return float(name)
    return spec


def _load_date(iso: str) -> Any:
    if _TIME_OF_DAY.match(iso):
        return time.fromisoformat(iso)
    try:
        return np.datetime64(iso)
    except ValueError:  # a day that only some calendars have, such as 30 February
        import cftime

        return cftime.datetime(*date_fields(iso), calendar="")


def date_fields(iso: str) -> list[int]:
    """Return the year, month, day and any time of day of an ISO date, as cftime takes them."""
    match = _ISO_DATE.fullmatch(iso)
    if match is None:
        raise ValueError(f"{iso!r} is not a date without a time zone")
    return [int(field) for field in match.groups() if field is not None]


class TypedArray(Struct):
    """An array of numbers or of text, as an edit stores it."""

    type: str
    """As NumPy spells it, such as '<f8'. Text is '|O'."""
    shape: list[int]
    values: list[Any]
    """In C order. NaN and infinity are spelled as in an indexer."""


AttributeJson: TypeAlias = str | list[str] | TypedArray


def dump_typed_array(values: Array) -> TypedArray:
    """Return an array of numbers or of text in the form that an edit stores."""
    items = [_dump_scalar(item) for item in values.ravel().tolist()]
    return TypedArray(values.dtype.str, list(values.shape), items)


def load_typed_array(spec: TypedArray) -> Array:
    """Return the array that was given to `dump_typed_array`."""
    try:
        values = np.array(load_indexer(spec.values), spec.type).reshape(spec.shape)
    except (TypeError, ValueError, OverflowError) as error:
        raise malformed_edit(str(error)) from error
    is_text = values.dtype.kind == "O" and all(isinstance(item, str) for item in values.flat)
    if not is_text and values.dtype.kind not in "iuf":
        raise malformed_edit("an array holds neither numbers nor text")
    return values


def dump_attribute(name: str, value: Any) -> AttributeJson:
    """Return the value that a user gave for an attribute in the form that an edit stores, or raise UsageError."""
    value = attribute_value(name, value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.ndarray | np.generic):
        return dump_typed_array(np.asarray(value))
    return value


def load_attribute(name: str, spec: AttributeJson) -> Any:
    """Return an attribute's value from what `dump_attribute` made of it."""
    return attribute_value(name, load_typed_array(spec)) if isinstance(spec, TypedArray) else spec


def malformed_edit(why: str) -> UsageError:
    """Return the error for stored arguments that no call could have given."""
    return UsageError(f"an edit that the recipe stores is malformed: {why}\nBuild the recipe again.")
