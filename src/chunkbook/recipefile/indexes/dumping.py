"""From the indexes of files to the bytes of a cache."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import imagecodecs
import msgspec
import numpy as np

from chunkbook.model.attrs import Array, Attrs, value_key
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header
from chunkbook.model.part import Part
from chunkbook.model.source import Source
from chunkbook.recipefile.indexes import versions
from chunkbook.recipefile.indexes.loading import decode_cache
from chunkbook.recipefile.indexes.schema import (
    CHUNKED,
    UNSTORED,
    AttrChanges,
    CachedArray,
    CachedFile,
    CachedHeader,
    CachedSources,
    CachedStorage,
    IndexCache,
)
from chunkbook.recipefile.layouts import layout_to_spec
from chunkbook.recipefile.schema import as_builtin
from chunkbook.recipefile.values import attrs_to_spec, dump_array, type_to_spec

Item = TypeVar("Item")
Cached = TypeVar("Cached")

_ZSTD_LEVEL = 3
_MAX_STANDALONE_CHUNKS = 1 << 22
"""Beyond this, a small selection from a vast archive would be a large file. Its update indexes the files again."""
_to_json = msgspec.json.Encoder(enc_hook=as_builtin).encode


def dump_indexes(parts: Sequence[Part], standalone: bool = False) -> bytes:
    """Return a cache of those parts that are indexed files. Recipes and stores are read again, and so are left out.

    A cache inside a recipe relies on the recipe's sources and chunk table. A `standalone` one holds them itself.
    """
    files = [part for part in parts if isinstance(part.origin, Source)]
    sources = [part.origin for part in parts if isinstance(part.origin, Source)]
    try:
        cache = _CacheMaker(files).cache(sources)
        if standalone:
            unplaced = _without_locations(sources, [part.location for part in files])
            cache.standalone = CachedSources(unplaced, _joined_chunk_tables(files))
        return _encode(cache)
    except UnicodeEncodeError:
        return b""  # a name is not valid Unicode; without a cache the files are merely indexed again


def make_standalone(data: bytes, dataset: Dataset, files: Sequence[str]) -> bytes:
    """Return the cache of a recipe with this dataset as one that holds the sources and chunks of its `files` itself."""
    cache = decode_cache(data)
    if cache is None or cache.standalone is not None:
        return b"" if cache is None else data
    if len(dataset.chunks) > _MAX_STANDALONE_CHUNKS:
        return b""
    sources = _without_locations(list(dataset.sources)[: len(cache.files)], files)
    cache.standalone = CachedSources(sources, dataset.chunks[np.arange(len(dataset.chunks))].astype("<i8").tobytes())
    return _encode(cache)


def _encode(cache: IndexCache) -> bytes:
    return bytes(imagecodecs.zstd_encode(_to_json(cache), level=_ZSTD_LEVEL))


def _without_locations(sources: Sequence[Source], files: Sequence[str]) -> list[Source]:
    return [
        source._replace(location="") if source.location == file else source
        for source, file in zip(sources, files, strict=False)
    ]


class _DistinctItems(Generic[Item, Cached]):
    """A list of items in their cached form, in which equal ones stand once."""

    def __init__(self, to_cached: Callable[[Item], Cached]) -> None:
        self.cached: list[Cached] = []
        self._to_cached = to_cached
        self._positions_by_id: dict[int, int] = {}
        self._positions_by_json: dict[bytes, int] = {}

    def position(self, item: Item) -> int:
        """Return where an item stands in the list, adding it if it is new. The item must outlive this object."""
        # Parsers hand out one object for equal bytes, so most items are known without a look at their contents.
        position = self._positions_by_id.get(id(item))
        if position is None:
            cached = self._to_cached(item)
            position = self._positions_by_json.setdefault(_to_json(cached), len(self.cached))
            if position == len(self.cached):
                self.cached.append(cached)
            self._positions_by_id[id(item)] = position
        return position


class _CacheMaker:
    """Gathers what the files have in common while it describes each."""

    def __init__(self, files: Sequence[Part]) -> None:
        self._files = files
        self._first_groups = files[0].groups if files else {}
        self._attrs = _DistinctItems(attrs_to_spec)
        self._layouts = _DistinctItems(layout_to_spec)
        self._headers = _DistinctItems(self._cached_header)
        self._header_sets = _DistinctItems(self._cached_header_set)
        self._arrays = _DistinctItems(_cached_array)

    def cache(self, sources: Sequence[Source]) -> IndexCache:
        files = [self._cached_file(part) for part in self._files]
        kinds = sorted({source.kind for source in sources})
        return IndexCache(
            version=versions.code_version(),
            outside_versions={kind: versions.outside_versions(kind) for kind in kinds},
            groups={path: attrs_to_spec(attrs) for path, attrs in self._first_groups.items()},
            attrs=self._attrs.cached,
            layouts=self._layouts.cached,
            headers=self._headers.cached,
            header_sets=self._header_sets.cached,
            arrays=self._arrays.cached,
            files=files,
        )

    def _cached_file(self, part: Part) -> CachedFile:
        values = part.values
        groups = {path: _attr_changes(self._first_groups.get(path, {}), attrs) for path, attrs in part.groups.items()}
        return CachedFile(
            header_set=self._header_sets.position(part.headers),
            storage=[_cached_storage(part.storage[path]) for path in part.headers],
            arrays=[self._arrays.position(values[path]) if path in values else None for path in part.headers],
            groups=groups,
            unsupported=dict(part.unsupported),
            digests=part.digests,
        )

    def _cached_header_set(self, headers: Mapping[str, Header]) -> dict[str, int]:
        return {path: self._headers.position(header) for path, header in headers.items()}

    def _cached_header(self, header: Header) -> CachedHeader:
        return CachedHeader(
            dims=header.dims,
            shape=header.shape,
            layout=self._layouts.position(header.layout),
            attrs=self._attrs.position(header.attrs),
            extent=header.extent,
            padding=header.padding,
            enum=header.enum,
            unlimited=header.unlimited,
            packings=[attrs_to_spec(packing.attrs) for packing in header.packings],
            renamed_from=header.renamed_from,
        )


def _cached_storage(storage: Any) -> CachedStorage:
    if isinstance(storage, np.ndarray):
        return CHUNKED
    if storage is None:
        return UNSTORED
    return storage.offset, storage.strides


def _cached_array(values: Array) -> CachedArray:
    data, strings = dump_array(values)
    return CachedArray(type=type_to_spec(values.dtype), shape=values.shape, data=data, strings=strings)


def _attr_changes(first: Attrs, attrs: Attrs) -> AttrChanges:
    # Most values are the very objects that the first file has, which is far quicker to see than equality.
    other_objects = [name for name, value in attrs.items() if first.get(name) is not value]
    changed = {name: attrs[name] for name in other_objects if value_key(first.get(name)) != value_key(attrs[name])}
    names = list(attrs)
    return AttrChanges(names=None if names == list(first) else names, values=attrs_to_spec(changed))


def _joined_chunk_tables(files: Sequence[Part]) -> bytes:
    """Return the files' chunk tables in the order of a recipe's table: by variable, and then by file."""
    paths = dict.fromkeys(path for part in files for path in part.headers)
    blocks = []
    for path in paths:
        for part in files:
            storage = part.storage.get(path)
            if isinstance(storage, np.ndarray):
                blocks.append(storage.astype("<i8").tobytes())
    return b"".join(blocks)
