"""Exports read back through xarray, Icechunk, GDAL, R and pystac."""

import asyncio
import json
import os
import re
import shutil
import time
from pathlib import Path

import h5py
import icechunk
import numpy as np
import pyproj
import pystac
import pytest
import xarray as xr
from pystac.extensions.datacube import DatacubeExtension

import chunkbook

from support import readers
from support.exported import (
    TARGETS,
    assert_gdal_equals,
    assert_xarray_equals,
    export,
    gdal_name,
    in_gdal,
    in_r,
    in_xarray,
    is_turned,
)
from support.helpers import CORPUS, cli, day, needs_corpus, write, write_all
from support.stac import assert_valid_stac
from support.tiff_files import GRID, write_tiff

UTM = pyproj.CRS(32633)
DEFLATED = {"encoding": {"tas": {"zlib": True}}}


def assert_reads_back(recipe, stem="out"):
    reports = {target: export(recipe, f"{stem}.{target}") for target in TARGETS}
    for target in TARGETS[:3]:
        assert_xarray_equals(in_xarray(reports[target], recipe.to_datatree().groups), recipe)
    return reports


def assert_gdal_reads_back(recipe, reports):
    reports = [report for report in reports if "GDAL" in report["open"]]
    found = in_gdal(*map(gdal_name, reports))
    for report, seen in zip(reports, found, strict=True):
        assert_gdal_equals(seen, recipe.isel(lat=slice(None, None, -1)) if is_turned(report) else recipe)
    return found


def projected(crs, units="m", **axes):
    steps = [day(n, grid_mapping="crs", **axes).rename(lat="y", lon="x") for n in range(2)]
    for step in steps:
        step["crs"] = (), 0, {k: v for k, v in crs.to_cf().items() if k != "crs_wkt"}
        for name in "xy":
            step[name].attrs = {"units": units, "standard_name": f"projection_{name}_coordinate"}
    return chunkbook.build(write_all([step[["crs", "tas"]] for step in steps]))


def tiff_stack(bands=1, dtype="i2", **options):
    rng = np.random.default_rng(0)
    values = [rng.integers(1, 100, (bands, 40, 48)).astype(dtype) for _ in range(3)]
    return [write_tiff(f"ndvi_2020010{n + 1}.tif", image, **options) for n, image in enumerate(values)]


@needs_corpus
@readers.needs_readers
def test_real_oisst():
    recipe = chunkbook.build(CORPUS / "series" / "oisst")
    reports = assert_reads_back(recipe)
    assert not any(report["reencoded_bytes"] for report in reports.values())
    for seen in assert_gdal_reads_back(recipe, reports.values()):
        assert seen["sst"]["attrs"]["long_name"] == "Daily sea surface temperature" and seen["/"]["Conventions"]
    sst = recipe.to_xarray().sst
    names = [gdal_name(reports[target]) for target in ("parquet", "json", "vrt")]
    # Through a VRT, terra has the whole map inflated again for each row, so there it reads only a few.
    rows = dict(zip(names, [range(720), range(720), range(200, 208)], strict=True))
    for name, seen in zip(names, in_r(*[(name, "sst") for name in names], terra_rows=rows), strict=True):
        np.testing.assert_allclose(seen["stars"]["values"], sst.values.ravel(), rtol=1e-6)
        # terra also masks a value that equals the fill after scaling, and none here does.
        np.testing.assert_allclose(
            seen["terra"]["values"], sst.values[..., ::-1, :][..., rows[name], :].ravel(), rtol=1e-6
        )
        assert [date[:10] for date in seen["terra"]["times"]] == list(sst.time.dt.strftime("%Y-%m-%d").values)
        assert list(map(float, seen["stars"]["times"][1:])) == list(recipe.to_xarray(decode_times=False).time.values)
        assert pyproj.CRS(seen["terra"]["crs"]).is_geographic


