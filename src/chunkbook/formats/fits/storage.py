"""What images and table columns share: scaled numbers, and values that lie in evenly spaced rows."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides

_CHUNK_BYTES = 1 << 18


class FitsEncoding(NamedTuple):
    """How stored bytes become values: the codecs give the type, and the attributes tell xarray the rest."""

    dtype: np.dtype[Any]
    codecs: tuple[Codec, ...]
    attrs: dict[str, Any]


class FitsArray(NamedTuple):
    """An image or a column, and where it lies."""

    shape: tuple[int, ...]
    layout: Layout
    storage: Storage
    attrs: dict[str, Any]


def number_encoding(
    dtype: np.dtype[Any], *, scale: float, zero: float, null: int | None, precision: type[np.floating[Any]]
) -> FitsEncoding:
    """Return the encoding of numbers whose value is stored * scale + zero.

    Args:
        dtype: The stored type.
        scale: BSCALE or TSCAL.
        zero: BZERO or TZERO.
        null: BLANK or TNULL, the stored integer that marks a missing value, or None.
        precision: The type of the scaled values.
    """
    if null is not None and not np.iinfo(dtype).min <= null <= np.iinfo(dtype).max:
        null = None  # no stored value can be equal to it
    if scale == 1 and _only_changes_sign(dtype, zero):
        other_kind = "u" if dtype.kind == "i" else "i"
        exact = np.dtype(f">{other_kind}{dtype.itemsize}")
        fill = {} if null is None else {"_FillValue": exact.type(null + int(zero))}
        return FitsEncoding(exact, (Codec("fits-sign", (dtype.itemsize,)),), fill)

    attrs: dict[str, Any] = {}
    if scale != 1 or zero != 0:
        attrs["scale_factor"] = precision(scale)
        attrs["add_offset"] = precision(zero)
    if null is not None:
        attrs["_FillValue"] = dtype.type(null)
    return FitsEncoding(dtype, (), attrs)


def _only_changes_sign(dtype: np.dtype[Any], zero: float) -> bool:
    """An offset of half the range is how FITS stores unsigned integers and signed bytes."""
    half_range = 1 << (8 * dtype.itemsize - 1)
    if dtype.kind == "i":
        return zero == half_range
    return dtype.kind == "u" and zero == -half_range


def locate_rows(
    encoding: FitsEncoding, shape: tuple[int, ...], *, start: int, stride: int, width: int, row_axes: int = 1
) -> FitsArray:
    """Locate an array whose values lie in evenly spaced rows.

    Args:
        encoding: How its bytes become values.
        shape: Its shape.
        start: The address of its first value.
        stride: The bytes from one row to the next.
        width: How many bytes of each row are this array's.
        row_axes: How many of its first axes count rows. The others lie within a row.
    """
    dtype, codecs, attrs = encoding
    if 0 in shape:
        return FitsArray(shape, Layout(dtype), None, attrs)
    rows_shape = shape[:row_axes]
    cell_shape = shape[row_axes:]
    if not codecs:
        strides = c_strides(rows_shape, stride) + c_strides(cell_shape, dtype.itemsize)
        return FitsArray(shape, Layout(dtype), Strided(start, strides), attrs)

    # Values that need decoding are cut into chunks of whole rows, plane by plane.
    *planes_shape, rows_per_plane = rows_shape
    rows_per_chunk = min(max(_CHUNK_BYTES // stride, 1), rows_per_plane)
    chunks = (1,) * len(planes_shape) + (rows_per_chunk, *cell_shape)
    plane_starts = np.arange(prod(planes_shape)) * rows_per_plane
    chunk_starts = np.arange(0, rows_per_plane, rows_per_chunk)
    row_counts = np.minimum(rows_per_plane - chunk_starts, rows_per_chunk)
    table = np.zeros((len(plane_starts), len(chunk_starts), 3), np.int64)
    table[..., 0] = start + np.add.outer(plane_starts, chunk_starts) * stride
    table[..., 1] = (row_counts - 1) * stride + width

    if rows_per_plane % rows_per_chunk:
        codecs = (Codec("fits-short", (prod(chunks) * dtype.itemsize,)), *codecs)
    if width < stride:
        codecs = (*codecs, Codec("fits-fields", (stride, width)))
    return FitsArray(shape, Layout(dtype, chunks, codecs), table.reshape(-1, 3), attrs)
