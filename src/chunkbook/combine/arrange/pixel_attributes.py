"""Keeping true the attributes that place a raster's columns, when its longitudes are wrapped."""

from dataclasses import replace

import numpy as np

from chunkbook.cf.roles import referred
from chunkbook.combine.arrange.axes import Axis
from chunkbook.combine.arrange.relabelling import degrees_of
from chunkbook.combine.arrange.rounding import MAX_NOISE
from chunkbook.combine.collection import ABSENT, Collection
from chunkbook.model.attrs import Array, text
from chunkbook.model.index import Header

_GEOTRANSFORM = "GeoTransform"


def with_true_pixel_attrs(collection: Collection, axis: Axis) -> Collection:
    """Move each GeoTransform to the start of a wrapped axis. If that now has a gap, drop them and its `resolution`."""
    coordinate = collection.variables[axis.dim]
    mappings = _mappings_along(collection, axis.dim)
    if not mappings and not any("resolution" in header.attrs for header in coordinate.distinct_headers):
        return collection
    degrees = axis.pixel_grid.values if axis.pixel_grid else _degrees_on(collection, axis)
    steps = np.diff(degrees)
    if steps.size and np.ptp(steps) > MAX_NOISE * np.abs(steps).min():
        headers = {header: _with_attr(header, "resolution", None) for header in coordinate.distinct_headers}
        collection = collection.with_variable(coordinate.with_headers(headers))
    for path in mappings:
        mapping = collection.variables[path]
        headers = {
            header: _with_attr(header, _GEOTRANSFORM, _moved_transform(text(header.attrs, _GEOTRANSFORM), degrees))
            for header in mapping.distinct_headers
        }
        collection = collection.with_variable(mapping.with_headers(headers))
    return collection


def _mappings_along(collection: Collection, dim: str) -> list[str]:
    """Return the grid mappings with a GeoTransform that the variables along a dimension name."""
    mappings = set()
    for path in collection.variables:
        if dim in collection.dims_of(path):
            mappings.update(referred(path, collection.attrs_of(path), "grid_mapping", collection.variables))
    return sorted(path for path in mappings if _GEOTRANSFORM in collection.attrs_of(path))


def _degrees_on(collection: Collection, axis: Axis) -> Array:
    coordinate = collection.variables[axis.dim]
    examples = {axis.placement_of_part[part]: number for number, part in enumerate(coordinate.parts)}
    in_files = degrees_of(coordinate)
    degrees = np.zeros(axis.size)
    for number in examples.values():
        positions = axis.positions(coordinate.parts[number])
        cells = np.flatnonzero(positions != ABSENT)
        degrees[positions[cells]] = in_files[number].ravel()[cells]
    return degrees


def _moved_transform(transform: str, degrees: Array) -> str | None:
    """Return the transform whose columns are centred on these longitudes, or None if its pixels cannot be."""
    try:
        origin, step, *others = map(float, transform.split())
    except ValueError:
        return None
    centres = degrees[:1] + step * np.arange(len(degrees))
    if not degrees.size or not np.allclose(degrees, centres, rtol=0, atol=MAX_NOISE * abs(step)):
        return None
    moved = float(degrees[0] - step / 2)
    if abs(moved - origin) < MAX_NOISE * abs(step):
        return transform
    return " ".join(map(repr, [moved, step, *others]))


def _with_attr(header: Header, name: str, value: str | None) -> Header:
    attrs = {key: old for key, old in header.attrs.items() if key != name}
    return replace(header, attrs=attrs if value is None else {**attrs, name: value})
