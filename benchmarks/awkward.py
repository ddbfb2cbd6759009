"""How each tool fares on the tests' awkward netCDF collections: right, refused, or silently wrong."""

import json
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import xarray as xr
from workloads import HERE

import chunkbook

sys.path.insert(0, str(HERE.parent / "tests"))
from support import readers
from support.cases import CASES

CFTIME = {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True)}
READER = HERE.parent / "tests" / "support" / "read_with_gdal.py"


def by_chunkbook(files):
    return chunkbook.build(files, quiet=True).to_datatree(**CFTIME)


def by_virtualizarr(files):
    from contenders import is_netcdf3, registry_for
    from virtualizarr import open_virtual_mfdataset
    from virtualizarr.parsers import HDFParser, NetCDF3Parser

    parser = NetCDF3Parser() if is_netcdf3(files[0]) else HDFParser()
    virtual = open_virtual_mfdataset([Path(file).as_uri() for file in files], registry_for("file://"), parser)
    virtual.vz.to_kerchunk(f"{files[0]}.vz.json", format="json")
    return xr.open_dataset(f"{files[0]}.vz.json", engine="kerchunk", **CFTIME)


def by_kerchunk(files):
    from contenders import kerchunk_file
    from kerchunk.combine import MultiZarrToZarr

    options = {"concat_dims": ["time"], "coo_map": {"time": "cf:time"}, "identical_dims": ["lat", "lon"]}
    MultiZarrToZarr(list(map(kerchunk_file, files)), **options).translate(f"{files[0]}.json")
    return xr.open_dataset(f"{files[0]}.json", engine="kerchunk", **CFTIME)


def by_gdal(files):
    readers.run("gdal", "mdim", "mosaic", *files, vrt := f"{files[0]}.vrt")
    facts = json.loads(readers.run("python", READER, f"{vrt}.npz", vrt))[0]
    with np.load(f"{vrt}.npz") as saved:
        return {name: saved[f"0/{name}"] for name in facts if name != "/"}


def outcome(tool, files, expected):
    """Only the gridded values are compared, since GDAL keeps no time units. A variable left out is a refusal."""
    try:
        found = tool(files)
        if isinstance(expected, list):
            for name in getattr(found, "variables", ()):
                found[name].load()
            return "wrong"
        pairs = [(np.asarray(found[name]), v) for name, v in expected.items() if v.ndim == 3]
    except Exception:
        return "right" if isinstance(expected, list) else "refused"
    same = all(a.shape == b.shape and np.allclose(a, b, rtol=1e-6, equal_nan=True) for a, b in pairs)
    return "right" if same else "wrong"


def compare(scratch):
    tools = {"chunkbook": by_chunkbook, "VirtualiZarr": by_virtualizarr, "kerchunk": by_kerchunk}
    tools |= {"gdal mdim mosaic": by_gdal} if readers.are_installed else {}
    outcomes = {tool: defaultdict(list) for tool in tools}
    for name, write in CASES.items():
        (folder := Path(scratch, name)).mkdir()
        expected = write(folder, np.random.default_rng(zlib.crc32(name.encode())))
        for tool in tools if (files := sorted(map(str, folder.glob("*.nc")))) else ():
            outcomes[tool][outcome(tools[tool], files, expected)].append(name)
    print("\nawkward: the tests' netCDF collections")
    for tool, found in outcomes.items():
        counts = ", ".join(f"{len(found[kind])} {kind}" for kind in ("right", "refused", "wrong"))
        print(f"  {tool:18}{counts} {' '.join(found['wrong'])}", flush=True)
    return not (outcomes["chunkbook"]["wrong"] or outcomes["chunkbook"]["refused"])
