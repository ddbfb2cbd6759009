"""Recipes that earlier releases saved still open, whole. write_recipes.py made them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chunkbook
from chunkbook.recipefile import FORMAT_VERSION

FOLDER = Path(__file__).parents[1] / "recipes"


def assert_holds(dataset, recipe):
    with np.load(recipe.with_suffix(".npz")) as expected:
        for name, values in expected.items():
            np.testing.assert_array_equal(dataset[name], values, name)


@pytest.mark.parametrize(
    "recipe", sorted(FOLDER.glob("*/*.recipe")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_recipe(recipe):
    copy = shutil.copytree(recipe.parent, Path("copy")) / recipe.name
    assert_holds(xr.open_dataset(copy), recipe)
    assert chunkbook.load(copy).verify(deep=True) == {}
    chunkbook.load(copy).save("again.recipe")
    assert_holds(xr.open_dataset("again.recipe"), recipe)
    if recipe.stem != "imported":  # its input named absolute paths, and is not kept
        assert_holds(chunkbook.update(copy).to_xarray(), recipe)


def test_every_version_has_fixtures():
    assert {int(folder.name) for folder in FOLDER.iterdir()} == set(range(1, FORMAT_VERSION + 1))
