"""Which dimensions are x, y and time, and in what CRS."""

import warnings
from functools import lru_cache
from typing import Any

from chunkbook.model import times
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.dataset import Dataset
from chunkbook.model.roles import referred
from chunkbook.model.zarr_attrs import plain_attrs

_STANDARD_NAMES = {
    "longitude": "x", "grid_longitude": "x", "projection_x_coordinate": "x",
    "latitude": "y", "grid_latitude": "y", "projection_y_coordinate": "y",
}  # fmt: skip
_METRES = ("", "m", "meter", "meters", "metre", "metres")


def axis_of(attrs: Attrs) -> str:
    """'x', 'y', 'z', 't' or ''."""
    units = text(attrs, "units").lower()
    if times.is_time(attrs):
        return "t"
    if units.startswith("degree") and (end := units.removeprefix("degree").lstrip("s_")[:1]) in ("e", "n"):
        return "x" if end == "e" else "y"
    named = _STANDARD_NAMES.get(text(attrs, "standard_name")) or text(attrs, "axis").lower()
    return named if named in ("x", "y", "z") else "z" if "positive" in attrs else ""


def axes_of(dataset: Dataset) -> dict[str, str]:
    """Of each dimension that has a coordinate."""
    return {path: axis_of(variable.attrs) for path, variable in dataset.variables.items() if variable.dims == (path,)}


def crs_of(dataset: Dataset, path: str) -> Any:
    """The pyproj CRS that the variable's x and y are in, or None."""
    variable = dataset.variables[path]
    for mapping in referred(path, variable.attrs, "grid_mapping", dataset.variables)[:1]:
        attrs = dataset.variables[mapping].attrs
        stated = {name: v for name, v in attrs.items() if isinstance(v, str) or is_number(v)}
        crs = _parsed(tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in plain_attrs(stated).items()))
        coordinates = [dataset.variables[dim].attrs for dim in variable.dims if dim in dataset.variables]
        units = {text(own, "units").lower() for own in coordinates if axis_of(own) in ("x", "y")}
        # CF's parameters give a CRS in metres, which kilometres or a satellite's scan angles are not in.
        if crs and not (crs.is_projected and crs.axis_info[0].unit_name == "metre" and units - set(_METRES)):
            return crs
    return None


@lru_cache(64)
def _parsed(attrs: tuple[tuple[str, Any], ...]) -> Any:
    import pyproj

    try:
        with warnings.catch_warnings(action="ignore"):
            return pyproj.CRS.from_cf(dict(attrs))
    except (pyproj.exceptions.CRSError, KeyError, TypeError, ValueError):
        return None
