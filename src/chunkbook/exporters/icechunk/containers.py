"""How readers of an Icechunk repository reach its sources: URLs, containers, and the lines that open it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from chunkbook.errors import ExportError
from chunkbook.exporters.addresses import protocol_of
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.storage.write.icechunk_storage import library, s3_options, storage_code


def url_of(address: str) -> str:
    """Return a source's address as Icechunk wants it: always a URL, with escapes."""
    if locations.is_object(address):
        return f"{locations.place(address)}/{quote(locations.object_key(address), '/=')}"
    if locations.is_url(address):
        return address
    # `as_uri` gives the same, but is slow.
    return f"file://{quote(os.fsencode(address))}" if address.startswith("/") else Path(address).as_uri()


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
            store = icechunk.s3_store(**s3_options(prefix))
        case "gs":
            store = icechunk.gcs_store()
        case _:
            raise ExportError(
                f"{prefix}: Icechunk cannot refer to files there\nGive their https:// address with {option('rewrite')}."
            )
    return icechunk.VirtualChunkContainer(prefix, store)


def opening_lines(output: str, prefixes: list[str], has_groups: bool) -> str:
    """Return the three lines of Python that open a repository whose containers have these prefixes."""
    allowed = ", ".join(f"{prefix!r}: {_credentials_code(prefix)}" for prefix in prefixes)
    function = "open_datatree" if has_groups else "open_dataset"
    return (
        f"storage = {storage_code(output)}\n"
        f"repo = icechunk.Repository.open(storage, authorize_virtual_chunk_access={{{allowed}}})\n"
        f"xarray.{function}(repo.readonly_session('main').store, engine='zarr', consolidated=False)"
    )


def _credentials_code(prefix: str) -> str:
    protocol = protocol_of(prefix)
    if protocol == "s3":
        source = "anonymous" if s3_options(prefix)["anonymous"] else "from_env"
        return f"icechunk.Credentials.S3(icechunk.s3_{source}_credentials())"
    if protocol == "gs":
        return "icechunk.Credentials.Gcs(icechunk.gcs_credentials(anonymous=True))"
    name = "HttpAccess" if protocol == "http" else "LocalFileSystemAccess"
    # Icechunk 1 and the first releases of Icechunk 2 take None instead.
    return f"icechunk.credentials.{name}" if hasattr(library().credentials, name) else "None"
