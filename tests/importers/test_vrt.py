import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr

import chunkbook

from support.helpers import CORPUS, day, needs_corpus, opened, refusal, saved, write
from support.readers import needs_readers, run

PACKED = {"dtype": "i2", "scale_factor": np.float32(0.1), "_FillValue": -999, "zlib": True, "chunksizes": (1, 2, 4)}
CUBE = np.arange(4 * 5 * 6, dtype="i2").reshape(4, 5, 6)


def as_files(files):
    return xr.concat(map(xr.load_dataset, files), "time", data_vars="minimal", coords="minimal", compat="override")


def mosaic(files, *options):
    run("gdal", "mdim", "mosaic", *files, "m.vrt", *options)
    return "m.vrt"


def vrt(shape, *contents, dtype="Int16", name="a.vrt"):
    dims = "".join(f'<Dimension name="d{n}" size="{size}"/>' for n, size in enumerate(shape))
    refs = "".join(f'<DimensionRef ref="d{n}"/>' for n in range(len(shape)))
    array = f'<Array name="v"><DataType>{dtype}</DataType>{refs}{"".join(contents)}</Array>'
    Path(name).write_text(f'<VRTDataset><Group name="/">{dims}{array}</Group></VRTDataset>')
    return name


def source(rest="", file="cube.nc", array="<SourceArray>/c</SourceArray>"):
    return f'<Source><SourceFilename relativeToVRT="1">{file}</SourceFilename>{array}{rest}</Source>'


def view(cells, rest=""):
    return source(f"<SourceView>{cells}</SourceView>{rest}")


def cube(name="cube.nc", attrs=None, **encoding):
    return write(name, xr.Dataset({"c": (("t", "y", "x"), CUBE, attrs)}), encoding={"c": encoding})


def by_gdal(name):
    return np.array(json.loads(run("gdalmdiminfo", "-detailed", "-array", "v", name))["values"])


@needs_readers
def test_a_mosaic_gets_back_what_gdal_dropped():
    files = []
    for n in (0, 1, 5):
        one = day(n, grid_mapping="crs", lat=np.linspace(-20, 20.1, 5, dtype="f4")).assign_coords(height=2.0)
        one["crs"] = (), 0, {"grid_mapping_name": "latitude_longitude"}
        one["time_bnds"], one.time.attrs["bounds"] = (("time", "nv"), [[n, n + 1.0]]), "time_bnds"
        files.append(write(f"f{n}.nc", one.assign_attrs(title="t"), encoding={"tas": PACKED}))
    recipe = saved(mosaic(files, "--array", "tas"))
    xr.testing.assert_identical(xr.open_dataset(recipe), as_files(files))
    dataset = chunkbook.load(recipe)._dataset
    assert {(layout.array, layout.axes) for layout in dataset.variables["/tas"].layouts} == {("/tas", (0, 1, 2))}
    assert [source.kind for source in dataset.sources] == ["hdf5"] * 3


@needs_readers
def test_each_file_of_a_mosaic_keeps_its_scale():
    scales = [{**PACKED, "scale_factor": 0.1 * (n + 1)} for n in range(3)]
    files = [write(f"f{n}.nc", day(n).where(day(n).lat > -20), encoding={"tas": s}) for n, s in enumerate(scales)]
    xr.testing.assert_equal(opened(mosaic(files)), as_files(files))


@needs_readers
def test_each_file_of_a_mosaic_keeps_its_epoch():
    days = [day(0, salt=n) for n in range(3)]
    for n, one in enumerate(days):
        one.time.attrs["units"] = f"days since 2020-01-0{n + 1}"
    files = [write(f"f{n}.nc", one) for n, one in enumerate(days)]
    xr.testing.assert_equal(opened(mosaic(files)), as_files(files))


@needs_readers
def test_a_mosaic_of_other_units_is_refused():
    files = [write("f0.nc", day(0)), write("f1.nc", day(1)), write("f2.nc", day(2, units="degC"))]
    assert "f2.nc  units = 'degC'" in refusal(mosaic(files))


@needs_readers
def test_a_mosaic_of_tiles():
    whole = day(0, 1)
    files = [write(f"f{n}.nc", whole.isel(lon=slice(3 * n, 3 * n + 3))) for n in range(2)]
    xr.testing.assert_identical(opened(mosaic(files)), xr.decode_cf(whole))


@needs_readers
def test_a_translated_file():
    file = write("a.nc", day(0, 1).assign(name=("time", ["a", "bb"])), encoding={"tas": PACKED})
    run("gdalmdimtranslate", "-of", "VRT", file, "a.vrt")
    xr.testing.assert_identical(opened("a.vrt"), xr.load_dataset(file))


