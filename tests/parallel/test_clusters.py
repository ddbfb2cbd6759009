"""Executors, processes and Dask give what a local run gives."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import chunkbook

from support.helpers import cli, day, write

DAYS = 40


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for step in range(DAYS):
        packing = {"dtype": "i2", "scale_factor": 0.5 if step % 3 else 0.25, "_FillValue": -9999, "zlib": True}
        write(folder / f"f{step}.nc", day(step).merge(day(step, name="pr")), encoding={"tas": packing})
    return folder


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def server(serve, archive):
    server = serve(archive)
    server.fault = lambda request, name, nth: None if request.headers["Authorization"] == "Bearer hush" else 401
    server.call = {"inputs": f"{server.url}/*.nc", "storage_options": {"bearer_token": "hush"}}
    return server


def as_bytes(recipe):
    recipe.save("compared.recipe", overwrite=True)
    return Path("compared.recipe").read_bytes()


def contents(store):
    return {path.relative_to(store): path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}


def kill_a_worker_at(server, client, file):
    """Both may be at work, so the one that asked for the file is found by its connection."""
    workers, checks, killed = client.run(os.getpid).values(), server.fault, []

    def fault(request, name, nth):
        for pid in workers if name == file and not killed else ():
            if request.client_address in [link.laddr for link in psutil.Process(pid).net_connections()]:
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)
        return checks(request, name, nth)

    server.fault = fault
    return killed


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", ["threads", "spawn", "fork"])
def test_any_executor(server, kind):
    call = server.call | {"inputs": f"{server.url}/f[12].nc"} if kind == "fork" else server.call
    expected = as_bytes(chunkbook.build(**call, drop="pr"))
    pool = ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(1, multiprocessing.get_context(kind))
    with pool:
        assert as_bytes(chunkbook.build(**call, drop="pr", executor=pool)) == expected
        with pytest.raises(chunkbook.UsageError, match="Did you mean 'pr'"):
            chunkbook.build(**call | {"inputs": f"{server.url}/f1.nc"}, drop="prr", executor=pool)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_read_web_servers_themselves_after_obstore_was_used(server, monkeypatch):
    """Starting an interpreter for each task would take far longer than the task."""
    monkeypatch.setattr("chunkbook.storage.remote.network._obstore_started_in", os.getpid())
    monkeypatch.setattr("chunkbook.scan.scanning.process_pool", None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        recipe = chunkbook.build(**server.call, executor=pool)
    assert as_bytes(recipe) == as_bytes(chunkbook.build(**server.call))


def test_many_local_files_go_to_processes_from_a_script_without_a_guard(archive):
    Path("script.py").write_text(f"""import os, chunkbook, chunkbook.scan.scanning as scanning
scanning._FILES_PER_PROCESS, scanning.cores = 10, lambda: 2
chunkbook.build({str(archive)!r}).save("r.recipe")
print(os.times().children_user > 0)""")
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "True\n"
    assert Path("r.recipe").read_bytes() == as_bytes(chunkbook.build(archive))


def test_the_commands_on_dask(server, client):
    flags = ["--dask", client.scheduler.address, "--storage-option", f"{server.url}:bearer_token=hush"]
    recipe = chunkbook.build(**server.call)
    assert cli("build", server.call["inputs"], "-o", "r.recipe", *flags).returncode == 0
    assert Path("r.recipe").read_bytes() == as_bytes(recipe)
    assert cli("convert", "r.recipe", "dask.zarr", "--chunks", "timeseries", *flags).returncode == 0
    recipe.convert("local.zarr", chunks="timeseries")
    assert contents("dask.zarr") == contents("local.zarr")
    assert as_bytes(
        chunkbook.update("r.recipe", dask=client, storage_options={server.url: {"token": "hush"}})
    ) == as_bytes(recipe)
    xr.testing.assert_identical(client.compute(recipe.to_xarray(chunks={"time": 20})).result(), recipe.to_xarray())


def test_a_lazy_recipe_on_dask(server, client):
    inputs, ranges = f"{server.url}/f{{n}}.nc", "n=0/11/1"
    options = {"range": ranges, "storage_options": server.call["storage_options"]}
    lazy = chunkbook.build(inputs, lazy=True, **options).to_xarray(chunks={"time": 5})
    xr.testing.assert_equal(client.compute(lazy).result(), chunkbook.build(inputs, **options).to_xarray())


def test_two_passes_and_errors_on_dask(archive, client, monkeypatch):
    recipe = chunkbook.build(archive)
    recipe.convert("local.zarr", chunks="40,1,1")
    monkeypatch.setattr(
        "chunkbook.convert.planning._best_block", lambda target, *_: (target.unit, 9 if target.variable.pieces else 1)
    )
    assert recipe.convert("dask.zarr", chunks="40,1,1", dask=client)["passes"] == 2
    assert contents("dask.zarr") == contents("local.zarr")
    with pytest.raises(chunkbook.ChunkbookError, match=r"f\d+\.nc: 'tas' has the value"):
        recipe.convert("packed.zarr", pack="tas=int8:1", dask=client)


def test_from_bucket_to_bucket_on_dask(archive, client, bucket):
    for path in archive.glob("f?.nc"):
        bucket.store.put(path.name, path)
    recipe = chunkbook.build(f"{bucket.url}/*.nc", dask=client, storage_options=bucket.options)
    recipe.convert(f"{bucket.url}/out.zarr", dask=client)
    recipe.convert("local.zarr")
    keys = [item["path"] for item in bucket.store.list("out.zarr").collect()]
    stored = {Path(key).relative_to("out.zarr"): bytes(bucket.store.get(key).bytes()) for key in keys}
    assert stored == contents("local.zarr")


def test_a_killed_worker_changes_nothing(server, client):
    expected = chunkbook.build(**server.call)
    expected.convert("local.zarr")
    killed = kill_a_worker_at(server, client, "f20.nc")
    assert as_bytes(chunkbook.build(**server.call, dask=client)) == as_bytes(expected) and killed
    client.wait_for_workers(2)
    killed = kill_a_worker_at(server, client, "f20.nc")
    expected.convert("dask.zarr", dask=client)
    assert contents("dask.zarr") == contents("local.zarr") and killed