@readers.needs_readers
def test_a_geotiff_stack_keeps_its_crs_and_times():
    options = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate", "nodata": 7}
    recipe = chunkbook.build(tiff_stack(**options, bands_have={"scales": [0.5]}))
    reports = assert_reads_back(recipe)
    for target in TARGETS[:3]:
        import rioxarray  # noqa: F401

        assert in_xarray(reports[target]).band_data.rio.crs == UTM
    for seen in assert_gdal_reads_back(recipe, reports.values()):
        assert pyproj.CRS(seen["band_data"]["crs"]) == UTM and seen["band_data"]["axes"] == [1, 2]
        assert seen["band_data"]["transform"] == list(GRID.to_gdal())
    for seen in in_r(*[(gdal_name(reports[target]), "band_data") for target in ("parquet", "json", "vrt")]):
        for reader in seen.values():
            np.testing.assert_array_equal(reader["values"][~np.isnan(reader["values"])][:9], first_values(recipe))
            assert pyproj.CRS(reader["crs"]) == UTM
        assert [date[:10] for date in seen["terra"]["times"]] == ["2020-01-01", "2020-01-02", "2020-01-03"]
        np.testing.assert_array_equal(seen["stars"]["values"], recipe.to_xarray().band_data.values.ravel())


def first_values(recipe):
    values = recipe.to_xarray().band_data.values
    return values[~np.isnan(values)][:9]


@readers.needs_readers
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3035", "EPSG:3413"])
def test_gdal_takes_x_for_x_whatever_the_order_of_the_crs(crs):
    recipe = chunkbook.build(tiff_stack(crs=crs))
    for seen in assert_gdal_reads_back(recipe, [export(recipe, name) for name in ("a.vrt", "a.json")]):
        assert seen["band_data"]["axes"] == ([1, 2] if crs == "EPSG:3413" else [2, 1])


@readers.needs_readers
def test_a_cf_grid_mapping_becomes_a_crs():
    recipe = projected(UTM)
    for seen in assert_gdal_reads_back(recipe, [export(recipe, name) for name in ("a.vrt", "a.parquet")]):
        assert pyproj.Transformer.from_crs(seen["tas"]["crs"], UTM).transform(5e5, 4e6) == pytest.approx((5e5, 4e6))


@pytest.mark.parametrize(
    "crs, units, metres, step",
    [
        (pyproj.CRS("+proj=lcc +lat_0=42 +lon_0=-100 +lat_1=25 +lat_2=60 +x_0=7000 +datum=WGS84"), "km", 1000, 100),
        (pyproj.CRS("+proj=geos +lon_0=-75 +h=35786023 +sweep=x +datum=WGS84"), "rad", 35786023, 0.01),
    ],
    ids=["kilometres", "scan-angles"],
)
def test_coordinates_that_are_not_in_metres(crs, units, metres, step):
    recipe = projected(crs, units, lon=np.arange(1.0, 7) * step, lat=np.arange(5.0, 0, -1) * step)
    with pytest.warns(chunkbook.ChunkbookWarning, match=f"misplace the pixels.* in {units}.*vrt"):
        item = stac_item(recipe)
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    assert item.bbox == pytest.approx(to_degrees.transform_bounds(*np.array([0.5, 0.5, 6.5, 5.5]) * step * metres))
    if readers.are_installed:
        (seen,) = in_gdal(gdal_name(recipe.export("a.vrt")))
        place = pyproj.Transformer.from_crs(seen["tas"]["crs"], 4326, always_xy=True).transform(step, 2 * step)
        assert place == pytest.approx(to_degrees.transform(step * metres, 2 * step * metres))


