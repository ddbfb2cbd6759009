"""GDAL's names for a variable in a file, as inputs."""

import os
from pathlib import Path
from urllib.parse import quote

import h5py
import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import cli, day, opened, refusal, saved, write


def both(n):
    return day(n).assign(pr_total=day(n, salt=7, units="mm").tas)


def days(count=2):
    return [write(f"d2020010{n + 1}.nc", both(n)) for n in range(count)]


def assert_holds(dataset, names, count):
    expected = xr.decode_cf(xr.concat(map(both, range(count)), "time"))
    xr.testing.assert_equal(dataset, expected[names])


@pytest.mark.parametrize(
    "form",
    [
        "NETCDF:{file}:tas",
        'NETCDF:"{file}":tas',
        "netcdf:{file}:/tas",
        "HDF5:{file}://tas",
        'HDF5:"{file}"://tas',
        "vrt://{file}?sd_name=tas",
        "vrt://NETCDF:{file}:tas",
        "NETCDF:/vsicurl/{url}/{file}:tas",
        'NETCDF:"{url}/{file}":tas',
        "HDF5:/vsicurl/{url}/{file}://tas",
        "vrt:///vsicurl/{url}/{file}?sd_name=tas",
    ],
)
def test_each_form_as_an_input_and_in_lists(form, serve, tmp_path):
    url = serve(tmp_path).url
    names = [form.format(file=file, url=url) for file in days()]
    Path("list.txt").write_text("\n".join(names))
    for inputs in (names, "@list.txt", f"@{url}/list.txt"):
        assert_holds(chunkbook.build(inputs).to_xarray(), ["tas"], 2)


def test_names_of_whole_files(serve, tmp_path):
    (file,) = days(1)
    url = f"{serve(tmp_path).url}/{file}"
    write("NETCDF:odd:name", both(0))
    chunkbook.build(file).export("a.parquet")
    names = [f'NETCDF:"{file}"', f"NETCDF:{url}", f"vrt://{file}", 'ZARR:"a.parquet"', "NETCDF:odd:name"]
    for name in [*names, f"/vsicurl/{url}", f"/vsicurl?use_head=no&url={quote(url, safe='')}"]:
        assert_holds(chunkbook.build(name).to_xarray(), ["tas", "pr_total"], 1)


def test_a_glob_survives_an_update_from_another_folder_and_a_spec(monkeypatch, tmp_path):
    days(2)
    assert cli("build", 'NETCDF:"d*.nc":tas', "-o", "a.recipe").returncode == 0
    days(3)
    os.mkdir("other")
    monkeypatch.chdir("other")
    assert_holds(chunkbook.update("../a.recipe").to_xarray(), ["tas"], 3)
    chunkbook.update("../a.recipe", f"NETCDF:{write('late.nc', both(3))}:tas")
    updated = chunkbook.update("../a.recipe")
    assert_holds(updated.to_xarray(), ["tas"], 4)
    Path("a.toml").write_text(updated.to_spec())
    assert_holds(chunkbook.build(spec="a.toml").to_xarray(), ["tas"], 4)


def test_an_update_follows_what_a_list_says_now():
    Path("list.txt").write_text("\n".join(f"NETCDF:{file}:tas" for file in days(3)[:2]))
    chunkbook.build("@list.txt").save("a.recipe")
    Path("list.txt").write_text("vrt://d*.nc?sd_name=pr_total")
    assert_holds(chunkbook.update("a.recipe").to_xarray(), ["pr_total"], 3)


def test_an_update_never_narrows_a_recipe_of_whole_files():
    files = days(3)
    chunkbook.build(files[:2]).save("a.recipe")
    with pytest.raises(chunkbook.BuildError, match="also has pr_total"):
        chunkbook.update("a.recipe", f"NETCDF:{files[2]}:tas")


def test_a_lazy_template():
    days(5)
    template = "NETCDF:d{time:%Y%m%d}.nc:tas"
    options = {"range": {"time": "2020-01-01/2020-01-05/1D"}, "lazy": True}
    chunkbook.build(template, **options).save("a.recipe")
    assert chunkbook.load("a.recipe").info()["lazy"]
    assert_holds(xr.open_dataset("a.recipe"), ["tas"], 5)
    assert_holds(chunkbook.update("a.recipe").to_xarray(), ["tas"], 5)
    with pytest.raises(chunkbook.UsageError, match="same variables"):
        chunkbook.build(["NETCDF:d*.nc:tas", "NETCDF:d20200101.nc:pr_total"], lazy=True)


def test_several_variables():
    first, second = days()
    assert_holds(opened(["NETCDF:d*.nc:tas", "NETCDF:d*.nc:pr_total"]), ["tas", "pr_total"], 2)
    apart = [f"NETCDF:{write(f'{name}.nc', both(0)[[name]])}:{name}" for name in ("tas", "pr_total")]
    assert_holds(opened(apart), ["tas", "pr_total"], 1)
    assert list(opened("NETCDF:d*.nc:tas", rename={"tas": "t"})) == ["t"]

    said = refusal([f"NETCDF:{first}:tas", f"NETCDF:{second}:pr_total"])
    assert f"{first}  also has pr_total" in said and 'variables=["pr_total", "tas"]' in said
    apart = opened([saved(f"NETCDF:{first}:tas"), saved(f"NETCDF:{second}:pr_total")])
    assert apart.tas[1].isnull().all() and apart.pr_total[0].isnull().all() and apart.tas[0].notnull().all()
    assert 'variables=["tas"]' in refusal([f"NETCDF:{first}:tas", second])
    assert_holds(opened([f"NETCDF:{first}:tas", second], variables="tas"), ["tas"], 2)


def test_groups_and_spaces():
    with h5py.File("a.h5", "w") as file:
        file["Data Fields/sea ice"] = np.ones((2, 3))
        file["Data Fields/other"] = np.zeros((2, 3))
    tree = chunkbook.build('HDF5:"a.h5"://Data_Fields/sea_ice').to_datatree()
    assert list(tree["Data Fields"].data_vars) == ["sea ice"]


def test_refusals(serve, tmp_path):
    files = days(3)
    assert "has no variable 'tos'" in refusal("NETCDF:d*.nc:tos") and "mean 'tas'" in refusal("NETCDF:d*.nc:tos")
    write(files[1], both(1)[["pr_total"]])
    assert f"{files[1]}  gives no variable 'tas'" in refusal("NETCDF:d*.nc:tas")
    assert opened("NETCDF:d*.nc:tas", on_error="skip").sizes["time"] == 2
    with pytest.raises(chunkbook.UsageError, match="only sd_name is supported, and not 'bands'"):
        chunkbook.build(f"vrt://{files[0]}?sd_name=tas&bands=1")
    Path("list.txt").write_text(f"NETCDF:file://{tmp_path}/{files[0]}:tas")
    with pytest.raises(chunkbook.SourceError, match="may not name the local file"):
        chunkbook.build(f"@{serve(tmp_path).url}/list.txt")
