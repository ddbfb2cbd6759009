import ctypes
import struct
import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import pyproj
import pytest
import xarray as xr
from pyhdf.HDF import HC, HDF
from pyhdf.SD import SD, SDC
from pyhdf.VS import VS

import chunkbook

from support.hdf4_files import (
    LITTLE_ENDIAN,
    TYPES,
    add,
    call,
    ints,
    inventory,
    noise,
    put,
    set_chunks,
    write_grids,
    writing,
)
from support.helpers import CORPUS, assert_selections_match, needs_corpus, opened, raw_groups, refusal, saved

CORPUS_FILES = ["hdf4/*", "series/hdf4_f97/*", "dmrpp/*.hdf"]
CODERS = {"rle": (SDC.COMP_RLE, 0), "huffman": (SDC.COMP_SKPHUFF, 2), "deflate": (SDC.COMP_DEFLATE, 6)}


def left_out(recipe):
    return chunkbook.load(recipe).info()["unsupported"]


def assert_matches_pyhdf(path):
    """Every data set's stored values, dimension names and attributes."""
    groups, file = raw_groups(saved(path)), SD(str(path))
    assert groups["/"].attrs.keys() == file.attributes().keys()
    for number in range(file.info()[0]):
        sds = file.select(number)
        name, rank = sds.info()[:2]
        dims = [sds.dim(axis).info()[0] for axis in range(rank)]
        if sds.iscoordvar() and not sds.dim(0).info()[2]:  # a scale without values
            continue
        structure = dims[0].partition(":")[2]
        ours = groups.get(f"/{structure}", groups["/"])[name]
        assert ours.dims == tuple({f"XDim:{structure}": "x", f"YDim:{structure}": "y"}.get(d, d) for d in dims)
        np.testing.assert_array_equal(ours.values, sds.get(), name, strict=True)
        for key, value in sds.attributes().items():
            value = value.replace("\0", "") if isinstance(value, str) else value
            np.testing.assert_array_equal(ours.attrs.get(f"hdf4_{key}", ours.attrs.get(key)), value, key)
    file.end()
    return groups["/"]


@needs_corpus
@pytest.mark.parametrize(
    "path",
    [path for glob in CORPUS_FILES for path in sorted(CORPUS.glob(glob))] if CORPUS else [],
    ids=lambda p: p.name,
)
def test_corpus_matches_pyhdf(path):
    assert_matches_pyhdf(path)


@needs_corpus
def test_corpus_values_are_physical():
    modis = xr.open_datatree(saved(next(CORPUS.glob("hdf4/MOD09GA*"))))
    assert 0.5 < modis["MODIS_Grid_500m_2D/sur_refl_b01_1"].max() < 1.6
    assert 700e3 < modis["MODIS_Grid_1km_2D/Range_1"].min() < 1700e3
    assert opened(CORPUS / "hdf4/avhrr.hdf")["Data-Set-2"].max() == pytest.approx(0.008 * (214 - 128))
    series = opened(CORPUS / "series/hdf4_f97", coord="time=f%y%j%H%M%S.hdf")
    assert series.dsp_band_1.shape == (4, 1024, 1024)
    assert series.dsp_band_1.min() == -4


def test_types_byte_orders_and_default_fills():
    with writing("a.hdf", title="types") as file:
        for name, code in TYPES.items():
            add(file, name, noise((3, 4), name), scalar=1.5, several=[1, 2])
            file.create(f"unwritten_{name}", code, (2, 2)).endaccess()
        file.create("unsigned_char", SDC.UCHAR8, 3).endaccess()
        filled = file.create("filled", SDC.INT16, 3)
        filled.setfillvalue(-7)
        filled.endaccess()
    assert_matches_pyhdf("a.hdf")
    with writing("little.hdf") as file:
        for name in ("plain", "chunked"):
            sds = file.create(name, SDC.INT32 | LITTLE_ENDIAN, (4, 4))
            call("SDsetfillvalue", sds._id, np.array([-7], "i4"))
            if name == "chunked":
                set_chunks(sds, (2, 2))
            put(sds, noise((2, 4), "i4"))
            sds.endaccess()
    for ours in raw_groups(saved("little.hdf"))["/"].values():
        np.testing.assert_array_equal(ours, np.vstack([noise((2, 4)), np.full((2, 4), -7)]))
        assert ours.attrs["_FillValue"] == -7


