"""From a list of files to a dataset: index each file, and combine the indexes."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from chunkbook import importers, recipefile
from chunkbook.building.absences import excused
from chunkbook.building.earlier import Earlier
from chunkbook.building.options import RunOptions
from chunkbook.building.preprocessing import preprocessed
from chunkbook.building.resuming import ResumingScan
from chunkbook.building.scenes import (
    combine_scenes,
)
from chunkbook.errors import (
    BuildError,
    FormatError,
    PresumedAbsent,
    SourceError,
    SourceNotFound,
)
from chunkbook.importers import subdatasets
from chunkbook.inputs.templates import Labels, as_gap
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Options
from chunkbook.model.part import Part, recipe_part
from chunkbook.scan.indexing import IsReferenceFile, leave_out_advice
from chunkbook.scan.labelling import GivenLabels, labelled_parts
from chunkbook.scan.preparing import Preparer
from chunkbook.spelling import command

Results = dict[str, Part | SourceError]
"""Each file's index, or why it has none, by location."""


class Indexed(NamedTuple):
    """A dataset, and what became of the files that it was to be made from."""

    dataset: Dataset
    parts: list[Part]
    """The indexes of the files that are in the dataset."""
    unreadable: list[SourceError]
    left_out: Sequence[Part] = ()
    awaited: Sequence[str] = ()


def index_and_combine(
    files: Sequence[str],
    labels: GivenLabels,
    named: subdatasets.Named,
    options: Options,
    run: RunOptions,
    earlier: Earlier | None,
) -> Indexed:
    """Index those of the files that an `earlier` run has not, and combine them all."""
    preparer = Preparer(options, labels.foreknowledge)
    indexes = earlier.indexes if earlier else {}
    settled = earlier.settled.files if earlier and earlier.settled else frozenset()
    as_before = {file: indexes[file] for file in settled if file in indexes}
    data_files = [file for file in files if file not in as_before and (file in indexes or not is_dataset(file))]
    scanning = ResumingScan(data_files, preparer, run.workers, run.quiet, run.executor)
    scanned = scanning.run(earlier.indexes if earlier else None) | as_before
    templated = labels.from_ranges
    results = {file: _result_of(file, scanned.get(file), preparer, is_templated=file in templated) for file in files}
    del scanned  # a table of a million files is worth freeing
    established = earlier.indexed if earlier else frozenset()
    results, awaited = _without_excused(results, templated, options, established)
    results = subdatasets.checked(results, named, preparer)
    if earlier is None:
        preparer.check_names(files, unread=[error.location for error in _errors(results.values())])
    elif earlier.new_mends:  # the stored names are no slips, even if the files that had them have gone
        checker = Preparer(earlier.new_mends)
        checker.note(preparer.sightings())
        checker.check_names(files)
    while True:
        # A file that a stopped run indexed may have been mended since, so it is looked at before it is blamed.
        try:
            indexed = _combine(results, labels, options, run, established)
        except (BuildError, SourceError):
            fails_anyway = options.on_error == "fail" and _errors(results.values())
            changed = {} if fails_anyway else scanning.recheck()
            if not changed:
                raise
        else:
            blames_resumed = any(file in scanning.resumed for file in indexed.dataset.report.skipped)
            changed = scanning.recheck() if blames_resumed else {}
            if not changed:
                scanning.discard()
                return indexed._replace(awaited=awaited)
        results = subdatasets.checked(results | changed, named, preparer)


def _without_excused(
    results: Results, templated: Mapping[str, Labels], options: Options, established: Set[str]
) -> tuple[Results, list[str]]:
    """Return the results without the absent files of a template that are no gaps, and those that are awaited."""
    absent = {}
    for error in _errors(results.values()):
        may_be_only_forbidden = isinstance(error, PresumedAbsent) and error.location in established
        if isinstance(error, SourceNotFound) and error.location in templated and not may_be_only_forbidden:
            absent[error.location] = templated[error.location]
    if not absent:
        return results, []
    present = {file: templated[file] for file in results if file in templated and file not in absent}
    awaited, needless = excused(absent, present, options)
    no_gaps = {*awaited, *needless}
    return {file: result for file, result in results.items() if file not in no_gaps}, awaited


def _result_of(
    file: str, scanned: Part | SourceError | None, preparer: Preparer, is_templated: bool
) -> Part | SourceError:
    """Return a file's part or error, given what the scan made of it. Recipes and stores are not scanned."""
    if scanned is None or isinstance(scanned, IsReferenceFile):
        return _open_dataset(file, preparer)
    if isinstance(scanned, SourceNotFound) and is_templated:
        return as_gap(scanned)
    return scanned


def _combine(
    results: Results, labels: GivenLabels, options: Options, run: RunOptions, established: Set[str]
) -> Indexed:
    indexed = _parts(results.values())
    errors = _errors(results.values())
    parts = indexed
    if run.preprocess:
        edited = preprocessed(indexed, run.preprocess, run.quiet)
        parts = _parts(edited)
        errors += _errors(edited)
    dataset, used = combine_scenes(labelled_parts(parts, labels, options), errors, options, established)
    used_files = {part.location for part in used}
    if run.preprocess:
        used = [part for part in indexed if part.location in used_files]
    return Indexed(dataset, used, errors, left_out=[part for part in indexed if part.location not in used_files])


def _parts(results: Iterable[Part | SourceError]) -> list[Part]:
    return [result for result in results if isinstance(result, Part)]


def _errors(results: Iterable[Part | SourceError]) -> list[SourceError]:
    return [result for result in results if isinstance(result, SourceError)]


def is_dataset(location: str) -> bool:
    """Return whether an input is a whole dataset, such as a recipe or a Zarr store, rather than a data file."""
    return recipefile.is_recipe(location) or importers.claims(location)


def _open_dataset(location: str, preparer: Preparer) -> Part | SourceError:
    """Load a recipe, a store or a file of references as one part, or return why that cannot be done."""
    try:
        if recipefile.is_recipe(location):
            dataset = recipefile.load(location, allow_local=False).dataset
        else:
            dataset = importers.load(location)
        if dataset.assumptions:
            return SourceError(location, "is a lazy recipe", f"Complete it with {command('update')} first.")
        return preparer.finish(preparer.prepare(recipe_part(location, dataset)))
    except FormatError as error:
        return SourceError(location, str(error), leave_out_advice())
    except SourceError as error:
        return type(error)(location, error.cause, error.remedy)
