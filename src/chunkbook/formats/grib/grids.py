"""A GRIB grid as dimensions, coordinates and a CRS."""

import zlib
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.codecs.eccodes import Keys, blank_grib1, blank_grib2, opened
from chunkbook.errors import FormatError
from chunkbook.formats.georeference import axis_attrs
from chunkbook.formats.grib import projections
from chunkbook.formats.grib.messages import Field
from chunkbook.model.attrs import Array, Attrs

LATITUDE = {"units": "degrees_north", "standard_name": "latitude", "long_name": "latitude"}
LONGITUDE = {"units": "degrees_east", "standard_name": "longitude", "long_name": "longitude"}

_MAX_POINTS, _MAX_AXIS_LENGTH, _MAX_PARALLELS, _TRIED_POINTS = 1 << 30, 1 << 20, 8000, 1 << 21
_ANGULAR = ("regular_ll", "regular_gg", "rotated_ll", "rotated_gg")
_CORNERS = ("latitudeOfFirst", "longitudeOfFirst", "latitudeOfLast", "longitudeOfLast")
_EAST_THEN_NORTH, _DIRECTIONS, _STAGGERED = 0x40, 0xC0, 0x0F
_SOME_IDENTIFICATION = b"\0\0\0\x15\1\0\7\0\0\2\0\1\x07\xd0\1\1\0\0\0\0\1"
_SOME_PRODUCT = b"\0\0\0\x22\4" + bytes(12) + b"\1\0\0\0\0\1" + bytes(5) + b"\xff" * 6


class Grid(NamedTuple):
    name: str
    """The same for the same points."""
    kind: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    axes: dict[str, tuple[Attrs, Array]]
    crs: str
    has_positions: bool
    """Whether ecCodes is to be asked for each point's latitude and longitude."""

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self.name == other.name


def read_grid(field: Field) -> Grid:
    if field.edition == 2:
        return _grib2_grid(field.grid)
    return _grib1_grid(field.product[4], field.product[6:8], field.grid)


@lru_cache(64)
def _grib2_grid(section: bytes) -> Grid:
    return _grid(blank_grib2(0, {1: _SOME_IDENTIFICATION, 3: section, 4: _SOME_PRODUCT}), section)


@lru_cache(64)
def _grib1_grid(centre: int, number_and_flags: bytes, section: bytes) -> Grid:
    product = b"\0\0\x1c\1" + bytes([centre, 0]) + number_and_flags + b"\1\1\0\0\1\1\1\0\0\1" + bytes(6) + b"\x15\0\0\0"
    # The section also lists the coefficients of model levels, which are no part of the grid.
    vertical = (section[4] - 1, section[4] - 1 + 4 * section[3]) if section and section[3] else (len(section),) * 2
    definition = section[5 : vertical[0]] + section[vertical[1] :]
    return _grid(blank_grib1(product, section), definition or number_and_flags[:1])


def _grid(message: bytes, definition: bytes) -> Grid:
    with opened(message) as keys:
        kind = keys.text("gridType", "unknown")
        if kind.endswith("_gg"):
            _check_gaussian(keys)
        is_spectral = kind.endswith("sh") and keys.integer("edition") == 1
        points = (keys.integer("J") + 1) * (keys.integer("J") + 2) if is_spectral else keys.integer("numberOfPoints")
        if not 0 < points <= _MAX_POINTS:
            raise FormatError(f"damaged: a GRIB grid claims {points:,} points")
        if kind not in (*_ANGULAR, *projections.KINDS) or not (keys.has_value("Ni") and keys.has_value("Nj")):
            crs = projections.geographic() if kind in ("reduced_gg", "reduced_ll") else ""
            if kind == "reduced_gg":  # which either edition may describe
                corners = [round(keys.real(f"{key}GridPointInDegrees"), 2) for key in _CORNERS[:3]]
                definition = repr((points, corners)).encode() + keys.array("pl").tobytes()
            name = f"{kind}_{zlib.crc32(definition):08x}"
            return Grid(name, kind, ("values",), (points,), {}, crs, _has_positions(keys, kind, points))
        shape, scanning = (keys.integer("Nj"), keys.integer("Ni")), keys.integer("scanningMode")
        if prod(shape) != points or max(shape) > _MAX_AXIS_LENGTH:
            raise FormatError(f"damaged: a GRIB grid of {shape[0]:,} by {shape[1]:,} claims {points:,} points")
        if scanning & _STAGGERED and keys.integer("edition") == 2:
            raise FormatError("a GRIB grid has staggered rows, which ecCodes does not place")
        if kind in _ANGULAR:
            y, x = _latitudes(keys, kind, shape[0]), _longitudes(keys, shape[1])
            crs = projections.rotated(keys) if kind.startswith("rotated") else projections.geographic()
        else:
            crs, y, x = projections.projected(keys, kind, shape)
    axes = _axes(kind, y, x)
    # ecCodes places the points of a projection as if they always ran east, then north.
    has_positions = not scanning & ~_DIRECTIONS if kind in _ANGULAR else scanning == _EAST_THEN_NORTH
    has_positions &= "x" in axes
    digest = zlib.crc32(y.tobytes() + x.tobytes() + repr((shape, crs, has_positions)).encode())
    return Grid(f"{kind}_{digest:08x}", kind, tuple(axes), shape, axes, crs, has_positions)


