"""What obstore cannot do for a web server, through urllib: logins, and whole pages and files.

obstore refuses an answer of unstated length, which most directory listings are, and it keeps no
cookies and shows neither headers nor where a redirect led.
"""

import re
import ssl
import time
import urllib.request as web
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http.client import HTTPException, HTTPResponse
from string import punctuation
from typing import IO, Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote

from chunkbook.model.source import Stamp
from chunkbook.storage import locations
from chunkbook.storage.remote.clients import Client
from chunkbook.storage.remote.credentials import authorization
from chunkbook.storage.remote.failures import NO_RANGES, Failure


class Answer(NamedTuple):
    data: bytes
    stamp: Stamp
    may_be_page: bool


class _Logins(web.BaseHandler):
    """Each host on the way gets its own login, if it has one, and no other's."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def http_request(self, request: web.Request) -> web.Request:
        url, client = request.full_url, self._client
        if login := client.authorization if locations.place(url) == client.place else authorization(url, client.access):
            request.add_unredirected_header("Authorization", login)
        return request

    https_request = http_request


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _open(client: Client, url: str, **headers: str) -> HTTPResponse:
    opener = web.OpenerDirector()  # the usual one would follow a redirect to FTP
    transports: list[Any] = [
        web.ProxyHandler(),
        web.HTTPHandler(),
        web.HTTPSHandler(context=_tls()),
        web.UnknownHandler(),
    ]
    answers = [web.HTTPErrorProcessor(), web.HTTPRedirectHandler(), web.HTTPDefaultErrorHandler()]
    for handler in (*transports, *answers, web.HTTPCookieProcessor(client.cookies), _Logins(client)):
        opener.add_handler(handler)
    request = web.Request(quote(url, punctuation), headers={"User-Agent": "chunkbook", **headers})
    return opener.open(request, timeout=client.timeout)


def _get(client: Client, url: str, **headers: str) -> HTTPResponse:
    try:
        return _open(client, url, **headers)
    except HTTPError as error:
        with error:
            raise Failure(error.code, retry_after=retry_after(error.headers)) from None


def _stamp(size: int, headers: Message) -> Stamp:
    return Stamp(size, _seconds(headers.get("Last-Modified", "")) * 10**9, headers.get("ETag", ""))


def read_range(client: Client, url: str, offset: int, length: int) -> Answer:
    with _get(client, url, Range=f"bytes={offset}-{offset + length - 1}") as response:
        span = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", response.headers.get("Content-Range", "").strip())
        first, last, size = map(int, span.groups()) if span and response.status == 206 else (-1, 0, 0)
        if first != offset or last + 1 != min(offset + length, size):
            raise Failure(NO_RANGES)
        data = response.read(last + 1 - first)
    return Answer(data, _stamp(size, response.headers), "html" in response.headers.get("Content-Type", ""))


def download(client: Client, url: str, file: IO[bytes]) -> tuple[Stamp, str]:
    """Replace the file's contents with the URL's. Returns their stamp, and the URL that they came from."""
    file.seek(0)
    file.truncate()
    with _get(client, url) as response:
        while data := response.read(1 << 20):
            file.write(data)
        if response.length:
            raise Failure(0, "the connection broke")
    return _stamp(file.tell(), response.headers), response.url


def headers_of(client: Client, url: str) -> Message:
    """Of whatever the server answers, if it does."""
    try:
        with _open(client, url, Range="bytes=0-0") as response:
            return response.headers
    except HTTPError as error:
        with error:
            return error.headers
    except (OSError, HTTPException):
        return Message()


def retry_after(headers: Message) -> float:
    given = headers.get("Retry-After", "").strip()
    return float(given) if given.isdecimal() else max(_seconds(given) - time.time(), 0)


def _seconds(date: str) -> int:
    parsed = parsedate_tz(date)
    return mktime_tz(parsed) if parsed else 0
