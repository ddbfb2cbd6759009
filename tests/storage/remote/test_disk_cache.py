"""The disk cache: a repeated read fetches no data, and nothing that happens to a source or the folder misleads it."""

import multiprocessing
import os
import pickle
import shutil
import sqlite3
import sys
import time
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import chunkbook
from chunkbook.cli import app
from chunkbook.server import create_app

from support.helpers import day, write
from support.servers import TOKEN, protect
from support.serving import running

GRID = {"lat": np.linspace(-60, 60, 200), "lon": np.linspace(0, 300, 300)}
CHUNKED = {"tas": {"zlib": True, "complevel": 1, "chunksizes": (1, 40, 60)}}
LONG_AGO = 1_600_000_000


def write_day(step, seed=0, encoding=CHUNKED):
    """A file of some 200 kB, which is several of the cache's blocks."""
    dataset = day(step, **GRID)
    dataset.tas[:] = np.random.default_rng([step, seed]).random(dataset.tas.shape)
    path = write(f"data/tas_2020010{step + 1}.nc", dataset, encoding=encoding)
    os.utime(path, (LONG_AGO + seed, LONG_AGO + seed))


def expected():
    return xr.concat([xr.load_dataset(path, engine="netcdf4") for path in sorted(Path("data").glob("*.nc"))], "time")


def index(server, **options):
    chunkbook.build(f"{server.url}/*.nc", **options).save("tas.recipe", overwrite=True)
    server.forget()


@pytest.fixture
def server(serve, tmp_path):
    for step in range(3):
        write_day(step)
    server = serve(tmp_path / "data")
    index(server)
    return server


def fetched(server):
    """The bytes of files that the server has sent since this was last asked."""
    total = sum(length for *_, length in server.served)
    server.forget()
    return total


def read(**options):
    return xr.open_dataset("tas.recipe", cache="kept", **options).load()


def database():
    (path,) = Path("kept").rglob("*.db")
    return path


def change_rows(statement, *values):
    with closing(sqlite3.connect(database())) as connection, connection:
        assert connection.execute(statement, values).rowcount > 0


def folder_bytes():
    return sum(path.stat().st_size for path in Path("kept").rglob("*") if path.is_file())


def converted(**options):
    chunkbook.load("tas.recipe").convert("out.zarr", overwrite=True, quiet=True, **options)
    return xr.open_zarr("out.zarr")


def extracted(**options):
    chunkbook.load("tas.recipe").extract("out.nc", overwrite=True, quiet=True, **options)
    return xr.load_dataset("out.nc")


def joined(**options):
    recipe = chunkbook.load("tas.recipe", **options)
    return chunkbook.concat([recipe.isel(time=[0]), recipe.isel(time=[1, 2])], dim="time").to_xarray()


WAYS_TO_READ = {
    "open_dataset": lambda cache: xr.open_dataset("tas.recipe", cache=cache),
    "dask": lambda cache: xr.open_dataset("tas.recipe", engine="chunkbook", chunks={}, cache=Path(cache)),
    "storage_options": lambda cache: xr.load_dataset("tas.recipe", storage_options={"cache": cache}),
    "open_mfdataset": lambda cache: xr.open_mfdataset(["tas.recipe"], cache=cache),
    "open_datatree": lambda cache: xr.open_datatree("tas.recipe", cache=cache),
    "open_groups": lambda cache: xr.open_groups("tas.recipe", cache=cache)["/"],
    "pickled": lambda cache: pickle.loads(pickle.dumps(xr.open_dataset("tas.recipe", cache=cache))),
    "load": lambda cache: chunkbook.load("tas.recipe", cache=cache).to_xarray(),
    "to_xarray": lambda cache: chunkbook.load("tas.recipe").to_xarray(cache=cache),
    "to_datatree": lambda cache: chunkbook.load("tas.recipe").to_datatree(cache=cache),
    "to_store": lambda cache: xr.open_zarr(chunkbook.load("tas.recipe").to_store(cache=cache)),
    "convert": lambda cache: converted(cache=cache),
    "extract": lambda cache: extracted(cache=cache),
    "concat": lambda cache: joined(cache=cache),
}


@pytest.mark.parametrize("way", WAYS_TO_READ)
def test_a_repeated_read_fetches_no_data(server, way):
    np.testing.assert_array_equal(WAYS_TO_READ[way]("kept")["tas"], expected().tas)
    assert fetched(server) > 500_000
    np.testing.assert_array_equal(WAYS_TO_READ[way]("kept")["tas"], expected().tas)
    assert fetched(server) == 0


