"""How the bytes that a file stores become values: their type, chunk shape, codecs and packing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from chunkbook.model.attrs import Array, Attrs, value_key

Integers = TypeVar("Integers", int, Array)

PACKING_ATTRS = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
"""The attributes that turn stored numbers into physical ones."""
MISSING_ATTRS = ("_FillValue", "missing_value")
"""Those among them that say which stored numbers stand for no data."""
IN_STORED_UNITS = ("valid_min", "valid_max", "valid_range", "actual_range")
"""Attributes that are given in stored numbers, and so are no longer true once the packing changes."""


class Codec(NamedTuple):
    """One step of a chunk's encoding, with only the parameters that decoding needs."""

    name: str
    params: tuple[int, ...] = ()
    tables: bytes = b""
    """The quantisation and Huffman tables that all JPEG tiles of a TIFF share."""


class Packing:
    """Those of a variable's attributes that turn its stored numbers into physical ones.

    Two packings are equal only if their attributes have the same types and bits, since a float32 scale gives other
    numbers than a float64 one.
    """

    __slots__ = ("_key", "attrs")

    def __init__(self, attrs: Attrs) -> None:
        self.attrs = {name: attrs[name] for name in PACKING_ATTRS if name in attrs}
        self._key = tuple((name, value_key(value)) for name, value in self.attrs.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Packing) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def is_scaled(self) -> bool:
        """Whether it has a scale or an offset."""
        return "scale_factor" in self.attrs or "add_offset" in self.attrs

    @property
    def is_usable(self) -> bool:
        """Whether any scale and offset are single numbers. Some files give text, which xarray cannot apply either."""
        terms = [self.attrs[name] for name in ("scale_factor", "add_offset") if name in self.attrs]
        return all(isinstance(term, np.integer | np.floating) for term in terms)


NO_PACKING = Packing({})


@dataclass(frozen=True, slots=True)
class Layout:
    """How one file stores one variable. It has only what decoding needs, so deflate levels 4 and 5 are one layout."""

    dtype: np.dtype[Any]
    """The stored type, with its byte order."""
    chunks: tuple[int, ...] | None = None
    """The shape of a chunk, or None for contiguous data, which is addressed by an offset and strides."""
    codecs: tuple[Codec, ...] = ()
    """The steps that encoded a chunk, first to last. Bit n of a chunk's filter mask says that step n was skipped."""
    fill: bytes = b""
    """The stored value that unwritten chunks read as, or b'' for zeros. It need not be CF's _FillValue."""
    packing: Packing = NO_PACKING
    order: tuple[int, ...] | None = None
    """The axes of a chunk from the slowest to the fastest in memory, or None for C order."""
    time_units: str | None = None
    """The file's CF time units, if the dataset counts time in others."""
    array: str = ""
    """The variable's path in the file. A VRT export needs it, since it refers to variables and not to bytes."""
    axes: tuple[int | None, ...] = ()
    """For each axis of a piece, which axis of that variable it is, or None if the file lacks the axis."""

    def with_axes(self, axes: Sequence[int | None]) -> "Layout":
        """Return the layout of the same bytes with the axes rearranged.

        The new axis n is the old axis `axes[n]`, or an added axis of length 1 where that is None.
        """
        source_axes: tuple[int | None, ...] = ()
        if self.array:
            source_axes = tuple(None if old is None else self.axes[old] for old in axes)
        if self.chunks is None:
            return replace(self, axes=source_axes)

        chunks = tuple(1 if old is None else self.chunks[old] for old in axes)
        old_order = self.order or range(len(self.chunks))
        order = [axes.index(old) for old in old_order]
        # An axis of length 1 may stand anywhere, so the order matters only among the others.
        longer_axes = [axis for axis in order if chunks[axis] > 1]
        if longer_axes == sorted(longer_axes):
            return replace(self, chunks=chunks, order=None, axes=source_axes)
        added_axes = [axis for axis, old in enumerate(axes) if old is None]
        return replace(self, chunks=chunks, order=(*added_axes, *order), axes=source_axes)


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in this machine's byte order."""
    if dtype.isnative and not dtype.names:
        return dtype
    return dtype.newbyteorder("=")


def value_dtype(stored: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type that users see. As in netCDF4, fixed-length strings are text and single characters are bytes."""
    if stored.kind == "S" and stored.itemsize > 1:
        return np.dtype(f"U{stored.itemsize}")
    return native(stored)


def c_strides(shape: Sequence[int], item: int = 1) -> tuple[int, ...]:
    """Return the distance between neighbours on each axis of an array in C order, whose values have the size `item`."""
    strides = []
    stride = item
    for length in reversed(shape):
        strides.append(stride)
        stride *= length
    return tuple(reversed(strides))


def chunk_grid(shape: Sequence[int], chunks: Sequence[int]) -> tuple[int, ...]:
    """Return how many chunks an array has along each axis, counting a partly filled one at the edge."""
    return tuple([divide_up(length, chunk) for length, chunk in zip(shape, chunks, strict=True)])


def divide_up(dividend: Integers, divisor: int) -> Integers:
    """Divide and round up. Unlike math.ceil it is exact for integers of any size, and takes arrays."""
    return -(-dividend // divisor)
