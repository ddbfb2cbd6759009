"""Servers that fail, stall, throttle, or change a file midway."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import cli, day, refusal, write
from support.servers import LOGIN_PAGE

DAYS = 12
WIDE = {"lat": np.linspace(-80, 80, 150), "lon": np.linspace(0, 350, 200)}


def spread(step, salt=0):
    """Two variables, so that the second's header lies beyond the first request."""
    return day(step, salt=salt, **WIDE).merge(day(step, name="pr", salt=salt + 1, **WIDE))


EXPECTED = xr.decode_cf(xr.concat(map(spread, range(DAYS)), "time"))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for step in range(DAYS):
        write(folder / f"f{step}.nc", spread(step))
    return folder


@pytest.fixture
def server(serve, archive):
    server = serve(shutil.copytree(archive, Path("data").resolve()))
    server.urls = [f"{server.url}/f{step}.nc" for step in range(DAYS)]
    return server


FAULTS = ["drop", "stall", "stall midway", "short", "short and says so", "wrong range", 500, 429]


@pytest.mark.parametrize("fault", FAULTS)
def test_passing_faults_are_retried(server, fault):
    server.fault = lambda request, name, nth: fault if nth == 1 and name in ("f1.nc", "f7.nc") else None
    recipe = chunkbook.build(server.urls, storage_options={"timeout": 0.5})
    assert server.tries["f1.nc"] > 1
    server.forget()
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)
    assert {method for method, *_ in server.requests} == {"GET"}


@pytest.mark.parametrize("fault", ["drop", "short", 500])
def test_listings_and_whole_downloads_are_retried(server, fault):
    server.honours_range = False
    server.fault = lambda request, name, nth: fault if (name, nth) in [("data", 1), ("f1.nc", 2)] else None
    xr.testing.assert_identical(chunkbook.build(f"{server.url}/*.nc").to_xarray(), EXPECTED)


@pytest.mark.parametrize(
    ("fault", "cause"), [("drop", "connection broke"), ("stall", "stopped answering"), (500, "HTTP 500")]
)
def test_retries_are_bounded(server, fault, cause):
    server.fault = lambda request, name, nth: fault
    assert cause in refusal(server.urls[0], storage_options={"timeout": 0.3, "retries": 2})
    assert server.tries == {"f0.nc": 3}


@pytest.mark.parametrize(("status", "retries"), [(500, 0), (503, 1)])
def test_a_dead_server_ends_the_build_early(server, status, retries):
    server.fault = lambda request, name, nth: status
    urls = [f"{server.url}/{n}.nc" for n in range(2000)]
    assert "gave up" in refusal(urls, on_error="skip", storage_options={"retries": retries})
    assert len(server.tries) < 500


@pytest.mark.parametrize("status", [401, 403])
def test_a_run_of_refusals_is_called_that_and_has_a_way_out(server, status):
    server.fault = lambda request, name, nth: status if name.startswith("closed") else None
    urls = [f"{server.url}/closed{n}.nc" for n in range(120)] + server.urls
    message = refusal(urls, on_error="skip")
    assert "refused" in message and "exclude=" in message and "server is up" not in message
    assert len(chunkbook.build(urls, exclude="closed*").sources) == DAYS


def test_the_limit_falls_when_the_server_asks(server):
    refused = []
    server.latency = 0.05
    server.fault = lambda request, name, nth: (refused.append(name) or 429) if server.running > 6 else None
    recipe = chunkbook.build(server.urls)
    assert refused and len(recipe.sources) == DAYS
    server.fault, server.most_running = lambda request, name, nth: None, 0
    assert not recipe.verify() and server.most_running < DAYS


def test_ranges_of_unstated_length_are_no_reason_to_download(server):
    server.fault = lambda request, name, nth: "no length"
    recipe = chunkbook.build(server.urls)
    assert all(headers["Range"] for _, _, headers, _ in server.requests)
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)


def test_max_requests(server):
    server.latency = 0.02
    chunkbook.build(server.urls, storage_options={"max_requests": 3})
    assert server.most_running <= 3


def test_retry_after_is_heeded(server):
    server.fault = lambda request, name, nth: (503, {"Retry-After": "2"}) if nth == 1 else None
    chunkbook.build(server.urls[0])
    assert server.requests[1][3] - server.requests[0][3] >= 2


