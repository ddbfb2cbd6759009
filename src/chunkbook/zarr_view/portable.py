"""A variable's type, fill value and attributes, adjusted so that xarray, GDAL and R all read them alike."""

from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import missing_value
from chunkbook.cf.roles import is_geographic, referred
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.dataset import Dataset, Encoding
from chunkbook.model.layout import IN_STORED_UNITS, native
from chunkbook.zarr_view.attributes import split_fill_value
from chunkbook.zarr_view.axes import axis_of
from chunkbook.zarr_view.time_attrs import with_decodable_times

_KIND_MEANT = {("i", "true"): "u", ("u", "false"): "i"}
"""The kind of integer that is meant, by the stored kind and the `_Unsigned` attribute."""
_STANDARD_NAMES = {"x": "longitude", "y": "latitude"}


class PortableEncoding(NamedTuple):
    """How other programs are told to read a variable's stored values.

    Attributes:
        dtype: The type, which has the same bytes as the stored one.
        fill_value: The value that means missing, or None.
        attrs: The attributes, without `_FillValue` and `_Unsigned`.
    """

    dtype: np.dtype[Any]
    fill_value: Any
    attrs: dict[str, Any]


def portable_encoding(dataset: Dataset, path: str, dtype: np.dtype[Any], attrs: Attrs) -> PortableEncoding:
    """Return how to present the variable at `path`, whose values are stored with this type and these attributes."""
    fill_value, other_attrs = split_fill_value(with_decodable_times(dataset, path, dtype, attrs), native(dtype))
    encoding = _without_unsigned(PortableEncoding(dtype, fill_value, other_attrs))
    encoding = _with_one_fill_value(encoding, dataset.variables[path].has_gaps)
    return encoding._replace(attrs=_with_georeferencing(dataset, path, encoding.attrs))


def _without_unsigned(encoding: PortableEncoding) -> PortableEncoding:
    """GDAL ignores `_Unsigned`, so the type itself must say it."""
    stored = encoding.dtype
    attrs = dict(encoding.attrs)
    kind = _KIND_MEANT.get((stored.kind, str(attrs.pop("_Unsigned", ""))))
    if kind is None:
        return encoding._replace(attrs=attrs)
    meant = np.dtype(stored.str.replace(stored.kind, kind))
    for name in IN_STORED_UNITS:
        if is_number(attrs.get(name)) and attrs[name].dtype == native(stored):
            attrs[name] = attrs[name].view(native(meant))
    fill_value = None if encoding.fill_value is None else encoding.fill_value.view(native(meant))
    return PortableEncoding(meant, fill_value, attrs)


def _with_one_fill_value(encoding: PortableEncoding, has_gaps: bool) -> PortableEncoding:
    dtype = encoding.dtype
    fill_value = encoding.fill_value
    attrs = dict(encoding.attrs)
    # GDAL opens no Zarr 2 store with a complex fill value.
    if dtype.kind == "c" and fill_value is not None and (np.isnan(fill_value) or not fill_value.imag):
        attrs["missing_value"] = fill_value.real
        fill_value = None
    # GDAL masks by the fill value alone.
    if fill_value is None and dtype.kind in "iuf" and ("missing_value" in attrs or has_gaps):
        missing = missing_value(Encoding(native(dtype)), attrs)
        fill_value = None if missing is None else dtype.type(missing)
    # xarray cannot write back a variable that has both, so one that adds nothing is dropped.
    others = attrs.get("missing_value", "")
    if is_number(others) and fill_value is not None and np.all((others == fill_value) | np.isnan(others)):
        del attrs["missing_value"]
    return PortableEncoding(dtype, fill_value, attrs)


def _with_georeferencing(dataset: Dataset, path: str, given: Attrs) -> dict[str, Any]:
    attrs = dict(given)
    # GDAL tells x, y and time by the standard name alone.
    if dataset.variables[path].dims == (path,) and (is_geographic(attrs) or times.is_time(attrs)):
        attrs.setdefault("standard_name", _STANDARD_NAMES.get(axis_of(attrs), "time"))
    # rioxarray finds a CRS only among the coordinates.
    coordinates = referred(path, attrs, "coordinates", dataset.variables)
    for mapping in referred(path, attrs, "grid_mapping", dataset.variables):
        is_scalar_beside = not dataset.variables[mapping].dims and paths.parent(mapping) == paths.parent(path)
        if is_scalar_beside and mapping not in coordinates:
            attrs["coordinates"] = f"{text(attrs, 'coordinates')} {paths.leaf(mapping)}".strip()
    return attrs
