"""Quirks that users of xarray, xMIP, satpy and stackstac have met, rebuilt as tiny archives."""

import shlex
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

import chunkbook
from chunkbook import spelling
from chunkbook.cli.app import app

RAMP = np.arange(6).reshape(2, 3)
MAP = ("time", "y", "x")
RECIPE = ".all.recipe"  # hidden, so that no glob finds it


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, attrs=None, **variables):
    """Store variables, each given as (dimensions, values[, attributes]), with no encoding applied."""
    with netCDF4.Dataset(name, "w") as file:
        file.setncatts(attrs or {})
        for key, (dims, values, *own) in variables.items():
            dims, values = (dims,) if isinstance(dims, str) else dims, np.asarray(values)
            for dim, size in zip(dims, values.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            variable = file.createVariable(key, str if values.dtype.kind == "U" else values.dtype, dims)
            variable.set_auto_maskandscale(False)
            variable.setncatts(dict(*own))
            variable[...] = values


def times(*values, units="days since 2024-01-01", **attrs):
    return "time", np.array(values), {"units": units, **attrs}


def write_day(day, attrs=None, own=None, dtype="f4", **more):
    """Write one map, whose values start at ten times its day."""
    variables = {"time": times(day), "v": (MAP, np.array([RAMP + 10 * day], dtype), own or {})}
    write(f"day{day}.nc", attrs, **variables | more)


def write_scene(day, west=500, pixel=10, tags=None, name=None, **place):
    place = place or {"transform": rasterio.Affine(pixel, 0, west, 0, -pixel, 900)}
    with rasterio.open(
        name or f"2024010{day}.tif", "w", "GTiff", 3, 2, 1, "EPSG:32610", dtype="uint8", **place
    ) as file:
        file.write(np.uint8(RAMP + 10 * day), 1)
        file.update_tags(**tags or {})


def write_plain(day, **datasets):
    with h5py.File(f"2024010{day}.h5", "w") as file:
        file.update(datasets)


def chars(*texts):
    return np.array([list(text) for text in texts], "S1")


def dates(*texts):
    return np.array(texts, "datetime64[ns]")


def combined(**options):
    chunkbook.build("*", **options).save(RECIPE, overwrite=True)
    return xr.load_dataset(RECIPE)


def refusal(**options):
    with pytest.raises(chunkbook.BuildError) as caught:
        combined(**options)
    return str(caught.value)


def as_advised(file, flag):
    """Run a build that must be refused with a file's name, and then again with the first advice that has a flag."""
    command = ["build", "*", "-o", RECIPE]
    with spelling.command_line():
        with pytest.raises(chunkbook.BuildError, match=file) as caught:
            app(command, standalone_mode=False)
        line = next(line for line in str(caught.value).splitlines() if flag in line)
        app(command + shlex.split(line[line.index("--") :].removesuffix(".")), standalone_mode=False)
    return xr.load_dataset(RECIPE)


# Times


def write_sweep(day, in_variable=True):
    """The later day has the smaller numbers, so sorting by those is wrong."""
    start = f"2024-01-0{day}T06:00:00Z"
    variables = {"time": times(9 - day, units="seconds since time_reference"), "v": ("time", [day])}
    if in_variable:
        variables["time_reference"] = ("letter", chars(start)[0])
    write(f"sweep{day}.nc", {} if in_variable else {"time_reference": start}, **variables)


@pytest.mark.parametrize("in_variable", [True, False])
def test_epoch_given_by_name(in_variable):
    """Radar sweeps count seconds from a date that their units only refer to."""
    write_sweep(1, in_variable)
    write_sweep(2, in_variable)
    assert_array_equal(combined().v, [1, 2])
    write_sweep(3, in_variable)
    result = chunkbook.update(RECIPE).to_xarray()
    assert_array_equal(result.time, dates("2024-01-01T06:00:08", "2024-01-02T06:00:07", "2024-01-03T06:00:06"))


@pytest.mark.parametrize("units", ["seconds", "seconds since midnight"])
def test_epoch_that_the_units_omit(units):
    """Each file counts from its own day, which is only in an attribute or in its name."""
    for day in (1, 2):
        origin = {"time_origin": f"2024-01-0{day}"} if units == "seconds" else {}
        write(f"2024010{day}.nc", time=times(9 - day, 19 - day, units=units, **origin), v=("time", [day, day]))
    assert_array_equal(as_advised("20240102.nc", "--drop").v, [1, 1, 2, 2])


def test_one_undated_epoch_for_all_files():
    """A model counts from the start of its run, so its numbers do put the files in order."""
    for day in (1, 2):
        write(f"2024010{day}.nc", time=times(9 - day, units="seconds since start"), v=("time", [day]))
    assert_array_equal(chunkbook.build("*").to_xarray(decode_times=False).v, [2, 1])


@pytest.mark.filterwarnings("ignore:Ambiguous reference date")
def test_epoch_in_the_year_one_without_zeros():
    """GrADS servers write the epoch as 1-1-1, which is not 2001."""
    for day in (1, 2):
        write_day(day, time=times(738000.0 + day, units="days since 1-1-1 00:00:0.0"))
    assert_array_equal(combined().time, dates("2021-07-29", "2021-07-30"))


def test_bounds_attribute_misses_its_variable():
    """The time names bounds that do not exist, so the real ones are tied to no epoch."""
    for year in (2001, 2002):
        time = times(1, units=f"days since {year}-01-01", bounds="time_bounds")
        write(f"{year}.nc", time=time, time_bound=(("time", "end"), [[0, 1]]), v=("time", [year]))
    assert_array_equal(combined().time_bound[:, 0], dates("2001-01-01", "2002-01-01"))


def test_seconds_outgrow_their_type():
    """Times fit in 32 bits from each file's own epoch, but not from a common one."""
    for day, year in ((1, 1970), (2, 1990)):
        write_day(day, time=times(np.int32(2_000_000_000), units=f"seconds since {year}-01-01"))
    assert_array_equal(combined().time, dates("2033-05-18T03:33:20", "2053-05-18T03:33:20"))


def write_months(name, variable, stamps):
    bounds = (("time", "end"), [[0.0, 31], [31, 60]])
    write(name, time=times(*stamps, bounds="cells"), cells=bounds, **{variable: ("time", stamps)})


def test_months_stamped_in_two_ways():
    """Two versions of one variable put the stamp on different days of the same months."""
    write_months("r1.nc", "tos", [15.5, 45.5])
    write_months("r2.nc", "tos", [14.0, 45.0])
    assert combined(coord={"member": r"r(\d)"}).tos.count() == 4
    Path(RECIPE).unlink()
    assert as_advised("r2.nc", "--drop").sizes["time"] == 4


def test_variables_stamp_their_months_differently():
    """Two variables of one run disagree about the middle of a month, and each keeps its own dates."""
    write_months("a.nc", "tos", [15.5, 45.5])
    write_months("b.nc", "sos", [14.0, 45.0])
    assert_array_equal(combined().sos.dropna("time").time, dates("2024-01-15", "2024-02-15"))


def test_one_variable_starts_later():
    """A run publishes one of its variables without the first steps."""
    write("a.nc", time=times(0, 1, 2), a=("time", [1, 2, 3]))
    write("b.nc", time=times(1, 2), b=("time", [2, 3]))
    assert_array_equal(combined().b, [np.nan, 2, 3])


def test_timestamps_of_mixed_precision_and_zone():
    """Only some scenes give a fraction of a second, and one is dated in local time."""
    for day, stamp in enumerate(["2024-01-01T10:00:00Z", "2024-01-02T10:00:00.25Z", "2024-01-03T01:00:00+02:00"]):
        write_scene(day, tags={"datetime": stamp}, name=f"{'abc'[day]}.tif")
    result = combined(coord={"time": "attr:datetime"})
    assert_array_equal(result.time, dates("2024-01-01T10", "2024-01-02T10:00:00.25", "2024-01-02T23"))


def test_only_scan_lines_have_times():
    """Saved satellite scenes have a time for each row, but none for the image."""
    for day in (1, 2):
        rows = ("y", [0, 1], {"units": f"seconds since 2024-01-0{day} 12:00:20"})
        v = (MAP[1:], RAMP + day, {"coordinates": "acq_time"})
        write(f"seviri-2024010{day}120000.nc", y=("y", [5.0, 6.0]), acq_time=rows, v=v)
    result = as_advised("seviri-20240102120000.nc", "--coord")
    assert_array_equal(result.time, dates("2024-01-01T12", "2024-01-02T12"))
    assert_array_equal(result.acq_time[:, 1], dates("2024-01-01T12:00:21", "2024-01-02T12:00:21"))


# Packing and meaning


def test_unsigned_in_only_some_files():
    """A server marks its bytes as not unsigned, where other copies mark them as unsigned."""
    for day, unsigned in ((1, "true"), (2, "false")):
        write(f"{day}.nc", time=times(day), v=("time", np.int8([-100]), {"_Unsigned": unsigned}))
    assert_array_equal(combined().v, [156, -100])


def test_several_missing_values_that_change():
    """Each file has its own list of missing values, which are real values in the other."""
    for day, missing in ((1, [1, 2]), (2, [2, 3])):
        write(f"{day}.nc", time=times(day), v=(("time", "x"), [[1, 2, 3]], {"missing_value": missing}))
    assert_array_equal(combined().v, [[np.nan, np.nan, 3], [1, np.nan, np.nan]])


@pytest.mark.parametrize(("scale", "offset"), [("scale", "offset"), ("ninjo_Gradient", "ninjo_AxisIntercept")])
def test_each_image_has_its_own_stretch(scale, offset):
    """Images are stretched to bytes one by one, and only plain tags say how."""
    for day in (1, 2):
        write_scene(day, tags={scale: day / 2, offset: 200 + day})
    assert_allclose(as_advised("20240102.tif", "--attr").band_data[:, 0, 0], [206, 222])


def test_calibration_that_was_applied_already():
    """Floats carry the changing gain and the remarks of their calibration only as a record."""
    for day in (1, 2):
        write_day(day, own={"radiance_gain": day / 3, "calibration": f"checked on day {day}"})
    assert_array_equal(combined().v[:, 0, 0], [10, 20])


def test_scale_for_each_band():
    """Granules have a list of slopes, which no single scale factor can stand for."""
    for day in (1, 2):
        write_day(day, own={"Slope": [day, 0.5], "Intercept": [0.0, day]}, dtype="u2")
    counts = as_advised("day2.nc", "--attr").v
    assert_array_equal(counts[:, 0, 0], [10, 20])
    assert not counts.attrs


def test_scale_in_a_dataset_of_its_own():
    """VIIRS granules keep their factors beside the counts, and each must stay with its granule."""
    for day in (1, 2):
        write_plain(day, Radiance=np.ones((4, 3), "u2"), RadianceFactors=[day, 0.5])
    assert_array_equal(combined().RadianceFactors, [[1, 0.5], [2, 0.5]])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("calibration", ["counts", "reflectance"]),
        ("modifiers", ["sunz_corrected", "rayleigh_corrected"]),
        ("polarization", ["QH", "QV"]),
        ("band_names", ["31,32", "32,31"]),
    ],
)
def test_one_name_for_different_signals(name, values):
    """A variable keeps its name and units although it was calibrated, corrected or measured in another way."""
    for day, value in enumerate(values, 1):
        write_day(day, own={name: value})
    result = as_advised("day2.nc", "--coord")
    assert_array_equal(result.v.sel({name: values[1]})[:, 0, 0], [np.nan, 20])


