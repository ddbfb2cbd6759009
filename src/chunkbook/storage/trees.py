"""The keys of a store that someone else wrote: a folder, or a URL that cannot be listed."""

import os
from collections.abc import Iterator
from urllib.parse import quote

from chunkbook.errors import SourceError
from chunkbook.storage import locations, open_handle

_BLOCK = 64 << 20


def below(root: str, key: str) -> str:
    if locations.is_url(root):
        base, mark, query = root.partition("?")
        return f"{base.rstrip('/')}/{quote(key) if root.startswith('http') else key}{mark}{query}"
    return os.path.join(root, *key.split("/"))


def above(location: str) -> str:
    if locations.is_url(location):
        base, mark, query = location.partition("?")
        return base.rpartition("/")[0] + mark + query
    return os.path.dirname(location)


def is_folder(location: str) -> bool:
    return os.path.isdir(location)


def is_file(location: str) -> bool:
    return os.path.isfile(location)


def is_absence(error: SourceError) -> bool:
    return error.cause.startswith("no such file")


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
    return sorted(entry.name for entry in _entries(folder) if entry.is_dir())


def keys_below(folder: str, depth: int) -> Iterator[str]:
    """The files at most `depth` folders down, with '/' between names."""
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry.name
        elif depth:
            yield from (f"{entry.name}/{key}" for key in keys_below(entry.path, depth - 1))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise SourceError(folder, f"cannot be listed ({error.strerror})", "Check its permissions.") from error
