import struct
import zipfile
from pathlib import Path

import netCDF4
import numpy as np
import pyarrow.parquet as pq
import pytest

import chunkbook

from support.helpers import assert_matches_netcdf4, assert_selections_match, opened, raw_groups, refusal, saved

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
CLASSIC_TYPES, WIDE_TYPES = ["i1", "S1", "i2", "i4", "f4", "f8"], ["u1", "u2", "u4", "i8", "u8"]


def write_records(path, fmt="NETCDF3_CLASSIC", names=("a", "b"), records=4):
    with netCDF4.Dataset(path, "w", format=fmt) as nc:
        nc.createDimension("t", None)
        nc.createDimension("x", 3)
        for n, name in enumerate(names):
            nc.createVariable(name, "i2", ("t", "x"))[:] = np.arange(records * 3).reshape(-1, 3) + 100 * n
    return Path(path)


@pytest.mark.parametrize("seed", range(45))
def test_random_files(seed):
    rng = np.random.default_rng(seed)
    fmt = FORMATS[seed % 3]
    types = CLASSIC_TYPES + WIDE_TYPES if fmt.endswith("DATA") else CLASSIC_TYPES
    records = int(rng.integers(0, 7))
    sizes = {name: int(rng.integers(1, 9)) for name in "xyz"}
    with netCDF4.Dataset("f.nc", "w", format=fmt) as nc:
        nc.setncatts({"title": "é" * int(rng.integers(9)), "list": rng.random(3), "empty": np.array([], "i4")})
        for name, size in {"t": None, **sizes}.items():
            nc.createDimension(name, size)
        for n in range(rng.integers(1, 6)):
            dims = ["t"] * int(rng.integers(2)) + list(rng.permutation(list(sizes))[: rng.integers(4)])
            dtype = np.dtype(rng.choice(types))
            variable = nc.createVariable(f"v{n}", dtype, dims, fill_value=np.array(7).astype(dtype) if n % 2 else None)
            variable.set_auto_maskandscale(False)
            variable.note = np.array(n, rng.choice([t for t in types if t != "S1"]))
            variable[...] = rng.integers(0, 100, [sizes.get(dim, records) for dim in dims]).astype(dtype)
    recipe = saved("f.nc")
    assert_matches_netcdf4("f.nc", recipe)
    for variable in raw_groups(recipe)["/"].variables.values():
        assert_selections_match(rng, variable, variable.values)


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize("names", [("a",), ("a", "b")], ids=["lone-and-unpadded", "padded"])
def test_a_streamed_record_count_comes_from_the_size(fmt, names):
    path = write_records("f.nc", fmt, names, records=5)
    expected, width = opened(path).load(), 8 if fmt.endswith("DATA") else 4
    assert_matches_netcdf4(path)
    data = path.read_bytes()
    path.write_bytes(data[:4] + b"\xff" * width + data[4 + width :])
    assert opened(path).identical(expected)
    path.write_bytes(path.read_bytes()[:-3])
    assert "ends inside a record" in refusal(path)


def test_a_header_longer_than_the_first_read():
    with netCDF4.Dataset("f.nc", "w", format="NETCDF3_CLASSIC") as nc:
        nc.history = "long " * 60_000
        nc.createVariable("scalar", "f8")[...] = 2.5
    assert_matches_netcdf4("f.nc")


def test_every_truncation_is_refused():
    data = write_records("whole.nc").read_bytes()
    for length in range(1, len(data) - 2):  # the last two bytes are padding
        Path("f.nc").write_bytes(data[:length])
        assert "truncated" in refusal("f.nc")


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [(8, 99, "expected list"), (12, 2**31, "damaged"), (36, 0, "more than one record"), (68, 9, "does not exist"),
     (72, 0, "not the first"), (84, 7, "no type number 7"), (92, 8, "overlaps")],
)  # fmt: skip
def test_malformed_headers(offset, value, cause):
    data = bytearray(write_records("whole.nc").read_bytes())
    struct.pack_into(">I", data, offset, value)
    Path("f.nc").write_bytes(data)
    message = refusal("f.nc")
    assert "f.nc" in message and cause in message


def test_a_changed_byte_gives_a_result_or_our_error():
    data, refused = write_records("whole.nc").read_bytes(), 0
    for at in range(136):
        Path("f.nc").write_bytes(data[:at] + bytes([data[at] ^ 0x81]) + data[at + 1 :])
        try:
            chunkbook.build("f.nc").to_xarray().load()
        except chunkbook.ChunkbookError:
            refused += 1
    assert refused > 90


@pytest.mark.parametrize("width", [10, 1500], ids=["close", "far apart"])
def test_a_record_coordinate_is_gathered_without_keeping_the_file(width):
    with netCDF4.Dataset("f.nc", "w", format="NETCDF3_CLASSIC") as nc:
        nc.createDimension("t", None)
        nc.createDimension("x", width)
        nc.createVariable("t", "f8", "t"), nc.createVariable("v", "f4", ("t", "x"))
        nc["t"][:] = np.arange(count := 400_000 // width)
    recipe = saved("f.nc")
    np.testing.assert_array_equal(raw_groups(recipe)["/"].t, np.arange(count))
    with zipfile.ZipFile(recipe) as archive, archive.open("sources.parquet") as sources:
        assert sum(pq.read_table(sources)["ranges"][0].as_py()[1::2]) < 10_000
