"""The files whose arrays GDAL's own drivers would not read as the recipe does.

GDAL reads a TIFF, and any file whose packing must be undone, as classic *bands*: rasters of the last two axes.
"""

from typing import Any

import numpy as np

from chunkbook.exporters.context import ExportContext
from chunkbook.model import paths
from chunkbook.model.attrs import Array, is_number
from chunkbook.model.dataset import Variable
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import MISSING_ATTRS, Layout
from chunkbook.model.pieces import Pieces
from chunkbook.spelling import option
from chunkbook.storage import members
from chunkbook.zarr_view import Mismatch, NeedsReencoding
from chunkbook.zarr_view.grids import packing_text
from chunkbook.zarr_view.references import BENEATH_ANOTHER

_FORMATS_READ_ALIKE = ("netcdf3", "hdf5", "tiff")
_HDF5_FILTERS_IN_GDAL = ("deflate", "shuffle", "fletcher32", "szip")
_CHUNKS_COMPARED = 1024


def plan(context: ExportContext) -> list[str]:
    """Return the variables that GDAL must read through kerchunk. Raises NeedsReencoding if that is not allowed."""
    mismatches, in_bands = _survey(context)
    if context.request.reencode:
        return list(dict.fromkeys([*[mismatch.path for mismatch in mismatches], *in_bands]))
    if mismatches:
        raise NeedsReencoding(mismatches)
    if in_bands:
        context.log.warnings.append(
            f"GDAL reads windows of {', '.join(map(paths.shown, in_bands))} rightly, but gives wrong values for a "
            f"step or a bare index along x or y (write 5:6, not 5); {option('reencode', True)} mends that"
        )
    return []


def _survey(context: ExportContext) -> tuple[list[Mismatch], list[str]]:
    """Return the files that GDAL would misread, and the variables that it would read as bands."""
    is_tiff = np.array([source.kind == "tiff" for source in context.addresses.sources], bool)
    mismatches = []
    in_bands = []
    for path, misread in misread_files(context).items():
        variable = context.dataset.variables[path]
        assert variable.pieces is not None
        pieces = variable.pieces.get()
        is_band = (is_tiff[pieces.source] | variable.encoding.unpack) & (pieces.base != NOWHERE)
        if is_band.any():
            in_bands.append(path)
        thinned = pieces.source[is_band & _skips_rows_or_columns(variable, pieces)].tolist()
        files = dict.fromkeys(thinned, "only some of its rows or columns are taken, which GDAL gets wrong") | misread
        # In a multidimensional VRT, a later source covers an earlier one even where it has no data.
        files |= dict.fromkeys(pieces.source[pieces.layer > 0].tolist(), BENEATH_ANOTHER)
        if files:
            mismatches.append(Mismatch(path, files))
    return mismatches, in_bands


def misread_files(context: ExportContext) -> dict[str, dict[int, str]]:
    """Return for each variable with pieces the sources whose format or layout GDAL would misread, with the reasons."""
    sources = context.addresses.sources
    formats = np.array(["in an archive" if members.split(source.location) else source.kind for source in sources], str)
    format_names, format_numbers = np.unique(formats, return_inverse=True)
    written = {}
    for path, variable in context.dataset.variables.items():
        if variable.pieces:
            pieces = variable.pieces.get()
            written[path] = pieces.take(pieces.base != NOWHERE)
    may_be_links = _with_several_names(context, written)

    misread: dict[str, dict[int, str]] = {path: {} for path in written}
    for path, pieces in written.items():
        variable = context.dataset.variables[path]
        # Each pair of a layout and a format is judged once, however many files have it.
        pairs = pieces.layout * len(format_names) + format_numbers[pieces.source]
        for pair in np.unique(pairs).tolist():
            layout_number, format_number = divmod(pair, len(format_names))
            file_format = str(format_names[format_number])
            reason = _why_misread(variable, file_format, variable.layouts[layout_number], path in may_be_links)
            if reason:
                misread[path] |= dict.fromkeys(pieces.source[pairs == pair].tolist(), reason)
    return misread


