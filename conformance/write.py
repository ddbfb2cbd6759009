"""Write conformance cases: `PYTHONPATH=tests python conformance/write.py [NAME...]`.

The expected values are what netCDF4, h5py and rasterio read from the sources, and never come from chunkbook.
"""

import json
import os
import shutil
import sys
import zipfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import h5py
import hdf5plugin
import numpy as np
import rasterio.merge
import xarray as xr

import chunkbook

from support.expected import as_expected
from support.helpers import day, write
from support.recipe_files import rewrite_document
from support.tiff_files import write_tiff

RECIPE = "case.recipe"
CASES = {}


def case(function):
    """A case writes its sources and its recipe, and returns what a reader must give."""
    CASES[function.__name__.replace("_", "-")] = function
    return function


def small(*steps):
    return day(*steps, lat=np.array([10.0, 20, 30]), lon=np.array([0.0, 5, 10, 15]))


def values_of(dataset, group=""):
    return {"variables": {f"{group}/{name}": as_expected(variable) for name, variable in dataset.variables.items()}}


def read_alone(file, **options):
    decoding = {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True), "decode_timedelta": False}
    return xr.load_dataset(file, engine="netcdf4", **decoding, **options)


def joined(files):
    chunkbook.build(files).save(RECIPE)
    each = [read_alone(file).sortby("lat") for file in files]
    return xr.concat(each, "time", data_vars="minimal", coords="minimal", compat="override", join="exact")


def classic(name, dataset, **options):
    return write(name, dataset, format="NETCDF3_CLASSIC", **options)


def ramp(dtype, shape=(1, 10, 12)):
    return (np.arange(np.prod(shape)).reshape(shape) * 7 % 101).astype(dtype)


def tiff_case(values, **options):
    chunkbook.build(write_tiff("a.tif", values, **options)).save(RECIPE)
    with rasterio.open("a.tif") as tiff:
        read = tiff.read(masked=True).astype("f8").filled(np.nan)
    image = xr.Variable(("band", "y", "x"), read)
    return {"variables": {"/band_data": as_expected(image if len(read) > 1 else image[0])}}


@case
def plain_records():
    """netCDF3: big-endian plain bytes, with the records of two variables interleaved."""
    days = [small(2 * n, 2 * n + 1).assign(count=lambda each: each.tas.astype("i2")) for n in range(2)]
    return values_of(joined([classic(f"{n}.nc", each, unlimited_dims="time") for n, each in enumerate(days)]))


@case
def chunks():
    """Chunks that reach past the edges, with shuffle, deflate and Fletcher-32."""
    encoding = {"tas": {"zlib": True, "shuffle": True, "fletcher32": True, "chunksizes": (1, 2, 3)}}
    return values_of(joined([write("a.nc", small(0, 1), encoding=encoding)]))


@case
def unwritten_and_masked_chunks():
    """Storage and chunks that were never written, and a chunk for which a codec was skipped."""
    with h5py.File("a.h5", "w") as file:
        sparse = file.create_dataset("sparse", (4, 4), "<i2", chunks=(2, 2), compression="gzip", fillvalue=7)
        sparse[:2, :2] = [[1, 2], [3, 4]]
        sparse.id.write_direct_chunk((2, 2), np.array([5, 6, 8, 9], "<i2").tobytes(), filter_mask=1)
        file.create_dataset("empty", (4, 4), "<f4", fillvalue=2.5)
    return hdf5_case()


def hdf5_case():
    recipe = chunkbook.build("a.h5")
    recipe.save(RECIPE)
    dims = {name: variable.dims for name, variable in recipe.to_xarray().variables.items()}
    with h5py.File("a.h5") as file:
        return values_of(xr.Dataset({name: (dims[name], file[name][()]) for name in file}))


