"""A build as a TOML file."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import cli, day, write

SPEC = """\
# Daily temperatures.
inputs = ["data/*.nc"]
variables = ["tas"]
on_error = "skip"

[units]
tas = "degC"

[attrs.""]
title = "Temperatures"

[files."early_*.nc".attrs.tas]
scale_factor = 0.1

[files."*_3.nc"]
rename = {temp = "tas"}
"""


@pytest.fixture(autouse=True)
def project():
    for step in range(4):
        dataset = day(step, name="temp" if step == 3 else "tas").assign(other=1)
        if step < 2:
            dataset.tas.values *= 10
        write(f"project/data/{'early' if step < 2 else 'late'}_{step}.nc", dataset)
    Path("project/sst.toml").write_text(SPEC)


def test_sections_mend_some_files_only():
    done = cli("build", "--spec", "project/sst.toml")
    assert "tas:scale_factor set to 0.1, in early_*.nc" in done.stderr
    dataset = xr.open_dataset("project/sst.recipe")
    assert list(dataset.data_vars) == ["tas"] and dataset.title == "Temperatures"
    np.testing.assert_allclose(dataset.tas, day(0, 1, 2, 3).tas - 273.15, atol=1e-4)
    write("project/data/early_4.nc", day(4))
    np.testing.assert_allclose(
        chunkbook.update("project/sst.recipe").to_xarray().tas[4:], day(4).tas / 10 - 273.15, atol=1e-4
    )


@pytest.mark.parametrize(
    "more", [{}, {"attrs": {"tas": {"valid_min": np.float32(0), "note": "1"}}, "exclude": "*_2.nc"}]
)
def test_the_spec_that_info_prints_builds_the_same_recipe(more):
    chunkbook.build(spec="project/sst.toml", **more).isel(lat=[0, 2]).rename(tas="t").save("first.recipe")
    Path("project/again.toml").write_text(cli("info", "first.recipe", "--spec").stdout)
    assert cli("build", "--spec", "project/again.toml", "-o", "second.recipe").returncode == 0
    assert Path("second.recipe").read_bytes() == Path("first.recipe").read_bytes()


def test_flags_add_to_the_spec():
    write("extra.nc", day(9))
    cli("build", "extra.nc", "--spec", "project/sst.toml", "-o", "r.recipe", "--units", "tas=K", "--exclude", "*_0.nc")
    np.testing.assert_allclose(xr.open_dataset("r.recipe").tas, day(1, 2, 3, 9).tas, atol=1e-4)


def test_a_file_from_windows():
    Path("project/sst.toml").write_bytes(SPEC.replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(chunkbook.build(spec="project/sst.toml").sources) == 4


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("variables =", "variabels =", "line 3: there is no key 'variabels'\nDid you mean 'variables'?"),
        ("on_error", "On-Error", "line 4: there is no key 'On-Error'\nDid you mean 'on_error'?"),
        ("[units]", "[unit]", "line 6: there is no key 'unit'"),
        ("rename =", "renam =", "line 16: there is no key 'renam'\nDid you mean 'rename'?"),
        ('"skip"', '"ignore"', "line 4: --on-error cannot be 'ignore'"),
        ('["tas"]', "5", "line 3: variables cannot be 5"),
        ('"degC"', '"bogus"', "line 6: --units cannot convert to 'bogus'"),
        ('"degC"', "degC", "(at line 7,"),
        ("early_*", "erly_*", "no file matches 'erly_*.nc'"),
        (".attrs.tas]", ".attrs.tass]", "no file that matches 'early_*.nc' has 'tass'"),
    ],
)
def test_a_slip_is_an_error_with_its_line(old, new, words):
    Path("project/sst.toml").write_text(SPEC.replace(old, new))
    refused = cli("build", "--spec", "project/sst.toml")
    assert refused.returncode == 2 and words in refused.stderr
