"""The classic VRT, as terra reads it, against the files as their own libraries read them."""

import shlex
import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.merge
import xarray as xr

import chunkbook

from support import readers
from support.cases import CASES
from support.exported import export, gdal_name
from support.helpers import CORPUS, LAT, LON, cli, day, needs_corpus, write, write_all
from support.tiff_files import GRID, image, write_tiff


class Seen(NamedTuple):
    values: np.ndarray
    extent: list
    crs: str
    units: str
    names: list
    dates: list


def in_terra(*files):
    """Also checks that one layer, a crop and a point each give what reading everything gives."""
    readers.run("Rscript", Path(readers.__file__).with_name("read_bands_with_r.R"), *files)
    for n, file in enumerate(files, 1):
        rows, columns, layers, *extent = np.fromfile(f"extent{n}.bin")
        values = np.fromfile(f"all{n}.bin").reshape(int(layers), int(rows), int(columns))
        for what, expected in {"last": values[-1], "cropped": values[:, 1:3, 1:], "point": values[:, 1, 2]}.items():
            np.testing.assert_array_equal(np.fromfile(f"{what}{n}.bin"), expected.ravel(), f"{what} of {file}")
        crs, units, names, dates = Path(f"facts{n}.txt").read_text().splitlines()
        yield Seen(values, extent, crs, units, names.split("|"), dates.split("|") if dates else [])


def as_bands(variable, y="lat", x="lon"):
    north_up = variable.sortby(y, ascending=False).sortby(x).transpose(..., y, x)
    return north_up.values.reshape(-1, *north_up.shape[-2:])


def dates_of(time):
    return time.dt.strftime("%Y-%m-%dT%H:%M:%S").values.ravel().tolist()


@readers.needs_readers
def test_every_awkward_collection(tmp_path, subtests):
    expected = {}
    for name, case in CASES.items():
        Path(name).mkdir()
        arrays = case(tmp_path / name, np.random.default_rng(zlib.crc32(name.encode())))
        if isinstance(arrays, dict):
            largest = max(arrays, key=lambda path: arrays[path].size)
            is_north_up = "y" in arrays or arrays["lat"][0] > arrays["lat"][1]
            expected[name] = arrays[largest] if is_north_up else arrays[largest][..., ::-1, :]
            export(chunkbook.build(name), f"{name}.vrt", bands=largest)
    for (name, values), seen in zip(expected.items(), in_terra(*[f"{name}.vrt" for name in expected]), strict=True):
        with subtests.test(name):
            np.testing.assert_allclose(seen.values, values.reshape(-1, *values.shape[-2:]), rtol=1e-6)


@readers.needs_readers
def test_netcdf_series_and_their_edits():
    levels = {"level": [850, 500]}
    datasets = [xr.concat([day(n + 0.5), day(n + 0.5, salt=7)], "level").assign_coords(levels) for n in range(3)]
    datasets[1] = datasets[1].transpose("lon", "time", "lat", "level")
    files = [write(f"{n}.nc", dataset) for n, dataset in enumerate(datasets)]
    tas = xr.concat(map(xr.load_dataset, files), "time").tas
    picks = [{}, {"level": 1, "lon": slice(None, None, -2), "time": [2, 0]}, {"time": 1, "lat": slice(1, None)}]
    for n, picked in enumerate(picks):
        chunkbook.build(files).isel(picked).export(f"{n}.vrt", bands="tas")

    whole, thinned, one_day = in_terra(*[f"{n}.vrt" for n in range(3)])
    for picked, seen in zip(picks, [whole, thinned, one_day], strict=True):
        np.testing.assert_array_equal(seen.values, as_bands(tas.isel(picked)))
    assert whole.extent == [-5, 55, -25, 25] and thinned.extent == [0, 60, -25, 25]
    assert whole.units == "K" and whole.names[4] == "tas level=500 time=2020-01-02T12:00:00"
    assert whole.dates == dates_of(tas.time) * 2
    assert thinned.dates == dates_of(tas.time[[2, 0]])
    assert one_day.dates == ["2020-01-02T12:00:00"] * 2


@readers.needs_readers
def test_wide_types_keep_every_digit_and_a_north_up_folder_can_move():
    dataset = day(0).assign(count=day(0).tas.astype("i4") + 2**30 + 1, fine=day(0).tas.astype("f8") / 3)
    rising = chunkbook.build(write("rising.nc", dataset))
    falling = chunkbook.build(write("here/falling.nc", dataset.isel(lat=slice(None, None, -1))))
    for name in ("count", "fine"):
        assert "on this computer" in rising.export(f"{name}.vrt", bands=name)["notes"][0]
    assert falling.export("here/a.vrt", bands="fine")["notes"] == []
    shutil.move("here", "there")
    for name, seen in zip(["count", "fine", "fine"], in_terra("count.vrt", "fine.vrt", "there/a.vrt"), strict=True):
        np.testing.assert_array_equal(seen.values, as_bands(dataset[name]))


