"""Files that differ and are still one dataset."""

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr

import chunkbook

from support.helpers import LAT, LON, day, opened, refusal, saved, write, write_all

assert_equal = xr.testing.assert_equal


def decoded(dataset):
    return xr.decode_cf(dataset)


def joined(files, dim="time", **options):
    parts = [xr.load_dataset(path, engine="netcdf4", **options) for path in files]
    return xr.concat(parts, dim, data_vars="minimal", coords="minimal", compat="override")


def retimed(dataset, values, units, **attrs):
    return dataset.assign_coords(time=("time", values, {"units": units, **attrs}))


def timeless(step, **options):
    return day(step, **options).isel(time=0, drop=True)


def test_shared_packing_reaches_xarray_and_mixed_packing_does_not():
    def packed(step, scale):
        encoding = {"tas": {"dtype": "i2", "scale_factor": scale, "_FillValue": -999}}
        return write(f"{step}.nc", day(step, valid_max=np.int16(9000)), encoding=encoding)

    same = opened([packed(0, 0.1), packed(1, 0.1)])
    assert (same.tas.encoding["dtype"], same.tas.encoding["scale_factor"], same.tas.valid_max) == ("i2", 0.1, 9000)
    files = [packed(0, 0.001), packed(1, 0.1)]
    mixed = opened(files)
    assert not {"scale_factor", "_FillValue"} & {*mixed.tas.encoding, *mixed.tas.attrs}
    assert mixed.tas.valid_max == 900
    assert_equal(xr.load_dataset(write("copy.nc", mixed)), joined(files))


@pytest.mark.parametrize(
    "stored",
    [
        [("i1", {}), ("i4", {})],
        [("i2", {"_FillValue": -1}), ("i4", {"_FillValue": -1})],
        [("f4", {"_FillValue": 1e20}), ("f8", {"_FillValue": 1e20})],
        [("i2", {"missing_value": np.int16([-1, 5])}), ("f4", {})],
        [("i1", {"_Unsigned": "true", "_FillValue": -1}), ("i1", {}), ("u1", {"_Unsigned": "false"})],
        [
            ("i2", {"scale_factor": np.float32(0.1)}),
            ("i4", {"scale_factor": np.float32(0.3), "add_offset": np.float32(1)}),
        ],
        [("i2", {"add_offset": 273.15, "_FillValue": 5}), ("i2", {"scale_factor": np.float32(0.7)})],
    ],
)
@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
def test_types_and_markers_decode_as_each_file_does(stored):
    files = write_all([day(n).drop_vars("tas") for n in range(len(stored))])
    for path, (dtype, attrs) in zip(files, stored, strict=True):
        with netCDF4.Dataset(path, "a") as nc:
            variable = nc.createVariable("v", dtype, ("time", "lat"), fill_value=attrs.get("_FillValue"))
            variable.setncatts({name: value for name, value in attrs.items() if name != "_FillValue"})
            variable.set_auto_maskandscale(False)
            variable[0] = np.array([-1, 5, -100, 7, 1e20 if dtype[0] == "f" else 0]).astype(dtype)
    np.testing.assert_array_equal(opened(files).v, joined(files).v)


def test_formats_and_dimension_orders_mix():
    files = [
        write("a.nc", day(0), format="NETCDF3_CLASSIC"),
        write(
            "b.nc", day(1, 2).transpose("lon", "time", "lat"), encoding={"tas": {"zlib": True, "chunksizes": (4, 1, 2)}}
        ),
        write("c.nc", day(3).isel(time=0)),
        write("d.nc", day(4).isel(lon=np.roll(np.arange(6), 2), lat=slice(None, None, -1))),
        write("e.nc", day(), unlimited_dims=["time"]),
    ]
    assert_equal(opened(files), decoded(day(0, 1, 2, 3, 4)))


def test_interleaved_and_backward_times():
    assert_equal(opened(write_all([day(4, 2, 0), day(1, 3), day(7, 6, 5)])), decoded(day(*range(8))))


