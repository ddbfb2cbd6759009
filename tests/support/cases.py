"""Small collections that are awkward to combine, each with its right values or the names that a refusal must give.

Values are worked out from the numbers written, never by reading a file back.
"""

import cftime
import h5py
import netCDF4
import numpy as np
import rasterio

# Odd sizes, so that chunks and netCDF3 records do not divide evenly.
LAT = 40.0 + 0.5 * np.arange(13)
LON = 10.0 + 0.5 * np.arange(15)
DIMS = ("time", "lat", "lon")
EPOCH = "days since 2020-01-01"

CASES = {}


# --- Shared code --------------------------------------------------------------


def case(function):
    CASES[function.__name__] = function
    return function


def combine(variables, **coords):
    """Decoded values with NaN for missing, and times as ISO strings."""
    return {"lat": LAT, "lon": LON, **variables, **coords}


def refuse(*names):
    return list(names)


def iso(offsets, units=EPOCH, calendar="standard"):
    """Turn CF time offsets into ISO strings."""
    dates = cftime.num2date(np.asarray(offsets), units, calendar)
    return np.array([date.isoformat() for date in dates.flat]).reshape(dates.shape)


def field(rng, steps, shape=(LAT.size, LON.size)):
    """Random temperatures that float32 holds exactly."""
    return (250 + rng.integers(0, 4000, (steps, *shape)) / 64).astype("f4")


def counts(rng, steps, shape=(LAT.size, LON.size)):
    """Random 16-bit integers, clear of every fill value used here."""
    return rng.integers(1, 20_000, (steps, *shape)).astype("i2")


def new_netcdf(
    path,
    time,
    *,
    units=EPOCH,
    calendar="standard",
    time_type="f8",
    lat=LAT,
    lon=LON,
    fmt="NETCDF4",
    unlimited=True,
):
    """Open a new netCDF file that holds only coordinates (time may be None)."""
    nc = netCDF4.Dataset(path, "w", format=fmt)
    if time is not None:
        nc.createDimension("time", None if unlimited else len(time))
        variable = nc.createVariable("time", time_type, ("time",))
        variable.setncatts({"standard_name": "time", "units": units, "calendar": calendar})
        variable[:] = np.asarray(time)
    for name, values, standard_name, unit in [
        ("lat", lat, "latitude", "degrees_north"),
        ("lon", lon, "longitude", "degrees_east"),
    ]:
        nc.createDimension(name, len(values))
        variable = nc.createVariable(name, values.dtype, (name,))
        variable.setncatts({"standard_name": standard_name, "units": unit})
        variable[:] = values
    return nc


def put(nc, values, name="tas", dims=DIMS, attrs=None, **storage):
    """Store values exactly as given, with no automatic packing or masking."""
    variable = nc.createVariable(name, values.dtype, dims, **storage)
    variable.set_auto_maskandscale(False)
    variable.setncatts({"units": "K", **(attrs or {})})
    variable[:] = values
    return variable


# --- Controls -----------------------------------------------------------------


@case
def plain_netcdf4(folder, rng):
    """Three compressed netCDF4 files with nothing unusual about them."""
    tas = field(rng, 6)
    for i in range(3):
        with new_netcdf(folder / f"part{i}.nc", [2 * i, 2 * i + 1]) as nc:
            put(nc, tas[2 * i : 2 * i + 2], zlib=True, chunksizes=(1, 7, 8))
    return combine({"tas": tas}, time=iso(range(6)))


@case
def netcdf3_padded_records(folder, rng):
    """Big-endian netCDF3 files whose 16-bit records need two bytes of padding."""
    raw, tas = counts(rng, 6), field(rng, 6)
    for i in range(3):
        days = [2 * i, 2 * i + 1]
        with new_netcdf(folder / f"part{i}.nc", days, fmt="NETCDF3_CLASSIC") as nc:
            put(nc, raw[days], "pr", attrs={"scale_factor": 0.01, "units": "mm"})
            put(nc, tas[days])
    return combine({"pr": raw * 0.01, "tas": tas}, time=iso(range(6)))


# --- Encodings that change from file to file ----------------------------------


@case
def packing_per_file(folder, rng):
    """Every file has its own scale_factor and add_offset."""
    raw = counts(rng, 3)
    tas = np.empty(raw.shape)
    for i, (scale, offset) in enumerate([(0.001, 270.0), (0.002, 265.0), (0.001, 274)]):
        attrs = {"scale_factor": scale, "add_offset": float(offset)}
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc, raw[[i]], attrs=attrs, fill_value=-32767, zlib=True)
        tas[i] = raw[i] * scale + offset
    return combine({"tas": tas}, time=iso(range(3)))


