"""A variable seen as a raster: which of its axes are rows and columns, and where those lie on the ground."""

from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.cf.packing import physical
from chunkbook.cf.roles import referred
from chunkbook.errors import ExportError
from chunkbook.model import paths
from chunkbook.model.attrs import is_number, text
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.read.reader import Reader
from chunkbook.spelling import option
from chunkbook.zarr_view.axes import axes_of

_MAX_BANDS = 65_536
"""GDAL opens no raster with more."""
_SPACING_TOLERANCE = 0.02
"""How far a pixel's centre may lie from an even grid, as a share of the pixel."""


class Raster(NamedTuple):
    """How a variable's axes become rows, columns and bands.

    Attributes:
        variable: The variable.
        row_axis: The axis whose cells are the rows.
        column_axis: The axis whose cells are the columns.
        flipped_axes: Those of the two that are reversed, so that north is at the top and west at the left.
        transform: GDAL's six numbers that place the pixels, or None if nothing says where they are.
    """

    variable: Variable
    row_axis: int
    column_axis: int
    flipped_axes: tuple[int, ...] = ()
    transform: tuple[float, ...] | None = None

    @property
    def band_axes(self) -> list[int]:
        """The other axes. The bands go through their cells in C order."""
        return [axis for axis in range(len(self.variable.dims)) if axis not in (self.row_axis, self.column_axis)]

    @property
    def band_shape(self) -> list[int]:
        """The length of each of those axes."""
        return [self.variable.shape[axis] for axis in self.band_axes]


def raster_of(dataset: Dataset, path: str) -> Raster:
    """Return the raster of the variable at `path`, or raise ExportError if it is none."""
    variable = dataset.variables[path]
    if len(variable.dims) < 2 or variable.encoding.dtype.kind not in "iuf" or 0 in variable.shape:
        raise ExportError(
            f"{paths.shown(path)!r} cannot be a raster, which needs real numbers along at least two dimensions\n"
            f"Name another variable with {option('bands')}."
        )
    raster = _placed_raster(dataset, path)
    if prod(raster.band_shape) > _MAX_BANDS:
        raise ExportError(
            f"{paths.shown(path)!r} would have {prod(raster.band_shape):,} bands, and GDAL takes {_MAX_BANDS:,}\n"
            "Select fewer steps first, with sel or isel in Python."
        )
    return raster


def _placed_raster(dataset: Dataset, path: str) -> Raster:
    variable = dataset.variables[path]
    roles = [axes_of(dataset).get(dim, "") for dim in variable.dims]
    if "x" not in roles and "y" not in roles:
        last_axis = len(roles) - 1
        return Raster(variable, last_axis - 1, last_axis, transform=_stated_transform(dataset, path))
    if roles.count("x") != 1 or roles.count("y") != 1:
        raise ExportError(
            f"{paths.shown(path)!r} cannot be a raster, which needs one x and one y dimension\n"
            f"Export it without {option('bands')}."
        )
    row_axis = roles.index("y")
    column_axis = roles.index("x")
    y_centres, y_step = _even_grid(dataset, variable.dims[row_axis])
    x_centres, x_step = _even_grid(dataset, variable.dims[column_axis])
    flipped_axes = []
    if y_step > 0:
        flipped_axes.append(row_axis)
    if x_step < 0:
        flipped_axes.append(column_axis)
    west = min(x_centres) - abs(x_step) / 2
    north = max(y_centres) + abs(y_step) / 2
    transform = (west, abs(x_step), 0.0, north, 0.0, -abs(y_step))
    return Raster(variable, row_axis, column_axis, tuple(flipped_axes), transform)


def _even_grid(dataset: Dataset, dim: str) -> tuple[list[float], float]:
    """Return the centres of the pixels along a dimension, and the signed step between them."""
    coordinate = dataset.variables[dim]
    stored = Reader(dataset.sources, dataset.chunks).whole(coordinate)
    centres = physical(stored, coordinate.attrs).astype(float)
    resolution = coordinate.attrs.get("resolution", "")
    if len(centres) > 1:
        step = (centres[-1] - centres[0]) / (len(centres) - 1)
    else:
        step = np.ravel(resolution)[0] if is_number(resolution) else 0.0
    deviation = np.abs(centres - (centres[0] + step * np.arange(len(centres)))).max()
    if not (step and deviation <= _SPACING_TOLERANCE * abs(step)):
        raise ExportError(
            f"{paths.shown(dim)!r} has no even spacing, which the pixels of a raster need\n"
            f"Export without {option('bands')}, and read the result with stars."
        )
    return centres.tolist(), float(step)


def _stated_transform(dataset: Dataset, path: str) -> tuple[float, ...] | None:
    """Return the GeoTransform that a rotated raster has in place of x and y."""
    for mapping in referred(path, dataset.variables[path].attrs, "grid_mapping", dataset.variables):
        try:
            numbers = tuple(map(float, text(dataset.variables[mapping].attrs, "GeoTransform").split()))
        except ValueError:
            continue
        if len(numbers) == 6:
            return numbers
    return None
