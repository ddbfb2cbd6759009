"""Indexing beside VirtualiZarr and kerchunk, with a check of the values."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import rasterio
import xarray as xr
from contenders import CONTENDERS, ON_DISK
from workloads import HERE, workload

from chunkbook.terminal import counted

OURS = "chunkbook serial recipe"
# Files, and the ratios to the fastest peer that must be reached and that are aimed at.
TARGETS = {"oisst": (200, 40, 100), "many-chunks": (20, 30, 100), "records": (1, 10, 30), "geotiff": (100, 4, 10)}
WARM_TARGETS = {"oisst": (70, 200), "many-chunks": (30, 100)}
"""The same ratios for a process that has indexed the files once before."""
PEER_RUNS = 3
SERIAL_PEERS = ("kerchunk serial json", "VirtualiZarr serial json")
OVER_HTTP = {"remote_protocol": "http", "remote_options": {"asynchronous": True}}


def timed(name, folder, scratch, server, warm):
    """Run one contender in a process of its own. Return its seconds, and the path of what it wrote."""
    output = Path(tempfile.mkdtemp(dir=scratch)) / f"result.{name.split()[-1]}"
    command = [sys.executable, HERE / "contenders.py", name, folder, output, json.dumps(server), "warm" if warm else ""]
    try:
        return float(subprocess.run(command, check=True, capture_output=True, timeout=90).stdout), output
    except subprocess.SubprocessError:
        if name == OURS:
            raise
        return float("inf"), output  # not every peer can do every job in every setting


def check_tiffs(folder, outputs):
    """Ours against rasterio in every file, and kerchunk's byte ranges against the tiles that rasterio reports."""
    ours = xr.open_dataset(outputs[OURS], mask_and_scale=False, cache=False).band_data
    references = json.loads(outputs["kerchunk serial json"].read_text())["refs"]
    for step, path in enumerate(sorted(folder.glob("*.tif"))):
        with rasterio.open(path) as tiff:
            np.testing.assert_array_equal(ours[step], tiff.read(1))
            assert references[f"band_data/{step}.1.2"][1] == int(tiff.get_tag_item("BLOCK_OFFSET_2_1", "TIFF", 1))


def check_values(folder, outputs, peers=SERIAL_PEERS, remote=False, storage_options=None):
    """Ours against netCDF4 in every file, and each peer's against ours at the first, middle and last step."""
    ours = xr.open_dataset(outputs[OURS], decode_times=False, cache=False, storage_options=storage_options)
    steps = 0
    for path in sorted(folder.glob("*.nc")):
        expected = xr.load_dataset(path, engine="netcdf4", decode_times=False)
        xr.testing.assert_equal(ours.isel(time=slice(steps, steps + expected.sizes["time"])), expected)
        steps += expected.sizes["time"]
    assert steps == ours.sizes["time"]
    for name in peers:
        theirs = xr.open_dataset(
            str(outputs[name]),
            engine="kerchunk",
            decode_times=False,
            storage_options=dict(OVER_HTTP) if remote else None,
        )
        for variable in ours.data_vars:
            for step in (0, steps // 2, steps - 1):
                # JSON turns a float32 scale into a float64, which moves the last digit.
                np.testing.assert_allclose(theirs[variable][step], ours[variable][step], rtol=1e-6)


def race(peers, folder, scratch, server=ON_DISK, peers_server=None, warm=False):
    """Time each peer once and the fastest several times. Return every contender's times and output, by its name.

    The files are read from `server`. The peers use `peers_server` if that is given. With `warm`, each process does
    its job twice, and the second time counts.
    """
    times = {}
    outputs = {}

    def run_with_ours(peer):
        """In turns, so that a slow spell of the machine falls on both."""
        for contender, where in ((peer, peers_server or server), (OURS, server)):
            seconds, outputs[contender] = timed(contender, folder, scratch, where, warm)
            times.setdefault(contender, []).append(seconds)

    for peer in peers:
        run_with_ours(peer)
    fastest = min(peers, key=times.get)
    for _ in range(PEER_RUNS - 1):
        run_with_ours(fastest)
    print_times(times)
    return times, outputs


def print_times(times):
    for contender, seconds in sorted(times.items(), key=lambda item: median(item[1])):
        line = f"  {contender:34}{median(seconds):9.4f} s".replace("inf s", "fails")
        if len(seconds) > 1:
            line += f"  (median of {len(seconds)}, {min(seconds):.4g} to {max(seconds):.4g})"
        print(line)


def verdict(times, recipe, must, aim):
    """Print how many times as fast as the fastest peer chunkbook is, and return whether that is enough."""
    fastest_peer = min(median(seconds) for contender, seconds in times.items() if contender != OURS)
    ratio = fastest_peer / median(times[OURS])
    outcome = "met" if ratio >= must else "MISSED"
    print(f"  {ratio:.1f}x the fastest peer; must {must}x ({outcome}), aim {aim}x")
    print(f"  values agree; the recipe has {recipe.stat().st_size:,} bytes", flush=True)
    return ratio >= must


def race_again(times, folder, scratch, must, aim, server=ON_DISK, peers_server=None):
    """Race the fastest peer of an earlier race, after one warm-up in each process. Return the verdict."""
    print("  after one warm-up:")
    fastest = min(times.keys() - {OURS}, key=lambda peer: median(times[peer]))
    times, outputs = race([fastest], folder, scratch, server, peers_server, warm=True)
    return verdict(times, outputs[OURS], must, aim)


def compare(name, scratch):
    """Race the peers on one workload on disk, and check the values."""
    count, must, aim = TARGETS[name]
    folder = workload(name, count)
    print(f"\n{name}: {counted(count, 'file')}")
    # More processes than cores help only with waiting, and no pool helps with one file.
    peers = [peer for peer in CONTENDERS if peer != OURS and "spread" not in peer]
    if count == 1:
        peers = [peer for peer in peers if "serial" in peer]
    times, outputs = race(peers, folder, scratch)
    if name == "geotiff":
        check_tiffs(folder, outputs)
    else:
        check_values(folder, outputs)
    are_met = [verdict(times, outputs[OURS], must, aim)]
    if name in WARM_TARGETS:
        are_met.append(race_again(times, folder, scratch, *WARM_TARGETS[name]))
    return all(are_met)
