"""One combined variable from its members."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import missing_value
from chunkbook.cf.roles import BAND_DESCRIPTION
from chunkbook.combine.attributes import require_same
from chunkbook.combine.axes import Axis
from chunkbook.combine.collection import Collection, Members
from chunkbook.combine.comparing import Comparer, held_box
from chunkbook.combine.forms import Unified, presented, unify, with_missing
from chunkbook.combine.overlaps import resolve, shared_box
from chunkbook.combine.placing import Placed, hold, place, source_axes
from chunkbook.combine.problems import OddFiles, leave_out_advice, most_common, odd_files
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import preferred_blocks
from chunkbook.model.dataset import Encoding, Variable
from chunkbook.model.index import Header
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Options
from chunkbook.spelling import option

_DETAILED = 10


class Conflict(NamedTuple):
    """Two parts with different values for the same cells."""

    kept: int
    other: int
    start: dict[str, int]
    """The first position that they share, by dimension."""
    difference: Callable[[], tuple[list[int], str, str]]
    """Reads a cell in which they differ, and its value in each."""
    digest: Callable[[], str]
    """Of the other part's values."""


class Assembled(NamedTuple):
    variable: Variable
    varying: list[str]
    conflicts: list[Conflict]
    repeated: bool
    """Whether files overlap along a joined dimension."""


class _Attempt(NamedTuple):
    axes: list[Axis]
    members: Members
    placed: Placed
    conflicts: list[Conflict]
    overlaps: bool


