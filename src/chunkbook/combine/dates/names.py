"""Choosing the date that each file's name gives it, when the user has not said how to read the names."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from types import MappingProxyType
from typing import NamedTuple

from chunkbook.combine.dates.coverage import TimeCoverage
from chunkbook.combine.dates.products import has_only_processing_date, observation_time
from chunkbook.combine.dates.readings import YEAR, Reading, all_readings
from chunkbook.errors import BuildError, Problem
from chunkbook.spelling import option
from chunkbook.storage import locations

_SLACK = timedelta(hours=36)
"""How far a name's date may be from the file's coverage, as when a day is counted by orbits or by local time."""
_CLOCK_SLACK = timedelta(hours=1)


class NameDates(NamedTuple):
    """The dates that were found in the names of some files."""

    dates: list[datetime]
    """One for each file."""
    example: str
    """How the first file's name writes its date."""


def find_dates(
    files: Sequence[str],
    years: bool,
    coverages: Mapping[str, TimeCoverage] = MappingProxyType({}),
    tiles: Sequence[Hashable] = (),
    dim: str = "time",
) -> NameDates | None:
    """Return the date in each file's name, or None if the names hold no dates that tell the files apart.

    Args:
        files: The files' paths or URLs. Their folders are ignored.
        years: Whether a bare year counts as a date.
        coverages: What any of the files say of themselves, by location. It settles names that have several readings.
        tiles: For each file, a value that it shares with the files of the same tile. It may be empty.
        dim: The name of the dimension, for advice.

    Raises:
        BuildError: The names hold dates, but it is not certain which are meant.
    """
    names = [locations.file_name(file) for file in files]
    if observation_time(names[0]):
        observed = [found for found in map(observation_time, names) if found]
        if len(observed) == len(names):
            dates = [date for date, _ in observed]
            return NameDates(dates, example=observed[0][1]) if len(set(dates)) > 1 else None
    if has_only_processing_date(names[0]):
        return None

    readings = [each for each in all_readings(names) if not _reads_tile_numbers(each, tiles)]
    if not years:
        readings = [each for each in readings if each.period != YEAR]
    stated = {number: coverages[file] for number, file in enumerate(files) if file in coverages}
    if len(stated) > 1 and len({coverage.start for coverage in stated.values()}) == 1:
        stated = {}  # a template's leftover, or the start of the whole series
    reading = _choose(readings, stated, files, dim)
    return NameDates(reading.dates, reading.example) if reading else None


def likely_readings(names: Sequence[str]) -> list[Reading]:
    """Return the readings that are worth offering: those that vary, and are no mere part of another date."""
    readings = all_readings(names)
    days = [each for each in readings if each.is_usual and each.period < _SLACK]
    likely = []
    for reading in readings:
        is_part = any(_is_part_of(reading, other) and other.period < reading.period for other in readings)
        is_misreading = any(day.overlaps(reading) and day.matches is not reading.matches for day in days)
        if reading.varies and not is_part and (reading in days or not is_misreading):
            likely.append(reading)
    return likely


def _choose(
    readings: Sequence[Reading], stated: Mapping[int, TimeCoverage], files: Sequence[str], dim: str
) -> Reading | None:
    """Take what the names plainly say, unless they are in doubt or the files' own word is against it."""
    doubt, candidates = _by_names_alone(readings)
    if stated:
        agreeing = [each for each in readings if each.varies and _lies_within(each, stated)]
        plain = candidates[0] if candidates and not doubt else None
        if plain and plain in agreeing:  # only a doubtful time of day is still open
            timed = [each for each in agreeing if each.matches is plain.matches and each.clock]
            return _closest([plain, *timed], stated) or plain
        if closest := _closest(agreeing, stated):
            return closest
        if plain:
            doubt = "the dates in the file names are not those that the files give for themselves"
    if doubt:
        raise BuildError(_in_doubt(doubt, candidates, stated, files, dim))
    return candidates[0] if candidates else None


