"""Learning from a few files how a file's coordinate values follow from its label, the date or number in its name.

For example, 'the time is noon of the name's day', or 'there is a step for each day of the name's month'. Times are
in seconds since 1970 throughout. A file's period runs from its label to the next label.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from chunkbook.building.lazy.coordinates import comparable_values, rounding_error, steps_by_file, time_scale
from chunkbook.building.lazy.refusals import irregular_series
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.labels import Label, Step

_ONE_MONTH = Step(months=1, seconds=0)
_START_END_AND_MIDDLE = (0.0, 1.0, 0.5)
"""The places in its period that a time may keep to, as shares of the period."""
_ROUND_SECONDS = (3600, 900, 60, 1)


@dataclass(frozen=True)
class CoordinateRule:
    """How to work out one file's values of a coordinate: `slope * label + period_shares * period + offsets`."""

    calendar: str
    offsets: Array
    """One for each value that a file has."""
    slope: float = 1.0
    """It differs from 1 only where the labels are numbers."""
    period_shares: Array | None = None
    """For each value, the place in the period that it keeps to, such as 0.5 for the middle of a month."""
    interval: float | None = None
    """If set, the rest describes only a file's first step. More follow at this interval until the period ends."""
    repeats_monthly: bool = False
    """If true, the rest describes one month, and a file has such values for each month of its period."""

    def values(self, label: Label, step: Step) -> Array:
        """Return the values of the file with this label, in a series whose labels are `step` apart."""
        if self.repeats_monthly:
            one_month = replace(self, repeats_monthly=False)
            months = [_ONE_MONTH.after(label, n) for n in range(step.months)]
            return np.concatenate([one_month.values(month, _ONE_MONTH) for month in months])

        values = self.slope * _as_number(label, self.calendar) + self.offsets
        if self.period_shares is not None and self.period_shares.any():
            values = values + self.period_shares * _period(label, step, self.calendar)
        if self.interval is not None:
            count = round(_period(label, step, self.calendar) / self.interval)
            values = np.add.outer(np.arange(count) * self.interval, values[0])
        return values


class _Example(NamedTuple):
    """What one file that was read has of a coordinate."""

    label: Label
    values: Array


def learn_rules(sample: Dataset, labels: Mapping[str, Label], step: Step) -> dict[str, CoordinateRule]:
    """Return the rule of each coordinate of the sample that runs along a joined dimension and follows one.

    `labels` has the label of each of the sample's files by its location, in rising order.
    """
    rules = {}
    for dim, steps in steps_by_file(sample).items():
        for path, variable in sample.variables.items():
            if not _is_numeric_coordinate_along(variable, dim):
                continue
            values = comparable_values(sample, path)
            examples = [_Example(label, values[list(steps[file])]) for file, label in labels.items()]
            scale = time_scale(sample, path)
            calendar = scale.calendar if scale else ""
            rule = _find_rule(examples, step, calendar, rounding_error(sample, path))
            if rule is not None:
                rules[path] = rule
    return rules


def _is_numeric_coordinate_along(variable: Variable, dim: str) -> bool:
    return variable.values is not None and variable.dims[:1] == (dim,) and variable.encoding.dtype.kind in "iuf"


def _find_rule(examples: Sequence[_Example], step: Step, calendar: str, tolerance: float) -> CoordinateRule | None:
    """Return the first rule that explains all the examples. `calendar` is '' for a coordinate that is no time."""
    is_dated = isinstance(examples[0].label, datetime)
    if is_dated and not calendar:
        return None
    if any(example.values.size == 0 for example in examples):
        return None
    if not is_dated:
        line = _straight_line(examples, calendar)
        return line if _explains(line, examples, step, tolerance) else None

    for rule in _candidates_for_dates(examples, step, calendar, tolerance):
        # A float32 time is off by its rounding, which must not be handed on to the other files.
        for unit in _ROUND_SECONDS:
            rounded = replace(rule, offsets=np.round(rule.offsets / unit) * unit)
            if _explains(rounded, examples, step, tolerance / 2):
                return rounded
        if _explains(rule, examples, step, tolerance):
            return rule
    return None


