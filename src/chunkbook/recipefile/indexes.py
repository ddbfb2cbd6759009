"""Each file's index, kept in the recipe so that an update reads only what is new.

It is a cache: nothing but an update looks at it, and one of another version is ignored.
Chunk tables are not repeated here. They lie in the recipe's table by variable, then by file.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Hashable, Sequence
from math import prod
from typing import Any, Generic, TypeVar

import imagecodecs
import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array, Attrs, value_key
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header, Storage, Strided
from chunkbook.model.layout import Packing, chunk_grid
from chunkbook.model.limits import MAX_TABLE_BYTES, check_shape
from chunkbook.model.part import Part
from chunkbook.model.source import Source
from chunkbook.recipefile import values as dumps
from chunkbook.recipefile.consistency import check_layout
from chunkbook.recipefile.schema import ATTRIBUTES, COUNT, INTEGER, Maybe, check, is_path, require

NAME = "indexes.json.zst"

_VERSION = 1
"""Raise this whenever a parser would give another index for the same file."""
_NOTHING, _TABLE = 0, 1
_HEADER = [is_path], [COUNT], COUNT, COUNT, Maybe([COUNT]), str, [(str, INTEGER)], [str], [ATTRIBUTES], str
_FORM = {"groups": {str: ATTRIBUTES}, "attrs": [ATTRIBUTES], "headers": [_HEADER], "kinds": [{str: COUNT}]}

T = TypeVar("T")


class _Pool(Generic[T]):
    """Numbers things by their content, looking at each object only once."""

    def __init__(self, dump: Callable[[T], Any], key: Callable[[Any], Hashable] = repr) -> None:
        self.items: list[Any] = []
        self._dump, self._key = dump, key
        self._by_id: dict[int, int] = {}
        self._by_content: dict[Hashable, int] = {}

    def number(self, thing: T) -> int:
        if (number := self._by_id.get(id(thing))) is None:
            dumped = self._dump(thing)
            number = self._by_id[id(thing)] = self._by_content.setdefault(self._key(dumped), len(self.items))
            if number == len(self.items):
                self.items.append(dumped)
        return number


def dump_indexes(parts: Sequence[Part]) -> bytes:
    parts = [part for part in parts if isinstance(part.origin, Source)]
    attrs, layouts = _Pool(dumps.dump_attrs), _Pool(dumps.dump_layout)
    headers = _Pool[Header](
        lambda h: [
            h.dims, h.shape, layouts.number(h.layout), attrs.number(h.attrs),
            h.extent, b64encode(h.padding).decode(), h.enum, h.unlimited,
            [dumps.dump_attrs(packing.attrs) for packing in h.packings], h.renamed_from,
        ]
    )  # fmt: skip
    kinds = _Pool[Any](lambda kind: {path: headers.number(header) for path, header in kind.items()})
    arrays = _Pool[Array](_dump_array)
    first = parts[0].groups if parts else {}
    files = [
        [
            kinds.number(part.headers),
            [_TABLE if type(s := part.storage[path]) is np.ndarray else s or _NOTHING for path in part.headers],
            [arrays.number(part.values[path]) if path in part.values else None for path in part.headers],
            {path: _changes(first.get(path, {}), group) for path, group in part.groups.items()},
            part.unsupported,
            part.digests,
        ]
        for part in parts
    ]
    document = {
        "version": _VERSION,
        "groups": {path: dumps.dump_attrs(group) for path, group in first.items()},
        "attrs": attrs.items,
        "layouts": layouts.items,
        "headers": headers.items,
        "kinds": kinds.items,
        "arrays": arrays.items,
        "files": files,
    }
    return bytes(imagecodecs.zstd_encode(json.dumps(document, separators=(",", ":")).encode(), level=3))


def load_indexes(data: bytes, dataset: Dataset) -> list[Part]:
    """Empty if the cache is of no use. The files are then indexed again."""
    try:
        room = np.empty(min(len(data) << 16, MAX_TABLE_BYTES), np.uint8)
        document = json.loads(bytes(imagecodecs.zstd_decode(data, out=room)))
        return _parts(document, dataset) if document["version"] == _VERSION else []
    except (FormatError, RuntimeError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        return []


def _parts(document: dict[str, Any], dataset: Dataset) -> list[Part]:
    check(document, _FORM, NAME)
    attrs = [dumps.load_attrs(spec) for spec in document["attrs"]]
    layouts = [dumps.load_layout(spec) for spec in document["layouts"]]
    headers = [
        Header(
            tuple(dims), tuple(shape), layouts[layout], attrs[own], None if extent is None else tuple(extent),
            b64decode(padding), tuple(map(tuple, enum)), tuple(unlimited),
            tuple(Packing(dumps.load_attrs(spec)) for spec in packings), renamed_from,
        )
        for dims, shape, layout, own, extent, padding, enum, unlimited, packings, renamed_from
        in document["headers"]
    ]  # fmt: skip
    for header in headers:
        check_shape(header.shape, header.layout.dtype.itemsize)
        check_layout(header.layout, len(header.dims))
        require(len(header.dims) == len(header.shape) == len(header.stored_shape), "a shape lacks axes")
    kinds = [{path: headers[number] for path, number in kind.items()} for kind in document["kinds"]]
    check([strings for *_, strings in document["arrays"]], [[str]], NAME)
    arrays = [
        dumps.load_array(b64decode(data), strings, dumps.load_type(dtype), tuple(shape))
        for dtype, shape, data, strings in document["arrays"]
    ]
    first = {path: dumps.load_attrs(spec) for path, spec in document["groups"].items()}

    parts, tables = [], dict[str, list[tuple[dict[str, Storage], Header]]]()
    for source, (kind, stored, held, groups, unsupported, digests) in zip(
        dataset.sources, document["files"], strict=False
    ):
        storage: dict[str, Storage] = {}
        for (path, header), spec in zip(kinds[kind].items(), stored, strict=True):
            require(spec == _NOTHING or not header.layout.dtype.hasobject, "text has an address")
            storage[path] = None if spec in (_NOTHING, _TABLE) else _strided(spec, header)
            tables.setdefault(path, []).extend([(storage, header)] if spec == _TABLE else [])
        values = {path: arrays[n] for path, n in zip(kinds[kind], held, strict=True) if n is not None}
        require(all([kinds[kind][path].shape == array.shape for path, array in values.items()]), "values misfit")
        check([unsupported, digests], [{str: str}], NAME)
        groups = {path: _changed(first.get(path, {}), changes) for path, changes in groups.items()}
        parts.append(Part(source.location, source, groups, kinds[kind], storage, values, unsupported, digests))

    table, at = dataset.chunks[np.arange(len(dataset.chunks))], 0
    for path, members in tables.items():
        for storage, header in members:
            rows = prod(chunk_grid(header.stored_shape, header.layout.chunks or ()))
            storage[path], at = table[at : at + rows], at + rows
    require(at <= len(table), "chunks are missing")
    return parts


def _strided(spec: Any, header: Header) -> Strided:
    offset, strides = spec
    is_sound = all([type(n) is int and n in COUNT for n in (offset, *strides)])
    require(is_sound and len(strides) == len(header.shape) and header.layout.chunks is None, "strides misfit")
    return Strided(offset, tuple(strides))


def _dump_array(values: Array) -> list[Any]:
    data, strings = dumps.dump_array(values)
    return [dumps.dump_type(values.dtype), values.shape, b64encode(data).decode(), strings]


def _changes(base: Attrs, attrs: Attrs) -> list[Any]:
    """The names, if they are not the first file's, and the values that are not."""
    suspects = [name for name, value in attrs.items() if base.get(name) is not value]
    changed = {name: attrs[name] for name in suspects if value_key(base.get(name)) != value_key(attrs[name])}
    return [None if list(attrs) == list(base) else list(attrs), dumps.dump_attrs(changed)]


def _changed(base: Attrs, changes: list[Any]) -> Attrs:
    names, changed = changes[0], dumps.load_attrs(changes[1])
    return {name: changed[name] if name in changed else base[name] for name in (base if names is None else names)}
