"""A selection on a recipe gives what xarray's gives, or is refused. Repeating it from JSON gives the same again."""

import json
from datetime import time

import cftime
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

import chunkbook
from chunkbook.edit.json_values import dump_indexer, load_indexer

from support.grib_files import grib, message
from support.helpers import day, write
from support.tiff_files import GRID, image, write_tiff


def archive(calendar="standard"):
    """It has times with bounds, falling float32 latitudes, names as characters, and a dimension without labels."""
    for n, steps in enumerate([(57, 57.5, 58), (59,), (59.5, 61)]):
        part = day(*steps, lat=np.float32([20.1, 10.1, 0.1, -10.1]))
        part.time.attrs |= {"calendar": calendar, "bounds": "time_bnds"}
        part["time_bnds"] = ("time", "nv"), np.add.outer(steps, [0, 0.5])
        part["flow"] = ("time", "station", "layer"), np.add.outer(steps, np.arange(6.0).reshape(3, 2))
        part = part.assign_coords(station=np.array([b"ab", b"c", b"de"]), run=("time", np.multiply(steps, 2)))
        write(f"data/{n}.nc", part, encoding={"tas": {"zlib": n % 2, "chunksizes": (1, 3, 4)}})
    return chunkbook.build("data")


def through_json(indexers):
    return {name: load_indexer(json.loads(json.dumps(dump_indexer(given)))) for name, given in indexers.items()}


def random_positions(rng, dim, size):
    some = rng.integers(-size, size, rng.integers(1, 5))
    start, stop = (None if rng.random() < 0.4 else int(rng.integers(-size - 1, size + 2)) for _ in range(2))
    choices = [
        some[0],
        some.tolist(),
        slice(start, stop, int(rng.choice([1, 2, -1, -2]))),
        rng.random(size) < 0.7,
        xr.DataArray(some, dims=dim),
        xr.DataArray(some[0]),
        xr.DataArray(rng.integers(0, size, 2), dims="points"),
    ]
    return choices[rng.integers(len(choices))]


def random_labels(rng, dataset, dim):
    positions = random_positions(rng, dim, dataset.sizes[dim])
    if dim not in dataset.coords or getattr(positions, "dtype", None) is np.dtype(bool):
        return positions
    labels = dataset[dim].variable
    if isinstance(positions, slice):
        return slice(*rng.choice(labels.values, 2), positions.step)
    if isinstance(positions, xr.DataArray):
        return xr.DataArray(labels[positions.variable])
    if dim == "time" and rng.random() < 0.3:
        return str(rng.choice(labels.values))[: rng.choice([7, 10])]
    return labels.values[positions]


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_random_selections(calendar):
    whole = archive(calendar)
    loaded = whole.to_xarray().load()
    rng, compared = np.random.default_rng(1), 0
    for _ in range(60):
        recipe, expected = whole, loaded
        for _ in range(2):
            dims = [dim for dim, size in expected.sizes.items() if size and rng.random() < 0.35]
            method = rng.choice(["isel", "sel"])
            indexers = {
                dim: random_labels(rng, expected, dim) if method == "sel" else random_positions(rng, dim, size)
                for dim, size in expected.sizes.items()
                if dim in dims
            }
            try:
                expected = getattr(expected, method)(indexers)
            except (KeyError, ValueError, TypeError, pd.errors.InvalidIndexError):
                expected = None
            if expected is None or "points" in expected.dims:
                with pytest.raises(chunkbook.UsageError):
                    getattr(recipe, method)(indexers)
                break
            if calendar != "standard" and not expected.time_bnds.size:
                break  # xarray cannot decode an empty array of such dates
            repeated = getattr(recipe, method)(through_json(indexers))
            recipe = getattr(recipe, method)(indexers)
            xr.testing.assert_identical(recipe.to_xarray(), expected)
            xr.testing.assert_identical(repeated.to_xarray(), expected)
            compared += 1
    assert compared > 60


@pytest.mark.parametrize("method", ["isel", "sel"])
def test_points_are_refused_with_ways_out_that_work(method):
    recipe = archive()
    points = {"layer": xr.DataArray([0, 1], dims="points"), "nv": xr.DataArray([1, 0], dims="points")}
    with pytest.raises(chunkbook.UsageError, match=r"(?s)cannot select points.*to_xarray\(\).*\.values"):
        getattr(recipe, method)(points)
    assert getattr(recipe.to_xarray(), method)(points).flow.dims == ("time", "station", "points")
    outer = {dim: indexer.values for dim, indexer in points.items()}
    xr.testing.assert_identical(getattr(recipe, method)(outer).to_xarray(), recipe.to_xarray().isel(outer))


def test_two_selections_along_one_dimension_are_refused():
    with pytest.raises(chunkbook.UsageError, match="'time' is selected twice"):
        archive().sel(time=slice("2020-02-28", None), run=[114, 115])


def test_names_stored_as_characters_are_labels_and_not_positions():
    recipe = archive()
    xr.testing.assert_identical(recipe.sel(station="c").to_xarray(), recipe.to_xarray().sel(station=b"c"))
    with pytest.raises(chunkbook.UsageError):
        recipe.sel(station=1)


@pytest.mark.parametrize(
    ("calendar", "label"),
    [
        ("360_day", cftime.Datetime360Day(2020, 2, 30)),
        ("360_day", [cftime.Datetime360Day(2020, 2, 30, 12), cftime.Datetime360Day(2020, 2, 28)]),
        ("noleap", cftime.DatetimeNoLeap(2020, 2, 28)),
        ("standard", time(12)),
    ],
)
def test_an_update_selects_the_same_dates_again(calendar, label):
    recipe = archive(calendar)
    recipe.sel(time=label, lon=np.float64(10)).save("r.recipe")
    xr.testing.assert_identical(chunkbook.update("r.recipe").to_xarray(), recipe.to_xarray().sel(time=label, lon=10))


def test_durations_need_their_unit():
    recipe = chunkbook.build(grib("f.grib2", message(step=0), message(step=6)))
    xr.testing.assert_identical(recipe.sel(step="6h").to_xarray(), recipe.to_xarray().isel(step=1))
    for method in (None, "nearest"):
        with pytest.raises(chunkbook.UsageError, match="as in '6h'"):
            recipe.sel(step=6, method=method)


def test_a_geotransform_follows_the_pixels_or_goes():
    rotated = GRID * GRID.rotation(20)
    recipe = chunkbook.build(write_tiff("a.tif", image(bands=2), transform=rotated))
    cut = recipe.isel(y=slice(40, 5, -3), x=[4, 6, 8]).to_xarray()
    transform = rasterio.Affine.from_gdal(*map(float, cut.spatial_ref.GeoTransform.split()))
    assert transform * (1.5, 2.5) == pytest.approx(rotated * (6.5, 34.5), abs=1e-6)
    for uneven in (recipe.isel(x=[4, 6, 9]), recipe.isel(x=3).isel(y=slice(5, 9))):
        assert "GeoTransform" not in uneven.to_xarray().spatial_ref.attrs