@case
def fill_value_per_file(folder, rng):
    """Every file marks missing cells with a different _FillValue."""
    tas = field(rng, 3)
    tas[rng.random(tas.shape) < 0.2] = np.nan
    for i, fill in enumerate(np.array([-9999, -999, 1e20], "f4")):
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc, np.nan_to_num(tas[[i]], nan=fill), fill_value=fill, zlib=True)
    return combine({"tas": tas}, time=iso(range(3)))


@case
def byte_order_per_file(folder, rng):
    """The middle file is big-endian and the others are little-endian."""
    tas = field(rng, 3)
    for i, endian in enumerate(["little", "big", "little"]):
        values = tas[[i]].astype(">f4" if endian == "big" else "<f4")
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc, values, endian=endian)
    return combine({"tas": tas}, time=iso(range(3)))


@case
def deflate_level_per_file(folder, rng):
    """Only the deflate level differs, which makes no difference to a reader."""
    tas = field(rng, 3)
    for i, level in enumerate([1, 4, 9]):
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc, tas[[i]], zlib=True, complevel=level)
    return combine({"tas": tas}, time=iso(range(3)))


# --- Chunk layouts ------------------------------------------------------------


@case
def chunk_shape_per_file(folder, rng):
    """Every file is cut into chunks of a different shape."""
    tas = field(rng, 6)
    for i, chunks in enumerate([(1, 13, 15), (1, 7, 8), (2, 5, 5)]):
        days = [2 * i, 2 * i + 1]
        with new_netcdf(folder / f"part{i}.nc", days) as nc:
            put(nc, tas[days], zlib=True, chunksizes=chunks)
    return combine({"tas": tas}, time=iso(range(6)))


@case
def uneven_last_chunk(folder, rng):
    """Monthly files of 31, 29 and 31 days are stored in chunks of 10 days."""
    tas = field(rng, 91)
    for i, days in enumerate(np.split(np.arange(91), [31, 60])):
        with new_netcdf(folder / f"month{i + 1}.nc", days) as nc:
            put(nc, tas[days], zlib=True, chunksizes=(10, 13, 15))
    return combine({"tas": tas}, time=iso(range(91)))


@case
def unwritten_chunks(folder, rng):
    """One file stores only some of its chunks and another stores none."""
    tas = field(rng, 3)
    tas[1, 7:] = tas[2] = np.nan
    for i, rows in enumerate([13, 7, 0]):
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            variable = nc.createVariable("tas", "f4", DIMS, fill_value=-9999, zlib=True, chunksizes=(1, 7, 8))
            if rows:
                variable[0, :rows] = tas[i, :rows]
    return combine({"tas": tas}, time=iso(range(3)))


# --- Less common HDF5 and netCDF4 features ------------------------------------


@case
def compact_layout(folder, rng):
    """The values sit inside the HDF5 object header (compact layout)."""
    tas = field(rng, 3)
    for i in range(3):
        path = folder / f"part{i}.nc"
        new_netcdf(path, [i], unlimited=False).close()
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_layout(h5py.h5d.COMPACT)
        with h5py.File(path, "r+") as h5:
            dataset = h5.create_dataset("tas", data=tas[[i]], dcpl=layout)
            for axis, name in enumerate(DIMS):
                dataset.dims[axis].attach_scale(h5[name])
    return combine({"tas": tas}, time=iso(range(3)))


@case
def fletcher32(folder, rng):
    """Float64 chunks carry a checksum that is added before shuffle and deflate."""
    tas = field(rng, 3).astype("f8")
    for i in range(3):
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc, tas[[i]], zlib=True, shuffle=True, fletcher32=True)
    return combine({"tas": tas}, time=iso(range(3)))


@case
def string_variable(folder, rng):
    """A variable-length string variable runs along time beside the grid."""
    tas = field(rng, 4)
    source = np.array(["buoy", "ship", "satellite, night", "modèle"])
    for i in range(2):
        days = [2 * i, 2 * i + 1]
        with new_netcdf(folder / f"part{i}.nc", days, unlimited=False) as nc:
            put(nc, tas[days], zlib=True)
            nc.createVariable("source", str, ("time",))[:] = source[days].astype("O")
    return combine({"tas": tas, "source": source}, time=iso(range(4)))


@case
def groups(folder, rng):
    """The data are in a group and their coordinates are in the root."""
    tas = field(rng, 3)
    for i in range(3):
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc.createGroup("science"), tas[[i]], zlib=True)
    return combine({"science/tas": tas}, time=iso(range(3)))


