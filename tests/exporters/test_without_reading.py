"""Exports that leave the sources alone: a VRT of a lazy recipe, and any export without its check."""

import os
from pathlib import Path

import icechunk
import numpy as np
import pytest
import rasterio
import xarray as xr

import chunkbook

from support import readers
from support.exported import TARGETS, assert_gdal_equals, in_gdal, in_xarray
from support.helpers import cli, day, write
from support.tiff_files import image, write_tiff

pytestmark = pytest.mark.filterwarnings("ignore:.*went unread")
PACKED = {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -999, "zlib": True}
TEMPLATE = "d{time:%Y%m%d}.nc"
DAYS = {"time": "2020-01-01/2020-01-06/1D"}


def days(change=lambda dataset, n: dataset, encoding=lambda n: PACKED):
    return [write(f"d2020010{n + 1}.nc", change(day(n), n), encoding={"tas": encoding(n)}) for n in range(6)]


def assert_as_if_indexed(lazy, indexed, **options):
    """The VRT must be the very one that indexing gives, which the other tests read through GDAL and R."""
    report = lazy.export("lazy.vrt", overwrite=True, **options)
    indexed.export("indexed.vrt", overwrite=True, **options)
    assert Path("lazy.vrt").read_text() == Path("indexed.vrt").read_text().replace("indexed.vrt", "lazy.vrt")
    return "\n".join(report["notes"] + report["warnings"])


@pytest.mark.parametrize("bands", [None, "tas"])
def test_a_lazy_vrt_asks_only_for_the_anchors(serve, tmp_path, bands):
    files = days()
    server = serve(tmp_path)
    indexed = chunkbook.build(f"{server.url}/{TEMPLATE}", range=DAYS)
    chunkbook.build(f"{server.url}/{TEMPLATE}", range=DAYS, lazy=True).save("lazy.recipe")
    server.forget()
    lazy = chunkbook.load("lazy.recipe")
    lazy.export("a.vrt", bands=bands)
    assert set(server.tries) == {files[0], files[-1]}
    assert "4 of 6 files went unread: it is only assumed" in assert_as_if_indexed(lazy, indexed, bands=bands)


@readers.needs_readers
def test_gdal_reads_months_of_uneven_length_and_their_edits():
    starts = [0, 31, 60, 91, 121, 152]
    for month in range(5):
        dataset = day(*range(starts[month], starts[month + 1])).rename(tas="t2m").transpose("lon", "time", "lat")
        write(f"m20200{month + 1}.nc", dataset.assign(mask=dataset.t2m[:, 0].drop_vars("time") * 0))
    options = {"rename": {"t2m": "tas"}, "wrap": {"lon": 25}}
    lazy = chunkbook.build("m*.nc", lazy=True, **options)
    indexed = chunkbook.build("m*.nc", **options)
    picks = [{}, {"time": [100, 59, 60, 61], "lat": slice(None, None, -2)}, {"time": 90}, {"time": slice(95, 50, -1)}]
    for n, picked in enumerate(picks):
        assert "went unread" in lazy.isel(picked).rename(tas="t").export(f"{n}.vrt")["warnings"][0]
    for picked, seen in zip(picks, in_gdal(*[f"{n}.vrt" for n in range(4)]), strict=True):
        assert_gdal_equals(seen, indexed.isel(picked).rename(tas="t"))


@pytest.mark.filterwarnings("ignore:GDAL reads windows")
def test_lazy_tiffs_and_converted_units():
    for n in range(5):
        write_tiff(f"t2020010{n + 1}.tif", image(bands=2, seed=n), nodata=7, compress="lzw")
    lazy = chunkbook.build("t*.tif", lazy=True)
    for bands in (None, "band_data"):
        assert "went unread" in assert_as_if_indexed(lazy, chunkbook.build("t*.tif"), bands=bands)
    with rasterio.open("lazy.vrt") as raster:
        np.testing.assert_array_equal(raster.read([5, 6]), image(bands=2, seed=2))
    note = assert_as_if_indexed(lazy, chunkbook.build("t*.tif"), reencode=True)
    assert "were indexed, since GDAL needs their byte offsets" in note

    files = days()
    recipes = [chunkbook.build(files, units={"tas": "degC"}, lazy=is_lazy) for is_lazy in (True, False)]
    assert "went unread" in assert_as_if_indexed(*recipes, bands="tas")


