"""Files on a web server, through obstore."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from obstore import exceptions
from obstore.store import HTTPStore

from chunkbook.errors import SourceError
from chunkbook.model.source import Stamp
from chunkbook.storage.handle import REMOTE_GAP, Handle, Range

_PARALLEL_RANGES = 8
_FAILURES = (exceptions.BaseError, OSError, ValueError)


@lru_cache(64)
def _store(url: str) -> HTTPStore:
    return HTTPStore.from_url(
        url, client_options={"allow_http": True, "timeout": timedelta(minutes=5)}, retry_config={"max_retries": 4}
    )


def _get(url: str, span: tuple[int, int] | None = None) -> tuple[bytes, Stamp]:
    parts = urlsplit(url)
    key = unquote(parts.path[1:])
    # A store is slow to make, so a host shares one, unless the URL would not survive as a key.
    if parts.query or "%2f" in parts.path.lower() or "" in key.split("/"):
        store, key = _store(url), ""
    else:
        store = _store(f"{parts.scheme}://{parts.netloc}")
    response = store.get(key, options={"range": span} if span else None)
    meta: Any = response.meta
    stamp = Stamp(meta["size"], int(meta["last_modified"].timestamp()) * 10**9, meta["e_tag"] or "")
    return bytes(response.bytes()), stamp


class HttpHandle(Handle):
    gap = REMOTE_GAP
    readahead = 32 << 10

    def __init__(self, location: str) -> None:
        self.location = location
        self._stamp: Stamp | None = None
        self._whole: bytes | None = None

    def stamp(self) -> Stamp:
        if self._stamp is None:
            self.read(0, 1)
        assert self._stamp is not None
        return self._stamp

    def read(self, offset: int, length: int) -> bytes:
        if self._whole is not None:
            return self._whole[offset : offset + length]
        if length == 0 or (self._stamp is not None and offset >= self._stamp.size):
            return b""
        try:
            data, stamp = self._fetch(offset, length)
        except _FAILURES as error:
            raise _unreadable(self.location, error) from error
        if self._stamp not in (None, stamp):
            raise SourceError(self.location, "changed while it was being read", "Try again.")
        self._stamp = stamp
        return data

    def _fetch(self, offset: int, length: int) -> tuple[bytes, Stamp]:
        try:
            return _get(self.location, (offset, offset + length))
        except exceptions.NotSupportedError:  # the server ignores Range
            pass
        except exceptions.GenericError as error:
            if _status(error) != "416":  # the file is empty, or shorter than it was
                raise
        self._whole, stamp = _get(self.location)
        return self._whole[offset : offset + length], stamp

    def read_each(self, ranges: Sequence[Range]) -> list[bytes]:
        # The first answer shows whether the server honours Range at all.
        first = super().read_each(ranges[:1]) if self._stamp is None or len(ranges) == 1 else []
        if len(first) == len(ranges):
            return first
        with ThreadPoolExecutor(_PARALLEL_RANGES) as pool:
            return first + list(pool.map(lambda span: self.read(*span), ranges[len(first) :]))

    def close(self) -> None:
        self._whole = None


def read_page(url: str) -> bytes:
    try:
        return _get(url)[0]
    except _FAILURES as error:
        raise _unreadable(url, error) from error


def _status(error: Exception) -> str | None:
    found = re.search(r"status(?: code)?: (\d{3})", str(error))
    return found[1] if found else None


def _unreadable(url: str, error: Exception) -> SourceError:
    if isinstance(error, FileNotFoundError):
        return SourceError(url, "no such file (HTTP 404)", "Check the URL.")
    if status := _status(error):
        return SourceError(url, f"the server answered HTTP {status}", "Check that the URL opens without a login.")
    reason = str(error).partition("\n")[0].rpartition(" - ")[2]
    return SourceError(url, f"cannot be fetched ({reason})", "Check the URL and that the server is up.")