def test_depths_in_centimetres_with_bounds_in_metres():
    """One model gives its levels in other units than their bounds."""
    for day, units, factor in ((1, "m", 1), (2, "cm", 100)):
        levels = ("lev", np.array([5.0, 15]) * factor, {"units": units, "bounds": "edges"})
        edges = (("lev", "end"), [[0.0, 10], [10, 20]], {"units": "m"})
        write(f"{day}.nc", time=times(day), lev=levels, edges=edges, v=(("time", "lev"), [[day, day]]))
    result = as_advised("2.nc", "--units")
    assert_array_equal(result.lev, [5, 15])
    assert_array_equal(result.edges, [[0, 10], [10, 20]])


# Dimensions


def test_longer_names_in_a_later_file():
    """The dimension that spells out a text is named for its length, and both change."""
    for day, name in ((1, "eel"), (2, "barracuda")):
        write(f"{day}.nc", time=times(day), fish=(("time", f"string{len(name)}"), chars(name)))
    assert_array_equal(as_advised("2.nc", "--rename").fish, [b"eel", b"barracuda"])


def test_no_renaming_onto_a_dimension_that_a_file_has():
    """A text moves to another of the string dimensions that every file has, so renaming is no cure."""
    for day, name in ((1, "eel"), (2, "tuna")):
        texts = {f"code{size}": (f"string{size}", chars("x" * size)[0]) for size in (3, 4)}
        write(f"{day}.nc", time=times(day), fish=(("time", f"string{len(name)}"), chars(name)), **texts)
    assert "rename" not in refusal()


