"""The one Zarr array that stands for a variable: the type, chunks and codecs that most of its cells have."""

from collections.abc import Sequence
from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.exporters.chains import Chain, chain_of, fresh_chain
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Variable
from chunkbook.model.index import NOWHERE
from chunkbook.model.layout import MISSING_ATTRS, PACKING_ATTRS, Layout, chunk_grid, native
from chunkbook.model.pieces import Pieces

_SMALL_CHUNK, _USEFUL_CHUNK, _LARGEST_CHUNK = 64 << 10, 4 << 20, 256 << 20
_CRUMB, _CRUMBS_PER_PIECE, _MAX_CRUMBS, _LARGEST_COPY = 64, 100, 200_000, 4 << 20


class Abilities(NamedTuple):
    """What an export may ask of its readers."""

    imagecodecs: bool
    more_than_gdal: bool


class Grid(NamedTuple):
    variable: Variable
    dtype: np.dtype[Any]
    chunks: tuple[int, ...]
    order: tuple[int, ...]
    """The variable's axes from slowest to fastest in a chunk."""
    chain: Chain
    attrs: Attrs
    model: Layout | None = None
    """The layout that the array copies, if there is one that it can."""
    obstacles: Sequence[str] = ()
    """For each of the variable's layouts, why its chunks cannot be the array's; empty if they can."""
    is_copied: bool = False
    """Whether the values take less room than references to them, as netCDF3's short records do."""

    @property
    def counts(self) -> tuple[int, ...]:
        return chunk_grid(self.variable.shape, self.chunks)

    @property
    def chunk_bytes(self) -> int:
        return prod(self.chunks) * self.dtype.itemsize

    def in_order(self, per_axis: Sequence[Any]) -> list[Any]:
        return [per_axis[axis] for axis in self.order]


def make_grid(variable: Variable, abilities: Abilities, keep_packing: bool = True) -> Grid:
    if variable.pieces is None:
        return _fresh_grid(variable, None)
    pieces = variable.pieces.get()
    pieces, rank = pieces.take(pieces.base != NOWHERE), len(variable.shape)
    barred = [_bar(variable, layout, abilities, keep_packing) for layout in variable.layouts]
    keys = [_key(layout, variable) for layout in variable.layouts]
    first_alike: dict[object, int] = {}
    kinds = np.array([first_alike.setdefault(key, n) for n, key in enumerate(keys)], np.int64)
    cells = np.bincount(kinds[pieces.layout], pieces.count.prod(axis=1), len(keys))
    for number in np.argsort(-cells, kind="stable").tolist():
        model = variable.layouts[number]
        if barred[number] or not cells[number]:
            continue
        if model.chunks is not None:
            chunks, order = model.chunks[:rank], _order(model, rank)
        else:
            chunks, order = _cut(pieces.take(kinds[pieces.layout] == number), rank, model.dtype.itemsize)
            crumbs = cells[number] // prod(chunks) * (prod(chunks) * model.dtype.itemsize < _CRUMB)
            if crumbs > _CRUMBS_PER_PIECE * pieces.size and variable.nbytes <= _LARGEST_COPY:
                return _fresh_grid(variable, None)._replace(is_copied=True)
            if crumbs > _MAX_CRUMBS:
                why = "its cells lie in runs too short to refer to"
                barred = [why if kind == number else other for kind, other in zip(kinds, barred, strict=True)]
                continue
        chain, attrs = chain_of(model), dict(variable.attrs)
        assert isinstance(chain, Chain)
        if variable.encoding.unpack:
            attrs = {name: value for name, value in attrs.items() if name not in PACKING_ATTRS} | model.packing.attrs
        grid = Grid(variable, model.dtype, chunks, order, chain, attrs, model)
        pairs = zip(barred, variable.layouts, strict=True)
        return grid._replace(obstacles=[why or _difference(layout, grid) for why, layout in pairs])
    usual = variable.layouts[int(cells.argmax())] if len(cells) else None
    return _fresh_grid(variable, usual)._replace(obstacles=[why or "it is stored otherwise" for why in barred])


