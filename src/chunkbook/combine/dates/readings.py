"""All the ways in which a date can be read from the names of some files. `find_dates` chooses among them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from chunkbook.combine.dates.patterns import MONTH_NAME, DateFormat, date_from_fields

YEAR = timedelta(days=366)
_MONTH = timedelta(days=31)
_DAY = timedelta(days=1)


class _Form(NamedTuple):
    """One way to write a date or a time of day. The groups of its pattern are named by their strftime codes."""

    regex: re.Pattern[str]
    period: timedelta
    """The time that such a date stands for."""
    is_usual: bool


def _form(regex: str, period: timedelta = _DAY, is_usual: bool = True) -> _Form:
    return _Form(re.compile(regex), period, is_usual)


_CENTURIES = "(?:1[6-9]|2[0-3])"
_START = r"(?<!\d)"
_END = r"(?!\d)"
_Y = rf"(?P<Y>{_CENTURIES}\d\d)"
_M = r"(?P<m>[01]\d)"
_D = r"(?P<d>[0-3]\d)"
_J = r"(?P<j>[0-3]\d\d)"
_B = f"(?P<b>{MONTH_NAME})"
_SEP = "(?P<sep>[-_.]?)"
_SAME_SEP = "(?P=sep)"
_DAY_ENDS_OR_CLOCK = rf"(?=(?:\d\d){{0,3}}{_END})"

_DATES = [
    _form(f"{_START}{_Y}{_SEP}{_M}{_SAME_SEP}{_D}{_DAY_ENDS_OR_CLOCK}"),  # 20200131, 2020-01-31
    _form(f"{_START}{_Y}m{_M}d?{_D}{_END}"),  # 2020m0131, y2020m01d31
    _form(f"{_START}{_Y}{_J}{_END}"),  # 2020060
    _form(f"{_START}{_Y}{_SEP}{_B}{_SAME_SEP}{_D}{_END}"),  # 2020Jan31
    _form(f"{_START}{_D}{_SEP}{_B}{_SAME_SEP}{_Y}{_END}"),  # 31-Jan-2020
    _form(rf"{_START}{_Y}{_M}{_END}", _MONTH),  # 202001
    _form(rf"{_START}{_Y}(?P<sep>[-_.]){_M}{_END}(?!{_SAME_SEP}\d\d{_END})", _MONTH),  # 2020-01
    _form(rf"{_START}{_Y}(?![-_.]\d{{1,3}}{_END}){_END}", YEAR),  # 2020
    # A first and a last date that run together.
    _form(rf"{_START}{_Y}{_M}{_D}(?=(?P<last>{_CENTURIES}\d\d[01]\d[0-3]\d){_END})"),
    _form(rf"{_START}{_Y}{_J}(?=(?P<last>{_CENTURIES}\d\d[0-3]\d\d){_END})"),
    _form(rf"{_START}{_Y}{_M}(?=(?P<last>{_CENTURIES}\d\d(?:0[1-9]|1[0-2])){_END})", _MONTH),
    # These are as often something else, so the files or the user must confirm them.
    _form(f"{_START}{_D}{_SEP}{_M}{_SAME_SEP}{_Y}{_END}", is_usual=False),  # 31-01-2020
    _form(f"{_START}{_M}{_SEP}{_D}{_SAME_SEP}{_Y}{_END}", is_usual=False),  # 01-31-2020
    _form(rf"{_START}(?P<y>\d\d){_M}{_D}{_DAY_ENDS_OR_CLOCK}", is_usual=False),  # 200131
    _form(rf"{_START}(?P<y>\d\d)(?P<sep>[-_.]){_M}{_SAME_SEP}{_D}{_END}", is_usual=False),  # 20-01-31
    _form(rf"{_START}{_Y}{_J}(?=(?:\d\d){{1,3}}{_END})", is_usual=False),  # 20200600630
    _form(f"{_START}{_Y}[-_.]{_J}{_END}", is_usual=False),  # 2020_060
    _form(f"(?<![A-Za-z]){_B}{_SEP}{_D}{_SAME_SEP}{_Y}{_END}", is_usual=False),  # Jan-31-2020
    _form(f"(?<![A-Za-z]){_B}{_SEP}{_Y}{_END}", _MONTH, is_usual=False),  # Jan2020
    _form(f"{_START}{_Y}{_SEP}{_B}(?![A-Za-z])", _MONTH, is_usual=False),  # 2020-Jan
    _form(f"{_START}{_M}[-_.]{_Y}{_END}", _MONTH, is_usual=False),  # 01-2020
]

_HOUR = r"(?P<H>\d\d)"
_CLOCK = rf"{_HOUR}(?::?(?P<M>\d\d)(?::?(?P<S>\d\d))?)?{_END}"
_ZONE = r"(?P<z>(?<=:\d\d)\+\d\d:?\d\d(?!\d)|(?<=:\d\d:\d\d)-\d\d:\d\d(?![\d:]))?"
"""Only ISO's long form has a zone for certain. In 202001310600+0300 the last digits are a forecast's step."""
_PLAIN_CLOCKS = [
    re.compile(regex + _ZONE)
    for regex in (
        rf"[-_. T]{_HOUR}(?P<colon>[-_:.])(?P<M>\d\d)(?P=colon)(?P<S>\d\d){_END}",  # _06_30_00
        rf"T{_HOUR}[-_.h](?P<M>\d\d){_END}",  # T06-30
        rf"[Tt]?{_CLOCK}",  # 06, T0630
        rf"[-_. ][Tt]?(?=\d\d:|\d+[-_]?(?:[Zz](?![A-Za-z])|UTC|utc)){_CLOCK}",  # _06:30, .t06z
    )
]
"""What follows a date and can only be a time of day."""
_BARE_CLOCKS = [
    re.compile(regex)
    for regex in (
        rf"[-_. ]{_HOUR}[-_.h](?P<M>[0-5][05])(?![A-Za-z\d])",  # _06-30
        rf"[-_. ][Tt]?(?!{_CENTURIES}\d\d[-_.][01]\d[-_.][0-3]\d){_CLOCK}(?:(?<=\d{{4}})h)?(?![A-Za-z])",  # _0630
    )
]
"""What follows a date and may also be a counter, a level or a tile."""
_PRESSURE_LEVELS = {"1000", "0925", "0850", "0700", "0500", "0400", "0300", "0250", "0200", "0150", "0100"}


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read the same place in all names as a date."""

    dates: list[datetime]
    """One for each name."""
    matches: list[re.Match[str]]
    """Where each name has its date."""
    period: timedelta
    """The time that a date stands for, without its time of day: a year, a month or a day."""
    is_usual: bool
    """Whether names like this are taken for dates without further evidence."""
    clock: re.Match[str] | None = None
    """Where the first name has the time of day, if one is read."""
    has_bare_clock: bool = False
    """Whether only its place after the date makes that a time of day."""

    @property
    def start(self) -> int:
        return self.matches[0].start()

    @property
    def end(self) -> int:
        return (self.clock or self.matches[0]).end()

    @property
    def example(self) -> str:
        """How the first name writes its date."""
        return self.matches[0].string[self.start : self.end]

    @property
    def varies(self) -> bool:
        return len(set(self.dates)) > 1

    def overlaps(self, other: "Reading") -> bool:
        return self.start < other.end and other.start < self.end

    def pattern(self) -> str | None:
        """Return the shortest pattern for the `coord` option that gives these dates, or None if none does."""
        name = self.matches[0].string
        pattern = ""
        position = self.start
        for match in filter(None, [self.matches[0], self.clock]):
            for code in sorted(_fields(match), key=match.start):
                pattern += f"{name[position : match.start(code)]}%{code}"
                position = match.end(code)
        before = re.sub(r"[\d%*]", "?", name[: self.start])
        for length in range(len(before) + 1):
            longer = before[len(before) - length :] + pattern
            date_format = DateFormat(longer)
            pairs = zip(self.matches, self.dates, strict=True)
            if all(date_format.find(match.string) == date for match, date in pairs):
                return longer
        return None


