"""Where an Icechunk repository and its sources lie: storage, containers, and the lines that open them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from chunkbook.errors import ExportError
from chunkbook.exporters.addresses import scheme
from chunkbook.extras import require
from chunkbook.storage import access, locations
from chunkbook.storage.remote.credentials import S3_KEYS, cloud_config, s3_settings


def library() -> Any:
    return require("icechunk", "icechunk", "An Icechunk export")


def is_recent() -> bool:
    return not library().__version__.startswith("1.")


def storage(output: str) -> Any:
    if not locations.is_url(output):
        return library().local_filesystem_storage(output)
    config = cloud_config("s3", access.current().options_for(output))
    keys = {key: config[key] for key in S3_KEYS if key in config and not s3_settings(output).anonymous}
    return library().s3_storage(**_s3_place(output) | ({"from_env": None, **keys} if keys else {}))


def _s3_place(url: str) -> dict[str, Any]:
    options = _s3_options(url)
    login = {"anonymous": True} if options.pop("anonymous") else {"from_env": True}
    return {"bucket": urlsplit(url).netloc, "prefix": locations.object_key(url), **options, **login}


def _s3_options(url: str) -> dict[str, Any]:
    """They hold no secret. With no region, Icechunk would ask a metadata address for one."""
    endpoint, region, anonymous, _ = s3_settings(url)
    options: dict[str, Any] = {"region": region or "us-east-1", "anonymous": anonymous}
    if endpoint:
        options |= {"endpoint_url": endpoint, "allow_http": endpoint.startswith("http:"), "force_path_style": True}
    return options


def url_of(address: str) -> str:
    if locations.is_object(address):
        return f"{locations.place(address)}/{quote(locations.object_key(address), '/=')}"
    return address if locations.is_url(address) else Path(address).as_uri()


def prefixes_of(urls: Iterable[str]) -> list[str]:
    """One container for each host or bucket, and for local files the folders that they share."""
    by_root: dict[str, list[str]] = {}
    for url in urls:
        parts = urlsplit(url)
        root = parts.netloc or parts.path.split("/")[1]  # Icechunk refuses a container for the whole disk
        by_root.setdefault(f"{parts.scheme} {root}", []).append(url)
    shared = [os.path.commonprefix(some) for some in by_root.values()]  # noqa: RUF071 (cut to a folder next)
    # A reader decodes a location before it looks for its container, so a prefix with an escape would never match.
    plain = [start if scheme(start) == "file" else start.partition("%")[0] for start in shared]
    return [unquote(start[: start.rindex("/") + 1]) for start in plain]


def container(prefix: str) -> Any:
    icechunk = library()
    match scheme(prefix):
        case "file":
            store = icechunk.local_filesystem_store(locations.from_user(prefix.replace("%", "%25")))
        case "http":
            store = icechunk.http_store()
        case "s3":
            store = icechunk.s3_store(**_s3_options(prefix))
        case "gs":
            store = icechunk.gcs_store()
        case _:
            raise ExportError(
                f"{prefix}: Icechunk cannot refer to files there\nGive their https:// address with --rewrite."
            )
    return icechunk.VirtualChunkContainer(prefix, store)


def _authorization(prefix: str) -> str:
    match scheme(prefix):
        case "s3":
            source = "anonymous" if s3_settings(prefix).anonymous else "from_env"
            return f"icechunk.Credentials.S3(icechunk.s3_{source}_credentials())"
        case "gs":
            return "icechunk.Credentials.Gcs(icechunk.gcs_credentials(anonymous=True))"
        case kind:
            name = "HttpAccess" if kind == "http" else "LocalFileSystemAccess"
            return f"icechunk.credentials.{name}" if is_recent() else "None"


def opening_lines(output: str, prefixes: list[str], has_groups: bool) -> str:
    allowed = ", ".join(f"{prefix!r}: {_authorization(prefix)}" for prefix in prefixes)
    if locations.is_url(output):
        place = f"s3_storage({', '.join(f'{key}={value!r}' for key, value in _s3_place(output).items())})"
    else:
        place = f"local_filesystem_storage({locations.shown(output)!r})"
    function = "open_datatree" if has_groups else "open_dataset"
    return (
        f"storage = icechunk.{place}\n"
        f"repo = icechunk.Repository.open(storage, authorize_virtual_chunk_access={{{allowed}}})\n"
        f"xarray.{function}(repo.readonly_session('main').store, engine='zarr', consolidated=False)"
    )
