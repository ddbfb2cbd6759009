"""From the bytes of a cache to the indexes of files. A recipe may come from a stranger, so all of it is checked."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, groupby, pairwise
from math import prod
from typing import Any, NamedTuple, TypeAlias

import imagecodecs
import msgspec
import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header, Strided
from chunkbook.model.layout import Packing
from chunkbook.model.limits import MAX_TABLE_BYTES, check_shape
from chunkbook.model.part import NOTHING, Part
from chunkbook.model.sharing import Blank, Filled
from chunkbook.model.source import Source
from chunkbook.recipefile.consistency import check_enum, check_layout
from chunkbook.recipefile.indexes import versions
from chunkbook.recipefile.indexes.schema import (
    CHUNKED,
    SKIPPED_HEADER_BYTES,
    UNSTORED,
    CachedForm,
    CachedGroup,
    IndexCache,
)
from chunkbook.recipefile.layouts import layout_from_spec
from chunkbook.recipefile.refusals import require
from chunkbook.recipefile.schema import TypedValueSpec
from chunkbook.recipefile.tables.chunks import all_rows
from chunkbook.recipefile.values import attribute_from_spec, attrs_from_spec, load_array, type_from_spec

_HeaderSet: TypeAlias = Mapping[str, Header]

_MAX_COMPRESSION_RATIO = 1 << 16
_UNUSABLE = (FormatError, msgspec.DecodeError, RuntimeError, LookupError, TypeError, ValueError, ArithmeticError)
"""What a cache raises that is damaged or has another version's form. zstd's error is a RuntimeError."""


class _Form(NamedTuple):
    """What files have in common, with blanks where each has its own."""

    headers: _HeaderSet
    storage: Mapping[str, Blank | Strided | None]
    row_counts: Mapping[str, int]
    groups: Mapping[str, Attrs]
    value_paths: list[str]
    value_shapes: list[tuple[int, ...]]
    unsupported: Mapping[str, str]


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
            chunk_table = all_rows(dataset.chunks)
        else:
            return []
        return _current_parts(cache, _arrays(cache, attachments_of(data, cache)), files, sources, chunk_table)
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


def attachments_of(data: bytes, cache: IndexCache) -> list[memoryview]:
    """Return the attachments of a cache that was decoded from `data`."""
    edges = accumulate(cache.attachment_sizes, initial=SKIPPED_HEADER_BYTES)
    return [memoryview(data)[start:end] for start, end in pairwise(edges)]


def _current_parts(
    cache: IndexCache, arrays: Sequence[Array], locations: Sequence[str], sources: Sequence[Source], chunk_table: Array
) -> list[Part]:
    """Return the files' indexes, but for those that another version of a plugin or a library made."""
    current_kinds = {kind for kind, used in cache.outside_versions.items() if used == versions.outside_versions(kind)}
    header_sets = _header_sets(cache)
    constants = {path: attrs_from_spec(group.constant) for path, group in cache.groups.items()}
    own_attrs = {path: _own_attrs(group, len(cache.form_of_file)) for path, group in cache.groups.items()}
    forms = [_form(cached, header_sets, cache.groups, constants) for cached in cache.forms]
    tables = _chunk_tables(cache.form_of_file, forms, chunk_table)
    form_of_file = [forms[number] for number in cache.form_of_file]
    shapes = [array.shape for array in arrays]
    wanted_shapes = chain.from_iterable([form.value_shapes for form in form_of_file])
    require([shapes[number] for number in cache.values] == list(wanted_shapes), "values misfit")
    values = iter([arrays[number] for number in cache.values])

    parts = []
    # The sources of any recipes among the inputs come after those of the files.
    for number, (form, location, source) in enumerate(zip(form_of_file, locations, sources, strict=False)):
        groups = {}
        for path, template in form.groups.items():
            groups[path] = Filled(template, own_attrs[path][number])
        own_values = {}
        for path in form.value_paths:
            own_values[path] = next(values)
        storage = Filled(form.storage, tables[number])
        if source.kind in current_kinds:
            part = Part(location, source, groups, form.headers, storage, own_values, form.unsupported)
            part.digests = cache.digests.get(number, NOTHING)
            part.context = cache.contexts.get(number, "")
            parts.append(part)
    return parts


