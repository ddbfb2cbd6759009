"""The coordinate reference system that a variable's x and y are in."""

import re
from functools import lru_cache
from typing import Any

from chunkbook.cf.crs import ReferenceSystem
from chunkbook.cf.grid_mappings import crs_of_grid_mapping
from chunkbook.cf.roles import referred
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.dataset import Dataset
from chunkbook.zarr_view.attributes import python_attrs
from chunkbook.zarr_view.axes import axis_of

_METRES = {"", "m", "meter", "meters", "metre", "metres"}
_KILOMETRES = {"km", "kilometer", "kilometers", "kilometre", "kilometres"}
_RADIANS = {"rad", "radian", "radians"}
_MAPPING_AND_COORDINATES = re.compile(r"([^\s:]+):([^:]*?)(?=\s[^\s:]+:|$)")
"""One entry of a grid mapping in CF's long form, as in 'wgs84: lat lon osgb: x y'."""


def crs_of(dataset: Dataset, path: str) -> ReferenceSystem | None:
    """Return the CRS of a variable, in the units that its x and y have, or None."""
    mapping = _grid_mapping(dataset, path)
    parameters = python_attrs(
        {name: value for name, value in mapping.items() if isinstance(value, str) or is_number(value)}
    )
    if not parameters:
        return None
    crs = _from_cf(tuple((name, _hashable(value)) for name, value in parameters.items()))
    units = _horizontal_units(dataset, path)
    if crs is None or units <= _METRES or not crs.is_projected_in_metres:
        return crs
    # CF's parameters give a CRS in metres, which kilometres or a satellite's scan angles are not in.
    if units <= _KILOMETRES:
        return crs.with_unit("kilometre", metres=1000.0)
    height = parameters.get("perspective_point_height")
    if units <= _RADIANS and isinstance(height, int | float):
        return crs.with_unit("scan radian", metres=height)
    return None


def units_other_than_metres(dataset: Dataset) -> str:
    """Return the units of some variable's x and y, if its grid mapping is likely to be in others, or ''."""
    for path in dataset.variables:
        mapping = _grid_mapping(dataset, path)
        if not mapping or "kilomet" in text(mapping, "crs_wkt").lower():
            continue
        units = _horizontal_units(dataset, path) & (_KILOMETRES | _RADIANS)
        if units:
            return min(units)
    return ""


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _grid_mapping(dataset: Dataset, path: str) -> Attrs:
    """Return the attributes of a variable's grid mapping. Of several, it is the one that is for its dimensions."""
    variable = dataset.variables[path]
    dim_names = set(map(paths.leaf, variable.dims))
    for name, coordinates in _MAPPING_AND_COORDINATES.findall(text(variable.attrs, "grid_mapping")):
        mapping = paths.resolve(name, paths.parent(path), dataset.variables)
        if mapping and dim_names.intersection(coordinates.split()):
            return dataset.variables[mapping].attrs
    found = referred(path, variable.attrs, "grid_mapping", dataset.variables)
    return dataset.variables[found[0]].attrs if found else {}


def _horizontal_units(dataset: Dataset, path: str) -> set[str]:
    coordinates = [dataset.variables[dim].attrs for dim in dataset.variables[path].dims if dim in dataset.variables]
    return {text(attrs, "units").lower() for attrs in coordinates if axis_of(attrs) in ("x", "y")}


@lru_cache(64)
def _from_cf(parameters: tuple[tuple[str, Any], ...]) -> ReferenceSystem | None:
    return crs_of_grid_mapping(dict(parameters))
