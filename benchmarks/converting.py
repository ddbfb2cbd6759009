"""Conversion to time-series chunks beside xarray with Dask, and Cubed; the memory bound; and appending a day."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import rasterio
import xarray as xr
import zarr
from converters import CHUNKS, LEVEL, PEERS
from measuring import in_turns, judged
from workloads import workload

TARGETS = {"float32": (2, 4), "int16": (3.5, 6)}
"""For each stored type, the ratios to the fastest peer that must be reached and that are aimed at."""
RUNS = 3
BUDGET = 300 * 10**6
APPEND_CHUNKS = "time=10"


def measured(module, *arguments):
    """Run a module in a new Python. Return the seconds that the whole process takes, and its peak memory in bytes."""
    script = """import atexit, re, runpy, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)"""
    command = [sys.executable, "-c", script, module, *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - start, int(done.stdout.split()[-1]) * 1024


def convert_with(name, stored, folder, output):
    if name in PEERS:
        return measured("converters", name, stored, folder, output)
    chunks = ",".join(f"{dim}={length}" for dim, length in CHUNKS.items())
    flags = ["--chunks", chunks, "--codec", f"zstd:{LEVEL}", "--quiet"]
    if stored == "int16":
        flags += ["--pack", "keep"]
    return measured("chunkbook", "convert", folder / "*.nc", output, *flags)


def compare(scratch):
    """Print the times for unpacked and for packed values, and return whether both meet the floor."""
    folder = workload("oisst", 200)
    return all([compare_one(folder, stored, scratch) for stored in TARGETS])


def compare_one(folder, stored, scratch):
    print(f"\nconvert: 200 oisst files to {stored} in chunks of {tuple(CHUNKS.values())}, Blosc zstd {LEVEL}")
    names = ["chunkbook", *PEERS]
    outputs = {name: Path(scratch, f"{stored}-{n}.zarr") for n, name in enumerate(names)}
    times = {name: [] for name in names}
    peaks = dict.fromkeys(names, 0)

    def run(name):
        shutil.rmtree(outputs[name], ignore_errors=True)
        seconds, peak = convert_with(name, stored, folder, outputs[name])
        times[name].append(seconds)
        peaks[name] = max(peaks[name], peak)

    for name in names:
        run(name)
    fastest_peer = min(PEERS, key=times.get)
    for _ in range(RUNS - 1):  # only the two that count are repeated
        run(fastest_peer)
        run("chunkbook")

    seconds = {name: median(runs) for name, runs in times.items()}
    for name in sorted(seconds, key=seconds.get):
        print(f"  {name:38}{seconds[name]:7.2f} s{peaks[name] / 1e6:8,.0f} MB")
        xr.testing.assert_equal(window_of(outputs[name]), window_of(outputs["chunkbook"]))
    print("  values agree")
    ratio = min(seconds[name] for name in PEERS) / seconds["chunkbook"]
    return judged("to the fastest peer", ratio, *TARGETS[stored])


def window_of(store):
    return xr.open_zarr(store, chunks=None).isel(lat=slice(500, 720), lon=slice(100, 300))


def check_memory(scratch):
    """Convert far more than the budget, and return whether the process kept within it."""
    folder = workload("geotiff", 400)
    output = Path(scratch, "bounded.zarr")
    flags = ["--chunks", "timeseries", "--memory", BUDGET, "--quiet"]
    seconds, peak = measured("chunkbook", "convert", folder, output, *flags)
    stored = zarr.open_array(output / "band_data")
    for step, path in list(enumerate(sorted(folder.glob("*.tif"))))[::133]:
        with rasterio.open(path) as tiff:
            np.testing.assert_array_equal(stored[step], tiff.read(1))
    print(f"\nmemory: 400 geotiff files, {stored.nbytes / 1e6:,.0f} MB of values, to time-series chunks")
    print(
        f"  {seconds:.1f} s for the whole command; peak {peak / 1e6:.0f} MB under --memory {BUDGET / 1e6:.0f}MB "
        f"({'met' if peak < BUDGET else 'MISSED'}); values agree"
    )
    return peak < BUDGET


def fresh_conversion(recipe_path, folder):
    import chunkbook.convert

    output = Path(folder, "fresh.zarr")
    shutil.rmtree(output, ignore_errors=True)
    return lambda: chunkbook.load(recipe_path).convert(output, chunks=APPEND_CHUNKS, quiet=True)["store"]


def appending(recipe_path, store):
    """The update works on a copy of the store. Links will do for that, since it writes into no existing file."""
    import chunkbook.convert

    output = shutil.copytree(store, Path(tempfile.mkdtemp(dir=Path(store).parent), "a.zarr"), copy_function=os.link)
    return lambda: chunkbook.load(recipe_path).convert(output, update=True, quiet=True)["store"]


def check_append(scratch, days=200):
    """Time two updates by one day: the one that starts a time chunk, and the one that fills it, which reads most."""
    import chunkbook

    files = sorted(workload("oisst", days + 10).glob("*.nc"))
    print(f"\nappend: a day to a store of {days} oisst days, in chunks of {APPEND_CHUNKS}")
    recipes = {count: Path(scratch, f"{count}-days.recipe") for count in (days, days + 1, days + 9, days + 10)}
    for count, path in recipes.items():
        chunkbook.build(files[:count], quiet=True).save(path)
    stores = {count: Path(scratch, f"{count}-days.zarr") for count in (days, days + 9)}
    chunkbook.load(recipes[days]).convert(stores[days], chunks=APPEND_CHUNKS, quiet=True)
    shutil.copytree(stores[days], stores[days + 9], copy_function=os.link)
    chunkbook.load(recipes[days + 9]).convert(stores[days + 9], update=True, quiet=True)
    jobs = {f"day {count + 1}": (appending, recipes[count + 1], store) for count, store in stores.items()}
    runs = in_turns({"a fresh conversion": (fresh_conversion, recipes[days + 1], scratch), **jobs})
    for name, run in runs.items():
        print(f"  {name:24}{run.seconds:7.2f} s, {run.megabytes:,.0f} MB")
    fresh = runs.pop("a fresh conversion")
    for path in filter(Path.is_file, Path(fresh.result).rglob("*")):
        assert path.read_bytes() == Path(runs[f"day {days + 1}"].result, path.relative_to(fresh.result)).read_bytes()
    print("  the updated store has the bytes of the fresh one")
    shares = {name: 100 * run.seconds / fresh.seconds for name, run in runs.items()}
    return all([judged(name, share, 10, aim=5, unit="%", at_most=True) for name, share in shares.items()])
