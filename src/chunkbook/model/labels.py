"""A file's label, which is the date or number in its name, and the step from one label to the next."""

from calendar import monthrange
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias

Label: TypeAlias = datetime | int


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
