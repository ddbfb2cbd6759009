"""Variables that refer to the cells of other dimensions still mean the same cells once the files are joined."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import chunkbook

from support.helpers import day, opened, refusal, saved, write, write_all


def indexed(places, index, name="place", dtype="i4", **attrs):
    index = np.array(index, dtype)
    return xr.Dataset(
        {
            name: ("station", places),
            "index": ("obs", index, {"instance_dimension": "station", **attrs}),
            "value": ("obs", np.array(places, float)[index.clip(0, len(places) - 1)]),
        }
    )


def test_an_index_is_offset_and_stays_so_in_an_update():
    write_all([indexed([7, 8], [0, 1, 1]), indexed([8, 9, 10], [2, 0, 1, 1])])
    path = saved("f*.nc", dim=["station", "obs"])
    write("f2.nc", indexed([3], [0, 0]))
    result = chunkbook.update(path).to_xarray()
    assert_array_equal(result.place.values[result["index"]], [7, 8, 8, 10, 8, 9, 9, 3, 3])


@pytest.mark.parametrize(
    ("stations", "dims"),
    [([[9, 7], [8, 9]], ["station", "obs"]), ([[7, 9], [9, 7]], ["obs"])],
    ids=["joined", "reordered"],
)
def test_an_index_follows_stations_that_are_placed_by_their_labels(stations, dims):
    result = opened(write_all([indexed(each, [0, 1, 1], name="station") for each in stations]), dim=dims)
    assert_array_equal(result.station.values[result["index"]], result.value)


def test_an_index_outgrows_its_type_and_its_fill_value():
    files = write_all([indexed(np.arange(200) + 200 * n, [0, 55, 255], dtype="u1", _FillValue=255) for n in (0, 1)])
    assert_array_equal(opened(files, dim=["station", "obs"])["index"], [0, 55, np.nan, 200, 255, np.nan])


def test_an_index_beyond_its_files_stations_is_refused():
    assert "f0.nc" in refusal(write_all([indexed([7], [0, 1]), indexed([8], [0])]), dim=["station", "obs"])


def test_an_index_into_tables_that_are_not_joined_is_refused():
    files = write_all([indexed([7, 8], [0, 1, 1]), indexed([9, 10], [1, 0])])
    assert 'dim=["obs", "station"]' in refusal(files, dim="obs")


def profiles(numbers, sizes):
    return xr.Dataset(
        {"size": ("profile", sizes, {"sample_dimension": "obs"}), "value": ("obs", np.repeat(numbers, sizes))},
        {"profile": numbers},
    )


def test_samples_follow_their_rows():
    result = opened(write_all([profiles([5, 6], [1, 2]), profiles([1, 2], [3, 1])]), dim=["profile", "obs"])
    assert_array_equal(result.profile, [1, 2, 5, 6])
    assert_array_equal(np.repeat(result.profile.values, result["size"]), result.value)


@pytest.mark.parametrize(("second", "dims"), [([2, 4], ["profile", "obs"]), ([1, 3], ["obs"])])
def test_row_sizes_that_would_not_fit_are_refused_with_a_cure(second, dims):
    files = write_all([profiles([1, 3], [1, 2]), profiles(second, [1, 2])])
    assert 'drop=["profile"]' in refusal(files, dim=dims)
    result = opened(files, dim=["profile", "obs"], drop="profile")
    assert_array_equal(np.repeat([1, 3, *second], result["size"]), result.value)


def mesh(west, start):
    topology = {"cf_role": "mesh_topology", "node_coordinates": "x", "face_node_connectivity": "corners"}
    topology["face_face_connectivity"] = "neighbours"
    counted = {"start_index": start, "_FillValue": -9}
    return xr.Dataset(
        {
            "mesh": ((), 0, topology),
            "x": ("node", west + np.arange(4.0)),
            "corners": (("face", "corner"), np.array([[0, 1, 2], [1, 2, 3]]) + start, counted),
            "neighbours": (("face", "side"), [[1 + start, -9], [start, -9]], counted),
        }
    )


@pytest.mark.parametrize("starts", [(0, 0), (1, 1), (1, 0)])
def test_the_partitions_of_a_mesh(starts):
    result = opened(write_all([mesh(10, starts[0]), mesh(20, starts[1])]), dim=["node", "face"])
    corners = result.corners.values.astype(int) - result.corners.start_index
    assert_array_equal(result.x.values[corners], [[10, 11, 12], [11, 12, 13], [20, 21, 22], [21, 22, 23]])
    assert_array_equal(result.neighbours - starts[0], [[1, np.nan], [0, np.nan], [3, np.nan], [2, np.nan]])


def gathered(step, lat):
    grid = day(step, lat=np.array(lat), lon=np.array([0.0, 90, 180, 270]))
    land = ("land", [1, 3, 6], {"compress": "lat lon"})
    return grid.assign(soil=(("time", "land"), [grid.tas.values.ravel()[[1, 3, 6]]])).assign_coords(land=land)


def test_a_gathered_grid_follows_wrapped_longitudes():
    result = opened(write_all([gathered(0, [1.0, 2]), gathered(1, [1.0, 2])]), wrap="lon=-180")
    assert_array_equal(result.tas.values.reshape(2, -1)[:, result.land], result.soil)


def test_a_gathered_grid_that_is_flipped_in_one_file_is_refused():
    assert "f2.nc" in refusal(write_all([gathered(0, [1.0, 2]), gathered(1, [1.0, 2]), gathered(2, [2.0, 1])]))
