"""GDAL's tags: nodata, and each band's scale, offset, unit and description."""

from functools import lru_cache
from html import unescape
from typing import Any
from xml.etree import ElementTree

import numpy as np

from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.errors import FormatError
from chunkbook.formats.bands import Bands, nodata_markers
from chunkbook.formats.tiff.directory import Tags
from chunkbook.model.layout import PACKING_ATTRS

_VERTICAL_CRS = 4096
_TEXT_TAGS = ("ImageDescription", "Software", "DateTime", "Artist", "Copyright")
# Left over from a netCDF original, these are text here, and would mislead CF decoding.
_RESERVED = {*PACKING_ATTRS, *REFERRING_ATTRS, "dtype", "_Encoding"}


def read_metadata(tags: Tags, dtype: np.dtype[Any]) -> tuple[dict[str, str], Bands]:
    """The file's attributes, and its bands."""
    xml, nodata = (_text(tags.get(name, "")) for name in ("GDAL_METADATA", "GDAL_NODATA"))
    attrs, bands = _parse(xml, nodata, tags.number("SamplesPerPixel", 1), dtype)
    # With a vertical CRS, GDAL keeps a single band's scale and offset as the Z of the georeferencing.
    scale, tie = tags.numbers("ModelPixelScaleTag"), tags.numbers("ModelTiepointTag")
    is_vertical = _VERTICAL_CRS in tags.numbers("GeoKeyDirectoryTag")[4::4]
    if is_vertical and bands.scalings == ((1, 0),) and len(scale) > 2 and scale[2] and len(tie) >= 6:
        bands = bands._replace(scalings=((scale[2], tie[5] - tie[2] * scale[2]),))
    return {**{f"TIFFTAG_{name.upper()}": _text(tags[name]) for name in _TEXT_TAGS if name in tags}, **attrs}, bands


def _text(value: Any) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip("\0")


@lru_cache(256)
def _parse(xml: str, nodata: str, count: int, dtype: np.dtype[Any]) -> tuple[dict[str, str], Bands]:
    if "<!DOCTYPE" in xml:
        raise FormatError("its GDAL metadata declares XML entities, which are never expanded")
    try:
        items = ElementTree.fromstring(xml).findall("Item") if xml.strip() else []
    except ElementTree.ParseError as error:
        raise FormatError(f"damaged: its GDAL metadata, which may hold a scale, is not XML ({error})") from error
    attrs, roles, notes = {}, [dict[str, str]() for _ in range(count)], [dict[str, str]() for _ in range(count)]
    for item in items:
        name, role, value = item.get("name", ""), item.get("role"), unescape(item.text or "")  # GDAL escapes twice
        if item.get("domain") or name.startswith("STATISTICS_") or (name in _RESERVED and not role):
            continue
        if "sample" not in item.attrib:
            attrs[name] = value
        elif 0 <= (band := int(item.attrib["sample"])) < count:
            (roles if role else notes)[band][role.lower() if role else name] = value
            if role == "unittype":
                notes[band]["units"] = value
    shared = tuple(pair for pair in notes[0].items() if all(pair in other.items() for other in notes))
    scalings = tuple((float(role.get("scale", 1)), float(role.get("offset", 0))) for role in roles)
    descriptions = tuple(role.get("description", "") for role in roles)
    return attrs, Bands(*nodata_markers(nodata, dtype), scalings, descriptions, shared)
