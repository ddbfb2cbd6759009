"""From the inputs of a build to its files, with the labels that templates and tables give them."""

import json
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from chunkbook import formats, importers
from chunkbook.building.absences import excused
from chunkbook.building.since import Settled, early_inputs
from chunkbook.errors import BuildError, Problem
from chunkbook.inputs.folders import FileKinds
from chunkbook.inputs.left_alone import LeftAlone, real_location
from chunkbook.inputs.listing import Listing, as_typed, list_files
from chunkbook.inputs.templates import fill_templates
from chunkbook.inputs.unlisted import KnownFiles
from chunkbook.model.options import Input, Options
from chunkbook.scan.labelling import GivenLabels


class Listed(NamedTuple):
    """What `list_inputs` returns."""

    listing: Listing
    labels: GivenLabels
    """Of the files, and of a template's globs that match nothing."""
    skipped: Mapping[str, str]
    """The files that the recipe had skipped and that were not looked at again, each with the reason."""
    awaited: Sequence[str]
    """The globs at the end of a range up to today that match nothing yet."""


def list_inputs(inputs: Sequence[Input], options: Options, known: Set[str], settled: Settled | None) -> Listed:
    """List the inputs. An update gives the files that are `known`, and perhaps what is `settled`."""
    filled, labels_by_input = fill_templates(list(inputs), options.range)
    kinds = FileKinds(formats.has_known_ending, formats.SIGNATURES, importers.is_store)
    known_files = KnownFiles(known, options.exclude, kinds.is_store)
    left_alone = None
    skipped = {}
    if settled:
        early = early_inputs(labels_by_input, settled.date)
        left_alone = LeftAlone(known_files, settled.files, settled.folders, early)
        unseen = {*map(as_typed, early), *map(real_location, early)}
        closed = tuple(settled.folders)
        skipped = {file: why for file, why in settled.skipped.items() if file in unseen or file.startswith(closed)}
    listing = list_files(
        filled,
        kinds,
        exclude=options.exclude,
        latest=options.latest,
        may_be_absent=labels_by_input,
        known=known_files,
        left_alone=left_alone,
    )
    labels = {file: labels_by_input[item] for file, item in listing.inputs.items() if item in labels_by_input}
    rows = {file: json.loads(item.row) for file, item in listing.inputs.items() if item.row}
    if not listing.absent:
        return Listed(listing, GivenLabels(labels, rows), skipped, awaited=[])

    labels_by_name = {as_typed(item): of_item for item, of_item in labels_by_input.items()}
    absent = {error.location: labels_by_name[error.location] for error in listing.absent}
    awaited, needless = excused(absent, labels, options)
    no_gaps = {*awaited, *needless}
    gaps = [error for error in listing.absent if error.location not in no_gaps]
    if gaps and options.on_error != "skip":
        causes = {error.location: error.cause for error in gaps}
        raise BuildError(Problem(f"{len(gaps):,} of {len(filled):,} inputs give no file", causes, gaps[0].remedy))
    labels |= {error.location: absent[error.location] for error in gaps}
    return Listed(listing._replace(absent=gaps), GivenLabels(labels, rows), skipped, awaited)
