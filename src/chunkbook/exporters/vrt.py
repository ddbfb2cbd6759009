"""A GDAL multidimensional VRT."""

import re
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

import numpy as np

from chunkbook.edit.cutting import isel
from chunkbook.exporters import kerchunk, openers, vrt_sources
from chunkbook.exporters.addresses import Addresses
from chunkbook.exporters.arrays import ZarrArray
from chunkbook.exporters.attributes import Exported, exported
from chunkbook.exporters.geography import axes_of, crs_of
from chunkbook.exporters.job import Job
from chunkbook.exporters.kerchunk_files import write_json_arrays
from chunkbook.exporters.misfits import Misfits
from chunkbook.exporters.vrt_limits import survey
from chunkbook.exporters.vrt_sources import child, gdal_type, joined, number_text
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, is_number, text
from chunkbook.model.dataset import Variable
from chunkbook.model.layout import Packing, native
from chunkbook.read.reader import Reader
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import write_atomically

_DIMENSIONS = {
    "x": {"type": "HORIZONTAL_X", "direction": "EAST"},
    "y": {"type": "HORIZONTAL_Y", "direction": "NORTH"},
    "z": {"type": "VERTICAL"},
    "t": {"type": "TEMPORAL"},
}
_LEADING_SPACE = re.compile("<Value>([ \t\r\n])")
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def plan(job: Job) -> list[str]:
    """The variables that GDAL must read through kerchunk references."""
    misfits, banded = survey(job)
    if misfits and not job.request.reencode:
        raise Misfits(misfits)
    if banded and not job.request.reencode:
        job.warnings.append(
            f"GDAL reads windows of {', '.join(map(paths.shown, banded))} rightly, but gives wrong values for a step "
            "or a bare index along x or y (write 5:6, not 5); --reencode mends that"
        )
    return list(dict.fromkeys([*[misfit.path for misfit in misfits], *banded * job.request.reencode]))


def _turn_north_up(job: Job) -> None:
    """terra reads a rising y backwards, and GDAL gets that wrong where a source covers only part of the axis."""
    dataset = job.dataset
    for dim in [dim for dim, axis in axes_of(dataset).items() if axis == "y"]:
        y = Reader(dataset.sources, dataset.chunks).whole(dataset.variables[dim])
        spans = [
            v.pieces.get().count[:, v.dims.index(dim)] for v in dataset.variables.values() if v.pieces and dim in v.dims
        ]
        if len(y) > 1 and y[0] < y[-1] and any((cells < len(y)).any() for cells in spans):
            job.dataset = isel(job.dataset, {dim: slice(None, None, -1)})
            job.addresses = Addresses(job.dataset.sources, job.request.rewrite)
            job.notes.append(f"{paths.shown(dim)} runs from north to south, which terra needs in a mosaic")


def write(job: Job) -> None:
    _turn_north_up(job)
    dataset, output, side = job.dataset, job.request.output, f"{job.request.output}.json"
    indirect = {array.path: array for array in kerchunk.plan(job, plan(job))}
    if empty := [path for path, variable in dataset.variables.items() if 0 in variable.shape]:
        job.warnings.append(f"left out, as a VRT holds no empty array: {', '.join(map(paths.shown, empty))}")
    root, axes = Element("VRTDataset"), axes_of(dataset)
    groups = {"/": child(root, "Group", name="/")}
    sizes = {dim: size for dim, size in dataset.sizes().items() if size}
    for path in sorted({above for name in (*sizes, *dataset.variables) for above in paths.lineage(paths.parent(name))}):
        groups.setdefault(path, Element("Group", name=paths.leaf(path)))
    for dim, size in sizes.items():
        about = _DIMENSIONS.get(axes.get(dim, ""), {}) | ({"indexingVariable": paths.leaf(dim)} if dim in axes else {})
        child(groups[paths.parent(dim)], "Dimension", name=paths.leaf(dim), size=str(size), **about)
    for path, variable in dataset.variables.items():
        if path not in empty:
            _add_array(groups[paths.parent(path)], job, path, axes, indirect.get(path), side)
            job.advance(0 if path in indirect else variable.nbytes)
    for path, group in groups.items():
        _add_attributes(group, dataset.groups.get(path, {}))
    for path, group in list(groups.items())[1:]:
        groups[paths.parent(path)].append(group)
    with write_atomically(output, job.request.overwrite) as file:
        file.write(_document(root))
        if indirect:
            write_json_arrays(job, list(indirect.values()), side)
            job.notes.append(f"{', '.join(map(paths.shown, indirect))} go through {locations.shown(side)}")
    job.openers = openers.for_gdal(job, openers.for_gdal_path(locations.shown(output)))
    job.notes.append("xarray cannot open a multidimensional VRT; export .parquet for it")


