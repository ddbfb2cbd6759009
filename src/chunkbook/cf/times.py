"""CF times: 'days since 1978-01-01' in any calendar, counted exactly in integers."""

import re
from datetime import timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.epochs import Epoch, parse_epoch
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.model.slabs import slabs

NOT_A_TIME = np.iinfo(np.int64).min
"""A missing time among whole numbers, as in NumPy's NaT."""
NANOSECONDS = {
    "days": 86_400 * 10**9,
    "hours": 3_600 * 10**9,
    "minutes": 60 * 10**9,
    "seconds": 10**9,
    "milliseconds": 10**6,
    "microseconds": 10**3,
    "nanoseconds": 1,
}
"""The length of each unit, the longest first."""

GREGORIAN = frozenset({"standard", "proleptic_gregorian"})
"""The calendars whose dates NumPy can hold. They differ only before 1582."""
CALENDARS = GREGORIAN | {"julian", "noleap", "all_leap", "360_day", "tai"}

_MAX_COUNT = 9e18
"""Just under what 64 bits hold."""
_ABBREVIATIONS = {
    "d": "days",
    "h": "hours",
    "hr": "hours",
    "min": "minutes",
    "s": "seconds",
    "sec": "seconds",
    "ms": "milliseconds",
    "msec": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
}
_CALENDAR_ALIASES = {"": "standard", "gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"}
_UNITS = re.compile(r"\s*(?P<unit>\w+)\s+since\s+(?P<epoch>\S.*?)\s*", re.IGNORECASE)
_PLAIN_UNITS = re.compile(
    r"""
    (?i:(day|hour|minute|second|millisecond|microsecond|nanosecond)s?) [ ]since[ ] \d{1,4}-\d\d?-\d\d?
    (
        [ T] ([01]?\d|2[0-3]) : [0-5]?\d (:[0-5]?\d (\.\d{1,3})? )? (Z|[ ]UTC|[ ]?\+00:00)?
        | [ ]00?:00?:00?(\.0)? [ ]0(:00)?       # ARM's time zone does no harm at midnight
    )?
    """,
    re.VERBOSE,
)
"""The spellings that xarray, cftime and UDUNITS all read alike."""
_MONTH_OF_360_DAYS = 30 * NANOSECONDS["days"]


class Clock(NamedTuple):
    """Parsed time units. A stored number n stands for the instant epoch + n * tick."""

    tick: int
    """The length of the unit, in nanoseconds."""
    epoch: int
    """In nanoseconds from 1970-01-01 of the same calendar, in UTC."""


def is_time(attrs: Attrs) -> bool:
    """Return whether a variable's units have the form 'UNIT since DATE'."""
    return _UNITS.fullmatch(text(attrs, "units")) is not None


def epoch_text(attrs: Attrs) -> str:
    """Return what follows 'since' in a variable's units, or '' if they are not those of a time."""
    parts = _UNITS.fullmatch(text(attrs, "units"))
    return parts["epoch"] if parts else ""


def clock_attrs(attrs: Attrs) -> dict[str, Any]:
    """Return the units and the calendar, which time bounds inherit from their coordinate."""
    return {name: attrs[name] for name in ("units", "calendar") if name in attrs}


def calendar_of(attrs: Attrs) -> str:
    """Return a variable's calendar, under one name for all its spellings. The default is 'standard'."""
    name = text(attrs, "calendar").strip().lower()
    return _CALENDAR_ALIASES.get(name, name)


@lru_cache(4096)
def parse_units(units: str, calendar: str) -> Clock:
    """Return the unit and the epoch of time units such as 'days since 1978-01-01 12:00'.

    Raises:
        FormatError: The epoch is no date of the calendar, or the unit has no fixed length, as a month has not.
    """
    parts = _UNITS.fullmatch(units)
    epoch = parse_epoch(parts["epoch"]) if parts else None
    if not parts or not epoch:
        raise FormatError(f"cannot read a date in the time units {units!r}")
    tick = _unit_length(parts["unit"], calendar)
    if tick is None:
        raise FormatError(f"{parts['unit']!r} in {units!r} is not a fixed length of time")
    if calendar not in CALENDARS:
        raise FormatError(f"{calendar!r} is not a calendar of the CF conventions")
    try:
        days = _days_since_1970(epoch, calendar)
    except (ValueError, TypeError, OverflowError) as error:  # cftime gives a TypeError for the year 0
        raise FormatError(f"{units!r} is not a date of the {calendar} calendar") from error
    return Clock(tick, days * NANOSECONDS["days"] + epoch.nanoseconds)


def format_units(clock: Clock, calendar: str) -> str:
    """Return time units in their canonical form: 'hours since 2020-01-31 06:00:00', in UTC.

    A time of day of midnight is left out. The clock's tick must be one that `parse_units` can return.
    """
    import cftime

    unit = next((name for name, tick in NANOSECONDS.items() if tick == clock.tick), "months")
    seconds, nanoseconds = divmod(clock.epoch, NANOSECONDS["seconds"])
    date = cftime.datetime(1970, 1, 1, calendar=calendar) + timedelta(seconds=seconds)
    sign = "-" if date.year < 0 else ""
    units = f"{unit} since {sign}{abs(date.year):04}-{date.month:02}-{date.day:02}"
    if clock.epoch % NANOSECONDS["days"]:
        units += f" {date.hour:02}:{date.minute:02}:{date.second:02}"
    if nanoseconds:
        units += f".{nanoseconds:09}".rstrip("0")
    return units


