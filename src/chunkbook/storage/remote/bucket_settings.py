"""A bucket's settings, from the storage options, the environment and the AWS profile. Nothing here makes a request."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from chunkbook.errors import UsageError
from chunkbook.spelling import option
from chunkbook.storage.access import CLOUD_KEYS, CLOUD_PREFIXES, is_true

S3_KEYS = ("access_key_id", "secret_access_key", "session_token")

_WEB_IDENTITY = ("web_identity_token_file", "role_arn")
_CREDENTIALS = {
    "s3": (("access_key_id", "secret_access_key"), _WEB_IDENTITY),
    "gs": (("service_account",), ("service_account_key",), ("application_credentials",), ("bearer_token",)),
    "az": (
        ("account_key",), ("sas_key",), ("token",), ("client_secret", "client_id", "tenant_id"),
        ("federated_token_file", "client_id", "tenant_id"),
    ),
}  # fmt: skip
"""The ways to log in to each kind of bucket. A way needs all of its keys."""
_ALIASES = {
    "endpoint_url": "endpoint", "endpoint_url_s3": "endpoint", "sas_token": "sas_key", "access_key": "account_key",
    "service_account_path": "service_account",
}  # fmt: skip
_RARE_VARIABLES = ("s3_express", "sse_customer_key_base64", "encryption_key")
"""What else in the environment changes how objects are read."""
_PROFILE_LOGINS = ("role_arn", "sso_session", "sso_start_url", "credential_process", "login_session")
"""The entries of an AWS profile that lead to temporary keys."""
_CONTAINER_VARIABLES = ("container_credentials_relative_uri", "container_credentials_full_uri")
_REGION = re.compile(r"[A-Za-z0-9._-]+")


class KeySource(Enum):
    """Where the keys for S3 come from."""

    CONFIG = auto()
    """They are in the settings' `config`."""
    WEB_IDENTITY = auto()
    """A token in a file is exchanged for them."""
    KEY_SERVER = auto()
    """The URL in the option `s3credentials` hands them out."""
    SDK_CHAIN = auto()
    """botocore finds them: in a profile, by single sign-on or a role, or from a container or an instance."""


@dataclass(frozen=True)
class BucketSettings:
    """How a bucket is reached."""

    config: dict[str, str] = field(repr=False)
    """The settings and credentials, under obstore's names."""
    is_anonymous: bool
    """Whether no credentials are sent: because there are none, or because the user said so."""
    instance_role: bool = False
    """Whether the machine's metadata service may be asked for credentials."""

    # For S3 only.
    key_source: KeySource = KeySource.CONFIG
    profile: str | None = None
    """The AWS profile that the options name."""
    were_keys_given: bool = False
    """Whether the options say which keys to use. Otherwise they were found on this machine, and may be stale."""

    @property
    def region(self) -> str | None:
        return self.config.get("region", self.config.get("default_region"))

    @property
    def requester_pays(self) -> bool:
        payer = self.config.get("request_payer", "")
        return is_true(payer) or payer.lower() == "requester"


def bucket_settings(scheme: str, options: Mapping[str, str]) -> BucketSettings:
    """Return the settings of an 's3', 'gs' or 'az' bucket with these storage options."""
    given = {key: value for key, value in options.items() if key in CLOUD_KEYS[scheme]}
    given.update(_with_prefix(scheme, options))
    variables = _with_prefix(scheme, os.environ)
    wants_anonymous = is_true(options.get("anonymous", (variables | given).get("skip_signature")))
    instance_role = is_true(options.get("instance_role"))
    if scheme == "s3":
        return _s3_settings(options, given, variables, wants_anonymous)

    config = _usable(scheme, variables) | given
    # Without credentials obstore would ask a metadata address for some, so it must be told not to sign.
    can_sign = instance_role or _has_credentials(scheme, config)
    return BucketSettings(config, is_anonymous=wants_anonymous or not can_sign, instance_role=instance_role)


def for_azure_account(settings: BucketSettings, account: str) -> BucketSettings:
    """Return the settings for a URL that names its account. Another account's keys and endpoint do not apply."""
    config = dict(settings.config)
    if config.get("account_name", account) != account:
        for key in ("account_key", "sas_key", "endpoint"):
            config.pop(key, None)
    config["account_name"] = account
    can_sign = settings.instance_role or _has_credentials("az", config)
    return replace(settings, config=config, is_anonymous=settings.is_anonymous or not can_sign)


def needs_obstore_to_read(scheme: str, settings: BucketSettings) -> bool:
    """Return whether reading needs something that only obstore can do: a kind of login, or a rare setting."""
    config = settings.config
    if not set(config) <= {*CLOUD_KEYS[scheme], "skip_signature", "allow_http"}:
        return True
    if is_true(config.get("use_emulator")) or is_true(config.get("use_fabric_endpoint")):
        return True
    if scheme == "s3" or settings.is_anonymous:
        return False
    without_sas = {key: value for key, value in config.items() if key != "sas_key"}
    has_only_sas = "sas_key" in config and not _has_credentials(scheme, without_sas)
    return not has_only_sas


def _has_credentials(scheme: str, config: Mapping[str, str]) -> bool:
    if is_true(config.get("use_azure_cli")) or is_true(config.get("use_emulator")):
        return True
    return any(_has_all(config, keys) for keys in _CREDENTIALS[scheme])


def _has_all(config: Mapping[str, str], keys: tuple[str, ...]) -> bool:
    return all(key in config for key in keys)