@readers.needs_readers
def test_scenes_that_overlap_need_no_copy():
    expected = {}
    for name, kinds in {"alike": [("i2", -9)] * 3, "mixed": [("u1", 0), ("f4", -9), ("i2", 7)]}.items():
        files = []
        for n, (dtype, nodata) in enumerate(kinds):
            values = image(dtype, bands=2, seed=n)
            values[values < 40] = nodata
            files.append(write_tiff(f"{name}{n}.tif", values, 5 * n, 9 * n, nodata=nodata, compress="lzw"))
        expected[name], _ = rasterio.merge.merge(files, method="last", nodata=np.nan, dtype="f8")
        chunkbook.build(files, overlap="last-valid").export(f"{name}.vrt", bands="band_data")
    for values, seen in zip(expected.values(), in_terra("alike.vrt", "mixed.vrt"), strict=True):
        np.testing.assert_array_equal(seen.values, values)
        assert pyproj.CRS(seen.crs).to_epsg() == 32633
        assert seen.extent == [500_000, 500_000 + 55 * 30, 4_600_000 - 55 * 30, 4_600_000]


def rasterio_reads(vrt):
    with rasterio.open(vrt) as raster:
        return raster.read(masked=True).astype("f8").filled(np.nan)


def test_nan_hides_nothing_where_nodata_is_a_number():
    top = image("f4")
    top[top < 30] = np.nan
    top[top > 60] = -9
    files = [write_tiff("a.tif", top, nodata=-9), write_tiff("b.tif", image("f4", seed=1), nodata=-9)]
    chunkbook.build(files, overlap="first-valid").export("a.vrt", bands="band_data")
    np.testing.assert_array_equal(rasterio_reads("a.vrt"), np.where(top > 0, top, image("f4", seed=1)))


def test_a_rotated_raster_keeps_its_transform():
    turned = GRID * rasterio.Affine.rotation(20)
    chunkbook.build(write_tiff("a.tif", image(), transform=turned)).export("a.vrt", bands="band_data")
    np.testing.assert_array_equal(rasterio_reads("a.vrt"), image())
    with rasterio.open("a.vrt") as raster:
        assert raster.transform.almost_equals(turned)


@readers.needs_readers
def test_what_gdal_would_misread_goes_through_kerchunk():
    with rasterio.open(write_tiff("a.tif", image(bands=2, shape=(64, 64))), "r+") as tiff:
        tiff.build_overviews([2])
    with rasterio.open("a.tif", overview_level=0) as overview:
        expected = {"overview": overview.read(), "thinned": image(bands=2, shape=(64, 64))[:, ::3, ::2]}
    recipes = {
        "overview": chunkbook.build("a.tif", overview=1),
        "thinned": chunkbook.build("a.tif").isel(y=slice(None, None, 3), x=slice(None, None, 2)),
    }
    for name, recipe in recipes.items():
        with pytest.raises(chunkbook.ExportError, match=r"a\.tif"):
            recipe.export(f"{name}.vrt", bands="band_data")
        recipe.export(f"{name}.vrt", bands="band_data", reencode=True)
    for values, seen in zip(expected.values(), in_terra("overview.vrt", "thinned.vrt"), strict=True):
        np.testing.assert_array_equal(seen.values, values)


@readers.needs_readers
def test_missing_values_unwritten_chunks_and_calendars():
    values = day(0, 1).tas.values
    values[0, 0, :2] = [-1, -2]
    with netCDF4.Dataset(write("a.nc", day(58, 59)), "a") as file:
        file["time"].calendar = "360_day"
        file.createVariable("two", "f4", file["tas"].dimensions, fill_value=-1).missing_value = np.float32(-2)
        file["two"][:] = values
        file.createVariable("unwritten", "i2", file["tas"].dimensions)
    recipe = chunkbook.build("a.nc")
    for name in ("two", "unwritten"):
        with pytest.warns(chunkbook.ChunkbookWarning, match="no dates"):
            recipe.export(f"{name}.vrt", bands=name)
    two, unwritten = in_terra("two.vrt", "unwritten.vrt")
    np.testing.assert_array_equal(two.values, np.where(np.isin(values, [-1, -2]), np.nan, values)[:, ::-1])
    assert two.dates == [] and two.names == ["two time=2020-02-29", "two time=2020-02-30"]
    assert (unwritten.values == netCDF4.default_fillvals["i2"]).all()


