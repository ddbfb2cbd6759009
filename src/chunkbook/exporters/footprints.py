"""The box of longitudes and latitudes that a dataset covers, as GeoJSON."""

from typing import Any

import numpy as np

from chunkbook.cf.roles import is_geographic
from chunkbook.exporters.geography import axis_of
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset

Box = tuple[float, float, float, float]
"""West, south, east, north. West is the greater where it crosses the antimeridian."""


def footprint(dataset: Dataset, coordinates: dict[str, Array], gridded: str | None, crs: Any) -> dict[str, Any]:
    """`gridded` is a variable in `crs`."""
    box = (gridded and _projected(dataset, coordinates, gridded, crs)) or _geographic(dataset, coordinates)
    if not box:
        return {"geometry": None}
    west, south, east, north = box
    spans = [(west, east)] if west <= east else [(west, 180.0), (-180.0, east)]
    rings = [[[[w, south], [e, south], [e, north], [w, north], [w, south]]] for w, e in spans]
    kind, shape = ("Polygon", rings[0]) if len(rings) == 1 else ("MultiPolygon", rings)
    return {"geometry": {"type": kind, "coordinates": shape}, "bbox": list(box)}


def _along(dataset: Dataset, coordinates: dict[str, Array], axis: str, among: Any) -> tuple[Array, float] | None:
    """A coordinate's values, and half a cell if it is a dimension's."""
    for path, values in coordinates.items():
        variable = dataset.variables[path]
        is_wanted = path in among and axis_of(variable.attrs) == axis and values.dtype.kind in "iuf"
        if is_wanted and (values := np.unique(values[np.isfinite(values)]).astype(float)).size:
            is_grid = variable.dims == (path,) and values.size > 1
            return values, float(np.median(np.diff(values))) / 2 if is_grid else 0.0
    return None


def _projected(dataset: Dataset, coordinates: dict[str, Array], gridded: str, crs: Any) -> Box | None:
    import pyproj

    x, y = (_along(dataset, coordinates, axis, dataset.variables[gridded].dims) for axis in "xy")
    if not (x and y) or (crs.is_geographic and not crs.is_derived):
        return None
    edges = x[0][0] - x[1], y[0][0] - y[1], x[0][-1] + x[1], y[0][-1] + y[1]
    try:
        box = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform_bounds(*edges, densify_pts=101)
    except pyproj.exceptions.ProjError:  # it is not on Earth
        return None
    return box if np.isfinite(box).all() else None


def _geographic(dataset: Dataset, coordinates: dict[str, Array]) -> Box | None:
    among = [path for path in coordinates if is_geographic(dataset.variables[path].attrs)]
    x, y = (_along(dataset, coordinates, axis, among) for axis in "xy")
    if not (x and y):
        return None
    south, north = max(y[0][0] - y[1], -90), min(y[0][-1] + y[1], 90)
    # The data lies opposite the widest gap between its longitudes.
    around = np.unique(x[0] % 360)
    gaps = np.diff(around, append=around[0] + 360)
    if gaps.max() <= max(2.02 * x[1], 1.0 if not x[1] else 0.0):
        return -180.0, float(south), 180.0, float(north)
    west, east = around[(gaps.argmax() + 1) % len(around)] - x[1], around[gaps.argmax()] + x[1]
    return float((west + 180) % 360 - 180), float(south), float(180 - (180 - east) % 360), float(north)