@readers.needs_readers
def test_the_lines_for_r_work_as_printed():
    recipe = projected(UTM)
    reports = [recipe.export(name) for name in ("my 'a'.vrt", "my a.parquet")]
    lines = [f"cat(sum(({report['open']['R stars']})[[1]]), '')" for report in reports]
    assert not any("R terra" in report["open"] for report in reports)
    rasters = [recipe.export(name, bands="tas") for name in ("my 'b'.vrt", "my b.vrt")]
    lines += [f"cat(sum(terra::values({report['open']['R terra']})), '')" for report in rasters]
    Path("open.R").write_text("\n".join(lines))
    sums = re.findall(r"\d{4}\.?\d*", readers.run("Rscript", "open.R"))
    assert list(map(float, sums)) == pytest.approx([recipe.to_xarray().tas.sum().item()] * 4)


TIFFS = {
    "pixel-interleaved": {"bands": 3, "compress": "zstd", "tiled": True, "blockxsize": 16, "blockysize": 16},
    "plain-pixels": {"bands": 3},
    "plain-planes": {"bands": 2, "interleave": "band", "endianness": "big"},
    "lzw-predictor": {"bands": 2, "compress": "lzw", "predictor": 2, "blockysize": 8},
    "float-predictor": {"dtype": "f4", "compress": "deflate", "predictor": 3, "blockysize": 8},
    "packbits": {"compress": "packbits", "blockysize": 8},
    "short-strip": {"compress": "lzma", "blockysize": 16},
    "jpeg": {"dtype": "u1", "compress": "jpeg", "blockysize": 16},
    "scale-per-band": {"bands": 2, "nodata": 7, "bands_have": {"scales": [0.5, 0.25]}},
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiffs(kind):
    recipe = chunkbook.build(tiff_stack(**TIFFS[kind]))
    reports = assert_reads_back(recipe)
    assert not reports["vrt"]["reencoded_bytes"]
    if readers.are_installed:
        assert_gdal_reads_back(recipe, reports.values())


@pytest.mark.parametrize("kind", ["lzw-predictor", "float-predictor", "packbits"])
def test_a_codec_that_only_gdal_lacks_is_a_warning(kind):
    recipe = chunkbook.build(tiff_stack(**TIFFS[kind]))
    with pytest.warns(chunkbook.ChunkbookWarning, match="GDAL and R cannot read band_data.*reencode=True"):
        report = recipe.export("a.parquet")
    assert "GDAL" not in report["open"] and not report["reencoded_bytes"]
    assert_xarray_equals(in_xarray(report), recipe)


@pytest.mark.parametrize("seed", range(12))
def test_random_selections(seed):
    """Windows, steps, flips and lists over files whose chunks, packing and presence vary."""
    rng = np.random.default_rng(seed)
    files, first = [], 0
    usual = {"zlib": True, "chunksizes": tuple(rng.integers(1, 4, 3))} if seed % 3 else {}
    for n in range(4):
        steps, encoding = rng.integers(3, 5), dict(usual)
        if rng.random() < 0.25:
            encoding |= [{"_FillValue": -1.0}, {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -9}][rng.integers(2)]
        dataset = day(*range(first, first + steps))
        dataset["count"] = (dataset.tas + n).astype("i2")
        dataset["tas"][0, 1, 1] = np.nan
        dataset = dataset.drop_vars("count") if rng.random() < 0.2 else dataset
        dataset = dataset.transpose("time", "lon", "lat") if rng.random() < 0.15 else dataset
        files.append(write(f"f{n}.nc", dataset, encoding={"tas": encoding}))
        first += steps
    choices = [slice(None), slice(None), slice(1, None), slice(None, None, -1), slice(0, 4, 2), 2, [3, 0, 1]]
    recipe = chunkbook.build(files).isel({dim: choices[rng.integers(7)] for dim in ("time", "lat", "lon")})
    reports = assert_reads_back(recipe)
    if readers.are_installed:
        assert_gdal_reads_back(recipe, reports.values())


@readers.needs_readers
def test_steps_through_a_tiff_vrt_are_warned_of_and_mended():
    recipe = chunkbook.build(tiff_stack())
    with pytest.warns(chunkbook.ChunkbookWarning, match="wrong values for a step"):
        recipe.export("a.vrt")
    assert not recipe.export("b.vrt", reencode=True)["reencoded_bytes"]
    array = "gdal.OpenEx('b.vrt', gdal.OF_MULTIDIM_RASTER).GetRootGroup().OpenMDArray('band_data')"
    seen = readers.run("python", "-c", f"from osgeo import gdal; print({array}[:, ::3, 5].ReadAsArray().tolist())")
    np.testing.assert_array_equal(json.loads(seen), recipe.to_xarray().band_data[:, ::3, 5])


def test_a_refusal_names_the_files_the_reason_and_what_fits():
    files = write_all([day(n) for n in range(4)], **DEFLATED)
    write("f2.nc", day(2), encoding={"tas": {"zlib": True, "chunksizes": (1, 2, 3)}})
    chunkbook.build(files).save("a.recipe")
    before = set(os.listdir())
    for target in TARGETS[:3]:
        result = cli("export", "a.recipe", f"a.{target}")
        assert result.returncode == 1 and "f1.nc" not in result.stderr
        for words in ("'tas' in 1 of 4", "f2.nc  it is in chunks of (1, 2, 3)", "--reencode", "as it is: .vrt."):
            assert words in result.stderr
    assert set(os.listdir()) == before


@pytest.mark.parametrize("target", TARGETS[:3])
def test_only_the_misfit_is_stored_anew(target):
    files = write_all([day(n) for n in range(4)], **DEFLATED)
    write("f2.nc", day(2), encoding={"tas": {"zlib": True, "_FillValue": -1.0}})
    recipe = chunkbook.build(files)
    report = recipe.export(f"a.{target}", reencode=True)
    assert report["references"] == 3 and 0 < report["reencoded_bytes"]["tas"] < 150
    assert f"{report['reencoded_bytes']['tas']} bytes" in str(report)
    side = {"json": "a.json.chunks", "parquet": "a.parquet/.reencoded.chunks"}.get(target)
    assert not side or os.path.getsize(side) == report["reencoded_bytes"]["tas"]
    expected = recipe.to_xarray().load()
    os.remove("f2.nc")
    xr.testing.assert_equal(in_xarray(report), expected)


@pytest.mark.parametrize("encoding", [{}, {"dtype": "i2", "scale_factor": 0.5}], ids=["floats", "packed"])
def test_a_value_that_is_another_files_fill_survives(encoding):
    steps = [day(n) for n in range(3)]
    steps[1].tas[0, 0, :2] = [-9 * encoding.get("scale_factor", 1), np.nan]
    fills = -9, -8, -9
    files = [write(f"{n}.nc", s, encoding={"tas": {**encoding, "_FillValue": fills[n]}}) for n, s in enumerate(steps)]
    assert_reads_back(chunkbook.build(files))


def test_unusual_types_and_storage():
    with h5py.File("odd.h5", "w") as file:
        file["text"] = np.array([b"ab", b"cde"])
        file["wave"] = np.array([1 + 2j, 3j], "c8")
        file["big"] = np.array([2**62 + 1, -5], ">i8")
        file["one"] = np.float32(2.5)
        file["unsigned"] = np.array([-1, 3, -2], "i1")
        file["unsigned"].attrs.update(_Unsigned="true", _FillValue=np.int8(-2))
        file["marked"] = np.array([1, 2], "f4")
        file["marked"].attrs.update(missing_value=np.float32(2), limit=np.inf)
        file.create_dataset("sparse", (6,), "i2", chunks=(2,), fillvalue=7, compression="gzip")[:2] = 1
        file.create_dataset("never", (3, 2), "f4", fillvalue=1.5)
        file.create_dataset("summed", data=np.arange(8.0), compression="gzip", shuffle=True, fletcher32=True)
        file.create_dataset("lzf", data=np.zeros(80), compression="lzf")
        skipping = file.create_dataset("skipping", data=np.arange(4, dtype="u1"), chunks=(2,), compression="gzip")
        skipping.id.write_direct_chunk((2,), b"\x08\x09", filter_mask=1)
    recipe = chunkbook.build("odd.h5")
    reports = assert_reads_back(recipe)
    assert set(reports["json"]["reencoded_bytes"]) == {"text", "lzf", "skipping"}
    if readers.are_installed:
        assert_gdal_reads_back(recipe, reports.values())
    with pytest.raises(chunkbook.ExportError, match="skipped a filter"):
        recipe.drop_vars(["text", "lzf"]).export("b.parquet")


def test_compounds_are_refused_and_can_be_dropped():
    with h5py.File("a.h5", "w") as file:
        file["pairs"], file["plain"] = np.zeros(2, "i4,f4"), np.arange(3)
    chunkbook.build("a.h5").save("a.recipe")
    with pytest.raises(chunkbook.ExportError, match=re.escape("recipe.drop_vars(['pairs'])")):
        chunkbook.load("a.recipe").export("a.json")
    assert "--drop pairs" in cli("export", "a.recipe", "a.json").stderr
    assert cli("export", "a.recipe", "a.json", "--drop", "pairs").returncode == 0


def test_contiguous_data_is_cut_into_useful_chunks():
    values = np.random.default_rng(0).random((6, 500, 700)).astype("f4")
    recipe = chunkbook.build(write("a.nc", xr.Dataset({"v": (("t", "y", "x"), values)}), format="NETCDF3_64BIT"))
    theirs = in_xarray(recipe.export("a.parquet"))
    assert theirs.v.encoding["chunks"] == (2, 500, 700)
    np.testing.assert_array_equal(theirs.v, values)


def test_short_records_are_copied():
    values = np.arange(3000, dtype="i2")
    dataset = xr.Dataset({"a": ("n", values), "b": ("n", np.where(values % 7, values / 2, np.nan))})
    recipe = chunkbook.build(write("a.nc", dataset, format="NETCDF3_CLASSIC", unlimited_dims=["n"]))
    for target in TARGETS[:3]:
        theirs = in_xarray(report := recipe.export(f"a.{target}"))
        assert theirs.a.encoding["chunks"] == (3000,) and not report["reencoded_bytes"]
        xr.testing.assert_equal(theirs, dataset)


@pytest.mark.parametrize("chunks", [None, (1, 3)])
def test_soft_links_reach_gdal_through_kerchunk(chunks):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("real", data=np.arange(6).reshape(2, 3), chunks=chunks)
        file["link"], file["other"] = h5py.SoftLink("/real"), np.ones((2, 3))
        file["note"] = np.array(b"short", "S32000")
    recipe = chunkbook.build("a.h5")
    with pytest.raises(chunkbook.ExportError, match=r"refer to 'link', 'real' in(.|\n)*soft link"):
        recipe.export("a.vrt")
    reports = assert_reads_back(recipe)
    assert "link" not in reports["vrt"]["reencoded_bytes"]
    if readers.are_installed:
        assert_gdal_reads_back(recipe, reports.values())


def test_a_complex_fill_value():
    with h5py.File("a.h5", "w") as file:
        file["wave"] = np.array([1 + 2j, -9, -9 + 1j], "c8")
        file["wave"].attrs["_FillValue"] = np.complex64(-9)
    reports = assert_reads_back(chunkbook.build("a.h5"))
    np.testing.assert_array_equal(in_xarray(reports["json"]).wave, [1 + 2j, np.nan, -9 + 1j])
    if readers.are_installed:
        (seen,) = in_gdal(gdal_name(reports["parquet"]))
        np.testing.assert_array_equal(seen["wave"]["values"], [1 + 2j, -9, -9 + 1j])


@pytest.mark.parametrize("folder", ["my data", "día", "a%41#b"])
def test_folders_whose_urls_have_escapes(folder):
    assert_reads_back(chunkbook.build([write(f"{folder}/f {n}+%42.nc", day(n)) for n in range(2)]))


@pytest.mark.parametrize("target", TARGETS)
def test_sources_and_exports_on_s3(bucket, monkeypatch, target):
    pytest.importorskip("s3fs")
    for name in write_all([day(n) for n in range(3)]):
        bucket.store.put(f"my data/é+%41{name}", Path(name).read_bytes())
    recipe = chunkbook.build(f"{bucket.url}/my data/*.nc", storage_options=bucket.options)
    output = f"{bucket.url}/out put/a.{target}"
    recipe.isel(time=slice(2)).export(output, storage_options=bucket.options)
    report = recipe.export(output, storage_options=bucket.options, overwrite=target != "icechunk")
    assert bucket.options["secret_access_key"] not in str(report)
    keys = {f"AWS_{key.upper()}": value for key, value in bucket.options.items() if key != "endpoint"}
    for key, value in keys.items():
        monkeypatch.setenv(key, value)
    if "xarray" in report["open"]:
        xr.testing.assert_equal(in_xarray(report), xr.decode_cf(day(0, 1, 2)))
    if "GDAL" in report["open"] and readers.are_installed:
        settings = dict(word.split("=") for word in report["open"]["GDAL"].partition(" gdal ")[0].split())
        monkeypatch.setattr(readers, "ENVIRONMENT", readers.ENVIRONMENT | keys | settings)
        np.testing.assert_array_equal(in_gdal(gdal_name(report))[0]["tas"]["values"], day(0, 1, 2).tas)


def test_icechunk_keeps_a_buckets_region_and_who_pays(serve, tmp_path):
    def only_in_its_region(request, name, nth):
        is_right = "/eu-west-1/" in request.headers.get("Authorization", "")
        return None if is_right else (301, {"x-amz-bucket-region": "eu-west-1"})

    write("bucket/f.nc", day(0))
    server = serve(tmp_path)
    server.fault = only_in_its_region
    options = {"endpoint": server.url, "access_key_id": "a", "secret_access_key": "b", "requester_pays": True}
    chunkbook.build("s3://bucket/f.nc", storage_options=options).export("a.icechunk")
    config = icechunk.Repository.fetch_config(icechunk.local_filesystem_storage("a.icechunk"))
    (container,) = config.virtual_chunk_containers.values()
    assert (container.store[0].region, container.store[0].requester_pays) == ("eu-west-1", True)


def test_icechunk_is_written_from_a_running_event_loop():
    """As in a notebook."""

    async def cell():
        return chunkbook.build(write_all([day(0)])).export("a.icechunk")

    xr.testing.assert_equal(in_xarray(asyncio.run(cell())), xr.decode_cf(day(0)))


def test_a_remote_export_of_local_files_is_warned_of(bucket):
    with pytest.warns(chunkbook.ChunkbookWarning, match="files on this computer.*rewrite="):
        chunkbook.build(write_all([day(0)])).export(f"{bucket.url}/a.json", storage_options=bucket.options)


def test_many_references_span_several_records():
    values = np.arange(150_001, dtype="i4").reshape(-1, 1)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(1, 1))
    theirs = in_xarray(chunkbook.build("a.h5").export("a.parquet"))
    picks = [0, 9_999, 10_000, 131_071, 131_072, 150_000]
    assert len(os.listdir("a.parquet/v")) == 16
    np.testing.assert_array_equal(theirs.v[picks], values[picks])


