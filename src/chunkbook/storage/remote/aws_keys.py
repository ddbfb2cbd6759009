"""The keys that sign requests to S3. botocore finds them, and renews temporary ones before they expire."""

import json
import math
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from botocore import credentials as botocore_credentials
from botocore import exceptions
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest

from chunkbook.errors import ChunkbookError
from chunkbook.storage import locations
from chunkbook.storage.access import NUMBER_DEFAULTS
from chunkbook.storage.remote import network
from chunkbook.storage.remote.bucket_settings import BucketSettings, KeySource
from chunkbook.storage.remote.failures import Failure, NoCredentials, PageInstead, storage_option
from chunkbook.storage.remote.web import WebServer

_PAUSE = 5.0
"""The least seconds between two searches for keys, so that many failing requests cause only one."""

network.keep_out_of_logs("botocore")


class KeyServer(NamedTuple):
    """A URL that hands out temporary keys to those who log in, as NASA's archives have."""

    url: str
    client: WebServer


class AwsKeys:
    """The keys for one bucket. Threads share it. They are not looked for until they are needed."""

    def __init__(self, settings: BucketSettings, options: Mapping[str, str], key_server: KeyServer | None) -> None:
        timeout = float(options.get("timeout", NUMBER_DEFAULTS["timeout"]))
        self._find = partial(_find_credentials, settings, timeout, key_server)
        self._lock = threading.Lock()
        self._credentials: Any = None
        self._failure: Failure | None = None
        self._failed_at = -math.inf
        self._renewed_at = -math.inf

    def current(self) -> dict[str, str]:
        """Return keys that are valid now, by the names in S3_KEYS.

        Raises:
            NoCredentials: There are none, or they have expired and cannot be renewed.
        """
        with self._lock:
            if self._failure and time.monotonic() < self._failed_at + _PAUSE:
                raise self._failure
            try:
                return self._frozen()
            except Failure as failure:
                self._failure = failure
                self._failed_at = time.monotonic()
                raise

    def renew(self, refused: Mapping[str, str]) -> bool:
        """Look for keys again, since S3 has refused these. Return whether there are other keys now."""
        with self._lock:
            if time.monotonic() > self._renewed_at + _PAUSE:
                self._renewed_at = time.monotonic()
                self._credentials = None
        return self.current() != refused

    def _frozen(self) -> dict[str, str]:
        try:
            if self._credentials is None:
                self._credentials = self._find()
            frozen = self._credentials.get_frozen_credentials()
        except (Failure, ChunkbookError):
            raise
        except Exception as error:  # botocore's providers pass on whatever their files and programs cause
            raise _no_credentials(error) from None
        keys = {"access_key_id": frozen.access_key, "secret_access_key": frozen.secret_key}
        if frozen.token:
            keys["session_token"] = frozen.token
        return keys


def signed(method: str, url: str, headers: Mapping[str, str], keys: Mapping[str, str], region: str) -> dict[str, str]:
    """Return the headers of a request without a body, together with those that sign it."""
    request = AWSRequest(method, url, headers)
    S3SigV4Auth(_fixed_credentials(keys), "s3", region).add_auth(request)
    return dict(request.headers.items())


def _fixed_credentials(keys: Mapping[str, str]) -> Any:
    return botocore_credentials.Credentials(keys["access_key_id"], keys["secret_access_key"], keys.get("session_token"))


def _no_credentials(error: Exception) -> NoCredentials:
    if isinstance(error, exceptions.SSOError | exceptions.TokenRetrievalError):
        reason = "the AWS single sign-on has expired, or was never made"
        return NoCredentials(reason, remedy="Log in with `aws sso login`, and try again.")
    # The name of the error says what went wrong. Its text might quote a secret.
    reason = f"the AWS credentials could not be got ({type(error).__name__})"
    return NoCredentials(reason, remedy="Check them with `aws sts get-caller-identity`.")


