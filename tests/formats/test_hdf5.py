"""Each HDF5 structure, written by h5py or netCDF4 and compared with their reading."""

import ctypes
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import assert_matches_h5py, assert_matches_netcdf4, cli, opened, raw_groups, refusal, saved

VERSIONS = ["earliest", ("v108", "latest"), ("v110", "v110"), "latest"]
every_version = pytest.mark.parametrize("libver", VERSIONS, ids=["earliest", "1.8", "1.10", "latest"])
VALUES = (np.arange(37 * 41).reshape(37, 41) // 7).astype("i4")


def libhdf5(function, *arguments):
    """For the few settings that h5py does not wrap. Its modules link to the library that it uses."""
    identifier, *numbers = arguments
    assert getattr(ctypes.CDLL(h5py.h5p.__file__), function)(ctypes.c_int64(identifier.id), *numbers) >= 0


def created(setup, libver=h5py.h5f.LIBVER_EARLIEST):
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    setup(creation)
    access.set_libver_bounds(libver, h5py.h5f.LIBVER_LATEST)
    return h5py.File(h5py.h5f.create(b"f.h5", fcpl=creation, fapl=access))


def fill(file):
    for n in range(12):
        dataset = file.create_dataset(f"g/v{n}", data=VALUES + n, chunks=(4, 5), compression="gzip", fillvalue=3)
        dataset.attrs.update({"text": "same everywhere", "n": n, **{f"a{k}": np.arange(20.0) for k in range(n)}})
    file["plain"], file["words"] = VALUES, ["one", "two"]
    file.create_dataset("growing", data=VALUES, chunks=(4, 5), maxshape=(None, 41))


def assert_all_read(path="f.h5"):
    assert assert_matches_h5py(path) == {}


@every_version
@pytest.mark.parametrize("user_block", [0, 512, 1 << 17])
def test_superblocks_and_user_blocks(libver, user_block):
    with h5py.File("f.h5", "w", libver=libver, userblock_size=user_block) as file:
        fill(file)
    assert_all_read()
    assert_matches_netcdf4("f.h5")


def test_a_user_block_added_afterwards():
    with h5py.File("bare.h5", "w") as file:
        fill(file)
    Path("f.h5").write_bytes(bytes(1024) + Path("bare.h5").read_bytes())
    assert_all_read()


def test_superblock_1_with_wide_chunk_nodes():
    with created(lambda plist: libhdf5("H5Pset_istore_k", plist, 100)) as file:
        file.create_dataset("v", data=VALUES, chunks=(1, 2))
    assert Path("f.h5").read_bytes()[8] == 1
    assert_all_read()


@pytest.mark.parametrize("libver", [h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST])
@pytest.mark.parametrize("sizes", [(4, 4), (4, 8), (8, 4)])
def test_narrow_addresses(sizes, libver):
    with created(lambda plist: plist.set_sizes(*sizes), libver) as file:
        file.create_dataset("g/v", data=VALUES, chunks=(4, 5), compression="gzip").attrs["text"] = "words"
        file.create_dataset("sparse", (50,), "f4", chunks=(5,), fillvalue=2)[12] = 1
    assert_all_read()


@pytest.mark.parametrize("libver", [h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST])
def test_shared_messages(libver):
    def share_everything(plist):
        libhdf5("H5Pset_shared_mesg_nindexes", plist, 2)
        libhdf5("H5Pset_shared_mesg_index", plist, 0, 1 << 12, 1)
        libhdf5("H5Pset_shared_mesg_index", plist, 1, 1 << 1 | 1 << 3 | 1 << 5 | 1 << 11, 1)

    with created(share_everything, libver) as file:
        fill(file)
    assert b"SMTB" in Path("f.h5").read_bytes()
    assert_all_read()
    attrs = raw_groups(saved("f.h5"))["/g"].v11.attrs
    assert (len(attrs), attrs["text"], attrs["n"], attrs["a10"][19]) == (13, "same everywhere", 11, 19)


@every_version
@pytest.mark.parametrize("track_order", [False, True])
def test_large_groups_and_attribute_lists(libver, track_order):
    with h5py.File("f.h5", "w", libver=libver, track_order=track_order) as file:
        for n in np.random.default_rng(0).permutation(700):
            file[f"variable number {n}"] = n
            file.attrs[f"attribute {n}"] = np.arange(n % 300 + 2.0)
        del file["variable number 5"], file.attrs["attribute 7"]
        expected = dict(file.attrs)
    dataset = opened("f.h5")
    assert {name: int(v) for name, v in dataset.items()} == {f"variable number {n}": n for n in range(700) if n != 5}
    np.testing.assert_equal(dataset.attrs, expected)
    assert not track_order or list(dataset.attrs) == list(expected)


def test_huge_attributes():
    with h5py.File("f.h5", "w", libver="latest") as file:
        file.attrs.update({"a": np.arange(30_000.0), "b": np.bytes_("x" * 70_000), "small": 1})
    attrs = opened("f.h5").attrs
    np.testing.assert_equal(attrs, {"a": np.arange(30_000.0), "b": "x" * 70_000, "small": 1})


@every_version
def test_links(libver):
    with h5py.File("f.h5", "w", libver=libver) as file:
        file["g/v"] = [1, 2]
        file["hard"], file["g/up"] = file["g/v"], file["g"]
        links = {"soft": "/g/v", "g/relative": "v", "chain": "alias/relative", "alias": "g", "gone": "/x", "o": "o"}
        for name, target in links.items():
            file[name] = h5py.SoftLink(target)
        file["outside"] = h5py.ExternalLink("other.h5", "/v")
    recipe = saved("f.h5")
    groups = raw_groups(recipe)
    for group, name in [("/", "hard"), ("/", "soft"), ("/", "chain"), ("/g", "relative"), ("/alias", "v")]:
        assert groups[group][name].values.tolist() == [1, 2]
    assert set(chunkbook.load(recipe).info()["unsupported"]) == {"gone", "o", "outside", "g/up", "alias/up"}


@every_version
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    ("shape", "chunks", "maxshape", "signature"),
    [
        ((37, 41), (37, 41), None, b""),
        ((37, 41), (4, 5), (50, 60), b"FAHD"),
        ((70, 90), (1, 1), None, b"FAHD"),
        ((37, 41), (4, 5), (None, 60), b"EAHD"),
        ((37, 41), (2, 1), (40, None), b"EAHD"),
        ((5, 6, 7), (2, 2, 2), (9, None, 12), b"EAHD"),
        ((120, 90), (1, 1), (None, None), b"BTHD"),
    ],
)
def test_chunk_indexes(libver, compression, shape, chunks, maxshape, signature):
    values = np.arange(np.prod(shape), dtype="i4").reshape(shape)
    options = {"chunks": chunks, "maxshape": maxshape, "compression": compression, "fillvalue": -5}
    with h5py.File("f.h5", "w", libver=libver) as file:
        file.create_dataset("full", data=values, **options)
        file.create_dataset("sparse", shape, "i4", **options)[-2:, 3:] = 9
        file.create_dataset("unwritten", shape, "i4", **options)
        file.create_dataset("shrunk", data=values, **options).resize(3, axis=0)
    assert (signature if libver in VERSIONS[2:] else b"TREE") in Path("f.h5").read_bytes()
    assert_all_read()