@pytest.mark.parametrize(
    "clocks",
    [
        [([1], "days since 1850-01-01"), ([7], "seconds since 2290-01-01 00:00:00")],
        [([123456789], "nanoseconds since 2020-01-01"), ([0.5], "days since 2020-01-02")],
        [(np.float32([0.25]), "days since 2020-01-01 06:00"), (np.int32([30]), "min since 2020-1-2T0:0:0Z")],
        [([0.0], "hours since 2020-01-01 00:00:00 +05:30"), ([0.1], "seconds since 2020-01-01 00:00:00.25 UTC")],
        [([2**53 + 1], "nanoseconds since 2020-01-01"), ([2.0**54], "nanoseconds since 2020-01-01")],
    ],
)
def test_time_loses_no_precision(clocks):
    files = write_all([retimed(day(n), *clock) for n, clock in enumerate(clocks)])
    far = "2290" in clocks[1][1]
    coder = xr.coders.CFDatetimeCoder(time_unit="s" if far else "ns")
    expected = [np.datetime64("2020-01-02T00:30") if "min " in units else None for _, units in clocks]
    for n, path in enumerate(files):
        expected[n] = expected[n] or xr.open_dataset(path, decode_times=coder).time.values[0]
    assert list(xr.open_dataset(saved(files), decode_times=coder).time.values) == expected


@pytest.mark.parametrize("calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"])
def test_epochs_in_every_calendar(calendar):
    clocks = [
        ([500_000.5], "days since 0001-01-01"),
        ([36], "hours since 1582-10-04"),
        ([1.25], "days since 1900-02-28"),
    ]
    files = write_all([retimed(day(n), *clock, calendar=calendar) for n, clock in enumerate(clocks)])
    ours = xr.open_dataset(saved(files), decode_times=xr.coders.CFDatetimeCoder(use_cftime=True))
    assert list(ours.time.values) == [cftime.num2date(values[0], units, calendar) for values, units in clocks]


def test_calendar_spellings():
    for names in (["gregorian", "Standard", "proleptic_gregorian"], ["noleap", "365_day", "NOLEAP"]):
        files = write_all([retimed(day(n), [n], "days since 2020-01-01", calendar=c) for n, c in enumerate(names)])
        assert opened(files).time.dt.day.values.tolist() == [1, 2, 3]


def test_a_large_time_variable_is_counted_anew_on_reading():
    def observed(step):
        seconds = np.where(day(0).tas.values < 0, np.nan, day(0).tas.values.round())
        return day(step).assign(seen=(day(0).tas.dims, seconds, {"units": f"seconds since 2020-01-0{step + 1}"}))

    files = write_all(map(observed, range(3)), encoding={"seen": {"dtype": "i2", "_FillValue": -1}})
    assert_equal(opened(files), joined(files))


def test_an_absent_integer_variable_is_missing_and_not_zero():
    counts = {"small": ("time", np.int16([3])), "large": ("time", np.int64([4])), "word": ("time", ["a"])}
    ours = opened(write_all([day(0).assign(counts), day(1)]))
    np.testing.assert_array_equal([ours.small, ours.large], [[3, np.nan], [4, np.nan]])
    assert ours.word.values.tolist() == ["a", ""]


def test_files_with_different_variables_for_the_same_steps():
    files = write_all([day(0, 1), day(2), day(0, name="pr"), day(1, 2, name="pr"), timeless(9, name="height")])
    assert_equal(opened(files), decoded(xr.merge([day(0, 1, 2), day(0, 1, 2, name="pr"), timeless(9, name="height")])))


@pytest.mark.parametrize("scalar", [False, True])
def test_time_by_member_with_a_gap(scalar):
    def member(step, number):
        dataset = day(step, salt=number).assign_coords(member=number)
        return dataset if scalar else dataset.expand_dims("member")

    parts = [member(step, number) for step in range(3) for number in (7, 3) if (step, number) != (1, 3)]
    ours = opened(write_all(parts))
    expected = xr.concat([day(0, 1, 2, salt=n).assign_coords(member=n) for n in (3, 7)], "member", data_vars="all")
    expected.tas[0, 1] = np.nan
    assert_equal(ours, decoded(expected))


def test_tiles_of_any_size_with_halos_gaps_and_time():
    lat = LAT[::-1]
    boxes = [(slice(0, 3), slice(0, 4)), (slice(2, 5), slice(0, 2)), (slice(0, 2), slice(3, 6))]
    parts = [day(step, lat=lat[rows], lon=LON[columns]) for step in (0, 1) for rows, columns in boxes]
    covered = np.zeros((5, 6), bool)
    for box in boxes:
        covered[box] = True
    expected = decoded(day(0, 1, lat=lat)).where(xr.Variable(("lat", "lon"), covered))
    assert_equal(opened(write_all(parts)), expected)


