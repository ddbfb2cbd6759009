"""S3 on MinIO, and on a web server that stands in for what MinIO does not do."""

import json
from pathlib import Path

import pytest
import xarray as xr

import chunkbook
from chunkbook.storage import access
from chunkbook.storage.remote import objects
from chunkbook.storage.remote.credentials import s3_settings
from chunkbook.storage.write import atomic

from support.emulators import assert_reads_after_forking, s3_error, use_tls
from support.helpers import cli, day, refusal, write

KEYS = ["2020/a b.nc", "2020/été+1.nc", "2021/100%.nc", "2021/deep/#3?.nc"]
KEY_PAIR = {"access_key_id": "a", "secret_access_key": "b"}
EXPECTED = xr.decode_cf(day(0, 1, 2, 3))


def upload(bucket, key, step):
    bucket.store.put(f"data/{key}", Path(write(f"data/{key}", day(step))))


@pytest.fixture
def filled(bucket):
    for step, key in enumerate(KEYS):
        upload(bucket, key, step)
    bucket.store.put("data/2020/README.txt", b"not data")
    return bucket


@pytest.mark.parametrize(
    ("where", "days"),
    [("data/", 4), ("data", 4), ("data/**/*.nc", 4), ("data/**", 4), ("data/202?/*.nc", 3), ("d*/2020/*", 2)],
)
def test_globs_and_prefixes(filled, where, days):
    recipe = chunkbook.build(f"{filled.url}/{where}", storage_options=filled.options)
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED.isel(time=slice(days)))


def test_a_recipe_in_a_bucket(filled):
    url, options = f"{filled.url}/r.recipe", {"storage_options": filled.options}
    command = ["build", filled.url.replace("s3://", "/vsis3/") + "/data/", "-o", url, *filled.flags]
    assert cli(*command).returncode == 0 and "--overwrite" in cli(*command).stderr
    assert b"not-a-secret" not in bytes(filled.store.get("r.recipe").bytes())
    upload(filled, "2021/new.nc", 4)
    chunkbook.update(url, **options)
    xr.testing.assert_identical(xr.open_dataset(url, engine="chunkbook", **options), xr.decode_cf(day(*range(5))))
    upload(filled, KEYS[0], 9)
    assert list(chunkbook.load(url, **options).verify()) == [f"{filled.url}/data/{KEYS[0]}"]
    assert cli("relocate", url, f"{filled.url}/data", "data", *filled.flags).returncode == 0
    with pytest.raises(chunkbook.SourceError, match="may not read the local"):
        chunkbook.update(url, **options)
    assert len(chunkbook.update(url, allow_local=True, **options).sources) == 5


def test_an_uploaded_folder_opens_by_its_recipe(filled):
    chunkbook.build("data").save("r.recipe")
    filled.store.put("r.recipe", Path("r.recipe"))
    url, options = f"{filled.url}/r.recipe", {"storage_options": filled.options}
    xr.testing.assert_identical(chunkbook.load(url, **options).to_xarray(), EXPECTED)
    assert len(chunkbook.update(url, **options).sources) == 4


def test_the_later_of_two_writers_is_refused(filled):
    recipe, url = chunkbook.build("data"), f"{filled.url}/r.recipe"
    recipe.save(url, storage_options=filled.options)
    with access.adding(filled.options), atomic.locked(url):
        filled.store.put("r.recipe", b"someone else's")
        with pytest.raises(chunkbook.ChunkbookError, match="replaced meanwhile"):
            recipe.save(url, overwrite=True, storage_options=filled.options)


def test_missing_empty_and_forbidden_objects(filled):
    filled.store.put("empty.nc", b"")
    message = refusal([f"{filled.url}/gone.nc", f"{filled.url}/empty.nc"], storage_options=filled.options)
    assert "no such file" in message and "the file is empty" in message
    url = f"{filled.url}/data/{KEYS[0]}"
    assert "No credentials" in refusal(url, storage_options={"endpoint": filled.options["endpoint"]})
    message = refusal(url, storage_options=filled.options | {"secret_access_key": "hush"})
    assert "403" in message and "hush" not in message


def test_the_environment_profiles_and_options_for_one_bucket(filled, monkeypatch):
    url, (endpoint, key, secret) = f"{filled.url}/data/", filled.options.values()
    Path("credentials").write_text(f"[work]\naws_access_key_id={key}\naws_secret_access_key={secret}\n")
    Path("config").write_text(f"[profile work]\nendpoint_url={endpoint}\nregion=us-east-1\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    assert s3_settings(url) == (endpoint, None, True, False)
    with pytest.raises(chunkbook.UsageError, match="profile 'play'"):
        chunkbook.build(url, storage_options={"profile": "play"})
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    assert len(chunkbook.build(url).sources) == 4
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another account's")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "another-token")
    for options in ({"profile": "work"}, {"s3://bucket": filled.options}, {"key": key, "secret": secret}):
        assert len(chunkbook.build(url, storage_options=options).sources) == 4
    with access.adding({"profile": "work", "requester_pays": True}):
        assert s3_settings(url) == (endpoint, "us-east-1", False, True)


@pytest.fixture
def stand_in(serve, tmp_path):
    write("bucket/f.nc", day(0))
    return serve(tmp_path)


WRONG_REGION = {
    "moved": (301, {"x-amz-bucket-region": "af-south-1"}),
    "wrongly signed": s3_error(400, "AuthorizationHeaderMalformed", Region="af-south-1"),
    "opt-in": s3_error(400, "IllegalLocationConstraintException"),
}


@pytest.mark.parametrize("answer", WRONG_REGION)
def test_requester_pays_and_a_bucket_in_another_region(stand_in, answer):
    def check_region(request, name, nth):
        if (request.command, request.path) == ("HEAD", "/bucket") and answer == "opt-in":
            return 400, {"x-amz-bucket-region": "af-south-1"}
        return None if "/af-south-1/" in request.headers.get("Authorization", "") else WRONG_REGION[answer]

    stand_in.fault = check_region
    options = {"endpoint": stand_in.url, **KEY_PAIR, "requester_pays": True}
    recipe = chunkbook.build("s3://bucket/f.nc", storage_options=options)
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED.isel(time=[0]))
    assert stand_in.requests[-1][2]["x-amz-request-payer"] == "requester"
    with access.adding(options):
        assert s3_settings("s3://bucket") == (stand_in.url, "af-south-1", False, True)


