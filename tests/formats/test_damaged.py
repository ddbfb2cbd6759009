"""Damaged and forged inputs give a result or one of our errors, quickly and in little memory."""

import io
import json
import struct
import tarfile
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import imagecodecs
import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
import xarray as xr

import chunkbook

from support import grib_files
from support.helpers import cli, day, refusal, saved, write, write_all

pytestmark = pytest.mark.filterwarnings("ignore::chunkbook.ChunkbookWarning")
CHUNKED = {"tas": {"zlib": True, "chunksizes": (1, 3, 4)}}


@pytest.fixture
def little_memory():
    chunkbook.build(write("warm.nc", day(0))).info()  # so that no import is traced
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 << 20


def replace_bytes(path, old, new):
    data = Path(path).read_bytes()
    assert old in data
    Path(path).write_bytes(data.replace(old, new))
    return path


def left_out(path):
    return chunkbook.build(path).info()["unsupported"]


# HDF5 and netCDF3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": (2**50,), "chunks": (2**20,)}, "past the limits"),
        ({"shape": (2**30, 2**30), "chunks": (8, 8)}, "past the limits"),
    ],
)
def test_a_huge_sparse_variable_is_left_out(options, words, little_memory):
    with h5py.File("a.h5", "w") as file:
        file["small"] = [1, 2]
        file.create_dataset("v", dtype="f4", **options)[(0,) * len(options["shape"])] = 1
    assert words in left_out("a.h5")["v"]


def test_unwritten_text_is_left_out_and_unwritten_numbers_are_not_verified(little_memory):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("numbers", (2**40,), "f4")
        file.create_dataset("text", (2**30,), h5py.string_dtype())
    assert "hardly any were written" in left_out("a.h5")["text"]
    assert chunkbook.build("a.h5").verify(deep=True) == {}


def test_a_huge_unwritten_coordinate(little_memory):
    with netCDF4.Dataset("a.nc", "w") as nc:
        nc.createVariable("x", "f8", nc.createDimension("x", 2**30))
    assert "hardly any were written" in refusal("a.nc")


def test_groups_that_multiply_their_paths(little_memory):
    with h5py.File("a.h5", "w", libver="latest") as file:
        group = file
        for _ in range(40):
            group["b"] = group.create_group("a")
            group = group["a"]
    assert "counting every link" in refusal("a.h5")


def test_soft_links_that_multiply_their_steps():
    with h5py.File("a.h5", "w") as file:
        file["v"], file["s0"] = [1], h5py.SoftLink("/")
        for n in range(1, 15):
            file[f"s{n}"] = h5py.SoftLink(f"/s{n - 1}" * 10)
    assert "soft link" in left_out("a.h5")["s14"]


def test_deep_groups_and_types():
    dtype = np.dtype("i1")
    for _ in range(120):
        dtype = np.dtype([("a", dtype)])
    with h5py.File("a.h5", "w") as file:
        file["v"], file["g/" * 120 + "v"], file["nested"] = [1], [2], np.zeros(1, dtype)
    assert ["nested more than 100" in why for why in left_out("a.h5").values()] == [True, True]


def test_a_chunk_index_that_contains_itself():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", data=np.arange(200, dtype="i1"), chunks=(1,))
    data = bytearray(Path("a.h5").read_bytes())
    root = data.index(b"TREE\x01\x01")
    struct.pack_into("<Q", data, root + 48, root)
    Path("a.h5").write_bytes(data)
    assert "loop" in refusal("a.h5")


@pytest.mark.parametrize("signature", [b"OHDR", b"FRHP", b"FHDB", b"BTHD", b"BTLF", b"FAHD", b"FADB", b"EAHD", b"EAIB"])
def test_metadata_checksums(signature):
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("fixed", data=np.arange(8), chunks=(2,)).attrs.update({f"a{n}": n for n in range(12)})
        file.create_dataset("growing", data=np.arange(8), chunks=(2,), maxshape=(None,))
    recipe, data = chunkbook.build("a.h5"), bytearray(Path("a.h5").read_bytes())
    data[data.index(signature) + 13] ^= 1
    Path("a.h5").write_bytes(data)
    assert "checksum" in refusal("a.h5")
    assert recipe.verify(deep=True)


@pytest.mark.parametrize(
    ("old", "words"), [(b"\0\0\0\x0a\0\0\0\3", "the limit is 1,000,000"), (b"tas\0\0\0\0\3", "the limit is 32")]
)
def test_forged_netcdf3_counts(old, words):
    write("a.nc", day(0), format="NETCDF3_CLASSIC")
    assert words in refusal(replace_bytes("a.nc", old, old[:4] + b"\x7f\0\0\0"))


