"""From each part's stored arrays to pieces at their places in the combined variable."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.codecs import grib
from chunkbook.combine.axes import Axis
from chunkbook.combine.clocks import timed
from chunkbook.combine.collection import Collection, Members
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Encoding, Variable
from chunkbook.model.index import NOWHERE, Header, Strided
from chunkbook.model.layout import Layout, chunk_grid, native
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces, concat_pieces, no_pieces


class Placed(NamedTuple):
    """Pieces that may still overlap. Their `source` column is an index into `sources` and `members`."""

    pieces: Pieces
    layouts: list[Layout]
    sources: Array
    members: Array


def source_axes(header: Header, dims: Sequence[str]) -> list[int | None]:
    """For each of the variable's dimensions, the header's axis, or None where the file lacks it."""
    if tuple(dims[len(dims) - len(header.dims) :]) == header.dims:  # this also keeps a repeated dimension apart
        return [*[None] * (len(dims) - len(header.dims)), *range(len(header.dims))]
    return [header.dims.index(dim) if dim in header.dims else None for dim in dims]


def place(collection: Collection, members: Members, axes: Sequence[Axis], encoding: Encoding, held: bool) -> Placed:
    placed = _in_own_cells(collection, members, [axis.dim for axis in axes], encoding, held)
    pieces, part_of = placed.pieces, np.array(members.parts)[placed.members]
    for number, axis in enumerate(axes):
        if not axis.is_trivial:
            lacks = np.array([axis.dim not in header.dims for header in members.headers])[placed.members]
            pieces = _moved(pieces, number, axis, axis.variant[part_of[pieces.source]], lacks)
    return placed._replace(pieces=pieces)


def hold(collection: Collection, members: Members) -> None:
    """Read the members that are not yet in memory."""
    for n, header in enumerate(members.headers):
        if members.values[n] is None:
            storage = members.storage[n]
            encoding = storage.encoding if isinstance(storage, Variable) else Encoding(native(header.layout.dtype))
            placed = _in_own_cells(collection, members.subset([n]), header.dims, encoding, held=False)
            gaps = isinstance(storage, Variable) and storage.has_gaps
            values = collection.reader.whole(as_variable(placed, header.shape, encoding, header, gaps))
            members.values[n] = collection.parts[members.parts[n]].values[members.path] = values


def as_variable(placed: Placed, shape: tuple[int, ...], encoding: Encoding, header: Header, has_gaps: bool) -> Variable:
    pieces = placed.pieces._replace(source=placed.sources[placed.pieces.source])
    return Variable(header.dims, shape, encoding, header.attrs, None, Lazy(pieces), tuple(placed.layouts), has_gaps)


def _in_own_cells(
    collection: Collection, members: Members, dims: Sequence[str], encoding: Encoding, held: bool
) -> Placed:
    """Pieces on the variable's axes, still numbered as in their own part."""
    by_header: dict[Header, list[int]] = {}
    rank = len(dims)
    for n, (header, storage) in enumerate(zip(members.headers, members.storage, strict=True)):
        by_header.setdefault(header, []).append(n)
        if not held and isinstance(storage, Variable) and storage.pieces:
            rank = max(rank, len(dims) + storage.pieces.get().rank - len(storage.dims))

    numbers: dict[Layout, int] = {}
    found, owners, sources = [no_pieces(rank)], [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for header, which in by_header.items():
        for pieces, layouts, owner in _stored_pieces(collection, members, header, which, held):
            axes = source_axes(header, dims) + list(range(len(header.dims), pieces.rank))
            axes += [None] * (rank - len(axes))
            if axes != list(range(pieces.rank)):
                pieces, layouts = pieces.with_axes(axes), [layout.with_axes(axes) for layout in layouts]
            layouts = [timed(layout, header) if encoding.time_units else layout for layout in layouts]
            renumbered = np.array([numbers.setdefault(layout, len(numbers)) for layout in layouts], np.int64)
            found.append(pieces._replace(layout=renumbered[pieces.layout]))
            owners.append(owner)
            sources.append(pieces.source)
    pieces = concat_pieces(found[1:] or found)
    pieces = pieces._replace(source=np.arange(pieces.size))
    if not pieces.count.all():
        pieces = pieces.take(pieces.count.min(axis=1) > 0)
    return Placed(pieces, list(numbers), np.concatenate(sources), np.concatenate(owners))


def _stored_pieces(
    collection: Collection, members: Members, header: Header, which: list[int], held: bool
) -> list[tuple[Pieces, Sequence[Layout], Array]]:
    """The pieces of members that share a header, with their layouts and the member of each."""
    first = members.storage[which[0]]
    if not held and isinstance(first, Variable):
        return [_recipe_pieces(collection, members, n) for n in which]
    owner, rank = np.array(which), len(header.dims)
    pieces = Pieces(*np.zeros((4, len(which)), np.int64), *np.zeros((5, len(which), rank), np.int64))
    pieces.step[:] = 1
    if held:
        pieces.count[:] = header.shape
        return [(pieces, [header.layout], owner)]
    pieces.count[:] = header.stored_shape
    pieces.source[:] = [collection.first_source[members.parts[n]] for n in which]
    pieces.base[:] = [members.bases[n] for n in which]
    if header.layout.chunks is None:
        stored = [members.storage[n] for n in which]
        pieces.strides[:] = [s.strides if isinstance(s, Strided) else (0,) * rank for s in stored]
    elif (written := pieces.base != NOWHERE).any():
        pieces.strides[:] = header.row_strides()
        pieces.rows[:] = written * prod(chunk_grid(header.stored_shape, header.layout.chunks))
    array = header.renamed_from or members.path
    layouts = [replace(layout, array=array, axes=tuple(range(rank))) for layout in header.layouts]
    if header.layout.codecs and header.layout.codecs[0].name == grib.FIELD:
        return [_present_fields(pieces, header, collection.table, layouts, owner)]
    if header.packings:
        bands = [pieces.window(0, range(n, n + 1), n) for n in range(len(header.packings))]
        return [(band, [layout], owner) for band, layout in zip(bands, layouts, strict=True)]
    return [(pieces, layouts, owner), *[(p, [layout], owner) for p, layout in _padding(pieces, header)]]


def _present_fields(
    pieces: Pieces, header: Header, table: Array, layouts: Sequence[Layout], owner: Array
) -> tuple[Pieces, Sequence[Layout], Array]:
    """A GRIB file claims only the fields that it has: another file may hold the rest."""
    labels = header.shape[: -len(header.layout.codecs[0].params)]
    present = table[pieces.base[:, None] + np.arange(prod(labels)), 1] > 0
    if (whole := present.all(axis=1)).all():
        return pieces, layouts, owner
    which, rows = np.nonzero(present & ~whole[:, None])
    fields = pieces.take(which)
    fields.start[:, : len(labels)] = fields.origin[:, : len(labels)] = np.transpose(np.unravel_index(rows, labels))
    fields.count[:, : len(labels)] = 1
    return concat_pieces([pieces.take(whole), fields]), layouts, np.append(owner[whole], owner[which])


def _padding(stored: Pieces, header: Header) -> list[tuple[Pieces, Layout]]:
    """Boxes of fill for the records that a variable never got."""
    boxes = []
    for axis, (extent, length) in enumerate(zip(header.stored_shape, header.shape, strict=True)):
        if extent < length:
            box = Pieces(*(column.copy() for column in stored))
            box.base[:], box.rows[:], box.strides[:] = NOWHERE, 0, 0
            box.start[:, axis], box.count[:, axis] = extent, length - extent
            box.count[:, axis + 1 :] = header.shape[axis + 1 :]
            boxes.append((box, Layout(header.layout.dtype, fill=header.padding, packing=header.layout.packing)))
    return boxes


def _recipe_pieces(collection: Collection, members: Members, n: int) -> tuple[Pieces, Sequence[Layout], Array]:
    variable, part = members.storage[n], members.parts[n]
    assert isinstance(variable, Variable) and variable.pieces is not None
    pieces = variable.pieces.get()
    pieces = pieces._replace(
        source=pieces.source + collection.first_source[part],
        base=pieces.base + (pieces.rows > 0) * collection.first_row[part],
    )
    return pieces, variable.layouts, np.full(pieces.size, n)


def _moved(pieces: Pieces, number: int, axis: Axis, variant: Array, lacks: Array) -> Pieces:
    """Follow each part's runs on one axis."""
    first, runs_each = axis.first_run[variant], np.diff(axis.first_run)[variant]
    which = np.repeat(np.arange(pieces.size), runs_each)
    run = np.arange(len(which)) + np.repeat(first - (np.cumsum(runs_each) - runs_each), runs_each)
    target, cells, own, direction = axis.runs[run].T
    pieces = pieces.take(which)
    start, count, origin, step = (c[:, number] for c in (pieces.start, pieces.count, pieces.origin, pieces.step))
    # A part's cells on an axis that the variable lacks all repeat the one stored cell.
    lacking = lacks[pieces.source]
    lowest = np.where(direction > 0, own, own - cells + 1)
    low = np.where(lacking, lowest, np.maximum(start, lowest))
    high = np.where(lacking, lowest + cells, np.minimum(start + count, lowest + cells)) - 1
    lead = np.where(direction > 0, low, high)
    origin += (lead - start) * step
    step *= direction
    start[:], count[:] = target + (lead - own) * direction, high - low + 1
    return pieces if (count > 0).all() else pieces.take(count > 0)