@pytest.mark.parametrize("coder", CODERS)
def test_compression_and_unwritten_chunks(coder):
    values = np.repeat(noise((23, 10), high=30000), 3, axis=1)
    values[5:15] = 0
    with writing("a.hdf") as file:
        add(file, "whole", values, prepare=lambda sds: sds.setcompress(*CODERS[coder]))
        add(file, "chunked", values, prepare=lambda sds: set_chunks(sds, (10, 7), *CODERS[coder]))
        for name, details in (("sparse", CODERS[coder]), ("sparse_plain", ())):
            sds = file.create(name, SDC.INT16, (40, 50))
            set_chunks(sds, (8, 8), *details)
            put(sds, values, [9, 3])
            sds.endaccess()
        empty = file.create("empty", SDC.FLOAT32, (4, 5))
        empty.setcompress(*CODERS[coder])
        empty.endaccess()
    assert_matches_pyhdf("a.hdf")


@pytest.mark.parametrize("is_plain", [0, 1])
def test_szip(is_plain):
    """pyhdf is built without szip, so a deflated data set is pointed at a new header and stream."""
    values, options = noise((10, 32), ">i2"), 32 | 16 | 128
    with writing("a.hdf") as file:
        add(file, "v", values.astype("i2"), prepare=lambda sds: sds.setcompress(*CODERS["deflate"]))
    stream = values.tobytes() if is_plain else imagecodecs.szip_encode(values.tobytes(), options, 8, 16, 32)
    data = bytearray(Path("a.hdf").read_bytes())
    for at in range(10, 10 + 12 * int.from_bytes(data[4:6]), 12):
        tag, _, offset, _ = struct.unpack_from(">HHii", data, at)
        header = data[offset : offset + 12] + struct.pack(">H3I2B", 5, values.size, 32, options | 1 << 16, 16, 8)
        if element := {0x4000 | 702: header, 40: struct.pack(">BI", is_plain, len(stream)) + stream}.get(tag):
            struct.pack_into(">II", data, at + 4, len(data), len(element))
            data += element
    Path("a.hdf").write_bytes(data)
    np.testing.assert_array_equal(opened("a.hdf").v, values)


def test_bit_fields():
    with writing("a.hdf") as file:
        for dtype, highest, bits in (("u1", 5, 3), ("i2", 12, 9), ("i4", 20, 21), ("i4", 31, 7)):
            for signed, ones in np.ndindex(2, 2):
                sds = file.create(f"{dtype}_{bits}_{signed}_{ones}", TYPES[dtype], (7, 9))
                call("SDsetnbitdataset", sds._id, highest, bits, signed, ones)
                put(sds, noise((7, 9), dtype, high=1 << 32))
                sds.endaccess()
    assert_matches_pyhdf("a.hdf")


def test_chunks_that_grew_into_linked_blocks():
    with writing("a.hdf") as file:
        add(file, "v", np.zeros((60, 60), "i4"), prepare=lambda sds: set_chunks(sds, (20, 20), *CODERS["deflate"]))
    with writing("a.hdf") as file:
        sds = file.select("v")
        put(sds, noise((40, 60), "i4", high=1 << 30))
        sds.endaccess()
    assert_matches_pyhdf("a.hdf")


def write_interleaved(path, records=150):
    with writing(path) as file:
        arrays = [file.create(name, SDC.INT32, (0, width)) for name, width in (("a", 7001), ("b", 333), ("c", 1))]
        for record in range(records):
            for sds in arrays:
                put(sds, noise((1, sds.info()[2][1]), "i4", record), [record, 0])
        for sds in arrays:
            sds.endaccess()


