"""No output replaces, clears or lands in what is read."""

import os
import shutil
from pathlib import Path

import pytest
import xarray as xr

import chunkbook
from chunkbook.storage import access
from chunkbook.storage.write.guard import check_not_read

from support.helpers import cli, day, write, write_all


@pytest.fixture
def tree():
    for name in ("data/a.nc", "in.zarr/zarr.json", "in.zarr/v/c/0", "refs/.zmetadata", "repo/snapshots/1", "a.zip"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    os.mkdir("repo/transactions")
    os.symlink("data/a.nc", "soft.nc")
    os.link("data/a.nc", "hard.nc")
    os.symlink("in.zarr", "alias")
    os.symlink("../in.zarr/v/c/0", "data/chunk")
    os.symlink("../data", "in.zarr/way_out")
    os.symlink("circle", "circle")


@pytest.mark.parametrize(
    "output, read, words",
    [
        ("data/a.nc", "data/a.nc", "is one of the inputs"),
        ("data/a.nc", "soft.nc", r"is one of the inputs \(soft.nc\)"),
        ("soft.nc", "data/a.nc", "is one of the inputs"),
        ("hard.nc", "data/a.nc", "is one of the inputs"),
        ("data/a.nc", "file://{here}/data/../data/a.nc", "is one of the inputs"),
        ("a.zip", "a.zip!/2020/a.nc", "is one of the inputs"),
        ("a.zip", "/vsizip/{here}/a.zip/a.nc", "is one of the inputs"),
        ("in.zarr/", "alias", "is one of the inputs"),
        ("data", "data/a.nc", "holds some of the inputs, such as data/a.nc"),
        ("in.zarr", "alias/v/c/0", "holds"),
        ("in.zarr", "data/chunk", "holds"),
        ("in.zarr", "in.zarr/way_out/a.nc", "holds"),
        ("in.zarr/new.zarr", "in.zarr", "lies inside in.zarr"),
        ("alias/v/new.recipe", "in.zarr/v/c/0", "lies inside in.zarr"),
        ("in.zarr/new.json", "in.zarr/zarr.json", "lies inside"),
        ("refs/new.json", "refs", "lies inside refs"),
        ("repo/new.json", "repo", "lies inside repo"),
    ],
)
def test_refused_on_disk(tree, output, read, words):
    with pytest.raises(chunkbook.UsageError, match=words):
        check_not_read(output, ["https://host/a.nc", "circle", read.format(here=os.getcwd())])


@pytest.mark.parametrize(
    "output, read",
    [
        ("data/new.recipe", "data"),
        ("data/new.zarr", "data/a.nc"),
        ("in.zarr", "in.zarr.old/v"),
        ("in.zarr", "in.zarr/../data/a.nc"),
        ("in.zarr", "."),
        ("in.zarr/new.json", "data/a.nc"),
    ],
)
def test_allowed_on_disk(tree, output, read):
    check_not_read(output, [read])


@pytest.mark.parametrize(
    "output, read",
    [
        ("s3://b/o.zarr", "s3://b/o.zarr/"),
        ("s3://b/o.zarr", "s3a://b/o.zarr/v/c/0"),
        ("S3://b/o.zarr/", "/vsis3/b/o.zarr"),
        ("s3://b/my o.zarr", "s3://b/x/../my%20o.zarr//v/0"),
        ("gs://b/o.zarr/part.zarr", "gcs://b/o.zarr/v/c/0"),
        ("s3://b/store/a.json", "s3://b/store/zarr.json"),
        ("az://b/a.zip", "az://b/a.zip!/a.nc"),
    ],
)
def test_refused_in_a_bucket(output, read):
    with pytest.raises(chunkbook.UsageError):
        check_not_read(output, [read])


def test_allowed_in_a_bucket():
    check_not_read("s3://b/data/o.zarr", ["s3://b/data/", "s3://b/data/o.zarr2/v", "s3://bb/data/o.zarr", "/b/data"])
    check_not_read("s3://b/o.zarr", ["gs://b/o.zarr", "https://host/a/b/o.zarr"])


def test_the_web_address_of_an_object(bucket):
    key = bucket.url.removeprefix("s3://bucket/")
    addresses = [f"{bucket.options['endpoint']}/bucket/{key}/o.zarr", f"https://bucket.host/{key}/o.zarr/v/0"]
    with access.adding(bucket.options):
        check_not_read(f"{bucket.url}/o.zarr", addresses)  # they are another server's, as they are not here
        bucket.store.put("o.zarr/v/0", b"data")
        for address in addresses:
            with pytest.raises(chunkbook.UsageError):
                check_not_read(f"{bucket.url}/o.zarr", [address])


def test_a_store_in_a_bucket_is_not_converted_onto_itself(bucket):
    url, options = f"{bucket.url}/o.zarr", {"storage_options": bucket.options}
    chunkbook.build(write_all([day(0), day(1)])).convert(url, **options)
    result = cli("convert", url, url, "--overwrite", *bucket.flags)
    assert result.returncode == 2 and "inputs" in result.stderr
    xr.testing.assert_equal(chunkbook.build(url, **options).to_xarray(), xr.decode_cf(day(0, 1)))


@pytest.mark.parametrize("output, source", [("a.json", "a.json.chunks"), ("a.vrt", "a.vrt.json.chunks")])
def test_side_files(output, source):
    with pytest.raises(chunkbook.UsageError, match=f"{source}: is one of the inputs"):
        chunkbook.build(write(source, day(0))).export(output, overwrite=True)


def test_the_unfinished_store_and_the_temporary_folder():
    chunkbook.build(write_all([day(0)])).convert("in.zarr")
    with pytest.raises(chunkbook.UsageError, match=r"lies inside in\.zarr"):
        chunkbook.build("in.zarr").convert("out.zarr", temp_dir="in.zarr")
    os.makedirs("out.zarr.partial/.chunkbook")
    with pytest.raises(chunkbook.UsageError, match=r"out\.zarr\.partial: holds"):
        chunkbook.build(shutil.copy("f0.nc", "out.zarr.partial")).convert("out.zarr")
    chunkbook.build("f0.nc").convert("other.zarr", temp_dir=".")
