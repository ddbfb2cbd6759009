"""Keeping true the variables that refer to the cells of other dimensions, when those cells move.

An index counts within its own file, so it is renumbered, and the recipe then holds its values. Row sizes need no
change, as long as the rows and their samples follow each other in the same order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from chunkbook.cf.indexes import count_targets, index_targets
from chunkbook.cf.packing import physical
from chunkbook.combine.arrange.arranging import Arrangement
from chunkbook.combine.arrange.axes import Axis, stacked_axis
from chunkbook.combine.collection import ABSENT, Collection, Fragments
from chunkbook.combine.problems import OddFiles, leave_out_advice, odd_files
from chunkbook.combine.stored_pieces import with_values
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array, is_number
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header
from chunkbook.model.layout import IN_STORED_UNITS, MISSING_ATTRS, Layout, Packing
from chunkbook.spelling import option, options

_NO_CELL = -1
_MAX_CELLS = 100_000_000
"""An index that is renumbered must fit in memory, and in the recipe."""


def with_true_indexes(arrangement: Arrangement) -> Arrangement:
    """Return the arrangement with indexes that count on the combined axes, and samples in the order of their rows.

    Raises:
        BuildError: An index or a count cannot be made to fit the combined axes.
    """
    headers = _first_headers(arrangement.collection)
    for path, dim in count_targets(headers, arrangement.axes).items():
        arrangement = _with_samples_in_order(arrangement, path, dim)
    for path, dims in index_targets(headers, arrangement.axes).items():
        axes = [arrangement.axes[dim] for dim in dims]
        if not all(axis.is_unmoved for axis in axes) and headers[path].layout.dtype.kind in "iuf":
            arrangement = _with_renumbered(arrangement, path, axes)
    return arrangement


def require_one_table(arrangement: Arrangement, variables: Mapping[str, Variable]) -> None:
    """Refuse an index that no longer says which file's table it points into. `variables` are the assembled ones."""
    file_dim = arrangement.file_axis.dim
    for_each_file = [variable for variable in variables.values() if file_dim in variable.dims]
    if not for_each_file:
        return
    for path, dims in index_targets(variables, arrangement.axes).items():
        is_joined = any(axis.dim in variables[path].dims for axis in arrangement.joined_axes)
        for dim in dims:
            if is_joined and not arrangement.axes[dim].join and any(dim in each.dims for each in for_each_file):
                cause = f"{paths.shown(path)!r} points into {paths.shown(dim)!r}, of which each file has its own"
                files = _files_of(arrangement.collection, path)
                raise BuildError(
                    Problem(cause, files, f"Join those too, with {options(**_joining(arrangement, [dim]))}.")
                )


def _first_headers(collection: Collection) -> dict[str, Header]:
    return {path: fragments.headers[0] for path, fragments in collection.variables.items()}


def _files_of(collection: Collection, path: str) -> dict[str, str]:
    return {collection.location(part): "" for part in collection.variables[path].parts}


def _joining(arrangement: Arrangement, dims: Sequence[str]) -> dict[str, list[str]]:
    """Return the options that also join these dimensions, in the order given."""
    joined = dict.fromkeys([*[axis.dim for axis in arrangement.joined_axes], *dims])
    wanted = {"dim": [paths.shown(dim) for dim in joined]}
    labelled = [paths.shown(dim) for dim in dims if dim in arrangement.collection.variables]
    return wanted | {"drop": labelled} if labelled else wanted


# Indexes


def _with_renumbered(arrangement: Arrangement, path: str, axes: Sequence[Axis]) -> Arrangement:
    _require_renumbering_possible(arrangement, path, axes)
    collection = with_values(arrangement.collection, path)
    fragments = collection.variables[path]
    start = _start_index(fragments.headers[0])
    highest = start + prod(axis.size for axis in axes) - 1
    headers = {header: _header_for(header, start, highest) for header in fragments.distinct_headers}

    arrays: list[Array | None] = []
    for part, header, values in zip(fragments.parts, fragments.headers, fragments.loaded_values(), strict=True):
        positions = [axis.positions(part) for axis in axes]
        placed_counts = [np.count_nonzero(along != ABSENT) for along in positions]
        if placed_counts != _stored_lengths(collection, part, axes):
            raise BuildError(_out_of_range(collection, path, part, "a repeated column was left out"))
        numbers = physical(values, header.attrs, mask=True)
        with np.errstate(invalid="ignore"):
            is_index = numbers >= _start_index(header)  # what is lower marks a neighbour or a corner that is absent
        own = values[is_index].astype(np.int64) - _start_index(header)
        shape = [len(along) for along in positions]
        if own.max(initial=-1) >= prod(shape):
            raise BuildError(_out_of_range(collection, path, part, f"it holds {own.max() + _start_index(header)}"))
        moved = [along[cells] for along, cells in zip(positions, np.unravel_index(own, shape), strict=True)]
        array = values.astype(headers[header].layout.dtype)
        array[~is_index & (array >= start) & (array <= highest)] = _NO_CELL
        array[is_index] = np.ravel_multi_index(moved, [axis.size for axis in axes]) + start
        arrays.append(array)

    collection = collection.with_variable(replace(fragments.with_headers(headers), values=arrays))
    dims = " and ".join(paths.shown(axis.dim) for axis in axes)
    note = f"{paths.shown(path)} is renumbered, to point into the combined {dims}"
    return replace(arrangement, collection=collection, notes=[*arrangement.notes, note])


