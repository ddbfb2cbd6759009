"""Cut a random dataset into files with random encodings, build, and compare."""

from itertools import pairwise, product

import netCDF4
import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import assert_selections_match, random_key, saved

DIMS = ("time", "member", "lat", "lon")


def random_cuts(rng, length, may_overlap):
    edges = sorted({0, length, *rng.integers(1, length, rng.integers(3)).tolist()})
    return [np.arange(a, b + int(may_overlap and b + 1 < length and rng.random() < 0.3)) for a, b in pairwise(edges)]


def write_part(rng, path, coords, fields, cells):
    fmt = rng.choice(["NETCDF4", "NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
    cells = [some[::-1] if dim == "lat" and rng.random() < 0.3 else some for dim, some in zip(DIMS, cells, strict=True)]
    with netCDF4.Dataset(path, "w", format=fmt) as nc:
        for dim, some in zip(DIMS, cells, strict=True):
            nc.createDimension(dim, None if dim == "time" and rng.random() < 0.5 else len(some))
            values = coords[dim][some]
            if dim == "time":
                unit, hours, shift = (
                    *[("days", 24), ("hours", 1), ("minutes", 1 / 60)][rng.integers(3)],
                    rng.integers(9),
                )
                values = (values - 24 * shift) / hours
            nc.createVariable(dim, rng.choice(["f4", "f8"]), dim)[:] = values
        nc["time"].units = f"{unit} since 2020-01-{shift + 1:02}"
        for name, values in fields.items():
            dtype, options = np.dtype(rng.choice(["i2", "i4", "f4", "f8"])), {}
            order = [0, *(rng.permutation(3) + 1)] if rng.random() < 0.2 else range(4)
            values = values[np.ix_(*cells)].transpose(order)
            if fmt == "NETCDF4" and rng.random() < 0.7:
                options = {flag: bool(rng.integers(2)) for flag in ("zlib", "shuffle", "fletcher32")}
                options["chunksizes"] = [rng.integers(1, n + 1) for n in values.shape]
                if rng.random() < 0.3:
                    dtype, options["endian"] = dtype.newbyteorder(">"), "big"
            fill = int(rng.choice([-32767, -9999]))
            variable = nc.createVariable(name, dtype, [DIMS[n] for n in order], fill_value=fill, **options)
            variable.set_auto_maskandscale(False)
            scale, offset = 1.0, 0.0
            if dtype.kind == "i":
                variable.scale_factor, variable.add_offset = scale, offset = (
                    rng.choice([0.25, 0.125]),
                    rng.choice([0.0, 8.0]),
                )
            variable[:] = np.nan_to_num((values - offset) / scale, nan=fill)


@pytest.mark.parametrize("seed", range(60))
def test_random_archive(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 8, 4)
    coords = dict(
        zip(DIMS, [np.arange(n) * step for n, step in zip(shape, [6.0, 1, 0.1, 0.7], strict=True)], strict=True)
    )
    truth = {name: np.where(rng.random(shape) < 0.1, np.nan, rng.integers(0, 800, shape) / 4) for name in "ab"}
    cuts = [
        random_cuts(rng, n, may_overlap=dim != "member") if dim == "time" or rng.random() < 0.35 else [np.arange(n)]
        for dim, n in zip(DIMS, shape, strict=True)
    ]
    together, files = rng.random() < 0.6, []
    covered = {name: np.zeros(shape, bool) for name in truth}
    for cells in product(*cuts):
        for names in [["a", "b"]] if together else [["a"], ["b"]]:
            names = [name for name in names if name == "a" or not files or rng.random() < 0.8]
            if names:
                files.append(f"part{rng.integers(10**6):06}x{len(files)}.nc")
                write_part(rng, files[-1], coords, {name: truth[name] for name in names}, cells)
                for name in names:
                    covered[name][np.ix_(*cells)] = True

    recipe = saved("*.nc")
    ours = xr.open_dataset(recipe, cache=False)
    hours = (ours.time - np.datetime64("2020-01-01")) / np.timedelta64(1, "h")
    np.testing.assert_array_equal(hours, coords["time"])
    np.testing.assert_allclose(np.sort(ours.lat), coords["lat"], rtol=1e-6)
    for name in ours.data_vars:
        expected = xr.Variable(DIMS, np.where(covered[name], truth[name], np.nan).astype(ours[name].dtype))
        expected = expected.isel(lat=ours.lat.argsort().values).transpose(*ours[name].dims)
        assert_selections_match(rng, ours[name].variable, expected.values, rounds=3)
        np.testing.assert_array_equal(ours[name], expected)

    edited = chunkbook.load(recipe)
    for _ in range(2):
        key = dict(zip(ours.sizes, random_key(rng, ours.sizes.values()), strict=True))
        edited, ours = edited.isel(key), ours.isel(key)
    edited.save("edited.recipe")
    xr.testing.assert_equal(xr.open_dataset("edited.recipe"), ours)
