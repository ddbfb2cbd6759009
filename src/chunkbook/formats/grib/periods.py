"""A field's step, and the period that a sum, mean or extreme is taken over."""

from datetime import datetime, timedelta
from typing import NamedTuple

from chunkbook.codecs.eccodes import GribKeys
from chunkbook.errors import FormatError
from chunkbook.formats.grib.traits import number_as_word

_SECONDS_BY_UNIT = {
    2: {0: 60, 1: 3600, 2: 86400, 10: 10800, 11: 21600, 12: 43200, 13: 1},
    1: {0: 60, 1: 3600, 2: 86400, 10: 10800, 11: 21600, 12: 43200, 13: 900, 14: 1800, 15: 1, 254: 1},
}
"""By edition and then by the code of a unit of time."""
_MONTHS_BY_UNIT = {3: 1, 4: 12, 5: 120, 6: 360, 7: 1200}

# GRIB 1's time range indicators
_AVERAGE_BEFORE = 6
_AVERAGE_AROUND = 7
_OVER_SEVERAL_RUNS = (113, 114, 123, 124)
"""Means and sums of N forecasts or analyses, whose reference times are P2 apart."""

# GRIB 2's types of time increment: what advances from one of the processed fields to the next
_REFERENCE_TIME_ADVANCES = 1
_FORECAST_TIME_ADVANCES = 2
_FIRST_LOCAL_CODE = 192
_MISSING_CODE = 255
_ERA_20CM = "1605"
"""The experiment whose monthly means ecCodes counts into the step, whatever their type of increment."""


class TimeSpan(NamedTuple):
    """A length of time. Months are counted apart, since their length depends on the date."""

    months: int = 0
    seconds: int = 0

    def after(self, time: datetime) -> datetime:
        """Return the time that is this much later."""
        if self.months:
            year, month = divmod(time.year * 12 + time.month - 1 + self.months, 12)
            time = time.replace(year, month + 1, 1) + timedelta(days=time.day - 1)
        return time + timedelta(seconds=self.seconds) if self.seconds else time

    def as_word(self) -> str:
        """Return it as '6h', '15min' or '1mo'."""
        if self.months:
            return f"{self.months}mo"
        if self.seconds % 3600:
            return f"{number_as_word(self.seconds / 60)}min"
        return f"{self.seconds // 3600}h"


class GribTiming(NamedTuple):
    """When a field is for, counted from its reference time."""

    start: TimeSpan = TimeSpan()
    """Until the start of its period, or until its moment if it has no period."""
    step_length: TimeSpan = TimeSpan()
    """From there to its step."""
    period: TimeSpan = TimeSpan()
    """The length of its period. That is `step_length`, except in a statistic of several runs."""
    sampling: str = ""
    """How a statistic of several runs, or of other statistics, was made, as in 'every24h' or 'of2in24h'."""


def time_span(count: int, unit: int, edition: int) -> TimeSpan:
    """Return `count` of the unit of time that has this code."""
    if unit in _MONTHS_BY_UNIT:
        return TimeSpan(months=count * _MONTHS_BY_UNIT[unit])
    if unit in _SECONDS_BY_UNIT[edition]:
        return TimeSpan(seconds=count * _SECONDS_BY_UNIT[edition][unit])
    if count:
        raise FormatError(f"a GRIB message counts its step in an unknown unit ({unit})")
    return TimeSpan()


def has_grib1_steps(keys: GribKeys) -> bool:
    """ecCodes has none for climatologies and many statistics of a series of runs, although it reads their values."""
    try:
        keys.integer("endStep")
    except keys.error:
        return False
    return True


def read_grib1_timing(keys: GribKeys, unit: int) -> GribTiming:
    """Return the timing of a message whose steps ecCodes gives as plain counts of `unit`."""
    indicator = keys.integer("timeRangeIndicator")
    p1 = keys.integer("P1")
    p2 = keys.integer("P2")
    if has_grib1_steps(keys):
        start = keys.integer("startStep")
        end = keys.integer("endStep")
    elif indicator in (_AVERAGE_BEFORE, _AVERAGE_AROUND):
        start = -p1
        end = -p2 if indicator == _AVERAGE_BEFORE else p2
    else:
        start = end = 0

    length = time_span(end - start, unit, edition=1)
    timing = GribTiming(time_span(start, unit, edition=1), step_length=length, period=length)
    if indicator in _OVER_SEVERAL_RUNS and p2:
        period = time_span(keys.integer("numberIncludedInAverage") * p2, unit, edition=1)
        return timing._replace(period=period, sampling=f"every{time_span(p2, unit, edition=1).as_word()}")
    return timing


class _StatisticalRange(NamedTuple):
    """One of the nested ranges of time of a GRIB 2 statistic, such as the month or the day in a mean of maxima."""

    process: int
    increment_type: int
    length: int
    length_unit: int
    increment: int
    increment_unit: int

    def span(self) -> TimeSpan:
        return time_span(self.length, self.length_unit, edition=2)


_RANGE_KEYS = (
    "typeOfStatisticalProcessing",
    "typeOfTimeIncrement",
    "lengthOfTimeRange",
    "indicatorOfUnitForTimeRange",
    "timeIncrement",
    "indicatorOfUnitForTimeIncrement",
)


def read_grib2_timing(keys: GribKeys) -> GribTiming:
    """Return the timing of a message. The first of its ranges of time, if it has any, is the outermost."""
    if "forecastTime" not in keys:
        return GribTiming()
    start = time_span(keys.integer("forecastTime"), keys.integer("indicatorOfUnitOfTimeRange"), edition=2)
    if "lengthOfTimeRange" not in keys:
        return GribTiming(start)
    columns = [keys.array(key).astype(int).tolist() for key in _RANGE_KEYS]
    ranges = [_StatisticalRange(*row) for row in zip(*columns, strict=True)]
    outermost, *inner = ranges

    # A range over which the reference time advances, and not the forecast time, adds nothing to the step.
    if inner:
        in_step = [one for one in ranges if one.increment_type == _FORECAST_TIME_ADVANCES]
    elif outermost.increment_type != _REFERENCE_TIME_ADVANCES or keys.text("experimentVersionNumber") == _ERA_20CM:
        in_step = ranges
    else:
        in_step = []
    step_length = in_step[0].span() if in_step else TimeSpan()

    # NCEP's own kinds of statistic put a count of fields where the length belongs.
    has_length = _is_time_unit(outermost.length_unit) and not _FIRST_LOCAL_CODE <= outermost.process < _MISSING_CODE
    return GribTiming(start, step_length, outermost.span() if has_length else step_length, _sampling(ranges))


def _sampling(ranges: list[_StatisticalRange]) -> str:
    """A monthly mean of the analyses at noon is not that of all hours, and a mean of maxima is not one of minima."""
    outermost, *inner = ranges
    words = []
    is_over_runs = outermost.increment_type == _REFERENCE_TIME_ADVANCES
    if is_over_runs and outermost.increment and _is_time_unit(outermost.increment_unit):
        words.append(f"every{time_span(outermost.increment, outermost.increment_unit, edition=2).as_word()}")
    for one in inner:
        length = one.span().as_word() if _is_time_unit(one.length_unit) else one.length
        words.append(f"of{one.process}in{length}")
    return "_".join(words)


def _is_time_unit(code: int) -> bool:
    return code in _MONTHS_BY_UNIT or code in _SECONDS_BY_UNIT[2]