def _require_renumbering_possible(arrangement: Arrangement, path: str, axes: Sequence[Axis]) -> None:
    collection = arrangement.collection
    fragments = collection.variables[path]
    name = paths.shown(path)
    dims = " and ".join(paths.shown(axis.dim) for axis in axes)
    places = {part: tuple(int(axis.placement_of_part[part]) for axis in axes) for part in fragments.parts}
    lacking = [part for part, place in places.items() if ABSENT in place]
    if lacking:
        raise BuildError(_out_of_range(collection, path, lacking[0], f"it has no {dims}"))
    if path in arrangement.axis_of_coordinate and len(set(places.values())) > 1:
        # Its numbers have placed the files' cells, although the same number means another cell in each.
        subject = f"{name!r} counts the cells of {dims}, and those differ or run in another order"
        raise BuildError(odd_files(collection, subject, places, describe=lambda part: ""))
    if sum(prod(header.shape) for header in fragments.headers) > _MAX_CELLS:
        cause = f"{name!r} counts within each file's {dims}, and is too large to be renumbered in a recipe"
        remedy = f"Make several recipes of fewer files, or leave it out with {option('drop', name)}."
        raise BuildError(Problem(cause, _files_of(collection, path), remedy))


def _stored_lengths(collection: Collection, part: int, axes: Sequence[Axis]) -> list[int]:
    lengths: dict[str, int] = {}
    for header in collection.parts[part].headers.values():
        lengths.update(zip(header.dims, header.shape, strict=True))
    return [lengths.get(axis.dim, 1) for axis in axes]


def _out_of_range(collection: Collection, path: str, part: int, detail: str) -> Problem:
    name = paths.shown(path)
    remedy = f"{leave_out_advice()}\nOr leave the index out with {option('drop', name)}."
    return OddFiles(f"{name!r} points at cells that its file lacks", {collection.location(part): detail}, remedy)


def _start_index(header: Header) -> int:
    """Return the number of the first cell, which UGRID allows to be 1."""
    stated = header.attrs.get("start_index", 0)
    if is_number(stated):
        return int(np.ravel(stated)[0])
    return 1 if str(stated).strip() == "1" else 0


def _header_for(header: Header, start: int, highest: int) -> Header:
    """Return a header for numbers from `start` to `highest`, in which none of them is taken for a missing one."""
    attrs = {name: value for name, value in header.attrs.items() if name not in IN_STORED_UNITS}
    if _start_index(header) != start:
        attrs["start_index"] = np.int32(start)
    dtype = header.layout.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float64)
    elif dtype.kind == "u" or highest >= np.iinfo(dtype).max:
        dtype = np.dtype(np.int64)
    for name in MISSING_ATTRS:
        if is_number(attrs.get(name)):
            fill_value = np.ravel(attrs[name])[0]
            attrs[name] = dtype.type(_NO_CELL if start <= fill_value <= highest else fill_value)
    return replace(header, attrs=attrs, layout=Layout(dtype, packing=Packing(attrs)))


# Counts


def _with_samples_in_order(arrangement: Arrangement, path: str, dim: str) -> Arrangement:
    """Return the arrangement in which the row sizes at `path` count off the combined dimension `dim` rightly."""
    rows = arrangement.axes[arrangement.collection.dims_of(path)[0]]
    samples = arrangement.axes[dim]
    if rows.is_unmoved and samples.is_unmoved:
        return arrangement
    collection = with_values(arrangement.collection, path)
    if samples.join and samples.coordinate is None:
        samples = _stacked_like(rows, samples, collection.lengths[dim])

    counts = collection.variables[path]
    misplaced = _misplaced_parts(counts, rows, samples)
    if misplaced:
        names = f"{paths.shown(rows.dim)!r} and {paths.shown(dim)!r}"
        remedy = leave_out_advice()
        if not (rows.join and samples.join) or rows.coordinate or samples.coordinate:
            remedy = f"Join both in the order given with {options(**_joining(arrangement, [rows.dim, dim]))}."
        cause = f"the row sizes in {paths.shown(path)!r} would no longer fit, once the files are placed on {names}"
        raise BuildError(Problem(cause, {collection.location(part): "" for part in misplaced}, remedy))
    return replace(arrangement, collection=collection, axes={**arrangement.axes, dim: samples})


def _stacked_like(rows: Axis, samples: Axis, lengths: Array) -> Axis:
    """Return the axis of the samples with the files in the order that their rows have."""
    assert samples.join is not None
    order = np.argsort(rows.first_positions(), kind="stable")
    stacked = stacked_axis(lengths[order], samples.join)
    return replace(stacked, placement_of_part=stacked.placement_of_part[np.argsort(order)])


def _misplaced_parts(counts: Fragments, rows: Axis, samples: Axis) -> list[int]:
    """Return the parts with a row that would not start at its own samples, if the combined rows were counted off."""
    sizes_of = {}
    combined = np.zeros(rows.size, np.int64)
    for part, header, values in zip(counts.parts, counts.headers, counts.loaded_values(), strict=True):
        sizes_of[part] = np.nan_to_num(physical(values, header.attrs, mask=True)).astype(np.int64).clip(min=0)
        combined[rows.positions(part)[: values.size]] = sizes_of[part]
    combined_starts = np.cumsum(combined) - combined

    misplaced = []
    for part, sizes in sizes_of.items():
        positions = rows.positions(part)[: len(sizes)]
        shifts = combined_starts[positions] - (np.cumsum(sizes) - sizes)
        expected = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
        has_own_sizes = np.array_equal(combined[positions], sizes)
        if not has_own_sizes or not np.array_equal(samples.positions(part)[: len(expected)], expected):
            misplaced.append(part)
    return misplaced
