"""Listing, writing and deleting in an object store."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from obstore.exceptions import AlreadyExistsError, PreconditionError

from chunkbook.storage import locations
from chunkbook.storage.remote.clients import client_for
from chunkbook.storage.remote.files import ask

T = TypeVar("T")

_ONE_REQUEST = 1 << 30


def _ask(url: str, send: Callable[[Any, str], Awaitable[T]], writing: bool = False) -> T:
    client = client_for(url)
    return ask(client, url, lambda: send(*client.locate(url, writing)))


def children(folder: str) -> list[str]:
    """The URLs directly below a prefix. Those of folders end in a slash."""
    found = _ask(folder, lambda store, key: store.list_with_delimiter_async(key.rstrip("/") or None))
    keys = [f"{prefix.rstrip('/')}/" for prefix in found["common_prefixes"]] + _keys(found["objects"], folder)
    return list(map(partial(locations.object_url, locations.place(folder)), keys))


def descendants(folder: str) -> list[str]:
    """The URLs of all objects below a prefix, at any depth."""
    found = _ask(folder, lambda store, key: store.list(key.rstrip("/") or None).collect_async())
    return list(map(partial(locations.object_url, locations.place(folder)), _keys(found, folder)))


def _keys(objects: Sequence[Any], folder: str) -> list[str]:
    """Without the empty objects that consoles make to stand for folders."""
    folders = {item["path"].rpartition("/")[0] for item in objects} | {locations.object_key(folder).rstrip("/")}
    return [item["path"] for item in objects if item["size"] or item["path"] not in folders]


def version(url: str) -> dict[str, Any] | None:
    """What `put` takes to replace just this object, or None if there is none."""

    async def head(store: Any, key: str) -> dict[str, Any] | None:
        try:
            meta = await store.head_async(key)
        except FileNotFoundError:
            return None
        return {name: meta[name] for name in ("e_tag", "version") if meta[name]}

    return _ask(url, head)


def get(url: str) -> bytes | None:
    async def whole(store: Any, key: str) -> bytes | None:
        try:
            return bytes(await (await store.get_async(key)).bytes_async())
        except FileNotFoundError:
            return None

    return _ask(url, whole)


def put(url: str, data: bytes, mode: str | dict[str, Any] = "overwrite") -> bool:
    """`mode` may also be 'create', or a version. Returns whether that condition held."""

    async def send(store: Any, key: str) -> bool:
        try:
            await store.put_async(key, data, mode=mode, use_multipart=mode == "overwrite" and len(data) > _ONE_REQUEST)
        except (AlreadyExistsError, PreconditionError):
            return False
        return True

    # A retry may meet the object that a first try left, although its answer was lost.
    return _ask(url, send, writing=True) or get(url) == data


def delete(urls: Sequence[str]) -> None:
    """They are all in one bucket."""
    if keys := list(map(locations.object_key, urls)):
        _ask(urls[0], lambda store, _: store.delete_async(keys), writing=True)
