"""kerchunk's references as JSON, of version 0 or 1.

Each key of a Zarr store has a value: its bytes, `[path]` for a whole file, or `[path, offset, length]`.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from math import inf, prod
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.dataset import make_dataset
from chunkbook.importers.common.hierarchy import DOCUMENT_NAMES, prefix_of
from chunkbook.importers.common.references import (
    COLUMN_COUNT,
    WHOLE_FILE,
    ChunkReferences,
    InlineChunks,
    Numbering,
    ReferredFile,
)
from chunkbook.importers.kerchunk.reference_values import inline_bytes, referred_file
from chunkbook.importers.kerchunk.templates import generated_references, render
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.model.layout import divide_up
from chunkbook.storage import trees
from chunkbook.storage.bytesource import referred_source


def load_json(location: str, data: bytes) -> Dataset:
    """Return the dataset that a JSON file of references describes, given its location and its bytes."""
    refs, templates = _refs_and_templates(json.loads(data))
    references = _JsonReferences(location, refs, templates)
    return make_dataset(location, references.documents, references.of_array)


def _refs_and_templates(content: dict[str, Any]) -> tuple[dict[str, Any], Mapping[str, str]]:
    """Version 0 is nothing but the references. Version 1 adds templates, and rules that generate more."""
    if "refs" not in content and "gen" not in content:
        return content, {}
    if content.get("version") != 1:
        raise FormatError(f"version {content.get('version')} of kerchunk's references is not supported")
    templates = content.get("templates") or {}
    refs = content.get("refs", {})
    if content.get("gen"):
        refs.update(generated_references(content["gen"], templates, _declared_chunks(refs)))
    return refs, templates


def _declared_chunks(refs: Mapping[str, Any]) -> float:
    """Return how many chunks the arrays have room for. It is infinite unless all have inline metadata of Zarr 2."""
    count = 0
    for key, value in refs.items():
        name = paths.leaf(key)
        if name == "zarr.json" or (name == ".zarray" and isinstance(value, list)):
            return inf
        if name == ".zarray":
            document = json.loads(inline_bytes(value))
            lengths = zip(document["shape"], document["chunks"], strict=True)
            count += prod(divide_up(int(length), max(int(chunk), 1)) for length, chunk in lengths)
    return count


class _JsonReferences:
    """The references of one file, sorted into metadata documents and the chunks of each array."""

    def __init__(self, location: str, refs: Mapping[str, Any], templates: Mapping[str, str]) -> None:
        self._location = location
        self._refs = refs

        @cache
        def file_at(path: str) -> ReferredFile:
            has_fields = bool(templates) and "{{" in path
            return referred_file(render(path, templates) if has_fields else path, [location])

        self._file_at = file_at
        # The first test is the quicker, and spares the second for millions of chunks.
        document_keys = [key for key in refs if key.endswith(DOCUMENT_NAMES) and paths.leaf(key) in DOCUMENT_NAMES]
        if not document_keys:
            raise FormatError("JSON, but not kerchunk references")
        self.documents = {key: json.loads(self._document_bytes(refs[key])) for key in document_keys}
        self._keys_by_prefix = _keys_by_prefix(refs, set(map(prefix_of, document_keys)))

    def of_array(self, array: ZarrArray) -> ChunkReferences:
        keys, chunk_numbers = array.find_chunks(self._keys_by_prefix.get(array.prefix, []))
        file_paths = Numbering[str]()
        inline = InlineChunks()
        rows = []
        for key, chunk_number in zip(keys, chunk_numbers.tolist(), strict=True):
            value = self._refs[array.prefix + key]
            if not isinstance(value, list):
                rows.append((chunk_number, *inline.add(inline_bytes(value))))
            elif value[0]:  # an empty path marks an unwritten chunk
                offset, length = value[1:] if len(value) > 1 else (0, WHOLE_FILE)
                rows.append((chunk_number, file_paths.number(value[0]), offset, length))
        files = [self._file_at(path) for path in file_paths.items()]
        return ChunkReferences(np.array(rows, np.int64).reshape(-1, COLUMN_COUNT), files, inline.joined())

    def _document_bytes(self, value: Any) -> bytes:
        if not isinstance(value, list):
            return inline_bytes(value)
        path, *byte_range = value
        # This refuses a local file that references from a URL name.
        source = referred_source(self._file_at(path).location, self._location)
        data = trees.read_file(source.location)
        if not byte_range:
            return data
        offset, length = byte_range
        return data[offset : offset + length]


def _keys_by_prefix(keys: Iterable[str], prefixes: Collection[str]) -> dict[str, list[str]]:
    """File each key under the longest of the prefixes that it starts with, and without that prefix."""
    filed: dict[str, list[str]] = {}
    for key in keys:
        prefix_length = key.rfind("/") + 1
        while prefix_length and key[:prefix_length] not in prefixes:
            prefix_length = key.rfind("/", 0, prefix_length - 1) + 1
        filed.setdefault(key[:prefix_length], []).append(key[prefix_length:])
    return filed
