"""A function that each file goes through, against open_mfdataset with the same one."""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import cli, day, scramble, write


def write_map(step):
    """A file whose date is only in an attribute, with a halo around its grid."""
    dataset = day(step).isel(time=0, drop=True).rename(tas="temp").assign(junk=step)
    return write(f"map{9 - step}.nc", dataset.assign_attrs(day=f"2020-01-{step + 1:02}"))


@pytest.fixture
def files():
    return [write_map(step) for step in range(4)]


def tidy(dataset, attrs):
    dataset = dataset.drop_vars("junk").rename(temp="tas").isel(lon=slice(1, -1))
    return dataset.expand_dims(time=[np.datetime64(attrs["day"], "ns")])


def tidy_recipe(recipe):
    return tidy(recipe, recipe.to_xarray().attrs)


def by_xarray():
    return xr.open_mfdataset("*.nc", preprocess=lambda file: tidy(file, file.attrs), combine_attrs="drop_conflicts")


def test_it_gives_what_open_mfdataset_does(files):
    chunkbook.build("*.nc", preprocess=tidy_recipe).save("r.recipe")
    xr.testing.assert_identical(xr.open_dataset("r.recipe"), by_xarray())


def test_a_lambda_works_with_workers_in_other_processes(files):
    with ProcessPoolExecutor(1) as pool:
        recipe = chunkbook.build(
            files, preprocess=lambda file: file.expand_dims(name=[os.path.basename(file.sources[0])]), executor=pool
        )
    assert recipe.to_xarray().junk.sel(name=["map9.nc", "map6.nc"]).values.tolist() == [0, 3]


def test_an_update_asks_for_the_function_and_indexes_only_new_files(files):
    chunkbook.build("*.nc", preprocess=tidy_recipe).save("r.recipe")
    write_map(4)
    refused = cli("update", "r.recipe")
    assert refused.returncode == 2 and "preprocess=tidy_recipe" in refused.stderr
    with pytest.raises(chunkbook.UsageError, match="never stores code"):
        chunkbook.update("r.recipe")
    with scramble(files):
        chunkbook.update("r.recipe", preprocess=tidy_recipe)
    xr.testing.assert_identical(xr.open_dataset("r.recipe"), by_xarray())


def test_a_file_that_an_edit_does_not_suit_is_named_or_skipped(files):
    write("odd.nc", day(20).assign_attrs(day="2020-01-21"))
    with pytest.raises(chunkbook.BuildError) as caught:
        chunkbook.build("*.nc", preprocess=tidy_recipe)
    assert [Path(file).name for problem in caught.value.problems for file in problem.files] == ["odd.nc"]
    with pytest.warns(chunkbook.ChunkbookWarning, match=r"odd\.nc"):
        assert len(chunkbook.build("*.nc", preprocess=tidy_recipe, on_error="skip").sources) == 4


def test_the_functions_own_error_passes_with_the_name_of_the_file(files):
    with pytest.raises(KeyError) as caught:
        chunkbook.build(files, preprocess=lambda recipe: recipe.to_xarray().attrs["absent"])
    assert caught.value.__notes__ == ["raised by preprocess, for map9.nc"]
    with pytest.raises(TypeError, match="must return a Recipe, not Dataset"):
        chunkbook.build(files, preprocess=lambda recipe: recipe.to_xarray())
    with pytest.raises(chunkbook.UsageError, match="lazy"):
        chunkbook.build(files, preprocess=tidy_recipe, lazy=True)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_the_function_sees_each_file_as_it_is_however_like_the_last_it_is(file_format):
    datasets = [
        day(0),
        day(1),
        day(2).assign_attrs(history="moves the data " * 50),
        day(3).isel(lat=slice(None, None, -1)),
        day(4).assign_attrs(coordinates="tas"),
        day(5),
    ]
    names = [f"like{number}.nc" for number in range(len(datasets))]
    for name, dataset in zip(names, datasets, strict=True):
        dataset.to_netcdf(name, format=file_format)
    seen = []

    def look(file):
        seen.append(file.to_xarray().load())
        return file

    chunkbook.build(names, preprocess=look)
    for name, ours in zip(names, seen, strict=True):
        xr.testing.assert_identical(ours, xr.load_dataset(name))
