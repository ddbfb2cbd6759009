"""Finding the `coord` options that would give colliding files, such as members or bands, places of their own."""

import re
from collections.abc import Hashable, Iterator, Sequence
from datetime import datetime
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

from chunkbook.combine import dim_kinds
from chunkbook.combine.advice.name_fields import name_fields
from chunkbook.combine.collection import Collection
from chunkbook.combine.dates.names import likely_readings
from chunkbook.combine.dates.patterns import DateFormat, NamePattern, with_slashes
from chunkbook.combine.dates.text import DoubtfulDates, parse_dates
from chunkbook.combine.problems import Offer
from chunkbook.model import paths
from chunkbook.storage import locations
from chunkbook.terminal import printable

_BOOKKEEPING = re.compile(
    r"histor|uuid|tracking|checksum|md5|creat|modif|produc(ed|tion)|process|generat|issued|revis|file|url"
    r"|^id$|end|stop|TIFFTAG|min|max|mean|std",
    re.IGNORECASE,
)
"""Attributes that differ from file to file, but do not say what a file is for."""
_NESTED_DATES = ("/%Y/%m/%d/", "/%Y/%m/", "/%Y/%j/")
"""Dates that are spread over several folders."""
_LONGEST_LABEL = 64
_MAX_CANDIDATES = 12
_MAX_NEW_DIMS = 3
_MAX_OFFERS = 3
_LABELS_SHOWN = 3


class _Candidate(NamedTuple):
    """One way to give every file a label."""

    dim: str
    """The name for the dimension. It is empty if the labels do not suggest one."""
    how: str
    """The value of the `coord` option."""
    labels: Sequence[Any]

    @property
    def is_time(self) -> bool:
        return isinstance(self.labels[0], datetime)

    @property
    def size(self) -> int:
        return len(set(self.labels))

    def grouping(self) -> tuple[int, ...]:
        """Return a value that is equal for candidates which sort the files into the same groups."""
        numbers: dict[Hashable, int] = {}
        return tuple(numbers.setdefault(label, len(numbers)) for label in self.labels)


def label_offers(collection: Collection, collisions: Sequence[Sequence[int]], joined: Sequence[str]) -> list[Offer]:
    """Return the offers of `coord` that would tell apart the parts of each collision, with the fewest empty places.

    Args:
        collection: The files.
        collisions: Lists of parts that lie at the same place.
        joined: The dimensions that the files are already joined along.
    """
    found = [*_dates_in_names(collection), *_dates_in_folders(collection), *_from_names_and_attributes(collection)]
    helpful = [each for each in found if any(len({each.labels[part] for part in parts}) > 1 for parts in collisions)]
    candidates = sorted(_distinct(helpful), key=lambda each: each.size)[:_MAX_CANDIDATES]
    choices = [
        choice
        for count in range(1, _MAX_NEW_DIMS + 1)
        for choice in combinations(candidates, count)
        if _separates(choice, collisions) and _makes_an_axis(choice, collisions)
    ]
    if not choices:
        return []
    lowest = min(map(_cost, choices))
    best = [choice for choice in choices if _cost(choice) == lowest]
    return [_offer(collection, choice, joined) for choice in best[:_MAX_OFFERS]]


def _dates_in_names(collection: Collection) -> Iterator[_Candidate]:
    for reading in likely_readings([locations.file_name(part.location) for part in collection.parts]):
        if pattern := reading.pattern():
            yield _Candidate("time", pattern, reading.dates)


def _dates_in_folders(collection: Collection) -> Iterator[_Candidate]:
    """A pattern is matched against the whole path only if it has a slash."""
    files = [with_slashes(part.location) for part in collection.parts]
    for pattern in _NESTED_DATES:
        dates = list(map(DateFormat(pattern).find, files))
        if all(dates):
            yield _Candidate("time", pattern, dates)
            return
    for reading in likely_readings([file[: file.rfind("/") + 1] for file in files]):
        start = reading.pattern() if reading.is_usual else None
        for pattern in (f"{start}/", f"{start}*/") if start else ():
            if list(map(DateFormat(pattern).find, files)) == reading.dates:
                yield _Candidate("time", pattern, reading.dates)
                break


def _from_names_and_attributes(collection: Collection) -> list[_Candidate]:
    """An attribute says what it is, so it comes before a field of the names that does not."""
    fields = list(_fields_in_names(collection))
    return [
        *[each for each in fields if each.dim],
        *_attributes(collection),
        *[each for each in fields if not each.dim],
    ]


def _fields_in_names(collection: Collection) -> Iterator[_Candidate]:
    files = [part.location for part in collection.parts]
    seen = set()
    for field in name_fields([with_slashes(file) for file in files]):
        if tuple(field.labels) in seen:
            continue
        for how in field.patterns:
            pattern = NamePattern(how)
            if all(pattern.read_location(file) == label for file, label in zip(files, field.labels, strict=True)):
                seen.add(tuple(field.labels))
                yield _Candidate(field.dim, how, field.labels)
                break


