"""The values of one coordinate in all parts, as whole numbers that can be compared exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.combine.arrange import rounding
from chunkbook.combine.collection import ABSENT, Collection, Fragments
from chunkbook.combine.metadata import VariableMetadata, common_metadata, fragment_values
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, is_number, text
from chunkbook.model.dataset import Encoding
from chunkbook.model.layout import MISSING_ATTRS
from chunkbook.model.slabs import slabs

_NETCDF_DEFAULT_FILL = 9.969209968386869e36
"""What a float holds at a step that was never written."""


class Directions(NamedTuple):
    """For each sequence, whether from any value to the next it rises, falls or stays."""

    rises: Array
    falls: Array
    stays: Array


@dataclass(frozen=True, eq=False)
class Labels:
    """One coordinate across all parts.

    Its distinct values are sorted, and the *rank* of a value is its index among them. Values that differ only by
    rounding have one rank. Each part then has a *sequence* of ranks, which it shares with the parts that equal it.

    For three files with the days [5, 6], [1, 2] and [5, 6]:

        values            [1, 2, 5, 6]
        ranks             [2, 3, 0, 1]
        offsets           [0, 2, 4]
        sequence_of_part  [0, 1, 0]
    """

    path: str
    attrs: Attrs
    values: Array
    is_missing: Array
    """For each rank, whether its value is a fill value."""
    ranks: Array
    """Of all sequences, one after another."""
    offsets: Array
    """Sequence n has the ranks from offsets[n] up to offsets[n + 1]."""
    sequence_of_part: Array
    """ABSENT for a part that lacks the coordinate."""
    has_rounding: bool
    """Whether values that are not exactly equal were given one rank."""

    @property
    def is_time(self) -> bool:
        return times.is_time(self.attrs)

    @property
    def sequence_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Array:
        """Of each sequence."""
        return np.diff(self.offsets)

    @cached_property
    def sequence_of_cell(self) -> Array:
        """For each entry of `ranks`, the sequence that it belongs to."""
        return np.repeat(np.arange(self.sequence_count), self.lengths)

    @cached_property
    def directions(self) -> Directions:
        has_cells = self.lengths > 0
        firsts = self.offsets[:-1][has_cells]
        found = np.zeros((3, self.sequence_count), bool)
        of_cell = np.empty(len(self.ranks), bool)
        for of_sequence, compare in zip(found, (np.greater, np.less, np.equal), strict=True):
            compare(self.ranks[1:], self.ranks[:-1], out=of_cell[1:])
            of_cell[firsts] = False
            of_sequence[has_cells] = np.logical_or.reduceat(of_cell, firsts)
        return Directions(*found)

    @property
    def are_monotonic(self) -> bool:
        """Whether each sequence either rises or falls all the way."""
        rises, falls, stays = self.directions
        return not (stays | (rises & falls)).any()

    @cached_property
    def has_repeats(self) -> bool:
        """Whether a value occurs twice within one part."""
        if self.are_monotonic:
            return False
        sequence_and_rank = self.sequence_of_cell * len(self.values) + self.ranks
        return len(np.unique(sequence_and_rank)) < len(self.ranks)

    @cached_property
    def differs(self) -> bool:
        """Whether the parts have different values, and not just the same ones in another order."""
        if self.sequence_count == 1:
            return False
        if self.has_repeats:  # the cells can then be matched only if one order is the reverse of the other
            return self.sequence_count > 2 or not np.array_equal(self.sequence(0), self.sequence(1)[::-1])
        return bool((self.lengths != len(self.values)).any())

    def sequence(self, number: int) -> Array:
        """Return the ranks of one sequence."""
        return self.ranks[self.offsets[number] : self.offsets[number + 1]]

    def ranks_in(self, part: int) -> Array:
        """Return the ranks of a part that has the coordinate."""
        return self.sequence(self.sequence_of_part[part])

    def sequences_by_part(self) -> dict[int, int]:
        """Return the number of the sequence of each part that has the coordinate."""
        return {part: number for part, number in enumerate(self.sequence_of_part.tolist()) if number != ABSENT}

    def lowest_ranks(self) -> Array:
        """Return the lowest rank of each sequence that is not empty."""
        return np.minimum.reduceat(self.ranks, self.offsets[:-1][self.lengths > 0])

    def highest_ranks(self) -> Array:
        """Return the highest rank of each sequence that is not empty."""
        return np.maximum.reduceat(self.ranks, self.offsets[:-1][self.lengths > 0])

    def shown(self, rank: int) -> str:
        """Return a value as a message shows it."""
        value = self.values[rank]
        if self.is_time and is_number(value) and not np.isnan(value) and value != times.NOT_A_TIME:
            return times.format_time(value.item(), text(self.attrs, "units"), times.calendar_of(self.attrs))
        return f"{value:.10g}" if self.values.dtype.kind == "f" else str(value)

    def summary(self, ranks: Array) -> str:
        """Return a sequence as a message shows it: 'lat has 5 values, -20 to 20'."""
        name = paths.leaf(self.path)
        if len(ranks) == 0:
            return f"{name} is empty"
        if len(ranks) == 1:
            return f"{name} = {self.shown(ranks[0])}"
        return f"{name} has {len(ranks):,} values, {self.shown(ranks[0])} to {self.shown(ranks[-1])}"


def read_labels(collection: Collection, path: str) -> Labels:
    """Return the labels of a variable that is in memory, once all parts' values are unpacked and in the same units."""
    fragments = collection.variables[path]
    metadata = common_metadata(collection, fragments)
    numbers_of_examples, example_of_fragment = np.unique(fragments.originals, return_inverse=True)
    examples = fragments.subset(numbers_of_examples.tolist())

    lengths = [array.size for array in examples.loaded_values()]
    stored = _joined_cells(collection, examples, metadata.encoding, sum(lengths))
    is_fill_value = _is_fill_value(stored, metadata)
    cells = physical(stored, metadata.attrs)

    exact_values, ranks = _ranked(cells)
    values = exact_values
    is_inexact = cells.dtype.kind == "f" or metadata.encoding.time_units
    if is_inexact and len(lengths) > 1 and len(exact_values) > 1 and _may_be_close(exact_values, examples, metadata):
        tolerance = _tolerance(cells, lengths, examples, metadata)
        values, ranks = rounding.merge_close_values(exact_values, ranks, tolerance)
    del stored, cells  # a long axis has no room for these beside the sequences
    is_missing = np.zeros(len(values), bool)
    is_missing[ranks[is_fill_value]] = True

    sequence_ranks, offsets, sequence_of_example = _distinct_sequences(ranks, lengths)
    sequence_of_part = np.full(len(collection.parts), ABSENT)
    sequence_of_part[fragments.part_numbers] = np.take(sequence_of_example, example_of_fragment)
    return Labels(
        path,
        metadata.attrs,
        values=values,
        is_missing=is_missing,
        ranks=sequence_ranks,
        offsets=offsets,
        sequence_of_part=sequence_of_part,
        has_rounding=len(values) < len(exact_values),
    )