class Assembler:
    def __init__(self, collection: Collection, axes: Mapping[str, Axis], per_file: Axis, options: Options) -> None:
        self._collection, self._axes, self._per_file, self._options = collection, axes, per_file, options
        self._joined = [axis for axis in axes.values() if axis.join]
        self._labelled = {axis.label: axis for axis in axes.values() if axis.label}
        used = {d for path in collection.data_paths for h in collection.members[path].distinct for d in h.dims}
        self._loose = [axis for axis in self._joined if axis.is_series and axis.dim not in used]
        """Joined axes that no data has in the files. All data takes them on."""

    def assemble(self, members: Members) -> Assembled:
        collection = self._collection
        own = self._own_axes(members)
        pairs = zip(members.values, members.storage, strict=True)
        if any([values is not None and storage is None for values, storage in pairs]):  # some have no address
            hold(collection, members)
        unified = unify(collection, members)
        if (axis := self._labelled.get(members.path)) and axis.pixels:
            values, attrs = axis.pixels[0], {**unified.attrs, "resolution": np.float64(axis.pixels[1])}
            varying = [name for name in unified.varying if name != "resolution"]
            return Assembled(
                Variable((axis.dim,), values.shape, Encoding(values.dtype), attrs, values), varying, [], False
            )
        if members.path in self._labelled or members.path in collection.roles.grid_mappings:
            attempt = self._place_unchecked(members, own, unified)
        else:
            attempt = self._place_checked(members, own, unified)
        variable = self._finish(attempt, unified)
        repeated = attempt.overlaps and any(axis.join for axis in own) and collection.roles.is_data(members.path)
        return Assembled(variable, unified.varying, attempt.conflicts, repeated)

    def _own_axes(self, members: Members) -> list[Axis]:
        """Files may order the dimensions differently, or lack a joined one that they have one step of."""
        distinct = members.distinct
        if len({header.dims for header in distinct}) == 1:
            return [self._axes[dim] for dim in distinct[0].dims]
        joined = {axis.dim for axis in self._joined if axis.is_series}
        rank = max(len(header.dims) for header in distinct)
        keys: list[Callable[[Header], Hashable]] = [
            lambda header: tuple(sorted(dim for dim in header.dims if dim not in joined)),
            lambda header: tuple(sorted(header.dims)) if len(header.dims) == rank else None,
        ]
        for key in keys:
            require_same(
                self._collection,
                members,
                "has other dimensions",
                key,
                lambda header: f"({', '.join(map(paths.shown, header.dims))})",
                f"If only the names differ, use {option('rename', {'old': 'new'})}.\n{leave_out_advice()}",
            )
        dims = most_common([header.dims for header in members.headers if len(header.dims) == rank])
        others = dict.fromkeys(dim for header in distinct for dim in header.dims if dim not in dims)
        axes = [self._axes[dim] for dim in (*others, *dims)]
        for axis in axes:
            self._require_places(members, axis)
        return axes

    def _require_places(self, members: Members, axis: Axis) -> None:
        if lacking := tuple(part for part in members.parts if axis.variant[part] < 0):
            name, dim = paths.shown(members.path), paths.shown(axis.dim)
            if self._collection.any_established(lacking):
                kinds = {part: bool(axis.variant[part] >= 0) for part in members.parts}
                said = {True: f"has a {dim}", False: f"has no {dim}"}
                subject = f"{name!r} gains a {dim}"
                raise BuildError(odd_files(self._collection, subject, kinds, lambda part: said[kinds[part]]))
            raise BuildError(
                OddFiles(
                    f"{name!r} has no {dim} in {len(lacking):,} of {len(members.parts):,} files",
                    {self._collection.location(part): f"nothing says which {dim} it is for" for part in lacking},
                    f"Take {dim} from the file names with {option('coord')}, "
                    f"or leave these files out with {option('exclude')}.",
                )
            )

    def _place_unchecked(self, members: Members, own: list[Axis], unified: Unified) -> _Attempt:
        """A coordinate agrees wherever it overlaps, having set the positions. A grid mapping has no data."""
        axis = self._labelled.get(members.path)
        axes = [axis] if axis and not own else own
        if members.is_held and not any(axis.join for axis in axes):
            members = members.subset([_most_precise(members)])
        placed = place(self._collection, members, axes, unified.encoding, members.is_held)
        types = [header.layout.dtype for header in members.headers]
        priority = -np.array([dtype.itemsize + (dtype.kind != "f") for dtype in types])[placed.members]
        kept = resolve(placed.pieces, priority[placed.pieces.source]).kept
        return _Attempt(axes, members, placed._replace(pieces=kept), [], False)

    def _dates_its_data(self, axis: Axis, parts: Array) -> bool:
        """Whether a file's place on the axis holds for all its data, although the data lacks the dimension."""
        lengths = self._collection.sizes.get(axis.dim)
        by_scalar = lengths is not None and bool(((lengths[parts] < 0) & (axis.variant[parts] >= 0)).any())
        return axis in self._loose or by_scalar

    def _place_checked(self, members: Members, own: list[Axis], unified: Unified) -> _Attempt:
        """A variable that lacks a joined dimension is kept once if all files agree, and takes it on if not."""
        collection, path = self._collection, members.path
        roles, parts = collection.roles, np.array(members.parts)
        owner = roles.bounds.get(path, path)
        lacked = [axis for axis in self._joined if axis not in own and (axis.variant[parts] >= 0).any()]
        lacked = [axis for axis in lacked if paths.is_within(path, axis.group)]
        is_data = path in collection.data_paths
        forced = [a for a in lacked if a.label == owner or (is_data and self._dates_its_data(a, parts))]
        for axis in forced:
            self._require_places(members, axis)
        free = [a for a in lacked if a not in forced and a.is_series and (a.variant[parts] >= 0).all()]
        choices = [[], *[[axis] for axis in free], *([free] if len(free) > 1 else [])]

        is_grid = owner in roles.coordinates and any(not axis.join for axis in own[: len(own) - (owner != path)])
        if (
            is_grid
            and path != BAND_DESCRIPTION
            and not forced
            and not times.is_time(unified.attrs)
            and all(not a.is_series for a in own)
        ):
            attempt = self._attempt(members, own, unified, "error", stop_early=False)
            every_file_differs = len({c.other for c in attempt.conflicts}) == len(members.parts) - 1
            if not attempt.conflicts:
                return attempt
            if not (self._options.dim and every_file_differs and free):
                raise BuildError(self._other_grid(members, attempt))
            choices = choices[1:]

        is_joined = any(axis.join for axis in own)
        for gained in choices:
            last = gained is choices[-1]
            policy = self._options.overlap if last and (is_joined or forced or not lacked or gained) else "error"
            attempt = self._attempt(members, [*forced, *gained, *own], unified, policy, stop_early=not last)
            if not attempt.conflicts:
                break
        else:
            # Files at different places repeat no step, so nothing is to be chosen between them.
            apart = all(any(a.variant[c.kept] != a.variant[c.other] for a in lacked) for c in attempt.conflicts)
            if apart and not is_joined:
                gained = [self._per_file]
                attempt = self._attempt(members, [*gained, *own], unified, "first", stop_early=False)
            elif policy != self._options.overlap:
                attempt = self._attempt(members, own, unified, self._options.overlap, stop_early=False)
        if gained:
            along = " and ".join(paths.shown(axis.dim) for axis in gained)
            collection.gains.setdefault(along, []).append(paths.shown(path))
        return attempt

    def _attempt(self, members: Members, axes: list[Axis], unified: Unified, policy: str, stop_early: bool) -> _Attempt:
        collection, held = self._collection, members.is_held
        if held and len(members.parts) > 1 and policy == "error":
            # Members with the very same values in the very same place need no comparing.
            places = zip(*[axis.variant[members.parts].tolist() for axis in axes], strict=True) if axes else None
            keys = zip(members.headers, map(id, members.values), places or [()] * len(members.parts), strict=True)
            unique = members.subset(sorted({key: n for n, key in reversed(list(enumerate(keys)))}.values()))
        else:
            unique = members
        placed = place(collection, unique, axes, unified.encoding, held)
        order = placed.members[placed.pieces.source]
        priority = -order if policy == "last" else order
        if members.path in collection.roles.bounds and policy == "error":
            # A flipped file may have each pair of bounds swapped as well.
            priority = priority + len(unique.parts) * (placed.pieces.step < 0).any(axis=1)
        kept, pairs = resolve(placed.pieces, priority)
        dims, conflicts = [axis.dim for axis in axes], []
        if pairs and policy == "error":
            comparer = Comparer(collection, unique, placed, dims, unified.encoding, held)
            for pair in comparer.conflicts(pairs, stop_early):
                start = dict(zip(dims, shared_box(placed.pieces, pair).start[0].tolist(), strict=False))
                first, second = (unique.parts[order[row]] for row in pair)
                difference = partial(comparer.difference, pair, unified.attrs)
                conflicts.append(Conflict(first, second, start, difference, partial(comparer.digest_of_second, pair)))
        return _Attempt(axes, unique, placed._replace(pieces=kept), conflicts, bool(pairs))

    def _other_grid(self, members: Members, attempt: _Attempt) -> Problem:
        name, details = paths.shown(members.path), dict[int, str]()
        for conflict in attempt.conflicts[:_DETAILED]:
            cell, kept, other = conflict.difference()
            details.setdefault(conflict.kept, f"{name}{cell} = {kept}")
            details[conflict.other] = f"{name}{cell} = {other}"
        kinds = {conflict.other: conflict.digest() for conflict in attempt.conflicts}
        if members.is_held:  # only one of each set of twins was compared
            arrays = dict(zip(members.parts, map(id, members.values), strict=True))
            of_array = {arrays[part]: kind for part, kind in kinds.items()}
            kinds = {part: of_array.get(array, "") for part, array in arrays.items()}
        flags = option("dim", [paths.shown(axis.dim) for axis in self._joined] or "NAME")
        return odd_files(
            self._collection,
            f"the coordinate {name!r} differs",
            {part: kinds.get(part, "") for part in members.parts},
            lambda part: details.get(part, ""),
            f"{leave_out_advice()}\nIf each file has its own {name}, as swaths do, join them with {flags}.",
        )

    def _finish(self, attempt: _Attempt, unified: Unified) -> Variable:
        members, pieces = attempt.members, attempt.placed.pieces
        dims, shape = tuple(axis.dim for axis in attempt.axes), tuple(axis.size for axis in attempt.axes)
        has_gaps = pieces.cells() < prod(shape)
        encoding, attrs, _ = with_missing(members, unified) if has_gaps else unified
        enum = () if encoding.unpack else next((header.enum for header in members.distinct if header.enum), ())
        if members.is_held:
            values = np.zeros(shape, encoding.dtype)
            if has_gaps and (missing := missing_value(encoding, attrs)) is not None:
                values[...] = missing
            self._fill(values, attempt, dims, unified._replace(encoding=encoding))
            if encoding.time_units and (values == times.NOT_A_TIME).any():
                attrs = with_missing(members, unified).attrs
            return Variable(dims, shape, encoding._replace(unpack=False, time_units=None), attrs, values, enum=enum)
        pieces = pieces._replace(source=attempt.placed.sources[pieces.source])
        pieces, layouts = pieces.with_used(attempt.placed.layouts)
        blocks = preferred_blocks(shape, layouts, pieces)
        return Variable(dims, shape, encoding, attrs, None, Lazy(pieces), layouts, has_gaps, blocks, enum)

    def _fill(self, values: Array, attempt: _Attempt, dims: Sequence[str], unified: Unified) -> None:
        members, pieces = attempt.members, attempt.placed.pieces
        axes = {header: source_axes(header, dims) for header in members.distinct}
        columns = (attempt.placed.members[pieces.source], pieces.start, pieces.count, pieces.origin, pieces.step)
        for n, start, count, origin, step in zip(*[column.tolist() for column in columns], strict=True):
            stored = presented(self._collection, members, n, unified.encoding)
            box: list[Any] = [slice(first, first + cells) for first, cells in zip(start, count, strict=True)]
            values[*box, ...] = held_box(stored, axes[members.headers[n]], origin, count, step)
        values.flags.writeable = False


def _most_precise(members: Members) -> int:
    """Of the members with the widest type, one whose values most of them share."""
    if len(set(map(id, members.values))) == 1:
        return 0
    widest = max(header.layout.dtype.itemsize for header in members.distinct)
    keys = {
        n: repr(values.tolist()) if values.dtype.hasobject else values.tobytes()
        for n, values in enumerate(members.values)
        if values is not None and members.headers[n].layout.dtype.itemsize == widest
    }
    usual = most_common(list(keys.values()))
    return next(n for n, key in keys.items() if key == usual)
