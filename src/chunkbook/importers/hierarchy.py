"""From Zarr's metadata documents, and references to each array's chunks, to a dataset."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from typing import Any, TypeAlias

import numpy as np

from chunkbook.cf.roles import find_roles
from chunkbook.edit.cutting import compact
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers import scalars
from chunkbook.importers.boxes import NOBODY, to_pieces
from chunkbook.importers.metadata import ZarrArray, array_v2, array_v3, is_hidden
from chunkbook.importers.references import References, Sources
from chunkbook.importers.strings import read_strings
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs
from chunkbook.model.dataset import Dataset, Encoding, Report, Variable
from chunkbook.model.layout import chunk_grid, value_dtype
from chunkbook.model.lazy import Lazy
from chunkbook.model.limits import check_held
from chunkbook.model.source import UNSEEN
from chunkbook.read.reader import Reader

Documents: TypeAlias = Mapping[str, Any]
"""Parsed JSON by its key, such as 'sst/.zarray'."""

DOCUMENT_NAMES = ("zarr.json", ".zarray", ".zgroup", ".zattrs")
_LONE_ARRAY = "/data"
_HELD_CELLS, _MAX_AXIS_LENGTH = 4096, 1 << 26


def make_dataset(store: str, documents: Documents, locate: Callable[[ZarrArray], References]) -> Dataset:
    groups, prefixes = _nodes(documents)
    if not prefixes:
        raise FormatError("it describes no Zarr array")
    sources, sizes, unsupported = Sources(store), dict[str, int](), dict[str, str]()
    variables, tables, table_rows = dict[str, Variable](), [np.empty((0, 3), np.int64)], 0
    arrays = set(map(paths.absolute, prefixes))
    for prefix in prefixes:
        path = paths.absolute(prefix) if prefix else _LONE_ARRAY
        try:
            array = _array(documents, prefix)
            dims = _dimensions(array, paths.parent(path), sizes, arrays)
            rows = sources.settle(array, locate(array))
            variable = Variable(dims, array.shape, Encoding(value_dtype(array.layout.dtype)), array.attrs)
            if array.text_codec:
                variables[path] = replace(variable, values=read_strings(array, rows, sources.found))
                continue
        except UnsupportedError as error:
            unsupported[path] = str(error)
            continue
        pieces, table = to_pieces(array.shape, array.chunks, rows, table_rows)
        pieces.source[pieces.source == NOBODY] = sources.number(sources.inline())
        variables[path] = replace(variable, pieces=Lazy(pieces), layouts=(array.layout,))
        tables.append(table)
        table_rows += len(table)
    if not variables:
        raise FormatError("; ".join(f"{paths.shown(path)!r}: {why}" for path, why in list(unsupported.items())[:3]))
    report = Report(unsupported=unsupported)
    return compact(_with_held(Dataset(groups, variables, sources.found, np.concatenate(tables), (), report)))


def _nodes(documents: Documents) -> tuple[dict[str, Attrs], list[str]]:
    """The groups, and the prefixes of the arrays from the root down."""
    groups: dict[str, Attrs] = {"/": {}}
    arrays: dict[str, None] = {}
    for key, document in documents.items():
        name = paths.leaf(key)
        prefix = key.removesuffix(name)
        if not {"", ".", ".."}.isdisjoint(prefix.split("/")[:-1]) or "\\" in prefix:
            raise FormatError(f"damaged: {key!r} is no key inside a store")
        if name == ".zarray" or (name == "zarr.json" and document["node_type"] == "array"):
            arrays[prefix] = None
        elif name == "zarr.json" or (name in DOCUMENT_NAMES and f"{prefix}.zarray" not in documents):
            given = document.get("attributes") if name == "zarr.json" else documents.get(f"{prefix}.zattrs")
            shown = {name: value for name, value in (given or {}).items() if not is_hidden(name)}
            groups[paths.absolute(prefix)] = scalars.attributes(shown)
    for path in [*groups, *map(paths.absolute, arrays)]:
        for group in paths.lineage(paths.parent(path)):
            groups.setdefault(group, {})
    return groups, sorted(arrays, key=lambda prefix: prefix.count("/"))


def _array(documents: Documents, prefix: str) -> ZarrArray:
    if f"{prefix}zarr.json" in documents:
        return array_v3(prefix, documents[f"{prefix}zarr.json"])
    return array_v2(prefix, documents[f"{prefix}.zarray"], documents.get(f"{prefix}.zattrs") or {})


def _dimensions(array: ZarrArray, group: str, sizes: dict[str, int], arrays: set[str]) -> tuple[str, ...]:
    """Zarr has only names. One means a dimension of a group above if that is as long, and has no coordinate here."""
    names = array.names if len(array.names) == len(array.shape) else [None] * len(array.shape)
    dims: list[str] = []
    for name, length in zip(names, array.shape, strict=True):
        if name:
            own, known = paths.join(group, paths.leaf(name)), paths.resolve(paths.leaf(name), group, sizes)
            dim = known if known and sizes[known] == length and own not in arrays else own
        # kerchunk numbers the unnamed axes of each array from 0, whatever their lengths.
        if not name or (name.startswith("phony_dim_") and (dim in dims or sizes.get(dim, length) != length)):
            free = (paths.join(group, f"phony_dim_{n}") for n in range(len(sizes) + 1))
            dim = next(dim for dim in free if dim not in dims and sizes.get(dim, length) == length)
        if sizes.setdefault(dim, length) != length:
            raise UnsupportedError(f"its {name!r} has {length:,} steps, and that of other arrays {sizes[dim]:,}")
        dims.append(dim)
    return tuple(dims)


def _with_held(dataset: Dataset) -> Dataset:
    """Coordinates become values, as those of files do, unless that means fetching what has not been seen."""
    roles, reader = find_roles(dataset.variables, dataset.groups), Reader(dataset.sources, dataset.chunks)
    variables = dict(dataset.variables)
    for path, variable in dataset.variables.items():
        owner = roles.bounds.get(path, path)
        most = (
            _MAX_AXIS_LENGTH if variables[owner].dims == (owner,) else _HELD_CELLS if owner in roles.coordinates else 0
        )
        if variable.pieces and (prod(variable.shape) <= most or not variable.dims):
            used = [dataset.sources[number] for number in np.unique(variable.pieces.get().source).tolist()]
            if all(source.data or source.stamp != UNSEEN for source in used):
                _check_backed(path, variable, dataset)
                variables[path] = replace(variable, values=reader.whole(variable), pieces=None, layouts=())
    return replace(dataset, variables=variables)


def _check_backed(path: str, variable: Variable, dataset: Dataset) -> None:
    assert variable.pieces is not None
    pieces = variable.pieces.get()
    spans = [np.arange(base, base + rows) for base, rows in zip(pieces.base, pieces.rows, strict=True)]
    lengths = dataset.chunks[np.concatenate([np.empty(0, np.int64), *spans])][:, 1]
    unwritten = prod(chunk_grid(variable.shape, variable.layouts[0].chunks or ())) - np.count_nonzero(lengths)
    try:
        check_held(prod(variable.shape), variable.encoding.dtype.itemsize, int(lengths.sum()), int(unwritten))
    except UnsupportedError as error:
        raise FormatError(f"{paths.shown(path)!r} cannot be read, as {error}") from error
