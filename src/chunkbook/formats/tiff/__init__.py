"""TIFF, BigTIFF and GeoTIFF, as `band_data` over (band, y, x)."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.tiff.directory import read_directories
from chunkbook.formats.tiff.georeferencing import grid_variables
from chunkbook.formats.tiff.metadata import Bands, read_metadata
from chunkbook.formats.tiff.storage import locate
from chunkbook.model.attrs import Array
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.layout import Layout, Packing, native
from chunkbook.model.roles import BAND_DESCRIPTION
from chunkbook.storage.bytesource import ByteSource

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_DATA = "/band_data"
_OVERVIEW, _MASK = 1, 4


def parse(source: ByteSource, overview: int) -> FileIndex:
    full, *others = read_directories(source)
    kinds = [tags.number("NewSubfileType", 0) for tags in others]
    overviews = [tags for tags, kind in zip(others, kinds, strict=True) if kind & (_OVERVIEW | _MASK) == _OVERVIEW]
    overviews.sort(key=lambda tags: -tags.number("ImageWidth"))
    if overview > len(overviews):
        raise FormatError(f"it has no overview {overview}, only {len(overviews)}")
    image = [full, *overviews][overview]
    if image.number("SamplesPerPixel", 1) != full.number("SamplesPerPixel", 1):
        raise FormatError(f"its overview {overview} is a thumbnail with other bands")

    shape, layout, storage = locate(image, source)
    attrs, bands = read_metadata(full, layout.dtype)
    held, unsupported = grid_variables(full, shape[-2:])
    held = {**held, **_band_variables(bands.descriptions)}
    if any(kind & _MASK for kind in kinds):
        unsupported["/mask"] = "the TIFF's internal mask is not applied; only its nodata value is"
    if pages := sum(not kind & (_OVERVIEW | _MASK) for kind in kinds):
        unsupported["/pages"] = f"only the first of the TIFF's {pages + 1} images is read"
    headers = {_DATA: _header(shape, layout, bands, tuple(held))}
    headers |= {path: header for path, (header, _) in held.items()}
    stored: dict[str, Storage] = {**dict.fromkeys(held), _DATA: storage}
    return FileIndex({"/": attrs}, headers, stored, {path: values for path, (_, values) in held.items()}, unsupported)


@lru_cache(256)
def _header(shape: tuple[int, ...], layout: Layout, bands: Bands, companions: tuple[str, ...]) -> Header:
    attrs: dict[str, Any] = dict(bands.attrs)
    if len(bands.descriptions) == 1 and bands.descriptions[0]:
        attrs["long_name"] = bands.descriptions[0]
    for name, marker in (("_FillValue", bands.nodata), ("missing_value", bands.also_missing)):
        if marker:
            attrs[name] = np.frombuffer(marker, layout.dtype).astype(native(layout.dtype))[0]
    scalings = [
        {"scale_factor": np.float64(scale), "add_offset": np.float64(offset)} if (scale, offset) != (1, 0) else {}
        for scale, offset in bands.scalings
    ]
    packings = tuple(Packing({**attrs, **scaling}) for scaling in scalings)
    alike = len(set(packings)) == 1
    attrs |= scalings[0] if alike else {}
    if "/spatial_ref" in companions:
        attrs["grid_mapping"] = "spatial_ref"
    if names := [path[1:] for path in companions if path in ("/spatial_ref", BAND_DESCRIPTION)]:
        attrs["coordinates"] = " ".join(names)
    layout = replace(layout, fill=bands.nodata, packing=packings[0])
    return Header(("/band", "/y", "/x")[-len(shape) :], shape, layout, attrs, packings=() if alike else packings)


@lru_cache(256)
def _band_variables(descriptions: tuple[str, ...]) -> dict[str, tuple[Header, Array]]:
    count, variables = len(descriptions), dict[str, tuple[Header, Array]]()
    dims, shape = (("/band",), (count,)) if count > 1 else ((), ())
    if count > 1:
        variables["/band"] = Header(dims, shape, Layout(np.dtype(np.int64)), {}), np.arange(1, count + 1)
    if any(descriptions):
        values = np.array(descriptions, object).reshape(shape)
        variables[BAND_DESCRIPTION] = Header(dims, shape, Layout(values.dtype), {}), values
    return variables
