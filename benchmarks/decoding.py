"""How near reading comes to the speed of inflating, beside hidefix, h5py, rasterio and tensorstore.

All readers of a job run in this process, in turns. The first run of each is a warm-up, whose values are compared.
"""

import os
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from measuring import judged
from workloads import workload

ROUNDS = 3
MAP_ROUNDS = 30
MAP_REPEATS = 10
"""A map takes milliseconds, so many short turns are needed for a slow spell of the machine to fall on all readers."""
MAP = 100
PIXEL = (15, 30)
SCENE_PIXEL = (700, 1300)
STATIONS = 500


def timed(title, readers, rounds=ROUNDS, repeats=1, compared=True):
    """The median seconds of each reader, once they are seen to give the same values.

    A reader of single files returns a list, so that its time does not include joining them.
    """
    expected = None
    for name, read in readers.items():
        values = read()
        values = np.ravel(np.concatenate(values) if isinstance(values, list) else values)
        if expected is None:
            expected = values
        elif compared:
            assert np.array_equal(values, expected, equal_nan=values.dtype.kind == "f"), f"{name} differs"
    del values, expected
    times = {name: [] for name in readers}
    for _ in range(rounds):
        for name, read in readers.items():
            for _ in range(repeats):
                start = time.perf_counter()
                read()
                times[name].append(time.perf_counter() - start)
    seconds = {name: median(own) for name, own in times.items()}
    print(f"  {title}: " + ", ".join(f"{name} {own:.3g} s" for name, own in seconds.items()), flush=True)
    return seconds


def indexed(name, count, scratch):
    """A workload's files, and the path of their recipe."""
    import chunkbook

    files = sorted(map(str, workload(name, count).glob("*.*")))
    recipe = Path(scratch, f"decoding-{name}.recipe")
    if not recipe.exists():
        chunkbook.build(files, quiet=True).save(recipe)
    return files, recipe


def opened(recipe, variable, **options):
    import xarray as xr

    return xr.open_dataset(recipe, engine="chunkbook", cache=False, **options)[variable]


def with_h5py(files, variable):
    import h5py

    parts = []
    for path in files:
        with h5py.File(path) as file:
            parts.append(file[variable][()])
    return parts


def hidefix_reader(files, variable):
    """Like chunkbook, it has its index beforehand."""
    import hidefix

    datasets = [hidefix.Index(path).dataset(variable) for path in files]
    everything = (slice(None),) * len(datasets[0].shape())
    return lambda: [dataset[everything] for dataset in datasets]


def many_chunks(scratch):
    files, recipe = indexed("many-chunks", 20, scratch)
    t2m = opened(recipe, "t2m")
    readers = {
        "chunkbook": lambda: t2m.values,
        "hidefix": hidefix_reader(files, "t2m"),
        "h5py": partial(with_h5py, files, "t2m"),
    }
    seconds = timed("all of 20 many-chunks", readers)
    return judged("to hidefix's time", seconds["chunkbook"] / seconds["hidefix"], 1.5, 0.8, at_most=True)


def bare_loop(files):
    """Open, stat, read and inflate, with each file's chunk located beforehand. It checks nothing."""
    import h5py
    from imagecodecs import deflate_decode

    chunks = []
    for path in files:
        with h5py.File(path) as file:
            chunks.append(file["sst"].id.get_chunk_info(0))
            rows, columns = file["sst"].shape[-2:]
    cells = rows * columns
    cell = PIXEL[0] * columns + PIXEL[1]

    def read():
        pixels = []
        for path, chunk in zip(files, chunks, strict=True):
            descriptor = os.open(path, os.O_RDONLY)
            os.fstat(descriptor)
            shuffled = deflate_decode(os.pread(descriptor, chunk.size, chunk.byte_offset), out=2 * cells)
            os.close(descriptor)
            pixels.append(shuffled[cell::cells])
        return np.frombuffer(b"".join(pixels), "<i2")

    return read


