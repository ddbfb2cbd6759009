"""Every awkward collection reads back right from every export, in xarray, GDAL and R."""

import zlib

import numpy as np
import pytest

import chunkbook

from support import readers
from support.cases import CASES
from support.exported import CFTIME, TARGETS, assert_gdal_equals, export, gdal_name, in_gdal, in_r, in_xarray, is_turned


def written(name, folder):
    folder.mkdir()
    return CASES[name](folder, np.random.default_rng(zlib.crc32(name.encode())))


@pytest.mark.parametrize("name", CASES)
def test_in_xarray(name, tmp_path, serve):
    expected = written(name, tmp_path / "in")
    if isinstance(expected, list):
        with pytest.raises(chunkbook.BuildError):
            chunkbook.build("in")
        return
    for place, inputs in (("disk", "in"), ("http", f"{serve(tmp_path).url}/in/*")):
        recipe = chunkbook.build(inputs)
        for target in TARGETS[:3]:
            theirs = in_xarray(export(recipe, f"{place}.{target}"), recipe.to_datatree().groups, **CFTIME)
            for path, values in expected.items():
                if values.dtype.kind == "U":
                    found = np.vectorize(lambda v: v if isinstance(v, str) else v.isoformat())(theirs[path].values)
                    np.testing.assert_array_equal(found, values, f"{target} {path}")
                else:
                    np.testing.assert_allclose(theirs[path], values, rtol=1e-6, err_msg=f"{target} {path}")


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """R and GDAL are slow to start, so each reads all the cases in one run."""
    root, found = tmp_path_factory.mktemp("cases"), []
    for name in CASES:
        if not isinstance(expected := written(name, root / name), list):
            recipe = chunkbook.build(root / name)
            found += [
                (name, recipe, expected, export(recipe, root / f"{name}.{t}")) for t in ("parquet", "json", "vrt")
            ]
    return found


def largest(expected):
    return max(expected, key=lambda path: expected[path].size)


def absolute(report):
    return f'ZARR:"{report["output"]}"' if gdal_name(report).startswith("ZARR") else report["output"]


@readers.needs_readers
def test_in_gdal(exports, subtests):
    for (name, recipe, _, report), seen in zip(exports, in_gdal(*[absolute(e[3]) for e in exports]), strict=True):
        with subtests.test(f"{name} {report['format']}"):
            assert_gdal_equals(seen, recipe.isel(lat=slice(None, None, -1)) if is_turned(report) else recipe)


@readers.needs_readers
def test_in_r(exports, subtests):
    wanted = [(absolute(report), largest(expected)) for _, _, expected, report in exports]
    for (name, _, expected, report), seen in zip(exports, in_r(*wanted), strict=True):
        values = expected[largest(expected)]
        with subtests.test(f"{name} {report['format']}"):
            north_up = values if "y" in expected or expected["lat"][0] > expected["lat"][1] else values[..., ::-1, :]
            as_exported = north_up if is_turned(report) else values
            np.testing.assert_allclose(seen["stars"]["values"], as_exported.ravel(), rtol=1e-6)
            np.testing.assert_allclose(seen["terra"]["values"], north_up.ravel(), rtol=1e-6)
