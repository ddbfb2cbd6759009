"""Selections of cells, and the pieces that they touch.

A selection is a list of `Picks`, one for each axis of the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces


class Picks(NamedTuple):
    """What is picked along one axis of the result: cells of one axis of the variable, or points across several."""

    axes: tuple[int, ...]
    cells: range | Array
    """A range, or one row of cell numbers for each of `axes`."""

    @property
    def size(self) -> int:
        """The length of this axis of the result."""
        return len(self.cells) if isinstance(self.cells, range) else int(self.cells.shape[1])

    def bounds(self, axis: int) -> tuple[int, int]:
        """Return the lowest and the highest cell that is picked on one of `axes`. There must be some."""
        if isinstance(self.cells, range):
            ends = (self.cells[0], self.cells[-1])
            return min(ends), max(ends)
        cells = self.cells[self.axes.index(axis)]
        return int(cells.min()), int(cells.max())

    def is_whole_axis(self, shape: Sequence[int]) -> bool:
        """Return whether this is a slice of all cells on its axis of an array with this shape."""
        return isinstance(self.cells, range) and len(self.cells) == shape[self.axes[0]]


def outer_picks(key: Sequence[range | Array]) -> list[Picks]:
    """Return the selection of every combination of the cells that `key` gives for each axis."""
    selection = []
    for axis, cells in enumerate(key):
        if not isinstance(cells, range):
            cells = cells.astype(np.int64)[np.newaxis]
        selection.append(Picks((axis,), cells))
    return selection


class _LinkedAxes(NamedTuple):
    """Axes of the variable whose index arrays vary along the same axes of the broadcast shape."""

    axes: list[int]
    broadcast_axes: set[int]


def point_picks(key: Sequence[Array]) -> tuple[list[Picks], list[int]]:
    """Split index arrays that broadcast together into picks that are independent of each other.

    Returns the selection, and the axes of the broadcast shape in the order that it covers them.
    """
    groups: list[_LinkedAxes] = []
    for axis, index in enumerate(key):
        group = _LinkedAxes([axis], {n for n, length in enumerate(index.shape) if length != 1})
        for linked in [other for other in groups if other.broadcast_axes & group.broadcast_axes]:
            groups.remove(linked)
            group = _LinkedAxes(linked.axes + group.axes, linked.broadcast_axes | group.broadcast_axes)
        groups.append(group)
    selection = []
    order = []
    for group in groups:
        indexes = np.broadcast_arrays(*[key[axis] for axis in group.axes])
        cells = np.stack([index.ravel() for index in indexes]).astype(np.int64)
        selection.append(Picks(tuple(group.axes), as_range_if_even(cells)))
        order += sorted(group.broadcast_axes)
    return selection, order


def as_range_if_even(cells: Array) -> range | Array:
    """Return one row of evenly spaced cells as a range. xarray turns slices into such rows beside any points."""
    if len(cells) != 1 or not cells.size:
        return cells
    row = cells[0]
    first = int(row[0])
    step = int(row[1] - row[0]) if row.size > 1 else 1
    if step and (np.diff(row) == step).all():
        return range(first, first + step * row.size, step)
    return cells


def pieces_near(pieces: Lazy[Pieces], selection: Sequence[Picks]) -> Pieces:
    """Return at least the pieces that the selection touches. A long series is loaded only around the picked steps."""
    for picks in selection:
        if 0 in picks.axes and picks.size:
            return pieces.near(*picks.bounds(0))
    return pieces.get()


def touched(pieces: Pieces, selection: Sequence[Picks]) -> Pieces:
    """Return the pieces that hold a picked cell on every axis."""
    for picks in selection:
        for row, axis in enumerate(picks.axes):
            cells = picks.cells if isinstance(picks.cells, range) else picks.cells[row]
            start = pieces.start[:, axis]
            (kept,) = _holds_any(cells, start, start + pieces.count[:, axis]).nonzero()
            if len(kept) < pieces.size:
                are_neighbours = len(kept) > 0 and kept[-1] - kept[0] < len(kept)  # then nothing need be copied
                pieces = pieces.take(slice(int(kept[0]), int(kept[-1]) + 1) if are_neighbours else kept)
    return pieces


def is_within_one_piece(pieces: Pieces, selection: Sequence[Picks]) -> bool:
    """Return whether there is just one piece, and it holds every picked cell. There must be some."""
    if pieces.size != 1:
        return False
    start = pieces.start[0].tolist()
    count = pieces.count[0].tolist()
    for picks in selection:
        for axis in picks.axes:
            low, high = picks.bounds(axis)
            if low < start[axis] or high >= start[axis] + count[axis]:
                return False
    return True


def _holds_any(cells: range | Array, start: Array, stop: Array) -> Array:
    """Return whether any of the cells lies from each `start` up to its `stop`."""
    if not isinstance(cells, range):
        ordered = np.sort(cells)
        return np.searchsorted(ordered, start) < np.searchsorted(ordered, stop)
    if cells.step < 0:
        cells = cells[::-1]
    if cells and cells.step == 1:
        return (start < cells.stop) & (stop > cells.start)
    first_inside = np.maximum(-((cells.start - start) // cells.step), 0)  # the division rounds up
    return (first_inside < len(cells)) & (cells.start + first_inside * cells.step < stop)
