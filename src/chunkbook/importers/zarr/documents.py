"""Finding the metadata of a Zarr store's groups and arrays."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from chunkbook.errors import FormatError, SourceError, SourceUnavailable
from chunkbook.importers.common.hierarchy import Documents
from chunkbook.importers.common.keys import read_json, refuse_broken_link
from chunkbook.storage import locations, trees

_MAX_GROUP_DEPTH = 32
_CONSOLIDATE = "Run zarr.consolidate_metadata on it, or index a local copy."


def find_documents(root: str, zmetadata: Mapping[str, Any]) -> Documents:
    """Return all the metadata documents of the store at `root`, or none if no store is there.

    `zmetadata` is the store's .zmetadata, or is empty. Consolidated metadata is preferred, as it is by xarray.
    """
    documents = _documents_at(root, "")
    format3_root = documents.get("zarr.json", {})
    if format3_root.get("consolidated_metadata"):
        nodes = format3_root["consolidated_metadata"]["metadata"]
        documents |= {f"{path}/zarr.json": node for path, node in nodes.items()}
    elif zmetadata and not format3_root:
        documents = zmetadata["metadata"]
    elif _is_group(documents, ""):
        documents |= _walk_groups(root)

    has_members = any("/" in key for key in documents)
    if locations.is_web(root) and _is_group(documents, "") and not has_members:
        raise SourceError(root, "no array is found in its consolidated metadata or its index page", _CONSOLIDATE)
    return documents


def _walk_groups(root: str) -> dict[str, Any]:
    """Return the documents below the root group, by listing one group after another."""
    documents: dict[str, Any] = {}
    unlisted_groups = deque([""])
    seen_folders = {locations.canonical(root)}  # a linked folder can contain itself
    while unlisted_groups:
        group = unlisted_groups.popleft()
        for name in _member_names(root, group):
            prefix = f"{group}{name}/"
            documents |= _documents_at(root, prefix)
            folder = locations.canonical(trees.below(root, prefix))
            if _is_group(documents, prefix) and folder not in seen_folders:
                seen_folders.add(folder)
                unlisted_groups.append(prefix)
    return documents


def _member_names(root: str, group: str) -> list[str]:
    if group.count("/") > _MAX_GROUP_DEPTH:
        raise FormatError(f"its groups are nested more than {_MAX_GROUP_DEPTH} deep")
    folder = trees.below(root, group)
    try:
        names = trees.subfolders(folder)
    except SourceError as error:
        # A folder without an index page is not absent, so only an outage keeps its class.
        error_type = SourceUnavailable if isinstance(error, SourceUnavailable) else SourceError
        cause = f"it has no consolidated metadata, and cannot be listed: {error.cause}"
        raise error_type(root, cause, _CONSOLIDATE) from error
    if trees.is_folder(folder):
        # A link to an array's folder that leads nowhere is listed as a file.
        for name in trees.keys_below(folder, depth=0):
            if not name.startswith("."):
                refuse_broken_link(trees.below(folder, name))
    return names


def _documents_at(root: str, prefix: str) -> dict[str, Any]:
    """Return the documents of one group or array by their keys. A folder that is neither has none."""
    node = read_json(root, f"{prefix}zarr.json")
    if node is not None:
        return {f"{prefix}zarr.json": node}
    for key in (f"{prefix}.zarray", f"{prefix}.zgroup"):
        node = read_json(root, key)
        if node is not None:
            return {key: node, f"{prefix}.zattrs": read_json(root, f"{prefix}.zattrs") or {}}
    return {}


def _is_group(documents: Documents, prefix: str) -> bool:
    return f"{prefix}.zgroup" in documents or documents.get(f"{prefix}zarr.json", {}).get("node_type") == "group"
