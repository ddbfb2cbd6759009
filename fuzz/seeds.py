"""Small valid inputs, written by the reference libraries: `python fuzz/seeds.py FOLDER TARGET...`.

Each case is a folder TARGET/N. Its input is named `input.*`, and what that refers to lies beside it.
"""

import json
import os
import sys
import tarfile
import time
import warnings
import zipfile
import zlib
from base64 import b64encode
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import hdf5plugin  # isort: skip (before netCDF4, whose own filter plugins do not work in h5py)
import h5py
import icechunk
import netCDF4
import numpy as np
import rasterio
import tifffile
import xarray as xr
import zarr
from astropy.io import fits

import chunkbook

from support import envi_files, grib_files, hdf4_files
from support.dmrpp_files import describe, sidecar
from support.helpers import day, write

VALUES = np.arange(48, dtype="i2").reshape(6, 8)
CHUNKED = {"tas": {"zlib": True, "chunksizes": (1, 3, 4), "dtype": "i2", "scale_factor": 0.1, "_FillValue": -9}}
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
LAMBERT = {
    "gridDefinitionTemplateNumber": 30, "shapeOfTheEarth": 6, "Ni": 4, "Nj": 3, "numberOfDataPoints": 12,
    "latitudeOfFirstGridPointInDegrees": 40, "longitudeOfFirstGridPointInDegrees": 250, "LoVInDegrees": 265,
    "LaDInDegrees": 35, "Latin1InDegrees": 30, "Latin2InDegrees": 50, "DxInMetres": 50000, "DyInMetres": 40000,
}  # fmt: skip
HDF4_RUN_LENGTH = 1
HDF4_DEFLATE = 4
FIXED_TIME = 1_600_000_000
"""Stands in for the present wherever it can, so that the seeds are the same every time."""

# Each writer yields once it has written a case into the working folder.


def netcdf3():
    for name in ("NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA"):
        dataset = day(0, 1).assign(label=("time", [b"ab", b"c"])).assign_attrs(title="t", numbers=[1.5, 2])
        packing = {"tas": {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -9}}
        yield write("input.nc", dataset, format=name, unlimited_dims=["time"], encoding=packing)