# --- Time axes ----------------------------------------------------------------


@case
def time_epoch_per_file(folder, rng):
    """Every file counts time, and its time bounds, from its own first day."""
    tas = field(rng, 3)
    for i in range(3):
        units = f"hours since 2020-01-0{i + 1}"
        with new_netcdf(folder / f"part{i}.nc", [12], units=units) as nc:
            put(nc, tas[[i]], zlib=True)
            nc.createDimension("bnds", 2)
            nc.createVariable("time_bnds", "f8", ("time", "bnds"))[:] = [[0, 24]]
            nc["time"].bounds = "time_bnds"
    variables = {"tas": tas, "time_bnds": iso([[0, 1], [1, 2], [2, 3]])}
    return combine(variables, time=iso([0.5, 1.5, 2.5]))


@case
def calendar_360_day(folder, rng):
    """Files in a 360-day calendar, with different epochs, include 30 February."""
    tas = field(rng, 6)
    for i, start in enumerate(["2021-02-27", "2021-02-29", "2021-03-01"]):
        clock = {"units": f"days since {start}", "calendar": "360_day"}
        with new_netcdf(folder / f"part{i}.nc", [0, 1], **clock) as nc:
            put(nc, tas[2 * i : 2 * i + 2], zlib=True)
    return combine({"tas": tas}, time=iso(range(6), "days since 2021-02-27", "360_day"))


@case
def names_out_of_order(folder, rng):
    """Sorting the file names does not put the files in time order."""
    tas = field(rng, 4)
    for i in range(4):
        with new_netcdf(folder / f"day{i + 8}.nc", [i + 7]) as nc:
            put(nc, tas[[i]], zlib=True)
    return combine({"tas": tas}, time=iso(range(7, 11)))


@case
def overlap_same_data(folder, rng):
    """Each file repeats the last time step of the one before, with equal values."""
    tas = field(rng, 7)
    for i in range(3):
        days = [2 * i, 2 * i + 1, 2 * i + 2]
        with new_netcdf(folder / f"part{i}.nc", days) as nc:
            put(nc, tas[days], zlib=True)
    return combine({"tas": tas}, time=iso(range(7)))


@case
def time_in_file_name(folder, rng):
    """The files have no time axis, and one day of the series is absent."""
    tas = field(rng, 3)
    for values, day in zip(tas, [1, 2, 4], strict=True):
        with new_netcdf(folder / f"tas_202001{day:02}.nc", None) as nc:
            put(nc, values, dims=DIMS[1:], zlib=True)
    return combine({"tas": tas}, time=iso([0, 1, 3]))


# --- Variables and grids ------------------------------------------------------


@case
def variable_missing(folder, rng):
    """A float variable and a packed one are both absent from the middle file."""
    tas, tasmax, raw = field(rng, 3), field(rng, 3), counts(rng, 3)
    for i in range(3):
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc, tas[[i]], zlib=True)
            if i != 1:
                put(nc, tasmax[[i]], "tasmax", zlib=True)
                attrs = {"scale_factor": 0.01, "units": "mm"}
                put(nc, raw[[i]], "pr", attrs=attrs, fill_value=-1, zlib=True)
    pr = raw * 0.01
    tasmax[1] = pr[1] = np.nan
    return combine({"tas": tas, "tasmax": tasmax, "pr": pr}, time=iso(range(3)))


@case
def latitude_flipped(folder, rng):
    """The last file holds the same grid with latitude running north to south."""
    tas = field(rng, 3)
    for i, step in enumerate([1, 1, -1]):
        with new_netcdf(folder / f"part{i}.nc", [i], lat=LAT[::step]) as nc:
            put(nc, tas[[i], ::step], zlib=True)
    return combine({"tas": tas}, time=iso(range(3)))


@case
def coordinate_rounding(folder, rng):
    """The same longitudes are float64 in two files and float32 in the third."""
    tas = field(rng, 3)
    lon = 10.05 + 0.1 * np.arange(LON.size)
    for i, dtype in enumerate(["f8", "f8", "f4"]):
        with new_netcdf(folder / f"part{i}.nc", [i], lon=lon.astype(dtype)) as nc:
            put(nc, tas[[i]], zlib=True)
    return combine({"tas": tas}, time=iso(range(3)), lon=lon)


