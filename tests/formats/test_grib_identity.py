"""Fields that mean different things are kept apart or labelled, however they are spread over files."""

from itertools import product

import eccodes
import numpy as np
import pytest
import xarray as xr
from rasterio.warp import transform

import chunkbook

from support.grib_files import SMALL, accumulated, assert_matches_eccodes, framed, grib, member, message, sections
from support.helpers import opened, refusal, saved

HOUR = np.timedelta64(1, "h")
together_or_apart = pytest.mark.parametrize("together", [True, False], ids=["one-file", "many-files"])


def filed(messages, together):
    return [grib("all.grib", *messages)] if together else [grib(f"{n}.grib", m) for n, m in enumerate(messages)]


def template(number, **keys):
    return {"productDefinitionTemplateNumber": number, **keys}


def local(number, edition=1, **keys):
    return {"edition": edition, "setLocalDefinition": 1, "localDefinitionNumber": number, **keys}


def hybrid(*coefficients, edition=2):
    return {"edition": edition, "typeOfLevel": "hybrid", "level": 2, "PVPresent": 1, "pv": [*map(float, coefficients)]}


def over_runs(hours, every):
    statistic = {"typeOfStatisticalProcessing": 0, "typeOfTimeIncrement": 1, "lengthOfTimeRange": hours}
    return template(8, **statistic, indicatorOfUnitForTimeIncrement=1, timeIncrement=every)


def mean_of_extremes(hours):
    ranges = {"typeOfStatisticalProcessing": [0, 2], "typeOfTimeIncrement": [1, 2], "lengthOfTimeRange": [744, hours]}
    return template(8, numberOfTimeRange=2, **ranges, indicatorOfUnitForTimeRange=[1, 1])


def two_bands(second):
    return template(32, NB=2, scaleFactorOfCentralWaveNumber=[0, 0], scaledValueOfCentralWaveNumber=[900, second])


def soil(edition):
    if edition == 1:
        return {"edition": 1, "indicatorOfTypeOfLevel": 111, "level": 2}
    return {"typeOfFirstFixedSurface": 106, "scaleFactorOfFirstFixedSurface": 0, "scaledValueOfFirstFixedSurface": 2}


def sized(interval):
    return template(48, typeOfSizeInterval=interval, scaleFactorOfFirstSize=7, scaledValueOfFirstSize=25)


def rotated_wind(is_relative):
    return {"sample": "rotated_ll_pl", "shortName": "u", "uvRelativeToGrid": is_relative}


def unstructured(number):
    grid = {"gridDefinitionTemplateNumber": 101, "numberOfDataPoints": 12, "numberOfGridUsed": number}
    return {"grid": grid, "values": np.arange(12) + number}


def mode(width):
    parameters = {"numberOfDistributionFunctionParameters": 1, "scaleFactorOfDistributionFunctionParameter": 0}
    return template(57, **parameters, scaledValueOfDistributionFunctionParameter=width)


DIFFERENCES = {
    "frame of winds": [rotated_wind(0), rotated_wind(1)],
    "count of model levels": [hybrid(0, 9, 0, 0, 0.5, 1), hybrid(0, 5, 9, 0, 0, 0.25, 0.5, 1)],
    "model levels": [hybrid(0, 9, 0, 0, 0.5, 1), hybrid(0, 8, 0, 0, 0.5, 1)],
    "model levels of GRIB 1": [hybrid(0, 9, 0, 0, 0.5, 1, edition=1), hybrid(0, 8, 0, 0, 0.5, 1, edition=1)],
    "centimetres and metres": [soil(1), soil(2)],
    "constituent": [template(40, constituentType=n) for n in (60000, 60001)],
    "source of a chemical": [template(76, sourceSinkChemicalPhysicalProcess=n) for n in (1, 2)],
    "smaller or larger than": [sized(0), sized(3)],
    "size distribution": [mode(1), mode(2)],
    "quantiles": [template(86, quantileValue=1, totalNumberOfQuantiles=n) for n in (3, 10)],
    "cluster": [template(3, clusterIdentifier=n) for n in (1, 2)],
    "classes of tiles": [template(55, tileIndex=1, tileClassification=n) for n in (1, 2)],
    "table of partitions": [template(53, partitionTable=n) for n in (4, 5)],
    "instrument": [template(32, NB=1, instrumentType=n) for n in (207, 208)],
    "second band": [two_bands(800), two_bands(700)],
    "post-processing": [template(70, typeOfPostProcessing=n) for n in (1, 2)],
    "neighbourhood": [template(121, numberOfSpatialVicinityValues=1, spatialVicinityValue=n) for n in (10, 40)],
    "climatology": [{}, {"typeOfGeneratingProcess": 9}],
    "probability-matched mean": [{"centre": 7, "typeOfGeneratingProcess": n} for n in (4, 193)],
    "statistic without a name": [template(8, typeOfStatisticalProcessing=n) for n in (193, 194)],
    "one hour of each day": [over_runs(744, every=6), over_runs(744, every=24)],
    "one hour of each day in GRIB 1": [{"edition": 1, "timeRangeIndicator": 123, "P2": n} for n in (6, 24)],
    "inner period": [mean_of_extremes(6), mean_of_extremes(24)],
    "threshold of GRIB 1": [local(5, thresholdIndicator=1, lowerThreshold=n) for n in (1, 5)],
    "monthly mean": [local(1, marsType=kind) for kind in ("fc", "fcmean")],
    "local table": [{"centre": n, "parameterCategory": 222, "parameterNumber": 222} for n in (7, 54)],
    "unstructured grid": [unstructured(26), unstructured(27)],
}


