"""The manual's example plugin, installed as a package would be."""

import doctest
import inspect
import re
import struct
import tomllib
import zlib
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chunkbook
from chunkbook import plugin

from support.helpers import cli

PAGE = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text()
RAIN = np.arange(36, dtype="<f4").reshape(3, 3, 4)


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(code):
        ((group, entries),) = tomllib.loads(block("toml"))["project"]["entry-points"].items()
        (record := tmp_path / "site" / "daygrid-1.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text("Name: daygrid\nVersion: 1\n")
        (record / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, entries.items())]))
        (tmp_path / "site" / "daygrid.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
        Path("in").mkdir()

    return install


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_example(install):
    install(block("python"))
    for n, cells in enumerate(RAIN):
        Path(f"in/{9 - n}.grd").write_bytes(b"GRD1" + struct.pack("<3i", n, 3, 4) + cells.tobytes())
    assert cli("build", "in", "-o", "a.recipe").returncode == 0
    ours = xr.open_dataset("a.recipe")  # in a process without the plugin
    np.testing.assert_array_equal(ours.rain, RAIN)
    assert list(ours.time.dt.day) == [1, 2, 3]
    Path("in/8.grd").write_bytes(b"GRD1" + struct.pack("<3i", 1, 3, 4))
    assert "8.grd  it is not as long" in cli("build", "in", "-o", "b.recipe").stderr


def test_chunks(install):
    install(
        "from chunkbook import plugin\n"
        "recognise = lambda source: source.head.startswith(b'Z')\n"
        "parse = lambda source: plugin.index({'g/rain': plugin.chunked('tyx', (6, 3, 4), '<f4', (3, 3, 4),\n"
        "    [(1, source.size - 1), (0, 0)], codecs=['deflate'], attrs={'_FillValue': -1.0})}, {'title': 'Rain'})\n"
    )
    Path("a.z").write_bytes(b"Z" + zlib.compress(RAIN.tobytes()))
    assert cli("build", "a.z", "-o", "a.recipe").returncode == 0
    np.testing.assert_array_equal(xr.open_dataset("a.recipe", group="g").rain, [*RAIN, *RAIN * np.nan])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: plugin.held(["a"], np.array(["2020-01-01"], "M8[D]")), "CF units"),
        (lambda: plugin.contiguous(["a"], [4], object, 0), "fixed width"),
        (lambda: plugin.contiguous(["a"], [-4], "f4", 0), "shape"),
        (lambda: plugin.chunked(["a"], [4], "f4", [0], []), "chunks of"),
        (lambda: plugin.chunked(["a", "b"], [4, 4], "f4", [4], [(0, 4)]), "chunks of"),
    ],
)
def test_impossible_variables_are_refused_with_the_cause(make, cause):
    with pytest.raises(plugin.FormatError, match=cause):
        make()


def test_the_docstrings_examples_run():
    results = doctest.testmod(plugin, globs={"chunkbook": chunkbook, "np": np})
    assert results.attempted > 10 and not results.failed


@pytest.mark.parametrize(
    "function",
    [plugin.contiguous, plugin.chunked, plugin.held, plugin.index, plugin.Source.read, plugin.Source.read_many],
)
def test_the_docstrings_explain_each_parameter(function):
    parameters = [f"{name}: " for name in inspect.signature(function).parameters if name != "self"]
    assert all(words in function.__doc__ for words in (*parameters, "Returns:", "Raises:", "Examples:"))


def test_equal_variables_share_one_header():
    first, same, other = (plugin.contiguous(["a"], [4], "f4", 0, attrs={"scale_factor": s}) for s in (2.0, 2.0, 3.0))
    assert first.header is same.header and first.header is not other.header
