"""A GRIB grid as dimensions, coordinates and a CRS."""

import zlib
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

import numpy as np

from chunkbook.codecs.eccodes import (
    GRIB1_FLAGS_OCTET,
    GRID_DEFINITION,
    IDENTIFICATION,
    PRODUCT_DEFINITION,
    GribKeys,
    blank_grib1,
    blank_grib2,
    open_message,
)
from chunkbook.errors import FormatError
from chunkbook.formats.georeference import axis_attrs
from chunkbook.formats.grib import projections
from chunkbook.formats.grib.messages import RawField, grib1_coefficient_span
from chunkbook.model.attrs import Array, Attrs

LATITUDE_ATTRS = {"units": "degrees_north", "standard_name": "latitude", "long_name": "latitude"}
LONGITUDE_ATTRS = {"units": "degrees_east", "standard_name": "longitude", "long_name": "longitude"}

_MAX_POINTS = 1 << 30
_MAX_AXIS_LENGTH = 1 << 20
_MAX_PARALLELS = 8000
_MAX_POINTS_TO_TRY = 1 << 21
"""ecCodes is trusted to place a larger grid, since trying it would slow indexing down."""

_REGULAR_TYPES = ("regular_ll", "regular_gg")
_ROTATED_TYPES = ("rotated_ll", "rotated_gg")
_REDUCED_TYPES = ("reduced_ll", "reduced_gg")
_CORNER_KEYS = (
    "latitudeOfFirstGridPointInDegrees",
    "longitudeOfFirstGridPointInDegrees",
    "latitudeOfLastGridPointInDegrees",
    "longitudeOfLastGridPointInDegrees",
)
_ROTATION_KEYS = ("latitudeOfSouthernPoleInDegrees", "longitudeOfSouthernPoleInDegrees", "angleOfRotationInDegrees")

# The bits of the scanning mode
_SCANS_WESTWARD = 0x80
_SCANS_NORTHWARD = 0x40
_ROWS_ALTERNATE = 0x10
_STAGGERED_ROWS = 0x0F

# ecCodes reads a grid only as part of a message. These stand in for the sections that do not matter to it.
_ANY_IDENTIFICATION = b"\0\0\0\x15\1\0\7\0\0\2\0\1\x07\xd0\1\1\0\0\0\0\1"
_ANY_GRIB2_PRODUCT = b"\0\0\0\x22\4" + bytes(12) + b"\1\0\0\0\0\1" + bytes(5) + b"\xff" * 6
_ANY_GRIB1_PRODUCT = b"\0\0\x1c\1\0\0\0\0\1\1\0\0\1\1\1\0\0\1" + bytes(6) + b"\x15\0\0\0"
_GRIB1_CENTRE_OCTET = 4
_GRIB1_GRID_NUMBER_OCTET = 6


@dataclass(frozen=True, slots=True)
class GribGrid:
    """The points of a field. Two grids are equal if their names are."""

    name: str
    """Its type and a checksum of its points, as in 'regular_ll_8c41d2e7'."""
    grid_type: str = field(compare=False)
    dims: tuple[str, ...] = field(compare=False)
    shape: tuple[int, ...] = field(compare=False)
    axes: dict[str, tuple[Attrs, Array]] = field(compare=False)
    """The attributes and values of each dimension's coordinate. Empty if the points are a plain list."""
    crs: str = field(compare=False)
    """As WKT, or empty if it is not known."""
    has_positions: bool = field(compare=False)
    """Whether each point's latitude and longitude are further coordinates, which ecCodes works out on reading."""

    @property
    def is_comparable(self) -> bool:
        """Whether a join can see from the coordinates alone that another grid of this shape is a different one."""
        return bool(self.crs) or self.has_positions or self.grid_type == "sh"


def read_grid(raw: RawField) -> GribGrid:
    """Return the grid of a field. Raises FormatError if it is impossible, or its points cannot be placed."""
    if raw.edition == 2:
        return _grib2_grid(raw.grid)
    return _grib1_grid(
        raw.grid,
        raw.product[_GRIB1_CENTRE_OCTET],
        raw.product[_GRIB1_GRID_NUMBER_OCTET],
        raw.product[GRIB1_FLAGS_OCTET],
    )


@lru_cache(64)
def _grib2_grid(section: bytes) -> GribGrid:
    sections = {IDENTIFICATION: _ANY_IDENTIFICATION, GRID_DEFINITION: section, PRODUCT_DEFINITION: _ANY_GRIB2_PRODUCT}
    return _grid_of_message(blank_grib2(0, sections), definition=section)


