"""Every option that a refusal offers is run as the shell would split it, and must give the right dataset."""

import os
import re
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

import chunkbook
from chunkbook import spelling
from chunkbook.cli import app

from support.helpers import LAT, LON, day, refusal, write, write_all
from support.tiff_files import write_tiff

ODD_TEXT = "it's a (50%d) $HOME; [é]+"
WORD = r"""(?:'[^']*'|"'"|[^\s'])+"""
OFFER = re.compile(rf"(?:--(?:coord|dim|pad|wrap|assume-same|rename|drop|attr|units) (?!or |and ){WORD} ?)+")


def offers(inputs, **options):
    """The flags of each offer with a value, in the order of the message. Those that leave files out do not count."""
    with spelling.command_line():
        message = refusal(inputs, **options)
    return [shlex.split(offer.strip().rstrip(".,")) for offer in OFFER.findall(message)]


def built_with(flags, inputs="."):
    Path(".out.recipe").unlink(missing_ok=True)
    result = CliRunner().invoke(app, ["build", inputs, "-o", ".out.recipe", *flags])
    assert result.exit_code == 0, (flags, result.output, result.exception)
    return xr.load_dataset(".out.recipe")


def as_advised(inputs="."):
    """Run every offer, and return the dataset of the first."""
    datasets = [built_with(flags, inputs) for flags in offers(inputs)]
    return datasets[0]


def timeless(step, **options):
    return day(step, **options).isel(time=0, drop=True)


@pytest.mark.parametrize(
    ("name", "labels", "dim", "expected"),
    [
        ("tas_r{}_{step}.nc", [1, 2, 10], "member", [1, 2, 10]),
        ("tas_Amon_X-1_{}_gn_{step}.nc", ["r1i1p1f1", "r1i2p1f1", "r2i1p1f1"], "member", None),
        ("{step}.atmos.tile{}.nc", [1, 2, 3], "tile", None),
        ("tas_{}_ssp_{step}.nc", ["ACCESS-CM2", "CESM2", "MPI-ESM1-2-HR"], "label", None),
        ("mem{:03}/out/{step}.nc", [1, 2, 3], "member", None),
        ("{}/{step}.nc", ["high", "low", "mid"], "label", None),
        (ODD_TEXT + "_{}_" + ODD_TEXT + "_{step}.nc", ["a b", "c'd", "e$f"], "label", None),
        ("{step}_" + ODD_TEXT + "{}.nc", ["x", "y", "z"], "label", None),
    ],
)
def test_what_differs_in_the_names_becomes_a_dimension(name, labels, dim, expected):
    for (salt, label), step in product(enumerate(labels), range(3)):
        write(name.format(label, step=step), day(step, salt=salt).assign_attrs(tracking_id=f"{label}{step}"))
    ours = as_advised()
    assert dict(ours.tas.sizes) == {dim: 3, "time": 3, "lat": len(LAT), "lon": len(LON)}
    assert all(str(want) in str(got) for got, want in zip(ours[dim].values, expected or labels, strict=True))
    assert_array_equal(ours.tas.transpose(dim, ...), [day(0, 1, 2, salt=salt).tas for salt in range(3)])


def test_the_cure_comes_before_what_loses_data():
    message = refusal([write(f"tas_r{n}.nc", day(0, salt=n)) for n in (1, 2)])
    assert message.index(r'coord={"member": "_r(\\d+)"}') < message.index("overlap=") < message.index("exclude=")


def test_what_differs_in_an_attribute():
    runs = list(product(["rcp45", "rcp85"], range(2)))
    write_all(
        day(step, salt=int(run[3])).assign_attrs({"the scenario": run, "history": n})
        for n, (run, step) in enumerate(runs)
    )
    assert_array_equal(as_advised().tas.sel(the_scenario="rcp85"), day(0, 1, salt=8).tas)


def test_models_and_members_get_a_dimension_each():
    for (salt, model), member in product(enumerate(["CESM2", "MIROC6"]), (1, 2)):
        run = day(0, 1, salt=10 * salt + member).assign_attrs(source_id=model)
        write(f"tas_{model}_r{member}i1p1f1.nc", run)
    assert_array_equal(as_advised().tas.sel(source_id="MIROC6", member="r2i1p1f1"), day(0, 1, salt=12).tas)


def test_members_that_are_cut_into_files_differently():
    write("tas_r1_a.nc", day(0, 1, 2, 3))
    write("tas_r2_a.nc", day(0, 1, salt=1)), write("tas_r2_b.nc", day(2, 3, salt=1))
    assert_array_equal(as_advised().tas.sel(member=2), day(0, 1, 2, 3, salt=1).tas)


