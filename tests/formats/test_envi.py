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


def test_no_coordinates_are_made_for_a_size_that_the_file_lacks():
    write(more=f"lines = {2**39}\nmap info = {{Geographic Lat/Lon, 1, 1, 5, 50, 0.5, 0.5, WGS-84}}\n")
    assert "truncated" in refusal("a.hdr")


def test_neighbours_that_mislead():
    write()
    Path("a.img.aux.xml").write_text("<PAMDataset><PAMRasterBand><Scale>2</Scale></PAMRasterBand></PAMDataset>")
    assert "data gain values" in refusal("a.img")
    Path("a.dat").write_bytes(gzip.compress(RNG.bytes(300)))
    assert "unpacked first" in refusal("a.dat")
    assert "both a.img and a.dat" in refusal("a.hdr")
    Path("a.hdr").rename("b.hdr")
    assert "no data file" in refusal("b.hdr")


@pytest.mark.parametrize(
    ("details", "other_details", "cause", "units"),
    [
        ("UTM, 54, North, Tokyo", "UTM, 53, North, Tokyo", "datum", "m"),
        ("Geographic Lat/Lon, Tokyo", "Geographic Lat/Lon, WGS-84", "datum", "degrees_east"),
        ("UTM, 99, North, WGS-84", "UTM, 98, North, WGS-84", "projection 'UTM'", None),
        ("Gauss-Kruger, units=Meters", "Swiss Grid, units=Meters", "projection 'Gauss-Kruger'", "Meter"),
        ("UTM, 33, North, WGS-84, units=US Feet", "UTM, 33, North, WGS-84", "units 'US Feet'", None),
    ],
)
def test_a_crs_that_gdal_would_guess_is_named_and_matches_only_itself(details, other_details, cause, units):
    for name, x, text in [("a", 0, details), ("b", 7, details), ("odd", 14, other_details)]:
        projection, _, rest = text.partition(",")
        write(f"{name}.img", f"map info = {{{projection}, 1, 1, {x}, 50, 1, 1,{rest}}}")
    with pytest.warns(chunkbook.ChunkbookWarning, match=cause):
        ours = chunkbook.build(["a.img", "b.img"]).to_xarray()
    np.testing.assert_array_equal(ours.x, np.arange(14) + 0.5)
    assert ours.x.attrs.get("units") == units
    crs = rasterio.CRS.from_wkt(ours.spatial_ref.crs_wkt)
    assert not crs.is_geographic and not crs.is_projected
    assert "odd.img" in refusal("*.img")


ALBERS = "map info = {Albers, 1, 1, 0, 0, 1, 1}\nprojection info = {9, 6378137, 6356752.3, 23, -96, 0, 0, 29, 45, %s}"


@pytest.mark.parametrize(
    "more",
    [
        UTM.replace("WGS-84", "WGS84"),
        UTM.replace("WGS-84", "North America 1983, units=Feet"),
        UTM.replace(", WGS-84", ""),
        UTM.replace("WGS-84", "Tokyo") + f"\ncoordinate system string = {{{rasterio.CRS.from_epsg(3095).to_wkt()}}}",
        "map info = {Geographic Lat/Lon, 1, 1, 5, 50, 0.5, 0.5, units=Degrees}",
        "map info = {Arbitrary, 1, 1, 0, 0, 2, 2, 0, North}",
        ALBERS % "WGS-84, Albers",
        ALBERS % "Albers",
    ],
)
def test_a_crs_that_gdal_understands_is_kept(more):
    write(more=more)
    recipe = chunkbook.build("a.img")
    assert recipe.info()["unsupported"] == {}
    with rasterio.open("a.img") as image:
        assert recipe.to_xarray().spatial_ref.crs_wkt == image.crs.to_wkt()


def test_units_and_rotation_may_be_spelled_with_spaces():
    write("tight.img", UTM.replace("}", ", units=Feet, rotation=25}"))
    write("loose.img", UTM.replace("}", ", Units = Feet, rotation = 25}"))
    assert opened("loose.img").spatial_ref.attrs == opened("tight.img").spatial_ref.attrs


@pytest.mark.parametrize(
    "more", [UTM.replace("500000", "5.0D+05"), UTM.replace("}", ", rotation=x}"), "map info = {UTM, 1, 1}"]
)
def test_map_info_without_its_numbers_gives_no_coordinates(more):
    write(more=more)
    with pytest.warns(chunkbook.ChunkbookWarning, match="lacks a number"):
        assert set(chunkbook.build("a.img").to_xarray().coords) == {"band"}


def test_a_data_file_that_is_out_of_reach_is_not_called_absent(serve):
    write()
    server = serve(".")
    server.fault = lambda request, name, nth: 403 if name == "a.img" else None
    assert "its data file is out of reach" in refusal(f"{server.url}/a.hdr")
    server.fault = lambda request, name, nth: 403 if name == "a" else None  # as a bucket does for a name that it lacks
    assert opened(f"{server.url}/a.hdr").band_data.shape == (3, 5, 7)


@pytest.mark.parametrize("interleave", ORDERS)
def test_neighbouring_bands_with_one_gain_are_one_piece(interleave):
    """A header can claim 65,536 bands, and a piece for each would take many seconds."""
    stored = write(more="data gain values = {2, 2, 3, 3, 2}", interleave=interleave, shape=(5, 2, 3))
    recipe = saved("a.img")
    gains = np.array([2, 2, 3, 3, 2]).reshape(5, 1, 1)
    np.testing.assert_array_equal(xr.open_dataset(recipe).band_data, stored * gains)
    assert len(chunkbook.load(recipe)._dataset.variables["/band_data"].pieces.get().source) == 3


@pytest.mark.parametrize("name", ["a.img", "a.hdr"])
def test_an_update_lists_an_image_whose_header_has_changed(name):
    write(more="wavelength = {400, 500, 600}")
    recipe = saved(name)
    assert chunkbook.update(recipe).changes["changed"] == []
    Path("a.hdr").write_text(Path("a.hdr").read_text().replace("500", "510"))
    assert chunkbook.update(recipe).changes["changed"] == [str(Path("a.img").resolve())]
