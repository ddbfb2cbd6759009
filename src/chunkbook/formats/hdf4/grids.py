"""An HDF-EOS grid as x and y at pixel centres, and a CRS.

HDF-EOS states a projection as the General Cartographic Transformation Package (GCTP) does: a name, a code for
the ellipsoid, and a list of parameters whose meaning depends on the name.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import copysign, isfinite
from typing import NamedTuple

from chunkbook.errors import UnsupportedError
from chunkbook.formats.georeference import pixel_centres, spatial_ref, wkt_of
from chunkbook.formats.hdf4.eos import EosStructure, list_items
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.index import Header

_MAX_PIXELS = 1 << 24

# Places in GCTP's list of parameters
_SEMI_MAJOR_AXIS = 0
_SEMI_MINOR_AXIS = 1
_SCALE_FACTOR = 2
_FALSE_EASTING = 6
_FALSE_NORTHING = 7
_CENTRE = {"lon_0": 4, "lat_0": 5}
_TRUE_SCALE = {"lon_0": 4, "lat_ts": 5}
_STANDARD_PARALLELS = {"lat_1": 2, "lat_2": 3}

_PROJECTIONS = {
    "SNSOID": ("sinu", {"lon_0": 4}),
    "PS": ("stere", _TRUE_SCALE),
    "LAMAZ": ("laea", _CENTRE),
    "ALBERS": ("aea", _STANDARD_PARALLELS | _CENTRE),
    "LAMCC": ("lcc", _STANDARD_PARALLELS | _CENTRE),
    "TM": ("tmerc", _CENTRE),
    "MERCAT": ("merc", _TRUE_SCALE),
    "POLYC": ("poly", _CENTRE),
    "CEA": ("cea", _TRUE_SCALE),
    "BCEA": ("cea", _TRUE_SCALE),
}
"""By GCTP's name: PROJ's name, and the place among the parameters of each angle that PROJ needs."""

# GCTP's sphere codes: first the ellipsoids, by PROJ's names, and then three spheres
_ELLIPSOIDS = (
    "clrk66", "clrk80", "bessel", "new_intl", "intl", "WGS72", "evrst30", "WGS66", "GRS80", "airy", "evrst48",
    "mod_airy", "WGS84", "SEasia", "aust_SA", "krass", "hough", "fschr60", "fschr68",
)  # fmt: skip
_SPHERE_RADII = {19: 6370997.0, 20: 6371228.0, 21: 6371007.181}
_NO_SPHERE_CODE = -1
_CLARKE_1866 = 0
_WGS84 = 12
_DEFAULT_SPHERE = 19
_EASE_GRID_SPHERE = 20


class EosGrid(NamedTuple):
    """The coordinates of a grid."""

    variables: dict[str, tuple[Header, Array]]
    """The header and values of x, y and spatial_ref, by path."""
    why_no_crs: str
    """Empty if it has a spatial_ref."""


@lru_cache(1024)
def read_grid(structure: EosStructure, group: str) -> EosGrid:
    """Return the coordinates of a grid that lies in `group`. Raises UnsupportedError if it cannot be placed."""
    if not structure.has_all_settings:
        raise UnsupportedError("its HDF-EOS metadata is cut short")
    try:
        return _read_grid(structure.settings, group)
    except (KeyError, ValueError) as error:
        raise UnsupportedError(f"its HDF-EOS metadata is incomplete or impossible ({error})") from error


def _read_grid(settings: dict[str, str], group: str) -> EosGrid:
    projection = settings["Projection"].removeprefix("GCTP_")
    if projection == "SOM":
        raise UnsupportedError("the blocks of a Space Oblique Mercator grid each lie elsewhere")
    definition = _proj_definition(projection, settings)
    corners = _corners(settings, projection, definition)
    units = "degree" if projection == "GEO" else "metre"

    variables = {}
    for name, (first, last) in _outer_edges(corners, settings.get("GridOrigin", "UL")).items():
        count = int(settings[f"{name.upper()}Dim"])
        if not (0 < count <= _MAX_PIXELS and isfinite(last - first) and last != first):
            raise ValueError(f"{count} pixels from {first} to {last}")
        path = paths.join(group, name)
        variables[path] = pixel_centres(path, first, (last - first) / count, count, units)

    if not definition:
        return EosGrid(variables, f"the HDF-EOS projection {projection} is not read, so x and y have no CRS")
    variables[paths.join(group, "spatial_ref")] = spatial_ref(wkt_of(definition))
    return EosGrid(variables, "")


def _corners(settings: dict[str, str], projection: str, definition: str) -> Sequence[float]:
    """Return the grid's left, top, right and bottom, in the units of its CRS."""
    upper_left = settings["UpperLeftPointMtrs"]
    lower_right = settings["LowerRightMtrs"]
    if projection == "GEO" and upper_left == lower_right == "DEFAULT":
        return -180, 90, 180, -90
    corners = [float(item) for item in list_items(upper_left) + list_items(lower_right)]

    # These two projections give their corners as angles, which most products pack and some do not.
    if projection in ("GEO", "BCEA") and max(map(abs, corners)) > 360:
        corners = [_unpack_degrees(corner) for corner in corners]
    if projection == "BCEA":
        return _projected_corners(corners, definition)
    return corners


