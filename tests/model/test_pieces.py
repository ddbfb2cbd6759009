"""Pieces and blocks, compared with the same operations on NumPy arrays."""

from datetime import datetime

import numpy as np
import pytest

from chunkbook.model.blocks import preferred_blocks
from chunkbook.model.labels import Step
from chunkbook.model.layout import Layout
from chunkbook.model.pieces import evenly_spaced_runs, zeroed_pieces


def series(lengths):
    """The pieces of files of these lengths, one after the other on a single axis."""
    pieces = zeroed_pieces(len(lengths), rank=1)
    pieces.source[:] = np.arange(len(lengths))
    pieces.count[:, 0] = lengths
    pieces.start[:, 0] = np.cumsum(lengths) - lengths
    pieces.step[:] = 1
    return pieces


def cells_of(pieces):
    """The (source, cell of that source) that each position shows."""
    shown = {}
    for row in range(pieces.size):
        for k in range(pieces.count[row, 0]):
            shown[pieces.start[row, 0] + k] = (pieces.source[row], pieces.origin[row, 0] + k * pieces.step[row, 0])
    assert len(shown) == pieces.cells()
    return [shown[position] for position in range(len(shown))]


@pytest.mark.parametrize("seed", range(20))
def test_selecting_picks_the_cells_that_a_list_would(seed):
    rng = np.random.default_rng(seed)
    pieces = series(rng.integers(1, 9, 5))
    expected = cells_of(pieces)
    for _ in range(3):
        if rng.random() < 0.5:
            picked = range(len(expected))[:: int(rng.choice([-3, -1, 2]))]
        else:
            picked = rng.integers(0, len(expected), 12)
        pieces = pieces.select(0, picked)
        expected = [expected[cell] for cell in picked]
        assert cells_of(pieces) == expected


def test_runs():
    runs = [(0, range(1, 7, 2)), (3, range(5, 6)), (4, range(5, 3, -1))]
    assert list(evenly_spaced_runs([1, 3, 5, 5, 5, 4])) == runs


@pytest.mark.parametrize("picked", [range(47), range(46, -1, -1), range(2, 47, 3), range(45, 0, -2)])
def test_blocks_end_where_files_and_large_chunks_do(picked):
    pieces = series([30, 17]).window(0, picked)
    (blocks,) = preferred_blocks([len(picked)], [Layout(np.dtype("V1000000"), chunks=(4,))], pieces)
    chunks = [(source, cell // 4) for source, cell in cells_of(pieces)]
    expected = [chunks.count(chunk) for chunk in dict.fromkeys(chunks)]
    assert [length for length, repeats in blocks for _ in range(repeats)] == expected


def test_steps_of_months_keep_to_the_calendar():
    dates = [Step(months=1, seconds=0).after(datetime(2019, 12, 31), n) for n in range(4)]
    assert [f"{date:%Y-%m-%d}" for date in dates] == ["2019-12-31", "2020-01-31", "2020-02-29", "2020-03-31"]
