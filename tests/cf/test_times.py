import cftime
import numpy as np
import pytest

from chunkbook.cf import times
from chunkbook.errors import FormatError

HOUR = times.NANOSECONDS["hours"]


@pytest.mark.parametrize("calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"])
@pytest.mark.parametrize(
    "units",
    [
        "days since 1978-01-01 12:00:00",
        "hours since 1-1-1",
        "seconds since 2020-02-28T06:30:15Z",
        "minutes since 2020-01-01 00:00:00 -05:30",
    ],
)
def test_times_are_the_dates_of_cftime(units, calendar):
    expected = cftime.num2date(1000, units, calendar).isoformat().removesuffix("T00:00:00")
    assert times.format_time(1000, units, calendar) == expected


def test_a_date_far_from_1970_is_exact():
    assert times.format_time(4_999_999.5, "hours since 0001-01-01", "noleap") == "0571-10-11T07:30:00"


@pytest.mark.parametrize(
    ("units", "clock"),
    [
        ("Hrs since 1970", (HOUR, 0)),
        ("s since 1970-01-01_01", (10**9, HOUR)),
        ("ms since 1970-1-1 0:0:0.25 UTC", (10**6, 250_000_000)),
        ("hour since 1970-01-01 06:30:00 0:00", (HOUR, 13 * HOUR // 2)),
        ("h since 1970-01-01 00:00 +0100", (HOUR, -HOUR)),
        ("hours since 1970-01-01 0600", (HOUR, 6 * HOUR)),
        ("hours since 19700102T0600Z", (HOUR, 30 * HOUR)),
        ("hours since 1970/01/02 06:00 -6:00", (HOUR, 36 * HOUR)),
        ("hours since 2-JAN-1970 06:00:00", (HOUR, 30 * HOUR)),
        ("hours since 13/01/1970", (HOUR, 12 * 24 * HOUR)),
    ],
)
def test_spellings_of_units(units, clock):
    assert times.parse_units(units, "standard") == clock


@pytest.mark.parametrize(
    "units",
    [
        "days",
        "months since 2020-01-01",
        "days since 2021-02-29",
        "days since launch",
        "days since 01-02-2020",
        "days since 2020-01-01 25:70",
        "days since 2020-01-01 600",
    ],
)
def test_units_that_cannot_be_converted(units):
    with pytest.raises(FormatError):
        times.parse_units(units, "standard")
    assert times.format_time(3, units, "standard") == "3"


def test_a_month_has_a_fixed_length_in_the_360_day_calendar():
    assert times.parse_units("months since 1970-01-01", "360_day").tick == 30 * 24 * HOUR


def test_calendars_have_one_name_each():
    assert [times.calendar_of({"calendar": name}) for name in (" Gregorian", "365_day")] == ["standard", "noleap"]
    assert times.calendar_of({}) == "standard"


def test_recounting_loses_no_digit_and_keeps_what_is_missing():
    days = times.parse_units("days since 2020-01-02", "standard")
    nanoseconds = times.parse_units("nanoseconds since 2020-01-01", "standard")
    counted = times.recount(np.array([9999.5, np.nan]), np.array([False, True]), days, nanoseconds)
    assert counted.tolist() == [10000 * 24 * HOUR + 12 * HOUR, times.NOT_A_TIME]
    with pytest.raises(FormatError, match="too far"):
        times.recount(np.array([200_000]), np.array([False]), days, nanoseconds)
