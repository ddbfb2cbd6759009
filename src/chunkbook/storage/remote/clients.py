"""Picking the client for a host or a bucket, and keeping it, with its cookies and keys, for as long as it fits."""

import os
import re
import threading
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from chunkbook.errors import SourceError, UsageError
from chunkbook.storage import locations
from chunkbook.storage.access import Access, current, login_in
from chunkbook.storage.remote import logins, network
from chunkbook.storage.remote.bucket_settings import (
    BucketSettings,
    KeySource,
    aws_files,
    bucket_settings,
    for_azure_account,
    needs_obstore_to_read,
)
from chunkbook.storage.remote.failures import storage_option
from chunkbook.storage.remote.interface import Bucket, Client

if TYPE_CHECKING:
    from chunkbook.storage.remote.aws_keys import AwsKeys
    from chunkbook.storage.remote.web import WebServer

# The clients' modules are imported only when one is made, since their libraries are slow to import.

_BUCKET_NAME = re.compile(r"[A-Za-z0-9$][A-Za-z0-9._-]*")
_AZURE_ACCOUNT = re.compile(r"[A-Za-z0-9-]+")


def client_for(url: str) -> Client:
    """Return the client for a URL's host or bucket, under the storage options that are in force."""
    access = current()
    place = locations.place(url)
    key = (os.getpid(), place)
    if key not in access.clients:
        with _shared.lock:
            access.clients[key] = _shared.client(place, _needed_for(place, access), _surroundings())
    return access.clients[key]


def _needed_for(place: str, access: Access) -> Access:
    """Return the options that a client can use. Only a web server's redirects bring in those of other places."""
    options = access.options_for(place)
    if locations.is_web(place) or "s3credentials" in options:
        return access
    return Access({place: options})


def bucket_for(url: str) -> Bucket:
    """Return the client for a URL in a bucket."""
    client = client_for(url)
    assert isinstance(client, Bucket)
    return client


def web_server_for(url: str) -> "WebServer":
    """Return the client for an http(s) URL."""
    from chunkbook.storage.remote.web import WebServer

    client = client_for(url)
    assert isinstance(client, WebServer)
    return client


def _surroundings() -> Hashable:
    """Return what a client depends on besides the options: the environment, and the files of credentials."""
    files = []
    for path in (logins.netrc_path(), *aws_files()):
        try:
            status = os.stat(path)
        except OSError:
            continue
        files.append((path, status.st_ino, status.st_size, status.st_mtime_ns))
    return tuple(os.environ.items()), tuple(files)


def _new_client(place: str, access: Access, surroundings: Hashable) -> Client:
    """`surroundings` only keys the cache."""
    if locations.is_web(place):
        from chunkbook.storage.remote.web import WebServer

        return WebServer(place, access)

    scheme = place.partition("://")[0]
    options = access.options_for(place)
    settings = _checked_settings(place, options)
    if needs_obstore_to_read(scheme, settings):
        from chunkbook.storage.remote.obstores import ObstoreBucket

        # With an instance role, obstore looks for keys itself, since its rare settings say where.
        uses_our_keys = scheme == "s3" and not settings.instance_role
        return ObstoreBucket(place, options, settings, _aws_keys(place, access, settings) if uses_our_keys else None)
    if scheme == "az":
        from chunkbook.storage.remote.azure import AzureContainer

        return AzureContainer(place, options, settings)
    from chunkbook.storage.remote.s3 import PublicGoogleBucket, S3Bucket

    if scheme == "gs":
        return PublicGoogleBucket(place, options, settings)
    return S3Bucket(place, options, settings, _aws_keys(place, access, settings))


def _checked_settings(place: str, options: Mapping[str, str]) -> BucketSettings:
    scheme, _, authority = place.partition("://")
    name, at_sign, account = authority.partition("@")
    if not _BUCKET_NAME.fullmatch(name) or (at_sign and scheme != "az"):
        raise SourceError(place, "is not the name of a bucket", "Check the URL.")
    settings = bucket_settings(scheme, options)
    if at_sign:
        # A recipe must not be able to draw a token to a host of its choice.
        if not _AZURE_ACCOUNT.fullmatch(account):
            remedy = f"Write az://{name}/..., and give {storage_option('endpoint', 'URL')} and the account's name."
            raise SourceError(place, "is not on Azure's public cloud", remedy)
        settings = for_azure_account(settings, account)
    if scheme == "az" and "account_name" not in settings.config and "use_emulator" not in settings.config:
        raise UsageError(f"{place}: its account is not known\nGive it with {storage_option('account_name', 'NAME')}.")
    for key in ("endpoint", "base_url"):
        if key in settings.config and not locations.is_web(settings.config[key]):
            raise UsageError(f"{place}: its {key} is not a URL\nBegin it with https:// or http://.")
    return settings


def _aws_keys(place: str, access: Access, settings: BucketSettings) -> "AwsKeys | None":
    if settings.is_anonymous:
        return None
    from chunkbook.storage.remote.aws_keys import AwsKeys, KeyServer
    from chunkbook.storage.remote.web import WebServer

    options = access.options_for(place)
    key_server = None
    if settings.key_source is KeySource.KEY_SERVER:
        url = options["s3credentials"]
        host = locations.place(url)
        # The user named this URL, so it gets a login that was given for the bucket, or for no place.
        with_login = Access({host: login_in(options)}).plus(access).naming([url])
        key_server = KeyServer(url, WebServer(host, with_login))
    return AwsKeys(settings, options, key_server)


class _SharedClients:
    """The clients of this process. Calls and Dask tasks with equal options share one, and so log in once."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.client = lru_cache(64)(_new_client)


_shared = _SharedClients()
network.after_fork(_shared.__init__)  # type: ignore[misc]
