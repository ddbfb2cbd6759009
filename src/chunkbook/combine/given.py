"""Coordinates that the files do not hold as such: --coord, and dates in file names."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import unquote

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import to_text
from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.combine.collection import Collection
from chunkbook.combine.filenames import NamePattern, parse_date
from chunkbook.combine.placing import hold
from chunkbook.combine.problems import OddFiles
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout
from chunkbook.spelling import option
from chunkbook.storage import locations

_TIME_NAME = re.compile(r".*time.*|t|tdim|date|day|month|year", re.IGNORECASE)


def is_time_name(dim: str) -> bool:
    return _TIME_NAME.fullmatch(paths.leaf(dim)) is not None


def apply_coord(collection: Collection, dim: str, how: str) -> str:
    """Set the coordinate of `dim` as --coord says, and return where it came from."""
    kind, _, name = how.partition(":")
    if kind == "var":
        _from_variable(collection, dim, name)
        return f"the variable {name}"
    if kind == "attr":
        owner, _, name = name.rpartition("/")
        found = [_attribute(part.groups, part.headers, paths.absolute(owner), name) for part in collection.parts]
        what = f"the attribute {name}"
    else:
        pattern, what = NamePattern(how), f"{how!r} in the file names"
        found = [pattern.read(_subject(part.location, pattern.has_folder)) for part in collection.parts]
    _require_all(collection, dim, what, [value is not None and np.size(value) == 1 for value in found])
    set_labels(collection, dim, [[value] for value in found])
    return what


def set_labels(collection: Collection, dim: str, labels: Sequence[Sequence[Any]]) -> None:
    """Give each part its dates, numbers or names along `dim`."""
    values, attrs = _typed([label for some in labels for label in some], is_time_name(dim))
    arrays = np.split(values, np.cumsum([len(some) for some in labels])[:-1])
    template = Header((), (), Layout(values.dtype), attrs)
    _set(collection, dim, [template] * len(labels), arrays)


def _set(collection: Collection, dim: str, headers: Sequence[Header], arrays: Sequence[Array]) -> None:
    lengths = collection.sizes[dim].tolist() if dim in collection.sizes else [-1] * len(arrays)
    misfits = {
        part: f"{abs(length)} steps along {paths.leaf(dim)}, but {values.size} to label them with"
        for part, (length, values) in enumerate(zip(lengths, arrays, strict=True))
        if values.size != abs(length)
    }
    if misfits:
        files = {collection.location(part): detail for part, detail in misfits.items()}
        cause, remedy = (
            f"the given coordinate does not fit {paths.shown(dim)!r}",
            f"Give {option('coord')} one of the files' dimensions: {', '.join(map(paths.shown, collection.sizes))}.",
        )
        raise BuildError((OddFiles if len(misfits) < len(arrays) else Problem)(cause, files, remedy))
    shaped = {
        (header, length): replace(header, dims=(dim,)[: length >= 0], shape=(length,)[: length >= 0], extent=None)
        for header, length in set(zip(headers, lengths, strict=True))
    }
    new = [shaped[key] for key in zip(headers, lengths, strict=True)]
    collection.set_coordinate(dim, new, [v.reshape(h.shape) for v, h in zip(arrays, new, strict=True)])


def _from_variable(collection: Collection, dim: str, name: str) -> None:
    path = next((path for path in collection.members if paths.matches(path, name)), None)
    has = set(collection.members[path].parts) if path else set()
    _require_all(collection, dim, f"the variable {name}", [part in has for part in range(len(collection.parts))])
    members = collection.members[path or ""]
    hold(collection, members)
    arrays = [values for values in members.values if values is not None]
    if arrays[0].dtype.kind in "iuf":
        bare = {
            header: replace(header, attrs={k: v for k, v in header.attrs.items() if k not in REFERRING_ATTRS})
            for header in members.distinct
        }
        _set(collection, dim, [bare[header] for header in members.headers], arrays)
    else:
        set_labels(collection, dim, [_strings(values) for values in arrays])


def _strings(values: Array) -> list[str]:
    if values.dtype == "S1" and values.ndim:
        values = np.ascontiguousarray(values).view(f"S{values.shape[-1]}")
    return [str(item) for item in (to_text(values) if values.dtype.kind == "S" else values).ravel()]


def _attribute(groups: Any, headers: Any, owner: str, name: str) -> Any:
    return (headers[owner].attrs if owner in headers else groups.get(owner, {})).get(name)


def _subject(location: str, with_folder: bool) -> str:
    if not with_folder:
        return locations.file_name(location)
    return unquote(location) if locations.is_url(location) else location.replace(os.sep, "/")


def _require_all(collection: Collection, dim: str, what: str, has: list[bool]) -> None:
    if lacking := tuple(part for part, present in enumerate(has) if not present):
        raise BuildError(
            (OddFiles if any(has) else Problem)(
                f"{paths.shown(dim)!r} cannot be taken from {what} in {len(lacking):,} of {len(has):,} files",
                {collection.location(part): "" for part in lacking},
                f"Correct {option('coord')}, or leave these files out with {option('exclude')}.",
            )
        )


def _typed(labels: list[Any], is_time: bool) -> tuple[Array, dict[str, Any]]:
    """Text becomes dates or numbers where all of it reads as such."""
    if all(isinstance(label, str) for label in labels):
        dates = [parse_date(label) for label in labels]
        if all(dates) and (is_time or not any(label.isdigit() for label in labels)):
            labels = dates
        elif all(re.fullmatch(r"[+-]?\d{1,18}", label) for label in labels):
            labels = [int(label) for label in labels]
        elif all(re.fullmatch(r"[+-]?\d{1,15}(\.\d*)?", label) for label in labels):
            labels = [float(label) for label in labels]
    if not all(isinstance(label, datetime) for label in labels):
        values = np.array(labels)
        return values if values.dtype.kind in "iuf" else np.array([str(label) for label in labels], object), {}
    ticks = np.array(labels, "datetime64[us]").astype(np.int64)
    unit, tick = next((u, n // 1000) for u, n in times.NANOSECONDS.items() if not (ticks % (n // 1000)).any())
    return ticks // tick, {"units": f"{unit} since 1970-01-01", "calendar": "proleptic_gregorian"}
