"""Bringing the files' longitudes to one convention: the one that the user named, or that of most files.

Relabelling leaves a file's longitudes out of order, as in 0 ... 179, -180 ... -1. So the files are arranged as if each
had been sorted, and `axis_of_unsorted_cells` then leads from that axis back to the cells that the files really have.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chunkbook.cf.longitudes import TURN, goes_round, is_longitude, may_be_longitude, rounding_noise, turns_past
from chunkbook.combine.arrange.axes import Axis, AxisRuns, find_runs
from chunkbook.combine.arrange.relabelling import degrees_of, relabelled
from chunkbook.combine.arrange.rounding import MAX_NOISE
from chunkbook.combine.collection import ABSENT, Collection, Fragments
from chunkbook.combine.problems import usual_kinds
from chunkbook.combine.stored_pieces import with_values
from chunkbook.errors import BuildError, Problem, UsageError
from chunkbook.model import paths, sharing
from chunkbook.model.attrs import Array, text
from chunkbook.model.index import Header
from chunkbook.spelling import option

_MAX_SPAN = TURN + 1
"""Tiles of one convention may reach a little beyond a turn, as those with a border of shared pixels do."""
_USUAL_STARTS = (-180.0, 0.0)


class Wrapped(NamedTuple):
    """What `in_one_convention` returns."""

    collection: Collection
    """With the new labels, each still at its cell's place in its file."""
    orders: Mapping[str, Sequence[Array]]
    """For each dimension that is to be sorted, and each fragment of its coordinate, the cells in their new order."""
    notes: list[str]


def in_one_convention(collection: Collection, wraps: Sequence[str]) -> Wrapped:
    """Relabel the longitudes that `wraps` name, as in 'lon=-180', and those that the files spell in several ways."""
    starts = _named_starts(collection, wraps)
    unnamed = [dim for dim in collection.lengths if dim not in starts and _may_need_relabelling(collection, dim)]
    orders = {}
    notes = []
    for path in [*starts, *unnamed]:
        collection = with_values(collection, path)
        in_files = degrees_of(collection.variables[path])
        usual = _usual_degrees(collection, collection.variables[path], in_files)
        start = starts[path] if path in starts else _common_start(in_files, usual)
        if start is None:
            continue
        collection = relabelled(collection, path, start, usual)
        name = paths.shown(path)
        if path not in starts:
            notes.append(f"{name} is counted from another meridian in some files, read to match")
        # An order that most files share, such as 180 to 359 and then 0 to 179, is kept unless the user asks.
        keeps_odd_order = path not in starts and not _is_sorted(usual) and _have_same_meridians(in_files, usual)
        if collection.dims_of(path) != (path,):
            notes.append(f"{name} is not a dimension, so its cells keep their order")
        elif not keeps_odd_order:
            orders[path] = _sorting_orders(in_files, degrees_of(collection.variables[path]))
            if any(len(order) < degrees.size for order, degrees in zip(orders[path], in_files, strict=True)):
                notes.append(f"{name} goes round the globe and on; of each repeated column, one is kept")
    return Wrapped(collection, orders, notes)


def as_if_sorted(wrapped: Wrapped) -> Collection:
    """Return the collection to arrange. Its longitudes are sorted, and so no longer fit its other variables."""
    collection = wrapped.collection
    for dim, orders in wrapped.orders.items():
        fragments = collection.variables[dim]
        keys = list(zip(fragments.originals.tolist(), map(id, orders), strict=True))
        headers: dict[tuple[Header, int], Header] = {}
        arrays: dict[object, Array] = {}
        for key, header, values, order in zip(keys, fragments.headers, fragments.loaded_values(), orders, strict=True):
            if key not in arrays:
                shape = order.shape if header.dims else ()
                arrays[key] = values.ravel()[order].reshape(shape)
                headers.setdefault((header, len(order)), replace(header, shape=shape, extent=None))
        in_order = replace(
            fragments,
            headers=[headers[header, len(order)] for header, order in zip(fragments.headers, orders, strict=True)],
            values=[arrays[key] for key in keys],
        )
        lengths = collection.lengths[dim].copy()
        lengths[fragments.parts] = [header.shape[0] if header.dims else ABSENT for header in in_order.headers]
        collection = replace(collection.with_variable(in_order), lengths={**collection.lengths, dim: lengths})
    return collection


