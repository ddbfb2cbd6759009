"""Refusing to sort files by times whose units state no date, when the files plainly count from different moments."""

import re

from chunkbook.cf import times
from chunkbook.cf.epochs import parse_epoch
from chunkbook.combine import dim_kinds
from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.dates.names import likely_readings
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.spelling import option, options
from chunkbook.storage import locations

_EPOCH_ATTR = re.compile(r"(time_?)?(origin|epoch)|time_?reference|(reference|base)_?(time|date)", re.IGNORECASE)
_START_OF_DAY = re.compile(r"\b(midnight|day)\b", re.IGNORECASE)


def require_one_epoch(draft: Draft) -> None:
    """Refuse files that are joined only along such a time. Another axis, such as a forecast's start, explains it."""
    if len(draft.joined) != 1:
        return
    collection = draft.collection
    (axis,) = draft.joined.values()
    if not axis.coordinate or not dim_kinds.is_time(collection, axis.dim):
        return
    fragments = collection.variables[axis.coordinate]
    epoch = times.epoch_text(fragments.headers[0].attrs)
    if parse_epoch(epoch):
        return
    starts = _starts_in_attributes(fragments)
    if not starts and _START_OF_DAY.search(epoch):
        starts = _days_in_names(collection)
    if not starts:
        return

    name = paths.shown(fragments.path)
    remedy = (
        f"Join the files in the order given, without these times, with {options(dim=paths.shown(axis.dim), drop=name)}."
        f"\nOr give each file its true units in a section of a spec file ({option('spec')}), such as\n"
        f'  [files."NAME".attrs."{name}"]\n  units = "seconds since 2000-01-31"'
    )
    files = {collection.location(part): start for part, start in starts.items()}
    raise BuildError(Problem(f"the files count {name!r} from different moments, which its units omit", files, remedy))


def _starts_in_attributes(fragments: Fragments) -> dict[int, str]:
    """Return the words for each part's epoch, if an attribute of the time gives one that differs among the files."""
    headers = fragments.distinct_headers
    for name in filter(_EPOCH_ATTR.fullmatch, headers[0].attrs):
        epochs = {parse_epoch(text(header.attrs, name)) for header in headers}
        if len(epochs - {None}) > 1:
            pairs = zip(fragments.parts, fragments.headers, strict=True)
            return {part: f"{name} = {text(header.attrs, name)!r}" for part, header in pairs}
    return {}


def _days_in_names(collection: Collection) -> dict[int, str]:
    """Return the words for each part's day, if the names of the files are of several days."""
    for reading in likely_readings([locations.file_name(part.location) for part in collection.parts]):
        days = {part: date.date() for part, date in enumerate(reading.dates) if date}
        if len(set(days.values())) > 1:
            return {part: f"by its name, it is of {day}" for part, day in days.items()}
    return {}
