"""Scenes that overlap, against rasterio.merge and xarray's combine_first."""

import io
import os
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rasterio.merge
import xarray as xr

import chunkbook

from support import exported
from support.helpers import assert_selections_match, day, refusal, saved, scramble, write
from support.readers import needs_readers
from support.recipe_files import read_document, rewrite_document, rewrite_member
from support.tiff_files import image, write_tiff

PLACES = [(0, 0), (16, 16), (7, 21), (40, 3)]
SQUARES = {"tiled": True, "blockxsize": 16, "blockysize": 16}
STORAGES = [SQUARES | {"compress": "deflate"}, {"compress": "lzw", "blockysize": 5}, {}, SQUARES]
KINDS = {
    "one-nodata": [("i2", -9)] * 4,
    "own-nodata": [("i2", -9), ("u1", 0), ("i4", 255), ("i2", None)],
    "nan": [("f4", np.nan)] * 4,
    "floats": [("f4", -9), ("f4", np.nan), ("f8", -1), ("f4", -9)],
}


def with_holes(values, nodata, seed):
    if nodata is None:
        return values
    return np.where(np.random.default_rng(seed).random(values.shape) < 0.5, values.dtype.type(nodata), values)


def scenes(kind="one-nodata", storages=STORAGES, name="s", seed=0, places=PLACES):
    files = []
    for n, ((dtype, nodata), place, storage) in enumerate(zip(KINDS[kind], places, storages, strict=False)):
        values = with_holes(image(dtype, bands=2, shape=(32, 48), seed=seed + n), nodata, seed + n + 50)
        files.append(write_tiff(f"{name}{n}.tif", values, *place, nodata=nodata, **storage))
    return files


def merged(files, method="first"):
    bands, _ = rasterio.merge.merge(files, method=method, nodata=np.nan, dtype="f8")
    return bands[0] if len(bands) == 1 else bands


def pixels(recipe):
    recipe.save("pixels.recipe", overwrite=True)
    return xr.load_dataset("pixels.recipe").band_data.values


def assert_equal(ours, theirs):
    np.testing.assert_array_equal(np.asarray(ours, "f8"), theirs, strict=True)


def version_of(recipe):
    recipe.save("version.recipe", overwrite=True)
    return read_document("version.recipe")["version"]


@pytest.mark.parametrize("shape, place", [((40, 11), (-8, 7)), ((5, 11), (2, 7))], ids=["crossing", "inside"])
@pytest.mark.parametrize("method", ["first", "last"])
def test_a_scene_may_cross_another_or_lie_inside_it(shape, place, method):
    wide = write_tiff("wide.tif", with_holes(image(shape=(9, 42)), -9, seed=1), nodata=-9)
    narrow = write_tiff("narrow.tif", with_holes(image(shape=shape, seed=2), -9, seed=3), *place, nodata=-9)
    files = [wide, narrow]
    assert_equal(pixels(chunkbook.build(files, overlap=f"{method}-valid")), merged(files, method))


def test_crossing_scenes_that_agree_need_no_option():
    whole = image(shape=(40, 42))
    wide = write_tiff("wide.tif", whole[:, 8:17], row=8, nodata=-9)
    narrow = write_tiff("narrow.tif", whole[:, :, 7:18], column=7, nodata=-9)
    assert_equal(pixels(chunkbook.build([wide, narrow])), merged([wide, narrow]))


@pytest.mark.parametrize("method", ["first", "last"])
@pytest.mark.parametrize("kind", KINDS)
def test_any_selection_matches_rasterio(kind, method):
    files = scenes(kind)
    expected = merged(files, method)
    path = saved(files, overlap=f"{method}-valid")
    assert "overlapping-pieces" in read_document(path)["requires"]
    lazy = xr.open_dataset(path, cache=False).band_data
    assert_selections_match(np.random.default_rng(1), lazy.variable, expected.astype(lazy.dtype), rounds=20)
    for chunks in ({}, {"x": 23, "y": 31}):
        assert_equal(xr.open_dataset(path, chunks=chunks).band_data, expected)
    assert chunkbook.load(path).verify(deep=True) == {}


