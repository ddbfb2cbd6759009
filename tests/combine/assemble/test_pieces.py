"""Moving and cutting pieces, checked by painting their cells into arrays."""

import numpy as np
import pytest

from chunkbook.combine.arrange.axes import find_runs
from chunkbook.combine.assemble.moving import move_along
from chunkbook.combine.assemble.overlaps import resolve_overlaps, shared_cells
from chunkbook.combine.assemble.piece_reader import select_cells
from chunkbook.model.pieces import zeroed_pieces


def boxes(starts, counts):
    """Piece n takes its box from the origin of source n."""
    starts = np.array(starts)
    pieces = zeroed_pieces(*starts.shape)
    return pieces._replace(source=np.arange(len(starts)), start=starts, count=np.array(counts), step=pieces.step + 1)


def cells(pieces):
    """A (position, source, source's cell) for every cell of every piece."""
    found = []
    for n in range(pieces.size):
        for k in np.ndindex(*pieces.count[n]):
            position = tuple((pieces.start[n] + k).tolist())
            source_cell = tuple((pieces.origin[n] + pieces.step[n] * k).tolist())
            found.append((position, int(pieces.source[n]), source_cell))
    return sorted(found)


@pytest.mark.parametrize("seed", range(20))
def test_each_cell_is_kept_once_from_the_piece_with_precedence(seed):
    rng = np.random.default_rng(seed)
    shape = (5, rng.integers(1, 4))
    pieces = boxes(rng.integers(0, 5, shape), rng.integers(1, 4, shape))
    precedence = rng.permutation(5)
    best = {}
    for cell in sorted(cells(pieces), key=lambda cell: precedence[cell[1]]):
        best.setdefault(cell[0], cell)

    overlaps = resolve_overlaps(pieces, precedence)
    assert cells(overlaps.kept) == sorted(best.values())
    lost = {(best[position][1], source) for position, source, _ in cells(pieces) if source != best[position][1]}
    assert set(overlaps.pairs) == lost


def test_a_plain_series_is_only_sorted():
    overlaps = resolve_overlaps(boxes([[2, 0], [0, 0]], [[1, 4], [2, 4]]), np.arange(2))
    assert (overlaps.kept.source.tolist(), overlaps.pairs) == ([1, 0], [])


def test_shared_cells():
    first, second = shared_cells(boxes([[0], [2]], [[3], [4]]), (0, 1))
    assert (cells(first), cells(second)) == ([((2,), 0, (2,))], [((2,), 1, (0,))])


def test_a_piece_follows_the_runs_of_its_part():
    positions = [7, 6, 5, 0, 2]
    runs = find_runs(np.array(positions), np.array([0, 5]))
    moved = move_along(boxes([[1]], [[3]]), 0, runs, placements=np.array([0]), lacks_dim=np.array([False]))
    assert cells(moved) == [((0,), 0, (2,)), ((5,), 0, (1,)), ((6,), 0, (0,))]


def test_a_piece_without_the_dimension_is_repeated_along_it():
    runs = find_runs(np.array([3, 4]), np.array([0, 2]))
    without_axis = boxes([[0]], [[1]]).with_axes([None])
    moved = move_along(without_axis, 0, runs, placements=np.array([0]), lacks_dim=np.array([True]))
    assert cells(moved) == [((3,), 0, (0,)), ((4,), 0, (0,))]


def test_cells_are_selected_through_transposed_flipped_and_new_axes():
    values = np.arange(12).reshape(3, 4)
    selected = select_cells(values, axes=[None, 1, 0], origin=[0, 1, 2], count=[5, 2, 3], step=[0, 2, -1])
    np.testing.assert_array_equal(selected, values.T[None, 1::2, ::-1])
