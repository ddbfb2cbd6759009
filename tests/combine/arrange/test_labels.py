import numpy as np
import pytest

from chunkbook.combine.arrange.labels import read_labels
from chunkbook.combine.collection import ABSENT

from support.parts import DAYS, collection_of, labels_of

GRID = 10.05 + 0.1 * np.arange(5)


def test_values_become_ranks_and_equal_files_share_a_sequence():
    labels = labels_of([5, 6], [1, 2], [5, 6])
    assert labels.values.tolist() == [1, 2, 5, 6]
    assert (labels.ranks.tolist(), labels.offsets.tolist()) == ([2, 3, 0, 1], [0, 2, 4])
    assert labels.sequence_of_part.tolist() == [0, 1, 0]


def test_a_file_without_the_coordinate_has_no_sequence():
    labels = read_labels(collection_of({"v": ("x", [0])}, {"x": ("x", [3])}), "/x")
    assert labels.sequence_of_part.tolist() == [ABSENT, 0]


def test_times_are_compared_on_one_clock():
    hours = {"units": "hours since 2020-01-02"}
    labels = read_labels(collection_of({"t": ("t", [0, 1], DAYS)}, {"t": ("t", [0, 12], hours)}), "/t")
    assert labels.ranks.tolist() == [0, 1, 1, 2]
    assert labels.summary(labels.ranks_in(1)) == "t has 2 values, 2020-01-02 to 2020-01-02T12:00:00"


@pytest.mark.parametrize(
    ("first", "second", "differs"),
    [
        ([1, 2, 3], [3, 1, 2], False),
        ([1, 2, 3], [1, 2], True),
        ([1, 1, 2], [2, 1, 1], False),
        ([1, 1, 2], [1, 2, 1], True),
        (["a", "b"], ["b", "a"], False),
        (GRID, GRID.astype("f4"), False),
        (GRID, GRID + 0.00005, False),
        (GRID, GRID + 0.005, True),
        ([0.1], np.float32([0.1]), False),
        ([0.1], [0.100001], True),
        ([3.0, 47.66, 72.2], [3.02, 47.68, 72.22], True),
        ([10000.0, 20000.0], [10001.0, 20001.0], True),
    ],
)
def test_order_and_rounding_are_no_difference(first, second, differs):
    assert labels_of(first, second).differs == differs


def test_a_slow_drift_is_not_rounding():
    assert not labels_of(*[GRID + 0.00008 * n for n in range(6)]).has_rounding


def test_float32_times_match_within_their_rounding():
    days = 43829 + np.arange(3) / 24
    assert not labels_of(days, days.astype("f4"), units="days since 1900-01-01").differs


@pytest.mark.parametrize(
    ("value", "attrs"), [(np.nan, {}), (-9.0, {"_FillValue": np.float64(-9)}), (9.969209968386869e36, {})]
)
def test_fill_values_are_marked(value, attrs):
    labels = labels_of([1.0, value], **attrs)
    assert labels.is_missing[labels.ranks].tolist() == [False, True]