@lru_cache(64)
def _grib1_grid(section: bytes, centre: int, grid_number: int, flags: int) -> GribGrid:
    """A GRIB 1 message without a grid section names one of its centre's grids by number."""
    product = bytearray(_ANY_GRIB1_PRODUCT)
    product[_GRIB1_CENTRE_OCTET] = centre
    product[_GRIB1_GRID_NUMBER_OCTET] = grid_number
    product[GRIB1_FLAGS_OCTET] = flags

    # The first five octets and the coefficients of model levels say nothing of the points.
    start, end = grib1_coefficient_span(section)
    definition = (section[:start] + section[end:])[5:] if section else bytes([grid_number])
    return _grid_of_message(blank_grib1(bytes(product), section), definition)


def _grid_of_message(message: bytes, definition: bytes) -> GribGrid:
    """`definition` is the bytes that define the grid, from which one without rows and columns gets its name."""
    with open_message(message) as keys:
        grid_type = keys.text("gridType", "unknown")
        if grid_type.endswith("_gg"):
            _check_gaussian(keys)
        points = _point_count(keys, grid_type)
        is_known_type = grid_type in (*_REGULAR_TYPES, *_ROTATED_TYPES, *projections.PROJECTED_TYPES)
        if is_known_type and keys.has_value("Ni") and keys.has_value("Nj"):
            return _rectangular_grid(keys, grid_type, points)
        return _list_of_points(keys, grid_type, points, definition)


def _point_count(keys: GribKeys, grid_type: str) -> int:
    if grid_type.endswith("sh") and keys.integer("edition") == 1:  # spherical harmonics
        truncation = keys.integer("J")
        points = (truncation + 1) * (truncation + 2)
    else:
        points = keys.integer("numberOfPoints")
    if not 0 < points <= _MAX_POINTS:
        raise FormatError(f"damaged: a GRIB grid claims {points:,} points")
    return points


def _list_of_points(keys: GribKeys, grid_type: str, points: int, definition: bytes) -> GribGrid:
    """Return a grid that has no rows and columns, such as a reduced or a spectral one."""
    if grid_type == "reduced_gg":
        # The two editions describe it with other bytes and another precision, and it should get the same name.
        corners = [round(keys.real(key), 2) for key in _CORNER_KEYS[:3]]
        definition = repr((points, corners)).encode() + keys.array("pl").tobytes()
    elif grid_type == "unstructured_grid" and "uuidOfHGrid" in keys:
        identifiers = [keys.text(key) for key in ("numberOfGridUsed", "numberOfGridInReference", "uuidOfHGrid")]
        definition = repr((points, identifiers)).encode()
    return GribGrid(
        name=f"{grid_type}_{zlib.crc32(definition):08x}",
        grid_type=grid_type,
        dims=("values",),
        shape=(points,),
        axes={},
        crs=projections.geographic_crs() if grid_type in _REDUCED_TYPES else "",
        has_positions=_can_be_placed(keys, grid_type, points),
    )


def _can_be_placed(keys: GribKeys, grid_type: str, points: int) -> bool:
    """There are grids whose values ecCodes reads, but whose latitudes and longitudes it does not know."""
    if "latitudes" not in keys or grid_type == "unstructured_grid":
        return False
    if points > _MAX_POINTS_TO_TRY:
        return True
    try:
        return len(keys.array("latitudes")) == points
    except keys.error:
        return False