def _find_credentials(settings: BucketSettings, timeout: float, key_server: KeyServer | None) -> Any:
    """Return botocore's object for the keys, which renews them when it is asked for them."""
    if settings.key_source is KeySource.CONFIG:
        return _fixed_credentials(settings.config)
    if key_server is not None:
        return _renewed_by(partial(_ask_key_server, key_server))
    session = sdk_session(settings, timeout)
    if settings.key_source is KeySource.WEB_IDENTITY:
        return _renewed_by(_web_identity(session, settings).fetch_credentials)
    if not settings.instance_role and _role_starts_from_instance(session):
        remedy = f"Allow that with {storage_option('instance_role', True)}."
        raise NoCredentials("the AWS profile takes its credentials from the machine's metadata service", remedy=remedy)
    credentials = session.get_credentials()
    if credentials is None:
        raise NoCredentials("no AWS credentials were found", remedy="Check the profile, or the machine's role.")
    return credentials


def _renewed_by(fetch: Callable[[], dict[str, str]]) -> Any:
    return botocore_credentials.DeferredRefreshableCredentials(fetch, method="chunkbook")


def sdk_session(settings: BucketSettings, timeout: float) -> Any:
    """Return a botocore session whose chain of credentials asks no metadata service, unless the settings allow it."""
    from botocore.config import Config
    from botocore.session import Session

    network.keep_out_of_logs("botocore")
    session = Session(profile=settings.profile)
    session.set_default_client_config(
        Config(connect_timeout=timeout, read_timeout=timeout, retries={"max_attempts": 2})
    )
    if not settings.instance_role:
        session.set_config_variable("defaults_mode", "legacy")  # 'auto' would ask the service for the region
        session.get_component("credential_provider").remove(botocore_credentials.InstanceMetadataProvider.METHOD)
    return session


def _role_starts_from_instance(session: Any) -> bool:
    """A role's `credential_source` reaches the metadata service by a way of its own, outside the chain."""
    profiles = session.full_config["profiles"]
    name = session.profile or "default"
    for _ in profiles:  # source profiles may go in a circle
        profile = profiles.get(name, {})
        if profile.get("credential_source", "").lower() == "ec2instancemetadata":
            return True
        name = profile.get("source_profile")
    return False


def _web_identity(session: Any, settings: BucketSettings) -> Any:
    config = settings.config
    session_name = {"RoleSessionName": config["role_session_name"]} if "role_session_name" in config else {}
    return botocore_credentials.AssumeRoleWithWebIdentityCredentialFetcher(
        client_creator=partial(
            session.create_client, region_name=settings.region or "us-east-1", endpoint_url=config.get("sts_endpoint")
        ),
        web_identity_token_loader=botocore_credentials.FileWebIdentityTokenLoader(config["web_identity_token_file"]),
        role_arn=config["role_arn"],
        extra_args=session_name,
    )


def _ask_key_server(server: KeyServer) -> dict[str, str]:
    """Return new keys from an `s3credentials` URL, in the form that botocore takes."""
    try:
        page = network.request(server.client, partial(server.client.read_page, server.url))
        return _parse_keys(page.data, page.url)
    except Failure as failure:
        error = network.error_for(server.client, server.url, failure)
        reason = f"no keys came from {locations.shown(server.url)}: {error.cause}"
        raise NoCredentials(reason, remedy=error.remedy) from None


def _parse_keys(data: bytes, url: str) -> dict[str, str]:
    try:
        document = json.loads(data)
        expires = datetime.fromisoformat(document["expiration"])
        return {
            "access_key": document["accessKeyId"],
            "secret_key": document["secretAccessKey"],
            "token": document["sessionToken"],
            "expiry_time": expires.replace(tzinfo=expires.tzinfo or UTC).isoformat(),
        }
    except (ValueError, KeyError, TypeError):
        raise PageInstead("it sent something else (a login page?)", host=locations.place(url)) from None
