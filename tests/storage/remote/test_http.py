import os
import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import chunkbook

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


def test_a_forked_child_gets_an_error_and_does_not_hang(server):
    script = f"""import os, chunkbook
dataset = chunkbook.build("{server.url}/data/plain.nc").to_xarray()
if os.fork() == 0:
    dataset.load()
os.wait()"""
    assert (
        "'spawn'" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60).stderr
    )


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


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_https_with_a_certificate_that_must_be_trusted(server, monkeypatch):
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem {subject}"
    subprocess.run(command.split(), check=True, capture_output=True)
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain("cert.pem", "key.pem")
    url = server.url.replace("http", "https")
    assert "certificate is not trusted" in cli("build", f"{url}/data/plain.nc", "-o", "r.recipe").stderr
    monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("cert.pem"))
    assert cli("build", f"{url}/data/*.nc", "-o", "r.recipe").returncode == 0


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
