"""Swapping a lazy variable's deferred pieces for real ones, once their files have been indexed and combined.

A deferred piece says which cells of its file the variable shows, and where. Its origin counts within that file's
share of the variable, with the axes in the order and direction that they have in the sample.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chunkbook.building.lazy.checks import CombinedFiles
from chunkbook.building.lazy.refusals import not_as_assumed
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Variable
from chunkbook.model.layout import Layout
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces, concat_pieces, no_pieces

ABSENT = -1
"""In place of a source's number, for a file that does not exist."""


def path_in_files(variable: Variable) -> str:
    """Return the path that a deferred variable had when the recipe was built, whatever it has been renamed to since."""
    return variable.layouts[0].array


def resolve(variable: Variable, deferred: Pieces, sample: CombinedFiles, combined: CombinedFiles) -> Variable:
    """Return the variable with real pieces in place of some deferred ones, for `combined.reader` to read.

    The sources of `deferred` must be numbered as in `combined`, or be ABSENT. Those that are absent leave gaps.
    """
    pieces, layouts = pieces_within_files(variable, sample, combined)
    is_absent = deferred.source == ABSENT
    return replace(
        variable,
        encoding=combined.dataset.variables[path_in_files(variable)].encoding,
        pieces=Lazy(cut_to_deferred(pieces, deferred.take(~is_absent))),
        layouts=layouts,
        has_gaps=bool(is_absent.any()),
    )


def pieces_within_files(
    variable: Variable, sample: CombinedFiles, combined: CombinedFiles
) -> tuple[Pieces, tuple[Layout, ...]]:
    """Return the real pieces and layouts of a deferred variable in `combined`, counted as its deferred pieces are."""
    path = path_in_files(variable)
    real = combined.dataset.variables[path]
    pieces = _counted_within_files(combined, real)
    axes_of_sample = _axis_order(sample.dataset.variables[path].dims, real.dims, pieces.rank)
    pieces = _in_direction_of_sample(pieces.with_axes(axes_of_sample), path, sample, combined)

    axes_after_edits = variable.layouts[0].axes
    layouts = tuple(layout.with_axes(axes_of_sample).with_axes(axes_after_edits) for layout in real.layouts)
    return pieces.with_axes(axes_after_edits), layouts


def _axis_order(wanted_dims: Sequence[str], dims: Sequence[str], rank: int) -> list[int]:
    """Return the order that brings the axes of pieces from `dims` to `wanted_dims`."""
    if dims == wanted_dims:  # which may hold one dimension twice
        return list(range(rank))
    selected_away = range(len(dims), rank)
    return [*map(dims.index, wanted_dims), *selected_away]


def _counted_within_files(combined: CombinedFiles, variable: Variable) -> Pieces:
    """Return a copy of a variable's pieces in which each file starts at 0 on the joined axes."""
    assert variable.pieces is not None
    pieces = variable.pieces.get()
    starts = pieces.start.copy()
    for dim in combined.steps.keys() & variable.dims:
        file_starts = np.array([steps.start for steps in combined.steps[dim].values()])
        starts[:, variable.dims.index(dim)] -= file_starts[pieces.source]
    return pieces._replace(start=starts)


def _in_direction_of_sample(pieces: Pieces, path: str, sample: CombinedFiles, combined: CombinedFiles) -> Pieces:
    """Return the pieces with the cells of each axis in the order that the sample has them.

    Combining orders an axis as most files do, so latitudes may run the other way once more files have joined in.
    The first anchor is part of both datasets, and shows how the two orders relate.
    """
    assumed = sample.dataset.variables[path]
    anchor = sample.dataset.sources[0]
    sample_pieces = _counted_within_files(sample, assumed)
    anchor_in_sample = sample_pieces.take(sample_pieces.source == 0)
    anchor_in_combined = pieces.take(pieces.source == combined.source_numbers[anchor.location])
    for axis, (dim, size) in enumerate(zip(assumed.dims, assumed.shape, strict=True)):
        if dim in sample.steps:
            continue
        wanted = _positions_of_stored_cells(anchor_in_sample, axis)
        found = _positions_of_stored_cells(anchor_in_combined, axis)
        if np.array_equal(wanted, found):
            continue
        if len(wanted) != size or len(found) != size:
            raise not_as_assumed([anchor], f"its {paths.shown(dim)} runs unlike the other files'")
        pieces = pieces.select(axis, found[np.argsort(wanted)])
    return pieces


def _positions_of_stored_cells(pieces: Pieces, axis: int) -> Array:
    """Return where each cell of one file lies on an axis, given that file's pieces. Cells not shown are left out."""
    positions: dict[int, int] = {}
    for start, count, origin, step in pieces.distinct_spans(axis):
        positions.update(zip((origin + step * np.arange(count)).tolist(), range(start, start + count), strict=True))
    return np.array([positions[cell] for cell in sorted(positions)], np.int64)


def cut_to_deferred(real: Pieces, deferred: Pieces) -> Pieces:
    """Return, for each deferred piece, the real pieces of its file cut to the cells that it shows and put in its place.

    Most deferred pieces show the same window of their files, so all those with one window are handled at once.
    """
    real = real.take(np.argsort(real.source, kind="stable"))
    all_windows = np.hstack([deferred.origin, deferred.count, deferred.step])
    windows, window_numbers = np.unique(all_windows, axis=0, return_inverse=True)
    results = [no_pieces(deferred.rank)]
    for number in range(len(windows)):
        alike = deferred.take(window_numbers.ravel() == number)
        # While pieces are cut, their `source` column holds the row in `alike` that each belongs to.
        pieces = _pieces_of_each_file(real, alike.source)
        for axis in range(alike.rank):
            pieces = _cut_axis(pieces, axis, alike)
        owners = alike.take(pieces.source)
        results.append(pieces._replace(source=owners.source, start=pieces.start + owners.start))
    return concat_pieces(results)


def _pieces_of_each_file(real: Pieces, sources: Array) -> Pieces:
    """Return the pieces of each of `sources` in turn, with their `source` replaced by the position in that array.

    `real` must be sorted by source.
    """
    first_rows = np.searchsorted(real.source, sources, "left")
    counts = np.searchsorted(real.source, sources, "right") - first_rows
    positions = np.repeat(np.arange(len(sources)), counts)
    first_results = np.cumsum(counts) - counts
    rows = first_rows[positions] + np.arange(len(positions)) - first_results[positions]
    return real.take(rows)._replace(source=positions)


def _cut_axis(pieces: Pieces, axis: int, alike: Pieces) -> Pieces:
    """Cut real pieces along one axis to the window that these deferred pieces all share."""
    origin = int(alike.origin[0, axis])
    count = int(alike.count[0, axis])
    step = int(alike.step[0, axis])
    if step == 0:  # an axis that an edit has added, along which the file's values repeat
        return pieces.repeated(axis, count)
    return pieces.window(axis, range(origin, origin + count * step, step))