def test_a_scalar_time_becomes_a_dimension_with_its_bounds():
    def scene(step):
        scene = day(step).isel(time=0).rename(time="t").assign(t_bounds=("nv", [step - 0.5, step + 0.5]), crs=0)
        scene.t.attrs["bounds"] = "t_bounds"
        return scene

    ours = opened(write_all(map(scene, [1, 0])))
    assert_equal(ours.tas, decoded(day(0, 1)).rename(time="t").tas)
    assert (ours.t_bounds.dims, ours.t_bounds.dt.hour.values.tolist(), ours.crs.dims) == (
        ("t", "nv"),
        [[12, 12]] * 2,
        (),
    )


def test_forecast_runs_by_reference_time_and_step():
    def forecast(run, step):
        clock = {"units": "days since 2020-01-01"}
        coords = {"time": ((), run, clock), "step": step, "valid_time": ((), run + step, clock)}
        return timeless(run, salt=step).assign_coords(coords)

    ours = opened(write_all([forecast(run, step) for run in range(3) for step in range(2)]))
    assert ours.tas.dims == ("time", "step", "lat", "lon")
    assert ours.valid_time.dt.day.values.tolist() == [[1, 2], [2, 3], [3, 4]]
    np.testing.assert_array_equal(ours.tas[2, 1], timeless(2, salt=1).tas)


@pytest.mark.parametrize(
    ("names", "dates"),
    [
        (["v2_2020-01-31.nc", "v2_2020-02-01.nc"], ["2020-01-31", "2020-02-01"]),
        (["A2020060.061.nc", "A2020366.061.nc"], ["2020-02-29", "2020-12-31"]),
        (["x_199912.nc", "x_202001.nc"], ["1999-12", "2020-01"]),
        (["lc_1999.nc", "lc_2000.nc"], ["1999", "2000"]),
        (["20200101T0630Z.nc", "20200101T1200Z.nc"], ["2020-01-01T06:30", "2020-01-01T12:00"]),
        (["gfs.2020010100.nc", "gfs.2020010106.nc"], ["2020-01-01T00", "2020-01-01T06"]),
        (["d01_2099-10-01_00_00_00.nc", "d01_2099-10-01_03_00_00.nc"], ["2099-10-01T00", "2099-10-01T03"]),
        (["20200105_20200106_c20240101.nc", "20200107_20200108_c20240101.nc"], ["2020-01-05", "2020-01-07"]),
    ],
)
def test_dates_in_file_names(names, dates):
    ours = opened([write(name, timeless(n)) for n, name in enumerate(names)][::-1])
    np.testing.assert_array_equal(ours.time, np.array(dates, "datetime64[ns]"))
    np.testing.assert_array_equal(ours.tas, day(0, 1).tas)


@pytest.mark.parametrize(
    "coord",
    ["time=s%d%b%y_*.nc", "time=%Y/s%d%b", r"time=_(\d{8})", "time=attr:start", "time=attr:tas/start", "time=var:when"],
)
def test_coord_sources(coord):
    for n in (1, 0):
        start = f"2020-01-0{n + 1}T00:00:00Z"
        scene = timeless(n, start=start).assign(when=np.bytes_(start)).assign_attrs(start=start)
        write(f"2020/s0{n + 1}Jan20_2020010{n + 1}.nc", scene)
    assert_equal(opened("2020", coord=coord).tas, decoded(day(0, 1)).tas)


def test_coord_replaces_a_useless_time_and_adds_a_member():
    files = [write(f"r{m}_2020010{n + 1}.nc", retimed(day(n, salt=m), [0], "1")) for m in (10, 2) for n in (0, 1)]
    ours = opened(files, coord={"time": "%Y%m%d", "member": r"r(\d+)_"})
    assert ours.member.values.tolist() == [2, 10]
    assert_equal(ours.sel(member=10, drop=True), decoded(day(0, 1, salt=10)))


