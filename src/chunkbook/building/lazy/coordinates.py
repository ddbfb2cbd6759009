"""Looking at the joined axes of a few combined files: which steps each file supplies, and what their values are."""

from typing import NamedTuple, TypeAlias

import numpy as np

from chunkbook.building.lazy.refusals import irregular_series
from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import find_roles
from chunkbook.errors import FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset

StepsByFile: TypeAlias = dict[str, range]
"""For each file's location, the positions on one joined dimension that the file supplies."""

_TIME_TOLERANCE_SECONDS = 1e-3
_NUMBER_TOLERANCE = 1e-9


class TimeScale(NamedTuple):
    """What a variable's CF time units mean, in seconds."""

    seconds_per_unit: float
    epoch_seconds: float
    """Counted from 1970 in the same calendar."""
    calendar: str


def steps_by_file(dataset: Dataset) -> dict[str, StepsByFile]:
    """Return, for each joined dimension, the positions on it that each file supplies."""
    files = [source.location for source in dataset.sources]
    found = {}
    for join in dataset.report.joins:
        starts = np.full(len(files), np.iinfo(np.int64).max)
        stops = np.zeros(len(files), np.int64)
        for variable in dataset.variables.values():
            if variable.pieces and join.dim in variable.dims:
                pieces = variable.pieces.get()
                axis = variable.dims.index(join.dim)
                np.minimum.at(starts, pieces.source, pieces.start[:, axis])
                np.maximum.at(stops, pieces.source, pieces.start[:, axis] + pieces.count[:, axis])
        starts = np.minimum(starts, stops)  # a file without any piece gets an empty range
        ranges = map(range, starts.tolist(), stops.tolist())
        found[join.dim] = dict(zip(files, ranges, strict=True))
    return found


def time_scale(dataset: Dataset, path: str) -> TimeScale | None:
    """Return the meaning of a variable's time units, or None if it is no time. Bounds count as their coordinate."""
    coordinate = find_roles(dataset.variables, dataset.groups).bounds.get(path, path)
    attrs = {**times.clock_attrs(dataset.variables[coordinate].attrs), **dataset.variables[path].attrs}
    if not times.is_time(attrs):
        return None
    calendar = times.calendar_of(attrs)
    try:
        clock = times.parse_units(attrs["units"], calendar)
    except FormatError as error:
        raise irregular_series(f"{paths.shown(path)!r} cannot be continued, as {error}") from None
    return TimeScale(clock.tick / 1e9, clock.epoch / 1e9, calendar)


def comparable_values(dataset: Dataset, path: str) -> Array:
    """Return a coordinate's values as floats that do not depend on its units' epoch: times are seconds since 1970."""
    variable = dataset.variables[path]
    assert variable.values is not None
    values = physical(variable.values, variable.attrs).astype(float)
    scale = time_scale(dataset, path)
    if scale is None:
        return values
    return values * scale.seconds_per_unit + scale.epoch_seconds


def rounding_error(dataset: Dataset, path: str) -> float:
    """Return how far a coordinate's `comparable_values` may be off because of the type that they are stored in."""
    values = dataset.variables[path].values
    assert values is not None
    rounding = float(np.spacing(np.abs(values).max())) if values.dtype.kind == "f" else 0.0
    scale = time_scale(dataset, path)
    if scale is None:
        return rounding + _NUMBER_TOLERANCE
    return rounding * scale.seconds_per_unit + _TIME_TOLERANCE_SECONDS
