"""Checking that tiles are cut from one grid, where all that they have is their coordinate's values."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chunkbook.cf.longitudes import TURN, may_be_longitude
from chunkbook.combine.arrange.labels import Labels
from chunkbook.combine.collection import Collection
from chunkbook.combine.problems import OddFiles, leave_out_advice, odd_files
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Join

_SPACING_TOLERANCE = 0.02
"""As a share of the spacing."""
_OFFSET_TOLERANCE = 0.1
"""In steps, for tiles that touch."""
_DRIFT_PER_STEP = 1e-3
"""What each step between two tiles adds to that, since the spacing is not known exactly."""


class _EvenTile(NamedTuple):
    """The extent of an evenly spaced tile along one axis."""

    lowest: float
    highest: float
    step: float


def require_one_grid(collection: Collection, labels: Labels, join: Join) -> None:
    """Refuse the tiles that are shifted against the others, or have another spacing.

    If the user named the dimension, only tiles whose cells would interleave are refused.
    """
    subject = f"{paths.shown(join.dim)!r} lies on another grid"
    grid_of_sequence = _grids_of_even_tiles(labels) if join.inferred else {}
    if len(set(grid_of_sequence.values())) > 1:
        sequences = labels.sequences_by_part()
        grids = {part: grid_of_sequence[number] for part, number in sequences.items() if number in grid_of_sequence}
        raise BuildError(odd_files(collection, subject, grids, describe=lambda p: labels.summary(labels.ranks_in(p))))
    if interleaved_sequences(labels):
        raise BuildError(_interleaving_tiles(collection, labels, subject))


def interleaved_sequences(labels: Labels) -> list[int]:
    """Return the sequences that have labels of other parts between their own, as a shifted or a coarser grid has."""
    filled = np.flatnonzero(labels.lengths)
    spans = labels.highest_ranks() - labels.lowest_ranks() + 1
    with_gaps = filled[spans > labels.lengths[filled]].tolist()
    return [number for number in with_gaps if not _is_one_stretch_round_the_globe(labels, number)]


def crosses_seam(labels: Labels, ranks: Array) -> bool:
    """Return whether a tile was cut in two by the meridian that longitudes are counted from."""
    if len(ranks) < 2 or labels.values.dtype.kind not in "iuf" or not may_be_longitude(labels.path, labels.attrs):
        return False
    values = np.sort(labels.values[ranks]).astype(float)
    across = values[0] + TURN - values[-1]
    steps = np.sort(np.diff(values))
    return bool(0 < across < steps[-1] / 1.5 and (steps[:-1] < 1.5 * across).all())


def _is_one_stretch_round_the_globe(labels: Labels, number: int) -> bool:
    ranks = np.sort(labels.sequence(number))
    has_both_ends = ranks[0] == 0 and ranks[-1] == len(labels.values) - 1
    return has_both_ends and np.count_nonzero(np.diff(ranks) > 1) == 1 and crosses_seam(labels, ranks)


def _grids_of_even_tiles(labels: Labels) -> dict[int, int]:
    """Return a number for the grid of each sequence. It is empty if the spacing gives nothing to judge by."""
    tiles = _even_tiles(labels)
    # Any two cells are evenly spaced, so tiles of two cells with different steps prove nothing.
    if labels.lengths.max() < 3 and len({tile.step for tile in tiles.values()}) > 1:
        return {}
    grid_of: dict[int, int] = {}
    last_tile_of: dict[int, _EvenTile] = {}
    for number in sorted(tiles, key=lambda number: tiles[number].lowest):
        fitting = [grid for grid, last in last_tile_of.items() if _continues(last, tiles[number])]
        grid_of[number] = fitting[0] if fitting else number
        last_tile_of[grid_of[number]] = tiles[number]
    return grid_of


def _even_tiles(labels: Labels) -> Mapping[int, _EvenTile]:
    """Return the extent of each sequence that has several cells, or nothing unless all are evenly spaced numbers."""
    if labels.values.dtype.kind not in "iuf":
        return {}
    tiles = {}
    for number in np.flatnonzero(labels.lengths > 1).tolist():
        if crosses_seam(labels, labels.sequence(number)):
            continue
        values = np.sort(labels.values[labels.sequence(number)]).astype(float)
        step = np.ptp(values) / (len(values) - 1)
        if not np.allclose(np.diff(values), step, rtol=_SPACING_TOLERANCE, atol=0):
            return {}
        tiles[number] = _EvenTile(values[0], values[-1], step)
    return tiles


def _continues(tile: _EvenTile, other: _EvenTile) -> bool:
    """Return whether another tile has the same spacing, and lies a whole number of steps away."""
    if not abs(other.step / tile.step - 1) < _SPACING_TOLERANCE:
        return False
    steps_apart = (other.lowest - tile.highest) / tile.step
    return abs(steps_apart - round(steps_apart)) < _OFFSET_TOLERANCE + _DRIFT_PER_STEP * abs(steps_apart)


def _interleaving_tiles(collection: Collection, labels: Labels, subject: str) -> Problem:
    """Blame the files of one sequence. If others are at fault too, the next round of `combine` finds them."""
    odd, usual = _new_against_established(collection, labels) or _rarest_against_commonest(labels)
    odd_parts = np.flatnonzero(labels.sequence_of_part == odd).tolist()
    usual_part = labels.sequence_of_part.tolist().index(usual)
    return OddFiles(
        f"{subject} in {len(odd_parts):,} of {len(collection.parts):,} files",
        {collection.location(part): labels.summary(labels.sequence(odd)) for part in odd_parts},
        leave_out_advice(),
        usual=(collection.location(usual_part), labels.summary(labels.sequence(usual))),
    )


def _new_against_established(collection: Collection, labels: Labels) -> tuple[int, int] | None:
    """Return a sequence that only new files have and one of an established file that it interleaves with, if any."""
    established = {number for part, number in labels.sequences_by_part().items() if collection.is_established(part)}
    for new in sorted(set(range(labels.sequence_count)) - established):
        for old in sorted(established):
            if _interleave(labels, new, old):
                return new, old
    return None


def _interleave(labels: Labels, first: int, second: int) -> bool:
    """Return whether, in the range that two sequences both cover, one has a label that the other lacks."""
    a = labels.sequence(first)
    b = labels.sequence(second)
    if not len(a) or not len(b):
        return False
    unshared = np.setxor1d(a, b)
    return bool(((unshared >= max(a.min(), b.min())) & (unshared <= min(a.max(), b.max()))).any())


def _rarest_against_commonest(labels: Labels) -> tuple[int, int]:
    """Return the interleaved sequence that the fewest files have, and another to show beside it."""
    suspects = interleaved_sequences(labels)
    file_counts = Counter(labels.sequences_by_part().values())

    def share_of_its_span(number: int) -> float:
        return labels.lengths[number] / (np.ptp(labels.sequence(number)) + 1)

    # In a tie, the sequence with the most foreign labels in its span is the odd one, and then the later file's.
    odd = min(reversed(suspects), key=lambda number: (file_counts[number], share_of_its_span(number)))
    others = [number for number in range(labels.sequence_count) if number != odd]
    usual = max(others, key=lambda number: (number in suspects, file_counts[number]))
    return odd, usual
