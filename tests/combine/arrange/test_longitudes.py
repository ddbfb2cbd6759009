"""Longitudes in several conventions, and the wrap option, against xarray doing the same to the files."""

import os

import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from xarray.testing import assert_equal

import chunkbook

from support.exported import assert_gdal_equals, gdal_name, in_gdal
from support.helpers import day, opened, refusal, saved, write, write_all

EAST = np.arange(0.0, 360, 30)
CENTRED = np.arange(-180.0, 180, 30)


def globe(step, lon=EAST, bounds=False):
    """A day whose values depend on the meridian, and not on how it is spelled."""
    dataset = day(step, lon=np.mod(lon, 360)).assign_coords(lon=("lon", lon, {"units": "degrees_east"}))
    if bounds:
        dataset["lon_bnds"] = (("lon", "nb"), np.c_[lon - 15.0, lon + 15.0])
        dataset.lon.attrs["bounds"] = "lon_bnds"
    return dataset


def wrapped(dataset, start):
    lon = (dataset.lon.astype(float) - start) % 360 + start
    if "lon_bnds" in dataset:
        dataset = dataset.assign(lon_bnds=dataset.lon_bnds + (lon - dataset.lon))
    return dataset.assign_coords(lon=lon.values).sortby("lon").drop_duplicates("lon")


def expected(files, start):
    each = [wrapped(xr.load_dataset(file), start) for file in files]
    return xr.concat(each, "time", data_vars="minimal", join="exact")


@pytest.mark.parametrize("start", [-180, 0, 25.5, -360])
@pytest.mark.parametrize(
    "grids",
    [
        [EAST, EAST],
        [EAST],
        [EAST, CENTRED, EAST + 30],
        [np.append(EAST, 360), np.append(CENTRED, 180), EAST],
        [np.arange(-30.0, 400, 30)] * 2,
        [EAST.astype("u2"), EAST.astype("f4")],
        [np.array([150.0, 180, 210])] * 2,
    ],
    ids=["alike", "one-file", "mixed", "cyclic", "halo", "types", "regional"],
)
def test_wrap_relabels_and_reorders_with_the_bounds(grids, start):
    files = write_all([globe(step, lon, bounds=True) for step, lon in enumerate(grids)])
    assert_equal(opened(files, wrap={"lon": start}), expected(files, start))


def test_a_descending_axis_still_descends():
    files = write_all([globe(0, EAST[::-1]), globe(1, EAST[::-1]), globe(2)])
    assert_equal(opened(files, wrap="lon = -1.8e2"), expected(files, -180).isel(lon=slice(None, None, -1)))


def test_packed_longitudes_lose_their_packing_and_their_valid_range():
    dataset = globe(0)
    dataset.lon.attrs["valid_range"] = np.uint16([0, 36000])
    file = write("a.nc", dataset, encoding={"lon": {"dtype": "u2", "scale_factor": 0.01, "_FillValue": 65535}})
    result = opened(file, wrap="lon=-180")
    assert_equal(result, expected([file], -180))
    assert "valid_range" not in result.lon.attrs


def test_bounds_without_an_attribute_and_across_the_seam():
    dataset = globe(0).assign(lon_bnds=(("lon", "nb"), np.c_[EAST - 15, EAST + 15] % 360))
    result = opened(write("a.nc", dataset), wrap="lon=-180")
    assert_array_equal(result.lon_bnds, np.c_[CENTRED - 15, CENTRED + 15])


def test_wrap_survives_updates_conversion_and_exports():
    files = write_all([globe(0), globe(1)], encoding={"tas": {"zlib": True, "chunksizes": (1, 5, 3)}})
    path = saved("f*.nc", wrap="lon=-180")
    files.append(write("f2.nc", globe(2, CENTRED), encoding={"tas": {"zlib": True, "chunksizes": (1, 5, 3)}}))
    recipe = chunkbook.update(path)
    assert_equal(recipe.to_xarray(), expected(files, -180))
    assert "lon wrapped to start at -180" in recipe.summary()

    recipe.convert("copy.zarr", quiet=True)
    assert_equal(xr.open_zarr("copy.zarr", consolidated=False), expected(files, -180))
    recipe.export("refs.json")
    assert_equal(xr.open_dataset("refs.json", engine="kerchunk"), expected(files, -180))


def test_a_wrapped_recipe_holds_no_data():
    files = write_all([globe(0), globe(1)])
    path = saved(files, wrap="lon=-180")
    os.remove(files[0])
    with pytest.raises(chunkbook.SourceError):
        xr.load_dataset(path)


@pytest.mark.parametrize("wrap", [None, "lon=-180"])
def test_lazy_recipes(wrap):
    grids = [EAST, CENTRED, CENTRED, CENTRED, EAST]
    if wrap:
        grids = [np.append(lon, lon[0] + 360) for lon in grids]
    files = [write(f"2020-01-0{step + 1}.nc", globe(step, lon)) for step, lon in enumerate(grids)]
    assert_equal(opened(files, lazy=True, wrap=wrap), expected(files, -180 if wrap else 0))


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (EAST, CENTRED),
        (CENTRED, CENTRED + 30),
        (np.array([-130.0, -120]), np.array([230.0, 240])),
        (np.array([-10.0]), np.array([350.0])),
        (np.float32(np.arange(-5, 5) / 100), np.float32(np.arange(-5, 5) / 100 % 360)),
    ],
    ids=["global", "ends", "regional", "point", "single-precision"],
)
def test_files_are_read_to_match_the_convention_of_most(usual, other):
    files = write_all([globe(0, other), globe(1, usual), globe(2, usual)])
    result = opened(files)
    assert_array_equal(result.lon, usual)
    assert_allclose(result.tas, xr.concat([globe(step, usual) for step in range(3)], "time").tas, atol=1e-5)


