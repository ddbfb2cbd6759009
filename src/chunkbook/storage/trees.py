"""The keys of a store that someone else wrote: in a folder, in an object store or on a web server."""

import os
from collections.abc import Iterator
from urllib.parse import quote

from chunkbook.errors import SourceError, SourceNotFound
from chunkbook.storage import locations, members
from chunkbook.storage.opening import open_handle

_BLOCK = 64 << 20


def below(root: str, key: str) -> str:
    if locations.is_url(root):
        base, mark, query = root.partition("?")
        escaped = locations.object_url("", key) if locations.is_object(root) else f"/{quote(key)}"
        return base.rstrip("/") + escaped + mark + query
    return os.path.join(root, *key.split("/"))


def above(location: str) -> str:
    if locations.is_url(location):
        base, mark, query = location.partition("?")
        return base.rpartition("/")[0] + mark + query
    return os.path.dirname(location)


def from_literal(url: str) -> str:
    """fsspec and GDAL take an object's key letter for letter, where our URLs have escapes."""
    scheme, _, rest = url.partition("://")
    name, _, key = rest.partition("/")
    bucket = locations.from_user(f"{scheme}://{name}")
    return locations.object_url(bucket, key) if locations.is_object(bucket) else url


def is_folder(location: str) -> bool:
    return os.path.isdir(location)


def is_file(location: str) -> bool:
    return os.path.isfile(location)


def is_absence(error: SourceError) -> bool:
    return isinstance(error, SourceNotFound)


def read_file(location: str) -> bytes:
    with open_handle(location) as handle:
        first = handle.read(0, _BLOCK)
        return first + handle.read(len(first), handle.stamp().size - len(first))


def read_key(root: str, key: str) -> bytes | None:
    try:
        return read_file(below(root, key))
    except SourceError as error:
        if is_absence(error):
            return None
        raise


def subfolders(folder: str) -> list[str]:
    """A web server must have an index page for this."""
    if (keys := _in_archive(folder)) is not None:
        return sorted({key.partition("/")[0] for key in keys if "/" in key})
    if locations.is_url(folder):
        from chunkbook.storage.remote.pages import children

        return sorted(locations.file_name(url[:-1]) for url in children(below(folder, "")) if url.endswith("/"))
    return sorted(entry.name for entry in _entries(folder) if entry.is_dir())


def keys_below(folder: str, depth: int) -> Iterator[str]:
    """The files down to `depth` folders at least, with '/' between names. Not for a web server."""
    if (keys := _in_archive(folder)) is not None:
        yield from keys
        return
    if locations.is_object(folder):
        from chunkbook.storage.remote.objects import descendants

        prefix = locations.object_key(folder := below(folder, ""))
        yield from (locations.object_key(url).removeprefix(prefix) for url in descendants(folder))
        return
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry.name
        elif depth:
            yield from (f"{entry.name}/{key}" for key in keys_below(entry.path, depth - 1))


def _in_archive(folder: str) -> list[str] | None:
    if not (found := members.split(below(folder, ""))):
        return None
    with open_handle(found[0]) as archive:
        return [name.removeprefix(found[1]) for name in members.names(archive) if name.startswith(found[1])]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise SourceError(folder, f"cannot be listed ({error.strerror})", "Check its permissions.") from error
