import numpy as np

import chunkbook
from chunkbook.combine.collection import ABSENT
from chunkbook.combine.normalise import gather
from chunkbook.combine.stored_pieces import with_values
from chunkbook.model.part import recipe_part

from support.helpers import day, write, write_all
from support.parts import DAYS, collection_of, indexed


def test_parts_are_regrouped_by_variable():
    collection = collection_of({"a": ("x", [1, 2]), "x": ("x", [5, 6])}, {"b": ("y", [3])}, {"a": ("x", [7])})
    assert {path: each.parts for path, each in collection.variables.items()} == {"/a": [0, 2], "/x": [0], "/b": [1]}
    assert collection.lengths["/x"].tolist() == [2, ABSENT, 1]
    assert collection.data_paths == ["/a", "/b"]


def test_scalars_are_data_only_if_nothing_else_is():
    assert collection_of({"orbit": ("", 1), "v": ("x", [1])}).data_paths == ["/v"]
    assert collection_of({"orbit": ("", 1)}).data_paths == ["/orbit"]


def test_time_bounds_take_the_units_of_their_own_file():
    def dated(units):
        return {"time": ("time", [0], {"units": units, "bounds": "edges"}), "edges": ("time nv", [[0, 1]])}

    bounds = collection_of(dated(DAYS["units"]), dated("hours since 2021-01-01")).variables["/edges"]
    assert [header.attrs["units"] for header in bounds.headers] == [DAYS["units"], "hours since 2021-01-01"]
    assert bounds.inherits_units


def test_files_come_before_recipes_and_their_chunks_go_by_variable():
    chunked = {"chunksizes": (1, 2, 6)}
    steps = [day(n).assign(pr=day(n).tas) for n in range(3)]
    *files, last = write_all(steps, encoding={"tas": chunked, "pr": chunked})
    first, second = indexed(files)
    recipe = recipe_part("earlier.recipe", chunkbook.build(last)._dataset)

    table = gather([recipe, first, second]).table
    assert table.sources == [first.origin, second.origin, *recipe.origin.sources]
    in_files = [each.storage[path] for path in ("/tas", "/pr") for each in (first, second)]
    np.testing.assert_array_equal(table.chunks, np.concatenate([*in_files, recipe.origin.chunks]))


def test_loading_values_gives_a_new_collection_and_new_parts():
    parts = indexed([write("a.nc", day(0))])
    before = gather(parts)
    after = with_values(before, "/tas")
    np.testing.assert_array_equal(after.variables["/tas"].values[0], day(0).tas)
    assert "/tas" in after.parts[0].values
    assert "/tas" not in parts[0].values and not before.variables["/tas"].is_in_memory
