"""A variable's type, fill value and attributes, in the form that xarray, GDAL and R all read alike."""

import json
import math
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import missing_value
from chunkbook.cf.roles import is_geographic, referred
from chunkbook.exporters.geography import axis_of
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.dataset import Dataset, Encoding
from chunkbook.model.layout import IN_STORED_UNITS, native
from chunkbook.zarr_view.attributes import plain_attrs, take_marker


class Exported(NamedTuple):
    dtype: np.dtype[Any]
    marker: Any
    """The value that means missing, or None. It is no longer among the attributes."""
    attrs: dict[str, Any]


def exported(dataset: Dataset, path: str, dtype: np.dtype[Any], given: Attrs) -> Exported:
    attrs = dict(given)
    marker = take_marker(attrs, native(dtype))
    # GDAL ignores _Unsigned, so the type itself must say it.
    if kind := {("i", "true"): "u", ("u", "false"): "i"}.get((dtype.kind, str(attrs.pop("_Unsigned", "")))):
        stored, dtype = native(dtype), np.dtype(dtype.str.replace(dtype.kind, kind))
        marker = None if marker is None else marker.view(native(dtype))
        for name in IN_STORED_UNITS:
            if is_number(attrs.get(name)) and attrs[name].dtype == stored:
                attrs[name] = attrs[name].view(native(dtype))
    # GDAL opens no Zarr 2 store with a complex fill value.
    if dtype.kind == "c" and marker is not None and (np.isnan(marker) or not marker.imag):
        attrs["missing_value"], marker = marker.real, None
    # GDAL masks by the fill value alone.
    if marker is None and dtype.kind in "iuf" and ("missing_value" in attrs or dataset.variables[path].has_gaps):
        marker = missing_value(Encoding(native(dtype)), attrs)
        marker = None if marker is None else dtype.type(marker)
    others = attrs.get("missing_value", "")
    if is_number(others) and marker is not None and np.all((others == marker) | (others != others)):
        del attrs["missing_value"]  # xarray cannot write back a variable that has both
    # GDAL tells x, y and time by the standard name alone.
    if dataset.variables[path].dims == (path,) and (is_geographic(attrs) or times.is_time(attrs)):
        attrs.setdefault("standard_name", {"x": "longitude", "y": "latitude"}.get(axis_of(attrs), "time"))
    # rioxarray finds a CRS only among the coordinates.
    listed = referred(path, attrs, "coordinates", dataset.variables)
    for mapping in referred(path, attrs, "grid_mapping", dataset.variables):
        if (
            mapping not in listed
            and not dataset.variables[mapping].dims
            and paths.parent(mapping) == paths.parent(path)
        ):
            attrs["coordinates"] = f"{text(attrs, 'coordinates')} {paths.leaf(mapping)}".strip()
    return Exported(dtype, marker, attrs)


def json_attrs(attrs: Attrs) -> dict[str, Any]:
    plain = plain_attrs(attrs)
    if isinstance(markers := plain.get("missing_value"), list):  # NaN is missing anyway, and as text it would hinder
        plain["missing_value"] = [marker for marker in markers if marker == marker]
    return {name: finite(value) for name, value in plain.items() if name != "missing_value" or value == value}


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, list):
        return [finite(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
