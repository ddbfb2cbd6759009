import numpy as np
import pytest

from chunkbook.combine.assemble.digests import hash_values
from chunkbook.combine.assemble.equality import are_equal, are_same_bounds, are_same_coordinates, greatest_difference

GRID = np.add.outer(40.1 + np.arange(3) / 10, np.arange(4) / 100)
STATIONS = np.array([3.0, 47.66, 72.2])


def test_data_must_be_exactly_equal():
    assert are_equal(np.array([1, np.nan]), np.array([[1, np.nan]] * 2))
    assert are_equal(np.array(["a"]), np.array(["a"], object))
    assert not are_equal(GRID, GRID.astype("f4"))


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (GRID, GRID.astype("f4"), True),
        (GRID, GRID + 0.00005, True),
        (GRID, GRID + 0.005, False),
        (STATIONS, STATIONS.astype("f4"), True),
        (STATIONS, STATIONS + 0.02, False),
        (np.array(0.1), np.array(0.1, "f4"), True),
        (np.array(0.1), np.array(0.100001), False),
        (np.array([0, 10000]), np.array([1, 10001]), False),
    ],
)
def test_coordinates_may_differ_by_rounding(a, b, same):
    assert are_same_coordinates(a, b) == same


def test_bounds_may_be_listed_either_way_round():
    bounds = np.array([[0.0, 1], [1, 2]])
    assert are_same_bounds(bounds, bounds[:, ::-1])
    assert not are_same_bounds(bounds, bounds[::-1])


@pytest.mark.parametrize(
    ("a", "b", "index"),
    [
        ([1.0, 2, 3], [1.1, 9, 3], (1,)),
        ([1.0, 2], [99, np.nan], (1,)),
        ([np.nan, 2], [np.nan, 2], None),
        ([1, 2, 3], [1, 3, 9], (1,)),
        ("a", "b", ()),
    ],
)
def test_the_greatest_difference(a, b, index):
    assert greatest_difference(np.array(a), np.array(b)) == index


def test_a_hash_ignores_the_sign_of_zero_and_of_nan_and_the_slabs():
    plain = hash_values([np.array([0.0, np.nan])])
    assert hash_values([np.array([-0.0]), np.array([-np.nan])]) == plain
    assert hash_values([np.array([0.0, 1.0])]) != plain


@pytest.mark.filterwarnings("error")
def test_infinite_and_huge_values_are_compared_without_a_warning():
    assert greatest_difference(np.float32([np.inf, 1, 3e38]), np.float32([np.inf, 2, -3e38])) == (2,)