def _arrays(cache: IndexCache, attachments: Sequence[memoryview]) -> list[Array]:
    """Return the arrays of all stacks."""
    arrays: list[Array] = []
    room = MAX_TABLE_BYTES
    for cached in cache.stacks:
        require(len(arrays) + cached.shape[0] <= len(cache.values), "it has arrays that no file has")
        dtype = type_from_spec(cached.type)
        data = cached.data
        if cached.attachment is not None:
            size = prod(cached.shape) * dtype.itemsize
            room -= size
            require(room >= 0, "its arrays are impossibly large")
            data = bytes(imagecodecs.blosc_decode(attachments[cached.attachment], numthreads=1, out=size))
        stack = load_array(data, cached.strings, dtype, cached.shape)
        arrays += [stack[row, ...] for row in range(len(stack))]  # the dots keep a single value an array
    return arrays


def _own_attrs(group: CachedGroup, file_count: int) -> list[tuple[Any, ...]]:
    """Return each file's values of the attributes that vary."""
    columns = [
        [attribute_from_spec(spec) if type(spec) is TypedValueSpec else spec for spec in column]
        for column in group.varying.values()
    ]
    return list(zip(*columns, strict=True)) if columns else [()] * file_count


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
            written=None if cached.written is None else np.array(cached.written, np.int64),
        )
        _check_header(header)
        headers.append(header)
    return [{path: headers[position] for path, position in cached.items()} for cached in cache.header_sets]


def _check_header(header: Header) -> None:
    check_shape(header.shape, header.layout.dtype.itemsize)
    check_layout(header.layout, len(header.dims))
    check_enum("", dict(header.enum), header.layout.dtype)
    require(len(header.dims) == len(header.shape) == len(header.stored_shape), "a shape lacks axes")
    if header.written is not None and not header.layout.dtype.hasobject:
        places = np.append(header.written, header.chunk_count())
        require(header.shape and places[0] >= 0 and (np.diff(places) > 0).all(), "written chunks misfit")


def _form(
    cached: CachedForm,
    header_sets: Sequence[_HeaderSet],
    groups: Mapping[str, CachedGroup],
    constants: Mapping[str, Attrs],
) -> _Form:
    headers = header_sets[cached.header_set]
    storage: dict[str, Blank | Strided | None] = dict.fromkeys(headers)
    row_counts = dict.fromkeys(headers, 0)
    rows = 0
    for (path, header), stored in zip(headers.items(), cached.storage, strict=True):
        require(stored == UNSTORED or not header.layout.dtype.hasobject, "text has an address")
        if stored == CHUNKED:
            require(header.layout.chunks is not None, "plain bytes have chunks")
            row_counts[path] = header.chunk_count() if header.written is None else len(header.written)
            storage[path] = Blank(slice(rows, rows + row_counts[path]))
            rows += row_counts[path]
        elif stored != UNSTORED:
            storage[path] = _strided(header, *stored)

    templates = {}
    for path, names in cached.groups.items():
        blanks = {name: Blank(number) for number, name in enumerate(groups[path].varying)}
        templates[path] = {name: blanks[name] if name in blanks else constants[path][name] for name in names}
    value_paths = [path for path, has_values in zip(headers, cached.has_values, strict=True) if has_values]
    value_shapes = [headers[path].shape for path in value_paths]
    return _Form(headers, storage, row_counts, templates, value_paths, value_shapes, cached.unsupported or NOTHING)


def _chunk_tables(form_of_file: Sequence[int], forms: Sequence[_Form], chunk_table: Array) -> list[Array]:
    """Return each file's rows of a table that lists them by variable, and within a variable by file."""
    # Every variable gets its turn in the table when it is first met, even if it has no chunks in that file.
    row_counts: Counter[str] = Counter()
    for number, file_count in Counter(form_of_file).items():
        row_counts.update({path: file_count * rows for path, rows in forms[number].row_counts.items()})
    require(row_counts.total() <= len(chunk_table), "chunks are missing")
    next_row = dict(zip(row_counts, accumulate(row_counts.values(), initial=0), strict=False))

    tables: list[Array] = []
    for number, run in groupby(form_of_file):
        file_count = len(list(run))
        blocks = [np.empty((file_count, 0, 3), np.int64)]
        for path, rows in forms[number].row_counts.items():
            if rows:
                first = next_row[path]
                next_row[path] += file_count * rows
                blocks.append(chunk_table[first : next_row[path]].reshape(file_count, rows, 3))
        tables.extend(np.concatenate(blocks, axis=1))
    return tables


def _strided(header: Header, offset: int, strides: tuple[int, ...]) -> Strided:
    require(len(strides) == len(header.shape) and header.layout.chunks is None, "strides misfit")
    return Strided(offset, strides)