def _skips_rows_or_columns(variable: Variable, pieces: Pieces) -> Array:
    """Return whether each piece skips cells along the last two axes of its source."""
    skips = (abs(pieces.step) > 1) & (pieces.count > 1)
    skips[:, len(variable.shape) :] = True  # these axes were selected away
    is_band_axis = np.zeros((len(variable.layouts), pieces.rank), bool)
    for number, layout in enumerate(variable.layouts):
        first_band_axis = source_rank(layout) - 2
        is_band_axis[number, : len(layout.axes)] = [
            axis is not None and axis >= first_band_axis for axis in layout.axes
        ]
    return np.asarray((skips & is_band_axis[pieces.layout]).any(axis=1))


def _with_several_names(context: ExportContext, written: dict[str, Pieces]) -> set[str]:
    """Return the variables that have the same bytes as an HDF5 array of another name. One of them may be a link."""
    arrays_at: dict[tuple[int, int], dict[str, str]] = {}
    for path, all_pieces in written.items():
        pieces = all_pieces.take(all_pieces.base != DEFERRED)
        if not pieces.size or context.addresses.sources[int(pieces.source[0])].kind != "hdf5":
            continue
        offset = int(pieces.base[0])
        if pieces.rows[0]:
            chunks = context.dataset.chunks[offset + np.arange(min(pieces.rows[0], _CHUNKS_COMPARED))]
            offsets, lengths, _ = chunks.T
            offset = int(offsets[lengths > 0].max(initial=0))
        if offset:
            layout = context.dataset.variables[path].layouts[pieces.layout[0]]
            arrays_at.setdefault((int(pieces.source[0]), offset), {})[path] = layout.array
    found: set[str] = set()
    for arrays in arrays_at.values():
        if len(set(arrays.values())) > 1:
            found.update(arrays)
    return found


def _why_misread(variable: Variable, file_format: str, layout: Layout, may_be_link: bool) -> str:
    """Return why GDAL would not read files of this format and layout as the recipe does, or ''."""
    if not file_format:
        return "only its byte ranges are known"
    if file_format not in _FORMATS_READ_ALIKE or not layout.array:
        return f"GDAL does not read it as the recipe does ({file_format})"
    if layout.dtype.kind not in "iuf" and (file_format != "tiff" or variable.encoding.unpack):
        return "GDAL does not read its type as the recipe does"
    lacking = [codec.name for codec in layout.codecs if codec.name not in _HDF5_FILTERS_IN_GDAL]
    if file_format == "hdf5" and lacking:
        return f"GDAL lacks its codec ({lacking[0]})"
    reason = _why_misdecoded(variable, layout)
    if not reason and file_format == "hdf5" and may_be_link:
        return "the array has several names, and GDAL follows no soft link"
    return reason


def _why_misdecoded(variable: Variable, layout: Layout) -> str:
    """Return why GDAL would give the stored values another meaning than the recipe does, or ''."""
    if "_Unsigned" in layout.packing.attrs:
        return "it relies on _Unsigned, which GDAL ignores"
    if variable.encoding.time_units:
        return f"its times count {layout.time_units}, and the dataset's {variable.encoding.time_units}"
    if not variable.encoding.unpack:
        return ""
    # A band has one nodata value, and GDAL's test for it is too rough for wide integers.
    is_wide_integer = layout.dtype.kind in "iu" and layout.dtype.itemsize > 2
    nodata_allowed = 0 if is_wide_integer else 1
    if source_rank(layout) < 2 or len(missing_values_of(layout)) > nodata_allowed:
        return f"it is packed in a way of its own ({packing_text(layout)})"
    return ""


def source_rank(layout: Layout) -> int:
    """Return the number of axes that the array has in its own file."""
    return len([axis for axis in layout.axes if axis is not None])


def missing_values_of(layout: Layout) -> list[Any]:
    """Return the distinct stored values, other than NaN, that mean missing."""
    found: set[Any] = set()
    for name in MISSING_ATTRS:
        stated = layout.packing.attrs.get(name, "")
        if is_number(stated):
            found.update(value.item() for value in np.ravel(stated) if not np.isnan(value))
    return list(found)