def test_each_scene_has_its_own_scale():
    files = []
    as_floats = []
    for n, (scale, place) in enumerate(zip([0.5, 2, 0.25], PLACES, strict=False)):
        values = with_holes(image(seed=n), -n, seed=n + 9)
        files.append(write_tiff(f"{n}.tif", values, *place, nodata=-n, bands_have={"scales": [scale], "offsets": [-1]}))
        unpacked = np.where(values == -n, np.nan, values * scale - 1)
        as_floats.append(write_tiff(f"float{n}.tif", unpacked, *place, nodata=np.nan))
    assert_equal(pixels(chunkbook.build(files, overlap="last-valid")), merged(as_floats, "last"))


def test_a_stack_of_mosaics_and_its_report():
    days = [scenes(name=f"2020010{n + 1}_", seed=10 * n) for n in range(2)]
    recipe = chunkbook.build("2020*.tif", coord={"time": "%Y%m%d_"}, overlap="first-valid")
    assert_equal(pixels(recipe), np.stack([merged(files) for files in days]))
    assert "first valid value" in str(recipe)
    assert "first valid value" in str(recipe.info())
    assert len(recipe.file_table().dropna()) == 8


def test_no_pixel_is_read_to_build_and_none_that_is_hidden_to_read():
    whole = write_tiff("a.tif", image(), nodata=-9, compress="deflate")
    hidden = write_tiff("b.tif", image(seed=1), nodata=-9, compress="deflate")
    recipe = chunkbook.build([whole, hidden], overlap="first-valid")
    with scramble([hidden]):
        assert_equal(pixels(recipe), merged([whole]))
        assert list(recipe.verify(deep=True)) == [os.path.abspath(hidden)]
    parts = [chunkbook.build(whole), chunkbook.build(hidden)]
    with scramble([whole, hidden]):
        chunkbook.merge(parts, overlap="last-valid")


def test_recipes_that_need_no_layers_are_version_1():
    apart = scenes(places=[(0, 0), (0, 48), (40, 0)])
    assert version_of(chunkbook.build(apart, overlap="first-valid")) == 1
    no_nodata = [write_tiff(f"{n}.tif", image(seed=n), 0, 5 * n) for n in range(2)]
    recipe = chunkbook.build(no_nodata, overlap="last-valid")
    assert_equal(pixels(recipe), merged(no_nodata, "last"))
    assert version_of(recipe) == 1
    files = scenes()
    corner = chunkbook.build(files, overlap="last-valid").isel(y=slice(0, 5))
    assert_equal(pixels(corner), merged(files, "last")[:, :5])
    assert version_of(corner) == 1


def grids(size, fill_values):
    """Files of one day, which overlap in latitude."""
    files = []
    for n, fill_value in enumerate(fill_values):
        dataset = day(0, lat=np.arange(size) + 3.0 * n, lon=np.arange(size * 1.0), salt=n)
        dataset["tas"] = dataset.tas.copy(data=with_holes(dataset.tas.values, np.nan, n))
        files.append(write(f"{n}.nc", dataset, encoding={"tas": {"_FillValue": fill_value, "zlib": n > 0}}))
    return files


@pytest.mark.parametrize("size", [7, 70])
@pytest.mark.parametrize("fill_values", [(-9, -9, -9), (np.nan, -9, 1e20)], ids=["alike", "mixed"])
def test_netcdf_matches_combine_first(size, fill_values):
    files = grids(size, fill_values)
    datasets = list(map(xr.load_dataset, files))
    for overlap, ordered in [("first-valid", datasets), ("last-valid", datasets[::-1])]:
        expected = reduce(xr.Dataset.combine_first, ordered)
        xr.testing.assert_equal(xr.load_dataset(saved(files, overlap=overlap)), expected)