@pytest.mark.parametrize("reencode", [False, True])
def test_a_local_index_is_published_with_its_sources(serve, tmp_path, reencode):
    os.makedirs("site/my data")
    for n in range(3):
        write(f"site/my data/día {n}.nc", day(n), **({} if reencode and n == 1 else DEFLATED))
    recipe, url = chunkbook.build("site/my data"), serve(tmp_path / "public").url
    expected = recipe.to_xarray().load()
    for target in ("parquet", "json", "vrt"):
        recipe.export(f"site/a.{target}", rewrite={"site": url}, reencode=reencode)
    shutil.move("site", "public")
    for target in ("parquet", "json"):
        xr.testing.assert_equal(xr.open_dataset(f"{url}/a.{target}", engine="kerchunk"), expected)
    if readers.are_installed:
        names = [f'ZARR:"/vsicurl/{url}/a.parquet"', f'ZARR:"/vsicurl/{url}/a.json"', f"/vsicurl/{url}/a.vrt"]
        for seen in in_gdal(*names):
            np.testing.assert_array_equal(seen["tas"]["values"], expected.tas)
        for seen in in_r(*[(name, "tas") for name in names]):
            np.testing.assert_array_equal(seen["stars"]["values"], expected.tas.values.ravel())
            np.testing.assert_array_equal(seen["terra"]["values"], expected.tas.values[:, ::-1].ravel())


