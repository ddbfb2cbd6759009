"""Dates that the files hold as text become a time axis in their true order, or are refused."""

import locale
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import chunkbook
from chunkbook.combine.dates.text import parse_date

from support.helpers import opened, refusal, write, write_all

DAYS = pd.to_datetime(["2020-01-30", "2020-01-31", "2020-02-01"])


def wrf(day, hours=(0, 12), xtime=False):
    times = pd.Timestamp(2005, 8, day) + pd.to_timedelta(list(hours), "h")
    texts = np.array(times.strftime("%Y-%m-%d_%H:%M:%S"), "S19")
    frames = xr.Dataset({"T2": (("Time", "x"), [[day, hour] for hour in hours]), "Times": ("Time", texts)})
    if xtime:
        frames = frames.assign_coords(XTIME=("Time", times))
    return write(f"wrfout_d01_2005-08-{day}_{hours[0]:02}", frames, unlimited_dims=["Time"])


def scenes(values):
    """Each holds its value as an attribute and as a variable."""
    return write_all(
        [xr.Dataset({"v": ("x", [n]), "when": each}, attrs={"when": each}) for n, each in enumerate(values)]
    )


@pytest.mark.parametrize("xtime", [False, True])
@pytest.mark.parametrize("options", [{}, {"variables": "T2"}, {"dim": "Time"}, {"lazy": True}], ids=str)
def test_wrf_frames_are_dated_by_their_text(xtime, options):
    ours = opened([wrf(day, xtime=xtime) for day in (29, 27, 28)], **options)
    assert_array_equal(ours.Time, pd.date_range("2005-08-27", periods=6, freq="12h"))
    assert_array_equal(ours.T2, np.c_[ours.Time.dt.day, ours.Time.dt.hour])


def test_a_wrf_run_grows():
    wrf(27, [0]), wrf(27, [6])
    chunkbook.build("wrfout*").save("run.recipe")
    wrf(27, [12, 18])
    chunkbook.update("run.recipe")
    assert xr.open_dataset("run.recipe").Time.dt.hour.values.tolist() == [0, 6, 12, 18]


def test_a_frame_that_was_never_dated():
    blank = write("wrfout_cut", xr.Dataset({"T2": (("Time", "x"), [[0, 0]]), "Times": ("Time", np.array([""], "S19"))}))
    assert "wrfout_cut" in refusal([wrf(27), wrf(28), blank])


@pytest.mark.parametrize(
    "written",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.%f UTC",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d_%H%M",
        "%Y%m%d%H%M%S",
        "%Y%j%H%M%S",
        "%Y-%jT%H:%M",
        "%Y:%m:%d %H:%M:%S",
        "%Y-%m-%d_%H_%M_%S",
        "%Y/%m/%d %H:%M",
        "%d-%b-%Y %H:%M",
        "%d%b%Y %H:%M",
        "%B %d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%d.%m.%Y %H:%M",
        "%m/%d/%Y %H:%M",
    ],
)
def test_spellings_that_have_one_reading(written):
    time = datetime(2020, 1, 31, 18, 30)
    assert parse_date(time.strftime(written)) == time


@pytest.mark.parametrize("text", ["2020-01-31T20:30+02:00", "2020-01-31 13:30:00 -0500", "20200131T1930+01"])
def test_zones(text):
    assert parse_date(text) == datetime(2020, 1, 31, 18, 30)


@pytest.mark.parametrize("text", ["01/02/2020", "30-Jan-20", "20101212010151", "2020-02-30", "2020.5", "r1i1p1", ""])
def test_text_with_no_reading_or_with_several(text):
    assert parse_date(text) is None


@pytest.mark.parametrize("source", ["attr", "var"])
@pytest.mark.parametrize("written", ["%d-%b-%Y", "%d/%m/%Y", "%m/%d/%Y", "%B %d, %Y"])
def test_texts_are_put_in_the_order_of_time(source, written):
    ours = opened(scenes(DAYS.strftime(written)), coord=f"time={source}:when")
    assert_array_equal(ours.time, DAYS)
    assert_array_equal(ours.v[:, 0], [0, 1, 2])


@pytest.mark.parametrize("source", ["attr", "var"])
@pytest.mark.parametrize(
    ("values", "written"),
    [
        (["30-JAN-20", "31-Jan-20", "1-feb-20"], "%d-%b-%y"),
        (["day 30 of 2020, 00:00", "day 31 of 2020, 00:00", "day 32 of 2020, 00:00"], "day %j of %Y, %H:%M"),
        ([300120, 310120, 10220], "%d%m%y"),
        ([20200130.0, 20200131.0, 20200201.0], "%Y%m%d"),
    ],
)
def test_a_given_format(source, values, written):
    assert_array_equal(opened(scenes(values), coord=f"time={source}:when:{written}", variables="v").time, DAYS)


def test_a_given_format_does_not_depend_on_the_locale(monkeypatch):
    monkeypatch.setattr("calendar.month_abbr", ["", *"ABCDEFGHIJKL"])
    monkeypatch.setattr(locale, "getlocale", lambda *_: ("de_DE", "UTF-8"))
    files = scenes(["30-Jan-2020", "31-Jan-2020", "01-Feb-2020"])
    assert_array_equal(opened(files, coord="time=attr:when:%d-%b-%Y").time, DAYS)


@pytest.mark.parametrize(
    ("texts", "coord", "words"),
    [
        (["01/02/2020", "02/02/2020"], "time=attr:when", ["attr:when:%d/%m/%Y", "attr:when:%m/%d/%Y", "01/02/2020"]),
        (["30-Jan-20", "01-Feb-20"], "epoch=var:when", ["var:when:%d-%b-%y"]),
        (["2020-01-30", "unknown"], "time=attr:when", ["f1.nc", "unknown"]),
        (["30 janv. 2020", "1 févr. 2020"], "time=attr:when", ["attr:when:FORMAT"]),
        (["2020-01-30", "30.1.2020"], "time=attr:when:%Y-%m-%d", ["f1.nc", "30.1.2020"]),
    ],
)
def test_doubtful_text_is_refused(texts, coord, words):
    message = refusal(scenes(texts), coord=coord)
    assert all(word in message for word in words), message


def test_version_numbers_stay_text():
    assert opened(scenes(["1.2.10", "1.2.11"]), coord="version=attr:when").version[0] == "1.2.10"


@pytest.mark.parametrize(
    ("dim", "form"), [("time", "strings"), ("time", "characters"), ("acquired", "strings"), ("acquired", "scalar")]
)
def test_a_coordinate_of_text(dim, form):
    def scene(number, text):
        labelled = xr.Dataset({"v": (dim, [number])}, {dim: np.array([text], "S" if form == "characters" else object)})
        return labelled.isel({dim: 0}).expand_dims(x=1) if form == "scalar" else labelled

    ours = opened(write_all(scene(n, text) for n, text in enumerate(DAYS.strftime("%d-%b-%Y"))))
    assert_array_equal(ours[dim], DAYS)
    assert_array_equal(ours.v.squeeze(), [0, 1, 2])
