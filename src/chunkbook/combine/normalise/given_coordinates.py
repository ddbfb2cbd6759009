"""Coordinates that the files do not hold as such: those of the `coord` option, and the labels of a range."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.combine.collection import ABSENT, Collection, Fragments
from chunkbook.combine.dates.patterns import DateFormat, NamePattern
from chunkbook.combine.dates.text import DoubtfulDates
from chunkbook.combine.dim_kinds import dims_named, has_one_step, holds_time, is_time_name
from chunkbook.combine.normalise.label_types import as_coordinate, doubtful_dates, texts_in
from chunkbook.combine.normalise.text_dates import with_dates_from_text
from chunkbook.combine.problems import OddFiles
from chunkbook.combine.stored_pieces import with_values
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.coord_rules import CoordRule, parse_coord_rule
from chunkbook.model.index import NOWHERE, Header
from chunkbook.model.layout import Layout
from chunkbook.model.part import Part
from chunkbook.spelling import option


def with_given_coordinates(collection: Collection, specs: Sequence[str]) -> tuple[Collection, dict[str, str]]:
    """Add the coordinates that the user gave.

    Args:
        collection: The files. Those that a range filled into a template carry their labels.
        specs: The `coord` option, as in 'time=attr:start', 'time=var:Times' or 'time=sst_%Y%m%d'.

    Returns:
        The new collection, and for each dimension that got a coordinate, words for where it came from.
    """
    origins = {}
    for rule in map(parse_coord_rule, specs):
        dim = dims_named(collection, rule.dim)[0]
        collection, origins[dim] = _apply_rule(collection, dim, rule)
    # A file's own dates come before those that a range gave to its name.
    collection = with_dates_from_text(collection, list(origins))

    for name in collection.parts[0].labels:
        if _needs_range_label(collection, name):
            dim = dims_named(collection, name)[0]
            if dim not in origins and has_one_step(collection, dim):
                collection = with_labels(collection, dim, [[part.labels[name]] for part in collection.parts])
                origins[dim] = "the range"
    return collection, origins


def with_labels(collection: Collection, dim: str, labels: Sequence[Sequence[Any]]) -> Collection:
    """Return the collection with a coordinate for `dim`, in place of any that it had.

    `labels` has a list for each part: a date, number or text for each of its steps along `dim`. A part that lacks
    the dimension has one label.
    """
    all_labels = [label for of_part in labels for label in of_part]
    values, attrs = as_coordinate(all_labels, is_time_name(dim))
    edges = accumulate(map(len, labels), initial=0)
    arrays = [values[start:end] for start, end in pairwise(edges)]
    header = Header(dims=(), shape=(), layout=Layout(values.dtype), attrs=attrs)
    return _with_coordinate(collection, dim, [header] * len(labels), arrays)


def _apply_rule(collection: Collection, dim: str, rule: CoordRule) -> tuple[Collection, str]:
    """Label every part by one rule of the `coord` option. Return the new collection, and words for the rule."""
    if rule.kind == "var":
        origin = f"the variable {rule.source}"
        return _with_labels_of_variable(collection, dim, rule, origin), origin
    if rule.kind == "attr":
        owner, _, attribute = rule.source.rpartition("/")
        origin = f"the attribute {attribute}"
        labels = [_attribute(part, paths.absolute(owner), attribute) for part in collection.parts]
    elif rule.kind == "column":
        origin = f"the column {rule.source}"
        labels = [part.row.get(rule.source) for part in collection.parts]
    else:
        origin = f"{rule.source!r} in the file names"
        pattern = NamePattern(rule.source)
        labels = [pattern.read_location(part.location) for part in collection.parts]
    lacking = [part for part, label in enumerate(labels) if not _is_one_label(label)]
    if lacking:
        raise BuildError(_no_label(collection, dim, origin, dict.fromkeys(lacking, "")))
    return _with_labels_as_read(collection, dim, rule, [[label] for label in labels]), origin


def _is_one_label(label: Any) -> bool:
    return isinstance(label, (datetime, str)) or (label is not None and np.size(label) == 1)


def _with_labels_as_read(
    collection: Collection, dim: str, rule: CoordRule, labels: Sequence[Sequence[Any]]
) -> Collection:
    """Do as `with_labels`, with the rule's format if it has one."""
    if rule.date_format:
        return with_labels(collection, dim, _dates_in_format(collection, dim, rule, labels))
    try:
        return with_labels(collection, dim, labels)
    except DoubtfulDates as doubt:
        texts = [label for of_part in labels for label in of_part]
        files = [collection.location(part) for part, of_part in enumerate(labels) for _ in of_part]
        source = "" if rule.kind == "pattern" else f"{rule.kind}:{rule.source}:"
        raise BuildError(doubtful_dates(doubt, texts, files, dim, source)) from None


