"""Globs over index pages, THREDDS catalogs and buckets."""

from pathlib import Path

import pytest
import xarray as xr

import chunkbook
from chunkbook.storage import access
from chunkbook.storage.remote import objects, pages

from support.emulators import s3_listing
from support.helpers import day, opened, write

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def server(serve, tmp_path):
    return serve(tmp_path)


def with_page(server, page, at="/data/"):
    server.fault = lambda request, name, nth: (200, HTML, page.encode()) if request.path == at else None


def test_links_with_a_query(server):
    for step, name in enumerate(["a.nc", "b.nc", "sub/c.nc"]):
        write(f"data/{name}", day(step))
    links = ["?C=N", "a.nc?preview=1", "a.nc?download=1", "b.nc?download=1", "b.nc#top", "sub/?C=N", "http://[", "/"]
    with_page(server, "<![oops]>" + "".join(f'<a href="{link}">x</a>' for link in links))
    recipe = chunkbook.build(f"{server.url}/data/**/*.nc")
    assert recipe.sources == [f"{server.url}/data/{name}" for name in ("a.nc?download=1", "b.nc", "sub/c.nc")]
    xr.testing.assert_identical(recipe.to_xarray(), xr.decode_cf(day(0, 1, 2)))


def test_a_signed_link_reaches_no_recipe(server):
    write("data/a.nc", day(0))
    with_page(server, '<a href="a.nc?token=hush">a</a>')
    with pytest.raises(chunkbook.UsageError, match="holds credentials") as caught:
        chunkbook.build(f"{server.url}/data/*.nc")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    "page",
    [
        '<h1>Index of /data</h1><a href="/">Parent Directory</a>',
        "<title>Directory listing for /data/</title><ul></ul>",
        '<pre><a href="../">../</a></pre>',
        "<h1>/data/</h1>",
    ],
)
def test_an_empty_folder(server, page):
    with_page(server, page)
    assert pages.children(f"{server.url}/data/") == []


@pytest.mark.parametrize("page", ["", "<h1>Down for maintenance</h1>", 'Back soon. <a href="/">Home</a>'])
def test_a_maintenance_page_is_no_empty_folder(server, page):
    with_page(server, page)
    with pytest.raises(chunkbook.SourceUnavailable, match="lists no files"):
        chunkbook.build(f"{server.url}/data/*.nc")


def test_a_redirect_to_another_page_is_no_listing(server):
    Path("sorry.html").write_text('<a href="status.html">Status</a>')
    server.fault = lambda request, name, nth: (302, {"Location": "/sorry.html"}) if name == "data" else None
    with pytest.raises(chunkbook.SourceUnavailable, match="lists no files"):
        pages.children(f"{server.url}/data/")


def write_catalog(path, body):
    path = Path("thredds/catalog", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"""<?xml version="1.0" encoding="UTF-8"?>
<catalog xmlns="http://www.unidata.ucar.edu/namespaces/thredds/InvCatalog/v1.0" xmlns:xlink="http://www.w3.org/1999/xlink">
  <service name="all" serviceType="Compound" base="">
    <service name="odap" serviceType="OPeNDAP" base="/thredds/dodsC/"/>
    <service name="http" serviceType="HTTPServer" base="/thredds/fileServer/"/>
  </service>
  <service name="latest" serviceType="Resolver" base=""/>
  <dataset name="folder"><metadata inherited="true"><serviceName>all</serviceName></metadata>{body}</dataset>
</catalog>""")


@pytest.fixture
def thredds(server):
    for step, name in enumerate(["2020/a 1.nc", "2020/b.nc", "2021/c.nc"]):
        write(f"thredds/fileServer/sst/{name}", day(step))
    write_catalog(
        "sst/catalog.xml",
        """<catalogRef xlink:href="2020/catalog.xml" xlink:title="2020"/>
        <catalogRef xlink:href="/thredds/catalog/sst/later.xml" xlink:title="Later"/>
        <catalogRef xlink:href="../catalog.xml"/><catalogRef xlink:href="catalog.xml"/>
        <dataset name="joined" urlPath="sst/joined.nc" serviceName="odap"/>""",
    )
    write_catalog(
        "sst/2020/catalog.xml",
        """<dataset name="Latest" urlPath="latest.xml"><serviceName>latest</serviceName></dataset>
        <dataset name="The first" urlPath="sst/2020/a 1.nc"/>
        <dataset name="b"><access serviceName="odap" urlPath="x"/><access serviceName="http" urlPath="sst/2020/b.nc"/>
        </dataset>""",
    )
    write_catalog("sst/later.xml", '<dataset name="c.nc" urlPath="sst/2021/c.nc"/>')
    server.fault = lambda request, name, nth: 404 if request.path.endswith("/") else None
    return server


