"""docs/format.md and docs/codecs.md say what the code does."""

import io
import json
import re
import zipfile
import zlib
from pathlib import Path

import h5py
import imagecodecs
import jsonschema
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import chunkbook
from chunkbook.codecs.chain import DECODERS

from support.helpers import day, saved, write
from support.recipe_files import rewrite_document

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = (DOCS / "format.md").read_text().partition("## A worked example")[2].partition("\n## ")[0]


def example_tables():
    """Each Markdown table of the example, as its columns of text."""
    for table in re.findall(r"(?:^\|.*\n)+", EXAMPLE, re.MULTILINE):
        names, _, *rows = [[cell.strip(" `") for cell in line.strip("|").split("|")] for line in table.splitlines()]
        yield dict(zip(names, zip(*rows, strict=True), strict=True))


def write_example(record_sources=False):
    """Write the files and the recipe of the example as another program would, with Parquet's default settings."""
    files, values, sources, pieces, chunks, _ = example_tables()
    for name, offset, data in zip(*files.values(), strict=True):
        Path(name).write_bytes(bytes(int(offset)) + bytes.fromhex(data))

    source_columns = {"location": sources["location"], "ranges": [[], []], "data": [b"", b""]}
    source_columns |= {name: [int(cell) for cell in sources[name]] for name in ("size", "modified", "checksum")}
    source_columns |= {name: ["", ""] for name in ("etag", "kind", "label")}
    if record_sources:
        contents = [Path(name).read_bytes() for name in sources["location"]]
        source_columns |= {"size": list(map(len, contents)), "checksum": list(map(zlib.crc32, contents))}
    piece_columns = {}
    for name, cells in pieces.items():
        axes = np.array([cell.split(",") for cell in cells], "i4").T
        piece_columns |= {name: axes[0]} if len(axes) == 1 else {f"{name}_{n}": axis for n, axis in enumerate(axes)}
    tables = {
        "values": {"bytes": [bytes.fromhex(cell) for cell in values["bytes"]], "text": [[], []]},
        "sources": source_columns,
        "pieces": piece_columns,
        "chunks/0": {name: [int(cell) for cell in cells] for name, cells in chunks.items()},
    }
    document = re.search(r"```json\n(.*?)```", EXAMPLE, re.DOTALL)[1]
    with zipfile.ZipFile("mine.recipe", "w") as archive:
        archive.writestr("recipe.json", document)
        for name, columns in tables.items():
            pq.write_table(pa.table(columns), file := io.BytesIO())
            archive.writestr(f"{name}.parquet", file.getvalue())
    return json.loads(document)


def test_the_worked_example_is_a_recipe_with_the_values_that_it_states():
    jsonschema.validate(write_example(), json.loads((DOCS / "recipe.schema.json").read_text()))
    *_, expected = example_tables()
    sst = xr.open_dataset("mine.recipe").sst
    for time, lat, values in zip(*expected.values(), strict=True):
        np.testing.assert_array_equal(sst.sel(time=time, lat=int(lat)), np.array(values.split(","), float))
    assert [sst[0, 0, 1], sst[1, 1, 0]] == [25.5, 21.0]
    assert chunkbook.load("mine.recipe").verify(deep=True) == {}


def test_a_size_and_a_checksum_are_enough_to_notice_a_change():
    write_example(record_sources=True)
    assert chunkbook.load("mine.recipe").verify(deep=True) == {}
    Path("day1.nc").write_bytes(Path("day1.nc").read_bytes()[::-1])
    with pytest.raises(chunkbook.SourceChanged, match=r"day1\.nc"):
        xr.load_dataset("mine.recipe")


@pytest.mark.parametrize(
    "change",
    [
        lambda variable: variable["time"].update(units="days since 2020-01-01"),
        lambda variable: variable["time"].update(units="hours since 2020-01-01 00:30"),
        lambda variable: variable["layouts"][0].pop("time_units"),
    ],
)
def test_times_that_cannot_be_converted_exactly_are_refused(change):
    for n, units in enumerate(["hours since 2020-01-01", "hours since 2020-01-02"]):
        write(f"{n}.nc", day(n).assign(when=day(n).tas.astype("i4").assign_attrs(units=units)))
    path = saved("*.nc")
    xr.open_dataset(path).when.load()
    rewrite_document(path, lambda document: change(document["variables"]["/when"]))
    with pytest.raises(chunkbook.SourceError, match="times cannot be converted"):
        xr.open_dataset(path, decode_times=False).when.load()


def test_every_codec_is_specified():
    first_cells = re.findall(r"^\| (`.*?) \|", (DOCS / "codecs.md").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"`(.*?)`", " ".join(first_cells))) == sorted(DECODERS)


@pytest.mark.parametrize("data", [b"\0" * 6, b"\xff" * 6, b"odd", np.random.default_rng(0).bytes(5000)], ids=len)
def test_fletcher32_as_it_is_described(data):
    running_sums = np.cumsum(np.frombuffer(data + bytes(len(data) % 2), ">u2"), dtype=object)
    low, high = [(total - 1) % 65535 + 1 if total else 0 for total in (running_sums[-1], running_sums.sum())]
    with h5py.File("a.h5", "w") as file:
        variable = file.create_dataset("v", data=np.frombuffer(data, "u1"), chunks=(len(data),), fletcher32=True)
        _, stored = variable.id.read_direct_chunk((0,))
    assert stored == data + (high << 16 | low).to_bytes(4, "little")


def test_predictor_3_as_it_is_described():
    pixels, samples, width = 5, 2, 4
    row = np.random.default_rng(0).random((1, pixels, samples), "f4")
    encoded = np.frombuffer(imagecodecs.floatpred_encode(row, axis=-2).tobytes(), "u1")
    planes = np.cumsum(encoded.reshape(-1, samples), axis=0, dtype="u1").reshape(width, pixels * samples)
    assert planes[::-1].T.tobytes() == row.astype("<f4").tobytes()
