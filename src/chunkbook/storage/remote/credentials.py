"""How a bucket is reached, for the exports that hand this on to other libraries."""

from collections.abc import Mapping
from typing import NamedTuple

from chunkbook.storage.remote import network
from chunkbook.storage.remote.bucket_settings import S3_KEYS, KeySource, bucket_settings, lasting_keys
from chunkbook.storage.remote.clients import bucket_for

__all__ = ["S3_KEYS", "S3Settings", "cloud_config", "s3_keys", "s3_settings"]


class S3Settings(NamedTuple):
    """How a bucket on S3 is reached. It holds no secret."""

    endpoint: str | None
    region: str | None
    anonymous: bool
    requester_pays: bool


def s3_settings(url: str) -> S3Settings:
    """Return the settings for an s3:// URL, under the storage options in force. It makes no request.

    What earlier requests have shown comes first: the bucket's true region, and that it is read without the keys
    on this machine because they are stale.
    """
    bucket = bucket_for(url)
    return S3Settings(
        endpoint=bucket.settings.config.get("endpoint"),
        region=bucket.region,
        anonymous=bucket.settings.is_anonymous or bucket.works_only_unsigned,
        requester_pays=bucket.settings.requester_pays,
    )


def s3_keys(url: str) -> dict[str, str]:
    """Return the keys that sign requests for an s3:// URL now, by the names in S3_KEYS, or none if it is anonymous.

    They may come from single sign-on, a role or a key server, so this may make requests.
    """
    bucket = bucket_for(url)
    if bucket.settings.is_anonymous:
        return {}
    config = network.ask(bucket, url, bucket.obstore_config)
    return {name: config[name] for name in S3_KEYS if name in config}


def cloud_config(scheme: str, options: Mapping[str, str]) -> dict[str, str]:
    """Return the settings of an 's3', 'gs' or 'az' bucket with these options, under obstore's names.

    It makes no request. So of S3's keys it has only those that are written down; `s3_keys` gets any kind.
    """
    settings = bucket_settings(scheme, options)
    config = settings.config | {"skip_signature": str(settings.is_anonymous).lower()}
    if settings.key_source is KeySource.SDK_CHAIN:
        config.update(lasting_keys(settings.profile))
    return config
