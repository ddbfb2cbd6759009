"""Quirks of real GRIB archives, taken from public bug reports and rebuilt as tiny files."""

import eccodes
import numpy as np
import xarray as xr
from numpy.testing import assert_array_equal

import chunkbook

RECIPE = ".combined.recipe"  # hidden, so that no glob finds it


def field(*levels, shape=(2, 3), dtype="f4"):
    """One ramp for each level, so that both a misplaced step and a misplaced cell show."""
    return np.array([np.arange(np.prod(shape)).reshape(shape) + level for level in levels], dtype)


def dates(*texts):
    return np.array(texts, "datetime64[ns]")


def message(first, /, sample="regular_ll_sfc_grib2", west=10, east=12, columns=3, pv=None, **keys):
    """A GRIB message of two rows that holds field(first)."""
    handle = eccodes.codes_grib_new_from_samples(sample)
    grid = {
        "Ni": columns,
        "Nj": 2,
        "latitudeOfFirstGridPointInDegrees": 1,
        "latitudeOfLastGridPointInDegrees": 0,
        "longitudeOfFirstGridPointInDegrees": west,
        "longitudeOfLastGridPointInDegrees": east,
        "iDirectionIncrementInDegrees": (east - west) % 360 / (columns - 1),
        "jDirectionIncrementInDegrees": 1,
    }
    for key, value in {**grid, "dataDate": 20240101, "dataTime": 0, "bitsPerValue": 16, **keys}.items():
        eccodes.codes_set(handle, key, value)
    if pv:
        eccodes.codes_set(handle, "PVPresent", 1)
        eccodes.codes_set_array(handle, "pv", np.array(pv, float))
    eccodes.codes_set_values(handle, field(first, shape=(2, columns), dtype="f8").ravel())
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


def rain(level, start, end, unit=1):
    """NCEP's precipitation, summed from start to end; unit 1 is hours and 0 is minutes."""
    return message(
        level,
        centre="kwbc",
        productDefinitionTemplateNumber=8,
        parameterCategory=1,
        parameterNumber=8,
        typeOfStatisticalProcessing=1,
        stepUnits=unit,
        stepRange=f"{start}-{end}" if unit else f"{start}m-{end}m",
    )


def combine(folder, decode_times=True, **options):
    """Build a recipe of all files in the folder, save it, and read it back."""
    chunkbook.build(str(folder / "*"), **options).save(folder / RECIPE, overwrite=True)
    with xr.open_dataset(folder / RECIPE, decode_times=decode_times) as dataset:
        return dataset.load()


def combine_unless_refused(folder, name, **options):
    """The dataset, or None if the build is refused with the file's name."""
    try:
        return combine(folder, **options)
    except chunkbook.ChunkbookError as error:
        assert name in str(error)
        return None


def labels_along(dataset, dim):
    """The variables that hold one value for each index of the dimension, other than the usual times."""
    usual = {"time", "step", "valid_time"}
    return [name for name, variable in dataset.variables.items() if variable.dims == (dim,) and name not in usual]


def test_hourly_and_running_totals_coincide_in_the_first_hour(tmp_path):
    """HRRR has two sums of precipitation, but one message in the first hour, which serves as both."""
    (tmp_path / "f01.grib2").write_bytes(rain(10, 0, 1))
    for hour in (2, 3):
        (tmp_path / f"f0{hour}.grib2").write_bytes(rain(10 * hour, 0, hour) + rain(10, hour - 1, hour))
    dataset = combine(tmp_path)
    assert_array_equal(dataset.tp, field(10, 20, 30))
    assert_array_equal(dataset.tp_bucket, field(10, 10, 10))


def test_buckets_and_running_totals_with_repeated_messages(tmp_path):
    """GFS writes its two sums as identical messages until the first bucket is emptied."""
    for end, start in ((3, 0), (6, 0), (9, 6), (12, 6)):
        (tmp_path / f"gfs.f{end:03}").write_bytes(rain(end - start, start, end) + rain(end, 0, end))
    dataset = combine(tmp_path)
    assert_array_equal(dataset.tp, field(3, 6, 9, 12))
    assert_array_equal(dataset.tp_bucket, field(3, 6, 3, 6))


def test_sums_over_three_and_six_hours_alternate(tmp_path):
    """GEFS reforecasts alternate the length of their sums, which must stay apart or be labelled."""
    periods = [(0, 3), (0, 6), (6, 9), (6, 12)]
    (tmp_path / "apcp.grib2").write_bytes(b"".join(rain(end - start, start, end) for start, end in periods))
    dataset = combine(tmp_path)
    assert len(dataset.data_vars) > 1 or labels_along(dataset, "step")