def small_files(scratch):
    import xarray as xr

    files, recipe = indexed("oisst-small", 16337, scratch)
    sst = opened(recipe, "sst", mask_and_scale=False)
    readers = {"chunkbook": lambda: sst[:, 0, *PIXEL].values, "a bare loop": bare_loop(files)}
    seconds = timed("one pixel through oisst-small", readers)
    is_met = judged("to the bare loop's time", seconds["chunkbook"] / seconds["a bare loop"], 3, 1, at_most=True)

    rng = np.random.default_rng(0)
    stations = {
        dim: xr.DataArray(rng.integers(sst.sizes[dim], size=STATIONS), dims="station") for dim in ("lat", "lon")
    }

    def at_stations(chunks):
        return opened(recipe, "sst", chunks=chunks).isel(stations).values

    settings = [{}, {"time": 1000}, {"time": -1}]
    readers = {f"chunks={chunks}": partial(at_stations, chunks) for chunks in settings}
    seconds = timed(f"{STATIONS} stations with Dask", readers)
    return (
        judged("the default, to the best", seconds["chunks={}"] / min(seconds.values()), 1.5, at_most=True) and is_met
    )


def zarr_copy(values, folder):
    """tensorstore reads no netCDF, so it gets a copy with the same chunks, shuffled and deflated as they are."""
    import tensorstore

    compressor = {"id": "blosc", "cname": "zlib", "clevel": 4, "shuffle": 1}
    metadata = {"chunks": [1, *values.shape[1:]], "compressor": compressor}
    spec = {"driver": "zarr", "kvstore": {"driver": "file", "path": str(folder)}, "metadata": metadata}
    copy = tensorstore.open(spec, create=True, dtype=values.dtype, shape=values.shape).result()
    copy.write(values).result()
    return copy


def large_chunks(scratch):
    files, recipe = indexed("oisst", 200, scratch)
    stored = opened(recipe, "sst", mask_and_scale=False)
    copy = zarr_copy(np.concatenate(with_h5py(files, "sst")), Path(scratch, "decoding.zarr"))
    readers = {
        "chunkbook": lambda: stored[MAP].values,
        "hidefix": hidefix_reader([files[MAP]], "sst"),
        "h5py": partial(with_h5py, [files[MAP]], "sst"),
        "tensorstore": lambda: copy[MAP].read().result(),
    }
    seconds = timed("one oisst map, stored values", readers, MAP_ROUNDS, MAP_REPEATS)
    is_met = judged("to hidefix's time", seconds["chunkbook"] / seconds["hidefix"], 1.25, 1, at_most=True)

    readers = {
        "chunkbook": lambda: stored.values,
        "hidefix": hidefix_reader(files, "sst"),
        "h5py": partial(with_h5py, files, "sst"),
        "tensorstore": lambda: copy.read().result(),
    }
    timed("all of sst in 200 oisst, stored values", readers)

    decoded = opened(recipe, "sst")
    packed = copy[::20].read().result()
    np.testing.assert_array_equal(decoded[::20], np.where(packed == -999, np.nan, packed * np.float32(0.01)))
    seconds = timed("the same", {"stored": lambda: stored.values, "decoded": lambda: decoded.values}, 5, compared=False)
    return judged("decoded, to stored", seconds["decoded"] / seconds["stored"], 1.35, 1.15, at_most=True) and is_met


def with_rasterio(files, window=None):
    import rasterio

    scenes = []
    with rasterio.Env(GDAL_NUM_THREADS="ALL_CPUS", GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        for path in files:
            with rasterio.open(path) as scene:
                scenes.append(scene.read(1, window=window))
    return scenes


def tiles(scratch):
    files, recipe = indexed("geotiff", 100, scratch)
    scenes = opened(recipe, "band_data", mask_and_scale=False)
    timed(
        "20 whole GeoTIFFs", {"chunkbook": lambda: scenes[:20].values, "rasterio": partial(with_rasterio, files[:20])}
    )
    window = tuple((cell, cell + 1) for cell in SCENE_PIXEL)
    readers = {"chunkbook": lambda: scenes[..., *SCENE_PIXEL].values, "rasterio": partial(with_rasterio, files, window)}
    timed("one pixel through 100 GeoTIFFs", readers)
    return True


def compare(scratch):
    print("\ndecoding: reading beside the fastest readers of single files")
    met = [job(scratch) for job in (many_chunks, small_files, large_chunks, tiles)]
    print("  values agree", flush=True)
    return all(met)
