"""Edits give what xarray's give, and read no data."""

import shutil
from datetime import datetime

import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import LON, day, opened, write, write_all

EDITS = {
    "dates": lambda d: d.sel(time=slice("2020-01-02", "2020-01-05")),
    "partial date": lambda d: d.sel(time="2020-01"),
    "one date": lambda d: d.sel(time=datetime(2020, 1, 4)),
    "labels": lambda d: d.sel(lat=[20, -10], lon=slice(45, 5, -2)),
    "nearest": lambda d: d.sel(lon=22, method="nearest", tolerance=3),
    "backward": lambda d: d.isel(time=slice(None, None, -2), lat=slice(-2, 0, -1)),
    "twice": lambda d: d.isel(time=slice(1, None)).isel(time=slice(None, None, 3), lon=-1).isel(lat=0),
    "repeats": lambda d: d.isel(time=[5, 0, 0, 1, 2], lat=np.arange(5) > 2),
    "nothing": lambda d: d.isel(time=slice(3, 3)),
    "drop": lambda d: d.drop_vars(["pr", "height"]),
    "drop all data": lambda d: d.drop_vars(["pr", "tas"]),
    "rename": lambda d: d.rename({"lat": "y", "height": "z"}).rename(tas="t"),
    "attrs": lambda d: d.assign_attrs({"a": "text"}, b=2, c=[1.5, 2]),
}


@pytest.fixture
def recipe():
    parts = [
        day(*steps).assign(pr=day(*steps).tas + 1).assign_coords(height=2.0) for steps in [(0, 1, 2), (3,), (4, 5)]
    ]
    for n, part in enumerate(parts):
        packed = {
            "dtype": "i2",
            "scale_factor": 0.1 * (n + 1),
            "_FillValue": -999,
            "zlib": True,
            "chunksizes": (1, 2, 4),
        }
        write(f"data/{n}.nc", part, encoding={"tas": packed})
    return chunkbook.build("data")


@pytest.mark.parametrize("name", EDITS)
def test_edit(recipe, name):
    expected = EDITS[name](recipe.to_xarray().load())
    shutil.move("data", "away")
    EDITS[name](recipe).save("r.recipe")
    shutil.move("away", "data")
    xr.testing.assert_identical(xr.open_dataset("r.recipe"), expected)
    xr.testing.assert_identical(xr.open_dataset("r.recipe", chunks={}).compute(), expected)
    assert str(chunkbook.load("r.recipe"))


def test_a_selection_sheds_the_other_files(recipe):
    assert recipe.isel(time=slice(4, None)).sources == recipe.sources[2:]


@pytest.mark.parametrize(
    "edit",
    [lambda r: r.isel(depth=0), lambda r: r.isel(time=6), lambda r: r.isel(time=0.5), lambda r: r.sel(lat=1),
     lambda r: r.drop_vars("x"), lambda r: r.rename(tas="pr"), lambda r: r.assign_attrs(a={}),
     lambda r: r.drop_vars("lat").rename(height="lat")],
)  # fmt: skip
def test_wrong_edits(recipe, edit):
    with pytest.raises(chunkbook.UsageError):
        edit(recipe)


def test_concat_and_merge_read_no_data(recipe):
    expected = recipe.to_xarray().load()
    shutil.move("data", "away")
    joined = [
        chunkbook.concat([recipe.isel(time=slice(2, None)), recipe.isel(time=slice(2))]),
        chunkbook.concat([recipe.isel(time=slice(1, None, 2)), recipe.isel(time=slice(0, None, 2))], "time"),
        chunkbook.concat([recipe.isel(time=0), recipe.isel(time=slice(1, None))]),
        chunkbook.concat([recipe.isel(time=n) for n in range(6)], "time"),
        chunkbook.concat([recipe.isel(lon=slice(3, None)), recipe.isel(lon=slice(3))], "lon"),
        chunkbook.concat([recipe.isel(time=slice(4)), recipe.isel(time=slice(2, None))]),
        chunkbook.merge([recipe.drop_vars("pr"), recipe.drop_vars("tas")]),
    ]
    shutil.move("away", "data")
    for result in joined:
        xr.testing.assert_identical(result.to_xarray(), expected)
        assert sorted(result.sources) == recipe.sources


def test_concat_checks_as_build_does(recipe):
    with pytest.raises(chunkbook.BuildError, match=r"recipes\[1\]  lon has 6 values, 1 to 51"):
        chunkbook.concat([recipe, chunkbook.build(write("odd.nc", day(9, lon=LON + 1)))])


def test_recipes_are_inputs_to_build_and_follow_their_updates():
    def own_epoch(step):
        clock = {"units": f"hours since 2020-01-0{step + 1}"}
        return (
            day(step)
            .assign(seen=(day(0).tas.dims, day(0).tas.values.round(), clock))
            .assign_coords(time=("time", [0], clock))
        )

    files = write_all(map(own_epoch, range(5)))
    chunkbook.build(files[2:4]).save("late.recipe")
    chunkbook.build(files[1]).save("early.recipe")
    chunkbook.build(["late.recipe", files[0], "early.recipe"]).save("all.recipe")
    xr.testing.assert_identical(xr.open_dataset("all.recipe"), opened(files[:4]))
    chunkbook.update("late.recipe", files[4])
    xr.testing.assert_identical(chunkbook.update("all.recipe").to_xarray(), opened(files))
    assert set(opened("*e.recipe", variables="tas")) == {"tas"}


def test_a_step_longer_than_any_axis():
    recipe = chunkbook.build(write_all([day(0), day(1)])).isel(time=slice(None, None, -(10**30)))
    xr.testing.assert_equal(recipe.to_xarray(), xr.decode_cf(day(1)))
