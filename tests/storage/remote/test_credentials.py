"""Logins go to the host that they were given for, and nowhere else."""

import os
import pickle
from base64 import b64encode
from pathlib import Path

import pytest
import xarray as xr

import chunkbook

from support.helpers import cli, day, refusal, write

TOKEN = {"bearer_token": "hush-hush"}
EXPECTED = xr.decode_cf(day(0, 1))


def logins(server):
    return {headers["Authorization"] for _, _, headers, _ in server.requests}


def demand(server, login):
    server.fault = lambda request, name, nth: None if request.headers["Authorization"] == login else 401


@pytest.fixture
def private(serve, tmp_path):
    for step in range(2):
        write(f"data/f{step}.nc", day(step))
    demand(server := serve(tmp_path), "Bearer hush-hush")
    return server


def test_a_token_reaches_lazy_arrays_but_no_file_or_message(private):
    assert "bearer_token" in refusal(f"{private.url}/data/f0.nc")
    recipe = chunkbook.build(f"{private.url}/data/*.nc", storage_options=TOKEN)
    lazy = pickle.loads(pickle.dumps(recipe.isel(lat=slice(None)).to_xarray(chunks={})))
    assert "hush" not in repr((recipe, recipe.info(), lazy, lazy.tas.encoding, dict(lazy.tas.data.dask)))
    xr.testing.assert_identical(lazy.load(), EXPECTED)
    halves = [recipe.isel(time=[step]) for step in (1, 0)]
    xr.testing.assert_identical(chunkbook.concat(halves).to_xarray(), EXPECTED)
    recipe.save("r.recipe")
    assert b"hush" not in Path("r.recipe").read_bytes()
    served = xr.open_dataset(f"{private.url}/r.recipe", engine="chunkbook", storage_options=TOKEN)
    xr.testing.assert_identical(served, EXPECTED)
    with pytest.raises(chunkbook.SourceError, match="401"):
        xr.load_dataset("r.recipe")


def test_a_recipe_cannot_draw_a_token_to_a_host(private, serve, tmp_path):
    other = serve(tmp_path)
    chunkbook.build(f"{other.url}/data/*.nc").save("r.recipe")
    Path("list.txt").write_text(f"{other.url}/data/f0.nc")
    xr.load_dataset(f"{private.url}/r.recipe", engine="chunkbook", storage_options=TOKEN)
    xr.load_dataset("r.recipe", storage_options=TOKEN)
    chunkbook.update("r.recipe", storage_options=TOKEN)
    chunkbook.build(["r.recipe", f"@{private.url}/list.txt"], storage_options=TOKEN).to_xarray().load()
    assert logins(other) == {None}


def test_a_saved_recipe_needs_the_host_named(private):
    Path("list.txt").write_text(f"{private.url}/data/*.nc")
    assert cli("build", "@list.txt", "-o", "r.recipe", "--storage-option", "bearer_token=hush-hush").returncode == 0
    with pytest.raises(chunkbook.SourceUnavailable, match=f'storage_options={{"{private.url}:bearer_token": '):
        xr.load_dataset("r.recipe", storage_options=TOKEN)
    refused = cli("convert", "r.recipe", "no.zarr", "--storage-option", "bearer_token=hush-hush")
    assert f"--storage-option {private.url}:bearer_token=..." in refused.stderr
    options = {private.url: TOKEN}
    xr.testing.assert_identical(xr.open_dataset("r.recipe", storage_options=options), EXPECTED)
    recipe = chunkbook.load("r.recipe")
    assert recipe.verify() and not recipe.verify(deep=True, storage_options=options)
    recipe.plot("tas", "map.png", storage_options=options)
    recipe.convert("out.zarr", storage_options=options)
    xr.testing.assert_equal(xr.open_zarr("out.zarr"), EXPECTED)
    for command in ("verify", "update"):
        assert cli(command, "r.recipe", "--storage-option", f"{private.url}:bearer_token=hush-hush").returncode == 0


