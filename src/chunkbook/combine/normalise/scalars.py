"""Scalar coordinates that belong to one variable, not to the dataset: tas at 2 m beside uas at 10 m."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from chunkbook.cf import naming, times
from chunkbook.cf.forecasts import GRIB_COORDINATE
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.model import paths
from chunkbook.model.attrs import value_key


class _ScalarValue(NamedTuple):
    """One of the values that a scalar has among the files."""

    fragment_numbers: list[int]
    data_paths: list[str]
    """The data variables of the files that have this value."""

    def new_path(self, scalar: str) -> str:
        return f"{scalar}_{paths.leaf(self.data_paths[0])}"


def split_scalars(collection: Collection) -> tuple[Collection, list[str]]:
    """Split each scalar that has its own value for each data variable: `height` becomes `height_tas` and `height_uas`.

    Returns:
        The new collection, and a note for each scalar that was split.
    """
    scalars = [path for path in sorted(collection.roles.coordinates) if _may_be_split(collection, path)]
    if not scalars:
        return collection, []
    data_paths_by_part: dict[int, list[str]] = {}
    for path in collection.data_paths:
        for part in collection.variables[path].parts:
            data_paths_by_part.setdefault(part, []).append(path)

    notes = []
    for scalar in scalars:
        values = _distinct_values(collection.variables[scalar], data_paths_by_part)
        if _each_value_has_its_own_data(collection, scalar, values):
            collection = _split(collection, scalar, values)
            listed = ", ".join(paths.shown(value.new_path(scalar)) for value in values)
            notes.append(f"{paths.shown(scalar)} differs from variable to variable, so it is now {listed}")
    return collection, notes


def _may_be_split(collection: Collection, path: str) -> bool:
    """Return whether a coordinate is a plain scalar. Times and GRIB's coordinates place their files, so they stay."""
    roles = collection.roles
    if path not in collection.scalar_paths or path in roles.grid_mappings or path in roles.bounds.values():
        return False
    fragments = collection.variables[path]
    for header in fragments.distinct_headers:
        if times.is_time(header.attrs) or GRIB_COORDINATE in header.attrs:
            return False
    return fragments.is_in_memory


def _distinct_values(scalar: Fragments, data_paths_by_part: Mapping[int, list[str]]) -> list[_ScalarValue]:
    numbers_by_value: dict[Hashable, list[int]] = {}
    for number, value in enumerate(scalar.values):
        numbers_by_value.setdefault(value_key(value), []).append(number)
    values = []
    for numbers in numbers_by_value.values():
        data_paths: set[str] = set()
        for part in scalar.subset(numbers).parts:
            data_paths.update(data_paths_by_part.get(part, ()))
        values.append(_ScalarValue(numbers, sorted(data_paths)))
    return values


def _each_value_has_its_own_data(collection: Collection, scalar: str, values: Sequence[_ScalarValue]) -> bool:
    """Return whether there are several values, no two go with one data variable, and each can get a free name."""
    if len(values) < 2 or not all(value.data_paths for value in values):
        return False
    data_paths = [path for value in values for path in value.data_paths]
    if len(set(data_paths)) < len(data_paths):
        return False
    free_names = {value.new_path(scalar) for value in values} - collection.variables.keys()
    return len(free_names) == len(values)


def _split(collection: Collection, scalar: str, values: Sequence[_ScalarValue]) -> Collection:
    fragments = collection.variables[scalar]
    collection = collection.without(scalar)
    for value in values:
        new_path = value.new_path(scalar)
        collection = collection.with_coordinate(replace(fragments.subset(value.fragment_numbers), path=new_path))
        for path in value.data_paths:
            collection = collection.with_variable(_referring_to(collection.variables[path], scalar, new_path))
    return collection


def _referring_to(data: Fragments, old_path: str, new_path: str) -> Fragments:
    """Return a data variable whose `coordinates` attribute has the scalar's new name."""
    group = paths.parent(data.path)
    relinked = {
        header: replace(header, attrs=naming.relinked(header.attrs, group, {old_path: new_path}))
        for header in data.distinct_headers
    }
    return data.with_headers(relinked)
