"""Why a request failed, and the error that the user gets for it.

No library's own text is ever shown, because it may quote a signature.
"""

from dataclasses import dataclass
from http import HTTPStatus

from chunkbook.errors import SourceError, SourceNotFound, SourceUnavailable
from chunkbook.spelling import option
from chunkbook.storage import locations

_NOT_ABOUT_THE_FILE = ("NoSuchBucket", "ContainerNotFound", "ResourceNotFound")
"""The codes of a 404 that may only mean a wrong endpoint or, on Azure, a container that is private."""
_BAD_KEY_CODES = ("ExpiredToken", "InvalidToken", "TokenRefreshRequired", "InvalidAccessKeyId")
"""The codes with which S3 refuses keys that are out of date. It sends the first three with status 400."""


class AccessRefused(SourceUnavailable):
    """The server works, but it wants a login, or it does not accept the one that it got."""


@dataclass(eq=False)
class Failure(Exception):
    """A request that got no usable answer. It stays inside this package; `explained` makes an error of it."""

    reason: str
    """What happened, in words that can follow the file's name."""
    may_pass: bool = False
    """Whether the same request is worth sending again in a moment."""
    host: str = ""
    """The place that answered, which differs from the file's after a redirect."""


@dataclass(eq=False)
class StatusFailure(Failure):
    """The server answered with an HTTP status that is not a success."""

    status: int = 0
    code: str = ""
    """The name that a bucket gives the error, such as 'AccessDenied'."""
    region: str = ""
    """Where S3 says that the bucket is."""
    retry_after: float = 0
    """How many seconds the server asked us to wait."""

    @property
    def is_throttling(self) -> bool:
        return self.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)

    @property
    def is_absence(self) -> bool:
        """Whether the server says that this very file is not there."""
        return self.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE) and self.code not in _NOT_ABOUT_THE_FILE

    @property
    def blames_keys(self) -> bool:
        return self.code in _BAD_KEY_CODES

    @property
    def is_refusal(self) -> bool:
        """Whether the server wants a login, or another one."""
        is_private_container = self.code == "ResourceNotFound"
        return (
            self.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) or self.blames_keys or is_private_container
        )


class RangesIgnored(Failure):
    """The server does not send the byte range that it is asked for."""


class PageInstead(Failure):
    """The server sent a web page, such as a login form, in place of what was asked for."""


@dataclass(eq=False)
class AdvisedFailure(Failure):
    """A failure that knows its own way out."""

    remedy: str = ""


class NoCredentials(AdvisedFailure):
    """The keys to sign a request with could not be got."""


def status_failure(status: int, code: str = "", host: str = "") -> StatusFailure:
    """Return the failure for an HTTP status, and for a bucket's error code if it gave one."""
    status = int(status)
    is_server_error = status >= HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.NOT_IMPLEMENTED
    may_pass = is_server_error or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    reason = f"the server answered HTTP {status} ({code})" if code else f"the server answered HTTP {status}"
    return StatusFailure(reason, may_pass=may_pass, host=host, status=status, code=code)


def not_fetched(why: str, may_pass: bool) -> Failure:
    """Return the failure of a request that got no status, or only a part of its answer."""
    return Failure(f"cannot be fetched ({why})", may_pass=may_pass)


def broken_connection() -> Failure:
    """Return the failure of an answer that ended too soon."""
    return not_fetched("the connection broke", may_pass=True)


def is_absence(failure: Failure) -> bool:
    """Return whether a failure is the server's word that the file is not there."""
    return isinstance(failure, StatusFailure) and failure.is_absence


def has_status(failure: Failure, *statuses: int) -> bool:
    """Return whether a failure is an answer with one of these statuses."""
    return isinstance(failure, StatusFailure) and failure.status in statuses


def explained(url: str, failure: Failure, login_remedy: str) -> SourceError:
    """Return the error for the user.

    It is SourceNotFound only if the server says that this very file is absent. `update` drops such files, so
    everything else is SourceUnavailable. `login_remedy` is the advice for the case that a login is at fault.
    """
    if isinstance(failure, AdvisedFailure):
        error_class = AccessRefused if isinstance(failure, NoCredentials) else SourceUnavailable
        return error_class(url, failure.reason, failure.remedy)
    if isinstance(failure, PageInstead):
        return SourceUnavailable(url, failure.reason, f"If the server is down, try again later. {login_remedy}")
    if failure.may_pass:
        return SourceUnavailable(url, failure.reason, "Check the URL and that the server is up, and try again.")
    if isinstance(failure, StatusFailure):
        if failure.is_absence:
            return SourceNotFound(url, f"no such file (HTTP {failure.status})", "Check the URL.")
        if failure.is_refusal:
            return AccessRefused(url, failure.reason, login_remedy)
    if locations.is_object(url):
        remedy = f"Check the URL and the credentials, or give the region or endpoint with {option('storage_options')}."
        return SourceUnavailable(url, failure.reason, remedy)
    return SourceUnavailable(url, failure.reason, "Check the URL.")


def storage_option(key: str, value: str | bool = "...") -> str:
    """Spell one storage option for a remedy, as the caller would write it."""
    return option("storage_options", {key: value})
