"""A VRT holds no byte offsets. So the files that it names are indexed, and each <Source> is matched to an array."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chunkbook.errors import FormatError, SourceError, UnsupportedError
from chunkbook.importers.recognising import claims
from chunkbook.importers.vrt.document import VrtArray
from chunkbook.importers.vrt.packings import is_fill_value, scales_alike
from chunkbook.importers.vrt.source_bands import find_band
from chunkbook.importers.vrt.source_elements import SourceElement
from chunkbook.importers.vrt.values import InlineValues
from chunkbook.importers.vrt.windows import SourceWindow, find_window
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout
from chunkbook.model.options import Options
from chunkbook.model.part import Part, recipe_part
from chunkbook.model.source import Source
from chunkbook.scan.indexing import IsReferenceFile
from chunkbook.scan.preparing import Preparer
from chunkbook.scan.scanning import scan
from chunkbook.storage import locations

REMEDY = "Correct the VRT, or build from its files directly."

_SUPPORTED_FORMATS = ("netcdf3", "hdf5", "tiff")
"""In other formats, GDAL names or flips arrays in its own way."""


class PlacedSource(NamedTuple):
    """An array of an indexed file, with its place in an array of the VRT."""

    part: Part
    path: str
    window: SourceWindow
    is_unscaled: bool = False
    """Whether the VRT shows its physical values, and not the stored ones."""

    @property
    def header(self) -> Header:
        return self.part.headers[self.path]


class ArrayPlan(NamedTuple):
    """An array of the dataset, and what it is to be made of."""

    array: VrtArray
    contents: Sequence[PlacedSource | InlineValues]
    """Where they overlap, later entries cover earlier ones."""

    @property
    def sources(self) -> list[PlacedSource]:
        return [item for item in self.contents if isinstance(item, PlacedSource)]

    @property
    def inline_values(self) -> list[InlineValues]:
        return [item for item in self.contents if isinstance(item, InlineValues)]


def index_sources(named: Sequence[str], load: Callable[[str], Dataset]) -> dict[str, Part]:
    """Return a part for each location. Data files are indexed, and stores and files of references go to `load`."""
    files = [location for location in named if not claims(location)]
    results = scan(files, Preparer(Options()), known={}, workers=None, advance=lambda count: None)
    scanned = dict(zip(files, results, strict=True))
    parts = {}
    for location in named:
        result = scanned.get(location)
        if isinstance(result, Part):
            parts[location] = result
        elif result is None or isinstance(result, IsReferenceFile):
            try:
                parts[location] = recipe_part(location, load(location))
            except FormatError as error:
                raise SourceError(location, str(error), REMEDY) from error
        else:
            raise type(result)(location, result.cause, REMEDY)
    return parts


def plan_array(
    array: VrtArray, contents: Sequence[SourceElement | InlineValues], parts: Mapping[str, Part]
) -> ArrayPlan:
    """Find each of an array's sources among the indexed parts.

    Raises:
        UnsupportedError: This one array cannot be represented. The VRT's others may be.
        SourceError: A file does not have what the VRT takes from it.
    """
    planned: list[PlacedSource | InlineValues] = []
    for item in contents:
        if isinstance(item, InlineValues):
            planned.append(item)
            continue
        part = parts[item.location]
        try:
            planned.append(_place_source(array, item, part))
        except UnsupportedError:
            raise
        except FormatError as error:
            raise misfit_error(array, part, str(error)) from error
    return ArrayPlan(array, planned)


def misfit_error(array: VrtArray, part: Part, cause: str) -> SourceError:
    """Return the error for a file that cannot serve as a source of this array."""
    return SourceError(part.location, f"for {paths.shown(array.path)!r}, {cause}", REMEDY)


def _place_source(array: VrtArray, element: SourceElement, part: Part) -> PlacedSource:
    if isinstance(part.origin, Source) and part.origin.kind not in _SUPPORTED_FORMATS:
        raise FormatError(f"a source in the format {part.origin.kind!r} is not supported")
    if isinstance(element.array, int):
        band = find_band(part, element)
        path = band.path
        steps = (band.view, *element.steps)
    else:
        path = element.array
        steps = element.steps

    if path in part.unsupported:
        raise UnsupportedError(f"{part.unsupported[path]} (in {locations.file_name(part.location)})")
    if path not in part.headers:
        raise FormatError(f"it has no array {paths.shown(path)!r}")
    header = part.headers[path]
    if header.layout.dtype == "S1" and header.shape and array.dtype == object:
        raise UnsupportedError("characters that the VRT shows as strings are not supported")
    if element.packing is not None:
        layout = header.layouts[int(element.array) - 1] if header.packings else header.layout
        _require_own_packing(element.packing, layout)
    return PlacedSource(part, path, find_window(header.shape, steps, element.slab, array.shape), element.is_unscaled)


def _require_own_packing(declared: Attrs, layout: Layout) -> None:
    """A recipe unpacks each file by the file's own attributes, so those of a <ComplexSource> must say the same."""
    masks_alike = "_FillValue" not in declared or is_fill_value(np.float64(declared["_FillValue"]), layout)
    if not (scales_alike(declared, layout) and masks_alike):
        raise FormatError("a <ComplexSource> with another scale or nodata than the file's is not supported")
