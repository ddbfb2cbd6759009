"""The .recipe format."""

import base64
import io
import json
import pickle
import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import chunkbook

from support.helpers import LAT, assert_same_attrs, cli, day, saved, write, write_all
from support.recipe_files import rewrite_document, rewrite_member


def read_by_the_specification(path, name):
    """A reader that knows only docs/format.md, and works one cell at a time."""
    archive = zipfile.ZipFile(path)
    document = json.loads(archive.read("recipe.json"))

    def table(member):
        return pq.read_table(io.BytesIO(archive.read(member))).to_pylist()

    variable = document["variables"][name]
    result = np.full([document["dimensions"][dim]["size"] for dim in variable["dimensions"]], np.nan)
    if "values" in variable:
        return np.frombuffer(table("values.parquet")[variable["values"]]["bytes"], variable["type"]).reshape(
            result.shape
        )
    first, count, rank = (variable["pieces"][key] for key in ("first", "count", "rank"))
    for piece in table("pieces.parquet")[first : first + count]:
        start, counts, origin, step, strides = (
            np.array([piece[f"{column}_{axis}"] for axis in range(rank)])
            for column in ("start", "count", "origin", "step", "strides")
        )
        layout = variable["layouts"][piece["layout"]]
        data = (path.parent / table("sources.parquet")[piece["source"]]["location"]).read_bytes()
        dtype = np.dtype(layout["type"])
        for k in np.ndindex(*counts):
            cell = origin + k * step
            if "chunks" not in layout:
                value = np.frombuffer(data, dtype, 1, piece["base"] + cell @ strides)[0]
            else:
                part, row = divmod(
                    piece["base"] + (cell // layout["chunks"]) @ strides, document["chunks"]["part_rows"]
                )
                entry = table(f"chunks/{part}.parquet")[row]
                chunk = data[entry["offset"] : entry["offset"] + entry["length"]]
                for codec in reversed(layout.get("codecs", []) if chunk else []):
                    if codec["name"] == "deflate":
                        chunk = zlib.decompress(chunk)
                    else:
                        chunk = np.frombuffer(chunk, "u1").reshape(codec["params"][0], -1).T.tobytes()
                order = layout.get("order", range(rank))
                at = np.ravel_multi_index((cell % layout["chunks"])[order], np.array(layout["chunks"])[order])
                value = (
                    np.frombuffer(chunk, dtype)[at]
                    if chunk
                    else np.frombuffer(base64.b64decode(layout["fill"]), dtype)[0]
                )
            if variable["unpack"]:
                packing = {key: float(spec["value"]) for key, spec in layout.get("packing", {}).items()}
                value = np.nan if value == packing.get("_FillValue") else value * packing.get("scale_factor", 1)
            result[tuple(start + k)[: result.ndim]] = value
    return result


def test_the_specification_is_enough_to_read_a_recipe():
    packed = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1, "zlib": True, "chunksizes": (4, 2, 1)}
    files = [
        write("a.nc", day(0, 1, lat=LAT[::-1]), format="NETCDF3_CLASSIC", unlimited_dims=["time"]),
        write("b.nc", day(2, 3).transpose("lon", "lat", "time"), encoding={"tas": packed}),
        write("c.nc", day(4, name="other")),
    ]
    chunkbook.build(files).isel(lon=3, time=slice(1, None)).save(path := Path("r.recipe"))
    expected = xr.open_dataset(path, decode_times=False)
    for name in ("tas", "time", "lat"):
        np.testing.assert_array_equal(read_by_the_specification(path, f"/{name}"), expected[name])
    assert all(entry.compress_type == zipfile.ZIP_STORED for entry in zipfile.ZipFile(path).infolist())


def test_attributes_keep_their_types():
    attrs = {
        "text": '<é>"\n', "nan": np.float32("nan"), "tenth": np.float32(0.1), "huge": np.uint64(2**64 - 1),
        "limits": np.array([-np.inf, 1e-310]), "words": ["a", "b"], "none": np.array([], "i2"), "byte": np.int8(-3),
    }  # fmt: skip
    assert_same_attrs(xr.open_dataset(saved(write("f.nc", day(0).assign_attrs(attrs)))).attrs, attrs)


def test_equal_inputs_give_equal_bytes():
    files = write_all([day(n).assign(mask=day(0).tas[0].drop_vars("time")) for n in range(12)])
    chunkbook.build(files).save("a.recipe")
    chunkbook.build(files, workers=4).save("b.recipe")
    chunkbook.load("a.recipe").save("c.recipe")
    assert Path("a.recipe").read_bytes() == Path("b.recipe").read_bytes() == Path("c.recipe").read_bytes()


def test_a_folder_moves_as_a_whole(tmp_path):
    write("old/data/f.nc", day(0))
    Path("old/recipes").mkdir()
    chunkbook.build(tmp_path / "old/data/*.nc").save("old/recipes/r.recipe")
    Path("deeper").mkdir()
    shutil.move("old", "deeper/new")
    write("deeper/new/data/g.nc", day(1))
    assert xr.load_dataset("deeper/new/recipes/r.recipe").time.size == 1
    xr.testing.assert_identical(chunkbook.update("deeper/new/recipes/r.recipe").to_xarray(), xr.decode_cf(day(0, 1)))


