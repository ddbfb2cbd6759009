"""DMR++ sidecars, against h5py, pyhdf and the data files indexed directly."""

import zlib
from base64 import b64encode
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from pyhdf.SD import SD

import chunkbook

from support.dmrpp_files import PLACEHOLDER, describe, sidecar
from support.helpers import CORPUS, assert_matches_h5py, day, needs_corpus, opened, raw_groups, refusal, saved, write


def assert_as_if_direct(path, **options):
    recipe = saved(describe(path, **options))
    assert not chunkbook.load(recipe).info()["unsupported"]
    ours, direct = raw_groups(recipe), raw_groups(saved(path))
    assert ours.keys() == direct.keys()
    for group in direct:
        xr.testing.assert_identical(ours[group], direct[group])


@pytest.mark.parametrize("options", [{}, {"version": ""}], ids=["ordered", "early"])
def test_both_places_of_the_checksum(options):
    write("a.nc", day(0, 1), encoding={"tas": {"zlib": True, "fletcher32": True, "chunksizes": (1, 3, 4)}})
    assert_as_if_direct("a.nc", **options)
    with h5py.File("a.h5", "w") as file:
        for name, level in (("deflated", 1), ("shuffled", None)):
            data = np.arange(20.0) // 11
            file.create_dataset(name, data=data, chunks=(5,), shuffle=True, compression=level, fletcher32=True)
    assert_as_if_direct("a.h5", **options)


def test_groups_masks_byte_order_and_unwritten_data():
    with h5py.File("a.h5", "w") as file:
        file["g/h/big"] = np.arange(12, dtype=">i2").reshape(3, 4)
        file["g/square"], file["scalar"] = np.eye(3), np.float32(2.5)
        file.create_dataset("never", (3,), "f8", fillvalue=9.969209968386869e36)
        some = file.create_dataset("some", (5, 4), ">f4", chunks=(2, 2), compression=1, fillvalue=-1234.567)
        some.attrs["_FillValue"] = np.float32(-1234.567)
        some[4] = 1
        some.id.write_direct_chunk((0, 2), np.arange(4, dtype=">f4").tobytes(), filter_mask=1)
    assert_as_if_direct("a.h5")


@pytest.mark.parametrize("remote", [False, True])
def test_a_series_joins_and_converts(remote, serve):
    files = [write(f"f{n}.nc", day(2 - n), encoding={"tas": {"zlib": True}}) for n in range(3)]
    for path in files:
        describe(path)
    recipe = chunkbook.load(saved(f"{serve('.').url if remote else '.'}/*.dmrpp"))
    xr.testing.assert_identical(recipe.to_xarray(), opened(files))
    recipe.convert("out.zarr")
    xr.testing.assert_equal(xr.open_zarr("out.zarr"), opened(files))


def test_the_stated_address_comes_first_and_is_not_touched(serve):
    server = serve(".")
    Path("sub").mkdir()
    for value, path in enumerate(("a.h5", "sub/b.h5")):
        Path(path).write_bytes(bytes([value]))
    body = '<Byte name="v"><Dim size="1"/><dmrpp:chunk offset="0" nBytes="1"/></Byte>'
    stated = ["sub/b.h5", Path("sub/b.h5").resolve(), Path("sub/b.h5").resolve().as_uri(), f"{server.url}/sub/b.h5"]
    for href in [PLACEHOLDER, "", "/data/gone.h5", *stated]:
        recipe = saved(sidecar(body, href))
        assert not server.served
        assert xr.open_dataset(recipe).v.item() == (href in stated)


