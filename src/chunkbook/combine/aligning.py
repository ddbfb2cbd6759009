"""From a coordinate's labels to an axis, or to the reason why there is none."""

from collections.abc import Hashable

import numpy as np

from chunkbook.combine.axes import Axis, runs_of, trivial_axis
from chunkbook.combine.collection import Collection
from chunkbook.combine.labels import Labels
from chunkbook.combine.problems import OddFiles, leave_out_advice, most_common, odd_files, usual_kinds
from chunkbook.errors import Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Join
from chunkbook.terminal import counted


def fixed_axis(collection: Collection, dim: str, labels: Labels) -> Axis:
    """All parts have the same labels. They are put in the order that most have them in."""
    name = paths.shown(dim)
    if labels.has_noise:
        collection.notes.append(f"{name} differs by rounding among the files; the most precise is kept")
    if len(labels.lengths) == 1:
        return trivial_axis(dim, collection.sizes[dim], labels.path)
    present = labels.variant[labels.variant >= 0]
    usual, size = most_common(present.tolist()), int(labels.lengths[0])
    if labels.repeats:
        positions = np.concatenate([np.arange(size)[:: 1 if variant == usual else -1] for variant in (0, 1)])
    else:
        positions = np.argsort(labels.of(usual))[labels.ranks]
    collection.notes.append(
        f"{name} runs in another order in {counted((present != usual).sum(), 'file')}, read to match"
    )
    return Axis(dim, size, labels.variant, *runs_of(positions, labels.offsets), labels.path)


def joined_axis(dim: str, labels: Labels, join: Join, is_time: bool) -> Axis | None:
    """The union of the parts' labels in order; None if they do not say where each cell goes."""
    if labels.missing.any():
        return None
    steps, inner = np.diff(labels.ranks), np.diff(labels.owner) == 0
    rising, falling = (np.bincount(labels.owner[1:][inner & way]) > 0 for way in (steps > 0, steps < 0))
    shared = min(len(rising), len(falling))
    disordered = labels.repeats or (rising[:shared] & falling[:shared]).any()
    positions = _whole_blocks(labels) if labels.repeats or (disordered and not is_time) else None
    if positions is None:
        if labels.repeats:
            return None
        descends = falling.sum() > (0 if not rising.any() else np.inf if is_time else rising.sum())
        positions = len(labels.values) - 1 - labels.ranks if descends and not disordered else labels.ranks
    is_series = is_time or labels.lengths.max() == 1
    runs = runs_of(positions, labels.offsets)
    return Axis(dim, int(positions.max(initial=-1)) + 1, labels.variant, *runs, labels.path, join, False, is_series)


def _whole_blocks(labels: Labels) -> Array | None:
    """Labels that are unsorted or repeat inside a file stay as they are, if no two files share one."""
    pairs = np.unique(labels.ranks * len(labels.lengths) + labels.owner)
    if len(pairs) > len(labels.values):
        return None
    lowest = np.zeros(len(labels.lengths), np.int64)
    lowest[labels.lengths > 0] = labels.extents[0]
    return np.argsort(np.argsort(lowest[labels.owner], kind="stable"))


def interleaved(labels: Labels) -> Array:
    """The variants that have another's labels between their own, as a shifted or finer grid does."""
    low, high = labels.extents
    filled = np.flatnonzero(labels.lengths)
    return filled[high - low + 1 > labels.lengths[filled]]


