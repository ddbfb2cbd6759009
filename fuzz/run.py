"""Give damaged files to the parsers, one target after another. See docs/fuzzing.md."""

import argparse
import faulthandler
import importlib
import multiprocessing
import os
import pkgutil
import shutil
import subprocess
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy is imported, since its threads do not survive a fork

import campaigns
from confinement import confine
from slots import slots_of
from trials import Trials, keep

import chunkbook

TARGETS = (
    "netcdf3", "hdf5", "hdf4", "grib", "tiff", "fits", "envi", "dmrpp", "archive",
    "recipe", "kerchunk", "zarr", "icechunk", "vrt",
)  # fmt: skip
CI_INPUTS = 300
PARSERS = ("chunkbook.formats", "chunkbook.codecs", "chunkbook.recipefile", "chunkbook.importers")
LIBRARIES = ("xarray", "zarr", "rasterio", "pyarrow.parquet", "astropy.io.fits")


def main():
    options = parse_arguments()
    root = options.folder.resolve() / "cases"
    findings_folder = options.folder.resolve() / "findings"
    findings_folder.mkdir(parents=True, exist_ok=True)
    if not options.replay:  # a kept input fits only the case that it was made from
        write_seeds(root, options.targets)
    import_everything()
    failed = [target for target in options.targets if not passes(target, root, findings_folder, options)]
    if failed:
        sys.exit(f"Findings in {', '.join(failed)}. Their inputs are in {findings_folder}.")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"by default all: {', '.join(TARGETS)}")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--ci", action="store_true", help=f"the same {CI_INPUTS} changes for each target, every time")
    mode.add_argument("--in-a-row", type=int, metavar="N", help="go on until N different inputs in a row have passed")
    mode.add_argument("--guided", type=int, metavar="N", help="try N inputs that atheris chooses by coverage")
    mode.add_argument("--replay", action="store_true", help="try the findings again")
    parser.add_argument("--seed", type=int, default=1, help="of the random numbers for --in-a-row")
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="to work in; one in memory is faster")
    options = parser.parse_args()
    for target in options.targets:
        if target not in TARGETS:
            parser.error(f"no such target: {target}")
    options.targets = options.targets or TARGETS
    return options


def write_seeds(root, targets):
    """The reference libraries run in a process of their own, so that the parsers share no state with them."""
    for target in targets:
        shutil.rmtree(root / target, ignore_errors=True)
    subprocess.run([sys.executable, Path(__file__).with_name("seeds.py"), root, *targets], check=True)


def import_everything():
    """Import once for all targets, so that no input pays for an import."""
    for name in LIBRARIES:
        importlib.import_module(name)
    for module in pkgutil.walk_packages(chunkbook.__path__, "chunkbook."):
        if module.name.startswith(PARSERS):
            importlib.import_module(module.name)


def passes(target, root, findings_folder, options):
    """Fuzz a target in a process of its own, which a crash in a C library may end."""
    slots = slots_of(root / target)
    arguments = (target, slots, root, findings_folder, options)
    process = multiprocessing.get_context("fork").Process(target=fuzz, args=arguments)
    process.start()
    process.join()
    for slot in slots:
        slot.file.write_bytes(slot.original)
    if process.exitcode < 0:
        name = keep(findings_folder, target, (root / f"{target}.last").read_bytes())
        print(f"{name}: the process was ended by signal {-process.exitcode}", flush=True)
    return process.exitcode == 0


def fuzz(target, slots, root, findings_folder, options):
    faulthandler.enable()
    findings = sorted(findings_folder.glob(f"{target}-*"))
    confine(root)
    trials = Trials(target, slots, root, findings_folder)
    if options.ci:
        campaigns.fixed(trials, CI_INPUTS)
    elif options.replay:
        campaigns.replay(trials, findings)
    elif options.guided:
        campaigns.Guided(trials, PARSERS).run(options.guided)
    else:
        campaigns.in_a_row(trials, options.in_a_row, options.seed)
    print(f"{target}: {trials.counts} ({time.process_time():.0f} s)", flush=True)
    sys.exit(1 if trials.findings else 0)


if __name__ == "__main__":
    main()
