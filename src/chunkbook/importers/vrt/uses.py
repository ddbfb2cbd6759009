"""A VRT holds no byte offsets, so its sources are indexed, and each reference is matched to an array."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from chunkbook import formats, importers
from chunkbook.errors import FormatError, SourceError, UnsupportedError
from chunkbook.importers.vrt.document import VrtArray
from chunkbook.importers.vrt.packings import is_marked, scales_alike
from chunkbook.importers.vrt.references import Reference
from chunkbook.importers.vrt.windows import Window, find_window
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header
from chunkbook.model.options import Options
from chunkbook.model.part import Part, recipe_part
from chunkbook.model.source import Source
from chunkbook.scan.choose import Chooser
from chunkbook.scan.scanning import scan
from chunkbook.storage import locations

REMEDY = "Correct the VRT, or build from its files directly."

_BANDS = "/band_data"
_AS_GDAL_SEES_THEM = ("netcdf3", "hdf5", "tiff")
"""In other formats GDAL names or turns arrays in its own way."""


class Use(NamedTuple):
    """An array of a source, in its place in an array of the VRT."""

    part: Part
    path: str
    window: Window
    is_unscaled: bool = False

    @property
    def header(self) -> Header:
        return self.part.headers[self.path]


def index_sources(named: Iterable[str], load: Callable[[str], Dataset]) -> dict[str, Part]:
    everything = list(dict.fromkeys(named))
    files = [location for location in everything if not importers.claims(location)]
    scanned = dict(zip(files, scan(files, Chooser(Options()), {}, None, lambda _: None), strict=True))
    parts = {}
    for location in everything:
        result = scanned.get(location)
        if isinstance(result, SourceError) and result.cause != formats.HOLDS_REFERENCES:
            raise SourceError(location, result.cause, REMEDY)
        try:
            parts[location] = result if isinstance(result, Part) else recipe_part(location, load(location))
        except FormatError as error:
            raise SourceError(location, str(error), REMEDY) from error
    return parts


def find_use(array: VrtArray, reference: Reference, part: Part) -> Use:
    assert reference.slab is not None
    kind = part.origin.kind if isinstance(part.origin, Source) else None
    path, steps = _BANDS if isinstance(reference.array, int) else reference.array, reference.steps
    try:
        if kind is not None and kind not in _AS_GDAL_SEES_THEM:
            raise FormatError(f"a source in the format {kind!r} is not supported")
        if isinstance(reference.array, int):
            if kind != "tiff":
                raise FormatError("<SourceBand> is supported only for TIFFs")
            *bands, _, _ = part.headers[path].shape
            if not 1 <= reference.array <= max(bands, default=1):
                raise FormatError(f"it has no band {reference.array}")
            steps = (f"[{reference.array - 1}]", *steps) if bands else steps
        if path in part.unsupported:
            raise UnsupportedError(f"{part.unsupported[path]} (in {locations.file_name(part.location)})")
        if not (header := part.headers.get(path)):
            raise FormatError(f"it has no array {paths.shown(path)!r}")
        if header.layout.dtype == "S1" and header.shape and array.dtype == object:
            raise UnsupportedError("characters that the VRT shows as strings are not supported")
        if (packing := reference.packing) is not None:
            layout = header.layouts[int(reference.array) - 1 if header.packings else 0]
            is_masked_alike = "_FillValue" not in packing or is_marked(np.float64(packing["_FillValue"]), layout)
            if not (scales_alike(packing, layout.packing.attrs) and is_masked_alike):
                raise FormatError("a <ComplexSource> with another scale or nodata than the file's is not supported")
        return Use(part, path, find_window(header.shape, steps, reference.slab, array.shape), reference.is_unscaled)
    except UnsupportedError:
        raise
    except FormatError as error:
        raise SourceError(part.location, f"for {paths.shown(array.path)!r}, {error}", REMEDY) from error
