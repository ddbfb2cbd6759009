"""The assume_same option, against xarray's join="override" and compat="override"."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from xarray.testing import assert_equal

import chunkbook

from support.helpers import LAT, day, opened, refusal, saved, scramble, write, write_all


def shifted(step, by):
    dataset = day(step).assign_coords(lat=("lat", LAT + by, {"units": "degrees_north", "bounds": "lat_bnds"}))
    return dataset.assign(lat_bnds=(("lat", "nb"), np.c_[LAT - 5, LAT + 5] + by))


def overridden(files, usual):
    datasets = [xr.load_dataset(file) for file in [files[usual], *files[:usual], *files[usual + 1 :]]]
    options = {"data_vars": "minimal", "coords": "minimal", "compat": "override", "join": "override"}
    return xr.concat(datasets, "time", **options).sortby("time")


def test_the_coordinate_and_its_bounds_come_from_most_files_and_the_others_are_reported():
    files = write_all([shifted(0, 0.25), shifted(1, 0), shifted(2, 0), shifted(3, -0.5)])
    assert 'assume_same="lat"' in refusal(files)
    recipe = chunkbook.load(saved(files, assume_same="lat,lon"))
    assert_equal(recipe.to_xarray(), overridden(files, usual=1))
    for text in (recipe.summary(), str(recipe)):
        assert "it differs in 2 of 4, by up to 0.5 degrees_north (in f3.nc)" in " ".join(text.split())


def test_an_update_keeps_its_files_among_many_of_another_length():
    files = write_all([day(0)])
    path = saved("f*.nc", assume_same="lat", on_error="skip")
    for step in (1, 2):
        write(f"f{step}.nc", day(step, lat=LAT[:3]))
    with pytest.warns(chunkbook.ChunkbookWarning, match="skipped 2 files"):
        assert_equal(chunkbook.update(path).to_xarray(), xr.load_dataset(files[0]))


def test_a_lazy_build_asks_three_files():
    files = [write(f"2020-01-0{step + 1}.nc", shifted(step, by)) for step, by in enumerate([1, 2, 0, 3, 0])]
    assert_equal(opened(files, lazy=True, assume_same="lat"), overridden(files, usual=2))


def test_a_file_that_runs_the_other_way_is_not_turned_over():
    files = write_all([shifted(0, 0), shifted(1, 0), shifted(2, 0.1).isel(lat=slice(None, None, -1))])
    assert_equal(opened(files, assume_same="lat").tas, xr.decode_cf(day(0, 1, 2)).tas)


def test_a_file_that_starts_at_another_meridian_is_not_moved():
    lon = np.arange(0.0, 360, 30)
    other = day(2, lon=lon).roll(lon=6).assign_coords(lon=("lon", lon - 180.2, {"units": "degrees_east"}))
    files = write_all([day(0, lon=lon), day(1, lon=lon), other])
    assert_equal(opened(files, assume_same="lon"), xr.decode_cf(day(0, 1, 2, lon=lon)))


@pytest.mark.parametrize("damage", [lambda d: d.drop_vars("lat"), lambda d: d.assign_coords(lat=d.lat * 0)])
def test_a_coordinate_that_is_absent_or_blank(damage):
    files = write_all([day(0), damage(day(1)), day(2)])
    assert 'assume_same="lat"' in refusal(files)
    assert_equal(opened(files, assume_same="lat"), xr.decode_cf(day(0, 1, 2)))


def curvilinear(step, by, size):
    grid = np.add.outer(np.arange(size), np.arange(size) / 100)
    data = {"tas": (("time", "y", "x"), [grid + step]), "mask": (("y", "x"), grid > 2 * by + 0.025), "height": 2 + by}
    return xr.Dataset(data, {"time": day(step).time, "nav_lat": (("y", "x"), grid + by, {"units": "degrees_north"})})


@pytest.mark.parametrize("size", [4, 70], ids=["in-the-recipe", "read-from-the-files"])
def test_grids_of_two_dimensions_fixed_fields_and_scalars(size):
    files = write_all([curvilinear(step, by, size) for step, by in enumerate([0.5, 0, 0, 0.25])])
    path = saved(files, assume_same=["nav_lat", "mask", "height"])
    assert_equal(xr.open_dataset(path), overridden(files, usual=1))
    with scramble(files):  # what was found out by reading is not read again
        notes = chunkbook.update(path).info()["notes"]
    assert "nav_lat is taken from most files; it differs in 2 of 4, by up to 0.5 degrees_north (in f0.nc)" in notes


@pytest.mark.parametrize(
    ("name", "make"), [("lat", shifted), ("nav_lat", lambda step, by: curvilinear(step, by, 70)[["tas"]])]
)
def test_an_update_warns_once_of_a_new_majority(name, make, recwarn):
    files = write_all([make(0, 0)])
    path = saved("f*.nc", assume_same=name)
    files += [write(f"f{step}.nc", make(step, 1)) for step in (1, 2)]
    for _ in range(2):
        assert_array_equal(chunkbook.update(path).to_xarray()[name], make(1, 1)[name])
        said = [str(each.message) for each in recwarn if each.category is chunkbook.ChunkbookWarning]
        assert said == [f"{name!r} is taken from most files, and now has other values than before"]


def test_another_length_is_refused_or_skipped():
    files = write_all([day(0), day(1), day(2, lat=LAT[:3])])
    assert "f2.nc" in refusal(files, assume_same="lat")
    assert_array_equal(opened(files, assume_same="lat", on_error="skip").tas, day(0, 1).tas)


@pytest.mark.parametrize(("name", "said"), [("latt", "Did you mean 'lat'"), ("tas", "joined along its dimension")])
def test_names_that_make_no_sense(name, said):
    with pytest.raises(chunkbook.UsageError, match=said):
        chunkbook.build(write_all([day(0), day(1)]), assume_same=name)
