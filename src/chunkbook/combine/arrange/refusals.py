"""Why the files cannot be arranged, and the options that would settle it."""

from collections.abc import Mapping, Sequence

import numpy as np

from chunkbook.cf.longitudes import goes_round, is_longitude
from chunkbook.combine.arrange.labels import Labels
from chunkbook.combine.arrange.padding import uneven_advice
from chunkbook.combine.arrange.tiles import interleaved_sequences
from chunkbook.combine.collection import ABSENT, Collection
from chunkbook.combine.dim_kinds import is_horizontal
from chunkbook.combine.problems import OddFiles, Offer, Refusal, leave_out_advice, odd_files, usual_kinds
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.spelling import option


def require_coordinate(collection: Collection, dim: str, labels: Labels) -> None:
    """Refuse the files that have a dimension, but not the variable that labels it in other files."""
    if dim not in collection.lengths:
        return
    has_dim = collection.lengths[dim] != ABSENT
    has_labels = labels.sequence_of_part != ABSENT
    lacking = np.flatnonzero(has_dim & ~has_labels).tolist()
    if not lacking:
        return

    name = paths.shown(labels.path)
    lacks_it = f"has the dimension but no {name}"
    if collection.any_established(lacking):  # then it is the files with the coordinate that are odd
        kinds = dict.fromkeys(lacking, lacks_it) | dict.fromkeys(labels.sequences_by_part(), f"has {name}")
        raise BuildError(odd_files(collection, f"the coordinate {name!r} is new", kinds, describe=kinds.__getitem__))
    problem = OddFiles(
        f"the coordinate {name!r} is missing from {len(lacking):,} of {len(collection.parts):,} files",
        {collection.location(part): lacks_it for part in lacking},
        leave_out_advice(),
        offers=lambda: [Offer("To trust that they match, use", assume_same=[name])],
    )
    raise BuildError(problem)


def ambiguous_order(choices: Mapping[str, str]) -> Problem:
    """Return the problem that several variables could order the files. `choices` has the option that picks each."""
    names = " or by ".join(repr(paths.shown(path)) for path in choices)
    return Problem(f"the files could be put in order by {names}", {}, f"Choose with {' or '.join(choices.values())}.")


def cannot_order(collection: Collection, dim: str, labels: Labels) -> Problem:
    """Return the problem that the labels which should place the files along `dim` are missing or repeated."""
    name = paths.leaf(labels.path)
    faults = {}
    for part, number in labels.sequences_by_part().items():
        ranks = labels.sequence(number)
        if labels.is_missing[ranks].any():
            faults[part] = f"{name} has a missing value"
        elif len(np.unique(ranks)) < len(ranks):
            faults[part] = f"{name} repeats a value"
    # If most files are like this, it is the way of the archive, and none of them is odd. An update has its own norm.
    are_odd = 2 * len(faults) <= len(collection.parts) or collection.any_established(range(len(collection.parts)))
    problem_type = OddFiles if are_odd else Refusal
    # Files in the order given may repeat a label, but an axis with a missing one is of no use.
    offers = (
        [] if labels.is_missing.any() else [Offer("Join the files in the order given with", dim=[paths.shown(dim)])]
    )
    return problem_type(
        f"{paths.shown(labels.path)!r} cannot put the files in order",
        {collection.location(part): fault for part, fault in faults.items()},
        f"Give other labels with {option('coord')}, or leave these files out with {option('exclude')}.",
        offers=lambda: offers,
    )


def differing_labels(collection: Collection, labels: Labels, joined_dims: Sequence[str]) -> Problem:
    """Return the problem that a dimension which is not joined has other labels in some files."""
    dim = labels.path
    sequences = [labels.sequence(number) for number in range(labels.sequence_count)]
    # Another order alone makes no file odd, as long as no label repeats.
    keys = [(ranks if labels.has_repeats else np.sort(ranks)).tobytes() for ranks in sequences]
    kinds = {part: keys[number] for part, number in labels.sequences_by_part().items()}
    usual_kind = usual_kinds(collection, kinds)[0]
    usual = sequences[keys.index(usual_kind)]

    def describe(part: int) -> str:
        ranks = labels.ranks_in(part)
        summary = labels.summary(ranks)
        if kinds[part] != usual_kind and summary == labels.summary(usual):  # the difference lies between the ends
            cell = int(np.flatnonzero(ranks != usual)[0])
            summary += f"; value {cell} is {labels.shown(ranks[cell])}, not {labels.shown(usual[cell])}"
        return summary

    name = paths.shown(dim)
    offers = []
    if _repeats_a_meridian(labels, sequences):
        offers.append(Offer("Count all longitudes from one meridian, and each only once, with", wrap={name: "-180"}))
    elif not (is_horizontal(collection, dim) and interleaved_sequences(labels)):
        dims = [*map(paths.shown, joined_dims), name]
        offers.append(Offer("If they belong together along it, say so with", dim=dims))
    if all(_may_be_meant_alike(labels, ranks, usual) for ranks in sequences):
        offers.append(assume_same_offer(dim))
    return odd_files(collection, f"{name!r} differs", kinds, describe=describe, offers=lambda: offers)


def assume_same_offer(path: str) -> Offer:
    """Return the way out for a coordinate or a fixed field that some files have slightly wrong."""
    words = "If it is meant to be the same in all, take it from most files with"
    return Offer(words, assume_same=[paths.shown(path)])


def _may_be_meant_alike(labels: Labels, ranks: Array, usual: Array) -> bool:
    """Return whether labels are the usual ones give or take less than a cell, or else are plainly damaged."""
    if len(ranks) != len(usual) or labels.is_time:
        return False
    if labels.values.dtype.kind not in "iuf" or labels.is_missing[ranks].any() or len(np.unique(ranks)) < len(ranks):
        return True
    values, wanted = [np.sort(labels.values[each]).astype(float) for each in (ranks, usual)]
    return bool(len(usual) < 2 or np.abs(values - wanted).max() < 0.99 * np.diff(wanted).max())


def _repeats_a_meridian(labels: Labels, sequences: Sequence[Array]) -> bool:
    if labels.values.dtype.kind not in "iuf" or not is_longitude(labels.path, labels.attrs):
        return False
    degrees = [labels.values[ranks] for ranks in sequences]
    return any(goes_round(values) or len(np.unique(values)) < len(values) for values in degrees)


def differing_lengths(collection: Collection, dim: str, joined: Sequence[str], uneven: Sequence[str]) -> Problem:
    """Return the problem that a dimension with no coordinate, which is not joined, has another length in some files."""
    name = paths.shown(dim)
    lengths = {part: length for part, length in enumerate(collection.lengths[dim].tolist()) if length != ABSENT}
    advice = uneven_advice(collection, joined, uneven)
    return odd_files(
        collection,
        f"{name!r} has another length",
        lengths,
        describe=lambda part: f"{name} has {lengths[part]:,} values",
        remedy=f"{advice}\n{leave_out_advice()}",
        needs_majority=True,
    )