def test_local_and_remote_sources_are_not_mixed(serve, tmp_path):
    files = write_all([day(n) for n in range(3)])
    recipe = chunkbook.build([files[0], *[f"{serve(tmp_path).url}/{name}" for name in files[1:]]])
    with pytest.raises(chunkbook.ExportError, match=r"f0.nc .* cannot mix"):
        recipe.export("a.parquet")
    assert_xarray_equals(in_xarray(recipe.export("a.parquet", reencode=True)), recipe)


def test_icechunk_gains_a_commit_and_notices_changes():
    write_all([day(0), day(1)])
    chunkbook.build("*.nc").save("a.recipe")
    assert "icechunk.Repository.open" in cli("export", "a.recipe", "a.icechunk").stderr
    write("f2.nc", day(2))
    report = chunkbook.update("a.recipe").export("a.icechunk")
    repository = icechunk.Repository.open(icechunk.local_filesystem_storage("a.icechunk"))
    assert len(list(repository.ancestry(branch="main"))) == 3
    xr.testing.assert_equal(in_xarray(report), xr.decode_cf(day(0, 1, 2)))
    os.utime("f1.nc", (time.time() + 5,) * 2)
    with pytest.raises(icechunk.IcechunkError, match="checksum"):
        in_xarray(report).load()
    xr.testing.assert_equal(in_xarray(chunkbook.load("a.recipe").export("a.icechunk")), xr.decode_cf(day(0, 1, 2)))


