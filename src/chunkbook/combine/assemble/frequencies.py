"""Refusing a time axis that mixes two frequencies, such as monthly means among daily means.

Cells may overlap for good reasons. Running means and climatologies have cells of about one length, and running totals
have cells that start together. The fault is a cell that starts and ends inside one at least twice as long.
"""

from collections.abc import Container, Mapping

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.combine.arrange import Arrangement
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.metadata import common_metadata, fragment_values
from chunkbook.combine.problems import leave_out_advice, odd_files
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.model.dataset import Variable
from chunkbook.spelling import option

_LEAST_RATIO = 1.999
_NOISE = 0.02
"""As a share of the shorter cell."""


def require_one_frequency(
    arrangement: Arrangement, variables: Mapping[str, Variable], conflicting: Container[str]
) -> None:
    """Refuse files whose time cells lie within the longer cells of other files.

    Args:
        arrangement: Where the files lie.
        variables: The assembled variables.
        conflicting: The paths of those for which files have different values at one time.
    """
    collection = arrangement.collection
    coordinates = [axis.coordinate for axis in arrangement.joined_axes if axis.coordinate]
    time_coordinates = [path for path in coordinates if times.is_time(collection.attrs_of(path))]
    if len(time_coordinates) != 1:  # the totals of forecasts from several starts do lie within each other
        return
    for path, owner in collection.roles.bounds.items():
        if owner not in time_coordinates or path not in variables or "climatology" in collection.attrs_of(owner):
            continue
        bounds = variables[path]
        # The joined bounds settle the usual case, at no cost for each file.
        if bounds.values is not None and bounds.shape[-1:] == (2,) and bounds.values.dtype.kind in "iuf":
            inner, _ = _nested_cells(_cells(bounds.values, bounds.attrs))
            is_suspect = inner.size or path in conflicting
            problem = _mixed_frequencies(collection, collection.variables[path]) if is_suspect else None
            if problem:
                raise BuildError(problem)


def _cells(bounds: Array, attrs: Attrs) -> Array:
    """Return a row of start and end for each cell that has both."""
    stored = bounds.reshape(-1, 2)
    cells = physical(stored, attrs, mask=True).astype(float)
    is_known = np.isfinite(cells) & (stored != times.NOT_A_TIME)
    return np.sort(cells[is_known.all(axis=1)])


def _nested_cells(cells: Array) -> tuple[Array, Array]:
    """Return the rows of the cells that lie within a much longer cell, and the row of that cell for each."""
    order = np.argsort(cells[:, 0], kind="stable")
    starts, ends = cells[order].T
    lengths = ends - starts
    is_furthest_yet = ends > np.maximum.accumulate(np.append(-np.inf, ends))[:-1]
    furthest_yet = np.maximum.accumulate(np.where(is_furthest_yet, np.arange(len(ends)), 0))
    earlier_count = np.searchsorted(starts, starts - _NOISE * lengths)
    outer = furthest_yet[earlier_count - 1]
    is_inside = (earlier_count > 0) & (ends - _NOISE * lengths <= ends[outer]) & (starts < ends[outer])
    is_nested = is_inside & (lengths[outer] >= _LEAST_RATIO * lengths)
    return order[is_nested], order[outer[is_nested]]


def _mixed_frequencies(collection: Collection, bounds: Fragments) -> Problem | None:
    """Return the problem, or None if cells are nested only within one file, or among those that a recipe has."""
    encoding, attrs, _ = common_metadata(collection, bounds)
    cells_of = {
        part: _cells(fragment_values(collection, bounds, number, encoding), attrs)
        for number, part in enumerate(bounds.parts)
    }
    cells = np.concatenate(list(cells_of.values()))
    part_of_cell = np.repeat(bounds.parts, [len(each) for each in cells_of.values()])
    is_new = np.array([not collection.is_established(part) for part in range(len(collection.parts))])[part_of_cell]
    inner, outer = _nested_cells(cells)
    faults = np.flatnonzero((part_of_cell[inner] != part_of_cell[outer]) & (is_new[inner] | is_new[outer]))
    if not faults.size:
        return None

    short, long = np.diff(cells[[inner[faults[0]], outer[faults[0]]]]).ravel()
    between = np.sqrt(short * long)
    has_long_cells = {part: bool(np.median(np.diff(each)) > between) for part, each in cells_of.items() if each.size}
    has_long_cells[int(part_of_cell[inner[faults[0]]])] = False
    has_long_cells[int(part_of_cell[outer[faults[0]]])] = True
    name = paths.shown(bounds.path)

    def describe(part: int) -> str:
        start, end = [
            times.format_time(edge, text(attrs, "units"), times.calendar_of(attrs))
            for edge in cells_of[part][0].tolist()
        ]
        return f"its first cell runs from {start} to {end}"

    remedy = f"{leave_out_advice()}\nIf they do belong on one axis, leave out the bounds with {option('drop', name)}."
    subject = f"two frequencies are mixed, so that the cells of {name!r} overlap: they have another length"
    return odd_files(collection, subject, has_long_cells, describe=describe, remedy=remedy)
