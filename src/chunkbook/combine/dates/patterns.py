"""Reading a date by strftime codes, or a label by a regular expression.

`datetime.strptime` is of no use here: it knows no wildcards, and it takes the names of months from the locale.
"""

import os
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from urllib.parse import unquote

from chunkbook.errors import UsageError
from chunkbook.spelling import option
from chunkbook.storage import locations

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
WEEKDAY_NAME = "(?i:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)"
ZONE = r"(?:(?:UTC|GMT) ?)?[+-]\d\d(?::?\d\d)?|UTC?|GMT|[Zz]"

_CODES = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "m": r"\d\d?",
    "d": r"\d\d?",
    "j": r"\d{1,3}",
    "H": r"\d\d?",
    "I": r"\d\d?",
    "M": r"\d\d",
    "S": r"\d\d",
    "f": r"\d{1,9}",
    "b": MONTH_NAME,
    "B": MONTH_NAME,
    "a": WEEKDAY_NAME,
    "A": WEEKDAY_NAME,
    "p": "[AaPp][Mm]",
    "z": ZONE,
    "Z": ZONE,
}
_FIXED_WIDTH_CODES = _CODES | {"m": r"\d\d", "d": r"\d\d", "j": r"\d{3}", "H": r"\d\d", "I": r"\d\d"}
"""For a number that touches another, as in %m%d. Only its width tells where it ends."""
_DIGITS = {"%Y": 4, "%j": 3, "%f": 1} | dict.fromkeys(["%y", "%m", "%d", "%H", "%I", "%M", "%S"], 2)
"""The codes of numbers, and how many digits each has in full."""
_WILDCARDS = {"*": ".*?", "?": "."}
_CODES_OF_A_DAY = ["Y", "m", "d"]
_FIRST_SHORT_YEAR = 1969
"""Two digits stand for one of the hundred years from this one on, as in POSIX."""


class DateFormat:
    """Strftime codes with the wildcards * and ?. Months and weekdays have their English names, in any letter case.

    Attributes:
        digit_count: How many digits a date has in this format.

    Raises:
        UsageError: The pattern has an unknown code, or none.
    """

    def __init__(self, pattern: str) -> None:
        tokens = re.findall("%.|.", pattern, re.DOTALL)
        self._codes = [token[1] for token in tokens if len(token) == 2 and token != "%%"]
        if not self._codes or not _CODES.keys() >= set(self._codes):
            known = " ".join(f"%{code}" for code in _CODES)
            raise UsageError(f"{option('coord')}: cannot read the pattern {pattern!r}\nThe codes of a date: {known}.")
        self._regex = re.compile(_as_regex(tokens))
        self.digit_count = sum(_DIGITS.get(token, 0) for token in tokens)

    def read(self, text: str) -> datetime | None:
        """Return the time that the whole text stands for, or None."""
        match = self._regex.fullmatch(text.strip())
        return self._date_of(match) if match else None

    def find(self, text: str) -> datetime | None:
        """Return the first time in the text, or None."""
        for match in self._regex.finditer(text):
            if date := self._date_of(match):
                return date
        return None

    def _date_of(self, match: re.Match[str]) -> datetime | None:
        """Where a code repeats, as for a folder and a name or for a start and an end, the fullest date counts."""
        if self._codes == _CODES_OF_A_DAY:  # this runs for every file of a daily series
            try:
                return datetime(int(match[1]), int(match[2]), int(match[3]))
            except ValueError:
                return None
        fields = dict(zip(self._codes, match.groups(), strict=True))
        if len(fields) == len(self._codes):
            return date_from_fields(fields)
        candidates: list[dict[str, str]] = [{}]
        for code, text in zip(self._codes, match.groups(), strict=True):
            if code in candidates[-1]:
                candidates.append({})
            candidates[-1][code] = text
        return date_from_fields(candidates[0] | max(candidates, key=len))


