"""One calendar, epoch and unit for a time variable whose files each have their own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import from_stored
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.problems import OddFiles, leave_out_advice, most_common, require_same
from chunkbook.errors import BuildError, FormatError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Encoding
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout
from chunkbook.spelling import option

_GREGORIAN = frozenset({"standard", "proleptic_gregorian"})
_YEAR = 31_556_952 * 10**9
"""In nanoseconds. The two dates below are counted from 1970, as epochs are."""
_GREGORIAN_REFORM = (1583 - 1970) * _YEAR
_YEAR_1900 = (1900 - 1970) * _YEAR


def common_calendar(collection: Collection, fragments: Fragments) -> str:
    """Return the calendar of a time variable, or refuse the files that have another."""
    calendars = {header: times.calendar_of(header.attrs) for header in fragments.distinct_headers}
    if set(calendars.values()) == _GREGORIAN:
        # These two calendars differ only before the reform.
        clocks = _parse_units(collection, fragments).values()
        if all(clock.epoch > _GREGORIAN_REFORM for clock in clocks):
            return most_common([calendars[header] for header in fragments.headers])
    require_same(
        collection,
        fragments,
        "has another calendar",
        key=calendars.get,
        describe=lambda header: f"calendar = {calendars[header]!r}",
    )
    return calendars[fragments.headers[0]]


def has_one_time_unit(collection: Collection, fragments: Fragments) -> bool:
    """Return whether all files have the same unit and epoch, however they spell them."""
    spellings = {header.attrs["units"] for header in fragments.distinct_headers}
    if len(spellings) == 1:
        return True
    return len(set(_parse_units(collection, fragments).values())) == 1


def common_time_encoding(collection: Collection, variables: Sequence[Fragments], calendar: str) -> Encoding:
    """Return an encoding for all files' times: whole numbers, from the earliest epoch, in the longest exact unit.

    `variables` are a time coordinate and its bounds, which must end up with the same units.
    """
    clocks: dict[Header, times.Clock] = {}
    for fragments in variables:
        clocks |= _parse_units(collection, fragments)
    earliest = min(clocks, key=lambda header: (clocks[header].epoch, header.attrs["units"]))
    epoch = clocks[earliest].epoch
    encoding = Encoding(np.dtype(np.int64), unpack=True, time_units=earliest.attrs["units"], calendar=calendar)

    units = _units_that_divide(list(clocks.values()), epoch)
    if all(map(_stores_whole_numbers, clocks)):
        return _in_unit(encoding, units[0])

    # Fractions are kept to the nanosecond where that fits in 64 bits, and xarray would keep them too.
    if calendar not in _GREGORIAN and len(units) > 1:
        units = units[:-1]
    if all(fragments.is_in_memory for fragments in variables):
        return _in_unit(encoding, _longest_exact_unit(variables, encoding, units))
    if epoch <= _YEAR_1900 and len(units) > 1:  # 64 bits of nanoseconds span only 292 years
        return _in_unit(encoding, "microseconds")
    return _in_unit(encoding, units[-1])


def with_time_units(layout: Layout, header: Header) -> Layout:
    """Return the layout with its file's time units, which a reader needs in order to convert the times."""
    if layout.time_units:
        return layout
    return replace(layout, time_units=text(header.attrs, "units"))


def _stores_whole_numbers(header: Header) -> bool:
    return header.layout.dtype.kind in "iu" and not header.layout.packing.is_scaled


def _in_unit(encoding: Encoding, unit: str) -> Encoding:
    assert encoding.time_units is not None
    return encoding._replace(time_units=times.with_unit(encoding.time_units, unit))


def _units_that_divide(clocks: Sequence[times.Clock], epoch: int) -> list[str]:
    """Return the units, longest first, in which every file's own unit and epoch are whole numbers."""
    durations = [clock.tick for clock in clocks] + [clock.epoch - epoch for clock in clocks]
    return [unit for unit, tick in times.NANOSECONDS.items() if all(duration % tick == 0 for duration in durations)]


def _longest_exact_unit(variables: Sequence[Fragments], encoding: Encoding, units: Sequence[str]) -> str:
    """Return the longest of `units` in which all times of these variables, which are in memory, are whole numbers."""
    finest = units[-1]
    try:
        divisor = _greatest_common_divisor(variables, _in_unit(encoding, finest))
    except FormatError:  # so fine a count does not fit in 64 bits
        if len(units) == 1:
            return finest
        if finest == "nanoseconds":
            return _longest_exact_unit(variables, encoding, units[:-1])
        return units[-2]
    nanoseconds = divisor * times.NANOSECONDS[finest]
    return next(unit for unit in units if nanoseconds % times.NANOSECONDS[unit] == 0)


def _greatest_common_divisor(variables: Sequence[Fragments], encoding: Encoding) -> int:
    """Return that of all times of these variables, as `encoding` counts them."""
    divisor = 0
    for fragments in variables:
        arrays = fragments.loaded_values()
        for header, numbers in fragments.numbers_by_header.items():
            stored = np.concatenate([arrays[number].ravel() for number in numbers])
            counts = from_stored(stored, with_time_units(header.layout, header), encoding)
            divisor = int(np.gcd.reduce(counts[counts != times.NOT_A_TIME], initial=divisor))
    return divisor


def _parse_units(collection: Collection, fragments: Fragments) -> dict[Header, times.Clock]:
    """Return each header's unit and epoch, or refuse the files whose units cannot be converted."""
    clocks = {}
    failures = {}
    for header in fragments.distinct_headers:
        try:
            clocks[header] = times.parse_units(text(header.attrs, "units"), times.calendar_of(header.attrs))
        except FormatError as error:
            failures[header] = str(error)
    if failures:
        _refuse_units(collection, fragments, failures)
    return clocks


def _refuse_units(collection: Collection, fragments: Fragments, failures: Mapping[Header, str]) -> None:
    headers = dict(zip(fragments.parts, fragments.headers, strict=True))
    failed = [part for part, header in headers.items() if header in failures]
    if collection.any_established(failed):
        # Units such as months need no converting as long as all files have them, so the others are at fault.
        require_same(
            collection,
            fragments,
            "is counted in units that cannot be converted",
            key=lambda header: header.attrs["units"],
            describe=lambda header: f"units = {header.attrs['units']!r}",
        )
    name = paths.shown(fragments.path)
    cause = f"the files count {name!r} differently, and not in units that can be converted"
    files = {collection.location(part): failures[headers[part]] for part in failed}
    if len(failed) < len(headers):
        raise BuildError(OddFiles(cause, files, leave_out_advice()))
    remedy = f"Take it from the file names with {option('coord')}, or leave it out with {option('drop', name)}."
    raise BuildError(Problem(cause, files, remedy))