def test_a_coordinate_that_the_recipe_holds_is_filled_too():
    heights = [[1, np.nan, np.nan], [5, 6, np.nan]]
    datasets = [day(n, n + 1, n + 2).assign_coords(height=("time", each)) for n, each in enumerate(heights)]
    files = [write(f"{n}.nc", dataset) for n, dataset in enumerate(datasets)]
    for overlap in ("first-valid", "last-valid"):
        assert_equal(xr.load_dataset(saved(files, overlap=overlap)).height, np.array([1, 5, 6, np.nan]))


# Whatever takes a recipe


@pytest.mark.parametrize("kind", ["one-nodata", "own-nodata"])
def test_edits_and_their_update(kind):
    files = scenes(kind)
    picks = {"band": 1, "y": slice(60, 3, -3), "x": [30, 30, 2, 60, 25]}
    recipe = chunkbook.build(files[:3], overlap="last-valid")
    recipe.isel(picks).transpose("x", "y").expand_dims(run=2).save("a.recipe")
    for opened, used in [(chunkbook.load("a.recipe"), files[:3]), (chunkbook.update("a.recipe", files[3]), files)]:
        expected = xr.DataArray(merged(used, "last"), dims=("band", "y", "x")).isel(picks).T.expand_dims(run=2)
        assert_equal(opened.to_xarray().band_data, expected.values)


def test_the_fill_value_of_layers_cannot_be_edited():
    recipe = chunkbook.build(scenes(), overlap="first-valid")
    with pytest.raises(chunkbook.UsageError, match="its files overlap"):
        recipe.assign_variable_attrs("band_data", _FillValue=5)


@pytest.mark.parametrize("kind", ["one-nodata", "own-nodata"])
def test_mosaics_as_inputs(kind):
    a, b, c, d = scenes(kind)
    one = saved([a, b], overlap="last-valid")
    two = saved([c, d], overlap="last-valid")
    assert_equal(pixels(chunkbook.build([one, two], overlap="first-valid")), merged([b, a, d, c]))
    assert_equal(pixels(chunkbook.build([one, c], overlap="last-valid")), merged([c, b, a]))

    expected = merged([b, a, c])
    expected[:, 7:39, 21:69] = merged([c])
    assert_equal(pixels(chunkbook.build([one, c], overlap="last")), expected)
    expected = merged([b, a, c])
    is_covered = np.zeros(expected.shape, bool)
    is_covered[:, :32, :48] = is_covered[:, 16:48, 16:64] = True
    without_c = np.pad(merged([b, a]), [(0, 0), (0, 0), (0, 5)], constant_values=np.nan)
    assert_equal(pixels(chunkbook.build([one, c], overlap="first")), np.where(is_covered, without_c, expected))


def test_mosaics_are_compared_by_what_they_show():
    files = scenes()[:2]
    first, last = [saved(files, overlap=overlap) for overlap in ("first-valid", "last-valid")]
    flat = write_tiff("flat.tif", np.nan_to_num(merged(files), nan=-9).astype("i2"), nodata=-9)
    for inputs in ([first, flat], [flat, first], [first, saved(files, overlap="first-valid")]):
        assert_equal(pixels(chunkbook.build(inputs)), merged(files))
    assert "different values" in refusal([first, last])
    assert "different values" in refusal([flat, last])


def test_mosaics_joined_along_time():
    days = [scenes(name=f"2020010{n + 1}_", seed=10 * n) for n in range(2)]
    parts = [saved(files, coord={"time": "%Y%m%d_"}, overlap="first-valid") for files in days]
    assert_equal(pixels(chunkbook.concat(parts, "time")), np.stack([merged(files) for files in days]))


@pytest.mark.parametrize("kind", ["one-nodata", "own-nodata"])
def test_convert(kind):
    files = scenes(kind)
    chunkbook.build(files, overlap="first-valid").convert("a.zarr", chunks={"x": 20, "y": 9})
    assert_equal(xr.load_dataset("a.zarr").band_data, merged(files))


