"""The metadata of an array of Zarr format 2: its .zarray and its .zattrs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkbook.importers.common import attributes, data_types
from chunkbook.importers.common.arrays import KeyEncoding, ZarrArray, checked_shapes, completed
from chunkbook.importers.common.codec_names import our_codecs
from chunkbook.importers.common.fill_values import fill_as_attribute, parse_fill
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout

_TEXT_CODECS = ("vlen-utf8", "json2")


def parse_array(prefix: str, zarray: dict[str, Any], zattrs: dict[str, Any]) -> ZarrArray:
    """Return the array whose keys start with `prefix`. Raises UnsupportedError if it cannot be read."""
    shape, chunks = checked_shapes(zarray["shape"], zarray["chunks"])
    steps = list(zarray.get("filters") or ())
    if zarray.get("compressor"):
        steps.append(zarray["compressor"])
    has_text = bool(steps) and steps[0]["id"] in _TEXT_CODECS
    text_codec = steps.pop(0)["id"] if has_text else ""

    zarr_type = data_types.TEXT if has_text else data_types.parse_format2(zarray["dtype"])
    dtype, implied_attrs = data_types.as_netcdf_type(zarr_type)
    codecs: list[Codec] = []
    for step in steps:
        codecs += our_codecs(step["id"], step, dtype)
    order = tuple(reversed(range(len(shape)))) if zarray.get("order") == "F" else None

    fill = _fill(zarray.get("fill_value"), zarr_type, dtype)
    attrs = attributes.array_attrs(attributes.without_hidden(zattrs), dtype, implied_attrs)
    # In this format xarray takes the fill value to mark missing data. Booleans and compounds cannot be masked.
    if zarray.get("fill_value") is not None and zarr_type.kind not in "bV":
        attrs["_FillValue"] = fill_as_attribute(fill)

    array = ZarrArray(
        prefix=prefix,
        shape=shape,
        chunks=chunks,
        dimension_names=_dimension_names(zarray, zattrs),
        layout=Layout(dtype, chunks, tuple(codecs), order=order),
        attrs=attrs,
        fill=fill,
        key_encoding=KeyEncoding(starts_with_c=False, separator=zarray.get("dimension_separator") or "."),
        text_codec=text_codec,
    )
    return completed(array)


def _fill(fill_value: Any, zarr_type: np.dtype[Any], stored_type: np.dtype[Any]) -> Array:
    is_time = zarr_type.kind in "Mm"
    if fill_value is None and is_time:
        fill_value = "NaT"
    return parse_fill(fill_value, stored_type)


def _dimension_names(zarray: dict[str, Any], zattrs: dict[str, Any]) -> Sequence[str]:
    """Return the names that xarray or NCZarr wrote. NCZarr has changed their place and spelling over the years."""
    if "_ARRAY_DIMENSIONS" in zattrs:
        return zattrs["_ARRAY_DIMENSIONS"]
    lower_case_keys = {key.lower(): value for key, value in (zarray | zattrs).items()}
    nczarr = lower_case_keys.get("_nczarr_array", {})
    for key in ("dimension_references", "dimrefs"):
        if nczarr.get(key):
            return nczarr[key]
    return ()
