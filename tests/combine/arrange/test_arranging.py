"""Which dimensions are joined, and by what."""

import pytest

from chunkbook import BuildError
from chunkbook.combine.arrange import arrange
from chunkbook.combine.arrange.collisions import count_left_colliding, overlapping, starting_together, tell_apart
from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.arrange.joining import join_by_own_coordinate
from chunkbook.combine.normalise import gather

from support.parts import DAYS, arrangement_of, collection_of, labels_of, part, positions


def series(*days, name="v", lon=(0, 1), **scalars):
    """A file of some days. Further keywords are its scalar coordinates."""
    data = ("time lon", [[0] * len(lon)] * len(days), {"coordinates": " ".join(scalars)})
    coordinates = {"time": ("time", days, DAYS), "lon": ("lon", lon)}
    return {name: data, **coordinates, **{scalar: ("", value) for scalar, value in scalars.items()}}


def joins(arrangement):
    return {axis.dim: axis.join.how for axis in arrangement.joined_axes}


def test_collisions_are_between_files_with_one_variable_at_one_place():
    collection = collection_of(series(0, 1), series(0), series(1, 2), series(0, name="other"), series(5))
    draft = join_by_own_coordinate(Draft(collection), "/time", inferred=True)
    assert starting_together(draft) == [[0, 1]]
    assert overlapping(draft) == [[0, 1, 2]]


def test_labels_tell_files_apart_unless_one_has_them_all():
    labels = labels_of([1, 2], [2, 3], [1], [1])
    assert tell_apart([labels], [[0, 1]])
    assert not tell_apart([labels], [[0, 2], [2, 3]])
    assert count_left_colliding(labels, [[0, 2, 3]]) == 1


def test_a_step_returns_a_new_draft():
    before = Draft(collection_of(series(1), series(0)))
    after = join_by_own_coordinate(before, "/time", inferred=True)
    assert (list(after.joined), after.has_time) == (["/time"], True)
    assert (before.joined, before.labels, before.has_time) == ({}, {}, False)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([series(0)], {}),
        ([series(0), series(0, name="other")], {}),
        ([series(0), series(1)], {"/time": "by its coordinate"}),
        ([series(0), series(0, lon=(2, 3))], {"/lon": "as tiles"}),
        ([series(0, level=1), series(0, level=2)], {"/level": "from the scalar level"}),
        ([series(0, level=1), series(1, level=2)], {"/time": "by its coordinate"}),
        ([series(0, job=1), series(1, job=2), series(1, job=3)], {"/time": "by its coordinate"}),
        (
            [series(0, 1, member=1), series(1, 2, member=2)],
            {"/time": "by its coordinate", "/member": "from the scalar member"},
        ),
        ([{"v": ("t", [0]), "time_c": ("t", [n], DAYS)} for n in (0, 1)], {"/t": "by time_c"}),
        ([{"v": ("x", [0, 0]), "when": ("", n, DAYS)} for n in (0, 1)], {"/when": "from the scalar when"}),
        ([{"v": ("time", [0]), "when": ("", n, DAYS)} for n in (0, 1)], {"/time": "from the scalar when"}),
    ],
)
def test_inferred_joins(files, expected):
    assert joins(arrangement_of(*files)) == expected


def test_dates_in_names_become_a_coordinate_of_the_result_only():
    collection = gather([part(f"sst_2020010{n}.nc", v=("x", [0, 0])) for n in (2, 1)])
    arrangement = arrange(collection, given_dims={}, named_dims=())
    assert joins(arrangement) == {"/time": "from the file names (20200102 read as 2020-01-02)"}
    assert positions(arrangement.axes["/time"], 0) == [1]
    assert "/time" in arrangement.collection.variables and "/time" not in collection.variables


@pytest.mark.parametrize(
    ("scans", "how"), [([[2, 3], [0, 1]], "by its coordinate"), ([[0, 1, 2], [0, 1]], "in the order given")]
)
def test_a_named_dimension_is_stacked_if_its_labels_only_count_cells(scans, how):
    files = [{"v": ("scan", labels), "scan": ("scan", labels)} for labels in scans]
    assert joins(arrangement_of(*files, dims=["scan"])) == {"/scan": how}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ([series(0), series(1, lon=(2, 3))], "f1.nc  lon has 2 values, 2 to 3"),
        ([series(0, a=1, b=1), series(0, a=2, b=2)], 'Choose with dim=["a"] or dim=["b"]'),
        ([{"v": ("scan", [0])}, {"v": ("scan", [0, 0])}], 'in the order given, use dim=["scan"]'),
        ([series(0.0), series(float("nan"))], "f1.nc  time has a missing value"),
    ],
)
def test_refusals_name_the_way_out(files, said):
    with pytest.raises(BuildError) as caught:
        arrangement_of(*files)
    assert said in str(caught.value)