class NamePattern:
    """A user's way of reading a label from each file's name.

    Args:
        pattern: Either strftime codes with the wildcards * and ?, or a regular expression with one group.

    Attributes:
        has_folder: Whether the pattern is meant for the whole path, and not only for the name.

    Raises:
        UsageError: The pattern is neither.
    """

    def __init__(self, pattern: str) -> None:
        self.has_folder = "/" in pattern
        is_strftime = any(f"%{code}" in pattern for code in "YymdjHMSfbB")
        self._reader = DateFormat(pattern) if is_strftime else _compile_with_one_group(pattern)

    def read(self, name: str) -> datetime | str | None:
        """Return the first date in a name or the text of the group, or None if the pattern does not match."""
        if isinstance(self._reader, DateFormat):
            return self._reader.find(name)
        match = self._reader.search(name)
        return match[1] if match else None

    def read_location(self, location: str) -> datetime | str | None:
        """Do as `read` with a file's name, or with its whole path or URL if the pattern has a folder."""
        return self.read(with_slashes(location) if self.has_folder else locations.file_name(location))


def with_slashes(location: str) -> str:
    """Return a path or URL as a pattern with a folder sees it."""
    return unquote(location) if locations.is_url(location) else location.replace(os.sep, "/")


def date_from_fields(fields: Mapping[str, str]) -> datetime | None:
    """Return the UTC time that has these texts for its strftime codes, or None if there is no such time."""
    try:
        day = datetime(_year(fields), _month(fields), int(fields.get("d", 1)))
        if fields.keys() <= set(_CODES_OF_A_DAY):
            return day
        if "j" in fields:
            day = datetime(day.year, 1, 1) + timedelta(days=int(fields["j"]) - 1)
        time = day.replace(
            hour=_hour(fields),
            minute=int(fields.get("M", 0)),
            second=int(fields.get("S", 0)),
            microsecond=int(fields.get("f", "").ljust(6, "0")[:6]),
        )
        if time.year != _year(fields):
            return None
        return time - _zone_offset(fields.get("z") or fields.get("Z"))
    except (ValueError, OverflowError):
        return None


def _year(fields: Mapping[str, str]) -> int:
    if "y" in fields and "Y" not in fields:
        return _FIRST_SHORT_YEAR + (int(fields["y"]) - _FIRST_SHORT_YEAR) % 100
    return int(fields.get("Y", 1900))


def _month(fields: Mapping[str, str]) -> int:
    name = fields.get("b") or fields.get("B")
    return _MONTHS.index(name[:3].lower()) + 1 if name else int(fields.get("m", 1))


def _hour(fields: Mapping[str, str]) -> int:
    hour = int(fields.get("H") or fields.get("I") or 0)
    if "p" not in fields or hour > 12:
        return hour
    return hour % 12 + (12 if fields["p"].lower() == "pm" else 0)


def _zone_offset(zone: str | None) -> timedelta:
    match = re.search(r"([+-])(\d\d):?(\d\d)?", zone) if zone else None
    if not match:
        return timedelta()
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return offset if match[1] == "+" else -offset


def _as_regex(tokens: list[str]) -> str:
    """Return a regular expression that has a group for each strftime code."""
    regex = r"(?<!\d)" if tokens[0] in _DIGITS else ""
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if len(token) == 1 or token == "%%":
            regex += _WILDCARDS.get(token, re.escape(token[0]))
        elif before in _DIGITS or after in _DIGITS:
            regex += f"({_FIXED_WIDTH_CODES[token[1]]})"
        else:
            regex += f"({_CODES[token[1]]})"
    return regex


def _compile_with_one_group(pattern: str) -> re.Pattern[str]:
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise UsageError(f"{option('coord')}: cannot read the pattern {pattern!r} ({error})") from None
    if regex.groups != 1:
        by_date = option("coord", {"time": "sst_%Y%m%d.nc"})
        by_group = option("coord", {"member": r"_r(\d+)"})
        raise UsageError(
            f"{option('coord')}: {pattern!r} needs strftime codes or exactly one (group)\n"
            f"For example {by_date} or {by_group}."
        )
    return regex
