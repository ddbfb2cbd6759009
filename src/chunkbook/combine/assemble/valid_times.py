"""GRIB's valid times, which `normalise` took out, computed from the joined times and steps."""

from collections.abc import Mapping

import numpy as np

from chunkbook.cf.forecasts import GRIB_COORDINATE
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Encoding, Variable


def valid_time_variables(wanted: Mapping[str, Attrs], variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """Return each wanted valid time, given by its path and attributes, as the sum of its group's time and step.

    One is left out if the time or the step has been dropped, or replaced by a coordinate in other units.
    """
    by_group_and_role = {
        (paths.parent(path), text(variable.attrs, GRIB_COORDINATE)): variable for path, variable in variables.items()
    }
    made = {}
    for path, attrs in wanted.items():
        time = by_group_and_role.get((paths.parent(path), "time"))
        step = by_group_and_role.get((paths.parent(path), "step"))
        if time is None or step is None or time.values is None or step.values is None:
            continue
        can_be_added = time.attrs.get("units") == attrs["units"] and step.attrs.get("units") == "seconds"
        if can_be_added and set(time.dims).isdisjoint(step.dims):
            values = np.asarray(np.add.outer(time.values, step.values))
            made[path] = Variable(time.dims + step.dims, values.shape, Encoding(values.dtype), attrs, values)
    return made
