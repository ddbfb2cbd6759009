"""One array of a VRT as a variable: held values, or pieces of its sources."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import missing_value
from chunkbook.cf.roles import find_roles
from chunkbook.combine.axes import trivial_axis
from chunkbook.combine.collection import Collection
from chunkbook.combine.forms import presented, unify
from chunkbook.combine.overlaps import resolve
from chunkbook.combine.placing import hold, place
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.vrt.document import MAX_HELD, Block, VrtArray
from chunkbook.importers.vrt.forms import settle
from chunkbook.importers.vrt.moving import Moved, move
from chunkbook.importers.vrt.uses import Use
from chunkbook.importers.vrt.windows import Window
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs
from chunkbook.model.dataset import Encoding, Variable
from chunkbook.model.index import NOWHERE, Header
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.lazy import Lazy
from chunkbook.model.part import Part
from chunkbook.model.pieces import Pieces, concat_pieces, no_pieces
from chunkbook.model.source import UNSEEN, Source

_FEW = 4096


class Assembler:
    """Gathers the sources and the chunk table of all arrays."""

    def __init__(self, location: str) -> None:
        self.sources = [Source(location, UNSEEN, 0, data=b"\0")]
        """The first is that of constants."""
        self.tables = [np.empty((0, 3), np.int64)]

    def variable(self, array: VrtArray, contents: Sequence[Use | Block], must_agree: bool) -> Variable:
        uses = [item for item in contents if isinstance(item, Use)]
        blocks = [item for item in contents if isinstance(item, Block)]
        has_values = not all(block.is_constant for block in blocks)
        if not uses:
            encoding, attrs = Encoding(np.dtype(array.dtype)), dict(array.attrs)
            if np.asarray(attrs.get("_FillValue")).dtype != array.dtype:
                attrs.pop("_FillValue", None)
            if has_values or prod(array.shape) <= _FEW or encoding.dtype.kind == "O":
                return _held(array, encoding, attrs, blocks, must_agree)
            return _referring(
                array, encoding, attrs, contents, Moved(no_pieces(len(array.dims)), [], np.empty(0, np.int64))
            )

        numbers = {key: n for n, key in enumerate(dict.fromkeys((use.part, use.path) for use in uses))}
        rank = max(len(use.header.dims) for use in uses)
        dims, headers = tuple(f"/{n}." for n in range(rank)), dict[tuple[Header, str, str], Header]()
        collection = Collection([_alone(part, path, array.path, dims, headers) for part, path in numbers])
        members = collection.members[array.path]
        if has_values or any(values is not None for values in members.values):
            _require_small(array)
            hold(collection, members)
        encoding, attrs = settle(array, uses, unify(collection, members))
        if blocks and (encoding.time_units or (encoding.unpack and not any(use.is_unscaled for use in uses))):
            raise FormatError(f"{paths.shown(array.path)!r} mixes inline values with files packed differently")
        if members.is_held:
            whole = [presented(collection, members, n, encoding) for n in range(len(numbers))]
            blocks = [
                Block(c.window.at, c.window.of(whole[numbers[c.part, c.path]])) if isinstance(c, Use) else c
                for c in contents
            ]
            return _held(array, Encoding(encoding.dtype), attrs, blocks, must_agree)

        placed = place(collection, members, [trivial_axis(dim, np.ones(1)) for dim in dims], encoding, held=False)
        moved = move(placed, uses, [numbers[use.part, use.path] for use in uses], rank)
        moved.pieces.source[:] += len(self.sources)
        moved.pieces.base[moved.pieces.rows > 0] += sum(map(len, self.tables))
        self.sources += collection.sources
        self.tables.append(collection.table)
        return _referring(array, encoding, attrs, contents, moved)


def _referring(
    array: VrtArray, encoding: Encoding, attrs: Attrs, contents: Sequence[Use | Block], moved: Moved
) -> Variable:
    """Constants become pieces of unwritten storage. Where pieces overlap, the later one is kept."""
    constants = {n: item for n, item in enumerate(contents) if isinstance(item, Block)}
    rank, count = len(array.dims), len(constants)
    filled = Pieces(*np.zeros((4, count), np.int64), *np.zeros((5, count, moved.pieces.rank), np.int64))
    filled.base[:], filled.count[:] = NOWHERE, 1
    numbers = {layout: n for n, layout in enumerate(moved.layouts)}
    for row, (at, values, _) in enumerate(constants.values()):
        layout = Layout(encoding.dtype, fill=np.array(values.flat[0]).astype(encoding.dtype).tobytes())
        filled.layout[row] = numbers.setdefault(layout, len(numbers))
        filled.start[row, :rank], filled.count[row, :rank] = at, values.shape
    turns = np.append(np.delete(np.arange(len(contents)), list(constants))[moved.uses], list(constants))
    pieces = resolve(concat_pieces([moved.pieces, filled]), -turns).kept
    pieces, layouts = pieces.with_used(list(numbers) or [Layout(encoding.dtype)])
    if not encoding.unpack:
        layouts = tuple(replace(layout, packing=Packing(attrs)) for layout in layouts)
    has_gaps = pieces.cells() < prod(array.shape)
    return Variable(array.dims, array.shape, encoding, attrs, None, Lazy(pieces), layouts, has_gaps)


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
    if prod(array.shape) > MAX_HELD:
        raise FormatError(f"{paths.shown(array.path)!r} has no byte ranges to refer to, and is too large to hold")


def _held(array: VrtArray, encoding: Encoding, attrs: Attrs, blocks: Sequence[Block], must_agree: bool) -> Variable:
    _require_small(array)
    missing = missing_value(encoding, attrs)
    values, written = (
        np.full(array.shape, 0 if missing is None else missing, encoding.dtype),
        np.zeros(array.shape, bool),
    )
    for at, block, _ in blocks:
        box = Window((), tuple(map(range, block.shape)), at).box
        if must_agree and (written[box] & (values[box] != block) & (block == block)).any():
            raise UnsupportedError("it differs among the VRT's files")
        values[box], written[box] = block, True
    if must_agree and missing is None and not written.all():
        raise UnsupportedError("the VRT's files give only a part of it")
    return Variable(array.dims, array.shape, encoding, attrs, values)
