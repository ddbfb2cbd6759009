"""From an HDF5 file to its index."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chunkbook.cf.packing import to_text
from chunkbook.errors import UnsupportedError
from chunkbook.formats.hdf5.attributes import Hdf5Attribute, read_attributes
from chunkbook.formats.hdf5.chunk_index import SparseTable, locate_data, prefetch_chunk_indexes
from chunkbook.formats.hdf5.datasets import Hdf5Dataset
from chunkbook.formats.hdf5.file import Hdf5File
from chunkbook.formats.hdf5.global_heap import read_strings
from chunkbook.formats.hdf5.netcdf import NamedDataset, netcdf_variables, visible_attrs
from chunkbook.formats.hdf5.object_headers import ObjectHeader
from chunkbook.formats.hdf5.single_chunks import SingleChunkNode, single_chunk_nodes, single_chunk_tables
from chunkbook.formats.hdf5.superblock import find_superblock, open_file
from chunkbook.formats.hdf5.walk import Hdf5Objects, walk
from chunkbook.formats.whole import read_whole
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.storage.bytesource import ByteSource


class _GroupsAndVariables(NamedTuple):
    """The part of an index that the files of one series tend to share byte for byte. The keys are paths."""

    groups: dict[str, ObjectHeader]
    datasets: dict[str, Hdf5Dataset]
    headers: dict[str, Header]
    unsupported: dict[str, str]
    single_chunks: list[SingleChunkNode]


def recognise(source: ByteSource) -> bool:
    """Return whether this is an HDF5 file, with or without a user block at its start."""
    return find_superblock(source) is not None


def parse(source: ByteSource) -> FileIndex:
    """Return the index of an HDF5 or netCDF-4 file. What cannot be represented is listed in its `unsupported`."""
    file, root = open_file(source, find_superblock(source) or 0)
    contents = file.remembered(_read_groups_and_variables, root)
    unsupported = dict(contents.unsupported)

    # Global attributes and chunk addresses differ in every file, so they are read anew.
    groups: dict[str, Attrs] = {}
    for path, group in contents.groups.items():
        attributes = read_attributes(file, group)
        groups[path] = visible_attrs(attributes)
        unsupported.update(_unsupported_attributes(path, attributes))

    prefetch_chunk_indexes(file, contents.datasets.values())
    tables = single_chunk_tables(file, contents.single_chunks)
    storage: dict[str, Storage] = {}
    values = {}
    headers = contents.headers
    for path, dataset in contents.datasets.items():
        try:
            located = tables[path] if path in tables else locate_data(file, dataset)
            if isinstance(located, SparseTable):
                headers = {**headers, path: replace(headers[path], written=located.written)}
                located = located.rows
            if dataset.description.value_dtype.hasobject:
                values[path] = _read_text(file, dataset, headers[path], located)
                located = None
            storage[path] = located
        except UnsupportedError as error:
            unsupported[path] = str(error)

    if len(storage) < len(headers):
        headers = {path: headers[path] for path in storage}
    return FileIndex(groups, headers, storage, values, unsupported)


def _read_groups_and_variables(file: Hdf5File, root: int) -> _GroupsAndVariables:
    objects = walk(file, root)
    variables = netcdf_variables(tuple(objects.groups), _without_addresses(objects))
    datasets = {}
    headers = {}
    unsupported = dict(objects.unsupported)
    for path, (dataset_path, header) in variables.items():
        datasets[path] = objects.datasets[dataset_path]
        headers[path] = header
        unsupported.update(_unsupported_attributes(path, datasets[path].description.attributes))
    return _GroupsAndVariables(objects.groups, datasets, headers, unsupported, single_chunk_nodes(file, datasets))


def _without_addresses(objects: Hdf5Objects) -> tuple[NamedDataset, ...]:
    """Put paths in the place of addresses, which vary from file to file. Files alike then give equal tuples."""
    first_path_at: dict[int, str] = {}
    for path, dataset in objects.datasets.items():
        first_path_at.setdefault(dataset.address, path)
    named = []
    for path, dataset in objects.datasets.items():
        scale_paths = tuple(map(first_path_at.get, dataset.scale_addresses))
        is_readable = path not in objects.unsupported
        named.append(NamedDataset(path, dataset.description, scale_paths, is_readable))
    return tuple(named)


def _read_text(file: Hdf5File, dataset: Hdf5Dataset, header: Header, storage: Storage) -> Array:
    """Read all of a dataset of variable-length or space-padded strings, which a byte range cannot stand for."""
    stored_header = replace(header, layout=dataset.description.layout)
    stored = read_whole(file.source, stored_header, storage)
    if stored.dtype.kind == "S":
        return to_text(np.asarray(np.char.rstrip(stored, b" ")))
    return read_strings(file, stored, dataset.description.value_dtype)


def _unsupported_attributes(path: str, attributes: tuple[Hdf5Attribute, ...]) -> dict[str, str]:
    return {f"{path}@{attribute.name}": attribute.problem for attribute in attributes if attribute.problem}
