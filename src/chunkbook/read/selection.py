"""Selections, and how they fall on a piece's chunks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces


class Picks(NamedTuple):
    """What is picked along one axis of the result: cells of one axis, or points across several."""

    axes: tuple[int, ...]
    cells: range | Array
    """A range, or one row of cell numbers per axis."""

    @property
    def size(self) -> int:
        return len(self.cells) if isinstance(self.cells, range) else int(self.cells.shape[1])


class Cut(NamedTuple):
    """The share of some picks that lies in one chunk."""

    chunk: tuple[int, ...]
    """The chunk's number on each of the picks' axes."""
    within: slice | Array
    """The cells inside the chunk: an ascending slice, or one row per axis."""
    target: slice | Array
    """Their positions in the result."""


Span: TypeAlias = tuple[int, int, int, int, int]
"""A piece on one axis: start, count, origin, step, and the length of its chunks."""


def outer_picks(key: Sequence[range | Array]) -> list[Picks]:
    return [Picks((axis,), k if isinstance(k, range) else k.astype(np.int64)[None]) for axis, k in enumerate(key)]


def point_picks(key: Sequence[Array]) -> tuple[list[Picks], list[int]]:
    """Split index arrays that broadcast together into independent picks.

    Also returns the axes of the broadcast shape in the order that the picks cover them.
    """
    groups: list[tuple[list[int], set[int]]] = []
    for axis, index in enumerate(key):
        axes, varying = [axis], {n for n, length in enumerate(index.shape) if length != 1}
        for other in [group for group in groups if group[1] & varying]:
            groups.remove(other)
            axes, varying = other[0] + axes, other[1] | varying
        groups.append((axes, varying))
    picks = []
    for axes, _ in groups:
        cells = np.stack([part.ravel() for part in np.broadcast_arrays(*[key[axis] for axis in axes])])
        picks.append(Picks(tuple(axes), _as_range(cells.astype(np.int64))))
    return picks, [n for _, varying in groups for n in sorted(varying)]


def _as_range(cells: Array) -> range | Array:
    """xarray turns slices into arrays when any other axis is picked by points."""
    if len(cells) == 1 and cells.size:
        first, step = int(cells[0, 0]), int(cells[0, 1] - cells[0, 0]) if cells.size > 1 else 1
        if step and (np.diff(cells[0]) == step).all():
            return range(first, first + step * cells.size, step)
    return cells


def pieces_near(pieces: Lazy[Pieces], selection: Sequence[Picks]) -> Pieces:
    """A long series is loaded only around the steps that are picked."""
    for picks in selection:
        if 0 in picks.axes and picks.size:
            cells = picks.cells
            ends = [cells[0], cells[-1]] if isinstance(cells, range) else cells[picks.axes.index(0)]
            return pieces.near(int(np.min(ends)), int(np.max(ends)))
    return pieces.get()


def touched(pieces: Pieces, selection: Sequence[Picks]) -> Pieces:
    """The pieces that hold a picked cell on every axis."""
    keep = np.ones(pieces.size, bool)
    for picks in selection:
        for row, axis in enumerate(picks.axes):
            low = pieces.start[:, axis]
            high = low + pieces.count[:, axis]
            if isinstance(picks.cells, range):
                cells = picks.cells if picks.cells.step > 0 else picks.cells[::-1]
                first = np.maximum(-((cells.start - low) // cells.step), 0)
                keep &= (first < len(cells)) & (cells.start + first * cells.step < high)
            else:
                ordered = np.sort(picks.cells[row])
                keep &= np.searchsorted(ordered, low) < np.searchsorted(ordered, high)
    return pieces.take(keep)


class Cutter:
    """Cuts one set of picks. Pieces that lie alike on its axes share the work."""

    def __init__(self, picks: Picks, pieces: Pieces) -> None:
        self.picks = picks
        self._last: tuple[tuple[Span, ...], list[Cut]] = (), []
        if not isinstance(picks.cells, range):
            # Sorting along the axis with the most pieces lets each piece look at its own points only.
            self._lead = int(np.argmax([len(np.unique(pieces.start[:, axis])) for axis in picks.axes]))
            self._order = np.argsort(picks.cells[self._lead], kind="stable")
            self._sorted = picks.cells[:, self._order]

    def cut(self, spans: tuple[Span, ...]) -> list[Cut]:
        if spans != self._last[0]:
            cells = self.picks.cells
            self._last = (spans, _cut_range(cells, spans[0]) if isinstance(cells, range) else self._cut_points(spans))
        return self._last[1]

    def _cut_points(self, spans: tuple[Span, ...]) -> list[Cut]:
        start, count, origin, step, length = np.array(spans).T[:, :, None]
        lead = spans[self._lead]
        near = slice(*np.searchsorted(self._sorted[self._lead], [lead[0], lead[0] + lead[1]]))
        offsets = self._sorted[:, near] - start
        inside = ((offsets >= 0) & (offsets < count)).all(axis=0)
        if not inside.any():
            return []
        chunk, within = np.divmod(origin + offsets[:, inside] * step, length)
        order = np.lexsort(chunk[::-1])
        chunk, within, target = chunk[:, order], within[:, order], self._order[near][inside][order]
        edges = [0, *(np.flatnonzero(np.diff(chunk).any(axis=0)) + 1).tolist(), len(order)]
        return [Cut(tuple(chunk[:, a].tolist()), within[:, a:b], target[a:b]) for a, b in pairwise(edges)]


def _cut_range(cells: range, span: Span) -> list[Cut]:
    start, count, origin, step, length = span
    near, far = (start, start + count - 1) if cells.step > 0 else (start + count - 1, start)
    first = max(-((cells.start - near) // cells.step), 0)
    targets = range(first, min((far - cells.start) // cells.step + 1, len(cells)))
    cell, pace = origin + (cells.start + first * cells.step - start) * step, cells.step * step
    if pace == 0:  # one stored cell, repeated along the axis
        return [Cut((cell // length,), slice(cell % length, cell % length + 1, 1), _as_slice(targets))]
    if pace < 0:
        cell, pace, targets = cell + (len(targets) - 1) * pace, -pace, targets[::-1]
    cuts = []
    while targets:
        chunk, within = divmod(cell, length)
        taken = min((length - 1 - within) // pace + 1, len(targets))
        cuts.append(Cut((chunk,), slice(within, within + (taken - 1) * pace + 1, pace), _as_slice(targets[:taken])))
        cell, targets = cell + taken * pace, targets[taken:]
    return cuts


def _as_slice(cells: range) -> slice:
    return slice(cells.start, cells.stop if cells.stop >= 0 else None, cells.step)


def place(result: Array, cuts: Sequence[Cut], values: Array) -> None:
    targets = [cut.target for cut in cuts]
    if sum([type(target) is not slice for target in targets]) > 1:
        targets = [
            np.arange(*target.indices(length)) if isinstance(target, slice) else target
            for target, length in zip(targets, result.shape, strict=True)
        ]
        result[np.ix_(*targets)] = values
    else:
        result[tuple(targets)] = values
