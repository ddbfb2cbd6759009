"""The JSON of a STAC item."""

import calendar
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import Roles, find_roles
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.crs import crs_of
from chunkbook.exporters.stac.assets import assets_of
from chunkbook.exporters.stac.footprint import footprint
from chunkbook.exporters.stac.reference_systems import reference_systems
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.model.dataset import Dataset
from chunkbook.read.reader import Reader
from chunkbook.zarr_view.axes import axes_of, axis_of

_DATACUBE_EXTENSION = "https://stac-extensions.github.io/datacube/v2.2.0/schema.json"
_DATE = re.compile(r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?P<time>T.*)?")


def make_item(context: ExportContext, name: str, store: str) -> dict[str, Any]:
    """Return the item with the ID `name`, which points to the store at this path or URL. It has no links yet."""
    dataset = context.dataset
    roles = find_roles(dataset.variables, dataset.groups)
    coordinates = _coordinate_values(dataset, roles)
    gridded = next((name for name in dataset.variables if roles.is_data(name) and crs_of(dataset, name)), None)
    crs = crs_of(dataset, gridded) if gridded else None
    global_attrs = dataset.groups["/"]
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [_DATACUBE_EXTENSION],
        "id": name,
        **footprint(dataset, coordinates, gridded, crs),
        "properties": {
            **_without_blanks(title=text(global_attrs, "title"), description=text(global_attrs, "summary")),
            **_period(context, coordinates),
            "cube:dimensions": _dimensions(context, coordinates),
            "cube:variables": _variables(dataset, roles),
        },
        "links": [],
        "assets": assets_of(context, store),
    }
    if item["geometry"] is None:
        context.log.warnings.append("the item has no footprint, as nothing says where on Earth the data lies")
    return item


def _coordinate_values(dataset: Dataset, roles: Roles) -> dict[str, Array]:
    """Return the unpacked values of the coordinates of dimensions, and of others that are of place or time."""
    reader = Reader(dataset.sources, dataset.chunks)
    values = {}
    for path, variable in dataset.variables.items():
        if path in roles.coordinates and (variable.dims == (path,) or axis_of(variable.attrs)):
            values[path] = physical(reader.whole(variable), variable.attrs, mask=variable.encoding.dtype.kind == "f")
    return values


def _without_blanks(**texts: str) -> dict[str, str]:
    return {key: value for key, value in texts.items() if value}


def _description_and_unit(attrs: Attrs) -> dict[str, str]:
    unit = "" if times.is_time(attrs) else text(attrs, "units")
    return _without_blanks(description=text(attrs, "long_name"), unit=unit)


def _variables(dataset: Dataset, roles: Roles) -> dict[str, Any]:
    described = {}
    for path, variable in dataset.variables.items():
        if variable.dims != (path,):
            described[paths.shown(path)] = {
                "type": "data" if roles.is_data(path) else "auxiliary",
                "dimensions": list(map(paths.shown, variable.dims)),
                **_description_and_unit(variable.attrs),
            }
    return described


def _without_missing(values: Array) -> Array:
    if values.dtype.kind not in "iuf":
        return values
    return values[np.isfinite(values) & (values != times.NOT_A_TIME)]


def _first_and_last_date(values: Array, attrs: Attrs) -> list[str]:
    """Return both as STAC spells them, or nothing if it cannot."""
    values = _without_missing(values)
    if values.dtype.kind not in "iuf" or not values.size:
        return []
    dates = []
    for value in (values.min(), values.max()):
        date = _DATE.fullmatch(times.format_time(value.item(), attrs["units"], times.calendar_of(attrs)))
        if not date or int(date["year"]) == 0:
            return []
        _, days_in_month = calendar.monthrange(int(date["year"]), int(date["month"]))
        day = min(int(date["day"]), days_in_month)  # a model's calendar may have a 30 February
        dates.append(f"{date['year']}-{date['month']}-{day:02}{date['time'] or 'T00:00:00'}Z")
    return dates


def _period(context: ExportContext, coordinates: Mapping[str, Array]) -> dict[str, Any]:
    dates = []
    for path, values in coordinates.items():
        attrs = context.dataset.variables[path].attrs
        if times.is_time(attrs):
            dates += _first_and_last_date(values, attrs)
    if not dates:
        context.log.warnings.append("STAC needs a time and the data has none, so the item has that of the newest file")
        nanoseconds = max([source.stamp.modified for source in context.addresses.sources], default=0)
        dates = [f"{datetime.fromtimestamp(nanoseconds // 10**9, UTC):%Y-%m-%dT%H:%M:%S}Z"]
    first = min(dates, key=datetime.fromisoformat)
    last = max(dates, key=datetime.fromisoformat)
    if first == last:
        return {"datetime": first}
    return {"datetime": None, "start_datetime": first, "end_datetime": last}


def _dimensions(context: ExportContext, coordinates: Mapping[str, Array]) -> dict[str, Any]:
    dataset = context.dataset
    axes = axes_of(dataset)
    systems = reference_systems(context)
    described = {}
    for dim, size in dataset.sizes().items():
        attrs = dataset.variables[dim].attrs if dim in axes else {}
        values = _without_missing(coordinates[dim]) if dim in axes else np.empty(0)
        if values.size:
            extent = _extent(values, attrs, axes[dim], systems.get(dim))
        else:
            extent = {"type": "other", "extent": [0, max(size - 1, 0)]}
        described[paths.shown(dim)] = extent | _description_and_unit(attrs)
    return described


def _extent(values: Array, attrs: Attrs, axis: str, reference_system: int | str | None) -> dict[str, Any]:
    """Return what the datacube extension says of a dimension whose coordinate has these values."""
    if values.dtype.kind not in "iuf":
        return {"type": "other", "values": list(map(str, values.tolist()))}
    dates = _first_and_last_date(values, attrs) if axis == "t" else []
    if dates:
        return {"type": "temporal", "extent": dates}
    steps = np.diff(values.astype(float))
    is_regular = steps.size > 0 and np.allclose(steps, steps.mean(), rtol=1e-3)
    extent = {
        "type": "other",
        "extent": [values.min().item(), values.max().item()],
        "step": abs(float(steps.mean())) if is_regular else None,
    }
    if axis in ("x", "y", "z"):
        extent |= {"type": "spatial", "axis": axis}
    if reference_system:
        extent["reference_system"] = reference_system
    return extent
