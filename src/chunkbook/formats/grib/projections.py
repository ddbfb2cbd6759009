"""The coordinate reference system of a GRIB grid, as WKT, and the x and y of a projected one."""

import numpy as np

from chunkbook.codecs.eccodes import GribKeys
from chunkbook.errors import FormatError
from chunkbook.formats.georeference import wkt_of
from chunkbook.model.attrs import Array

PROJECTED_TYPES = ("lambert", "albers", "polar_stereographic", "mercator", "lambert_azimuthal_equal_area")
"""ecCodes' names of the projections that are read."""

_SOUTH_POLE_FLAG = 0x80
_USUAL_RADIUS = 6371229.0


def geographic_crs() -> str:
    """Return the CRS of plain latitudes and longitudes.

    As in ecCodes, the stated size of the Earth is ignored. It moves no point, and one centre's two editions differ
    in it.
    """
    return wkt_of("EPSG:4326")


def rotated_crs(keys: GribKeys) -> str:
    """Return the CRS of a grid with a displaced pole, or '' if it is also turned about that pole."""
    if keys.real("angleOfRotationInDegrees"):  # libraries disagree on what this angle turns
        return ""
    latitude = keys.real("latitudeOfSouthernPoleInDegrees")
    longitude = keys.real("longitudeOfSouthernPoleInDegrees")
    earth = _earth_shape(keys) or f"+R={_USUAL_RADIUS}"  # which moves no latitude or longitude
    return wkt_of(f"+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p={-latitude} +lon_0={longitude} {earth}")


def projected_axes(keys: GribKeys, grid_type: str, shape: tuple[int, int]) -> tuple[str, Array, Array]:
    """Return the CRS of a projected grid, and the y of its rows and x of its columns in metres."""
    earth = _earth_shape(keys)
    if not earth:
        raise FormatError("a projected GRIB grid does not give the size of the Earth")
    crs = wkt_of(f"{_projection(keys, grid_type)} {earth} +units=m")
    first_x, first_y = _project_corner(keys, "First", earth, crs)
    dx, dy = _grid_spacing(keys, grid_type)
    if not (np.isfinite([first_x, first_y]).all() and dx and dy):
        raise FormatError("damaged: a GRIB grid has no place in its projection")
    row_count, column_count = shape
    y = first_y + dy * np.arange(row_count)
    x = first_x + dx * np.arange(column_count)

    if grid_type == "mercator" and _may_lie_at_an_angle(keys):
        last_x, last_y = _project_corner(keys, "Last", earth, crs)
        if not (abs(last_x - x[-1]) < abs(dx) / 2 and abs(last_y - y[-1]) < abs(dy) / 2):
            raise FormatError("a Mercator grid lies at an angle to the equator, which ecCodes does not place")
    return crs, y, x


def _may_lie_at_an_angle(keys: GribKeys) -> bool:
    """The orientation of a Mercator grid is its angle to the equator, up to 90 degrees, and ecCodes ignores it.

    NDFD puts a meridian there. One within that range is told from an angle by where the grid's last point lies.
    """
    return keys.has_value("orientationOfTheGrid") and 0 < abs(keys.real("orientationOfTheGridInDegrees")) <= 90


def _project_corner(keys: GribKeys, corner: str, earth: str, crs: str) -> tuple[float, float]:
    """Return the x and y of the grid's 'First' or 'Last' point."""
    from rasterio.warp import transform

    longitude = keys.real(f"longitudeOf{corner}GridPointInDegrees")
    latitude = keys.real(f"latitudeOf{corner}GridPointInDegrees")
    try:
        (x,), (y,) = transform(wkt_of(f"+proj=longlat {earth}"), crs, [longitude], [latitude])
    except Exception as error:  # rasterio does not export the classes of GDAL's errors
        raise FormatError(f"damaged: a GRIB grid starts outside its projection ({error})") from error
    return x, y


def _grid_spacing(keys: GribKeys, grid_type: str) -> tuple[float, float]:
    """Return the step in x from one column to the next, and in y from one row to the next. Either may be negative."""
    if grid_type == "lambert_azimuthal_equal_area":
        dx = keys.real("xDirectionGridLengthInMillimetres") / 1000
        dy = keys.real("yDirectionGridLengthInMillimetres") / 1000
    elif grid_type == "mercator":
        dx = keys.real("DiInMetres")
        dy = keys.real("DjInMetres")
    else:
        dx = keys.real("DxInMetres")
        dy = keys.real("DyInMetres")
    if keys.integer("iScansNegatively"):
        dx = -dx
    if not keys.integer("jScansPositively"):
        dy = -dy
    return dx, dy


def _projection(keys: GribKeys, grid_type: str) -> str:
    """Return the projection in PROJ's words, without the shape of the Earth."""

    def degrees(name: str) -> float:
        return keys.real(f"{name}InDegrees")

    if grid_type == "mercator":
        # GRIB names no central meridian. The middle of the grid keeps x from wrapping around.
        west = degrees("longitudeOfFirstGridPoint")
        east = degrees("longitudeOfLastGridPoint")
        if keys.integer("iScansNegatively"):
            west, east = east, west
        return f"+proj=merc +lat_ts={degrees('LaD')} +lon_0={west + (east - west) % 360 / 2}"
    if grid_type == "polar_stereographic":
        pole = -90 if keys.integer("projectionCentreFlag") & _SOUTH_POLE_FLAG else 90
        true_scale = np.copysign(degrees("LaD"), pole)
        return f"+proj=stere +lat_0={pole} +lat_ts={true_scale} +lon_0={degrees('orientationOfTheGrid')}"
    if grid_type == "lambert_azimuthal_equal_area":
        return f"+proj=laea +lat_0={degrees('standardParallel')} +lon_0={degrees('centralLongitude')}"

    name = "lcc" if grid_type == "lambert" else "aea"
    origin = degrees("LaD") if "LaDInDegrees" in keys else degrees("Latin1")
    return f"+proj={name} +lat_1={degrees('Latin1')} +lat_2={degrees('Latin2')} +lat_0={origin} +lon_0={degrees('LoV')}"


def _earth_shape(keys: GribKeys) -> str:
    """Return the sphere or ellipsoid in PROJ's words, or '' if the message gives none that is possible."""
    if keys.integer("earthIsOblate"):
        major = keys.real("earthMajorAxisInMetres")
        minor = keys.real("earthMinorAxisInMetres")
        return f"+a={major} +b={minor}" if 0 < minor <= major else ""
    radius = keys.real("radius") if "radius" in keys else 0
    return f"+R={radius}" if radius > 0 else ""
