"""From an ENVI header, or from the data file beside it, to an index."""

from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.bands import BandMetadata, along_bands, band_coordinates, image_index, parse_nodata
from chunkbook.formats.envi.file_pairs import EnviDataFile, find_data_file, find_header
from chunkbook.formats.envi.header import integer_item, is_header, list_item, parse_items, without_braces
from chunkbook.formats.envi.map_info import MAP_ITEMS, read_georeferencing
from chunkbook.formats.georeference import Coordinates
from chunkbook.model.index import FileIndex, Strided
from chunkbook.model.layout import Layout, c_strides
from chunkbook.model.limits import MAX_BANDS
from chunkbook.storage.bytesource import ByteSource

_DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_BYTE_ORDERS = {0: "<", 1: ">"}
_INTERLEAVES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
"""The order in which the axes (band, y, x) are stored, from slowest to fastest."""

_SPECTRAL_ITEMS = ("wavelength", "fwhm", "bbl")
_NOT_ATTRIBUTES = {
    "samples", "lines", "bands", "header offset", "data type", "interleave", "byte order", "band names",
    "data ignore value", "data gain values", "data offset values", "coordinates", *MAP_ITEMS,
}  # fmt: skip
_ITEMS_FOR_AUX_XML_TAGS = {
    b"<Scale>": "data gain values",
    b"<Offset>": "data offset values",
    b"<NoDataValue": "data ignore value",
}

_GZIP_SIGNATURE = b"\x1f\x8b\x08"
_COMPRESSED = "its ENVI data is compressed as a whole, so it must be unpacked first"
_IMPOSSIBLE = "damaged: its ENVI header has an impossible size, data type, byte order or interleave"


class _EnviImage(NamedTuple):
    """What a header says of its image."""

    items: dict[str, str]
    shape: tuple[int, int, int]
    """Its bands, lines and samples."""
    dtype: np.dtype[Any]
    offset: int

    @property
    def data_end(self) -> int:
        """The size that the data file must at least have."""
        return self.offset + prod(self.shape) * self.dtype.itemsize


def recognise(source: ByteSource) -> bool:
    """Return whether this is an ENVI header, or a file that has one beside it."""
    return is_header(source.head) or find_header(source) is not None


def parse(source: ByteSource) -> FileIndex:
    """Return the index of an ENVI image. `source` may be its header or its data file."""
    if is_header(source.head):
        header = source.read(0, source.size)
        data_file = find_data_file(source.location)
    else:
        header = find_header(source) or b""
        data_file = EnviDataFile(source.location, source.size)
    image = _describe(header)

    # Plain values may happen to start like gzip, but then the file has the size that its header says.
    looks_gzipped = source.head.startswith(_GZIP_SIGNATURE) and data_file.size != image.data_end
    if looks_gzipped or data_file.location.lower().endswith(".gz"):
        raise FormatError(_COMPRESSED)
    if image.data_end > data_file.size:
        sizes = f"describes {image.data_end:,} bytes, but the data file has {data_file.size:,}"
        raise FormatError(f"truncated: its ENVI header {sizes}")
    if not source.is_remote:
        _check_aux_xml(source.sidecar(f"{data_file.location}.aux.xml") or b"", image.items)

    # Files with equal headers share an index, and the caller adds to `values`.
    shared = _index(header)
    index = replace(shared, values=dict(shared.values))
    if data_file.location != source.location:
        index.data_file = data_file.location
    return index


def _check_aux_xml(aux_xml: bytes, items: dict[str, str]) -> None:
    """GDAL would apply a scale, offset or nodata value from this sidecar, and so show other values than the recipe."""
    lacking = [item for tag, item in _ITEMS_FOR_AUX_XML_TAGS.items() if tag in aux_xml and item not in items]
    if lacking:
        raise FormatError(f"its .aux.xml, which is not read, holds what its ENVI header lacks: {', '.join(lacking)}")


@lru_cache(64)
def _describe(header: bytes) -> _EnviImage:
    items = parse_items(header)
    _check_is_plain_data(items)
    shape = (integer_item(items, "bands"), integer_item(items, "lines"), integer_item(items, "samples"))
    if 0 in shape or shape[0] > MAX_BANDS:
        raise FormatError(_IMPOSSIBLE)
    return _EnviImage(items, shape, _dtype(items), offset=integer_item(items, "header offset", default=0))


