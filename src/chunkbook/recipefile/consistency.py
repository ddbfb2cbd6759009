"""Whether the parts of a recipe fit each other, so that no read goes outside an array or a table."""

from math import prod
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.model import limits
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import Layout, value_dtype
from chunkbook.model.paths import parent
from chunkbook.model.pieces import Pieces
from chunkbook.recipefile.schema import is_path, require

_MAX_AXES, _MAX_AXIS_LENGTH = 64, 1 << 48
_FAR = 2.0**61
"""No address or cell lies beyond this, so sums of a few cannot overflow."""


def check_names(dataset: Dataset) -> None:
    groups = dataset.groups
    require("/" in groups, "it has no root group")
    for path in (*groups, *dataset.variables):
        require(is_path(path) and "//" not in path and parent(path) in groups, f"{path!r} is in no group")


def check_size(path: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Looser than for one file, so that whatever is joined from them can be opened again."""
    item = dtype.itemsize // 4 if dtype.kind == "U" else dtype.itemsize
    fits = len(shape) <= _MAX_AXES and max(shape, default=0) <= _MAX_AXIS_LENGTH and item <= limits.MAX_ITEM_BYTES
    require(fits and prod(filter(None, shape)) * max(dtype.itemsize, 1) < _FAR, f"{path!r} is impossibly large")


def check_variable(path: str, variable: Variable, rank: int) -> None:
    """Of one that has pieces with `rank` axes."""
    shape, encoding = variable.shape, variable.encoding
    covered = tuple([sum([length * repeats for length, repeats in runs]) for runs in variable.blocks])
    require(rank >= len(shape), f"the pieces of {path!r} lack axes")
    require(covered == shape and all(variable.blocks), f"the blocks of {path!r} do not add up to its shape")
    for runs in variable.blocks:
        require(len(runs) == 1 or sum([n for _, n in runs]) <= limits.MAX_STORE_CHUNKS, f"{path!r} has too many blocks")
    for layout in variable.layouts:
        check_layout(layout, rank)
        stored, shown = value_dtype(layout.dtype), encoding.dtype
        if encoding.unpack:
            fits = (
                stored.kind in "iufc"
                and shown.kind in ("i" if encoding.time_units else "fc")
                and layout.packing.is_usable
            )
        elif stored.kind in "SU":
            fits = shown.kind in "SUO"
        else:
            fits = stored == shown or (stored.kind in "iufc" and shown.kind in "iufc")
        require(fits and not stored.hasobject, f"{path!r} cannot be made from values of type {layout.dtype}")
        for units in (encoding.time_units, layout.time_units) if encoding.time_units else ():
            require(units is None or times.parse_units(units, encoding.calendar), f"{units!r} counts no time")


def check_layout(layout: Layout, rank: int) -> None:
    require(len(layout.fill) in (0, layout.dtype.itemsize), "a fill value does not fit its type")
    require(len(layout.axes) == rank * bool(layout.array), "a layout's axes are not those of its pieces")
    if layout.chunks is not None:
        require(len(layout.chunks) == rank, "a chunk's axes are not those of its pieces")
        require(layout.order is None or sorted(layout.order) == list(range(rank)), "a chunk's order lacks an axis")
        require(prod(layout.chunks) * layout.dtype.itemsize < _FAR, "a chunk is impossibly large")


def check_pieces(
    pieces: Pieces, variable: Variable, sources: int, chunk_rows: int, is_lazy: bool, steps: range | None = None
) -> None:
    """With `steps`, these need only be the pieces that reach those cells of the first axis."""
    if not pieces.size:
        require(variable.has_gaps or 0 in variable.shape, "a variable has no pieces")
        return
    for numbers, total in ((pieces.source, sources), (pieces.layout, len(variable.layouts))):
        require(0 <= numbers.min() <= numbers.max() < total, "a piece has no source or layout")
    require(pieces.base.min() >= (DEFERRED if is_lazy else NOWHERE), "a piece has no address")
    # In floats, which do not wrap around. They are exact for all that passes.
    start, count, origin, step, strides = (column.astype(float) for column in pieces[4:])
    shape = (*variable.shape, *[1] * (pieces.rank - len(variable.shape)))
    require((start >= 0).all() and (count > 0).all() and (start + count <= shape).all(), "a piece lies outside")
    cells, needed = (
        (pieces.window(0, steps).cells(), len(steps) * prod(shape[1:])) if steps else (pieces.cells(), prod(shape))
    )
    require(cells == needed or (cells < needed and variable.has_gaps), "pieces overlap, or leave gaps")
    last = origin + (count - 1) * step
    low, high = np.minimum(origin, last), np.maximum(origin, last)
    require(
        (low >= 0).all() and (high <= limits.MAX_AXIS_LENGTH).all() and (abs(step) <= limits.MAX_AXIS_LENGTH).all(),
        "a piece lies outside its source",
    )
    require((strides >= 0).all() and (strides < _FAR).all(), "a piece has impossible strides")
    ones = (1,) * pieces.rank
    chunks = np.array([layout.chunks or ones for layout in variable.layouts], float)[pieces.layout]
    reach = (np.floor(high / chunks) * strides).sum(axis=1)
    base, rows = pieces.base.astype(float), pieces.rows
    tabled = np.array([layout.chunks is not None for layout in variable.layouts])[pieces.layout] & (base >= 0)
    require(
        np.where(tabled, (reach < rows) & (base + rows <= chunk_rows), (rows == 0) & (base + reach < _FAR)).all(),
        "a piece lies outside the chunk table or its source",
    )