def hdf5():
    yield write("input.nc", day(0, 1), encoding=CHUNKED, unlimited_dims=["time"])
    with netCDF4.Dataset("input.nc", "w") as nc:
        nc.createDimension("x", None)
        nc.setncatts({f"a{n}": n for n in range(10)})
        nc.createVariable("x", str, "x")[:] = np.array(["a", "bc"], object)
        nc.createGroup("g").createVariable("e", nc.createEnumType("u1", "kind", {"a": 0, "b": 1}), "x")[0] = 1
    yield
    filters = [
        {"compression": "gzip", "shuffle": True, "fletcher32": True}, {"compression": "lzf"}, {"compression": "szip"},
        hdf5plugin.Blosc(), hdf5plugin.LZ4(), hdf5plugin.Bitshuffle(), hdf5plugin.Zstd(), hdf5plugin.BZip2(),
    ]  # fmt: skip
    for options in filters:
        with h5py.File("input.h5", "w", libver="latest") as file:
            file.create_dataset("v", data=np.arange(256, dtype="i4") // 9, chunks=(128,), **options)
        yield
    for version in ("earliest", "latest"):
        with h5py.File("input.h5", "w", libver=version) as file:
            for n, limits in enumerate([(6, 8), (None, 8), (None, None)]):
                file.create_dataset(f"v{n}", data=VALUES, chunks=(2, 2), maxshape=limits, fillvalue=3)
        yield
        with h5py.File("input.h5", "w", libver=version) as file:
            file["g/table"] = np.zeros(2, [("a", ">i2"), ("b", "f4", (2,)), ("c", "S3")])
            file["g/table"].attrs.update(text=["a", "b"], pair=np.zeros((), "i1,f4"))
            file.create_dataset("text", data=["a", "bc"], chunks=(1,), dtype=h5py.string_dtype())
            file["scalar"] = 1j
            file["type"] = np.dtype("f4")
            file.create_dataset("unwritten", (3,), file["type"])
            file["soft"] = h5py.SoftLink("/g/table")
            file["g/up"] = file["/"]
        yield
    with h5py.File("input.h5", "w", libver="latest") as file:
        file["v"] = VALUES
        file["v"].attrs.update({f"a{n}": "x" * 100 for n in range(12)} | {"huge": np.zeros(600)})
        file.update({f"link{n}": h5py.SoftLink("/none") for n in range(9)})
    yield


def hdf4():
    ways = [
        None,
        lambda dataset: dataset.setcompress(HDF4_DEFLATE, 4),
        lambda dataset: dataset.setcompress(HDF4_RUN_LENGTH),
        lambda dataset: hdf4_files.set_chunks(dataset, (3, 4)),
        lambda dataset: hdf4_files.set_chunks(dataset, (3, 4), HDF4_DEFLATE, 4),
    ]
    for prepare in ways:
        with hdf4_files.writing("input.hdf", title="t") as file:
            hdf4_files.add(file, "v", VALUES, ["y", "x"], prepare, prepare is None, scale_factor=0.5, units="K")
        yield
    corners = "UpperLeftPointMtrs=(0,1000) LowerRightMtrs=(1000,0) Projection=GCTP_SNSOID SphereCode=-1"
    yield hdf4_files.write_grids("input.hdf", {"g": ((3, 4), f"{corners} ProjParams=(6371007.181{',0' * 12})")})


def grib():
    message = grib_files.message
    for edition in (1, 2):
        yield grib_files.grib("input.grib", message(edition), message(edition, level=850))
        yield grib_files.grib("input.grib", message(edition, values=[9999, *range(11)], bitmapPresent=1))
    for packing in ("complex_spatial_differencing", "jpeg", "ccsds", "ieee"):
        yield grib_files.grib("input.grib", message(packingType=f"grid_{packing}"))
    yield grib_files.grib("input.grib", grib_files.accumulated(0, 6), grib_files.member(1))
    yield grib_files.grib("input.grib", message(grid=LAMBERT))


def tiff():
    for options in (
        {}, {"compress": "lzw", "predictor": 2}, {"compress": "deflate", "bigtiff": "yes", "interleave": "band"},
        {"compress": "zstd", "tiled": True, "blockxsize": 16, "blockysize": 16}, {"compress": "lerc"},
        {"compress": "jpeg"}, {"compress": "packbits", "nbits": 6},
    ):  # fmt: skip
        with rasterio.open("input.tif", "w", "GTiff", 8, 6, 2, dtype="uint8", nodata=3, **PLACE, **options) as image:
            image.write(np.stack([VALUES, VALUES]).astype("u1"))
            image.scales = 2, 3
        yield
    yield tifffile.imwrite("input.tif", VALUES.astype(">f4"), compression="zlib", predictor=3, rowsperstrip=4)


def fits_files():
    columns = [fits.Column("a", "2J", array=VALUES[:, :2]), fits.Column("b", "3A", array=list("abcdef"))]
    yield fits.PrimaryHDU(VALUES.astype("u2")).writeto("input.fits")
    yield fits.BinTableHDU.from_columns(columns).writeto("input.fits")
    for kind, dtype in (("RICE_1", "i2"), ("GZIP_2", "f4"), ("HCOMPRESS_1", "i4"), ("PLIO_1", "i2")):
        yield fits.CompImageHDU(VALUES.astype(dtype), compression_type=kind, dither_seed=1).writeto("input.fits")


def envi():
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.5, 0, 5, 0, -0.5, 50)}
    with rasterio.open("input.img", "w", "ENVI", 8, 6, 2, dtype="int16", **place) as image:
        image.write(np.stack([VALUES, VALUES]))
    yield
    bands = "band names = {a, b, c}\nwavelength = {450, 550.5, 650}\nwavelength units = Nanometers\nfwhm = {9, 9, 8}"
    gains = "data ignore value = 7\ndata gain values = {1, 2, 0.5}\ndata offset values = {0, 1, 2}\nbbl = {1, 0, 1}"
    scene = "reflectance scale factor = 10000\nacquisition time = 2020-01-02T03:04:05Z\nmajor frame offsets = {0, 0}"
    classes = "file type = ENVI Classification\nclasses = 2\nclass names = {a, b}\nclass lookup = {0, 0, 0, 9, 9, 9}"
    yield envi_files.write("input.img", f"{envi_files.UTM}\n{bands}\n{gains}", interleave="bip")
    yield envi_files.write("input.img", bands, ">f4", "bil")
    yield envi_files.write("input.img", gains, "<i2", "bsq")
    yield envi_files.write("input.img", scene, "<u2", "bip")
    yield envi_files.write("input.img", classes, "<u1", "bsq")


