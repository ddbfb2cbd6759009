"""Dates and other labels in file names: found unaided, or read by a user's pattern."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from chunkbook.errors import BuildError, Problem
from chunkbook.spelling import option
from chunkbook.storage import locations

# The groups of these patterns are named by their strftime codes.
_YEAR = r"(?<!\d)(?P<Y>1[6-9]\d\d|2[0-3]\d\d)"
_MONTH_DAY = r"(?P<sep>[-_.]?)(?P<m>[01]\d)(?P=sep)(?P<d>[0-3]\d)"
_DAY_OF_YEAR = r"(?P<j>[0-3]\d\d)"
_END = r"(?!\d)"
_DATE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # MODIS and VIIRS granules: .A2020060.0630.
        rf"(?<=\.A){_YEAR}{_DAY_OF_YEAR}\.(?P<H>\d\d)(?P<M>\d\d)(?=\.)",
        # TRMM's three-hourly rain: 3B42.20200131.06.
        rf"(?<=3B42\.){_YEAR}{_MONTH_DAY}\.(?P<H>\d\d)(?=\.)",
        # 2020-01-31_06_30_00. After '_' or '-', fewer digits may be a counter or a version, and are no time of day.
        rf"{_YEAR}{_MONTH_DAY}[-_ T](?P<H>\d\d)(?P<colon>[-_:])(?P<M>\d\d)(?P=colon)(?P<S>\d\d){_END}",
        # 2020013106, 20200131T0630
        rf"{_YEAR}{_MONTH_DAY}T?(?P<H>\d\d)(?::?(?P<M>\d\d)(?::?(?P<S>\d\d))?)?{_END}",
        # 20200131, 2020-01-31
        rf"{_YEAR}{_MONTH_DAY}{_END}",
        # 2020060
        rf"{_YEAR}{_DAY_OF_YEAR}{_END}",
        # 202001, 2020-01
        rf"{_YEAR}[-_]?(?P<m>[01]\d){_END}",
    )
]
"""The most precise comes first."""
_BARE_YEAR = re.compile(rf"{_YEAR}(?![-_.]\d{{1,3}}{_END}){_END}")

_STRFTIME_CODES = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "m": r"\d\d?",
    "d": r"\d\d?",
    "j": r"\d{1,3}",
    "H": r"\d\d?",
    "M": r"\d\d",
    "S": r"\d\d",
    "f": r"\d{1,6}",
    "b": "[A-Za-z]{3}",
    "B": "[A-Za-z]{3,9}",
}


class NameDates(NamedTuple):
    """The dates that were found in the names of some files."""

    dates: list[datetime]
    """One for each file."""
    example: str
    """How the first file's name writes its date."""


def find_dates(files: Sequence[str], years: bool) -> NameDates | None:
    """Return the first date in each file's name, or None if the names hold no dates that tell the files apart.

    Args:
        files: The files' paths or URLs. Their folders are ignored.
        years: Whether a bare year counts as a date.

    Raises:
        BuildError: The names hold dates, but it is not certain which are meant.
    """
    names = [locations.file_name(file) for file in files]
    patterns = [*_DATE_PATTERNS, _BARE_YEAR] if years else _DATE_PATTERNS
    for pattern in patterns:
        matches_by_name = [list(pattern.finditer(name)) for name in names]
        found = _varying_dates(matches_by_name, first_file=files[0])
        if found:
            return found
        if any(matches and _as_date(matches[0]) for matches in matches_by_name):
            return None  # a coarser pattern would only read a part of this date
    return None


def _varying_dates(matches_by_name: Sequence[Sequence[re.Match[str]]], first_file: str) -> NameDates | None:
    """Go through the first match of every name, then the second and so on, until one gives dates that vary."""
    constant_date = None
    for matches in zip(*matches_by_name, strict=False):
        dates = [date for date in map(_as_date, matches) if date]
        if len(dates) < len(matches):
            continue
        example = matches[0][0]
        if len(set(dates)) == 1 or (matches[0].re is _BARE_YEAR and _more_than_the_year_varies(matches)):
            constant_date = constant_date or example
            continue
        if constant_date:  # the later date may be the day of processing
            raise BuildError(_several_dates(first_file, constant_date, example))
        if all(_may_have_a_short_year(match[0]) for match in matches):
            raise BuildError(_two_readings(first_file, example))
        return NameDates(dates, example)
    return None


def _as_date(match: re.Match[str]) -> datetime | None:
    """Return the date that one of the patterns matched, or None if there is no such date."""
    fields = {code: int(digits) for code, digits in match.groupdict().items() if digits and code in _STRFTIME_CODES}
    try:
        date = datetime(
            year=fields["Y"],
            month=fields.get("m", 1),
            day=fields.get("d", 1),
            hour=fields.get("H", 0),
            minute=fields.get("M", 0),
            second=fields.get("S", 0),
        )
    except ValueError:
        return None
    date += timedelta(days=fields.get("j", 1) - 1)
    return date if date.year == fields["Y"] else None


def _more_than_the_year_varies(years: Sequence[re.Match[str]]) -> bool:
    """Return whether the rest of the name changes along with the year. It may then hold a month or a day."""
    rests = {(match.string[: match.start()], match.string[match.end() :]) for match in years}
    files_per_year = Counter(match[0] for match in years)
    return len(rests) > max(files_per_year.values())


def _may_have_a_short_year(date: str) -> bool:
    """Return whether a date is like 200103, which is March 2001 or 3 January 2020."""
    return len(date) == len("YYMMDD") and date.isdigit() and 1 <= int(date[2:4]) <= 12


def _several_dates(file: str, constant: str, varying: str) -> Problem:
    example = option("coord", {"time": "_v%Y%m%d.nc"})
    return Problem(
        "the file names hold more than one date",
        {file: f"{constant} is the same in all files, and {varying} is not"},
        f"Say which is the time with {option('coord')}, as in {example}.",
    )


def _two_readings(file: str, date: str) -> Problem:
    return Problem(
        "the dates in the file names can be read in two ways",
        {file: f"{date} may be a year and month, or a short year, month and day"},
        f"Say which with {option('coord', {'time': '%Y%m'})} or {option('coord', {'time': '%y%m%d'})}.",
    )
