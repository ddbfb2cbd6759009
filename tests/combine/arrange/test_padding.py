"""Unlabelled dimensions that differ in length, against xarray's `pad`."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from xarray.testing import assert_equal

import chunkbook

from support.helpers import day, opened, refusal, saved, write, write_all


def sounding(step, levels):
    values = 10 * step + np.arange(levels)
    data = {"temp": (("time", "level"), [values * 1.5]), "flag": (("time", "level"), [values.astype("i2")])}
    return xr.Dataset(data, {"time": day(step).time})


def padded(files, dim, along="time"):
    datasets = [xr.load_dataset(file) for file in files]
    size = max(dataset.sizes[dim] for dataset in datasets)
    return xr.concat([dataset.pad({dim: (0, size - dataset.sizes[dim])}) for dataset in datasets], along)


def test_the_advice_pads_and_that_survives_an_update_and_a_conversion():
    files = write_all([sounding(0, 2), sounding(1, 3)])
    message = refusal(files)
    assert 'pad=["level"]' in message and "dim=" not in message
    path = saved("f*.nc", pad="level")
    assert_equal(xr.open_dataset(path), padded(files, "level"))

    files += [write("f2.nc", sounding(2, 5)), write("f3.nc", sounding(3, 1))]
    recipe = chunkbook.update(path)
    assert_equal(recipe.to_xarray(), padded(files, "level"))
    recipe.convert("copy.zarr", quiet=True)
    assert_equal(xr.open_zarr("copy.zarr", consolidated=False), padded(files, "level"))
    recipe.export("refs.json", reencode=True)
    assert_equal(xr.open_dataset("refs.json", engine="kerchunk"), padded(files, "level"))


@pytest.mark.parametrize("shapes", [[(1, 2), (2, 3)], [(1, 2), (1, 3)]])
def test_profiles_are_joined_and_their_levels_padded(shapes):
    rng = np.random.default_rng(0)
    files = write_all([xr.Dataset({"temp": (("profile", "level"), rng.random(shape))}) for shape in shapes])
    assert 'dim=["profile"], pad=["level"]' in refusal(files)
    assert_equal(opened(files, dim="profile", pad="level"), padded(files, "level", along="profile"))


def test_a_history_that_runs_across_the_profiles_is_padded_too():
    def cycle(size):
        return xr.Dataset(
            {"log": (("entry", "profile"), np.ones((size, 1))), "temp": (("profile", "level"), [[1] * size])}
        )

    assert 'dim=["profile"], pad=["entry", "level"]' in refusal(write_all([cycle(1), cycle(2)]))


def test_files_with_a_scalar_time_are_stacked_and_each_keeps_its_own_heights():
    datasets = [sounding(step, levels).isel(time=0) for step, levels in enumerate([3, 2])]
    files = write_all([each.assign_coords(height=("level", 100.0 * np.arange(each.temp.size))) for each in datasets])
    assert 'pad=["level"]' in refusal(files)
    result = opened(files, pad="level")
    assert_array_equal(result.temp, [[0, 1.5, 3], [15, 16.5, np.nan]])
    assert_array_equal(result.height, [[0, 100, 200], [0, 100, np.nan]])


def test_a_short_text_is_not_taken_for_a_longer_one():
    named = [day(step).assign(site=np.array(name, "S")) for step, name in enumerate(["Bern", "Berne"])]
    files = write_all(named, format="NETCDF3_CLASSIC", encoding={"site": {"char_dim_name": "letters"}})
    dim = "letters" if "letters" in refusal(files) else "string4"
    assert opened(files, pad=dim).site.values.tolist() == [b"Bern", b"Berne"]


def test_what_cannot_be_padded_is_said():
    files = [write(f"2020-01-0{step + 1}.nc", sounding(step, 2 + step)) for step in range(4)]
    with pytest.raises(chunkbook.UsageError, match="Did you mean 'level'"):
        chunkbook.build(files, pad="levels")
    with pytest.raises(chunkbook.UsageError, match="not both"):
        chunkbook.build(files, pad="level", dim=["time", "level"])
    assert "Build without lazy=True" in refusal(files, pad="level", lazy=True)

    labelled = write_all([sounding(step, size).assign_coords(level=np.arange(size)) for step, size in [(0, 2), (1, 3)]])
    with pytest.raises(chunkbook.UsageError, match='drop="level"'):
        chunkbook.build(labelled, pad="level")
    assert_array_equal(opened(labelled, pad="level", drop="level").temp, opened(labelled, dim=["time", "level"]).temp)


def test_an_update_takes_the_advice_too():
    files = write_all([sounding(0, 2), sounding(1, 2)])
    path = saved("f*.nc")
    files.append(write("f2.nc", sounding(2, 3)))
    with pytest.raises(chunkbook.BuildError, match=r'pad=\["level"\]'):
        chunkbook.update(path)
    chunkbook.update(path, pad=["level"])
    assert_equal(chunkbook.update(path).to_xarray(), padded(files, "level"))