def test_dim_without_a_usable_coordinate_keeps_the_order_given():
    def swath(rows, orbit):
        values = np.arange(rows * 2.0).reshape(rows, 2) + orbit
        coords = {"lat": (("scan", "pixel"), -values), "scan": np.arange(rows)}
        return xr.Dataset({"v": (("scan", "pixel"), values), "orbit": orbit}, coords)

    files = write_all([swath(3, 10), swath(1, 20), swath(2, 30)])[::-1]
    ours = opened(files, dim="scan")
    assert_equal(ours.v, joined(files, "scan").v)
    assert ours.orbit.to_series().to_dict() == {"f2.nc": 30, "f1.nc": 20, "f0.nc": 10}
    stacked = opened(write_all([timeless(1), timeless(0)]), dim="run")
    np.testing.assert_array_equal(stacked.tas, day(1, 0).tas)


def test_what_lacks_time_is_kept_once_if_equal_and_takes_it_on_if_not():
    def with_extras(*steps):
        return day(*steps).assign(mask=timeless(5).tas, bias=timeless(steps[0]).tas, orbit=steps[0])

    files = [write("a.nc", with_extras(0, 1)), write("b.nc", with_extras(2), encoding={"mask": {"zlib": True}})]
    ours = opened(files)
    assert_equal(ours.mask, timeless(5).tas)
    np.testing.assert_array_equal(ours.bias, day(0, 0, 2).tas)
    assert ours.orbit.values.tolist() == [0, 0, 2]


def test_large_coordinates_stay_references_and_forgive_rounding():
    grid = np.add.outer(np.linspace(0, 1, 80), np.linspace(40, 50, 70))

    def curvilinear(step, dtype):
        return (
            day(step)[["time"]]
            .assign(v=(("time", "y", "x"), grid[None] + step))
            .assign_coords(lat=(("y", "x"), grid.astype(dtype)))
        )

    recipe = saved(write_all([curvilinear(0, "f8"), curvilinear(1, "f4"), curvilinear(2, "f8")]))
    np.testing.assert_array_equal(xr.open_dataset(recipe).lat, grid)
    assert not chunkbook.load(recipe).info()["variables"]["lat"]["stored_in_recipe"]


def test_flipped_bounds_and_rounded_decimals():
    def bounded(step, lat):
        half = (lat[1] - lat[0]) / 2
        dataset = day(step, lat=lat).assign(lat_bnds=(("lat", "nv"), np.column_stack([lat - half, lat + half])))
        dataset.lat.attrs["bounds"] = "lat_bnds"
        return dataset

    lat = np.arange(5) / 12
    ours = opened(write_all([bounded(0, lat), bounded(1, lat[::-1]), bounded(2, lat.round(5))]))
    np.testing.assert_array_equal(ours.lat, lat)
    assert ours.lat_bnds.dims == ("lat", "nv")


@pytest.mark.parametrize(("overlap", "salts"), [("first", [0, 0, 0, 1]), ("last", [0, 1, 1, 1])])
def test_overlap(overlap, salts):
    ours = opened(write_all([day(0, 1, 2), day(1, 2, 3, salt=1)]), overlap=overlap)
    np.testing.assert_array_equal(ours.tas, np.concatenate([day(n, salt=salt).tas for n, salt in enumerate(salts)]))


def test_only_attributes_that_agree_are_kept():
    first = day(0, comment="a", valid_min=np.float32(0)).assign_attrs(title="same", id="a", only_here=1)
    second = day(1, comment="b", valid_min=0.0, units="kelvin").assign_attrs(title="same", id="b")
    recipe = chunkbook.build(write_all([first, second]))
    assert recipe.to_xarray().attrs == {"title": "same"}
    assert recipe.to_xarray().tas.attrs == {"units": "K", "valid_min": 0}
    assert recipe.info()["varying_attributes"] == {"/": ["id", "only_here"], "tas": ["comment"]}


def test_variables_drop_and_rename():
    def product(step, lat):
        dataset = day(step).assign(pr=day(step).tas * 2, noise=("extra", [step]), crs=0)
        dataset.tas.attrs["grid_mapping"] = "crs"
        return dataset.rename(lat=lat)

    files = write_all([product(0, "lat"), product(1, "latitude")])
    ours = opened(files, variables="tas", rename={"latitude": "lat", "tas": "t2m", "crs": "projection"})
    assert set(ours.variables) == {"t2m", "time", "lat", "lon", "projection"}
    assert ours.t2m.grid_mapping == "projection"
    assert_equal(ours.t2m, decoded(day(0, 1)).tas)
    assert set(opened(files, drop="noise,pr,crs", rename="latitude=lat")) == {"tas"}
    with pytest.raises(chunkbook.UsageError, match="Did you mean 'tas'"):
        chunkbook.build(files, variables=["tass"])


