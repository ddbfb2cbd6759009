"""HDF5 and netCDF-4, parsed without the HDF5 library. Names follow the HDF5 file format specification."""

from dataclasses import replace
from typing import NamedTuple

from chunkbook.errors import UnsupportedError
from chunkbook.formats.hdf5.attributes import Attribute, read_attributes
from chunkbook.formats.hdf5.chunks import has_index, locate
from chunkbook.formats.hdf5.datasets import Dataset
from chunkbook.formats.hdf5.file import File
from chunkbook.formats.hdf5.heaps import read_strings
from chunkbook.formats.hdf5.netcdf import Entry, netcdf_view, visible
from chunkbook.formats.hdf5.objects import ObjectHeader
from chunkbook.formats.hdf5.superblock import SIGNATURE, find_superblock, open_file
from chunkbook.formats.hdf5.walk import walk
from chunkbook.formats.whole import read_whole
from chunkbook.model.attrs import Attrs
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.storage.bytesource import ByteSource

__all__ = ["SIGNATURE", "parse", "recognise"]


class _Structure(NamedTuple):
    """The part of an index that files of one series tend to share byte for byte."""

    groups: dict[str, ObjectHeader]
    datasets: dict[str, Dataset]
    headers: dict[str, Header]
    unsupported: dict[str, str]


def recognise(source: ByteSource) -> bool:
    return find_superblock(source) is not None


def parse(source: ByteSource) -> FileIndex:
    file, root = open_file(source, find_superblock(source) or 0)
    structure = file.remembered(_read_structure, root)
    headers, unsupported = structure.headers, dict(structure.unsupported)
    groups: dict[str, Attrs] = {}
    for path, group in structure.groups.items():
        attributes = read_attributes(file, group)
        groups[path] = visible(attributes)
        _list_unsupported(path, attributes, unsupported)

    storage: dict[str, Storage] = {}
    values = {}
    placements = (dataset.placement for dataset in structure.datasets.values())
    file.prefetch(placement.address for placement in placements if placement.address and has_index(placement))
    for path, header in structure.headers.items():
        dataset = structure.datasets[path]
        try:
            storage[path] = locate(file, dataset)
            if dataset.description.value_dtype.hasobject:
                stored = read_whole(source, replace(header, layout=dataset.description.layout), storage[path])
                values[path] = read_strings(file, stored, dataset.description.value_dtype)
                storage[path] = None
        except UnsupportedError as error:
            unsupported[path] = str(error)
            headers = {kept: header for kept, header in headers.items() if kept != path}
            storage.pop(path, None)
    return FileIndex(groups, headers, storage, values, unsupported)


def _read_structure(file: File, root: int) -> _Structure:
    groups, datasets, unsupported = walk(file, root)
    # Addresses vary from file to file; with paths in their place, equal files give an equal key.
    path_at = {dataset.address: path for path, dataset in reversed(datasets.items())}
    entries = tuple(
        Entry(
            path,
            dataset.description,
            tuple([path_at.get(address) for address in dataset.scales]),
            path not in unsupported,
        )
        for path, dataset in datasets.items()
    )
    view = netcdf_view(tuple(groups), entries)
    for name, (path, _) in view.items():
        _list_unsupported(name, datasets[path].description.attributes, unsupported)
    return _Structure(
        groups,
        {name: datasets[path] for name, (path, _) in view.items()},
        {name: header for name, (_, header) in view.items()},
        unsupported,
    )


def _list_unsupported(path: str, attributes: tuple[Attribute, ...], unsupported: dict[str, str]) -> None:
    for attribute in attributes:
        if attribute.problem:
            unsupported[f"{path}@{attribute.name}"] = attribute.problem
