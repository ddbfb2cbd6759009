"""Storage options, the places that they were given for, and which are in force.

A front puts a call's options in force with `using`. Whatever reads later, or in another process, keeps
`current()` and puts it in force again.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any, TypeAlias

from chunkbook.errors import UsageError
from chunkbook.storage import locations

StorageOptions: TypeAlias = Mapping[str, Any] | None

LOGIN_KEYS = frozenset({"bearer_token", "username", "password"})
NUMBERS = {"timeout": 30.0, "retries": 5.0, "max_requests": 64.0}
CLOUD_KEYS = {
    "s3": (
        "access_key_id", "secret_access_key", "session_token", "endpoint", "region", "request_payer", "role_arn",
        "role_session_name", "web_identity_token_file", "sts_endpoint", "virtual_hosted_style_request",
        "checksum_algorithm", "conditional_put", "disable_bulk_delete", "disable_tagging", "unsigned_payload",
        "server_side_encryption", "sse_kms_key_id", "sse_bucket_key_enabled", "default_region",
    ),
    "gs": ("service_account", "service_account_key", "application_credentials", "base_url"),
    "az": (
        "account_name", "account_key", "sas_key", "client_id", "client_secret", "tenant_id", "authority_host",
        "federated_token_file", "endpoint", "use_azure_cli", "use_emulator", "use_fabric_endpoint",
    ),
}  # fmt: skip
"""obstore's own. It takes any other of its keys under the store's prefix."""
PREFIXES = {"s3": ("aws_",), "gs": ("google_",), "az": ("azure_storage_", "azure_")}

_ALIASES = {
    "token": "bearer_token", "anon": "anonymous", "skip_signature": "anonymous", "key": "access_key_id",
    "secret": "secret_access_key", "endpoint_url": "endpoint", "region_name": "region", "sas_token": "sas_key",
    "requester_pays": "request_payer", "service_account_path": "service_account",
}  # fmt: skip
_KNOWN = {"anonymous", "profile", "instance_role", "allow_http", *LOGIN_KEYS, *NUMBERS}.union(*CLOUD_KEYS.values())


class Access:
    """Options by place: a host or bucket as `locations.place` gives it, or '' for any."""

    def __init__(self, by_place: Mapping[str, Mapping[str, str]] | None = None) -> None:
        self._by_place = by_place or {}
        self.clients: dict[str, Any] = {}
        """What has been worked out from these options, by place."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Access, (self._by_place,)

    def options_for(self, url: str) -> dict[str, str]:
        """A login that names no host goes to none."""
        general = {key: value for key, value in self._by_place.get("", {}).items() if key not in LOGIN_KEYS}
        return general | dict(self._by_place.get(locations.place(url), {}))

    def is_named(self, url: str) -> bool:
        return locations.place(url) in self._by_place

    @property
    def has_unplaced_login(self) -> bool:
        return not LOGIN_KEYS.isdisjoint(self._by_place.get("", {}))

    def naming(self, named: Iterable[str]) -> "Access":
        """Give a login without a host to these URLs' hosts. They must come from the user, never from a recipe."""
        login = {key: value for key, value in self._by_place.get("", {}).items() if key in LOGIN_KEYS}
        hosts = {locations.place(url) for url in named if locations.is_url(url)}
        own = {host: self._by_place.get(host, {}) for host in hosts}
        given = {host: {**login, **options} for host, options in own.items() if LOGIN_KEYS.isdisjoint(options)}
        return Access({**self._by_place, **given})

    def kept_to(self, urls: Iterable[str]) -> "Access":
        """The same for these URLs and the named places, and nothing for others, so that it can be joined."""
        if not self._by_place.get(""):
            return self
        places = {locations.place(url) for url in urls if locations.is_object(url)} | self._by_place.keys() - {""}
        return Access({place: self.options_for(place) for place in places})

    def plus(self, other: "Access") -> "Access":
        mine, theirs = self._by_place, other._by_place
        return Access({place: {**mine.get(place, {}), **theirs.get(place, {})} for place in {*mine, *theirs}})


def parse_options(given: StorageOptions) -> Access:
    """Keys are KEY or PLACE:KEY, and a place may also hold a mapping. No message shows a value."""
    flat: dict[str, Any] = {}
    for name, value in (given or {}).items():
        if not isinstance(value, Mapping):
            flat[name] = value
        else:
            lead = "" if name == "client_kwargs" else f"{name}:"  # as s3fs takes its endpoint
            flat |= {lead + key: item for key, item in value.items()}
    by_place: dict[str, dict[str, str]] = {}
    for name, value in flat.items():
        where, _, key = name.rpartition(":")
        if where:
            where = locations.place(locations.from_user(where if locations.is_url(where) else f"https://{where}"))
        if value is not None:
            if key == "token" and f"{name.removesuffix(key)}secret" in flat:
                key = "session_token"  # as s3fs calls it
            key = _checked(_ALIASES.get(key.lower(), key.lower()), text := str(value).strip())
            by_place.setdefault(where, {})[key] = text.lower() if isinstance(value, bool) else text
    return Access(by_place)


def _checked(key: str, value: str) -> str:
    if key not in _KNOWN and not key.startswith(sum(PREFIXES.values(), ())):
        close = get_close_matches(key, _KNOWN, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The keys are: {', '.join(sorted(_KNOWN))}."
        raise UsageError(f"--storage-option: a key is not known\n{hint}")
    if key in NUMBERS and not (value.replace(".", "", 1).isdecimal() and (float(value) > 0 or key == "retries")):
        raise UsageError(f"--storage-option: {key} must be a positive number")
    if key in LOGIN_KEYS and not value.isprintable():
        raise UsageError(f"--storage-option: {key} holds a line break or another control character")
    return key


def is_true(value: str | None) -> bool:
    return (value or "").lower() in ("1", "true", "yes", "on", "y")


_current = ContextVar[Access | None]("access", default=None)


def current() -> Access:
    return _current.get() or Access()


@contextmanager
def using(access: Access) -> Iterator[Access]:
    token = _current.set(access)
    try:
        yield access
    finally:
        _current.reset(token)


def adding(given: StorageOptions) -> AbstractContextManager[Access]:
    """Put a call's own options in force, over those that are."""
    return using(current().plus(parse_options(given)) if given else current())
