"""Azure on Azurite, and Google Cloud Storage on an emulator."""

import hashlib
import hmac
import secrets
import shutil
import sys
from base64 import b64decode, b64encode
from email.utils import formatdate
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import urllib3
import xarray as xr
from obstore.store import AzureStore

import chunkbook
from chunkbook.storage import access, locations, trees
from chunkbook.storage.remote import objects
from chunkbook.storage.remote.clients import bucket_for

from support.emulators import assert_reads_after_forking, free_ports, listening, read_after_forking
from support.helpers import day, refusal, write

ACCOUNT, ACCOUNT_KEY = "tester", b64encode(b"not-a-secret").decode()
API_VERSION = "2020-12-06"
KEYS = ["2020/a b.nc", "2020/été+1.nc", "2021/100%.nc"]
EXPECTED = xr.decode_cf(day(0, 1, 2))


@pytest.fixture(scope="module")
def azurite():
    if not shutil.which("azurite-blob"):
        pytest.skip("no Azure emulator; `make azurite` installs one")
    (port,) = free_ports(1)
    flags = ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port), *flags]
    with listening(command, port, {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}):
        yield f"http://127.0.0.1:{port}/{ACCOUNT}"


def sign(*lines):
    return b64encode(hmac.digest(b64decode(ACCOUNT_KEY), "\n".join(lines).encode(), hashlib.sha256)).decode()


def create_container(endpoint, name, is_public):
    headers = {"x-ms-blob-public-access": "container"} if is_public else {}
    headers |= {"x-ms-date": formatdate(usegmt=True), "x-ms-version": API_VERSION}
    lines = [f"{header}:{value}" for header, value in headers.items()]
    signature = sign("PUT", *[""] * 11, *lines, f"/{ACCOUNT}/{ACCOUNT}/{name}", "restype:container")
    headers["Authorization"] = f"SharedKey {ACCOUNT}:{signature}"
    assert urllib3.request("PUT", f"{endpoint}/{name}?restype=container", headers=headers).status == 201


def shared_access_signature(name):
    permissions, expiry = "racwdl", "2099-01-01T00:00:00Z"
    signature = sign(permissions, "", expiry, f"/blob/{ACCOUNT}/{name}", "", "", "", API_VERSION, "c", *[""] * 7)
    return urlencode({"sp": permissions, "se": expiry, "sv": API_VERSION, "sr": "c", "sig": signature})


def filled_container(endpoint, login):
    name = f"c{secrets.token_hex(4)}"
    create_container(endpoint, name, is_public=login == "none")
    options = {"endpoint": endpoint, "account_name": ACCOUNT}
    store = AzureStore(name, config=options | {"account_key": ACCOUNT_KEY}, client_options={"allow_http": True})
    for step, key in enumerate(KEYS):
        store.put(f"data/{key}", Path(write(f"data/{key}", day(step))))
    store.put("empty", b"")
    logins = {"none": {}, "key": {"account_key": ACCOUNT_KEY}, "sas": {"sas_token": shared_access_signature(name)}}
    return SimpleNamespace(name=name, url=f"az://{name}", options=options | logins[login], store=store)


@pytest.mark.parametrize("login", ["none", "sas", "key"])
def test_azure_globs_and_reads(azurite, login):
    container = filled_container(azurite, login)
    with access.adding(container.options):
        for where, days in [("data/", 3), ("d*/20*/*.nc", 3), ("data/2020/a*", 1)]:
            recipe = chunkbook.build(f"{container.url}/{where}")
            xr.testing.assert_identical(recipe.to_xarray(), EXPECTED.isel(time=slice(days)))
        assert trees.read_key(container.url, "empty") == b""
        assert trees.read_key(container.url, "absent") is None


