"""The steps of the second stage, in their order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chunkbook.combine.arrange.aligning import fixed_axis, fixed_axis_notes
from chunkbook.combine.arrange.axes import Axis, stacked_axis, unmoved_axis
from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.arrange.inferring import infer_joins
from chunkbook.combine.arrange.joining import join_by_labels, join_forecasts
from chunkbook.combine.arrange.named_dims import join_named_dims
from chunkbook.combine.arrange.refusals import differing_labels, differing_lengths, require_coordinate
from chunkbook.combine.arrange.table_dims import join_table_columns
from chunkbook.combine.arrange.time_order import require_ordered_times
from chunkbook.combine.arrange.unstated_epochs import require_one_epoch
from chunkbook.combine.collection import Collection
from chunkbook.combine.dim_kinds import length_differs
from chunkbook.errors import BuildError, Problem
from chunkbook.model.dataset import Join


@dataclass(frozen=True, eq=False)
class Arrangement:
    """What `arrange` returns: an axis for each dimension of the combined dataset."""

    collection: Collection
    """The files, with the coordinates that were read, or found in their names, in order to place them."""
    axes: Mapping[str, Axis]
    """By dimension. The joined ones come first."""
    notes: Sequence[str]
    """What the user should be told."""

    @cached_property
    def joined_axes(self) -> list[Axis]:
        return [axis for axis in self.axes.values() if axis.join]

    @cached_property
    def axis_of_coordinate(self) -> Mapping[str, Axis]:
        """The axes that were laid out by a variable's values, by the path of that variable."""
        return {axis.coordinate: axis for axis in self.axes.values() if axis.coordinate}

    @cached_property
    def data_dims(self) -> set[str]:
        """The dimensions that some data variable has in some file."""
        dims: set[str] = set()
        for path in self.collection.data_paths:
            dims.update(*[header.dims for header in self.collection.variables[path].distinct_headers])
        return dims

    @cached_property
    def file_axis(self) -> Axis:
        """A spare axis with a step for each file, for what differs among the files along no other axis."""
        dim = "/file"
        while dim in self.collection.lengths or dim in self.collection.variables:
            dim += "_"
        lengths = np.ones(len(self.collection.parts), np.int64)
        return stacked_axis(lengths, Join(dim, "one for each file", inferred=True))


def arrange(
    collection: Collection, given_dims: Mapping[str, str], named_dims: Sequence[str], is_mosaic: bool = False
) -> Arrangement:
    """Decide which dimensions the files are joined along, and where each file's cells go on every axis.

    Args:
        collection: The normalised files.
        given_dims: The dimensions that the user gave a coordinate to, with words for where it came from.
            These are always joined.
        named_dims: The `dim` option. If it names any dimensions, they are joined and no others are inferred.
        is_mosaic: Whether the `overlap` option says that valid values win, as among scenes.

    Raises:
        BuildError: The files differ in a dimension that is not joined, or cannot be put in order along one that is.
    """
    draft = Draft(collection)
    has_several_parts = len(collection.parts) > 1
    if has_several_parts or named_dims:
        draft = _read_dimension_coordinates(draft)
    for dim, origin in given_dims.items():
        draft = join_by_labels(draft, Join(dim, f"from {origin}", inferred=False, label=dim))
    draft = join_forecasts(draft)
    if named_dims:
        draft = join_table_columns(join_named_dims(draft, named_dims))
    elif has_several_parts:
        draft = infer_joins(draft, is_mosaic)
    require_one_epoch(draft)
    require_ordered_times(draft, named_dims)
    _require_same_in_other_dims(draft)
    return _with_fixed_axes(draft)


def _read_dimension_coordinates(draft: Draft) -> Draft:
    """Read the coordinate of every dimension that has one, and report the problems of all of them together."""
    problems: list[Problem] = []
    for dim in draft.collection.lengths:
        fragments = draft.collection.variables.get(dim)
        # A file with a single step may have the coordinate as a scalar.
        if fragments and all(header.dims in ((dim,), ()) for header in fragments.distinct_headers):
            try:
                draft = draft.having_read_coordinate(dim)
                require_coordinate(draft.collection, dim, draft.labels[dim])
            except BuildError as refusal:
                problems += refusal.problems
    if problems:
        raise BuildError(*problems)
    return draft


def _require_same_in_other_dims(draft: Draft) -> None:
    """Refuse the files that differ in a dimension which is not joined: in its labels, or else in its length."""
    collection = draft.collection
    joined = list(draft.joined)
    problems = [differing_labels(collection, draft.labels[dim], joined) for dim in draft.differing_dims()]
    unlabelled = [dim for dim in collection.lengths if dim not in joined and dim not in draft.labelled_dims]
    uneven = [dim for dim in unlabelled if length_differs(collection, dim)]
    problems += [differing_lengths(collection, dim, joined, uneven) for dim in uneven]
    if problems:
        raise BuildError(*problems)


def _with_fixed_axes(draft: Draft) -> Arrangement:
    """Complete the draft with an axis for each dimension that is the same in all files."""
    axes = dict(draft.joined)
    notes = []
    for dim, lengths in draft.collection.lengths.items():
        if dim in draft.joined:
            continue
        if dim in draft.labelled_dims:
            axes[dim] = fixed_axis(draft.labels[dim], lengths)
            notes += fixed_axis_notes(draft.labels[dim])
        else:
            axes[dim] = unmoved_axis(dim, lengths)
    return Arrangement(draft.collection, axes, notes)
