"""A coordinate reference system (CRS), and the few things that chunkbook asks of one.

The work is done by the PROJ library inside rasterio, which is imported only when it is needed.
"""

import json
import re
from dataclasses import dataclass
from math import isfinite
from typing import Any, TypeAlias

ProjJson: TypeAlias = dict[str, Any]
"""A CRS or a part of one, in PROJ's JSON encoding."""

_AUTHORITY_AND_CODE = re.compile(r"(?:urn:ogc:def:crs:)?(\w+):(?:[\d.]*:)?(\w+)")
_POINTS_PER_EDGE = 101


@dataclass(frozen=True)
class ReferenceSystem:
    """A CRS, held as WKT 2."""

    wkt: str

    @classmethod
    def from_text(cls, text: str) -> "ReferenceSystem":
        """Read WKT, a PROJ string, PROJ's JSON, or a code such as 'EPSG:4326'. Anything else raises ValueError."""
        from rasterio import CRS, Env

        text = text.strip()
        code = _AUTHORITY_AND_CODE.fullmatch(text)
        # The text comes from a file. GDAL's general parser would take it for a path or URL, and open that.
        with Env():  # or GDAL prints its errors
            if code and code[1].isalpha():
                crs = CRS.from_user_input(f"urn:ogc:def:crs:{code[1]}::{code[2]}")
            elif text.startswith("{"):
                crs = CRS.from_dict(json.loads(text))
            elif text.startswith("+"):
                crs = CRS.from_proj4(text)
            else:
                crs = CRS.from_wkt(text)
            return cls(crs.to_wkt(version="WKT2_2019"))

    @classmethod
    def from_json(cls, document: ProjJson) -> "ReferenceSystem":
        return cls.from_text(json.dumps(document))

    def to_json(self) -> ProjJson:
        return self._rasterio_crs().to_dict(projjson=True)

    @property
    def is_projected_in_metres(self) -> bool:
        horizontal = _horizontal_part(self.to_json())
        return horizontal["type"] == "ProjectedCRS" and _axes(horizontal)[0]["unit"] == "metre"

    @property
    def is_lon_lat(self) -> bool:
        """Whether x and y are plain longitude and latitude, and not those about a rotated pole."""
        return _horizontal_part(self.to_json())["type"] == "GeographicCRS"

    @property
    def is_y_first(self) -> bool:
        """Whether the CRS itself names latitude or northing first, as EPSG:4326 does."""
        axes = _axes(_horizontal_part(self.to_json()))
        # Around a pole both axes point the same way, and only their names tell them apart.
        directions = [axis["direction"] for axis in axes[:2]]
        return directions == ["north", "east"] or axes[0]["name"].lower().startswith("northing")

    def epsg_code(self) -> int | None:
        """Return the code of the EPSG system that this is, with the same name, or None."""
        return self._rasterio_crs().to_epsg(confidence_threshold=100)

    def with_unit(self, name: str, metres: float) -> "ReferenceSystem":
        """Return the same projection with x and y in a unit that is `metres` long."""
        document = _without_codes(self.to_json())
        for axis in _axes(_horizontal_part(document)):
            axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
        return self.from_json(document)

    def lon_lat_bounds(self, left: float, bottom: float, right: float, top: float) -> tuple[float, ...] | None:
        """Return the west, south, east and north of a box of x and y, or None if the box is not on Earth.

        West is the greater where the box crosses the antimeridian.
        """
        from rasterio import Env
        from rasterio.warp import transform_bounds

        # If GDAL recognises a system, it takes the order of its axes from EPSG, which old WKT does not always share.
        document = _without_codes(self.to_json())
        _horizontal_part(document)["name"] = "unknown"
        wkt = self.from_json(document).wkt
        try:
            with Env():
                bounds = transform_bounds(wkt, "EPSG:4326", left, bottom, right, top, _POINTS_PER_EDGE)
        except Exception:  # rasterio does not export the classes of GDAL's errors
            return None
        return bounds if all(map(isfinite, bounds)) else None

    def _rasterio_crs(self) -> Any:
        from rasterio import CRS

        return CRS.from_wkt(self.wkt)


def _horizontal_part(document: ProjJson) -> ProjJson:
    """Look inside a CRS that also has heights, or a shift to WGS 84."""
    if "components" in document:
        return _horizontal_part(document["components"][0])
    if "source_crs" in document:
        return _horizontal_part(document["source_crs"])
    return document


def _without_codes(document: ProjJson) -> ProjJson:
    """Remove, in place, the code that says which registered system this is."""
    document.pop("id", None)
    _horizontal_part(document).pop("id", None)
    return document


def _axes(horizontal: ProjJson) -> list[ProjJson]:
    return horizontal["coordinate_system"]["axis"]