@pytest.mark.parametrize(
    ("where", "days"),
    [
        ("fileServer/sst/*/*.nc", 3),
        ("catalog/sst/**/*.nc", 3),
        ("dodsC/sst/2020/*.nc", 2),
        ("fileServer/sst/2020/", 2),
        ("catalog/sst/2020/catalog.html", 2),
        ("catalog/sst/2020/catalog.xml", 2),
    ],
)
def test_thredds(thredds, where, days):
    recipe = chunkbook.build(f"{thredds.url}/thredds/{where}")
    assert recipe.sources[0] == f"{thredds.url}/thredds/fileServer/sst/2020/a%201.nc"
    xr.testing.assert_identical(recipe.to_xarray(), xr.decode_cf(day(*range(days))))


def test_thredds_catalogs_that_give_no_files(thredds):
    folder = f"{thredds.url}/thredds/fileServer/sst/2020/"
    write_catalog("sst/2020/catalog.xml", '<dataset name="a" urlPath="a.nc" serviceName="odap"/>')
    with pytest.raises(chunkbook.SourceError, match="offers no files for download"):
        chunkbook.build(folder)
    Path("thredds/catalog/sst/2020/catalog.xml").write_text("<html><body>Back soon</body></html>")
    with pytest.raises(chunkbook.SourceUnavailable, match="not a THREDDS catalog"):
        chunkbook.build(folder)
    with pytest.raises(chunkbook.SourceNotFound):
        chunkbook.build(folder.replace("2020", "1999"))


def test_a_folder_that_is_only_called_fileserver(server):
    write("fileServer/a.nc", day(0))
    xr.testing.assert_identical(opened(f"{server.url}/fileServer/*.nc"), xr.decode_cf(day(0)))


def as_bucket(server, keys, page_size=1000):
    """Return the list to which the prefix of each listing is added."""
    prefixes = []

    def answer(request, name, nth):
        if "list-type" not in request.query:
            return None if request.path.removeprefix("/bucket/") in keys else 404
        prefixes.append(request.query.get("prefix", ""))
        return s3_listing(request, keys, page_size)

    server.fault = answer
    return prefixes


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_the_start_of_a_glob_is_the_prefix(server, scheme):
    keys = [write(f"bucket/d/sst_{step}.nc", day(step)).removeprefix("bucket/") for step in range(5)]
    prefixes = as_bucket(server, [*keys, "d/ice_0.nc"], page_size=2)
    options = {"endpoint": server.url, "base_url": server.url}
    recipe = chunkbook.build(f"{scheme}://bucket/d/sst_*.nc", storage_options=options)
    xr.testing.assert_identical(recipe.to_xarray(), xr.decode_cf(day(*range(5))))
    assert prefixes == ["d/sst_"] * 3


def test_a_glob_for_each_day_takes_few_listings(server):
    keys = [f"sst_{number:03}_v2.nc" for number in range(300)]
    prefixes, listed = as_bucket(server, keys), {}
    with access.adding({"endpoint": server.url}):
        for key in keys:
            assert pages.match_pages("s3://bucket/", [f"{key[:7]}*"], lambda url: False, listed) == [
                f"s3://bucket/{key}"
            ]
    assert len(prefixes) == 4


def test_keys_with_two_slashes(server):
    write("bucket/d/a.nc", day(0)), write("bucket/d/b.nc", day(1))  # the server's disk reads d//b.nc as d/b.nc
    as_bucket(server, ["/odd.nc", "d/", "d/a.nc", "d//b.nc"])
    options = {"endpoint": server.url}
    for where in ("", "d/", "**/*.nc"):
        recipe = chunkbook.build(f"s3://bucket/{where}", storage_options=options)
        assert set(recipe.sources) == {"s3://bucket/d/a.nc", "s3://bucket/d//b.nc"}
        xr.testing.assert_identical(recipe.to_xarray(), xr.decode_cf(day(0, 1)))
    assert chunkbook.build("s3://bucket/d/*.nc", storage_options=options).sources == ["s3://bucket/d/a.nc"]


@pytest.mark.parametrize(
    "body",
    [
        b"<html><body>Back soon</body></html>",
        b"",
        b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        b"<ListBucketResult><NextContinuationToken>again</NextContinuationToken></ListBucketResult>",
    ],
)
def test_a_bad_listing_is_no_empty_bucket(server, body):
    server.fault = lambda request, name, nth: (200, {}, body)
    with access.adding({"endpoint": server.url}), pytest.raises(chunkbook.SourceUnavailable):
        objects.children("s3://bucket/")
