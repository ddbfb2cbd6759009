"""Pieces as columns: boxes of a variable, each from one source under one layout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.layout import Layout

# Values of the per-axis columns on an axis that the source does not have.
_NEW_AXIS = {"start": 0, "count": 1, "origin": 0, "step": 0, "strides": 0}


class Pieces(NamedTuple):
    """Cell `start + k` of the variable is cell `origin + k * step` of the source, for k below `count`.

    The first four columns have one int64 per piece, and the others one per piece and axis. There
    may be more axes than the variable has dimensions: the trailing ones were selected away, and
    have a count of 1. Pieces never overlap.
    """

    source: Array
    layout: Array
    base: Array
    """The byte offset of plain bytes, the first row of a chunk table, NOWHERE or DEFERRED."""
    rows: Array
    """The length of the chunk table; 0 for plain bytes."""
    start: Array
    count: Array  # type: ignore[assignment]
    origin: Array
    step: Array
    strides: Array
    """Bytes between neighbouring cells, or table rows between neighbouring chunks."""

    @property
    def size(self) -> int:
        return len(self.source)

    @property
    def rank(self) -> int:
        return int(self.start.shape[1])

    def take(self, which: Array | slice | list[int]) -> "Pieces":
        return Pieces(*(column[which] for column in self))

    def cells(self) -> int:
        return int(self.count.prod(axis=1).sum())

    def with_axes(self, axes: Sequence[int | None]) -> "Pieces":
        """The pieces seen through other axes: axis n is the old axes[n], or new and of length 1."""
        picks = [self.rank if old is None else old for old in axes]
        return self._replace(**{
            name: np.column_stack([getattr(self, name), np.full(self.size, value)])[:, picks]
            for name, value in _NEW_AXIS.items()
        })  # fmt: skip

    def with_used(self, layouts: Sequence[Layout]) -> tuple["Pieces", tuple[Layout, ...]]:
        """Only the layouts that some piece has, and the pieces numbered to match."""
        if len(layouts) == 1:
            return self, tuple(layouts)
        used, numbers = np.unique(self.layout, return_inverse=True)
        return self._replace(layout=numbers), tuple(layouts[n] for n in used)

    def window(self, axis: int, picked: range, at: int = 0) -> "Pieces":
        """Keep the `picked` cells of an axis, and number them from `at`."""
        low, high = self.start[:, axis], self.start[:, axis] + self.count[:, axis] - 1
        near, far = (low, high) if picked.step > 0 else (high, low)
        first = np.maximum(-((picked.start - near) // picked.step), 0)
        last = np.minimum((far - picked.start) // picked.step, len(picked) - 1)
        hit = first <= last
        kept, first, last = self.take(hit), first[hit], last[hit]
        skipped = picked.start + first * picked.step - kept.start[:, axis]
        kept.origin[:, axis] += skipped * kept.step[:, axis]
        kept.step[:, axis] *= picked.step
        kept.start[:, axis] = first + at
        kept.count[:, axis] = last - first + 1
        return kept


def no_pieces(rank: int) -> Pieces:
    return Pieces(*np.empty((4, 0), np.int64), *np.empty((5, 0, rank), np.int64))


def concat_pieces(parts: Sequence[Pieces]) -> Pieces:
    if len(parts) == 1:
        return parts[0]
    return Pieces(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
