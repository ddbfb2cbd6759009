"""Whether pieces that cover the same cells hold the same values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chunkbook.cf.packing import physical
from chunkbook.combine.assemble.digests import DigestStore, hash_values
from chunkbook.combine.assemble.equality import are_equal, are_same_bounds, are_same_coordinates, greatest_difference
from chunkbook.combine.assemble.overlaps import shared_cells
from chunkbook.combine.assemble.piece_reader import PieceReader, slab_axis
from chunkbook.model.pieces import Pieces
from chunkbook.parallel.threads import REMOTE_THREADS, cores, in_threads
from chunkbook.storage import locations

_WAVE_GROWTH = 8


class CellDifference(NamedTuple):
    """One cell for which two files have different values."""

    position: list[int]
    """Counted from the first cell that the files share. It is empty if no such cell could be found."""
    kept_value: str
    other_value: str


@dataclass(frozen=True, eq=False)
class Conflict:
    """Two pieces with different values, both cut down to the cells that they share."""

    reader: PieceReader
    digests: DigestStore
    kept: Pieces
    other: Pieces

    @property
    def path(self) -> str:
        return self.reader.fragments.path

    @property
    def kept_part(self) -> int:
        return self.reader.part_of(self.kept)

    @property
    def other_part(self) -> int:
        return self.reader.part_of(self.other)

    def start(self) -> dict[str, int]:
        """Return the position of the first cell that they share, by dimension."""
        return dict(zip(self.reader.dims, self.kept.start[0].tolist(), strict=False))

    def difference(self) -> CellDifference:
        """Read both pieces until a cell is found in which they differ."""
        attrs = self.reader.metadata.attrs
        rank = len(self.reader.dims)
        axis = slab_axis(self.kept.count[0, :rank].tolist())
        slab_start = np.zeros(rank, np.int64)
        for slabs in zip(self.reader.slabs(self.kept), self.reader.slabs(self.other), strict=True):
            kept, other = [physical(values, attrs) for values in np.broadcast_arrays(*slabs)]
            cell = greatest_difference(kept, other)
            if cell is not None:
                position = slab_start + np.array(cell, np.int64)
                return CellDifference(position.tolist(), str(kept[cell]), str(other[cell]))
            if axis is not None:
                slab_start[axis] += kept.shape[axis]
        return CellDifference([], "one value", "another")

    def other_digest(self) -> str:
        """Return a hash of the values of the piece that gave way."""
        if self.reader.fragments.is_in_memory:
            return hash_values(self.reader.slabs(self.other))
        return self.digests.of_values(self.reader, self.other)


class Comparer:
    """Compares the overlapping pieces of one variable. Coordinates may differ by rounding, and data not at all."""

    def __init__(self, reader: PieceReader, digests: DigestStore) -> None:
        self._reader = reader
        self._digests = digests
        roles = reader.collection.roles
        if reader.fragments.path in roles.bounds:
            self._arrays_agree = are_same_bounds
        elif reader.fragments.path in roles.coordinates:
            self._arrays_agree = are_same_coordinates
        else:
            self._arrays_agree = are_equal

    def conflicts(self, pairs: Sequence[tuple[int, int]], stop_at_first: bool) -> list[Conflict]:
        """Return a conflict for each pair of rows whose values differ, or with `stop_at_first` for at least one."""
        conflicts: list[Conflict] = []
        # The pairs go in waves of fixed sizes, so that which data is read does not depend on the threads' timing.
        done = 0
        wave_size = 1
        while done < len(pairs) and not (conflicts and stop_at_first):
            wave = pairs[done : done + wave_size]
            results = in_threads(self._conflict, wave, min(self._thread_count(), len(wave)))
            conflicts += [conflict for conflict in results if conflict]
            done += wave_size
            wave_size *= _WAVE_GROWTH
        return conflicts

    def _thread_count(self) -> int:
        if self._reader.fragments.is_in_memory:
            return 1
        return REMOTE_THREADS if locations.is_url(self._reader.collection.location(0)) else cores()

    def _conflict(self, rows: tuple[int, int]) -> Conflict | None:
        kept, other = shared_cells(self._reader.moved.pieces, rows)
        return None if self._agree(kept, other) else Conflict(self._reader, self._digests, kept, other)

    def _agree(self, a: Pieces, b: Pieces) -> bool:
        """Return whether two pieces for the same cells have the same values. The cheapest proof is tried first."""
        reader = self._reader
        if reader.fragments.is_in_memory:
            return self._arrays_agree(reader.values_in_memory(a), reader.values_in_memory(b))
        if _are_stored_alike(a, b) and (self._are_one_array(a, b) or self._have_equal_bytes(a, b)):
            return True
        digest = self._digests.of_values(reader, a)
        if digest == self._digests.of_values(reader, b):
            return True
        if self._arrays_agree is are_equal:
            return False

        def compare_up_to_rounding() -> str:
            return "yes" if all(map(self._arrays_agree, reader.slabs(a), reader.slabs(b))) else ""

        return self._digests.remembered(reader, b, f"near {digest}", compare_up_to_rounding) == "yes"

    def _are_one_array(self, a: Pieces, b: Pieces) -> bool:
        """Return whether both refer to the very same bytes of one file, as the pieces of two recipes may."""
        table = self._reader.collection.table
        if table.sources[self._reader.source_of(a)] != table.sources[self._reader.source_of(b)]:
            return False
        if a.rows[0] == 0 and b.rows[0] == 0:  # contiguous data, whose base is its offset
            return bool(a.base[0] == b.base[0])
        a_chunks, b_chunks = [table.chunks[piece.base[0] : piece.base[0] + piece.rows[0]] for piece in (a, b)]
        return np.array_equal(a_chunks, b_chunks)

    def _have_equal_bytes(self, a: Pieces, b: Pieces) -> bool:
        """Compare without decoding, which settles the usual case of a grid that was copied into every file."""
        digest = self._digests.of_stored_bytes(self._reader, a)
        return digest is not None and digest == self._digests.of_stored_bytes(self._reader, b)


def _are_stored_alike(a: Pieces, b: Pieces) -> bool:
    """Return whether equal bytes would give two pieces equal values."""
    return (
        np.array_equal(a.layout, b.layout)
        and np.array_equal(a.origin, b.origin)
        and np.array_equal(a.step, b.step)
        and np.array_equal(a.strides, b.strides)
    )
