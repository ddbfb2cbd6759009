"""A build from start to end: list the files, index each, and combine them."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from chunkbook.building.absences import without_awaited
from chunkbook.building.earlier import Earlier
from chunkbook.building.indexing import Indexed, index_and_combine, is_dataset
from chunkbook.building.listing import list_inputs
from chunkbook.building.options import RunOptions
from chunkbook.building.scenes import (
    doubts_about_sidecars,
    refuse_lazy_scenes,
    refuse_lazy_sidecars,
    with_sampled_sidecars,
    with_scene_labels,
    with_stac_assets,
)
from chunkbook.building.trees import select
from chunkbook.errors import (
    BuildError,
    SourceError,
    SourceUnavailable,
    UsageError,
)
from chunkbook.importers import subdatasets
from chunkbook.inputs.gdal_names import without_variable
from chunkbook.inputs.listing import Listing
from chunkbook.inputs.logins import named_urls
from chunkbook.inputs.names import natural_order
from chunkbook.inputs.templates import Labels
from chunkbook.model.dataset import Dataset
from chunkbook.model.labels import load_label
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import LIST, TABLE, Input, Options, Origin
from chunkbook.model.part import Part
from chunkbook.model.source import Source
from chunkbook.parallel.garbage import seldom_collecting
from chunkbook.recipefile.indexes import dump_indexes
from chunkbook.scan.labelling import GivenLabels
from chunkbook.scan.preparing import Preparer
from chunkbook.spelling import option
from chunkbook.storage import access, locations

_TOO_FEW_TO_BE_LAZY = 3


class Built(NamedTuple):
    """The result of a build, with what only this run knows of it."""

    dataset: Dataset
    origin: Origin
    access: access.Access
    """The storage options that reach the files."""
    files: Sequence[str] = ()
    """All that was read: data files, recipes, stores and list files."""
    unreadable: Sequence[SourceError] = ()
    """The files that were skipped because they could not be read, and the remote lists that gave only such files."""
    passed_over: Sequence[str] = ()
    """The files in the input folders that are not data."""
    unlisted: Sequence[str] = ()
    """The files that an update kept, although their folder's listing lacks them."""
    unmatched: Sequence[str] = ()
    """The globs that match nothing."""
    awaited: Sequence[str] = ()
    """The files at the end of a range up to today that are not there yet."""
    left_out: Sequence[Part] = ()
    """The files that were indexed and are not in the dataset: odd ones, and fallback files that others cover."""
    labels: Mapping[str, Labels] = {}
    """What a template filled into each name."""
    with_other_sidecars: Set[str] = frozenset()
    """The sources whose sidecars an update found to have come, changed or gone."""


def build(
    inputs: Sequence[Input], options: Options, run: RunOptions, *, lazy: bool = False, earlier: Earlier | None = None
) -> Built:
    """Make the dataset that the inputs stand for.

    With `lazy`, only a few files are read. `earlier` is given by an update, and is None for a first build.
    """
    if not inputs:
        raise BuildError("no files were given\nGive files, a folder, a glob, URLs or @list.txt.")
    # A login goes to the hosts that the user has named. Those of an update's stored inputs come from the recipe.
    named = inputs if earlier is None else []
    with access.using(access.current().naming(named_urls(named))), seldom_collecting():
        return _build(inputs, options, run, lazy, earlier)


