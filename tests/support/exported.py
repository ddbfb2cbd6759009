"""Reading exports back through the real readers, with the lines that an export prints."""

import json
import re
import shlex
import warnings
from pathlib import Path

import icechunk
import numpy as np
import xarray as xr

import chunkbook
from chunkbook import spelling

from support import readers

TARGETS = ("parquet", "json", "icechunk", "vrt")
CFTIME = {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True)}


def export(recipe, output, **options):
    """As it is if it fits and GDAL can read it, else with --reencode."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "GDAL and R cannot", chunkbook.ChunkbookWarning)
        try:
            return recipe.export(output, **options)
        except (chunkbook.ExportError, chunkbook.ChunkbookWarning) as error:
            assert spelling.option("reencode", True) in str(error)
            return recipe.export(output, **{**options, "reencode": True, "overwrite": True})


def in_xarray(report, groups=(), **options):
    *steps, last = report["open"]["xarray"].split("\n")
    names = {"xarray": xr, "icechunk": icechunk, "options": options}
    exec("\n".join(steps), names)
    last = f"{last[:-1]}, **options)"
    if "reference:/" not in last:
        return eval(last, names)
    return xr.DataTree.from_dict({g: eval(re.sub("reference:/[^']*", f"reference:/{g}", last), names) for g in groups})


def is_turned(report):
    return any("north to south" in note for note in report["notes"])


def gdal_name(report):
    return shlex.split(report["open"]["GDAL"])[-1]


def in_gdal(*names):
    """For each dataset, each array's facts and `values`."""
    facts = json.loads(readers.run("python", Path(__file__).with_name("read_with_gdal.py"), "gdal.npz", *names))
    with np.load("gdal.npz") as saved:
        for key, values in saved.items():
            number, _, path = key.partition("/")
            facts[int(number)][path]["values"] = values
    return facts


def _groups(recipe, **options):
    return [(node.path, node.to_dataset(inherit=False)) for node in recipe.to_datatree(**options).subtree]


def assert_gdal_equals(seen, recipe):
    for group, dataset in _groups(recipe, decode_times=False, decode_timedelta=False):
        for name, variable in dataset.variables.items():
            theirs = seen[f"{group}/{name}".lstrip("/")]
            ours = variable.transpose(*theirs["dims"]).values
            if ours.dtype.kind in "OU":
                np.testing.assert_array_equal(theirs["values"], ours.astype(str), name)
            else:
                np.testing.assert_allclose(theirs["values"], ours, rtol=3e-7, err_msg=name)
            assert theirs["units"] == variable.attrs.get("units", ""), name


def assert_xarray_equals(theirs, recipe):
    """Zarr's attributes have no float32, so a scale of that type gives float64 and other last digits."""
    theirs = theirs if isinstance(theirs, xr.DataTree) else xr.DataTree(theirs)
    for group, ours in _groups(recipe):
        dataset = theirs[group].to_dataset(inherit=False)
        assert set(dataset.variables) == set(ours.variables)
        for name, variable in ours.variables.items():
            other = dataset[name].variable.transpose(*variable.dims)
            if "scale_factor" in other.encoding:
                np.testing.assert_allclose(
                    other, variable, rtol=3e-7, atol=3e-7 * abs(other.encoding.get("add_offset", 0))
                )
            else:
                np.testing.assert_array_equal(other, variable, name)


def in_r(*pairs, terra_rows=None):
    """For each dataset and variable, the `values`, `crs` and `times` that stars and terra see.

    `terra_rows` may give, by the dataset's name, the range of rows from the top that terra is to read.
    """
    arguments = []
    for name, variable in pairs:
        rows = (terra_rows or {}).get(name, range(0))
        arguments += [name, variable, rows.start + 1, len(rows)]
    readers.run("Rscript", Path(__file__).with_name("read_with_r.R"), *arguments)

    def seen(stem):
        crs, *times = Path(f"{stem}.txt").read_text().splitlines()
        return {"values": np.fromfile(f"{stem}.bin"), "crs": crs, "times": times}

    return [{reader: seen(f"{reader}{n + 1}") for reader in ("stars", "terra")} for n in range(len(pairs))]