def _straight_line(examples: Sequence[_Example], calendar: str) -> CoordinateRule:
    """Return the rule that runs through the first and the last of examples whose labels are numbers."""
    first = examples[0]
    last = examples[-1]
    start = _as_number(first.label, calendar)
    slope = float(last.values.flat[0] - first.values.flat[0]) / (_as_number(last.label, calendar) - start)
    return CoordinateRule(calendar, offsets=first.values - slope * start, slope=slope)


def _candidates_for_dates(
    examples: Sequence[_Example], step: Step, calendar: str, tolerance: float
) -> list[CoordinateRule]:
    """Return the rules that are worth trying, the likeliest first."""
    first = examples[0]
    steps_in_file = len(first.values)
    if not step.months or steps_in_file == 1:
        return [_fixed_places_in_period(examples, step, calendar, tolerance)]

    # A file of a month or more that has several steps has one for each month, or evenly spaced ones.
    candidates = []
    if steps_in_file == step.months:
        one_month = _find_rule(_split_into_months(examples), _ONE_MONTH, calendar, tolerance)
        if one_month is not None:
            candidates.append(replace(one_month, repeats_monthly=True))
    first_offset = first.values[:1] - _as_number(first.label, calendar)
    interval = _period(first.label, step, calendar) / steps_in_file
    candidates.append(CoordinateRule(calendar, offsets=first_offset, interval=interval))
    return candidates


def _fixed_places_in_period(
    examples: Sequence[_Example], step: Step, calendar: str, tolerance: float
) -> CoordinateRule:
    """Return the rule by which each value keeps its distance to the start, the end or the middle of the period.

    The values may differ in this, as a month's two bounds do. One that keeps to none gets NaN, which explains nothing.
    """
    first = examples[0]
    since_start = first.values - _as_number(first.label, calendar)
    period = _period(first.label, step, calendar)
    shares = np.full(first.values.shape, np.nan)
    if all(example.values.shape == first.values.shape for example in examples):
        for share in _START_END_AND_MIDDLE:
            trial = CoordinateRule(calendar, offsets=since_start - share * period, period_shares=np.array(share))
            errors = [abs(trial.values(label, step) - values) for label, values in examples]
            fits = np.max(errors, axis=0) <= tolerance
            shares[fits & np.isnan(shares)] = share
    return CoordinateRule(calendar, offsets=since_start - shares * period, period_shares=shares)


def _split_into_months(examples: Sequence[_Example]) -> list[_Example]:
    """Return an example for each step of each file, as if every month had a file of its own."""
    months = []
    for label, values in examples:
        for n in range(len(values)):
            months.append(_Example(_ONE_MONTH.after(label, n), values[n : n + 1]))
    return months


def _explains(rule: CoordinateRule, examples: Sequence[_Example], step: Step, tolerance: float) -> bool:
    last_file_may_grow = rule.interval is not None or rule.repeats_monthly
    for example in examples:
        expected = rule.values(example.label, step)
        if last_file_may_grow and example is examples[-1]:
            expected = expected[: len(example.values)]
        if not are_close(example.values, expected, tolerance):
            return False
    return True


def are_close(found: Array, expected: Array, tolerance: float) -> bool:
    """Return whether two arrays have the same shape, and differ nowhere by more than `tolerance`."""
    return found.shape == expected.shape and bool((abs(found - expected) <= tolerance).all())


def _period(label: Label, step: Step, calendar: str) -> float:
    """Return the distance from a label to the next."""
    return _as_number(step.after(label), calendar) - _as_number(label, calendar)


def _as_number(label: Label, calendar: str) -> float:
    """Return a number as it is, and a date as seconds since 1970 in the given calendar."""
    import cftime

    if isinstance(label, int):
        return label
    try:
        day = cftime.datetime(label.year, label.month, label.day, calendar=calendar)
    except ValueError:
        raise irregular_series(f"{label:%Y-%m-%d} is no day of the {calendar} calendar") from None
    days = day.toordinal() - cftime.datetime(1970, 1, 1, calendar=calendar).toordinal()
    return float(days * 86_400 + label.hour * 3600 + label.minute * 60 + label.second)
