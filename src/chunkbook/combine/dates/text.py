"""Dates that are written as text, in attributes and variables, when nobody has given their format."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from chunkbook.combine.dates.patterns import MONTH_NAME, WEEKDAY_NAME, ZONE, DateFormat

_LONGEST_DATE = 64
_YEAR = r"(?:1[6-9]|2[0-3])\d\d"
_ISO_DAY = r"^(\d{4}(?:\d{3,4}|-\d{3}|\D\d\d\D\d\d)[-T_. ])"
_CLOCKS = [
    (re.compile(regex), codes)
    for regex, codes in (
        (r"(?<![\d:])\d\d?:\d\d:\d\d([.,])\d+", r"%H:%M:%S\1%f"),
        (r"(?<![\d:])\d\d?:\d\d:\d\d(?!\d)", "%H:%M:%S"),
        (r"(?<![\d:])\d\d?:\d\d(?![\d:])", "%H:%M"),
        (rf"{_ISO_DAY}\d\d([-_.])\d\d\2\d\d(?!\d)", r"\1%H\2%M\2%S"),
        (rf"{_ISO_DAY}\d{{6}}\.\d+", r"\1%H%M%S.%f"),
        (rf"{_ISO_DAY}\d{{6}}(?!\d)", r"\1%H%M%S"),
        (rf"{_ISO_DAY}\d{{4}}(?!\d)", r"\1%H%M"),
        (rf"{_ISO_DAY}\d\d(?![\d:])", r"\1%H"),
    )
]
"""How a time of day may be written, and its codes. The first that fits counts."""
_ZONE_OFFSET = re.compile(rf"(%[HMSfp] ?)(?:{ZONE})(?![\dA-Za-z])")
_WORDS = [
    (re.compile(rf"(?<![%A-Za-z])(?:{regex})(?![A-Za-z])"), code)
    for regex, code in ((MONTH_NAME, "%b"), (WEEKDAY_NAME, "%a"), ("[AaPp][Mm]", "%p"), ("UTC|GMT|Z", "%z"))
]

_CODES_BY_DIGITS = {
    (4, 2, 2): ["%Y %m %d"],
    (2, 2, 4): ["%d %m %Y", "%m %d %Y"],
    (2, 2, 2): ["%y %m %d", "%d %m %y", "%m %d %y"],
    (4, 3): ["%Y %j"],
    (4, 2): ["%Y %m"],
    (2, 4): ["%m %Y"],
    (4,): ["%Y"],
    (6,): ["%Y%m", "%y%m%d"],
    (7,): ["%Y%j"],
    (8,): ["%Y%m%d"],
    (10,): ["%Y%m%d%H"],
    (12,): ["%Y%m%d%H%M"],
    (13,): ["%Y%j%H%M%S"],
    (14,): ["%Y%m%d%H%M%S", "%Y%j%Y%j"],
}
"""What the numbers of a date may be, by how many digits each has. One digit counts as two."""
_CODES_BESIDE_A_MONTH = {(4, 2): ["%Y %d"], (2, 4): ["%d %Y"], (2, 2): ["%d %y", "%y %d"], (4,): ["%Y"], (2,): ["%y"]}

_date_format = lru_cache(256)(DateFormat)


class DoubtfulDates(Exception):
    """Texts look like dates, but it is not certain which. The caller knows their files, and words the refusal.

    Attributes:
        numbers: The positions of the texts that are in doubt.
        formats: The formats that would read them. There are none if they cannot be read at all.
    """

    def __init__(self, numbers: Sequence[int], formats: Sequence[str] = ()) -> None:
        super().__init__(numbers, formats)
        self.numbers = numbers
        self.formats = formats


def parse_date(text: str) -> datetime | None:
    """Return the UTC time that a text stands for, or None if it is no date or could be several."""
    try:
        dates = parse_dates([text], is_time=True)
    except DoubtfulDates:
        return None
    return dates[0] if dates else None


def parse_dates(texts: Sequence[str], is_time: bool) -> list[datetime] | None:
    """Return the UTC times that the texts stand for, or None if they are not dates.

    Texts that are written alike are read alike, so one 13/01/2020 settles that 01/02/2020 is in February.

    Args:
        texts: The labels of one coordinate.
        is_time: Whether the coordinate is named like time. Only then may bare digits, or 10.11.12, be a date.

    Raises:
        DoubtfulDates: The texts have several readings, or some of them have none.
    """
    texts = [text.strip() for text in texts]
    are_numbers = all(text.isdigit() for text in texts)
    if not is_time and any(text.isdigit() for text in texts):
        return None
    formats = [_possible_formats(text, may_be_short=is_time) for text in texts]
    readings = [_readings(text, of_text) for text, of_text in zip(texts, formats, strict=True)]
    if are_numbers and not all(any("%Y" in format_ for format_ in each) for each in readings):
        return None
    unread = [number for number, each in enumerate(readings) if not each]
    if not unread:
        return _the_one_reading(formats, readings)
    if is_time and (len(unread) < len(texts) or any(map(_has_year_inside, texts))):
        raise DoubtfulDates(unread)
    return None


def _the_one_reading(formats: Sequence[list[str]], readings: Sequence[dict[str, datetime]]) -> list[datetime]:
    written_alike: dict[str, list[int]] = {}
    for number, of_text in enumerate(formats):
        written_alike.setdefault(of_text[0], []).append(number)
    dates: dict[int, datetime] = {}
    for numbers in written_alike.values():
        fitting = [each for each in readings[numbers[0]] if all(each in readings[number] for number in numbers)]
        if not fitting:
            raise DoubtfulDates(numbers)
        in_doubt = [number for number in numbers if len({readings[number][each] for each in fitting}) > 1]
        if in_doubt or "%y" in fitting[0]:  # two digits do not say which century
            raise DoubtfulDates(in_doubt or numbers, fitting)
        dates |= {number: readings[number][fitting[0]] for number in numbers}
    return [dates[number] for number in range(len(readings))]


def _readings(text: str, formats: Sequence[str]) -> dict[str, datetime]:
    """Return the date that each format gives, for those that give one."""
    if text.isdigit() and not re.match(_YEAR, text):
        return {}
    readings = {format_: date for format_ in formats if (date := _date_format(format_).read(text))}
    if not re.match(rf"\d{{7}}{_YEAR}[0-3]", text):
        readings.pop("%Y%j%Y%j", None)
    return readings


def _possible_formats(text: str, may_be_short: bool) -> list[str]:
    """Return the formats that have the shape of a text. `may_be_short` allows a date of three small numbers."""
    if len(text) > _LONGEST_DATE or re.search(r"[%*?{}]", text):
        return []
    shape = _with_codes_for_words_and_clock(text)
    if re.search("[A-Za-z]", re.sub("%.|T(?=%H)", "", shape)) or re.fullmatch(r"[+-]\d*\.?\d*|\d*\.\d*", shape):
        return []
    digits = tuple(max(len(number), 2) for number in re.findall(r"\d+", shape))
    if digits == (2, 2, 2) and not may_be_short:
        return []
    choices = (_CODES_BESIDE_A_MONTH if "%b" in shape else _CODES_BY_DIGITS).get(digits, [])
    template = re.sub(r"\d+", "{}", shape)
    return [template.format(*codes.split()) for codes in choices]


def _with_codes_for_words_and_clock(text: str) -> str:
    """Turn 'Thu, 30 Jan 2020 06:30 GMT' into '%a, 30 %b 2020 %H:%M %z'."""
    for regex, codes in _CLOCKS:
        text, found = regex.subn(codes, text, count=1)
        if found:
            break
    text = _ZONE_OFFSET.sub(r"\1%z", text)
    for regex, code in _WORDS:
        text = regex.sub(code, text)
    return text


def _has_year_inside(text: str) -> bool:
    """Return whether a text is like '30 janv. 2020' or 'DJF2020', which the alphabet would put in a false order."""
    return re.search(rf"\D{_YEAR}(?!\d)", text) is not None and not re.match(_YEAR, text)
