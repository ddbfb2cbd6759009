"""Which dimensions are x, y and time, and in what CRS."""

import warnings
from functools import lru_cache
from typing import Any

from chunkbook.cf import times
from chunkbook.cf.roles import referred
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.dataset import Dataset
from chunkbook.zarr_view.attributes import plain_attrs

_STANDARD_NAMES = {
    "longitude": "x", "grid_longitude": "x", "projection_x_coordinate": "x",
    "latitude": "y", "grid_latitude": "y", "projection_y_coordinate": "y",
    "projection_x_angular_coordinate": "x", "projection_y_angular_coordinate": "y",
}  # fmt: skip
_METRES = ("", "m", "meter", "meters", "metre", "metres")
_KILOMETRES = ("km", "kilometer", "kilometers", "kilometre", "kilometres")
_RADIANS = ("rad", "radian", "radians")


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
    mapping, units = _mapping(dataset, path), _plane_units(dataset, path)
    stated = plain_attrs({name: v for name, v in mapping.items() if isinstance(v, str) or is_number(v)})
    crs = _parsed(tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in stated.items())) if stated else None
    if not (crs and crs.is_projected and crs.axis_info[0].unit_name == "metre") or units <= set(_METRES):
        return crs
    # CF's parameters give a CRS in metres, which kilometres or a satellite's scan angles are not in.
    if units <= set(_KILOMETRES):
        return _in_unit(crs, "kilometre", 1000.0)
    height = stated.get("perspective_point_height")
    return _in_unit(crs, "scan radian", height) if units <= set(_RADIANS) and isinstance(height, int | float) else None


def unscaled_units(dataset: Dataset) -> str:
    """The units of x and y, if a variable's grid mapping is likely to be in others."""
    for path in dataset.variables:
        mapping = _mapping(dataset, path)
        units = _plane_units(dataset, path) & {*_KILOMETRES, *_RADIANS} if mapping else set()
        if units and "kilomet" not in text(mapping, "crs_wkt").lower():
            return min(units)
    return ""


def _mapping(dataset: Dataset, path: str) -> Attrs:
    found = referred(path, dataset.variables[path].attrs, "grid_mapping", dataset.variables)
    return dataset.variables[found[0]].attrs if found else {}


def _plane_units(dataset: Dataset, path: str) -> set[str]:
    coordinates = [dataset.variables[dim].attrs for dim in dataset.variables[path].dims if dim in dataset.variables]
    return {text(own, "units").lower() for own in coordinates if axis_of(own) in ("x", "y")}


@lru_cache(64)
def _in_unit(crs: Any, name: str, metres: float) -> Any:
    import pyproj

    document = crs.to_json_dict()
    projected = document.get("source_crs", document)
    if "coordinate_system" not in projected:
        return None
    projected.pop("id", None)
    for axis in projected["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    return pyproj.CRS.from_json_dict(document)


@lru_cache(64)
def _parsed(attrs: tuple[tuple[str, Any], ...]) -> Any:
    import pyproj

    try:
        with warnings.catch_warnings(action="ignore"):
            return pyproj.CRS.from_cf(dict(attrs))
    except (pyproj.exceptions.CRSError, KeyError, TypeError, ValueError):
        return None