def test_groups_with_their_own_time_or_absent_from_a_file():
    def product(step):
        groups = {"/": day(step).drop_vars("tas"), "/a": day(step), "/a/deep": day(step, name="pr")}
        groups |= {
            "/b": xr.Dataset(
                {"v": ("tick", [step, step])}, {"tick": ("tick", [2 * step, 2 * step + 1], day(0).time.attrs)}
            )
        }
        return xr.DataTree.from_dict({path: group for path, group in groups.items() if step or path != "/a/deep"})

    files = write_all([product(1), product(0)])
    tree = xr.open_datatree(saved(files))
    assert tree["b/v"].values.tolist() == [0, 0, 1, 1]
    assert tree["a/deep/pr"].isnull().all(["lat", "lon"]).values.tolist() == [True, False]
    assert_equal(opened(files, group="a"), decoded(day(0, 1)))


@pytest.mark.parametrize("units", ["days since 2020-01-01", "days since 1900-01-01"])
def test_a_repeated_step_is_found_through_float32_rounding(units):
    def hourly(hours, dtype, salt=0):
        days = cftime.date2num(cftime.num2date(hours, "hours since 2020-01-01"), units)
        return retimed(day(*hours, salt=salt), days.astype(dtype), units)

    for first in (hourly([2, 3, 4], "f8"), retimed(day(2, 3, 4), np.int32([2, 3, 4]), "hours since 2020-01-01")):
        np.testing.assert_array_equal(opened(write_all([first, hourly([4, 5], "f4")])).tas, day(2, 3, 4, 5).tas)
        assert "different values" in refusal(write_all([first, hourly([4, 5], "f4", salt=1)]))


def test_a_snapshot_of_another_variable_keeps_its_date():
    ours = opened(write_all([day(0, 1, 2), day(1, name="pr").isel(time=0)]))
    assert ours.pr.notnull().all(["lat", "lon"]).values.tolist() == [False, True, False]


def test_stations_that_start_on_different_days():
    def station(name, steps, height):
        identifier = ((), name, {"cf_role": "timeseries_id"})
        return day(*steps, salt=height).isel(lat=0, lon=0, drop=True).assign_coords(id=identifier, alt=height)

    ours = opened(write_all([station("a", [0, 1], 5), station("b", [1, 2], 5), station("c", [1], 9)]))
    assert (ours.tas.dims, ours.alt.values.tolist(), ours.tas.count("time").values.tolist()) == (
        ("id", "time"),
        [5, 5, 9],
        [2, 2, 1],
    )


def test_each_variable_keeps_its_own_height():
    parts = [
        day(n, name=name).assign_coords(height=height) for name, height in [("tas", 2), ("uas", 10)] for n in (0, 1)
    ]
    ours = opened(write_all(parts))
    assert (ours.height_tas, ours.height_uas, ours.uas.encoding["coordinates"]) == (2, 10, "height_uas")


@pytest.mark.parametrize("overlap", ["error", "last"])
def test_what_each_tile_says_of_itself_is_kept_for_each(overlap):
    tiles = [day(0, lon=LON + 60 * n).assign(limits=("ends", [n, n + 1])) for n in range(2)]
    assert opened(write_all(tiles), overlap=overlap).limits.values.tolist() == [[0, 1], [1, 2]]


def test_a_year_zero_that_the_calendar_lacks_is_no_traceback():
    steps = [day(n) for n in range(2)]
    steps[1].time.attrs["units"] = "days since 0000-01-01"
    assert "f1.nc" in refusal(write_all(steps))


def test_an_absent_boolean_is_missing_and_not_true():
    steps = [day(n).assign(flag=lambda d: d.tas < -99) for n in range(3)]
    steps[1] = steps[1].drop_vars("flag")
    np.testing.assert_array_equal(opened(write_all(steps)).flag[:, 0, 0], [0, np.nan, 0])
