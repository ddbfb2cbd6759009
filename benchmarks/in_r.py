"""The R package beside ncdf4 and stars. It needs `make r-package`."""

import subprocess
import sys
from statistics import median

from growth import DAYS
from measuring import judged
from remote import served
from workloads import DATA, HERE, workload

import chunkbook

sys.path.insert(0, str(HERE.parent / "tests"))
from support import readers

ENVIRONMENT = readers.ENVIRONMENT | {"R_LIBS": readers.R_LIBRARY or str(DATA.parent / "r-library")}


def race(jobs, runs=3):
    """Run each job of in_r.R in turns, check that their results agree, and return their median seconds."""
    seconds = {name: [] for name in jobs}
    results = set()
    for _ in range(runs):
        for name, arguments in jobs.items():
            command = [readers.PREFIX / "bin" / "Rscript", HERE / "in_r.R", name, *arguments]
            elapsed, result = subprocess.check_output(command, env=ENVIRONMENT, text=True).split()
            seconds[name].append(float(elapsed))
            results.add(result)
    assert len(results) == 1, results
    for name, times in seconds.items():
        print(f"  {name:16}{median(times):8.3f} s")
    return [median(times) for times in seconds.values()]


def compare_pixel(label, files, peer, recipe):
    print(f"\nr: a pixel through {len(files)} oisst files {label}")
    chunkbook.build(files, quiet=True).save(recipe, overwrite=True)
    ours, theirs = race({"pixel_chunkbook": [recipe], peer: files})
    return judged("against ncdf4", theirs / ours, must=2, aim=5)


def compare_opening(scratch):
    print(f"\nr: opening {DAYS:,} files")
    recipe = chunkbook.build(workload("oisst-small", DAYS), quiet=True)
    recipe.save(f"{scratch}/r-archive.recipe")
    recipe.export(f"{scratch}/r-archive.parquet", quiet=True)
    jobs = {"open_chunkbook": [f"{scratch}/r-archive.recipe"], "open_stars": [f"{scratch}/r-archive.parquet"]}
    ours, theirs = race(jobs, runs=5)
    return judged("against stars", theirs / ours, must=1)


def compare(scratch):
    folder = workload("oisst", 200)
    files = sorted(folder.glob("*.nc"))
    recipe = f"{scratch}/r.recipe"
    are_met = [compare_pixel("on disk", files, "pixel_ncdf4", recipe)]
    with served(folder) as url:
        urls = [f"{url}/{file.name}" for file in files]
        are_met.append(compare_pixel("over HTTP", urls, "download_ncdf4", recipe))
    return all([*are_met, compare_opening(scratch)])
