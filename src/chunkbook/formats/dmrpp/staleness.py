"""Checking a sidecar against a data file on disk. Nothing in a sidecar itself shows that the file was rewritten."""

from dataclasses import replace

from chunkbook import formats
from chunkbook.errors import FormatError, SourceError
from chunkbook.formats import hdf5
from chunkbook.model import paths
from chunkbook.model.index import FileIndex, Strided
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_handle


def checked_against_data_file(stated: FileIndex) -> FileIndex:
    """Return the sidecar's index, or the data file's own if that is an HDF5 file which disagrees with it."""
    try:
        with open_handle(stated.data_file) as handle:
            source = ByteSource(handle, {})
            if not hdf5.recognise(source):
                return stated
            _, actual = formats.parse(source)
    except (SourceError, FormatError):
        return stated

    for path in stated.headers:
        is_stored_in_both = path in actual.headers and path not in stated.values and path not in actual.values
        if is_stored_in_both and not _agree(stated, actual, path):
            name = locations.file_name(stated.data_file)
            note = f"the sidecar is wrong about {paths.shown(path)!r}, so {name} was indexed itself"
            return replace(actual, data_file=stated.data_file, unsupported={**actual.unsupported, "/@dmrpp": note})
    return stated


def _agree(stated: FileIndex, actual: FileIndex, path: str) -> bool:
    """Return whether two indexes say the same of one variable."""
    dtype = stated.headers[path].layout.dtype
    if dtype.kind in "iuf" and dtype != actual.headers[path].layout.dtype:
        return False
    return _offsets_and_masks(stated, path) == _offsets_and_masks(actual, path)


def _offsets_and_masks(index: FileIndex, path: str) -> list[list[int]]:
    """Return the offset and filter mask of each written chunk. Plain bytes count as one chunk."""
    storage = index.storage[path]
    if storage is None or 0 in index.headers[path].shape:
        return []
    if isinstance(storage, Strided):
        return [[storage.offset, 0]]
    return [[offset, mask] for offset, length, mask in storage.tolist() if length]
