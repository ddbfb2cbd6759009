"""The main branch of an Icechunk repository, of specification 1 or 2.

Its files are read directly: the library tells neither the checksums of references nor, before version 2,
their offsets.
"""

import json
from base64 import b32encode
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.extras import require
from chunkbook.importers.flatbuffers import Tables, flexible
from chunkbook.importers.hierarchy import make_dataset
from chunkbook.importers.metadata import ZarrArray
from chunkbook.importers.references import Inliner, References, Target, stacked
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.model.layout import c_strides
from chunkbook.storage import locations, trees

_MAGIC, _HEADER_BYTES, _NEWEST = "ICE🧊CHUNK".encode(), 39, 2
_MAX_BYTES, _LONGEST_URL = 1 << 31, 1 << 14
_CROCKFORD = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789ABCDEFGHJKMNPQRSTVWXYZ")

# The numbers of the fields that are read, table by table.
_REPO_BRANCHES, _REPO_SNAPSHOTS, _REPO_CONFIG = 2, 4, 9
_BRANCH_NAME, _BRANCH_SNAPSHOT = 0, 1
_SNAPSHOT_NODES = 2
_ID, _NODE_PATH, _NODE_METADATA, _NODE_DATA = 0, 1, 2, 4
_ARRAY_MANIFESTS = 2
_LINK_EXTENTS = 1
_MANIFEST_ARRAYS, _MANIFEST_DICTIONARY = 1, 2
_ARRAY_REFS = 1
_CELL, _INLINE, _OFFSET, _LENGTH, _CHUNK_ID, _LOCATION, _ETAG, _MODIFIED, _PACKED_LOCATION = range(9)


def load(root: str) -> Dataset | None:
    """None if there is no repository."""
    if data := trees.read_key(root, "repo"):
        repo = _tables("repo", data)
        branches = repo.children(_REPO_BRANCHES)
        main = branches.numbers(_BRANCH_SNAPSHOT, "<u4")[branches.blobs(_BRANCH_NAME).index(b"main")]
        snapshot, config = _name(repo.children(_REPO_SNAPSHOTS).structs(_ID, 12)[main]), repo.blobs(_REPO_CONFIG)[0]
    elif data := trees.read_key(root, "refs/branch.main/ref.json"):
        snapshot, config = json.loads(data)["snapshot"], b""
        if not snapshot.isalnum():
            raise FormatError(f"damaged: its main branch names the snapshot {snapshot!r}")
    else:
        return None
    repository = _Repository(root, snapshot, config)
    return make_dataset(root, repository.documents, repository.references)


def _name(identifier: bytes) -> str:
    return b32encode(identifier).rstrip(b"=").translate(_CROCKFORD).decode()


def _tables(key: str, data: bytes) -> Tables:
    import pyarrow as pa

    if not data.startswith(_MAGIC):
        raise FormatError(f"damaged: {key} is no Icechunk file")
    version, _, is_compressed = data[_HEADER_BYTES - 3 : _HEADER_BYTES]
    if version > _NEWEST:
        raise FormatError(f"version {version} of Icechunk's format is not supported")
    if not is_compressed:
        return Tables(data[_HEADER_BYTES:])
    stream, blocks = pa.CompressedInputStream(pa.BufferReader(data[_HEADER_BYTES:]), "zstd"), []
    try:
        while block := stream.read(1 << 22):
            blocks.append(block)
            if len(blocks) << 22 > _MAX_BYTES:
                raise FormatError(f"damaged: {key} is larger than its format allows")
    except OSError as error:
        raise FormatError(f"damaged: {key} cannot be decompressed") from error
    return Tables(b"".join(blocks))


