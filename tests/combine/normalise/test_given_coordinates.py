from dataclasses import replace
from datetime import datetime

import pytest

from chunkbook import BuildError, UsageError
from chunkbook.combine.normalise import gather
from chunkbook.combine.normalise.given_coordinates import with_given_coordinates
from chunkbook.combine.normalise.label_types import as_coordinate
from chunkbook.combine.problems import OddFiles

from support.parts import DAYS, collection_of, part, parts_of


def values_of(collection, path):
    return [values.tolist() for values in collection.variables[path].values]


@pytest.mark.parametrize(
    ("labels", "is_time", "values", "units"),
    [
        (["19700102", "19700104"], True, [1, 3], "days since 1970-01-01"),
        (["19700102", "19700104"], False, [19700102, 19700104], None),
        (["1970-01-01T06:00", "1970-01-02"], False, [6, 24], "hours since 1970-01-01"),
        ([datetime(1970, 1, 1, 0, 0, 0, 5)], True, [5], "microseconds since 1970-01-01"),
        (["1", "2.5"], False, [1.0, 2.5], None),
        (["1", "b"], False, ["1", "b"], None),
        (["1" * 19], False, ["1" * 19], None),
    ],
)
def test_text_becomes_dates_or_numbers_if_all_of_it_can(labels, is_time, values, units):
    array, attrs = as_coordinate(labels, is_time)
    assert (array.tolist(), attrs.get("units")) == (values, units)


def test_a_coordinate_from_the_names():
    before = collection_of({"v": ("x", [1])}, {"v": ("x", [2])})
    after, origins = with_given_coordinates(before, [r"run=f(\d)"])
    assert values_of(after, "/run") == [0, 1]
    assert origins == {"/run": r"'f(\\d)' in the file names"}
    assert "/run" in after.roles.coordinates and "/run" not in before.variables


def test_a_coordinate_from_an_attribute_runs_along_an_existing_dimension():
    files = [{"v": ("level", [0], {"depth": depth})} for depth in ("5", "10")]
    collection, _ = with_given_coordinates(collection_of(*files), ["level=attr:v/depth"])
    assert values_of(collection, "/level") == [[5], [10]]


def test_a_coordinate_from_a_variable_keeps_its_units_but_not_its_bounds():
    files = [{"when": ("time", [n, n + 1], {**DAYS, "bounds": "edges"})} for n in (0, 2)]
    collection, _ = with_given_coordinates(collection_of(*files), ["time=var:when"])
    assert (values_of(collection, "/time"), collection.attrs_of("/time")) == ([[0, 1], [2, 3]], DAYS)


@pytest.mark.parametrize(
    ("rule", "lacking", "can_skip"), [("f(0)", ["f1.nc"], True), ("g(0)", ["f0.nc", "f1.nc"], False)]
)
def test_files_without_the_label_are_odd_unless_all_are(rule, lacking, can_skip):
    with pytest.raises(BuildError) as caught:
        with_given_coordinates(collection_of({"v": ("", 1)}, {"v": ("", 2)}), [f"run={rule}"])
    (problem,) = caught.value.problems
    assert (list(problem.files), isinstance(problem, OddFiles)) == (lacking, can_skip)


def test_one_label_does_not_fit_several_steps():
    with pytest.raises(BuildError, match="2 steps along x, but 1"):
        with_given_coordinates(collection_of({"v": ("x", [1, 2])}), [r"x=f(\d)"])


def test_a_variable_with_dimensions_is_no_dimension():
    with pytest.raises(UsageError, match="Its dimensions: x"):
        with_given_coordinates(collection_of({"v": ("x", [1])}), [r"v=f(\d)"])


def test_a_range_labels_only_files_that_hold_no_time():
    labels = {"time": datetime(1970, 1, 3)}
    undated = replace(part("a.nc", v=("x", [1])), labels=labels)
    collection, origins = with_given_coordinates(gather([undated]), [])
    assert (values_of(collection, "/time"), origins) == ([2], {"/time": "the range"})

    dated = replace(parts_of({"t": ("t", [0], DAYS)})[0], labels=labels)
    assert with_given_coordinates(gather([dated]), [])[1] == {}