@together_or_apart
@pytest.mark.parametrize("difference", DIFFERENCES)
def test_other_quantities_never_share_a_variable(difference, together):
    """They are on different days, so only their meaning can keep them apart."""
    messages = [message(**keys, day=day) for day, keys in enumerate(DIFFERENCES[difference], 1)]
    groups = xr.open_groups(saved(filed(messages, together)))
    variables = [variable for ds in groups.values() for variable in ds.values()]
    assert len(variables) == 2
    ours = sorted(variable.values[variable.notnull()].tolist() for variable in variables)
    assert ours == sorted(eccodes.codes_get_values(eccodes.codes_new_from_message(m)).tolist() for m in messages)


SAME_QUANTITY = {
    "flag of a scalar": [rotated_wind(n) | {"shortName": "t"} for n in (0, 1)],
    "flag on a grid that faces north": [{"shortName": "u", "uvRelativeToGrid": n} for n in (0, 1)],
    "model levels in both editions": [hybrid(0, 9, 0, 0, 0.5, 1, edition=n) for n in (1, 2)],
    "analysis and forecast": [{"typeOfGeneratingProcess": n, "typeOfProcessedData": n // 2} for n in (0, 2)],
    "new version of a model": [{"generatingProcessIdentifier": n, "tablesVersion": n} for n in (20, 21)],
    "size of the Earth": [{"shapeOfTheEarth": n} for n in (0, 6)],
}


@together_or_apart
@pytest.mark.parametrize("difference", SAME_QUANTITY)
def test_ordinary_changes_leave_one_variable_and_no_label(difference, together):
    messages = [message(**keys, day=day) for day, keys in enumerate(SAME_QUANTITY[difference], 1)]
    ds = opened(filed(messages, together))
    (variable,) = ds.values()
    assert variable.notnull().all()
    assert {name for name in ds.coords if "time" in ds[name].dims} == {"time", "valid_time"}


def test_winds_along_the_grid_are_not_called_eastward():
    ds = opened(filed([message(**rotated_wind(n)) for n in (0, 1)], together=False))
    assert (ds.u.standard_name, ds.u_gridRelative.standard_name) == ("eastward_wind", "x_wind")


def test_a_probability_does_not_have_the_units_of_its_parameter():
    t = opened(grib("a.grib", message(**template(5, probabilityType=1)))).t
    assert (t.units, t.GRIB_units, "standard_name" in t.attrs) == ("%", "K", False)


def test_model_levels_keep_their_coefficients():
    ds = opened(filed([message(**keys) for keys in DIFFERENCES["count of model levels"]], together=False))
    assert (ds.t_L2.GRIB_pv.tolist(), len(ds.t_L3.GRIB_pv)) == ([0, 9, 0, 0, 0.5, 1], 8)


def test_levels_that_each_carry_their_own_coefficients_are_one_variable():
    messages = [message(**hybrid(level, 0.5, edition=1) | {"level": level}) for level in (1, 2, 3)]
    assert opened(grib("hirlam.grib", *messages)).t.sizes["hybrid"] == 3


@together_or_apart
def test_periods_are_labelled_along_the_axes_that_they_depend_on(together):
    periods = [(0, 3), (0, 6), (6, 9), (6, 12)]
    messages = [accumulated(*period, dataDate=day) for day in (20240101, 20240102) for period in periods]
    ds = assert_matches_eccodes(filed(messages, together))["/"]
    assert (ds.period.dims, (ds.period / HOUR).values.tolist()) == (("step",), [3, 6, 3, 6])


@together_or_apart
def test_a_period_that_changes_over_the_years_is_labelled_for_its_variable_alone(together, tmp_path):
    messages = [accumulated(start, 12, dataDate=day) for day, start in ((20240101, 6), (20240102, 9))]
    messages += [message(sample="regular_ll_sfc", shortName="sp", step=12, day=day) for day in (1, 2, 3)]
    recipe = saved(filed(messages, together))
    chunkbook.load(recipe).convert("out.zarr")
    for ds in (xr.open_dataset(recipe), xr.open_zarr("out.zarr", consolidated=False)):
        np.testing.assert_array_equal(ds.tp_period / HOUR, [6, 3, np.nan])
        assert "tp_period" in ds.coords and "period" not in ds.coords


@together_or_apart
def test_a_period_that_depends_on_both_time_and_step(together):
    cells = [(20240101, 0, 6), (20240101, 6, 12), (20240102, 3, 6), (20240103, 3, 6), (20240103, 6, 12)]
    ds = opened(filed([accumulated(start, end, dataDate=day) for day, start, end in cells], together))
    np.testing.assert_array_equal(ds.period / HOUR, [[6, 6], [3, np.nan], [3, 6]])


def test_running_totals_need_no_label():
    assert "period" not in opened(filed([accumulated(0, end) for end in (6, 12)], together=False)).coords


def test_daily_means_among_monthly_means_of_analyses():
    messages = [message(**over_runs(hours, every=6), month=month) for month, hours in ((1, 744), (2, 24))]
    assert (opened(filed(messages, together=False)).period / HOUR).values.tolist() == [744, 24]


@together_or_apart
def test_the_first_total_is_also_the_first_bucket_of_its_length(together):
    periods = [(0, 1), (0, 2), (1, 2), (0, 6), (5, 6), (0, 12), (6, 12), (11, 12)]
    ds = opened(filed([accumulated(*period, values=np.full(12, np.diff(period))) for period in periods], together))
    first = ds.isel(latitude=0, longitude=0)
    np.testing.assert_array_equal(first.tp, [1, 2, 6, 12])
    np.testing.assert_array_equal(first.tp_bucket_1h, [1, 1, 1, 1])
    np.testing.assert_array_equal(first.tp_bucket_6h, [np.nan, np.nan, 6, 6])


def test_an_update_brings_labels_and_first_buckets():
    grib("f01.grib", accumulated(0, 1))
    recipe = saved("*.grib")
    grib("f02.grib", accumulated(0, 2), accumulated(1, 2))
    grib("f04.grib", accumulated(0, 4), accumulated(2, 4))
    chunkbook.update(recipe)
    xr.testing.assert_identical(ds := xr.load_dataset(recipe), opened("*.grib"))
    assert (ds.tp_bucket_period / HOUR).values.tolist() == [1, 1, 2]


def layer(kind, top, bottom, **keys):
    for side, level in (("First", top), ("Second", bottom)):
        keys |= {f"typeOf{side}FixedSurface": kind, f"scaleFactorOf{side}FixedSurface": 0}
        keys[f"scaledValueOf{side}FixedSurface"] = level
    return message(**keys)


@together_or_apart
def test_layers_are_labelled_with_their_other_side(together):
    ds = opened(filed([layer(106, 0, 1), layer(106, 1, 4)], together))
    assert (ds.depthBelowLandLayer.values.tolist(), ds.bottomLevel.values.tolist()) == ([0, 1], [1, 4])


def test_soil_layers_that_share_a_bottom():
    assert set(opened(grib("a.grib", layer(151, 0, 3), layer(151, 2, 3)))) == {"t", "t_from0"}


@together_or_apart
def test_reforecasts_are_labelled_with_their_model_version(together):
    messages = [message(**template(60, modelVersionDate=20240100 + day), year=2004, day=day) for day in (1, 4)]
    assert opened(filed(messages, together)).modelVersionDate.values.tolist() == [20240101, 20240104]


def test_experiments_are_labelled_along_a_series_and_named_where_one_file_has_both():
    final, early = (message(**local(1, experimentVersionNumber=f"000{n}"), day=n) for n in (1, 5))
    assert opened(grib("a.grib", final, early)).expver.values.tolist() == [1, 5]
    both = grib("b.grib", early, revised := message(**local(1, experimentVersionNumber="0001"), day=5))
    assert set(assert_matches_eccodes([both])["/"]) == {"t_expver1", "t_expver5"}
    # Between two files it is still the user who chooses.
    paths = [grib("early.grib", early), grib("final.grib", final, revised)]
    assert "early.grib" in refusal(paths)
    xr.testing.assert_equal(
        opened(paths, overlap="last").t.reset_coords(drop=True), opened(paths[1]).t.reset_coords(drop=True)
    )


def test_members_that_share_a_number_are_named_whatever_their_order():
    negative, positive = (member(1, typeOfEnsembleForecast=kind) for kind in (2, 3))
    xr.testing.assert_equal(opened(grib("a.grib", negative, positive)), opened(grib("b.grib", positive, negative)))


def spectral(edition, direction, frequency, directions=(0, 180), **keys):
    keys["values"] = np.full(12, 10 * direction + frequency)
    if edition == 1:
        keys |= local(13, paramId=140251, directionNumber=direction, frequencyNumber=frequency)
        keys |= {"numberOfDirections": len(directions), "directionScalingFactor": 1, "scaledDirections": [*directions]}
    else:
        keys |= template(99, waveDirectionNumber=direction, waveFrequencyNumber=frequency)
        keys |= {"numberOfWaveDirections": len(directions), "scaleFactorOfWaveDirections": 0}
        keys["scaledValuesOfWaveDirections"] = [*directions]
    return message(sample="regular_ll_sfc", **keys)


@together_or_apart
@pytest.mark.parametrize("edition", [1, 2])
def test_spectra_have_dimensions(edition, together):
    cells = product((6, 0), (2, 1), (1, 2, 3))
    (spectrum,) = opened(filed([spectral(edition, *bin, step=step) for step, *bin in cells], together)).values()
    assert spectrum.dims == ("step", "directionNumber", "frequencyNumber", "latitude", "longitude")
    assert (spectrum == 10 * spectrum.directionNumber + spectrum.frequencyNumber).all()
    assert spectrum.GRIB_directions.tolist() == [0, 180]


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize("other", [(90, 270), (0, 120, 240)], ids=str)
def test_spectra_with_other_bins_are_kept_apart(edition, other):
    assert len(opened(filed([spectral(edition, 1, 1), spectral(edition, 1, 1, other, step=6)], together=False))) == 2


def test_generalised_levels_of_another_model_are_kept_apart():
    def on_vertical_grid(uuid, day):
        parts = sections(message(typeOfLevel="hybrid", level=2, day=day))
        product = bytearray(parts[4] + np.array([61, 2], ">f4").tobytes() + uuid)
        product[3], product[6], product[22] = len(product), 6, 150
        return framed(*(parts | {4: bytes(product)}).values())

    messages = [on_vertical_grid(bytes([uuid] * 16), day) for day, uuid in ((1, 1), (2, 1), (3, 2))]
    assert sorted(int(v.notnull().sum()) for v in opened(filed(messages, together=False)).values()) == [12, 24]


def test_a_reference_time_that_is_called_the_verifying_time_is_reported():
    recipe = chunkbook.build(grib("a.grib", message(step=6, significanceOfReferenceTime=2)))
    assert "verifying time" in str(recipe.info()["unsupported"])


# Grids


def plane(number, south, west, **keys):
    first = {"latitudeOfFirstGridPointInDegrees": south, "longitudeOfFirstGridPointInDegrees": west}
    size = {"Ni": 4, "Nj": 3, "numberOfDataPoints": 12}
    return {"gridDefinitionTemplateNumber": number, "shapeOfTheEarth": 6, **size, **first, "scanningMode": 64, **keys}


def mercator(west, orientation, north=19.27):
    last = {"latitudeOfLastGridPointInDegrees": north, "longitudeOfLastGridPointInDegrees": west + 2.01}
    spacing = {"LaDInDegrees": 20, "DiInMetres": 70000, "DjInMetres": 70000}
    return plane(10, 18, west, **last, **spacing, orientationOfTheGridInDegrees=orientation)


def lambert(latitude, **keys):
    cone = dict.fromkeys(("LaDInDegrees", "Latin1InDegrees", "Latin2InDegrees"), latitude)
    return plane(30, latitude, 290, **cone, LoVInDegrees=295, DxInMetres=50000, DyInMetres=50000, **keys)


PLACED_GRIDS = {
    "Hawaii": mercator(198, orientation=200),
    "Puerto Rico, back and forth": mercator(291, orientation=295) | {"scanningMode": 80},
    "a meridian below 90": mercator(44, orientation=45),
    "CONUS, back and forth": lambert(25, scanningMode=80),
    "Argentina": lambert(-35, projectionCentreFlag=128),
}


@pytest.mark.parametrize("name", PLACED_GRIDS)
def test_grids_are_placed_as_in_eccodes(name):
    ds = assert_matches_eccodes([grib("a.grib", message(grid=PLACED_GRIDS[name]))])["/"]
    x, y = np.meshgrid(ds.x, ds.y)
    longitudes, latitudes = transform(ds.spatial_ref.crs_wkt, "EPSG:4326", x.ravel(), y.ravel())
    np.testing.assert_allclose(latitudes, ds.latitude.values.ravel(), rtol=0, atol=1e-4)
    np.testing.assert_allclose(np.mod(longitudes, 360), ds.longitude.values.ravel() % 360, rtol=0, atol=1e-4)


def test_a_mercator_grid_that_truly_lies_at_an_angle_is_refused():
    assert "at an angle" in refusal(grib("a.grib", message(grid=mercator(198, orientation=30, north=20.2))))


def test_a_projection_on_another_earth_is_refused():
    paths = [
        grib(f"{n}.grib", message(grid=lambert(25, shapeOfTheEarth=shape), day=n))
        for n, shape in ((1, 6), (2, 6), (3, 0))
    ]
    assert "3.grib" in refusal(paths)


def test_turned_grids_with_other_poles_are_refused():
    turned = {"sample": "rotated_ll_pl", "angleOfRotationInDegrees": 10}
    poles = enumerate((-40, -40, -30), 1)
    paths = [grib(f"{n}.grib", message(**turned, latitudeOfSouthernPoleInDegrees=pole, day=n)) for n, pole in poles]
    assert "3.grib" in refusal(paths)


@pytest.mark.parametrize(("edition", "east"), [(1, -179), (1, 181), (2, 181)])
def test_a_grid_across_the_antimeridian_keeps_its_order(edition, east):
    ends = {"longitudeOfFirstGridPointInDegrees": 178, "longitudeOfLastGridPointInDegrees": east}
    ds = opened(grib("a.grib", message(edition, grid=SMALL | ends | {"iDirectionIncrementInDegrees": 1})))
    assert ds.longitude.values.tolist() == [178, 179, 180, 181]


def test_the_editions_spell_western_longitudes_differently():
    ends = {"longitudeOfFirstGridPointInDegrees": -40, "longitudeOfLastGridPointInDegrees": -10}
    paths = [grib(f"{n}.grib", message(n, grid=SMALL | ends, day=n, values=np.arange(12))) for n in (1, 2)]
    ds = opened(paths)
    assert ds.longitude.values.tolist() == [-40, -30, -20, -10]
    np.testing.assert_array_equal(ds.t[0], ds.t[1])


# From the trackers of cfgrib and Herbie


def test_fields_with_equal_values_and_other_kinds_of_step():
    kinds = [{"step": 6}, {"stepType": "rms", "stepRange": "0-6"}]
    assert set(opened(grib("a.grib", *[message(**kind, values=np.zeros(12)) for kind in kinds]))) == {"t", "t_rms"}


def test_averages_over_a_quarter_of_an_hour():
    messages = [message(stepType="rms", stepUnits=0, stepRange=f"{end - 15}m-{end}m") for end in (45, 60, 75)]
    t = opened(grib("subh.grib", *messages)).t
    assert ((t.step / HOUR).values.tolist(), t.GRIB_interval) == ([0.75, 1, 1.25], "15min")


def test_surface_pressure_on_one_of_the_model_levels():
    levels = hybrid(0, 9, 0, 0, 0.5, 1)
    messages = [message(**levels | {"level": n}) for n in (2, 1)] + [message(**levels | {"level": 1}, paramId=152)]
    assert set(assert_matches_eccodes([grib("a.grib", *messages)])["/"]) == {"t", "lnsp"}


def test_seasonal_means_say_which_month_they_are_of():
    """Their valid time is the first moment of the next month."""
    months = {202401: 744, 202402: 1440}
    messages = [
        message(**local(16, verifyingMonth=month), timeRangeIndicator=10, step=months[month]) for month in months
    ]
    assert opened(grib("a.grib", *messages)).verifyingMonth.values.tolist() == [202401, 202402]
