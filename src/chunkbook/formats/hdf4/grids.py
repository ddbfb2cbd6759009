"""An HDF-EOS grid as x and y at pixel centres, and a CRS from its GCTP parameters."""

from collections.abc import Sequence
from functools import lru_cache
from math import copysign, isfinite
from typing import NamedTuple

from chunkbook.errors import UnsupportedError
from chunkbook.formats.georeference import Held, pixel_centres, spatial_ref, wkt_of
from chunkbook.formats.hdf4.eos import Structure, items
from chunkbook.model import paths

_MAX_PIXELS = 1 << 24
_CENTRE, _CONE = {"lon_0": 4, "lat_0": 5}, {"lat_1": 2, "lat_2": 3}
_TRUE_SCALE = {"lon_0": 4, "lat_ts": 5}
_PROJECTIONS = {
    "SNSOID": ("sinu", {"lon_0": 4}), "PS": ("stere", _TRUE_SCALE), "LAMAZ": ("laea", _CENTRE),
    "ALBERS": ("aea", _CONE | _CENTRE), "LAMCC": ("lcc", _CONE | _CENTRE), "TM": ("tmerc", _CENTRE),
    "MERCAT": ("merc", _TRUE_SCALE), "POLYC": ("poly", _CENTRE), "CEA": ("cea", _TRUE_SCALE),
    "BCEA": ("cea", _TRUE_SCALE),
}  # fmt: skip
"""PROJ's name, and where among the parameters each of its angles is."""
_ELLIPSOIDS = (
    "clrk66", "clrk80", "bessel", "new_intl", "intl", "WGS72", "evrst30", "WGS66", "GRS80", "airy", "evrst48",
    "mod_airy", "WGS84", "SEasia", "aust_SA", "krass", "hough", "fschr60", "fschr68",
)  # fmt: skip
_RADII = {19: 6370997.0, 20: 6371228.0, 21: 6371007.181}
_WGS84 = 12


class Grid(NamedTuple):
    variables: Held
    no_crs: str
    """Why it has no `spatial_ref`, if so."""


@lru_cache(1024)
def read_grid(structure: Structure, group: str) -> Grid:
    try:
        return _read_grid(structure.settings, group)
    except (KeyError, ValueError) as error:
        raise UnsupportedError(f"its HDF-EOS metadata is incomplete or impossible ({error})") from error


def _read_grid(settings: dict[str, str], group: str) -> Grid:
    projection = settings["Projection"].removeprefix("GCTP_")
    if projection == "SOM":
        raise UnsupportedError("the blocks of a Space Oblique Mercator grid each lie elsewhere")
    params = [*map(float, items(settings.get("ProjParams", "0"))), *[0.0] * 8]
    sphere, zone = int(settings.get("SphereCode", -1)), int(settings.get("ZoneCode", 0))
    definition = _definition(projection, params, sphere, zone)
    left, top, right, bottom = _corners(settings, projection, definition)
    # The origin is the corner that the first stored pixel lies in.
    origin = settings.get("GridOrigin", "UL")[-2:]
    if origin != "UL" and (origin not in ("UR", "LL", "LR") or left > right or bottom > top):
        raise UnsupportedError("its GridOrigin and its corners disagree on where the first pixel is")
    ends = {"y": (top, bottom)[:: 1 if origin[0] == "U" else -1], "x": (left, right)[:: 1 if origin[1] == "L" else -1]}
    variables, units = {}, "degree" if projection == "GEO" else "metre"
    for name, (first, last) in ends.items():
        count, path = int(settings[f"{name.upper()}Dim"]), paths.join(group, name)
        if not (0 < count <= _MAX_PIXELS and isfinite(last - first) and last != first):
            raise ValueError(f"{count} pixels from {first} to {last}")
        variables[path] = pixel_centres(path, first, (last - first) / count, count, units)
    if not definition:
        return Grid(variables, f"the HDF-EOS projection {projection} is not read, so x and y have no CRS")
    return Grid({**variables, paths.join(group, "spatial_ref"): spatial_ref(wkt_of(definition))}, "")


def _corners(settings: dict[str, str], projection: str, definition: str) -> Sequence[float]:
    given = settings["UpperLeftPointMtrs"], settings["LowerRightMtrs"]
    if projection == "GEO" and given == ("DEFAULT", "DEFAULT"):
        return -180, 90, 180, -90
    corners = [float(item) for point in given for item in items(point)]
    if projection in ("GEO", "BCEA") and max(map(abs, corners)) > 360:  # some products write plain degrees
        corners = [_degrees(corner) for corner in corners]
    if projection == "BCEA":
        from rasterio.warp import transform

        sphere = definition.replace("+proj=cea", "+proj=longlat")
        (left, right), (top, bottom) = transform(sphere, definition, corners[::2], corners[1::2])
        return left, top, right, bottom
    return corners


def _degrees(packed: float) -> float:
    """From DDDMMMSSS.SS."""
    degrees, rest = divmod(abs(packed), 1e6)
    minutes, seconds = divmod(rest, 1e3)
    if not (degrees <= 360 and minutes <= 60 and seconds <= 60):
        raise ValueError(f"{packed} is not in packed degrees, minutes and seconds")
    return copysign(degrees + minutes / 60 + seconds / 3600, packed)


def _definition(projection: str, params: list[float], sphere: int, zone: int) -> str:
    """In PROJ's words, or empty for a projection that is not known."""
    if projection == "GEO":
        return "EPSG:4326" if sphere < 0 or sphere == _WGS84 else f"+proj=longlat {_figure(sphere, 0, 0)}"
    if projection == "UTM":
        if not zone:  # the parameters are then a point in the zone
            zone = int(copysign((_degrees(params[0]) + 180) // 6 % 60 + 1, params[1]))
        return f"+proj=utm +zone={abs(zone)}{' +south' * (zone < 0)} {_figure(max(sphere, 0), 0, 0)}"
    if projection not in _PROJECTIONS:
        return ""
    name, angles = _PROJECTIONS[projection]
    terms = {term: _degrees(params[at]) for term, at in angles.items()} | {"x_0": params[6], "y_0": params[7]}
    if projection == "PS":
        terms["lat_0"] = copysign(90, terms["lat_ts"])
    elif projection == "TM":
        terms["k"] = params[2]
    elif projection == "BCEA" and not params[0]:  # the original EASE-Grid
        terms["lat_ts"], sphere = terms["lat_ts"] or 30, 20
    listed = " ".join(f"+{term}={value!r}" for term, value in terms.items())
    return f"+proj={name} {listed} {_figure(sphere, abs(params[0]), abs(params[1]))}"


def _figure(sphere: int, major: float, minor: float) -> str:
    """Code 0 is also what a writer leaves when it gives the axes."""
    if major and sphere <= 0:
        return f"+a={major!r} +{'b' if minor > 1 else 'es'}={minor!r}" if minor else f"+R={major!r}"
    if sphere < 0:
        sphere = 0 if minor else 19
    if sphere == _WGS84:
        return "+datum=WGS84"
    return f"+ellps={_ELLIPSOIDS[sphere]}" if sphere < len(_ELLIPSOIDS) else f"+R={_RADII[sphere]}"