class _Repository:
    def __init__(self, root: str, snapshot: str, config: bytes) -> None:
        self._root, self._config = root, config
        self._file = lru_cache(2)(lambda key: _tables(key, trees.read_file(trees.below(root, key))))
        self._nodes = self._file(f"snapshots/{snapshot}").children(_SNAPSHOT_NODES)
        prefixes = [f"{path.decode()}/".lstrip("/") for path in self._nodes.blobs(_NODE_PATH)]
        self._numbers = {prefix: n for n, prefix in enumerate(prefixes)}
        metadata = map(json.loads, self._nodes.blobs(_NODE_METADATA))
        self.documents = {f"{prefix}zarr.json": each for prefix, each in zip(prefixes, metadata, strict=True)}

    @cached_property
    def _containers(self) -> dict[str, str]:
        """The prefix that each name in a vcc:// location stands for."""
        config = flexible(self._config, depth=3) if self._config else {}
        return {
            each.get("name"): each["url_prefix"] for each in (config.get("virtual_chunk_containers") or {}).values()
        }

    def references(self, array: ZarrArray) -> References:
        node = self._nodes.take([self._numbers[array.prefix]])
        links, rank = node.child(_NODE_DATA).children(_ARRAY_MANIFESTS), len(array.shape)
        found, inliner, blocks = dict[Target, int](), Inliner(), []
        for name, extents in zip(links.structs(_ID, 12), links.ranges(_LINK_EXTENTS, rank), strict=True):
            manifest = self._file(f"manifests/{_name(name)}")
            arrays = manifest.children(_MANIFEST_ARRAYS)
            refs = arrays.take([arrays.structs(_ID, 8).index(node.structs(_ID, 8)[0])]).children(_ARRAY_REFS)
            cells = refs.rows(_CELL, rank)
            # A manifest may still list chunks that another has taken over, or that the array has lost by shrinking.
            live = ((extents[:, 0] <= cells) & (cells < extents[:, 1]) & (cells < array.grid)).all(axis=1)
            numbers = cells[live] @ np.array(c_strides(array.grid), np.int64)
            blocks.append(np.column_stack([numbers, self._spans(manifest, refs.take(live), found, inliner)]))
        return References(stacked(blocks), list(found), inliner.joined())

    def _spans(self, manifest: Tables, refs: Tables, found: dict[Target, int], inliner: Inliner) -> Array:
        """The target, offset and length of each reference."""
        is_inline, is_native = refs.has(_INLINE), refs.has(_CHUNK_ID)
        is_virtual = ~(is_inline | is_native)
        spans = np.column_stack([np.zeros(len(refs), np.int64), *[refs.numbers(n, "<u8") for n in (_OFFSET, _LENGTH)]])
        spans[is_inline] = np.reshape(list(map(inliner.add, refs.take(is_inline).blobs(_INLINE))), (-1, 3))
        native = [trees.below(self._root, f"chunks/{_name(n)}") for n in refs.take(is_native).structs(_CHUNK_ID, 12)]
        spans[is_native, 0] = [found.setdefault(Target(location), len(found)) for location in native]

        virtual, distinct = refs.take(is_virtual), dict[tuple[Any, ...], int]()
        columns = *map(virtual.blobs, (_LOCATION, _PACKED_LOCATION, _ETAG)), virtual.numbers(_MODIFIED, "<u4").tolist()
        which = [distinct.setdefault(row, len(distinct)) for row in zip(*columns, strict=True)]
        unpack = _unpacker(manifest) if virtual.has(_PACKED_LOCATION).any() else bytes
        targets = [
            Target(self._resolved((plain or unpack(packed)).decode()), etag=etag.decode(), not_after=modified)
            for plain, packed, etag, modified in distinct
        ]
        spans[is_virtual, 0] = np.array([found.setdefault(target, len(found)) for target in targets], np.int64)[which]
        return spans

    def _resolved(self, url: str) -> str:
        if url.startswith("vcc://"):
            name, _, key = url.removeprefix("vcc://").partition("/")
            if name not in self._containers:
                raise UnsupportedError(f"the repository's saved configuration names no container {name!r}")
            url = f"{self._containers[name].rstrip('/')}/{key}"
        if not locations.is_url(url):
            raise FormatError(f"damaged: a chunk is said to be at {url!r}, which is no URL")
        return locations.from_user(url)


def _unpacker(manifest: Tables) -> Callable[[bytes], bytes]:
    zstandard = require("zstandard", "icechunk", "An Icechunk repository with compressed locations")
    (trained,) = manifest.blobs(_MANIFEST_DICTIONARY)

    def unpack(packed: bytes) -> bytes:
        try:
            return decompressor.stream_reader(packed).read(_LONGEST_URL)
        except zstandard.ZstdError as error:
            raise FormatError("damaged: a location cannot be decompressed") from error

    decompressor = zstandard.ZstdDecompressor(zstandard.ZstdCompressionDict(trained) if trained else None)
    return unpack
