"""Which axes a variable ends up on, and which file's values it has."""

import numpy as np
import pytest

from chunkbook import BuildError
from chunkbook.cf.forecasts import label_attrs
from chunkbook.combine.assemble.valid_times import valid_time_variables
from chunkbook.combine.assemble.variables import assemble_variable
from chunkbook.model.dataset import Encoding, Variable
from chunkbook.model.options import Options

from support.parts import DAYS, arrangement_of


def dated(*days, salt=0, **more):
    return {"time": ("time", days, DAYS), "v": ("time", np.add(days, salt)), **more}


def assembled(files, path, **options):
    options = Options(**options)
    return assemble_variable(arrangement_of(*files, dims=options.dim), path, options)


def dims_and_values(result):
    return result.variable.dims, result.variable.values.tolist()


def test_what_is_equal_in_all_files_is_kept_once():
    result = assembled([dated(0, mask=("x", [1, 0])), dated(1, mask=("x", [1, 0]))], "/mask")
    assert (dims_and_values(result), result.gained_dims) == ((("/x",), [1, 0]), [])


def test_what_differs_gains_the_joined_dimension():
    result = assembled([dated(0, 1, orbit=("", 7)), dated(2, orbit=("", 8))], "/orbit")
    assert (dims_and_values(result), result.gained_dims) == ((("/time",), [7, 7, 8]), ["/time"])


def test_it_gains_only_the_dimension_that_it_differs_along():
    files = [dated(day, member=("", n), seed=("", 10 * n)) for day in (0, 1) for n in (1, 2)]
    assert dims_and_values(assembled(files, "/seed")) == (("/member",), [10, 20])


def test_data_gains_a_scalar_time_even_if_it_is_equal():
    files = [{"time": ("", day, DAYS), "v": ("x", [5, 6])} for day in (0, 1)]
    result = assembled(files, "/v")
    assert (dims_and_values(result), result.gained_dims) == ((("/time", "/x"), [[5, 6], [5, 6]]), [])


def test_what_differs_among_tiles_is_kept_for_each_file():
    files = [{"x": ("x", [n, n + 1]), "v": ("x", [0, 0]), "corner": ("", n)} for n in (0, 2)]
    assert dims_and_values(assembled(files, "/corner", overlap="last")) == (("/file",), [0, 2])


@pytest.mark.parametrize(("overlap", "values"), [("first", [0, 1, 12]), ("last", [0, 11, 12])])
def test_overlap_chooses_a_file(overlap, values):
    result = assembled([dated(0, 1), dated(1, 2, salt=10)], "/v", overlap=overlap)
    assert (result.variable.values.tolist(), result.conflicts, result.has_repeated_steps) == (values, [], True)


def test_a_conflict_says_where_it_is():
    (conflict,) = assembled([dated(0, 1), dated(1, 2, salt=10)], "/v").conflicts
    assert (conflict.kept_part, conflict.other_part, conflict.start()) == (0, 1, {"/time": 1})
    assert conflict.difference() == ([0], "1", "11")


def test_a_latitude_that_differs_is_another_grid_unless_swaths_are_being_joined():
    files = [dated(day, lat=("y", [day + 0.0, day + 1.0], {"units": "degrees_north"})) for day in (0, 1)]
    with pytest.raises(BuildError, match="the coordinate 'lat' differs"):
        assembled(files, "/lat")
    assert dims_and_values(assembled(files, "/lat", dim=("time",))) == (("/time", "/y"), [[0, 1], [1, 2]])


def test_a_gap_in_small_integers_makes_them_floats():
    result = assembled([dated(0, count=("time", np.int16([3]))), dated(1)], "/count")
    np.testing.assert_array_equal(result.variable.values, np.float32([3, np.nan]), strict=True)


def test_dimensions_are_brought_into_the_order_of_most_files():
    square = np.array([[[1, 2], [3, 4]]])
    files = [dated(0, w=("time x y", square.swapaxes(1, 2)))] + [dated(n, w=("time y x", square)) for n in (1, 2)]
    assert dims_and_values(assembled(files, "/w")) == (("/time", "/y", "/x"), [square[0].tolist()] * 3)


def test_a_valid_time_is_the_sum_of_time_and_step():
    def coordinate(name, values):
        return Variable((f"/{name}",), (2,), Encoding(np.dtype(int)), label_attrs(name), np.array(values))

    variables = {"/time": coordinate("time", [0, 100]), "/step": coordinate("step", [1, 2])}
    wanted = {"/valid_time": label_attrs("valid_time")}
    assert valid_time_variables(wanted, variables)["/valid_time"].values.tolist() == [[1, 2], [101, 102]]
    assert valid_time_variables(wanted, {"/time": variables["/time"]}) == {}
