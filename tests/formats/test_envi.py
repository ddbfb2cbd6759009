"""ENVI, against rasterio."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr

import chunkbook

from support.envi_files import CODES, ORDERS, RNG, UTM, write
from support.helpers import assert_selections_match, opened, refusal, saved

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize("interleave", ORDERS)
@pytest.mark.parametrize("dtype", ["<>"[n % 2] + code for n, code in enumerate(CODES)])
def test_values(dtype, interleave):
    write(dtype=dtype, interleave=interleave)
    with rasterio.open("a.img") as image:
        expected = image.read()
    ours = opened("a.img").band_data
    assert_selections_match(RNG, ours.variable, expected, rounds=3)
    np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "EPSG:3035"])
def test_it_looks_like_a_geotiff(crs, bands):
    data, transform = RNG.integers(0, 9, (bands, 4, 5), "i2"), rasterio.Affine(0.5, 0, 10, 0, -0.25, 50)
    for name, driver in (("a.dat", "ENVI"), ("b.tif", "GTiff")):
        with rasterio.open(name, "w", driver, 5, 4, bands, crs, transform, "int16", nodata=3) as image:
            image.write(data)
            image.scales, image.offsets = [0.5, 2, 3][:bands], [1, 0, -1][:bands]
    for given in ("a.dat", "a.hdr"):
        xr.testing.assert_equal(ours := opened(given), opened("b.tif"))
        with rasterio.open("a.dat") as image:
            assert rasterio.CRS.from_wkt(ours.spatial_ref.crs_wkt) == image.crs
    stack = opened(["a.dat", "b.tif"], dim="copy")
    xr.testing.assert_equal(stack.band_data[0], stack.band_data[1])


def test_wavelengths_that_differ_are_kept_apart():
    for day in (1, 2):
        write(f"2020010{day}.img", f"{UTM}\nwavelength = {{400, 500, {600 + day}}}")
    assert "'wavelength' differs" in refusal("*.img")
    assert opened("*.img", dim="time").wavelength.values.tolist() == [[400, 500, 601], [400, 500, 602]]


def test_reference_pixel_and_rotation():
    write(more="map info = {UTM, 2.5, 3.5, 500000, 4000000,\n 30, 20, 33, South, WGS-84, units=Meters}")
    ours = opened("a.img")
    assert (ours.x[1], ours.y[2]) == (500000, 4000000)
    assert rasterio.CRS.from_wkt(ours.spatial_ref.crs_wkt).to_epsg() == 32733
    write(more=UTM.replace("}", ", rotation=25.0}"))
    with rasterio.open("a.img") as image:
        assert tuple(map(float, opened("a.img").spatial_ref.GeoTransform.split())) == image.transform.to_gdal()


def test_spectral_items_and_no_map():
    more = "wavelength units = nm\nwavelength = {400.5,\n 500, 600}\nbbl = {1,0,1}\nband names = {a, b c, d}"
    write("cube", more + "\nsensor type = AVIRIS", header="cube.hdr")
    ours = opened("cube")
    assert set(ours.coords) == {"band", "band_description", "wavelength", "bbl"}
    assert (ours.wavelength.values.tolist(), ours.wavelength.units) == ([400.5, 500, 600], "nm")
    assert ours.band_description.values.tolist() == ["a", "b c", "d"]
    assert (ours.sensor_type, ours.description) == ("AVIRIS", "a = b")


@pytest.mark.parametrize("ending", ["img", "hdr"])
@pytest.mark.parametrize("remote", [False, True])
def test_tiles_stack_and_convert(remote, ending, serve):
    expected = [
        np.concatenate(
            [
                write(f"t{n}_2020010{day}.img", UTM.replace("500000", str(500000 + 210 * n)), interleave=interleave)
                for n, interleave in enumerate(ORDERS)
            ],
            axis=2,
        )
        for day in (1, 2)
    ]
    recipe = chunkbook.load(saved(f"{serve('.').url if remote else '.'}/*.{ending}"))
    recipe.convert("out.zarr")
    for ours in (recipe.to_xarray(), xr.open_zarr("out.zarr")):
        np.testing.assert_array_equal(ours.band_data.transpose("time", "band", "y", "x"), expected)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("file compression = 1", "unpacked first"),
        ("lines = 6", "truncated"),
        ("data type = 7", "impossible"),
        ("major frame offsets = {4, 0}", "frame offsets"),
        ("data gain values = {1, 2}", "each band"),
        ("file type = ENVI Meta File", "not for plain data"),
        ("band names = {a,", "ends inside"),
    ],
)
@pytest.mark.parametrize("given", ["a.img", "a.hdr"])
def test_refusals(given, more, cause):
    write(more=more)
    assert cause in (message := refusal(given)) and given in message


def test_neighbours_that_mislead():
    write()
    Path("a.img.aux.xml").write_text("<PAMDataset><PAMRasterBand><Scale>2</Scale></PAMRasterBand></PAMDataset>")
    assert "data gain values" in refusal("a.img")
    Path("a.dat").write_bytes(gzip.compress(RNG.bytes(300)))
    assert "unpacked first" in refusal("a.dat")
    assert "both a.img and a.dat" in refusal("a.hdr")
    Path("a.hdr").rename("b.hdr")
    assert "no data file" in refusal("b.hdr")
