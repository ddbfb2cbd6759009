"""R reads from web servers and S3, and trusts a recipe no further than Python does."""

import io
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import chunkbook

from support.helpers import day, write
from support.r_package import in_r
from support.readers import needs_r_package
from support.recipe_files import rewrite_member
from support.servers import PASSWORD, TOKEN, USERNAME, protect

pytestmark = needs_r_package
DAYS = 12
TAS = day(*range(DAYS)).tas.values.ravel().tolist()
PRELUDE = """
    read <- function(...) as.vector(cb_read(cb_open(...), "tas"))
    expect_tas <- function(...) expect_equal(read(...), tas)
    for_host <- function(...) stats::setNames(list(list(...)), url)
"""


@pytest.fixture
def server(serve, tmp_path):
    for step in range(DAYS):
        write(f"site/a b+é/{step}.nc", day(step), encoding={"tas": {"zlib": True}})
    chunkbook.build("site/*/*.nc").save("site/beside.recipe")
    server = serve(tmp_path / "site")
    chunkbook.build(f"{server.url}/*/*.nc").save("urls.recipe")
    server.forget()
    return server


def test_ranges_are_fetched_at_once_and_again_after_faults(server):
    server.latency = 0.05
    faults = {"1.nc": 503, "2.nc": "drop", "3.nc": "short", "4.nc": "wrong range", "5.nc": (429, {"Retry-After": "0"})}
    server.fault = lambda request, name, nth: faults.get(name) if nth == 1 else None
    in_r(PRELUDE + 'expect_tas("urls.recipe"); expect_tas(paste0(url, "/beside.recipe"))', url=server.url, tas=TAS)
    assert server.most_running > 5


def test_a_source_that_is_gone_changed_or_out_of_reach_is_named(server):
    os.remove("site/a b+é/0.nc")
    write("site/a b+é/1.nc", day(1, salt=1), encoding={"tas": {"zlib": True}})
    os.utime("site/a b+é/4.nc", (1, 1))
    server.fault = lambda request, name, nth: {"2.nc": 500, "3.nc": "login"}.get(name)
    in_r(
        """
        x <- cb_open("urls.recipe", storage_options = list(retries = 1))
        kinds <- c("not_found", "changed", "unavailable", "unavailable")
        for (n in 1:4) {
          class <- paste0("chunkbook_source_", kinds[n])
          expect_error(cb_read(cb_isel(x, time = n)), paste0("/", n - 1, ".nc"), class = class)
        }
        expect_equal(as.vector(cb_read(cb_isel(x, time = 5))), tas)
        """,
        tas=day(4).tas.values.ravel().tolist(),
    )


def test_logins(server, serve, tmp_path):
    login_host = serve(tmp_path)
    protect(server, login_host)
    Path("netrc").write_text(f"machine 127.0.0.1 login {USERNAME} password {PASSWORD}\n")
    in_r(
        PRELUDE
        + """
        Sys.setenv(NETRC = "absent")
        expect_error(read("urls.recipe"), "401.*storage_options", class = "chunkbook_source_unavailable")
        expect_error(read("urls.recipe", storage_options = list(bearer_token = token)), "needs the host")
        expect_tas("urls.recipe", storage_options = for_host(bearer_token = token))
        expect_tas(paste0(url, "/beside.recipe"), storage_options = list(bearer_token = token))
        expect_tas("urls.recipe", storage_options = for_host(username = name, password = password, login_host = login))
        built <- cb_build(paste0(url, "/*/*.nc"), storage_options = list(bearer_token = token))
        expect_equal(as.vector(cb_read(built)), tas)
        Sys.setenv(NETRC = "netrc")
        expect_tas("urls.recipe")
        """,
        url=server.url, login=login_host.url, token=TOKEN, name=USERNAME, password=PASSWORD, tas=TAS,
    )  # fmt: skip
    assert len(login_host.requests) == 3  # one refusal, and one login for each of two reads of many files


def test_a_recipe_from_a_url_gets_neither_local_files_nor_the_login_of_its_own_host(server, serve, tmp_path):
    def make_absolute(data):
        table = pq.read_table(io.BytesIO(data))
        locations = [str(tmp_path / location) for location in table["location"].to_pylist()]
        sink = io.BytesIO()
        pq.write_table(table.set_column(0, "location", [locations]), sink)
        return sink.getvalue()

    chunkbook.build("site/*/*.nc").save("absolute.recipe")
    rewrite_member("absolute.recipe", "sources.parquet", make_absolute)
    stranger = serve(tmp_path)
    in_r(
        PRELUDE
        + """
        expect_error(read(paste0(url, "/absolute.recipe")), "allow_local = TRUE")
        expect_tas(paste0(url, "/absolute.recipe"), allow_local = TRUE)
        expect_tas(paste0(url, "/urls.recipe"), storage_options = list(bearer_token = "hush"))
        """,
        url=stranger.url,
        tas=TAS,
    )
    assert {headers["Authorization"] for _, _, headers, _ in server.requests} == {None}


def test_s3(server, bucket):
    for file in Path("site").rglob("*.*"):
        bucket.store.put(file.relative_to("site").as_posix(), file.read_bytes())
    chunkbook.build(f"{bucket.url}/*/*.nc", storage_options=bucket.options).save("keys.recipe")
    in_r(
        PRELUDE
        + """
        expect_tas("keys.recipe", storage_options = keys)
        expect_tas(paste0(url, "/beside.recipe"), storage_options = keys)
        expect_error(read("keys.recipe", storage_options = list(endpoint = keys$endpoint, anonymous = TRUE)), "403")
        Sys.setenv(AWS_ACCESS_KEY_ID = keys$access_key_id, AWS_SECRET_ACCESS_KEY = keys$secret_access_key)
        expect_tas("keys.recipe", storage_options = keys["endpoint"])
        """,
        url=bucket.url,
        keys=bucket.options,
        tas=TAS,
    )
