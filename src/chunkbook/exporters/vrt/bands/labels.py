"""The name and the date of each band."""

from datetime import datetime
from itertools import product
from typing import NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import group_coordinates, referred
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.vrt.bands.raster import Raster
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Dataset, Variable


class BandLabel(NamedTuple):
    """What tells one band from the others."""

    name: str
    date: str
    """As terra spells a date in a band's metadata, or '' if the band has none."""


def band_labels(context: ExportContext, path: str, raster: Raster) -> list[BandLabel]:
    """Return the label of each band of the variable at `path`."""
    dataset = context.dataset
    dims = [raster.variable.dims[axis] for axis in raster.band_axes]
    texts = {dim: _labels_along(dataset, dim) for dim in dims}
    named_dims = [dim for dim in dims if len(texts[dim]) > 1]
    time = _time_of_the_values(dataset, path, dims)
    dates = _terra_dates(_as_texts(time)) if time else []
    if time and not dates:
        context.log.warnings.append("the bands have no dates, since R has no date for some of their times")

    dates_by_cell = np.reshape(dates, time.shape) if time and dates else np.empty(0, str)
    labels = []
    for position in product(*map(range, raster.band_shape)):
        cell_of = dict(zip(dims, position, strict=True))
        words = [f"{paths.leaf(dim)}={texts[dim][cell_of[dim]]}" for dim in named_dims]
        date = ""
        if time and dates:
            date = dates_by_cell[tuple(cell_of[dim] for dim in time.dims)]
        labels.append(BandLabel(" ".join([paths.leaf(path), *words]), str(date)))
    return labels


def _labels_along(dataset: Dataset, dim: str) -> list[str]:
    coordinate = dataset.variables.get(dim)
    if coordinate and coordinate.values is not None and coordinate.dims == (dim,):
        return _as_texts(coordinate)
    return list(map(str, range(dataset.sizes()[dim])))


def _as_texts(coordinate: Variable) -> list[str]:
    """Return the values of a coordinate in C order. Times become ISO dates in their own calendar."""
    assert coordinate.values is not None
    values = physical(coordinate.values, coordinate.attrs).ravel()
    if not times.is_time(coordinate.attrs):
        return list(map(str, values))
    calendar = times.calendar_of(coordinate.attrs)
    return [times.format_time(value, coordinate.attrs["units"], calendar) for value in values.tolist()]


def _time_of_the_values(dataset: Dataset, path: str, band_dims: list[str]) -> Variable | None:
    """Return the one coordinate that says when the values hold. The start of a forecast does not."""
    variables = dataset.variables
    loose = referred(path, variables[path].attrs, "coordinates", variables)
    loose += group_coordinates(dataset.groups, variables)
    for candidates in (band_dims, loose):
        found = {name for name in candidates if name in variables and _can_date_bands(variables[name], band_dims)}
        if found:
            return variables[found.pop()] if len(found) == 1 else None
    return None


def _can_date_bands(coordinate: Variable, band_dims: list[str]) -> bool:
    is_start_of_forecast = text(coordinate.attrs, "standard_name") == "forecast_reference_time"
    is_known = coordinate.values is not None and set(coordinate.dims) <= set(band_dims)
    return times.is_time(coordinate.attrs) and is_known and not is_start_of_forecast


def _terra_dates(iso_dates: list[str]) -> list[str]:
    """Return the dates as terra spells them, or none unless all are Gregorian dates, as 30 February is not."""
    if not all("-" in date[1:] for date in iso_dates):  # a time that could not be understood is a plain number
        return []
    try:
        moments = list(map(datetime.fromisoformat, iso_dates))
    except ValueError:
        return []
    if any("T" in date for date in iso_dates):
        return [moment.isoformat(timespec="seconds") + "zUTC" for moment in moments]
    return iso_dates
