"""Inputs as people give them."""

import os
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.dmrpp_files import describe
from support.envi_files import write as write_envi
from support.helpers import cli, day, opened, refusal, write

NAMES = ["UPPER.NC", "a b.nc4", "été [1].nc", "100%.nc", "#2.nc", "2020/deep.nc", "wrfout_d01"]


@pytest.fixture
def files():
    paths = [write(f"my data[v2]/{name}", day(step)) for step, name in enumerate(NAMES)]
    for stray in ("UPPER.NC.md5", "a b.nc4.aux.xml", "._UPPER.NC", ".hidden/x.nc", "README.txt"):
        Path("my data[v2]", stray).parent.mkdir(exist_ok=True)
        Path("my data[v2]", stray).write_text("not data")
    write("my data[v2]/late.nc.part", day(0, salt=1))
    return paths


def assert_all_days(inputs):
    xr.testing.assert_identical(opened(inputs), xr.decode_cf(day(*range(len(NAMES)))))


def test_folders_globs_and_lists_of_paths(files, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for inputs in ("my data[v2]", "my data[v2]/", "my data[v2]/*", "my*/**", "~/my data[v2]", tmp_path):
        assert_all_days(inputs)
    assert_all_days(map(Path, files))
    assert_all_days([Path(file).resolve().as_uri() for file in files])
    assert "passed over 4 other files" in cli("build", "my data[v2]", "-o", "r.recipe").stderr


def test_a_file_listed_twice_counts_once(files):
    os.symlink(files[0], "link.nc")
    recipe = chunkbook.build(
        [files[0], f"./{files[0]}", "link.nc", files[1], os.path.abspath(files[1])], dim="copy,time"
    )
    assert len(recipe.sources) == 2


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_list_files(files, newline):
    lines = ["\ufeff# my files", "", f"  {files[0]} ", f'"{files[1]}"', *files[2:], files[0], "   "]
    Path("list.txt").write_bytes(newline.join(lines).encode())
    assert_all_days("@list.txt")
    Path("my data[v2]/list.txt").write_text(newline.join(f"./{name}" for name in NAMES), encoding="utf-8")
    assert_all_days("@my data[v2]/list.txt")


def test_bad_list_files(files):
    Path("empty.txt").write_text("# nothing\n")
    assert "lists no files" in refusal("@empty.txt")
    Path("wide.txt").write_text(files[0], encoding="utf-16")
    for name, cause in [("wide.txt", "not UTF-8"), ("absent.txt", "no such file")]:
        with pytest.raises(chunkbook.SourceError, match=cause):
            chunkbook.build(f"@{name}")


@pytest.mark.parametrize("pattern", ["deep.nc", "d*.nc", "2020", "2020/", "2020/*", "./my data[v2]/2020/deep.nc"])
def test_exclude(files, pattern):
    assert len(chunkbook.build("my data[v2]", exclude=pattern).sources) == len(NAMES) - 1


def test_globs_are_in_natural_order():
    for step in (9, 10, 100):
        write(f"run{step}.nc", day(step).isel(time=0, drop=True))
    assert (opened("*.nc", dim="run").tas[:, 2, 0] / 100).values.tolist() == [9, 10, 100]


@pytest.mark.parametrize("name", ["scene_2020010{}.img", "scene_2020010{}", "scene_2020010{}.bil"])
def test_envi_files_are_found_in_a_folder_and_update_sees_a_new_header(name):
    os.mkdir("scenes")
    data = np.array([write_envi(f"scenes/{name.format(n)}") for n in (1, 2)])
    for inputs in ("scenes", "scenes/*"):
        chunkbook.build(inputs).save("a.recipe", overwrite=True)
        np.testing.assert_array_equal(xr.open_dataset("a.recipe").band_data, data)
    for header in Path("scenes").glob("*.hdr"):
        header.write_text(header.read_text().replace("byte order = 0", "byte order = 1"))
    np.testing.assert_array_equal(chunkbook.update("a.recipe").to_xarray().band_data, data.byteswap())


def test_a_folder_of_sidecars_stands_for_their_data_files():
    os.mkdir("sidecars")
    for step in range(2):
        path = os.path.abspath(write(f"f{step}.nc", day(step)))
        os.rename(describe(path, href=Path(path).as_uri()), f"sidecars/f{step}.nc.dmrpp")
    xr.testing.assert_equal(opened("sidecars"), xr.decode_cf(day(0, 1)))
