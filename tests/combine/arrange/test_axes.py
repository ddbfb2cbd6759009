import numpy as np
import pytest

from chunkbook import BuildError
from chunkbook.combine.arrange.aligning import fixed_axis, fixed_axis_notes, joined_axis
from chunkbook.combine.arrange.axes import Axis, find_runs, stacked_axis
from chunkbook.combine.arrange.labels import read_labels
from chunkbook.combine.arrange.mosaics import mosaic_axis
from chunkbook.combine.arrange.tiles import require_one_grid
from chunkbook.combine.collection import ABSENT
from chunkbook.model.dataset import Join

from support.parts import collection_of, labels_of, positions

JOIN = Join("/x", "by its coordinate", inferred=True, label="/x")


def all_positions(axis):
    return [positions(axis, part) for part in range(len(axis.placement_of_part))]


def tiles(*sequences, **attrs):
    collection = collection_of(*[{"x": ("x", np.array(values, float), attrs)} for values in sequences])
    return collection, read_labels(collection, "/x")


@pytest.mark.parametrize("seed", range(10))
def test_runs_put_every_cell_where_it_was_meant_to_go(seed):
    rng = np.random.default_rng(seed)
    meant = [rng.permutation(6)[: rng.integers(7)].tolist() for _ in range(3)] + [[4, 3, 2]]
    runs = find_runs(np.concatenate(meant).astype(int), np.cumsum([0, *map(len, meant)]))
    assert all_positions(Axis("/x", 6, np.arange(4), runs)) == meant
    assert np.diff(runs.offsets)[-1] == 1


def test_stacked_parts_follow_each_other():
    axis = stacked_axis(np.array([2, ABSENT, 0, 3]), JOIN)
    assert (axis.size, positions(axis, 0), positions(axis, 3)) == (5, [0, 1], [2, 3, 4])
    assert axis.first_positions().tolist() == [0, ABSENT, ABSENT, 2]


@pytest.mark.parametrize(
    ("sequences", "is_time", "expected"),
    [
        ([[5, 6], [1, 2]], False, [[2, 3], [0, 1]]),
        ([[1, 3], [2, 3]], False, [[0, 2], [1, 2]]),
        ([[2, 1], [6, 5]], False, [[2, 3], [0, 1]]),
        ([[2, 1], [4, 3], [5, 6]], False, [[4, 5], [2, 3], [1, 0]]),
        ([[2, 1], [4, 3], [5, 6]], True, [[1, 0], [3, 2], [4, 5]]),
        ([[8, 9, 7], [1, 2]], False, [[2, 3, 4], [0, 1]]),
        ([[8, 9, 7], [1, 2]], True, [[3, 4, 2], [0, 1]]),
        ([[5, 5], [1]], True, [[1, 2], [0]]),
    ],
    ids=["sorted", "shared", "falling", "mostly falling", "time rises", "stations", "scrambled time", "repeat"],
)
def test_joined_labels_are_put_in_order(sequences, is_time, expected):
    assert all_positions(joined_axis(labels_of(*sequences), JOIN, is_time)) == expected


@pytest.mark.parametrize("sequences", [[[1.0], [np.nan]], [[1, 1], [1, 2]]], ids=["missing", "repeated and shared"])
def test_some_labels_give_no_places(sequences):
    assert joined_axis(labels_of(*sequences), JOIN, is_time=True) is None


def test_parts_that_overlap_through_others_are_one_group():
    axis = joined_axis(labels_of([0, 1], [2, 3], [1, 2], [4]), JOIN, is_time=True)
    assert axis.overlap_groups().tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("usual", [[3, 2, 1], [2, 1, 1]])
def test_a_fixed_axis_has_the_order_of_most_files(usual):
    labels = labels_of(usual[::-1], usual, usual)
    assert all_positions(fixed_axis(labels, np.array([3, 3, 3]))) == [[2, 1, 0], [0, 1, 2], [0, 1, 2]]
    assert fixed_axis_notes(labels) == ["x runs in another order in 1 file, read to match"]


def test_a_mosaic_runs_on_where_no_tile_lies():
    axis = mosaic_axis(*tiles([50, 40], [10, 0], resolution=np.float64(-10)), JOIN)
    assert axis.pixel_grid.values.tolist() == [50, 40, 30, 20, 10, 0]
    assert all_positions(axis) == [[0, 1], [4, 5]]


def test_tiles_that_state_no_resolution_are_no_mosaic():
    assert mosaic_axis(*tiles([0, 10], [40, 50]), JOIN) is None


def test_a_tile_half_a_pixel_off_is_refused():
    with pytest.raises(BuildError, match=r"f2\.nc  x starts at 45, with pixels of 10"):
        mosaic_axis(*tiles([0, 10], [20, 30], [45, 55], resolution=np.float64(10)), JOIN)


@pytest.mark.parametrize(
    "odd", [[10.5, 11.5, 12.5], [10, 12, 14], [0.3, 1.7, 4.2]], ids=["shifted", "coarse", "uneven"]
)
def test_a_tile_of_another_grid_is_refused(odd):
    require_one_grid(*tiles([0, 1, 2], [3, 4, 5], [9, 10, 11]), JOIN)
    with pytest.raises(BuildError) as caught:
        require_one_grid(*tiles([0, 1, 2], [3, 4, 5], odd), JOIN)
    assert list(caught.value.problems[0].files) == ["f2.nc"]
