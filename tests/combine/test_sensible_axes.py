"""Time axes that make no sense are refused, and those that only look odd are not. Fixed fields serve all members."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import chunkbook

from support.helpers import day, opened, refusal, saved, write, write_all


@pytest.mark.parametrize(
    ("steps", "said"), [((2, 3, 3), "step 2 repeats 2020-01-04"), ((2, 4, 3), "step 2 is 2020-01-04, after 2020-01-05")]
)
def test_times_out_of_order_within_a_file(steps, said):
    files = write_all([day(0, 1), day(*steps), day(5, 6)])
    message = refusal(files)
    assert "f1.nc" in message and said in message and 'dim=["time"]' in message
    assert_array_equal(opened(files, dim="time").tas, day(0, 1, *sorted(steps), 5, 6).tas)
    assert_array_equal(opened(files, on_error="skip").tas, day(0, 1, 5, 6).tas)


def test_a_single_file_and_lists_of_points_may_repeat_times():
    assert opened(write("one.nc", day(1, 1, 0))).sizes["time"] == 3
    points = write_all([day(*steps).assign_attrs(featureType="point") for steps in [(0, 0), (1, 1)]])
    assert opened(points).sizes["time"] == 4


def means(cells, stamp=0.5, attribute="bounds", name="tas"):
    cells = np.array(cells, float)
    dataset = day(*(cells[:, 0] + stamp * (cells[:, 1] - cells[:, 0])), name=name)
    dataset.time.attrs[attribute] = "time_bnds"
    return dataset.assign(time_bnds=(("time", "nb"), cells))


DAYS = [(n, n + 1) for n in range(31)]


@pytest.mark.parametrize(
    "datasets",
    [
        [means(DAYS[:20]), means(DAYS[20:]), means([(0, 30)])],
        [means(DAYS[:20]), means(DAYS[20:]), means([(0, 31)]) + 1],
        [means([(0, 0.25)], 1), means([(0.25, 0.5)], 1), means([(0, 0.5)], 0.25)],
    ],
    ids=["monthly", "on-the-stamp-of-a-day", "twice-as-long"],
)
def test_two_frequencies_are_refused(datasets):
    files = write_all(datasets)
    for options in ({}, {"dim": "time"}, {"overlap": "last"}):
        message = refusal(files, **options)
        assert "two frequencies" in message and "f2.nc" in message
    assert opened(files, on_error="skip").sizes["time"] == datasets[0].sizes["time"] + datasets[1].sizes["time"]


def test_two_frequencies_can_be_joined_without_their_bounds():
    files = write_all([means(DAYS), means([(0, 30)])])
    assert 'drop="time_bnds"' in refusal(files)
    assert opened(files, drop="time_bnds").sizes["time"] == 32


def test_an_update_takes_no_other_frequency():
    write("f0.nc", means([(0, 30)]))
    path = saved("f*.nc")
    write("f1.nc", means(DAYS))
    with pytest.raises(chunkbook.BuildError, match=r"f1\.nc"):
        chunkbook.update(path)


@pytest.mark.parametrize(
    "datasets",
    [
        [means([(max(n - 3, 0), min(n + 4, 10))]) for n in range(10)],
        [means([(0, n)], 1) for n in (1, 2, 3, 8)],
        [means([cell], 1) for cell in [(0, 3), (0, 6), (6, 9), (6, 12)]],
        [means([(0, 10_000)], 0.001, "climatology"), means([(30, 1_000)], 0.1, "climatology")],
        [means([(0, 31)]), means([(31, 32), (32, 33)])],
    ],
    ids=["running-means", "running-totals", "buckets", "climatologies", "one-after-the-other"],
)
def test_cells_may_overlap_or_differ_for_good_reasons(datasets):
    assert_array_equal(opened(write_all(datasets)).tas, xr.concat([each.tas for each in datasets], "time"))


def field(name, salt=0, **attrs):
    return day(0, name=name, salt=salt, **attrs).isel(time=0, drop=True)


MEMBER = {"member": r"_r(\d)"}


def test_a_fixed_field_of_some_members_serves_all_unless_it_differs():
    files = [write(f"tas_r{member}.nc", day(0, 1, salt=member)) for member in (1, 2, 3)]
    files += [write("area_r1.nc", field("area")), write("rain_r1.nc", day(0, 1, name="rain"))]
    files += [
        write(f"{name}_r{m}.nc", field(name, salt * m)) for name, salt in [("land", 0), ("trend", 1)] for m in (1, 2)
    ]
    recipe = chunkbook.build(files, coord=MEMBER)
    result = recipe.to_xarray()
    assert_array_equal(result["area"], field("area")["area"])
    assert result.land.dims == ("lat", "lon")
    assert result.trend.sel(member=3).isnull().all() and result.rain.sel(member=2).isnull().all()
    assert "area has no time and is in only some files, so it serves every member" in recipe.info()["notes"]


def test_among_fields_without_time_only_known_fixed_ones_serve_all():
    files = [write(f"tas_r{member}.nc", field("tas", member, cell_measures="area: areacella")) for member in (1, 2)]
    files += [write("areacella_r1.nc", field("areacella")), write("rain_r1.nc", field("rain"))]
    result = opened(files, coord=MEMBER)
    assert result.areacella.dims == ("lat", "lon")
    assert result.rain.sel(member=2).isnull().all()
