"""`x`, `y` and `spatial_ref`, alike for every format that places a grid on the Earth."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout

Held = dict[str, tuple[Header, Array]]

_MAX_PIXELS = 1 << 26
_DEGREES = {"x": ("longitude", "degrees_east"), "y": ("latitude", "degrees_north")}


class Crs(NamedTuple):
    wkt: str
    units: str


def crs_of(image: Any) -> Crs | None:
    """Of an image that rasterio has open."""
    return Crs(image.crs.to_wkt(), image.crs.units_factor[0]) if image.crs else None


@lru_cache(64)
def wkt_of(definition: str) -> str:
    """From PROJ's words or an EPSG code."""
    import rasterio

    with rasterio.Env():  # or GDAL prints its errors
        return str(rasterio.CRS.from_string(definition).to_wkt())


def placed_variables(transform: tuple[float, ...], shape: tuple[int, ...], crs: Crs | None) -> Held:
    """The coordinates of an image with a transform in GDAL's order."""
    x0, dx, skew_x, y0, skew_y, dy = transform
    wkt, units = crs or ("", "")
    if not np.isfinite(transform).all() or dx * dy == skew_x * skew_y:
        raise FormatError("damaged: its georeferencing gives pixels no size")
    if skew_x or skew_y:  # x and y then vary along both axes, so only the transform can say where pixels are
        return {"/spatial_ref": spatial_ref(wkt, " ".join(map(repr, transform)))}
    held = {"/y": pixel_centres("/y", y0, dy, shape[0], units), "/x": pixel_centres("/x", x0, dx, shape[1], units)}
    return {**held, "/spatial_ref": spatial_ref(wkt)}


@lru_cache(1024)
def pixel_centres(path: str, edge: float, step: float, count: int, units: str) -> tuple[Header, Array]:
    if count > _MAX_PIXELS:
        raise FormatError(f"damaged: it claims {count:,} pixels along {paths.leaf(path)}")
    values = edge + step * (np.arange(count) + 0.5)
    values.flags.writeable = False
    return _axis_header(path, step, count, units), values


@lru_cache(256)
def _axis_header(path: str, step: float, count: int, units: str) -> Header:
    attrs = {**axis_attrs(paths.leaf(path), units), "resolution": np.float64(step)}
    return Header((path,), (count,), Layout(np.dtype(np.float64)), attrs)


def axis_attrs(name: str, units: str) -> Attrs:
    """Of `x` or `y`, in the units of a CRS as PROJ names them, or in none."""
    attrs = {"axis": name.upper()}
    if units.lower() == "degree":
        attrs["standard_name"], attrs["units"] = _DEGREES[name]
    elif units:
        attrs["standard_name"], attrs["units"] = f"projection_{name}_coordinate", units.replace("metre", "m")
    return attrs


@lru_cache(256)
def spatial_ref(wkt: str, rotated: str = "") -> tuple[Header, Array]:
    attrs = {"crs_wkt": wkt, "spatial_ref": wkt} if wkt else {}
    values = np.zeros((), np.int32)
    return Header((), (), Layout(values.dtype), attrs | ({"GeoTransform": rotated} if rotated else {})), values