def test_linked_blocks_are_read_in_parts(serve, tmp_path):
    write_interleaved("a.hdf")
    expected = assert_matches_pyhdf("a.hdf")
    server = serve(tmp_path)
    remote = opened(f"{server.url}/a.hdf")
    server.served.clear()
    np.testing.assert_array_equal(remote.a[77], expected.a[77])
    assert sum(length for *_, length in server.served) < Path("a.hdf").stat().st_size / 20
    assert_selections_match(np.random.default_rng(0), remote.b.variable, expected.b.values)
    chunkbook.build("a.hdf").convert("a.zarr")
    xr.testing.assert_equal(xr.open_zarr("a.zarr", consolidated=False), expected)


def test_awkward_names_and_lengths():
    with writing("a.hdf") as file:
        add(file, "short", noise((2, 3)), ["t", "n"], unlimited=True)
        add(file, "long", noise((5, 3)), ["t", "n"], unlimited=True)
        add(file, "m/s", noise(3, seed=1), ["n"])
        add(file, "m/s", noise(3, seed=2), ["n"])
        add(file, "n", noise((3, 3)), ["n", "n"])
    ours = opened("a.hdf")
    assert {name: v.dims for name, v in ours.items()} == {
        "short": ("t_2", "n"), "long": ("t", "n"), "m_s": ("n",), "m_s_2": ("n",), "n_3": ("n", "n_2"),
    }  # fmt: skip
    np.testing.assert_array_equal(ours.short, noise((2, 3)))
    np.testing.assert_array_equal(ours.m_s_2, noise(3, seed=2))


def test_files_join_by_a_dimension_scale():
    for n in range(3):
        with writing(f"f{2 - n}.hdf") as file:
            add(file, "v", noise((2, 3), seed=n), ["time", "n"], lambda sds, n=n: sds.setcal(n + 0.5, 0, 7, 0, 22))
            time = file.select("v").dim(0)
            time.setscale(SDC.FLOAT64, [2 * n, 2 * n + 1])
            time.units = "days since 2020-01-01"
    assert_matches_pyhdf("f0.hdf")
    ours = opened("f*.hdf")
    np.testing.assert_array_equal(ours.time.dt.day, range(1, 7))
    np.testing.assert_allclose(ours.v, np.vstack([(n + 0.5) * (noise((2, 3), seed=n) - 7) for n in range(3)]))


def test_files_without_vgroups():
    for dtype in ("f4", "i2"):
        call("DFSDclear")
        call("DFSDsetNT", TYPES[dtype])
        call("DFSDsetdims", 3, ints([2, 3, 4]))
        call("DFSDsetdatastrs", b"height", b"m", b"F7.2", b"polar")
        call("DFSDsetdimstrs", 2, b"across", b"km", b"")
        call("DFSDsetdimscale", 2, 3, np.array([1, 2, 4], dtype))
        call("DFSDsetdimscale", 3, 4, np.array([9, 8, 7, 6], dtype))
        call("DFSDsetrange", np.array([99], dtype), np.array([1], dtype))
        call("DFSDsetcal", *map(ctypes.c_double, (0.5, 0, 3, 0)), TYPES[dtype])
        call("DFSDadddata", b"a.hdf", 3, ints([2, 3, 4]), noise((2, 3, 4), dtype))
    assert len(assert_matches_pyhdf("a.hdf").coords) == 4
    for ours in opened("a.hdf").values():
        np.testing.assert_allclose(ours, 0.5 * (noise((2, 3, 4)) - 3))


def test_what_is_not_read_is_listed():
    with writing("a.hdf") as file:
        add(file, "inside", noise(4))
        add(file, "outside", noise(4), prepare=lambda sds: sds.setexternalfile("a.bin", 0))
    tables = VS(file := HDF("a.hdf", HC.WRITE))
    tables.storedata("field", [1, 2], HC.INT16, "stations", "")
    tables.end()
    file.close()
    call("DFR8addimage", b"a.hdf", noise((4, 4), "u1"), 4, 4, 0)
    recipe = saved("a.hdf")
    assert list(xr.open_dataset(recipe)) == ["inside"]
    assert left_out(recipe).keys() == {"outside", "stations", "raster_images"}
    assert "a.bin" in left_out(recipe)["outside"]


