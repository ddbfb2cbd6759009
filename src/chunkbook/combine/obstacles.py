"""Why files cannot be arranged, and the flags that would settle it."""

import numpy as np

from chunkbook.combine.collection import Collection
from chunkbook.combine.labels import Labels
from chunkbook.combine.problems import LEAVE_OUT, Problem, Refusal, minority
from chunkbook.model import paths
from chunkbook.model.attrs import Array


def require_one(candidates: list[str], flag: str) -> None:
    if len(candidates) > 1:
        names = [paths.shown(path) for path in candidates]
        cause = f"the files could be put in order by {' or by '.join(map(repr, names))}"
        raise Refusal(Problem(cause, {}, f"Choose with {' or '.join(flag.format(name) for name in names)}."))


def lacking(collection: Collection, path: str, has: Array, needs: Array) -> Problem:
    name, culprits = paths.shown(path), tuple(np.flatnonzero(needs & ~has).tolist())
    return Problem(
        f"the coordinate {name!r} is missing from {len(culprits):,} of {len(has):,} files",
        {collection.name(part): f"has the dimension but no {name}" for part in culprits},
        f"{LEAVE_OUT}\nOr trust that they match, with --drop {name}.",
        culprits,
    )


def unusable(collection: Collection, dim: str, labels: Labels) -> Problem:
    odd = {}
    for part, variant in enumerate(labels.variant.tolist()):
        ranks = labels.of(variant) if variant >= 0 else labels.ranks[:0]
        if labels.missing[ranks].any() or len(np.unique(ranks)) < len(ranks):
            odd[part] = "has a missing value" if labels.missing[ranks].any() else "repeats a value"
    return Problem(
        f"{paths.shown(labels.path)!r} cannot put the files in order",
        {collection.name(part): f"{paths.leaf(labels.path)} {why}" for part, why in odd.items()},
        f"Join the files in the order given with --dim {paths.shown(dim)}, or leave these out with --exclude.",
        tuple(odd) if 2 * len(odd) <= len(labels.variant) else (),
    )


def uneven_length(collection: Collection, dim: str, uneven: list[str], joined: list[str]) -> Problem:
    lengths = {part: n for part, n in enumerate(collection.sizes[dim].tolist()) if n >= 0}
    name, flags = (paths.shown(dim), " ".join(f"--dim {paths.shown(other)}" for other in (*joined, *uneven)))
    problem = minority(
        f"{name!r} has another length",
        lengths,
        collection.name,
        lambda part: f"{name} has {lengths[part]:,} values",
        f"To join swaths or event lists in the order given, use {flags}.\n{LEAVE_OUT}",
    )
    # Where most files differ, none of them is the odd one.
    return problem if 2 * len(problem.culprits) <= len(lengths) else problem._replace(culprits=())
