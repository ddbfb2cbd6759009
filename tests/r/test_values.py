"""R reads what Python does, and Python reads what R writes."""

import os
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import xarray as xr

import chunkbook

from support import grib_files
from support.cases import CASES
from support.helpers import day, saved, write
from support.r_package import in_r, write_expected
from support.readers import needs_r_package
from support.tiff_files import image, write_tiff

pytestmark = needs_r_package
CORPUS = os.environ.get("CHUNKBOOK_CORPUS")
EXPECT_ALL = "for (folder in folders) expect_case(folder)"


def test_awkward_collections(tmp_path):
    folders = []
    for name, write_case in CASES.items():
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        folder = tmp_path / name
        folder.mkdir()
        if not isinstance(write_case(folder, rng), list):
            write_expected(folder, chunkbook.build(f"{folder}/*"), rng)
            folders.append(folder)
    in_r(EXPECT_ALL, folders=folders)


@pytest.mark.skipif(not CORPUS, reason="CHUNKBOOK_CORPUS is not set")
def test_real_series(tmp_path):
    names = ["oisst", "cmip5_hadgem2es_tas", "cmip6_mpi_siconc", "landsat8_ard", "lcmap_cog", "nemo_monthly"]
    for name in names:
        (tmp_path / name).mkdir()
        recipe = chunkbook.build(Path(CORPUS, "series", name), overlap="last")
        write_expected(tmp_path / name, recipe, np.random.default_rng(0))
    in_r(EXPECT_ALL, folders=names)


def test_chunks_that_take_several_blocks_and_long_codes(tmp_path):
    rng = np.random.default_rng(0)
    values = np.cumsum(rng.integers(-2, 3, (300, 1001)), axis=1) * (rng.random((300, 1)) < 0.7)
    with h5py.File("a.h5", "w") as file:
        for compressor in ("blosclz", "lz4", "lz4hc", "zlib", "zstd"):
            for shuffle, dtype in enumerate(["i2", "f8", "i4"]):
                options = hdf5plugin.Blosc(compressor, shuffle=shuffle)
                file.create_dataset(f"{compressor}_{dtype}", data=values, dtype=dtype, chunks=(296, 1000), **options)
        file.create_dataset("checked", data=values, chunks=values.shape, fletcher32=True, **hdf5plugin.Zstd())
    recipes = {"hdf5": chunkbook.build("a.h5")}
    for dtype, predictor in [("u1", 1), ("i4", 2), ("f8", 3)]:
        tiff = write_tiff(
            f"{dtype}.tif", image(dtype, 3, (300, 301)), compress="lzw", predictor=predictor, blockysize=256
        )
        recipes[dtype] = chunkbook.build(tiff)
    for name, recipe in recipes.items():
        (tmp_path / name).mkdir()
        write_expected(tmp_path / name, recipe, rng)
    values.astype("<f8").tofile("values.bin")
    in_r(
        f"""{EXPECT_ALL}
        x <- cb_open("hdf5/case.recipe")
        for (name in names(x)) expect_identical(as.vector(cb_read(x, name)), readBin("values.bin", 0, 1e6))""",
        folders=list(recipes),
    )


def test_what_r_cannot_read_is_refused_with_a_way_out_that_works():
    for step in range(5):
        write(f"2020010{step + 1}.nc", day(step))
    lazy = chunkbook.build("{time:%Y%m%d}.nc", range="time=2020-01-01/2020-01-05/1D", lazy=True)
    lazy.save("lazy.recipe")
    chunkbook.build(grib_files.grib("a.grib", grib_files.message(2))).save("grib.recipe")
    in_r(
        """
        second_day <- cb_isel(cb_open("lazy.recipe"), time = 2)
        expect_error(cb_read(second_day), "20200102.nc.*cb_update", class = "chunkbook_unsupported")
        expect_equal(as.vector(cb_read(cb_update("lazy.recipe"))), tas, tolerance = 1e-6)
        expect_error(cb_read(cb_open("grib.recipe")), "codec 'grib'.*cb_convert", class = "chunkbook_unsupported")
        cb_convert("grib.recipe", "grib.zarr")
        expect_equal(as.vector(cb_read(cb_build("grib.zarr"))), field)
        """,
        tas=day(*range(5)).tas.values.ravel().tolist(),
        field=xr.load_dataset("a.grib", engine="cfgrib", indexpath="").to_dataarray().values.ravel().tolist(),
    )


def test_released_recipes_open():
    fixtures = Path(__file__).parents[1] / "recipes"
    cases = [("1/mixed", "tas"), ("1/edited", "t"), ("1/imported", "tas"), ("1/tiff", "band_data")]
    in_r(
        """
        for (n in seq_along(recipes)) {
          expect_equal(as.vector(cb_read(cb_open(recipes[n]), names[n])), values[[n]], tolerance = 1e-6)
        }
        """,
        recipes=[fixtures / f"{case}.recipe" for case, _ in cases],
        names=[name for _, name in cases],
        values=[np.load(fixtures / f"{case}.npz")[name].ravel().tolist() for case, name in cases],
    )


def test_python_reads_a_recipe_that_r_wrote_from_the_ranges_of_hdf5():
    """Each file's last chunk reaches past its end, and one chunk was never written."""
    values = np.arange(6 * 5 * 4, dtype=">f4").reshape(6, 5, 4)
    refs = []
    for first in (0, 3):
        with h5py.File(f"{first} é.h5", "w") as file:
            array = file.create_dataset("v", (3, 5, 4), ">f4", chunks=(2, 3, 4), shuffle=True, compression="gzip")
            array[:, : 5 - 2 * bool(first)] = values[first : first + 3, : 5 - 2 * bool(first)]
            for chunk in map(array.id.get_chunk_info, range(array.id.get_num_chunks())):
                place = {"time": first + chunk.chunk_offset[0] + 1, "y": chunk.chunk_offset[1] + 1}
                refs.append({"location": file.filename, "offset": chunk.byte_offset, "length": chunk.size, **place})
    in_r(
        """
        written <- cb_from_refs(
          refs, "r.recipe",
          coords = list(x = c("a", "b", "ç", "d"), y = 1:5, time = as.POSIXct("2020-01-01", "UTC") + 1e5 * 0:5),
          variables = list(
            v = list(dims = c("x", "y", "time"), chunks = c(4, 3, 2), type = ">f4", codecs = c("shuffle", "deflate"))
          ),
          attrs = list(v = list(units = "K", "_FillValue" = 1e20, flags = 1:2), .global = list(title = "<R>"))
        )
        expect_equal(cb_read(cb_sel(written, x = "ç", y = 1), drop = TRUE), 20 * 0:5 + 2)
        """,
        refs=refs,
    )
    values[3:, 3:] = np.nan
    times = np.datetime64("2020-01-01", "ns") + np.arange(6) * np.timedelta64(100_000, "s")
    coords = {"x": list("abçd"), "y": np.arange(1, 6), "time": times}
    expected = xr.Dataset(
        {"v": (("time", "y", "x"), values, {"units": "K", "flags": [1, 2]})}, coords, {"title": "<R>"}
    )
    xr.testing.assert_identical(xr.open_dataset("r.recipe", chunks={}).load(), expected)
    assert chunkbook.load("r.recipe").verify(deep=True) == {}
    assert saved("r.recipe").exists()
