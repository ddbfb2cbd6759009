"""CF times: 'days since 1978-01-01' in any calendar, counted exactly in integers."""

import re
from datetime import timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array, Attrs, text

NOT_A_TIME = np.iinfo(np.int64).min
NANOSECONDS = {
    "days": 86_400 * 10**9,
    "hours": 3_600 * 10**9,
    "minutes": 60 * 10**9,
    "seconds": 10**9,
    "milliseconds": 10**6,
    "microseconds": 10**3,
    "nanoseconds": 1,
}
_SHORT_UNITS = {
    "d": "days", "h": "hours", "hr": "hours", "min": "minutes", "s": "seconds", "sec": "seconds",
    "ms": "milliseconds", "msec": "milliseconds", "us": "microseconds", "ns": "nanoseconds",
}  # fmt: skip
_CALENDAR_ALIASES = {"": "standard", "gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"}
_UNITS = re.compile(r"\s*(\w+)\s+since\s+(\S.*?)\s*", re.IGNORECASE)
_EPOCH = re.compile(
    r"(?P<year>[+-]?\d{1,5})(?:-(?P<month>\d\d?)(?:-(?P<day>\d\d?))?)?"
    r"(?:(?:T|_|\s+)(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:\.(?P<fraction>\d*))?)?)?)?"
    r"\s*(?:Z|UTC|GMT)?\s*(?:(?P<sign>[+-]|(?<=\s))(?P<zone_hour>\d\d?)(?::?(?P<zone_minute>\d\d))?)?"
)


class Clock(NamedTuple):
    """Parsed time units, in nanoseconds."""

    tick: int
    epoch: int
    """From 1970-01-01 of the same calendar."""


def is_time(attrs: Attrs) -> bool:
    return _UNITS.fullmatch(text(attrs, "units")) is not None


def clock_attrs(attrs: Attrs) -> dict[str, Any]:
    """What time bounds inherit from their coordinate."""
    return {name: attrs[name] for name in ("units", "calendar") if name in attrs}


def calendar_of(attrs: Attrs) -> str:
    name = text(attrs, "calendar").strip().lower()
    return _CALENDAR_ALIASES.get(name, name)


@lru_cache(4096)
def parse_units(units: str, calendar: str) -> Clock:
    import cftime

    parts = _UNITS.fullmatch(units)
    epoch = parts and _EPOCH.fullmatch(parts[2])
    if not parts or not epoch:
        raise FormatError(f"cannot read a date in the time units {units!r}")
    unit = parts[1].lower()
    unit = _SHORT_UNITS.get(unit) or _SHORT_UNITS.get(unit.removesuffix("s")) or unit.removesuffix("s") + "s"
    tick = 30 * NANOSECONDS["days"] if (unit, calendar) == ("months", "360_day") else NANOSECONDS.get(unit)
    if tick is None:
        raise FormatError(f"{parts[1]!r} in {units!r} is not a fixed length of time")
    try:
        day = cftime.datetime(*(int(epoch[name] or 1) for name in ("year", "month", "day")), calendar=calendar)
        days = (day - cftime.datetime(1970, 1, 1, calendar=calendar)).days
    except (ValueError, TypeError, OverflowError) as error:  # cftime gives a TypeError for the year 0
        raise FormatError(f"{units!r} is not a date of the {calendar} calendar") from error
    hour, minute, second, zone_hour, zone_minute = (
        int(epoch[name] or 0) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    zone = (zone_hour * 60 + zone_minute) * (-1 if epoch["sign"] == "-" else 1)
    seconds = ((days * 24 + hour) * 60 + minute - zone) * 60 + second
    return Clock(tick, seconds * 10**9 + int((epoch["fraction"] or "").ljust(9, "0")[:9]))


def with_unit(units: str, unit: str) -> str:
    """The same epoch, counted in another unit."""
    parts = _UNITS.fullmatch(units)
    assert parts is not None
    return f"{unit} since {parts[2]}"


def recount(values: Array, missing: Array, source: Clock, target: Clock) -> Array:
    """Count times on another clock, whose tick must divide the source's. Missing ones are NOT_A_TIME."""
    factor, shift = source.tick // target.tick, (source.epoch - target.epoch) // target.tick
    values = np.where(missing, 0, values)
    present = values[~missing]
    if present.size and not all(abs(float(v) * factor + shift) < 9e18 for v in (present.min(), present.max())):
        raise FormatError("a time lies too far from the other files' epoch to be counted from it")
    fraction: Any = 0
    if values.dtype.kind == "f":
        # The whole part is multiplied as an integer, so no digit is lost.
        fraction, values = np.modf(values.astype(np.float64))
        fraction = np.rint(fraction * factor).astype(np.int64)
    # The terms may wrap around; their sum was just seen to fit.
    wrapped = np.int64((shift + 2**63) % 2**64 - 2**63)
    with np.errstate(over="ignore"):
        return np.where(missing, NOT_A_TIME, values.astype(np.int64) * factor + fraction + wrapped)


def format_time(value: float, units: str, calendar: str) -> str:
    """An ISO date for messages; the plain number where the units are not understood."""
    import cftime

    try:
        clock = parse_units(units, calendar)
        since = timedelta(microseconds=round((value * clock.tick + clock.epoch) / 1000))
        date = cftime.datetime(1970, 1, 1, calendar=calendar) + since
    except (FormatError, OverflowError, ValueError):
        return str(value)
    return str(date.isoformat()).removesuffix("T00:00:00")