@case
def netcdf_mosaic(folder, rng):
    """Four equal netCDF tiles make up one grid."""
    tas = field(rng, 2, (12, 14))
    lat, lon = LAT[:12], LON[:14]
    for row, column in np.ndindex(2, 2):
        ys, xs = slice(6 * row, 6 * row + 6), slice(7 * column, 7 * column + 7)
        path = folder / f"tile_r{row}_c{column}.nc"
        with new_netcdf(path, [0, 1], lat=lat[ys], lon=lon[xs]) as nc:
            put(nc, tas[:, ys, xs], zlib=True)
    return combine({"tas": tas}, time=iso([0, 1]), lat=lat, lon=lon)


# --- Broken or ambiguous collections ------------------------------------------


@case
def truncated_netcdf3(folder, rng):
    """A netCDF3 file lost the end of its data in an interrupted download."""
    for i in range(3):
        path = folder / f"part{i}.nc"
        with new_netcdf(path, [2 * i, 2 * i + 1], fmt="NETCDF3_CLASSIC") as nc:
            put(nc, field(rng, 2))
    broken = folder / "part1.nc"
    broken.write_bytes(broken.read_bytes()[:-400])
    return refuse(broken.name)


@case
def html_error_page(folder, rng):
    """One of the .nc files is really a web server's error page."""
    for i in (0, 2):
        with new_netcdf(folder / f"part{i}.nc", [i]) as nc:
            put(nc, field(rng, 1), zlib=True)
    page = "<!DOCTYPE html>\n<html><body><h1>503 Try again later</h1></body></html>\n"
    (folder / "part1.nc").write_text(page, encoding="ascii")
    return refuse("part1.nc")


@case
def duplicate_time_different_data(folder, rng):
    """Two files give different values for the same day."""
    for name, day in [("day1", 0), ("day2", 1), ("day2_rerun", 1), ("day3", 2)]:
        with new_netcdf(folder / f"{name}.nc", [day]) as nc:
            put(nc, field(rng, 1), zlib=True)
    return refuse("day2.nc", "day2_rerun.nc")


@case
def different_grid(folder, rng):
    """The last file has the same shape, but its grid is shifted by half a cell."""
    for i, shift in enumerate([0, 0, 0.25]):
        with new_netcdf(folder / f"part{i}.nc", [i], lon=LON + shift) as nc:
            put(nc, field(rng, 1), zlib=True)
    return refuse("part2.nc", "lon")


# --- GeoTIFF ------------------------------------------------------------------

WEST, NORTH, PIXEL = 500_000.0, 4_600_000.0, 30.0


def write_tiff(path, values, *, row=0, column=0, crs="EPSG:32633", **options):
    """Write one band whose corner is at (row, column) of a shared pixel grid."""
    west, north = WEST + column * PIXEL, NORTH - row * PIXEL
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=values.shape[0],
        width=values.shape[1],
        count=1,
        dtype=values.dtype,
        crs=crs,
        transform=rasterio.Affine(PIXEL, 0, west, 0, -PIXEL, north),
        **options,
    ) as tiff:
        tiff.write(values, 1)


def tiles(size=16):
    """Options for a tiled, deflated GeoTIFF."""
    return {
        "tiled": True,
        "blockxsize": size,
        "blockysize": size,
        "compress": "deflate",
    }


def combine_tiffs(values):
    y, x = (np.arange(n) + 0.5 for n in values.shape[1:])
    return {"band_data": values, "time": iso(range(len(values))), "y": NORTH - PIXEL * y, "x": WEST + PIXEL * x}


@case
def tiff_predictor(folder, rng):
    """Daily tiled GeoTIFFs use the floating-point predictor."""
    values = field(rng, 3, (40, 24))
    for i in range(3):
        write_tiff(folder / f"tas_2020010{i + 1}.tif", values[i], predictor=3, **tiles())
    return combine_tiffs(values)


@case
def tiff_short_last_strip(folder, rng):
    """Daily LZW GeoTIFFs with a predictor have 21 rows in strips of 8."""
    values = counts(rng, 3, (21, 24))
    for i in range(3):
        path = folder / f"tas_2020010{i + 1}.tif"
        write_tiff(path, values[i], blockysize=8, compress="lzw", predictor=2)
    return combine_tiffs(values)


@case
def tiff_different_crs(folder, rng):
    """The last daily GeoTIFF has the same numeric bounds in another UTM zone."""
    for i, crs in enumerate(["EPSG:32633", "EPSG:32633", "EPSG:32634"]):
        values = counts(rng, 1, (32, 32))[0]
        write_tiff(folder / f"tas_2020010{i + 1}.tif", values, crs=crs, **tiles())
    return refuse("tas_20200103.tif", "EPSG:32633", "EPSG:32634")
