"""How a selection falls on the chunks of one piece."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.pieces import Pieces
from chunkbook.read.selection import Picks

Span: TypeAlias = tuple[int, int, int, int, int]
"""A piece on one axis: its start, count, origin and step, and the length of its chunks."""


class Cut(NamedTuple):
    """The share of some picks that lies in one chunk."""

    chunk: tuple[int, ...]
    """The chunk's number on each of the picks' axes."""
    within: slice | Array
    """The cells inside the chunk: an ascending slice, or one row for each axis."""
    target: slice | Array
    """Their positions in the result."""


class Cutter:
    """Cuts one set of picks at the chunks' edges, for one piece after another.

    Consecutive pieces that lie alike on these axes, as the maps of a time series do, share the work.
    """

    def __init__(self, picks: Picks, pieces: Pieces) -> None:
        self.picks = picks
        self._last_spans: tuple[Span, ...] = ()
        self._last_cuts: list[Cut] = []
        if not isinstance(picks.cells, range):
            # Sorting the points along the axis with the most pieces lets each piece look at its own points only.
            pieces_by_axis = [len(np.unique(pieces.start[:, axis])) for axis in picks.axes]
            self._sorted_axis = int(np.argmax(pieces_by_axis))
            self._order = np.argsort(picks.cells[self._sorted_axis], kind="stable")
            self._sorted_points = picks.cells[:, self._order]

    def cut(self, spans: tuple[Span, ...]) -> list[Cut]:
        """Return a cut for each chunk that holds picked cells, given the piece's span on each of the picks' axes."""
        if spans != self._last_spans:
            cells = self.picks.cells
            self._last_cuts = _cut_range(cells, spans[0]) if isinstance(cells, range) else self._cut_points(spans)
            self._last_spans = spans
        return self._last_cuts

    def _cut_points(self, spans: tuple[Span, ...]) -> list[Cut]:
        start, count, origin, step, chunk_length = np.array(spans).T[:, :, np.newaxis]
        first, length = spans[self._sorted_axis][:2]
        nearby = slice(*np.searchsorted(self._sorted_points[self._sorted_axis], [first, first + length]))
        in_piece = self._sorted_points[:, nearby] - start
        is_inside = ((in_piece >= 0) & (in_piece < count)).all(axis=0)
        if not is_inside.any():
            return []
        chunk, within = np.divmod(origin + in_piece[:, is_inside] * step, chunk_length)
        by_chunk = np.lexsort(chunk[::-1])
        chunk = chunk[:, by_chunk]
        within = within[:, by_chunk]
        target = self._order[nearby][is_inside][by_chunk]
        chunk_changes = np.flatnonzero(np.diff(chunk).any(axis=0)) + 1
        edges = [0, *chunk_changes.tolist(), len(by_chunk)]
        return [Cut(tuple(chunk[:, a].tolist()), within[:, a:b], target[a:b]) for a, b in pairwise(edges)]


def _cut_range(cells: range, span: Span) -> list[Cut]:
    start, count, origin, step, chunk_length = span
    targets = _positions_inside(cells, start, start + count - 1)
    stored_cell = origin + (cells.start + targets.start * cells.step - start) * step
    stored_step = cells.step * step
    if stored_step == 0:  # one stored cell, repeated along the axis
        chunk, within = divmod(stored_cell, chunk_length)
        return [Cut((chunk,), slice(within, within + 1, 1), _as_slice(targets))]
    if stored_step < 0:  # chunks are read forwards, and put into the result backwards
        stored_cell += (len(targets) - 1) * stored_step
        stored_step = -stored_step
        targets = targets[::-1]
    cuts = []
    while targets:
        chunk, within = divmod(stored_cell, chunk_length)
        taken = min((chunk_length - 1 - within) // stored_step + 1, len(targets))
        last = within + (taken - 1) * stored_step
        cuts.append(Cut((chunk,), slice(within, last + 1, stored_step), _as_slice(targets[:taken])))
        stored_cell += taken * stored_step
        targets = targets[taken:]
    return cuts


def _positions_inside(cells: range, low: int, high: int) -> range:
    """Return the positions in `cells` of those that lie from `low` to `high`, both included."""
    entered_at, left_at = (low, high) if cells.step > 0 else (high, low)
    first = -((cells.start - entered_at) // cells.step)  # the division rounds up
    last = (left_at - cells.start) // cells.step
    return range(max(first, 0), min(last + 1, len(cells)))


def _as_slice(positions: range) -> slice:
    """A backward range that includes 0 stops at -1, which in a slice would mean the last cell."""
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


def place(result: Array, cuts: Sequence[Cut], values: Array) -> None:
    """Put one chunk's share of the values into the result."""
    result[target_index(result, cuts)] = values


def target_index(result: Array, cuts: Sequence[Cut]) -> tuple[slice | Array, ...]:
    """Return the NumPy index of one chunk's share of the result."""
    targets = [cut.target for cut in cuts]
    listed = [target for target in targets if type(target) is not slice]
    if len(listed) < 2:
        return tuple(targets)
    # NumPy would pair several lists up, where every combination is meant.
    lists = [
        np.arange(*target.indices(length)) if isinstance(target, slice) else target
        for target, length in zip(targets, result.shape, strict=True)
    ]
    return np.ix_(*lists)
