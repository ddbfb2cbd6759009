import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import chunkbook

from support.helpers import day, opened, refusal, saved, write

icechunk = pytest.importorskip("icechunk")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")
needs_version_2 = pytest.mark.skipif(
    icechunk.__version__ < "2", reason="Icechunk 1 has no named containers, and drops ports"
)


def repository(prefix=None, manifest=None, **container):
    config = icechunk.RepositoryConfig(manifest=manifest)
    store = icechunk.http_store() if prefix else icechunk.local_filesystem_store(os.getcwd())
    config.set_virtual_chunk_container(icechunk.VirtualChunkContainer(prefix or here(), store, **container))
    return icechunk.Repository.create(icechunk.local_filesystem_storage("repo"), config)


def here():
    return f"file://{os.getcwd()}/"


def refer(repo, location, count=4, checksum=None):
    values = np.arange(count * 2, dtype="<i4")
    values.tofile("a b.bin")
    session = repo.writable_session("main")
    zarr.create_array(
        session.store, name="v", shape=[count * 2], chunks=[2], dtype="<i4", compressors=None, overwrite=True
    )
    for n in range(count):
        session.store.set_virtual_ref(f"v/c/{n}", location, offset=8 * n, length=8, checksum=checksum and checksum())
    session.commit("refer")
    return values


def test_native_and_inline_chunks_at_the_tip_of_main(serve, tmp_path):
    by_time = {icechunk.ManifestSplitCondition.AnyArray(): {icechunk.ManifestSplitDimCondition.Axis(0): 2}}
    repo = repository(manifest=icechunk.ManifestConfig(splitting=icechunk.ManifestSplittingConfig.from_dict(by_time)))
    lon = np.linspace(0, 50, 400)
    first = day(1, 2, 3, lon=lon).assign(sharded=lambda d: d.tas + 1).assign_coords(height=2.0)
    encoding = {"tas": {"chunks": (1, 5, 300)}, "sharded": {"chunks": (1, 5, 100), "shards": (2, 5, 200)}}
    session = repo.writable_session("main")
    first.to_zarr(session.store, consolidated=False, encoding=encoding)
    day(9).to_zarr(session.store, group="g", consolidated=False)
    session.commit("first")
    session = repo.writable_session("main")
    zarr.open_array(session.store, path="tas")[1] = 5
    session.commit("second")

    expected = xr.open_datatree(repo.readonly_session("main").store, engine="zarr", group="g", consolidated=False)
    xr.testing.assert_identical(opened("repo", group="g"), expected.to_dataset())
    expected = xr.open_zarr(repo.readonly_session("main").store, consolidated=False).load()
    xr.testing.assert_identical(opened("repo"), expected)
    os.rename("repo", "r.icechunk")
    xr.testing.assert_identical(opened(f"{serve(tmp_path).url}/r.icechunk"), expected)


def test_a_repository_that_virtualizarr_wrote():
    from obspec_utils.registry import ObjectStoreRegistry
    from obstore.store import LocalStore
    from virtualizarr import open_virtual_dataset
    from virtualizarr.parsers import HDFParser

    packed = {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -999, "zlib": True, "chunksizes": (1, 2, 4)}
    files = [write(f"f{n}.nc", day(n), encoding={"tas": packed}) for n in range(3)]
    registry, session = ObjectStoreRegistry({"file://": LocalStore()}), repository().writable_session("main")
    parts = [open_virtual_dataset(here() + file, registry=registry, parser=HDFParser()) for file in files]
    xr.concat(parts, "time").vz.to_icechunk(session.store)
    session.commit("virtual")
    xr.testing.assert_equal(opened("repo"), xr.concat(map(xr.load_dataset, files), "time"))


@pytest.mark.parametrize("is_remote", [False, pytest.param(True, marks=needs_version_2)])
def test_a_source_that_changed_is_not_read(serve, tmp_path, is_remote):
    prefix = f"{serve(tmp_path).url}/" if is_remote else None
    soon = datetime.now(UTC) + timedelta(seconds=30)
    values = refer(repository(prefix), f"{prefix or here()}a%20b.bin", checksum=lambda: soon)
    recipe = saved("repo")
    np.testing.assert_array_equal(xr.open_dataset(recipe).v, values)
    values[::-1].tofile("a b.bin")
    os.utime("a b.bin", (time.time() + 60,) * 2)
    assert "b.bin: has changed since the references" in refusal("repo")
    with pytest.raises(chunkbook.SourceError, match="has changed"):
        xr.open_dataset(recipe).load()


@needs_version_2
def test_etags(serve, tmp_path):
    prefix = f"{serve(tmp_path).url}/"
    repo = repository(prefix)
    values = refer(repo, f"{prefix}a%20b.bin", checksum=lambda: str(os.stat("a b.bin").st_mtime_ns))
    np.testing.assert_array_equal(opened("repo").v, values)
    refer(repo, f"{prefix}a%20b.bin", checksum=lambda: "other")
    assert "has changed since the references" in refusal("repo")


@needs_version_2
def test_named_containers():
    values = refer(repository(name="data"), "vcc://data/a%20b.bin")
    np.testing.assert_array_equal(opened("repo").v, values)


def test_many_references():
    if icechunk.__version__ >= "2":  # which then compresses their locations
        pytest.importorskip("zstandard")
    values = refer(repository(), f"{here()}a%20b.bin", count=1500)
    np.testing.assert_array_equal(opened("repo").v, values)


def test_a_damaged_manifest_is_refused():
    refer(repository(), f"{here()}a%20b.bin")
    (manifest,) = Path("repo/manifests").iterdir()
    manifest.write_bytes(manifest.read_bytes()[:60])
    assert "damaged" in refusal("repo")
