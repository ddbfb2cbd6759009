"""What images and columns share: scaled numbers, and values at even steps through the file."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides

_CHUNK_BYTES = 1 << 18


class Meaning(NamedTuple):
    dtype: np.dtype[Any]
    codecs: tuple[Codec, ...]
    attrs: dict[str, Any]


class Stored(NamedTuple):
    shape: tuple[int, ...]
    layout: Layout
    storage: Storage
    attrs: dict[str, Any]


def numbers(dtype: np.dtype[Any], scale: float, zero: float, null: Any, precision: type[np.floating[Any]]) -> Meaning:
    """An offset of half the range only changes the sign convention, so those values stay exact integers."""
    codecs: tuple[Codec, ...] = ()
    attrs: dict[str, Any] = {}
    has_null = dtype.kind in "iu" and type(null) is int and np.iinfo(dtype).min <= null <= np.iinfo(dtype).max
    half = 1 << (8 * dtype.itemsize - 1)
    if scale == 1 and (dtype.kind, zero) in (("i", half), ("u", -half)):
        codecs, null = (Codec("fits-sign", (dtype.itemsize,)),), null + int(zero) if has_null else None
        dtype = np.dtype(f">{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}")
    elif (scale, zero) != (1, 0):
        attrs = {"scale_factor": precision(scale), "add_offset": precision(zero)}
    if has_null:
        attrs["_FillValue"] = dtype.type(null)
    return Meaning(dtype, codecs, attrs)


def in_rows(meaning: Meaning, shape: tuple[int, ...], start: int, stride: int, width: int, rank: int = 1) -> Stored:
    """The first `rank` axes count rows, which are `stride` bytes apart and hold `width` bytes of the values."""
    dtype, codecs, attrs = meaning
    if 0 in shape:
        return Stored(shape, Layout(dtype), None, attrs)
    outer, inner = shape[:rank], shape[rank:]
    if not codecs:
        strides = *c_strides(outer, stride), *c_strides(inner, dtype.itemsize)
        return Stored(shape, Layout(dtype), Strided(start, strides), attrs)
    # Values that need decoding are cut into chunks of whole rows.
    length = outer[-1]
    rows = min(max(_CHUNK_BYTES // stride, 1), length)
    chunks = *[1] * (rank - 1), rows, *inner
    firsts = np.arange(0, length, rows)
    table = np.zeros((prod(outer[:-1]), len(firsts), 3), np.int64)
    table[..., 0] = start + (np.arange(len(table))[:, None] * length + firsts) * stride
    table[..., 1] = (np.minimum(length - firsts, rows) - 1) * stride + width
    if length % rows:
        codecs = Codec("fits-short", (prod(chunks) * dtype.itemsize,)), *codecs
    if width < stride:
        codecs = *codecs, Codec("fits-fields", (stride, width))
    return Stored(shape, Layout(dtype, chunks, codecs), table.reshape(-1, 3), attrs)
