"""The assets of an item: the store, and for a store that is a folder, a file in it that a GET can fetch."""

import os
from typing import Any

from chunkbook.exporters.context import ExportContext
from chunkbook.storage import locations, trees

_MEDIA_TYPES_AND_ROLES = {
    ".parquet": ("application/x-parquet", "references"),
    ".json": ("application/json", "references"),
    ".icechunk": ("application/vnd.zarr+icechunk", "virtual"),
    ".vrt": ("application/xml", "virtual"),
    ".zarr": ("application/vnd.zarr", "zarr"),
}
_ROOT_DOCUMENTS = ("zarr.json", ".zmetadata", ".zgroup")


def assets_of(context: ExportContext, store: str) -> dict[str, Any]:
    """Return the assets of an item that points to the store at this path or URL."""
    output = context.request.output
    address = context.addresses.publish(store)
    href = _href(address, output)
    assets: dict[str, Any] = {"data": {"href": href, "roles": ["data"]}}
    for ending, (media_type, role) in _MEDIA_TYPES_AND_ROLES.items():
        if address.rstrip("/").lower().endswith(ending):
            assets["data"] = {"href": href, "type": media_type, "roles": ["data", role]}

    document = _root_document(store)
    if document:
        if not locations.is_url(address):
            document_href = f"{href}/{document}"
        elif locations.is_object(address) and trees.above(address) == trees.above(output):
            # This also leads there for a client that reaches the bucket over HTTPS.
            document_href = f"{href_beside(address)}/{document}"
        else:
            document_href = trees.below(address, document)
        assets["metadata"] = {"href": document_href, "type": "application/json", "roles": ["metadata"]}
    return assets


def href_beside(location: str) -> str:
    """Return how a document names a file in its own folder."""
    return _escaped(f"./{locations.file_name(location)}")


def _href(address: str, output: str) -> str:
    if locations.is_url(address):
        return address
    if locations.is_url(output):
        return _escaped(address)
    return _escaped(f"./{locations.relative_to(output, [address])[0]}")


def _escaped(path: str) -> str:
    """Only what a URL would misread is escaped, since pystac takes a local path letter for letter."""
    return path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")


def _root_document(store: str) -> str:
    """Return the name of the file that describes a store, or '' if none is known. No server is asked."""
    if store.rstrip("/").lower().endswith((".parquet", ".parq")):
        return ".zmetadata"
    if not locations.is_url(store):
        for name in _ROOT_DOCUMENTS:
            if os.path.isfile(os.path.join(store, name)):
                return name
    return ""