def _rectangular_grid(keys: GribKeys, grid_type: str, points: int) -> GribGrid:
    shape = (keys.integer("Nj"), keys.integer("Ni"))
    if prod(shape) != points or max(shape) > _MAX_AXIS_LENGTH:
        raise FormatError(f"damaged: a GRIB grid of {shape[0]:,} by {shape[1]:,} claims {points:,} points")
    scanning_mode = keys.integer("scanningMode")
    if scanning_mode & _STAGGERED_ROWS and keys.integer("edition") == 2:
        raise FormatError("a GRIB grid has staggered rows, which ecCodes does not place")

    if grid_type in projections.PROJECTED_TYPES:
        crs, y, x = projections.projected_axes(keys, grid_type, shape)
        axes = {"y": (axis_attrs("y", "metre"), y), "x": (axis_attrs("x", "metre"), x)}
        # ecCodes places the points of a projection as if they always ran east, and then north. Rows that
        # alternate do so too, once they have been put straight.
        has_positions = scanning_mode & ~_ROWS_ALTERNATE == _SCANS_NORTHWARD
    else:
        y = _latitudes(keys, grid_type, shape[0])
        x = _longitudes(keys, shape[1])
        if grid_type in _ROTATED_TYPES:
            crs = projections.rotated_crs(keys)
            axes = {"y": (_rotated_attrs("Y", "grid_latitude"), y), "x": (_rotated_attrs("X", "grid_longitude"), x)}
            has_positions = not scanning_mode & ~(_SCANS_WESTWARD | _SCANS_NORTHWARD)
        else:
            crs = projections.geographic_crs()
            axes = {"latitude": (LATITUDE_ATTRS, y), "longitude": (LONGITUDE_ATTRS, x)}
            has_positions = False

    y.flags.writeable = False  # many files share these arrays
    x.flags.writeable = False
    placing = crs or repr([keys.real(key) for key in _ROTATION_KEYS])
    checksum = zlib.crc32(y.tobytes() + x.tobytes() + repr((shape, placing, has_positions)).encode())
    return GribGrid(
        name=f"{grid_type}_{checksum:08x}",
        grid_type=grid_type,
        dims=tuple(axes),
        shape=shape,
        axes=axes,
        crs=crs,
        has_positions=has_positions,
    )


def _rotated_attrs(axis: str, standard_name: str) -> Attrs:
    return {"axis": axis, "standard_name": standard_name, "units": "degrees"}


def _check_gaussian(keys: GribKeys) -> None:
    """Refuse what would take ecCodes hours, or make it end the process."""
    parallels = keys.integer("N")
    if not 0 < parallels <= _MAX_PARALLELS:
        raise FormatError(f"damaged: a Gaussian grid claims {parallels:,} parallels")
    if "pl" in keys and (keys.array("pl") == 1).any():
        raise FormatError("damaged: a Gaussian grid has a row of one point")
    if any(abs(keys.real(key)) > 720 for key in _CORNER_KEYS):
        raise FormatError("damaged: a Gaussian grid has a corner that is nowhere on Earth")


def _latitudes(keys: GribKeys, grid_type: str, count: int) -> Array:
    first = keys.real("latitudeOfFirstGridPointInDegrees")
    last = keys.real("latitudeOfLastGridPointInDegrees")
    scans_northward = bool(keys.integer("jScansPositively"))
    if count > 1 and (first == last or (last > first) != scans_northward):
        raise FormatError(f"a GRIB grid runs from latitude {first:g} to {last:g}, against its scanning mode")
    if grid_type.endswith("_gg"):
        return _gaussian_latitudes(keys, first, last, count)

    latitudes = np.linspace(first, last, count)
    if count > 1 and keys.has_value("jDirectionIncrement"):
        # ecCodes adds up the stated increment. That is followed unless its rounding would shift rows.
        step = np.copysign(keys.real("jDirectionIncrementInDegrees"), last - first)
        if abs(first + step * (count - 1) - last) < 0.01 * abs(step):
            latitudes[:-1] = np.round(first + step * np.arange(count - 1), 10)
    return latitudes


def _gaussian_latitudes(keys: GribKeys, first: float, last: float, count: int) -> Array:
    """Return the exact latitudes of the rows between two rounded ones."""
    parallels = keys.integer("N")
    whole_globe = np.array(keys.gaussian_latitudes(parallels))
    if last > first:
        whole_globe = whole_globe[::-1]
    first_row = np.abs(whole_globe - first).argmin()
    latitudes = whole_globe[first_row : first_row + count]
    half_a_row = 45 / parallels
    if len(latitudes) < count or abs(latitudes[-1] - last) > half_a_row:
        raise FormatError(f"damaged: a Gaussian grid does not have {count:,} rows from {first:g} to {last:g}")
    return latitudes


def _longitudes(keys: GribKeys, count: int) -> Array:
    """Return longitudes that rise or fall steadily, also where the grid crosses the meridian of 0 or 360."""
    first = keys.real("longitudeOfFirstGridPointInDegrees")
    last = keys.real("longitudeOfLastGridPointInDegrees")
    if count == 1:
        return np.array([first])
    if keys.integer("iScansNegatively"):
        if last >= first:
            last -= 360
        return np.round(np.linspace(first, last, count), 10)

    if last <= first:
        last += 360
    longitudes = np.linspace(first, last, count)
    if longitudes[-2] > 360:  # as in ecCodes, 350 to 370 becomes -10 to 10
        longitudes -= 360
    return np.round(longitudes, 10)
