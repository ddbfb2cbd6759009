"""Time indexing beside VirtualiZarr and kerchunk, and check the values: `python run.py [WORKLOAD...]`."""

import os
import platform
import subprocess
import sys
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np
import xarray as xr
from contenders import CONTENDERS

HERE = Path(__file__).resolve().parent
DATA = HERE.parent / "build" / "workloads"
OURS = "chunkbook serial recipe"
# Files, and the ratios to the fastest peer that must be reached and that are aimed at.
TARGETS = {"oisst": (200, 40, 100), "many-chunks": (20, 30, 100), "records": (1, 10, 30)}
OUR_RUNS, PEER_RUNS = 7, 3


def workload(name, count):
    folder = DATA / f"{name}-{count}"
    if not (folder / "complete").exists():
        subprocess.run([sys.executable, HERE / "workloads.py", name, str(count), folder], check=True)
        (folder / "complete").touch()
    for path in folder.glob("*.nc"):
        path.read_bytes()  # everyone starts from a warm page cache
    return folder


def timed(name, folder, scratch):
    output = Path(tempfile.mkdtemp(dir=scratch)) / f"result.{name.split()[-1]}"
    command = [sys.executable, HERE / "contenders.py", name, folder, output]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout), output


def check_values(folder, outputs):
    """Ours against netCDF4 in every file, and each peer's against ours at the first, middle and last step."""
    ours, at = xr.open_dataset(outputs[OURS], decode_times=False, cache=False), 0
    for path in sorted(folder.glob("*.nc")):
        expected = xr.load_dataset(path, engine="netcdf4", decode_times=False)
        xr.testing.assert_equal(ours.isel(time=slice(at, at + expected.sizes["time"])), expected)
        at += expected.sizes["time"]
    assert at == ours.sizes["time"]
    for name in ("kerchunk serial json", "VirtualiZarr serial json"):
        theirs = xr.open_dataset(str(outputs[name]), engine="kerchunk", decode_times=False)
        for variable in ours.data_vars:
            for step in (0, at // 2, at - 1):
                # JSON turns a float32 scale into a float64, which moves the last digit.
                np.testing.assert_allclose(theirs[variable][step], ours[variable][step], rtol=1e-6)


def compare(name, scratch):
    count, must, aim = TARGETS[name]
    folder = workload(name, count)
    print(f"\n{name}: {count} file{'s' * (count > 1)}")
    times, outputs = {}, {}
    for contender in CONTENDERS:
        if count > 1 or "serial" in contender:
            seconds, outputs[contender] = timed(contender, folder, scratch)
            times[contender] = [seconds]
    best = min(times.keys() - {OURS}, key=times.get)
    for contender, runs in ((best, PEER_RUNS), (OURS, OUR_RUNS)):
        times[contender] += [timed(contender, folder, scratch)[0] for _ in range(runs - 1)]
    for contender, seconds in sorted(times.items(), key=lambda item: median(item[1])):
        spread = f"  (median of {len(seconds)}, {min(seconds):.4g} to {max(seconds):.4g})" if len(seconds) > 1 else ""
        print(f"  {contender:34}{median(seconds):9.4f} s{spread}")
    check_values(folder, outputs)
    ratio = min(median(seconds) for contender, seconds in times.items() if contender != OURS) / median(times[OURS])
    verdict = "met" if ratio >= must else "MISSED"
    print(f"  {ratio:.0f}x the fastest peer; must {must}x ({verdict}), aim {aim}x")
    print(f"  values agree; the recipe has {outputs[OURS].stat().st_size:,} bytes", flush=True)
    return ratio >= must


def main():
    warnings.simplefilter("ignore")
    packages = ", ".join(f"{name} {version(name)}" for name in ("virtualizarr", "kerchunk", "icechunk", "zarr", "h5py"))
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {packages}")
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        met = [compare(name, scratch) for name in sys.argv[1:] or TARGETS]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