TRMM = {"FileHeader": "AlgorithmID=2A25;\n"}


@pytest.mark.parametrize(
    ("file_attrs", "attrs", "physical"),
    [
        ({}, {"scale_factor": 0.01, "add_offset": -15000.0}, 150.5),
        ({}, {"add_offset": 8.0}, 42),
        ({"Conventions": "CF-1.6"}, {"scale_factor": 0.5, "add_offset": 3.0}, 28),
        ({"CoreMetadata.0": inventory("MOD11A1")}, {"scale_factor": 0.002, "add_offset": 0.49}, 0.59),
        ({"StructMetadata.0": 'GridName="MODIS_Grid_8Day_1km_LST"'}, {"scale_factor": 1.0, "add_offset": -65.0}, -15),
        ({"CoreMetadata.0": inventory("MYD13Q1")}, {"scale_factor": 10.0, "add_offset": 0.0}, 5),
        ({"CoreMetadata.0": inventory("MOD09GA")}, {"scale_factor": 25.0}, 1250),
        ({}, {"scale_factor": 10000.0, "units": "NDVI"}, 0.005),
        (TRMM, {"scale_factor": 100.0, "add_offset": 0.0}, 0.5),
        (TRMM, {"scale_factor": 100.0, "add_offset": -100.0}, None),
        ({}, {"scale_factor": 10000.0}, None),
        ({}, {"scale_factor": 0.0, "add_offset": 0.001}, None),
        ({}, {"scale_factor": "0.1"}, None),
        ({}, {"scale_factor": 0.5, "offset": 3.0}, None),
    ],
)
def test_values_are_physical_or_declared_unscaled(file_attrs, attrs, physical):
    with writing("a.hdf", **file_attrs) as file:
        add(file, "v", np.array([50, -1], "i2"), prepare=lambda sds: sds.setfillvalue(-1), **attrs)
    ours = xr.open_dataset(recipe := saved("a.hdf")).v
    np.testing.assert_allclose(ours, [physical or 50, np.nan])
    assert ("v@scale_factor" in left_out(recipe)) == ("unscaled" in ours.attrs.get("units", "")) == (not physical)


def test_unscaled_values_are_not_joined_with_scaled_ones():
    for day, scale in ((1, 0.01), (2, 100.0)):
        with writing(f"2020010{day}.hdf") as file:
            add(file, "v", noise(3), scale_factor=scale, units="K")
    assert "unscaled" in refusal("*.hdf")


def grid(projection, corners=(-3000, 4000, 3000, 0), params=(), more=""):
    listed = ",".join(map(str, [*params, *[0] * 13][:13]))
    points = "UpperLeftPointMtrs=({:f},{:f}) LowerRightMtrs=({:f},{:f})".format(*corners)
    return f"{points} Projection=GCTP_{projection} ProjParams=({listed}) {more}"


def sinusoidal(h=0):
    return grid("SNSOID", (6000 * h, 4000, 6000 * h + 6000, 0), [6371007.181], "SphereCode=-1")


PROJECTED = {
    "ESRI:54008": grid("SNSOID", more="SphereCode=12"),
    "EPSG:3411": grid("PS", params=[6378273, -0.006694, 0, 0, -45e6, 70e6], more="SphereCode=-1"),
    "EPSG:3031": grid("PS", params=[0, 0, 0, 0, 0, -71e6], more="SphereCode=12"),
    "EPSG:3408": grid("LAMAZ", params=[6371228, 0, 0, 0, 0, 90e6]),
    "EPSG:32733": grid("UTM", more="ZoneCode=-33 SphereCode=12"),
    "EPSG:5070": grid("ALBERS", params=[0, 0, 29030000, 45030000, -96e6, 23e6], more="SphereCode=8"),
    "EPSG:6933": grid("CEA", params=[0, 0, 0, 0, 0, 30e6], more="SphereCode=12"),
}