def test_inline_values_strings_and_structures():
    record = np.array([(1.5, [2, 3])], np.dtype([("a", "<f8"), ("b", "<i2", (2,))], align=True))
    Path("a.h5").write_bytes(b"ab\0cde" + record.tobytes())
    numbers = np.array([1, 2, 300], "<i2").tobytes()
    plain, packed, long = (b64encode(d).decode() for d in (numbers, zlib.compress(numbers), zlib.compress(b"long")))
    body = f"""
        <Enumeration name="e" basetype="UInt8"><EnumConst name="a" value="97"/></Enumeration>
        <Int16 name="compact"><Dim size="3"/><dmrpp:chunks byteOrder="BE"/>
            <dmrpp:compact>{plain}</dmrpp:compact></Int16>
        <Int16 name="computed"><Dim size="3"/><dmrpp:missingdata>{packed}</dmrpp:missingdata></Int16>
        <String name="free"><Dim size="3"/><dmrpp:vlsa><v c="2">x</v><v s="4">{long}</v></dmrpp:vlsa></String>
        <String name="fixed"><Dim size="2"/><dmrpp:chunks><dmrpp:chunk offset="0" nBytes="6"/></dmrpp:chunks>
            <dmrpp:FixedLengthStringArray string_length="3" pad="null_pad"/></String>
        <String name="one"><dmrpp:chunks><dmrpp:chunk offset="3" nBytes="3"/></dmrpp:chunks></String>
        <Enum name="kind" enum="/e"><dmrpp:chunk offset="0" nBytes="1"/></Enum>
        <Structure name="record"><Float64 name="a"/><Int16 name="b"><Dim size="2"/></Int16><Dim size="1"/>
            <dmrpp:chunks structOffset="8 16"><dmrpp:chunk offset="6" nBytes="16"/></dmrpp:chunks></Structure>"""
    ours = opened(sidecar(body))
    assert ours.compact.values.tolist() == ours.computed.values.tolist() == [1, 2, 300]
    assert (ours.free.values.tolist(), ours.fixed.values.tolist()) == (["x", "x", "long"], ["ab", "cde"])
    assert (ours.one.item(), ours.kind.item(), ours.record.values["b"].tolist()) == ("cde", 97, [[2, 3]])


@pytest.mark.parametrize("cut", [2, 6, 12, 24, 36])
def test_linked_blocks(cut):
    data = np.arange(24, dtype=">i2").reshape(4, 2, 3)
    Path("a.h5").write_bytes(data.tobytes()[cut:].ljust(100) + data.tobytes()[:cut])
    blocks = f'<dmrpp:block offset="100" nBytes="{cut}"/><dmrpp:block offset="0" nBytes="60"/>'
    dims = '<Dim size="4"/><Dim size="2"/><Dim size="3"/>'
    body = f'<Int16 name="v">{dims}<dmrpp:chunks byteOrder="BE">{blocks}</dmrpp:chunks></Int16>'
    np.testing.assert_array_equal(opened(sidecar(body)).v, data)


def test_a_compressed_chunk_in_linked_blocks():
    first, second = (zlib.compress(bytes(values)) for values in ([1, 2], [3, 4]))
    Path("a.h5").write_bytes(first[4:].ljust(20) + second.ljust(20) + first[:4])
    body = f"""<Byte name="v"><Dim size="4"/><dmrpp:chunks compressionType="deflate" LBChunk="true">
        <dmrpp:chunkDimensionSizes>2</dmrpp:chunkDimensionSizes>
        <dmrpp:chunk offset="40" nBytes="4" chunkPositionInArray="[0]" LinkedBlockIndex="0"/>
        <dmrpp:chunk offset="0" nBytes="{len(first) - 4}" chunkPositionInArray="[0]" LinkedBlockIndex="1"/>
        <dmrpp:chunk offset="20" nBytes="{len(second)}" chunkPositionInArray="[2]"/></dmrpp:chunks></Byte>"""
    assert opened(sidecar(body)).v.values.tolist() == [1, 2, 3, 4]


def test_what_cannot_be_read_is_listed():
    chunk = '<dmrpp:chunk offset="0" nBytes="4"/>'
    halves = "<dmrpp:chunkDimensionSizes>2</dmrpp:chunkDimensionSizes>"
    storage = {
        "good": chunk,
        "elsewhere": chunk.replace("/>", ' href="other.h5"/>'),
        "nowhere": "",
        "filtered": f'<dmrpp:chunks compressionType="szip">{chunk}</dmrpp:chunks>',
        "unfilled": f"<dmrpp:chunks>{halves}{chunk}</dmrpp:chunks>",
    }
    body = "".join(f'<Byte name="{name}"><Dim size="4"/>{where}</Byte>' for name, where in storage.items())
    body += '<String name="pointer"><dmrpp:chunk offset="0" nBytes="16"/></String>'
    assert set(chunkbook.load(saved(sidecar(body))).info()["unsupported"]) == {*storage, "pointer"} - {"good"}


def test_a_stale_sidecar_gives_way_to_its_local_file():
    describe(write("a.nc", day(0)))
    write("a.nc", day(0, 1, comment="rewritten" * 99))
    xr.testing.assert_identical(opened("a.nc.dmrpp"), opened("a.nc"))
    assert "sidecar is wrong" in str(chunkbook.load(saved("a.nc.dmrpp")).info()["unsupported"])


def test_broken_sidecars_are_refused():
    assert "not XML" in refusal(sidecar("<Byte>"))
    assert "does not declare" in refusal(sidecar('<Byte name="v"><Dim name="/x"/></Byte>'))
    path = Path(sidecar("&a;"))
    path.write_text(path.read_text().replace("<Dataset", '<!DOCTYPE d [<!ENTITY a "b">]><Dataset'))
    assert "entities" in refusal(path)


