"""Where an Icechunk repository and its sources lie: storage, containers, and the lines that open them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from chunkbook.errors import ExportError
from chunkbook.exporters.addresses import protocol_of
from chunkbook.extras import require
from chunkbook.spelling import option
from chunkbook.storage import locations


def library() -> Any:
    """Return the module `icechunk`, or raise with the way to install it."""
    return require("icechunk", "icechunk", "An Icechunk export")


def is_version_1() -> bool:
    """Return whether the installed Icechunk is the older one, which is all that Python 3.11 gets."""
    return bool(library().__version__.startswith("1."))


def repository_storage(location: str) -> Any:
    """Return Icechunk's storage for a path or an s3:// URL, with the credentials that are in force."""
    if not locations.is_url(location):
        return library().local_filesystem_storage(location)
    from chunkbook.storage.remote.credentials import s3_keys  # too slow to import for local work

    arguments = _s3_storage_arguments(location)
    if "anonymous" not in arguments:
        arguments |= {"from_env": None, **s3_keys(location)}
    return library().s3_storage(**arguments)


def _s3_storage_arguments(url: str) -> dict[str, Any]:
    """Return what `icechunk.s3_storage` needs. It holds no secret, so it can be printed."""
    options = _s3_options(url)
    login = {"anonymous": True} if options.pop("anonymous") else {"from_env": True}
    return {"bucket": urlsplit(url).netloc, "prefix": locations.object_key(url), **options, **login}


def _s3_options(url: str) -> dict[str, Any]:
    """Return how a bucket is reached. It holds no secret, so it can be saved in a repository."""
    from chunkbook.storage.remote.credentials import s3_settings

    settings = s3_settings(url)
    # With no region, Icechunk would ask a metadata address for one.
    options: dict[str, Any] = {"region": settings.region or "us-east-1", "anonymous": settings.anonymous}
    if settings.endpoint:
        options["endpoint_url"] = settings.endpoint
        options["allow_http"] = settings.endpoint.startswith("http:")
        options["force_path_style"] = True
    if settings.requester_pays:
        options["requester_pays"] = True
    return options


def url_of(address: str) -> str:
    """Return a source's address as Icechunk wants it: always a URL, with escapes."""
    if locations.is_object(address):
        return f"{locations.place(address)}/{quote(locations.object_key(address), '/=')}"
    return address if locations.is_url(address) else Path(address).as_uri()


def container_prefixes(urls: Iterable[str]) -> list[str]:
    """Return the folder that the URLs share, for each host, bucket or top folder of the disk."""
    by_root: dict[tuple[str, str], list[str]] = {}
    for url in urls:
        parts = urlsplit(url)
        root = parts.netloc or parts.path.split("/")[1]  # Icechunk refuses a container for the whole disk
        by_root.setdefault((parts.scheme, root), []).append(url)
    prefixes = []
    for in_root in by_root.values():
        shared = os.path.commonprefix(in_root)  # noqa: RUF071 (it is cut back to a folder below)
        if protocol_of(shared) != "file":
            # A reader decodes a location before it looks for its container, so an escape would never match.
            shared = shared.partition("%")[0]
        prefixes.append(unquote(shared[: shared.rindex("/") + 1]))
    return prefixes


def container(prefix: str) -> Any:
    """Return the container that tells readers how to reach the files under a prefix."""
    icechunk = library()
    match protocol_of(prefix):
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
                f"{prefix}: Icechunk cannot refer to files there\nGive their https:// address with {option('rewrite')}."
            )
    return icechunk.VirtualChunkContainer(prefix, store)


def opening_lines(output: str, prefixes: list[str], has_groups: bool) -> str:
    """Return the three lines of Python that open a repository whose containers have these prefixes."""
    if locations.is_url(output):
        arguments = ", ".join(f"{key}={value!r}" for key, value in _s3_storage_arguments(output).items())
        storage = f"s3_storage({arguments})"
    else:
        storage = f"local_filesystem_storage({locations.shown(output)!r})"
    allowed = ", ".join(f"{prefix!r}: {_credentials_code(prefix)}" for prefix in prefixes)
    function = "open_datatree" if has_groups else "open_dataset"
    return (
        f"storage = icechunk.{storage}\n"
        f"repo = icechunk.Repository.open(storage, authorize_virtual_chunk_access={{{allowed}}})\n"
        f"xarray.{function}(repo.readonly_session('main').store, engine='zarr', consolidated=False)"
    )


def _credentials_code(prefix: str) -> str:
    protocol = protocol_of(prefix)
    if protocol == "s3":
        source = "anonymous" if _s3_options(prefix)["anonymous"] else "from_env"
        return f"icechunk.Credentials.S3(icechunk.s3_{source}_credentials())"
    if protocol == "gs":
        return "icechunk.Credentials.Gcs(icechunk.gcs_credentials(anonymous=True))"
    if is_version_1():
        return "None"
    return "icechunk.credentials.HttpAccess" if protocol == "http" else "icechunk.credentials.LocalFileSystemAccess"
