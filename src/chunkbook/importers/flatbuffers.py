"""FlatBuffers, a column of tables at a time, and FlexBuffers. Icechunk's metadata is written in these."""

from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array

_KEY, _STRING, _MAP = 4, 5, 9


class Tables:
    """Tables of one kind. A field is named by its number in the schema, and read from all of them at once."""

    def __init__(self, data: bytes, places: Array | None = None) -> None:
        self._data = data
        self._places = self._read(np.zeros(1, np.int64), "<u4") if places is None else places

    def __len__(self) -> int:
        return len(self._places)

    def take(self, which: Array | list[int]) -> "Tables":
        return Tables(self._data, self._places[which])

    def _read(self, places: Array, kind: str) -> Array:
        width = np.dtype(kind).itemsize
        if places.size and not 0 <= places.min() <= places.max() <= len(self._data) - width:
            raise FormatError("damaged: its metadata points outside itself")
        unaligned = np.ndarray((max(len(self._data) - width + 1, 0),), kind, self._data, strides=(1,))
        return unaligned[places].astype(np.int64)

    def _field(self, number: int) -> Array:
        """Where each table has it, or 0."""
        vtables, slot = self._places - self._read(self._places, "<i4"), 4 + 2 * number
        listed = self._read(vtables, "<u2") > slot
        offsets = self._read(vtables + slot * listed, "<u2") * listed
        return np.where(offsets, self._places + offsets, 0)

    def has(self, number: int) -> Array:
        return self._field(number) > 0

    def numbers(self, number: int, kind: str) -> Array:
        places = self._field(number)
        return self._read(places, kind) * (places > 0)

    def structs(self, number: int, size: int) -> list[bytes]:
        return [self._data[at : at + size] if at else b"" for at in self._field(number).tolist()]

    def _vectors(self, number: int, width: int) -> tuple[Array, Array]:
        """The start and length of each; an absent one is empty."""
        places = self._field(number)
        heads = (places + self._read(places, "<u4")) * (places > 0)
        lengths = self._read(heads, "<u4") * (places > 0)
        # Vectors may be shared, but not so as to stand for far more bytes than there are.
        if (heads + 4 + lengths * width > len(self._data)).any() or lengths.sum() > 64 * len(self._data):
            raise FormatError("damaged: its metadata points outside itself")
        return heads + 4, lengths

    def blobs(self, number: int) -> list[bytes]:
        starts, lengths = self._vectors(number, 1)
        return [self._data[start:end] for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]

    def rows(self, number: int, length: int) -> Array:
        """Vectors of `length` 32-bit numbers."""
        starts, lengths = self._vectors(number, 4)
        if (lengths < length).any():
            raise FormatError("damaged: a chunk has too few coordinates")
        return self._read(starts[:, None] + 4 * np.arange(length), "<u4")

    def ranges(self, number: int, length: int) -> Array:
        """Vectors of `length` pairs of 32-bit numbers."""
        starts, _ = self._vectors(number, 8)
        return self._read(starts[:, None] + 4 * np.arange(2 * length), "<u4").reshape(len(self), length, 2)

    def child(self, number: int) -> "Tables":
        places = self._field(number)
        return Tables(self._data, places + self._read(places, "<u4"))

    def children(self, number: int) -> "Tables":
        """The vector of tables of a single table."""
        (start,), (length,) = self._vectors(number, 4)
        places = start + 4 * np.arange(length)
        return Tables(self._data, places + self._read(places, "<u4"))


def flexible(data: bytes, depth: int) -> Any:
    """The maps and strings of a FlexBuffer, down to a depth. All else is None."""
    budget = len(data)

    def number(at: int, width: int) -> int:
        return int.from_bytes(data[at : at + width], "little")

    def value(at: int, width: int, packed: int, depth: int) -> Any:
        nonlocal budget
        if (budget := budget - 1) < 0:
            raise FormatError("damaged: its configuration refers to itself")
        kind, inner, start = packed >> 2, 1 << (packed & 3), at - number(at, width)
        if kind in (_KEY, _STRING):
            return data[start : data.index(0, start)].decode()
        if kind != _MAP or not depth:
            return None
        count, key_width = number(start - inner, inner), number(start - 2 * inner, inner)
        keys = start - 3 * inner - number(start - 3 * inner, inner)
        names = [value(keys + n * key_width, min(key_width, 8), _KEY << 2, 0) for n in range(count)]
        types = data[start + count * inner :][:count]
        return {name: value(start + n * inner, inner, types[n], depth - 1) for n, name in enumerate(names)}

    return value(len(data) - 2 - data[-1], data[-1], data[-2], depth)
