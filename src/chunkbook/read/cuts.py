"""How a selection falls on the chunks of one piece."""

from collections.abc import Sequence
from itertools import pairwise
from operator import mul
from typing import NamedTuple, TypeAlias

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.pieces import Pieces
from chunkbook.read.selection import Picks

Span: TypeAlias = tuple[int, int, int, int, int]
"""A piece on one axis: its start, count, origin and step, and the length of its chunks."""

_ALL = slice(None)


class Cut(NamedTuple):
    """The share of some picks that lies in one chunk, or in a few that are decoded together.

    The same window is taken from each chunk. The windows are laid end to end along the first of the picks' axes, and
    the cells are picked from that as if it were one chunk.
    """

    chunks: Array
    """A row for each chunk, with its number on each of the picks' axes."""
    window: slice
    """An ascending slice of each chunk, on the first of the picks' axes."""
    within: slice | Array
    """The cells inside the windows: an ascending slice, or one row for each axis."""
    target: range | Array
    """Their positions in the result."""


class Cutter:
    """Cuts one set of picks at the chunks' edges, for one piece after another.

    Consecutive pieces that lie alike on these axes, as the maps of a time series do, share the work.
    """

    def __init__(self, picks: Picks, pieces: Pieces) -> None:
        self.picks = picks
        self._last_request: tuple[tuple[Span, ...], int] | None = None
        self._last_cuts: list[Cut] = []
        if not isinstance(picks.cells, range):
            # Sorting the points along the axis with the most pieces lets each piece look at its own points only.
            pieces_by_axis = [len(np.unique(pieces.start[:, axis])) for axis in picks.axes]
            self._sorted_axis = int(np.argmax(pieces_by_axis))
            self._order = np.argsort(picks.cells[self._sorted_axis], kind="stable")
            self._sorted_points = picks.cells[:, self._order]

    def cut(self, spans: tuple[Span, ...], max_chunks: int) -> list[Cut]:
        """Return the cuts of a piece, given its span on each of the picks' axes. Each has up to `max_chunks` chunks."""
        if (spans, max_chunks) != self._last_request:
            if isinstance(self.picks.cells, range):
                self._last_cuts = _cut_range(self.picks.cells, spans[0], max_chunks)
            else:
                self._last_cuts = self._cut_points(spans, max_chunks)
            self._last_request = (spans, max_chunks)
        return self._last_cuts

    def _cut_points(self, spans: tuple[Span, ...], max_chunks: int) -> list[Cut]:
        start, count, origin, step, chunk_length = np.array(spans).T[:, :, np.newaxis]
        first, length = spans[self._sorted_axis][:2]
        nearby = slice(*self._sorted_points[self._sorted_axis].searchsorted([first, first + length]))
        in_piece = self._sorted_points[:, nearby] - start
        is_inside = ((in_piece >= 0) & (in_piece < count)).all(axis=0)
        if not is_inside.any():
            return []
        chunk, within = np.divmod(origin + in_piece[:, is_inside] * step, chunk_length)
        by_chunk = np.lexsort(chunk[::-1])
        chunk = chunk[:, by_chunk]
        within = within[:, by_chunk]
        target = self._order[nearby][is_inside][by_chunk]

        enters_chunk = np.ones(len(target), bool)
        enters_chunk[1:] = (chunk[:, 1:] != chunk[:, :-1]).any(axis=0)
        chunk_in_cut = (enters_chunk.cumsum() - 1) % max_chunks
        within[0] += chunk_in_cut * chunk_length[0]
        edges = [*enters_chunk.nonzero()[0][::max_chunks].tolist(), len(target)]
        return [Cut(chunk.T[a:b][enters_chunk[a:b]], _ALL, within[:, a:b], target[a:b]) for a, b in pairwise(edges)]


