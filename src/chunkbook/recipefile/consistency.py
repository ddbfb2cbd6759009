"""Whether the parts of a recipe fit each other, so that no read goes outside an array or a table.

Each check raises a FormatError, to which the caller adds the recipe's name.
"""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.missing import can_be_missing, is_missing
from chunkbook.cf.packing import missing_value
from chunkbook.model import limits
from chunkbook.model.boxes import overlaps_with_earlier
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import Layout, value_dtype
from chunkbook.model.paths import parent
from chunkbook.model.pieces import Pieces
from chunkbook.recipefile.refusals import require

# These two are looser than the limits on one file, so that whatever is joined from files can be opened again.
_MAX_AXES = 64
_MAX_AXIS_LENGTH = 1 << 48

_MAX_ADDRESS = 2.0**61
"""No byte or cell lies beyond this, so a sum of a few addresses cannot overflow an int64."""
_BYTES_PER_CHARACTER = 4
_NUMBERS = "iufc"
"""NumPy's kinds for signed and unsigned integers, floats and complex numbers."""


class PieceBounds(NamedTuple):
    """What the pieces of one recipe may refer to."""

    source_count: int
    chunk_rows: int
    is_lazy: bool
    """Whether a piece may lie in a file that is not yet indexed."""


def check_names(dataset: Dataset) -> None:
    """Check that there is a root group, and that every group and variable lies in a group."""
    require("/" in dataset.groups, "it has no root group")
    for path in (*dataset.groups, *dataset.variables):
        is_path = path.startswith("/") and "//" not in path
        require(is_path and parent(path) in dataset.groups, f"{path!r} is in no group")


