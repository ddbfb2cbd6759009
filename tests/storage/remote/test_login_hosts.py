"""Servers that send a request on to a login host, as NASA's do."""

import logging
import os
import pickle
from pathlib import Path

import pytest
import xarray as xr

import chunkbook
from chunkbook.storage.access import parse_options
from chunkbook.storage.remote import logins

from support.emulators import assert_reads_after_forking
from support.helpers import day, refusal, write
from support.servers import PASSWORD, TOKEN, USERNAME, protect

DAYS = 30
EXPECTED = xr.decode_cf(day(*range(DAYS)))
NAME_AND_PASSWORD = {"username": USERNAME, "password": PASSWORD}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for step in range(DAYS):
        write(folder / f"f{step}.nc", day(step))
    return folder


@pytest.fixture
def server(serve, archive):
    server = serve(archive)
    server.login_host = serve(archive)
    protect(server, server.login_host)
    server.takes_token, server.latency = False, 0.01
    server.urls = [f"{server.url}/f{step}.nc" for step in range(DAYS)]
    server.options = {server.login_host.url: NAME_AND_PASSWORD}
    return server


@pytest.mark.parametrize("way", ["netrc", "for the login host", "password", "token"])
def test_many_requests_log_in_once(server, way):
    options = {
        "netrc": {},
        "for the login host": server.options,
        "password": {**NAME_AND_PASSWORD, "login_host": server.login_host.url},
        "token": {"bearer_token": TOKEN, "login_host": server.login_host.url},
    }[way]
    if way == "netrc":
        Path(os.environ["NETRC"]).parent.mkdir(parents=True)
        Path(os.environ["NETRC"]).write_text(f"machine 127.0.0.1 login {USERNAME} password {PASSWORD}\n")
    recipe = chunkbook.build(server.urls, storage_options=options)
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)
    assert len(server.login_host.requests) == 1
    if way == "for the login host":
        assert not any("Authorization" in headers for _, _, headers, _ in server.requests)


def test_tasks_share_a_login_and_renew_it_once(server):
    chunkbook.build(server.urls, storage_options=server.options).save("r.recipe")
    pickled = pickle.dumps(xr.open_dataset("r.recipe", storage_options=server.options))
    for session in ("second", "third"):
        server.session = session
        server.login_host.forget()
        for step in range(3):
            xr.testing.assert_identical(
                pickle.loads(pickled).isel(time=slice(step, None)), EXPECTED.isel(time=slice(step, None))
            )
        assert len(server.login_host.requests) == 1


def test_a_cookie_serves_only_those_who_gave_the_login(server):
    chunkbook.build(server.urls, storage_options=server.options).save("r.recipe")
    with pytest.raises(chunkbook.SourceUnavailable, match="401"):
        xr.load_dataset("r.recipe")


def test_a_forked_child_logs_in(server):
    assert_reads_after_forking(server.urls, server.options, EXPECTED)


def test_a_password_follows_no_redirect_to_an_unknown_host(server):
    message = refusal(server.urls[0], storage_options=NAME_AND_PASSWORD)
    assert f'storage_options={{"login_host": "{server.login_host.url}"}}' in message
    assert not any("Authorization" in headers for _, _, headers, _ in server.login_host.requests)


def test_earthdata_is_a_login_host_for_named_hosts_only():
    """This only works out headers, and sends nothing."""
    access = parse_options({"bearer_token": TOKEN}).naming(["https://named.example/a.nc"])
    earthdata = "https://urs.earthdata.nasa.gov"
    assert logins.authorization(earthdata, "https://named.example", access) == f"Bearer {TOKEN}"
    assert not logins.authorization(earthdata, "https://other.example", access)
    assert not logins.authorization(earthdata.replace("https", "http"), "https://named.example", access)
    assert not logins.authorization(f"{earthdata}.example", "https://named.example", access)


def test_a_wrong_password_is_not_tried_for_every_file(server):
    server.login_host.latency = 0.5
    message = refusal(server.urls, storage_options={server.login_host.url: {"username": USERNAME, "password": "hush"}})
    assert "401" in message and "Check the credentials" in message and "hush" not in message
    assert len(server.login_host.requests) < DAYS / 3


def test_a_login_form_is_reported_with_its_host(server):
    server.login_host.fault = lambda request, name, nth: "login"
    for inputs in (f"{server.url}/*.nc", f"@{server.urls[0]}"):
        with pytest.raises(chunkbook.SourceUnavailable, match="login page") as caught:
            chunkbook.build(inputs)
        assert server.login_host.url in caught.value.remedy


def test_a_mirror_with_a_login_of_its_own_is_read_in_parallel(server, serve, archive):
    mirror = serve(archive)
    mirror.latency = 0.1
    mirror.fault = lambda request, name, nth: None if request.headers["Authorization"] else 401
    server.fault = lambda request, name, nth: (302, {"Location": mirror.url + request.path})
    chunkbook.build(server.urls, storage_options={mirror.url: NAME_AND_PASSWORD})
    assert mirror.most_running > 4


def test_no_signature_reaches_a_log(server, serve, archive, caplog):
    mirror = serve(archive)
    server.fault = lambda request, name, nth: (302, {"Location": f"{mirror.url}{request.path}?Signature=hush"})
    options = {"endpoint": mirror.url, "access_key_id": "a", "secret_access_key": "b", "session_token": "hush"}
    with caplog.at_level(logging.DEBUG):
        chunkbook.build(server.urls[0])
        refusal("s3://bucket/absent.nc", storage_options=options)
    assert len(mirror.requests) > 1 and "hush" not in caplog.text
