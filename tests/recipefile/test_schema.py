"""The keys of recipe.json, and the JSON Schema that is published with the format."""

import json
import shutil
from pathlib import Path

import h5py
import jsonschema
import numpy as np
import pytest
import xarray as xr

import chunkbook
from chunkbook.model.dataset import Join, Report
from chunkbook.model.options import Options
from chunkbook.recipefile.json_schema import json_schema
from chunkbook.recipefile.schema import JoinSpec, OptionsSpec, ReportSpec

from support.helpers import day, saved, write, write_all
from support.recipe_files import read_document, read_member, rewrite_document

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs" / "recipe.schema.json").read_text())
RELEASED = sorted((Path(__file__).parents[1] / "recipes").glob("*/*.recipe"))


def test_the_published_schema_is_current():
    remedy = "Run `python -m chunkbook.recipefile.json_schema > docs/recipe.schema.json`. No key may be renamed."
    assert json.loads(json.dumps(json_schema())) == PUBLISHED, remedy
    jsonschema.Draft202012Validator.check_schema(PUBLISHED)


@pytest.mark.parametrize("recipe", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_recipe_is_valid_and_is_saved_again_with_the_same_json(recipe):
    jsonschema.validate(read_document(recipe), PUBLISHED)
    folder = shutil.copytree(recipe.parent, Path("copy"))
    chunkbook.load(folder / recipe.name).save(folder / "again.recipe")
    assert read_member(folder / "again.recipe", "recipe.json") == read_member(recipe, "recipe.json")


def test_a_recipe_with_rarer_types_and_every_edit_is_valid():
    with h5py.File("a.h5", "w") as file:
        file["pairs"] = np.array([(1, (2.5, 3.5))], [("n", "i2"), ("xy", "f4", (2,))])
        file.create_dataset("colour", data=[0, 1], dtype=h5py.enum_dtype({"red": 0, "blue": 1}, "i1"))
        file["x"] = [1.0, 2.0, 3.0]
        file["x"].make_scale()
        file.attrs.update(wave=np.complex64(1j), huge=np.uint64(2**64 - 1), words=["a", "b"])
    built = chunkbook.build("a.h5")
    # NumPy's strings and floats are subclasses of Python's, and reach the stored arguments as they are.
    edited = built.sel(x=[np.float64(2.1)], method="nearest", tolerance=np.float64(0.5)).isel(x=slice(1))
    edited.rename(x=np.str_("y")).drop_vars("colour").assign_attrs(level=np.float32("nan")).save("edited.recipe")
    built.save("built.recipe")
    for path in ("built.recipe", "edited.recipe"):
        jsonschema.validate(read_document(path), PUBLISHED)
    assert chunkbook.update("edited.recipe").to_xarray().y.values.tolist() == [2.0]
    xr.testing.assert_identical(xr.open_dataset("built.recipe"), built.to_xarray())


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.pop("chunks"),
        lambda document: document["dimensions"]["/lat"].update(size=-1),
        lambda document: document["dimensions"]["/lat"].update(size="5"),
        lambda document: document["variables"]["/tas"].pop("blocks"),
        lambda document: document["variables"]["/tas"].update(dimensions="/time"),
        lambda document: document["variables"]["/tas"]["attributes"].update(n=5),
        lambda document: document["variables"]["/tas"]["attributes"].update(n={"type": "<i2"}),
        lambda document: document["build"]["options"].update(rename=["tas"]),
    ],
)
def test_the_schema_and_the_reader_refuse_alike(change):
    path = saved(write("f.nc", day(0)))
    rewrite_document(path, change)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(read_document(path), PUBLISHED)
    with pytest.raises(chunkbook.SourceError, match=r"test\.recipe: cannot be opened: it is malformed"):
        chunkbook.load(path)


def test_unknown_keys_are_ignored_and_optional_ones_may_be_absent():
    def as_another_program_would_write(document):
        del document["report"], document["lazy"]
        document["build"]["options"] = {"later": 1}
        document["later"] = document["variables"]["/tas"]["later"] = {"any": [1]}

    path = saved(write_all([day(0), day(1)]))
    rewrite_document(path, as_another_program_would_write)
    jsonschema.validate(read_document(path), PUBLISHED)
    xr.testing.assert_identical(xr.open_dataset(path), xr.decode_cf(day(0, 1)))
    xr.testing.assert_identical(chunkbook.update(path).to_xarray(), xr.decode_cf(day(0, 1)))


@pytest.mark.parametrize(("record", "spec"), [(Options, OptionsSpec), (Report, ReportSpec), (Join, JoinSpec)])
def test_every_field_of_the_model_has_a_key(record, spec):
    assert set(record._fields) == set(spec.__struct_fields__)