@pytest.mark.parametrize("remote", [False, True], ids=["disk", "http"])
def test_a_stale_recipe_is_not_exported(remote, serve, tmp_path):
    recipe = chunkbook.build([f"{serve(tmp_path).url}/" * remote + name for name in write_all([day(0), day(1)])])
    write("f1.nc", day(1, 2))
    with pytest.raises(chunkbook.SourceChanged, match=r"f1.nc: has changed"):
        recipe.export("a.json")
    os.remove("f0.nc")
    with pytest.raises(chunkbook.SourceNotFound, match=r"f0.nc"):
        recipe.export("a.json")


def test_nothing_is_replaced_unasked():
    files = write_all([day(0), day(1)])
    os.mkdir("mine.parquet")
    Path("mine.parquet/notes").write_text("")
    for name in ("a.parquet", "a.json", "a.vrt"):
        assert cli("build", *files, "-o", name).returncode == 0
        assert "--overwrite" in cli("build", *files, "-o", name).stderr
        chunkbook.build(files).export(name, overwrite=True)
    for output, options in (("mine.parquet", {}), ("f0.nc", {"format": "json"}), ("f1.nc", {"format": "icechunk"})):
        with pytest.raises(chunkbook.UsageError):
            chunkbook.build(files).export(output, overwrite=True, **options)
    assert sorted(os.listdir()) == ["a.json", "a.parquet", "a.vrt", "f0.nc", "f1.nc", "mine.parquet"]


