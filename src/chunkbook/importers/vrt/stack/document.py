"""The XML of a stack of bands, as plain values. What would make GDAL compute other values is refused."""

from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.georeference import GeoTransform
from chunkbook.importers.vrt.source_elements import SourceElement, named_array
from chunkbook.importers.vrt.values import data_type, parse_values
from chunkbook.importers.vrt.windows import SourceSlab
from chunkbook.model.limits import MAX_AXIS_LENGTH

_ROOT_CHILDREN = ("SRS", "GeoTransform", "Metadata", "VRTRasterBand", "OverviewList")
_SOURCE_TAGS = ("SimpleSource", "ComplexSource")
_ONLY_FOR_DISPLAY = ("ColorInterp", "ColorTable", "CategoryNames", "GDALRasterAttributeTable", "Histograms", "Overview")
_BAND_CHILDREN = ("Description", "Metadata", "UnitType", "NoDataValue", "Scale", "Offset", *_SOURCE_TAGS)
_SOURCE_CHILDREN = ("SourceFilename", "SourceBand", "SourceProperties", "SrcRect", "DstRect", "NODATA")
_PIXEL_TOLERANCE = 1e-3
"""GDAL works out a source's place from coordinates, so a whole number of pixels may come with rounding."""


class BandSource(NamedTuple):
    """The file that a band shows. Its element's slab is over (band, y, x)."""

    element: SourceElement
    stated_shape: tuple[int, ...]
    """The rows and columns that the VRT says it has, or nothing."""
    transparent: float | None
    """The stored value that is not copied to the band."""


class StackBand(NamedTuple):
    """What one <VRTRasterBand> says."""

    dtype: np.dtype[Any]
    description: str
    units: str
    packing: dict[str, Any]
    """Its <Scale>, <Offset> and <NoDataValue>, under their CF names."""
    source: BandSource | None


class Stack(NamedTuple):
    """All that the VRT says."""

    shape: tuple[int, int]
    """Its rows and columns."""
    transform: GeoTransform | None
    srs: Element | None
    bands: list[StackBand]


def parse_stack(root: Element, location: str) -> Stack:
    """Return what the classic VRT at `location` says. No other file is opened."""
    _check_plain(root, _ROOT_CHILDREN)
    shape = (int(root.attrib["rasterYSize"]), int(root.attrib["rasterXSize"]))
    if not all(0 < length < MAX_AXIS_LENGTH for length in shape):
        raise FormatError(f"damaged: it has {shape[0]} by {shape[1]} pixels")
    terms = root.findtext("GeoTransform", "").replace(",", " ").split()
    transform = GeoTransform(*map(float, terms)) if terms else None
    bands = [_band(element, number, location) for number, element in enumerate(root.findall("VRTRasterBand"))]
    if not any(band.source for band in bands):
        raise FormatError("it has no band with a source")
    return Stack(shape, transform, root.find("SRS"), bands)


def _not_plain(what: str) -> FormatError:
    return FormatError(f"{what} is not supported; give the VRT's files instead, or write it out with gdal_translate")


def _check_plain(element: Element, allowed_tags: tuple[str, ...]) -> None:
    if element.get("subClass", "VRTSourcedRasterBand") != "VRTSourcedRasterBand":
        raise _not_plain(f"a {element.get('subClass')}")
    for child in element:
        if child.tag not in allowed_tags:
            raise _not_plain(f"<{child.tag}> in <{element.tag}>")


def _band(element: Element, number: int, location: str) -> StackBand:
    _check_plain(element, _BAND_CHILDREN + _ONLY_FOR_DISPLAY)
    if int(element.get("band", number + 1)) != number + 1:
        raise FormatError("damaged: its bands are not numbered in order")
    sources = [child for child in element if child.tag in _SOURCE_TAGS]
    if len(sources) > 1:
        raise _not_plain("a mosaic, with several sources in one band,")
    dtype = data_type(element.get("dataType", "Byte"), f"band {number + 1}")
    packing: dict[str, Any] = {}
    for tag, name in (("Scale", "scale_factor"), ("Offset", "add_offset")):
        if word := element.findtext(tag, "").strip():
            packing[name] = np.float64(word)
    if word := element.findtext("NoDataValue", "").strip():
        packing["_FillValue"] = parse_values([word], dtype, may_widen=True)[0]
    return StackBand(
        dtype,
        description=element.findtext("Description", ""),
        units=element.findtext("UnitType", "").strip(),
        packing=packing,
        source=_source(sources[0], number, location) if sources else None,
    )


def _source(element: Element, number: int, location: str) -> BandSource:
    _check_plain(element, _SOURCE_CHILDREN)
    if element.find("SourceBand") is None:
        raise _not_plain("a source without a <SourceBand>")
    named = named_array(element, location)
    if named.is_unscaled:
        raise _not_plain("a source that is rescaled")
    properties = element.find("SourceProperties")
    stated_shape: tuple[int, ...] = ()
    if properties is not None:
        stated_shape = (int(properties.attrib["RasterYSize"]), int(properties.attrib["RasterXSize"]))
    nodata = element.findtext("NODATA", "").strip() if element.tag == "ComplexSource" else ""
    return BandSource(
        named._replace(steps=(*named.steps, "[newaxis,:,:]"), slab=_slab(element, number, named.location)),
        stated_shape,
        transparent=float(nodata) if nodata else None,
    )


def _slab(element: Element, number: int, file: str) -> SourceSlab:
    """Return which pixels a source gives and where they go. What lies above or left of either image is cut off."""
    taken = element.find("SrcRect")
    placed = element.find("DstRect")
    if taken is None and placed is None:
        return SourceSlab(dest_offset=(number, 0, 0))
    if taken is None or placed is None:
        raise _not_plain("a source with only one of <SrcRect> and <DstRect>")
    terms = ("yOff", "xOff", "ySize", "xSize")
    stated = np.array([[float(rectangle.attrib[term]) for term in terms] for rectangle in (taken, placed)])
    (offset, size), (dest_offset, dest_size) = stated.round().astype(np.int64).reshape(2, 2, 2)
    if not np.abs(stated - stated.round()).max() <= _PIXEL_TOLERANCE or (size != dest_size).any():
        raise _not_plain(f"resampling, as of {file},")
    outside = -np.minimum(np.minimum(offset, dest_offset), 0)
    if (size <= outside).any():
        raise FormatError(f"damaged: it takes no pixels of {file}")
    return SourceSlab(
        offset=(0, *(offset + outside).tolist()),
        counts=(1, *(size - outside).tolist()),
        dest_offset=(number, *(dest_offset + outside).tolist()),
    )