@pytest.mark.parametrize("redirected", [False, True])
def test_a_login_page_is_never_data(server, redirected):
    Path("data/login.html").write_bytes(LOGIN_PAGE)
    recipe = chunkbook.build(server.urls)
    fault = (302, {"Location": "/login.html"}) if redirected else "login"
    server.fault = lambda request, name, nth: None if name == "login.html" else fault
    assert "login page" in refusal(server.urls[0])
    with pytest.raises(chunkbook.SourceUnavailable, match="login page"):
        recipe.to_xarray().tas[0, 100].load()
    with pytest.raises(chunkbook.SourceUnavailable, match="login page"):
        chunkbook.build(f"{server.url}/*.nc")


def test_data_that_is_called_html_and_etags_that_vary(server):
    server.content_type, server.fault = "text/html", lambda request, name, nth: "new etag"
    recipe = chunkbook.build(server.urls)
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)
    assert not recipe.verify()


@pytest.mark.parametrize("sends_validators", [True, False])
def test_a_file_that_changes_during_the_scan(server, sends_validators):
    write("other.nc", spread(0, salt=5))
    assert os.path.getsize("other.nc") == os.path.getsize("data/f0.nc")
    server.sends_validators = sends_validators
    server.fault = lambda request, name, nth: os.replace("other.nc", "data/f0.nc") if nth == 2 else None
    assert "changed while it was being read" in refusal(server.urls[0])


def test_missing_files_are_listed_together_and_the_rest_is_not_fetched_again(server):
    os.rename("data/f3.nc", "f3.nc"), os.remove("data/f11.nc")
    message = refusal(server.urls)
    assert "2 of 12 files" in message and "f3.nc" in message and "f11.nc" in message
    os.rename("f3.nc", "data/f3.nc"), server.forget()
    with pytest.warns(chunkbook.ChunkbookWarning, match="f11.nc"):
        recipe = chunkbook.build(server.urls, on_error="skip")
    assert set(server.tries) == {"f3.nc", "f11.nc"}
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED.isel(time=slice(11)))
    assert not os.listdir(Path(os.environ["XDG_CACHE_HOME"], "chunkbook/resume"))


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_an_odd_file_that_was_mended_is_not_taken_from_the_failed_run(server, on_error):
    write("data/f5.nc", day(5).merge(day(5, name="pr")))
    assert "f5.nc" in refusal(server.urls)
    write("data/f5.nc", spread(5))
    xr.testing.assert_identical(chunkbook.build(server.urls, on_error=on_error).to_xarray(), EXPECTED)


def test_a_damaged_journal_is_ignored_and_a_changed_file_is_never_read_by_its_old_index(server):
    urls = [*server.urls, f"{server.url}/absent.nc"]
    refusal(urls)
    for batch in Path(os.environ["XDG_CACHE_HOME"], "chunkbook/resume").iterdir():
        batch.write_bytes(batch.read_bytes()[:-9])
    refusal(urls)
    write("data/f5.nc", spread(5, salt=7))
    chunkbook.build(server.urls).save("r.recipe")
    with pytest.raises(chunkbook.SourceError, match="has changed"):
        xr.load_dataset("r.recipe")
    write("data/f5.nc", spread(5, salt=8))
    refusal(urls)
    write("data/f5.nc", spread(5))
    xr.testing.assert_identical(chunkbook.update("r.recipe").to_xarray(), EXPECTED)


def test_a_slip_in_a_name_is_caught_again_on_resuming(server):
    for _ in range(2):
        with pytest.raises(chunkbook.UsageError, match="Did you mean 'tas'"):
            chunkbook.build(server.urls, drop="tass")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_build_resumes(server, how):
    server.fault = lambda request, name, nth: "stall" if name == "f2.nc" else None
    command = ["build", *server.urls, "-o", "r.recipe"]
    start = (
        "import signal, chunkbook.cli; signal.signal(signal.SIGINT, signal.default_int_handler); chunkbook.cli.main()"
    )
    with subprocess.Popen([sys.executable, "-c", start, *command], stderr=subprocess.PIPE, text=True) as process:
        while len(server.tries) < DAYS and process.poll() is None:
            time.sleep(0.05)
        time.sleep(1.5)
        process.send_signal(how)
        assert "Traceback" not in process.communicate(timeout=10)[1]  # the stalled request would take 30 s
    assert process.returncode and not os.path.exists("r.recipe")
    server.fault = lambda request, name, nth: None
    server.forget()
    assert cli(*command).returncode == 0 and set(server.tries) == {"f2.nc"}
    chunkbook.build(server.urls).save("whole.recipe")
    assert Path("r.recipe").read_bytes() == Path("whole.recipe").read_bytes()
