"""The CRS of a GRIB grid, as WKT."""

import numpy as np

from chunkbook.codecs.eccodes import Keys
from chunkbook.errors import FormatError
from chunkbook.formats.georeference import wkt_of
from chunkbook.model.attrs import Array

KINDS = ("lambert", "albers", "polar_stereographic", "mercator", "lambert_azimuthal_equal_area")

_SOUTH_POLE = 0x80
_USUAL_RADIUS = 6371229.0


def geographic() -> str:
    """As in ecCodes. The Earth's stated size moves no point, and one centre's two editions differ in it."""
    return wkt_of("EPSG:4326")


def rotated(keys: Keys) -> str:
    latitude, longitude = (keys.real(f"{angle}OfSouthernPoleInDegrees") for angle in ("latitude", "longitude"))
    if keys.real("angleOfRotationInDegrees"):  # libraries disagree on what it turns
        return ""
    return wkt_of(f"+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p={-latitude} +lon_0={longitude} {_earth(keys)}")


def projected(keys: Keys, kind: str, shape: tuple[int, int]) -> tuple[str, Array, Array]:
    """The CRS, y and x."""
    from rasterio.warp import transform

    wkt = wkt_of(f"{_projection(keys, kind)} {_earth(keys)} +units=m")
    first = [[keys.real(f"{angle}OfFirstGridPointInDegrees")] for angle in ("longitude", "latitude")]
    try:
        (x,), (y,) = transform(wkt_of(f"+proj=longlat {_earth(keys)}"), wkt, *first)
    except Exception as error:  # rasterio does not export the classes of GDAL's errors
        raise FormatError(f"damaged: a GRIB grid starts outside its projection ({error})") from error
    if kind == "lambert_azimuthal_equal_area":
        dx, dy = (keys.real(f"{axis}DirectionGridLengthInMillimetres") / 1000 for axis in "xy")
    else:
        dx, dy = (keys.real(f"D{axis}InMetres") for axis in ("ij" if kind == "mercator" else "xy"))
    if not (np.isfinite([x, y]).all() and dx and dy):
        raise FormatError("damaged: a GRIB grid has no place in its projection")
    dx, dy = -dx if keys.integer("iScansNegatively") else dx, dy if keys.integer("jScansPositively") else -dy
    return wkt, y + dy * np.arange(shape[0]), x + dx * np.arange(shape[1])


def _projection(keys: Keys, kind: str) -> str:
    def angle(name: str) -> float:
        return keys.real(f"{name}InDegrees")

    if kind == "mercator":
        if "orientationOfTheGrid" in keys and keys.has_value("orientationOfTheGrid") and angle("orientationOfTheGrid"):
            raise FormatError("a Mercator grid lies at an angle to the equator, which ecCodes does not place")
        west, east = angle("longitudeOfFirstGridPoint"), angle("longitudeOfLastGridPoint")
        west, east = (east, west) if keys.integer("iScansNegatively") else (west, east)
        return f"+proj=merc +lat_ts={angle('LaD')} +lon_0={west + (east - west) % 360 / 2}"
    if kind == "polar_stereographic":
        pole = -90 if keys.integer("projectionCentreFlag") & _SOUTH_POLE else 90
        true_at = np.copysign(angle("LaD"), pole)
        return f"+proj=stere +lat_0={pole} +lat_ts={true_at} +lon_0={angle('orientationOfTheGrid')}"
    if kind == "lambert_azimuthal_equal_area":
        return f"+proj=laea +lat_0={angle('standardParallel')} +lon_0={angle('centralLongitude')}"
    parallels = f"+lat_1={angle('Latin1')} +lat_2={angle('Latin2')}"
    origin = angle("LaD" if "LaDInDegrees" in keys else "Latin1")
    return f"+proj={'lcc' if kind == 'lambert' else 'aea'} {parallels} +lat_0={origin} +lon_0={angle('LoV')}"


def _earth(keys: Keys) -> str:
    if keys.integer("earthIsOblate"):
        major, minor = (keys.real(f"earth{axis}AxisInMetres") for axis in ("Major", "Minor"))
        if 0 < minor <= major:
            return f"+a={major} +b={minor}"
    elif "radius" in keys and (radius := keys.real("radius")) > 0:
        return f"+R={radius}"
    if keys.text("gridType") in KINDS:
        raise FormatError("a projected GRIB grid does not give the size of the Earth")
    return f"+R={_USUAL_RADIUS}"  # which moves no latitude or longitude