def test_a_paged_extensible_array():
    with h5py.File("f.h5", "w", libver="latest") as file:
        dataset = file.create_dataset("v", (300_000,), "i4", chunks=(1,), maxshape=(None,), fillvalue=-1)
        cells = [0, 500, 131_000, 131_100, 133_000, 135_500, 200_000, 299_999]
        for cell in cells:
            dataset[cell] = cell
    expected = np.full(300_000, -1)
    expected[cells] = cells
    picked = np.unique(np.concatenate([np.arange(0, 300_000, 97), cells]))
    np.testing.assert_array_equal(opened("f.h5").v[picked], expected[picked])


@every_version
def test_compact_implicit_and_unfiltered_edges(libver):
    compact, early, edges = (h5py.h5p.create(h5py.h5p.DATASET_CREATE) for _ in range(3))
    compact.set_layout(h5py.h5d.COMPACT)
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    edges.set_chunk((8, 8))
    libhdf5("H5Pset_chunk_opts", edges, 2)
    with h5py.File("f.h5", "w", libver=libver) as file:
        file.create_dataset("compact", data=VALUES, dcpl=compact)
        file.create_dataset("implicit", data=VALUES, chunks=(4, 5), maxshape=(40, 60), dcpl=early)
        file.create_dataset("edges", data=VALUES, chunks=(8, 8), compression="gzip", shuffle=True, dcpl=edges)
        file.create_dataset("never_written", (3, 4), "f4", fillvalue=1.5)
        file.create_dataset("no_cells", (0, 4), "f4")
    assert_all_read()


FILTERS = {
    "lzf": {"compression": "lzf"},
    "szip": {"compression": "szip"},
    "szip-ec": {"compression": "szip", "compression_opts": ("ec", 16)},
    "checked": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "zstd": hdf5plugin.Zstd(),
    "bzip2": hdf5plugin.BZip2(),
    "lz4": hdf5plugin.LZ4(),
    "lz4-blocks": hdf5plugin.LZ4(nbytes=256),
    **{
        f"blosc-{name}": hdf5plugin.Blosc(name, shuffle=n % 3)
        for n, name in enumerate(["lz4", "zstd", "blosclz", "zlib"])
    },
    **{f"bitshuffle-{name}": hdf5plugin.Bitshuffle(cname=name) for name in ("none", "lz4", "zstd")},
    "bitshuffle-blocks": hdf5plugin.Bitshuffle(nelems=64),
}


