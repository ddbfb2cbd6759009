"""Why files cannot be arranged, and the flags that would settle it."""

from collections.abc import Callable

import numpy as np

from chunkbook.combine.collection import Collection
from chunkbook.combine.labels import Labels
from chunkbook.combine.problems import OddFiles, leave_out_advice, odd_files
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.spelling import option


def require_one(candidates: list[str], choose: Callable[[str], str]) -> None:
    if len(candidates) > 1:
        names = [paths.shown(path) for path in candidates]
        cause = f"the files could be put in order by {' or by '.join(map(repr, names))}"
        raise BuildError(Problem(cause, {}, f"Choose with {' or '.join(map(choose, names))}."))


def lacking(collection: Collection, path: str, has: Array, needs: Array) -> Problem:
    name, culprits = paths.shown(path), tuple(np.flatnonzero(needs & ~has).tolist())
    remedy = f"{leave_out_advice()}\nOr trust that they match, with {option('drop', name)}."
    if collection.any_established(culprits):
        kinds = {part: bool(has[part]) for part in np.flatnonzero(needs).tolist()}
        said = {True: f"has {name}", False: f"has the dimension but no {name}"}
        return odd_files(collection, f"the coordinate {name!r} is new", kinds, lambda part: said[kinds[part]])
    return OddFiles(
        f"the coordinate {name!r} is missing from {len(culprits):,} of {len(has):,} files",
        {collection.location(part): f"has the dimension but no {name}" for part in culprits},
        remedy,
    )


def unusable(collection: Collection, dim: str, labels: Labels) -> Problem:
    odd = {}
    for part, variant in enumerate(labels.variant.tolist()):
        ranks = labels.of(variant) if variant >= 0 else labels.ranks[:0]
        if labels.missing[ranks].any() or len(np.unique(ranks)) < len(ranks):
            odd[part] = "has a missing value" if labels.missing[ranks].any() else "repeats a value"
    are_odd = 2 * len(odd) <= len(labels.variant) or bool(collection.established)
    return (OddFiles if are_odd else Problem)(
        f"{paths.shown(labels.path)!r} cannot put the files in order",
        {collection.location(part): f"{paths.leaf(labels.path)} {why}" for part, why in odd.items()},
        f"Join the files in the order given with {option('dim', paths.shown(dim))}, "
        f"or leave these out with {option('exclude')}.",
    )


def uneven_length(collection: Collection, dim: str, uneven: list[str], joined: list[str]) -> Problem:
    lengths = {part: n for part, n in enumerate(collection.sizes[dim].tolist()) if n >= 0}
    name, flags = (paths.shown(dim), option("dim", [paths.shown(other) for other in (*joined, *uneven)]))
    return odd_files(
        collection,
        f"{name!r} has another length",
        lengths,
        lambda part: f"{name} has {lengths[part]:,} values",
        f"To join swaths or event lists in the order given, use {flags}.\n{leave_out_advice()}",
        needs_majority=True,
    )
