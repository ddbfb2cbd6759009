"""Why a request failed, and what users are told. The libraries' own text may hold a signature, so none is shown."""

import re

from obstore import exceptions

from chunkbook.errors import SourceError, SourceNotFound, SourceUnavailable
from chunkbook.storage.remote.clients import Client

NO_RANGES = 416
"""Also stands for a server that ignores Range, or whose ranges are not those asked for."""
ODD_HEADERS = 411
"""Stands for an answer that obstore refuses, although it may be sound: of unstated length, or oddly dated."""

_STATUSES = {
    FileNotFoundError: 404,
    exceptions.UnauthenticatedError: 401,
    exceptions.PermissionDeniedError: 403,
    exceptions.AlreadyExistsError: 412,
    exceptions.PreconditionError: 412,
    exceptions.NotSupportedError: NO_RANGES,
}
_BAD_RANGE = re.compile(r"Content-Range|non-partial|Requested \d+\.\.|Wanted range")
_ODD_HEADERS = re.compile(r"Content-Length Header|last modified")
_REASONS = {
    "timed ?out": "the server stopped answering",
    "no space left": "the temporary folder is full",
    "refused": "the connection was refused",
    "dns|lookup|name or service|name resolution|nodename": "the host name is not known",
    "certificate": "the server's certificate is not trusted",
    "too ?many ?redirects|following redirect": "its redirects lead nowhere",
    "invalid ?path|bad ?segment|empty ?segment|builder|invalid ?ur[il]": "the URL is malformed",
    "token request|credential": "the credentials could not be used",
}
_LASTING = (
    "the temporary folder is full",
    "the server's certificate is not trusted",
    "its redirects lead nowhere",
    "the URL is malformed",
)


class Failure(Exception):
    """An HTTP status, or 0 and a reason."""

    def __init__(self, status: int, reason: str = "", retry_after: float = 0) -> None:
        self.status, self.reason, self.retry_after = status, reason, retry_after

    @property
    def is_throttling(self) -> bool:
        return self.status in (429, 503)

    @property
    def may_pass(self) -> bool:
        if self.status:
            return self.status in (408, 429) or (self.status >= 500 and self.status != 501)
        return self.reason not in _LASTING


def failure_of(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    text = re.sub(r"\w+://\S+", "", f"{type(error).__name__} {error}")
    if found := re.search(r"status(?: code)?: (\d{3})", text):
        return Failure(int(found[1]))
    if status := _STATUSES.get(type(error)):
        return Failure(status)
    if "redirect without LOCATION" in text:
        return Failure(301)
    if _ODD_HEADERS.search(text):
        return Failure(ODD_HEADERS)
    if _BAD_RANGE.search(text):
        return Failure(NO_RANGES)
    reasons = (reason for pattern, reason in _REASONS.items() if re.search(pattern, text, re.I))
    return Failure(0, next(reasons, "the connection broke"))


def explained(url: str, failure: Failure, client: Client) -> SourceError:
    status = failure.status
    cause = f"the server answered HTTP {status}" if status else f"cannot be fetched ({failure.reason})"
    if failure.may_pass:
        return SourceUnavailable(url, cause, "Check the URL and that the server is up, and try again.")
    if status in (404, 410):
        return SourceNotFound(url, f"no such file (HTTP {status})", "Check the URL.")
    if status in (401, 403):
        return SourceError(url, cause, login_remedy(client))
    if status in (301, 400) and not client.is_web:
        return SourceError(url, cause, "Check the credentials, and give --storage-option region=NAME or endpoint=URL.")
    return SourceError(url, cause, "Check the URL.")


def login_remedy(client: Client) -> str:
    if client.withheld_login:
        return (
            "Your login was not sent, because you did not name this host. "
            f"If you trust it, write --storage-option {client.place}:bearer_token=..., or likewise for a password."
        )
    if client.authorization or client.config.get("skip_signature") == "false":
        return "Check the credentials; for public data, --storage-option anonymous=true sends none."
    if client.is_web:
        return "If it needs a login, give --storage-option bearer_token=..., or put the host in .netrc."
    return "No credentials were found. Set them in the environment, or give them or a profile with --storage-option."
