"""Where the keys for S3 come from. Every service that hands them out is MinIO or a stand-in on loopback."""

import hashlib
import json
import logging
import os
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import xarray as xr

import chunkbook
from chunkbook.storage import access
from chunkbook.storage.remote import aws_keys, objects
from chunkbook.storage.remote.bucket_settings import bucket_settings
from chunkbook.storage.remote.credentials import s3_keys, s3_settings

from support.emulators import public_bucket, s3_error
from support.helpers import day, refusal, write
from support.servers import PASSWORD, TOKEN, USERNAME, protect

URL = "s3://bucket/f.nc"
EXPECTED = xr.decode_cf(day(0))


def configure(config="", credentials=""):
    for variable, text in (("AWS_CONFIG_FILE", config), ("AWS_SHARED_CREDENTIALS_FILE", credentials)):
        path = Path(os.environ[variable])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def keys_of(name, key="GOOD", secret="hush"):
    return f"[{name}]\naws_access_key_id={key}\naws_secret_access_key={secret}\n"


def in_minutes(minutes):
    return (datetime.now(UTC) + timedelta(minutes=minutes)).replace(microsecond=0)


def assert_reads(url=URL, **options):
    xr.testing.assert_identical(chunkbook.build(url, storage_options=options).to_xarray(), EXPECTED)


@pytest.fixture
def store(serve, tmp_path, monkeypatch):
    """A bucket that accepts the key ids in `valid`, and calls all others expired."""
    write("bucket/f.nc", day(0))
    server = serve(tmp_path)
    server.valid = {"GOOD"}

    def check(request, name, nth):
        signature = re.search(r"Credential=(\w+)/", request.headers["Authorization"] or "")
        if not signature:
            return s3_error(403, "AccessDenied")
        return None if signature[1] in server.valid else s3_error(400, "ExpiredToken")

    server.fault = check
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.url)
    return server


@pytest.fixture
def issuer(serve, tmp_path, monkeypatch):
    """The address of every other AWS service, the metadata service included."""
    server = serve(tmp_path)
    server.fault = lambda request, name, nth: 404
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    return server


def as_json(document):
    return 200, {"Content-Type": "application/json"}, json.dumps(document).encode()


def temporary_keys(key="GOOD", minutes=60):
    expiration = in_minutes(minutes).isoformat()
    return {"AccessKeyId": key, "SecretAccessKey": "hush", "Token": "hush", "Expiration": expiration}


