"""The attributes with which xarray reads the times and durations of a Zarr store rightly, gaps included."""

import warnings
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.durations import loses_gaps_in_xarray
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import BOUNDS_ATTRS, referred
from chunkbook.errors import ChunkbookWarning, FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs
from chunkbook.model.dataset import Dataset, Variable

_YEAR_1900_TO_2100 = np.array([-70, 130]) * 365.25 * times.NANOSECONDS["days"]
"""In nanoseconds from 1970. Times that have not been read are taken to lie between these."""


def with_decodable_times(dataset: Dataset, path: str, dtype: np.dtype[Any], attrs: Attrs) -> Attrs:
    """Return the attributes to write for the variable at `path`, which is stored with this type and `attrs`."""
    variable = dataset.variables[path]
    if loses_gaps_in_xarray(dtype, attrs):
        return {**attrs, "scale_factor": np.float64(1)}  # it then decodes them as floats, with NaN
    attrs = times.with_plain_units(attrs)
    if not _may_have_gaps(variable):
        return attrs
    with_clock = times.with_plain_units({**_inherited_clock(dataset, path), **attrs})
    if not times.is_time(with_clock) or not _needs_cftime(variable, with_clock):
        return attrs
    # UDUNITS reads 'after' as 'since', and xarray leaves it alone.
    units = with_clock["units"].replace(" since ", " after ")
    warnings.warn(
        f"{paths.shown(path)!r} has gaps, which xarray would turn into dates when it reads this store. "
        f"Its units are written as {units!r}, so that it reads as numbers.",
        ChunkbookWarning,
        stacklevel=2,
    )
    return {**with_clock, "units": units}


def _may_have_gaps(variable: Variable) -> bool:
    if variable.values is None:
        return variable.has_gaps
    if variable.values.dtype.kind not in "iuf":
        return False
    return bool(np.isnan(physical(variable.values, variable.attrs, mask=True)).any())


def _inherited_clock(dataset: Dataset, path: str) -> Attrs:
    """Return the units and calendar of the coordinate that has this variable as its bounds, if one has."""
    for other, coordinate in dataset.variables.items():
        if any(path in referred(other, coordinate.attrs, name, dataset.variables) for name in BOUNDS_ATTRS):
            return times.clock_attrs(coordinate.attrs)
    return {}


def _needs_cftime(variable: Variable, attrs: Attrs) -> bool:
    calendar = times.calendar_of(attrs)
    try:
        clock = times.parse_units(attrs["units"], calendar)
    except FormatError:
        return False
    if variable.values is None:
        counts = (_YEAR_1900_TO_2100 - float(clock.epoch)) / clock.tick
    else:
        counts = physical(variable.values, variable.attrs, mask=True)
    return not times.fits_numpy(counts[~np.isnan(counts)], clock, calendar)
