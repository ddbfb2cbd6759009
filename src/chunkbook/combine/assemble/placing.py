"""Putting a variable's fragments on a given list of axes, and deciding which is kept where they overlap."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from chunkbook.cf.missing import can_be_missing
from chunkbook.combine.arrange import Axis
from chunkbook.combine.assemble.comparing import Comparer, Conflict
from chunkbook.combine.assemble.digests import DigestStore
from chunkbook.combine.assemble.fallbacks import without_covered_cells
from chunkbook.combine.assemble.moving import moved_pieces
from chunkbook.combine.assemble.overlaps import resolve_overlaps
from chunkbook.combine.assemble.piece_reader import PieceReader
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.metadata import VariableMetadata
from chunkbook.combine.stored_pieces import FragmentPieces
from chunkbook.model.attrs import Array
from chunkbook.model.options import VALID_WINS

MANY_CONFLICTS = 100
"""Once a variable has more, not all of its pairs of pieces are compared."""


class PlacedVariable(NamedTuple):
    """A variable's pieces at their places on some axes."""

    axes: Sequence[Axis]
    fragments: Fragments
    """Those that were placed. Exact copies of another may have been left out."""
    kept: FragmentPieces
    """These pieces overlap only where they lie in different layers."""
    has_overlaps: bool
    """Whether any did before they were cut."""
    conflicts: Sequence[Conflict]
    prefers_valid: bool = False
    """Whether files were found to differ, but only where one of them has no data."""


class Placer:
    """Places one variable, on as many lists of axes as are tried. Data that was hashed once is not read again."""

    def __init__(self, collection: Collection, fragments: Fragments, metadata: VariableMetadata) -> None:
        self.collection = collection
        self.fragments = fragments
        self.metadata = metadata
        self.digests = DigestStore()
        self._can_be_missing = can_be_missing(metadata.encoding, metadata.attrs)

    def place(
        self, axes: Sequence[Axis], overlap: str, stop_at_first_conflict: bool = False, has_all_axes: bool = False
    ) -> PlacedVariable:
        """Place the variable on these axes.

        Args:
            axes: The axes of the combined variable.
            overlap: What to do where files cover the same cells. "first" and "last" keep that file's values.
                "first-valid" and "last-valid" keep all files in layers, if the variable can have missing values.
                "error" compares the values, and lists a conflict for each pair of pieces that differ.
            stop_at_first_conflict: Whether it is enough to know that there are conflicts.
            has_all_axes: Whether files that overlap on these axes repeat a step. Only then do fallback files give way.
        """
        must_agree = overlap == "error"
        has_fallbacks = has_all_axes and bool(self.collection.fallbacks)
        fragments = _without_copies(self.fragments, axes) if must_agree and not has_fallbacks else self.fragments
        moved = moved_pieces(self.collection, fragments, axes, self.metadata.encoding)
        if has_fallbacks:
            moved = without_covered_cells(self.collection, fragments, moved)
        if moved.pieces.has_layers and not self._can_be_missing:  # a mend took a recipe's fill value away
            top_first = moved.pieces.take(np.argsort(moved.pieces.layer, kind="stable"))
            moved = moved._replace(pieces=top_first._replace(layer=np.zeros_like(top_first.layer)))
        precedence = self._precedence(moved, len(fragments.parts), overlap)
        if overlap in VALID_WINS and self._can_be_missing:
            pieces = moved.pieces.stacked(precedence).in_order()
            return PlacedVariable(axes, fragments, moved._replace(pieces=pieces), pieces.has_layers, conflicts=[])

        overlaps = resolve_overlaps(moved.pieces, precedence, moved.fragment_numbers())
        conflicts = []
        if must_agree and overlaps.pairs:
            reader = PieceReader(self.collection, fragments, moved, [axis.dim for axis in axes], self.metadata)
            comparer = Comparer(reader, self.digests)
            conflicts = _enough_to_refuse(comparer, overlaps.pairs) if has_all_axes else []
            conflicts = conflicts or comparer.conflicts(overlaps.pairs, stop_at_first_conflict)
        return PlacedVariable(axes, fragments, moved._replace(pieces=overlaps.kept), bool(overlaps.pairs), conflicts)

    def prefer_valid_values(self, placed: PlacedVariable) -> PlacedVariable:
        """Settle the conflicts of a placed variable in which one file has a value, and the other has none."""
        if not (placed.conflicts and self._can_be_missing):
            return placed
        reader = placed.conflicts[0].reader
        conflicts, needs_layers = Comparer(reader, self.digests).valid_values(placed.conflicts)
        kept = placed.kept
        if needs_layers and not conflicts:
            precedence = self._precedence(reader.moved, len(placed.fragments.parts), "error")
            kept = reader.moved._replace(pieces=reader.moved.pieces.stacked(precedence).in_order())
        return placed._replace(kept=kept, conflicts=conflicts, prefers_valid=True)

    def place_most_precise(self, axes: Sequence[Axis]) -> PlacedVariable:
        """Place a variable whose files are known to agree up to rounding. Where they overlap, the widest type wins."""
        fragments = self.fragments
        if fragments.is_in_memory and not any(axis.join for axis in axes):
            fragments = fragments.subset([_most_precise_fragment(fragments)])
        moved = moved_pieces(self.collection, fragments, axes, self.metadata.encoding)
        precision_of = {header: _precision(header.layout.dtype) for header in fragments.distinct_headers}
        precisions = np.array([precision_of[header] for header in fragments.headers])
        kept = resolve_overlaps(moved.pieces, -precisions[moved.fragment_numbers()]).kept
        return PlacedVariable(axes, fragments, moved._replace(pieces=kept), has_overlaps=False, conflicts=[])

    def _precedence(self, moved: FragmentPieces, fragment_count: int, overlap: str) -> Array:
        """Return a number for each piece. Where pieces overlap, the one with the lowest number is kept."""
        order_given = moved.fragment_numbers()
        if overlap in ("last", "last-valid"):
            return -order_given
        if overlap == "error" and self.fragments.path in self.collection.roles.bounds:
            # A file that was flipped to match may have the two bounds of each cell swapped, so it comes last.
            is_flipped = (moved.pieces.step < 0).any(axis=1)
            return np.where(is_flipped, order_given + fragment_count, order_given)
        return order_given


