"""One timed indexing run, in a process of its own: `python contenders.py NAME FOLDER OUTPUT SERVER [warm]`.

Each contender does its imports and returns the job, which goes from a list of files to a saved result.
SERVER is a `Server` as JSON. With `warm`, the job is done twice, and only the second time counts.
"""

import gc
import json
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple


class Server(NamedTuple):
    """Where a contender reads the files."""

    url: str
    """The folder's URL, or '' to read from disk."""
    login: dict | None = None
    """chunkbook's storage options. Of the peers, VirtualiZarr takes a `bearer_token`."""


ON_DISK = Server("")

# Forked workers inherit the imports, which is the kindest setting for the peers.
POOLS = {
    "serial": None,
    "threads": ThreadPoolExecutor,
    "processes": partial(ProcessPoolExecutor, mp_context=get_context("fork")),
    # h5py holds a lock while it waits for the network, so only more processes than cores overlap the waits.
    "spread": partial(ProcessPoolExecutor, 16, mp_context=get_context("fork")),
}


def is_netcdf3(path):
    if "://" in path:  # the remote workloads are netCDF-4
        return False
    with open(path, "rb") as file:
        return file.read(3) == b"CDF"


def mapped(pool, function, files):
    if POOLS[pool] is None:
        return list(map(function, files))
    with POOLS[pool]() as executor:
        return list(executor.map(function, files, chunksize=max(len(files) // 16, 1)))


def chunkbook_job():
    import encodings.idna  # noqa: F401

    import cftime  # noqa: F401
    import imagecodecs
    import numpy.ma  # noqa: F401
    import rasterio  # noqa: F401
    import tifffile  # noqa: F401

    import chunkbook.api
    import chunkbook.storage.remote.files
    import chunkbook.storage.remote.web

    # imagecodecs imports each codec on first use.
    for name in ("deflate_decode", "h5checksum_lookup3", "zstd_encode"):
        getattr(imagecodecs, name)
    return lambda files, output, login: chunkbook.build(files, quiet=True, storage_options=login).save(output)


@cache
def registry_for(host, token=None):
    from obspec_utils.registry import ObjectStoreRegistry
    from obstore.store import HTTPStore, LocalStore

    if host == "file://":
        return ObjectStoreRegistry({host: LocalStore()})
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    store = HTTPStore.from_url(host, client_options={"allow_http": True, "default_headers": headers})
    return ObjectStoreRegistry({host: store})


def virtualizarr_file(path, token=None):
    from virtual_tiff import VirtualTIFF
    from virtualizarr import open_virtual_dataset
    from virtualizarr.parsers import HDFParser, NetCDF3Parser

    url = path if "://" in path else Path(path).as_uri()
    registry = registry_for("/".join(url.split("/")[:3]), token)
    if path.endswith(".tif"):
        return open_virtual_dataset(url, registry, VirtualTIFF(ifd=0))
    parser = NetCDF3Parser() if is_netcdf3(path) else HDFParser()
    # Only time is loaded. The other coordinates are taken from the first file, unchecked.
    return open_virtual_dataset(url, registry, parser, loadable_variables=["time"], decode_times=False)


def virtualizarr_job(pool, store):
    import fastparquet  # noqa: F401
    import h5py  # noqa: F401
    import icechunk
    import kerchunk.df
    import kerchunk.netCDF3  # noqa: F401
    import virtual_tiff  # noqa: F401
    import virtualizarr.parsers  # noqa: F401
    import xarray as xr

    def job(files, output, login=None):
        token = login["bearer_token"] if login else None
        parts = mapped(pool, partial(virtualizarr_file, token=token), files)
        options = {"coords": "minimal", "compat": "override", "join": "override"}
        options["data_vars"] = "minimal" if "time" in parts[0].dims else "all"
        virtual = xr.concat(parts, "time", **options) if len(parts) > 1 else parts[0]
        if store != "icechunk":
            return virtual.vz.to_kerchunk(output, format=store)
        config = icechunk.RepositoryConfig.default()
        folder = Path(files[0]).parent
        container = icechunk.VirtualChunkContainer(folder.as_uri() + "/", icechunk.local_filesystem_store(str(folder)))
        config.set_virtual_chunk_container(container)
        session = icechunk.Repository.create(icechunk.local_filesystem_storage(output), config).writable_session("main")
        virtual.vz.to_icechunk(session.store)
        return session.commit("index")

    icechunk.set_logs_filter("error")
    return job


def kerchunk_file(path):
    from kerchunk.hdf import SingleHdf5ToZarr
    from kerchunk.netCDF3 import NetCDF3ToZarr
    from kerchunk.tiff import tiff_to_zarr

    if path.endswith(".tif"):  # it gives a bare array, which is put in a group so that it can be combined
        return {
            ".zgroup": '{"zarr_format":2}',
            **{f"band_data/{key}": value for key, value in tiff_to_zarr(path).items()},
        }
    if "://" in path:  # small blocks, and time inlined so that combining fetches nothing
        return SingleHdf5ToZarr(path, inline_threshold=100, storage_options={"block_size": 1 << 16}).translate()
    translator = NetCDF3ToZarr if is_netcdf3(path) else SingleHdf5ToZarr
    return translator(path, inline_threshold=0).translate()


def kerchunk_job(pool):
    import fsspec.implementations.http  # noqa: F401
    import ujson
    from kerchunk.combine import MultiZarrToZarr

    def job(files, output, login=None):
        assert not login, "kerchunk is not raced behind a login"
        parts = mapped(pool, kerchunk_file, files)
        if files[0].endswith(".tif"):
            parts = [MultiZarrToZarr(parts, concat_dims=["time"], coo_map={"time": "INDEX"}).translate()]
        elif len(parts) > 1:
            parts = [MultiZarrToZarr(parts, concat_dims=["time"], identical_dims=["zlev", "lat", "lon"]).translate()]
        Path(output).write_text(ujson.dumps(parts[0]))

    return job


# The last word of a name is the ending of what it writes.
CONTENDERS = {
    "chunkbook serial recipe": chunkbook_job,
    **{f"kerchunk {pool} json": partial(kerchunk_job, pool) for pool in POOLS},
    **{f"VirtualiZarr {pool} json": partial(virtualizarr_job, pool, "json") for pool in POOLS},
    **{
        f"VirtualiZarr {pool} {store}": partial(virtualizarr_job, pool, store)
        for pool in ("serial", "processes")
        for store in ("parquet", "icechunk")
    },
}


def main(name, folder, output, server_json, warm=""):
    warnings.simplefilter("ignore")
    server = Server(*json.loads(server_json))
    job = CONTENDERS[name]()
    paths = sorted(Path(folder).glob("*.*"))
    files = [f"{server.url}/{path.name}" if server.url else str(path) for path in paths]
    # Neither a cold page cache nor the collection of what the imports left behind is part of the job.
    for path in paths:
        path.read_bytes()
    if warm:
        job(files, str(Path(output).with_stem("warm-up")), server.login)
    gc.collect()
    start = time.perf_counter()
    job(files, output, server.login)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
