"""The client of a web server, which follows redirects, keeps cookies and logs in.

Servers such as NASA's send a request without a cookie on to a *login host*. That checks the password and sends the
request back, and the server then sets the cookie. Of many requests that start together, only one makes that trip.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from http import HTTPStatus
from http.cookiejar import CookieJar
from typing import IO, NamedTuple
from urllib.request import Request

from chunkbook.model.source import Stamp
from chunkbook.storage import locations
from chunkbook.storage.access import Access
from chunkbook.storage.remote import answers, logins
from chunkbook.storage.remote.connections import Connections, Response, reading
from chunkbook.storage.remote.failures import (
    Failure,
    PageInstead,
    RangesIgnored,
    has_status,
    is_absence,
    storage_option,
)
from chunkbook.storage.remote.interface import Client, RangeAnswer


class WebPage(NamedTuple):
    """A document from a web server."""

    data: bytes
    url: str
    """Where it was found, after any redirects."""


class _Arrival(NamedTuple):
    """The response at the end of a chain of redirects."""

    response: Response
    visited: list[str]
    """The URLs that were asked for, in order."""


class WebServer(Client):
    """The client for the files on one host, with the cookies of every host that it is sent on to."""

    def __init__(self, place: str, access: Access) -> None:
        super().__init__(place, access.options_for(place))
        self._has_unplaced_login = access.has_unplaced_login
        self._authorization = lru_cache(64)(partial(logins.authorization, data_host=place, access=access))
        self._known_size = lru_cache(1024)(self._find_size)
        self._connections = Connections(self.timeout)
        self._cookies = CookieJar()
        self._has_cookies = False

        self._login_lock = threading.Lock()
        self._logins_tried = 0
        self._login_failure: Failure | None = None
        """How the last login failed, if any other would have failed likewise."""
        self._plain_redirects: set[str] = set()
        """The places to which a redirect turned out to be no login, as with a mirror."""

    def read_range(self, url: str, offset: int, length: int) -> RangeAnswer:
        arrival = self._get(url, answers.range_header(offset, length))
        with _blaming_last_host(arrival):
            return answers.read_range(arrival.response, offset, length, partial(self._size_of, url))

    def download(self, url: str, file: IO[bytes]) -> Stamp:
        """Write all the bytes at a URL to an empty file, and return their stamp."""
        return answers.save(self._get(url, {}).response, file)

    def read_page(self, url: str) -> WebPage:
        """Fetch a listing or another small document."""
        arrival = self._get(url, {})
        return WebPage(answers.read_document(arrival.response), arrival.visited[-1])

    def login_remedy(self, failure: Failure) -> str:
        host = failure.host or self.place
        if self._authorization(host):
            return f"Check the credentials; for public data, {storage_option('anonymous', True)} sends none."
        if self._has_unplaced_login and not self._authorization(self.place):
            return (
                "Your login was not sent, because you did not name this host. If you trust it, "
                f"write {storage_option(f'{self.place}:bearer_token')}, or likewise for a password."
            )
        if host != self.place:
            return (
                f"The request was sent on to {host}, which got no login. Put that host in .netrc, or, if you trust "
                f"it with this host's token or password, give {storage_option('login_host', host)}."
            )
        return f"If it needs a login, give {storage_option('bearer_token')}, or put the host in .netrc."

    def _size_of(self, url: str, version: Stamp) -> int:
        """Return the size of a file whose server answers 'Content-Range: bytes a-b/*'."""
        if version.etag or version.modified:
            return self._known_size(url, version)
        return self._find_size(url, version)

    def _find_size(self, url: str, version: Stamp) -> int:
        """Ask where the last byte is, or else for the headers alone. `version` only keys the cache."""
        for method, headers in (("GET", {"Range": "bytes=-1"}), ("HEAD", {})):
            try:
                response = self._get(url, headers, method).response
            except Failure as failure:
                if failure.may_pass:
                    raise
                continue
            with reading(response):
                stated = answers.content_range(response)
                if stated and len(stated[0]) == 1:
                    return stated[0].stop
                length = response.headers.get("Content-Length", "")
                if response.status == HTTPStatus.OK and length.isdecimal():
                    return int(length)
        raise RangesIgnored("the server does not say how long the file is")

    def _get(self, url: str, headers: Mapping[str, str], method: str = "GET") -> _Arrival:
        """Return a successful response, after any redirects and any login."""
        logins_before = self._logins_tried
        arrival = self._follow(method, url, headers, may_log_in=False)
        if arrival is not None:
            return arrival

        with self._login_lock:
            if self._logins_tried == logins_before:
                return self._log_in(method, url, headers)
            if self._login_failure is not None:
                raise self._login_failure  # many tries with a wrong password would lock the account
        # Another request has just logged in, and its cookie will serve this one too.
        arrival = self._follow(method, url, headers, may_log_in=False)
        if arrival is not None:
            return arrival
        with self._login_lock:
            return self._log_in(method, url, headers)

    def _log_in(self, method: str, url: str, headers: Mapping[str, str]) -> _Arrival:
        """Make a request that may go by way of a login host. The caller holds the login lock."""
        self._login_failure = None
        try:
            arrival = self._follow(method, url, headers, may_log_in=True)
        except Failure as failure:
            if failure.may_pass or has_status(failure, HTTPStatus.UNAUTHORIZED):
                self._login_failure = failure
            raise
        finally:
            self._logins_tried += 1
        assert arrival is not None
        return arrival

    def _follow(self, method: str, url: str, headers: Mapping[str, str], may_log_in: bool) -> _Arrival | None:
        """Follow redirects to a successful response. Unless `may_log_in`, stop with None before what may be a login."""
        visited = [url]
        for _ in range(answers.MAX_REDIRECTS):
            response = self._send(method, visited[-1], headers)
            target = answers.redirect_target(response, visited[-1])
            if target is not None and not may_log_in and self._may_be_login(target):
                return None  # without its cookies, which could replace those of a login that is under way
            self._keep_cookies(response, visited[-1])
            if target is not None:
                visited.append(target)
                continue
            if not answers.is_success(response):
                raise _failure_after(response, visited)
            may_be_login_form = answers.is_called_html(response)
            if may_log_in and not _came_back(visited) and not may_be_login_form:
                self._plain_redirects.update(map(locations.place, visited[1:]))
            return _Arrival(response, visited)
        raise answers.bad_redirects()

    def _may_be_login(self, target: str) -> bool:
        place = locations.place(target)
        return place not in self._plain_redirects and bool(self._authorization(place))

    def _send(self, method: str, url: str, headers: Mapping[str, str]) -> Response:
        headers = dict(headers)
        if login := self._authorization(locations.place(url)):
            headers["Authorization"] = login
        if self._has_cookies:
            request = Request(url)
            self._cookies.add_cookie_header(request)
            headers.update(request.unredirected_hdrs)
        return self._connections.send(method, url, headers)

    def _keep_cookies(self, response: Response, url: str) -> None:
        if "Set-Cookie" in response.headers:
            self._cookies.extract_cookies(response, Request(url))  # type: ignore[arg-type]  # it has all that is used
            self._has_cookies = True


def _came_back(visited: list[str]) -> bool:
    """Return whether redirects led back to the first URL, as those of a login do."""
    first, *later = [url.partition("?")[0] for url in visited]
    return first in later


def _failure_after(response: Response, visited: list[str]) -> Failure:
    """A 404 speaks of our file only if it comes from a URL with our file's name, and not from a login host's page."""
    failure = answers.failure_of(response, visited[-1])
    if is_absence(failure) and _last_name(visited[-1]) != _last_name(visited[0]):
        return PageInstead(f"the server sent the request on to a page that answered HTTP {failure.status}")
    return failure


def _last_name(url: str) -> str:
    return locations.file_name(url.partition("?")[0].rstrip("/"))


@contextmanager
def _blaming_last_host(arrival: _Arrival) -> Iterator[None]:
    """Note on a failure which host sent the response, so that the advice can name a login host."""
    try:
        yield
    except Failure as failure:
        failure.host = locations.place(arrival.visited[-1])
        raise
