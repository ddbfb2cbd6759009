"""The global heap, which holds variable-length data."""

import struct
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import File, expect
from chunkbook.model.attrs import Array, until_nul

_SHORT = 256


def read_sequences(file: File, pointers: bytes, item_size: int) -> list[bytes]:
    """Follow variable-length pointers: a count, a collection's address and an index in it."""
    collections: dict[int, dict[int, bytes]] = {}
    sequences = []
    for count, where, index in struct.iter_unpack(f"<I{file.sizes.address}sI", pointers):
        address = int.from_bytes(where, "little")
        if count == 0 or address == 0:
            sequences.append(b"")
            continue
        if address not in collections:
            collections[address] = file.remembered(_read_collection, address)
        data = collections[address].get(index, b"")
        if len(data) < count * item_size:
            raise FormatError("damaged: variable-length data is missing from its HDF5 heap")
        if count > _SHORT:
            file.source.spend(count * item_size)
        sequences.append(data[: count * item_size])
    return sequences


def read_strings(file: File, stored: Array, dtype: np.dtype[Any]) -> Array:
    """Replace each pointer, in compound fields too, with its text."""
    result = np.zeros(stored.shape, dtype.base)
    if not dtype.hasobject:
        result[...] = stored
    elif dtype.base.names:
        for name in dtype.base.names:
            result[name] = read_strings(file, stored[name], dtype.base[name])
    else:
        strings = read_sequences(file, stored.tobytes(), 1)
        result.reshape(-1)[:] = [until_nul(data) for data in strings]
    return result


def _read_collection(file: File, address: int) -> dict[int, bytes]:
    size = file.fields(expect(file.read(address, 16), b"GCOL"), 8).length()
    data, objects, at = file.read(address, size), {}, 16
    # Index 0 is the free space at the end.
    while at + 16 <= size and (index := data[at] | data[at + 1] << 8):
        length = int.from_bytes(data[at + 8 : at + 8 + file.sizes.length], "little")
        objects[index] = data[at + 16 : at + 16 + length]
        at += 16 + length + -length % 8
    return objects