def test_an_offer_keeps_the_labels_that_were_given():
    for step, member in product((1, 2), (1, 2)):
        write(f"{step:02}Jan20_m{member}.nc", timeless(step, salt=member))
    (flags,) = offers(".", coord="time=%d%b%y")
    assert_array_equal(built_with(flags).tas.sel(member=2, time="2020-01-02"), timeless(2, salt=2).tas)


@pytest.mark.parametrize("bands", [["B04", "B11"], ["B04", "B8A"], ["nir", "red"]])
def test_bands_in_files_of_their_own(bands):
    for (number, band), date in product(enumerate(bands), (60, 65)):
        write_tiff(f"HLS.S30.T10SEG.20200{date}T185321.v2.0.{band}.tif", np.full((1, 2, 2), date + number, "i2"))
    ours = as_advised().band_data.isel(x=0, y=0).squeeze(drop=True)
    assert_array_equal(ours.transpose("time", ...), [[60, 61], [65, 66]])


def test_faces_that_each_have_their_own_grid():
    for face, step in product((1, 2, 3), (0, 1)):
        values = np.full((1, 2, 2), 10.0 * face + step)
        cube = day(step)[["time"]].assign(v=(("time", "y", "x"), values))
        write(f"day{step}.tile{face}.nc", cube.assign_coords(lat=(("y", "x"), np.eye(2) * face)))
    ours = as_advised()
    assert_array_equal(ours.v[..., 0, 0], [[10, 11], [20, 21], [30, 31]])
    assert_array_equal(ours.lat[:, 0, 0], [1, 2, 3])


def test_a_counter_of_the_files_is_not_offered_as_a_dimension():
    assert offers(write_all([day(0), day(1), day(1, salt=1), day(2)])) == []


@pytest.mark.parametrize(
    ("names", "readings"),
    [
        (["200103.nc", "200104.nc"], [["2001-03", "2001-04"], ["2020-01-03", "2020-01-04"]]),
        (["01-02-2020.nc", "01-03-2020.nc"], [["2020-02", "2020-03"], ["2020-01-02", "2020-01-03"]]),
        (["Jan2020.nc", "Jul2021.nc"], [["2020-01", "2021-07"]]),
        (["20200101_0001.nc", "20200101_0002.nc"], [["2020-01-01T00:01", "2020-01-01T00:02"]]),
        (
            [f"{ODD_TEXT}20240101_20200101.nc", f"{ODD_TEXT}20240102_20200102.nc"],
            [["2024-01-01", "2024-01-02"], ["2020-01-01", "2020-01-02"]],
        ),
        (
            ["x20101212010151.nc", "x20111212011151.nc"],
            [["2010-12-12T01:01:51", "2011-12-12T01:11:51"], ["2010-05", "2011-05"]],
        ),
    ],
)
def test_each_reading_of_the_names_is_offered(names, readings):
    for step, name in enumerate(names):
        write(name, timeless(step))
    dated = [ours for ours in map(built_with, offers(".")) if "time" in ours]
    assert [ours.time.to_index().tolist() for ours in dated] == [pd.to_datetime(each).tolist() for each in readings]
    assert all(np.array_equal(ours.tas, day(0, 1).tas) for ours in dated)


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d-%b-%y", "%d/%m/%Y"])
def test_a_date_in_an_attribute_is_offered(written):
    days = pd.date_range("2020-01-01", periods=2)
    write_all(timeless(step).assign_attrs(date=date) for step, date in enumerate(days.strftime(written)))
    assert_array_equal(as_advised().time, days)


def test_a_time_that_never_changes_is_replaced_by_the_date_in_the_names():
    for step in (0, 1):
        write(f"2020010{step + 1}.nc", day(step).assign_coords(time=day(0).time))
    ours = as_advised()
    assert_array_equal(ours.time, pd.date_range("2020-01-01", periods=2))
    assert_array_equal(ours.tas, day(0, 1).tas)


def test_a_choice_of_times_names_the_dimension_of_the_files():
    def records(start):
        steps = day(start, start + 1)
        time = steps.time.variable
        return steps.drop_vars("time").assign_coords(time_a=time, time_b=time).rename_dims(time="time_counter")

    write_all([records(2), records(0)])
    assert_array_equal(as_advised().tas, day(0, 1, 2, 3).tas)


