"""An image as `band_data` over (band, y, x), with each band's nodata, scale and description."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.roles import BAND_DESCRIPTION
from chunkbook.formats.georeference import Held
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout, Packing, native

BAND_DATA = "/band_data"


class Bands(NamedTuple):
    nodata: bytes
    also_missing: bytes
    scalings: tuple[tuple[float, float], ...]
    descriptions: tuple[str, ...]
    attrs: tuple[tuple[str, str], ...]
    """Those that all bands share."""


@lru_cache(256)
def band_header(shape: tuple[int, ...], layout: Layout, bands: Bands, companions: tuple[str, ...]) -> Header:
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
def band_variables(descriptions: tuple[str, ...]) -> Held:
    count, variables = len(descriptions), Held()
    dims, shape = (("/band",), (count,)) if count > 1 else ((), ())
    if count > 1:
        variables["/band"] = Header(dims, shape, Layout(np.dtype(np.int64)), {}), np.arange(1, count + 1)
    if any(descriptions):
        values = np.array(descriptions, object).reshape(shape)
        variables[BAND_DESCRIPTION] = Header(dims, shape, Layout(values.dtype), {}), values
    return variables


def nodata_markers(text: str, dtype: np.dtype[Any]) -> tuple[bytes, bytes]:
    """As a stored value, unless the type cannot hold it. And the type's limit, if it is that printed with rounding."""
    if not (text := text.strip().lower().replace(",", ".")):
        return b"", b""
    number = float("nan" if "nan" in text or "#ind" in text else text.replace("1.#inf", "inf"))
    if dtype.kind in "iu":
        whole = int(text) if text.lstrip("+-").isdigit() else int(number) if number.is_integer() else None
        fits = whole is not None and np.iinfo(dtype).min <= whole <= np.iinfo(dtype).max
        return np.array(whole, dtype).tobytes() if fits else b"", b""
    if text.startswith("-1.797693"):  # rounded up, it reads as infinity
        number = max(number, float(np.finfo(np.float64).min))
    limits = [float(np.finfo(kind).max) for kind in (np.float32, np.float64)]
    meant = [np.copysign(limit, number) for limit in limits if abs(abs(number) / limit - 1) < 1e-5]
    with np.errstate(over="ignore"):
        stored = [np.array(value).astype(dtype) for value in (number, *meant)]
    markers = dict.fromkeys(value.tobytes() for value in stored if np.isfinite(value) == np.isfinite(number))
    first, second, *_ = *markers, b"", b""
    return first, second
