"""One array of a VRT as a variable: held values, or pieces of its sources."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs.packing import missing_value
from chunkbook.combine.axes import trivial_axis
from chunkbook.combine.collection import Collection
from chunkbook.combine.forms import presented, unify
from chunkbook.combine.overlaps import resolve
from chunkbook.combine.placing import Placed, hold, place
from chunkbook.combine.problems import Refusal
from chunkbook.errors import BuildError, FormatError, UnsupportedError
from chunkbook.interop.imports.vrt.document import MOST_HELD, Block, VrtArray
from chunkbook.interop.imports.vrt.forms import settle
from chunkbook.interop.imports.vrt.uses import Use
from chunkbook.interop.imports.vrt.windows import Window, cut
from chunkbook.model import paths, times
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Form, Lazy, Variable
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.part import Part
from chunkbook.model.pieces import Pieces, concat_pieces
from chunkbook.model.roles import find_roles
from chunkbook.model.source import Source


class Assembler:
    """Gathers the sources and the chunk table of all arrays."""

    def __init__(self) -> None:
        self.sources: list[Source] = []
        self.tables = [np.empty((0, 3), np.int64)]

    def variable(self, array: VrtArray, contents: Sequence[Use | Block], must_agree: bool) -> Variable:
        uses = [item for item in contents if isinstance(item, Use)]
        if not uses:
            attrs = dict(array.attrs)
            if np.asarray(attrs.get("_FillValue")).dtype != array.dtype:
                attrs.pop("_FillValue", None)
            blocks = [item for item in contents if isinstance(item, Block)]
            return _held(array, Form(np.dtype(array.dtype)), attrs, blocks, must_agree)
        numbers = {key: n for n, key in enumerate(dict.fromkeys((use.part, use.path) for use in uses))}
        rank = max(len(use.header.dims) for use in uses)
        dims, headers = tuple(f"/{n}." for n in range(rank)), dict[tuple[Header, str, str], Header]()
        collection = Collection([_alone(part, path, array.path, dims, headers) for part, path in numbers])
        members = collection.members[array.path]
        try:
            if len(uses) < len(contents) or any(storage is None for storage in members.storage):
                _require_small(array)
                hold(collection, members)
            form, attrs = settle(array, uses, unify(collection, members))
            if members.is_held:
                if form.unpack and len(uses) < len(contents):
                    raise FormatError(f"{paths.shown(array.path)!r} mixes inline values with files packed differently")
                whole = [presented(collection, members, n, form) for n in range(len(numbers))]
                blocks = [
                    Block(c.window.at, c.window.of(whole[numbers[c.part, c.path]])) if isinstance(c, Use) else c
                    for c in contents
                ]
                return _held(array, Form(form.dtype), attrs, blocks, must_agree)
        except Refusal as refusal:
            raise BuildError("\n\n".join(map(str, refusal.problems))) from None

        placed = place(collection, members, [trivial_axis(dim, np.ones(1)) for dim in dims], form, held=False)
        pieces, layouts = _moved(placed, uses, [numbers[use.part, use.path] for use in uses], rank)
        pieces.source[:] += len(self.sources)
        pieces.base[pieces.rows > 0] += sum(map(len, self.tables))
        self.sources += collection.sources
        self.tables.append(collection.table)
        if not form.unpack:
            layouts = tuple(replace(layout, packing=Packing(attrs)) for layout in layouts)
        has_gaps = pieces.cells() < prod(array.shape)
        return Variable(array.dims, array.shape, form, attrs, None, Lazy(pieces), layouts, has_gaps)


def _alone(
    part: Part, path: str, name: str, dims: tuple[str, ...], known: dict[tuple[Header, str, str], Header]
) -> Part:
    """A file with only one array, under the VRT's name for it. Its dimensions are the last of `dims`."""
    header, clock = part.headers[path], dict[str, Any]()
    if "units" not in header.attrs and (owner := find_roles(part.headers, {}).bounds.get(path)):
        clock = times.clock_attrs(attrs) if times.is_time(attrs := part.headers[owner].attrs) else {}
    if (key := (header, path, str(clock))) not in known:
        own = dims[len(dims) - len(header.dims) :]
        known[key] = replace(header, dims=own, attrs={**clock, **header.attrs}, unlimited=(), renamed_from=path)
    values = {name: part.values[path]} if path in part.values else {}
    return Part(part.location, part.origin, {}, {name: known[key]}, {name: part.storage[path]}, values, {})


