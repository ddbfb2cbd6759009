"""The date or number that a template's file stands for, and the step from one such label to the next."""

from calendar import monthrange
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias

Label: TypeAlias = datetime | int


class Step(NamedTuple):
    """Months, or else seconds. Between numbers, `seconds` is their difference."""

    months: int
    seconds: int

    def after(self, label: Label, times: int = 1) -> Label:
        if isinstance(label, int):
            return label + times * self.seconds
        year, month = divmod(label.year * 12 + label.month - 1 + times * self.months, 12)
        moved = label.replace(year, month + 1, min(label.day, monthrange(year, month + 1)[1]))
        return moved + timedelta(seconds=times * self.seconds)


def dump_label(label: Label) -> str:
    return label.isoformat() if isinstance(label, datetime) else str(label)


def load_label(text: str) -> Label:
    return datetime.fromisoformat(text) if "T" in text else int(text)
