"""Temporary files of plain arrays, written and read through a small buffer."""

import os
import shutil
from collections.abc import Iterable, Iterator

import numpy as np

from chunkbook.model.attrs import Array

_SLAB_BYTES = 2 << 20


def has(folder: str, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name))


def write(folder: str, name: str, arrays: Iterable[Array]) -> None:
    """The arrays one after another. The file appears whole or not at all."""
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, name)
    with open(f"{path}.tmp", "wb") as file:
        for array in arrays:
            for slab in _slabs(array):
                file.write(np.ascontiguousarray(slab).reshape(-1).view(np.uint8).data)
    os.replace(f"{path}.tmp", path)


def read_into(folder: str, name: str, offset: int, target: Array) -> None:
    with open(os.path.join(folder, name), "rb") as file:
        file.seek(offset)
        for slab in _slabs(target):
            data = file.read(slab.nbytes)
            if len(data) < slab.nbytes:
                raise OSError(0, f"the temporary file {file.name} is cut short; delete it")
            slab[...] = np.frombuffer(data, slab.dtype).reshape(slab.shape)


def remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _slabs(array: Array) -> Iterator[Array]:
    if array.nbytes <= _SLAB_BYTES or array.size == 1:
        yield array
    elif len(array) == 1:
        yield from _slabs(array[0])
    else:
        rows = max(_SLAB_BYTES * len(array) // array.nbytes, 1)
        for at in range(0, len(array), rows):
            yield from _slabs(array[at : at + rows])