def _require_small(array: VrtArray) -> None:
    if prod(array.shape) > MOST_HELD:
        raise FormatError(f"{paths.shown(array.path)!r} has no byte ranges to refer to, and is too large to hold")


def _held(array: VrtArray, form: Form, attrs: Attrs, blocks: Sequence[Block], must_agree: bool) -> Variable:
    _require_small(array)
    missing = missing_value(form, attrs)
    values, written = np.full(array.shape, 0 if missing is None else missing, form.dtype), np.zeros(array.shape, bool)
    for at, block, _ in blocks:
        box = Window((), tuple(map(range, block.shape)), at).box
        if must_agree and (written[box] & (values[box] != block) & (block == block)).any():
            raise UnsupportedError("it differs among the VRT's files")
        values[box], written[box] = block, True
    if must_agree and missing is None and not written.all():
        raise UnsupportedError("the VRT's files give only a part of it")
    return Variable(array.dims, array.shape, form, attrs, values)


def _moved(placed: Placed, uses: Sequence[Use], members: Sequence[int], rank: int) -> tuple[Pieces, tuple[Layout, ...]]:
    """The pieces of whole source arrays, which have `rank` dimensions, cut and put in place. Later uses win."""
    stored = placed.pieces.take(np.argsort(placed.members[placed.pieces.source], kind="stable"))
    edges = np.searchsorted(placed.members[stored.source], np.arange(max(members) + 2))
    alike: dict[tuple[int | None, ...], list[int]] = {}
    for n, use in enumerate(uses):
        padding = rank - len(use.header.dims)
        axes = [None if axis is None else axis + padding for axis in use.window.axes]
        alike.setdefault((*axes, *range(rank, stored.rank)), []).append(n)
    widest, found, numbers = max(map(len, alike)), list[Pieces](), dict[Layout, int]()
    sources, owners = list[Array](), list[Array]()
    for order, some in alike.items():
        axes, member = [*order, *[None] * (widest - len(order))], np.array(members)[some]
        counts = np.diff(edges)[member]
        which = np.repeat(np.arange(len(some)), counts)
        pieces = stored.take(np.arange(len(which)) + (edges[member] - (np.cumsum(counts) - counts))[which])
        pieces, layouts = pieces.with_axes(axes).with_used(placed.layouts)
        renumbered = np.array([numbers.setdefault(_turned(layout, axes), len(numbers)) for layout in layouts], np.int64)
        serial = np.arange(pieces.size) + sum(map(len, sources))
        sources.append(placed.sources[pieces.source])
        owners.append(np.array(some)[which])
        pieces = pieces._replace(source=serial, layout=renumbered[pieces.layout])
        found.append(cut(pieces, [uses[n].window for n in some], which))
    pieces = concat_pieces(found)
    pieces = resolve(pieces, -np.concatenate(owners)[pieces.source]).kept
    return pieces._replace(source=np.concatenate(sources)[pieces.source]).with_used(list(numbers))


def _turned(layout: Layout, axes: Sequence[int | None]) -> Layout:
    """The axes that only padded a source to the common rank are left out, which needs an order without them."""
    if layout.chunks is not None:
        layout = replace(layout, order=tuple(a for a in layout.order or range(len(layout.chunks)) if a in axes))
    return layout.with_axes(axes)
