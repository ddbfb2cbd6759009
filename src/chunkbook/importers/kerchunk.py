"""kerchunk's references, as JSON and as Parquet."""

import json
import os
import re
from base64 import b64decode
from collections.abc import Mapping, Sequence
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers import templates
from chunkbook.importers.hierarchy import DOCUMENT_NAMES, make_dataset
from chunkbook.importers.metadata import ZarrArray
from chunkbook.importers.references import WHOLE, Inliner, References, Target, stacked
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.storage import locations, trees
from chunkbook.storage.bytesource import referred_source

_CHAINED = re.compile(r"(^\w+|://[^\[]*)::")
_MAX_RECORDS = 1 << 17


def load_json(location: str, data: bytes) -> Dataset:
    refs = json.loads(data)
    names: Mapping[str, str] = {}
    if "refs" in refs or "gen" in refs:
        if refs.get("version") != 1:
            raise FormatError(f"version {refs.get('version')} of kerchunk's references is not supported")
        names = refs.get("templates") or {}
        refs = refs.get("refs", {}) | dict(templates.generated(refs.get("gen") or (), names))

    @cache
    def target(path: str) -> Target:
        return _target(templates.render(path, names) if names and "{{" in path else path, [location])

    def document(value: Any) -> Any:
        if isinstance(value, list):
            data = trees.read_file(referred_source(target(value[0]).location, location).location)
            return json.loads(data[value[1] : value[1] + value[2]] if value[1:] else data)
        return json.loads(_inline(value))

    documents = {
        key: document(value)
        for key, value in refs.items()
        if key.endswith(DOCUMENT_NAMES) and paths.leaf(key) in DOCUMENT_NAMES
    }
    if not documents:
        raise FormatError("JSON, but not kerchunk references")
    keys = _by_array(refs, {key.removesuffix(paths.leaf(key)) for key in documents})

    def locate(array: ZarrArray) -> References:
        own = keys.get(array.prefix, [])
        which, numbers = array.find(own)
        found, inliner, rows = dict[str, int](), Inliner(), []
        for n, number in zip(which.tolist(), numbers.tolist(), strict=True):
            value = refs[array.prefix + own[n]]
            if not isinstance(value, list):
                rows.append((number, *inliner.add(_inline(value))))
            elif value[0]:
                offset, length = value[1:] or (0, WHOLE)
                rows.append((number, found.setdefault(value[0], len(found)), offset, length))
        return References(np.array(rows, np.int64).reshape(-1, 4), list(map(target, found)), inliner.joined())

    return make_dataset(location, documents, locate)


def _inline(value: Any) -> bytes:
    data = value if isinstance(value, bytes) else (json.dumps(value) if isinstance(value, dict) else value).encode()
    return b64decode(data[7:]) if data.startswith(b"base64:") else data


def _by_array(refs: Mapping[str, Any], prefixes: set[str]) -> dict[str, list[str]]:
    """The rest of each key, under the longest prefix that it has."""
    keys: dict[str, list[str]] = {}
    for key in refs:
        cut = key.rfind("/") + 1
        while cut and key[:cut] not in prefixes:
            cut = key.rfind("/", 0, cut - 1) + 1
        keys.setdefault(key[:cut], []).append(key[cut:])
    return keys


def _target(path: str, neighbours: Sequence[str]) -> Target:
    """Readers disagree on where a relative path starts: beside one of `neighbours`, or in the working folder."""
    if _CHAINED.search(path):
        raise UnsupportedError(f"its chunks are in {path!r}, and chained URLs are not supported")
    if path.startswith("file://"):  # some writers quote these and some do not
        names = [path.removeprefix("file://"), locations.from_user(path)]
    elif locations.is_url(path):
        return Target(trees.from_literal(path))
    elif locations.is_url(neighbours[0]):
        return Target(locations.resolve(neighbours[0], path))
    else:
        names = [path]
    choices = [locations.resolve(beside, name) for name in names for beside in neighbours]
    choices += map(os.path.abspath, names)
    found = {locations.canonical(choice): choice for choice in dict.fromkeys(choices) if trees.is_file(choice)}
    if len(found) > 1:
        raise FormatError(f"its path {path!r} could mean {' or '.join(found)}; build from its own folder")
    return Target(next(iter(found.values()), choices[0]))


def load_parquet(root: str, consolidated: Mapping[str, Any]) -> Dataset:
    documents = {
        key: json.loads(value) if isinstance(value, str) else value for key, value in consolidated["metadata"].items()
    }
    if type(size := consolidated["record_size"]) is not int or size < 1:
        raise FormatError(f"damaged: its record_size is {size!r}")
    return make_dataset(root, documents, partial(_parquet_references, root, size))


def _parquet_references(root: str, record_size: int, array: ZarrArray) -> References:
    firsts = range(0, prod(array.grid), record_size)
    if len(firsts) > _MAX_RECORDS:
        raise UnsupportedError(f"its references are spread over {len(firsts):,} files")
    keys = [f"{array.prefix}refs.{n}.parq" for n in range(len(firsts))]
    files = in_threads(partial(trees.read_key, root), keys, REMOTE_THREADS if locations.is_url(root) else 1)
    found, inliner = dict[str, int](), Inliner()
    rows = stacked(
        _record(key, data, range(first, min(first + record_size, firsts.stop)), found, inliner)
        for key, first, data in zip(keys, firsts, files, strict=True)
        if data is not None
    )
    neighbours = [trees.below(root, f"{array.prefix}refs.0.parq"), root]
    return References(rows, [_target(path, neighbours) for path in found], inliner.joined())


def _record(key: str, data: bytes, numbers: range, found: dict[str, int], inliner: Inliner) -> Array:
    """The references in one Parquet file. Only distinct paths and inline chunks become Python objects."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(name: str, kind: Any) -> Any:
        return batch.column(name).cast(kind) if name in batch.schema.names else pa.nulls(len(batch), kind)

    def distinct(values: Any) -> tuple[list[Any], Array]:
        encoded = values.dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()

    blocks, at = [], 0
    try:
        for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(use_threads=False):
            if not (batch := batch.slice(0, len(numbers) - at)).num_rows:
                break
            (names, name), (chunks, chunk) = distinct(column("path", pa.string())), distinct(column("raw", pa.binary()))
            offset, length = (column(field, pa.int64()).fill_null(0).to_numpy() for field in ("offset", "size"))
            targets = np.array([*[found.setdefault(path, len(found)) if path else -1 for path in names], -1])[name]
            length = np.where((offset == 0) & (length == 0), WHOLE, length)
            rows = np.column_stack([numbers.start + at + np.arange(len(batch)), targets, offset, length])
            if chunks:
                rows[chunk >= 0, 1:] = np.array([inliner.add(_inline(raw)) for raw in chunks])[chunk[chunk >= 0]]
            blocks.append(rows[(targets >= 0) | (chunk >= 0)])
            at += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise FormatError(f"damaged: {key} is no table of references ({error})") from error
    return stacked(blocks)
