import os
import shutil
import socket
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import chunkbook
from chunkbook.storage.remote.certificates import CA_VARIABLES

from support.emulators import assert_reads_after_forking, use_tls
from support.helpers import cli, day, opened, refusal, saved, write

NAMES = ["plain.nc", "a b.nc", "été.nc", "100%.nc", "#1.nc", "a+b&c=d.nc", "%41.nc"]


@pytest.fixture
def server(serve, tmp_path):
    for step, name in enumerate(NAMES):
        write(f"data/{name}", day(step), encoding={"tas": {"zlib": True}})
    return serve(tmp_path)


EXPECTED = xr.decode_cf(day(*range(len(NAMES))))


def test_a_small_file_costs_one_request(server):
    chunkbook.build(f"{server.url}/data/*.nc")
    assert sorted(name for name, _, _ in server.served) == sorted(NAMES)


@pytest.mark.parametrize("where", ["data/*.nc", "data/", "d*/*"])
@pytest.mark.parametrize("honours_range", [True, False])
def test_listings_with_or_without_ranges(server, honours_range, where):
    server.honours_range = honours_range
    xr.testing.assert_identical(opened(f"{server.url}/{where}"), EXPECTED)


def test_a_served_folder_opens_by_the_url_of_its_recipe(server):
    chunkbook.build("data").save("r.recipe")
    assert all(source.startswith(server.url) for source in chunkbook.load(f"{server.url}/r.recipe").sources)
    xr.testing.assert_identical(xr.open_dataset(f"{server.url}/r.recipe", engine="chunkbook"), EXPECTED)
    assert "7 files" in cli("info", f"{server.url}/r.recipe").stdout


def test_relocating_between_disk_and_web(server):
    remote = chunkbook.build("data").relocate("data", f"{server.url}/data")
    xr.testing.assert_identical(remote.to_xarray(), EXPECTED)
    remote.save("r.recipe")
    assert chunkbook.update("r.recipe").info()["sources"]["count"] == 7
    shutil.move("data", "moved")
    xr.testing.assert_identical(remote.relocate(f"{server.url}/data/", "moved").to_xarray(), EXPECTED)


@pytest.mark.parametrize("sends_validators", [True, False])
def test_a_changed_file_is_caught_and_a_touched_one_is_not(server, sends_validators):
    server.sends_validators = sends_validators
    url = f"{server.url}/{write('one.nc', day(0))}"
    recipe = saved(url)
    os.utime("one.nc", (1, 1))
    xr.testing.assert_identical(xr.open_dataset(recipe), xr.decode_cf(day(0)))
    write("one.nc", day(0, salt=1))
    with pytest.raises(chunkbook.SourceError, match=f"{url}: has changed"):
        xr.load_dataset(recipe)
    Path("one.nc").write_bytes(b"short")
    with pytest.raises(chunkbook.SourceError, match=f"{url}: has changed"):
        xr.load_dataset(recipe)


def test_failures_name_the_url(server):
    Path("empty.nc").touch()
    message = refusal([f"{server.url}/{name}" for name in ("gone.nc", "empty.nc", "data/plain.nc")])
    assert "gone.nc  no such file (HTTP 404)" in message and "empty.nc  the file is empty" in message
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "f.nc  cannot be fetched (the connection was refused)" in refusal(
            f"http://127.0.0.1:{unused.getsockname()[1]}/f.nc", storage_options={"retries": 1}
        )


@pytest.mark.parametrize("url", ["http://me:hush@127.0.0.1/f.nc", "http://127.0.0.1/f.nc?X-Amz-Signature=hush"])
def test_credentials_never_reach_a_recipe_or_a_message(url):
    result = cli("build", url, "-o", "r.recipe")
    assert result.returncode == 2 and "credentials" in result.stderr and "hush" not in result.stderr


def test_a_server_without_validators_is_checked_on_every_read(server):
    server.sends_validators = False
    dataset = xr.open_dataset(saved(f"{server.url}/data/../{write('one.nc', day(0))}"), cache=False)
    assert dataset.tas.values.size
    write("one.nc", day(0, salt=1))
    with pytest.raises(chunkbook.SourceError, match="has changed"):
        dataset.load()


def test_forked_children_and_their_parent_all_read(server):
    assert_reads_after_forking(f"{server.url}/data/*.nc", {}, EXPECTED)


def test_connections_are_kept(server):
    dataset = chunkbook.build(f"{server.url}/data/*.nc", workers=1).to_xarray()
    for step in range(len(NAMES)):
        dataset.tas[step].load()
    assert server.connections == 1 < len(server.requests)


def test_escapes_are_sent_as_they_were_given(server):
    asked = []
    server.fault = lambda request, name, nth: asked.append(request.path)
    for path in ("/data/a%2Bb&c=d.nc", "/data/a+b%26c%3Dd.nc?v=1%2B1", "/data%2Fplain.nc"):
        chunkbook.build(server.url + path)
        assert asked[-1] == path


@pytest.mark.parametrize("takes_suffix", [True, False])
@pytest.mark.parametrize("sends_validators", [True, False])
def test_a_range_of_a_file_of_unstated_size(server, takes_suffix, sends_validators):
    wide = day(0, lat=np.linspace(-80, 80, 300), lon=np.linspace(0, 350, 400))
    write("wide.nc", wide)
    server.sends_validators = sends_validators
    server.fault = lambda request, name, nth: (
        400 if request.headers["Range"] == "bytes=-1" and not takes_suffix else "no size"
    )
    recipe = chunkbook.build(f"{server.url}/wide.nc")
    assert max(length for *_, length in server.served) < os.path.getsize("wide.nc") / 2
    xr.testing.assert_identical(recipe.to_xarray(), xr.decode_cf(wide))


