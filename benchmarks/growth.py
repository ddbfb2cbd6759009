"""The whole OISST archive, ten times that, and recipes of very many references."""

import os
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from measuring import in_turns, judged, once
from reading import opener, opening, peers_stores
from remote import counts, served
from workloads import FIRST_DAY, workload

DAYS = 16_337
TEMPLATE = "oisst-avhrr-v02r01.{time:%Y%m%d}.nc"
FILES, CHUNK = 10_000, 10


def building(inputs, output, *flags):
    import chunkbook.api

    options = dict(flag.split("=", 1) for flag in flags)
    options |= {"workers": int(options["workers"])} if "workers" in options else {}
    return lambda: chunkbook.build(inputs, quiet=True, **options).save(output, overwrite=True)


def first_read(path):
    """Opening, and one chunk."""
    open_it = opener(path)
    if "://" in path:
        import chunkbook.storage.remote  # noqa: F401

    return lambda: float((sst := open_it().sst)[(len(sst) // 2, *[0] * (sst.ndim - 1))])


def check_archive(scratch):
    import xarray as xr

    folder, recipe = workload("oisst-small", DAYS), Path(scratch, "archive.recipe")
    print(f"\narchive: {DAYS:,} oisst-small files")
    run = once(building, folder, recipe, "workers=1")
    print(f"  built in {run.seconds:.2f} s in one process, {once(building, folder, recipe).seconds:.2f} s by default")
    ours = xr.open_dataset(recipe)
    for day in (0, 9_999, DAYS - 1):
        expected = xr.load_dataset(folder / TEMPLATE.format(time=FIRST_DAY + timedelta(day)))
        xr.testing.assert_equal(ours.isel(time=[day]), expected)
    met = [
        judged("recipe", recipe.stat().st_size / 1000, 1000, 400, " KB", at_most=True),
        judged("peak memory", run.megabytes, 500, None, " MB", at_most=True),
    ]
    peer = peers_stores(workload("oisst", 200), scratch)["Icechunk"]
    runs = in_turns({"ours": (opening, recipe), "peer": (opening, peer)}, runs=7)
    print(f"  opens in {runs['ours'].seconds:.4f} s; Icechunk opens 200 files in {runs['peer'].seconds:.4f} s")
    met.append(judged("opening", runs["peer"].seconds / runs["ours"].seconds, 1, 3))
    with served(folder) as url:
        days = f"range=time={FIRST_DAY}/{FIRST_DAY + timedelta(DAYS - 1)}/1D"
        for label, flags in (("in full", ()), ("with --lazy", ("lazy=yes",))):
            before, run = counts(url)[0], once(building, f"{url}/{TEMPLATE}", recipe, days, *flags)
            requests = counts(url)[0] - before
            print(f"  over HTTP {label}: {run.seconds:.2f} s, {requests:,} requests, {run.megabytes:.0f} MB")
            xr.testing.assert_equal(xr.open_dataset(recipe).isel(time=[9_999]), ours.isel(time=[9_999]))
    return all(met)


def check_files(scratch):
    """Each file is linked under ten dates, and the time comes from the name."""
    originals, per_file = sorted(workload("oisst-small", DAYS).glob("*.nc")), []
    print("\nfiles: growth with their number")
    for count in (DAYS, 10 * DAYS):
        (folder := Path(scratch, f"links-{count}")).mkdir()
        for n in range(count):
            os.link(originals[n % DAYS], folder / f"{date(1700, 1, 1) + timedelta(n):%Y%m%d}.nc")
        run = once(building, folder, recipe := folder.with_suffix(".recipe"), "coord=time=%Y%m%d.nc", "workers=1")
        runs = in_turns({"open": (opening, recipe), "read": (first_read, recipe)})
        print(
            f"  {count:>7,} files: {run.seconds:.1f} s, {run.megabytes:,.0f} MB, a recipe of {recipe.stat().st_size:,} "
            f"bytes; opens in {runs['open'].seconds:.3f} s, with one chunk in {runs['read'].seconds:.3f} s"
        )
        per_file.append(run.seconds / count)
    return judged("time per file at ten times the files", per_file[1] / per_file[0], 1.5, at_most=True)


class Table:
    """A chunk table that is computed. Every source is one small file, whose chunks recur at random."""

    def __init__(self, count, chunks):
        self.count, self.chunks = count, chunks

    def __len__(self):
        return self.count

    def __getitem__(self, rows):
        return self.chunks[(rows * 2654435761 >> 7) % len(self.chunks)]


def synthetic(references, folder):
    """A recipe of FILES sources, made without them."""
    from dataclasses import replace

    import h5py

    import chunkbook
    from chunkbook.model.lazy import Lazy

    per_file, path = int(references) // FILES, Path(folder, "chunks.h5")
    if not path.exists():
        with h5py.File(path, "w") as file:
            values = np.random.default_rng(0).integers(0, 99, (1, 1000 * CHUNK), "i2")
            file.create_dataset("sst", data=values, chunks=(1, CHUNK), compression="gzip")
    one = chunkbook.build(path)._dataset
    variable = one.variables["/sst"]
    pieces, shape = variable.pieces.get().take([0] * FILES), (FILES, per_file * CHUNK)
    pieces.source[:] = pieces.start[:, 0] = np.arange(FILES)
    pieces.base[:], pieces.rows[:], pieces.count[:, 1] = pieces.source * per_file, per_file, shape[1]
    blocks = (((1, FILES),), ((shape[1], 1),))
    variable = replace(variable, dims=("/time", "/x"), shape=shape, pieces=Lazy(pieces), blocks=blocks)
    table = Table(FILES * per_file, one.chunks)
    return chunkbook.Recipe(replace(one, variables={"/sst": variable}, sources=[*one.sources] * FILES, chunks=table))


def saving(references, output):
    recipe = synthetic(references, Path(output).parent)
    return lambda: recipe.save(output)


def check_references(scratch):
    print(f"\nreferences: growth with their number, in {FILES:,} sources")
    (folder := Path(scratch, "references")).mkdir()
    reads = []
    with served(folder) as url:
        for count in (10**6, 10**7, 10**8):
            recipe, remote = folder / f"{count}.recipe", f"{url}/{count}.recipe"
            saved, before = once(saving, count, recipe), counts(url)
            runs = in_turns({"open": (opening, recipe), "read": (first_read, recipe), "far": (first_read, remote)}, 5)
            requests, nbytes = ((now - then) / 5 for now, then in zip(counts(url), before, strict=True))
            assert runs["read"].result == runs["far"].result
            print(
                f"  {count:>11,}: saved in {saved.seconds:.1f} s with {saved.megabytes:.0f} MB, "
                f"{recipe.stat().st_size / 1e6:.0f} MB on disk; opens in {runs['open'].seconds:.3f} s, with one chunk "
                f"in {runs['read'].seconds:.3f} s; over HTTP {runs['far'].seconds:.3f} s, {requests:.0f} requests, "
                f"{nbytes / 1e6:.2f} MB"
            )
            reads.append(runs["read"].seconds)
    return judged("opening and one chunk at ten times the references", reads[2] / reads[1], 2, at_most=True)