def axis_of_unsorted_cells(axis: Axis, parts: Sequence[int], orders: Sequence[Array]) -> Axis:
    """Return the axis for the files' own cells, given that for their sorted ones and each part's order."""
    placement_of_part = np.full(len(axis.placement_of_part), ABSENT)
    numbers: dict[tuple[int, int], int] = {}
    all_runs: list[AxisRuns] = []
    for part, order in zip(parts, orders, strict=True):
        key = (int(axis.placement_of_part[part]), id(order))
        if key not in numbers:
            numbers[key] = len(all_runs)
            all_runs.append(_runs_of_cells(order, axis.positions(part)))
        placement_of_part[part] = numbers[key]
    runs = AxisRuns(
        start=np.concatenate([each.start for each in all_runs]),
        length=np.concatenate([each.length for each in all_runs]),
        cell=np.concatenate([each.cell for each in all_runs]),
        direction=np.concatenate([each.direction for each in all_runs]),
        offsets=np.cumsum([0, *[len(each.start) for each in all_runs]]),
    )
    return replace(axis, placement_of_part=placement_of_part, runs=runs, is_unmoved=False)


def require_one_turn(collection: Collection, axis: Axis) -> None:
    """Refuse a joined axis of longitudes that would go round the globe further than any of its files does."""
    if axis.coordinate != axis.dim or not _may_need_relabelling(collection, axis.dim):
        return
    fragments = collection.variables[axis.dim]
    degrees = degrees_of(fragments)
    distinct = _distinct(degrees)
    if not _are_degrees(distinct) or _span(distinct) <= max(_MAX_SPAN, *map(np.ptp, distinct)):
        return
    name = paths.shown(axis.dim)
    ranges = {
        collection.location(part): f"{name} runs from {values.min():.10g} to {values.max():.10g}"
        for part, values in zip(fragments.parts, degrees, strict=True)
        if values.size
    }
    raise BuildError(Problem(f"{name!r} would span {_span(distinct):.10g} degrees", ranges, wrap_advice(axis.dim)))


def wrap_advice(dim: str) -> str:
    """Return the remedy for longitudes that repeat a meridian."""
    return (
        f"Count all longitudes from one meridian, and each only once, with {option('wrap', {paths.shown(dim): -180})}."
    )


def _named_starts(collection: Collection, wraps: Sequence[str]) -> dict[str, float]:
    starts = {}
    for spec in wraps:
        name, _, start = spec.partition("=")
        for path in collection.variables:
            if paths.matches(path, name):
                _require_longitude(collection.variables[path])
                starts[path] = float(start)
    return starts


def _require_longitude(fragments: Fragments) -> None:
    path = fragments.path
    name = paths.shown(path)
    for header in fragments.distinct_headers:
        if header.layout.dtype.kind not in "iuf" or not may_be_longitude(path, header.attrs):
            units = text(header.attrs, "units")
            raise UsageError(
                f"{option('wrap')} takes a longitude in degrees, and {name!r} is none"
                + (f": its units are {units!r}" if units else "")
                + f"\nIf its attributes are wrong, add {option('attrs', {name: {'units': 'degrees_east'}})}."
            )
    if fragments.headers[0].dims != (path,) and not fragments.is_in_memory:
        raise UsageError(
            f"{option('wrap')} cannot relabel {name!r}, which is no dimension, and is read from the files as data is\n"
            "Relabel it in xarray, after opening the recipe."
        )


def _may_need_relabelling(collection: Collection, dim: str) -> bool:
    """Return whether a dimension is a longitude that the files do not all share."""
    fragments = collection.variables.get(dim)
    if fragments is None or len(fragments.parts) < 2:
        return False
    for header in fragments.distinct_headers:
        if header.dims != (dim,) or header.layout.dtype.kind not in "iuf" or not is_longitude(dim, header.attrs):
            return False
    return not fragments.is_in_memory or len(set(map(id, fragments.values))) > 1


def _usual_degrees(collection: Collection, fragments: Fragments, degrees: Sequence[Array]) -> Array:
    contents = {id(values): values.tobytes() for values in _distinct(degrees)}
    kinds = {part: contents.get(id(values), b"") for part, values in zip(fragments.parts, degrees, strict=True)}
    return degrees[list(kinds.values()).index(usual_kinds(collection, kinds)[0])]


