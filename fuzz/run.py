"""Fuzz the parsers with atheris, one target after another. See docs/limits.md."""

import argparse
import faulthandler
import hashlib
import importlib
import os
import pkgutil
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris
from mutations import mutated

TARGETS = (
    "netcdf3", "hdf5", "hdf4", "grib", "tiff", "fits", "envi", "dmrpp", "archive",
    "recipe", "kerchunk", "zarr", "icechunk", "vrt",
)  # fmt: skip
CI_RUNS = 70
CPU_SECONDS, MEGABYTES, RESERVED_MEGABYTES = 10, 2048, 8192
FINDINGS = Path("build/fuzz").resolve()
PARSERS = ("chunkbook.formats", "chunkbook.codecs", "chunkbook.recipefile", "chunkbook.importers")


class TooSlow(BaseException):
    """No Exception, so that nothing under test catches it."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"by default all: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--ci", action="store_true", help=f"the same {CI_RUNS} mutations for each target, every time")
    parser.add_argument("--replay", action="store_true", help="only run the inputs kept in build/fuzz")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}")
    targets = options.targets or TARGETS
    FINDINGS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        subprocess.run([sys.executable, Path(__file__).with_name("seeds.py"), root, *targets], check=True)
        import_product(guided=not (options.ci or options.replay))
        failed = [target for target in targets if not passes(root, target, options)]
    sys.exit(f"Findings in {', '.join(failed)}. Their inputs are in {FINDINGS}." if failed else 0)


def import_product(guided):
    """All of it, once, so that each target's process starts at once and no input pays for an import."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for name in ("xarray", "zarr", "rasterio", "pyproj", "tifffile", "pyarrow.parquet", "astropy.io.fits"):
        importlib.import_module(name)
    import chunkbook

    for module in pkgutil.walk_packages(chunkbook.__path__, "chunkbook."):
        if module.name.startswith((*PARSERS, "chunkbook.storage")):
            importlib.import_module(module.name)
    for name, module in list(sys.modules.items()) if guided else ():
        if name.startswith(PARSERS):
            instrument(module, name)


def instrument(owner, module):
    for item in list(vars(owner).values()):
        item = getattr(item, "__wrapped__", item)
        if getattr(item, "__module__", None) == module:
            if isinstance(item, type):
                instrument(item, module)
            elif hasattr(item, "__code__"):
                atheris.instrument_func(item)


def passes(root, target, options):
    """libFuzzer ends its process, so each target gets its own."""
    log, found, start = root / "log", root / f"{target}.found", time.monotonic()
    if not (child := os.fork()):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        try:
            fuzz(root, target, options, found)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    status, lines = os.waitpid(child, 0)[1], log.read_text(errors="replace").splitlines()
    lines = [line for line in lines if not line.startswith(("#", "INFO:"))]
    runs = next((line.split()[1] for line in lines if line.startswith("Done ")), "some")
    print(
        *lines[-25:] * bool(status),
        f"{target}: {runs} inputs in {time.monotonic() - start:.0f} s",
        sep="\n",
        flush=True,
    )
    return not status and not found.exists()


def fuzz(root, target, options, found):  # noqa: C901
    """An input is the number of a slot, in one byte, and the bytes to put there."""
    import harness
    from slots import slots_of

    slots, seen, fixed = slots_of(root / target), set(), random.Random(target)
    seeds = [bytes([number]) + slot.seed for number, slot in enumerate(slots)]

    def run(data):
        slot = slots[sum(data[:1]) % len(slots)]
        if any(data.count(mark) > slot.seed.count(mark) for mark in (b"://", b"/vsi")):
            return  # GDAL has its own way to the network
        original = slot.file.read_bytes()
        slot.file.write_bytes(slot.wrap(data[1:]))
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            harness.exercise(slot.input, root / "scratch.recipe")
        except (Exception, TooSlow) as error:
            report(error, data)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            slot.file.write_bytes(original)

    def report(error, data):
        """Once for each place in the product, and fuzzing goes on."""
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "chunkbook" in frame.filename]
        if (place := (type(error), *[(frame.filename, frame.lineno) for frame in frames[-1:]])) not in seen:
            seen.add(place)
            found.touch()
            (kept := FINDINGS / f"{target}-{hashlib.sha1(data).hexdigest()[:10]}").write_bytes(data)
            print(f"{kept.name}: {error!r:.200}", f"from {error.__cause__!r:.200}" * bool(error.__cause__))
            print(*[f"    {frame.filename}:{frame.lineno} {frame.name}" for frame in frames[-4:]], sep="\n", flush=True)

    def mutate(data, most, seed):
        # Coverage varies with paths, times and library versions, so the run in CI takes no guidance from it.
        rng = fixed if options.ci else random.Random(seed)
        if options.ci or not data or rng.random() < 0.5:
            data = rng.choice(seeds)
        elif rng.random() < 0.3:
            return data[:1] + atheris.Mutate(data[1:], len(data))[: most - 1]
        return (data[:1] + mutated(data[1:], rng))[:most]

    def too_slow(*_):
        raise TooSlow(f"more than {CPU_SECONDS} s")

    os.chdir(root)
    harness.confine(root)
    signal.signal(signal.SIGPROF, too_slow)
    # Memory that is asked for and never touched does not show in the RSS.
    resource.setrlimit(resource.RLIMIT_DATA, (RESERVED_MEGABYTES << 20,) * 2)
    if options.replay:
        faulthandler.enable()
        for kept in sorted(FINDINGS.glob(f"{target}-*")):
            run(kept.read_bytes())
        os._exit(0)
    shutil.rmtree(corpus := root / "corpus", ignore_errors=True)
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    flags = {"rss_limit_mb": MEGABYTES, "timeout": 6 * CPU_SECONDS, "artifact_prefix": f"{FINDINGS}/{target}-"}
    flags |= {"max_len": 2 * max(map(len, seeds)), "len_control": 0, "cross_over": 0}
    flags |= {"seed": 1, "runs": len(seeds) + CI_RUNS} if options.ci else {"max_total_time": options.seconds}
    arguments = [sys.argv[0], str(corpus), *[f"-{name}={value}" for name, value in flags.items()]]
    atheris.Setup(arguments, atheris.instrument_func(run), custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
