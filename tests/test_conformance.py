"""The cases that any reader of the format must pass. The R package is tested on them too."""

import json
from pathlib import Path

import pytest
import xarray as xr

import chunkbook

from support.expected import as_expected

CASES = sorted((Path(__file__).parents[1] / "conformance" / "cases").iterdir())


def read(folder, path):
    group, _, name = path.rpartition("/")
    decoding = {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True), "decode_timedelta": False}
    return as_expected(chunkbook.load(folder / "case.recipe").to_xarray(group=group, **decoding).variables[name])


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    if "refused" in expected:
        with pytest.raises(chunkbook.SourceError, match=expected["refused"]["naming"]):
            read(folder, expected["refused"]["variable"])
        return
    for path, wanted in expected["variables"].items():
        if "values" in wanted:
            wanted["values"] = [pytest.approx(x, rel=1e-6) if type(x) is float else x for x in wanted["values"]]
        assert read(folder, path) == wanted, path