def dmrpp():
    yield os.rename(describe(write("data.nc", day(0, 1), encoding=CHUNKED), href="data.nc"), "input.dmrpp")
    Path("data.h5").write_bytes(b"ab\0cde" + bytes(16))
    numbers = VALUES[0, :3].tobytes()
    plain = b64encode(numbers).decode()
    deflated = b64encode(zlib.compress(numbers)).decode()
    body = f"""
        <Enumeration name="e" basetype="UInt8"><EnumConst name="a" value="97"/></Enumeration>
        <Int16 name="compact"><Dim size="3"/><dmrpp:compact>{plain}</dmrpp:compact></Int16>
        <Int16 name="computed"><Dim size="3"/><dmrpp:missingdata>{deflated}</dmrpp:missingdata></Int16>
        <String name="free"><Dim size="3"/><dmrpp:vlsa><v c="2">x</v><v>y</v></dmrpp:vlsa></String>
        <String name="fixed"><Dim size="2"/><dmrpp:chunks><dmrpp:chunk offset="0" nBytes="6"/></dmrpp:chunks>
            <dmrpp:FixedLengthStringArray string_length="3" pad="null_pad"/></String>
        <Group name="g"><Enum name="kind" enum="/e"><dmrpp:chunk offset="0" nBytes="1"/></Enum></Group>
        <Structure name="record"><Float64 name="a"/><Int16 name="b"><Dim size="2"/></Int16><Dim size="1"/>
            <dmrpp:chunks structOffset="8 16"><dmrpp:chunk offset="6" nBytes="16"/></dmrpp:chunks></Structure>"""
    yield sidecar(body, href="data.h5", path="input.dmrpp")


def archive():
    write("data.nc", day(0), format="NETCDF3_CLASSIC")
    with zipfile.ZipFile("input.zip", "w") as packed:
        packed.writestr(zipfile.ZipInfo("a/b.nc"), Path("data.nc").read_bytes())
    yield
    for style in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        _write_data("data.nc", day(0), format="NETCDF3_CLASSIC")
        with tarfile.open("input.tar", "w", format=style) as packed:
            packed.add("data.nc", "a" * 100 + "/b.nc")
        yield


def _write_data(path, dataset, **options):
    write(path, dataset, **options)
    os.utime(path, (FIXED_TIME, FIXED_TIME))
    return path


def _built():
    """Return the recipe of two files, with a chunked variable, a contiguous one, text and a varying attribute."""
    files = []
    for n in range(2):
        dataset = day(n).assign(plain=("time", [n]), name=((), "text")).assign_attrs(number=n)
        files.append(_write_data(f"data{n}.nc", dataset, encoding=CHUNKED))
    return chunkbook.build(files)


def _built_small():
    """Return a recipe with only one variable and its time, which is far quicker to import."""
    days = [day(n).drop_vars(["lat", "lon"]) for n in range(2)]
    return chunkbook.build([_write_data(f"data{n}.nc", days[n], encoding=CHUNKED) for n in range(2)])


def recipe():
    yield _built().save("input.recipe")
    files = []
    for n in range(2):  # each has a packing and an epoch of its own
        dataset = day(0)
        dataset.time.attrs["units"] = f"days since 2020-01-0{n + 1}"
        packing = {"tas": CHUNKED["tas"] | {"scale_factor": n + 1.0}}
        files.append(_write_data(f"data{n}.nc", dataset, encoding=packing))
    yield chunkbook.build(files).isel(lat=slice(None, None, -2), time=1).save("input.recipe")


