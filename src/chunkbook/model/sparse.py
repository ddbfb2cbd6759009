"""Arrays with room for far more chunks than were written.

Such an array has no row of the chunk table for each place in its grid. Each written chunk is a piece with one row, and
the space between them is boxes of unwritten storage.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.index import NOWHERE
from chunkbook.model.layout import Layout, c_strides, chunk_grid, divide_up
from chunkbook.model.pieces import Pieces, concat_pieces, zeroed_pieces

_MAX_SMALL_GRID = 1 << 16
"""A table of this many rows costs too little to be worth avoiding."""
_ROWS_PER_PIECE = 32
"""A written chunk's piece, with the boxes around it, takes about as much memory as this many rows, once combined."""


def is_sparse(places: int, written: int) -> bool:
    """Return whether a piece for each of the `written` chunks costs less than a row for each of the `places`."""
    return places > _MAX_SMALL_GRID + _ROWS_PER_PIECE * written


def sparse_pieces(shape: Sequence[int], chunks: Sequence[int], written: Array, first_row: int) -> Pieces:
    """Return pieces that cover an array. Their source and layout are 0.

    Args:
        shape: The array's shape.
        chunks: The shape of a chunk.
        written: The rising numbers of the written chunks, counting the places of the grid in C order.
        first_row: The row of the chunk table that has the first of them. The others follow it.
    """
    grid = chunk_grid(shape, chunks)
    stored = _boxes(grid, len(grid) - 1, written, written + 1)
    stored.base[:] = first_row + np.arange(len(written))
    stored.rows[:] = 1

    # A stretch of unwritten places loses its ragged ends axis by axis, until only whole slices of the first are left.
    boxes = [stored]
    low = np.append(0, written + 1)
    high = np.append(written, prod(grid))
    for axis in reversed(range(1, len(grid))):
        line = prod(grid[axis:])
        even_low = np.minimum(divide_up(low, line) * line, high)
        even_high = np.maximum(high // line * line, even_low)
        boxes += [_boxes(grid, axis, low, even_low), _boxes(grid, axis, even_high, high)]
        low, high = even_low, even_high
    boxes.append(_boxes(grid, 0, low, high))

    pieces = concat_pieces(boxes)
    pieces.start[:] *= chunks
    pieces.count[:] = np.minimum(pieces.count * chunks, np.array(shape) - pieces.start)
    pieces.origin[:] = pieces.start
    pieces.step[:] = 1
    return pieces


def _boxes(grid: tuple[int, ...], axis: int, low: Array, high: Array) -> Pieces:
    """Return unwritten pieces, counted in chunks, for stretches of places that run along `axis` and fill later axes."""
    has_places = low < high
    low = low[has_places]
    pieces = zeroed_pieces(len(low), len(grid))
    pieces.base[:] = NOWHERE
    strides = c_strides(grid)
    pieces.start[:] = low[:, None] // strides % grid
    pieces.count[:, :axis] = 1
    pieces.count[:, axis] = (high[has_places] - low) // strides[axis]
    pieces.count[:, axis + 1 :] = grid[axis + 1 :]
    return pieces


def rejoined(pieces: Pieces, layouts: Sequence[Layout]) -> Pieces:
    """Return the pieces with those of each sparse array as one box, for callers that never look up a chunk.

    Such a box keeps the address of one of its chunks, which shows no more than that it has some.
    """
    is_chunked = np.array([layout.chunks is not None for layout in layouts], bool)[pieces.layout]
    is_hole = is_chunked & (pieces.base == NOWHERE)
    if not is_hole.any():
        return pieces
    shift = pieces.origin - pieces.start * pieces.step
    keys = np.column_stack([pieces.source, pieces.layout, pieces.layer, pieces.step, shift])
    order = np.lexsort([-pieces.base, *keys.T])
    pieces, keys = pieces.take(order), keys[order]
    firsts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))

    hulls = pieces.take(firsts)
    start = np.minimum.reduceat(pieces.start, firsts)
    hulls.origin[:] += (start - hulls.start) * hulls.step
    hulls.start[:] = start
    hulls.count[:] = np.maximum.reduceat(pieces.start + pieces.count, firsts) - start
    is_full = np.add.reduceat(pieces.count.prod(axis=1), firsts) == hulls.count.prod(axis=1)
    is_joined = is_full & np.logical_or.reduceat(is_hole[order], firsts)
    stays = np.repeat(~is_joined, np.diff(firsts, append=pieces.size))
    return concat_pieces([hulls.take(is_joined), pieces.take(stays)]).in_order()
