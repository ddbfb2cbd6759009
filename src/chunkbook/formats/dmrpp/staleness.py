"""Checking a sidecar against a data file on disk. Nothing in a sidecar itself shows that the file was rewritten."""

from dataclasses import replace
from math import prod

import numpy as np

from chunkbook.errors import FormatError, SourceNotFound, UnsupportedError
from chunkbook.formats import hdf5
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.index import FileIndex, Strided
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_handle

_PRINTED_PRECISION = 1e-5
"""A sidecar may print as few as six digits of a float."""


def checked_against_data_file(stated: FileIndex) -> FileIndex:
    """Return the sidecar's index, or the data file's own if that is an HDF5 file which disagrees with it.

    A data file that does not exist yet is no fault. One that is damaged or cut short raises FormatError.
    """
    name = locations.file_name(stated.data_file)
    try:
        with open_handle(stated.data_file) as handle:
            source = ByteSource(handle, {})
            actual = hdf5.parse(source) if hdf5.recognise(source) else None
    except (SourceNotFound, UnsupportedError):
        return stated
    except FormatError as error:
        raise FormatError(f"its data file {name} cannot be read: {error}") from error

    if actual is not None:
        for path in stated.headers:
            is_stored_in_both = path in actual.headers and path not in stated.values and path not in actual.values
            if is_stored_in_both and not _agree(stated, actual, path):
                note = f"the sidecar is wrong about {paths.shown(path)!r}, so {name} was indexed itself"
                return replace(actual, data_file=stated.data_file, unsupported={**actual.unsupported, "/@dmrpp": note})

    end = max((_end_of_data(stated, path) for path in stated.headers), default=0)
    if end > source.size:
        raise FormatError(f"truncated: it lists data up to byte {end:,}, but its data file {name} has {source.size:,}")
    return stated


def _agree(stated: FileIndex, actual: FileIndex, path: str) -> bool:
    """Return whether two indexes say the same of where a variable lies and what its numbers mean."""
    stated_header = stated.headers[path]
    actual_header = actual.headers[path]
    if stated_header.layout.dtype.kind in "iuf":
        if stated_header.layout.dtype != actual_header.layout.dtype:
            return False
        if stated_header.shape not in (actual_header.shape, actual_header.stored_shape):
            return False
        if not _same_scale_and_units(stated_header.attrs, actual_header.attrs):
            return False
    return _offsets_and_masks(stated, path) == _offsets_and_masks(actual, path)


def _same_scale_and_units(stated: Attrs, actual: Attrs) -> bool:
    """A file that is written anew often has its data at the same addresses, but another scale or epoch."""
    for name, default in (("scale_factor", np.float64(1)), ("add_offset", np.float64(0))):
        first = stated.get(name, default)
        second = actual.get(name, default)
        are_comparable = is_number(first) and is_number(second) and first.shape == second.shape
        if are_comparable and not np.allclose(first, second, rtol=_PRINTED_PRECISION, atol=0):
            return False
    units = text(actual, "units").strip()
    return text(stated, "units").strip() == units or not units.isascii()  # writers escape other characters


def _offsets_and_masks(index: FileIndex, path: str) -> list[list[int]]:
    """Return the offset and filter mask of each written chunk. Plain bytes count as one chunk."""
    storage = index.storage[path]
    if storage is None or 0 in index.headers[path].shape:
        return []
    if isinstance(storage, Strided):
        return [[storage.offset, 0]]
    return [[offset, mask] for offset, length, mask in storage.tolist() if length]


def _end_of_data(index: FileIndex, path: str) -> int:
    """Return the address after a variable's last byte in the data file, or 0 if it has none."""
    storage = index.storage[path]
    if storage is None:
        return 0
    if isinstance(storage, Strided):
        header = index.headers[path]
        return storage.offset + prod(header.shape) * header.layout.dtype.itemsize
    return int((storage[:, 0] + storage[:, 1]).max(initial=0))
