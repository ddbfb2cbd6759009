"""--range, and the templates that it fills in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, product, takewhile
from math import prod
from typing import NamedTuple

from chunkbook.errors import UsageError
from chunkbook.model.labels import Label, Step

_MAX_FILES = 10_000_000
_FIELD = re.compile(r"\{([A-Za-z_]\w*)(?::([^{}]*))?\}")
_STEP = re.compile(r"(?:P(?P<clock>T)?)?(?P<number>\d*)\s*(?P<unit>[A-Za-z]+)")
_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600, "d": 86400, "day": 86400}
_SECONDS |= {"w": 604800, "week": 604800}
_MONTHS = {"m": 1, "month": 1, "y": 12, "year": 12}


class Range(NamedTuple):
    name: str
    start: Label
    end: Label
    """It is included."""
    step: Step

    def labels(self) -> list[Label]:
        every = (self.step.after(self.start, n) for n in count())
        return list(takewhile(lambda label: label <= self.end, every))  # type: ignore[operator]

    @property
    def rough_length(self) -> float:
        span = self.end - self.start  # type: ignore[operator]
        return (span if isinstance(span, int) else span.total_seconds()) / (self.step.seconds + self.step.months * 24e5)


def parse_range(spec: str) -> Range:
    name, _, rest = spec.partition("=")
    try:
        start, end, step = rest.split("/")
        if step.isdecimal():
            found = Range(name, int(start), int(end), Step(0, int(step)))
        else:
            found = Range(name, _date(start), _date(end), _step(step))
        is_empty = found.rough_length < 0
        found.step.after(found.end)
    except (ValueError, LookupError, ArithmeticError):
        raise UsageError(
            f"--range cannot be {spec!r}\nGive NAME=START/END/STEP, as in time=1981-09-01/2025-12-31/1D or "
            "member=1/50/1. A date's step is a number and Y, M (months), W, D, h, min or s; END may be 'today'."
        ) from None
    if is_empty:
        raise UsageError(f"--range: {spec!r} ends before it starts")
    return found


def _date(text: str) -> datetime:
    if text in ("today", "now"):
        return datetime.now(UTC).replace(tzinfo=None)
    date = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date


def _step(text: str) -> Step:
    found = _STEP.fullmatch(text)
    if not found or found["unit"] in ("m", "ms"):  # these could be months or not
        raise ValueError(text)
    number, unit = int(found["number"] or 1), found["unit"].lower()
    unit = "min" if found["clock"] and unit == "m" else unit.removesuffix("s") or "s"
    return Step(number * _MONTHS[unit], 0) if unit in _MONTHS else Step(0, number * _SECONDS[unit])


def fields(template: str) -> list[str]:
    return [found[1] for found in _FIELD.finditer(template)]


def combinations(ranges: Sequence[Range]) -> Iterator[dict[str, Label]]:
    if prod(one.rough_length + 1 for one in ranges) > _MAX_FILES:
        raise UsageError(f"--range gives more than {_MAX_FILES:,} files\nCheck its step.")
    for labels in product(*[one.labels() for one in ranges]):
        yield {one.name: label for one, label in zip(ranges, labels, strict=True)}


def filled(template: str, labels: Mapping[str, Label]) -> str:
    def one(found: re.Match[str]) -> str:
        if (label := labels.get(found[1])) is None:
            return found[0]
        try:
            return format(label, found[2] or ("%Y-%m-%d" if isinstance(label, datetime) else ""))
        except ValueError:
            raise UsageError(
                f"{found[0]} does not suit the number {label}\nFor dates, give a step such as 1D."
            ) from None

    return _FIELD.sub(one, template)