def _with_prefix(scheme: str, settings: Mapping[str, str]) -> dict[str, str]:
    """Return the settings whose names start with the cloud's prefix, such as AWS_, under their bare names."""
    found = {}
    for name, value in sorted(settings.items()):  # so that AWS_ENDPOINT_URL_S3 wins over AWS_ENDPOINT_URL
        prefixes = [prefix for prefix in CLOUD_PREFIXES[scheme] if name.lower().startswith(prefix)]
        if value and prefixes:
            key = name.lower().removeprefix(prefixes[0])
            found[_ALIASES.get(key, key)] = value
    return found


def _usable(scheme: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the environment's settings without those that are meant for other programs."""
    known = {*CLOUD_KEYS[scheme], *_RARE_VARIABLES}.union(*_CREDENTIALS[scheme])
    return {key: value for key, value in variables.items() if key in known}


def _s3_settings(
    options: Mapping[str, str], given: Mapping[str, str], variables: Mapping[str, str], wants_anonymous: bool
) -> BucketSettings:
    given = dict(given)
    profile_option = options.get("profile", given.pop("profile", None))
    were_keys_given = bool(profile_option) or "s3credentials" in options or _has_credentials("s3", given)
    ambient = _usable("s3", variables)
    if were_keys_given or "access_key_id" in given:
        # The environment's credentials may be another account's, and no part of them must go with these.
        ambient = {key: value for key, value in ambient.items() if key not in (*S3_KEYS, *_WEB_IDENTITY)}

    profile: dict[str, Any] = {}
    if profile_option:
        profile = aws_profile(profile_option)
        config = ambient | _profile_config(profile) | given
    elif were_keys_given:
        config = ambient | given
    else:
        profile = aws_profile(variables.get("profile", "default"))
        is_chosen = "profile" in variables and "access_key_id" not in ambient
        from_profile = _profile_config(profile)
        config = (ambient | from_profile if is_chosen else from_profile | ambient) | given

    key_source = _key_source(options, config, profile, variables)
    settings = BucketSettings(
        config,
        is_anonymous=wants_anonymous or key_source is None,
        instance_role=is_true(options.get("instance_role")),
        key_source=key_source or KeySource.CONFIG,
        profile=profile_option,
        were_keys_given=were_keys_given,
    )
    if not wants_anonymous:
        needed_profile = profile_option if were_keys_given else variables.get("profile")
        _check_credentials(settings, profile, needed_profile)
    if not _REGION.fullmatch(settings.region or "unset"):
        raise UsageError("the S3 region is malformed\nGive a name such as eu-west-1.")
    return settings


def _key_source(
    options: Mapping[str, str], config: Mapping[str, str], profile: Mapping[str, Any], variables: Mapping[str, str]
) -> KeySource | None:
    if "access_key_id" in config and "secret_access_key" in config:
        return KeySource.CONFIG
    if "s3credentials" in options:
        return KeySource.KEY_SERVER
    if _has_all(config, _WEB_IDENTITY):
        return KeySource.WEB_IDENTITY
    is_in_container = any(name in variables for name in _CONTAINER_VARIABLES)
    if _has_login(profile) or is_in_container or is_true(options.get("instance_role")):
        return KeySource.SDK_CHAIN
    return None


def _check_credentials(settings: BucketSettings, profile: Mapping[str, Any], profile_name: str | None) -> None:
    uses_profile = settings.is_anonymous or settings.key_source is KeySource.SDK_CHAIN
    if profile_name and uses_profile and (settings.is_anonymous or not profile):
        raise UsageError(
            f"the AWS profile {profile_name!r} does not exist or has no way to log in\n"
            "Check its name, or set it up with `aws configure`."
        )
    has_id = "access_key_id" in settings.config
    has_secret = "secret_access_key" in settings.config
    if not settings.is_anonymous and has_id != has_secret:
        raise UsageError(
            f"S3 needs both access_key_id and secret_access_key\nGive the other with {option('storage_options')}."
        )


def aws_files() -> tuple[str, str]:
    """Return the paths of the AWS tools' file of settings and file of keys."""
    config = os.environ.get("AWS_CONFIG_FILE", "~/.aws/config")
    credentials = os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")
    return os.path.expanduser(config), os.path.expanduser(credentials)


def aws_profile(name: str) -> dict[str, Any]:
    """Return the entries of an AWS profile, or nothing if there is no such profile."""
    if not any(map(os.path.isfile, aws_files())):
        return {}  # without importing botocore, which is slow
    from botocore.exceptions import ConfigParseError
    from botocore.session import Session

    try:
        whole = Session().full_config
    except ConfigParseError as error:
        raise UsageError(f"{error.kwargs['path']}: is malformed\nCorrect it.") from None
    profile = dict(whole["profiles"].get(name, {}))
    for_s3 = whole.get("services", {}).get(profile.get("services"), {}).get("s3")
    if isinstance(for_s3, dict) and "endpoint_url" in for_s3:
        profile["endpoint_url"] = for_s3["endpoint_url"]
    return profile


def _profile_config(profile: Mapping[str, Any]) -> dict[str, str]:
    names = {"region": "region", "endpoint_url": "endpoint"}
    return {key: profile[name] for name, key in names.items() if profile.get(name)}


def _has_login(profile: Mapping[str, Any]) -> bool:
    return any(name in profile for name in ("aws_secret_access_key", *_PROFILE_LOGINS))


def lasting_keys(profile_name: str | None) -> dict[str, str]:
    """Return the keys that are written in a profile, if they are what it logs in with. None is the usual profile."""
    profile = aws_profile(profile_name or os.environ.get("AWS_PROFILE", "default"))
    if any(name in profile for name in _PROFILE_LOGINS):
        return {}
    return {key: profile[f"aws_{key}"] for key in S3_KEYS if f"aws_{key}" in profile}
