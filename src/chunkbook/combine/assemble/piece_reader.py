"""Reading the values of single pieces, in order to compare them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.metadata import VariableMetadata, fragment_values
from chunkbook.combine.stored_pieces import FragmentPieces, source_axes
from chunkbook.model.attrs import Array
from chunkbook.model.pieces import Pieces

_SLAB_CELLS = 1 << 23


@dataclass(frozen=True, eq=False)
class PieceReader:
    """Reads from the pieces of one variable. Each method takes a single piece: one of `moved`, or a cut of one."""

    collection: Collection
    fragments: Fragments
    moved: FragmentPieces
    dims: list[str]
    metadata: VariableMetadata

    def fragment_of(self, piece: Pieces) -> int:
        return int(self.moved.fragment_of_tag[piece.source[0]])

    def part_of(self, piece: Pieces) -> int:
        return self.fragments.parts[self.fragment_of(piece)]

    def source_of(self, piece: Pieces) -> int:
        return int(self.moved.source_of_tag[piece.source[0]])

    def has_layers(self, piece: Pieces) -> bool:
        """Return whether a piece is of a recipe whose pieces overlap. Its values are then those of all layers."""
        return self.fragment_of(piece) in self._layered_fragments

    @cached_property
    def _layered_fragments(self) -> set[int]:
        return set(self.moved.fragment_numbers()[self.moved.pieces.layer > 0].tolist())

    def values_in_memory(self, piece: Pieces) -> Array:
        """Return the values of a piece of a variable that is in memory."""
        number = self.fragment_of(piece)
        values = fragment_values(self.collection, self.fragments, number, self.metadata.encoding)
        axes = source_axes(self.fragments.headers[number], self.dims)
        return select_cells(values, axes, piece.origin[0].tolist(), piece.count[0].tolist(), piece.step[0].tolist())

    def slabs(self, piece: Pieces) -> Iterator[Array]:
        """Yield a piece's values in slabs of bounded size, along its first axis that is longer than 1."""
        if self.fragments.is_in_memory:
            yield self.values_in_memory(piece)
            return
        shape = tuple(piece.count[0, : len(self.dims)].tolist())
        number = self.fragment_of(piece)
        pieces = self.moved.pieces.take(self.moved.fragment_numbers() == number) if self.has_layers(piece) else piece
        at_origin = self.moved._replace(pieces=pieces._replace(start=pieces.start - piece.start))
        variable = at_origin.as_variable(self.fragments.headers[number], shape, self.metadata.encoding, has_gaps=False)
        variable = replace(variable, attrs=self.metadata.attrs)
        key = [range(length) for length in shape]
        axis = slab_axis(shape)
        if axis is None:
            yield self.collection.reader.outer(variable, key)
            return
        thickness = max(_SLAB_CELLS // prod(shape[axis + 1 :]), 1)
        for first in range(0, shape[axis], thickness):
            key[axis] = range(first, min(first + thickness, shape[axis]))
            yield self.collection.reader.outer(variable, key)


def slab_axis(shape: Sequence[int]) -> int | None:
    """Return the axis along which a piece of this shape is cut into slabs, or None if it is a single cell."""
    return next((axis for axis, length in enumerate(shape) if length > 1), None)


def select_cells(
    values: Array, axes: Sequence[int | None], origin: Sequence[int], count: Sequence[int], step: Sequence[int]
) -> Array:
    """Return the cells that a piece takes from its fragment's values.

    `axes` says which axis of `values` each axis of the piece is. Where it is None, the piece repeats the values, and
    the result has the length 1. The other arguments are the piece's columns of those names.
    """
    key: list[slice | None] = []
    for axis, first, length, stride in zip(axes, origin, count, step, strict=True):
        if axis is None:
            key.append(np.newaxis)
        else:
            stop = first + length * stride
            key.append(slice(first, stop if stop >= 0 else None, stride))
    return values.transpose([axis for axis in axes if axis is not None])[*key, ...]
