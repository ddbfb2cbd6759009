"""Listing, reading, writing and deleting objects in a bucket, by their URLs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from chunkbook.errors import SourceNotFound, SourceUnavailable
from chunkbook.storage import locations
from chunkbook.storage.remote.clients import bucket_for
from chunkbook.storage.remote.interface import ObjectVersion, key_of
from chunkbook.storage.remote.network import ask

T = TypeVar("T")


def children(folder: str, name_start: str = "") -> list[str]:
    """Return the URLs directly inside a folder whose names begin with `name_start`. Those of folders end in '/'."""
    return _list(folder, name_start, is_recursive=False)


def descendants(folder: str) -> list[str]:
    """Return the URLs of all objects below a folder, at any depth."""
    return _list(folder, "", is_recursive=True)


def _list(folder: str, name_start: str, is_recursive: bool) -> list[str]:
    bucket = bucket_for(folder)
    prefix = key_of(folder)
    if prefix and not prefix.endswith("/"):
        prefix += "/"

    sizes: dict[str, int] = {}
    folders: list[str] = []
    pages_asked_for = set()
    token = ""
    while token not in pages_asked_for:
        pages_asked_for.add(token)
        page = ask(bucket, folder, partial(bucket.list_page, prefix + name_start, is_recursive, token))
        sizes.update(page.sizes)
        folders += page.folders
        token = page.next_page
    if token:
        raise SourceUnavailable(folder, "the pages of its listing go in a circle", "Name the files one by one.")

    keys = [*dict.fromkeys(folders), *_without_folder_objects(sizes)]
    # No URL stands for a key that begins with a slash: see `key_of`.
    return [locations.object_url(bucket.place, key) for key in keys if key and not key.startswith("/")]


def _without_folder_objects(sizes: dict[str, int]) -> list[str]:
    """Return the keys, without those of the empty objects that consoles make to stand for folders."""
    parents = {key.rpartition("/")[0] for key in sizes}
    keys = []
    for key, size in sizes.items():
        stands_for_folder = key.endswith("/") or (size == 0 and key in parents)
        if not stands_for_folder:
            keys.append(key)
    return keys


def version(url: str) -> ObjectVersion | None:
    """Return what `put` takes to replace just this version of an object, or None if there is no object."""
    return _unless_absent(url, bucket_for(url).version)


def get(url: str) -> bytes | None:
    """Return the bytes of an object, or None if there is no object."""
    return _unless_absent(url, bucket_for(url).read_whole)


def _unless_absent(url: str, fetch: Callable[[str], T]) -> T | None:
    try:
        return ask(bucket_for(url), url, partial(fetch, url))
    except SourceNotFound:
        return None


def put(url: str, data: bytes, mode: str | ObjectVersion = "overwrite") -> bool:
    """Write an object, and return whether it was written.

    `mode` is 'overwrite', or 'create' to write only if there is no such object, or what `version` returned to write
    only if the object is still that version.
    """
    from chunkbook.storage.remote import obstores

    bucket = bucket_for(url)
    if ask(bucket, url, partial(obstores.put, bucket, url, data, mode)):
        return True
    # A second try may have met the object that a first try left, whose answer was lost.
    return get(url) == data


def delete(urls: Sequence[str]) -> None:
    """Delete objects, which must all be in one bucket."""
    if not urls:
        return
    from chunkbook.storage.remote import obstores

    bucket = bucket_for(urls[0])
    ask(bucket, urls[0], partial(obstores.delete, bucket, urls))