def _document(root: Element) -> bytes:
    indent(root)
    xml = _NOT_XML.sub("\ufffd", tostring(root, "unicode"))
    # GDAL drops white space at the start of a text, unless it is escaped.
    return _LEADING_SPACE.sub(lambda space: f"<Value>&#{ord(space[1])};", xml).encode() + b"\n"


def _add_array(
    group: Element, job: Job, path: str, axes: dict[str, str], indirect: ZarrArray | None, side: str
) -> None:
    variable = job.dataset.variables[path]
    own = exported(job.dataset, path, variable.encoding.dtype, variable.attrs)
    dtype, marker, attrs = Exported(indirect.dtype, indirect.marker, dict(indirect.attrs)) if indirect else own
    if marker is None and variable.encoding.unpack and dtype.kind == "f":
        marker = np.nan
    array = child(group, "Array", name=paths.leaf(path))
    child(array, "DataType", gdal_type(native(dtype)))
    for dim in variable.dims:
        child(array, "DimensionRef", ref=paths.leaf(dim) if paths.parent(dim) == paths.parent(path) else dim)
    if variable.shape and variable.layouts and (chunks := variable.layouts[0].chunks):
        child(array, "BlockSize", joined(list(map(min, chunks, variable.shape))))
    _add_crs(array, crs_of(job.dataset, path), [axes.get(dim, "") for dim in variable.dims])
    if text(attrs, "units"):
        child(array, "Unit", attrs.pop("units"))
    if marker is not None and dtype.kind in "iuf":
        child(array, "NoDataValue", number_text(marker))
        if dtype.kind in "iu" and float(marker) != int(marker):
            job.warnings.append(
                f"GDAL rounds a VRT's fill value, and so may not mask {marker} in {paths.shown(path)}; "
                "a .parquet export has it right"
            )
    for tag, name in (("Offset", "add_offset"), ("Scale", "scale_factor")):
        if name in attrs and Packing(attrs).is_usable:
            child(array, tag, number_text(attrs.pop(name)))
    if indirect:
        source = child(array, "Source")
        vrt_sources.add_file_name(source, side, job.request.output)
        child(source, "SourceArray", path)
        order = np.argsort(indirect.grid.order).tolist()
        vrt_sources.add_geometry(source, order, vrt_sources.whole(variable.shape), len(order))
    elif variable.values is None:
        vrt_sources.add_sources(array, job, variable)
    else:
        _add_values(array, variable, variable.values.view(dtype) if dtype.kind in "iu" else variable.values)
    _add_attributes(array, attrs)


def _add_crs(array: Element, crs: Any, axes: list[str]) -> None:
    if crs:
        # A rotated raster has no x and y, and they are then its last axes.
        x, y = (axes.index(name) + 1 if name in axes else len(axes) - back for name, back in (("x", 0), ("y", 1)))
        first, second = (axis.direction for axis in crs.axis_info[:2])
        y_first = (first, second) == ("north", "east") or crs.axis_info[0].name.lower().startswith("northing")
        child(array, "SRS", crs.to_wkt(), dataAxisToSRSAxisMapping=joined([y, x] if y_first else [x, y]))


def _add_values(array: Element, variable: Variable, values: Array) -> None:
    box = {"offset": joined([0] * values.ndim), "count": joined(variable.shape)} if values.ndim else {}
    if values.dtype.kind in "iuf":
        child(array, "InlineValues", " ".join(map(repr, values.ravel().tolist())), **box)
        return
    listed = child(array, "InlineValuesWithValueElement", **box)
    for value in values.ravel().tolist():
        child(listed, "Value", value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _add_attributes(parent: Element, attrs: Attrs) -> None:
    for name, value in attrs.items():
        values = [number_text(n) for n in np.ravel(value)] if is_number(value) else value
        if name and (values := values if isinstance(values, list) else [str(values)]):
            attribute = child(parent, "Attribute", name=name)
            child(attribute, "DataType", gdal_type(value.dtype) if is_number(value) else "String")
            for item in values:
                child(attribute, "Value", item)