@pytest.mark.parametrize(
    "differences",
    [
        {"encoding": lambda n: {**PACKED, "scale_factor": 0.1 * (n + 1)}},
        {"change": lambda dataset, n: dataset.isel(lat=slice(None, None, -1)) if n > 3 else dataset},
    ],
    ids=["packing", "direction"],
)
def test_anchors_that_differ_say_nothing_of_the_other_files(differences):
    files = days(**differences)
    note = assert_as_if_indexed(chunkbook.build(files, lazy=True), chunkbook.build(files), bands="tas")
    assert "were indexed, since those that were read differ" in note


def test_what_gdal_would_misread_is_still_refused():
    lazy = chunkbook.build(days(lambda dataset, n: dataset.assign(label=dataset.tas.astype("S1"))), lazy=True)
    with pytest.raises(chunkbook.ExportError, match=r"(?s)cannot refer to 'label'.*d20200101\.nc"):
        lazy.export("a.vrt")
    assert not os.path.exists("a.vrt")


@readers.needs_readers
def test_a_lazy_recipe_that_allows_gaps_asks_which_files_are_there(serve, tmp_path):
    files = days()
    os.remove(files[2])
    lazy = chunkbook.build(TEMPLATE, range=DAYS, lazy=True, on_error="skip")
    lazy.export("a.vrt")
    assert_gdal_equals(in_gdal("a.vrt")[0], lazy)

    server = serve(tmp_path)
    remote = chunkbook.build(f"{server.url}/{TEMPLATE}", range=DAYS, lazy=True, on_error="skip")
    server.forget()
    remote.export("unchecked.vrt", check=False)
    assert len(server.tries) == 2
    remote.export("checked.vrt")
    assert server.tries[files[3]] == 1 and files[2] not in Path("checked.vrt").read_text()


def test_a_gap_needs_a_missing_value():
    os.remove(days(lambda dataset, n: dataset.astype("i2"), encoding=lambda n: {})[2])
    with pytest.raises(chunkbook.SourceNotFound, match=r"d20200103\.nc.*no missing value"):
        chunkbook.build(TEMPLATE, range=DAYS, lazy=True, on_error="skip").export("a.vrt")


def test_no_check_makes_no_request(serve, tmp_path):
    files = days()
    server = serve(tmp_path)
    recipe = chunkbook.build([f"{server.url}/{file}" for file in files])
    recipe.save("a.recipe")
    server.forget()
    recipe.export("checked.json")
    assert len(server.requests) == 6
    server.forget()
    for name in ("a.parquet", "a.json", "a.vrt", "b.stac.json"):
        assert "were not checked" in recipe.export(name, check=False)["notes"][0]
    done = cli("export", "a.recipe", "b.vrt", "--bands", "tas", "--no-check")
    assert "were not checked" in done.stdout + done.stderr
    assert not server.requests
    assert Path("a.json").read_bytes() == Path("checked.json").read_bytes()


def test_icechunk_still_notices_a_change_that_was_not_checked():
    files = days()
    recipe = chunkbook.build(files)
    expected = xr.load_dataset(files[0]).tas
    write(files[2], day(2, salt=5))
    os.utime(files[2], (2e9, 2e9))
    for target in TARGETS:
        with pytest.raises(chunkbook.SourceChanged):
            recipe.export(f"a.{target}")
    tas = in_xarray(recipe.export("a.icechunk", check=False)).tas
    np.testing.assert_array_equal(tas[:1], expected)
    with pytest.raises(icechunk.IcechunkError):
        tas[2].load()


def test_the_command_builds_a_lazy_vrt_and_warns_even_if_quiet():
    days()
    assert "warning: 4 of 6 files went unread" in cli("build", "d*.nc", "--lazy", "--quiet", "-o", "a.vrt").stderr