def test_a_proxy_and_the_hosts_that_bypass_it(server, serve, tmp_path, monkeypatch):
    proxy = serve(tmp_path)
    proxy.fault = lambda request, name, nth: (
        (200, {}, Path("data/plain.nc").read_bytes()) if request.path == f"{server.url}/data/plain.nc" else 400
    )
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:hush%21@"))
    recipe = chunkbook.build(f"{server.url}/data/plain.nc")
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED.isel(time=[0]))
    assert not server.requests
    assert proxy.requests[0][2]["Proxy-Authorization"] == "Basic " + b64encode(b"me:hush!").decode()
    for bypassed in ("127.0.0.1", "other.example, 127.0.0.0/8"):
        monkeypatch.setenv("NO_PROXY", bypassed)
        proxy.forget()
        chunkbook.build(f"{server.url}/data/plain.nc")
        assert not proxy.requests


def test_local_work_imports_no_network_library():
    write("a.nc", day(0))
    script = """import sys, chunkbook
recipe = chunkbook.build("a.nc")
recipe.save("a.recipe")
chunkbook.update("a.recipe").info()
import chunkbook.storage.remote.objects
print(*sys.modules)"""
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "chunkbook.api" in imported and not {"urllib3", "botocore", "obstore"} & set(imported)


@pytest.mark.parametrize("form", ["/vsicurl/{}", "{}#mode=bytes"])
def test_urls_as_people_paste_them(server, form):
    url = f"{server.url}/data/plain.nc"
    assert chunkbook.build(form.format(url)).sources == [url]


def test_a_glob_of_any_depth(server):
    write("data/2020/01/later.nc", day(7))
    xr.testing.assert_identical(opened(f"{server.url}/**/*.nc"), xr.decode_cf(day(*range(8))))


def test_a_glob_takes_a_store_as_one_input(server):
    for step in range(2):
        day(step).to_zarr(f"stores/{step}.zarr", zarr_format=2)
    xr.testing.assert_equal(opened(f"{server.url}/stores/*.zarr"), xr.decode_cf(day(0, 1)))


@pytest.mark.parametrize("variable", CA_VARIABLES)
def test_https_with_a_certificate_that_must_be_trusted(server, monkeypatch, variable):
    certificate = use_tls(server)
    with pytest.raises(chunkbook.SourceUnavailable, match="certificate is not trusted"):
        chunkbook.build(f"{server.url}/data/*.nc")
    monkeypatch.setenv(variable, certificate)
    xr.testing.assert_identical(opened(f"{server.url}/data/*.nc"), EXPECTED)


def test_https_through_a_proxy(server, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", use_tls(server))
    proxy = serve(tmp_path)
    proxy.tunnels_to = server
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    xr.testing.assert_identical(opened(f"{server.url}/data/*.nc"), EXPECTED)
    assert proxy.connections == server.connections > 0


def round_trips(server):
    """Requests that arrive while an earlier one is still waiting belong to its round."""
    starts = []
    for *_, arrived in server.requests:
        starts += [arrived] * (not starts or arrived - starts[-1] >= server.latency)
    return len(starts)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_each_level_of_an_appended_index_is_fetched_at_once(server, libver):
    values = np.random.default_rng(0).integers(0, 256, (1500, 2000), "u1")
    with h5py.File("grown.h5", "w", libver=libver) as file:
        grown = file.create_dataset("v", (0, 2000), "u1", maxshape=(None, 2000), chunks=(1, 2000))
        for row in values:
            grown.resize(len(grown) + 1, 0)
            grown[-1] = row
            file.flush()
    server.latency = 0.2
    recipe = chunkbook.build(f"{server.url}/grown.h5")
    assert round_trips(server) <= 5 < len(server.requests)
    server.latency = 0
    np.testing.assert_array_equal(recipe.to_xarray().v, values)


def test_scattered_headers_cost_few_requests(server):
    noise = np.random.default_rng(0).random((1, 200, 200))
    for step in range(3):
        maps = {name: (("time", "y", "x"), noise.round(step + 5)) for name in "abcd"}
        write(f"wide/{step}.nc", xr.Dataset(maps, {"time": [step]}), encoding={name: {"zlib": True} for name in maps})
    chunkbook.build([f"{server.url}/wide/{step}.nc" for step in range(3)])
    assert len(server.requests) <= 3 * 8 and sum(length for *_, length in server.served) <= 3 * 256_000


def test_what_earlier_files_needed_is_fetched_ahead(server):
    for step in range(3):
        with h5py.File(f"{step}.h5", "w") as file:
            for depth in range(1, 6):
                file["/g" * depth + "/v"] = np.full(20_000, step)
    server.latency, trips = 0.1, []
    chunkbook.build([f"{server.url}/{step}.h5" for step in range(3)], dim="run", workers=1)
    for name, requests in [("0.h5", server.requests), ("2.h5", server.requests)]:
        server.requests = [request for request in requests if request[1] == name]
        trips.append(round_trips(server))
    assert trips[1] <= 3 < trips[0]