@pytest.mark.parametrize("recipe", ["r.recipe", "recipes/r.recipe"])
def test_a_copy_of_the_input_folder_is_updated_from_its_own_files(recipe):
    write("old/f.nc", day(0))
    Path("old/recipes").mkdir()
    chunkbook.build("old/*.nc").save(f"old/{recipe}")
    shutil.copytree("old", "new")
    write("new/f.nc", day(0, salt=1))
    xr.testing.assert_identical(chunkbook.update(f"new/{recipe}").to_xarray(), xr.decode_cf(day(0, salt=1)))


def test_opening_reads_no_table_and_a_cell_reads_one_part():
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("v", (400, 400), "i4", chunks=(1, 1), fillvalue=7)[390:, 1::2] = 1
        file["v"][:5] = 2  # enough are written for every chunk to have a row
    path = saved("f.h5")
    for part in (0, 1):
        rewrite_member(path, f"chunks/{part}.parquet", lambda data: b"junk")
    assert xr.open_dataset(path).v[399, 398:].values.tolist() == [7, 1]
    rewrite_member(path, "pieces.parquet", lambda data: b"junk")
    dataset = xr.open_dataset(path, chunks={})
    with pytest.raises(chunkbook.SourceError, match=r"pieces\.parquet"):
        dataset.load()


def test_a_row_group_that_contradicts_its_schema_is_refused_or_read_rightly():
    """Arrow ends the process if it is asked for the statistics of such a column."""
    path = saved([write("f0.nc", day(0)), write("f1.nc", day(1))])
    int64_column, text_column = b"\x1c\x15\x04", b"\x1c\x15\x0c"  # how Thrift starts a ColumnMetaData
    rewrite_member(path, "pieces.parquet", lambda data: data.replace(int64_column, text_column))
    with suppress(chunkbook.SourceError):
        np.testing.assert_array_equal(xr.open_dataset(path).tas[0], day(0).tas[0])


def test_a_newer_version_is_refused():
    path = saved(write("f.nc", day(0)))
    rewrite_member(path, "recipe.json", lambda data: json.dumps({"version": 3}))
    with pytest.raises(chunkbook.SourceError, match=r"(?s)format version 3.*Upgrade"):
        chunkbook.load(path)


def test_an_unknown_codec_asks_for_an_upgrade():
    path = saved(write("f.nc", day(0), encoding={"tas": {"zlib": True}}))
    rewrite_document(path, lambda document: document["variables"]["/tas"]["layouts"][0]["codecs"][0].update(name="new"))
    with pytest.raises(chunkbook.SourceError, match=r"(?s)test\.recipe.*needs the codec 'new'.*Upgrade"):
        chunkbook.load(path)


def test_a_data_file_is_no_recipe():
    write("f.nc", day(0))
    with pytest.raises(chunkbook.SourceError, match=r"f\.nc: is not a recipe\nMake one with chunkbook\.build\(\)"):
        chunkbook.load("f.nc")
    assert "chunkbook build f.nc -o data.recipe" in cli("verify", "f.nc").stderr


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: b"", lambda data: data.replace(b"tas", b"tax")]
)
def test_a_damaged_recipe_is_refused(damage):
    path = saved(write("f.nc", day(0)))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(chunkbook.SourceError, match=r"test\.recipe"):
        chunkbook.load(path)


def test_a_remote_recipe_reads_no_local_file_unless_allowed(serve, tmp_path):
    chunkbook.build(write("f.nc", day(0))).save("r.recipe")

    def make_absolute(data):
        table, sink = pq.read_table(io.BytesIO(data)), io.BytesIO()
        pq.write_table(table.set_column(0, "location", pa.array([str(tmp_path / "f.nc")])), sink)
        return sink.getvalue()

    rewrite_member("r.recipe", "sources.parquet", make_absolute)
    url = f"{serve(tmp_path).url}/r.recipe"
    with pytest.raises(chunkbook.SourceError, match=r"(?s)may not read the local file.*allow_local=True"):
        xr.load_dataset(url, engine="chunkbook")
    xr.testing.assert_identical(xr.load_dataset(url, engine="chunkbook", allow_local=True), xr.decode_cf(day(0)))


def test_a_long_series_is_read_from_its_own_row_groups(monkeypatch):
    monkeypatch.setattr("chunkbook.recipefile.tables.parquet.GROUP_ROWS", 3)
    days = [day(2 * n, 2 * n + 1).assign(other=lambda d: -d.tas) for n in range(20)]
    recipe, expected = saved(write_all(days)), xr.concat(days, "time")
    for picks in [*range(40), slice(9, 3, -1), [30, 2], slice(None)]:
        ours = xr.open_dataset(recipe, decode_times=False)
        xr.testing.assert_equal(ours.isel(time=picks), expected.isel(time=picks))
        xr.testing.assert_equal(pickle.loads(pickle.dumps(ours.other[5:7])), expected.other[5:7])


def test_a_hole_in_a_row_group_is_refused(monkeypatch):
    monkeypatch.setattr("chunkbook.recipefile.tables.parquet.GROUP_ROWS", 2)
    recipe = chunkbook.build(write_all([day(n) for n in range(8)]))
    recipe._dataset.variables["/tas"].pieces.get().count[3, 1] -= 1
    recipe.save("a.recipe")
    with pytest.raises(chunkbook.SourceError, match="leave gaps"):
        xr.open_dataset("a.recipe").tas[3].load()