def _cut_range(cells: range, span: Span, max_chunks: int) -> list[Cut]:
    start, count, origin, step, chunk_length = span
    targets = _positions_inside(cells, start, start + count - 1)
    stored_cell = origin + (cells.start + targets.start * cells.step - start) * step
    stored_step = cells.step * step
    if stored_step == 0:  # one stored cell, repeated along the axis
        return [_cut_of(range(stored_cell, stored_cell + 1), chunk_length, targets)]
    stored = range(stored_cell, stored_cell + len(targets) * stored_step, stored_step)
    if stored_step < 0:  # chunks are read forwards, and put into the result backwards
        stored = stored[::-1]
        targets = targets[::-1]
    cuts = []
    while stored:
        if stored.step > chunk_length:  # each cell has a chunk of its own
            taken = max_chunks
        else:
            end = (stored.start // chunk_length + max_chunks) * chunk_length
            taken = len(range(stored.start, end, stored.step))
        cuts.append(_cut_of(stored[:taken], chunk_length, targets[:taken]))
        stored = stored[taken:]
        targets = targets[taken:]
    return cuts


def _cut_of(stored: range, chunk_length: int, target: range) -> Cut:
    """Return the cut that holds these cells of the source, which ascend."""
    first_chunk, first = divmod(stored.start, chunk_length)
    last_chunk = stored[-1] // chunk_length
    from_first_chunk = slice(first, first + stored[-1] - stored.start + 1, stored.step)
    if first_chunk == last_chunk:
        return Cut(np.array([[first_chunk]]), from_first_chunk, _ALL, target)
    if stored.step < chunk_length:
        return Cut(np.arange(first_chunk, last_chunk + 1)[:, np.newaxis], _ALL, from_first_chunk, target)
    chunks, within = np.divmod(np.arange(stored.start, stored[-1] + 1, stored.step), chunk_length)
    if stored.step % chunk_length == 0:  # it is the same cell of each chunk
        return Cut(chunks[:, np.newaxis], slice(first, first + 1, 1), _ALL, target)
    within += np.arange(len(chunks)) * chunk_length
    return Cut(chunks[:, np.newaxis], _ALL, within[np.newaxis], target)


def _positions_inside(cells: range, low: int, high: int) -> range:
    """Return the positions in `cells` of those that lie from `low` to `high`, both included."""
    entered_at, left_at = (low, high) if cells.step > 0 else (high, low)
    first = -((cells.start - entered_at) // cells.step)  # the division rounds up
    last = (left_at - cells.start) // cells.step
    return range(max(first, 0), min(last + 1, len(cells)))


def chunk_addresses(selection: Sequence[Picks], cuts: Sequence[Cut], strides: Sequence[int]) -> Array:
    """Return sum(chunk number * stride) for every combination of the cuts' chunks, with the last cut's fastest."""
    shared = 0
    varying = []
    for picks, cut in zip(selection, cuts, strict=True):
        own_strides = [strides[axis] for axis in picks.axes]
        if len(cut.chunks) == 1:  # as on most axes, where plain numbers are quicker than arrays
            shared += sum(map(mul, cut.chunks[0].tolist(), own_strides))
        else:
            varying.append(cut.chunks.dot(own_strides))
    addresses = np.array([shared], np.int64)
    for terms in varying:
        addresses = (addresses[:, np.newaxis] + terms).ravel()
    return addresses


def chunk_window(selection: Sequence[Picks], cuts: Sequence[Cut]) -> tuple[slice, ...]:
    """Return the part of each chunk that the cuts pick from, as a slice for each axis of the variable."""
    window = [_ALL] * sum([len(picks.axes) for picks in selection])
    for picks, cut in zip(selection, cuts, strict=True):
        window[picks.axes[0]] = cut.window
    return tuple(window)


def pick_cells(selection: Sequence[Picks], cuts: Sequence[Cut], windows: Array) -> Array:
    """Return the cells that the cuts pick from several pieces, with an axis for the pieces and one for each cut.

    `windows` has an axis for the pieces, one for the chunks of each, and then the axes of `chunk_window`.
    """
    piece_count, _, *window_shape = windows.shape
    grid = windows.reshape(piece_count, *[len(cut.chunks) for cut in cuts], *window_shape)
    order = [0]
    joined_shape = [piece_count]
    for number, (picks, cut) in enumerate(zip(selection, cuts, strict=True)):
        order += [1 + number, *[1 + len(cuts) + axis for axis in picks.axes]]
        first_length, *other_lengths = [window_shape[axis] for axis in picks.axes]
        joined_shape += [len(cut.chunks) * first_length, *other_lengths]
    values = grid.transpose(order).reshape(joined_shape)

    # Slices come first, since they copy nothing, and leave less for the lists to copy.
    slices = [_ALL]
    for picks, cut in zip(selection, cuts, strict=True):
        slices += [cut.within] if isinstance(cut.within, slice) else [_ALL] * len(picks.axes)
    values = values[tuple(slices)]
    for number, cut in enumerate(cuts):
        if not isinstance(cut.within, slice):
            earlier_axes = [_ALL] * (1 + number)
            values = values[*earlier_axes, *cut.within]
    return values


def target_index(targets: Sequence[range | Array]) -> tuple[slice | Array, ...]:
    """Return the NumPy index of every combination of these positions in the result."""
    if sum([not isinstance(target, range) for target in targets]) > 1:  # NumPy would pair the lists up
        return np.ix_(*targets)
    return tuple([as_slice(target) if isinstance(target, range) else target for target in targets])


def as_slice(positions: range) -> slice:
    """Return the slice of these positions. A backward range may stop below 0, which a slice counts from the end."""
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)