def all_readings(names: Sequence[str]) -> list[Reading]:
    """Return each reading that gives a real date for every name, from the left of the names to the right."""
    readings = []
    for form in _DATES:
        for reading in _readings_in_form(names, form):
            readings += _with_time_of_day(reading) if form.period == _DAY else [reading]
    return sorted(readings, key=lambda reading: reading.start)


def _readings_in_form(names: Sequence[str], form: _Form) -> Iterator[Reading]:
    """Go through the first match of every name, then the second, and so on."""
    if not form.regex.search(names[0]):
        return
    for matches in zip(*[list(form.regex.finditer(name)) for name in names], strict=False):
        dates = []
        for match in matches:
            date = date_from_fields(_fields(match))
            if date is None or (match.groupdict().get("last") or match[0]) < match[0]:
                break
            dates.append(date)
        else:
            yield Reading(dates, list(matches), form.period, form.is_usual)


def _with_time_of_day(day: Reading) -> list[Reading]:
    """Return the readings of a day and what follows it. There are two if that may or may not be a time of day."""
    if "last" in day.matches[0].re.groupindex:
        return [day]
    clocks = [_clock_after(match, _PLAIN_CLOCKS) for match in day.matches]
    if any(clocks):
        timed = _with_clocks(day, clocks)
        return [timed] if timed else []
    for regex in _BARE_CLOCKS:
        clocks = [_clock_after(match, [regex]) for match in day.matches]
        timed = _with_clocks(day, clocks)
        digits = {"".join(_fields(clock).values()) for clock in clocks if clock}
        if timed and len(set(map(len, digits))) == 1:
            is_plain = _are_times_of_day(digits, {date.year for date in day.dates})
            return [replace(timed, is_usual=day.is_usual and is_plain, has_bare_clock=True), day]
    return [day]


