"""The `assume_same` option for a fixed field, or a coordinate such as a 2-D latitude: most files' values are kept."""

from collections.abc import Iterable, Sequence

import numpy as np

from chunkbook.cf.longitudes import is_longitude
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import is_geographic
from chunkbook.combine.arrange import Axis
from chunkbook.combine.arrange.assumed_same import difference_notes, greatest_distance
from chunkbook.combine.assemble.comparing import Conflict
from chunkbook.combine.assemble.placing import PlacedVariable, Placer
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.problems import most_common, odd_files
from chunkbook.errors import BuildError, UsageError
from chunkbook.model import paths
from chunkbook.spelling import option

_MOST_STEPS = 0.9


def is_assumed_same(collection: Collection, path: str, axes: Sequence[Axis], names: Sequence[str]) -> bool:
    """Return whether the `assume_same` option names a variable, or the coordinate that it holds fixed bounds of."""
    is_fixed = not any(axis.join for axis in axes)
    coordinate = collection.roles.bounds.get(path, path) if is_fixed else path
    return any(paths.matches(path, name) or paths.matches(coordinate, name) for name in names)


def place_usual(placer: Placer, axes: Sequence[Axis]) -> tuple[PlacedVariable, list[str]]:
    """Place the values that most files have on a variable's own axes. Return them, and a note on the other files."""
    collection = placer.collection
    fragments = placer.fragments
    _require_fixed(fragments.path, axes)
    placed = placer.place(axes, overlap="error")  # this lists the conflicts, and raises nothing
    if not placed.conflicts:
        return placed, []

    digests = _digest_of_each_part(placer, axes, placed.conflicts)
    usual = most_common(digests.values())
    example_of: dict[str, int] = {}  # the first fragment that has each digest
    for number, digest in enumerate(digests.values()):
        example_of.setdefault(digest, number)
    distance_of = {}
    turned_over = set()
    for digest, number in example_of.items():
        if digest != usual:
            pair = _placer_of(placer, fragments.subset([example_of[usual], number])).place(axes, overlap="error")
            distance_of[digest] = _greatest(map(_distance, pair.conflicts))
            if is_geographic(placer.metadata.attrs) and any(map(_runs_the_other_way, pair.conflicts)):
                turned_over.add(digest)
    if turned_over:
        _refuse_reversed(collection, fragments.path, {part: digest in turned_over for part, digest in digests.items()})
    distances = {part: distance_of[digest] for part, digest in digests.items() if digest != usual}
    notes = difference_notes(collection, fragments.path, distances, placer.metadata.attrs)
    return _placer_of(placer, fragments.subset([example_of[usual]])).place(axes, overlap="error"), notes


def _require_fixed(path: str, axes: Sequence[Axis]) -> None:
    for axis in axes:
        if axis.join:
            raise UsageError(
                f"{paths.shown(path)!r} cannot be the same in all files, as they are joined along its dimension "
                f"{paths.shown(axis.dim)!r}\nTake it out of {option('assume_same')}."
            )


def _refuse_reversed(collection: Collection, path: str, is_reversed: dict[int, bool]) -> None:
    """Cells are matched by position here, so the maps of these files would be turned over."""
    words = {True: "runs the other way", False: "runs the usual way"}
    subject = f"{paths.shown(path)!r} cannot be assumed to be the same, as it runs the other way"
    raise BuildError(odd_files(collection, subject, is_reversed, describe=lambda part: words[is_reversed[part]]))


def _runs_the_other_way(conflict: Conflict) -> bool:
    """Return whether, along some axis, one piece falls nearly everywhere that the other rises."""
    reader = conflict.reader

    def compute() -> str:
        opposed = np.zeros(len(reader.dims), np.int64)
        known = np.zeros(len(reader.dims), np.int64)
        for slabs in conflict.slabs():
            usual, other = [physical(values, reader.metadata.attrs, mask=True).astype(float) for values in slabs]
            for axis in range(len(reader.dims)):
                with np.errstate(invalid="ignore", over="ignore"):
                    products = np.diff(usual, axis=axis) * np.diff(other, axis=axis)
                opposed[axis] += np.count_nonzero(products < 0)
                known[axis] += np.count_nonzero(np.isfinite(products))
        return "reversed" if (opposed > _MOST_STEPS * known).any() else "alike"

    if reader.fragments.is_in_memory:
        return compute() == "reversed"
    usual_digest = conflict.digests.of_values(reader, conflict.kept)
    return conflict.digests.remembered(reader, conflict.other, f"direction to {usual_digest}", compute) == "reversed"


def _placer_of(placer: Placer, fragments: Fragments) -> Placer:
    """Return a placer of some of the fragments, which records its digests with those of the given one."""
    of_some = Placer(placer.collection, fragments, placer.metadata)
    of_some.digests = placer.digests
    return of_some


def _digest_of_each_part(placer: Placer, axes: Sequence[Axis], conflicts: Sequence[Conflict]) -> dict[int, str]:
    """Return for each part a hash of its values, or '' if they agree with those of the first part."""
    fragments = placer.fragments
    digests: dict[int, str] = {}
    for conflict in conflicts:
        digests[conflict.other_part] = digests.get(conflict.other_part, "") + conflict.other_digest()
    if not fragments.is_in_memory:
        return {part: digests.get(part, "") for part in fragments.parts}
    # Of the parts that have one array at one place, only the first was compared.
    placements = [axis.placement_of_part[fragments.parts].tolist() for axis in axes]
    first_with: dict[object, int] = {}
    keys = zip(fragments.originals.tolist(), *placements, strict=True)
    return {
        part: digests.get(first_with.setdefault(key, part), "") for part, key in zip(fragments.parts, keys, strict=True)
    }


def _greatest(distances: Iterable[float]) -> float:
    """Return the greatest of the distances that are numbers, or NaN if none is."""
    return max((distance for distance in distances if not np.isnan(distance)), default=np.nan)


def _distance(conflict: Conflict) -> float:
    """Return the greatest difference between the two pieces of a conflict. An update does not read them again."""
    reader = conflict.reader
    attrs = reader.metadata.attrs
    are_longitudes = is_longitude(conflict.path, attrs)

    def compute() -> str:
        distances = []
        for slabs in zip(reader.slabs(conflict.other), reader.slabs(conflict.kept), strict=True):
            other, usual = [physical(values, attrs, mask=True) for values in slabs]
            distances.append(greatest_distance(other, usual, are_longitudes))
        return str(_greatest(distances))

    if reader.fragments.is_in_memory:
        return float(compute())
    usual_digest = conflict.digests.of_values(reader, conflict.kept)
    return float(conflict.digests.remembered(reader, conflict.other, f"distance to {usual_digest}", compute))
