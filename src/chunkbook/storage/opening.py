"""Opening a file by its location: on disk, on a web server, in a bucket or in an archive."""

from chunkbook.errors import SourceError
from chunkbook.model.source import Source
from chunkbook.storage.handle import Handle, MemoryHandle
from chunkbook.storage.local import LocalHandle
from chunkbook.storage.locations import is_object, is_url, is_web


def open_handle(location: str) -> Handle:
    """Return a handle of the file at a path or URL. The modules for archives and networks are imported on first use."""
    if "!" in location:
        from chunkbook.storage import members

        if in_archive := members.split(location):
            archive, name = in_archive
            return members.MemberHandle(location, open_handle(archive), name)
    if not is_url(location):
        return LocalHandle(location)
    if not (is_web(location) or is_object(location)):
        raise SourceError(location, "only local files and http(s), s3, gs and az URLs can be read", "Use such a URL.")
    from chunkbook.storage.remote.files import RemoteHandle

    return RemoteHandle(location)


def open_source(source: Source) -> Handle:
    """Return a handle of a recipe's source, whose bytes may be in the recipe itself."""
    return MemoryHandle(source.location, source.data) if source.data else open_handle(source.location)