def test_reference_times_with_seconds(tmp_path):
    """MRMS stamps its mosaics to the second, and uses a local parameter table."""
    local = {"centre": 161, "discipline": 209, "parameterCategory": 3, "parameterNumber": 44}
    for minute, second in ((0, 34), (2, 38)):
        (tmp_path / f"mrms{minute}.grib2").write_bytes(message(minute, minute=minute, second=second, **local))
    assert_array_equal(combine(tmp_path).time, dates("2024-01-01T00:00:34", "2024-01-01T00:02:38"))


def test_true_value_equal_to_the_default_missing_value(tmp_path):
    """A field truly reaches 9999, which ecCodes also uses for missing points."""
    for hour in (0, 6):
        (tmp_path / f"run{hour}.grib2").write_bytes(message(9997, hour=hour))
    assert_array_equal(combine(tmp_path).t, field(9997, 9997))


def test_last_longitude_given_as_minus_one(tmp_path):
    """Old FNL files go round the globe from 0 to -1, which means 359."""
    for hour in (0, 6):
        encoded = message(0, "regular_ll_sfc_grib1", west=0, east=-1, columns=360, hour=hour)
        (tmp_path / f"fnl{hour}.grib1").write_bytes(encoded)
    dataset = combine(tmp_path)
    assert_array_equal(dataset.longitude, np.arange(360))
    assert_array_equal(dataset.t2m[0, 0], np.arange(360))


def test_global_grid_starts_at_another_meridian(tmp_path):
    """ECMWF's open data has the same points starting at 180 degrees in some files and at 0 in others."""
    (tmp_path / "a.grib2").write_bytes(message(0, west=180, east=90, columns=4))
    (tmp_path / "b.grib2").write_bytes(message(10, west=0, east=270, columns=4, hour=6))
    dataset = combine(tmp_path)
    row = dataset.t.isel(latitude=0).assign_coords(longitude=dataset.longitude % 360).sortby("longitude")
    assert_array_equal(row, [[2, 3, 0, 1], [10, 11, 12, 13]])


def test_layers_that_share_a_top(tmp_path):
    """GFS has sigma layers at fractional levels, two of which begin at the same one."""
    kind = {"typeOfFirstFixedSurface": 104, "typeOfSecondFixedSurface": 104}
    kind |= {"scaleFactorOfFirstFixedSurface": 2, "scaleFactorOfSecondFixedSurface": 2}
    layers = [(33, 100), (44, 100), (72, 94), (44, 72)]
    encoded = [
        message(top + bottom, **kind, scaledValueOfFirstFixedSurface=top, scaledValueOfSecondFixedSurface=bottom)
        for top, bottom in layers
    ]
    (tmp_path / "gfs.grib2").write_bytes(b"".join(encoded))
    dataset = combine(tmp_path)
    assert_array_equal(dataset.t_to1.sel(sigmaLayer=[0.33, 0.44]), field(133, 144))
    assert_array_equal(dataset.t_to0p72.sel(sigmaLayer=0.44), field(116)[0])


def test_wave_spectra_by_direction_and_frequency(tmp_path):
    """A wave spectrum has a message for each direction and frequency, which make two dimensions."""
    kind = {"localDefinitionNumber": 13, "paramId": 140251}
    encoded = [
        message(10 * i + j, "regular_ll_sfc_grib1", **kind, directionNumber=i, frequencyNumber=j)
        for i in (1, 2)
        for j in (1, 2)
    ]
    (tmp_path / "spectra.grib").write_bytes(b"".join(encoded))
    dataset = combine(tmp_path)
    assert list(dataset.data_vars) == ["d2fd"]
    assert_array_equal(dataset.d2fd, [field(11, 12), field(21, 22)])


def test_winds_along_the_grid_beside_true_winds(tmp_path):
    """One file's u runs along the rotated grid and the other's runs east."""
    for name, relative in (("earth", 0), ("grid", 1)):
        keys = {"hour": 6 * relative, "parameterCategory": 2, "parameterNumber": 2, "uvRelativeToGrid": relative}
        (tmp_path / f"{name}.grib2").write_bytes(message(0, "rotated_ll_sfc_grib2", **keys))
    dataset = combine_unless_refused(tmp_path, "grid.grib2")
    assert dataset is None or labels_along(dataset, "time") or len(dataset.data_vars) > 1
