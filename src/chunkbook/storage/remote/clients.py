"""obstore's stores, made once for each host or bucket and its settings."""

import os
import re
from datetime import timedelta
from functools import lru_cache
from http.cookiejar import CookieJar
from typing import Any
from urllib.parse import unquote, urlsplit

from obstore.exceptions import BaseError
from obstore.store import AzureStore, GCSStore, HTTPStore, S3Store

from chunkbook.errors import SourceError, UsageError
from chunkbook.storage import locations
from chunkbook.storage.access import NUMBERS, Access, current
from chunkbook.storage.remote.credentials import S3_KEYS, authorization, cloud_config

_STORES: dict[str, Any] = {"s3": S3Store, "gs": GCSStore, "az": AzureStore}
_BUCKET = re.compile(r"[A-Za-z0-9$][A-Za-z0-9._-]*")
_LONGEST_TRANSFER = timedelta(hours=1)


class Client:
    """How one host or bucket is reached."""

    def __init__(self, place: str, access: Access) -> None:
        self.place, self.is_web, options = place, locations.is_web(place), access.options_for(place)
        self.timeout, retries, most = (float(options.get(key, usual)) for key, usual in NUMBERS.items())
        self.retries, self.max_requests = int(retries), max(int(most), 1)
        scheme, _, name = place.partition("://")
        if not self.is_web and not _BUCKET.fullmatch(name):
            raise SourceError(place, "is not the name of a bucket", "Check the URL.")
        self.authorization = authorization(place, access) if self.is_web else ""
        self.config = {} if self.is_web else cloud_config(scheme, options)
        self.withheld_login = self.is_web and access.has_unplaced_login and not self.authorization
        self.access, self.cookies = access, CookieJar()
        self.by_urllib = bool(self.authorization)
        """After two redirects in a row, obstore would send a login to a host that it is not for."""

    def locate(self, url: str, writing: bool = False) -> tuple[Any, str]:
        """The store, and the URL's key in it."""
        if not self.is_web:
            # An upload hears nothing until it is over, which is no stall.
            timeout = _LONGEST_TRANSFER.total_seconds() if writing else self.timeout
            return _bucket(self.place, tuple(self.config.items()), timeout, self.timeout), locations.object_key(url)
        parts = urlsplit(url)
        key = unquote(parts.path[1:], errors="surrogateescape")
        # A store is slow to make, so a host shares one, unless the URL would not survive as a key.
        if parts.query or "%2f" in parts.path.lower() or "" in key.split("/") or not key.isprintable():
            return _host(url, self.timeout), ""
        return _host(self.place, self.timeout), key


def client_for(url: str) -> Client:
    access, place = current(), locations.place(url)
    if place not in access.clients:
        access.clients.setdefault(place, Client(place, access))
    return access.clients[place]


def _transport(read_timeout: float, connect_timeout: float) -> dict[str, Any]:
    """Retrying is left to us, since obstore's would not slow the other requests down."""
    waits = {"read_timeout": timedelta(seconds=read_timeout), "connect_timeout": timedelta(seconds=connect_timeout)}
    return {
        "client_options": {"allow_http": True, "timeout": _LONGEST_TRANSFER, **waits},
        "retry_config": {"max_retries": 0},
    }


@lru_cache(64)
def _host(url: str, timeout: float) -> HTTPStore:
    return HTTPStore.from_url(url, **_transport(timeout, timeout))


@lru_cache(64)
def _bucket(place: str, settings: tuple[tuple[str, str], ...], read_timeout: float, connect_timeout: float) -> Any:
    (scheme, _, name), config = place.partition("://"), dict(settings)
    extra = _transport(read_timeout, connect_timeout)
    if scheme == "az" and "account_name" not in config and "use_emulator" not in config:
        raise UsageError(f"{place}: its account is not known\nGive it with --storage-option account_name=NAME.")
    if scheme == "s3" and "secret_access_key" in config:
        # Through a provider, so that obstore does not add a session token from the environment.
        key, secret, token = (config.pop(name, None) for name in S3_KEYS)
        keys = {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": None}
        extra["credential_provider"] = lambda: keys
    if scheme == "s3" and "endpoint" in config and "AWS_ENDPOINT_URL_S3" in os.environ:
        config["aws_endpoint_url_s3"] = config["endpoint"]  # which would otherwise win
    try:
        return _STORES[scheme](name, config=config, **extra)
    except (BaseError, ValueError, KeyError):  # their text may quote a secret
        raise UsageError(
            f"{place}: its settings are not accepted ({', '.join(sorted(config))})\n"
            "Check --storage-option, the environment and any file of credentials."
        ) from None