def _by_names_alone(readings: Sequence[Reading]) -> tuple[str, list[Reading]]:
    """Return words for what is in doubt, if anything is, and the readings that might be meant."""
    usual = [each for each in readings if each.is_usual]
    whole = [each for each in usual if not any(_is_part_of(each, other) for other in usual)]
    years = [each for each in whole if each.period == YEAR]
    if len(years) < len(whole):  # a number beside a fuller date may be anything
        whole = [each for each in whole if each not in years]
    varying = [each for each in whole if each.varies and not _rest_varies_with_year(each)]
    if not varying:
        return "", []

    first = varying[0]
    rivals = [each for each in readings if _is_rival(each, first, whole)]
    if rivals:
        return "the dates in the file names can be read in more than one way", [first, *rivals]
    constant = [each for each in whole if each.start < first.start and each.period <= first.period]
    # Data is processed after it was observed, and a period ends after it starts.
    others = varying[1:] + [each for each in years if each.varies and each.start < first.start]
    earlier = [each for each in others if _is_earlier(each, first)]
    if constant or earlier:
        return "the file names hold more than one date", [first, *earlier]
    return "", [first]


def _is_part_of(reading: Reading, other: Reading) -> bool:
    if "last" in reading.matches[0].re.groupindex:
        return False
    return other.start <= reading.start and reading.end <= other.end and len(reading.example) < len(other.example)


def _is_rival(other: Reading, chosen: Reading, whole: Sequence[Reading]) -> bool:
    """Return whether the same digits are as likely another date, or are a fuller one, as 200103 may be a day."""
    if not other.overlaps(chosen) or other.dates == chosen.dates:
        return False
    return other in whole or (other.period < chosen.period and other.end >= chosen.end)


def _is_earlier(reading: Reading, other: Reading) -> bool:
    pairs = list(zip(reading.dates, other.dates, strict=True))
    return all(date <= later for date, later in pairs) and any(date + reading.period <= later for date, later in pairs)


def _rest_varies_with_year(reading: Reading) -> bool:
    """Return whether the rest of the name changes along with a bare year. It may then hold a month or a day."""
    if reading.period != YEAR:
        return False
    rests = {(match.string[: match.start()], match.string[match.end() :]) for match in reading.matches}
    return len(rests) > max(Counter(reading.dates).values())


def _reads_tile_numbers(reading: Reading, tiles: Sequence[Hashable]) -> bool:
    """Return whether what looks like a time of day is the same for each tile, and differs among the tiles."""
    if not reading.has_bare_clock or not tiles:
        return False
    clocks = [date.time() for date in reading.dates]
    return len(set(clocks)) > 1 and len(set(zip(tiles, clocks, strict=True))) == len(set(tiles))


def _lies_within(reading: Reading, stated: Mapping[int, TimeCoverage]) -> bool:
    """Return whether every date is in or near its file's coverage. One with no end may last until the next starts."""
    starts = sorted({coverage.start for coverage in stated.values()})
    step = min((later - earlier for earlier, later in pairwise(starts)), default=timedelta())
    for number, coverage in stated.items():
        end = coverage.end or coverage.start + step
        if not coverage.start - reading.period - _SLACK <= reading.dates[number] <= end + _SLACK:
            return False
    return True


def _closest(readings: Sequence[Reading], stated: Mapping[int, TimeCoverage]) -> Reading | None:
    """Return the reading that is nearest to the stated starts, if one is. A doubtful time of day has to match them."""

    def distance(reading: Reading) -> timedelta:
        return max(abs(reading.dates[number] - coverage.start) for number, coverage in stated.items())

    credible = [each for each in readings if each.is_usual or not each.has_bare_clock or distance(each) < _CLOCK_SLACK]
    whole = [each for each in credible if not any(other.is_usual and _is_part_of(each, other) for other in credible)]
    scores = {each: (distance(each), each.period) for each in whole}
    best = [each for each in whole if scores[each] == min(scores.values())]
    return best[0] if len({tuple(each.dates) for each in best}) == 1 else None


def _in_doubt(
    cause: str, readings: Sequence[Reading], stated: Mapping[int, TimeCoverage], files: Sequence[str], dim: str
) -> Problem:
    """Return the refusal, which shows one file and offers a `coord` option for each reading."""
    differing = (number for number in range(len(files)) if len({each.dates[number] for each in readings}) > 1)
    number = next(differing, min(stated, default=0))
    choices = {each.pattern(): each.dates[number] for each in readings}
    attributes = {coverage.attribute for coverage in stated.values()}
    if len(stated) == len(files) and len(attributes) == 1:
        choices[f"attr:{attributes.pop()}"] = stated[number].start
    lines = [
        f"If this file is for {date.isoformat().removesuffix('T00:00:00')}, say so with {option('coord', {dim: how})}."
        for how, date in choices.items()
        if how
    ]
    remedy = "\n".join(lines) or f"Say how to read the names with {option('coord')}."
    return Problem(cause, {files[number]: ""}, remedy)
