"""Putting a variable's fragments on a given list of axes, and deciding which is kept where they overlap."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from chunkbook.combine.arrange import Axis
from chunkbook.combine.assemble.comparing import Comparer, Conflict
from chunkbook.combine.assemble.digests import DigestStore
from chunkbook.combine.assemble.moving import moved_pieces
from chunkbook.combine.assemble.overlaps import resolve_overlaps
from chunkbook.combine.assemble.piece_reader import PieceReader
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.metadata import VariableMetadata
from chunkbook.combine.problems import most_common
from chunkbook.combine.stored_pieces import FragmentPieces
from chunkbook.model.attrs import Array


class PlacedVariable(NamedTuple):
    """A variable's pieces at their places on some axes."""

    axes: Sequence[Axis]
    fragments: Fragments
    """Those that were placed. Exact copies of another may have been left out."""
    kept: FragmentPieces
    """These pieces do not overlap."""
    has_overlaps: bool
    """Whether any did before they were cut."""
    conflicts: Sequence[Conflict]


class Placer:
    """Places one variable, on as many lists of axes as are tried. Data that was hashed once is not read again."""

    def __init__(self, collection: Collection, fragments: Fragments, metadata: VariableMetadata) -> None:
        self.collection = collection
        self.fragments = fragments
        self.metadata = metadata
        self.digests = DigestStore()

    def place(self, axes: Sequence[Axis], overlap: str, stop_at_first_conflict: bool = False) -> PlacedVariable:
        """Place the variable on these axes.

        Args:
            axes: The axes of the combined variable.
            overlap: What to do where files cover the same cells. "first" and "last" keep that file's values.
                "error" compares the values, and lists a conflict for each pair of pieces that differ.
            stop_at_first_conflict: Whether it is enough to know that there are conflicts.
        """
        must_agree = overlap == "error"
        fragments = _without_copies(self.fragments, axes) if must_agree else self.fragments
        moved = moved_pieces(self.collection, fragments, axes, self.metadata.encoding)
        overlaps = resolve_overlaps(moved.pieces, self._precedence(moved, len(fragments.parts), overlap))
        conflicts = []
        if must_agree and overlaps.pairs:
            reader = PieceReader(self.collection, fragments, moved, [axis.dim for axis in axes], self.metadata)
            conflicts = Comparer(reader, self.digests).conflicts(overlaps.pairs, stop_at_first_conflict)
        return PlacedVariable(axes, fragments, moved._replace(pieces=overlaps.kept), bool(overlaps.pairs), conflicts)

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
        if overlap == "last":
            return -order_given
        if overlap == "error" and self.fragments.path in self.collection.roles.bounds:
            # A file that was flipped to match may have the two bounds of each cell swapped, so it comes last.
            is_flipped = (moved.pieces.step < 0).any(axis=1)
            return np.where(is_flipped, order_given + fragment_count, order_given)
        return order_given


def _without_copies(fragments: Fragments, axes: Sequence[Axis]) -> Fragments:
    """Leave out the fragments that have the very same array in memory, at the very same place, as an earlier one."""
    if not fragments.is_in_memory or len(fragments.parts) == 1:
        return fragments
    placements = [axis.placement_of_part[fragments.parts].tolist() for axis in axes]
    first_with: dict[Hashable, int] = {}
    for number, key in enumerate(zip(fragments.identities(), *placements, strict=True)):
        first_with.setdefault(key, number)
    return fragments.subset(list(first_with.values()))


def _precision(dtype: np.dtype[np.generic]) -> int:
    """Return a number that is higher for a wider type. An integer is exact, so it beats a float of its width."""
    return dtype.itemsize if dtype.kind == "f" else dtype.itemsize + 1


def _most_precise_fragment(fragments: Fragments) -> int:
    """Return the number of a fragment that has the widest type, and the values that most such fragments have."""
    if len(set(map(id, fragments.values))) == 1:
        return 0
    widest = max(header.layout.dtype.itemsize for header in fragments.distinct_headers)
    contents: dict[int, str | bytes] = {}
    for number, (header, values) in enumerate(zip(fragments.headers, fragments.loaded_values(), strict=True)):
        if header.layout.dtype.itemsize == widest:
            contents[number] = repr(values.tolist()) if values.dtype.hasobject else values.tobytes()
    usual = most_common(contents.values())
    return next(number for number, content in contents.items() if content == usual)
