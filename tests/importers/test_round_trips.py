"""What is exported builds again with the same values."""

import zlib

import numpy as np
import pytest
import rasterio
import xarray as xr

import chunkbook

from support.cases import CASES
from support.exported import CFTIME, TARGETS, export
from support.helpers import assert_same_values, day, saved, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_round_trips(recipe):
    recipe.save("first.recipe")
    expected = xr.open_groups("first.recipe", **CFTIME)
    for target in TARGETS:
        found = xr.open_groups(saved(export(recipe, f"out.{target}")["output"]), **CFTIME)
        for group, dataset in expected.items():
            # A VRT may be turned north up.
            again = found[group].reindex({dim: dataset[dim] for dim in ("lat", "y") if dim in dataset.indexes})
            for name, variable in dataset.variables.items():
                values = again[name].transpose(*variable.dims).values
                if variable.dtype.kind == "f":
                    np.testing.assert_allclose(values, variable, rtol=1e-6, err_msg=f"{target} {name}")
                else:
                    assert_same_values(values, variable.values, f"{target} {name}")


@pytest.mark.parametrize("name", CASES)
def test_awkward_collections(name, tmp_path):
    (tmp_path / "in").mkdir()
    if isinstance(CASES[name](tmp_path / "in", np.random.default_rng(zlib.crc32(name.encode()))), list):
        pytest.skip("its files are no dataset")
    assert_round_trips(chunkbook.build("in"))


@pytest.mark.parametrize("scales", [(0.1, 0.1), (0.1, 0.2)])
@pytest.mark.parametrize("picked", [{}, {"time": 1, "lon": slice(4, 0, -1)}, {"lat": 2, "lon": [0, 1, 5]}], ids=str)
def test_selections(scales, picked):
    for n, scale in enumerate(scales):
        packing = {"dtype": "i2", "scale_factor": scale, "_FillValue": -999, "zlib": True}
        write(f"in/{n}.nc", day(2 * n, 2 * n + 1).where(day(0).lat > -20), encoding={"tas": packing})
    assert_round_trips(chunkbook.build("in").isel(picked))


@pytest.mark.parametrize("scales", [(1, 1), (1, 2)])
@pytest.mark.parametrize(("dtype", "predictor"), [("int16", 2), ("float32", 2), ("float32", 3)])
def test_tiffs(scales, dtype, predictor):
    grid = {"width": 20, "height": 18, "crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 9, 0, -1, 9)}
    tiles = {"compress": "lzw", "predictor": predictor, "tiled": True, "blockxsize": 16, "blockysize": 16}
    for n, scale in enumerate(scales):
        with rasterio.open(f"2020010{n + 1}.tif", "w", count=2, dtype=dtype, nodata=5, **grid, **tiles) as file:
            file.write(np.arange(720).reshape(2, 18, 20).astype(dtype) + n)
            file.scales = scale, scale
    assert_round_trips(chunkbook.build("*.tif"))