def test_text_labels_in_no_order():
    """Labels are not alphabetical, and one file lists them differently."""
    for day, labels in ((1, "acb"), (2, "bac")):
        write(f"{day}.nc", time=times(day), k=("k", list(labels)), v=(("time", "k"), [list(map(ord, labels))]))
    assert_array_equal(combined().v.sel(k="b"), [ord("b")] * 2)


@pytest.mark.filterwarnings("ignore:Duplicate dimension names")
def test_one_dimension_twice():
    """An averaging kernel has its levels on both axes, and one file has them upside down."""
    for day, levels in ((1, [1, 2]), (2, [2, 1])):
        kernel = np.add.outer(np.multiply(levels, 10), levels)
        write(f"{day}.nc", time=times(day), lev=("lev", levels), v=(("time", "lev", "lev"), [kernel]))
    assert_array_equal(combined().v.values, [[[11, 12], [21, 22]]] * 2)


def test_time_first_or_last():
    """Files order their dimensions differently, on a square grid where the shapes do not show it."""
    square = RAMP[None, :, :2]
    write_day(1, v=(MAP, square))
    write_day(2, v=(MAP[::-1], square.T))
    assert_array_equal(combined().v, [square[0]] * 2)


@pytest.mark.parametrize("options", [{}, {"pad": ["phony_dim_0", "phony_dim_1"]}])
def test_extra_dataset_shifts_unnamed_dimensions(options):
    """A dataset that only later files have takes the first number, which swaps those of the image."""
    write_plain(2, image=RAMP)
    write_plain(3, angle=[7, 8, 9], image=RAMP + 1)
    assert_array_equal(combined(**options).image, [RAMP, RAMP + 1])
    write_plain(1, angle=[7, 8, 9], image=RAMP - 1)
    result = chunkbook.update(RECIPE).to_xarray()
    assert result.image.dims == ("time", "phony_dim_0", "phony_dim_1")
    assert_array_equal(result.image, [RAMP - 1, RAMP, RAMP + 1])


