"""The date after 'since' in time units, in the spellings that UDUNITS or xarray read."""

import re
from typing import NamedTuple

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_DATES = (
    r"(?P<year>[+-]?\d{1,5})-(?P<month>\d\d?)-(?P<day>\d\d?)(?!\d)",
    r"(?P<year>\d{4})(?P<mark>[-/. ])(?P<month>\d\d?|[a-z]+)(?P=mark)(?P<day>\d\d?)(?!\d)",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<day>\d\d?)[- ]?(?P<month>[a-z]+)[- ]?(?P<year>\d{4})(?!\d)",
    r"(?P<month>[a-z]+) (?P<day>\d\d?),? (?P<year>\d{4})(?!\d)",
    r"(?P<either>\d\d?)(?P<mark>[-/.])(?P<other>\d\d?)(?P=mark)(?P<year>\d{4})(?!\d)",
    r"(?P<year>[+-]?\d{1,5})(?:-(?P<month>\d\d?))?(?=\s*(?:z|utc|gmt)?$)",
    r"(?P<year>\d{4})(?P<month>\d\d)$",
)
_CLOCKS = (
    r"(?:[t_:,]\s*|\s+|-(?=\d+:\d+:))(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:\.(?P<fraction>\d*))?)?",
    r"(?:[t_]|\s*)(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?:\.(?P<fraction>\d*))?)?",
    r"(?:[t_]|\s*)(?P<hour>\d\d?)",
)
_UTC = r"(?:z|utc?|gmt|\(utc\)|\(gmt\))"
_OFFSET = r"(?P<zone_hour>\d\d?)(?::?(?P<zone_minute>\d\d))?"
_SIGNED_ZONE = rf"\s*{_UTC}?(?:\s*(?P<zone_sign>[+-]){_OFFSET}\s*{_UTC}?)?"
_UNSIGNED_ZONE = rf"\s*{_UTC}?\s+{_OFFSET}"
"""ARM writes '06:30:00 0:00'. Only a time of day can come before it: in '2020-01-01 0600' there is no zone."""
_TIMES_OF_DAY = (*[clock + zone for clock in _CLOCKS for zone in (_SIGNED_ZONE, _UNSIGNED_ZONE)], _SIGNED_ZONE)


class Epoch(NamedTuple):
    """A date of some calendar, and a time on that day."""

    year: int
    month: int
    day: int
    nanoseconds: int
    """From the start of the date in UTC. A time zone can make them negative."""


def parse_epoch(text: str) -> Epoch | None:
    """Return the epoch that a text spells, or None if it spells none or can be read in two ways, as 01/02/2020 can."""
    text = text.lower().rstrip(" !")
    for pattern in _DATES:
        if date := re.match(pattern, text):
            month_and_day = _month_and_day(date.groupdict(default="1"))
            nanoseconds = _time_of_day(text[date.end() :])
            if month_and_day is None or nanoseconds is None:
                return None
            return Epoch(int(date["year"]), *month_and_day, nanoseconds)
    return None


def _month_and_day(fields: dict[str, str]) -> tuple[int, int] | None:
    if "either" in fields:
        lower, higher = sorted([int(fields["either"]), int(fields["other"])])
        return (lower, higher) if lower == higher or higher > len(_MONTHS) else None
    month = fields["month"]
    day = int(fields.get("day", 1))
    if month.isdigit():
        return int(month), day
    for number, name in enumerate(_MONTHS, 1):
        if month in (name, name[:3]):
            return number, day
    return None


def _time_of_day(text: str) -> int | None:
    """Return the nanoseconds in UTC that the text after a date stands for, or None if it is no time of day."""
    matches = (re.fullmatch(pattern, text) for pattern in _TIMES_OF_DAY)
    match = next(filter(None, matches), None)
    if match is None:
        return None
    fields = match.groupdict(default="0")

    def number(name: str) -> int:
        return int(fields.get(name, 0))

    if max(number("hour"), number("zone_hour")) > 24 or max(map(number, ("minute", "second", "zone_minute"))) > 60:
        return None
    zone_minutes = number("zone_hour") * 60 + number("zone_minute")
    if fields.get("zone_sign") == "-":
        zone_minutes = -zone_minutes
    minutes = number("hour") * 60 + number("minute") - zone_minutes
    seconds = minutes * 60 + number("second")
    return seconds * 10**9 + int(fields.get("fraction", "").ljust(9, "0")[:9])