@pytest.mark.parametrize("target", exported.TARGETS)
@pytest.mark.parametrize("kind", KINDS)
def test_exports_refuse_or_store_shared_chunks_anew(kind, target):
    files = scenes(kind, storages=[SQUARES] * 3, places=[(0, 0), (16, 16), (0, 32)])
    recipe = chunkbook.build(files, overlap="first-valid")
    with pytest.raises(chunkbook.ExportError, match=r"s1\.tif +it overlaps another file"):
        recipe.export(f"a.{target}")
    report = recipe.export(f"a.{target}", reencode=True)
    if target != "vrt":
        assert_equal(exported.in_xarray(report).band_data.transpose("band", "y", "x"), merged(files))
        assert report["references"] or kind not in ("one-nodata", "nan")


@needs_readers
def test_gdal_reads_the_exports():
    files = scenes()
    recipe = chunkbook.build(files, overlap="first-valid")
    reports = [recipe.export(name, reencode=True) for name in ("a.vrt", "a.parquet")]
    for seen in exported.in_gdal(*map(exported.gdal_name, reports)):
        exported.assert_gdal_equals(seen, recipe)


def test_a_lazy_series_whose_files_overlap_is_refused():
    for n in range(4):
        write(f"2020010{n + 1}.nc", day(n, n + 1))
    with pytest.raises(chunkbook.BuildError, match="lazy"):
        chunkbook.build("{time:%Y%m%d}.nc", range="time=2020-01-01/2020-01-04/1D", lazy=True, overlap="first-valid")


def test_a_file_of_a_lazy_series_that_turns_out_to_overlap_is_refused():
    for n in range(9):
        write(f"2020010{n + 1}.nc", day(n) if n != 5 else day(5, 8, salt=1))
    path = saved("{time:%Y%m%d}.nc", range="time=2020-01-01/2020-01-09/1D", lazy=True, overlap="first-valid")
    with pytest.raises(chunkbook.SourceError, match=r"20200106\.nc"):
        xr.load_dataset(path)


def with_layers(layers):
    def change(data):
        table = pq.read_table(io.BytesIO(data))
        table = table.set_column(table.column_names.index("layer"), "layer", pa.array(layers))
        pq.write_table(table, file := io.BytesIO())
        return file.getvalue()

    return change


@pytest.mark.parametrize("layers", [[1, 1], [0, -1]], ids=str)
def test_impossible_layers_are_damage(layers):
    path = saved(scenes()[:2], overlap="first-valid")
    rewrite_member(path, "pieces.parquet", with_layers(layers))
    with pytest.raises(chunkbook.SourceError, match="layer"):
        xr.load_dataset(path)


def test_layers_without_a_missing_value_are_damage():
    path = saved(scenes()[:2], overlap="first-valid")
    rewrite_document(path, lambda document: document["variables"]["/band_data"]["attributes"].pop("_FillValue"))
    with pytest.raises(chunkbook.SourceError, match="no missing value"):
        xr.load_dataset(path)


@pytest.mark.parametrize("order", [1, -1])
def test_by_default_a_value_against_nodata_is_no_conflict(order):
    whole = np.arange(1, 49, dtype="i2").reshape(1, 4, 12)
    west, east = whole[:, :, :8].copy(), whole[:, :, 4:].copy()
    west[:, :, -2:] = east[:, :, :1] = 0
    write_tiff("west.tif", west, nodata=0)
    write_tiff("east.tif", east, column=4, nodata=0)
    files = ["west.tif", "east.tif"][::order]
    path = saved(files)
    assert_equal(xr.open_dataset(path).band_data.squeeze(), whole[0].astype("f8"))
    before = path.read_bytes()
    with scramble(files):
        chunkbook.update(path)
    assert path.read_bytes() == before

    east[0, 0, 1] += 1
    write_tiff("east.tif", east, column=4, nodata=0)
    assert "first-valid" in refusal(files)


def test_two_files_that_fill_one_hole_must_agree():
    full = day(0)
    write("a.nc", full.where(full.lat > 0))
    write("b.nc", full)
    write("next.nc", day(1))
    assert "win over missing ones" in chunkbook.build("*.nc").summary()
    assert_equal(xr.open_dataset(saved("*.nc")).tas, day(0, 1).tas.values.astype("f8"))
    write("c.nc", full.where(full.lat > 0, full + 1))
    assert "c.nc" in refusal("*.nc")
