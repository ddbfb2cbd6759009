"""FlatBuffers, read a column at a time. A manifest has a table for each chunk, which is too many to loop over.

A table starts with the distance back to its *vtable*. That lists where in the table each field is, or 0 for a field
that is absent. A field that is a vector, a string or another table holds the distance on to it.
"""

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array

_ABSENT = 0
"""The address of a field that a table does not have."""
_OFFSET_BYTES = 4
"""The size of a distance, and of the length that stands before a vector."""
_VTABLE_HEADER_BYTES = 4
_VTABLE_ENTRY_BYTES = 2
_MAX_SHARING = 64
"""Tables may share a vector, but not so often that a small file stands for far more bytes than it has."""


def root_table(data: bytes) -> "FlatTables":
    """Return the one table that a FlatBuffer starts with."""
    start = np.zeros(1, np.int64)
    return FlatTables(data, _integers_at(data, start, "<u4"))


class FlatTables:
    """Tables of one type, at these addresses in `data`.

    A field is named by its number in the schema, and each method returns its value in all the tables.
    """

    def __init__(self, data: bytes, addresses: Array) -> None:
        self._data = data
        self._addresses = addresses

    def __len__(self) -> int:
        return len(self._addresses)

    def take(self, which: Array | list[int]) -> "FlatTables":
        """Return some of the tables, picked by positions or by a mask."""
        return FlatTables(self._data, self._addresses[which])

    def has(self, field: int) -> Array:
        """Return whether each table has the field."""
        return self._field_addresses(field) != _ABSENT

    def integers(self, field: int, dtype: str) -> Array:
        """Return a field that is an integer. An absent one is 0."""
        addresses = self._field_addresses(field)
        return np.where(addresses == _ABSENT, 0, _integers_at(self._data, addresses, dtype))

    def structs(self, field: int, size: int) -> list[bytes]:
        """Return the bytes of a field that is a struct of this size. An absent one is empty."""
        addresses = self._field_addresses(field).tolist()
        return [b"" if address == _ABSENT else self._data[address : address + size] for address in addresses]

    def byte_strings(self, field: int) -> list[bytes]:
        """Return a field that is a string or a vector of bytes. An absent one is empty."""
        starts, lengths = self._vectors(field, item_bytes=1)
        ends = starts + lengths
        return [self._data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def uint32_vectors(self, field: int, length: int, numbers_per_item: int = 1) -> Array:
        """Return a row for each table: the first `length` items of a vector of 32-bit numbers, or of such structs."""
        starts, lengths = self._vectors(field, item_bytes=4 * numbers_per_item)
        if (lengths < length).any():
            raise FormatError("damaged: a chunk has too few coordinates")
        addresses = starts[:, np.newaxis] + 4 * np.arange(length * numbers_per_item)
        return _integers_at(self._data, addresses, "<u4")

    def table(self, field: int) -> "FlatTables":
        """Return a field that is a table."""
        return FlatTables(self._data, self._follow(self._field_addresses(field)))

    def table_vector(self, field: int) -> "FlatTables":
        """Return the tables in a field that is a vector of them. This object must be of just one table."""
        (start,), (length,) = self._vectors(field, item_bytes=_OFFSET_BYTES)
        return FlatTables(self._data, self._follow(start + _OFFSET_BYTES * np.arange(length)))

    def _follow(self, addresses: Array) -> Array:
        """Return where the distances at these addresses lead."""
        return addresses + _integers_at(self._data, addresses, "<u4")

    def _field_addresses(self, field: int) -> Array:
        vtables = self._addresses - _integers_at(self._data, self._addresses, "<i4")
        entry = _VTABLE_HEADER_BYTES + _VTABLE_ENTRY_BYTES * field
        # A vtable starts with its own size, and ends after the last field that its table has.
        has_entry = _integers_at(self._data, vtables, "<u2") > entry
        offsets = _integers_at(self._data, np.where(has_entry, vtables + entry, vtables), "<u2")
        return np.where(has_entry & (offsets > 0), self._addresses + offsets, _ABSENT)

    def _vectors(self, field: int, item_bytes: int) -> tuple[Array, Array]:
        """Return the address of each vector's first item, and its length. An absent vector is empty."""
        addresses = self._field_addresses(field)
        is_absent = addresses == _ABSENT
        heads = np.where(is_absent, 0, self._follow(addresses))
        lengths = np.where(is_absent, 0, _integers_at(self._data, heads, "<u4"))
        starts = heads + _OFFSET_BYTES
        size = len(self._data)
        if (starts + lengths * item_bytes > size).any() or lengths.sum() > _MAX_SHARING * size:
            raise _points_outside()
        return starts, lengths


def _integers_at(data: bytes, addresses: Array, dtype: str) -> Array:
    """Return the integer that starts at each address, as int64."""
    last_address = len(data) - np.dtype(dtype).itemsize
    if addresses.size and (addresses.min() < 0 or addresses.max() > last_address):
        raise _points_outside()
    # With a stride of one byte, item n of this view is the integer that starts at byte n.
    at_every_byte = np.ndarray((max(last_address + 1, 0),), dtype, buffer=data, strides=(1,))
    return at_every_byte[addresses].astype(np.int64)


def _points_outside() -> FormatError:
    return FormatError("damaged: its metadata points outside itself")
