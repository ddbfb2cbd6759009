"""Keeping a recipe current: update, verify, relocate, and sources that change."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import LAT, cli, day, scramble, write


def product(step, salt=0):
    """With all that an update must remember: a fixed field, text, and per-file packing, epoch and attributes."""
    dataset = day(step, step + 1, salt=salt).assign(mask=day(9).tas[0].drop_vars("time"), word=("time", ["a", "a"]))
    dataset = dataset.assign_coords(time=("time", [0, 1], {"units": f"days since 2020-01-{step + 1:02}"}))
    encoding = {"tas": {"zlib": True, "chunksizes": (1, 2, 6), "dtype": "f4" if step % 2 else "f8"}}
    return write(f"data/{step}.nc", dataset.assign_attrs(title="same", version=int(step == 0)), encoding=encoding)


@pytest.fixture
def recipe():
    for step in range(3):
        product(step)
    chunkbook.build("data/*.nc").save("r.recipe")
    return Path("r.recipe")


def assert_as_if_fresh(recipe, inputs="data/*.nc", **options):
    chunkbook.build(inputs, **options).save("fresh.recipe", overwrite=True)
    assert recipe.read_bytes() == Path("fresh.recipe").read_bytes()


def test_update_gives_what_a_fresh_build_would(recipe):
    product(3), product(7)
    assert "2 new, 0 changed, 0 gone" in cli("update", recipe).stderr
    assert_as_if_fresh(recipe)
    product(7, salt=1), os.remove("data/0.nc"), os.utime("data/1.nc", (5, 5))
    assert "0 new, 1 changed, 1 gone" in cli("update", recipe).stderr
    assert_as_if_fresh(recipe)
    assert xr.open_dataset(recipe).attrs == {"title": "same", "version": 0}


def test_update_reads_only_new_files(recipe):
    with scramble(list(Path("data").iterdir())):
        product(8)
        chunkbook.update(recipe)
    assert_as_if_fresh(recipe)


def test_update_keeps_options_takes_inputs_and_works_from_anywhere(tmp_path, monkeypatch):
    options = {"variables": "tas", "rename": "tas=t", "exclude": "1.nc", "on_error": "skip"}
    product(0), product(1)
    chunkbook.build("data", **options).save(recipe := tmp_path / "r.recipe")
    Path("data/late.nc").touch()
    write("more/x.nc", day(20))
    monkeypatch.chdir("more")
    with pytest.warns(chunkbook.ChunkbookWarning, match="late.nc"):
        chunkbook.update(recipe, "*.nc")
    write("../data/late.nc", day(10))
    write("y.nc", day(21))
    chunkbook.update(recipe)
    monkeypatch.chdir(tmp_path)
    assert_as_if_fresh(recipe, ["data", "more/*.nc"], **options)


def test_a_failed_update_leaves_the_recipe(recipe):
    before = recipe.read_bytes()
    product(3, salt=1)
    result = cli("update", recipe)
    assert (result.returncode, recipe.read_bytes()) == (1, before) and "--overlap" in result.stderr
    assert cli("update", recipe, "--overlap", "last").returncode == 0
    assert_as_if_fresh(recipe, overlap="last")


def test_update_repeats_edits(recipe):
    def edit(recipe):
        recipe = recipe.sel(time=slice(np.datetime64("2020-01-02"), None)).sel(lat=1, method="nearest")
        return recipe.isel(lon=[0, 2]).drop_vars("mask").rename(tas="t").assign_attrs(n=np.int8(1))

    edit(chunkbook.load(recipe)).save("edited.recipe")
    product(3)
    assert chunkbook.update("edited.recipe").to_xarray().identical(edit(chunkbook.build("data")).to_xarray())


@pytest.mark.parametrize("call", ["os.fsync", "os.replace", "os.unlink", "zipfile.ZipFile.close"])
def test_a_kill_leaves_the_old_recipe_or_the_new(recipe, call):
    product(3)
    script = f"""import os, zipfile, chunkbook.api
