"""Bringing stored values to a variable's form. Unpacking gives the very numbers that xarray would."""

from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.model.attrs import Array, Attrs, is_number, until_nul
from chunkbook.model.dataset import Encoding
from chunkbook.model.layout import Layout, Packing, native


def from_stored(stored: Array, layout: Layout, encoding: Encoding) -> Array:
    """Convert stored values. The result may still need a cast, which assigning it to an array does."""
    if stored.dtype.kind == "S" and encoding.dtype.kind in "UO":
        return to_text(stored)
    if not encoding.unpack:
        return stored
    values, missing = _mask(stored, layout.packing)
    if encoding.time_units is not None and layout.time_units is not None:
        if layout.packing.is_scaled:
            values = _scale(values, layout.packing)
        source, target = (times.parse_units(u, encoding.calendar) for u in (layout.time_units, encoding.time_units))
        return times.recount(values, missing | (values != values), source, target)
    values = _scale(values, layout.packing).astype(encoding.dtype, copy=False)
    np.copyto(values, np.nan, where=missing)
    return values


def physical(values: Array, attrs: Attrs, mask: bool = False) -> Array:
    """Values with the scaling in their attributes applied, if there is any. With `mask`, always floats."""
    packing = Packing(attrs)
    if (
        values.dtype.kind not in "iuf"
        or not packing.is_usable
        or not (mask or packing.is_scaled or "_Unsigned" in attrs)
    ):
        return values
    return from_stored(
        values, Layout(values.dtype, packing=packing), Encoding(unpacked_dtype(values.dtype, packing), True)
    )


def to_text(stored: Array) -> Array:
    """Fixed-length strings end at their first NUL."""
    strings = [until_nul(item) for item in stored.ravel().tolist()]
    return np.array(strings, object).reshape(stored.shape)


def missing_value(encoding: Encoding, attrs: Attrs) -> Any:
    """What stands where no file has data, or None if the form has no way to say 'missing'."""
    kind = encoding.dtype.kind
    if kind in "SUO":
        return ""
    for name in ("_FillValue", "missing_value"):
        if is_number(marker := attrs.get(name, "")) and kind in "iuf" and np.size(marker):
            first = np.ravel(marker)[0]
            with np.errstate(invalid="ignore", over="ignore"):
                if (cast := first.astype(encoding.dtype)) == first:
                    return cast
    return np.nan if kind in "fc" else None


def unpacked_dtype(stored: np.dtype[Any], packing: Packing) -> np.dtype[Any]:
    """The float type that xarray decodes these values to."""
    scale, offset = (packing.attrs.get(name) for name in ("scale_factor", "add_offset"))
    types = {np.asarray(value).dtype for value in (scale, offset) if value is not None}
    if not types:
        if stored.kind in "fc":
            return np.result_type(stored, np.float32)
        return np.dtype(np.float32 if stored.itemsize <= 2 else np.float64)
    wide_integers = stored.kind in "iu" and stored.itemsize == 4
    single = types == {np.dtype(np.float32)} and scale is not None and (offset is None or not wide_integers)
    return np.dtype(np.float32 if single else np.float64)


def _mask(stored: Array, packing: Packing) -> tuple[Array, Array]:
    """Apply _Unsigned, and find the cells that a fill or missing value marks."""
    attrs, values = packing.attrs, stored.astype(native(stored.dtype), copy=False)
    markers = [np.ravel(attrs[name]) for name in ("_FillValue", "missing_value") if _is_marker(attrs.get(name))]
    kind = {("i", "true"): "u", ("u", "false"): "i"}.get((values.dtype.kind, str(attrs.get("_Unsigned"))))
    if kind:
        if is_number(attrs.get("_FillValue")):
            markers[0] = markers[0].astype(f"{kind}{values.itemsize}")
        values = values.view(f"{kind}{values.itemsize}")
    missing = np.zeros(values.shape, bool)
    for marker in (marker for some in markers for marker in some):
        missing |= values == marker
    return values, missing


def _is_marker(value: Any) -> bool:
    return is_number(value) or isinstance(value, np.complexfloating)


def _scale(values: Array, packing: Packing) -> Array:
    result = values.astype(unpacked_dtype(values.dtype, packing), order="C")
    with np.errstate(over="ignore"):  # only fill values overflow, and they are masked
        if "scale_factor" in packing.attrs:
            result *= packing.attrs["scale_factor"]
        if "add_offset" in packing.attrs:
            result += packing.attrs["add_offset"]
    return result