def _dates_in_format(
    collection: Collection, dim: str, rule: CoordRule, labels: Sequence[Sequence[Any]]
) -> list[list[datetime | None]]:
    date_format = DateFormat(rule.date_format)
    dates = []
    misfits = {}
    for part, of_part in enumerate(labels):
        texts = [_as_text(label, date_format.digit_count) for label in of_part]
        dates.append([date_format.read(text) for text in texts])
        if None in dates[part]:
            misfits[part] = f"{texts[dates[part].index(None)]!r} does not fit {rule.date_format}"
    if misfits:
        raise BuildError(_no_label(collection, dim, rule.source, misfits))
    return dates


def _as_text(label: Any, digit_count: int) -> str:
    """A date that is stored as a number, such as 010220, has lost its leading zeros and may have gained a '.0'."""
    if isinstance(label, str):
        return label
    return str(np.asarray(label).item()).removesuffix(".0").zfill(digit_count)


def _needs_range_label(collection: Collection, name: str) -> bool:
    """Return whether every part has this label of a range, and the files do not say the same thing themselves."""
    if not all(name in part.labels for part in collection.parts):
        return False
    if any(paths.matches(path, name) for path in collection.variables):
        return False
    is_time = isinstance(collection.parts[0].labels[name], datetime) or is_time_name(name)
    return not (is_time and holds_time(collection))


def _attribute(part: Part, owner: str, name: str) -> Any:
    """Return an attribute of the variable or group at the path `owner`, or None."""
    if owner in part.headers:
        return part.headers[owner].attrs.get(name)
    return part.groups.get(owner, {}).get(name)


def _with_labels_of_variable(collection: Collection, dim: str, rule: CoordRule, origin: str) -> Collection:
    path = next((path for path in collection.variables if paths.matches(path, rule.source)), None)
    having = set(collection.variables[path].parts) if path else set()
    lacking = [part for part in range(len(collection.parts)) if part not in having]
    if path is None or lacking:
        raise BuildError(_no_label(collection, dim, origin, dict.fromkeys(lacking, "")))

    collection = with_values(collection, path)
    fragments = collection.variables[path]
    arrays = fragments.loaded_values()
    if arrays[0].dtype.kind not in "iuf":
        return _with_labels_as_read(collection, dim, rule, [texts_in(values) for values in arrays])
    if rule.date_format:
        return _with_labels_as_read(collection, dim, rule, [values.ravel().tolist() for values in arrays])
    # Numbers keep their units and packing, but not the variable's ties to others.
    untied = {header: _without_references(header) for header in fragments.distinct_headers}
    return _with_coordinate(collection, dim, fragments.with_headers(untied).headers, arrays)


def _without_references(header: Header) -> Header:
    return replace(header, attrs={name: value for name, value in header.attrs.items() if name not in REFERRING_ATTRS})


def _with_coordinate(
    collection: Collection, dim: str, headers: Sequence[Header], arrays: Sequence[Array]
) -> Collection:
    """Give each part its header and array as the coordinate of `dim`: a scalar, if the part lacks the dimension."""
    count = len(collection.parts)
    lengths = collection.lengths[dim].tolist() if dim in collection.lengths else [ABSENT] * count
    _require_a_label_for_each_step(collection, dim, lengths, arrays)

    pairs = list(zip(headers, lengths, strict=True))
    reshaped = {}
    for header, length in set(pairs):
        if length == ABSENT:
            reshaped[header, length] = replace(header, dims=(), shape=(), extent=None)
        else:
            reshaped[header, length] = replace(header, dims=(dim,), shape=(length,), extent=None)
    new_headers = [reshaped[pair] for pair in pairs]
    coordinate = Fragments(
        dim,
        parts=list(range(count)),
        headers=new_headers,
        values=[values.reshape(header.shape) for values, header in zip(arrays, new_headers, strict=True)],
        storage=[None] * count,
        bases=[NOWHERE] * count,
    )
    return collection.with_coordinate(coordinate)


def _require_a_label_for_each_step(
    collection: Collection, dim: str, lengths: Sequence[int], arrays: Sequence[Array]
) -> None:
    misfits = {}
    for part, (length, values) in enumerate(zip(lengths, arrays, strict=True)):
        steps = 1 if length == ABSENT else length
        if values.size != steps:
            misfits[part] = f"{steps} steps along {paths.leaf(dim)}, but {values.size} to label them with"
    if not misfits:
        return
    problem_type = OddFiles if len(misfits) < len(collection.parts) else Problem
    problem = problem_type(
        f"the given coordinate does not fit {paths.shown(dim)!r}",
        {collection.location(part): detail for part, detail in misfits.items()},
        f"Give {option('coord')} one of the files' dimensions: {', '.join(map(paths.shown, collection.lengths))}.",
    )
    raise BuildError(problem)


def _no_label(collection: Collection, dim: str, origin: str, lacking: Mapping[int, str]) -> Problem:
    total = len(collection.parts)
    problem_type = OddFiles if len(lacking) < total else Problem
    return problem_type(
        f"{paths.shown(dim)!r} cannot be taken from {origin} in {len(lacking):,} of {total:,} files",
        {collection.location(part): detail for part, detail in lacking.items()},
        f"Correct {option('coord')}, or leave these files out with {option('exclude')}.",
    )
