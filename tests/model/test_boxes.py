"""Overlapping boxes, against painting them on a grid."""

import numpy as np
import pytest

from chunkbook.model.boxes import covered_cells, layers_of


@pytest.mark.parametrize("rank", [0, 1, 2, 3])
def test_random_boxes(rank):
    rng = np.random.default_rng(rank)
    for _ in range(100):
        start = rng.integers(0, 9, (rng.integers(0, 8), rank))
        end = start + rng.integers(1, 5, start.shape)
        deepest = np.full([13] * rank, -1)
        expected = []
        for low, high in zip(start, end, strict=True):
            cells = deepest[*map(slice, low, high), ...]
            expected.append(cells.max() + 1)
            cells[...] = expected[-1]
        assert layers_of(start, end).tolist() == expected
        assert covered_cells(start, end) == (deepest >= 0).sum()