def _enough_to_refuse(comparer: Comparer, pairs: Sequence[tuple[int, int]]) -> list[Conflict]:
    """Return one conflict for each of very many pieces, or none. Runs of a forecast each overlap dozens of others."""
    one_each = list({other: (kept, other) for kept, other in reversed(pairs)}.values())[::-1]
    if not MANY_CONFLICTS < len(one_each) < len(pairs):
        return []
    conflicts = comparer.conflicts(one_each, stop_at_first=False)
    return conflicts if len(conflicts) > MANY_CONFLICTS else []


def _without_copies(fragments: Fragments, axes: Sequence[Axis]) -> Fragments:
    """Leave out the fragments that have the very same array in memory, at the very same place, as an earlier one."""
    if not fragments.is_in_memory or len(fragments.parts) == 1:
        return fragments
    if (fragments.originals == np.arange(len(fragments.parts))).all():
        return fragments
    placements = [axis.placement_of_part[fragments.parts].tolist() for axis in axes]
    first_with: dict[Hashable, int] = {}
    for number, key in enumerate(zip(fragments.originals.tolist(), *placements, strict=True)):
        first_with.setdefault(key, number)
    return fragments.subset(list(first_with.values()))


def _precision(dtype: np.dtype[np.generic]) -> int:
    """Return a number that is higher for a wider type. An integer is exact, so it beats a float of its width."""
    return dtype.itemsize if dtype.kind == "f" else dtype.itemsize + 1


def _most_precise_fragment(fragments: Fragments) -> int:
    """Return the number of a fragment that has the widest type, and the values that most such fragments have."""
    counts = np.bincount(fragments.originals)  # the files of a series share one array, which is then looked at once
    if len(counts) == 1:
        return 0
    widest = max(header.layout.dtype.itemsize for header in fragments.distinct_headers)
    all_values = fragments.loaded_values()
    votes: Counter[int] = Counter()
    first_with_content: dict[str | bytes, int] = {}
    for number in np.flatnonzero(counts).tolist():
        if fragments.headers[number].layout.dtype.itemsize == widest:
            values = all_values[number]
            content = repr(values.tolist()) if values.dtype.hasobject else values.tobytes()
            votes[first_with_content.setdefault(content, number)] += int(counts[number])
    return votes.most_common(1)[0][0]