@pytest.mark.parametrize("code", PROJECTED)
def test_projected_grids(code):
    write_grids("a.hdf", {"g": ((4, 6), PROJECTED[code])})
    ours = opened("a.hdf").v
    np.testing.assert_array_equal(ours.x, np.arange(-2500, 3000, 1000))
    np.testing.assert_array_equal(ours.y, np.arange(3500, 0, -1000))
    place = pyproj.Proj(ours.spatial_ref.crs_wkt)(5e5, 1e6, inverse=True)
    np.testing.assert_allclose(place, pyproj.Proj(code)(5e5, 1e6, inverse=True), atol=1e-5)


def test_several_grids_in_degrees_and_grids_that_cannot_be_placed():
    corners = (-10030000, 2e6, -7030000, 0)
    grids = {
        "down": grid("GEO", corners),
        "up": grid("GEO", corners, more="GridOrigin=HDFE_GD_LL"),
        "ease": grid("BCEA", (-180e6, 30e6, 180e6, -30e6)),
        "blocks": grid("SOM"),
        "odd": grid("GOOD"),
    }
    write_grids("a.hdf", {name: ((2, 3), settings) for name, settings in grids.items()})
    tree = xr.open_datatree(recipe := saved("a.hdf"))
    np.testing.assert_allclose(tree["down"].x, [-10, -9, -8])
    np.testing.assert_allclose([tree["down"].y, tree["up"].y], [[1.5, 0.5], [0.5, 1.5]])
    np.testing.assert_allclose(tree["ease"].x[2], 17334193.94 * 2 / 3)
    assert pyproj.CRS(tree["down"].spatial_ref.crs_wkt).to_epsg() == 4326
    assert left_out(recipe).keys() == {"blocks/georeferencing", "odd/spatial_ref"}
    assert not tree["blocks"].coords


@pytest.mark.parametrize("names", [["fine"], ["fine", "coarse"]])
def test_tiles_mosaic_and_stack_by_date(names):
    shapes, tiles = {"fine": (4, 6), "coarse": (2, 3)}, {}
    for day, h in np.ndindex(2, 2):
        grids = {name: (shapes[name], sinusoidal(h)) for name in names}
        path = f"MOD.A200829{day}.h0{h}v05.006.20151810117{day}{h}.hdf"
        tiles[day, h] = write_grids(path, grids, seed=2 * day + h)
    tree = xr.open_datatree(saved("*.hdf"))
    for name in names:
        ours = tree[name].v if len(names) > 1 else tree.v
        assert ours.dims == ("time", "y", "x")
        assert ours.time.dt.dayofyear.values.tolist() == [290, 291]
        np.testing.assert_array_equal(ours, [np.hstack([tiles[day, h][name] for h in (0, 1)]) for day in (0, 1)])