@needs_readers
@pytest.mark.parametrize("encoding", [{}, {"chunksizes": (3, 2, 4), "zlib": True}], ids=["plain", "chunked"])
@pytest.mark.parametrize(
    ("shape", "contents"),
    [
        ((6, 3), [source("<SourceTranspose>2,1,0</SourceTranspose><SourceView>[::-1,1:4,0]</SourceView>")]),
        ((1, 4, 3), [source("<SourceView>[newaxis,...,-1][:,:,4:1:-1]</SourceView>")]),
        ((5, 1, 4, 6), [source("<SourceTranspose>1,-1,0,2</SourceTranspose>")]),
        ((3, 3, 3), [source('<SourceSlab offset="1,0,1" count="2,3,2" step="2,2,3"/><DestSlab offset="1,0,1"/>')]),
        ((4, 3, 6), [source('<SourceSlab offset="1,0,0" step="1,2,1"/>')]),
        ((4, 7, 6), [source(), source('<SourceView>[::-1]</SourceView><DestSlab offset="1,3,2"/>')]),
        ((5, 6), [view("[1]"), view("[:2,2]", '<DestSlab offset="2,0"/>')]),
        ((5, 6), ["<ConstantValue>7</ConstantValue>", view("[1,:2]")]),
        ((2, 6), [view("[1,:2]"), '<InlineValues offset="1,1" count="1,2">8 9</InlineValues>']),
        ((), [source("<SourceView>[1,2,3]</SourceView>")]),
    ],
)  # fmt: skip
def test_views_and_slabs_as_gdal_reads_them(shape, contents, encoding):
    cube(**encoding)
    name = vrt(shape, "<NoDataValue>-1</NoDataValue>", *contents, dtype="Int32")
    ours = xr.open_dataset(saved(name), decode_cf=False).v
    assert ours.dtype == "i4"
    np.testing.assert_array_equal(ours, by_gdal(name))


def test_constants_in_a_vast_array():
    cube()
    name = vrt((10**9, 5, 6), "<ConstantValue>7</ConstantValue>", source('<DestSlab offset="2,0,0"/>'))
    assert opened(name).v[[0, 3, -1], 0, 0].values.tolist() == [7, CUBE[1, 0, 0], 7]


def test_an_array_that_no_recipe_could_hold_is_refused():
    assert "past the limits on size" in refusal(vrt((10**12, 10**3, 6), "<ConstantValue>7</ConstantValue>"))


def test_bands_of_tiffs():
    grid = {"width": 6, "height": 5, "crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 9, 0, -1, 9)}
    for name, bands in (("many.tif", CUBE), ("one.tif", CUBE[:1])):
        with rasterio.open(name, "w", count=len(bands), dtype="int16", compress="lzw", **grid) as file:
            file.write(bands)
    step = "<SourceView>[newaxis,...]</SourceView>"
    bands = [
        source(f'{step}<DestSlab offset="{n},0,0"/>', name, f"<SourceBand>{band}</SourceBand>")
        for n, (name, band) in enumerate([("many.tif", 3), ("one.tif", 1), ("many.tif", 2)])
    ]
    ours = opened(vrt((3, 5, 6), "<SRS>EPSG:32633</SRS><Scale>2</Scale><Unit>m</Unit>", *bands))
    np.testing.assert_array_equal(ours.v, CUBE[[2, 0, 1]] * 2)
    assert rasterio.CRS.from_wkt(ours[ours.v.grid_mapping].crs_wkt).to_epsg() == 32633 and ours.v.units == "m"


def test_sources_that_are_stores_or_vrts_or_urls(serve, tmp_path):
    xr.load_dataset(cube()).to_zarr("c.zarr", zarr_format=2)
    vrt(CUBE.shape, source(file='ZARR:"c.zarr"'), name="inner.vrt")
    url = serve(tmp_path).url
    inner = source("<SourceView>[2:]</SourceView>", "inner.vrt", "<SourceArray>v</SourceArray>")
    vrt((6, 5, 6), inner, source('<DestSlab offset="2,0,0"/>', f"/vsicurl/{url}/cube.nc"))
    for name in ("a.vrt", f"{url}/a.vrt"):
        np.testing.assert_array_equal(opened(name).v, CUBE[[2, 3, 0, 1, 2, 3]])
    vrt(CUBE.shape, source(file=tmp_path / "cube.nc"))
    assert "may not name the local file" in refusal(f"{url}/a.vrt")


@pytest.mark.parametrize(
    ("contents", "dtype", "said"),
    [
        (source(), "Byte", "cube.nc: for 'v', converting int16 to the DataType uint8"),
        (source(file="gone.nc"), "Int16", "gone.nc: no such file"),
        (source(file="/vsizip/a.zip/a.nc"), "Int16", "'/vsizip/a.zip/a.nc' is not supported"),
        (source(file="a.vrt"), "Int16", "in a circle"),
        (source(array="<SourceBand>1</SourceBand>"), "Int16", "are not y and x, so GDAL may turn it over"),
        (source(file="NETCDF:cube.nc:c"), "Int16", "needs a SourceBand"),
        (source(file="vrt://cube.nc?scale=0,1"), "Int16", "only sd_name is supported"),
        (source(array="<SourceArray>x</SourceArray>"), "Int16", "no array 'x'"),
        (source("<SourceView>['field']</SourceView>"), "Int16", "the view \"['field']\" is not supported"),
        (source('<SourceSlab offset="2,0,0" count="3,5,6"/>'), "Int16", "outside the array"),
        (source("<Resample/>"), "Int16", "<Resample> in <Source> is not supported"),
        (source() + "<SRS>http://127.0.0.1:1/crs</SRS>", "Int16", "give WKT or an EPSG code"),
        (source() + source(file="scaled.nc") + "<Scale>7</Scale>", "Int16", "scaled.nc: for 'v', the VRT's Scale"),
        ("<Source>", "Int16", "XML cannot be parsed"),
    ],
)
def test_what_a_recipe_cannot_hold_is_refused_by_name(contents, dtype, said):
    cube(), cube("scaled.nc", {"scale_factor": 2.0})
    assert said in refusal(vrt(CUBE.shape, contents, dtype=dtype))


@needs_corpus
def test_a_public_vrt_names_its_absent_source():
    assert "byte.nc: no such file" in refusal(CORPUS / "references" / "multidim.vrt")
