"""Files on a web server, through obstore."""

import os
import re
import tempfile
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import lru_cache
from typing import IO, Any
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


def _request(url: str, span: tuple[int, int] | None = None) -> tuple[Any, Stamp]:
    if _users.setdefault("process", os.getpid()) != os.getpid():
        # obstore's threads do not survive a fork, and a request would wait for them for ever.
        raise SourceError(
            url,
            "cannot be fetched in a process that was forked after its parent used HTTP",
            "Start workers with multiprocessing.get_context('spawn'), or use threads.",
        )
    parts = urlsplit(url)
    key = unquote(parts.path[1:])
    # A store is slow to make, so a host shares one, unless the URL would not survive as a key.
    if parts.query or "%2f" in parts.path.lower() or "" in key.split("/"):
        store, key = _store(url), ""
    else:
        store = _store(f"{parts.scheme}://{parts.netloc}")
    response = store.get(key, options={"range": span} if span else None)
    meta: Any = response.meta
    return response, Stamp(meta["size"], int(meta["last_modified"].timestamp()) * 10**9, meta["e_tag"] or "")


class _Download:
    """A file from a server that ignores Range, kept on disk while any handle is reading it."""

    def __init__(self, url: str) -> None:
        self._url, self._lock = url, threading.Lock()
        self._file: IO[bytes] | None = None

    def read(self, offset: int, length: int) -> tuple[bytes, Stamp]:
        with self._lock:
            if self._file is None:
                response, self._stamp = _request(self._url)
                file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
                weakref.finalize(self, file.close)
                file.writelines(response.stream(1 << 20))
                self._file = file
            self._file.seek(offset)
            return self._file.read(min(length, self._stamp.size)), self._stamp


_users: dict[str, int] = {}
_downloads = weakref.WeakValueDictionary[str, _Download]()
_downloads_lock = threading.Lock()


class HttpHandle(Handle):
    gap = REMOTE_GAP
    readahead = 32 << 10

    def __init__(self, location: str) -> None:
        self.location = location
        self._stamp: Stamp | None = None
        self._download: _Download | None = None

    def stamp(self) -> Stamp:
        if self._stamp is None:
            self.read(0, 1)
        assert self._stamp is not None
        return self._stamp

    def read(self, offset: int, length: int) -> bytes:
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
        if self._download is None:
            try:
                response, stamp = _request(self.location, (offset, offset + length))
                return bytes(response.bytes()), stamp
            except exceptions.NotSupportedError:  # the server ignores Range
                pass
            except exceptions.GenericError as error:
                if _status(error) != "416":  # the file is empty, or shorter than it was
                    raise
            with _downloads_lock:
                self._download = _downloads.setdefault(self.location, _Download(self.location))
        return self._download.read(offset, length)

    def read_each(self, ranges: Sequence[Range]) -> list[bytes]:
        # The first answer shows whether the server honours Range at all.
        first = super().read_each(ranges[:1]) if self._stamp is None or len(ranges) == 1 else []
        if len(first) == len(ranges):
            return first
        with ThreadPoolExecutor(_PARALLEL_RANGES) as pool:
            return first + list(pool.map(lambda span: self.read(*span), ranges[len(first) :]))

    def close(self) -> None:
        self._download = None


def read_page(url: str) -> bytes:
    try:
        return bytes(_request(url)[0].bytes())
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