def curvilinear(step, shift):
    grid = (("y", "x"), np.eye(2) + shift)
    return day(step)[["time"]].assign(v=(("time", "y", "x"), np.full((1, 2, 2), step))).assign_coords(nav_lat=grid)


ODD_ONES = {
    "another region": lambda: [day(0), day(1), day(2, lon=LON + 100)],
    "a wider region": lambda: [day(0), day(1), day(2, lon=np.arange(0, 71, 10.0))],
    "a coarser grid": lambda: [day(0), day(1), day(2, lon=LON[::2])],
    "a shifted grid": lambda: [day(0), day(1), day(2, lon=LON + 0.05)],
    "a finer grid elsewhere": lambda: [day(0), day(1), day(2, lon=LON / 4 + 140)],
    "another meridian": lambda: [day(n, lon=np.arange(0, 360, 90.0) - 135 * (n == 2)) for n in range(3)],
    "no coordinate": lambda: [day(0), day(1), day(2).drop_vars("lat")],
    "no time": lambda: [day(0), day(1), day(np.nan)],
    "another name": lambda: [day(0), day(1), day(2).rename(lat="y")],
    "another name for time": lambda: [day(0), day(1), day(2).rename(time="valid_time")],
    "other units": lambda: [day(0), day(1), day(2, units="degC")],
    "another 2-D grid": lambda: [curvilinear(0, 0), curvilinear(1, 0), curvilinear(2, 1)],
    "swaths": lambda: [curvilinear(n, n) for n in range(3)],
    "a height each": lambda: [day(0, salt=n).assign_coords(a=n, b=-n) for n in range(3)],
    "lists": lambda: [xr.Dataset({"v": (("a", "b"), np.ones((n, n + 1)))}) for n in (1, 2, 3)],
}


@pytest.mark.parametrize("name", ODD_ONES)
def test_every_offer_for_odd_files_builds_a_sound_dataset(name):
    datasets = ODD_ONES[name]()
    write_all(datasets)
    (variable,) = datasets[0].data_vars
    for flags in offers("."):
        ours = built_with(flags)
        assert ours[variable].count() == sum(each[variable].size for each in datasets), flags
        assert all(index.is_unique and not index.hasnans for index in ours.indexes.values()), flags
        assert "lon" not in ours or np.ptp(ours.lon.values) < 360, flags


def test_files_are_named_from_their_common_folder(tmp_path):
    files = [os.path.abspath(write(f"archive/run{n}/a.nc", day(0, salt=n))) for n in (1, 2)]
    os.mkdir("elsewhere"), os.chdir("elsewhere")
    message = refusal(files)
    assert message.count(str(tmp_path)) == 1 and "in run2/a.nc" in message


@pytest.mark.parametrize(
    ("absent", "words"),
    [
        ({(2, 1), (2, 2)}, "tas at member = 2 and time = 2020-01-02 to 2020-01-03"),
        ({(1, 0), (2, 3)}, "member = 1 and time = 2020-01-01; member = 2 and time = 2020-01-04"),
        ({(1, 1), (3, 1)}, "member = 1, 3 and time = 2020-01-02"),
    ],
)
def test_the_report_says_which_steps_and_members_are_missing(absent, words):
    present = set(product((1, 2, 3), range(4))) - absent
    files = [write(f"r{member}_{step}.nc", day(step, salt=member)) for member, step in sorted(present)]
    assert any(words in note for note in chunkbook.build(files, coord=r"member=r(\d)").info()["notes"])


@pytest.mark.parametrize("folder", ["%Y%m%d", "run_%Y-%m-%d_final/out", "%Y/%m/%d", "%Y/%j"])
def test_dates_in_folders_become_the_time(folder):
    dates = pd.date_range("2020-01-30", periods=3)
    for step, date in enumerate(dates):
        write(f"f/{date.strftime(folder)}/a.nc", timeless(step))
    ours = as_advised()
    assert_array_equal(ours.time, dates)
    assert_array_equal(ours.tas, day(0, 1, 2).tas)


def test_nested_domains_are_to_be_split_and_not_padded():
    for domain, step in product((1, 2), range(3)):
        dataset = day(step, lat=LAT[domain:], lon=LON[domain:]).drop_vars(["lat", "lon"])
        write(f"wrfout_d0{domain}_{step}.nc", dataset.assign_attrs(GRID_ID=domain))
    message = refusal(".")
    assert "split_by=" in message and "pad" not in message.replace(os.getcwd(), "")