def test_the_default_profile_and_its_endpoint(store, issuer, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3"), monkeypatch.delenv("AWS_ENDPOINT_URL")
    configure(
        f"[default]\nregion=eu-north-1\nservices=ours\n[services ours]\ns3=\n  endpoint_url={store.url}\n",
        keys_of("default"),
    )
    assert s3_settings(URL) == (store.url, "eu-north-1", False, False)
    assert_reads()


def test_a_program_that_prints_keys(store, issuer):
    Path("keys.py").write_text(f"print({json.dumps({'Version': 1, **temporary_keys()})!r})")
    configure(f"[profile work]\ncredential_process={sys.executable} keys.py\n")
    assert_reads(profile="work")


def test_an_assumed_role_reads_and_writes(bucket, issuer, monkeypatch, caplog):
    endpoint, key, secret = bucket.options.values()
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    role = "[profile role]\nrole_arn=arn:aws:iam::123456789012:role/reader\nsource_profile=base\nregion=us-east-1\n"
    configure(role, keys_of("base", key, secret))
    bucket.store.put("f.nc", Path(write("f.nc", day(0))))
    with caplog.at_level(logging.DEBUG), access.adding({"profile": "role"}):
        chunkbook.build(f"{bucket.url}/*.nc").save(f"{bucket.url}/r.recipe")
        xr.testing.assert_identical(chunkbook.load(f"{bucket.url}/r.recipe").to_xarray(), EXPECTED)
        keys = s3_keys(bucket.url)
    assert keys["access_key_id"] != key
    assert keys["session_token"] not in caplog.text and keys["secret_access_key"] not in caplog.text


def test_a_web_identity(store, issuer):
    keys = temporary_keys() | {"SessionToken": "hush"}
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
    result = "AssumeRoleWithWebIdentityResult"
    answer = f"<Response><{result}><Credentials>{fields}</Credentials></{result}></Response>"
    issuer.fault = lambda request, name, nth: (200, {}, answer.encode()) if b"=my-token" in request.body else 403
    Path("token").write_text("my-token")
    assert_reads(web_identity_token_file="token", role_arn="arn:aws:iam::123456789012:role/a", sts_endpoint=issuer.url)


@pytest.mark.parametrize("minutes_left", [60, -1])
def test_single_sign_on(store, issuer, tmp_path, monkeypatch, minutes_left):
    from botocore.credentials import SSOProvider

    monkeypatch.setattr(SSOProvider, "_SSO_TOKEN_CACHE_DIR", str(tmp_path))  # which is fixed on import, below ~
    start = f"{issuer.url}/start"
    configure(f"[default]\nsso_start_url={start}\nsso_region=us-east-1\nsso_account_id=1\nsso_role_name=a\n")
    token = {"accessToken": "signed-on", "expiresAt": in_minutes(minutes_left).isoformat()}
    Path(f"{hashlib.sha1(start.encode()).hexdigest()}.json").write_text(json.dumps(token))
    keys = {"accessKeyId": "GOOD", "secretAccessKey": "hush", "sessionToken": "hush"}
    answer = as_json({"roleCredentials": keys | {"expiration": int(in_minutes(60).timestamp()) * 1000}})
    refused = 401, {"x-amzn-errortype": "UnauthorizedException"}, b"{}"
    issuer.fault = lambda request, name, nth: answer if minutes_left > 0 else refused
    if minutes_left > 0:
        assert_reads()
    else:
        assert "aws sso login" in refusal(URL)
        store.fault = lambda request, name, nth: None
        assert_reads()  # a public bucket needs no sign-on


def test_a_containers_keys_are_renewed_before_they_expire(store, issuer, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{issuer.url}/keys")
    issuer.fault = lambda request, name, nth: as_json(temporary_keys("OLD", 1) if nth == 1 else temporary_keys())
    assert_reads()
    assert issuer.tries == {"keys": 2}
    assert all("GOOD" in headers["Authorization"] for _, _, headers, _ in store.requests)


def test_keys_that_another_program_renews_are_read_again(store, issuer):
    configure(credentials=keys_of("default"))
    dataset = chunkbook.build(URL).to_xarray()
    store.valid = {"NEWER"}
    configure(credentials=keys_of("default", "NEWER"))
    xr.testing.assert_identical(dataset, EXPECTED)


def as_metadata_service(request, name, nth):
    if request.command == "PUT":
        return 200, {}, b"session"
    return as_json(temporary_keys()) if name == "reader" else (200, {}, b"reader")


def test_the_metadata_service_is_asked_only_if_allowed(store, issuer):
    issuer.fault = as_metadata_service
    assert "No credentials" in refusal(URL)
    role = "role_arn=arn:aws:iam::123456789012:role/a"
    configure(
        f"[default]\ndefaults_mode=auto\n{role}\nsource_profile=machine\n"
        f"[profile machine]\n{role}\ncredential_source=Ec2InstanceMetadata\n"
    )
    assert 'storage_options={"instance_role": True}' in refusal(URL)
    assert not issuer.requests

    session = aws_keys.sdk_session(bucket_settings("s3", {}), timeout=1)
    assert "iam-role" not in [provider.METHOD for provider in session.get_component("credential_provider").providers]
    assert session.get_config_variable("defaults_mode") == "legacy"

    configure()
    assert_reads(instance_role=True)
    assert issuer.requests


@pytest.mark.parametrize("where", ["environment", "profile"])
def test_a_public_bucket_is_read_in_spite_of_stale_keys(s3, monkeypatch, where):
    write("public/open/f.nc", day(0)), write("public/closed/f.nc", day(0))
    name = public_bucket(s3, "public", readable="open/*", listable=True)
    if where == "profile":
        configure(credentials=keys_of("default", "STALE"))
    else:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "STALE"), monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    with access.adding({"endpoint": s3["endpoint"]}):
        assert_reads(f"s3://{name}/open/*.nc")
        assert s3_settings(f"s3://{name}").anonymous
        with pytest.raises(chunkbook.SourceUnavailable, match="InvalidAccessKeyId"):
            objects.get(f"s3://{name}/closed/f.nc")


@pytest.mark.parametrize("login", ["token", "password"])
def test_keys_from_nasas_key_server(store, issuer, serve, tmp_path, login):
    def issue(key):
        keys = {"accessKeyId": key, "secretAccessKey": "hush", "sessionToken": "hush"}
        Path("s3credentials").write_text(json.dumps(keys | {"expiration": str(in_minutes(60))}))
        store.valid = {key}

    key_server, login_host = serve(tmp_path), serve(tmp_path)
    protect(key_server, login_host)
    options = {"s3credentials": f"{key_server.url}/s3credentials"}
    assert "no keys came from" in refusal(URL, storage_options=options)
    if login == "token":
        options["bearer_token"] = TOKEN
    else:
        options |= {"username": USERNAME, "password": PASSWORD, "login_host": login_host.url}

    issue("FIRST")
    chunkbook.build(URL, storage_options=options).save("r.recipe")
    dataset = xr.open_dataset("r.recipe", storage_options=options, cache=False)
    xr.testing.assert_identical(dataset.compute(), EXPECTED)
    issue("SECOND")
    xr.testing.assert_identical(dataset.compute(), EXPECTED)
    assert b"hush" not in Path("r.recipe").read_bytes()
    assert all(headers["Authorization"].startswith("AWS4") for _, _, headers, _ in store.requests)


def test_bad_profiles(store, issuer):
    configure("[profile empty]\nregion=us-east-1\n")
    for name in ("absent", "empty"):
        with pytest.raises(chunkbook.UsageError, match=f"profile '{name}'"):
            chunkbook.build(URL, storage_options={"profile": name})
    configure(credentials="aws_secret_access_key=hush")
    with pytest.raises(chunkbook.UsageError, match="aws-credentials: is malformed") as caught:
        chunkbook.build(URL)
    assert "hush" not in str(caught.value)