@case
def zstd_and_blosc():
    """Zstandard, and Blosc with each of its compressors and shuffles."""
    filters = {
        "zstd": hdf5plugin.Zstd(),
        "blosclz": hdf5plugin.Blosc("blosclz", shuffle=hdf5plugin.Blosc.SHUFFLE),
        "blosc_lz4": hdf5plugin.Blosc("lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
        "blosc_zlib": hdf5plugin.Blosc("zlib", shuffle=hdf5plugin.Blosc.NOSHUFFLE),
        "blosc_zstd": hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.SHUFFLE),
    }
    with h5py.File("a.h5", "w") as file:
        for name, options in filters.items():
            file.create_dataset(name, data=ramp("<i4", (16, 16)) % 8, chunks=(16, 16), **options)
    return hdf5_case()


@case
def number_types():
    """Every integer and float type, in both byte orders."""
    with h5py.File("a.h5", "w") as file:
        for name in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"):
            limits = np.iinfo(name) if name[0] in "iu" else np.iinfo("i2")
            values = [[max(limits.min, 1 - 2**53), 1], [100, min(limits.max, 2**53 - 1)]]
            file[f"little_{name}"] = np.array(values, f"<{name}")
            file[f"big_{name}"] = np.array(values, f">{name}")
    return hdf5_case()


@case
def one_packing():
    """Bytes with _Unsigned, a fill value and a scale, which are left to CF decoding."""
    stored = small(0).tas.copy(data=np.array([[[-1, -2, -128, 127]] * 3], "i1"))
    attrs = {"_Unsigned": "true", "_FillValue": np.int8(-1), "scale_factor": 0.5, "add_offset": 10.0}
    return values_of(joined([classic("a.nc", small(0).assign(tas=stored.assign_attrs(attrs)))]))


@case
def mixed_packing():
    """Files that differ in type, scale, fill value and the direction of an axis, so that the reader unpacks."""
    days = [small(n).where(small(n).lon != 5 * n) for n in range(3)]
    packings = [
        {"dtype": "i2", "scale_factor": 0.05, "_FillValue": -9},
        {"dtype": "i4", "scale_factor": np.float32(0.01), "add_offset": np.float32(100), "missing_value": 0},
        {"_FillValue": 1e20},
    ]
    days[1] = days[1].isel(lat=slice(None, None, -1))
    return values_of(joined([classic(f"{n}.nc", days[n], encoding={"tas": packings[n]}) for n in range(3)]))


def calendar_case(calendar, epochs):
    files = []
    for n, units in enumerate(epochs):
        clock = {"units": units, "calendar": calendar}
        dataset = small(0, 1).assign_coords(time=("time", [0.5, 1.5], {**clock, "bounds": "time_bnds"}))
        dataset["time_bnds"] = (("time", "nv"), [[0.0, 1], [1, 2]])
        dataset["observed"] = (dataset.tas.dims, 40.25 * ramp("f8", dataset.tas.shape), clock)
        files.append(classic(f"{n}.nc", dataset.drop_vars("tas")))
    return values_of(joined(files))


@case
def calendar_standard():
    """Times from two epochs, on both sides of the change of calendar in 1582, and bounds without units."""
    return calendar_case("standard", ["days since 1582-10-04", "hours since 2000-02-28 23:00:00"])


@case
def calendar_proleptic_gregorian():
    """Times from two epochs, around a century that has no leap day."""
    return calendar_case("proleptic_gregorian", ["days since 1500-02-28", "minutes since 1900-02-28 23:59 -02:00"])


@case
def calendar_julian():
    """Times from two epochs, with 29 February 1900."""
    return calendar_case("julian", ["days since 0001-01-01", "days since 1900-02-28"])


@case
def calendar_noleap():
    """Times from two epochs, without 29 February 2000."""
    return calendar_case("noleap", ["days since 1850-01-01", "days since 2000-02-28"])


@case
def calendar_all_leap():
    """Times from two epochs, with 29 February 2001."""
    return calendar_case("all_leap", ["days since 1850-01-01", "days since 2001-02-28"])


@case
def calendar_360_day():
    """Times from two epochs, with 30 February."""
    return calendar_case("360_day", ["days since 1850-01-01", "days since 2001-02-29"])


@case
def text():
    """Strings, characters, booleans and a scalar."""
    extras = {"name": ("time", np.array(["Zürich", ""], object)), "code": ("time", [b"ab", b"c"]), "height": 2.0}
    return values_of(joined([write("a.nc", small(0, 1).assign(extras).assign(is_warm=small(0, 1).tas > 100))]))


