"""Seeded random files from h5py and netCDF4, read at random selections."""

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest

from support.helpers import assert_matches_netcdf4, assert_selections_match, raw_groups, saved

TYPES = ["i1", "u1", "<i2", ">u2", "<i4", ">i4", "<u8", ">i8", "<f4", ">f4", "<f8", ">f8"]
COMPRESSORS = [{}, {"compression": "gzip"}, {"compression": "lzf"}, hdf5plugin.Zstd(), hdf5plugin.LZ4()]


def write_some(rng, variable, shape, dtype):
    for _ in range(rng.integers(4)):
        box = tuple(slice(*sorted(rng.integers(0, n + 1, 2))) if rng.random() < 0.5 else slice(0, n) for n in shape)
        if (values := rng.integers(0, 100, np.empty(shape)[box].shape).astype(dtype)).size:
            variable[box or ...] = values


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("seed", range(25))
def test_h5py(seed, libver):
    rng, expected = np.random.default_rng(seed), {}
    with h5py.File("f.h5", "w", libver=libver, track_order=bool(seed % 2)) as file:
        for n in range(rng.integers(1, 12)):
            shape, dtype = rng.integers(1, 14, rng.integers(5)).tolist(), rng.choice(TYPES)
            options = {"fillvalue": rng.integers(100)} if rng.random() < 0.5 else {}
            if shape and rng.random() < 0.75:
                options |= {
                    "chunks": tuple(int(rng.integers(n // 4 + 1, n + 1)) for n in shape),
                    "maxshape": [[n, n + 5, None][rng.integers(3)] for n in shape],
                    "shuffle": bool(rng.integers(2)),
                    "fletcher32": bool(rng.integers(2)),
                    **COMPRESSORS[rng.integers(len(COMPRESSORS))],
                }
            group = rng.choice(["/", "/a", "/a/b"])
            dataset = file.require_group(group).create_dataset(f"v{n}", shape, dtype, **options)
            write_some(rng, dataset, shape, dtype)
            attrs = {f"a{k}": rng.random(rng.integers(2, 40)) for k in range(rng.integers(14))}
            dataset.attrs.update(attrs)
            expected[group, f"v{n}"] = dataset[...], attrs
    groups = raw_groups(saved("f.h5"))
    for (group, name), (values, attrs) in expected.items():
        np.testing.assert_equal(groups[group][name].attrs, attrs)
        assert_selections_match(rng, groups[group][name].variable, values)


@pytest.mark.parametrize("seed", range(30))
def test_netcdf4(seed):
    rng = np.random.default_rng(seed)
    sizes = {name: int(rng.integers(1, 12)) for name in "txyz"}
    with netCDF4.Dataset("f.nc", "w") as nc:
        for name, size in sizes.items():
            nc.createDimension(name, None if name == "t" else size)
            if rng.random() < 0.6:
                nc.createVariable(name, "f8", name)[:] = np.arange(size)
        for n in range(rng.integers(1, 12)):
            dims, dtype = sorted(rng.permutation(list(sizes))[: rng.integers(5)]), np.dtype(rng.choice(TYPES))
            options = {"endian": "big" if dtype.str[0] == ">" else "native", "fill_value": [None, 99][rng.integers(2)]}
            if dims and rng.random() < 0.7:
                options |= {
                    "chunksizes": [rng.integers(sizes[dim] // 4 + 1, sizes[dim] + 1) for dim in dims],
                    "zlib": bool(rng.integers(2)),
                    "shuffle": bool(rng.integers(2)),
                    "fletcher32": bool(rng.integers(2)),
                }
            variable = nc.createVariable(f"{rng.choice(['', 'a/', 'a/b/'])}v{n}", dtype, dims, **options)
            variable.setncatts({f"a{k}": "text" * k if k % 2 else np.float32(k) for k in range(rng.integers(14))})
            write_some(rng, variable, [sizes[dim] for dim in dims], dtype)
    recipe = saved("f.nc")
    assert_matches_netcdf4("f.nc", recipe)
    for group in raw_groups(recipe).values():
        for variable in group.data_vars.values():
            assert_selections_match(rng, variable.variable, variable.values)
