"""From inputs and options to a dataset: list, scan, combine."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from chunkbook import formats, importers, recipefile
from chunkbook.building.resuming import ResumingScan
from chunkbook.combine import Combined, combine
from chunkbook.combine.problems import Problem
from chunkbook.errors import BuildError, FormatError, SourceError, UsageError
from chunkbook.inputs.listing import Kinds, list_files
from chunkbook.inputs.templates import as_gap, fill_templates
from chunkbook.model.dataset import Dataset
from chunkbook.model.labels import Label, load_label
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Input, Options, Origin
from chunkbook.model.part import Part, recipe_part
from chunkbook.parallel.clusters import check_workers
from chunkbook.recipefile.indexes import dump_indexes
from chunkbook.scan.choose import Chooser
from chunkbook.scan.labelling import label_parts
from chunkbook.storage import locations

_TOO_FEW_TO_BE_LAZY = 3


class Built(NamedTuple):
    dataset: Dataset
    origin: Origin
    passed_over: list[str]
    """Files in the input folders that are not data."""


def run_build(
    inputs: Sequence[Input],
    options: Options,
    known: Mapping[str, Part] | None,
    workers: int | None,
    quiet: bool,
    executor: Executor | None = None,
    lazy: bool = False,
) -> Built:
    """`known` holds the indexes of an earlier build, or is None for a first one."""
    check_workers(workers)
    filled, labels = fill_templates(inputs, options.range)
    kinds = Kinds(formats.has_known_ending, formats.SIGNATURES, importers.is_store)
    listing = list_files(filled, options.exclude, kinds, labels)
    labelled = {file: labels[item] for file, item in listing.inputs.items() if item in labels}
    if listing.absent and options.on_error != "skip":
        names = {locations.shown(error.location): error.cause for error in listing.absent}
        cause = f"{len(names):,} of {len(filled):,} inputs give no file"
        raise BuildError(str(Problem(cause, names, listing.absent[0].remedy)))
    if lazy and len(listing.files) > _TOO_FEW_TO_BE_LAZY:
        from chunkbook.building.lazy.making import make_lazy

        if any(map(_is_dataset, listing.files)):
            raise UsageError("--lazy takes data files, not recipes or stores")
        dataset, indexes = make_lazy(listing.files, labelled, Chooser(options)), None
    else:
        dataset, used = _indexed(listing.files, labelled, options, known, workers, quiet, executor)
        indexes = Lazy[bytes](load=partial(dump_indexes, used))
    skipped = {**dataset.report.skipped, **{error.location: error.cause for error in listing.absent}}
    dataset = replace(dataset, report=dataset.report._replace(skipped=skipped))
    return Built(dataset, Origin(Lazy(list(inputs)), options, (), indexes), listing.passed_over)


def completed(dataset: Dataset, is_edited: bool, quiet: bool) -> Dataset:
    """A lazy recipe's own files, indexed. Its inputs are not looked at: by now they may give other files."""
    assumed = dataset.assumptions
    assert assumed is not None
    if is_edited:
        from chunkbook.building.lazy.reading import LazyReader

        return LazyReader(dataset).completed(quiet)
    labels = {source.location: {assumed.name: load_label(source.label)} for source in dataset.sources}
    return _indexed(list(labels), labels, assumed.options, None, None, quiet, None).dataset


def _indexed(
    files: Sequence[str],
    labels: Mapping[str, Mapping[str, Label]],
    options: Options,
    known: Mapping[str, Part] | None,
    workers: int | None,
    quiet: bool,
    executor: Executor | None,
) -> Combined:
    chooser = Chooser(options)
    scanning = ResumingScan([file for file in files if not _is_dataset(file)], chooser, workers, quiet, executor)
    found = scanning.run(known)
    found |= {
        file: as_gap(result) for file, result in found.items() if file in labels and isinstance(result, SourceError)
    }
    unparsed = [file for file in files if file not in found or _holds_references(found[file])]
    found |= {location: _open_dataset(location, chooser) for location in unparsed}
    if known is None:
        chooser.check_names()
    combined = _combined({location: found[location] for location in files}, labels, options, scanning)
    scanning.discard()
    return combined


def _is_dataset(location: str) -> bool:
    return recipefile.is_recipe(location) or importers.claims(location)


def _combined(
    found: dict[str, Part | SourceError],
    labels: Mapping[str, Mapping[str, Label]],
    options: Options,
    scanning: ResumingScan,
) -> Combined:
    """Files that an earlier run indexed are not refused or skipped until they are seen to be unchanged."""
    parts = [result for result in found.values() if isinstance(result, Part)]
    label_parts(parts, labels, options)
    errors = [result for result in found.values() if isinstance(result, SourceError)]
    try:
        combined = combine(parts, errors, options)
    except (BuildError, SourceError):
        if (errors and options.on_error == "fail") or not (changed := scanning.recheck()):
            raise
    else:
        if scanning.resumed.keys().isdisjoint(combined.dataset.report.skipped) or not (changed := scanning.recheck()):
            return combined
    return _combined(found | changed, labels, options, scanning)


def _holds_references(result: Part | SourceError) -> bool:
    return isinstance(result, SourceError) and result.cause == formats.HOLDS_REFERENCES


def _open_dataset(location: str, chooser: Chooser) -> Part | SourceError:
    try:
        is_ours = recipefile.is_recipe(location)
        dataset = recipefile.load(location, allow_local=False).dataset if is_ours else importers.load(location)
        if dataset.assumptions:
            raise SourceError(location, "is a lazy recipe", "Complete it with `chunkbook update` first.")
        return chooser.apply(recipe_part(location, dataset))
    except FormatError as error:
        return SourceError(location, str(error), "Leave it out with --exclude or --on-error skip.")
    except SourceError as error:
        return type(error)(location, error.cause, error.remedy)