@case
def gaps():
    """Integers without a fill value, which the second file lacks."""
    first = small(0).assign(count=small(0).tas.astype("i2"))
    files = [classic("0.nc", first), classic("1.nc", small(1))]
    chunkbook.build(files).save(RECIPE)
    return values_of(xr.concat(map(read_alone, files), "time"))


@case
def selection():
    """Pieces with steps, with their axes transposed, and with an axis that was selected away."""
    file = write("a.nc", small(0, 1, 2), encoding={"tas": {"zlib": True, "chunksizes": (2, 2, 3)}})
    picks = {"time": [2, 0], "lat": 1, "lon": slice(None, None, -2)}
    chunkbook.build(file).isel(picks).transpose().save(RECIPE)
    return values_of(read_alone(file).isel(picks).transpose())


@case
def groups():
    """A variable in a group."""
    chunkbook.build(write("a.nc", small(0), group="science/day")).save(RECIPE)
    return values_of(read_alone("a.nc", group="science/day"), "/science/day")


@case
def zip64():
    """A recipe whose zip file uses the zip64 extensions."""
    expected = values_of(joined([classic("a.nc", small(0))]))
    with patch.object(zipfile, "ZIP64_LIMIT", 8):
        rewrite_document(RECIPE, lambda document: None)
    return expected


@case
def tiff_lzw():
    """Big-endian LZW strips with predictor 2. The last strip is short, and the bands are interleaved."""
    options = {"compress": "lzw", "predictor": 2, "blockysize": 4, "interleave": "pixel", "endianness": "big"}
    return tiff_case(ramp("i2", (2, 10, 12)) * -300, nodata=0, **options)


@case
def tiff_floats():
    """Deflated tiles with predictor 3."""
    return tiff_case(ramp("f4") / 8, compress="deflate", predictor=3, tiled=True, blockxsize=16, blockysize=16)


@case
def overlapping_pieces():
    """Version 2: scenes that overlap, and that mark missing values in different ways."""
    files = []
    for n, nodata in enumerate([-9, 0]):
        values = ramp("i2", (1, 5, 6)) + 200 * n + 1
        values[:, n::2, ::2] = nodata
        files.append(write_tiff(f"{n}.tif", values, row=2 * n, column=3 * n, nodata=nodata))
    chunkbook.build(files, overlap="first-valid").save(RECIPE)
    merged, _ = rasterio.merge.merge(files, nodata=np.nan, dtype="f4")
    return {"core": False, "variables": {"/band_data": as_expected(xr.Variable(("y", "x"), merged[0]))}}


def refused(naming):
    return {"refused": {"variable": "/tas", "naming": naming}}


@case
def changed_source():
    """A source has other values than were indexed, and the same size."""
    joined([classic("a.nc", small(0))])
    classic("a.nc", small(1))
    return refused("a.nc")


@case
def missing_source():
    """A source is not there."""
    joined([classic("a.nc", small(0))])
    os.remove("a.nc")
    return refused("a.nc")


@case
def unknown_codec():
    """A layout has a codec that no reader knows."""
    joined([write("a.nc", small(0), encoding={"tas": {"zlib": True}})])
    rewrite_document(
        RECIPE, lambda document: document["variables"]["/tas"]["layouts"][0]["codecs"][0].update(name="x9")
    )
    return refused("x9")


@case
def unknown_feature():
    """Version 2 requires a feature that no reader knows."""
    joined([classic("a.nc", small(0))])
    rewrite_document(RECIPE, lambda document: document.update(version=2, requires=["time-travel"]))
    return refused("time-travel")


@case
def unknown_version():
    """The format's version is one that no reader knows."""
    joined([classic("a.nc", small(0))])
    rewrite_document(RECIPE, lambda document: document.update(version=999))
    return refused("999")


def write_case(name):
    folder = Path(__file__).with_name("cases") / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with chdir(folder):
        expected = {"about": CASES[name].__doc__, "core": True} | CASES[name]()
        Path("expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", encoding="utf-8")


for case_name in sys.argv[1:] or CASES:
    write_case(case_name)
