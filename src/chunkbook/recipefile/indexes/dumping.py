"""From the indexes of files to the bytes of a cache."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from itertools import chain, compress
from typing import Any, Generic, TypeVar

import imagecodecs
import msgspec
import numpy as np

from chunkbook.model.attrs import Array, value_key
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header
from chunkbook.model.limits import MAX_TABLE_BYTES
from chunkbook.model.part import NOTHING, Part
from chunkbook.model.sharing import AttrColumns, templates_of
from chunkbook.model.source import Source
from chunkbook.recipefile.indexes import versions
from chunkbook.recipefile.indexes.loading import attachments_of, decode_cache
from chunkbook.recipefile.indexes.schema import (
    CHUNKED,
    SKIPPED_FRAME,
    UNSTORED,
    CachedForm,
    CachedGroup,
    CachedHeader,
    CachedSources,
    CachedStack,
    CachedStorage,
    IndexCache,
)
from chunkbook.recipefile.layouts import layout_to_spec
from chunkbook.recipefile.schema import AttrsSpec, LayoutSpec, as_builtin
from chunkbook.recipefile.tables.chunks import all_rows
from chunkbook.recipefile.values import attribute_to_spec, attrs_to_spec, dump_array, type_to_spec

Item = TypeVar("Item")
Cached = TypeVar("Cached")

_PLAIN = {str, type(None)}
_ZSTD_LEVEL = 3
_MIN_ATTACHED_BYTES = 1 << 14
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
        maker = _CacheMaker(files)
        cache = maker.cache(sources)
        if standalone:
            unplaced = _without_locations(sources, [part.location for part in files])
            cache.standalone = CachedSources(unplaced, _joined_chunk_tables(files))
        return _encode(cache, maker.attachments)
    except UnicodeEncodeError:
        return b""  # a name is not valid Unicode; without a cache the files are merely indexed again


def make_standalone(data: bytes, dataset: Dataset, files: Sequence[str]) -> bytes:
    """Return the cache of a recipe with this dataset as one that holds the sources and chunks of its `files` itself."""
    cache = decode_cache(data)
    if cache is None or cache.standalone is not None:
        return b"" if cache is None else data
    if len(dataset.chunks) > _MAX_STANDALONE_CHUNKS:
        return b""
    sources = _without_locations(list(dataset.sources)[: len(cache.form_of_file)], files)
    cache.standalone = CachedSources(sources, all_rows(dataset.chunks).astype("<i8").tobytes())
    return _encode(cache, attachments_of(data, cache))


def _encode(cache: IndexCache, attachments: Collection[bytes | memoryview]) -> bytes:
    size = sum(cache.attachment_sizes)
    if size > MAX_TABLE_BYTES:
        return b""  # it could not be loaded
    header = SKIPPED_FRAME + size.to_bytes(4, "little") if attachments else b""
    return b"".join([header, *attachments, imagecodecs.zstd_encode(_to_json(cache), level=_ZSTD_LEVEL)])


def _without_locations(sources: Sequence[Source], files: Sequence[str]) -> list[Source]:
    return [
        source._replace(location="") if source.location == file else source
        for source, file in zip(sources, files, strict=False)
    ]


class _DistinctItems(Generic[Cached]):
    """A list of items in their cached form, in which equal ones stand once."""

    def __init__(self) -> None:
        self.cached: list[Cached] = []
        self._positions_by_id: dict[int, int] = {}
        self._positions_by_json: dict[bytes, int] = {}

    def position(self, item: Item, to_cached: Callable[[Item], Cached]) -> int:
        """Return where an item stands in the list, adding it if it is new. The item must outlive this object."""
        # Parsers hand out one object for equal bytes, so most items are known without a look at their contents.
        position = self._positions_by_id.get(id(item))
        if position is None:
            cached = to_cached(item)
            position = self._positions_by_json.setdefault(_to_json(cached), len(self.cached))
            if position == len(self.cached):
                self.cached.append(cached)
            self._positions_by_id[id(item)] = position
        return position


class _CacheMaker:
    """Gathers what the files have in common while it describes each."""

    def __init__(self, files: Sequence[Part]) -> None:
        self._files = files
        self._attrs = _DistinctItems[AttrsSpec]()
        self._layouts = _DistinctItems[LayoutSpec]()
        self._headers = _DistinctItems[CachedHeader]()
        self._header_sets = _DistinctItems[dict[str, int]]()
        self._forms = _DistinctItems[CachedForm]()
        self.attachments: dict[bytes, int] = {}

    def cache(self, sources: Sequence[Source]) -> IndexCache:
        attrs_by_group = _attrs_by_group(self._files)
        form_of_file = self._form_of_each_file(attrs_by_group)
        value_paths = [self._value_paths(form) for form in self._forms.cached]
        pairs = zip(self._files, form_of_file, strict=True)
        arrays = [part.values[path] for part, form in pairs for path in value_paths[form]]
        stacks, values = self._stacked(arrays)
        kinds = sorted({source.kind for source in sources})
        return IndexCache(
            version=versions.code_version(),
            outside_versions={kind: versions.outside_versions(kind) for kind in kinds},
            groups={path: _cached_group(columns) for path, columns in attrs_by_group.items()},
            attrs=self._attrs.cached,
            layouts=self._layouts.cached,
            headers=self._headers.cached,
            header_sets=self._header_sets.cached,
            stacks=stacks,
            forms=self._forms.cached,
            form_of_file=form_of_file,
            values=values,
            digests={number: part.digests for number, part in enumerate(self._files) if part.digests},
            contexts={number: part.context for number, part in enumerate(self._files) if part.context},
            attachment_sizes=list(map(len, self.attachments)),
        )

    def _form_of_each_file(self, attrs_by_group: Mapping[str, AttrColumns]) -> list[int]:
        """Files that share all the objects that a form is made from need only one look."""
        files = self._files
        shared: list[Sequence[object]] = [
            [part.headers for part in files],
            [part.unsupported for part in files],
            templates_of([part.storage for part in files]),
            *[columns.templates for columns in attrs_by_group.values()],
        ]
        names = ((*part.groups, *part.values) for part in files)
        form_by_identity: dict[Hashable, int] = {}
        forms = []
        for part, identity in zip(files, zip(names, *[map(id, column) for column in shared], strict=True), strict=True):
            form = form_by_identity.get(identity)
            if form is None:
                form = form_by_identity[identity] = self._forms.position(part, self._cached_form)
            forms.append(form)
        return forms

    def _value_paths(self, form: CachedForm) -> list[str]:
        return list(compress(self._header_sets.cached[form.header_set], form.has_values))

    def _cached_form(self, part: Part) -> CachedForm:
        return CachedForm(
            header_set=self._header_sets.position(part.headers, self._cached_header_set),
            storage=[_cached_storage(part.storage[path]) for path in part.headers],
            has_values=[path in part.values for path in part.headers],
            groups={path: list(attrs) for path, attrs in part.groups.items()},
            unsupported=dict(part.unsupported),
        )

    def _stacked(self, arrays: Sequence[Array]) -> tuple[list[CachedStack], list[int]]:
        """Return the distinct arrays in stacks, and the number that each of `arrays` has there."""
        alike: defaultdict[tuple[np.dtype[Any], tuple[int, ...]], list[Array]] = defaultdict(list)
        for values in {id(values): values for values in arrays}.values():
            alike[values.dtype, values.shape].append(values)
        stacks: list[CachedStack] = []
        number_by_id: dict[int, int] = {}
        count = 0
        for of_one_kind in alike.values():
            new_stacks, numbers = self._stacked_alike(of_one_kind)
            number_by_id.update(zip(map(id, of_one_kind), [count + number for number in numbers], strict=True))
            stacks += new_stacks
            count += max(numbers) + 1
        return stacks, [number_by_id[id(values)] for values in arrays]

    def _stacked_alike(self, arrays: Sequence[Array]) -> tuple[list[CachedStack], list[int]]:
        """Do as `_stacked`, for arrays of one type and shape. Only short arrays of numbers share a stack."""
        first = arrays[0]
        if first.dtype.kind not in "iuf" or first.nbytes >= _MIN_ATTACHED_BYTES:
            singles = _DistinctItems[CachedStack]()
            numbers = [singles.position(values, lambda each: self._cached_stack(each[np.newaxis])) for values in arrays]
            return singles.cached, numbers
        rows: dict[bytes, int] = {}
        numbers = [rows.setdefault(values.tobytes(), len(rows)) for values in arrays]
        stack = np.frombuffer(b"".join(rows), first.dtype).reshape(len(rows), *first.shape)
        return [self._cached_stack(stack)], numbers

    def _cached_stack(self, stack: Array) -> CachedStack:
        spec = type_to_spec(stack.dtype)
        if stack.dtype.kind not in "iuf" or not _MIN_ATTACHED_BYTES <= stack.nbytes < MAX_TABLE_BYTES // 2:
            return CachedStack(spec, stack.shape, *dump_array(stack))
        plain = np.ascontiguousarray(stack).reshape(-1).view(np.uint8)
        packed = imagecodecs.blosc_encode(plain, 1, compressor="zstd", shuffle=1, typesize=stack.itemsize, numthreads=1)
        attachment = self.attachments.setdefault(bytes(packed), len(self.attachments))
        return CachedStack(spec, stack.shape, b"", [], attachment)

    def _cached_header_set(self, headers: Mapping[str, Header]) -> dict[str, int]:
        return {path: self._headers.position(header, self._cached_header) for path, header in headers.items()}

    def _cached_header(self, header: Header) -> CachedHeader:
        return CachedHeader(
            dims=header.dims,
            shape=header.shape,
            layout=self._layouts.position(header.layout, layout_to_spec),
            attrs=self._attrs.position(header.attrs, attrs_to_spec),
            extent=header.extent,
            padding=header.padding,
            enum=header.enum,
            unlimited=header.unlimited,
            packings=[attrs_to_spec(packing.attrs) for packing in header.packings],
            renamed_from=header.renamed_from,
            written=None if header.written is None else header.written.tolist(),
        )


def _cached_storage(storage: Any) -> CachedStorage:
    if isinstance(storage, np.ndarray):
        return CHUNKED
    if storage is None:
        return UNSTORED
    return storage.offset, storage.strides


def _attrs_by_group(files: Sequence[Part]) -> dict[str, AttrColumns]:
    paths = dict.fromkeys(chain.from_iterable([part.groups for part in files]))
    return {path: AttrColumns([part.groups.get(path, NOTHING) for part in files]) for path in paths}


def _cached_group(columns: AttrColumns) -> CachedGroup:
    varying = {}
    for name in columns.unshared_names():
        values = columns.column(name)
        first = value_key(values[0])
        if any(value_key(value) != first for value in values):
            varying[name] = [value if type(value) in _PLAIN else attribute_to_spec(value) for value in values]
    constant = {name: value for name, value in columns.all_attrs[0].items() if name not in varying}
    return CachedGroup(attrs_to_spec(constant), varying)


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