def _common_start(degrees: Sequence[Array], usual: Array) -> float | None:
    """Return the meridian to count from if the files use several conventions, and otherwise None.

    It is None too if a file repeats a meridian, since only the user may have a column left out.
    """
    distinct = _distinct(degrees)
    if not usual.size or not _are_degrees(distinct) or _span(distinct) < TURN / 2 or any(map(goes_round, distinct)):
        return None
    if _have_same_meridians(distinct, usual):
        is_respelled = any(turns_past(values, usual.min()).any() for values in distinct)
        return float(usual.min()) if is_respelled else None
    if _span(distinct) <= _MAX_SPAN:
        return None

    def files_changed_and_span(start: float) -> tuple[int, float]:
        turns = {id(values): turns_past(values, start) for values in distinct}
        changed = {key for key, of_file in turns.items() if of_file.any()}
        count = len([values for values in degrees if id(values) in changed])
        return count, round(_span([values - TURN * turns[id(values)] for values in distinct]), 3)

    first_choice = _USUAL_STARTS if usual.min() < 0 else _USUAL_STARTS[::-1]
    return min([*first_choice, float(usual.min())], key=files_changed_and_span)


def _have_same_meridians(degrees: Sequence[Array], usual: Array) -> bool:
    """Return whether every file has the usual meridians, in whatever spelling and order."""
    wanted = np.sort(usual)
    for values in _distinct(degrees):
        if values.shape != usual.shape:
            return False
        found = np.sort(values - TURN * turns_past(values, wanted[0]))
        if np.abs(found - wanted).max() > max(rounding_noise(values), rounding_noise(usual)):
            return False
    return True


def _is_sorted(degrees: Array) -> bool:
    return len(np.unique(np.sign(np.diff(degrees)))) < 2


def _distinct(degrees: Sequence[Array]) -> list[Array]:
    """Return each array once. Files with equal longitudes share one array, so its `id` stands for its values."""
    return [values for values in sharing.distinct(degrees) if values.size]


def _are_degrees(distinct: Sequence[Array]) -> bool:
    """Return whether the numbers can be longitudes. A dimension called 'lon' may merely count its columns."""
    return bool(distinct) and all(-TURN <= values.min() <= TURN and values.max() < 2 * TURN for values in distinct)


def _span(distinct: Sequence[Array]) -> float:
    return float(max(values.max() for values in distinct) - min(values.min() for values in distinct))


def _sorting_orders(before: Sequence[Array], after: Sequence[Array]) -> list[Array]:
    orders: dict[int, Array] = {}
    for old, new in zip(before, after, strict=True):
        if id(old) not in orders:
            orders[id(old)] = _sorting_order(old.ravel(), new.ravel())
    return [orders[id(old)] for old in before]


def _sorting_order(old: Array, new: Array) -> Array:
    """Return one file's cells sorted by their new labels, in the direction of the old ones, and each meridian once."""
    order = np.argsort(new, kind="stable")
    steps = np.diff(old)
    if steps.size:
        turns = np.rint((old - new) / TURN)[order]
        tolerance = min(rounding_noise(old), MAX_NOISE * np.median(np.abs(steps)))
        repeats = np.flatnonzero((np.diff(new[order]) <= tolerance) & (np.diff(turns) != 0))
        # Of two columns on one meridian, the one that was moved further goes.
        is_second_further = np.abs(turns[repeats + 1]) >= np.abs(turns[repeats])
        order = np.delete(order, np.where(is_second_further, repeats + 1, repeats))
    descends = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    is_one_jump = np.count_nonzero(np.abs(steps) > TURN / 2) == steps.size  # as in 350, 10, which runs east
    return order[::-1] if descends and not is_one_jump else order


def _runs_of_cells(cells: Array, positions: Array) -> AxisRuns:
    """Return the runs that bring each of these cells of one file to its position. Its other cells go nowhere."""
    order = np.argsort(cells)
    cells = cells[order]
    stretches = np.append(0, np.flatnonzero(np.diff(cells) > 1) + 1)
    runs = find_runs(positions[order], np.append(stretches, len(cells)))
    first_cells = np.repeat(cells[stretches], np.diff(runs.offsets)) if cells.size else 0
    return runs._replace(cell=runs.cell + first_cells)