def _joined_cells(collection: Collection, fragments: Fragments, encoding: Encoding, count: int) -> Array:
    """Return the `count` values of all fragments, one after another, as numbers of the encoding's type or as text."""
    arrays = (fragment_values(collection, fragments, n, encoding).ravel() for n in range(len(fragments.parts)))
    if encoding.dtype.kind not in "iuf":
        return np.concatenate(list(arrays)).astype(str)
    if not encoding.unpack:
        return np.concatenate(fragments.loaded_values(), axis=None, dtype=encoding.dtype, casting="unsafe")
    cells = np.empty(count, encoding.dtype)
    start = 0
    for array in arrays:
        cells[start : start + len(array)] = array
        start += len(array)
    return cells


def _ranked(cells: Array) -> tuple[Array, Array]:
    """Return what `np.unique` does with `return_inverse`, in a quarter of the memory."""
    values = np.sort(cells)
    count = 0
    for slab in slabs(len(values)):  # the distinct values move to the front
        kept = max(count - 1, 0)
        distinct = np.unique(np.concatenate([values[kept:count], values[slab]]))
        count = kept + len(distinct)
        values[kept:count] = distinct
    values = values[:count] if 2 * count > len(values) else values[:count].copy()
    ranks = np.empty(len(cells), np.int32 if count < 2**31 else np.int64)
    for slab in slabs(len(cells)):
        ranks[slab] = np.searchsorted(values, cells[slab])
    return values, ranks


def _may_be_close(values: Array, fragments: Fragments, metadata: VariableMetadata) -> bool:
    """Return False if sorted times lie too far apart to be rounded alike, which spares a tolerance for each."""
    if not times.is_time(metadata.attrs):
        return True
    if _are_converted(fragments, metadata):
        return not rounding.lie_apart(values, rounding.most_converted_time_noise(fragments, metadata.encoding))
    return not rounding.lie_apart(values, rounding.most_time_noise(values))


def _are_converted(fragments: Fragments, metadata: VariableMetadata) -> bool:
    widths = {header.layout.dtype.itemsize for header in fragments.distinct_headers}
    return bool(metadata.encoding.time_units) or len(widths) > 1


def _tolerance(
    cells: Array, lengths: Sequence[int], fragments: Fragments, metadata: VariableMetadata
) -> rounding.Tolerance:
    """Return how far the cells of these fragments, which have these lengths, may be off by rounding."""
    fragment_of_cell = np.repeat(np.arange(len(lengths)), lengths)
    if not times.is_time(metadata.attrs):
        return rounding.coordinate_tolerance(cells, fragment_of_cell)
    if _are_converted(fragments, metadata):
        return rounding.converted_time_tolerance(cells, fragment_of_cell, fragments, metadata.encoding)
    return rounding.time_tolerance(cells, fragment_of_cell)


def _is_fill_value(stored: Array, metadata: VariableMetadata) -> Array:
    if stored.dtype.kind not in "iuf":
        return np.zeros(stored.shape, bool)
    if metadata.encoding.time_units:
        return stored == times.NOT_A_TIME
    is_fill = np.isnan(stored)
    for name in MISSING_ATTRS:
        if is_number(metadata.attrs.get(name)):
            is_fill |= np.isin(stored, metadata.attrs[name])
    if stored.dtype.kind == "f" and stored.dtype.itemsize > 2:
        is_fill |= stored == _NETCDF_DEFAULT_FILL
    return is_fill


def _distinct_sequences(ranks: Array, lengths: Sequence[int]) -> tuple[Array, Array, list[int]]:
    """Cut `ranks` into sequences of these lengths, and keep one of each.

    Returns:
        The `ranks` and `offsets` of the distinct sequences, and for each that was cut, the number that it now has.
    """
    if all(lengths) and ranks.max() == len(ranks) - 1:  # no rank repeats, as along the time of a series
        return ranks, np.cumsum([0, *lengths]), list(range(len(lengths)))
    number_of: dict[bytes, int] = {}
    numbers = []
    start = 0
    for length in lengths:
        sequence = ranks[start : start + length].tobytes()
        numbers.append(number_of.setdefault(sequence, len(number_of)))
        start += length
    distinct_ranks = np.frombuffer(b"".join(number_of), ranks.dtype)
    offsets = np.cumsum([0, *map(len, number_of)]) // ranks.itemsize
    return distinct_ranks, offsets, numbers
