"""FITS, against astropy."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from astropy.io import fits

import chunkbook

from support.helpers import CORPUS, assert_selections_match, needs_corpus, opened, refusal, saved

RNG = np.random.default_rng(0)
TYPES = ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def noise(dtype, shape=(3, 21, 34)):
    if np.dtype(dtype).kind == "f":
        return RNG.normal(100, 10, shape).astype(dtype)
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def write(*units, path="a.fits"):
    first = [] if isinstance(units[0], fits.PrimaryHDU) else [fits.PrimaryHDU()]
    fits.HDUList([*first, *units]).writeto(path, overwrite=True)
    return path


def patch(path, old, new):
    data = Path(path).read_bytes()
    assert old in data
    Path(path).write_bytes(data.replace(old, new.ljust(len(old))))


def assert_image(path, name, number):
    ours, theirs = opened(path)[name], fits.getdata(path, number)
    assert ours.dtype == theirs.dtype.newbyteorder("=")
    assert_selections_match(RNG, ours.variable, theirs, rounds=2)
    np.testing.assert_array_equal(ours.values, theirs)


def assert_table(ours, unit):
    for column in unit.columns:
        theirs, values = unit.data[column.name], ours[column.name].values
        if theirs.dtype.kind in "SU":
            assert values.tolist() == np.char.rstrip(np.asarray(theirs, str)).tolist()
        elif column.null is None:
            assert (values.dtype == bool) == (theirs.dtype == bool)
            np.testing.assert_array_equal(values, theirs, column.name)
        else:  # astropy leaves a binary marker in place, and reads an ASCII integer's as 0
            marker = 0 if isinstance(column.null, str) else column.null
            np.testing.assert_array_equal(values, np.where(theirs == marker, np.nan, theirs), column.name)


@pytest.mark.parametrize("dtype", TYPES)
def test_images_keep_their_type(dtype):
    assert_image(write(fits.PrimaryHDU(noise(dtype))), "hdu0", 0)


@pytest.mark.parametrize("shape", [(200_001,), (2, 301, 500), (2, 1, 3, 4)])
def test_unsigned_images_of_several_chunks(shape):
    assert_image(write(fits.ImageHDU(noise("u2", shape))), "hdu1", 1)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4"])
@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_scale_and_blank(dtype, kind):
    unit = kind(data := noise(dtype), name="SCI")
    unit.header.update(XSCALE=0.0123, XZERO=-7.7, BUNIT="Jy")
    if dtype != "f4":
        unit.header["BLANK"] = int(data[0, 0, 0])
    patch(write(unit), b"XSCALE", b"BSCALE")
    patch("a.fits", b"XZERO", b"BZERO")
    assert_image("a.fits", "SCI", 1)
    assert opened("a.fits").SCI.units == "Jy"


def test_blank_of_an_unsigned_image():
    unit = fits.PrimaryHDU(np.array([[0, 1, 65535]], "u2"))
    unit.header["BLANK"] = 32767
    np.testing.assert_array_equal(opened(write(unit)).hdu0, [[0, 1, np.nan]])


def test_names_dimensions_and_cards():
    units = [fits.ImageHDU(noise("i2", (2, 3)), name="SCI", ver=ver) for ver in (2, 1, 1)]
    units[1].header.update({"NOTE": "long " * 40 + "end", "HIERARCH ESO DET GAIN": 1.5, "HISTORY": "made"})
    ours = opened(write(*units, fits.ImageHDU(noise("f4", (4, 3)))))
    assert list(ours) == ["SCI_2", "SCI", "SCI_hdu3", "hdu4"]
    assert (ours.SCI.dims, ours.SCI_2.dims, ours.hdu4.dims) == (("y", "x"), ("y", "x"), ("hdu4_y", "hdu4_x"))
    np.testing.assert_array_equal(ours.SCI, units[1].data)
    assert [ours.SCI.attrs[key] for key in ("NOTE", "ESO DET GAIN", "HISTORY")] == ["long " * 40 + "end", 1.5, "made"]


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4"])
@pytest.mark.parametrize("algorithm", ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1", "NOCOMPRESS"])
def test_integer_tiles(algorithm, dtype):
    data = noise(dtype) // (1 << 8 if algorithm == "HCOMPRESS_1" and dtype == "i4" else 1)
    unit = fits.CompImageHDU(data, name="A", compression_type=algorithm, tile_shape=(1, 8, 10))
    assert_image(write(unit), "A", 1)


def test_plio_and_lossy_hcompress():
    mask = np.repeat(RNG.choice([0, 0, 1, 2, 7, 5000, 1 << 23], 900), RNG.integers(1, 5, 900))[:1200].reshape(30, 40)
    plio = fits.CompImageHDU(mask.astype("i4"), name="P", compression_type="PLIO_1", tile_shape=(7, 40))
    options = {"compression_type": "HCOMPRESS_1", "hcomp_scale": 4, "hcomp_smooth": 1}
    path = write(plio, fits.CompImageHDU(noise("i2", (40, 50)) // 9, name="H", **options))
    assert_image(path, "P", 1)
    assert_image(path, "H", 2)


@pytest.mark.parametrize("method", [-1, 1, 2])
@pytest.mark.parametrize(("algorithm", "dtype"), [("RICE_1", "f4"), ("GZIP_2", "f8"), ("HCOMPRESS_1", "f4")])
def test_quantised_tiles(algorithm, dtype, method):
    data = noise(dtype, (250, 230))
    data[:110, :120] = 3.5  # cannot be quantised, so it is kept in another column
    if algorithm != "HCOMPRESS_1":
        data[200, 5:9] = [np.nan, 0, 0, np.nan]
    elif method == 2:
        method = 1
    options = {"quantize_method": method, "dither_seed": 9998, "tile_shape": (110, 120)}
    assert_image(write(fits.CompImageHDU(data, name="A", compression_type=algorithm, **options)), "A", 1)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u8"])
def test_lossless_tiles(dtype):
    unit = fits.CompImageHDU(data := noise(dtype), name="A", compression_type="GZIP_2", quantize_level=0)
    np.testing.assert_array_equal(opened(write(unit)).A, data)


@pytest.mark.parametrize("rows", [0, 1, 3001])
def test_binary_table(rows):
    words = RNG.choice(["", "a", " b c", "defg "], (rows, 2))
    columns = [
        fits.Column("flag", "L", array=noise("i1", rows) > 0),
        fits.Column("bits", "11X", array=noise("i1", (rows, 11)) > 0),
        fits.Column("word", "5A", array=words[:, 0]),
        fits.Column("letter", "A", array=words[:, 0].astype("U1")),
        fits.Column("words", "10A", dim="(5,2)", array=words),
        fits.Column("cube", "6E", dim="(3,2)", unit="m", array=noise("f4", (rows, 2, 3))),
        fits.Column("big", "2K", bzero=2**63, array=noise("u8", (rows, 2))),
        fits.Column("count", "I", null=3, array=noise("i2", rows) % 5),
        fits.Column("wave", "M", array=noise("f8", rows) * (1 + 2j)),
        fits.Column("scaled", "J", array=noise("i4", rows)),
    ]
    unit = fits.BinTableHDU.from_columns(columns, name="T")
    unit.header.update(XSCAL10=0.1, XZERO10=5.5)
    patch(write(unit), b"XSCAL10", b"TSCAL10")
    patch("a.fits", b"XZERO10", b"TZERO10")
    ours = xr.open_dataset(saved("a.fits"), group="T")
    assert ours.cube.dims == ("row", "cube_axis2", "cube_axis1") and ours.big.dtype == np.uint64
    assert ours.sizes["row"] == rows
    with fits.open("a.fits") as file:
        assert_table(ours, file[1])


def test_ascii_table():
    columns = [
        fits.Column("name", "A4", array=["a", "b c", ""]),
        fits.Column("n", "I12", null="-99", array=[12345678901, -99, 7]),
        fits.Column("v", "D20.10", array=[1.5e-30, -2.25, 0]),
        fits.Column("w", "F8.2", array=[1.5, 77.25, 0]),
    ]
    ours = opened(write(fits.TableHDU.from_columns(columns, name="T")), group="T")
    with fits.open("a.fits") as file:
        assert_table(ours, file[1])
    patch("a.fits", b"77.25", b" 7725")
    with pytest.raises(chunkbook.SourceError, match="no decimal point"):
        opened("a.fits", group="T").w.load()


def test_what_has_no_array_form_is_listed():
    groups = fits.GroupsHDU(fits.GroupData(noise("f4", (3, 2, 2)), parnames=["u"], pardata=[np.ones(3)], bitpix=-32))
    columns = [fits.Column("ragged", "PJ()", array=[[1], [2, 3]]), fits.Column("n", "J", array=[4, 5])]
    recipe = saved(write(groups, fits.BinTableHDU.from_columns(columns), image := fits.ImageHDU(noise("i2"))))
    assert set(chunkbook.load(recipe).info()["unsupported"]) == {"hdu0", "hdu1/ragged"}
    assert xr.open_dataset(recipe, group="hdu1").n.values.tolist() == [4, 5]
    np.testing.assert_array_equal(xr.open_dataset(recipe).hdu2, image.data)


@pytest.mark.parametrize(("kind", "dtype"), [(fits.ImageHDU, "u2"), (fits.CompImageHDU, "f4")])
def test_a_remote_series_joins_by_date_and_converts(kind, dtype, serve):
    for n, day in enumerate((3, 1, 2)):
        unit = kind(noise(dtype, (20, 30)), fits.Header({"DATE-OBS": f"2020-01-0{day}T01:02:03.5"}), name="SCI")
        write(unit, path=f"f{n}.fits")
    expected = [fits.getdata(f"f{n}.fits") for n in (1, 2, 0)]
    recipe = chunkbook.load(saved(f"{serve('.').url}/*.fits", coord="time=attr:DATE-OBS"))
    recipe.convert("out.zarr", chunks="timeseries")
    for ours in (recipe.to_xarray(), xr.open_zarr("out.zarr")):
        np.testing.assert_array_equal(ours.SCI, expected)
        assert ours.time[0] == np.datetime64("2020-01-01T01:02:03.5")


def test_tables_join_along_their_rows():
    for n in (1, 2):
        columns = [fits.Column("n", "I", bzero=32768, array=np.full(n, 40000 + n, "u2"))]
        write(fits.BinTableHDU.from_columns(columns, name="T"), path=f"f{n}.fits")
    assert opened("f*.fits", group="T", dim="row").n.values.tolist() == [40001, 40002, 40002]


@pytest.mark.parametrize("length", [100, 2880, 2890, 5761])
def test_a_cut_file_is_refused(length):
    data = Path(write(fits.PrimaryHDU(noise("i2", (2, 2))), fits.ImageHDU(noise("i2")))).read_bytes()
    Path("a.fits").write_bytes(data[: length if length != 2890 else -3000])
    assert "a.fits" in (message := refusal("a.fits")) and "truncated" in message


@needs_corpus
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", sorted(CORPUS.glob("fits/*")) if CORPUS else [], ids=lambda path: path.name)
def test_corpus(path):
    recipe = saved(path)
    assert not chunkbook.load(recipe).info()["unsupported"]
    groups = xr.open_groups(recipe)
    with fits.open(path) as file:
        for number, unit in enumerate(file):
            name = ((number and unit.name) or f"hdu{number}") + (f"_{unit.ver}" if unit.ver > 1 else "")
            if not unit.is_image:
                assert_table(groups[f"/{name}"], unit)
            elif unit.data is not None:
                assert groups["/"][name].dtype == unit.data.dtype.newbyteorder("=")
                np.testing.assert_array_equal(groups["/"][name], unit.data)


def with_card(card):
    """An image of 1, 2 and 3 with a card that astropy would not write."""
    unit = fits.PrimaryHDU(np.array([[1, 2, 3]], "i2"))
    unit.header["SPARE"] = 0
    patch(write(unit), unit.header.cards["SPARE"].image.encode(), card)
    return "a.fits"


@pytest.mark.parametrize("card", [b"BSCALE=2.0", b"BSCALE =2.0", b"BSCALE  =2.0", b"BSCALE   = 2.0 / late"])
def test_a_scale_with_a_misplaced_equals_sign_is_applied(card):
    np.testing.assert_array_equal(opened(with_card(card)).hdu0, [[2, 4, 6]])


@pytest.mark.parametrize("card", [b"BSCALE  = 2,5", b"BZERO   = 1E999", b"BSCALE    2.0"])
def test_a_scale_that_is_no_number_is_refused(card):
    assert "not a number" in refusal(with_card(card))


@pytest.mark.parametrize("card", [b"BLANK   = 2.0", b"BLANK   = '2'"])
def test_a_blank_that_is_spelled_as_a_float_or_text_masks_its_cells(card):
    np.testing.assert_array_equal(opened(with_card(card)).hdu0, [[1, np.nan, 3]])


def test_a_column_whose_null_is_no_integer_is_left_out():
    columns = [fits.Column(name, "J", null=null, array=[1, 777]) for name, null in (("odd", 777), ("good", 1))]
    patch(write(fits.BinTableHDU.from_columns(columns, name="T")), b"  777", b"'x'")
    assert set(chunkbook.build("a.fits").info()["unsupported"]) == {"T/odd"}


def test_undecodable_text_in_a_header_reads_as_question_marks():
    assert opened(with_card(b"BUNIT   = '\xb5Jy'")).hdu0.units == "?Jy"
    assert opened(with_card(b"\xff\xfe\x07    = \x80")).hdu0.values.tolist() == [[1, 2, 3]]


def test_a_file_that_is_cut_between_its_units():
    primary = fits.PrimaryHDU(noise("i2", (2, 2)), fits.Header({"NEXTEND": 1}))
    data = Path(write(primary, fits.ImageHDU(noise("i2")))).read_bytes()
    Path("a.fits").write_bytes(data[:3000])
    assert "truncated" in refusal("a.fits")
    for length in (2888, 5760):  # without and with the padding
        Path("a.fits").write_bytes(data[:length])
        assert "cut short" in str(chunkbook.build("a.fits").info()["unsupported"])