@readers.needs_readers
def test_markup_stays_text_in_a_vrt():
    markup = '</Value><Array name="x">&amp; ]]> "q"'
    dataset = day(0, name='a<b&"c', note=markup + "\x1b").assign_attrs({"t<itle>": markup})
    (seen,) = in_gdal(gdal_name(chunkbook.build(write("a&<b>.nc", dataset)).export("a.vrt")))
    assert seen["/"]["t<itle>"] == markup and seen['a<b&"c']["attrs"]["note"] == markup + "\ufffd"
    np.testing.assert_array_equal(seen['a<b&"c']["values"], dataset['a<b&"c'])


@readers.needs_readers
def test_a_vrt_keeps_leading_spaces():
    labels = [" a ", "", "\tb"]
    recipe = chunkbook.build(write("a.nc", xr.Dataset({"v": ("s", [1, 2, 3], {"note": "  x"})}, {"s": labels})))
    (seen,) = in_gdal(gdal_name(recipe.export("a.vrt")))
    assert seen["s"]["values"].tolist() == labels and seen["v"]["attrs"]["note"] == "  x"


def test_a_fill_value_that_gdal_rounds_is_warned_of():
    file = write("a.nc", xr.Dataset({"v": ("n", [1, 2])}), encoding={"v": {"_FillValue": 2 - 2**63}})
    with pytest.warns(chunkbook.ChunkbookWarning, match=f"may not mask {2 - 2**63} in v"):
        chunkbook.build(file).export("a.vrt")


