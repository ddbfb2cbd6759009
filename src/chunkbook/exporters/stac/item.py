"""The JSON of a STAC item."""

import calendar
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import Roles, find_roles
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.crs import crs_of
from chunkbook.exporters.stac.footprint import footprint
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.model.dataset import Dataset
from chunkbook.read.reader import Reader
from chunkbook.storage import locations
from chunkbook.zarr_view.axes import axes_of, axis_of

ENDING = ".stac.json"

_DATACUBE_EXTENSION = "https://stac-extensions.github.io/datacube/v2.2.0/schema.json"
_MEDIA_TYPES_AND_ROLES = {
    ".parquet": ("application/x-parquet", "references"),
    ".json": ("application/json", "references"),
    ".icechunk": ("application/vnd.zarr+icechunk", "virtual"),
    ".vrt": ("application/xml", "virtual"),
    ".zarr": ("application/vnd.zarr", "zarr"),
}
_DATE = re.compile(r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?P<time>T.*)?")


def write(context: ExportContext, store: str, path: str) -> None:
    """Write the item, which points to the store at this path or URL, to the local `path` for publishing."""
    dataset = context.dataset
    output = context.request.output
    roles = find_roles(dataset.variables, dataset.groups)
    coordinates = _coordinate_values(dataset, roles)
    gridded = next((name for name in dataset.variables if roles.is_data(name) and crs_of(dataset, name)), None)
    crs = crs_of(dataset, gridded) if gridded else None
    global_attrs = dataset.groups["/"]
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [_DATACUBE_EXTENSION],
        "id": locations.file_name(output).removesuffix(ENDING),
        **footprint(dataset, coordinates, gridded, crs),
        "properties": {
            **_without_blanks(title=text(global_attrs, "title"), description=text(global_attrs, "summary")),
            **_period(context, coordinates),
            "cube:dimensions": _dimensions(dataset, coordinates, crs),
            "cube:variables": _variables(dataset, roles),
        },
        "links": [],
        "assets": {"data": _asset(context.addresses.publish(store), output)},
    }
    Path(path).write_bytes(json.dumps(item, indent=2, allow_nan=False).encode() + b"\n")
    log = context.log
    if item["geometry"] is None:
        log.warnings.append("the item has no footprint, as nothing says where on Earth the data lies")
    log.opening_lines = {"pystac": f"pystac.Item.from_file({locations.shown(output)!r})", **log.opening_lines}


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


def _asset(address: str, output: str) -> dict[str, Any]:
    href = address if locations.is_url(address) else f"./{locations.relative_to(output, [address])[0]}"
    for ending, (media_type, role) in _MEDIA_TYPES_AND_ROLES.items():
        if address.rstrip("/").lower().endswith(ending):
            return {"href": href, "type": media_type, "roles": ["data", role]}
    return {"href": href, "roles": ["data"]}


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


def _dimensions(dataset: Dataset, coordinates: Mapping[str, Array], crs: Any) -> dict[str, Any]:
    axes = axes_of(dataset)
    described = {}
    for dim, size in dataset.sizes().items():
        attrs = dataset.variables[dim].attrs if dim in axes else {}
        values = _without_missing(coordinates[dim]) if dim in axes else np.empty(0)
        if values.size:
            extent = _extent(values, attrs, axes[dim], crs)
        else:
            extent = {"type": "other", "extent": [0, max(size - 1, 0)]}
        described[paths.shown(dim)] = extent | _description_and_unit(attrs)
    return described


def _extent(values: Array, attrs: Attrs, axis: str, crs: Any) -> dict[str, Any]:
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
    if axis in ("x", "y") and crs:
        extent["reference_system"] = crs.epsg_code() or crs.wkt
    return extent
