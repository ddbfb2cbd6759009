"""Writing the VRT: its place on the ground, and each band's name, date, unit and packing."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.cf.packing import missing_value
from chunkbook.edit.lookup import find_paths
from chunkbook.errors import UsageError
from chunkbook.exporters import kerchunk
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.crs import crs_of
from chunkbook.exporters.opening_lines import gdal_path, note_local_paths, raster_in_gdal_and_r
from chunkbook.exporters.vrt.bands.labels import BandLabel, band_labels
from chunkbook.exporters.vrt.bands.raster import Raster, raster_of
from chunkbook.exporters.vrt.bands.sources import has_reversed_pieces, kerchunk_sources, piece_sources, unfit_files
from chunkbook.exporters.vrt.document import REFERENCES_ENDING
from chunkbook.exporters.vrt.elements import add_child, document_bytes, gdal_type, number_text, with_commas
from chunkbook.exporters.vrt.limits import misread_files
from chunkbook.exporters.vrt.sources import has_files_outside_folder
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Encoding
from chunkbook.model.layout import Packing, native
from chunkbook.storage import locations
from chunkbook.storage.write.staging import staged_files
from chunkbook.zarr_view import Mismatch, NeedsReencoding, VirtualArray
from chunkbook.zarr_view.portable import PortableEncoding, portable_encoding

_BLOCK_LENGTH = 512
"""Larger than GDAL's default of 128, since each block of a band may cost the inflating of a whole stored chunk."""


def write(context: ExportContext) -> None:
    """Write the variable that the request names as a classic VRT, with side files if it is read through kerchunk."""
    output = context.request.output
    path = _variable_path(context)
    raster = raster_of(context.dataset, path)
    with staged_files(output, context.request.overwrite) as staged:
        virtual = _through_kerchunk(context, path, raster)
        encoding = _band_encoding(context, path, virtual)
        root = _empty_raster(context, path, raster)
        bands = [
            _add_band(root, number, label, encoding) for number, label in enumerate(band_labels(context, path, raster))
        ]
        if virtual:
            references = output + REFERENCES_ENDING
            kerchunk.write_references(context, [virtual], staged + REFERENCES_ENDING, references)
            context.log.notes.append(f"{paths.shown(path)} goes through {locations.shown(references)}")
            sources = kerchunk_sources(raster, virtual, references, output)
        else:
            sources = piece_sources(context, raster)
        for number, source in sources:
            bands[number].append(source)
        Path(staged).write_bytes(document_bytes(root))
    if virtual or has_reversed_pieces(raster) or has_files_outside_folder(context):
        note_local_paths(context)
    context.log.opening_lines = raster_in_gdal_and_r(context, gdal_path(locations.shown(output)))


def _variable_path(context: ExportContext) -> str:
    name = context.request.bands
    assert name is not None
    found = find_paths(name, context.dataset.variables)
    if len(found) > 1:
        raise UsageError(f"{name!r} stands for several variables\nName one of: {', '.join(found)}.")
    return found[0]


def _through_kerchunk(context: ExportContext, path: str, raster: Raster) -> VirtualArray | None:
    """Return the Zarr array that stands in for a variable whose files GDAL would misread, if that is allowed."""
    if raster.variable.pieces is not None:
        files = unfit_files(context, raster) | misread_files(context)[path]
        if not files:
            return None
        if not context.request.reencode:
            raise NeedsReencoding([Mismatch(path, files)])
    return kerchunk.plan(context, [path])[0]


def _band_encoding(context: ExportContext, path: str, virtual: VirtualArray | None) -> PortableEncoding:
    variable = context.dataset.variables[path]
    if virtual:
        encoding = PortableEncoding(virtual.spec.dtype, virtual.spec.fill_value, dict(virtual.spec.attrs))
    else:
        encoding = portable_encoding(context.dataset, path, variable.encoding.dtype, variable.attrs)
    if encoding.fill_value is None:  # floats get NaN, since the cells that no source fills would otherwise be 0
        return encoding._replace(fill_value=missing_value(Encoding(native(encoding.dtype)), encoding.attrs))
    return encoding


def _empty_raster(context: ExportContext, path: str, raster: Raster) -> Element:
    height = raster.variable.shape[raster.row_axis]
    width = raster.variable.shape[raster.column_axis]
    root = Element("VRTDataset", rasterXSize=str(width), rasterYSize=str(height))
    crs = crs_of(context.dataset, path) if raster.transform else None
    if crs:
        add_child(root, "SRS", crs.wkt, dataAxisToSRSAxisMapping="2,1" if crs.is_y_first else "1,2")
    if not raster.transform:
        context.log.warnings.append(f"{paths.shown(path)} has no x and y, so the raster's coordinates count its pixels")
    # With no transform at all, terra would turn the raster upside down.
    transform = raster.transform or (0, 1, 0, height, 0, -1)
    add_child(root, "GeoTransform", with_commas(map(number_text, transform)))
    return root


def _add_band(root: Element, number: int, label: BandLabel, encoding: PortableEncoding) -> Element:
    band = add_child(root, "VRTRasterBand", dataType=gdal_type(native(encoding.dtype)), band=str(number + 1))
    band.set("blockXSize", str(_BLOCK_LENGTH))
    band.set("blockYSize", str(_BLOCK_LENGTH))
    add_child(band, "Description", label.name)
    units = text(encoding.attrs, "units")
    metadata = add_child(band, "Metadata")
    for key, value in {"DATE_TIME": label.date, "UNIT": units}.items():  # these are terra's names
        if value:
            add_child(metadata, "MDI", value, key=key)
    if units:
        add_child(band, "UnitType", units)
    if encoding.fill_value is not None:
        add_child(band, "NoDataValue", number_text(np.asarray(encoding.fill_value)))
    if Packing(encoding.attrs).is_usable:
        for tag, name in (("Offset", "add_offset"), ("Scale", "scale_factor")):
            if name in encoding.attrs:
                add_child(band, tag, number_text(encoding.attrs[name]))
    return band