def test_a_stac_item_for_a_store_that_is_not_there():
    with pytest.warns(chunkbook.ChunkbookWarning, match="later.zarr, which does not exist"):
        chunkbook.build(write_all([day(0)])).export("a.stac.json", store="later.zarr")


def stac_item(recipe, **options):
    recipe.export("a.stac.json", **options)
    assert_valid_stac("a.stac.json", "a.collection.json")
    return pystac.Item.from_file("a.stac.json")


def test_a_stac_item_points_to_a_store():
    recipe = chunkbook.build(tiff_stack())
    item = stac_item(recipe)
    assert_xarray_equals(xr.open_dataset(item.assets["data"].get_absolute_href(), engine="kerchunk"), recipe)
    assert (item.common_metadata.start_datetime.day, item.common_metadata.end_datetime.day) == (1, 3)
    corners = GRID.c, GRID.f + 40 * GRID.e, GRID.c + 48 * GRID.a, GRID.f
    assert item.bbox == pytest.approx(pyproj.Transformer.from_crs(UTM, 4326, always_xy=True).transform_bounds(*corners))
    cube = DatacubeExtension.ext(item)
    assert cube.dimensions["x"].reference_system == 32633 and cube.dimensions["x"].step == GRID.a
    assert cube.dimensions["time"].extent == ["2020-01-01T00:00:00Z", "2020-01-03T00:00:00Z"]
    assert cube.variables["band_data"].dimensions == ["time", "y", "x"]


def test_a_stac_item_does_not_point_to_a_stale_store():
    files = write_all([day(n) for n in range(3)])
    chunkbook.build(files[:2]).export("a.stac.json")
    with pytest.raises(chunkbook.UsageError, match=r"a.parquet: .* other data"):
        chunkbook.build(files).export("a.stac.json", overwrite=True)
    chunkbook.build(files).export("a.parquet", overwrite=True)
    assert stac_item(chunkbook.build(files), overwrite=True).common_metadata.end_datetime.day == 3


@pytest.mark.parametrize(
    "lon, west, east", [(np.arange(5, 360, 10), -180, 180), ([170, 180, 190], 165, -165), ([-10, 0, 10], -15, 15)]
)
def test_stac_footprints(lon, west, east):
    item = stac_item(
        chunkbook.build(write("a.nc", day(0, lon=np.array(lon, float)))), store="https://example.org/a.zarr"
    )
    assert item.bbox == [west, -25, east, 25] and item.datetime.year == 2020
    assert item.geometry["type"] == ("Polygon" if west < east else "MultiPolygon")
    assert item.assets["data"].href == "https://example.org/a.zarr" and not os.path.exists("a.parquet")