# Other formats


@pytest.mark.parametrize(
    ("length", "chunk", "dtype"), [(2**26, 2**26, "<f8"), (2**20, 1, "<f8"), (4000, 1, "<U999999")]
)
def test_a_huge_unwritten_coordinate_in_references(length, chunk, dtype, little_memory):
    array = {"zarr_format": 2, "shape": [length], "chunks": [chunk], "dtype": dtype, "order": "C"}
    array |= dict.fromkeys(["fill_value", "compressor", "filters"])
    Path("a.json").write_text(json.dumps({"x/.zarray": array, "x/.zattrs": {"_ARRAY_DIMENSIONS": ["x"]}}))
    assert "hardly any were written" in refusal("a.json")


def test_a_forged_tiff_width(little_memory):
    place = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0,) * 6)]
    tifffile.imwrite("a.tif", np.zeros((2, 77), "u1"), compression="zlib", extratags=place, metadata=None)
    width = struct.Struct("<HHII")
    assert "held in memory" in refusal(replace_bytes("a.tif", width.pack(256, 4, 1, 77), width.pack(256, 4, 1, 2**31)))


@pytest.mark.parametrize("place", [33, 255])
def test_grib_levels_that_are_not_there(place):
    path = grib_files.grib("a.grib", grib_files.message(1))
    damaged = replace_bytes(path, b"\0\0\x20\0\xff", b"\0\0\x20\4" + bytes([place]))
    assert "lies outside its section" in refusal(damaged)


def test_a_member_whose_name_holds_a_nul_is_passed_over():
    with tarfile.open("a.tar", "w") as packed:
        packed.add(write("a.nc", day(0)))
        odd = tarfile.TarInfo("b.nc")
        odd.pax_headers = {"path": "a\0/b.nc"}
        packed.addfile(odd)
    assert len(chunkbook.build("a.tar").sources) == 1


def test_a_member_without_a_name_is_passed_over():
    with zipfile.ZipFile("a.zip", "w") as packed:
        packed.write(write("a.nc", day(0)))
        packed.writestr("odd", "")
    assert len(chunkbook.build(replace_bytes("a.zip", b"odd", b"\0dd")).sources) == 1


def test_a_tar_member_that_leads_back_to_itself():
    first, second = tarfile.TarInfo("a.nc"), tarfile.TarInfo("b.nc")
    second.size = -512
    Path("a.tar").write_bytes(first.tobuf() + second.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    with pytest.raises(chunkbook.ChunkbookError, match=r"a\.tar"):
        chunkbook.build("a.tar")


@pytest.mark.parametrize("name", ["a.vrt", "a.dmrpp", "a.tif"])
def test_xml_entities_are_never_expanded(name):
    root = {"a.vrt": "VRTDataset", "a.dmrpp": "Dataset", "a.tif": "GDALMetadata"}[name]
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    xml = f'<!DOCTYPE {root} [<!ENTITY e0 "dmrpp">{entities}]><{root} name="&e10;"/>'
    if name == "a.tif":
        tifffile.imwrite(name, np.zeros((2, 2), "u1"), extratags=[(42112, "s", 0, xml)])
    else:
        Path(name).write_text(xml)
    assert ("not a file of a known format" if name == "a.vrt" else "never expanded") in refusal(name)


# Chunks


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "gzip"}, {"compression": "lzf"}, {"compression": "szip"}, hdf5plugin.Zstd(), hdf5plugin.BZip2(),
        hdf5plugin.Blosc(), hdf5plugin.LZ4(), hdf5plugin.Bitshuffle(),
    ],
    ids=["deflate", "lzf", "szip", "zstd", "bzip2", "blosc", "lz4", "bitshuffle"],
)  # fmt: skip
def test_a_chunk_never_inflates_past_its_size(options):
    with h5py.File("bomb.h5", "w") as bomb, h5py.File("a.h5", "w") as file:
        large = bomb.create_dataset("v", data=np.zeros(1 << 22, "i4"), chunks=(1 << 22,), **options)
        small = file.create_dataset("v", (256,), "i4", chunks=(256,), **options)
        small.id.write_direct_chunk((0,), large.id.read_direct_chunk((0,))[1])
    variable = xr.open_dataset(saved("a.h5")).v
    tracemalloc.start()
    with pytest.raises(chunkbook.SourceError, match=r"a\.h5: a chunk is damaged"):
        variable.load()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


def test_a_huge_chunk_gets_no_room_that_its_bytes_could_not_fill(little_memory):
    with h5py.File("a.h5", "w") as file:
        variable = file.create_dataset("v", (2,), "i1", chunks=(2**31,), maxshape=(None,), compression="gzip")
        variable.id.write_direct_chunk((0,), zlib.compress(b"ab"))
    with pytest.raises(chunkbook.SourceError, match="holds 2 bytes"):
        chunkbook.build("a.h5").to_xarray().load()


