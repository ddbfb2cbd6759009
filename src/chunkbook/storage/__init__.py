"""The only code that touches a disk or a network."""

from chunkbook.errors import SourceError
from chunkbook.model.source import Source
from chunkbook.storage.handle import Handle, MemoryHandle
from chunkbook.storage.local import LocalHandle
from chunkbook.storage.locations import is_url


def open_handle(location: str) -> Handle:
    if not is_url(location):
        return LocalHandle(location)
    if not location.startswith(("http://", "https://")):
        raise SourceError(location, "only local files and HTTP(S) URLs can be read", "Use its https:// address.")
    from chunkbook.storage.http import HttpHandle

    return HttpHandle(location)


def open_source(source: Source) -> Handle:
    return MemoryHandle(source.location, source.data) if source.data else open_handle(source.location)
