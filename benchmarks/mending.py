"""What mends cost: declared ones beside a plain build, and `preprocess` beside xarray's."""

import numpy as np
from measuring import in_turns, judged
from workloads import workload

FILES = 200
MENDS = {
    "attrs": {"sst": {"long_name": "Sea surface temperature"}, "time": {"calendar": "julian"}},
    "units": {"sst": "K"},
    "wrap": {"lon": -180},
    "assume_same": "lat",
}


def tidy(file):
    """Works alike on a recipe and on an xarray dataset."""
    return file.drop_vars("err").rename({"sst": "temperature"}).squeeze("zlev")


def declared(folder, how, scratch):
    import chunkbook

    options = MENDS if how == "mended" else {}
    chunkbook.build(f"{folder}/*19810901.nc", **options)  # the units library loads its tables once

    def build():
        chunkbook.build(f"{folder}/*.nc", **options).save(f"{scratch}/mended.recipe", overwrite=True)

    return build


def _probe(dataset):
    return float(np.nansum(dataset.temperature.isel(time=-1).values, dtype="f8"))


def _warmed_up(open_files, folder):
    """Return the job of opening all files. Two are opened first, since imports are not timed."""
    _probe(open_files(f"{folder}/*1981090[12].nc"))
    return lambda: _probe(open_files(f"{folder}/*.nc"))


def our_preprocess(folder):
    import chunkbook

    return _warmed_up(lambda glob: chunkbook.build(glob, preprocess=tidy).to_xarray(), folder)


def xarrays_preprocess(folder):
    import xarray

    unchecked = {"coords": "minimal", "data_vars": "minimal", "compat": "override", "join": "override"}
    return _warmed_up(lambda glob: xarray.open_mfdataset(glob, preprocess=tidy, **unchecked), folder)


def compare(scratch):
    folder = workload("oisst", FILES)
    print(f"\nmends: {FILES} files")
    builds = in_turns({how: (declared, folder, how, scratch) for how in ("plain", "mended")}, runs=9)
    functions = in_turns({"preprocess": (our_preprocess, folder), "open_mfdataset": (xarrays_preprocess, folder)})
    for name, run in (builds | functions).items():
        print(f"  {name:16}{run.seconds:8.3f} s")
    assert np.isclose(functions["preprocess"].result, functions["open_mfdataset"].result)
    cost = builds["mended"].seconds / builds["plain"].seconds
    gain = functions["open_mfdataset"].seconds / functions["preprocess"].seconds
    return all([judged("declared mends", cost, 1.2, at_most=True), judged("preprocess", gain, 5)])