def check_size(path: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Check that a variable is small enough for its bytes to be counted in an int64."""
    fault = f"{path!r} is impossibly large"
    require(len(shape) <= _MAX_AXES and max(shape, default=0) <= _MAX_AXIS_LENGTH, fault)
    stored_item_bytes = dtype.itemsize // _BYTES_PER_CHARACTER if dtype.kind == "U" else dtype.itemsize
    require(stored_item_bytes <= limits.MAX_ITEM_BYTES, fault)
    cells = prod(length for length in shape if length)  # the other axes of an empty array still enter strides
    require(cells * max(dtype.itemsize, 1) < _MAX_ADDRESS, fault)


def check_enum(path: str, enum: Mapping[str, int], dtype: np.dtype[Any]) -> None:
    """Check that a variable whose values have names is of integers."""
    if enum:
        fits_64_bits = all(-(2**63) <= number < 2**64 for number in enum.values())
        require(dtype.kind in "iu" and fits_64_bits, f"the enum {path!r} is not of integers")


def check_variable(path: str, variable: Variable, rank: int) -> None:
    """Check the blocks and layouts of a variable whose pieces have `rank` axes."""
    require(rank >= len(variable.shape), f"the pieces of {path!r} lack axes")
    _check_blocks(path, variable)
    encoding = variable.encoding
    for layout in variable.layouts:
        check_layout(layout, rank)
        require(_can_convert(layout, encoding), f"{path!r} cannot be made from values of type {layout.dtype}")
        if encoding.time_units:  # parsing raises if the units count no time in the calendar
            times.parse_units(encoding.time_units, encoding.calendar)
            if layout.time_units is not None:
                times.parse_units(layout.time_units, encoding.calendar)


def _check_blocks(path: str, variable: Variable) -> None:
    fault = f"the blocks of {path!r} do not add up to its shape"
    require(len(variable.blocks) == len(variable.shape), fault)
    for runs, axis_length in zip(variable.blocks, variable.shape, strict=True):
        require(runs and sum(length * repeats for length, repeats in runs) == axis_length, fault)
        if len(runs) > 1:  # uneven blocks are handed to Dask one by one
            require(sum(repeats for _, repeats in runs) <= limits.MAX_STORE_CHUNKS, f"{path!r} has too many blocks")


def _can_convert(layout: Layout, encoding: Encoding) -> bool:
    """Return whether values that are stored in this layout can be brought to a variable's type."""
    stored = value_dtype(layout.dtype)
    wanted = encoding.dtype
    if stored.hasobject:
        return False
    if encoding.unpack:
        unpacked_kinds = "i" if encoding.time_units else "fc"
        return stored.kind in _NUMBERS and wanted.kind in unpacked_kinds and layout.packing.is_usable
    if stored.kind in "SU":
        return wanted.kind in "SUO"
    return stored == wanted or (stored.kind in _NUMBERS and wanted.kind in _NUMBERS)


def check_layout(layout: Layout, rank: int) -> None:
    """Check that a layout fits pieces of `rank` axes."""
    require(len(layout.fill) in (0, layout.dtype.itemsize), "a fill value does not fit its type")
    expected_axes = rank if layout.array else 0
    require(len(layout.axes) == expected_axes, "a layout's axes are not those of its pieces")
    if layout.chunks is not None:
        require(len(layout.chunks) == rank, "a chunk's axes are not those of its pieces")
        require(layout.order is None or sorted(layout.order) == list(range(rank)), "a chunk's order lacks an axis")
        require(prod(layout.chunks) * layout.dtype.itemsize < _MAX_ADDRESS, "a chunk is impossibly large")


def check_pieces(variable: Variable, bounds: PieceBounds, pieces: Pieces, steps: range | None) -> None:
    """Check that pieces cover their variable, and refer only to what exists.

    If `steps` is given, they need only be those that reach these cells of the first axis.
    """
    if not pieces.size:
        require(variable.has_gaps or 0 in variable.shape, "a variable has no pieces")
        return
    require(pieces.source.min() >= 0 and pieces.source.max() < bounds.source_count, "a piece has no source")
    require(pieces.layout.min() >= 0 and pieces.layout.max() < len(variable.layouts), "a piece has no layout")
    lowest_base = DEFERRED if bounds.is_lazy else NOWHERE
    require(pieces.base.min() >= lowest_base, "a piece has no address")
    _check_coverage(variable, pieces, steps)
    _check_addresses(variable, pieces, bounds.chunk_rows)
    if variable.encoding.unpack and variable.encoding.time_units:
        for number in np.unique(pieces.layout[pieces.base != DEFERRED]).tolist():
            is_exact = _counts_whole_ticks(variable.layouts[number].time_units, variable.encoding)
            require(is_exact, f"a piece's times cannot be converted to {variable.encoding.time_units!r}")


def _counts_whole_ticks(time_units: str | None, encoding: Encoding) -> bool:
    """Return whether a source's unit, and its epoch, are whole numbers in a variable's time units."""
    if time_units is None:
        return False
    source = times.parse_units(time_units, encoding.calendar)
    target = times.parse_units(encoding.time_units, encoding.calendar)
    return source.tick % target.tick == 0 and (source.epoch - target.epoch) % target.tick == 0


# The next two checks work in floats, which do not wrap around as integers do. They are exact for all that passes.


def _check_coverage(variable: Variable, pieces: Pieces, steps: range | None) -> None:
    start = pieces.start.astype(float)
    count = pieces.count.astype(float)
    selected_away = (1,) * (pieces.rank - len(variable.shape))
    shape = variable.shape + selected_away
    require((start >= 0).all() and (count > 0).all() and (start + count <= shape).all(), "a piece lies outside")
    needed = prod(shape)
    if steps:
        pieces = pieces.window(0, steps)
        needed = len(steps) * prod(shape[1:])
    if pieces.has_layers:
        _check_layers(variable, pieces)
    covered = pieces.cells()
    require(covered == needed or (covered < needed and variable.has_gaps), "pieces overlap, or leave gaps")


def _check_layers(variable: Variable, pieces: Pieces) -> None:
    require(pieces.layer.min() >= 0 and pieces.base.min() != DEFERRED, "a piece has an impossible layer")
    encoding = variable.encoding
    missing = missing_value(encoding, variable.attrs) if can_be_missing(encoding, variable.attrs) else None
    has_missing_value = missing is not None and is_missing(np.asarray(missing), encoding, variable.attrs)
    require(has_missing_value, "pieces overlap in a variable that has no missing value")
    for row, earlier_rows in overlaps_with_earlier(pieces.start, pieces.start + pieces.count):
        require(pieces.layer[row] not in pieces.layer[earlier_rows], "pieces of one layer overlap")


def _check_addresses(variable: Variable, pieces: Pieces, chunk_rows: int) -> None:
    first_cell = pieces.origin.astype(float)
    step = pieces.step.astype(float)
    last_cell = first_cell + (pieces.count - 1) * step
    highest_cell = np.maximum(first_cell, last_cell)
    is_inside = (np.minimum(first_cell, last_cell) >= 0) & (highest_cell <= limits.MAX_AXIS_LENGTH)
    require(is_inside.all() and (abs(step) <= limits.MAX_AXIS_LENGTH).all(), "a piece lies outside its source")

    strides = pieces.strides.astype(float)
    require((strides >= 0).all() and (strides < _MAX_ADDRESS).all(), "a piece has impossible strides")

    # Plain bytes are addressed as if each cell were a chunk.
    single_cell = (1,) * pieces.rank
    chunk_shapes = np.array([layout.chunks or single_cell for layout in variable.layouts], float)[pieces.layout]
    furthest = (np.floor(highest_cell / chunk_shapes) * strides).sum(axis=1)
    base = pieces.base.astype(float)
    fits_chunk_table = (furthest < pieces.rows) & (base + pieces.rows <= chunk_rows)
    fits_plain_bytes = (pieces.rows == 0) & (base + furthest < _MAX_ADDRESS)

    is_chunked = np.array([layout.chunks is not None for layout in variable.layouts])[pieces.layout]
    fits = np.where(is_chunked & (base >= 0), fits_chunk_table, fits_plain_bytes)
    require(fits.all(), "a piece lies outside the chunk table or its source")
