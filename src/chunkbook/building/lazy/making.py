"""Building a lazy recipe: choosing the few files that are read, and combining them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from chunkbook.building.lazy.extending import extend_to_series
from chunkbook.building.lazy.refusals import irregular_series
from chunkbook.building.lazy.series import FileSeries, find_series
from chunkbook.cf import times
from chunkbook.combine import combine
from chunkbook.errors import BuildError, Problem, SourceChanged, SourceError, SourceUnavailable
from chunkbook.inputs.templates import as_gap
from chunkbook.model.dataset import Dataset
from chunkbook.model.labels import Label
from chunkbook.model.part import Part
from chunkbook.scan.indexing import Indexer
from chunkbook.scan.labelling import GivenLabels, labelled_parts
from chunkbook.scan.preparing import Preparer

_MAX_TRIES = 40
"""How many files are tried for one anchor, if files may be skipped."""


def make_lazy(files: Sequence[str], template_labels: Mapping[str, Mapping[str, Label]], preparer: Preparer) -> Dataset:
    """Return the dataset of all the files, having read only two or three of them.

    `template_labels` has, for each file that came from a template, the value of each of the template's fields.
    BuildError is raised if the other files cannot be foreseen from those few.
    """
    options = preparer.options
    if options.pad:
        raise irregular_series(
            f"the greatest length of {options.pad[0]!r}, which is to be padded, may be in any of them"
        )
    series = _find_series(files, template_labels, preparer)
    anchors, skipped = _index_anchors(series, preparer)
    if not any(times.is_time(header.attrs) for header in anchors[0].headers.values()):
        # The names alone date these files, so they are held against what the files say, as in a full build.
        series = find_series(files, template_labels, options, examples=anchors)

    anchors.sort(key=lambda part: series.labels[part.location])
    anchor_labels = {part.location: {series.name: series.labels[part.location]} for part in anchors}
    anchors = labelled_parts(anchors, GivenLabels(anchor_labels), options)
    preparer.check_names(files, unread=files)
    sample = combine(anchors, [], options._replace(on_error="fail")).dataset
    anchor_files = [part.location for part in anchors]
    if [source.location for source in sample.sources] != anchor_files:
        raise irregular_series("they are sidecars", dict.fromkeys(anchor_files, "its data is in another file"))

    sample = replace(sample, report=sample.report._replace(skipped=skipped))
    remaining = {file: label for file, label in series.labels.items() if file not in skipped}
    return extend_to_series(sample, series._replace(labels=remaining), options)


def _find_series(
    files: Sequence[str], template_labels: Mapping[str, Mapping[str, Label]], preparer: Preparer
) -> FileSeries:
    """Find the series from the names. If those leave it open, the first and the last file may settle it."""
    try:
        return find_series(files, template_labels, preparer.options)
    except BuildError:
        if preparer.options.range:
            raise
    results = map(Indexer(preparer, {}).index, [files[0], files[-1]])
    examples = [result for result in results if isinstance(result, Part)]
    return find_series(files, template_labels, preparer.options, examples)


def _anchor_candidates(series: FileSeries, needs_majority: bool) -> list[list[str]]:
    """Return, for each anchor that is needed, the files that could serve as it, the best first."""
    files = list(series.labels)
    first_label = series.labels[files[0]]
    # The first and the last file are enough to show a constant offset between a name's date and the time inside.
    candidates = [files, files[::-1]]
    if series.step.months:
        # A month of another length shows whether times keep to its start, its middle or its end.
        first_period = _period(series, files[0])
        candidates.append(sorted(files, key=lambda file: _period(series, file) == first_period))
    elif not isinstance(first_label, datetime):
        # A line fits any two numbers, so a third one has to confirm it.
        candidates.append(files)
    elif needs_majority:
        candidates.append(files[len(files) // 2 :])
    return candidates


def _period(series: FileSeries, file: str) -> object:
    """Return the time from a file's date to the next one."""
    label = series.labels[file]
    return series.step.after(label) - label  # type: ignore[operator]


def _index_anchors(series: FileSeries, preparer: Preparer) -> tuple[list[Part], dict[str, str]]:
    """Return the indexed anchors, and why each file that was tried before them was skipped."""
    may_skip = preparer.options.on_error == "skip"
    indexer = Indexer(preparer, {})
    anchors: dict[str, Part] = {}
    errors: dict[str, SourceError] = {}
    all_candidates = _anchor_candidates(series, needs_majority=bool(preparer.options.assume_same))
    for candidates in all_candidates:
        for file in candidates[:_MAX_TRIES]:
            if file in anchors or file in errors:
                continue
            result = indexer.index(file)
            assert result is not None  # that is only for files whose stamp is known
            if isinstance(result, Part):
                anchors[file] = result
                break
            if isinstance(result, SourceUnavailable | SourceChanged):
                raise result  # the file may be sound, and skipping it would shorten the series
            errors[file] = as_gap(result)
            if not may_skip:
                break

    causes = {file: error.cause for file, error in errors.items()}
    if len(anchors) < len(all_candidates) or (errors and not may_skip):
        remedy = next(iter(errors.values())).remedy
        raise BuildError(Problem("a lazy build cannot read the files that it learns the series from", causes, remedy))
    return list(anchors.values()), causes