def test_bounds_follow_the_convention_of_most():
    files = write_all([globe(0, CENTRED, bounds=True), globe(1, bounds=True), globe(2, bounds=True)])
    assert_equal(opened(files), expected(files, 0))


def test_an_update_keeps_the_recipes_convention():
    files = write_all([globe(0)])
    path = saved("f*.nc")
    files += [write(f"f{step}.nc", globe(step, CENTRED)) for step in (1, 2)]
    assert_equal(chunkbook.update(path).to_xarray(), expected(files, 0))


@pytest.mark.parametrize("wrap", [None, "lon=-180"])
@pytest.mark.parametrize("tiles", [(EAST[:4], EAST[4:8], EAST[8:] - 360), (EAST[:9], CENTRED[:9])])
def test_tiles_make_one_turn(tiles, wrap):
    result = opened(write_all([globe(0, lon) for lon in tiles]), wrap=wrap)
    assert_equal(result, wrapped(xr.decode_cf(globe(0)), float(result.lon[0])))
    assert wrap is None or result.lon[0] == -180


def test_a_cut_out_that_starts_at_the_same_meridian_does_not_lengthen_the_axis():
    files = write_all([globe(0), globe(0, EAST[:8] - 360)])
    assert 'dim="lon"' in refusal(files)
    assert_equal(opened(files, dim="lon"), xr.decode_cf(globe(0)))


@pytest.mark.parametrize("steps", [(0, 0), (0, 1)], ids=["one-day", "two-days"])
def test_repeated_meridians_are_refused_with_the_cure(steps):
    files = write_all([globe(steps[0], np.append(EAST, 360)), globe(steps[1], np.append(CENTRED, 180))])
    for options in ({}, {"dim": ["time", "lon"]}):
        message = refusal(files, **options)
        assert 'wrap={"lon": -180}' in message
        assert "dim=" not in message
    assert_array_equal(opened(files, wrap={"lon": -180}).lon, CENTRED)


def write_raster(path, west, columns, crs="EPSG:4326"):
    transform = rasterio.Affine(30, 0, west, 0, -30, 30)
    values = np.tile((west + 15 + 30 * np.arange(columns)) % 360, (2, 1)).astype("i2")
    with rasterio.open(path, "w", "GTiff", columns, 2, 1, crs, transform, "int16", nodata=-1) as raster:
        raster.write(values, 1)
    return path


@pytest.mark.parametrize("wests", [[0], [0, 120, 240]], ids=["whole", "tiles"])
def test_rasters_are_wrapped_for_gdal_too(wests):
    files = [write_raster(f"{'abc'[n]}.tif", west, 12 // len(wests)) for n, west in enumerate(wests)]
    recipe = chunkbook.build(files, wrap="x=-180")
    assert_array_equal(recipe.to_xarray().x, CENTRED + 15)
    assert_array_equal(recipe.to_xarray().band_data, [(CENTRED + 15) % 360] * 2)
    (seen,) = in_gdal(gdal_name(recipe.export("wrapped.vrt")))
    assert_gdal_equals(seen, recipe)


def test_attributes_that_place_pixels_stay_true_or_go():
    dataset = globe(0).assign(crs=((), 0, {"GeoTransform": "-15 30 0 -25 0 10", "grid_mapping_name": "x"}))
    dataset.tas.attrs["grid_mapping"] = "crs"
    transform = opened(write("a.nc", dataset), wrap="lon=-180").crs.GeoTransform
    assert [float(term) for term in transform.split()] == [-195, 30, 0, -25, 0, 10]
    assert "GeoTransform" not in opened(write("b.nc", dataset.isel(lon=[5, 6, 7])), wrap="lon=-180").crs.attrs
    cut = opened(write_raster("cut.tif", 120, 4), wrap="x=-180")
    assert_array_equal(cut.x, [-165, -135, 135, 165])
    assert "resolution" not in cut.x.attrs


def stations(step, lon):
    coords = {"time": day(step).time, "lon": ("station", lon, {"units": "degrees_east"})}
    return xr.Dataset({"tas": (("time", "station"), [[1.0, 2, 3]])}, coords)


def test_longitudes_of_stations_are_only_relabelled():
    result = opened(write_all([stations(0, [350, 10, np.nan]), stations(1, [-10, 10, np.nan])]), wrap="lon=-180")
    assert_array_equal(result.lon, [-10, 10, np.nan])
    assert_array_equal(result.tas, [[1, 2, 3]] * 2)


def test_longitudes_that_are_no_dimension_are_compared_modulo_360():
    files = write_all([stations(0, np.float32([-0.1, 10, 20])), stations(1, np.float32([359.9, 10, 20]))])
    assert_array_equal(opened(files).lon, np.float32([-0.1, 10, 20]))
    assert "other.nc" in refusal([*files, write("other.nc", stations(2, np.float32([359, 10, 20])))])


@pytest.mark.parametrize(
    ("wrap", "said"),
    [("longitude=0", "Did you mean 'lon'|have: lon"), ("lat=0", "degrees_north"), ("tas=0", "is none")],
)
def test_only_a_longitude_can_be_wrapped(wrap, said):
    with pytest.raises(chunkbook.UsageError, match=said):
        chunkbook.build(write_all([globe(0)]), wrap=wrap)
