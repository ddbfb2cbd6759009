"""Moving pieces from their places in their own files to their places in the combined variable."""

from collections.abc import Sequence

import numpy as np

from chunkbook.combine.arrange import Axis
from chunkbook.combine.arrange.axes import AxisRuns
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.stored_pieces import FragmentPieces, stored_pieces
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Encoding
from chunkbook.model.pieces import Pieces


def moved_pieces(
    collection: Collection, fragments: Fragments, axes: Sequence[Axis], encoding: Encoding
) -> FragmentPieces:
    """Return the pieces of a variable at the places that the axes give to their parts. They may overlap."""
    result = stored_pieces(collection, fragments, [axis.dim for axis in axes], encoding)
    for axis_number, axis in enumerate(axes):
        if axis.is_unmoved:
            continue
        placement_of_fragment = axis.placement_of_part[fragments.part_numbers]
        fragment_lacks_dim = np.zeros(len(fragments.parts), bool)
        for header, with_header in fragments.numbers_by_header.items():
            if axis.dim not in header.dims:
                fragment_lacks_dim[with_header] = True
        numbers = result.fragment_numbers()
        pieces = move_along(
            result.pieces,
            axis_number,
            axis.runs,
            placements=placement_of_fragment[numbers],
            lacks_dim=fragment_lacks_dim[numbers],
        )
        result = result._replace(pieces=pieces)
    return result


def move_along(pieces: Pieces, axis: int, runs: AxisRuns, placements: Array, lacks_dim: Array) -> Pieces:
    """Cut pieces at the ends of their runs along one axis, and move each cut to where its run goes.

    Args:
        pieces: Along this axis, their `start` still counts the cells of their own parts.
        axis: The number of the axis.
        runs: Where the parts' cells go.
        placements: For each piece, the number of its part's placement in `runs`.
        lacks_dim: For each piece, whether it lacks the dimension in its file. Its one cell is then repeated over
            all the cells of its part.
    """
    piece_numbers, run_numbers = _pair_with_runs(runs, placements)
    cuts = pieces.take(piece_numbers)
    start = cuts.start[:, axis]
    run_cell = runs.cell[run_numbers]
    run_length = runs.length[run_numbers]
    direction = runs.direction[run_numbers]

    # The part's own cells that are in both the run and the piece go from `low` to `high`, inclusive.
    run_low = np.where(direction > 0, run_cell, run_cell - run_length + 1)
    run_high = run_low + run_length - 1
    is_repeated = lacks_dim[piece_numbers]
    low = np.where(is_repeated, run_low, np.maximum(run_low, start))
    high = np.where(is_repeated, run_high, np.minimum(run_high, start + cuts.count[:, axis] - 1))
    first_cell = np.where(direction > 0, low, high)

    cuts.origin[:, axis] += (first_cell - start) * cuts.step[:, axis]
    cuts.step[:, axis] *= direction
    cuts.start[:, axis] = runs.start[run_numbers] + (first_cell - run_cell) * direction
    cuts.count[:, axis] = high - low + 1
    has_cells = low <= high
    return cuts if has_cells.all() else cuts.take(has_cells)


def _pair_with_runs(runs: AxisRuns, placements: Array) -> tuple[Array, Array]:
    """Pair each piece with every run of its placement. Return the piece's number and the run's for each pair."""
    run_counts = np.diff(runs.offsets)[placements]
    piece_numbers = np.repeat(np.arange(len(placements)), run_counts)
    first_pair = np.cumsum(run_counts) - run_counts
    nth_run = np.arange(len(piece_numbers)) - first_pair[piece_numbers]
    first_run = runs.offsets[placements]
    return piece_numbers, first_run[piece_numbers] + nth_run
