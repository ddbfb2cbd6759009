"""The pieces of a variable: boxes of its cells, each of which comes from one source under one layout.

A file of a time series is a piece, and so is a tile of a mosaic. Slicing, flipping or transposing a variable only
changes the numbers in its pieces, which is why edits read no data.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.boxes import covered_cells, layers_of
from chunkbook.model.layout import Layout, divide_up

_ON_AN_ADDED_AXIS = {"start": 0, "count": 1, "origin": 0, "step": 0, "strides": 0}
"""The value of each per-axis column on an axis that the source does not have."""


class Pieces(NamedTuple):
    """All the pieces of one variable, as int64 columns with a row for each piece.

    On each axis, cell `start + k` of the variable is cell `origin + k * step` of the source, for k below `count`.
    Those four columns and `strides` have the shape (pieces, axes). There may be more axes than the variable has
    dimensions: the extra ones come last, were selected away, and have a count of 1.

    Pieces of one layer never overlap, and most variables have only layer 0. Where pieces of several layers do, a cell
    has the value of the lowest-numbered layer in which it is not missing.
    """

    source: Array
    """The position of the piece's file among the dataset's sources."""
    layout: Array
    """The position of its layout among the variable's layouts."""
    base: Array
    """The byte offset of contiguous data, or its first row in the chunk table, or NOWHERE or DEFERRED."""
    rows: Array
    """How many rows of the chunk table the source's array has. It is 0 for contiguous data."""
    layer: Array
    """0 for a piece that lies on top. A piece shows only where those with lower numbers have no valid value."""
    start: Array
    count: Array  # type: ignore[assignment]
    origin: Array
    step: Array
    strides: Array
    """The bytes between neighbouring cells of contiguous data, or the table rows between neighbouring chunks."""

    @property
    def size(self) -> int:
        """The number of pieces."""
        return len(self.source)

    @property
    def rank(self) -> int:
        """The number of axes."""
        return int(self.start.shape[1])

    @property
    def has_layers(self) -> bool:
        """Whether some piece lies beneath the top layer, so that pieces may overlap."""
        return bool(np.count_nonzero(self.layer))

    def take(self, which: Array | slice | list[int]) -> "Pieces":
        """Return the pieces that a NumPy index picks."""
        if isinstance(which, np.ndarray) and which.dtype != bool:  # several times as quick as indexing
            return Pieces(*[column.take(which, axis=0) for column in self])
        return Pieces(*[column[which] for column in self])

    def sharing_with(self, other: "Pieces") -> "Pieces":
        """Return the same pieces, holding the other's columns where they are equal. Those become read-only."""
        columns = []
        for own, others in zip(self, other, strict=True):
            if np.array_equal(own, others):
                others.flags.writeable = False
                own = others
            columns.append(own)
        return Pieces(*columns)

    def in_order(self) -> "Pieces":
        """Return the pieces sorted by where they start, along the first axis first."""
        if self.rank == 0 or self.size == 1:
            return self
        return self.take(np.lexsort(self.start.T[::-1]))

    def cells(self) -> int:
        """Return how many cells the pieces cover together."""
        if self.has_layers:
            return covered_cells(self.start, self.start + self.count)
        return int(self.count.prod(axis=1).sum())

    def stacked(self, precedence: Array) -> "Pieces":
        """Return the pieces in as few layers as hold them. Those that overlap no other are all in layer 0.

        `precedence` has a number for each piece. The piece with the lowest lies on top, and in a tie the one that was
        higher before.
        """
        order = np.lexsort((self.layer, precedence))
        layer = np.zeros(self.size, np.int64)
        layer[order] = layers_of(self.start[order], (self.start + self.count)[order])
        return self._replace(layer=layer)

    def restacked(self) -> "Pieces":
        """Return the pieces without the layers that they no longer need, now that some were cut or dropped."""
        return self.stacked(self.layer) if self.has_layers else self

    def distinct_spans(self, axis: int) -> set[tuple[int, int, int, int]]:
        """Return each different (start, count, origin, step) that the pieces have on one axis."""
        columns = [column[:, axis].tolist() for column in (self.start, self.count, self.origin, self.step)]
        return set(zip(*columns, strict=True))

    def with_axes(self, axes: Sequence[int | None]) -> "Pieces":
        """Return the pieces with their axes rearranged.

        The new axis n is the old axis `axes[n]`, or an added axis of length 1 where that is None.
        """
        added_axis = self.rank
        picks = [added_axis if old is None else old for old in axes]
        columns = {}
        for name, value in _ON_AN_ADDED_AXIS.items():
            column = getattr(self, name)
            if added_axis in picks:
                column = np.column_stack([column, np.full(self.size, value)])
            columns[name] = column.take(picks, axis=1)
        return self._replace(**columns)

    def with_used(self, layouts: Sequence[Layout]) -> tuple["Pieces", tuple[Layout, ...]]:
        """Drop the layouts that no piece has. Return the pieces, renumbered to match, and the layouts that are left."""
        if len(layouts) == 1:
            return self, tuple(layouts)
        used, new_numbers = np.unique(self.layout, return_inverse=True)
        return self._replace(layout=new_numbers), tuple(layouts[number] for number in used)

    def window(self, axis: int, picked: range, at: int = 0) -> "Pieces":
        """Return the pieces cut down to the `picked` cells of one axis, which are then numbered from `at` on."""
        lowest = self.start[:, axis]
        highest = lowest + self.count[:, axis] - 1
        # The range enters each piece at one end, and leaves it at the other.
        entry, leaving = (lowest, highest) if picked.step > 0 else (highest, lowest)
        # These are the positions in `picked` of the first and the last cell that lie in each piece.
        first = np.maximum(divide_up(entry - picked.start, picked.step), 0)
        last = np.minimum((leaving - picked.start) // picked.step, len(picked) - 1)

        is_touched = first <= last
        first = first[is_touched]
        last = last[is_touched]
        kept = self.take(is_touched)  # a copy, which can be changed
        cells_skipped = picked.start + first * picked.step - kept.start[:, axis]
        kept.origin[:, axis] += cells_skipped * kept.step[:, axis]
        kept.step[:, axis] *= picked.step
        kept.start[:, axis] = first + at
        kept.count[:, axis] = last - first + 1
        return kept

    def select(self, axis: int, cells: range | Array) -> "Pieces":
        """Return the pieces of a variable that has only these cells of one axis, in this order. They may repeat."""
        if isinstance(cells, range):
            return self.window(axis, cells)
        if not cells.size:
            return no_pieces(self.rank)
        return concat_pieces([self.window(axis, run, at) for at, run in evenly_spaced_runs(cells.tolist())])

    def repeated(self, axis: int, times: int) -> "Pieces":
        """Return the pieces with an added axis, which has the length 1, stretched so that its one cell repeats."""
        count = self.count.copy()
        count[:, axis] = times
        return self._replace(count=count)


def evenly_spaced_runs(numbers: Sequence[int]) -> Iterator[tuple[int, range]]:
    """Split numbers into ranges, and yield each with the position of its first number."""
    start = 0
    while start < len(numbers):
        stop = start + 1
        step = 1
        if stop < len(numbers) and numbers[stop] != numbers[start]:
            step = numbers[stop] - numbers[start]
        while stop < len(numbers) and numbers[stop] - numbers[stop - 1] == step:
            stop += 1
        yield start, range(numbers[start], numbers[stop - 1] + step, step)
        start = stop


def zeroed_pieces(size: int, rank: int) -> Pieces:
    """Return `size` pieces with `rank` axes whose columns are all zero, for the caller to fill in."""
    per_piece_columns = np.zeros((5, size), np.int64)
    per_axis_columns = np.zeros((5, size, rank), np.int64)
    return Pieces(*per_piece_columns, *per_axis_columns)


def no_pieces(rank: int) -> Pieces:
    """Return an empty table of pieces with `rank` axes."""
    return zeroed_pieces(0, rank)


def concat_pieces(parts: Sequence[Pieces]) -> Pieces:
    """Return the rows of several tables of pieces as one. They must have the same number of axes."""
    if len(parts) == 1:
        return parts[0]
    return Pieces(*[np.concatenate(columns) for columns in zip(*parts, strict=True)])