def test_a_first_write_finds_the_region_and_trusts_the_named_certificates(stand_in, monkeypatch):
    def check_region(request, name, nth):
        if "/af-south-1/" not in request.headers["Authorization"]:
            return WRONG_REGION["wrongly signed"]
        return (200, {"ETag": '"1"'}, b"") if request.command == "PUT" else None

    stand_in.fault = check_region
    monkeypatch.setenv("AWS_CA_BUNDLE", use_tls(stand_in))
    with access.adding({"endpoint": stand_in.url, **KEY_PAIR}):
        assert objects.put("s3://bucket/new", b"data")


def test_a_throttled_write_is_tried_again_and_a_failed_one_names_the_status(stand_in):
    stand_in.fault = lambda request, name, nth: s3_error(503, "SlowDown") if nth == 1 else (200, {"ETag": '"1"'}, b"")
    with access.adding({"endpoint": stand_in.url, **KEY_PAIR, "retries": 1}):
        assert objects.put("s3://bucket/new", b"data")
        stand_in.fault = lambda request, name, nth: s3_error(400, "ExpiredToken")
        with pytest.raises(chunkbook.SourceUnavailable, match="ExpiredToken"):
            objects.put("s3://bucket/new", b"data")


def test_ceph_matches_an_etag_only_without_its_quotes(stand_in):
    def ceph(request, name, nth):
        if request.command != "PUT":
            return None
        path = Path("bucket", name)
        if "If-Match" in request.headers and request.headers["If-Match"] != str(path.stat().st_mtime_ns):
            return s3_error(412, "PreconditionFailed")
        path.write_bytes(request.body)
        return 200, {"ETag": f'"{path.stat().st_mtime_ns}"'}, b""

    stand_in.fault = ceph
    url = "s3://bucket/r.recipe"
    with access.adding({"endpoint": stand_in.url, **KEY_PAIR}):
        chunkbook.build("s3://bucket/f.nc").save(url)
        first = objects.version(url)
        write("bucket/f.nc", day(5))
        chunkbook.update(url)
        assert not objects.put(url, b"late", first)
        xr.testing.assert_identical(chunkbook.load(url).to_xarray(), xr.decode_cf(day(5)))


def test_a_redirect_does_not_carry_the_signature(stand_in, serve, tmp_path):
    mirror = serve(tmp_path)
    stand_in.fault = lambda request, name, nth: (307, {"Location": mirror.url + request.path})
    chunkbook.build("s3://bucket/f.nc", storage_options={"endpoint": stand_in.url, **KEY_PAIR, "session_token": "hush"})
    assert mirror.requests and not any(
        "hush" in str(headers) or "AWS4" in str(headers) for *_, headers, _ in mirror.requests
    )


def test_conditions_on_a_write(bucket):
    url = f"{bucket.url}/lock"
    with access.adding(bucket.options):
        assert objects.version(url) is None and objects.get(url) is None
        assert objects.put(url, b"first", "create") and not objects.put(url, b"second", "create")
        first = objects.version(url)
        assert objects.put(url, b"third", first) and not objects.put(url, b"fourth", first)
        assert objects.get(url) == b"third" and objects.descendants(bucket.url) == [url]
        objects.delete([url, f"{url}-absent"])
        assert objects.children(bucket.url) == []


def test_forked_children_read_a_bucket(filled):
    assert_reads_after_forking(f"{filled.url}/data/", filled.options, EXPECTED)


def test_settings_that_only_obstore_knows(filled):
    recipe = chunkbook.build(f"{filled.url}/data/", storage_options=filled.options | {"aws_imdsv1_fallback": False})
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED)


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_stores_are_anonymous_and_get_no_web_token(stand_in, scheme):
    options = {"endpoint": stand_in.url, "base_url": stand_in.url, "account_name": "me", "bearer_token": "hush"}
    recipe = chunkbook.build(f"{scheme}://bucket/f.nc", storage_options=options)
    xr.testing.assert_identical(recipe.to_xarray(), EXPECTED.isel(time=[0]))
    assert "hush" not in json.dumps([dict(headers) for _, _, headers, _ in stand_in.requests])
    assert not any("Authorization" in headers for _, _, headers, _ in stand_in.requests)
