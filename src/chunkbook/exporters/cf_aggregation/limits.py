"""The pieces that a reader of an aggregation would not read as the recipe does.

Such a reader takes a whole variable, and believes its file. A recipe may hold only a part of it, or have mended its
attributes, and keeps no record of what the file itself says. So the files' headers are read again.
"""

from collections.abc import Mapping
from math import isclose

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.aggregation import stated_missing_values
from chunkbook.errors import FormatError
from chunkbook.exporters.cf_aggregation.canonical import is_unpacked_by_readers
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.model.source import Source
from chunkbook.model.sparse import rejoined
from chunkbook.scan.indexing import IsReferenceFile
from chunkbook.scan.mends import CannotMend
from chunkbook.scan.mends.conversions import NO_CONVERSION, find_conversion
from chunkbook.scan.preparing import Preparer
from chunkbook.scan.scanning import scan
from chunkbook.storage import members

_NETCDF_KINDS = ("netcdf3", "hdf5")
_SINGLE_PRECISION = 1e-6


def has_only_netcdf_sources(dataset: Dataset) -> bool:
    """Return whether the netCDF library can open every source, as far as the recipe shows."""
    return not any(map(_why_no_netcdf_file, dataset.sources))


def index_netcdf_sources(dataset: Dataset) -> dict[str, Part]:
    """Return the index of each source that the netCDF library can open, by its location and without any mends."""
    files = list(dict.fromkeys(source.location for source in dataset.sources if not _why_no_netcdf_file(source)))
    indexes = {}
    for result in scan(files, Preparer(Options()), known={}, workers=None, advance=lambda count: None):
        if isinstance(result, Part):
            indexes[result.location] = result
        elif not isinstance(result, IsReferenceFile):
            raise type(result)(result.location, result.cause, "An aggregation needs the header of every file.")
    return indexes


def why_no_fragments(dataset: Dataset, variable: Variable, indexes: Mapping[str, Part]) -> list[str]:
    """Return for each of a variable's pieces why it cannot be a fragment, or ''."""
    assert variable.pieces is not None
    pieces = rejoined(variable.pieces.get(), variable.layouts)
    if pieces.has_layers:
        return ["it overlaps other files, and the valid values are taken"] * pieces.size
    spans = np.stack([pieces.count, pieces.origin, pieces.step], axis=-1).tolist()
    misreadings: dict[tuple[Header, int], str] = {}  # files that share a header are judged once
    reasons = []
    for source_number, layout_number, span in zip(pieces.source.tolist(), pieces.layout.tolist(), spans, strict=True):
        source = dataset.sources[source_number]
        layout = variable.layouts[layout_number]
        index = indexes.get(source.location)
        header = index.headers.get(layout.array) if index else None
        if header is None or source.data:
            reasons.append(_why_no_netcdf_file(source) or "the values are no variable of a plain netCDF file")
            continue
        if (header, layout_number) not in misreadings:
            misreadings[header, layout_number] = _why_misread(variable, layout, header)
        reasons.append(_why_not_whole(header, layout, span, len(variable.dims)) or misreadings[header, layout_number])
    return reasons


def _why_no_netcdf_file(source: Source) -> str:
    if source.data or not source.kind:
        return "only its byte ranges are known"
    if source.kind not in _NETCDF_KINDS:
        return f"it is no netCDF file ({source.kind})"
    return "it is in an archive" if members.split(source.location) else ""


def _why_not_whole(header: Header, layout: Layout, spans: list[list[int]], rank: int) -> str:
    """A fragment may lack axes of length 1. It may have no others, nor another order."""
    for axis, (count, origin, step) in zip(layout.axes, spans, strict=True):
        if axis is None:
            if count > 1:
                return "its values are repeated along a dimension that it lacks"
        elif count != header.shape[axis]:
            return "only a part of its variable is taken"
        elif origin != 0 or (step != 1 and count > 1):
            return "its values are taken in another order"
    axes = [axis for axis in layout.axes[:rank] if axis is not None]
    if len(axes) < len(header.shape):
        return "it has a dimension that the dataset lacks"
    return "" if axes == sorted(axes) else "its dimensions are in another order"


def _why_misread(variable: Variable, layout: Layout, header: Header) -> str:
    """Return why the file's own attributes would give other values than the recipe's do, or ''."""
    in_file = header.layout.packing
    in_recipe = layout.packing
    if not (in_file.is_usable and in_recipe.is_usable):
        return "its scale or offset is not a number"
    if times.is_time(variable.attrs) and "units" in header.attrs:
        if not _has_clock(header.attrs, {**variable.attrs, "units": layout.time_units or variable.attrs["units"]}):
            return "the recipe has mended its time units or calendar"
        conversion = NO_CONVERSION
    elif not text(header.attrs, "units") or not text(variable.attrs, "units"):
        if variable.encoding.time_units:
            return "it has no time units of its own, and the files' epochs differ"
        conversion = NO_CONVERSION
    else:
        try:
            conversion = find_conversion(layout.array, header.attrs, variable.attrs["units"])
        except CannotMend:
            return f"the recipe has mended its units, {header.attrs['units']!r}"

    scale = float(in_file.attrs.get("scale_factor", 1)) * conversion.factor
    offset = float(in_file.attrs.get("add_offset", 0)) * conversion.factor + conversion.shift
    scales_alike = isclose(scale, in_recipe.attrs.get("scale_factor", 1), rel_tol=_SINGLE_PRECISION)
    shifts_alike = isclose(offset, in_recipe.attrs.get("add_offset", 0), rel_tol=_SINGLE_PRECISION)
    if not (scales_alike and shifts_alike) or in_file.attrs.get("_Unsigned") != in_recipe.attrs.get("_Unsigned"):
        return "the recipe has mended its units or its packing"

    theirs, ours = (set(stated_missing_values(each.attrs, layout.dtype).tolist()) for each in (in_file, in_recipe))
    # Where the stored numbers are the values, the aggregation variable can declare further missing ones.
    masks_alike = theirs == ours if is_unpacked_by_readers(variable) else theirs <= ours
    return "" if masks_alike else "the recipe has mended its missing values"


def _has_clock(in_file: Attrs, expected: Attrs) -> bool:
    """A fragment without a calendar takes the aggregation variable's."""
    calendar = times.calendar_of(expected)
    if "calendar" in in_file and times.calendar_of(in_file) != calendar:
        return False
    units = text(in_file, "units")
    try:
        return units == expected["units"] or (
            times.parse_units(units, calendar) == times.parse_units(expected["units"], calendar)
        )
    except FormatError:
        return False
