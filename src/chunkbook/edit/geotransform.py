"""Keeping true the attributes that place a raster's pixels, when the raster is edited.

GDAL's `GeoTransform`, on the grid mapping, holds six numbers that turn a column and a row into x and y. Rows and
columns are a variable's last two dimensions. A coordinate's `resolution` is the distance between its pixels.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from chunkbook.cf.roles import referred
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, text
from chunkbook.model.dataset import Variable
from chunkbook.model.pieces import evenly_spaced_runs

_GEOTRANSFORM = "GeoTransform"


def follow_selection(
    before: Mapping[str, Variable], after: Mapping[str, Variable], picked: Mapping[str, int | range | Array]
) -> dict[str, Variable]:
    """Return the variables `after` a selection, with their attributes describing the pixels that were picked.

    An attribute is dropped if it can no longer be true, as after an uneven selection.
    """
    variables = dict(after)
    for dim, cells in picked.items():
        resolution = before[dim].attrs.get("resolution") if dim in before else None
        if isinstance(resolution, np.floating):
            even = _as_range(cells)
            variables[dim] = _with_attribute(variables[dim], "resolution", resolution * even.step if even else None)

    for path, mapping in _rasters(before):
        pixel_dims = before[path].dims[-2:]
        if picked.keys().isdisjoint(pixel_dims):
            continue
        rows, columns = (_as_range(picked.get(dim, range(1))) for dim in pixel_dims)  # range(1) moves nothing
        transform = None
        if rows and columns and after[path].dims[-2:] == pixel_dims:
            transform = _cut_transform(text(before[mapping].attrs, _GEOTRANSFORM), rows, columns)
        variables[mapping] = _with_attribute(variables[mapping], _GEOTRANSFORM, transform)
    return variables


def follow_reordering(before: Mapping[str, Variable], after: Mapping[str, Variable]) -> dict[str, Variable]:
    """Return the variables `after` their axes were reordered, without any transform that no longer fits them."""
    variables = dict(after)
    for path, mapping in _rasters(before):
        pixel_dims = before[path].dims[-2:]
        if after[path].dims[-2:] == pixel_dims:
            continue
        if not all(dim in before for dim in pixel_dims):  # as in a rotated raster
            names = " and ".join(map(paths.shown, pixel_dims))
            raise UsageError(
                f"{paths.shown(path)!r} would lose its place on the map, which only its GeoTransform gives\n"
                f"Keep {names} as its last dimensions."
            )
        variables[mapping] = _with_attribute(variables[mapping], _GEOTRANSFORM, None)
    return variables


def follow_relabelling(variables: Mapping[str, Variable], dims: Collection[str]) -> dict[str, Variable]:
    """Return the variables without any transform that the new labels of these dimensions may contradict."""
    result = dict(variables)
    for path, mapping in _rasters(variables):
        if any(dim in dims for dim in variables[path].dims[-2:]):
            result[mapping] = _with_attribute(result[mapping], _GEOTRANSFORM, None)
    return result


def _rasters(variables: Mapping[str, Variable]) -> Iterator[tuple[str, str]]:
    """Yield the path of each variable that a GeoTransform places, with the path of its grid mapping."""
    for path, variable in variables.items():
        for mapping in referred(path, variable.attrs, "grid_mapping", variables):
            if len(variable.dims) >= 2 and len(text(variables[mapping].attrs, _GEOTRANSFORM).split()) == 6:
                yield path, mapping


def _with_attribute(variable: Variable, name: str, value: object) -> Variable:
    """Set an attribute, or with None remove it."""
    attrs = {**variable.attrs, name: value}
    if value is None:
        del attrs[name]
    return replace(variable, attrs=attrs)


def _as_range(cells: int | range | Array) -> range | None:
    """Return the cells as a range, or None if they are not evenly spaced."""
    if isinstance(cells, range):
        return cells
    runs = [run for _, run in evenly_spaced_runs(np.ravel(cells).tolist())]
    return runs[0] if len(runs) == 1 else None


def _cut_transform(transform: str, rows: range, columns: range) -> str | None:
    try:
        matrix = np.array(transform.split(), float).reshape(2, 3)
    except ValueError:  # it is not six numbers
        return None
    # The matrix turns (1, column, row) into (x, y). The new first pixel is centred on the old one that was picked.
    corner_column = columns.start + (1 - columns.step) / 2
    corner_row = rows.start + (1 - rows.step) / 2
    corner = matrix @ [1, corner_column, corner_row]
    cut = np.column_stack([corner, matrix[:, 1] * columns.step, matrix[:, 2] * rows.step])
    return " ".join(map(repr, cut.ravel().tolist()))
