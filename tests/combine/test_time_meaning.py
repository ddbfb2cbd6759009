"""The instants that files were written with are the ones that every reader of their recipe sees, and gaps are gaps."""

import random
import warnings
from datetime import timedelta

import cftime
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import chunkbook

from support import exported
from support.helpers import saved

pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")

CALENDARS = ["standard", "proleptic_gregorian", "noleap", "360_day", "julian", "all_leap"]
UNITS = {"days": "days", "Hours": "hours", "hr": "hours", "minutes": "minutes", "sec": "seconds", "seconds": "seconds"}
SPELLINGS = [
    "{y:04}-{m:02}-{d:02} {h:02}:00:00",
    "{y:04}-{m:02}-{d:02} {h:02}:00:00 0:00",
    "{y:04}-{m:02}-{d:02} {h:02}00",
    "{y:04}-{m:02}-{d:02} {h}",
    "{y:04}{m:02}{d:02}T{h:02}0000Z",
    "{y:04}/{m:02}/{d:02} {h:02}:00",
    "{y}-{m}-{d} {h}:0:0.0",
    "{y:04}-{m:02}-{d:02}T{east:02}:00:00+02:00",
]


def write(path, **variables):
    with netCDF4.Dataset(path, "w") as file:
        for name, (dims, values, attrs) in variables.items():
            for dim, size in zip(dims, np.shape(values), strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            variable = file.createVariable(name, values.dtype, dims, fill_value=attrs.get("_FillValue"))
            variable.set_auto_maskandscale(False)
            variable.setncatts({key: value for key, value in attrs.items() if key != "_FillValue"})
            variable[...] = values
    return str(path)


def random_clock(rng):
    """Time units as a file spells them, and as cftime is sure to read them."""
    unit = rng.choice(list(UNITS))
    fields = {"y": rng.choice([1, 1600, 1850, 1970, 2020]), "m": rng.randint(1, 12), "d": rng.randint(1, 28)}
    fields["h"] = rng.choice([0, 6, 12])
    spelled = rng.choice(SPELLINGS).format(**fields, east=fields["h"] + 2)
    return f"{unit} since {spelled}", f"{UNITS[unit]} since {SPELLINGS[0].format(**fields)}"


def write_archive(rng):
    """Files that each have a random clock, and may lack the bounds, the scan times and the durations."""
    calendar = rng.choice(CALENDARS)
    shared_clock = random_clock(rng) if rng.random() < 0.4 else None
    having = [True, rng.random() < 0.5, rng.random() < 0.5]
    rng.shuffle(having)
    expected = {"time": [], "time_bnds": [], "scanned": [], "age": []}
    files = []
    for number, has_all in enumerate(having):
        units, plain = shared_clock or random_clock(rng)
        start = cftime.datetime(2021, 3, 1 + number, calendar=calendar)
        dates = [start + timedelta(hours=hours) for hours in (0, 6, 12)]
        counts = np.float64(cftime.date2num(dates, plain, calendar))
        if not (counts % 1).any() and rng.random() < 0.6:
            counts = counts.astype("i8")
        clock = {"units": units, "calendar": calendar}
        variables = {"time": (["time"], counts[1:2], clock), "v": (["time", "x"], np.float32([[number, 0]]), {})}
        if has_all:
            variables["time"] = (["time"], counts[1:2], {**clock, "bounds": "time_bnds"})
            variables["time_bnds"] = (["time", "nb"], counts[None, ::2], {})
            variables["scanned"] = (["time", "x"], counts[None, 1:], clock)
            fill = rng.choice([{}, {"_FillValue": np.int16(-99)}])
            variables["age"] = (["time", "x"], np.int16([[number, 7]]), {"units": "hours", **fill})
        files.append(write(f"f{number}.nc", **variables))
        texts = [date.isoformat() for date in dates]
        expected["time"] += texts[1:2]
        expected["time_bnds"] += texts[::2] if has_all else [None, None]
        expected["scanned"] += texts[1:] if has_all else [None, None]
        expected["age"] += [number, 7] if has_all else [None, None]
    return files, expected


def plain_values(variable):
    """Dates as text, durations as hours, and None for a gap. Times that were left as numbers are decoded here."""
    units = variable.attrs.get("units", "")
    values = []
    for value in variable.values.ravel():
        if pd.isna(value):
            values.append(None)
        elif " after " in units:
            values.append(cftime.num2date(value, units.replace("after", "since"), variable.calendar).isoformat())
        elif isinstance(value, np.timedelta64):
            values.append(value / np.timedelta64(1, "h"))
        elif isinstance(value, np.datetime64):
            values.append(pd.Timestamp(value).isoformat())
        else:
            values.append(value.isoformat() if isinstance(value, cftime.datetime) else value)
    return values


def assert_reads_as(dataset, expected):
    assert {name: plain_values(dataset[name]) for name in expected} == expected


@pytest.mark.filterwarnings("ignore:.*has gaps")
@pytest.mark.parametrize("seed", range(24))
def test_every_reader_sees_the_instants_that_were_written(seed):
    files, expected = write_archive(random.Random(seed))
    path = saved(files)
    dataset = xr.open_dataset(path)
    assert_reads_as(dataset, expected)
    assert not any("units" in dataset[name].attrs for name in ("time", "time_bnds", "scanned"))

    recipe = chunkbook.load(path)
    target = ["zarr", "json", "icechunk", "parquet"][seed % 4]
    if target == "zarr":
        recipe.convert("out.zarr", quiet=True)
        assert_reads_as(xr.open_zarr("out.zarr", chunks=None), expected)
    else:
        assert_reads_as(exported.in_xarray(exported.export(recipe, f"out.{target}"), ["/"]), expected)


def series(name, counts, units, calendar="standard", **attrs):
    time = (["time"], np.asarray(counts), {"units": units, "calendar": calendar, **attrs})
    return write(name, time=time, v=(["time"], np.ones(len(counts), "f4"), {}))


def test_a_store_says_when_gaps_keep_times_from_being_dates():
    clock = {"units": "days since 2000-01-01", "calendar": "noleap"}
    first = write("a.nc", time=(["time"], np.zeros(1), clock), scanned=(["time"], np.zeros(1), clock))
    recipe = chunkbook.build([first, series("b.nc", [1.0], **clock)])
    with pytest.warns(chunkbook.ChunkbookWarning, match="'scanned' has gaps"):
        recipe.convert("out.zarr", quiet=True)


@pytest.mark.parametrize(
    ("units", "calendar"),
    [("months since 1960-01-01", "standard"), ("days since 0000-01-01", "standard"), ("days since 2000-1-1", "360")],
)
def test_times_that_xarray_cannot_decode_open_as_numbers(units, calendar):
    fill = {"_FillValue": np.int32(-1)}
    path = saved([series(f"f{n}.nc", np.int32([n]), units, calendar, **fill) for n in (0, 1)])
    with pytest.warns(chunkbook.ChunkbookWarning, match="'time' is left as numbers"):
        dataset = xr.open_dataset(path)
    assert dataset.time.values.tolist() == [0, 1]
    assert dataset.time.units == units


def test_an_empty_selection_opens_in_a_model_calendar():
    recipe = chunkbook.build([series("a.nc", [0.0, 1.0], "days since 2000-01-01", "360_day")])
    assert recipe.isel(time=slice(0, 0)).to_xarray().load().sizes["time"] == 0


@pytest.mark.parametrize(
    ("old_units", "old_count", "new_epoch"),
    [("days since 1600-01-01", 153402, "2020-01-01"), ("days since 2020-01-01", 0, "1730-01-01")],
)
def test_an_update_takes_nanoseconds_from_a_distant_epoch(old_units, old_count, new_epoch):
    series("f0.nc", [old_count], old_units)
    chunkbook.build("f*.nc").save("all.recipe")
    instant = np.datetime64("2020-01-02T00:00:00.000000001")
    count = (instant - np.datetime64(new_epoch, "ns")).astype("i8")
    series("f1.nc", [count], f"nanoseconds since {new_epoch}")
    chunkbook.update("all.recipe", quiet=True)
    np.testing.assert_array_equal(xr.open_dataset("all.recipe").time, [np.datetime64("2020-01-01", "ns"), instant])


def test_the_callers_choice_of_decoding_holds():
    path = saved([series("a.nc", [1.0], "days since 2000-01-01 06:00:00 0:00")])
    assert xr.open_dataset(path, decode_times=False).time.units == "days since 2000-01-01 06:00:00"
    assert xr.open_dataset(path, decode_times={"time": False}).time.dtype == "f8"
    assert xr.open_dataset(path, decode_times=xr.coders.CFDatetimeCoder(time_unit="s")).time.dtype == "M8[s]"
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        assert xr.open_dataset(path, use_cftime=True).time.item() == cftime.DatetimeGregorian(2000, 1, 2, 6)