@pytest.mark.parametrize("login", ["sas", "key"])
def test_azure_writes(azurite, login):
    container = filled_container(azurite, login)
    url = f"{container.url}/r.recipe"
    with access.adding(container.options):
        chunkbook.build(f"{container.url}/data/").save(url)
        first = objects.version(url)
        container.store.put("data/new.nc", Path(write("new.nc", day(3))))
        recipe = chunkbook.update(url)
        assert not objects.put(url, b"late", first) and not objects.put(url, b"late", "create")
        xr.testing.assert_identical(chunkbook.load(url).to_xarray(), xr.decode_cf(day(0, 1, 2, 3)))
        for _ in range(2):
            recipe.convert(f"{container.url}/out.zarr", overwrite=True)
        xr.testing.assert_equal(chunkbook.build(f"{container.url}/out.zarr").to_xarray(), recipe.to_xarray())
        objects.delete([f"{container.url}/absent", url])
        assert objects.get(url) is None


def test_an_abfss_url_names_the_account(azurite):
    container = filled_container(azurite, "key")
    options = {"endpoint": azurite, "account_key": ACCOUNT_KEY}
    url = f"abfss://{container.name}@{ACCOUNT}.dfs.core.windows.net"
    chunkbook.build(f"{url}/data/**/*.nc", storage_options=options).save("r.recipe")
    recipe = chunkbook.update("r.recipe", storage_options={url: options})
    assert recipe.sources[0] == f"az://{container.name}@{ACCOUNT}/data/{KEYS[0]}"
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)


def test_azure_credentials_stay_with_their_account():
    """This only makes clients, and sends nothing."""
    with access.adding({"account_name": "mine", "sas_token": "sig=hush", "endpoint": "http://127.0.0.1:1"}):
        assert not bucket_for("az://c@mine/a.nc").settings.is_anonymous
        theirs = bucket_for("az://c@theirs/a.nc").settings
        assert theirs.is_anonymous and theirs.config == {"account_name": "theirs"}
        with pytest.raises(chunkbook.SourceError, match="not on Azure's public cloud"):
            bucket_for("az://c@host.example/a.nc")
    with pytest.raises(chunkbook.UsageError, match="holds credentials"):
        locations.refuse_credentials("az://me:hush@account/a.nc")


@pytest.mark.parametrize("login", [{}, {"sas_token": "sv=2020-12-06&sig=hush"}, {"account_key": "aHVzaA=="}])
def test_a_refused_azure_login_is_no_absence(azurite, login):
    container = filled_container(azurite, "key")
    with access.adding({"endpoint": azurite, "account_name": ACCOUNT, **login}):
        with pytest.raises(chunkbook.SourceUnavailable) as caught:
            trees.read_key(container.url, f"data/{KEYS[0]}")
        assert "hush" not in str(caught.value)


def test_azure_after_forking(azurite):
    container = filled_container(azurite, "sas")
    assert_reads_after_forking(f"{container.url}/data/", container.options, EXPECTED)
    container = filled_container(azurite, "key")
    assert b"get_context('spawn')" in read_after_forking(f"{container.url}/data/", container.options).stderr


def test_google_reads():
    """The emulator has no listing in the protocol that we speak, and checks no login."""
    if not find_spec("gcp_storage_emulator"):
        pytest.skip("gcp-storage-emulator is not installed")
    (port,) = free_ports(1)
    address = ["--host", "127.0.0.1", "--port", str(port)]
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", *address, "--in-memory", "--default-bucket", "b"]
    options = {"base_url": f"http://127.0.0.1:{port}"}
    with listening([*command, "--quiet"], port):
        for step in range(3):
            data = Path(write("f.nc", day(step))).read_bytes()
            upload = f"{options['base_url']}/upload/storage/v1/b/b/o?uploadType=media&name=d/{step}.nc"
            urllib3.request("POST", upload, body=data, headers={"Content-Type": "application/x-netcdf"})
        recipe = chunkbook.build([f"gs://b/d/{step}.nc" for step in range(3)], storage_options=options)
        xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)
        assert "no such file" in refusal("gs://b/d/absent.nc", storage_options=options)


def test_google_with_a_token(serve, tmp_path):
    write("bucket/f.nc", day(0))
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: None if request.headers["Authorization"] == "Bearer good" else 401
    recipe = chunkbook.build(
        "gs://bucket/f.nc", storage_options={"base_url": server.url, "google_bearer_token": "good"}
    )
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED.isel(time=[0]))
    assert "401" in refusal("gs://bucket/f.nc", storage_options={"base_url": server.url, "google_bearer_token": "old"})
