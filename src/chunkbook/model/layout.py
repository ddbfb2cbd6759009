"""How stored bytes become values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from chunkbook.model.attrs import Attrs, value_key

PACKING_ATTRS = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
MISSING_ATTRS = ("_FillValue", "missing_value")
IN_STORED_UNITS = ("valid_min", "valid_max", "valid_range", "actual_range")
"""Attributes that are no longer true once the packing changes."""


class Codec(NamedTuple):
    """One step of a chunk's encoding, with only the parameters that decoding needs."""

    name: str
    params: tuple[int, ...] = ()
    tables: bytes = b""
    """What all JPEG tiles of a file share."""


class Packing:
    """The CF attributes that turn stored numbers into physical ones. Compared by type and bits."""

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
        return "scale_factor" in self.attrs or "add_offset" in self.attrs

    @property
    def is_usable(self) -> bool:
        """Some files give a scale as text, which xarray cannot apply either."""
        terms = [self.attrs[name] for name in ("scale_factor", "add_offset") if name in self.attrs]
        return all(isinstance(term, np.integer | np.floating) for term in terms)


NO_PACKING = Packing({})


@dataclass(frozen=True, slots=True)
class Layout:
    dtype: np.dtype[Any]
    """The stored type, with its byte order."""
    chunks: tuple[int, ...] | None = None
    """None for plain bytes that are addressed by an offset and strides."""
    codecs: tuple[Codec, ...] = ()
    """In the order of encoding. Bit n of a chunk's mask says that codec n was skipped."""
    fill: bytes = b""
    """What unwritten storage reads as; empty means zeros. This need not be the CF _FillValue."""
    packing: Packing = NO_PACKING
    order: tuple[int, ...] | None = None
    """The axes of a chunk from slowest to fastest in memory; None is C order."""
    time_units: str | None = None
    """The source's CF time units, where the dataset counts time differently."""
    array: str = ""
    """The array's path in the source, for targets that refer to arrays and not to bytes."""
    axes: tuple[int | None, ...] = ()
    """With `array`: which of its axes each axis of a piece is."""

    def with_axes(self, axes: Sequence[int | None]) -> "Layout":
        """The layout seen through other axes: axis n is the old axes[n], or new and of length 1."""
        own = tuple(None if old is None else self.axes[old] for old in axes) if self.array else ()
        if self.chunks is None:
            return replace(self, axes=own)
        chunks = tuple(1 if old is None else self.chunks[old] for old in axes)
        stored = [axes.index(old) for old in self.order or range(len(self.chunks))]
        # Axes of length 1 may stand anywhere, so the order matters only among the others.
        long = [axis for axis in stored if chunks[axis] > 1]
        added = [axis for axis, old in enumerate(axes) if old is None]
        return replace(self, chunks=chunks, order=None if long == sorted(long) else (*added, *stored), axes=own)


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative and not dtype.names else dtype.newbyteorder("=")


def value_dtype(stored: np.dtype[Any]) -> np.dtype[Any]:
    """The type that users see. As in netCDF4, fixed-length strings are text and single chars are bytes."""
    if stored.kind == "S" and stored.itemsize > 1:
        return np.dtype(f"U{stored.itemsize}")
    return native(stored)


def c_strides(shape: Sequence[int], item: int = 1) -> tuple[int, ...]:
    strides = []
    for length in reversed(shape):
        strides.append(item)
        item *= length
    return tuple(reversed(strides))


def chunk_grid(shape: Sequence[int], chunks: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-length // chunk) for length, chunk in zip(shape, chunks, strict=True))
