"""Neighbouring files that are stored in random ways give netCDF4's values, whatever is selected."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import netCDF4
import numpy as np
import pytest
import xarray as xr

import chunkbook
from chunkbook.codecs.hdf5 import interleave_planes
from chunkbook.model.lazy import Lazy
from chunkbook.read.reader import Reader

from support.helpers import assert_selections_match, day, saved, write

UNITS = {"time": "days since 2000-01-01", "lat": "degrees_north", "lon": "degrees_east"}
FILE_SHAPE = (2, 12, 14)
PACKINGS = [
    ("i2", {"scale_factor": np.float32(0.5), "add_offset": np.float32(3)}),
    ("i2", {"scale_factor": 0.25}),
    ("i1", {"scale_factor": np.float32(2)}),
    ("f4", {}),
]


def random_storage(rng):
    dtype, attrs = PACKINGS[rng.integers(len(PACKINGS))]
    endian = str(rng.choice(["little", "big"]))
    storage = {
        "datatype": np.dtype(dtype).newbyteorder(endian),
        "endian": endian,
        "chunksizes": [rng.integers(1, length + 1) for length in FILE_SHAPE],
        "zlib": rng.random() < 0.8,
        "shuffle": rng.random() < 0.7,
        "fletcher32": rng.random() < 0.2,
    }
    return storage, attrs


def write_file(rng, path, coords, storage, attrs):
    """Some files have only a corner written, so that chunks are missing."""
    with netCDF4.Dataset(path, "w") as file:
        for name, labels in coords.items():
            file.createDimension(name, len(labels))
            file.createVariable(name, "f8", name)[:] = labels
            file[name].units = UNITS[name]
        variable = file.createVariable("v", dimensions=tuple(coords), fill_value=-7, **storage)
        variable.setncatts(attrs)
        variable.set_auto_maskandscale(False)
        written = np.s_[:] if rng.random() < 0.7 else np.s_[:, :5, 6:]
        variable[written] = rng.integers(-20, 100, FILE_SHAPE)[written]
    return xr.load_dataset(path, engine="netcdf4").sortby("lat")


@pytest.mark.parametrize("seed", range(6))
def test_files_that_change_their_storage_now_and_then(seed):
    rng = np.random.default_rng(seed)
    storage, attrs = random_storage(rng)
    files = []
    for number in range(8):
        if rng.random() < seed / 10:
            storage, attrs = random_storage(rng)
        lat = np.arange(12)[::-1] if rng.random() < 0.2 else np.arange(12)
        coords = {"time": [2 * number, 2 * number + 1], "lat": lat, "lon": np.arange(14)}
        files.append(write_file(rng, f"{number * 3 % 8}.nc", coords, storage, attrs))
    lazy = xr.open_dataset(saved("*.nc"), cache=False).v
    expected = xr.concat(files, "time").v.sel(lat=lazy.lat).values.astype(lazy.dtype)
    np.testing.assert_array_equal(lazy, expected)
    assert_selections_match(rng, lazy.variable, expected, rounds=25)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_result_stays_as_it_is_while_threads_read_on(shuffle):
    days = day(*range(12))
    write("f.nc", days, encoding={"tas": {"zlib": True, "shuffle": shuffle, "chunksizes": (1, 5, 6)}})
    lazy = xr.open_dataset(saved("f.nc"), cache=False).tas.variable
    with ThreadPoolExecutor(3) as pool:
        maps = list(pool.map(lambda step: lazy[step].values, range(12)))
    np.testing.assert_array_equal(maps, days.tas)


def test_cells_that_a_forged_recipe_leaves_out_do_not_show_old_memory():
    dataset = chunkbook.build(write("f.nc", day(0)))._dataset
    tas = dataset.variables["/tas"]
    forged = replace(tas, pieces=Lazy(tas.pieces.get().window(2, range(4))))
    reader = Reader(dataset.sources, dataset.chunks)
    assert reader.whole(tas)[..., 4:].all()  # NumPy gives this result's memory to the next one
    assert not reader.whole(forged)[..., 4:].any()


@pytest.mark.parametrize("width", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("step", [1, -1, 2])
def test_unshuffling_writes_every_byte(width, step):
    planes = np.random.default_rng(0).integers(0, 256, (width, 9, 31), dtype="u1")
    result = np.full((9 * abs(step), 31, width), 255, "u1")[::step]
    interleave_planes(planes, result)
    np.testing.assert_array_equal(result, np.moveaxis(planes, 0, -1))