def test_a_forecast_is_dated_by_when_it_holds():
    steps = xr.concat([day(0), day(0, salt=1)], "step").assign_coords(step=("step", [6, 30], {"units": "hours"}))
    steps.time.attrs["standard_name"] = "forecast_reference_time"
    steps.coords["valid_time"] = (("time", "step"), [[6, 30]], {"units": "hours since 2020-01-01"})
    chunkbook.build(write("a.nc", steps)).export("a.vrt", bands="tas")
    with rasterio.open("a.vrt") as raster:
        assert [raster.tags(n)["DATE_TIME"][:13] for n in (1, 2)] == ["2020-01-01T06", "2020-01-02T06"]


@pytest.mark.parametrize(
    ("output", "name", "message"),
    [
        ("a.vrt", "tos", "has no 'tos'"),
        ("a.vrt", "lat", "cannot be a raster"),
        ("a.vrt", "tas", "'lat' has no even spacing"),
        ("a.json", "tas", "--bands is for VRTs"),
    ],
)
def test_refusals(output, name, message):
    chunkbook.build(write("a.nc", day(0, lat=LAT**3, lon=LON))).save("a.recipe")
    done = cli("export", "a.recipe", output, "--bands", name)
    assert done.returncode and message in done.stderr
    assert not Path(output).exists()


def test_a_kerchunk_export_says_what_its_readers_need():
    recipe = chunkbook.build(write_all([day(0), day(1)]))
    notes = "\n".join(recipe.export("a.parquet")["notes"])
    assert "rewrite=" in notes and "Parquet plugin" in notes and 'bands="tas"' in notes
    notes = "\n".join(recipe.export("a.json", rewrite={".": "https://example.org/"})["notes"])
    assert "rewrite=" not in notes and "Parquet plugin" not in notes


@pytest.mark.filterwarnings("ignore:GDAL reads windows")
def test_a_vrt_says_when_it_cannot_move_with_its_files():
    def names_whole_paths(recipe, name, **options):
        return any("rewrite=" in note for note in recipe.export(name, overwrite=True, **options)["notes"])

    files = [write(f"here/{n}.nc", day(n, lat=LAT[::-1]), encoding={"tas": {"_FillValue": -n}}) for n in (1, 2)]
    one, mixed = chunkbook.build(files[0]), chunkbook.build(files)
    Path("there").mkdir()
    for bands in (None, "tas"):
        assert not names_whole_paths(one, "here/a.vrt", bands=bands)
        assert names_whole_paths(one, "there/a.vrt", bands=bands)
    assert names_whole_paths(mixed, "here/a.vrt") and names_whole_paths(mixed, "here/a.vrt", reencode=True)
    assert not names_whole_paths(mixed, "here/a.vrt", rewrite={"here": "https://example.org/"})


@readers.needs_readers
def test_the_lines_for_gdal_work_as_printed():
    recipe = chunkbook.build(write_all([day(0), day(1)]))
    for name, bands in (("my 'a'.vrt", None), ("my 'b'.vrt", "tas"), ("my a.json", None), ("my a.parquet", None)):
        assert "tas" in readers.run(*shlex.split(recipe.export(name, bands=bands)["open"]["GDAL"]))


@readers.needs_readers
def test_stars_reads_kerchunk_with_steps():
    files = write_all([day(n) for n in range(5)])
    recipe = chunkbook.build(files)
    names = [gdal_name(recipe.export(f"a.{target}")) for target in ("parquet", "json")]
    read = "stars::read_mdim(name, 'tas', offset = c(1, 0, 1), count = c(3, 2, 2), step = c(2, 3, 2))[[1]]"
    Path("steps.R").write_text(f"writeBin(as.double(sapply(commandArgs(TRUE), function(name) {read})), 'steps.bin')")
    readers.run("Rscript", "steps.R", *names)
    expected = xr.concat(map(xr.load_dataset, files), "time").tas.values[1::2, ::3, 1::2]
    np.testing.assert_array_equal(np.fromfile("steps.bin"), np.tile(expected.ravel(), 2))


@needs_corpus
@readers.needs_readers
@pytest.mark.filterwarnings("ignore:.*no x and y", "ignore::rasterio.errors.NotGeoreferencedWarning")
def test_real_series():
    days = sorted((CORPUS / "series" / "oisst").glob("*.nc"))
    scenes = sorted((CORPUS / "series" / "landsat8_ard").glob("*.tif"))
    chunkbook.build(days).export("oisst.vrt", bands="sst")
    chunkbook.build(scenes).export("landsat.vrt", bands="band_data")
    oisst, landsat = in_terra("oisst.vrt", "landsat.vrt")
    sst = xr.concat([xr.load_dataset(file).sst for file in days], "time").sortby("time")
    np.testing.assert_allclose(oisst.values, as_bands(sst), rtol=1e-6)
    assert oisst.dates == dates_of(sst.time) and oisst.extent == [0, 360, -90, 90]
    np.testing.assert_array_equal(landsat.values, np.concatenate([rasterio_reads(file) for file in scenes]))
    assert landsat.dates[0] == "2013-04-16T00:00:00"
