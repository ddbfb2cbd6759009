"""What `info` returns fits its documented types, and its text suits the caller."""

import inspect
import json
import re
import types
import typing

import numpy as np
import pytest

import chunkbook
from chunkbook import spelling
from chunkbook.describe import info_types
from chunkbook.describe.time_steps import step_and_gaps

from support.grib_files import grib, message
from support.helpers import day, write, write_all
from support.tiff_files import image, write_tiff

TYPED_DICTS = [item for item in vars(info_types).values() if typing.is_typeddict(item)]
pytestmark = pytest.mark.filterwarnings("ignore::chunkbook.ChunkbookWarning")


def fits(value, expected, seen):
    """Whether a value is exactly of a type, with no undeclared key. Each (TypedDict, key) met is added to `seen`."""
    if isinstance(expected, str | typing.ForwardRef):
        expected = info_types.AttributeValue
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if typing.is_typeddict(expected):
        hints = typing.get_type_hints(expected)
        if type(value) is not dict or not expected.__required_keys__ <= value.keys() <= hints.keys():
            return False
        seen.update((expected, key) for key in value)
        return all(fits(item, hints[key], seen) for key, item in value.items())
    if origin in (types.UnionType, typing.Union):
        return any(fits(value, choice, seen) for choice in arguments)
    if origin is list:
        return type(value) is list and all(fits(item, arguments[0], seen) for item in value)
    if origin is dict:
        return type(value) is dict and all(type(k) is str and fits(v, arguments[1], seen) for k, v in value.items())
    return type(value) is expected


def untidy_archive():
    """It has a gap, two packings, an attribute that varies, and a file that is not data."""
    for n in (0, 1, 2, 5):
        dataset = day(n, flags=np.int8([1, 2]), odd=np.nan).assign_attrs(made=f"day {n}", names=["a", "b"])
        packing = {"dtype": "i2", "scale_factor": 0.1 if n < 2 else 0.2, "_FillValue": -999}
        write(f"untidy/{n}.nc", dataset, encoding={"tas": packing})
    open("untidy/empty.nc", "w").close()
    return chunkbook.build("untidy/*.nc", on_error="skip")


def lazy_archive():
    for n in range(5):
        write(f"lazy/2020010{n + 1}.nc", day(n).assign(note=("time", np.array([f"n{n}"], object))))
    return chunkbook.build("lazy/*.nc", lazy=True)


def test_real_results_fit_the_types_and_use_every_key():
    untidy_archive().save("saved.recipe")
    write_tiff("a.tif", np.ones((2, 4, 4), "i2"))
    grib("a.grib2", message(step=0), message(step=6))
    recipes = [
        chunkbook.load("saved.recipe"),
        chunkbook.load("saved.recipe").drop_vars("tas"),
        lazy_archive(),
        chunkbook.build("a.tif"),
        chunkbook.build("a.grib2"),
        chunkbook.build(write("grouped.nc", day(0), group="science")),
    ]
    seen = set()
    for recipe in recipes:
        info = recipe.info()
        assert fits(info, info_types.Info, seen), info
        assert json.loads(json.dumps(info, allow_nan=False)) == info
    assert seen == {(kind, key) for kind in TYPED_DICTS for key in kind.__annotations__}
    assert not fits({**info, "chunks": "3"}, info_types.Info, seen)
    assert not fits({**info, "sources": {**info["sources"], "more": 1}}, info_types.Info, seen)


@pytest.mark.parametrize("kind", TYPED_DICTS)
def test_every_key_is_documented(kind):
    assert re.findall(r"^ {4}(\w+): ", inspect.getdoc(kind), re.MULTILINE) == list(kind.__annotations__)


def test_python_callers_are_told_keywords_and_the_command_tells_flags():
    with_many_gaps = chunkbook.build(write("gaps.nc", day(*[n for n in range(50) if n % 4])))
    recipes = [untidy_archive(), lazy_archive(), with_many_gaps]
    in_python = "\n".join(map(str, recipes))
    assert all(words in in_python for words in ("need reencode=True", "chunkbook.update()", "(see recipe.info())"))
    assert "--" not in in_python and "`chunkbook" not in in_python
    with spelling.command_line():
        as_command = "\n".join(map(str, recipes))
    assert all(words in as_command for words in ("need --reencode", "`chunkbook update`", "with --json"))
    assert recipes[0].info()["exports"]["json"] == "need --reencode"


def test_advice_names_the_keywords():
    advice = str(chunkbook.build(write_all([day(0), day(1)])).advise())
    assert "chunks=" in advice and "codec=" in advice and "--" not in advice


@pytest.mark.parametrize(
    ("days", "step", "missing"),
    [
        ([0, 1, 2, 5], "1 day", [2]),
        ([5, 2, 1, 0], "1 day", [2]),
        ([0, 0.25, 0.5], "6 hours", []),
        ([15, 45, 75, 136], "1 month", [1]),
        ([0, 91, 182, 274, 366], "3 months", []),
        ([0, 1, 2.5], None, []),
        ([0, 1, 5, 9], None, []),
        ([0], None, []),
    ],
)
def test_steps_and_gaps(days, step, missing):
    found, gaps = step_and_gaps(np.array(days, float), {"units": "days since 2020-01-01"})
    assert (found, [gap["missing"] for gap in gaps]) == (step, missing)


def test_an_aggregation_file_is_among_the_exports():
    assert re.search(r"may fit +\.nca", str(chunkbook.build(write("a.nc", day(0)))))
    assert chunkbook.build(write_tiff("a.tif", image())).info()["exports"]["nca"] == "need --reencode"