@pytest.mark.parametrize("honours_range", [True, False])
def test_redirects_keep_a_token_only_within_its_host(private, serve, tmp_path, honours_range):
    def moved(old, new, otherwise):
        return lambda request, name, nth: (
            (302, {"Location": request.path.replace(old, new)})
            if old in request.path
            else otherwise(request, name, nth)
        )

    other = serve(tmp_path)
    private.honours_range = other.honours_range = honours_range
    other.fault = moved("/hop/", "/data/", other.fault)
    private.fault = moved("/away/", f"{other.url}/hop/", moved("/old/", "/data/", private.fault))
    for folder in ("old", "away"):
        recipe = chunkbook.build(f"{private.url}/{folder}/*.nc", storage_options=TOKEN)
        xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)
        assert recipe.sources[0] == f"{private.url}/{folder}/f0.nc"
    assert logins(other) == {None}


def test_netrc_and_passwords(private):
    demand(private, f"Basic {b64encode(b'me:hush').decode()}")
    url, netrc = f"{private.url}/data/f0.nc", Path(os.environ["NETRC"])
    assert chunkbook.build(url, storage_options={"username": "me", "password": "hush"}).sources == [url]
    netrc.parent.mkdir(parents=True, exist_ok=True)
    netrc.write_text("machine localhost login me password hush\ndefault login me password hush\n")
    assert "401" in refusal(url)
    netrc.write_text("machine 127.0.0.1 login me password hush\n")
    xr.testing.assert_identical(chunkbook.build(f"{private.url}/data/").to_xarray(), EXPECTED)
    assert "anonymous" not in refusal(url, storage_options={"anonymous": True})


@pytest.mark.parametrize("options", [{"bearer_tokn": "hush"}, {"timeout": "hush"}, {"bearer_token": "hush\nhush"}])
def test_bad_options_are_refused_without_their_values(private, options):
    with pytest.raises(chunkbook.UsageError, match=r"^storage_options: ") as caught:
        chunkbook.build(f"{private.url}/data/f0.nc", storage_options=options)
    assert "hush" not in str(caught.value)


def test_a_token_reaches_no_export_and_no_journal(private):
    for step in range(2, 10):
        write(f"data/f{step}.nc", day(step))
    urls = [f"{private.url}/data/f{step}.nc" for step in range(11)]
    refusal(urls, storage_options=TOKEN)
    written = [path.read_bytes() for path in Path(os.environ["XDG_CACHE_HOME"]).rglob("*") if path.is_file()]
    assert written
    recipe = chunkbook.build(urls[:2], storage_options=TOKEN)
    os.mkdir("out")
    reports = [recipe.export(f"out/a.{ending}", reencode=True) for ending in ("json", "parquet", "vrt", "icechunk")]
    written += [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert "hush" not in repr((written, reports, list(map(str, reports))))


def test_secrets_in_the_url_of_a_list_or_a_recipe_go_no_further(serve, tmp_path):
    url = serve(tmp_path).url
    with_password = url.replace("//", "//me:hush@")
    Path("list.txt").write_text(write("f0.nc", day(0)))
    chunkbook.build("f0.nc").save("r.recipe")
    for call, given in [
        (chunkbook.build, f"@{with_password}/list.txt"),
        (chunkbook.build, f"@{url}/list.txt?token=hush"),
        (chunkbook.load, f"{with_password}/r.recipe"),
        (chunkbook.load, f"{url}/absent.recipe?X-Amz-Signature=hush"),
        (chunkbook.load, f"{url}/f0.nc?X-Amz-Signature=hush"),
    ]:
        with pytest.raises(chunkbook.ChunkbookError) as caught:
            call(given)
        assert "hush" not in str(caught.value)
    signed = chunkbook.load(f"{url}/r.recipe?X-Amz-Signature=hush")
    assert signed.sources == [f"{url}/f0.nc"]


def test_the_session_token_of_s3fs_goes_to_the_store_and_to_no_web_server(serve, tmp_path):
    write("bucket/f0.nc", day(0)), write("f1.nc", day(1))
    store, web = serve(tmp_path), serve(tmp_path)
    options = {"key": "me", "secret": "not-a-secret", "token": "hush", "endpoint_url": store.url}
    recipe = chunkbook.build(["s3://bucket/f0.nc", f"{web.url}/f1.nc"], storage_options=options)
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)
    assert logins(web) == {None}
    assert {headers["X-Amz-Security-Token"] for _, _, headers, _ in store.requests} == {"hush"}
