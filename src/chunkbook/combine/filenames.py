"""Dates and other labels in file names."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from chunkbook.errors import BuildError, Problem, UsageError
from chunkbook.spelling import option
from chunkbook.storage import locations

_CODES = {
    "Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d?", "d": r"\d\d?", "j": r"\d{1,3}", "H": r"\d\d?", "M": r"\d\d",
    "S": r"\d\d", "f": r"\d{1,6}", "b": "[A-Za-z]{3}", "B": "[A-Za-z]{3,9}",
}  # fmt: skip
_YEAR = r"(?<!\d)(?P<Y>1[6-9]\d\d|2[0-3]\d\d)"
_MONTH_DAY = r"(?P<sep>[-_.]?)(?P<m>[01]\d)(?P=sep)(?P<d>[0-3]\d)"
# Most precise first. After '_' or '-', bare digits may be a counter or a version, so they are no time of day.
_DATES = [
    re.compile(rf"(?<=\.A){_YEAR}(?P<j>[0-3]\d\d)\.(?P<H>\d\d)(?P<M>\d\d)(?=\.)"),  # MODIS and VIIRS granules
    re.compile(rf"(?<=3B42\.){_YEAR}{_MONTH_DAY}\.(?P<H>\d\d)(?=\.)"),  # TRMM's three-hourly rain
] + [
    re.compile(_YEAR + rest + r"(?!\d)")
    for rest in (
        _MONTH_DAY + r"[-_ T](?P<H>\d\d)(?P<colon>[-_:])(?P<M>\d\d)(?P=colon)(?P<S>\d\d)",
        _MONTH_DAY + r"T?(?P<H>\d\d)(?::?(?P<M>\d\d)(?::?(?P<S>\d\d))?)?",
        _MONTH_DAY,
        r"(?P<j>[0-3]\d\d)",
        r"[-_]?(?P<m>[01]\d)",
        r"(?![-_.]\d{1,3}(?!\d))",
    )
]


def find_dates(files: Sequence[str], years: bool) -> tuple[list[datetime], str] | None:
    """The first date of every name if it varies, and how the first name writes it."""
    names = [locations.file_name(file) for file in files]
    for pattern in _DATES if years else _DATES[:-1]:
        found = [list(pattern.finditer(name)) for name in names]
        columns = [(column, dates) for column in zip(*found, strict=False) if (dates := _dates(column))]
        for column, dates in columns:
            if len(set(dates)) > 1 and (pattern is not _DATES[-1] or _stands_alone(column)):
                if column is not columns[0][0]:  # the later one may be the day of processing
                    detail = f"{columns[0][0][0][0]} is the same in all files, and {column[0][0]} is not"
                    example = option("coord", {"time": "_v%Y%m%d.nc"})
                    remedy = f"Say which is the time with {option('coord')}, as in {example}."
                    raise BuildError(Problem("the file names hold more than one date", {files[0]: detail}, remedy))
                _refuse_ambiguous(files, column)
                return dates, column[0][0]
        if any(_dates(matches[:1]) for matches in found):  # a coarser pattern would read a part of this one
            return None
    return None


def _dates(matches: Sequence[re.Match[str]]) -> list[datetime]:
    dates = []
    for match in matches:
        field = {code: int(text) for code, text in match.groupdict().items() if text and code in _CODES}
        try:
            date = datetime(field["Y"], field.get("m", 1), field.get("d", 1), *[field.get(c, 0) for c in "HMS"])  # type: ignore[arg-type]
        except ValueError:
            return []
        dates.append(date + timedelta(field.get("j", 1) - 1))
        if dates[-1].year != date.year:
            return []
    return dates


def _stands_alone(years: Sequence[re.Match[str]]) -> bool:
    """If the rest of the name changes along with the year, it may hold a month or a day in another form."""
    rests = {(match.string[: match.start()], match.string[match.end() :]) for match in years}
    return len(rests) <= max(Counter(match[0] for match in years).values())


def _refuse_ambiguous(files: Sequence[str], matches: Sequence[re.Match[str]]) -> None:
    """200103 is March 2001, or 3 January 2020."""
    if all(len(match[0]) == 6 and match[0].isdigit() and 1 <= int(match[0][2:4]) <= 12 for match in matches):
        raise BuildError(
            Problem(
                "the dates in the file names can be read in two ways",
                {files[0]: f"{matches[0][0]} may be a year and month, or a short year, month and day"},
                f"Say which with {option('coord', {'time': '%Y%m'})} or {option('coord', {'time': '%y%m%d'})}.",
            )
        )


class NamePattern:
    """strftime codes with * and ?, or a regular expression with one group."""

    def __init__(self, pattern: str) -> None:
        self.has_folder = "/" in pattern
        self._format = " ".join(code for code in re.findall("%.", pattern) if code != "%%")
        is_regex = not re.search(f"%[{''.join(_CODES)}]", pattern)
        try:
            self._regex = re.compile(pattern if is_regex else self._translate(pattern))
        except (re.error, KeyError) as error:
            raise UsageError(f"{option('coord')}: cannot read the pattern {pattern!r} ({error})") from None
        if is_regex:
            self._format = ""
            if self._regex.groups != 1:
                raise UsageError(
                    f"{option('coord')}: {pattern!r} needs strftime codes or exactly one (group)\n"
                    r"For example 'time=sst_%Y%m%d.nc' or 'member=_r(\d+)'."
                )

    def read(self, name: str) -> datetime | str | None:
        for match in self._regex.finditer(name):
            if not self._format:
                return match[1]
            try:
                return datetime.strptime(" ".join(match.groups()), self._format)
            except (ValueError, re.error):
                continue
        return None

    @staticmethod
    def _translate(pattern: str) -> str:
        tokens, parts = re.findall("%.|.", pattern, re.DOTALL), []
        for n, token in enumerate(tokens):
            if len(token) == 2 and token != "%%":
                # Digits that touch another field's have a fixed width.
                packed = any(len(other) == 2 for other in tokens[max(n - 1, 0) : n] + tokens[n + 1 : n + 2])
                field = _CODES[token[1]]
                parts.append(f"({field.replace('?', '').replace('{1,3}', '{3}') if packed else field})")
            else:
                parts.append({"*": ".*?", "?": "."}.get(token) or re.escape(token[0]))
        return (r"(?<!\d)" if tokens[0][0] == "%" else "") + "".join(parts)


def parse_date(text: str) -> datetime | None:
    """An ISO date or time, in UTC."""
    text = re.sub(r"(?<=\d)_(?=\d)", "T", text.strip().removesuffix("UTC").strip())
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        matches = [match for pattern in _DATES if (match := pattern.fullmatch(text))]
        return next(iter(_dates(matches[:1])), None)
    return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
