"""Nothing in a sidecar shows that its data file has been rewritten. A file on disk can be asked."""

from dataclasses import replace

from chunkbook import formats
from chunkbook.errors import FormatError, SourceError
from chunkbook.formats import hdf5
from chunkbook.model.index import FileIndex, Strided
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_handle


def checked(index: FileIndex) -> FileIndex:
    """The sidecar's index, or the HDF5 file's own where the two disagree."""
    try:
        with open_handle(index.data_file) as handle:
            source = ByteSource(handle, {})
            if not hdf5.recognise(source):
                return index
            _, own = formats.parse(source)
    except (SourceError, FormatError):
        return index
    shared = (path for path in index.headers if path in own.headers and path not in index.values | own.values)
    if (odd := next((path for path in shared if not _agree(index, own, path)), None)) is None:
        return index
    why = f"the sidecar is wrong about {odd[1:]!r}, so {locations.file_name(index.data_file)} was indexed itself"
    return replace(own, data_file=index.data_file, unsupported={**own.unsupported, "/@dmrpp": why})


def _agree(stated: FileIndex, own: FileIndex, path: str) -> bool:
    dtype, other = (index.headers[path].layout.dtype for index in (stated, own))
    same_type = dtype == other or dtype.kind not in "iuf"
    return same_type and _addresses(stated, path) == _addresses(own, path)


def _addresses(index: FileIndex, path: str) -> list[int]:
    """Offsets and filter masks. A single plain chunk equals plain bytes."""
    storage = index.storage[path]
    if storage is None or 0 in index.headers[path].shape:
        return []
    return [storage.offset, 0] if isinstance(storage, Strided) else storage[storage[:, 1] > 0, ::2].ravel().tolist()
