"""What to log in with: from the options, a named profile, .netrc or the environment."""

import configparser
import netrc
import os
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from chunkbook.errors import UsageError
from chunkbook.storage.access import CLOUD_KEYS, PREFIXES, Access, current, is_true

_CREDENTIALS = {
    "s3": (("access_key_id", "secret_access_key"), ("web_identity_token_file", "role_arn")),
    "gs": (("service_account",), ("service_account_key",), ("application_credentials",), ("bearer_token",)),
    "az": (
        ("account_key",), ("sas_key",), ("token",), ("client_secret", "client_id", "tenant_id"),
        ("federated_token_file", "client_id", "tenant_id"),
    ),
}  # fmt: skip
_SPELLINGS = {
    "endpoint_url": "endpoint", "endpoint_url_s3": "endpoint", "sas_token": "sas_key", "access_key": "account_key",
    "service_account_path": "service_account",
}  # fmt: skip
S3_KEYS = ("access_key_id", "secret_access_key", "session_token")


class S3Settings(NamedTuple):
    """How a bucket is reached. It holds no secret."""

    endpoint: str | None
    region: str | None
    anonymous: bool
    requester_pays: bool


def s3_settings(url: str) -> S3Settings:
    """Those in force for an s3:// URL."""
    config = cloud_config("s3", current().options_for(url))
    pays = config.get("request_payer", "")
    return S3Settings(
        config.get("endpoint"),
        config.get("region") or config.get("default_region"),
        is_true(config["skip_signature"]),
        is_true(pays) or pays.lower() == "requester",
    )


def cloud_config(scheme: str, options: Mapping[str, str]) -> dict[str, str]:
    """obstore's configuration. Given no credentials it would ask a metadata address, so it is told not to sign."""
    given = {key: value for key, value in options.items() if key in CLOUD_KEYS[scheme]} | _prefixed(scheme, options)
    ambient = _prefixed(scheme, os.environ)
    profile = options.get("profile") or given.pop("profile", None)
    if scheme == "s3" and (name := profile or ("access_key_id" not in given | ambient and ambient.get("profile"))):
        given = _profile(name, needs_keys=not is_true(options.get("anonymous"))) | given
    usable = {*CLOUD_KEYS[scheme]}.union(*_CREDENTIALS[scheme])
    known = {key: value for key, value in ambient.items() if key in usable}
    if "access_key_id" in given:  # another account's session token is not to go with these keys
        known = {key: value for key, value in known.items() if key not in S3_KEYS}
    config = known | given
    signs = any(map(set(config).issuperset, _CREDENTIALS[scheme])) or is_true(config.get("use_azure_cli"))
    signs = signs or is_true(options.get("instance_role")) or is_true(config.get("use_emulator"))
    anonymous = not signs or is_true(options.get("anonymous") or (ambient | given).get("skip_signature"))
    if scheme == "s3" and not anonymous and ("access_key_id" in config) != ("secret_access_key" in config):
        raise UsageError("S3 needs both access_key_id and secret_access_key\nGive the other with --storage-option.")
    return config | {"skip_signature": str(anonymous).lower()}


def _prefixed(scheme: str, settings: Mapping[str, str]) -> dict[str, str]:
    found = {}
    for name, value in sorted(settings.items()):
        if value and (prefix := next(filter(name.lower().startswith, PREFIXES[scheme]), None)):
            key = name.lower().removeprefix(prefix)
            found[_SPELLINGS.get(key, key)] = value
    return found


def _profile(name: str, needs_keys: bool) -> dict[str, str]:
    found: dict[str, str] = {}
    for variable, file, section in (
        ("AWS_CONFIG_FILE", "config", name if name == "default" else f"profile {name}"),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials", name),
    ):
        parser, path = configparser.RawConfigParser(), os.path.expanduser(os.environ.get(variable, f"~/.aws/{file}"))
        try:
            parser.read(path)
        except (configparser.Error, UnicodeError):
            raise UsageError(f"{path}: is malformed\nCorrect it.") from None
        if parser.has_section(section):
            found |= parser[section]
    if needs_keys and "aws_secret_access_key" not in found:
        raise UsageError(
            f"the AWS profile {name!r} does not exist or holds no keys\n"
            "For single sign-on or a role, set the variables that `aws configure export-credentials` prints."
        )
    names = {f"aws_{key}": key for key in S3_KEYS} | {"region": "region", "endpoint_url": "endpoint"}
    return {key: found[name] for name, key in names.items() if name in found}


def authorization(url: str, access: Access) -> str:
    """The header for a web server, or ''."""
    options = access.options_for(url)
    if is_true(options.get("anonymous")):
        return ""
    if token := options.get("bearer_token"):
        return f"Bearer {token}"
    login = (options["username"], options.get("password", "")) if "username" in options else _netrc(url, access)
    return f"Basic {b64encode(':'.join(login).encode()).decode()}" if login else ""


def _netrc(url: str, access: Access) -> tuple[str, str] | None:
    """A recipe could name any host, so `default` is not used; nor can it have a password sent in the clear."""
    parts, path = urlsplit(url), os.path.expanduser(os.environ.get("NETRC", "~/.netrc"))
    if parts.scheme != "https" and not access.is_named(url) and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        return None
    try:
        entry = netrc.netrc(path).hosts.get(parts.hostname or "") if parts.hostname != "default" else None
    except OSError:
        return None
    except (netrc.NetrcParseError, UnicodeError):
        raise UsageError(f"{path}: is malformed\nCorrect it, or pass --storage-option anonymous=true.") from None
    return entry and (entry[0], entry[2])
