"""Selecting cells by position, and shedding the sources and chunks that no piece uses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.edit.rasters import regridded
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, text
from chunkbook.model.blocks import preferred_blocks
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import concat_pieces
from chunkbook.model.source import Source

Picked = int | range | Array


def isel(dataset: Dataset, indexers: Mapping[str, Any]) -> Dataset:
    sizes, picked = dataset.sizes(), dict[str, Picked]()
    for name, indexer in indexers.items():
        if not (dims := naming.matching(sizes, [name])):
            raise UsageError(f"there is no dimension {name!r}\nThe recipe has: {', '.join(map(paths.shown, sizes))}.")
        picked |= {dim: _positions(name, indexer, sizes[dim]) for dim in dims}
    gone = {dim for dim, cells in picked.items() if isinstance(cells, int)}
    variables = {path: _cut(variable, picked) for path, variable in dataset.variables.items()}
    variables, groups = regridded(dataset.variables, variables, picked), dict(dataset.groups)
    # A coordinate that loses its dimension stays a coordinate, as in xarray.
    for dim in sorted(gone & variables.keys()):
        attrs = groups[paths.parent(dim)]
        groups[paths.parent(dim)] = {**attrs, "coordinates": f"{text(attrs, 'coordinates')} {paths.leaf(dim)}".strip()}
    report = dataset.report._replace(joins=tuple(join for join in dataset.report.joins if join.dim not in gone))
    return compact(replace(dataset, groups=groups, variables=variables, report=report))


def _positions(name: str, indexer: Any, size: int) -> Picked:
    try:
        if isinstance(indexer, slice):
            picked = range(size)[indexer]
            # A step longer than the axis need not fit in int64.
            return picked if len(picked) > 1 else range(picked.start, picked.start + len(picked))
        cells = np.asarray(indexer)
        if cells.ndim > 1 or (cells.size and cells.dtype.kind not in "iub") or (cells.dtype == bool and not cells.ndim):
            raise TypeError("use a whole number, a slice or a list")
        cells = np.arange(size)[cells if cells.size else []]
    except (TypeError, ValueError, IndexError) as error:
        raise UsageError(f"cannot select {name}={indexer!r} by position: {error}") from None
    return cells if cells.ndim else int(cells)


def _cut(variable: Variable, picked: Mapping[str, Picked]) -> Variable:
    along = {axis: picked[dim] for axis, dim in enumerate(variable.dims) if dim in picked}
    if not along:
        return variable
    dropped = [axis for axis, cells in along.items() if isinstance(cells, int)]
    kept = [axis for axis in range(len(variable.dims)) if axis not in dropped]
    dims = tuple(variable.dims[axis] for axis in kept)
    shape = tuple(len(along[axis]) if axis in along else variable.shape[axis] for axis in kept)  # type: ignore[arg-type]
    if variable.pieces is None:
        values = np.asarray(variable.values)
        for axis, cells in along.items():
            values = values.take(np.array(cells, np.int64).reshape(-1), axis)
        return replace(variable, dims=dims, shape=shape, values=values.reshape(shape))

    pieces = variable.pieces.get()
    for axis, cells in along.items():
        pieces = concat_pieces([pieces.window(axis, run, at) for at, run in _runs(cells)])
    axes = [*kept, *dropped, *range(len(variable.dims), pieces.rank)]
    pieces, used = pieces.with_axes(axes).with_used(variable.layouts)
    pieces = pieces.take(np.lexsort(pieces.start.T[::-1]))
    layouts = tuple(layout.with_axes(axes) for layout in used)
    return replace(
        variable,
        dims=dims,
        shape=shape,
        pieces=Lazy(pieces),
        layouts=layouts,
        has_gaps=pieces.cells() < prod(shape),
        blocks=preferred_blocks(shape, layouts, pieces),
    )


def _runs(cells: Picked) -> Iterator[tuple[int, range]]:
    """Evenly spaced stretches, each with its place in the selection."""
    if not isinstance(cells, np.ndarray) or not cells.size:
        yield (
            0,
            range(cells, cells + 1) if isinstance(cells, int) else cells if isinstance(cells, range) else range(0),
        )
        return
    numbers, at = cells.tolist(), 0
    while at < len(numbers):
        step, end = numbers[min(at + 1, len(numbers) - 1)] - numbers[at] or 1, at + 1
        while end < len(numbers) and numbers[end] - numbers[end - 1] == step:
            end += 1
        yield at, range(numbers[at], numbers[end - 1] + step, step)
        at = end


def compact(dataset: Dataset) -> Dataset:
    all_pieces = {path: variable.pieces.get() for path, variable in dataset.variables.items() if variable.pieces}
    source, base, rows = (
        np.concatenate([np.empty(0, np.int64), *[getattr(pieces, column) for pieces in all_pieces.values()]])
        for column in ("source", "base", "rows")
    )
    old_sources, numbers, renumbered = (
        list(dataset.sources),
        dict[Source, int](),
        np.zeros(len(dataset.sources), np.int64),
    )
    for old in np.unique(source).tolist():
        renumbered[old] = numbers.setdefault(old_sources[old], len(numbers))
    firsts, which = np.unique(base[rows > 0], return_index=True)
    lengths = rows[rows > 0][which]
    moved = np.cumsum(lengths) - lengths
    table = dataset.chunks[np.arange(lengths.sum()) + np.repeat(firsts - moved, lengths)]

    variables = dict(dataset.variables)
    for path, pieces in all_pieces.items():
        base, tabled = pieces.base.copy(), pieces.rows > 0
        base[tabled] = moved[np.searchsorted(firsts, base[tabled])]
        pieces = pieces._replace(source=renumbered[pieces.source], base=base)
        variables[path] = replace(variables[path], pieces=Lazy(pieces))
    return replace(dataset, variables=variables, sources=list(numbers), chunks=table)
