"""Arrow columns from Python lists and NumPy arrays, and back.

They are made from buffers, because `pyarrow.array` and `to_numpy` import pandas, which takes longer than most builds.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from chunkbook.model.attrs import Array

ArrowArray: TypeAlias = Any
ArrowTable: TypeAlias = Any

_NO_NULLS = None
"""Stands in the place of the buffer that says which values are null."""


def integer_column(values: Sequence[int] | Array) -> ArrowArray:
    """Return a column of int64."""
    numbers = np.ascontiguousarray(values, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(numbers), [_NO_NULLS, pa.py_buffer(numbers)])


def binary_column(items: Sequence[bytes]) -> ArrowArray:
    """Return a column of byte strings."""
    return pa.Array.from_buffers(pa.binary(), len(items), [_NO_NULLS, _offsets(items), pa.py_buffer(b"".join(items))])


def string_column(items: Sequence[str]) -> ArrowArray:
    """Return a column of text. Raises UnicodeEncodeError for text that is not valid Unicode."""
    joined = "".join(items)
    if joined.isascii():  # each item then has as many bytes as characters
        return pa.Array.from_buffers(
            pa.string(), len(items), [_NO_NULLS, _offsets(items), pa.py_buffer(joined.encode())]
        )
    return binary_column([item.encode() for item in items]).view(pa.string())


def repeated_string_column(items: Sequence[str], counts: Sequence[int]) -> ArrowArray:
    """Return a column of text, in which each item stands as many times as its count says."""
    encoded = [item.encode() for item in items]
    data = b"".join(item * count for item, count in zip(encoded, counts, strict=True))
    offsets = _offsets_of(np.repeat(list(map(len, encoded)), counts))
    return pa.Array.from_buffers(pa.string(), sum(counts), [_NO_NULLS, offsets, pa.py_buffer(data)])


def list_column(lists: Sequence[Sequence[Any]], item_column: Callable[[list[Any]], ArrowArray]) -> ArrowArray:
    """Return a column of lists. `item_column` is the function above that fits their items."""
    items = item_column([item for one_list in lists for item in one_list])
    return pa.Array.from_buffers(pa.list_(items.type), len(lists), [_NO_NULLS, _offsets(lists)], children=[items])


def _offsets(items: Sequence[Any]) -> Any:
    """Return a buffer of where each item starts once they are joined, and of where the last one ends."""
    return _offsets_of(np.fromiter(map(len, items), np.int64, len(items)))


def _offsets_of(lengths: Array) -> Any:
    offsets = np.append(0, np.cumsum(lengths))
    if offsets[-1] > np.iinfo(np.int32).max:
        raise OverflowError("a column of a recipe cannot hold more than 2 GB")
    return pa.py_buffer(offsets.astype(np.int32))


def integers_of(table: ArrowTable, column: str) -> Array:
    """Return an int64 column of a table as a NumPy array."""
    return np.from_dlpack(table.column(column).combine_chunks()).astype(np.int64, copy=False)
