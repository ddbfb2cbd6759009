"""A large recipe is read in parts, so an update may replace it while a dataset is open."""

import gc
import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr

import chunkbook

from support.helpers import day, write

LON = np.sort(np.random.default_rng(0).random(110_000))
"""It does not compress, so it pushes the tables out of the 512 KiB that opening reads."""


def wide_day(*steps):
    return day(*steps, lat=np.zeros(1), lon=LON)


def write_day(step):
    write(f"data/{step}.nc", wide_day(step), encoding={"tas": {"zlib": True, "complevel": 1}})


def insert_an_earlier_day():
    write_day(0)
    chunkbook.update("r.recipe")


def open_descriptors():
    return [file for file in psutil.Process().open_files() if file.path.startswith(os.path.abspath("r.recipe"))]


EXPECTED = xr.decode_cf(wide_day(1, 2))


@pytest.fixture(autouse=True)
def large_recipe(in_tmp_path):
    gc.collect()  # so that no earlier test's recipe counts as open
    write_day(1)
    write_day(2)
    chunkbook.build("data").save("r.recipe")
    assert os.path.getsize("r.recipe") > 1 << 20


@pytest.mark.parametrize("replace", [insert_an_earlier_day, lambda: os.remove("r.recipe")])
def test_a_local_reader_keeps_its_version(replace):
    dataset, recipe = xr.open_dataset("r.recipe"), chunkbook.load("r.recipe")
    replace()
    xr.testing.assert_identical(dataset.load(), EXPECTED)
    recipe.save("old.recipe")
    xr.testing.assert_identical(xr.load_dataset("old.recipe"), EXPECTED)


def test_threads_share_the_kept_version():
    dataset = xr.open_dataset("r.recipe", chunks={}, cache=False)
    insert_an_earlier_day()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: dataset.tas[n % 2].values, range(16)))
    np.testing.assert_array_equal(results, np.tile(EXPECTED.tas, (8, 1, 1)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_forked_children_share_the_kept_version():
    dataset = xr.open_dataset("r.recipe")
    insert_an_earlier_day()
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=xr.testing.assert_identical, args=(dataset, EXPECTED)) for _ in range(3)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]
    xr.testing.assert_identical(dataset, EXPECTED)


def test_where_no_file_may_stay_open_as_on_windows(monkeypatch):
    monkeypatch.setattr("chunkbook.recipefile.open_file._MAX_OPEN_FILES", 0)
    dataset = xr.open_dataset("r.recipe")
    assert not open_descriptors()
    pickled = pickle.dumps(dataset.tas.variable)
    assert len(pickled) < 600_000
    np.testing.assert_array_equal(pickle.loads(pickled), EXPECTED.tas)
    insert_an_earlier_day()
    xr.testing.assert_identical(dataset.load(), EXPECTED)


def test_descriptors_are_few_and_go_with_their_readers():
    recipes = [chunkbook.load("r.recipe") for _ in range(40)]
    assert 0 < len(open_descriptors()) <= 32
    insert_an_earlier_day()
    assert [len(recipe.sources) for recipe in recipes] == [2] * 40
    xr.testing.assert_identical(recipes[0].to_xarray().load(), EXPECTED)
    del recipes
    gc.collect()
    assert not open_descriptors()
    links = [link.resolve().name for link in Path("/proc/self/fd").glob("*")]  # psutil lists no deleted file
    assert not [name for name in links if name.startswith("r.recipe")]


def test_an_unpickled_reader_reads_its_version_or_refuses():
    pickled = pickle.dumps(xr.open_dataset("r.recipe"))
    os.utime("r.recipe", (5, 5))  # as a copy on a worker's disk has another time
    xr.testing.assert_identical(pickle.loads(pickled).load(), EXPECTED)
    insert_an_earlier_day()
    with pytest.raises(chunkbook.SourceChanged, match=r"r\.recipe: was replaced after it was opened"):
        pickle.loads(pickled).load()


@pytest.mark.parametrize("sends_validators", [True, False])
@pytest.mark.parametrize("new_steps", [(0, 1, 2), (1,), (2, 3)])
def test_a_remote_reader_refuses_another_version(serve, tmp_path, sends_validators, new_steps):
    server = serve(tmp_path)
    server.sends_validators = sends_validators
    dataset = xr.open_dataset(f"{server.url}/r.recipe", engine="chunkbook")
    for step in {*new_steps} - {1, 2}:
        write_day(step)
    chunkbook.build([f"data/{step}.nc" for step in new_steps]).save("r.recipe", overwrite=True)
    with pytest.raises(chunkbook.SourceChanged, match=r"r\.recipe: was replaced after it was opened"):
        dataset.load()


def test_a_mirror_with_another_time_is_the_same_version(serve, tmp_path):
    dataset = xr.open_dataset(f"{serve(tmp_path).url}/r.recipe", engine="chunkbook")
    os.utime("r.recipe", (5, 5))
    xr.testing.assert_identical(dataset.load(), EXPECTED)


def test_a_file_that_is_overwritten_in_place_is_refused():
    dataset = xr.open_dataset("r.recipe")
    write_day(0)
    chunkbook.build("data").save("new.recipe")
    shutil.copyfile("new.recipe", "r.recipe")
    with pytest.raises(chunkbook.SourceChanged):
        dataset.load()


def test_damage_is_not_taken_for_a_change():
    with open("r.recipe", "r+b") as file:
        file.seek(60)
        file.write(b"junk")
    with pytest.raises(chunkbook.SourceError, match=r"chunks/0\.parquet does not match its checksum") as caught:
        xr.load_dataset("r.recipe")
    assert type(caught.value) is chunkbook.SourceError