@pytest.mark.parametrize("name", FILTERS)
def test_filters(name):
    noise = np.random.default_rng(0).integers(0, 2**62, VALUES.shape)  # some filters skip what does not shrink
    with h5py.File("f.h5", "w") as file:
        for dtype in ("u1", "<i2", ">i4", "<f4", ">f8"):
            file.create_dataset(dtype, data=VALUES.astype(dtype), chunks=(21, 23), **FILTERS[name])
        file.create_dataset("noise", data=noise, chunks=(21, 23), **FILTERS[name])
    assert_all_read()


@pytest.mark.parametrize("order", ["dsf", "fsd", "fds", "sfd", "dd", "ss"])
def test_filters_in_any_order(order):
    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plist.set_chunk((10, 11))
    for step in order:
        {"d": plist.set_deflate, "s": plist.set_shuffle, "f": plist.set_fletcher32}[step]()
    with h5py.File("f.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"v", h5py.h5t.IEEE_F64LE, h5py.h5s.create_simple(VALUES.shape), plist)
        h5py.Dataset(dataset)[:] = np.random.default_rng(0).random(VALUES.shape)
    assert_all_read()


@every_version
def test_filter_masks(libver):
    values = np.arange(10, dtype="i4")
    shuffled = values.view("u1").reshape(-1, 4).T.tobytes()
    with h5py.File("f.h5", "w", libver=libver) as file:
        dataset = file.create_dataset("v", (40,), "i4", chunks=(10,), compression="gzip", shuffle=True)
        for mask, data in enumerate([zlib.compress(shuffled), zlib.compress(values), shuffled, values.tobytes()]):
            dataset.id.write_direct_chunk((10 * mask,), data, mask)
    np.testing.assert_array_equal(opened("f.h5").v, np.tile(values, 4))


@pytest.mark.parametrize("name", ["checked", "zstd", "bzip2", "lz4", "lzf", "blosc-lz4", "bitshuffle-lz4", "szip"])
def test_a_chunk_may_not_inflate_past_its_size(name):
    with h5py.File("f.h5", "w") as file:
        large = file.create_dataset("large", data=np.zeros(100_000, "i4"), chunks=(100_000,), **FILTERS[name])
        small = file.create_dataset("small", (64,), "i4", chunks=(64,), **FILTERS[name])
        small.id.write_direct_chunk((0,), large.id.read_direct_chunk((0,))[1])
    with pytest.raises(chunkbook.SourceError, match=r"f\.h5: a chunk is damaged"):
        opened("f.h5").small.load()


def test_a_wrong_fletcher32_is_caught():
    with h5py.File("f.h5", "w") as file:
        offset = (
            file.create_dataset("v", data=VALUES, chunks=(37, 41), fletcher32=True).id.get_chunk_info(0).byte_offset
        )
    with open("f.h5", "r+b") as file:
        file.seek(offset + 100)
        file.write(b"\x55")
    with pytest.raises(chunkbook.SourceError, match="Fletcher-32"):
        opened("f.h5").v[0, 0].load()


@every_version
def test_types(libver):
    text = h5py.string_dtype()
    padded = np.dtype({"names": ["a", "b", "c"], "formats": [">i2", ("<f8", (2,)), "S3"], "offsets": [0, 8, 30]})
    with h5py.File("f.h5", "w", libver=libver) as file:
        file["named"] = np.dtype(">f4")
        file.create_dataset("committed", data=[1, 2], dtype=file["named"]).attrs.create("a", 2, dtype=file["named"])
        file.create_dataset("enum", data=[0, 7], dtype=h5py.enum_dtype({"sea": 0, "land": 7}, ">i2"))
        file["compound"] = np.array([(1, (2, 3), b"ab"), (4, (5, 6), b"xyz")], padded)
        file["nested"] = np.array([((1, "é"), 2.5)], [("inner", [("n", "u1"), ("name", text)]), ("x", "f4")])
        file.create_dataset("vectors", (4,), np.dtype(("f4", (2, 3))), chunks=(3,))[...] = np.arange(24).reshape(
            4, 2, 3
        )
        file.create_dataset("text", (2, 3), text, chunks=(1, 2), compression="gzip")[0] = ["", "naïve", "x" * 9000]
        file["fixed"], file["one_string"] = np.array([b"ab", "é".encode(), b""], "S4"), "alone"
        file["half"], file["complex"], file["bool"] = np.float16([1.5, np.inf]), [1 + 2j], [True, False]
        file["opaque"] = np.void(b"\x00\x01\x02")
    assert_all_read()
    dataset = opened("f.h5")
    assert dataset.enum.encoding["dtype"].metadata["enum"] == {"sea": 0, "land": 7}
    assert dataset.committed.attrs == {"a": 2}


def test_what_cannot_be_represented_is_named_and_blocks_nothing():
    with h5py.File("f.h5", "w") as file:
        file["good"] = [1, 2, 3]
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
        file.create_dataset("pointers", (2,), h5py.ref_dtype)
        file.create_dataset("lossy", data=VALUES, scaleoffset=0)
        file.create_dataset("elsewhere", (4,), "i4", external=[("raw.bin", 0, 16)])
        file.create_virtual_dataset("virtual", h5py.VirtualLayout((3,), "i8"))
        file["null"] = h5py.Empty("f4")
        file["good"].attrs["pointer"] = file.ref
    built = cli("build", "f.h5", "-o", "f.recipe", "--quiet")
    for output in (built.stderr, cli("info", "f.recipe").stdout):
        for name in ("ragged", "pointers", "lossy", "elsewhere", "virtual", "null", "good@pointer", "scale-offset"):
            assert name in output
    assert xr.open_dataset("f.recipe").good.values.tolist() == [1, 2, 3]
    with pytest.warns(chunkbook.ChunkbookWarning, match="ragged"):
        chunkbook.build("f.h5")


def test_unwritten_chunks_read_as_the_hdf5_fill_and_not_as_the_attribute():
    with h5py.File("f.h5", "w") as file:
        dataset = file.create_dataset("v", (6,), "i2", chunks=(2,), fillvalue=-32767)
        dataset.attrs["_FillValue"] = np.int16(-999)
        dataset[:2] = [1, -999]
    np.testing.assert_array_equal(opened("f.h5").v, [1, np.nan, *[-32767] * 4])


def test_netcdf4_conventions():
    with netCDF4.Dataset("f.nc", "w") as nc:
        for name, size in {"t": None, "u": None, "x": 3, "bare": 2, "chars": 4}.items():
            nc.createDimension(name, size)
        nc.createVariable("t", "f8", "t")[:2] = [0, 1]
        nc.createVariable("long", "i2", ("t", "u", "x"))[:5, :2] = 1
        nc.createVariable("short", "f4", ("t", "x"), fill_value=-1)[:2] = 2
        nc.createVariable("unfilled", "i4", "t", fill_value=False, chunksizes=[4])[:1] = 3
        nc.createVariable("names", str, "t")[0] = "first"
        nc.createVariable("bare", "i4", "x")[:] = 4  # named as a dimension that it does not label
        nc.createVariable("x", "S1", ("x", "chars"))[:] = np.full((3, 4), b"a")
        nc.createVariable("flag", nc.createEnumType("u1", "kind", {"no": 0, "yes": 1}), "x", fill_value=0)[:] = 1
        nc.createVariable("rounded", "f4", "x", least_significant_digit=1)[:] = 1.234
        nc.setncattr_string("several", ["a", "b"])
        nc.setncatts({"empty": "", "accent": "é", "numbers": np.uint64([1, 2**63])})
        inner = nc.createGroup("g/inner")
        inner.createDimension("x", 7)
        inner.createVariable("v", "f4", ("x", "bare"))[:] = 5
    assert_matches_netcdf4("f.nc")


@every_version
def test_dimension_scales_and_phony_dimensions(libver):
    with h5py.File("f.h5", "w", libver=libver) as file:
        file["lat"] = [1.0, 2, 3]
        file["lat"].make_scale("lat")
        file["z/square"], file["a/b/deep"], file["a/v"], file["v"] = (np.ones(s) for s in [(4, 4), 2, (2, 5), (7, 3)])
        file["mapped"] = np.ones((3, 4))
        file["mapped"].dims[0].attach_scale(file["lat"])
        del file["mapped"]
    assert_matches_netcdf4("f.h5")


@every_version
def test_damage_gives_a_result_or_our_error(libver):
    with h5py.File("whole.h5", "w", libver=libver) as file:
        file.create_dataset("g/v", data=VALUES[:8, :10], chunks=(4, 5), compression="gzip").attrs["text"] = "words"
    data, rng, refused = Path("whole.h5").read_bytes(), np.random.default_rng(0), 0
    for at in rng.choice(np.flatnonzero(np.frombuffer(data, "u1")), 150):
        Path("f.h5").write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :])
        try:
            refused += bool(chunkbook.load(saved("f.h5")).verify(deep=True))
        except chunkbook.ChunkbookError as error:
            refused += "f.h5" in str(error)
    assert refused > 75
    Path("f.h5").write_bytes(data[:-1])
    assert "truncated" in refusal("f.h5")
