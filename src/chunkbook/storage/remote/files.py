"""Files on a web server or in an object store."""

import io
import tempfile
import threading
import weakref
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import IO, TypeVar

from imagecodecs import deflate_crc32

from chunkbook.errors import FormatError, SourceError
from chunkbook.model.source import Stamp
from chunkbook.storage.handle import REMOTE_GAP, Handle, Range, changed
from chunkbook.storage.remote import http
from chunkbook.storage.remote.clients import Client, client_for
from chunkbook.storage.remote.failures import NO_RANGES, ODD_HEADERS, Failure, explained, login_remedy
from chunkbook.storage.remote.http import Answer
from chunkbook.storage.remote.network import each, in_background, request, wait_for

T = TypeVar("T")

_SNIFFED = 1024


def ask(client: Client, url: str, send: Callable[[], Awaitable[T]]) -> T:
    """One request, with its retries."""
    try:
        return wait_for(url, partial(request, client, url, send))
    except Failure as failure:
        raise explained(url, failure, client) from None


def read_page(url: str) -> tuple[bytes, str]:
    """A web page, and its URL after redirects."""
    client, page = client_for(url), io.BytesIO()
    _, found_at = ask(client, url, partial(in_background, http.download, client, url, page))
    return page.getvalue(), found_at


class _Download:
    """A file from a server that ignores Range, kept on disk while any handle is reading it."""

    def __init__(self, client: Client, url: str) -> None:
        self._client, self._url, self._lock = client, url, threading.Lock()
        self._file: IO[bytes] | None = None

    def read(self, offset: int, length: int) -> Answer:
        with self._lock:
            if self._file is None:
                file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
                weakref.finalize(self, file.close)
                send = partial(in_background, http.download, self._client, self._url, file)
                self._stamp, _ = ask(self._client, self._url, send)
                self._file = file
            self._file.seek(min(offset, self._stamp.size))
            return Answer(self._file.read(min(length, self._stamp.size)), self._stamp, True)


_downloads = weakref.WeakValueDictionary[tuple[str, str], _Download]()
_downloads_lock = threading.Lock()


class RemoteHandle(Handle):
    """All that one handle reads is of one version of the file, or leaving its `with` block raises."""

    gap = REMOTE_GAP
    readahead = 32 << 10

    def __init__(self, location: str) -> None:
        self.location, self._client = location, client_for(location)
        self._stamp: Stamp | None = None
        self._download: _Download | None = None
        self._seen: dict[Range, int] = {}
        self._is_in_doubt = self._is_data = False

    def stamp(self) -> Stamp:
        if self._stamp is None:
            self.read(0, 1)
        assert self._stamp is not None
        return self._stamp

    def read(self, offset: int, length: int) -> bytes:
        return self.read_each([(offset, length)])[0]

    def read_each(self, ranges: Sequence[Range]) -> list[bytes]:
        size = self._stamp.size if self._stamp else 1 << 63
        wanted = [(offset, length) for offset, length in ranges if length > 0 and offset < size]
        found = {}
        for span, (data, stamp, may_be_page) in zip(wanted, self._fetch(wanted), strict=True):
            if may_be_page and not self._is_data:
                self._refuse_page(data if span[0] == 0 and span[1] >= _SNIFFED else None)
            self._stamp, checksum = self._stamp or stamp, deflate_crc32(data)
            if stamp.size != self._stamp.size or self._seen.setdefault(span, checksum) != checksum:
                raise changed(self.location)
            # Mirrors and some proxies give one file several ETags and times, so the bytes will decide.
            self._is_in_doubt |= stamp != self._stamp
            found[span] = data
        return [found.get((offset, length), b"") for offset, length in ranges]

    def _fetch(self, ranges: Sequence[Range]) -> list[Answer]:
        if ranges and self._download is None:
            try:
                return wait_for(self.location, partial(each, self._request, ranges, self._client.max_requests))
            except Failure as failure:
                if failure.status != NO_RANGES or not self._client.is_web:
                    raise explained(self.location, failure, self._client) from None
            with _downloads_lock:
                key = self.location, self._client.authorization
                self._download = _downloads.setdefault(key, _Download(self._client, self.location))
        return [self._download.read(*span) for span in ranges] if self._download else []

    async def _request(self, span: Range) -> Answer:
        was_by_urllib = self._client.by_urllib
        try:
            return await request(self._client, self.location, partial(self._get, *span))
        except Failure as failure:
            if failure.status in (401, ODD_HEADERS) and self._client.is_web and not was_by_urllib:
                self._client.by_urllib = True  # a 401 may come from another host, which we have a login for
                return await self._request(span)
            if failure.status != NO_RANGES or self._client.is_web:
                raise
            # The object is empty, or shorter than it was.
            answer = await request(self._client, self.location, partial(self._get, 0, 0))
            if span[0] < answer.stamp.size:
                raise
            return answer

    async def _get(self, offset: int, length: int) -> Answer:
        fetch = partial(in_background, http.read_range, self._client, self.location)
        answer = await (fetch if self._client.by_urllib else self._from_obstore)(offset, length)
        if len(answer.data) != min(length, answer.stamp.size - offset):
            raise Failure(0, "the connection broke")
        return answer

    async def _from_obstore(self, offset: int, length: int) -> Answer:
        store, key = self._client.locate(self.location)
        response = await store.get_async(
            key, options={"range": (offset, offset + length)} if length else {"head": True}
        )
        meta, is_html = response.meta, "html" in response.attributes.get("Content-Type", "")
        stamp = Stamp(meta["size"], int(meta["last_modified"].timestamp()) * 10**9, meta["e_tag"] or "")
        return Answer(bytes(await response.bytes_async()) if length else b"", stamp, is_html)

    def _refuse_page(self, start: bytes | None) -> None:
        """Some servers call every file HTML, so the first bytes decide."""
        start = (start or self._fetch([(0, _SNIFFED)])[0].data)[:_SNIFFED].lower().lstrip(b"\xef\xbb\xbf \t\r\n")
        if start.startswith(b"<") and any(tag in start for tag in (b"<html", b"<!doctype html", b"<body", b"<form")):
            cause = "an HTML page, not data (a server's error or login page?)"
            raise SourceError(self.location, cause, login_remedy(self._client))
        self._is_data = True

    def confirm(self) -> None:
        if len(self._seen) > 1 and not self._download and not self.stamp().vouches_for(self.stamp()):
            self.read(*next(iter(self._seen)))

    def __exit__(self, *exception: object) -> None:
        try:
            if self._is_in_doubt and (exception[1] is None or isinstance(exception[1], FormatError)):
                self.read_each(list(self._seen))
        finally:
            self.close()

    def close(self) -> None:
        self._download = None