@pytest.mark.parametrize("lengths", [(2, 3), (3, 2)])
def test_swath_that_happens_to_be_square(lengths):
    """One granule has as many lines as columns, so its list of columns seems to run along the lines."""
    for day, length in enumerate(lengths, 1):
        write_plain(day, image=np.full((length, 3), day), view=[7, 8, 9])
    result = combined(dim="phony_dim_0")
    assert_array_equal(result.image[:, 0], np.repeat([1, 2], lengths))
    assert result["view"].dims == ("phony_dim_1",)


def test_two_scalars_could_order_the_files():
    """Runs differ in two scalar coordinates at once, and only the user knows which is the axis."""
    for day in (0, 1):
        write_day(day, own={"coordinates": "trial run"}, time=times(0), trial=((), day), run=((), 1 - day))
    assert "'trial' or by 'run'" in refusal()
    assert_array_equal(combined(dim="run").v[:, 0, 0, 0], [10, 0])


def test_each_variable_has_its_own_scalar():
    """Two variables have a scalar coordinate of one name, with different values."""
    for name, height in (("tas", 2), ("wind", 10)):
        write(f"{name}.nc", time=times(0), height=((), height), **{name: ("time", [1], {"coordinates": "height"})})
    result = combined()
    assert (result.height_tas, result.height_wind) == (2, 10)


