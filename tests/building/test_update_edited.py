"""Edited and joined recipes stay updatable, and an update reads only their new files."""

import glob
import os
import shutil

import pytest
import xarray as xr

import chunkbook

from support.helpers import day, scramble, write


def add(folder, step, name="tas"):
    write(f"{folder}/{step}.nc", day(step, name=name), encoding={name: {"zlib": True}})


def assert_holds(path, expected):
    xr.testing.assert_equal(xr.open_dataset(path), xr.decode_cf(expected))


EDITS = {
    "the last steps": lambda data: data.isel(time=slice(-2, None)),
    "a place": lambda data: data.sel(lat=0).rename(tas="t"),
    "dimensions": lambda data: data.isel(lon=[1]).squeeze("lon").expand_dims(member=[7]).transpose("lat", ...),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_recipe_keeps_its_files_indexes_even_when_it_moves(edit):
    for step in range(4):
        add("old/data", step)
    edit(chunkbook.build("old/data")).save("old/r.recipe")
    shutil.move("old", "new")
    for step in (4, 5):
        with scramble(glob.glob("new/data/*.nc")):
            add("new/data", step)
            chunkbook.update("new/r.recipe")
        assert_holds("new/r.recipe", edit(day(*range(step + 1))))


def test_a_concatenation_takes_in_the_new_files_of_its_parts():
    for step in range(4):
        add("early" if step < 2 else "late", step)
    for part in ("early", "late"):
        chunkbook.build(part).save(f"{part}.recipe")
    early = chunkbook.load("early.recipe").isel(time=slice(1, None))
    chunkbook.concat([early, "late.recipe"]).isel(lat=[0]).save("all.recipe")
    with scramble(glob.glob("*/*.nc")):
        add("late", 4)
        chunkbook.update("all.recipe")
    assert_holds("all.recipe", day(1, 2, 3, 4).isel(lat=[0]))

    add("elsewhere", 5)
    chunkbook.update("late.recipe", "elsewhere")
    chunkbook.update("all.recipe")
    assert_holds("all.recipe", day(1, 2, 3, 4, 5).isel(lat=[0]))
    with pytest.raises(chunkbook.UsageError, match="one of its parts"):
        chunkbook.update("all.recipe", "elsewhere")


def test_a_merge_follows_its_parts_and_fails_whole_if_one_is_gone():
    parts = []
    for name in ("tas", "pr"):
        add(name, 0, name)
        add(name, 1, name)
        parts.append(chunkbook.build(name))
        parts[-1].save(f"{name}.recipe")
    chunkbook.merge(parts).save("both.recipe")
    add("tas", 2)
    add("pr", 2, "pr")
    chunkbook.update("both.recipe")
    expected = day(0, 1, 2).merge(day(0, 1, 2, name="pr"))
    assert_holds("both.recipe", expected)
    os.remove("pr.recipe")
    with pytest.raises(chunkbook.SourceNotFound, match=r"pr\.recipe"):
        chunkbook.update("both.recipe")
    assert_holds("both.recipe", expected)


def test_a_concatenation_may_replace_one_of_its_parts():
    for step, name in enumerate(("all", "today")):
        add(name, step)
        chunkbook.build(name).save(f"{name}.recipe")
    chunkbook.concat(["all.recipe", "today.recipe"]).save("all.recipe", overwrite=True)
    assert_holds("all.recipe", day(0, 1))
    with pytest.raises(chunkbook.UsageError, match="cannot be updated"):
        chunkbook.update("all.recipe")
