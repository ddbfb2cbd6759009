"""The files whose arrays GDAL's own drivers would not read as the recipe does."""

from typing import Any

import numpy as np

from chunkbook.exporters.grids import packing_text
from chunkbook.exporters.job import Job
from chunkbook.exporters.misfits import Misfit
from chunkbook.model.attrs import is_number
from chunkbook.model.dataset import Variable
from chunkbook.model.index import NOWHERE
from chunkbook.model.layout import MISSING_ATTRS, Layout
from chunkbook.model.pieces import Pieces
from chunkbook.storage import members

_HDF5_FILTERS = ("deflate", "shuffle", "fletcher32", "szip")


def survey(job: Job) -> tuple[list[Misfit], list[str]]:
    """The misfits, and the variables made of classic bands, which GDAL reads rightly only in steps of 1 or -1."""
    named = ["in an archive" if members.split(source.location) else source.kind for source in job.addresses.sources]
    kinds, kind_of = np.unique(np.array(named, str), return_inverse=True)
    is_tiff = np.array([source.kind == "tiff" for source in job.addresses.sources], bool)
    stored = {path: v.pieces.get() for path, v in job.dataset.variables.items() if v.pieces}
    linked, misfits, banded = _linked(job, stored), [], []
    for path, pieces in stored.items():
        variable, pieces = job.dataset.variables[path], pieces.take(pieces.base != NOWHERE)
        in_bands = is_tiff[pieces.source] | variable.encoding.unpack
        files = dict.fromkeys(
            pieces.source[in_bands & _is_thinned(variable, pieces)].tolist(),
            "only some of its rows or columns are taken, which GDAL gets wrong",
        )
        pairs = pieces.layout * len(kinds) + kind_of[pieces.source]
        for pair in np.unique(pairs).tolist():
            kind, layout = str(kinds[pair % len(kinds)]), variable.layouts[pair // len(kinds)]
            why = _obstacle(variable, kind, layout)
            if not why and kind == "hdf5" and path in linked:
                why = "the array has several names, and GDAL follows no soft link"
            if why:
                files |= dict.fromkeys(pieces.source[pairs == pair].tolist(), why)
        misfits += [Misfit(path, files)] * bool(files)
        banded += [path] * bool(in_bands.any())
    return misfits, banded


def _is_thinned(variable: Variable, pieces: Pieces) -> Any:
    """Whether each piece skips cells along the last two axes of its source."""
    skips = (abs(pieces.step) > 1) & (pieces.count > 1)
    skips[:, len(variable.shape) :] = True
    in_band = np.zeros((len(variable.layouts), pieces.rank), bool)
    for row, layout in zip(in_band, variable.layouts, strict=True):
        row[: len(layout.axes)] = [own is not None and own >= own_rank(layout) - 2 for own in layout.axes]
    return (skips & in_band[pieces.layout]).any(axis=1)


def _linked(job: Job, stored: dict[str, Pieces]) -> set[str]:
    """The variables that begin at the same byte as an HDF5 array of another name. One of them may be a link."""
    names: dict[tuple[int, int], dict[str, str]] = {}
    for path, pieces in stored.items():
        for row in np.flatnonzero(pieces.base != NOWHERE)[:1]:
            source, offset = int(pieces.source[row]), int(pieces.base[row])
            if job.addresses.sources[source].kind != "hdf5":
                continue
            if pieces.rows[row]:
                chunks = job.dataset.chunks[offset + np.arange(min(pieces.rows[row], 1024))]
                offset = int((chunks[:, 0] * (chunks[:, 1] > 0)).max())
            if offset:
                array = job.dataset.variables[path].layouts[pieces.layout[row]].array
                names.setdefault((source, offset), {})[path] = array
    return {path for alike in names.values() if len(set(alike.values())) > 1 for path in alike}


def _obstacle(variable: Variable, kind: str, layout: Layout) -> str:
    if kind not in ("netcdf3", "hdf5", "tiff") or not layout.array:
        return f"GDAL does not read it as the recipe does ({kind})" if kind else "only its byte ranges are known"
    if layout.dtype.kind not in "iuf" and not (kind == "tiff" and not variable.encoding.unpack):
        return "GDAL does not read its type as the recipe does"
    if kind == "hdf5" and (lacked := [codec.name for codec in layout.codecs if codec.name not in _HDF5_FILTERS]):
        return f"GDAL lacks its codec ({lacked[0]})"
    if "_Unsigned" in layout.packing.attrs:
        return "it relies on _Unsigned, which GDAL ignores"
    if variable.encoding.time_units:
        return f"its times count {layout.time_units}, and the dataset's {variable.encoding.time_units}"
    is_wide = layout.dtype.kind in "iu" and layout.dtype.itemsize > 2  # GDAL's nodata test is approximate
    markers = markers_of(layout)
    if variable.encoding.unpack and (own_rank(layout) < 2 or len(markers) > 1 or (is_wide and markers)):
        return f"it is packed in a way of its own ({packing_text(layout)})"
    return ""


def own_rank(layout: Layout) -> int:
    return sum(axis is not None for axis in layout.axes)


def markers_of(layout: Layout) -> list[Any]:
    given = [value for name in MISSING_ATTRS if is_number(value := layout.packing.attrs.get(name, ""))]
    return list({marker.item() for value in given for marker in np.ravel(value) if marker == marker})