def _attributes(collection: Collection) -> Iterator[_Candidate]:
    all_attrs = [part.groups.get("/", {}) for part in collection.parts]
    for name in all_attrs[0]:
        if _BOOKKEEPING.search(name) or not re.fullmatch(r"[^/%]+", name):
            continue
        values = [attrs.get(name) for attrs in all_attrs]
        if not all(map(_may_be_a_label, values)) or len(set(values)) == 1:
            continue
        texts = [str(value) for value in values]
        try:
            dates = parse_dates(texts, is_time=bool(re.search("time|date", name, re.IGNORECASE)))
        except DoubtfulDates as doubt:
            for date_format in doubt.formats:
                yield _Candidate("time", f"attr:{name}:{date_format}", list(map(DateFormat(date_format).read, texts)))
        else:
            dim = "time" if dates else re.sub(r"\W+", "_", name).strip("_")
            yield _Candidate(dim, f"attr:{name}", dates or values)


def _may_be_a_label(value: Any) -> bool:
    if isinstance(value, str):
        return 0 < len(value) <= _LONGEST_LABEL
    return getattr(value, "shape", None) == () and value == value  # a number that is not NaN


def _distinct(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Keep the first of those that group the files alike. Dates are all kept, since only the user knows the right."""
    kept: dict[Hashable, _Candidate] = {}
    dated = {each.grouping() for each in candidates if each.is_time and each.how.startswith("attr:")}
    dated |= {each.grouping() for each in candidates if each.is_time and _has_separate_days(each)}
    for each in candidates:
        if each.is_time:
            kept.setdefault(tuple(each.labels), each)
        elif each.grouping() not in dated:
            kept.setdefault(each.grouping(), each)
    return list(kept.values())


def _has_separate_days(dated: _Candidate) -> bool:
    """If not, what was read as a time of day may be a counter."""
    return len({date.date() for date in dated.labels if date}) == dated.size


def _places(choice: Sequence[_Candidate], parts: Sequence[int]) -> set[tuple[Any, ...]]:
    return {tuple(each.labels[part] for each in choice) for part in parts}


def _separates(choice: Sequence[_Candidate], collisions: Sequence[Sequence[int]]) -> bool:
    return all(len(_places(choice, parts)) == len(parts) for parts in collisions)


def _makes_an_axis(choice: Sequence[_Candidate], collisions: Sequence[Sequence[int]]) -> bool:
    """Return whether the labels recur from place to place, as members do and a counter of the files does not."""
    file_count = len(choice[0].labels)
    label_count = len(_places(choice, range(file_count)))
    largest = max(map(len, collisions))
    if label_count == file_count:
        return label_count == largest
    return label_count <= 2 * largest


def _cost(choice: Sequence[_Candidate]) -> tuple[int, int]:
    """The fewest places win. Then two full dimensions, such as model and member, are better than one of both."""
    return prod(each.size for each in choice), -len(choice)


def _offer(collection: Collection, choice: Sequence[_Candidate], joined: Sequence[str]) -> Offer:
    coord: dict[str, str] = {}
    descriptions = []
    for each in choice:
        dim = _free_name(collection, _wanted_name(collection, each, joined), [*map(paths.leaf, joined), *coord])
        coord[dim] = each.how
        descriptions.append(f"{dim} ({_examples(each.labels)})")
    return Offer(f"To keep them all, label them by {' and '.join(descriptions)} with", coord=coord)


def _wanted_name(collection: Collection, candidate: _Candidate, joined: Sequence[str]) -> str:
    if not candidate.is_time:
        return candidate.dim or "label"
    time_dims = [dim for dim in [*joined, *collection.lengths] if dim_kinds.is_time(collection, dim)]
    if any(dim in joined or not dim_kinds.has_one_step(collection, dim) for dim in time_dims):
        return "start_time"
    return paths.leaf(time_dims[0]) if time_dims else "time"


def _free_name(collection: Collection, name: str, taken: Sequence[str]) -> str:
    """A dimension of length 1 may be relabelled. Any other name that the files use must stay theirs."""
    single = {paths.leaf(dim) for dim in collection.lengths if dim_kinds.has_one_step(collection, dim)}
    used = {paths.leaf(path) for path in [*collection.variables, *collection.lengths]} - single
    while name in used or name in taken:
        name += "_"
    return name


def _examples(labels: Sequence[Any]) -> str:
    distinct = list(dict.fromkeys(labels))
    shown = [printable(str(label).removesuffix(" 00:00:00")) for label in distinct[:_LABELS_SHOWN]]
    if len(distinct) > _LABELS_SHOWN:
        shown.append(f"{len(distinct) - _LABELS_SHOWN:,} more")
    return ", ".join(shown)
