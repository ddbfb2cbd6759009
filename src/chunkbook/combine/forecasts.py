"""GRIB's coordinates. They say where each field belongs, so files are joined along all that differ."""

from collections.abc import Mapping

import numpy as np

from chunkbook.cf.forecasts import GRIB_COORDINATE, descends
from chunkbook.combine.axes import Axis, runs_of
from chunkbook.combine.collection import Collection
from chunkbook.combine.labels import Labels
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Encoding, Join, Variable
from chunkbook.model.options import Options

_STACKED = ("number", "time", "step", "level")


def _role(collection: Collection, path: str) -> str:
    return text(collection.members[path].headers[0].attrs, GRIB_COORDINATE)


def stacking_labels(collection: Collection) -> list[str]:
    return [path for path in collection.members if _role(collection, path) in _STACKED]


def stacking_axis(labels: Labels) -> Axis:
    size, dim = len(labels.values), labels.path
    positions = size - 1 - labels.ranks if descends(labels.attrs) else labels.ranks
    join, runs = Join(dim, "by its coordinate", True, dim), runs_of(positions, labels.offsets)
    return Axis(dim, size, labels.variant, *runs, dim, join, is_series=True, group=paths.parent(dim))


def take_valid_times(collection: Collection, options: Options) -> dict[str, Attrs]:
    """They are worked out after the join, so that they also hold where no file has a field."""
    found = [path for path in collection.members if _role(collection, path) == "valid_time"]
    taken = {path: collection.members[path].headers[0].attrs for path in found}
    asked = [*options.dim, *[spec.partition("=")[0] for spec in options.coord]]
    for path in taken:
        if any(paths.matches(path, name) for name in asked):
            raise UsageError(
                f"GRIB files are joined along time and step, and {paths.leaf(path)} is their sum\n"
                f"Build without it. Where only the step varies, ds.swap_dims(step={paths.leaf(path)!r}) "
                "then makes it the dimension."
            )
        collection.leave_out(path)
    return taken


def valid_times(taken: Mapping[str, Attrs], variables: Mapping[str, Variable]) -> dict[str, Variable]:
    by_role = {(paths.parent(path), text(v.attrs, GRIB_COORDINATE)): v for path, v in variables.items()}
    made = {}
    for path, attrs in taken.items():
        time, step = (by_role.get((paths.parent(path), role)) for role in ("time", "step"))
        if time and step and time.values is not None and step.values is not None:
            values = np.asarray(np.add.outer(time.values, step.values))
            is_comparable = (time.attrs.get("units"), step.attrs.get("units")) == (attrs["units"], "seconds")
            if is_comparable and set(time.dims).isdisjoint(step.dims):
                made[path] = Variable(time.dims + step.dims, values.shape, Encoding(values.dtype), attrs, values)
    return made