@pytest.mark.parametrize(
    "command",
    ["convert tas.recipe o.zarr", "convert URL/*.nc o.zarr", "extract tas.recipe o.nc", "plot tas.recipe tas -o o.png"],
)
def test_a_repeated_command_fetches_no_data(server, command):
    arguments = [*command.replace("URL", server.url).split(), "--overwrite", "--cache", "kept", "--cache-size", "5MB"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert fetched(server) > 0
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert fetched(server) == 0


def test_a_size_needs_a_folder(server):
    with pytest.raises(chunkbook.UsageError, match="Add --cache FOLDER"):
        CliRunner().invoke(app, ["extract", "tas.recipe", "o.nc", "--cache-size", "1GB"], catch_exceptions=False)


def test_a_restarted_server_fetches_no_data(server):
    answers = []
    for _ in range(2):
        server.forget()
        with running(create_app("tas.recipe", cache="kept")) as url, urlopen(f"{url}/dap/tas.dods?tas") as answer:
            answers.append(answer.read())
    assert len(answers[0]) > 700_000 and answers[0] == answers[1]
    assert fetched(server) == 0


def test_true_and_false_are_for_xarray(server):
    for cache, fetches_again in ((True, False), (False, True)):
        for dataset in xr.open_dataset("tas.recipe", cache=cache), chunkbook.load("tas.recipe").to_xarray(cache=cache):
            dataset.tas.to_numpy()
            server.forget()
            dataset.tas.to_numpy()
            assert bool(fetched(server)) == fetches_again
    assert sorted(os.listdir()) == ["data", "tas.recipe"]


def test_another_selection_of_the_same_chunks_is_a_hit(server):
    tas = xr.open_dataset("tas.recipe", cache="kept").tas
    for column in range(0, 300, 120):
        tas[1, 80, column].load()
    assert 0 < fetched(server) < 100_000
    cells = {"time": 1, "lat": [85, 86, 119], "lon": [59, 130, 131, 299]}
    np.testing.assert_array_equal(tas.isel(cells), expected().tas.isel(cells))
    assert fetched(server) == 0


def test_a_first_read_takes_no_further_request_and_a_partial_hit_fetches_the_rest(server):
    tas = xr.open_dataset("tas.recipe", cache="kept").tas
    tas[0, :80].load()
    assert [method for method, *_ in server.requests] == ["GET"]
    first = fetched(server)
    np.testing.assert_array_equal(tas[0], expected().tas[0])
    assert first + fetched(server) <= os.path.getsize("data/tas_20200101.nc")


def test_a_lazy_recipe_on_a_server(server):
    chunkbook.build(f"{server.url}/*.nc", lazy=True).save("data/lazy.recipe")
    for _ in range(2):
        server.forget()
        dataset = xr.open_dataset(f"{server.url}/lazy.recipe", engine="chunkbook", cache="kept")
        xr.testing.assert_equal(dataset, expected())
    assert fetched(server) == 0


def test_members_of_a_remote_archive(server):
    with zipfile.ZipFile("data/all.zip", "w") as archive:
        for path in Path("data").glob("*.nc"):
            archive.write(path, path.name)
    chunkbook.build(f"{server.url}/all.zip!/*.nc").save("tas.recipe", overwrite=True)
    for _ in range(2):
        server.forget()
        xr.testing.assert_equal(read(), expected())
    assert fetched(server) == 0


def test_a_bucket(bucket, monkeypatch):
    from chunkbook.storage.remote.http_buckets import HttpBucket

    for seed in range(2):
        write_day(0, seed, encoding={})
        bucket.store.put("a.nc", Path("data/tas_20200101.nc"))
        chunkbook.build(f"{bucket.url}/a.nc", storage_options=bucket.options).save("tas.recipe", overwrite=True)
        xr.testing.assert_equal(read(storage_options=bucket.options), expected())
    monkeypatch.setattr(HttpBucket, "read_range", lambda *_: pytest.fail("data was fetched"))
    xr.testing.assert_equal(read(storage_options=bucket.options), expected())
    assert bucket.options["secret_access_key"].encode() not in database().read_bytes()


def test_a_changed_source_is_refused_and_then_read_anew(server):
    read()
    write_day(1, seed=1)
    with pytest.raises(chunkbook.SourceChanged, match="tas_20200102"):
        read()
    chunkbook.update("tas.recipe", storage_options={"cache": "kept"})
    xr.testing.assert_equal(read(), expected())
    os.remove("data/tas_20200103.nc")
    with pytest.raises(chunkbook.SourceNotFound, match="tas_20200103"):
        read()


def replace_last_values(seed):
    """Change an uncompressed file behind its header, which the recipe cannot notice."""
    path = Path("data/tas_20200101.nc")
    old = expected().tas.values[0, -1].tobytes()
    new = np.random.default_rng(seed).random(300, "f4").tobytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.fixture
def uncompressed(server):
    write_day(0, encoding={})
    index(server)
    return server


def test_new_values_behind_the_same_header(uncompressed):
    before = read()
    replace_last_values(1)
    assert not before.equals(expected())
    xr.testing.assert_equal(read(), expected())
    uncompressed.forget()
    xr.testing.assert_equal(read(), expected())
    assert fetched(uncompressed) == 0


def test_a_change_between_the_check_and_the_fetch(uncompressed):
    tas = xr.open_dataset("tas.recipe", cache="kept").tas
    tas[0, -1].load()

    def change_after_head(request, name, nth):
        if nth == 2:
            path.write_bytes(changed)

    path = Path("data/tas_20200101.nc")
    changed = path.read_bytes().replace(expected().tas.values[0, -1].tobytes(), bytes(1200))
    uncompressed.forget()
    uncompressed.fault = change_after_head
    with pytest.raises(chunkbook.SourceChanged):
        tas[0].load()


def replace_headers(monkeypatch, server, replacements):
    """Make the server send other values for some headers, or leave out those whose value is None."""
    handler = server.RequestHandlerClass.func
    send_header = handler.send_header

    def send_replaced(self, name, text):
        text = replacements.get(name, text)
        if text is not None:
            send_header(self, name, text)

    monkeypatch.setattr(handler, "send_header", send_replaced)


@pytest.mark.parametrize("etag", [None, 'W/"1"'])
def test_a_server_without_validators_is_not_cached(uncompressed, monkeypatch, etag):
    replace_headers(monkeypatch, uncompressed, {"ETag": etag, "Last-Modified": None})
    index(uncompressed)
    for seed in range(2):
        replace_last_values(seed)
        with pytest.warns(chunkbook.ChunkbookWarning, match="gives no date or strong ETag"):
            xr.testing.assert_equal(read(), expected())


@pytest.mark.parametrize("kind", ["none", "weak", "nginx"])
def test_a_date_alone_counts_only_once_its_second_is_over(uncompressed, monkeypatch, kind):
    size = os.path.getsize("data/tas_20200101.nc")
    etags = {"none": None, "weak": 'W/"1"', "nginx": f'"{LONG_AGO + 100:x}-{size:x}"'}
    replace_headers(monkeypatch, uncompressed, {"ETag": etags[kind]})
    index(uncompressed)
    read()
    uncompressed.forget()
    read()
    assert fetched(uncompressed) == 0
    monkeypatch.setattr(time, "time", lambda: LONG_AGO + 100.5)
    for seed in range(2):
        replace_last_values(seed)
        os.utime("data/tas_20200101.nc", (LONG_AGO + 100, LONG_AGO + 100))
        xr.testing.assert_equal(read(), expected())


def test_a_server_that_gives_a_new_etag_each_time(server):
    server.fault = lambda *_: "new etag"
    for _ in range(2):
        xr.testing.assert_equal(read(), expected())


@pytest.mark.parametrize("status", [403, 405, 501])
def test_a_server_that_refuses_head(server, status):
    server.fault = lambda request, *_: status if request.command == "HEAD" else None
    for _ in range(3):
        server.forget()
        xr.testing.assert_equal(read(), expected())
    assert len(server.requests) == fetched(server) == 3


def test_a_server_that_ignores_range(server):
    server.honours_range = False
    for _ in range(2):
        server.forget()
        xr.testing.assert_equal(read(), expected())
    assert fetched(server) == 0


def test_verify_looks_at_the_server(server):
    read()
    path = Path("data/tas_20200101.nc")
    path.write_bytes(path.read_bytes()[:150_000] + bytes(100) + path.read_bytes()[150_100:])
    os.utime(path, (LONG_AGO, LONG_AGO))
    problems = chunkbook.load("tas.recipe", cache="kept").verify(deep=True, quiet=True)
    assert list(problems) == [f"{server.url}/{path.name}"]


def test_the_folder_holds_no_secret_and_opens_no_door(server, serve, tmp_path):
    protect(server, login_host := serve(tmp_path))
    login = {f"{server.url}:bearer_token": TOKEN, "sign": lambda url: f"{url}?sig=hush-signature"}
    xr.testing.assert_equal(read(storage_options=login), expected())
    assert not any(word in database().read_bytes() for word in (b"hush", b"127.0.0.1", b"tas_2020"))
    assert os.name == "nt" or database().parent.stat().st_mode & 0o077 == 0
    with pytest.raises(chunkbook.SourceUnavailable, match=login_host.url):
        read()


def test_references_with_signed_urls_are_not_kept(server):
    Path("data/refs.json").write_text('{"version": 1, "refs": {"a/0": ["https://host/a?sig=hush", 0, 1]}}')
    with pytest.raises(chunkbook.ChunkbookError):
        chunkbook.build([f"{server.url}/refs.json", f"{server.url}/*.nc"], storage_options={"cache": "kept"})
    assert not any(b"hush" in path.read_bytes() for path in Path("kept").rglob("*.db"))


def test_the_size_is_kept_to_and_remembered(server):
    xr.testing.assert_equal(read(cache_size="450kB"), expected())
    assert 0 < folder_bytes() <= 450_000
    xr.testing.assert_equal(read(), expected())
    assert folder_bytes() <= 450_000
    xr.testing.assert_equal(read(cache_size=10**7), expected())
    assert folder_bytes() > 600_000
    xr.testing.assert_equal(read(cache_size="100 KiB"), expected())
    assert folder_bytes() <= 102_400


def test_what_was_used_longest_ago_goes_first(server):
    for step in range(3, 6):
        write_day(step)
    index(server)
    tas = xr.open_dataset("tas.recipe", cache="kept", cache_size="1MB").tas
    for step in (0, 1, 2, 3, 0, 4, 0, 5):
        tas[step].load()
    server.forget()
    tas[0].load()
    assert fetched(server) == 0
    tas[1].load()
    assert fetched(server) > 0


@pytest.mark.parametrize(
    "value",
    ["substr(value, 1, 100)", "zeroblob(length(value))", "'text'", "NULL", "(SELECT value FROM Cache LIMIT 1)"],
)
def test_damaged_entries_are_fetched_again(server, value):
    read()
    change_rows(f"UPDATE Cache SET value = {value}")
    for fetches in (True, False):
        server.forget()
        xr.testing.assert_equal(read(), expected())
        assert bool(fetched(server)) == fetches


@pytest.mark.filterwarnings("ignore::chunkbook.ChunkbookWarning")
@pytest.mark.parametrize("damage", ["garbage", "cut short", "emptied", "deleted", "bytes changed"])
def test_a_damaged_folder_mends_itself(server, damage):
    read()
    data = np.fromfile(database(), "u1")
    if damage == "deleted":
        shutil.rmtree("kept")
    elif damage == "bytes changed":
        data[50_000::997] ^= 255
        data.tofile(database())
    else:
        database().write_bytes({"garbage": b"?" * 5000, "cut short": data[:70_000], "emptied": b""}[damage])
    for _ in range(3):
        server.forget()
        xr.testing.assert_equal(read(), expected())
    assert fetched(server) == 0


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_entries_are_never_unpickled_and_name_no_file(server):
    read()
    Path("mine.txt").write_text("mine")
    change_rows(
        "UPDATE Cache SET mode = 4, value = ?, filename = ?", pickle.dumps(MakesFolder()), os.path.abspath("mine.txt")
    )
    xr.testing.assert_equal(read(), expected())
    assert not os.path.exists("unpickled") and os.path.exists("mine.txt")


def read_on_full_disk():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    with pytest.warns(chunkbook.ChunkbookWarning, match="cannot be used .* fetched without it"):
        xr.testing.assert_equal(read(), expected())


def read_without_warnings(dataset, values):
    warnings.simplefilter("error", chunkbook.ChunkbookWarning)
    for step in np.random.default_rng(os.getpid()).permutation(9) % 3:
        np.testing.assert_array_equal(dataset.tas[step], values[step])


def run_forked(count, function, *arguments):
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=function, args=arguments, daemon=True) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0] * count


needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")


@needs_fork
def test_a_full_disk(server):
    run_forked(1, read_on_full_disk)
    xr.testing.assert_equal(read(), expected())


@needs_fork
@pytest.mark.parametrize("size", ["10MB", "400kB"])
def test_forked_processes_share_a_folder(server, size):
    dataset = xr.open_dataset("tas.recipe", cache="kept", cache_size=size)
    if size == "400kB":  # otherwise the children race to make the database
        dataset.tas[0, 0, 0].load()
    run_forked(4, read_without_warnings, dataset, expected().tas.values)
    server.forget()
    xr.testing.assert_equal(dataset, expected())
    assert fetched(server) == 0 if size == "10MB" else folder_bytes() <= 400_000


def test_dask_workers(server):
    from distributed import Client, LocalCluster

    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        xr.testing.assert_equal(read(chunks={"time": 1}), expected())
        assert fetched(server) > 0
        np.testing.assert_array_equal(converted(cache="kept", dask=client).tas, expected().tas)
    assert fetched(server) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cache": "tas.recipe"}, "it is a file"),
        ({"cache": "s3://bucket/cache"}, "takes a folder on this machine"),
        ({"cache": True}, "takes a folder on this machine"),
        ({"cache": ""}, "takes a folder on this machine"),
        ({"cache": "kept", "cache_size": "plenty"}, "cache_size= cannot be 'plenty'"),
    ],
)
def test_bad_options(server, options, message):
    with pytest.raises(chunkbook.UsageError, match=message):
        chunkbook.load("tas.recipe", **options)