# Recipes


def forged_recipe(member, change):
    """With a right CRC. `change` gets the member as JSON values, or a table's columns as lists."""
    chunkbook.build(write_all([day(0), day(1)], encoding=CHUNKED)).save("a.recipe")
    with zipfile.ZipFile("a.recipe") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if member.endswith(".parquet"):
        change(columns := pq.read_table(io.BytesIO(members[member])).to_pydict())
        pq.write_table(pa.table(columns), file := io.BytesIO())
        members[member] = file.getvalue()
    else:
        decode, encode = (imagecodecs.zstd_decode, imagecodecs.zstd_encode) if "zst" in member else (bytes, bytes)
        change(document := json.loads(decode(members[member])))
        members[member] = encode(json.dumps(document).encode())
    with zipfile.ZipFile("a.recipe", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return "a.recipe"


def setting(*keys, to):
    def change(value):
        for key in keys[:-1]:
            value = value[key]
        value[keys[-1]] = to

    return change


TAS = "variables", "/tas"
FORGERIES = {
    "recipe.json": [
        setting("dimensions", "/lat", "size", to=2**50), setting("sources", to=7), setting("chunks", "rows", to=2**40),
        setting("chunks", "part_rows", to=0), setting("report", "varying", to=[]), setting("groups", to={}),
        setting(*TAS, "blocks", 0, to=[[1, 2**40], [2, 1]]), setting(*TAS, "pieces", "rank", to=2),
        setting(*TAS, "pieces", "count", to=1), setting(*TAS, "type", to="|S2"), setting(*TAS, "layouts", to=[]),
        setting(*TAS, "layouts", 0, "chunks", to=[1, 0, 4]), setting(*TAS, "layouts", 0, "order", to=[0, 0, 1]),
        setting(*TAS, "layouts", 0, "fill", to="AA=="), setting(*TAS, "attributes", "units", to=[[1]]),
        setting("build", "options", "rename", to=["x"]),
        setting("build", "edits", to=[{"method": "isel", "arguments": {}}]),
    ],
    "pieces.parquet": [
        setting("source", 0, to=-1), setting("base", 1, to=2**40), setting("base", 0, to=-2),
        setting("count_1", 0, to=2**62), setting("origin_2", 0, to=-1), setting("strides_1", 0, to=4),
        setting("rows", to=["a", "b"]),
    ],
    "sources.parquet": [
        setting("location", 0, to="a\0"), setting("ranges", 0, to=[1]), setting("ranges", 0, to=[None, 1]),
    ],
    "chunks/0.parquet": [lambda columns: [column.pop() for column in columns.values()], lambda c: c.pop("mask")],
}  # fmt: skip


@pytest.mark.parametrize(("member", "change"), [(m, change) for m, some in FORGERIES.items() for change in some])
def test_forged_recipes(member, change):
    path = forged_recipe(member, change)
    with pytest.raises(chunkbook.SourceError, match=r"a\.recipe: cannot be opened"):
        xr.load_dataset(path)


@pytest.mark.parametrize(
    "change",
    [
        setting("headers", 0, 1, to=[1, 2, 3, 4]),
        setting("form_of_file", 0, to=9),
        setting("values", 0, to=99),
        setting("values", to=[]),
        setting("stacks", to=None),
    ],
)
def test_an_update_does_without_a_malformed_cache(change):
    updated = chunkbook.update(forged_recipe("indexes.json.zst", change))
    xr.testing.assert_equal(updated.to_xarray(decode_times=False), day(0, 1))


# Text


def test_control_characters_stay_text():
    evil = "\x1b[2J\x9b\r\u202e<img src=x>"
    with h5py.File(name := f"f{evil}.h5", "w") as file:
        file[f"g{evil}/v{evil}"], file[f"link{evil}"] = [1], h5py.SoftLink(evil)
        file[f"g{evil}/v{evil}"].attrs["units"] = file.attrs[evil] = evil
    Path(f"bad{evil}.h5").write_text(evil)
    recipe = chunkbook.build(name)
    recipe.save("a.recipe")
    runs = [cli("info", "a.recipe"), cli("build", name, f"bad{evil}.h5", "-o", "b.recipe")]
    for text in [*[run.stdout + run.stderr for run in runs], repr(recipe), recipe._repr_html_()]:
        assert "\\x1b[2J" in text and all(line.isprintable() for line in text.split("\n"))
    assert "<img" not in recipe._repr_html_()
