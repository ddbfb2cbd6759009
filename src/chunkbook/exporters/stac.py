"""A STAC item that describes the dataset as a datacube and points to a store of it."""

import calendar
import json
import re
from datetime import UTC, datetime
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import find_roles
from chunkbook.exporters.footprints import footprint
from chunkbook.exporters.geography import axes_of, axis_of, crs_of
from chunkbook.exporters.job import Job
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.model.dataset import Dataset
from chunkbook.read.reader import Reader
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import write_atomically

ENDING = ".stac.json"

_DATACUBE = "https://stac-extensions.github.io/datacube/v2.2.0/schema.json"
_ASSETS = {
    ".parquet": ("application/x-parquet", "references"),
    ".json": ("application/json", "references"),
    ".icechunk": ("application/vnd.zarr+icechunk", "virtual"),
    ".vrt": ("application/xml", "virtual"),
    ".zarr": ("application/vnd.zarr", "zarr"),
}
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(T.*)?")


def write(job: Job, store: str) -> None:
    dataset, output = job.dataset, job.request.output
    roles, reader = find_roles(dataset.variables, dataset.groups), Reader(dataset.sources, dataset.chunks)
    coordinates = {
        path: physical(reader.whole(variable), variable.attrs, mask=variable.encoding.dtype.kind == "f")
        for path, variable in dataset.variables.items()
        if path in roles.coordinates and (variable.dims == (path,) or axis_of(variable.attrs))
    }
    gridded = next((path for path in dataset.variables if roles.is_data(path) and crs_of(dataset, path)), None)
    crs = crs_of(dataset, gridded) if gridded else None
    name = locations.file_name(output).removesuffix(ENDING)
    described = {key: text(dataset.groups["/"], own) for key, own in (("title", "title"), ("description", "summary"))}
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [_DATACUBE],
        "id": name,
        **footprint(dataset, coordinates, gridded, crs),
        "properties": {
            **{key: value for key, value in described.items() if value},
            **_period(job, coordinates),
            "cube:dimensions": _dimensions(dataset, coordinates, crs),
            "cube:variables": {
                paths.shown(path): {
                    "type": "data" if roles.is_data(path) else "auxiliary",
                    "dimensions": list(map(paths.shown, variable.dims)),
                    **_about(variable.attrs),
                }
                for path, variable in dataset.variables.items()
                if variable.dims != (path,)
            },
        },
        "links": [],
        "assets": {"data": _asset(job.addresses.publish(store), output)},
    }
    if item["geometry"] is None:
        job.warnings.append("the item has no footprint, as nothing says where on Earth the data lies")
    with write_atomically(output, job.request.overwrite) as file:
        file.write(json.dumps(item, indent=2, allow_nan=False).encode() + b"\n")
    job.openers = {"pystac": f"pystac.Item.from_file({locations.shown(output)!r})", **job.openers}


def _asset(address: str, output: str) -> dict[str, Any]:
    href = address if locations.is_url(address) else f"./{locations.relative_to(output, [address])[0]}"
    known = [about for ending, about in _ASSETS.items() if address.rstrip("/").lower().endswith(ending)]
    return {"href": href, **({"type": known[0][0]} if known else {}), "roles": ["data", *[role for _, role in known]]}


def _about(attrs: Attrs) -> dict[str, str]:
    unit = "" if times.is_time(attrs) else text(attrs, "units")
    return {key: value for key, value in (("description", text(attrs, "long_name")), ("unit", unit)) if value}


def _present(values: Array) -> Array:
    return values[np.isfinite(values) & (values != times.NOT_A_TIME)] if values.dtype.kind in "iuf" else values


def _dates(values: Array, attrs: Attrs) -> list[str]:
    """The first and last. A day that only a model's calendar has becomes the month's last."""
    if values.dtype.kind not in "iuf" or not (values := _present(values)).size:
        return []
    dates = []
    for value in (values.min(), values.max()):
        found = _DATE.fullmatch(times.format_time(value.item(), attrs["units"], times.calendar_of(attrs)))
        if not found or not int(found[1]):
            return []
        day = min(int(found[3]), calendar.monthrange(int(found[1]), int(found[2]))[1])
        dates.append(f"{found[1]}-{found[2]}-{day:02}{found[4] or 'T00:00:00'}Z")
    return dates


def _period(job: Job, coordinates: dict[str, Array]) -> dict[str, Any]:
    attrs = {path: job.dataset.variables[path].attrs for path in coordinates}
    dates = [date for path, v in coordinates.items() if times.is_time(attrs[path]) for date in _dates(v, attrs[path])]
    if not dates:
        job.warnings.append("STAC needs a time and the data has none, so the item has that of the newest file")
        newest = max([source.stamp.modified for source in job.addresses.sources], default=0) // 10**9
        dates = [f"{datetime.fromtimestamp(newest, UTC):%Y-%m-%dT%H:%M:%S}Z"]
    first, last = min(dates, key=datetime.fromisoformat), max(dates, key=datetime.fromisoformat)
    return {"datetime": first} if first == last else {"datetime": None, "start_datetime": first, "end_datetime": last}


def _dimensions(dataset: Dataset, coordinates: dict[str, Array], crs: Any) -> dict[str, Any]:
    dimensions, axes = {}, axes_of(dataset)
    for dim, size in dataset.sizes().items():
        axis, attrs = axes.get(dim, ""), dataset.variables[dim].attrs if dim in axes else {}
        values = _present(coordinates[dim]) if dim in axes else np.empty(0)
        spec: dict[str, Any] = {"type": "other", "extent": [0, max(size - 1, 0)]}
        if axis == "t" and (dates := _dates(values, attrs)):
            spec = {"type": "temporal", "extent": dates}
        elif values.size and values.dtype.kind in "iuf":
            steps = np.diff(values.astype(float))
            is_regular = steps.size and np.allclose(steps, steps.mean(), rtol=1e-3)
            spec = {"type": "other", "extent": [values.min().item(), values.max().item()]}
            spec["step"] = abs(float(steps.mean())) if is_regular else None
            if axis in ("x", "y", "z"):
                spec |= {"type": "spatial", "axis": axis}
            if axis in ("x", "y") and crs:
                spec["reference_system"] = crs.to_epsg(100) or crs.to_wkt()
        elif values.size:
            spec = {"type": "other", "values": list(map(str, values.tolist()))}
        dimensions[paths.shown(dim)] = spec | _about(attrs)
    return dimensions
