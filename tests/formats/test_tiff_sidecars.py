"""A TIFF's .aux.xml and world file, against rasterio."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio

import chunkbook

from support.helpers import opened, refusal, saved
from support.tiff_files import image, write_tiff

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

WORLD = "2\n0\n0\n-3\n101\n198.5\n"
SCALED = '<PAMDataset><PAMRasterBand band="1"><Scale>0.5</Scale></PAMRasterBand></PAMDataset>'
VALUES = image(top=9)
ESRI_WKT = rasterio.CRS.from_epsg(32617).to_wkt(version="WKT1_ESRI")


def write_aux(text, band=""):
    Path("f.tif.aux.xml").write_text(f'<PAMDataset>{text}<PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>')


def all_in_aux_xml():
    write_tiff(
        "f.tif", VALUES, profile="BASELINE", nodata=3, bands_have={"scales": [0.5], "offsets": [7], "units": ["K"]}
    )


def world_file(name="f.tfw", text=WORLD):
    write_tiff("f.tif", VALUES, transform=None, crs=None)
    Path(name).write_text(text, newline="")


def world_file_and_crs_of_arcgis():
    world_file()
    crs = f"<SpatialReference><WKT>{ESRI_WKT}</WKT></SpatialReference>"
    write_aux(f'<Metadata domain="xml:ESRI" format="xml"><GeodataXform>{crs}</GeodataXform></Metadata>')


def placed_by_arcgis(skew=0):
    write_tiff("f.tif", VALUES)
    xs, ys = ("".join(f"<Double>{term}</Double>" for term in terms) for terms in ([100, 2, skew], [200, 2 * skew, 3]))
    place = f"<PolynomialOrder>1</PolynomialOrder><CoeffX>{xs}</CoeffX><CoeffY>{ys}</CoeffY>"
    write_aux(f'<Metadata domain="xml:ESRI" format="xml"><GeodataXform>{place}</GeodataXform></Metadata>')


def aux_xml_before_world_file():
    world_file()
    write_aux("<SRS>EPSG:4326</SRS><GeoTransform>10, 0.5, 0, 50, 0, -0.25</GeoTransform>")


def aux_xml_before_tags():
    write_tiff("f.tif", VALUES, nodata=1, bands_have={"scales": [2], "offsets": [5]})
    place = "<SRS>EPSG:32634</SRS><GeoTransform>10, 5, 0, 50, 0, -5</GeoTransform>"
    write_aux(place, band="<NoDataValue>2.00000000000000E+00</NoDataValue><Scale>0.1</Scale>")


def tags_before_world_file():
    write_tiff("f.tif", VALUES)
    Path("f.tfw").write_text(WORLD)


def only_statistics():
    with rasterio.open(write_tiff("f.tif", VALUES, nodata=3, bands_have={"scales": [2]})) as tiff:
        tiff.stats()


def nodata_that_text_cannot_hold():
    values = VALUES.astype("f8") / 7
    write_tiff("f.tif", values, profile="BASELINE", nodata=3 / 7)


UNPLACED = [all_in_aux_xml, world_file, world_file_and_crs_of_arcgis, aux_xml_before_world_file]
CASES = [*UNPLACED, aux_xml_before_tags, tags_before_world_file, only_statistics, nodata_that_text_cannot_hold]
CASES += [placed_by_arcgis]


def assert_as_gdal_reads_it(dataset):
    with rasterio.open("f.tif") as tiff:
        expected = tiff.read(1, masked=True).astype("f8").filled(np.nan) * tiff.scales[0] + tiff.offsets[0]
        np.testing.assert_array_equal(dataset.band_data, expected)
        np.testing.assert_allclose(dataset.x, [tiff.xy(0, column)[0] for column in range(tiff.width)])
        np.testing.assert_allclose(dataset.y, [tiff.xy(row, 0)[1] for row in range(tiff.height)])
        wkt = dataset.spatial_ref.attrs.get("crs_wkt")
        assert (wkt and rasterio.CRS.from_wkt(wkt)) == tiff.crs
        assert dataset.band_data.attrs.get("units") == tiff.units[0]
    assert not [name for name in dataset.band_data.attrs if name.startswith("STATISTICS")]


@pytest.mark.parametrize("write", CASES)
def test_on_disk_and_in_a_listed_folder(write, serve, tmp_path):
    write()
    assert_as_gdal_reads_it(opened("f.tif"))
    server = serve(tmp_path)
    assert_as_gdal_reads_it(opened(f"{server.url}/*.tif"))
    assert all(Path(name).exists() for name in server.tries if name != tmp_path.name)


@pytest.mark.parametrize("write", UNPLACED)
def test_a_remote_tiff_without_a_place_is_searched_for_sidecars(write, serve, tmp_path):
    write()
    assert_as_gdal_reads_it(opened(f"{serve(tmp_path).url}/f.tif"))


def test_a_sidecar_may_be_given_beside_its_tiff(serve, tmp_path):
    write_tiff("f.tif", VALUES)
    write_aux("", band="<Scale>0.5</Scale>")
    url = f"{serve(tmp_path).url}/f.tif"
    for tiff in (url, "f.tif"):
        recipe = chunkbook.update(saved([tiff, f"{tiff}.aux.xml"]))
        assert_as_gdal_reads_it(recipe.to_xarray())
        assert ".aux.xml" not in recipe.summary()


def series(server, scaled, count=9):
    """Return the URLs of daily TIFFs with a place. Those of the `scaled` days have their scale in an .aux.xml."""
    names = [write_tiff(f"t_202001{day + 1:02}.tif", VALUES) for day in range(count)]
    for day in scaled:
        Path(f"{names[day]}.aux.xml").write_text(SCALED)
    return [f"{server.url}/{name}" for name in names]


def assert_scaled(dataset, scales):
    np.testing.assert_array_equal(dataset.band_data, [VALUES[0] * scale for scale in scales])


@pytest.mark.parametrize("status", [404, 403, 400])
def test_without_sidecars_only_a_sample_is_asked_about(serve, tmp_path, status):
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: None if name.endswith(".tif") else status
    recipe = chunkbook.build(series(server, scaled=[]))
    assert sum(server.tries.values()) == 9 + 3
    assert "if .aux.xml files do, give their URLs too" in recipe.summary()
    assert_scaled(recipe.to_xarray(), [1] * 9)


@pytest.mark.parametrize("status", [404, 403])
def test_one_sidecar_in_the_sample_has_all_searched(serve, tmp_path, status):
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: None if Path(name).exists() else status
    assert_scaled(opened(series(server, scaled=[1, 8])), [1, 0.5, 1, 1, 1, 1, 1, 1, 0.5])


def test_an_update_keeps_the_sidecars_that_its_sample_lacks(serve, tmp_path):
    urls = series(serve(tmp_path), scaled=[1], count=5)
    recipe = chunkbook.update(saved(urls[:2]), urls[2:])
    assert_scaled(recipe.to_xarray(), [1, 0.5, 1, 1, 1])
    assert recipe.changes["changed"] == []


def test_a_failing_server_does_not_pass_for_one_without_sidecars(serve, tmp_path):
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: 500 if name.endswith(".xml") else None
    assert "could not be checked" in refusal(series(server, [0], count=1), storage_options={"retries": 0})


def test_a_lazy_build_is_refused_if_a_sidecar_matters(serve, tmp_path):
    server = serve(tmp_path)
    urls = series(server, scaled=range(9))
    for inputs in (urls, f"{server.url}/*.tif"):
        with pytest.raises(chunkbook.UsageError, match="a lazy recipe would not read"):
            chunkbook.build(inputs, lazy=True)
    for sidecar in Path().glob("*.aux.xml"):
        sidecar.write_text("<PAMDataset></PAMDataset>")
    assert_scaled(chunkbook.build(urls, lazy=True).to_xarray(), [1] * 9)


@pytest.mark.parametrize("name", ["f.TFW", "f.tifw", "f.wld"])
def test_other_names_and_spellings_of_a_world_file(name):
    world_file(name, " 2,0\r\n0\r\n\r\n0\r\n-3\r\n1.01e2\r\n198,5")
    assert_as_gdal_reads_it(opened("f.tif"))


def test_rotated_images():
    for write in (lambda: world_file(text="2\n0.5\n0.25\n-3\n101\n198\n"), lambda: placed_by_arcgis(skew=0.5)):
        write()
        with rasterio.open("f.tif") as tiff:
            assert tuple(map(float, opened("f.tif").spatial_ref.GeoTransform.split())) == tiff.transform.to_gdal()


def test_in_an_archive():
    all_in_aux_xml()
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("f.tif")
        archive.write("f.tif.aux.xml")
    assert_as_gdal_reads_it(opened("a.zip"))


def test_an_update_notices_a_sidecar_that_comes_changes_or_goes():
    recipe = saved(write_tiff("f.tif", VALUES))

    def assert_updated(expected):
        updated = chunkbook.update(recipe)
        np.testing.assert_array_equal(updated.to_xarray().band_data, expected)
        assert updated.changes["changed"] == [os.path.abspath("f.tif")]

    for scale in (2, 3):
        write_aux("", band=f"<Scale>{scale}</Scale>")
        assert_updated(VALUES[0] * scale)
    assert chunkbook.update(recipe).changes["changed"] == []
    os.remove("f.tif.aux.xml")
    assert_updated(VALUES[0])


def test_a_sidecar_that_is_damaged_or_out_of_reach_is_refused(serve, tmp_path):
    world_file(text="2\n0\n0\n")
    assert "f.tfw, which may give its place, is damaged" in refusal("f.tif")
    all_in_aux_xml()
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: 500 if name.endswith(".xml") else None
    assert "f.tif.aux.xml could not be checked" in refusal(f"{server.url}/f.tif", storage_options={"retries": 0})
    Path("f.tif.aux.xml").write_bytes(Path("f.tif.aux.xml").read_bytes()[:-20])
    assert "f.tif.aux.xml, which may hold its scale, is damaged" in refusal("f.tif")


def test_a_server_that_refuses_what_it_lacks(serve, tmp_path):
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: None if name == "f.tif" else 403
    write_tiff("f.tif", VALUES, transform=None, crs=None)
    with pytest.warns(chunkbook.ChunkbookWarning, match="does not tell whether an .aux.xml or a world file"):
        np.testing.assert_array_equal(chunkbook.build(f"{server.url}/f.tif").to_xarray().band_data, VALUES[0])