def _fresh_grid(variable: Variable, usual: Layout | None) -> Grid:
    dtype, shape = variable.encoding.dtype, variable.shape
    if dtype.kind == "O" or (dtype.kind == "U" and variable.values is not None):  # GDAL wants a short, fixed width
        dtype = np.dtype(f"U{max([1, *map(len, np.ravel(variable.values if variable.values is not None else []))])}")
    if usual and usual.chunks and prod(usual.chunks) * dtype.itemsize <= _LARGEST_CHUNK:
        chunks = list(usual.chunks[: len(shape)])
    else:
        # One file's worth at most, so that a reader of one step does not fetch its neighbours.
        pieces = variable.pieces.get() if variable.pieces else None
        extent = pieces.count.max(axis=0).tolist()[: len(shape)] if pieces and pieces.size else shape
        chunks, room = [], max(_USEFUL_CHUNK // dtype.itemsize, 1)
        for length in reversed(extent):
            chunks.insert(0, max(min(length, room), 1))
            room //= chunks[0]
    return Grid(variable, dtype, tuple(chunks), tuple(range(len(shape))), fresh_chain(dtype), variable.attrs)


def _key(layout: Layout, variable: Variable) -> object:
    return (
        layout.dtype,
        layout.chunks,
        layout.order,
        layout.codecs,
        layout.packing if variable.encoding.unpack else None,
    )


def _order(layout: Layout, rank: int) -> tuple[int, ...]:
    assert layout.chunks is not None
    return _arranged([axis for axis in layout.order or range(rank) if axis < rank and layout.chunks[axis] > 1], rank)


def _arranged(long: Sequence[int], rank: int) -> tuple[int, ...]:
    """The axes along which a chunk is longer than 1 go in this order, and the others stay where they are."""
    following = iter(long)
    return tuple(next(following) if axis in long else axis for axis in range(rank))


def _bar(variable: Variable, layout: Layout, abilities: Abilities, keep_packing: bool) -> str:
    """Why no Zarr array of this variable can have this layout."""
    encoding, chain = variable.encoding, chain_of(layout)
    if encoding.time_units:
        return f"its times count {layout.time_units}, and the dataset's {encoding.time_units}"
    if encoding.unpack and not (keep_packing and _can_stand_for_all(variable, layout)):
        if len({other.packing for other in variable.layouts}) == 1 and variable.has_gaps:
            return f"it is {layout.dtype.name}, with no fill value to mark the gaps"
        return f"it is packed in a way of its own ({packing_text(layout)})"
    if not encoding.unpack and native(layout.dtype) != encoding.dtype:
        is_text = layout.dtype.kind == "S"
        return "it holds padded text" if is_text else f"it is {layout.dtype.name}, not {encoding.dtype.name}"
    if isinstance(chain, str):
        return f"Zarr's readers lack its codec ({chain})"
    if chain.needs_imagecodecs and not abilities.imagecodecs:
        return f"Zarr 3 lacks its codec ({chain.unknown_to_gdal[0]})"
    if chain.unknown_to_gdal and not abilities.more_than_gdal:
        return f"GDAL lacks its codec ({chain.unknown_to_gdal[0]})"
    if layout.chunks and prod(layout.chunks[len(variable.shape) :]) > 1:
        return "its chunks run along an axis that was selected away"
    return ""


def is_bare_float(variable: Variable, layout: Layout) -> bool:
    return native(layout.dtype) == variable.encoding.dtype and not layout.packing.is_scaled


def _can_stand_for_all(variable: Variable, layout: Layout) -> bool:
    """Whether the other files' values can be stored under this file's packing with no rounding."""

    def scaling(of: Layout) -> object:
        return native(of.dtype), repr({name: v for name, v in of.packing.attrs.items() if name not in MISSING_ATTRS})

    if is_bare_float(variable, layout):
        return True
    has_marker = any(name in layout.packing.attrs for name in MISSING_ATTRS)
    return has_marker and all(scaling(other) == scaling(layout) for other in variable.layouts)


def packing_text(layout: Layout) -> str:
    return ", ".join([layout.dtype.name, *[f"{name} {value!s}" for name, value in layout.packing.attrs.items()]])


def _difference(layout: Layout, grid: Grid) -> str:
    model, rank = grid.model, len(grid.chunks)
    assert model is not None

    def stored(of: Layout) -> str:
        return "contiguous" if of.chunks is None else f"in chunks of {of.chunks[:rank]}"

    def codecs(of: Layout) -> str:
        return "+".join(codec.name for codec in of.codecs) or "uncompressed"

    if native(layout.dtype) != native(model.dtype) or (
        grid.variable.encoding.unpack and layout.packing != model.packing
    ):
        return f"it is {packing_text(layout)}; most are {packing_text(model)}"
    if layout.dtype != model.dtype:
        return "it has the other byte order"
    if layout.chunks is not None and layout.chunks[:rank] != grid.chunks:
        return f"it is {stored(layout)}; most are {stored(model)}"
    chain = chain_of(layout)
    if isinstance(chain, str) or chain.steps != grid.chain.steps:
        return f"it is {codecs(layout)}; most are {codecs(model)}"
    if layout.chunks is not None and _order(layout, rank) != grid.order:
        return "its axes are in another order"
    return ""


def _cut(pieces: Pieces, rank: int, item: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Chunks and their order for plain bytes: each is one run, and they tile every piece exactly."""
    paces = (pieces.strides * pieces.step)[:, :rank]
    distinct, which = np.unique(paces, axis=0, return_inverse=True)
    usual = int(np.bincount(which.ravel(), pieces.count.prod(axis=1)).argmax())
    pieces, pace = pieces.take(which.ravel() == usual), distinct[usual].tolist()
    units = np.gcd.reduce(np.concatenate([pieces.start, pieces.count]), axis=0).tolist()
    chunks, run, long = [1] * rank, item, list[int]()
    for axis in sorted(range(rank), key=pace.__getitem__):
        if pace[axis] == run and (length := _divisor(units[axis], run)) > 1:
            chunks[axis], run, long = length, run * length, [axis, *long]
    return tuple(chunks), _arranged(long, rank)


def _divisor(length: int, run: int) -> int:
    low = np.arange(1, isqrt(length) + 1)
    low = low[length % low == 0]
    divisors: Array = np.union1d(low, length // low)
    at = max(int(np.searchsorted(divisors, _USEFUL_CHUNK // run, "right")) - 1, 0)
    if divisors[at] * run < _SMALL_CHUNK and at + 1 < len(divisors) and divisors[at + 1] * run <= _LARGEST_CHUNK:
        at += 1
    return int(divisors[at])
