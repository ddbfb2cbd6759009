"""A file is absent only if its server says so. `update` drops such files, and lazy recipes read them as gaps."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chunkbook
from chunkbook import SourceNotFound, SourceUnavailable
from chunkbook.storage import access, trees
from chunkbook.storage.remote.failures import AccessRefused

from support.emulators import public_bucket, s3_client, s3_error, s3_listing
from support.helpers import day, write
from support.servers import LOGIN_PAGE

HTML = {"Content-Type": "text/html"}
ANSWERS = {
    "404": (404, SourceNotFound),
    "410": (410, SourceNotFound),
    "no such key": (s3_error(404, "NoSuchKey"), SourceNotFound),
    "no such bucket": (s3_error(404, "NoSuchBucket"), SourceUnavailable),
    "401": (401, AccessRefused),
    "403": (403, AccessRefused),
    "access denied": (s3_error(403, "AccessDenied"), AccessRefused),
    "expired token": (s3_error(400, "ExpiredToken"), AccessRefused),
    "private container": ((404, {"x-ms-error-code": "ResourceNotFound"}), AccessRefused),
    "400": (400, SourceUnavailable),
    "204": ((204, {}, b""), SourceUnavailable),
    "500": (500, SourceUnavailable),
    "502": (502, SourceUnavailable),
    "no answer": ("drop", SourceUnavailable),
    "redirect to FTP": ((302, {"Location": "ftp://127.0.0.1/f.nc"}), SourceUnavailable),
    "redirect to itself": ((302, {"Location": "f.nc"}), SourceUnavailable),
    "login page": ("login", SourceUnavailable),
    "page of another type": ((200, {"Content-Type": "application/x-netcdf"}, LOGIN_PAGE), SourceUnavailable),
    "scrap of a page": ((200, HTML, b"Down for maintenance.<br>Back soon."), SourceUnavailable),
    "XHTML": ((200, {}, b'<?xml version="1.0"?>\n<!-- hello -->\n<html lang="en"></html>'), SourceUnavailable),
}


@pytest.mark.parametrize("in_bucket", [False, True], ids=["web", "bucket"])
@pytest.mark.parametrize("answer", ANSWERS)
def test_the_class_of_each_answer(serve, tmp_path, answer, in_bucket):
    server = serve(tmp_path)
    fault, expected = ANSWERS[answer]
    server.fault = lambda request, name, nth: fault
    with access.adding({"retries": 0, "endpoint": server.url}), pytest.raises(chunkbook.SourceError) as caught:
        trees.read_file("s3://bucket/f.nc" if in_bucket else f"{server.url}/f.nc")
    assert type(caught.value) is expected


@pytest.mark.parametrize(("target", "expected"), [("/mirror/f.nc", SourceNotFound), ("/login", SourceUnavailable)])
def test_a_404_after_a_redirect_must_be_about_the_file(serve, tmp_path, target, expected):
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: (302, {"Location": target}) if request.path == "/f.nc" else None
    with pytest.raises(expected):
        trees.read_file(f"{server.url}/f.nc")


def test_xml_and_json_that_are_called_html_are_data(serve, tmp_path):
    server = serve(tmp_path)
    server.content_type = "text/html"
    for text in (b"<VRTDataset><Format>x</Format></VRTDataset>", b'{"summary": "<p>Sea</p>"}'):
        Path("file").write_bytes(text)
        assert trees.read_file(f"{server.url}/file") == text


GAPS = [0, 3, 4]
DAYS = [step for step in range(8) if step not in GAPS]


@pytest.fixture
def series():
    for step in DAYS:
        write(f"public/2020/sst.202001{step + 1:02}.nc", day(step))


def with_gaps(start):
    """Return what a lazy recipe from this day on should read."""
    whole = xr.decode_cf(day(*range(8)))
    whole.tas[GAPS] = np.nan
    return whole.isel(time=slice(start, None))


def roots(s3, name):
    """Return a bucket by its own URL and by that of a web server."""
    return {"s3": f"s3://{name}", "http": f"{s3['endpoint']}/{name}"}


@pytest.mark.parametrize("scheme", ["s3", "http"])
def test_gaps_in_a_bucket_that_may_not_be_listed(s3, series, scheme):
    template = roots(s3, public_bucket(s3, "public"))[scheme] + "/{time:%Y}/sst.{time:%Y%m%d}.nc"
    options = {"storage_options": {"endpoint": s3["endpoint"]}, "on_error": "skip"}
    recipe = chunkbook.build(template, range={"time": "2020-01-01/2020-01-08/1D"}, **options)
    xr.testing.assert_identical(recipe.to_xarray(), xr.decode_cf(day(*DAYS)))
    assert ["no such file" in cause for cause in recipe.info()["skipped"].values()] == [True] * len(GAPS)

    chunkbook.build(template, range={"time": "2020-01-02/2020-01-08/1D"}, lazy=True, **options).save("r.recipe")
    # Other options make a new client, which has read nothing yet.
    lazy = xr.open_dataset("r.recipe", storage_options={"endpoint": s3["endpoint"], "retries": 1})
    assert lazy.tas.sel(time="2020-01-04").isnull().all()
    xr.testing.assert_equal(lazy, with_gaps(1))


@pytest.fixture
def sparse_store():
    dataset = day(0, 1, 2).merge(day(0, 1, 2, name="pr"))
    dataset.tas[1] = np.nan
    encoding = {name: {"chunks": (1, 5, 6)} for name in ("tas", "pr")}
    dataset.to_zarr("public/a.zarr", zarr_format=2, encoding=encoding, write_empty_chunks=False)
    assert not Path("public/a.zarr/tas/1.0.0").exists()
    return xr.decode_cf(dataset)


def test_a_zarr_2_store_in_a_bucket_that_may_not_be_listed(s3, sparse_store):
    urls = roots(s3, public_bucket(s3, "public"))
    with access.adding({"endpoint": s3["endpoint"]}):
        for url in urls.values():
            xr.testing.assert_equal(chunkbook.build(f"{url}/a.zarr").to_xarray(), sparse_store)
        for absent in ("zarr.json", "tas/1.0.0", "tas/zarr.json"):
            assert trees.read_key(f"{urls['s3']}/a.zarr", absent) is None


@pytest.mark.parametrize("scheme", ["s3", "http"])
def test_the_chunks_of_a_forbidden_array_are_not_absent(s3, sparse_store, scheme):
    root = roots(s3, public_bucket(s3, "public", readable="a.zarr/.z*"))[scheme] + "/a.zarr"
    with access.adding({"endpoint": s3["endpoint"]}):
        assert trees.read_key(root, ".zmetadata")
        with pytest.raises(AccessRefused):
            trees.read_key(root, "tas/0.0.0")


@pytest.mark.parametrize("scheme", ["s3", "http"])
def test_a_forbidden_file_is_not_absent_where_the_bucket_tells_the_two_apart(serve, tmp_path, series, scheme):
    server = serve(tmp_path)
    keys = [f"2020/{path.name}" for path in Path("public/2020").iterdir()]

    def forbid_one(request, name, nth):
        if "list-type" in request.query:
            return s3_listing(request, keys)
        return s3_error(403, "AccessDenied") if name == "sst.20200103.nc" else None

    server.fault = forbid_one
    root = "s3://public" if scheme == "s3" else f"{server.url}/public"
    with access.adding({"endpoint": server.url}):
        assert trees.read_key(root, "2020/sst.20200102.nc")
        with pytest.raises(AccessRefused):
            trees.read_key(root, "2020/sst.20200103.nc")


def test_another_kind_of_file_vouches_for_nothing(s3, series):
    shutil.copy("public/2020/sst.20200102.nc", "public/2020/sst.recipe")
    root = f"s3://{public_bucket(s3, 'public', readable='*.recipe')}/2020"
    with access.adding({"endpoint": s3["endpoint"]}):
        assert trees.read_key(root, "sst.recipe")
        with pytest.raises(AccessRefused):
            trees.read_key(root, "sst.20200102.nc")


def test_an_absent_sidecar_is_vouched_for_by_its_file(s3, series):
    root = f"s3://{public_bucket(s3, 'public')}/2020"
    with access.adding({"endpoint": s3["endpoint"]}):
        assert trees.read_key(root, "sst.20200102.nc")
        assert trees.read_key(root, "sst.20200102.nc.idx") is None
        assert trees.read_key(root, "sst.20200102.hdr") is None


def test_access_that_is_withdrawn_makes_no_gaps(s3, series):
    name = public_bucket(s3, "public")
    options = {"storage_options": {"endpoint": s3["endpoint"]}, "on_error": "skip", "lazy": True}
    template = f"s3://{name}/2020/sst.{{time:%Y%m%d}}.nc"
    lazy = chunkbook.build(template, range={"time": "2020-01-02/2020-01-08/1D"}, **options).to_xarray()
    xr.testing.assert_equal(lazy.isel(time=slice(4)), with_gaps(1).isel(time=slice(4)))
    s3_client(s3).delete_bucket_policy(Bucket=name)
    with pytest.raises(chunkbook.SourceError, match="403"):
        lazy.tas.sel(time="2020-01-06").load()


@pytest.mark.parametrize(
    "refused", [range(start, stop) for start in (1, 2, 3) for stop in range(start + 1, 7)], ids=str
)
def test_a_spell_of_refusals_makes_no_present_file_absent(serve, tmp_path, series, refused):
    """Whichever requests in a row are refused. The first is the neighbour's."""
    server = serve(tmp_path)

    def answer(request, name, nth):
        is_refused = len(server.requests) - 1 in refused or "list-type" in request.query
        return s3_error(403, "AccessDenied") if is_refused else None

    server.fault = answer
    with access.adding({"endpoint": server.url}):
        assert trees.read_key("s3://public", "2020/sst.20200102.nc")
        try:
            assert trees.read_key("s3://public", "2020/sst.20200103.nc")
        except AccessRefused:
            assert 1 in refused
