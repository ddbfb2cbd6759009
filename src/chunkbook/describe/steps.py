"""The step of a time axis, and the gaps in it."""

from datetime import timedelta
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array, Attrs

_DAY = 86_400.0


def time_steps(stored: Array, attrs: Attrs) -> dict[str, Any]:
    """`step` is None for an axis that is not regular, which then has no gaps either."""
    values, units, calendar = physical(stored, attrs), attrs["units"], times.calendar_of(attrs)
    irregular: dict[str, Any] = {"step": None, "gaps": []}
    try:
        clock = times.parse_units(units, calendar)
    except FormatError:
        return irregular
    if len(values) > 1 and values[0] > values[-1]:
        values = values[::-1]
    seconds = values.astype(float) * (clock.tick / 1e9)
    spans = np.diff(seconds)
    if not len(spans) or not (spans > 0).all() or np.abs(seconds).max() > 1e13:
        return irregular
    least = float(np.median(spans[spans < 1.01 * spans.min()]))
    counts, step = spans / least, _duration(least)
    if np.abs(counts - np.rint(counts)).max() > 0.01 or 28 * _DAY <= least <= 31 * _DAY:
        months = np.diff(_months(seconds + clock.epoch / 1e9, calendar))
        if (
            least >= 28 * _DAY
            and months.min() > 0
            and np.abs(spans / _DAY - 30.3 * months).max() < 3 + 0.3 * months.max()
        ):
            counts, step = months / months.min(), _plural(int(months.min()), "month")
    if np.abs(counts - np.rint(counts)).max() > 0.01 or 2 * (np.rint(counts) == 1).sum() < len(counts):
        return irregular
    gaps = [
        {
            "after": times.format_time(values[at].item(), units, calendar),
            "before": times.format_time(values[at + 1].item(), units, calendar),
            "missing": round(counts[at]) - 1,
        }
        for at in np.flatnonzero(np.rint(counts) > 1)
    ]
    return {"step": step, "gaps": gaps}


def _months(seconds: Array, calendar: str) -> list[int]:
    import cftime

    epoch = cftime.datetime(1970, 1, 1, calendar=calendar)
    return [date.year * 12 + date.month for date in (epoch + timedelta(seconds=s) for s in seconds.tolist())]


def _duration(seconds: float) -> str:
    for unit, length in (("day", _DAY), ("hour", 3600), ("minute", 60)):
        if seconds > length / 2 and abs(seconds / length - round(seconds / length)) < 1e-3:
            return _plural(round(seconds / length), unit)
    return f"{seconds:g} s"


def lead_times(seconds: list[float]) -> list[str]:
    """Forecast steps, in the one unit that counts them all."""
    whole = (unit for unit in (("h", 3600), ("min", 60)) if all(value % unit[1] == 0 for value in seconds))
    unit, length = next(whole, ("s", 1))
    return [f"{value / length:.10g} {unit}" for value in seconds]


def _plural(count: int, unit: str) -> str:
    return f"{count} {unit}{'s' * (count != 1)}"
