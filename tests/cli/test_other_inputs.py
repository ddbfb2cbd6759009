"""Globs, folders, data files, tables and spec files, given where a command mostly gets a recipe."""

import shlex
from pathlib import Path

import pytest
import urllib3
import xarray as xr
from typer.testing import CliRunner

import chunkbook
from chunkbook.cli import app

from support.helpers import day, write
from support.serving import running


@pytest.fixture(autouse=True)
def files():
    for step in range(2):
        write(f"my sst/f{step}.nc", day(step))
    Path("s.toml").write_text('inputs = ["my sst/*.nc"]\n')
    Path("p.csv").write_text("path,member\nmy sst/f0.nc,a\n")


def run(command):
    return CliRunner().invoke(app, shlex.split(command))


@pytest.mark.parametrize(
    "command",
    [
        "extract 'my sst/*.nc' b.csv",
        "export 'my sst' b.json",
        "verify 'my sst/f0.nc'",
        "update s.toml",
        "advise 'my sst/*.nc'",
        "plot s.toml b.png",
        "relocate 'my sst' a b",
        "serve 'my sst/*.nc'",
    ],
)
def test_the_way_to_a_recipe_is_told(command):
    error = run(command).exception
    assert isinstance(error, chunkbook.SourceError) and "is not a recipe" in error.cause
    assert run(error.remedy.splitlines()[-1].removeprefix("  chunkbook ")).exit_code == 0
    assert "tas" in xr.open_dataset("data.recipe")


def test_a_spec_file_as_an_input():
    assert "tas" in run("info s.toml").stdout
    assert "Give it as --spec s.toml" in str(run("build s.toml -o r.recipe").exception)


def test_convert_takes_a_table_or_a_spec_file():
    assert run("convert --spec s.toml s.zarr").exit_code == 0
    assert (xr.open_zarr("s.zarr").tas.values == day(0, 1).tas.values).all()
    assert run("convert --table p.csv p.zarr").exit_code == 0
    assert xr.open_zarr("p.zarr").member.values.ravel().tolist() == ["a"]
    assert "takes inputs and an output" in str(run("convert x.zarr").exception)


@pytest.mark.parametrize("command", ["view --no-browser", "serve"])
def test_a_quoted_glob_of_recipes_is_served(command, monkeypatch):
    apps = []
    monkeypatch.setattr("chunkbook.server.running.run", lambda app, *where, on_listening: apps.append(app))
    for name in ("r1", "r2"):
        chunkbook.build("my sst").save(f"{name}.recipe")
    assert run(f"{command} 'r*.recipe'").exit_code == 0
    with running(apps[0]) as url:
        for name in ("r1", "r2"):
            assert urllib3.request("GET", f"{url}/zarr/{name}/zarr.json").status == 200
