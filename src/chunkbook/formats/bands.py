"""What TIFF and ENVI images have in common: the variable `band_data` over (band, y, x), and its bands' metadata."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.roles import BAND_DESCRIPTION
from chunkbook.formats.georeference import SPATIAL_REF, Coordinates
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.layout import MISSING_ATTRS, Layout, Packing, native

UNSCALED = (1.0, 0.0)
"""The scale and offset of a band that has none."""

_BAND_DATA = "/band_data"
_DIMS = ("/band", "/y", "/x")
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_FLOAT64_MAX = float(np.finfo(np.float64).max)


class BandMetadata(NamedTuple):
    """What an image's header says about its bands. It is hashable, so that files alike can share one Header."""

    nodata: tuple[bytes, ...]
    """What `parse_nodata` returns."""
    scales_and_offsets: tuple[tuple[float, float], ...]
    descriptions: tuple[str, ...]
    """One for each band, which may be empty."""
    attrs: tuple[tuple[str, str], ...] = ()
    """The names and values that all bands share."""


def image_index(
    *,
    shape: tuple[int, ...],
    layout: Layout,
    storage: Storage,
    bands: BandMetadata,
    coordinates: Coordinates,
    attrs: Attrs,
    unsupported: dict[str, str],
) -> FileIndex:
    """Return the index of a file that holds one image, with the global attributes `attrs`.

    `shape`, `layout` and `storage` are those of its pixels, over (band, y, x), or over (y, x) if it has one band.
    """
    headers = {_BAND_DATA: _band_data_header(shape, layout, bands, tuple(coordinates))}
    storage_by_path = {_BAND_DATA: storage}
    values = {}
    for path, (header, array) in coordinates.items():
        headers[path] = header
        storage_by_path[path] = None
        values[path] = array
    return FileIndex({"/": attrs}, headers, storage_by_path, values, unsupported)


@lru_cache(256)
def band_coordinates(descriptions: tuple[str, ...]) -> Coordinates:
    """Return `band`, which numbers the bands if there are several, and `band_description` if any band has one."""
    coordinates = {}
    if len(descriptions) > 1:
        coordinates["/band"] = along_bands(np.arange(1, len(descriptions) + 1, dtype=np.int64))
    if any(descriptions):
        coordinates[BAND_DESCRIPTION] = along_bands(np.array(descriptions, object))
    return coordinates


def along_bands(values: Array, units: str = "") -> tuple[Header, Array]:
    """Return the header and values of a coordinate that has a value for each band. For one band it is a scalar."""
    header = _header_along_bands(len(values), values.dtype, units)
    return header, values.reshape(header.shape)


@lru_cache(256)
def _header_along_bands(count: int, dtype: np.dtype[Any], units: str) -> Header:
    attrs = {"units": units} if units else {}
    if count == 1:
        return Header(dims=(), shape=(), layout=Layout(dtype), attrs=attrs)
    return Header(dims=("/band",), shape=(count,), layout=Layout(dtype), attrs=attrs)


@lru_cache(256)
def _band_data_header(
    shape: tuple[int, ...], layout: Layout, bands: BandMetadata, coordinate_paths: tuple[str, ...]
) -> Header:
    attrs: dict[str, Any] = dict(bands.attrs)
    if len(bands.descriptions) == 1 and bands.descriptions[0]:
        attrs["long_name"] = bands.descriptions[0]
    for name, nodata in zip(MISSING_ATTRS, bands.nodata, strict=False):
        attrs[name] = np.frombuffer(nodata, layout.dtype).astype(native(layout.dtype))[0]

    scalings = [_scaling_attrs(scale, offset) for scale, offset in bands.scales_and_offsets]
    packings = tuple(Packing({**attrs, **scaling}) for scaling in scalings)
    bands_are_alike = len(set(packings)) == 1
    if bands_are_alike:
        attrs.update(scalings[0])

    if SPATIAL_REF in coordinate_paths:
        attrs["grid_mapping"] = paths.leaf(SPATIAL_REF)
    auxiliary_names = [paths.leaf(path) for path in coordinate_paths if path not in _DIMS]
    if auxiliary_names:
        attrs["coordinates"] = " ".join(auxiliary_names)
    return Header(
        dims=_DIMS[-len(shape) :],
        shape=shape,
        layout=replace(layout, fill=bands.nodata[0] if bands.nodata else b"", packing=packings[0]),
        attrs=attrs,
        packings=() if bands_are_alike else packings,
    )


def _scaling_attrs(scale: float, offset: float) -> Attrs:
    if (scale, offset) == UNSCALED:
        return {}
    return {"scale_factor": np.float64(scale), "add_offset": np.float64(offset)}


def parse_nodata(text: str, dtype: np.dtype[Any]) -> tuple[bytes, ...]:
    """Return the stored values that a header's nodata text stands for, as bytes of `dtype`.

    There is none if the text is empty or the type cannot hold the number. There are two if the text is the limit of
    a float type, printed with rounding: the number as it is written, and that limit.
    """
    text = text.strip().lower().replace(",", ".")
    if not text:
        return ()
    if dtype.kind in "iu":
        return _integer_nodata(text, dtype)
    return _float_nodata(text, dtype)


def _parse_float(text: str) -> float:
    """Old Windows programs print NaN as 1.#QNAN or -1.#IND, and infinity as 1.#INF."""
    if "nan" in text or "#ind" in text:
        return float("nan")
    return float(text.replace("1.#inf", "inf"))


def _integer_nodata(text: str, dtype: np.dtype[Any]) -> tuple[bytes, ...]:
    if text.lstrip("+-").isdigit():
        number = int(text)  # a float would round a 64-bit integer
    elif _parse_float(text).is_integer():
        number = int(_parse_float(text))
    else:
        return ()
    if not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        return ()
    return (np.array(number, dtype).tobytes(),)


def _float_nodata(text: str, dtype: np.dtype[Any]) -> tuple[bytes, ...]:
    written = _parse_float(text)
    if text.startswith("-1.797693"):  # the lowest double, which reads as infinity if it was rounded up
        written = max(written, -_FLOAT64_MAX)
    numbers = [written]
    for limit in (_FLOAT32_MAX, _FLOAT64_MAX):
        if abs(abs(written) / limit - 1) < 1e-5:
            numbers.append(np.copysign(limit, written))

    nodata = []
    for number in numbers:
        with np.errstate(over="ignore"):
            stored = np.array(number).astype(dtype)
        has_overflowed = np.isfinite(number) and not np.isfinite(stored)
        if not has_overflowed and stored.tobytes() not in nodata:
            nodata.append(stored.tobytes())
    return tuple(nodata)