real = {call}
{call} = lambda *args: real(*args) if getattr(args[0], "mode", "") == "r" else os.kill(os.getpid(), 9)
chunkbook.update("r.recipe")"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert xr.load_dataset(recipe).time.size == (5 if call == "os.unlink" else 4)
    assert chunkbook.update(recipe).to_xarray().time.size == 5


def test_updates_at_once_all_land(recipe):
    command = [sys.executable, "-m", "chunkbook", "update", "-q", recipe]
    runs = [subprocess.Popen([*command, write(f"extra{n}.nc", day(20 + n))]) for n in range(5)]
    assert [run.wait() for run in runs] == [0] * 5
    assert len(chunkbook.load(recipe).sources) == 8


def test_copied_and_touched_sources_read_on(recipe):
    expected = xr.load_dataset(recipe)
    shutil.move("data", "original")
    shutil.copytree("original", "data", copy_function=shutil.copy)
    xr.testing.assert_identical(xr.load_dataset(recipe), expected)
    assert cli("verify", recipe, "--deep").returncode == 0


def test_changed_and_missing_sources_are_named(recipe):
    dataset = xr.open_dataset(recipe, cache=False)
    product(0, salt=1), os.remove("data/2.nc")
    assert dataset.tas[2].notnull().all()
    with pytest.raises(chunkbook.SourceError, match=r"(?s)0\.nc: has changed.*chunkbook\.update\(\)"):
        dataset.tas[0].load()
    with pytest.raises(chunkbook.SourceError, match=r"(?s)2\.nc: no such file.*recipe\.relocate\(\)"):
        dataset.tas[3].load()
    result = cli("verify", recipe)
    assert (result.returncode, result.stdout) == (
        1,
        "data/0.nc: has changed since it was indexed\ndata/2.nc: no such file\n",
    )


@pytest.mark.parametrize("fmt", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_new_uncompressed_values_behind_the_same_header_are_caught(fmt):
    dataset = day(*range(5), lat=np.arange(2000.0))
    recipe = chunkbook.build(write("f.nc", dataset, format=fmt))
    dataset.tas[-1] += 1
    write("f.nc", dataset, format=fmt)
    with pytest.raises(chunkbook.SourceError, match="has changed"):
        recipe.to_xarray().load()


def test_a_chunk_written_after_indexing_is_caught():
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("v", (4,), "i4", chunks=(2,))
    recipe = chunkbook.build("f.h5")
    with h5py.File("f.h5", "a") as file:
        file["v"][:] = 1
    with pytest.raises(chunkbook.SourceError, match="has changed"):
        recipe.to_xarray().load()


def test_deep_verify_finds_a_rotten_chunk():
    with h5py.File("f.h5", "w") as file:
        values = np.random.default_rng(0).random((4, 20_000))
        offset = (
            file.create_dataset("v", data=values, chunks=(1, 20_000), compression="gzip")
            .id.get_chunk_info(2)
            .byte_offset
        )
    recipe = chunkbook.build("f.h5")
    with open("f.h5", "r+b") as file:
        file.seek(offset + 5000)
        file.write(b"rot")
    assert recipe.verify() == {}
    assert list(recipe.verify(deep=True).values()) == ["in v, a chunk is damaged: deflate cannot decode it"]


def test_relocate(recipe):
    write("data2/x.nc", day(20, lat=LAT))
    chunkbook.update(recipe, "data2")
    shutil.move("data", "elsewhere")
    assert "3 of 4 sources" in cli("relocate", recipe, "data", "elsewhere/").stderr
    assert_as_if_fresh(recipe, ["elsewhere/*.nc", "data2"])
    result = cli("relocate", recipe, "nowhere", "x")
    assert result.returncode == 2 and "elsewhere/0.nc" in result.stderr