def kerchunk():
    yield _built_small().export("input.json")
    yield _built_small().export("input.parquet")
    VALUES.tofile("data.bin")
    array = {"zarr_format": 2, "shape": [6, 8], "chunks": [2, 8], "dtype": "<i2", "order": "C", "fill_value": 0}
    generated = {
        "key": "v/{{i}}.0",
        "url": "{{u}}",
        "offset": "{{i * 32}}",
        "length": "32",
        "dimensions": {"i": {"stop": 3}},
    }
    refs = {".zgroup": {"zarr_format": 2}, "v/.zarray": array | {"compressor": None, "filters": None}}
    document = {"version": 1, "templates": {"u": "data.bin"}, "gen": [generated], "refs": refs}
    yield Path("input.json").write_text(json.dumps(document))


def zarr_stores():
    dataset = day(0, 1).drop_vars(["lat", "lon"]).assign(label=("time", np.array(["a", "bc"], object)))
    yield dataset.to_zarr("input.zarr", zarr_format=2, consolidated=False)
    yield dataset.to_zarr(
        "input.zarr", consolidated=False, encoding={"tas": {"chunks": (1, 5, 3), "shards": (2, 5, 6)}}
    )


def icechunk_repositories():
    session = icechunk.Repository.create(icechunk.local_filesystem_storage("input.icechunk")).writable_session("main")
    zarr.create_array(session.store, name="v", data=VALUES, chunks=(3, 8), dimension_names=["y", "x"])
    yield session.commit("first")
    yield _built_small().export("input.icechunk")


def vrt():
    yield _built().export("input.vrt")
    cube = xr.Dataset({"c": (("t", "y", "x"), VALUES.reshape(2, 3, 8))})
    source = '<SourceFilename relativeToVRT="1">data.nc</SourceFilename><SourceArray>/c</SourceArray>'
    for contents in (
        f"<Source>{source}<SourceTranspose>2,1,0</SourceTranspose><SourceView>[5::-1,0:3,1]</SourceView></Source>",
        f"""<Source>{source}<SourceView>[1]</SourceView><SourceSlab offset="0,1" count="2,2" step="2,3"/>
            <DestSlab offset="1,0"/></Source><InlineValues offset="4,1" count="1,2">8 9</InlineValues>""",
    ):
        _write_data("data.nc", cube, format="NETCDF3_CLASSIC")
        document = f"""<VRTDataset><Group name="/">
            <Dimension name="y" size="6" indexingVariable="y"/><Dimension name="x" size="3"/>
            <Array name="y"><DataType>Float64</DataType><DimensionRef ref="y"/>
                <RegularlySpacedValues start="5" increment="0.5"/></Array>
            <Array name="v"><DataType>Int32</DataType><DimensionRef ref="y"/><DimensionRef ref="x"/>
                <NoDataValue>-1</NoDataValue><Scale>2</Scale><Offset>1</Offset><Unit>K</Unit>{contents}
                <Attribute name="a"><DataType>Int16</DataType><Value>1</Value><Value>2</Value></Attribute></Array>
            </Group></VRTDataset>"""
        yield Path("input.vrt").write_text(document)


WRITERS = {
    "netcdf3": netcdf3, "hdf5": hdf5, "hdf4": hdf4, "grib": grib, "tiff": tiff, "fits": fits_files, "envi": envi,
    "dmrpp": dmrpp, "archive": archive, "recipe": recipe, "kerchunk": kerchunk, "zarr": zarr_stores,
    "icechunk": icechunk_repositories, "vrt": vrt,
}  # fmt: skip


def write_cases(root, target):
    cases = WRITERS[target]()
    for number in count():
        folder = root / target / f"{number:02}"
        folder.mkdir(parents=True)
        os.chdir(folder)
        try:
            next(cases)
        except StopIteration:
            os.chdir(root)
            folder.rmdir()
            return


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    time.time = lambda: FIXED_TIME  # gzip stamps each tile of a FITS file
    icechunk.set_logs_filter("error")
    for target in sys.argv[2:]:
        write_cases(Path(sys.argv[1]), target)
