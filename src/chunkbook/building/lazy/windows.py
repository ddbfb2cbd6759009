"""From the pieces of files as they were combined, to where a lazy recipe shows them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chunkbook.building.lazy.checking import UPDATE, Indexed
from chunkbook.errors import SourceError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Variable
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces, concat_pieces, no_pieces
from chunkbook.storage import locations


def resolved(variable: Variable, deferred: Pieces, sample: Indexed, indexed: Indexed) -> Variable:
    """The variable with real pieces for these deferred ones, whose sources are `indexed`'s, or -1 if absent."""
    (layout,) = variable.layouts
    real = indexed.dataset.variables[layout.array]
    pieces = _in_own_files(indexed, real)
    dims = sample.dataset.variables[layout.array].dims
    axes = [*(range(len(dims)) if dims == real.dims else map(real.dims.index, dims)), *range(len(dims), pieces.rank)]
    pieces = _in_order_of(sample, layout.array, pieces.with_axes(axes), indexed)
    return replace(
        variable,
        encoding=real.encoding,
        pieces=Lazy(_through(deferred.take(deferred.source >= 0), pieces, layout.axes)),
        layouts=tuple(one.with_axes(axes).with_axes(layout.axes) for one in real.layouts),
        has_gaps=bool((deferred.source < 0).any()),
    )


def _in_own_files(indexed: Indexed, variable: Variable) -> Pieces:
    """A copy of the variable's pieces, with each file starting at 0."""
    assert variable.pieces is not None
    pieces = variable.pieces.get()
    pieces = pieces._replace(start=pieces.start.copy())
    for dim in indexed.places.keys() & variable.dims:
        firsts = np.array([cells.start for cells in indexed.places[dim].values()])
        pieces.start[:, variable.dims.index(dim)] -= firsts[pieces.source]
    return pieces


def _in_order_of(sample: Indexed, path: str, pieces: Pieces, indexed: Indexed) -> Pieces:
    """Combining orders an axis as most files do, which may not be as the sample did. A file of both shows how."""
    assumed, anchor = sample.dataset.variables[path], sample.dataset.sources[0].location
    shown = _in_own_files(sample, assumed)
    shown, found = shown.take(shown.source == 0), pieces.take(pieces.source == indexed.numbers[anchor])
    for axis, (dim, size) in enumerate(zip(assumed.dims, assumed.shape, strict=True)):
        if dim in sample.places:
            continue
        there, here = _cells(shown, axis, size), _cells(found, axis, size)
        if (there == here).all():
            continue
        if min(there.min(), here.min()) < 0:
            raise SourceError(locations.shown(anchor), f"its {paths.shown(dim)} runs unlike the other files'", UPDATE)
        picks = here[np.argsort(there)].tolist()
        if picks == list(backwards := range(size)[::-1]):
            pieces = pieces.window(axis, backwards)
        else:
            pieces = concat_pieces([pieces.window(axis, range(cell, cell + 1), at) for at, cell in enumerate(picks)])
    return pieces


def _cells(pieces: Pieces, axis: int, size: int) -> Array:
    """Where each cell of one file lies on an axis, or -1."""
    cells = np.full(size, -1)
    columns = (column[:, axis].tolist() for column in (pieces.start, pieces.count, pieces.origin, pieces.step))
    for start, count, origin, step in set(zip(*columns, strict=True)):
        cells[origin + step * np.arange(count)] = np.arange(start, start + count)
    return cells


def _through(deferred: Pieces, real: Pieces, axes: Sequence[int | None]) -> Pieces:
    """The real pieces of each deferred piece's file, seen through its window."""
    real, found = real.take(np.argsort(real.source, kind="stable")).with_axes(axes), [no_pieces(deferred.rank)]
    windows, which = np.unique(np.hstack([deferred.origin, deferred.count, deferred.step]), axis=0, return_inverse=True)
    for number, window in enumerate(windows):
        alike = deferred.take(which.ravel() == number)
        low, high = (np.searchsorted(real.source, alike.source, side) for side in ("left", "right"))
        owner = np.repeat(np.arange(alike.size), high - low)
        rows = np.arange(len(owner)) + (high - np.cumsum(high - low))[owner]
        some = real.take(rows)._replace(source=owner)
        for axis, (origin, count, step) in enumerate(window.reshape(3, -1).T.tolist()):
            some = some.window(axis, range(origin, origin + count * step, step))
        found.append(some._replace(source=alike.source[some.source], start=some.start + alike.start[some.source]))
    return concat_pieces(found)
