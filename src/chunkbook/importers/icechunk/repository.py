"""From the root of an Icechunk repository to the snapshot at the tip of its main branch, and its arrays."""

import json
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.dataset import make_dataset
from chunkbook.importers.common.keys import read_json, read_optional
from chunkbook.importers.common.references import ChunkReferences
from chunkbook.importers.icechunk import fields
from chunkbook.importers.icechunk.files import file_name, parse_file
from chunkbook.importers.icechunk.flatbuffers import FlatTables
from chunkbook.importers.icechunk.flexbuffers import parse_flexbuffer
from chunkbook.importers.icechunk.manifests import ManifestReader
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations, trees

_CACHED_MANIFESTS = 2
"""Neighbouring arrays often share a manifest, and one may be very large."""
_CONTAINER_SCHEME = "vcc://"


class _MainBranch(NamedTuple):
    snapshot_name: str
    config: bytes
    """The repository's saved configuration as a FlexBuffer, or nothing."""


def load(root: str) -> Dataset | None:
    """Return the dataset at the tip of the branch 'main', or None if no repository is at `root`."""
    branch = _find_main_branch(root)
    if branch is None:
        return None
    snapshot = _Snapshot(root, branch)
    return make_dataset(root, snapshot.documents, snapshot.find_references)


def _find_main_branch(root: str) -> _MainBranch | None:
    """Specification 2 keeps all branches in the file 'repo', and specification 1 has a JSON file for each."""
    repo_file = read_optional(root, "repo")
    if repo_file is not None:
        return _main_branch_in(parse_file("repo", repo_file))
    branch = read_json(root, "refs/branch.main/ref.json")
    if branch is None:
        return None
    if not branch["snapshot"].isalnum():
        raise FormatError(f"damaged: its main branch names the snapshot {branch['snapshot']!r}")
    return _MainBranch(branch["snapshot"], config=b"")


def _main_branch_in(repo: FlatTables) -> _MainBranch:
    branches = repo.table_vector(fields.REPO_BRANCHES)
    main = branches.byte_strings(fields.BRANCH_NAME).index(b"main")
    snapshot_index = branches.integers(fields.BRANCH_SNAPSHOT_INDEX, "<u4")[main]
    snapshot_ids = repo.table_vector(fields.REPO_SNAPSHOTS).structs(fields.SNAPSHOT_INFO_ID, fields.OBJECT_ID_BYTES)
    (config,) = repo.byte_strings(fields.REPO_CONFIG)
    return _MainBranch(file_name(snapshot_ids[snapshot_index]), config)


def _read_file(root: str, key: str) -> FlatTables:
    return parse_file(key, trees.read_file(trees.below(root, key)))


class _Snapshot:
    """The groups and arrays of one commit. Icechunk calls both nodes."""

    def __init__(self, root: str, branch: _MainBranch) -> None:
        self._root = root
        self._config = branch.config
        self._read_manifest = lru_cache(_CACHED_MANIFESTS)(partial(_read_file, root))
        self._nodes = _read_file(root, f"snapshots/{branch.snapshot_name}").table_vector(fields.SNAPSHOT_NODES)
        prefixes = [f"{path.decode()}/".lstrip("/") for path in self._nodes.byte_strings(fields.NODE_PATH)]
        self._node_positions = {prefix: position for position, prefix in enumerate(prefixes)}
        self.documents = {
            f"{prefix}zarr.json": json.loads(document)
            for prefix, document in zip(prefixes, self._nodes.byte_strings(fields.NODE_ZARR_JSON), strict=True)
        }

    def find_references(self, array: ZarrArray) -> ChunkReferences:
        node = self._nodes.take([self._node_positions[array.prefix]])
        (node_id,) = node.structs(fields.NODE_ID, fields.NODE_ID_BYTES)
        manifest_refs = node.table(fields.NODE_DATA).table_vector(fields.ARRAY_DATA_MANIFESTS)
        manifest_ids = manifest_refs.structs(fields.MANIFEST_REF_ID, fields.OBJECT_ID_BYTES)
        # Each manifest answers for a box of chunks, which is given as a start and a stop on each axis in turn.
        extents = manifest_refs.uint32_vectors(fields.MANIFEST_REF_EXTENTS, len(array.shape), numbers_per_item=2)

        reader = ManifestReader(self._root, array, node_id, self._resolve_url)
        for manifest_id, extent in zip(manifest_ids, extents, strict=True):
            manifest = self._read_manifest(f"manifests/{file_name(manifest_id)}")
            reader.add(manifest, starts=extent[0::2], stops=extent[1::2])
        return reader.references()

    def _resolve_url(self, url: str) -> str:
        """Return the location of a virtual chunk's file. 'vcc://NAME/key' is a key in a container of that name."""
        if url.startswith(_CONTAINER_SCHEME):
            name, _, key = url.removeprefix(_CONTAINER_SCHEME).partition("/")
            if name not in self._container_urls:
                raise UnsupportedError(f"the repository's saved configuration names no container {name!r}")
            url = f"{self._container_urls[name].rstrip('/')}/{key}"
        if not locations.is_url(url):
            raise FormatError(f"damaged: a chunk is said to be at {url!r}, which is no URL")
        return locations.from_user(url)

    @cached_property
    def _container_urls(self) -> dict[str, str]:
        if not self._config:
            return {}
        containers = parse_flexbuffer(self._config, max_depth=3).get("virtual_chunk_containers") or {}
        return {container.get("name"): container["url_prefix"] for container in containers.values()}
