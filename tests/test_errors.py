"""Errors carry their facts, and advise each caller in its own words."""

import os
import pickle
from pathlib import Path

import pytest

import chunkbook
from chunkbook import spelling

from support.helpers import LAT, cli, day, write, write_all


def test_a_build_error_lists_its_problems():
    write_all([day(0), day(1), day(2, lat=LAT + 1)])
    Path("empty.nc").touch()
    with pytest.raises(chunkbook.BuildError) as caught:
        chunkbook.build("*.nc")
    unreadable, odd = caught.value.problems
    assert unreadable.files == {os.path.abspath("empty.nc"): "the file is empty"}
    assert list(odd.files) == [os.path.abspath("f2.nc")]
    assert "lat" in odd.cause
    assert pickle.loads(pickle.dumps(caught.value)).problems == caught.value.problems

    for problem in caught.value.problems:
        assert 'on_error="skip"' in problem.remedy and "--" not in problem.remedy
    message = cli("build", "*.nc", "-o", "r.recipe").stderr
    assert message.count("--on-error skip") == 2 and "on_error" not in message


def test_a_build_error_can_be_made_from_text():
    error = chunkbook.BuildError("the cause\nThe remedy.")
    assert str(error) == "the cause\nThe remedy."
    assert error.problems == (chunkbook.Problem("the cause", {}, "The remedy."),)


def test_a_long_common_folder_is_printed_once():
    folder = "https://example.org/archive/sea-surface-temperature/"
    problem = chunkbook.Problem("cause", {f"{folder}1981/a.nc": "empty", f"{folder}1982/b.nc": "empty"})
    assert str(problem).splitlines() == ["cause", f"  in {folder}", "  1981/a.nc  empty", "  1982/b.nc  empty"]


def test_reading_tells_absent_changed_and_unreachable_files_apart(serve):
    files = write_all([day(0), day(1), day(2)])
    server = serve(".")
    tas = chunkbook.build([f"{server.url}/{file}" for file in files], storage_options={"retries": 0}).to_xarray().tas
    os.remove("f0.nc")
    write("f1.nc", day(1, salt=1))
    server.fault = lambda request, name, nth: 502 if name == "f2.nc" else None
    for step, kind in enumerate([chunkbook.SourceNotFound, chunkbook.SourceChanged, chunkbook.SourceUnavailable]):
        with pytest.raises(kind) as caught:
            tas[step].load()
        assert caught.value.location == f"{server.url}/f{step}.nc"
        assert type(pickle.loads(pickle.dumps(caught.value))) is kind


@pytest.mark.parametrize(
    ("keyword", "value", "as_flag", "as_python"),
    [
        ("exclude", None, "--exclude", "exclude="),
        ("overwrite", True, "--overwrite", "overwrite=True"),
        ("on_error", "skip", "--on-error skip", 'on_error="skip"'),
        ("dim", ["x", "y"], "--dim x --dim y", 'dim=["x", "y"]'),
        ("drop", ["x", "y"], "--drop x,y", 'drop=["x", "y"]'),
        ("coord", {"n": r"_r(\d+)"}, r"--coord 'n=_r(\d+)'", r'coord={"n": "_r(\\d+)"}'),
        ("dim", "$(a b)", "--dim '$(a b)'", 'dim="$(a b)"'),
        ("storage_options", {"anon": True}, "--storage-option anon=true", 'storage_options={"anon": True}'),
    ],
)
def test_both_spellings_of_an_option(keyword, value, as_flag, as_python):
    assert spelling.option(keyword, value) == as_python
    with spelling.command_line():
        assert spelling.option(keyword, value) == as_flag
