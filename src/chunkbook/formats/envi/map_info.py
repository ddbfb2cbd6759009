"""An ENVI image's place on the Earth.

GDAL knows ENVI's projections and datums, so it is shown an image of one pixel that has only the items about the map.
What it does not understand it replaces without an error: a number by 0, a datum by WGS 84, a unit by metres. So its
answer is checked against the header.
"""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple
from uuid import uuid4

from chunkbook.errors import FormatError
from chunkbook.formats.envi.header import list_item, without_braces
from chunkbook.formats.georeference import (
    GCPS_LEFT_OUT,
    Coordinates,
    GeoTransform,
    ImageCrs,
    crs_of,
    grid_coordinates,
    unknown_crs,
)

MAP_ITEMS = ("map info", "projection info", "coordinate system string")

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WGS_84 = re.compile(r"(wgs|world geodetic system)[-_ ]?(19)?84", re.IGNORECASE)
_KNOWN_UNITS = (
    "meters", "meter", "metres", "metre", "m", "km", "feet", "yards", "miles", "nautical miles",
    "degrees", "degree", "minutes", "seconds", "radians",
)  # fmt: skip
_NO_PROJECTION = ("arbitrary", "pixel based")
_IDENTITY = GeoTransform(0, 1, 0, 0, 0, 1)


class _MapInfo(NamedTuple):
    """The item `map info`, as in {UTM, 1, 1, 500000, 4000000, 30, 30, 33, North, WGS-84, units=Meters}."""

    projection: str
    numbers: tuple[str, ...]
    """The column and row of a reference pixel, its x and y, and the width and height of a pixel."""
    details: tuple[str, ...]
    """The zone, hemisphere and datum, as far as the projection has them."""
    units: str
    rotation: str

    @property
    def datum(self) -> str:
        for detail in reversed(self.details):
            if detail and not _NUMBER.fullmatch(detail) and detail.lower() not in ("north", "south"):
                return detail
        return ""


def read_georeferencing(items: dict[str, str], shape: tuple[int, ...]) -> tuple[Coordinates, dict[str, str]]:
    """Return the coordinates of an image of (rows, columns), and the reason for anything that is left out of them."""
    entries = list_item(items, "map info")
    if not entries:
        return {}, GCPS_LEFT_OUT if "geo points" in items else {}
    map_info = _parse_map_info(entries)
    numbers = (*map_info.numbers, map_info.rotation or "0")
    if len(map_info.numbers) < 6 or not all(map(_NUMBER.fullmatch, numbers)):
        return {}, {"/map_info": "its map info lacks a number, so there is no x and y"}

    projection_info = without_braces(items.get("projection info", ""))
    wkt = without_braces(items.get("coordinate system string", ""))
    transform, crs = _transform_and_crs(map_info, projection_info, wkt)
    if transform == _IDENTITY:
        return {}, {}
    left_out = {"/crs": crs.problem} if crs.problem else {}
    return grid_coordinates(transform, shape, crs), left_out


def _parse_map_info(entries: list[str]) -> _MapInfo:
    named = {}
    positional = []
    for entry in entries[1:]:
        name, equals, value = entry.partition("=")
        if equals:
            named[name.strip().lower()] = value.strip()
        else:
            positional.append(entry)
    return _MapInfo(
        projection=entries[0],
        numbers=tuple(positional[:6]),
        details=tuple(positional[6:]),
        units=named.get("units", ""),
        rotation=named.get("rotation", ""),
    )


@lru_cache(256)
def _transform_and_crs(map_info: _MapInfo, projection_info: str, wkt: str) -> tuple[GeoTransform, ImageCrs]:
    transform, crs = _ask_gdal(_stub_header(map_info, projection_info, wkt))
    if _is_crs(wkt):  # GDAL then takes the CRS from this alone
        return transform, crs
    return transform, _checked_crs(crs, map_info, projection_info)


def _stub_header(map_info: _MapInfo, projection_info: str, wkt: str) -> str:
    entries = [map_info.projection, *map_info.numbers, *map_info.details]
    # GDAL overlooks these two unless they are spelled just like this.
    if map_info.units:
        entries.append(f"units={map_info.units}")
    if map_info.rotation:
        entries.append(f"rotation={map_info.rotation}")
    lines = ["ENVI", "samples = 1", "lines = 1", "bands = 1", "data type = 1", "interleave = bsq", "byte order = 0"]
    for name, value in zip(MAP_ITEMS, (", ".join(entries), projection_info, wkt), strict=True):
        if value:
            lines.append(f"{name} = {{{value}}}")
    return "\n".join(lines) + "\n"


def _ask_gdal(header: str) -> tuple[GeoTransform, ImageCrs]:
    from rasterio import MemoryFile
    from rasterio.errors import RasterioError

    folder = uuid4().hex
    try:
        with (
            MemoryFile(header.encode(), dirname=folder, filename="stub.hdr"),
            MemoryFile(bytes(2), dirname=folder, filename="stub.img") as file,
            file.open(driver="ENVI") as image,
        ):
            return GeoTransform(*image.transform.to_gdal()), crs_of(image)
    except RasterioError as error:
        raise FormatError("damaged: GDAL cannot read the map information of its ENVI header") from error


def _is_crs(wkt: str) -> bool:
    """Return whether this is WKT that GDAL can use in an ENVI header."""
    import rasterio

    if not wkt.startswith(("PROJCS", "GEOGCS", "LOCAL_CS", "COMPD_CS")):
        return False
    try:
        with rasterio.Env():  # or GDAL prints its errors
            return bool(rasterio.CRS.from_wkt(wkt))
    except rasterio.errors.CRSError:
        return False


def _checked_crs(crs: ImageCrs, map_info: _MapInfo, projection_info: str) -> ImageCrs:
    """Return GDAL's CRS, or a stand-in if GDAL had to guess."""
    name = " ".join([map_info.projection, *map_info.details, map_info.units]).strip()
    if projection_info:
        name += f" {zlib.crc32(projection_info.encode()):08x}"
    if map_info.units and map_info.units.lower() not in _KNOWN_UNITS:
        return unknown_crs(name, f"GDAL does not know the units {map_info.units!r} of its map info")

    projection = map_info.projection.lower()
    expected = "GEOGCS" if projection.startswith("geographic") else "PROJCS"
    if projection not in _NO_PROJECTION and not crs.wkt.startswith(expected):
        has_stated_units = bool(map_info.units) and crs.wkt.startswith("LOCAL_CS") and expected == "PROJCS"
        problem = f"GDAL can make no CRS of the projection {map_info.projection!r} in its map info"
        return unknown_crs(name, problem, crs.units if has_stated_units else "")

    datum = f"{map_info.datum} {projection_info}".strip()
    if datum and 'DATUM["WGS_1984"' in crs.wkt and not _WGS_84.search(datum):
        return unknown_crs(name, "GDAL does not know the datum of its map info", crs.units)
    return crs
