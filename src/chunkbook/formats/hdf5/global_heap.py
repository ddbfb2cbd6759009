"""The global heap, which holds variable-length data. A dataset or attribute stores only pointers into it."""

import struct
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import Hdf5File, check_signature, padded
from chunkbook.model.attrs import Array, until_nul

_HEADER_SIZE = 16
"""Of a collection, and also of each object in it."""
_FREE_SPACE_INDEX = 0
_UNCOUNTED_ITEMS = 256
"""A sequence up to this long is not counted against the memory that indexing may take, which saves time."""


def read_sequences(file: Hdf5File, pointers: bytes, item_size: int) -> list[bytes]:
    """Return the bytes that each of these variable-length pointers stands for.

    A pointer is a count of items, the address of a collection in the heap, and an object's index in that collection.
    """
    collections: dict[int, dict[int, bytes]] = {}
    sequences = []
    for count, address_bytes, index in struct.iter_unpack(f"<I{file.sizes.address}sI", pointers):
        address = int.from_bytes(address_bytes, "little")
        if count == 0 or address == 0:
            sequences.append(b"")
            continue
        if address not in collections:
            collections[address] = file.remembered(_read_collection, address)
        data = collections[address].get(index, b"")
        size = count * item_size
        if len(data) < size:
            raise FormatError("damaged: variable-length data is missing from its HDF5 heap")
        if count > _UNCOUNTED_ITEMS:
            file.source.spend(size)
        sequences.append(data[:size])
    return sequences


def read_strings(file: Hdf5File, stored: Array, dtype: np.dtype[Any]) -> Array:
    """Return the stored values as an array of `dtype`, with text for each pointer, also in the fields of compounds."""
    result = np.zeros(stored.shape, dtype.base)
    if not dtype.hasobject:
        result[...] = stored
    elif dtype.base.names:
        for name in dtype.base.names:
            result[name] = read_strings(file, stored[name], dtype.base[name])
    else:
        strings = read_sequences(file, stored.tobytes(), item_size=1)
        result.reshape(-1)[:] = [until_nul(data) for data in strings]
    return result


def _read_collection(file: Hdf5File, address: int) -> dict[int, bytes]:
    """Return a collection's objects by their index."""
    header = file.read(address, _HEADER_SIZE)
    check_signature(header, b"GCOL")
    collection_size = file.fields(header, position=8).length()
    data = file.read(address, collection_size)
    objects = {}
    start = _HEADER_SIZE
    while start + _HEADER_SIZE <= collection_size:
        # An object starts with its index in 2 bytes, 6 bytes that are not needed, and its size.
        index = data[start] + 256 * data[start + 1]
        if index == _FREE_SPACE_INDEX:
            break
        size = int.from_bytes(data[start + 8 : start + 8 + file.sizes.length], "little")
        start += _HEADER_SIZE
        objects[index] = data[start : start + size]
        start += padded(size, 8)
    return objects
