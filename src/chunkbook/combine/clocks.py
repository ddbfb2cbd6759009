"""One way of counting time for files that each have their own."""

from dataclasses import replace

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import from_stored
from chunkbook.combine.attributes import require_same
from chunkbook.combine.collection import Collection, Members
from chunkbook.combine.problems import OddFiles, leave_out_advice, most_common
from chunkbook.errors import BuildError, FormatError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Encoding
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout
from chunkbook.spelling import option

_YEAR = 31_556_952 * 10**9
_GREGORIAN = ("standard", "proleptic_gregorian")
_INT64 = np.dtype(np.int64)


def common_calendar(collection: Collection, members: Members) -> str:
    calendars = {header: times.calendar_of(header.attrs) for header in members.distinct}
    if len(set(calendars.values())) == 1:
        return calendars[members.headers[0]]
    if set(calendars.values()) == set(_GREGORIAN):
        # The two part ways only before 1583.
        clocks = _clocks(collection, members)
        if all(clock.epoch > (1583 - 1970) * _YEAR for clock in clocks.values()):
            return most_common([calendars[header] for header in members.headers])
    require_same(collection, members, "has another calendar", calendars.get, lambda h: f"calendar = {calendars[h]!r}")
    raise AssertionError("differing calendars are refused")


def counts_alike(collection: Collection, members: Members) -> bool:
    """Whether all files have one unit and epoch, however they spell them."""
    spellings = {header.attrs["units"] for header in members.distinct}
    return len(spellings) == 1 or len(set(_clocks(collection, members).values())) == 1


def common_clock(collection: Collection, family: list[Members], calendar: str) -> Encoding:
    """Whole numbers of the longest unit that loses nothing, from the earliest epoch.

    A family is a coordinate and its bounds, which must count alike.
    """
    clocks = {header: clock for members in family for header, clock in _clocks(collection, members).items()}
    earliest = min(clocks, key=lambda header: (clocks[header].epoch, header.attrs["units"]))
    epoch = clocks[earliest].epoch
    steps = [step for clock in clocks.values() for step in (clock.tick, clock.epoch - epoch)]

    def encoding(unit: str) -> Encoding:
        return Encoding(_INT64, True, times.with_unit(earliest.attrs["units"], unit), calendar)

    units = [unit for unit, tick in times.NANOSECONDS.items() if not any(step % tick for step in steps)]
    if all(header.layout.dtype.kind in "iu" and not header.layout.packing.is_scaled for header in clocks):
        return encoding(units[0])
    # Fractions are kept to the nanosecond where that fits in 64 bits and xarray would keep them too.
    if calendar not in _GREGORIAN and len(units) > 1:
        units.pop()
    if not all(members.is_held for members in family):
        return encoding(units[-1] if epoch > -70 * _YEAR or len(units) == 1 else "microseconds")
    while True:
        try:
            divisor = _common_divisor(family, encoding(units[-1])) * times.NANOSECONDS[units[-1]]
            return encoding(next(unit for unit in units if divisor % times.NANOSECONDS[unit] == 0))
        except FormatError:
            if len(units) == 1 or units.pop() != "nanoseconds":
                return encoding(units[-1])


def timed(layout: Layout, header: Header) -> Layout:
    """The layout, saying how its source counts time."""
    return layout if layout.time_units else replace(layout, time_units=text(header.attrs, "units"))


def _common_divisor(family: list[Members], encoding: Encoding) -> int:
    divisor = 0
    for members in family:
        by_header: dict[Header, list[np.ndarray]] = {}
        for header, values in zip(members.headers, members.values, strict=True):
            assert values is not None
            by_header.setdefault(header, []).append(values.ravel())
        for header, arrays in by_header.items():
            ticks = from_stored(np.concatenate(arrays), timed(header.layout, header), encoding)
            divisor = int(np.gcd.reduce(ticks[ticks != times.NOT_A_TIME], initial=divisor))
    return divisor


def _clocks(collection: Collection, members: Members) -> dict[Header, times.Clock]:
    clocks, failures = {}, {}
    for header in members.distinct:
        try:
            clocks[header] = times.parse_units(text(header.attrs, "units"), times.calendar_of(header.attrs))
        except FormatError as error:
            failures[header] = str(error)
    if failures:
        odd = {part: failures[h] for part, h in zip(members.parts, members.headers, strict=True) if h in failures}
        name = paths.shown(members.path)
        if collection.any_established(odd):  # they need no converting while all count alike
            subject = "is counted in units that cannot be converted"
            require_same(
                collection, members, subject, lambda h: h.attrs["units"], lambda h: f"units = {h.attrs['units']!r}"
            )
        raise BuildError(
            (OddFiles if clocks else Problem)(
                f"the files count {name!r} differently, and not in units that can be converted",
                {collection.location(part): why for part, why in odd.items()},
                leave_out_advice()
                if clocks
                else f"Take it from the file names with {option('coord')}, "
                f"or leave it out with {option('drop', name)}.",
            )
        )
    return clocks
