"""From the bytes of a cache to the indexes of files. A recipe may come from a stranger, so all of it is checked."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import TypeAlias

import imagecodecs
import msgspec
import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header, Storage, Strided
from chunkbook.model.layout import Packing, chunk_grid
from chunkbook.model.limits import MAX_TABLE_BYTES, check_shape
from chunkbook.model.part import Part
from chunkbook.model.source import Source
from chunkbook.recipefile.consistency import check_enum, check_layout
from chunkbook.recipefile.indexes import versions
from chunkbook.recipefile.indexes.schema import CHUNKED, UNSTORED, AttrChanges, CachedFile, IndexCache
from chunkbook.recipefile.layouts import layout_from_spec
from chunkbook.recipefile.refusals import require
from chunkbook.recipefile.values import attrs_from_spec, load_array, type_from_spec

_HeaderSet: TypeAlias = Mapping[str, Header]

_MAX_COMPRESSION_RATIO = 1 << 16
_UNUSABLE = (FormatError, msgspec.DecodeError, RuntimeError, LookupError, TypeError, ValueError, ArithmeticError)
"""What a cache raises that is damaged or has another version's form. zstd's error is a RuntimeError."""


def load_indexes(data: bytes, files: Sequence[str], dataset: Dataset | None = None) -> list[Part]:
    """Return the cached index of each of `files` that today's code would index in the same way.

    `files` are the locations that the cache was made for, in its order. `dataset` is that of the recipe which holds
    it. The list is empty if the cache is damaged or from other code. Files that it lacks must be indexed again.
    """
    cache = decode_cache(data)
    if cache is None:
        return []
    try:
        if cache.standalone is not None:
            pairs = zip(cache.standalone.sources, files, strict=False)
            sources = [source._replace(location=source.location or file) for source, file in pairs]
            chunk_table = np.frombuffer(cache.standalone.chunk_table, "<i8").reshape(-1, 3)
        elif dataset is not None:
            sources = list(dataset.sources)
            chunk_table = dataset.chunks[np.arange(len(dataset.chunks))]
        else:
            return []
        return _current_parts(cache, files, sources, chunk_table)
    except _UNUSABLE:
        return []


def decode_cache(data: bytes) -> IndexCache | None:
    """Return a cache as it is stored, or None if it is damaged or from other code."""
    try:
        room = np.empty(min(len(data) * _MAX_COMPRESSION_RATIO, MAX_TABLE_BYTES), np.uint8)
        cache = msgspec.json.decode(bytes(imagecodecs.zstd_decode(data, out=room)), type=IndexCache)
    except _UNUSABLE:
        return None
    return cache if cache.version == versions.code_version() else None


def _current_parts(
    cache: IndexCache, locations: Sequence[str], sources: Sequence[Source], chunk_table: Array
) -> list[Part]:
    """Return the files' indexes, but for those that another version of a plugin or a library made."""
    current_kinds = {kind for kind, used in cache.outside_versions.items() if used == versions.outside_versions(kind)}
    header_sets = _header_sets(cache)
    arrays = [load_array(array.data, array.strings, type_from_spec(array.type), array.shape) for array in cache.arrays]
    first_groups = {path: attrs_from_spec(spec) for path, spec in cache.groups.items()}
    storages = _storages(cache.files, header_sets, chunk_table)

    parts = []
    # The sources of any recipes among the inputs come after those of the files.
    for file, storage, location, source in zip(cache.files, storages, locations, sources, strict=False):
        if source.kind not in current_kinds:
            continue
        headers = header_sets[file.header_set]
        part = Part(
            location=location,
            origin=source,
            groups={path: _changed_attrs(first_groups.get(path, {}), file.groups[path]) for path in file.groups},
            headers=headers,
            storage=storage,
            values=_values(file, headers, arrays),
            unsupported=file.unsupported,
            digests=file.digests,
        )
        parts.append(part)
    return parts


def _header_sets(cache: IndexCache) -> list[_HeaderSet]:
    """Files with equal headers get the same objects, as they do from a parser. Later stages rely on that for speed."""
    attrs = [attrs_from_spec(spec) for spec in cache.attrs]
    layouts = [layout_from_spec(spec) for spec in cache.layouts]
    headers = []
    for cached in cache.headers:
        header = Header(
            dims=cached.dims,
            shape=cached.shape,
            layout=layouts[cached.layout],
            attrs=attrs[cached.attrs],
            extent=cached.extent,
            padding=cached.padding,
            enum=cached.enum,
            unlimited=cached.unlimited,
            packings=tuple(Packing(attrs_from_spec(spec)) for spec in cached.packings),
            renamed_from=cached.renamed_from,
        )
        _check_header(header)
        headers.append(header)
    return [{path: headers[position] for path, position in cached.items()} for cached in cache.header_sets]


def _check_header(header: Header) -> None:
    check_shape(header.shape, header.layout.dtype.itemsize)
    check_layout(header.layout, len(header.dims))
    check_enum("", dict(header.enum), header.layout.dtype)
    require(len(header.dims) == len(header.shape) == len(header.stored_shape), "a shape lacks axes")


def _storages(
    files: Sequence[CachedFile], header_sets: Sequence[_HeaderSet], chunk_table: Array
) -> list[dict[str, Storage]]:
    """Return for each file where its variables are stored, with their shares of the chunk table."""
    storages = []
    chunked: dict[str, list[tuple[dict[str, Storage], Header]]] = {}
    for file in files:
        headers = header_sets[file.header_set]
        storage: dict[str, Storage] = dict.fromkeys(headers)
        for (path, header), cached in zip(headers.items(), file.storage, strict=True):
            # Every variable gets its turn in the table when it is first met, even if it has no chunks in this file.
            chunked_files = chunked.setdefault(path, [])
            require(cached == UNSTORED or not header.layout.dtype.hasobject, "text has an address")
            if cached == CHUNKED:
                require(header.layout.chunks is not None, "plain bytes have chunks")
                chunked_files.append((storage, header))
            elif cached != UNSTORED:
                storage[path] = _strided(header, *cached)
        storages.append(storage)

    row_counts = {header: _chunk_count(header) for headers in header_sets for header in headers.values()}
    next_row = 0
    for path, chunked_files in chunked.items():
        for storage, header in chunked_files:
            storage[path] = chunk_table[next_row : next_row + row_counts[header]]
            next_row += row_counts[header]
    require(next_row <= len(chunk_table), "chunks are missing")
    return storages


def _chunk_count(header: Header) -> int:
    if header.layout.chunks is None:
        return 0
    return prod(chunk_grid(header.stored_shape, header.layout.chunks))


def _strided(header: Header, offset: int, strides: tuple[int, ...]) -> Strided:
    require(len(strides) == len(header.shape) and header.layout.chunks is None, "strides misfit")
    return Strided(offset, strides)


def _values(file: CachedFile, headers: _HeaderSet, arrays: Sequence[Array]) -> dict[str, Array]:
    values = {}
    for (path, header), position in zip(headers.items(), file.arrays, strict=True):
        if position is not None:
            require(arrays[position].shape == header.shape, "values misfit")
            values[path] = arrays[position]
    return values


def _changed_attrs(first: Attrs, changes: AttrChanges) -> Attrs:
    attrs = {**first, **attrs_from_spec(changes.values)}
    if changes.names is None:
        return attrs
    return {name: attrs[name] for name in changes.names}
