"""Taking a parsed GRIB file apart again into its single fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress, product

import numpy as np

from chunkbook.formats.grib.identity import GribIdentity, has_identity, read_identity
from chunkbook.formats.grib.stacking import AXES, FieldSet
from chunkbook.model import paths
from chunkbook.model.index import Header
from chunkbook.model.part import Part


@dataclass(slots=True, eq=False)
class FileGroup:
    """The fields of one file that share a type of level and a grid."""

    file: int
    """The number of the file among all parts."""
    part: Part
    path: str
    level_type: str
    grid_name: str
    coordinates: list[str]
    """The paths of its variables that are not fields."""
    dims: dict[int, str] = field(default_factory=dict)
    """The path of the dimension of each stacking axis. The user may have renamed it."""
    labels: dict[int, list[float]] = field(default_factory=dict)
    """The labels on each stacking axis. If the user dropped the coordinate, they are 0, 1, 2..."""
    field_sets: list[FieldSet] = field(default_factory=list)

    def header_of(self, field_set: FieldSet) -> Header:
        """Return the header of the parsed variable that these fields come from."""
        return self.part.headers[field_set.parsed_path]


def read_file_groups(file: int, part: Part) -> list[FileGroup]:
    """Return the groups of a parsed GRIB file that still have fields after the user's choice of variables."""
    field_paths: dict[str, list[str]] = {}
    coordinate_paths: dict[str, list[str]] = {}
    for path, header in part.headers.items():
        by_group = field_paths if has_identity(header.attrs) else coordinate_paths
        by_group.setdefault(paths.parent(path), []).append(path)

    groups = []
    for group_path, variables in field_paths.items():
        identity = identity_of(part.headers[variables[0]])
        coordinates = coordinate_paths.get(group_path, [])
        group = FileGroup(file, part, group_path, identity.level_type, identity.grid_name, coordinates)
        for path in variables:
            _note_axes(group, part.headers[path])
            group.field_sets += _field_sets(group, path)
        groups.append(group)
    return groups


@lru_cache(8192)  # the files of a series share their headers
def identity_of(header: Header) -> GribIdentity:
    """Return what the parser recorded about a variable of fields."""
    return read_identity(header.attrs)


def _note_axes(group: FileGroup, header: Header) -> None:
    """Add a variable's stacking axes to those that its group is known to have."""
    for axis, dim, length in zip(identity_of(header).axes, header.dims, header.shape, strict=False):
        if axis not in group.dims:
            values = group.part.values.get(dim)
            group.dims[axis] = dim
            group.labels[axis] = list(range(length)) if values is None else values.tolist()


def _field_sets(group: FileGroup, path: str) -> list[FieldSet]:
    """Return the fields of one parsed variable, in a set for each combination of traits."""
    identity = identity_of(group.part.headers[path])
    table = group.part.storage[path]
    assert isinstance(table, np.ndarray)
    has_field = table[:, 1] > 0
    labels: list[Sequence[float]] = [group.labels[axis] if axis in identity.axes else [0] for axis in AXES]
    places = list(compress(product(*labels), has_field.tolist()))
    chunks = table[has_field].tolist()

    name = _name_to_ask_for(group, path, identity)
    field_sets = [FieldSet(name, traits, file=group.file, parsed_path=path) for traits in identity.distinct_traits]
    if len(field_sets) == 1:
        field_sets[0].places = places
        field_sets[0].chunks = chunks
        return field_sets
    indices = compress(identity.traits_by_cell, has_field.tolist())
    for index, place, chunk in zip(indices, places, chunks, strict=True):
        field_sets[index].places.append(place)
        field_sets[index].chunks.append(chunk)
    return field_sets


def _name_to_ask_for(group: FileGroup, path: str, identity: GribIdentity) -> str:
    """Return the name without the suffixes of this one file, unless the user chose it or a coordinate has it."""
    name = paths.leaf(path)
    is_renamed = name != identity.parsed_name
    if is_renamed or paths.join(group.path, identity.plain_name) in group.coordinates:
        return name
    return identity.plain_name
