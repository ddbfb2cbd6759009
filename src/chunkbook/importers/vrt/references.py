"""The Source elements of a VRT: which array of which file, and through which steps."""

import os
import re
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from chunkbook.errors import FormatError
from chunkbook.importers.vrt.elements import integers, only, parse_xml
from chunkbook.importers.vrt.windows import Slab, Step
from chunkbook.model import paths
from chunkbook.storage import locations, trees
from chunkbook.storage.bytesource import referred_source

_SCHEMES = {"/vsicurl/": "", "/vsis3/": "s3://", "/vsigs/": "gs://", "/vsiaz/": "az://"}
_NAMING = ("SourceFilename", "SourceArray", "SourceBand")
_PACKING = {"ScaleRatio": "scale_factor", "ScaleOffset": "add_offset", "NODATA": "_FillValue"}


class Reference(NamedTuple):
    location: str
    array: str | int
    """A path, or the number of a band."""
    steps: tuple[Step, ...] = ()
    is_unscaled: bool = False
    packing: dict[str, Any] | None = None
    """What the VRT unscales it by, if that is spelled out."""
    slab: Slab | None = None


def read_reference(element: Element, vrt: str) -> Reference:
    reference = _named_array(only(element, *_NAMING, "SourceTranspose", "SourceView", "SourceSlab", "DestSlab"), vrt)
    steps = list(reference.steps)
    if order := element.findtext("SourceTranspose"):
        steps.append(tuple(map(int, order.split(","))))
    if view := element.findtext("SourceView"):
        steps.append(view)
    offset, count, step = (integers(element.find("SourceSlab"), name) for name in ("offset", "count", "step"))
    slab = Slab(offset, count, step, integers(element.find("DestSlab"), "offset"))
    return reference._replace(steps=tuple(steps), slab=slab)


def _named_array(element: Element, vrt: str) -> Reference:
    name, band = element.findtext("SourceFilename", "").strip(), element.findtext("SourceBand")
    if band and name.startswith("<VRTDataset"):
        return _inner_band(parse_xml(name), int(band), vrt)
    flags = {key.lower(): value for child in element.findall("SourceFilename") for key, value in child.items()}
    location = _location(name, flags.get("relativetovrt", "0") != "0", vrt)
    return Reference(location, int(band) if band else paths.absolute(element.findtext("SourceArray", "").strip()))


def _inner_band(dataset: Element, number: int, vrt: str) -> Reference:
    """A classic VRT in place of a file name, whose band shows one array or unscales one other band."""
    band = only(only(dataset, "VRTRasterBand")[number - 1], "ArraySource", "ComplexSource", "NoDataValue")
    if len(sources := [child for child in band if child.tag != "NoDataValue"]) != 1:
        raise FormatError("a <VRTRasterBand> with several sources is not supported")
    if (source := sources[0]).tag == "ArraySource":
        reference = _derived(only(source, "DerivedArray", "SingleSourceArray")[0], vrt)
    else:
        reference = _named_array(only(source, *_NAMING, *_PACKING), vrt)
        if reference.is_unscaled:
            raise FormatError("a <ComplexSource> of values that are already unscaled is not supported")
        packing = {_PACKING[child.tag]: float(child.text or "") for child in source if child.tag in _PACKING}
        reference = reference._replace(is_unscaled=True, packing=packing)
    if reference.is_unscaled and not band.get("dataType", "").startswith("Float"):
        raise FormatError("a <VRTRasterBand> that rounds unscaled values to integers is not supported")
    corner = f"[:{int(dataset.attrib['rasterYSize'])},:{int(dataset.attrib['rasterXSize'])}]"
    return reference._replace(steps=(*reference.steps, corner))


def _derived(array: Element, vrt: str) -> Reference:
    if array.tag == "SingleSourceArray":
        return _named_array(array, vrt)
    first, *rest = only(array, "SingleSourceArray", "Step")
    steps = [step for wrapper in rest for step in only(wrapper, "View", "Transpose", "GetUnscaled")]
    cuts = [s.attrib["expr"] if s.tag == "View" else integers(s, "newOrder") for s in steps if s.tag != "GetUnscaled"]
    return _named_array(first, vrt)._replace(steps=tuple(cuts), is_unscaled=len(cuts) < len(steps))


def _location(name: str, is_relative: bool, vrt: str) -> str:
    name = re.sub(r'^(?:ZARR|NETCDF|HDF5):"([^"]*)"$', r"\1", name)
    for prefix, scheme in _SCHEMES.items():
        if name.startswith(prefix):
            name = trees.from_literal(scheme + name.removeprefix(prefix))
    if not name or re.match(r"/vsi|vrt://|<|\w\w+:(?!//)", name):
        raise FormatError(f"the source {name[:100]!r} is not supported; name a file or URL, and its SourceArray")
    location = locations.resolve(vrt, name) if is_relative or locations.is_url(name) else os.path.abspath(name)
    if locations.is_url(location) or locations.is_url(vrt):
        referred_source(location, vrt)  # which refuses credentials, and local files named from a URL
    return location