def plain_units(units: str, calendar: str) -> str:
    """Return time units in a spelling that every reader takes for the same instants.

    That is the canonical form, unless they are as plain already, or are not understood.
    """
    if _PLAIN_UNITS.fullmatch(units):
        return units
    try:
        return format_units(parse_units(units, calendar), calendar)
    except FormatError:
        return units


def with_plain_units(attrs: Attrs) -> dict[str, Any]:
    """Return a variable's attributes with its time units, if it has any, as `plain_units` spells them."""
    plain = dict(attrs)
    if is_time(attrs):
        plain["units"] = plain_units(attrs["units"], calendar_of(attrs))
        calendar = attrs.get("calendar")
        if isinstance(calendar, str) and calendar.split() != [calendar]:  # it is blank, or padded
            plain["calendar"] = calendar_of(attrs)
    return plain


def fits_numpy(counts: Array, clock: Clock, calendar: str) -> bool:
    """Return whether xarray decodes these times, none of them missing, with NumPy alone.

    Otherwise it turns to cftime, which knows neither nanoseconds nor missing times.
    """
    durations = [float(count) * clock.tick for count in (counts.min(), counts.max())] if counts.size else []
    dates = [clock.epoch + duration for duration in durations]
    return calendar in GREGORIAN and all(abs(each) < 2**63 for each in [clock.epoch, *durations, *dates])


def recount(values: Array, missing: Array, source: Clock, target: Clock) -> Array:
    """Return times that are counted on the `source` clock as int64 on the `target` clock.

    The target's tick must divide the source's tick, and the distance between the epochs. Fractions of the target's
    tick are rounded. Where `missing` is true, the result is NOT_A_TIME.

    Raises:
        FormatError: A result does not fit in 64 bits.
    """
    counts = np.empty(values.size, np.int64)
    all_values, all_missing = np.ravel(values), np.ravel(missing)
    for slab in slabs(values.size):
        counts[slab] = _recount_slab(all_values[slab], all_missing[slab], source, target)
    return counts.reshape(values.shape)


def _recount_slab(values: Array, missing: Array, source: Clock, target: Clock) -> Array:
    factor = source.tick // target.tick
    shift = (source.epoch - target.epoch) // target.tick
    whole = np.where(missing, 0, values)
    present = whole[~missing]
    extremes = (present.min(), present.max()) if present.size else ()
    if not all(abs(float(value) * factor + shift) < _MAX_COUNT for value in extremes):
        raise FormatError("a time lies too far from the other files' epoch to be counted from it")

    ticks_of_fraction: Array | int = 0
    if whole.dtype.kind == "f":
        # The whole part is multiplied as an integer, so no digit is lost.
        fraction, whole = np.modf(whole.astype(np.float64))
        ticks_of_fraction = np.rint(fraction * factor).astype(np.int64)
    # The terms may wrap around in 64 bits. Their sum is right all the same, since it was just seen to fit.
    wrapped_shift = np.int64((shift + 2**63) % 2**64 - 2**63)
    with np.errstate(over="ignore"):
        ticks = whole.astype(np.int64) * factor + ticks_of_fraction + wrapped_shift
    return np.where(missing, NOT_A_TIME, ticks)


def format_time(value: float, units: str, calendar: str) -> str:
    """Return a stored time as an ISO date for a message, or the plain number if the units are not understood."""
    import cftime

    try:
        clock = parse_units(units, calendar)
        whole, fraction = divmod(value, 1)  # a float has too few digits for the nanoseconds of centuries
        nanoseconds = clock.epoch + int(whole) * clock.tick + round(fraction * clock.tick)
        since_1970 = timedelta(microseconds=(nanoseconds + 500) // 1000)
        date = cftime.datetime(1970, 1, 1, calendar=calendar) + since_1970
    except (FormatError, OverflowError, ValueError):
        return str(value)
    return str(date.isoformat()).removesuffix("T00:00:00")


def _unit_length(spelling: str, calendar: str) -> int | None:
    """Return the nanoseconds in a unit such as 'Days', 'hr' or 'secs', or None if it has no fixed length."""
    spelling = spelling.lower()
    singular = spelling.removesuffix("s")
    written_out = _ABBREVIATIONS.get(singular, singular + "s")
    unit = _ABBREVIATIONS.get(spelling, written_out)  # in 's' and 'ms', the s is no plural
    if unit == "months" and calendar == "360_day":
        return _MONTH_OF_360_DAYS
    return NANOSECONDS.get(unit)


def _days_since_1970(epoch: Epoch, calendar: str) -> int:
    import cftime

    date = cftime.datetime(epoch.year, epoch.month, epoch.day, calendar=calendar)
    return (date - cftime.datetime(1970, 1, 1, calendar=calendar)).days