def test_damaged_files_raise_only_our_errors():
    write_grids("a.hdf", {"g": ((4, 6), sinusoidal())})
    with writing("a.hdf") as file:
        add(file, "chunked", noise((4, 4)), prepare=lambda sds: set_chunks(sds, (2, 2), *CODERS["rle"]))
    data, rng, refused = np.fromfile("a.hdf", "u1"), np.random.default_rng(0), 0
    Path("cut.hdf").write_bytes(data[: len(data) // 2])
    assert "cut.hdf" in refusal("cut.hdf")
    for _ in range(100):
        damaged = data.copy()
        damaged[rng.choice(np.flatnonzero(data), 2)] = rng.integers(0, 256, 2)
        damaged.tofile("b.hdf")
        try:
            with warnings.catch_warnings(action="ignore"):
                chunkbook.build("b.hdf").to_xarray().load()
        except chunkbook.ChunkbookError:
            refused += 1
    assert 0 < refused < 100


def write_cells(path, kind, values, **attrs):
    """Each attribute is an HDF4 type and a value."""
    file = SD(path, SDC.WRITE | SDC.CREATE)
    cells = file.create("cells", kind, values.shape)
    cells[:] = values
    for name, typed in attrs.items():
        cells.attr(name).set(*typed)
    file.end()
    return path


@pytest.mark.parametrize("name", ["_FillValue", "missing_value"])
def test_markers_of_another_precision_or_sign_mask_their_cells(name):
    floats = write_cells("f.hdf", SDC.FLOAT32, np.float32([1, -999.9]), **{name: (SDC.FLOAT64, -999.9)})
    small = write_cells("u.hdf", SDC.UINT8, np.uint8([1, 255]), **{name: (SDC.INT8, -1)})
    for path in (floats, small):
        np.testing.assert_array_equal(opened(path).cells, [1, np.nan])


def test_attributes_that_are_not_cf_do_not_stop_xarray():
    odd = {"units": (SDC.CHAR8, "seconds since TAI93"), "coordinates": (SDC.INT32, 5)}
    cells = opened(write_cells("a.hdf", SDC.FLOAT64, np.float64([1, 2]), **odd)).cells
    assert cells.values.tolist() == [1, 2]
    assert cells.attrs == {"units": "seconds from TAI93", "hdf4_units": "seconds since TAI93", "hdf4_coordinates": 5}
    known = (SDC.CHAR8, "Seconds since 1993-1-1 00:00:00.0 0")
    assert opened(write_cells("b.hdf", SDC.FLOAT64, np.float64([60]), units=known)).cells == np.datetime64(
        "1993-01-01T00:01"
    )


@pytest.mark.parametrize(
    "names",
    [
        [f"MOD04_L2.A2020{stamp}.061.2020009000011.hdf" for stamp in ("001.0300", "001.2100", "002.0600")],
        [f"3B42.202001{stamp}.7.HDF" for stamp in ("01.03", "01.21", "02.06")],
    ],
)
def test_granules_keep_their_time_of_day(names):
    ds = opened([write_cells(name, SDC.INT16, np.int16([n, n])) for n, name in enumerate(names)])
    np.testing.assert_array_equal(ds.time, np.array(["2020-01-01T03", "2020-01-01T21", "2020-01-02T06"], "M8[ns]"))


def test_a_file_cut_in_something_that_is_not_read_is_refused():
    with writing("a.hdf") as file:
        add(file, "v", noise(4))
    call("DFR8addimage", b"a.hdf", noise((40, 40), "u1"), 40, 40, 0)
    data = Path("a.hdf").read_bytes()
    for lost in (2, 20, 800):
        Path("cut.hdf").write_bytes(data[:-lost])
        assert "truncated" in refusal("cut.hdf")


@pytest.mark.parametrize("fault", ["cut short", "no ProjParams", "outside its projection"])
def test_a_grid_is_not_placed_by_defaults(fault):
    settings = {
        "cut short": sinusoidal(),
        "no ProjParams": sinusoidal().replace("ProjParams", "Other"),
        "outside its projection": grid("BCEA", (-180, 100, 180, -100)),
    }
    write_grids("a.hdf", {"g": ((4, 6), settings[fault])})
    if fault == "cut short":
        with writing("a.hdf") as file:
            setattr(file, "StructMetadata.1", file.attributes()["StructMetadata.1"].partition(".181")[0])
    recipe = saved("a.hdf")
    assert fault in left_out(recipe)["georeferencing"]
    assert not xr.open_dataset(recipe).coords


def test_unwritten_data_whose_fill_value_does_not_fit_is_left_out():
    with writing("a.hdf") as file:
        add(file, "written", noise(3))
        unwritten = file.create("unwritten", SDC.UINT8, 3)
        unwritten.attr("_FillValue").set(SDC.FLOAT32, -9999.0)
        unwritten.endaccess()
    assert left_out(saved("a.hdf")).keys() == {"unwritten"}


def test_undecodable_text_in_names_and_attributes():
    with writing("a.hdf", tXXtle="XX") as file:
        add(file, "vXX", noise(3), ["nXX"], units="XXC")
    Path("a.hdf").write_bytes(Path("a.hdf").read_bytes().replace(b"XX", b"\xb0\xff"))
    ours = opened("a.hdf")["v\ufffd\ufffd"]
    assert (ours.dims, ours.units) == (("n\ufffd\ufffd",), "\ufffd\ufffdC")
    np.testing.assert_array_equal(ours, noise(3))
