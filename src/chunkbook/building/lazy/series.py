"""Finding the date or number that each file of a lazy recipe stands for, from its name alone."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from chunkbook.building.lazy.refusals import irregular_series
from chunkbook.combine import NamePattern, coverages, find_dates
from chunkbook.inputs.ranges import parse_range
from chunkbook.model.coord_rules import parse_coord_rule
from chunkbook.model.labels import Label, Step
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.spelling import option

_SECONDS_IN_SHORTEST_MONTH = 28 * 86_400
_SECONDS_IN_MEAN_MONTH = 2_630_000


class FileSeries(NamedTuple):
    """Files that each stand for one date or number, their label."""

    name: str
    """What the labels are called, such as 'time' or 'member'."""
    labels: Mapping[str, Label]
    """The label of each file by its location, in rising order."""
    step: Step


def find_series(
    files: Sequence[str],
    template_labels: Mapping[str, Mapping[str, Label]],
    options: Options,
    examples: Sequence[Part] = (),
) -> FileSeries:
    """Return the files as a series, labelled by the range that filled their template or else by the dates in names.

    `template_labels` has, for each file that came from a template, the value of each of the template's fields.
    `examples` are any of the files that have been indexed. Their attributes settle names that have several readings.
    """
    if options.range:
        series = _from_range(files, template_labels, options.range)
    else:
        dates = _dates_by_pattern(files, options.coord) or _dates_in_names(files, examples)
        series = FileSeries("time", dict(zip(files, dates, strict=True)), _shortest_step(dates))
    _check_labels_differ(series)
    in_order = sorted(series.labels, key=series.labels.__getitem__)
    return series._replace(labels={file: series.labels[file] for file in in_order})


def _from_range(
    files: Sequence[str], template_labels: Mapping[str, Mapping[str, Label]], specs: Sequence[str]
) -> FileSeries:
    if len(specs) > 1 or not all(file in template_labels for file in files):
        raise irregular_series(f"it takes one {option('range')}, and inputs that are all templates")
    given = parse_range(specs[0])
    return FileSeries(given.name, {file: template_labels[file][given.name] for file in files}, given.step)


def _dates_by_pattern(files: Sequence[str], specs: Sequence[str]) -> list[datetime] | None:
    """Return the dates that a pattern of the `coord` option finds in all the names, if one does."""
    for rule in map(parse_coord_rule, specs):
        if rule.kind == "pattern":
            labels = map(NamePattern(rule.source).read_location, files)
            dates = [label for label in labels if isinstance(label, datetime)]
            if len(dates) == len(files):
                return dates
    return None


def _dates_in_names(files: Sequence[str], examples: Sequence[Part]) -> list[datetime]:
    found = find_dates(files, years=True, coverages=coverages(examples))
    if not found:
        raise irregular_series(f"their names hold no dates, and there is no {option('range')}")
    return found.dates


def _shortest_step(dates: Sequence[datetime]) -> Step:
    intervals = [int((later - earlier).total_seconds()) for earlier, later in pairwise(sorted(dates))]
    shortest = min(intervals, default=1)
    is_same_day_of_month = len({date.day for date in dates}) == 1
    if shortest >= _SECONDS_IN_SHORTEST_MONTH and is_same_day_of_month:
        return Step(months=round(shortest / _SECONDS_IN_MEAN_MONTH), seconds=0)
    return Step(months=0, seconds=shortest)


def _check_labels_differ(series: FileSeries) -> None:
    file_by_label: dict[Label, str] = {}
    for file, label in series.labels.items():
        earlier = file_by_label.setdefault(label, file)
        if earlier != file:
            details = dict.fromkeys([earlier, file], f"its {series.name} is {label}")
            raise irregular_series(f"several files have the same {series.name}", details)
