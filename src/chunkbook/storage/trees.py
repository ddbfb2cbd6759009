"""Reading a tree of files that someone else wrote, such as a Zarr store.

The tree may be in a folder, an archive or a bucket, or on a web server. A *key* is a file's path from the tree's
root, with '/' between the names.
"""

import os
from collections.abc import Iterator
from urllib.parse import quote

from chunkbook.errors import SourceError, SourceNotFound, SourceUnavailable
from chunkbook.storage import locations, members
from chunkbook.storage.opening import open_handle

_FIRST_READ = 64 << 20
"""A remote file's size comes with its first bytes, so most files take one request."""


def below(root: str, key: str) -> str:
    """Return the location of a key in the tree at `root`. A URL keeps its query, which may be a signature."""
    if not locations.is_url(root):
        return os.path.join(root, *key.split("/"))
    folder, question_mark, query = root.partition("?")
    folder = folder.rstrip("/")
    url = locations.object_url(folder, key) if locations.is_object(root) else f"{folder}/{quote(key)}"
    return url + question_mark + query


def above(location: str) -> str:
    """Return the folder that holds a file. A URL keeps its query."""
    if not locations.is_url(location):
        return os.path.dirname(location)
    url, question_mark, query = location.partition("?")
    return url.rpartition("/")[0] + question_mark + query


def from_literal(url: str) -> str:
    """Return our form of a URL that fsspec or GDAL wrote. They take a bucket's key letter for letter."""
    scheme, _, rest = url.partition("://")
    bucket_name, _, key = rest.partition("/")
    bucket = locations.from_user(f"{scheme}://{bucket_name}")
    return locations.object_url(bucket, key) if locations.is_object(bucket) else url


def is_folder(location: str) -> bool:
    """Return whether this is a folder on disk."""
    return os.path.isdir(location)


def is_file(location: str) -> bool:
    """Return whether this is a file on disk."""
    return os.path.isfile(location)


def is_absence(error: SourceError) -> bool:
    """Return whether an error says that its file is not there."""
    return isinstance(error, SourceNotFound)


def read_file(location: str) -> bytes:
    """Return all the bytes of a file."""
    with open_handle(location) as handle:
        start = handle.read(0, _FIRST_READ)
        rest = handle.read(len(start), handle.stamp().size - len(start))
        return start + rest


def read_key(root: str, key: str) -> bytes | None:
    """Return the bytes of a key, or None if the tree has no such key. A key that is out of reach raises."""
    try:
        return read_file(below(root, key))
    except SourceNotFound:
        return None


def subfolders(folder: str) -> list[str]:
    """Return the names of the folders directly inside one, sorted. A web server must have an index page for it."""
    keys = _keys_in_archive(folder)
    if keys is not None:
        return sorted({key.partition("/")[0] for key in keys if "/" in key})
    if locations.is_url(folder):
        from chunkbook.storage.remote.pages import children

        urls = [url for url in children(below(folder, "")) if url.endswith("/")]
        names = [locations.file_name(url.removesuffix("/")) for url in urls]
        return sorted(filter(None, names))  # a key with '//' makes a folder without a name
    return sorted(entry.name for entry in _entries_on_disk(folder) if entry.is_dir())


def keys_below(folder: str, depth: int) -> Iterator[str]:
    """Yield the keys of the files below a folder. It cannot be on a web server.

    On disk, files that are more than `depth` folders down are left out, since a linked folder can contain itself.
    """
    keys = _keys_in_archive(folder)
    if keys is not None:
        yield from keys
    elif locations.is_object(folder):
        yield from _keys_in_bucket(folder)
    else:
        for entry in _entries_on_disk(folder):
            if not entry.is_dir():
                yield entry.name
            elif depth > 0:
                for key in keys_below(entry.path, depth - 1):
                    yield f"{entry.name}/{key}"


def _keys_in_bucket(folder: str) -> list[str]:
    from chunkbook.storage.remote.objects import descendants

    folder = below(folder, "")
    prefix = locations.object_key(folder).lstrip("/")
    return [locations.object_key(url).removeprefix(prefix) for url in descendants(folder)]


def _keys_in_archive(folder: str) -> list[str] | None:
    """Return None if the folder is not inside an archive."""
    in_archive = members.split(below(folder, ""))
    if not in_archive:
        return None
    archive_location, prefix = in_archive
    with open_handle(archive_location) as archive:
        return [name.removeprefix(prefix) for name in members.names(archive) if name.startswith(prefix)]


def _entries_on_disk(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise SourceUnavailable(folder, f"cannot be listed ({error.strerror})", "Check its permissions.") from error