def _projected_corners(corners: Sequence[float], definition: str) -> Sequence[float]:
    """Convert the corners of a cylindrical equal-area grid from degrees to metres."""
    from rasterio.warp import transform

    west, north, east, south = corners
    geographic = definition.replace("+proj=cea", "+proj=longlat")
    try:
        (left, right), (top, bottom) = transform(wkt_of(geographic), wkt_of(definition), [west, east], [north, south])
    except Exception as error:  # rasterio does not export the classes of GDAL's errors
        raise ValueError(f"its corners lie outside its projection: {error}") from error
    return left, top, right, bottom


def _outer_edges(corners: Sequence[float], grid_origin: str) -> dict[str, tuple[float, float]]:
    """Return where y and x begin and end. The origin, such as HDFE_GD_UL, is the corner of the first stored pixel."""
    left, top, right, bottom = corners
    origin = grid_origin[-2:]
    if origin != "UL" and (origin not in ("UR", "LL", "LR") or left > right or bottom > top):
        raise UnsupportedError("its GridOrigin and its corners disagree on where the first pixel is")
    return {
        "y": (top, bottom) if origin.startswith("U") else (bottom, top),
        "x": (left, right) if origin.endswith("L") else (right, left),
    }


def _unpack_degrees(packed: float) -> float:
    """Return the degrees of an angle that is written as DDDMMMSSS.SS."""
    degrees, rest = divmod(abs(packed), 1e6)
    minutes, seconds = divmod(rest, 1e3)
    if not (degrees <= 360 and minutes <= 60 and seconds <= 60):
        raise ValueError(f"{packed} is not in packed degrees, minutes and seconds")
    return copysign(degrees + minutes / 60 + seconds / 3600, packed)


def _proj_definition(projection: str, settings: dict[str, str]) -> str:
    """Return the CRS in PROJ's words, or '' for a projection that is not known."""
    params = [float(item) for item in list_items(settings.get("ProjParams", "0"))]
    params += [0.0] * (_FALSE_NORTHING + 1 - len(params))
    sphere_code = int(settings.get("SphereCode", _NO_SPHERE_CODE))
    if projection == "GEO":
        if sphere_code < 0 or sphere_code == _WGS84:
            return "EPSG:4326"
        return f"+proj=longlat {_ellipsoid_of_code(sphere_code)}"
    if projection == "UTM":
        return _utm_definition(int(settings.get("ZoneCode", 0)), params, sphere_code)
    if projection not in _PROJECTIONS:
        return ""
    if "ProjParams" not in settings and projection != "BCEA":  # only the EASE-Grid has defaults of its own
        raise ValueError("it has no ProjParams")

    proj_name, angle_places = _PROJECTIONS[projection]
    terms = {term: _unpack_degrees(params[place]) for term, place in angle_places.items()}
    terms["x_0"] = params[_FALSE_EASTING]
    terms["y_0"] = params[_FALSE_NORTHING]
    if projection == "PS":
        terms["lat_0"] = copysign(90, terms["lat_ts"])
    elif projection == "TM":
        terms["k"] = params[_SCALE_FACTOR]
    elif projection == "BCEA" and not params[_SEMI_MAJOR_AXIS]:  # the original EASE-Grid
        terms["lat_ts"] = terms["lat_ts"] or 30
        sphere_code = _EASE_GRID_SPHERE
    listed = " ".join(f"+{term}={value!r}" for term, value in terms.items())
    return f"+proj={proj_name} {listed} {_ellipsoid(sphere_code, params)}"


def _utm_definition(zone: int, params: list[float], sphere_code: int) -> str:
    """A southern zone is negative. Without a zone, the first two parameters are a point that lies in it."""
    if not zone:
        longitude = _unpack_degrees(params[0])
        zone = int(copysign((longitude + 180) // 6 % 60 + 1, params[1]))
    hemisphere = " +south" if zone < 0 else ""
    ellipsoid = _ellipsoid_of_code(_CLARKE_1866 if sphere_code < 0 else sphere_code)
    return f"+proj=utm +zone={abs(zone)}{hemisphere} {ellipsoid}"


def _ellipsoid(sphere_code: int, params: list[float]) -> str:
    """Return the shape of the Earth in PROJ's words, from its code or else from the parameters."""
    major = abs(params[_SEMI_MAJOR_AXIS])
    minor = abs(params[_SEMI_MINOR_AXIS])
    if major and sphere_code <= 0:  # code 0 is also what a writer leaves when it gives the axes
        if not minor:
            return f"+R={major!r}"
        # A small second number is the square of the eccentricity.
        return f"+a={major!r} +b={minor!r}" if minor > 1 else f"+a={major!r} +es={minor!r}"
    if sphere_code < 0:
        return _ellipsoid_of_code(_CLARKE_1866 if minor else _DEFAULT_SPHERE)
    return _ellipsoid_of_code(sphere_code)


def _ellipsoid_of_code(sphere_code: int) -> str:
    if sphere_code == _WGS84:
        return "+datum=WGS84"
    if sphere_code < len(_ELLIPSOIDS):
        return f"+ellps={_ELLIPSOIDS[sphere_code]}"
    return f"+R={_SPHERE_RADII[sphere_code]}"