def foreign_tiles(collection: Collection, dim: str, labels: Labels) -> Problem | None:
    """Evenly spaced tiles are of one grid only if they share the spacing and lie whole steps apart."""
    if labels.values.dtype.kind not in "iuf":
        return None
    tiles = {v: np.sort(labels.values[labels.of(v)]).astype(float) for v in np.flatnonzero(labels.lengths > 1).tolist()}
    steps = {v: np.ptp(values) / (len(values) - 1) for v, values in tiles.items()}
    if not all(np.allclose(np.diff(tiles[v]), step, rtol=0.02, atol=0) for v, step in steps.items()):
        return None
    if len(steps) < 2 or (labels.lengths.max() < 3 and len(set(steps.values())) > 1):  # two cells are always even
        return None

    def fits(a: int, b: int) -> bool:
        apart = (tiles[b][0] - tiles[a][-1]) / steps[a]
        return abs(steps[b] / steps[a] - 1) < 0.02 and abs(apart - round(apart)) < 0.1 + 1e-3 * abs(apart)

    grid_of: dict[int, int] = {}
    for variant in sorted(tiles, key=lambda v: tiles[v][0]):
        latest = {grid: other for other, grid in grid_of.items()}
        grid_of[variant] = next((grid for grid, other in latest.items() if fits(other, variant)), variant)
    if len(set(grid_of.values())) == 1:
        return None
    kinds = {part: grid_of[variant] for part, variant in enumerate(labels.variant.tolist()) if variant in grid_of}
    subject = f"{paths.shown(dim)!r} lies on another grid"
    return odd_files(collection, subject, kinds, lambda part: span(labels, labels.of(labels.variant[part])))


def differing_labels(collection: Collection, dim: str, labels: Labels, remedy: str) -> Problem:
    """The parts whose labels are not those of most."""
    sets: list[Hashable] = [
        (ranks if labels.repeats else np.sort(ranks)).tobytes() for ranks in map(labels.of, range(len(labels.lengths)))
    ]
    kinds = {part: sets[variant] for part, variant in enumerate(labels.variant.tolist()) if variant >= 0}
    usual_kind = usual_kinds(collection, kinds)[0]
    usual = labels.of(sets.index(usual_kind))

    def describe(part: int) -> str:
        ranks = labels.of(labels.variant[part])
        summary = span(labels, ranks)
        if len(ranks) == len(usual) and kinds[part] != usual_kind and summary == span(labels, usual):
            at = int(np.flatnonzero(ranks != usual)[0])
            summary += f"; value {at} is {labels.shown(ranks[at])}, not {labels.shown(usual[at])}"
        return summary

    return odd_files(collection, f"{paths.shown(dim)!r} differs", kinds, describe, remedy)


def misaligned_tile(collection: Collection, dim: str, labels: Labels) -> Problem:
    """Of the tiles that do not share a grid, the kind that clashes most for the fewest files."""
    suspects = interleaved(labels).tolist()
    files = np.bincount(labels.variant[labels.variant >= 0])
    odd = min(reversed(suspects), key=lambda v: (files[v], labels.lengths[v] / (np.ptp(labels.of(v)) + 1)))
    usual = max((v for v in range(len(files)) if v != odd), key=lambda v: (v in suspects, files[v]))
    established = {v for part, v in enumerate(labels.variant.tolist()) if v >= 0 and collection.is_established(part)}
    clashes = [
        (v, e) for v in range(len(files)) if v not in established for e in sorted(established) if _clash(labels, v, e)
    ]
    if clashes:
        odd, usual = clashes[0]
    culprits = tuple(np.flatnonzero(labels.variant == odd).tolist())
    return OddFiles(
        f"{paths.shown(dim)!r} lies on another grid in {len(culprits):,} of {len(collection.parts):,} files",
        {collection.location(part): span(labels, labels.of(odd)) for part in culprits},
        leave_out_advice(),
        (collection.location(int(np.flatnonzero(labels.variant == usual)[0])), span(labels, labels.of(usual))),
    )


def _clash(labels: Labels, first: int, second: int) -> bool:
    """Whether one tile has labels between the other's."""
    a, b = labels.of(first), labels.of(second)
    if not len(a) or not len(b):
        return False
    unshared = np.setxor1d(a, b)
    return bool(((unshared >= max(a.min(), b.min())) & (unshared <= min(a.max(), b.max()))).any())


def span(labels: Labels, ranks: Array) -> str:
    name = paths.leaf(labels.path)
    if len(ranks) < 2:
        return f"{name} = {labels.shown(ranks[0])}" if len(ranks) else f"{name} is empty"
    return f"{name} has {len(ranks):,} values, {labels.shown(ranks[0])} to {labels.shown(ranks[-1])}"
