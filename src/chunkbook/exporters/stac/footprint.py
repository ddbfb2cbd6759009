"""The box of longitudes and latitudes that a dataset covers, as GeoJSON."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.roles import is_geographic
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.zarr_view.axes import axis_of

_CELL_TOLERANCE = 1.01
_GLOBAL_GAP_DEGREES = 1.0
"""Scattered points go all round the Earth if no gap between their longitudes is wider than this."""


class _LonLatBox(NamedTuple):
    """West is the greater where the box crosses the antimeridian."""

    west: float
    south: float
    east: float
    north: float


class _AxisValues(NamedTuple):
    """A coordinate's distinct values in rising order, and half its usual step, or 0 if it is no grid's."""

    values: Array
    half_cell: float

    @property
    def low(self) -> float:
        return float(self.values[0] - self.half_cell)

    @property
    def high(self) -> float:
        return float(self.values[-1] + self.half_cell)


def footprint(dataset: Dataset, coordinates: Mapping[str, Array], gridded: str | None, crs: Any) -> dict[str, Any]:
    """Return an item's `geometry` and `bbox`. If nothing says where the data lies, the geometry is None.

    Args:
        dataset: The dataset.
        coordinates: The values of its coordinates, by path.
        gridded: The path of a variable that has a CRS, or None.
        crs: That CRS.
    """
    box = _from_projected(dataset, coordinates, gridded, crs) if gridded else None
    if box is None:
        box = _from_geographic(dataset, coordinates)
    if box is None:
        return {"geometry": None}
    if box.west <= box.east:
        geometry = {"type": "Polygon", "coordinates": _polygon(box)}
    else:
        halves = [_polygon(box._replace(east=180.0)), _polygon(box._replace(west=-180.0))]
        geometry = {"type": "MultiPolygon", "coordinates": halves}
    return {"geometry": geometry, "bbox": list(box)}


def _polygon(box: _LonLatBox) -> list[Any]:
    west, south, east, north = box
    return [[[west, south], [east, south], [east, north], [west, north], [west, south]]]


def _along(dataset: Dataset, coordinates: Mapping[str, Array], axis: str, among: Container[str]) -> _AxisValues | None:
    """Return the values of the first of these coordinates that is for this axis and has any."""
    for path, values in coordinates.items():
        variable = dataset.variables[path]
        if path not in among or axis_of(variable.attrs) != axis or values.dtype.kind not in "iuf":
            continue
        distinct = np.unique(values[np.isfinite(values)]).astype(float)
        if distinct.size > 1 and variable.dims == (path,):
            return _AxisValues(distinct, float(np.median(np.diff(distinct))) / 2)
        if distinct.size:
            return _AxisValues(distinct, 0.0)
    return None


def _from_projected(dataset: Dataset, coordinates: Mapping[str, Array], gridded: str, crs: Any) -> _LonLatBox | None:
    dims = dataset.variables[gridded].dims
    x = _along(dataset, coordinates, "x", dims)
    y = _along(dataset, coordinates, "y", dims)
    if x is None or y is None or crs.is_lon_lat:
        return None
    bounds = crs.lon_lat_bounds(x.low, y.low, x.high, y.high)
    return _LonLatBox(*bounds) if bounds else None


def _from_geographic(dataset: Dataset, coordinates: Mapping[str, Array]) -> _LonLatBox | None:
    geographic = [path for path in coordinates if is_geographic(dataset.variables[path].attrs)]
    lon = _along(dataset, coordinates, "x", geographic)
    lat = _along(dataset, coordinates, "y", geographic)
    if lon is None or lat is None:
        return None
    south = max(lat.low, -90.0)
    north = min(lat.high, 90.0)
    # The data lies opposite the widest gap between its longitudes.
    around = np.unique(lon.values % 360)
    gaps = np.diff(around, append=around[0] + 360)
    widest = int(gaps.argmax())
    no_gap = 2 * lon.half_cell * _CELL_TOLERANCE if lon.half_cell else _GLOBAL_GAP_DEGREES
    if gaps[widest] <= no_gap:
        return _LonLatBox(-180.0, south, 180.0, north)
    west = around[(widest + 1) % len(around)] - lon.half_cell
    east = around[widest] + lon.half_cell
    # On the antimeridian itself, a western edge is -180 and an eastern one 180.
    return _LonLatBox(float((west + 180) % 360 - 180), south, float(180 - (180 - east) % 360), north)