@lru_cache(64)
def _index(header: bytes) -> FileIndex:
    """This makes the coordinates, so it comes after the check that the file is as large as its header says."""
    items, shape, dtype, offset = _describe(header)
    band_count = shape[0]
    first_axis = 0 if band_count > 1 else 1  # a single band has no axis of its own

    bands = _band_metadata(items, band_count, dtype)
    grid, left_out = read_georeferencing(items, shape[1:])
    spectral = _spectral_coordinates(items, band_count)
    attrs = {}
    for name, value in items.items():
        if name not in _NOT_ATTRIBUTES and f"/{name}" not in spectral:
            attrs[name.replace(" ", "_")] = without_braces(value)
    return image_index(
        shape=shape[first_axis:],
        layout=Layout(dtype),
        storage=Strided(offset, _strides(items, shape, dtype)[first_axis:]),
        bands=bands,
        coordinates=grid | band_coordinates(bands.descriptions) | spectral,
        attrs=attrs,
        unsupported=left_out,
    )


def _check_is_plain_data(items: dict[str, str]) -> None:
    if integer_item(items, "file compression", default=0):
        raise FormatError(_COMPRESSED)
    file_type = items.get("file type", "ENVI")
    words = file_type.lower()
    if not words.startswith(("envi", "other")) or "meta" in words or "virtual" in words:
        raise FormatError(f"its ENVI header is for a file of type {file_type!r}, not for plain data")
    frame_offsets = list_item(items, "major frame offsets") + list_item(items, "minor frame offsets")
    if any(map(int, frame_offsets)):
        raise FormatError("ENVI data with frame offsets is not read; rewrite it with gdal_translate")


def _dtype(items: dict[str, str]) -> np.dtype[Any]:
    data_type = integer_item(items, "data type")
    byte_order = integer_item(items, "byte order", default=0)
    if data_type not in _DATA_TYPES or byte_order not in _BYTE_ORDERS:
        raise FormatError(_IMPOSSIBLE)
    return np.dtype(_BYTE_ORDERS[byte_order] + _DATA_TYPES[data_type])


def _strides(items: dict[str, str], shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    """Return the bytes between neighbours along band, y and x."""
    stored_axes = _INTERLEAVES.get(items.get("interleave", "bsq").lower())
    if stored_axes is None:
        raise FormatError(_IMPOSSIBLE)
    stored_strides = c_strides([shape[axis] for axis in stored_axes], dtype.itemsize)
    return tuple(stored_strides[stored_axes.index(axis)] for axis in range(3))


def _band_metadata(items: dict[str, str], band_count: int, dtype: np.dtype[Any]) -> BandMetadata:
    gains = _number_for_each_band(items, "data gain values", band_count, default=1.0)
    offsets = _number_for_each_band(items, "data offset values", band_count, default=0.0)
    descriptions = [""] * band_count
    for band, name in enumerate(list_item(items, "band names")[:band_count]):
        if name != f"Band {band + 1}":  # what GDAL writes for a band that has no name
            descriptions[band] = name
    return BandMetadata(
        nodata=parse_nodata(without_braces(items.get("data ignore value", "")), dtype),
        scales_and_offsets=tuple(zip(gains, offsets, strict=True)),
        descriptions=tuple(descriptions),
    )


def _number_for_each_band(items: dict[str, str], name: str, band_count: int, default: float) -> list[float]:
    entries = list_item(items, name)
    if not entries:
        return [default] * band_count
    if len(entries) != band_count:
        raise FormatError("damaged: its ENVI header does not give one gain and offset for each band")
    return [float(entry) for entry in entries]


def _spectral_coordinates(items: dict[str, str], band_count: int) -> Coordinates:
    """An item that is not one number for each band stays an attribute."""
    coordinates = {}
    for name in _SPECTRAL_ITEMS:
        try:
            values = np.array(list_item(items, name), np.float64)
        except ValueError:
            continue
        if len(values) == band_count:
            units = "" if name == "bbl" else items.get("wavelength units", "")  # the bad band list holds 0 and 1
            coordinates[f"/{name}"] = along_bands(values, units)
    return coordinates
