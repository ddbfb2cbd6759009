"""ENVI: plain bytes with a text header beside them, presented as a GeoTIFF is."""

import warnings
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.bands import BAND_DATA, Bands, band_header, band_variables, nodata_markers
from chunkbook.formats.envi.sidecar import DataFile, find_data, find_header, is_header, listed, parse_items
from chunkbook.formats.georeference import Held, crs_of, placed_variables
from chunkbook.model.index import FileIndex, Header, Storage, Strided
from chunkbook.model.layout import Layout, c_strides
from chunkbook.model.limits import MAX_BANDS
from chunkbook.storage.bytesource import ByteSource

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_ORDERS = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
_SPECTRAL = ("wavelength", "fwhm", "bbl")
_MAP_ITEMS = ("map info", "projection info", "coordinate system string")
_APPLIED = {
    "samples", "lines", "bands", "header offset", "data type", "interleave", "byte order", "band names",
    "data ignore value", "data gain values", "data offset values", "coordinates", *_MAP_ITEMS,
}  # fmt: skip
_IN_AUX_XML = {b"<Scale>": "data gain values", b"<Offset>": "data offset values", b"<NoDataValue": "data ignore value"}


class _Image(NamedTuple):
    items: dict[str, str]
    contents: FileIndex
    end: int


def recognise(source: ByteSource) -> bool:
    return is_header(source.head) or find_header(source) is not None


def parse(source: ByteSource) -> FileIndex:
    is_sidecar = is_header(source.head)
    items, index, end = _describe(source.read(0, source.size) if is_sidecar else find_header(source) or b"")
    data = find_data(source.location) if is_sidecar else DataFile(source.location, source.size)
    if data.location.lower().endswith(".gz") or (source.head.startswith(b"\x1f\x8b\x08") and data.size != end):
        raise FormatError("its ENVI data is compressed as a whole, so it must be unpacked first")
    if end > data.size:
        raise FormatError(f"truncated: its ENVI header describes {end:,} bytes, but the data file has {data.size:,}")
    notes = b"" if source.is_remote else source.sidecar(f"{data.location}.aux.xml") or b""
    if lacking := [item for tag, item in _IN_AUX_XML.items() if tag in notes and item not in items]:
        raise FormatError(f"its .aux.xml, which is not read, holds what its ENVI header lacks: {', '.join(lacking)}")
    data_file = data.location if is_sidecar else ""
    return FileIndex(index.groups, index.headers, index.storage, dict(index.values), index.unsupported, data_file)


@lru_cache(64)
def _describe(text: bytes) -> _Image:
    items = parse_items(text)
    _check_plain(items)
    shape = _number(items, "bands"), _number(items, "lines"), _number(items, "samples")
    code, big, offset = _number(items, "data type"), _number(items, "byte order", 0), _number(items, "header offset", 0)
    order = _ORDERS.get(items.get("interleave", "bsq").lower())
    if code not in _TYPES or big > 1 or order is None or 0 in shape or shape[0] > MAX_BANDS:
        raise FormatError("damaged: its ENVI header has an impossible size, data type, byte order or interleave")
    dtype = np.dtype("<>"[big] + _TYPES[code])
    steps = c_strides([shape[axis] for axis in order], dtype.itemsize)
    axes = range(shape[0] == 1, 3)

    bands, spectral = _bands(items, shape[0], dtype), _spectral_variables(items, shape[0])
    placing = "".join(f"{name} = {items[name]}\n" for name in _MAP_ITEMS if name in items)
    held = {**(_grid_variables(placing, shape[1:]) if "map info" in items else {})}
    held |= band_variables(bands.descriptions)
    header = _band_data(shape[axes[0] :], dtype, bands, tuple(held), tuple(spectral))
    held |= spectral
    storage: dict[str, Storage] = {BAND_DATA: Strided(offset, tuple(steps[order.index(axis)] for axis in axes))}
    attrs = {
        name.replace(" ", "_"): value.strip("{}").strip()
        for name, value in items.items()
        if name not in _APPLIED and f"/{name}" not in spectral
    }
    has_points = "geo points" in items and "map info" not in items
    index = FileIndex(
        {"/": attrs},
        {BAND_DATA: header} | {path: own for path, (own, _) in held.items()},
        storage | dict.fromkeys(held),
        {path: values for path, (_, values) in held.items()},
        {"/gcps": "ground control points place no regular grid, so there is no x and y"} if has_points else {},
    )
    return _Image(items, index, offset + prod(shape) * dtype.itemsize)


