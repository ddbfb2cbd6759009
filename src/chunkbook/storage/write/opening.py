"""Choosing the class of an output store by where it lies."""

from chunkbook.storage import locations
from chunkbook.storage.write.folder_store import FolderStore
from chunkbook.storage.write.store import OutputStore, StoreKind


def open_store(location: str, kind: StoreKind) -> OutputStore:
    """Return the store to write at an absolute path or a URL. Nothing is read or written yet."""
    if not locations.is_url(location):
        return FolderStore(location, kind)
    from chunkbook.storage.write.bucket_store import BucketStore  # too slow to import for local work

    return BucketStore(location, kind)