def _build(inputs: Sequence[Input], options: Options, run: RunOptions, lazy: bool, earlier: Earlier | None) -> Built:
    if lazy and options.preprocess:
        raise UsageError("a lazy recipe cannot have preprocess, since reading it would need that code")
    stac = with_stac_assets(inputs, options, earlier.files if earlier else None)
    if lazy:
        refuse_lazy_scenes(stac, options)
    selected, options, catalogues = select(stac.inputs, options, is_update=earlier is not None)
    if lazy:
        _refuse_lazy_options(selected, options)
    known = earlier or Earlier()
    listing, labels, skipped, awaited = list_inputs(selected, options, known.files, known.settled)
    listing, labels = with_scene_labels(listing, labels, stac, options)
    labels = with_sampled_sidecars(listing.files, labels, known)
    named = subdatasets.as_in_files(listing.variables)
    if named:
        inputs = list(dict.fromkeys(map(without_variable, inputs)))
        chosen = subdatasets.with_named_variables(options, named, is_update=earlier is not None)
        if earlier and chosen != options:  # its indexes have the variables that were chosen before
            earlier = replace(earlier, indexes={})
        options = chosen
    if lazy:
        _refuse_lazy_vrts(listing.files)
    if lazy and len(listing.files) > _TOO_FEW_TO_BE_LAZY:
        subdatasets.require_same_names(named, options)
        refuse_lazy_sidecars(labels.foreknowledge, options)
        files = without_awaited(listing.files, labels.from_ranges.keys(), options)
        indexed = Indexed(_lazy_dataset(files, labels.from_ranges, options), parts=[], unreadable=[])
        origin = Origin(Lazy(list(inputs)), options)
    else:
        indexed = index_and_combine(listing.files, labels, named, options, run, earlier)
        origin = _origin(inputs, options, indexed.dataset, indexed.parts)
    report = indexed.dataset.report
    # In the order of their names, since an update that does not look at all files finds them in another.
    skipped = {**skipped, **report.skipped} | {error.location: error.cause for error in listing.absent}
    report = report._replace(skipped={file: skipped[file] for file in natural_order(skipped)})
    report = report._replace(notes=(*report.notes, *doubts_about_sidecars(indexed.dataset, labels.foreknowledge)))
    lists = [item.location for item in inputs if item.pattern in (LIST, TABLE)]
    return Built(
        replace(indexed.dataset, report=report),
        origin,
        files=[*listing.files, *lists, *catalogues, *stac.documents],
        unreadable=indexed.unreadable + _senseless_lists(listing, indexed.unreadable),
        passed_over=listing.passed_over,
        unlisted=listing.unlisted,
        unmatched=listing.unmatched,
        awaited=[*awaited, *indexed.awaited],
        left_out=indexed.left_out,
        labels=labels.from_ranges,
        with_other_sidecars=earlier.with_other_sidecars(indexed.parts) if earlier else frozenset(),
        access=access.current(),
    )


def _senseless_lists(listing: Listing, unreadable: Sequence[SourceError]) -> list[SourceError]:
    """Return an error for each remote list that names no readable file. It may be a server's notice in plain text."""
    failed = {error.location for error in unreadable}
    if not failed:
        return []
    lists = {item.location for item in listing.inputs.values() if item.pattern == LIST}
    lists -= {item.location for file, item in listing.inputs.items() if file not in failed}
    cause = "names no file that can be read (a server's notice?)"
    return [SourceUnavailable(location, cause) for location in sorted(lists) if locations.is_url(location)]


def _origin(inputs: Sequence[Input], options: Options, dataset: Dataset, parts: Sequence[Part]) -> Origin:
    """Return what an update needs to make the dataset again from these parts."""
    in_order_of_cache = sorted(parts, key=lambda part: not isinstance(part.origin, Source))
    files = [part.location for part in in_order_of_cache]
    are_the_sources = files == [source.location for source in dataset.sources]
    # After preprocessing, the dataset's chunk table is no longer that of the files.
    indexes = Lazy(load=partial(dump_indexes, parts, standalone=bool(options.preprocess)))
    return Origin(Lazy(list(inputs)), options, indexes=indexes, files=None if are_the_sources else Lazy(files))


def complete_lazy(dataset: Dataset, *, is_edited: bool, quiet: bool) -> Dataset:
    """Index a lazy recipe's own files. Its inputs are not looked at, since by now they may give other files."""
    assumed = dataset.assumptions
    assert assumed is not None
    if is_edited:
        from chunkbook.building.lazy.reading import LazyReader

        return LazyReader(dataset).completed(quiet)
    labels = {source.location: {assumed.name: load_label(source.label)} for source in dataset.sources}
    run = RunOptions(quiet=quiet)
    return index_and_combine(list(labels), GivenLabels(labels), {}, assumed.options, run, None).dataset


def _refuse_lazy_options(inputs: Sequence[Input], options: Options) -> None:
    if any(item.is_table for item in inputs):
        raise UsageError(f"a lazy recipe cannot be made from a table\nLeave out {option('lazy', True)}.")
    if options.split_by:
        raise UsageError(f"a lazy recipe cannot be split into groups\nLeave out {option('lazy', True)}.")
    if options.fallback:
        raise UsageError(f"a lazy recipe cannot have fallback files\nLeave out {option('lazy', True)}.")


def _refuse_lazy_vrts(files: Sequence[str]) -> None:
    """A VRT is one input however many files it names, so it would pass for a build that is too small to be lazy."""
    for file in files:
        if locations.file_name(file).lower().endswith(".vrt"):
            raise UsageError(
                f"{locations.shown(file)}: a lazy build cannot take a VRT, whose files must all be indexed\n"
                f"Leave out {option('lazy', True)}, or give the VRT's files themselves."
            )


def _lazy_dataset(files: list[str], labels: Mapping[str, Labels], options: Options) -> Dataset:
    from chunkbook.building.lazy.making import make_lazy

    if any(map(is_dataset, files)):
        raise UsageError(f"{option('lazy', True)} takes data files, not recipes or stores")
    return make_lazy(files, labels, Preparer(options))