def _check_plain(items: dict[str, str]) -> None:
    if _number(items, "file compression", 0):
        raise FormatError("its ENVI data is compressed as a whole, so it must be unpacked first")
    kind = items.get("file type", "ENVI")
    if not kind.lower().startswith(("envi", "other")) or any(word in kind.lower() for word in ("meta", "virtual")):
        raise FormatError(f"its ENVI header is for a file of type {kind!r}, not for plain data")
    if any(int(offset) for size in ("major", "minor") for offset in listed(items.get(f"{size} frame offsets", ""))):
        raise FormatError("ENVI data with frame offsets is not read; rewrite it with gdal_translate")


def _number(items: dict[str, str], name: str, default: int | None = None) -> int:
    if not (value := items.get(name, str(default))).isdecimal():
        raise FormatError(f"damaged: its ENVI header gives no whole number for {name!r}")
    return int(value)


def _bands(items: dict[str, str], count: int, dtype: np.dtype[Any]) -> Bands:
    gains, offsets = (
        [float(value) for value in listed(items.get(name, ""))] or [default] * count
        for name, default in (("data gain values", 1.0), ("data offset values", 0.0))
    )
    if not len(gains) == len(offsets) == count:
        raise FormatError("damaged: its ENVI header does not give one gain and offset for each band")
    names = (listed(items.get("band names", "")) + [""] * count)[:count]
    descriptions = tuple("" if name == f"Band {n}" else name for n, name in enumerate(names, 1))  # GDAL's stand-ins
    markers = nodata_markers(items.get("data ignore value", "").strip("{}"), dtype)
    return Bands(*markers, tuple(zip(gains, offsets, strict=True)), descriptions, ())


@lru_cache(256)
def _band_data(
    shape: tuple[int, ...], dtype: np.dtype[Any], bands: Bands, companions: tuple[str, ...], spectral: tuple[str, ...]
) -> Header:
    header = band_header(shape, Layout(dtype), bands, companions)
    names = [*header.attrs.get("coordinates", "").split(), *[path[1:] for path in spectral]]
    return replace(header, attrs={**header.attrs, "coordinates": " ".join(names)}) if spectral else header


def _spectral_variables(items: dict[str, str], count: int) -> Held:
    held = {}
    for name in _SPECTRAL:
        try:
            values = np.array(listed(items.get(name, "")), np.float64)
        except ValueError:
            continue  # it stays an attribute
        if len(values) == count:
            header = _spectral_header(count, "" if name == "bbl" else items.get("wavelength units", ""))
            held[f"/{name}"] = header, values.reshape(header.shape)
    return held


@lru_cache(64)
def _spectral_header(count: int, units: str) -> Header:
    dims, shape = (("/band",), (count,)) if count > 1 else ((), ())
    return Header(dims, shape, Layout(np.dtype(np.float64)), {"units": units} if units else {})


@lru_cache(256)
def _grid_variables(placing: str, shape: tuple[int, ...]) -> Held:
    """GDAL knows ENVI's projections and datums. It is shown a one-pixel image that has only these items."""
    import rasterio

    text = f"ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 1\ninterleave = bsq\nbyte order = 0\n{placing}"
    folder = uuid4().hex
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.MemoryFile(text.encode(), dirname=folder, filename="stub.hdr"),
        rasterio.MemoryFile(bytes(2), dirname=folder, filename="stub.img") as file,
    ):
        try:
            with file.open(driver="ENVI") as image:
                transform, crs = image.transform, crs_of(image)
        except rasterio.errors.RasterioError as error:
            raise FormatError("damaged: GDAL cannot read the map information of its ENVI header") from error
    return {} if transform.is_identity else placed_variables(transform.to_gdal(), shape, crs)
