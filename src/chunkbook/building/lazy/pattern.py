"""How a file's place on the joined axes follows from its label, as learned from a few files."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import find_roles
from chunkbook.errors import BuildError, FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.labels import Label, Step

Places = dict[str, dict[str, range]]
"""By joined dimension and then by location, the cells that a file supplies."""

_PARTS_OF_A_PERIOD = (0.0, 1.0, 0.5)
_MONTH = Step(1, 0)
_ROUND_SECONDS = (3600, 900, 60, 1)


class Rule(NamedTuple):
    """A file's values are `scale * label + share * period + offsets`, where the period runs to the next label."""

    calendar: str
    scale: float
    share: Array
    offsets: Array
    tick: float = 0.0
    """If set, there is a step every tick throughout the period, and `offsets` is that of the first."""
    is_monthly: bool = False
    """Whether the rest describes each month of the period."""

    def values(self, label: Label, step: Step) -> Array:
        if self.is_monthly:
            month = self._replace(is_monthly=False)
            return np.concatenate([month.values(_MONTH.after(label, n), _MONTH) for n in range(step.months)])
        start = _number(label, self.calendar)
        period = _number(step.after(label), self.calendar) - start if self.tick or self.share.any() else 0
        values = self.scale * start + self.share * period + self.offsets
        if not self.tick:
            return values
        return values + (np.arange(round(period / self.tick)) * self.tick).reshape(-1, *[1] * (values.ndim - 1))


def places(dataset: Dataset) -> Places:
    files, found = [source.location for source in dataset.sources], Places()
    for join in dataset.report.joins:
        low, high = np.full(len(files), np.iinfo(np.int64).max), np.zeros(len(files), np.int64)
        for variable in dataset.variables.values():
            if variable.pieces and join.dim in variable.dims:
                pieces, axis = variable.pieces.get(), variable.dims.index(join.dim)
                np.minimum.at(low, pieces.source, pieces.start[:, axis])
                np.maximum.at(high, pieces.source, pieces.start[:, axis] + pieces.count[:, axis])
        found[join.dim] = dict(zip(files, map(range, np.minimum(low, high).tolist(), high.tolist()), strict=True))
    return found


def measured(dataset: Dataset, path: str) -> Array:
    """A held variable's values, with times as seconds since 1970."""
    variable = dataset.variables[path]
    assert variable.values is not None
    values = physical(variable.values, variable.attrs).astype(float)
    clock = clock_of(dataset, path)
    return values * (clock[0].tick / 1e9) + clock[0].epoch / 1e9 if clock else values


def clock_of(dataset: Dataset, path: str) -> tuple[times.Clock, str] | None:
    """With its calendar. Bounds count as their coordinate does."""
    owner = find_roles(dataset.variables, dataset.groups).bounds.get(path, path)
    attrs = {**times.clock_attrs(dataset.variables[owner].attrs), **dataset.variables[path].attrs}
    if not times.is_time(attrs):
        return None
    try:
        return times.parse_units(attrs["units"], times.calendar_of(attrs)), times.calendar_of(attrs)
    except FormatError as error:
        raise not_regular(f"{paths.shown(path)!r} cannot be continued, as {error}") from None


def tolerance(dataset: Dataset, path: str) -> float:
    """The rounding of the variable's type, in the units of `measured`."""
    values, clock = dataset.variables[path].values, clock_of(dataset, path)
    assert values is not None
    rounding = float(np.spacing(np.abs(values).max())) if values.dtype.kind == "f" else 0.0
    return 1e-3 + rounding * clock[0].tick / 1e9 if clock else rounding + 1e-9


def learn(sample: Dataset, labels: Mapping[str, Label], step: Step) -> dict[str, Rule]:
    """The rule of each held variable that has a joined dimension first, and follows one."""
    rules = {}
    for dim, cells in places(sample).items():
        for path, variable in sample.variables.items():
            if _is_continuable(variable, dim):
                values, clock = measured(sample, path), clock_of(sample, path)
                seen = [(label, values[list(cells[file])]) for file, label in labels.items()]
                if rule := _rule(seen, step, clock[1] if clock else "", tolerance(sample, path)):
                    rules[path] = rule
    return rules


def _is_continuable(variable: Variable, dim: str) -> bool:
    return variable.values is not None and variable.dims[:1] == (dim,) and variable.encoding.dtype.kind in "iuf"


def _rule(seen: Sequence[tuple[Label, Array]], step: Step, calendar: str, within: float) -> Rule | None:
    (first, values), (last, last_values) = seen[0], seen[-1]
    if not all(some.size for _, some in seen) or (isinstance(first, datetime) and not calendar):
        return None
    start, none = _number(first, calendar), np.zeros(())
    period = _number(step.after(first), calendar) - start
    candidates = []
    if isinstance(first, int):
        scale = float(last_values.flat[0] - values.flat[0]) / (_number(last, calendar) - start)
        candidates.append(Rule(calendar, scale, none, values - scale * start))
    elif not step.months or len(values) == 1:
        # Each value, such as a month's two bounds, may keep to the start, the end or the middle of the period.
        shares = np.full(values.shape, np.nan)
        for share in _PARTS_OF_A_PERIOD if all(some.shape == values.shape for _, some in seen) else ():
            rule = Rule(calendar, 1, np.array(share), values - start - share * period)
            fits = np.all([abs(rule.values(label, step) - some) <= within for label, some in seen], axis=0)
            shares[fits & np.isnan(shares)] = share
        candidates.append(Rule(calendar, 1, shares, values - start - shares * period))
    elif len(values) == step.months:
        months = [(_MONTH.after(label, n), some[n : n + 1]) for label, some in seen for n in range(len(some))]
        monthly = _rule(months, _MONTH, calendar, within)
        candidates += [monthly._replace(is_monthly=True)] if monthly else []
    if step.months and len(values) > 1:
        candidates.append(Rule(calendar, 1, none, values[:1] - start, period / len(values)))
    for rule in candidates:
        # A float32 time is off by its rounding, which must not be handed on to the other files.
        for unit in _ROUND_SECONDS if isinstance(first, datetime) else ():
            rounded = rule._replace(offsets=np.round(rule.offsets / unit) * unit)
            if _explains(rounded, seen, step, within / 2):
                return rounded
        if _explains(rule, seen, step, within):
            return rule
    return None


def _explains(rule: Rule, seen: Sequence[tuple[Label, Array]], step: Step, within: float) -> bool:
    for n, (label, values) in enumerate(seen):
        expected = rule.values(label, step)
        if (rule.tick or rule.is_monthly) and n == len(seen) - 1:  # the last file may still be growing
            expected = expected[: len(values)]
        if expected.shape != values.shape or not (abs(expected - values) <= within).all():
            return False
    return True


def _number(label: Label, calendar: str) -> float:
    import cftime

    if isinstance(label, int):
        return label
    try:
        day = cftime.datetime(label.year, label.month, label.day, calendar=calendar)
    except ValueError:
        raise not_regular(f"{label:%Y-%m-%d} is no day of the {calendar} calendar") from None
    days = day.toordinal() - cftime.datetime(1970, 1, 1, calendar=calendar).toordinal()
    return float(((days * 24 + label.hour) * 60 + label.minute) * 60 + label.second)


def not_regular(why: str) -> BuildError:
    return BuildError(f"--lazy cannot foresee the files that it does not read: {why}\nBuild without --lazy.")