# Places


def test_grids_that_only_start_alike():
    """Two files have the same first longitude and the same length, but another spacing."""
    write_day(1, x=("x", [0.0, 1, 2]))
    write_day(2, x=("x", [0.0, 2, 4]))
    assert "day2.nc" in refusal()


def write_ocean(day, latitudes):
    write_day(day, own={"coordinates": "lat"}, lat=(MAP[1:], latitudes, {"units": "degrees_north"}))


def test_fill_values_among_latitudes():
    """An ocean model leaves the latitudes of its land blocks unwritten in some files."""
    for day in (1, 2, 3):
        write_ocean(day, np.where((RAMP == 0) & (day == 2), 1e36, RAMP))
    assert "day2.nc" in refusal()
    assert_array_equal(combined(assume_same="lat").lat, RAMP)


@pytest.mark.parametrize("columns", [3, 3000], ids=["in-memory", "in-the-files"])
def test_curvilinear_grid_upside_down(columns):
    """One file stores its rows from north to south, so trusting the others' latitudes would turn its map over."""
    latitudes = np.linspace(0, 60, 2 * columns).reshape(2, columns)
    for day in (1, 2, 3):
        lat = (MAP[1:], latitudes[::-1] if day == 2 else latitudes, {"units": "degrees_north"})
        write_day(day, v=(MAP, lat[1][None]), lat=lat)
    assert "day2.nc  runs the other way" in refusal(assume_same="lat")
    assert_array_equal(combined(assume_same="lat", exclude="day2.nc").v, [latitudes] * 2)


@pytest.mark.parametrize("change", [{"west": 505}, {"pixel": 20}], ids=["half-a-pixel", "coarser"])
def test_scene_on_another_pixel_grid(change):
    """One scene has the shape of the others, but its pixels lie elsewhere."""
    write_scene(1)
    write_scene(2, **change)
    assert "20240102.tif" in refusal()


def test_gap_between_tiles_without_nodata():
    """Tiles have no nodata value, so the gap between them must not look like their real zeros."""
    write_scene(0, name="west.tif")
    write_scene(1, west=540, name="east.tif")
    assert_array_equal(combined().band_data[0], [0, 1, 2, np.nan, 10, 11, 12])


def test_scenes_placed_by_control_points():
    """Radar scenes have control points and no transform, so they must get no x and y."""
    for day in (1, 2):
        write_scene(day, gcps=[GroundControlPoint(row, col, 99 * day + col, row) for row in (0, 2) for col in (0, 3)])
    with pytest.warns(UserWarning, match="control points"):
        assert "x" not in combined().coords


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("gdal_projection", ["+proj=geos +lon_0=0", "+proj=geos +lon_0=41.5"]),
        ("crs", ["EPSG:32610", "+init=epsg:32611"]),
        ("gdal_geotransform_table", [[0, 3, 0, 9, 0, -3], [60, 3, 0, 9, 0, -3]]),
    ],
)
def test_place_only_in_a_global_attribute(name, values):
    """Images have no coordinates, and only an attribute shows that the satellite or the sector has moved."""
    for day, value in zip((1, 2, 3), [*values, values[0]], strict=True):
        write_day(day, {name: value})
    assert "day2.nc" in refusal()
    assert combined(exclude="day2.nc").sizes["time"] == 2


def test_transform_only_in_the_grid_mapping():
    """Images without coordinates share a projection, but not their corner."""
    for day, transform in ((1, "0 1 0 5 0 -1"), (2, "7 1 0 5 0 -1"), (3, "0.0 1.0 0.0 5.0 0.0 -1.0")):
        write_day(day, own={"grid_mapping": "crs"}, crs=((), 0, {"GeoTransform": transform}))
    assert "day2.nc" in refusal()
    assert combined(exclude="day2.nc").sizes["time"] == 2