def _axes(kind: str, y: Array, x: Array) -> dict[str, tuple[Attrs, Array]]:
    y.flags.writeable = x.flags.writeable = False
    if kind.startswith("regular"):
        return {"latitude": (LATITUDE, y), "longitude": (LONGITUDE, x)}
    if kind not in _ANGULAR:
        return {"y": (axis_attrs("y", "metre"), y), "x": (axis_attrs("x", "metre"), x)}
    return {
        name: ({"axis": name.upper(), "standard_name": f"grid_{angle}", "units": "degrees"}, values)
        for name, angle, values in (("y", "latitude", y), ("x", "longitude", x))
    }


def _has_positions(keys: Keys, kind: str, points: int) -> bool:
    if "latitudes" not in keys or kind == "unstructured_grid":
        return False
    try:
        return points > _TRIED_POINTS or len(keys.array("latitudes")) == points
    except keys.error:  # there are grids whose values it reads but cannot place
        return False


def _check_gaussian(keys: Keys) -> None:
    """For what would take ecCodes hours, or make it end the process."""
    if not 0 < (parallels := keys.integer("N")) <= _MAX_PARALLELS:
        raise FormatError(f"damaged: a Gaussian grid claims {parallels:,} parallels")
    if "pl" in keys and (keys.array("pl") == 1).any():
        raise FormatError("damaged: a Gaussian grid has a row of one point")
    if any(abs(keys.real(f"{key}GridPointInDegrees")) > 720 for key in _CORNERS):
        raise FormatError("damaged: a Gaussian grid has a corner that is nowhere on Earth")


def _latitudes(keys: Keys, kind: str, count: int) -> Array:
    first, last = (keys.real(f"latitudeOf{end}GridPointInDegrees") for end in ("First", "Last"))
    if count > 1 and (first == last or (last > first) != bool(keys.integer("jScansPositively"))):
        raise FormatError(f"a GRIB grid runs from latitude {first:g} to {last:g}, against its scanning mode")
    if kind.endswith("_gg"):
        rows = np.array(keys.gaussian_latitudes(keys.integer("N")))[:: -1 if last > first else 1]
        rows = rows[np.abs(rows - first).argmin() :][:count]
        if len(rows) < count or abs(rows[-1] - last) > 45 / keys.integer("N"):
            raise FormatError(f"damaged: a Gaussian grid does not have {count:,} rows from {first:g} to {last:g}")
        return rows
    rows = np.linspace(first, last, count)
    if count > 1 and keys.has_value("jDirectionIncrement"):
        # ecCodes adds up the stated increment. That is followed unless its rounding would shift rows.
        step = np.copysign(keys.real("jDirectionIncrementInDegrees"), last - first)
        if abs(first + step * (count - 1) - last) < 0.01 * abs(step):
            rows[:-1] = np.round(first + step * np.arange(count - 1), 10)
    return rows


def _longitudes(keys: Keys, count: int) -> Array:
    first, last = (keys.real(f"longitudeOf{end}GridPointInDegrees") for end in ("First", "Last"))
    if count == 1:
        return np.array([first])
    if keys.integer("iScansNegatively"):
        return np.round(np.linspace(first, last - 360 * (last >= first), count), 10)
    columns = np.linspace(first, last + 360 * (last <= first), count)
    return np.round(columns - 360 * (columns[-2] > 360), 10)
