"""A variable's pieces as the sources of a VRT array, which GDAL reads through its own drivers."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from chunkbook.cf.packing import from_stored
from chunkbook.codecs.chain import fill_value
from chunkbook.exporters.job import Job
from chunkbook.exporters.openers import for_gdal_path
from chunkbook.exporters.vrt_limits import markers_of, own_rank
from chunkbook.model.dataset import Variable
from chunkbook.model.index import NOWHERE
from chunkbook.model.layout import Layout
from chunkbook.storage import locations

_TYPES = {"i": "Int", "u": "UInt", "f": "Float", "c": "CFloat"}


class _Span(NamedTuple):
    """A piece on one of its axes."""

    start: int
    cells: int
    origin: int
    step: int

    def one_by_one(self) -> list["_Span"]:
        return [_Span(self.start + n, 1, self.origin + n * self.step, 1) for n in range(self.cells)]


def gdal_type(dtype: np.dtype[Any]) -> str:
    if dtype.kind not in _TYPES:
        return "String"
    return "Byte" if dtype == np.uint8 else f"{_TYPES[dtype.kind]}{dtype.itemsize * (4 if dtype.kind == 'c' else 8)}"


def number_text(value: Any) -> str:
    """The shortest digits of a float32 would be read as another double."""
    return repr(value.item() if isinstance(value, np.generic | np.ndarray) else value)


def joined(numbers: Sequence[Any]) -> str:
    return ",".join(map(str, numbers))


def child(parent: Element, tag: str, text: str | None = None, /, **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    element.text = text
    return element


def add_sources(array: Element, job: Job, variable: Variable) -> None:
    assert variable.pieces is not None
    rank = len(variable.shape)
    for source, number, base, _, *columns, _ in zip(*[c.tolist() for c in variable.pieces.get()], strict=True):
        layout, spans = variable.layouts[number], list(map(_Span, *columns))
        if base == NOWHERE:
            value = number_text(from_stored(fill_value(layout), layout, variable.encoding))
            box = {"offset": joined(columns[0][:rank]), "count": joined(columns[1][:rank])} if rank else {}
            child(array, "ConstantValue", value, **box)
            continue
        address, is_tiff = job.addresses.published[source], job.addresses.sources[source].kind == "tiff"
        # A band, and so anything that GDAL can rescale, has only the last two of the source's axes.
        leading = own_rank(layout) - 2 if is_tiff or variable.encoding.unpack else 0
        is_single = [
            span.step == 0 if own is None else own < leading for span, own in zip(spans, layout.axes, strict=True)
        ]
        for part in product(*[s.one_by_one() if single else [s] for s, single in zip(spans, is_single, strict=True)]):
            fixed = [part[layout.axes.index(own)].origin for own in range(leading)]
            element = child(array, "Source")
            if variable.encoding.unpack:
                child(element, "SourceFilename", _unpacking(address, layout, part, fixed, is_tiff))
                child(element, "SourceBand", "1")
            else:
                add_file_name(element, address, job.request.output)
                child(element, *(("SourceBand", str(sum(fixed) + 1)) if is_tiff else ("SourceArray", layout.array)))
            axes = [-1 if own is None or own < leading else own - leading for own in layout.axes]
            add_geometry(
                element, axes, [s._replace(origin=0) if a < 0 else s for s, a in zip(part, axes, strict=True)], rank
            )
            job.references += 1


def add_file_name(element: Element, address: str, vrt: str) -> None:
    """Files in the VRT's folder are named from there, so that the folder can move."""
    if not locations.is_url(address) and address.startswith(folder := _folder_of(vrt)):
        child(element, "SourceFilename", address.removeprefix(folder).replace(os.sep, "/"), relativeToVRT="1")
    else:
        child(element, "SourceFilename", for_gdal_path(address))


@lru_cache(1)
def _folder_of(vrt: str) -> str:
    return os.path.join(os.path.dirname(vrt), "")


def add_geometry(element: Element, axes: list[int], spans: Sequence[_Span], rank: int) -> None:
    """GDAL transposes, then takes the view, then the slab. -1 is an axis that the source lacks."""
    if axes != list(range(len(axes))):
        child(element, "SourceTranspose", joined(axes))
    if len(spans) > rank or any(span.step != 1 and span.cells > 1 for span in spans):
        child(element, "SourceView", f"[{joined([*_slices(spans[:rank]), *[s.origin for s in spans[rank:]]])}]")
        spans = [span._replace(origin=0) for span in spans]
    if rank:
        start, cells, origin, _ = zip(*spans[:rank], strict=True)
        child(element, "SourceSlab", offset=joined(origin), count=joined(cells), step=joined([1] * rank))
        child(element, "DestSlab", offset=joined(start))


def whole(shape: Sequence[int]) -> list[_Span]:
    return [_Span(0, length, 0, 1) for length in shape]


def _slices(spans: Sequence[_Span]) -> Iterator[str]:
    for _, cells, origin, step in spans:
        step = step if cells > 1 else 1
        stop = origin + (cells - 1) * step + (1 if step > 0 else -1)
        yield f"{origin}:{stop if stop >= 0 else ''}:{step}"


def _unpacking(address: str, layout: Layout, spans: Sequence[_Span], fixed: list[int], is_tiff: bool) -> str:
    """A classic VRT, written in place of a file name, that applies this file's packing to one band.

    GDAL's own netCDF bands would be flipped and masked by rules of their own, so the array is used as stored.
    """
    own = [spans[layout.axes.index(len(fixed) + n)] for n in (0, 1)]
    height, width = (str(max(span.origin, span.origin + (span.cells - 1) * span.step) + 1) for span in own)

    def dataset(dtype: str) -> tuple[Element, Element]:
        root = Element("VRTDataset", rasterXSize=width, rasterYSize=height)
        return root, child(root, "VRTRasterBand", dataType=dtype, band="1")

    name, band_number = for_gdal_path(address), sum(fixed) + 1
    if not is_tiff:
        stored, band = dataset(gdal_type(layout.dtype))
        derived = child(child(band, "ArraySource"), "DerivedArray")
        array = child(derived, "SingleSourceArray")
        child(array, "SourceFilename", name)
        child(array, "SourceArray", layout.array)
        child(child(derived, "Step"), "View", expr=f"[{joined([*fixed, f'0:{height}', f'0:{width}'])}]")
        name, band_number = tostring(stored, "unicode"), 1
    unpacked, band = dataset("Float64")
    child(band, "NoDataValue", "nan")
    source = child(band, "ComplexSource")
    child(source, "SourceFilename", name)
    child(source, "SourceBand", str(band_number))
    child(source, "ScaleOffset", number_text(layout.packing.attrs.get("add_offset", 0)))
    child(source, "ScaleRatio", number_text(layout.packing.attrs.get("scale_factor", 1)))
    for marker in markers_of(layout):
        child(source, "NODATA", number_text(marker))
    return tostring(unpacked, "unicode")
