"""Writers of sample files, and comparisons with the reference libraries."""

import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import chunkbook

CORPUS = Path(os.environ["CHUNKBOOK_CORPUS"]).resolve() if os.environ.get("CHUNKBOOK_CORPUS") else None
needs_corpus = pytest.mark.skipif(CORPUS is None, reason="CHUNKBOOK_CORPUS is not set")
LAT, LON = np.linspace(-20, 20, 5), np.linspace(0, 50, 6)


def cli(*arguments):
    return subprocess.run([sys.executable, "-m", "chunkbook", *map(str, arguments)], capture_output=True, text=True)


def saved(inputs, **options):
    """Build and save, so that a test also goes through the recipe file."""
    path = Path(tempfile.mkdtemp(prefix=".", dir=".")).resolve() / "test.recipe"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", chunkbook.ChunkbookWarning)
        chunkbook.build(inputs, **options).save(path)
    return path


def opened(inputs, **options):
    return xr.open_dataset(saved(inputs, **options))


def refusal(inputs, **options):
    with pytest.raises(chunkbook.BuildError) as caught:
        chunkbook.build(inputs, **options)
    return str(caught.value)


def day(*steps, lat=LAT, lon=LON, name="tas", salt=0, **attrs):
    """Days from 2020-01-01, whose values depend only on their place and the salt."""
    t, y, x = np.meshgrid(np.array(steps, float), lat, lon, indexing="ij")
    return xr.Dataset(
        {name: (("time", "lat", "lon"), (t * 100 + y + x / 100 + salt).astype("f4"), {"units": "K", **attrs})},
        {
            "time": ("time", np.array(steps, float), {"units": "days since 2020-01-01"}),
            "lat": ("lat", lat, {"units": "degrees_north"}),
            "lon": ("lon", lon, {"units": "degrees_east"}),
        },
    )


def write(path, dataset, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dataset.to_netcdf(path, engine="netcdf4", **options)
    return str(path)


def write_all(datasets, **options):
    return [write(f"f{n}.nc", dataset, **options) for n, dataset in enumerate(datasets)]


@contextmanager
def scramble(files):
    """Wreck files for the length of the block, but keep their sizes and times, so that any reading of them shows."""
    originals = {file: (Path(file).read_bytes(), os.stat(file)) for file in files}

    def put(file, data):
        Path(file).write_bytes(data)
        os.utime(file, ns=(originals[file][1].st_atime_ns, originals[file][1].st_mtime_ns))

    for file, (data, _) in originals.items():
        put(file, bytes(len(data)))
    yield
    for file, (data, _) in originals.items():
        put(file, data)


def assert_same_attrs(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        assert type(ours[name]) is type(value), name
        assert getattr(ours[name], "dtype", None) == getattr(value, "dtype", None), name
        np.testing.assert_array_equal(ours[name], value, name)


def assert_same_values(ours, theirs, name=""):
    """Text is compared as text, and compounds field by field."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape, name
    if theirs.dtype.names:
        assert ours.dtype.names == theirs.dtype.names
        for field in theirs.dtype.names:
            assert_same_values(ours[field], theirs[field], f"{name}.{field}")
    elif theirs.dtype.kind in "SUO":
        ours, theirs = (
            [v.decode(errors="surrogateescape") if isinstance(v, bytes) else v for v in a.ravel().tolist()]
            for a in (ours, theirs)
        )
        assert ours == theirs, name
    else:
        assert ours.dtype == (np.int8 if theirs.dtype == bool else theirs.dtype.newbyteorder("=")), name
        np.testing.assert_array_equal(ours, theirs, name)


def raw_groups(recipe):
    off = dict.fromkeys(
        ["mask_and_scale", "decode_times", "decode_timedelta", "concat_characters", "decode_coords"], False
    )
    return xr.open_groups(recipe, cache=False, **off)


def assert_matches_netcdf4(path, recipe=None):
    """Every group, dimension name, attribute and stored value."""
    groups = raw_groups(recipe or saved(path))

    def compare(group):
        ours = groups[group.path]
        assert set(ours.variables) == set(group.variables)
        assert_same_attrs(ours.attrs, group.__dict__)
        for name, variable in group.variables.items():
            variable.set_auto_maskandscale(False)
            variable.set_auto_chartostring(False)
            attrs = {key: value for key, value in variable.__dict__.items() if key != "least_significant_digit"}
            if variable.dtype == "S1" and "_FillValue" in attrs:
                attrs["_FillValue"] = np.bytes_(attrs["_FillValue"])
            assert ours[name].dims == variable.dimensions, name
            assert_same_attrs(ours[name].attrs, attrs)
            assert_same_values(ours[name].values, variable[...], name)
        for child in group.groups.values():
            compare(child)

    with netCDF4.Dataset(path) as nc:
        compare(nc)


def assert_matches_h5py(path, recipe=None):
    """Every dataset is equal or is reported. Returns what was reported."""
    recipe = recipe or saved(path)
    groups, unsupported = raw_groups(recipe), chunkbook.load(recipe).info()["unsupported"]

    def compare(name, item):
        only_a_dimension = "not a netCDF variable" in str(item.attrs.get("NAME"))
        if isinstance(item, h5py.Dataset) and name not in unsupported and not only_a_dimension:
            group, _, leaf = f"/{name}".rpartition("/")
            assert_same_values(groups[group or "/"][leaf.removeprefix("_nc4_non_coord_")].values, item[()], name)

    with h5py.File(path) as file:
        file.visititems(compare)
    return unsupported


def random_key(rng, shape):
    """An outer selection of numbers, slices of any step, and lists with repeats."""
    key = []
    for length in shape:
        kind = rng.integers(4) if length else 0
        ends = sorted(rng.integers(0, length + 1, 2).tolist())
        if kind == 1:
            key.append(int(rng.integers(-length, length)))
        elif kind == 2:
            step = int(rng.choice([1, 2, 3, -1, -2]))
            key.append(
                slice(ends[0], ends[1] + 1, step)
                if step > 0
                else slice(ends[1], ends[0] - 1 if ends[0] and ends[0] < length else None, step)
            )
        else:
            key.append(rng.integers(0, length, rng.integers(1, 6)) if kind else slice(None))
    return tuple(key)


def assert_selections_match(rng, lazy, values, rounds=6):
    """`lazy` is an xarray Variable that is not loaded, and `values` all that it should hold."""
    expected = xr.Variable(lazy.dims, values)
    for _ in range(rounds):
        key = random_key(rng, lazy.shape)
        assert_same_values(lazy[key].values, expected[key].values, str(key))
    if lazy.size and lazy.ndim:
        for _ in range(2):
            shape = [(7,), (3, 2)][rng.integers(2)]
            dims = ["points", "more"][: len(shape)]
            key = tuple(
                xr.Variable(dims, rng.integers(0, n, shape)) if rng.random() < 0.7 else slice(None, None, 2)
                for n in lazy.shape
            )
            assert_same_values(lazy[key].values, expected[key].values, str(key))
