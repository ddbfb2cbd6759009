"""An update trusts a cached index only if today's code would make the same."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import xarray as xr

import chunkbook
from chunkbook import formats, recipefile
from chunkbook.recipefile.indexes import dump_indexes, load_indexes, versions

from support.helpers import day, write, write_all
from support.recipe_files import rewrite_member
from support.tiff_files import write_tiff


def cached_files(path):
    dataset, origin, _ = recipefile.load(os.path.abspath(path), allow_local=False)
    return load_indexes(origin.indexes.get(), [source.location for source in dataset.sources], dataset)


def cached_names(path):
    return [os.path.basename(part.location) for part in cached_files(path)]


def run_with(package_parent, code):
    environment = {**os.environ, "PYTHONPATH": str(package_parent)}
    subprocess.run([sys.executable, "-c", f"import chunkbook; {code}"], env=environment, check=True)


def test_a_fix_in_a_parser_reaches_an_old_recipe_under_the_same_version_number(tmp_path):
    package = shutil.copytree(Path(chunkbook.__file__).parent, tmp_path / "old" / "chunkbook")
    with open(package / "formats" / "__init__.py", "a") as file:
        file.write(
            "\n_sound_parse = parse\n"
            "def parse(*arguments, **options):\n"
            "    kind, index = _sound_parse(*arguments, **options)\n"
            "    index.groups = {'/': {'title': 'misread'}}\n"
            "    return kind, index\n"
        )
    write_all([day(n).assign_attrs(title="right") for n in range(2)])
    run_with(package.parent, "chunkbook.build('*.nc').save('r.recipe')")
    assert xr.open_dataset("r.recipe").title == "misread"
    assert chunkbook.update("r.recipe").to_xarray().title == "right"
    assert cached_names("r.recipe") == ["f0.nc", "f1.nc"]


def test_code_that_was_upgraded_under_a_running_process_is_not_vouched_for(tmp_path, monkeypatch):
    parser = tmp_path / "formats" / "parser.py"
    parser.parent.mkdir()
    parser.write_text("pass")
    os.utime(parser, (time.time() - 60,) * 2)
    monkeypatch.setattr(versions, "_PACKAGE_FOLDER", str(tmp_path))

    def version_if_imported(seconds_ago):
        monkeypatch.setattr(versions, "_IMPORTED_AT", time.time() - seconds_ago)
        return versions.code_version.__wrapped__()

    assert version_if_imported(10) == version_if_imported(20) != version_if_imported(100)


def test_another_version_of_the_package_is_not_trusted(monkeypatch):
    chunkbook.build(write("f.nc", day(0))).save("r.recipe")
    assert cached_names("r.recipe") == ["f.nc"]
    monkeypatch.setitem(vars(chunkbook), "__version__", "99")
    monkeypatch.setattr(versions, "code_version", versions.code_version.__wrapped__)
    assert cached_names("r.recipe") == []


def test_a_new_plugin_or_library_costs_only_the_files_that_it_parses(monkeypatch):
    write("a.nc", day(0, name="one"), encoding={"one": {"zlib": True}})
    write("b.nc", day(0, name="two"), format="NETCDF3_CLASSIC")
    write("c.nc", day(0, name="three"), encoding={"three": {"zlib": True}})
    chunkbook.build("*.nc").save("r.recipe")
    write_tiff("a.tif", np.ones((1, 4, 4), "i2"))
    chunkbook.build("a.tif").save("tiff.recipe")
    assert cached_names("tiff.recipe") == ["a.tif"]

    monkeypatch.setattr(versions, "_library_version", lambda name: f"{name} 99")
    assert cached_names("tiff.recipe") == []
    assert cached_names("r.recipe") == ["a.nc", "b.nc", "c.nc"]

    before = Path("r.recipe").read_bytes()
    with monkeypatch.context() as upgraded:
        upgraded.setattr(formats, "parser_version", lambda kind: "2" if kind == "netcdf3" else "")
        assert cached_names("r.recipe") == ["a.nc", "c.nc"]
        chunkbook.update("r.recipe")
    chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before


def test_the_cache_of_a_released_recipe_is_made_anew():
    folder = shutil.copytree(Path(__file__).parents[1] / "recipes" / "1", Path("copy"))
    expected = xr.load_dataset(folder / "mixed.recipe")
    assert cached_names(folder / "mixed.recipe") == []
    xr.testing.assert_identical(chunkbook.update(folder / "mixed.recipe").to_xarray(), expected)
    assert cached_names(folder / "mixed.recipe") == ["a.nc", "b.nc"]


def edited(change):
    def rewrite(data):
        cache = json.loads(imagecodecs.zstd_decode(data))
        change(cache)
        return imagecodecs.zstd_encode(json.dumps(cache).encode())

    return rewrite


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-5],
        edited(lambda cache: cache["header_sets"].clear()),
        edited(lambda cache: cache["layouts"][0].update(codecs=[{"name": "new", "params": []}])),
        edited(lambda cache: cache["form_of_file"].append(0)),
        edited(lambda cache: cache["values"].reverse()),
        edited(lambda cache: cache["stacks"][0].__setitem__(slice(1, 3), [[10**12, 0], ""])),
    ],
)
def test_a_damaged_cache_is_made_anew(damage):
    chunkbook.build(write_all([day(0), day(1)], encoding={"tas": {"zlib": True}})).save("r.recipe")
    before = Path("r.recipe").read_bytes()
    rewrite_member("r.recipe", "indexes.json.zst", damage)
    assert cached_names("r.recipe") == []
    chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before


def test_a_standalone_cache_holds_its_own_sources_and_chunks():
    chunked = {"zlib": True, "chunksizes": (1, 2, 3)}
    write("a.nc", day(0).assign(pr=day(0).tas), encoding={"pr": chunked})
    write("b.nc", day(1, 2).assign(pr=day(1, 2).tas), encoding={"tas": chunked, "pr": chunked})
    chunkbook.build("*.nc").save("r.recipe")
    parts = cached_files("r.recipe")
    again = load_indexes(dump_indexes(parts, standalone=True), [part.location for part in parts])
    assert [part.origin for part in again] == [part.origin for part in parts]
    assert [len(part.storage["/pr"]) for part in again] == [6, 12]
    for ours, theirs in zip(again, parts, strict=True):
        np.testing.assert_equal(dict(ours.storage), dict(theirs.storage))
        np.testing.assert_equal(ours.values, theirs.values)