@needs_corpus
@pytest.mark.parametrize("path", sorted(CORPUS.glob("dmrpp/*.dmrpp")) if CORPUS else [], ids=lambda path: path.name)
def test_corpus(path):
    data = path.with_suffix("")
    if not data.exists():  # its data is on a public server, so it is only indexed
        assert not chunkbook.build(path).info()["unsupported"]
    elif data.name == "FValue_chunk.h5":  # written with filling off, which the sidecar does not say
        with h5py.File(data) as file:
            dataset, written = file["chunks_all_fill"], np.kron(np.eye(2), np.ones((2, 2)))
            np.testing.assert_array_equal(opened(path).chunks_all_fill, np.where(written, dataset, dataset.fillvalue))
    elif h5py.is_hdf5(data):
        # The offsets in this one sidecar are those of an earlier copy of its file.
        assert bool(assert_matches_h5py(data, saved(path))) == (data.name == "FletcherShuffle.nc4")
        xr.testing.assert_equal(opened(path), opened(data))
    else:
        for name in (file := SD(str(data))).datasets():
            np.testing.assert_array_equal(opened(path)[name], file.select(name)[:])


@pytest.mark.parametrize(
    ("product", "scale", "offset", "expected"),
    [
        ("MOD06_L2", 0.5, -100, [55, 60]),
        ("MOD11A1", 0.5, 1, [6, 11]),
        ("MOD09GA", 10, 0, [1, 2]),
        ("X", 100, 0, [10, 20]),
    ],
)
def test_hdf4_data_is_scaled_as_in_the_file_itself(product, scale, offset, expected):
    def attribute(name, kind, value):
        return f'<Attribute name="{name}" type="{kind}"><Value>{value}</Value></Attribute>'

    Path("a.hdf").write_bytes(np.array([10, 20], ">i2").tobytes())
    own = attribute("scale_factor", "Float64", scale) + attribute("add_offset", "Float64", offset)
    body = (
        f'<Int16 name="v"><Dim size="2"/>{own}{attribute("dmr_sds_ref", "Int32", 2)}'
        '<dmrpp:chunks byteOrder="BE"><dmrpp:chunk offset="0" nBytes="4"/></dmrpp:chunks></Int16>'
    ) + attribute("CoreMetadata_0", "String", f'OBJECT = SHORTNAME VALUE = "{product}"')
    v = opened(sidecar(body, path="a.hdf.dmrpp")).v
    np.testing.assert_allclose(v, expected)
    assert ("unscaled" in v.attrs.get("units", "")) == (product == "X")


@pytest.mark.parametrize("change", ["scale", "epoch"])
def test_a_sidecar_whose_addresses_still_fit_gives_way_too(change):
    def write_version(scale, epoch):
        with h5py.File("a.h5", "w") as file:
            file["v"] = np.arange(3, dtype="i2")
            file["v"].attrs.update(scale_factor=scale, units=np.bytes_(f"days since {epoch}-01-01"))

    write_version(1.0, 2020)
    path = describe("a.h5")
    write_version(*{"scale": (2.0, 2020), "epoch": (1.0, 2021)}[change])
    xr.testing.assert_identical(opened(path), opened("a.h5"))


def test_a_data_file_that_is_cut_short_is_refused():
    path = describe(write("a.nc", day(0, 1)))
    Path("a.nc").write_bytes(Path("a.nc").read_bytes()[:-10])
    assert "data file a.nc" in refusal(path)
    Path("a.h5").write_bytes(b"abc")
    assert "truncated" in refusal(sidecar('<Byte name="v"><Dim size="4"/><dmrpp:chunk offset="0" nBytes="4"/></Byte>'))


def test_inline_values_that_are_cut_short_or_too_large_are_refused():
    cut = b64encode(zlib.compress(bytes(range(65, 91)))[:-12]).decode()
    assert "cut short" in refusal(sidecar(f'<String name="v"><dmrpp:vlsa><v s="26">{cut}</v></dmrpp:vlsa></String>'))
    assert "300" in refusal(sidecar('<Attribute name="a" type="Byte"><Value>300</Value></Attribute>'))


@pytest.mark.parametrize("declared", ["", ' encoding="no-such"', ' encoding="shift_jis"'])
def test_undecodable_text_is_refused_by_name(declared):
    path = Path(sidecar('<Attribute name="a" type="String"><Value>XX</Value></Attribute>'))
    path.write_bytes(path.read_bytes().replace(b"XX", b"\xb0C").replace(b'"1.0"?', f'"1.0"{declared}?'.encode()))
    assert path.name in refusal(path)
