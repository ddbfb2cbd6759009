"""Giving a lazy dataset's deferred pieces the arrays and cells that they have in the anchors, as a VRT needs.

The pieces of the other files stay deferred, so the result can be described but not read.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np

from chunkbook.building.lazy.checks import CombinedFiles
from chunkbook.building.lazy.reading import whole_chunk_table
from chunkbook.building.lazy.resolving import cut_to_deferred, path_in_files, pieces_within_files
from chunkbook.edit.cutting import compact
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import Layout, native
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces, concat_pieces


class CannotAssume(Exception):
    """The anchors do not show how the other files are laid out. The message says why."""


def assume_like_anchors(
    dataset: Dataset, sample: CombinedFiles, variable_paths: Collection[str], absent: Collection[int]
) -> Dataset:
    """Return the dataset with these deferred variables laid out in every file as they are in the last anchor.

    The sources whose numbers are in `absent` leave gaps. Raises CannotAssume if the anchors differ among themselves.
    """
    assert dataset.assumptions is not None
    if dataset.assumptions.options.sections:
        raise CannotAssume("some of them have mends of their own")
    own_chunks = whole_chunk_table(dataset)
    variables = dict(dataset.variables)
    for path in variable_paths:
        variables[path] = _assumed_variable(dataset, variables[path], sample, absent, first_row=len(own_chunks))
    kind = sample.dataset.sources[-1].kind
    sources = [source._replace(kind=source.kind or kind) for source in dataset.sources]
    chunks = np.vstack([own_chunks, whole_chunk_table(sample.dataset)])
    return compact(replace(dataset, variables=variables, sources=sources, chunks=chunks))


def _assumed_variable(
    dataset: Dataset, variable: Variable, sample: CombinedFiles, absent: Collection[int], first_row: int
) -> Variable:
    assert variable.pieces is not None
    deferred = variable.pieces.get()
    is_absent = np.isin(deferred.source, list(absent))
    deferred = deferred.take(~is_absent)

    in_anchors, layouts = pieces_within_files(variable, sample, sample)
    in_anchors = in_anchors._replace(base=np.where(in_anchors.rows > 0, in_anchors.base + first_row, in_anchors.base))
    by_anchor = _stretched_anchors(variable, in_anchors, layouts, sample, deferred)
    in_files = []
    unread = []
    for number in np.unique(deferred.source).tolist():
        own = by_anchor.get(dataset.sources[number].location)
        if own is None:
            unread.append(number)
        else:
            in_files.append(own._replace(source=np.full(own.size, number)))
    in_files.append(_copies(by_anchor[sample.dataset.sources[-1].location], unread))

    pieces, used_layouts = cut_to_deferred(concat_pieces(in_files), deferred).in_order().with_used(layouts)
    return replace(variable, pieces=Lazy(pieces), layouts=used_layouts, has_gaps=bool(is_absent.any()))


def _stretched_anchors(
    variable: Variable, in_anchors: Pieces, layouts: Sequence[Layout], sample: CombinedFiles, deferred: Pieces
) -> dict[str, Pieces]:
    """Return the pieces of each anchor by its location, made as long as any file is along the joined axis."""
    path = path_in_files(variable)
    name = repr(paths.shown(path))
    dims = sample.dataset.variables[path].dims
    (dim,) = sample.steps.keys() & dims
    axis = variable.layouts[0].axes.index(dims.index(dim))
    last_cells = deferred.origin[:, axis] + (deferred.count[:, axis] - 1) * deferred.step[:, axis]
    longest = 1 + np.maximum(deferred.origin[:, axis], last_cells).max(initial=0)

    by_anchor = {}
    for location, number in sample.source_numbers.items():
        pieces = in_anchors.take(in_anchors.source == number).in_order()
        if not _is_one_run(pieces, axis, len(sample.steps[dim][location])) or (pieces.base == NOWHERE).any():
            raise CannotAssume(f"those that were read do not hold {name} whole and in order")
        pieces.count[:, axis] = longest
        pieces.step[:, axis] = 1
        by_anchor[location] = pieces
    if len({_arrangement(pieces, layouts) for pieces in by_anchor.values()}) > 1:
        raise CannotAssume(f"those that were read differ in the name, type, packing or axes of {name}")
    return by_anchor


def _is_one_run(pieces: Pieces, axis: int, steps: int) -> bool:
    """Return whether each piece of a file has all its steps, in the order in which they are stored."""
    for start, count, origin, step in pieces.distinct_spans(axis):
        if (start, count, origin) != (0, steps, 0) or (count > 1 and step != 1):
            return False
    return pieces.size > 0


def _arrangement(pieces: Pieces, layouts: Sequence[Layout]) -> Hashable:
    """Return all that a VRT says of one file. Chunks and codecs are GDAL's own business."""
    used = [layouts[number] for number in pieces.layout.tolist()]
    arrays = tuple((each.array, each.axes, native(each.dtype), each.packing, each.time_units) for each in used)
    steps = np.where(pieces.count > 1, pieces.step, 1)
    return arrays, np.stack([pieces.start, pieces.count, pieces.origin, steps]).tobytes()


def _copies(model: Pieces, sources: Sequence[int]) -> Pieces:
    """Return the pieces of one file for each of these sources, without their addresses."""
    copies = model.take(np.tile(np.arange(model.size), len(sources)))
    copies.source[:] = np.repeat(sources, model.size)
    copies.base[:] = DEFERRED
    copies.rows[:] = 0
    return copies
