"""Real Zarr stores: every chunk or shard is a file of its own."""

import json
from collections.abc import Mapping
from functools import partial
from math import prod
from typing import Any

import numpy as np

from chunkbook.errors import FormatError, SourceError, UnsupportedError
from chunkbook.importers.hierarchy import Documents, make_dataset
from chunkbook.importers.metadata import ZarrArray
from chunkbook.importers.references import WHOLE, References, Target
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations, trees

_MAX_REQUESTS, _DEEPEST = 1 << 20, 32
_CONSOLIDATE = "Run zarr.consolidate_metadata on it, or index a local copy."


def find_documents(root: str, consolidated: Mapping[str, Any]) -> Documents:
    """Consolidated metadata is preferred, as it is by xarray. Empty if there is no store."""
    documents = _documents_at(root, "")
    top = documents.get("zarr.json", {})
    if inside := top.get("consolidated_metadata"):
        return documents | {f"{path}/zarr.json": node for path, node in inside["metadata"].items()}
    if consolidated and not top:
        return consolidated["metadata"]
    waiting, seen = [""] * _is_group(documents, ""), {locations.canonical(root)}
    for group in waiting:
        for name in _members(root, group):
            prefix = f"{group}{name}/"
            documents |= _documents_at(root, prefix)
            if _is_group(documents, prefix) and (real := locations.canonical(trees.below(root, prefix))) not in seen:
                seen.add(real)
                waiting.append(prefix)
    return documents


def _members(root: str, group: str) -> list[str]:
    if group.count("/") > _DEEPEST:
        raise FormatError(f"its groups are nested more than {_DEEPEST} deep")
    try:
        return trees.subfolders(trees.below(root, group))
    except SourceError as error:
        cause = f"it has no consolidated metadata, and cannot be listed: {error.cause}"
        raise SourceError(root, cause, _CONSOLIDATE) from error


def _documents_at(root: str, prefix: str) -> dict[str, Any]:
    for name in ("zarr.json", ".zarray", ".zgroup"):
        if data := trees.read_key(root, prefix + name):
            attrs = None if name == "zarr.json" else trees.read_key(root, f"{prefix}.zattrs")
            return {prefix + name: json.loads(data)} | ({f"{prefix}.zattrs": json.loads(attrs)} if attrs else {})
    return {}


def _is_group(documents: Documents, prefix: str) -> bool:
    return f"{prefix}.zgroup" in documents or documents.get(f"{prefix}zarr.json", {}).get("node_type") == "group"


def load(root: str, documents: Documents) -> Dataset:
    if locations.is_web(root) and _is_group(documents, "") and not any("/" in key for key in documents):
        raise SourceError(root, "no array is found in its consolidated metadata or its index page", _CONSOLIDATE)
    return make_dataset(root, documents, partial(_references, root))


def _references(root: str, array: ZarrArray) -> References:
    if not locations.is_web(root):
        keys = sorted(trees.keys_below(trees.below(root, array.prefix), len(array.shape)))
    elif (count := prod(array.grid)) <= _MAX_REQUESTS:
        keys = list(map(array.key, np.ndindex(array.grid))) if count else []
    else:
        raise UnsupportedError(f"each of its {count:,} chunks would have to be asked for; index a local copy")
    which, numbers = array.find(keys)
    targets = [Target(trees.below(root, array.prefix + keys[n]), may_be_absent=True) for n in which.tolist()]
    rows = np.column_stack([numbers, np.arange(len(numbers)), np.zeros_like(numbers), np.full_like(numbers, WHOLE)])
    return References(rows, targets)
