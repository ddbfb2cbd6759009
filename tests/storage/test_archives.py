"""Sources inside zip and tar files."""

import gzip
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
import xarray as xr
import zarr

import chunkbook

from support import readers
from support.exported import TARGETS, assert_gdal_equals, export, gdal_name, in_gdal, in_xarray
from support.helpers import day, opened, refusal, write

EXPECTED = xr.decode_cf(day(0, 1, 2))


def pack(name, steps=(0, 1, 2), compression=zipfile.ZIP_STORED, salt=0):
    files = [write(f"in/día {n}.nc", day(n, salt=salt)) for n in steps]
    Path("in/notes.txt").write_text("x" * salt)
    with zipfile.ZipFile(name, "w", compression) if name.endswith("zip") else tarfile.open(name, "w") as archive:
        for file in ["in/notes.txt", *files]:
            (archive.write if name.endswith("zip") else archive.add)(file)
            os.remove(file)
    return name


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_members_are_read_in_place(kind, serve, tmp_path):
    name, url = pack(f"a.{kind}"), serve(tmp_path).url
    for inputs in (name, f"{name}!/in/*.nc", f"*.{kind}!/*.nc", ".", f"{url}/{name}", f"{url}/{name}!/in/*.nc"):
        xr.testing.assert_equal(opened(inputs), EXPECTED)
    for inputs in (f"{name}!/in/día 1.nc", f"/vsi{kind}/{name}/in/día 1.nc"):
        xr.testing.assert_equal(opened(inputs), EXPECTED.isel(time=[1]))
    xr.testing.assert_equal(opened(name, exclude="*2.nc"), EXPECTED.isel(time=[0, 1]))


def test_archives_join_update_convert_and_export(serve, tmp_path):
    pack("a.zip", [0, 1])
    chunkbook.build("*.zip").save("a.recipe")
    pack("b.zip", [2])
    recipe = chunkbook.update("a.recipe")
    xr.testing.assert_equal(xr.open_dataset(f"{serve(tmp_path).url}/a.recipe", engine="chunkbook"), EXPECTED)
    recipe.convert("a.zarr")
    xr.testing.assert_equal(xr.open_zarr("a.zarr"), EXPECTED)
    reports = [export(recipe, f"out.{target}") for target in TARGETS]
    for report in reports[:3]:
        assert not report["reencoded_bytes"]
        xr.testing.assert_equal(in_xarray(report), EXPECTED)
    if readers.are_installed:
        assert_gdal_equals(in_gdal(gdal_name(reports[3]))[0], recipe)


def test_a_repacked_archive_is_followed_and_a_changed_member_is_caught():
    ours = chunkbook.build(pack("a.zip")).to_xarray(cache=False)
    pack("a.zip", [2, 1, 0])
    xr.testing.assert_equal(ours, EXPECTED)
    pack("a.zip", salt=1)
    with pytest.raises(chunkbook.SourceError, match="has changed"):
        ours.load()


def test_compressed_sources_are_refused_with_the_remedy():
    assert "compressed in its archive" in (message := refusal(pack("a.zip", compression=zipfile.ZIP_DEFLATED)))
    assert "zip -0" in message and "día 0.nc" in message
    Path("a.tar.gz").write_bytes(gzip.compress(Path(pack("a.tar")).read_bytes()))
    assert "unpacked first" in refusal("a.tar.gz")
    assert "no such file in the archive" in refusal("a.tar!/b.nc")
    Path("b.zip").write_bytes(Path("a.zip").read_bytes()[:-30])
    with pytest.raises(chunkbook.ChunkbookError, match=r"b\.zip: is damaged"):
        chunkbook.build("b.zip")


@pytest.mark.parametrize("damage", [lambda rest: b"", lambda rest: b"?" + rest[1:]], ids=["cut", "spoilt"])
def test_a_tar_that_breaks_off_between_members_is_refused(damage):
    data = Path(pack("a.tar")).read_bytes()
    with tarfile.open("a.tar") as archive:
        at = archive.getmembers()[-1].offset
    Path("a.tar").write_bytes(data[:at] + damage(data[at:]))
    with pytest.raises(chunkbook.SourceError, match="is damaged"):
        chunkbook.build("a.tar")


def test_hard_links_in_a_tar_are_members():
    os.link(write("a_20200101.nc", day(0).isel(time=0, drop=True)), "a_20200102.nc")
    with tarfile.open("a.tar", "w") as archive:
        archive.add("a_20200101.nc"), archive.add("a_20200102.nc")
    assert opened("a.tar").tas[:, 0, 0].values.tolist() == [-20, -20]


def test_an_archive_is_listed_anew_where_the_server_cannot_say_that_it_changed(serve, tmp_path):
    server = serve(tmp_path)
    server.sends_validators = False
    for order in ([0, 1, 2], [2, 1, 0]):
        pack("a.zip", order)
        xr.testing.assert_equal(opened(f"{server.url}/a.zip!/*0.nc"), EXPECTED.isel(time=[0]))


@pytest.mark.parametrize("version, consolidated", [(2, True), (3, False)])
def test_a_zarr_store_in_an_archive(version, consolidated, serve, tmp_path):
    options = {"zarr_format": version, "consolidated": consolidated}
    with zarr.storage.ZipStore("a.zarr.zip", mode="w") as store:
        EXPECTED.to_zarr(store, encoding={"tas": {"chunks": (1, 3, 6)}}, **options)
    EXPECTED.to_zarr("in/b.zarr", **options)
    for name in ("a.zarr.zip", os.path.basename(shutil.make_archive("b", "tar", "in"))):
        xr.testing.assert_equal(opened(name), EXPECTED)
        xr.testing.assert_equal(opened(f"{serve(tmp_path).url}/{name}"), EXPECTED)
    xr.testing.assert_equal(opened("b.tar!/b.zarr"), EXPECTED)
    xr.testing.assert_equal(in_xarray(chunkbook.build("a.zarr.zip").export("a.json", reencode=True)), EXPECTED)


def test_a_sidecar_that_cannot_be_read_is_not_taken_for_an_absent_one(serve, tmp_path):
    header = "ENVI\nsamples = 2\nlines = 2\nbands = 1\ndata type = 1\ninterleave = bsq\nbyte order = 0\n"
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("scene.img", bytes(range(4)))
        archive.writestr("scene.hdr", header)
    assert opened("a.zip!/scene.img").band_data.values.ravel().tolist() == [0, 1, 2, 3]
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("scene.img.aux.xml", "<PAMDataset><Scale>2</Scale></PAMDataset>", zipfile.ZIP_DEFLATED)
    assert "its sidecar scene.img.aux.xml could not be checked: it is compressed" in refusal("a.zip!/scene.img")

    Path("scene.img").write_bytes(bytes(range(4)))
    Path("scene.hdr").write_text(header)
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: 401 if name == "scene.hdr" else None
    with pytest.raises(chunkbook.ChunkbookError, match=r"scene\.img.* its sidecar scene\.hdr could not be checked"):
        chunkbook.build(f"{server.url}/scene.img")