def _clock_after(date: re.Match[str], regexes: Sequence[re.Pattern[str]]) -> re.Match[str] | None:
    return next(filter(None, (regex.match(date.string, date.end()) for regex in regexes)), None)


def _with_clocks(day: Reading, clocks: Sequence[re.Match[str] | None]) -> Reading | None:
    """Return the reading with these times of day, or None if a name has none or an impossible one."""
    dates = []
    for match, clock in zip(day.matches, clocks, strict=True):
        date = date_from_fields(_fields(match) | _fields(clock)) if clock else None
        if date is None:
            return None
        dates.append(date)
    return replace(day, dates=dates, clock=clocks[0])


def _are_times_of_day(numbers: set[str], years: set[int]) -> bool:
    """Return whether numbers of 2, 4 or 6 digits are unlike counters, members, levels, resolutions and years."""
    width = len(min(numbers))
    if width == len("HH"):
        are_synoptic = all(int(number) % 3 == 0 for number in numbers)
        return len(numbers) > 1 and (are_synoptic or {"00", "23"} <= numbers)
    if all(number.startswith("00") for number in numbers):  # the first hour, or a counter
        are_round = all(int(number[2:4]) % 5 == 0 and not number[4:].strip("0") for number in numbers)
        return are_round and int(min(numbers)) == 0
    if numbers <= _PRESSURE_LEVELS:
        return False
    if len(numbers) == 1 and width == len("HHMM"):  # a daily product is for a round time
        return min(numbers).endswith(("00", "30")) and not min(numbers).startswith(("19", "20"))
    return not {int(number[:4]) for number in numbers} <= years


def _fields(match: re.Match[str]) -> dict[str, str]:
    return {code: text for code, text in match.groupdict().items() if text and len(code) == 1}
