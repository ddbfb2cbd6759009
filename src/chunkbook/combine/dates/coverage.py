"""The period that a file says it covers, in its global attributes."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from chunkbook.combine.dates.text import parse_date
from chunkbook.model.attrs import Attrs
from chunkbook.model.part import Part

# These are matched without regard to letter case, spaces, hyphens and underscores.
_START_NAMES = (
    "timecoveragestart",
    "startdatetime",
    "starttime",
    "startdate",
    "sensingtime",
    "acquisitiontime",
    "acquisitiondate",
    "rangebeginningdate",
    "dateobs",
)
_END_NAMES = ("timecoverageend", "enddatetime", "endtime", "stoptime", "enddate", "stopdate", "rangeendingdate")


class TimeCoverage(NamedTuple):
    """When a file says that its data begins and ends."""

    attribute: str
    """The name of the attribute that holds the start."""
    start: datetime
    end: datetime | None


def coverages(parts: Sequence[Part]) -> dict[str, TimeCoverage]:
    """Return the coverage of each file that states one, by its location."""
    found = {}
    candidates: dict[tuple[str, ...], tuple[list[str], list[str]]] = {}
    for part in parts:
        attrs = part.groups.get("/", {})
        names = tuple(attrs)
        if names not in candidates:
            candidates[names] = _among(names, _START_NAMES), _among(names, _END_NAMES)
        start_names, end_names = candidates[names]
        if starts := _dates_in(attrs, start_names):
            attribute, start = starts[0]
            ends = [end for _, end in _dates_in(attrs, end_names) if end >= start]
            found[part.location] = TimeCoverage(attribute, start, ends[0] if ends else None)
    return found


def _among(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    by_plain_name = {re.sub("[-_ ]", "", name).lower(): name for name in names}
    return [by_plain_name[name] for name in wanted if name in by_plain_name]


def _dates_in(attrs: Attrs, names: Sequence[str]) -> list[tuple[str, datetime]]:
    """Short texts are passed over, as a start_time of 2015 is more likely a quarter past eight than a year."""
    texts = {name: attrs[name] for name in names if isinstance(attrs[name], str) and len(attrs[name]) > len("HHMMSS")}
    return [(name, date) for name, text in texts.items() if (date := parse_date(text))]
