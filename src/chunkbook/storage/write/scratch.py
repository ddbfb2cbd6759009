"""Temporary files of plain arrays, written and read through a small buffer."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator

import numpy as np

from chunkbook.model.attrs import Array

_BUFFER_BYTES = 2 << 20


def has(folder: str, name: str) -> bool:
    """Return whether a file has been written whole."""
    return os.path.exists(os.path.join(folder, name))


def write(folder: str, name: str, arrays: Iterable[Array]) -> None:
    """Write the bytes of the arrays one after another, each in C order. The file appears whole or not at all."""
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, name)
    temporary = f"{path}.{secrets.token_hex(4)}.tmp"  # Dask may run one task twice at the same time
    with open(temporary, "wb") as file:
        for array in arrays:
            for part in _small_parts(array):
                file.write(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    os.replace(temporary, path)


def read_into(folder: str, name: str, offset: int, target: Array) -> None:
    """Fill an array, which need not be contiguous, from the bytes of a file that start at `offset`."""
    with open(os.path.join(folder, name), "rb") as file:
        file.seek(offset)
        for part in _small_parts(target):
            data = file.read(part.nbytes)
            if len(data) < part.nbytes:
                raise OSError(errno.EIO, f"the temporary file {file.name} is cut short; delete it")
            part[...] = np.frombuffer(data, part.dtype).reshape(part.shape)


def remove(folder: str) -> None:
    """Remove a folder of temporary files, if it is there."""
    shutil.rmtree(folder, ignore_errors=True)


def _small_parts(array: Array) -> Iterator[Array]:
    """Yield views that cover the array in C order, each small enough for the buffer."""
    if array.nbytes <= _BUFFER_BYTES or array.size == 1:
        yield array
    elif len(array) == 1:
        yield from _small_parts(array[0])
    else:
        rows = max(_BUFFER_BYTES * len(array) // array.nbytes, 1)
        for first in range(0, len(array), rows):
            yield from _small_parts(array[first : first + rows])
