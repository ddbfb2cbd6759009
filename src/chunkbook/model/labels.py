"""A file's label, which is the date or number in its name, and the step from one label to the next."""

import re
from calendar import monthrange
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias

Label: TypeAlias = datetime | int

Cell: TypeAlias = str | int | float | None
"""What a table says of a file in one column. Dates and durations are ISO 8601 text, and None is an empty cell."""

_DURATION = re.compile(r"PT(-?[0-9]+(\.[0-9]+)?)S")


class Step(NamedTuple):
    """The distance between labels: either whole months, which differ in length, or seconds.

    Between labels that are numbers, `seconds` is their difference.
    """

    months: int
    seconds: int

    def after(self, label: Label, times: int = 1) -> Label:
        """Return the label that lies `times` steps after this one. A day that a month lacks becomes its last."""
        if isinstance(label, int):
            return label + times * self.seconds
        years_later, months_after_january = divmod(label.month - 1 + times * self.months, 12)
        year = label.year + years_later
        month = months_after_january + 1
        _, days_in_month = monthrange(year, month)
        moved = label.replace(year, month, min(label.day, days_in_month))
        return moved + timedelta(seconds=times * self.seconds)


def dump_label(label: Label) -> str:
    """Return a label as the text that a recipe stores: an ISO time, or a number."""
    return label.isoformat() if isinstance(label, datetime) else str(label)


def load_label(text: str) -> Label:
    """Return the label that `dump_label` made this text from."""
    return datetime.fromisoformat(text) if "T" in text else int(text)


def dump_duration(duration: timedelta) -> str:
    """Return a duration as the text of a cell."""
    return f"PT{duration.total_seconds():f}S"


def load_duration(text: str) -> float | None:
    """Return the seconds that `dump_duration` made this text from, or None for any other text."""
    match = _DURATION.fullmatch(text)
    return float(match[1]) if match else None
