"""From a list of parts to a `Collection`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import Roles, find_roles
from chunkbook.combine.collection import ABSENT, Collection, Fragments, GroupAttrs, is_grib
from chunkbook.combine.normalise.source_table import number_sources, with_trimmed_chunks
from chunkbook.combine.normalise.unnamed_dims import numbering_differs, with_one_numbering
from chunkbook.model.attrs import Array, text
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header, Storage
from chunkbook.model.part import Part
from chunkbook.model.sharing import AttrColumns, runs
from chunkbook.read.reader import Reader

_BOUNDS_NAME = re.compile(r"time_?(bnds?|bounds?)$", re.IGNORECASE)


def gather(parts: Sequence[Part], wanted_dims: Sequence[str] = (), established: Set[str] = frozenset()) -> Collection:
    """Regroup parts by variable, and find their dimensions and the roles of their variables. Nothing is read.

    Args:
        parts: The files or recipes.
        wanted_dims: The dimensions that the user named. GRIB fields keep these even with a single label.
        established: In an update, the locations of the files that the recipe already has.
    """
    has_grib = any(map(is_grib, parts))
    if has_grib:  # the fields' chunk tables are recognised by identity, so each must be one object from here on
        parts = [replace(part, storage=dict(part.storage)) for part in parts]
    table, variables = number_sources(parts, _by_variable(parts))
    if numbering_differs(variables):
        parts = with_one_numbering(parts, variables, established)
        table, variables = number_sources(parts, _by_variable(parts))
    if has_grib:
        from chunkbook.combine.fields import presented_parts  # it imports the GRIB parser

        parts = presented_parts(parts, wanted_dims)
        table, variables = with_trimmed_chunks(table, parsed=variables, presented=_by_variable(parts))

    alike_parts = _group_by_headers(parts)
    examples = [parts[numbers[0]] for numbers in alike_parts]
    roles = _merged_roles(examples)
    roles = roles._replace(bounds={**roles.bounds, **_unlinked_time_bounds(variables, roles)})
    for path, coordinate in roles.bounds.items():
        variables[path] = _with_inherited_units(variables[path], coordinate, parts)
    return Collection(
        parts=parts,
        variables=variables,
        groups=_by_group(parts),
        roles=roles,
        lengths=_dimension_lengths(parts, alike_parts),
        unlimited=_unlimited_dims(examples),
        table=table,
        reader=Reader(table.sources, table.chunks),
        established=established,
    )


class _StorageInParts(Sequence[Storage | Variable]):
    """Where each part stores one variable. A list would keep an array alive for each file and variable."""

    def __init__(self, parts: Sequence[Part], path: str) -> None:
        self._parts = parts
        self._path = path

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, number: Any) -> Any:
        return self._parts[number].storage[self._path]

    def __iter__(self) -> Iterator[Storage | Variable]:
        path = self._path
        return iter([part.storage[path] for part in self._parts])


def _by_variable(parts: Sequence[Part]) -> dict[str, Fragments]:
    """Return each variable's fragments, in the order in which variables first occur. They have no bases yet."""
    all_headers = [part.headers for part in parts]
    all_numbers = list(range(len(parts)))
    numbers_by_path: dict[str, list[int]] = {}
    headers_by_path: dict[str, list[Header]] = {}
    for run in runs(all_headers):
        for path, header in all_headers[run.start].items():
            numbers_by_path.setdefault(path, []).extend(all_numbers[run])
            headers_by_path.setdefault(path, []).extend([header] * (run.stop - run.start))

    variables = {}
    numbers: list[int] = []
    having: list[Part] = []
    for path in list(numbers_by_path):
        own_numbers = numbers_by_path.pop(path)
        if own_numbers != numbers:  # most variables are in the same parts, and share these lists
            numbers = own_numbers
            having = [parts[number] for number in numbers]
        variables[path] = Fragments(
            path,
            parts=numbers,
            headers=headers_by_path[path],
            values=[part.values.get(path) for part in having],
            storage=_StorageInParts(having, path),
            bases=[],
        )
    return variables


def _by_group(parts: Sequence[Part]) -> dict[str, GroupAttrs]:
    numbers_by_path: defaultdict[str, list[int]] = defaultdict(list)
    for number, part in enumerate(parts):
        for path in part.groups:
            numbers_by_path[path].append(number)
    return {
        path: GroupAttrs(numbers, AttrColumns([parts[number].groups[path] for number in numbers]))
        for path, numbers in numbers_by_path.items()
    }


def _group_by_headers(parts: Sequence[Part]) -> list[list[int]]:
    """Return the numbers of the parts, in groups that have the same variables with the same headers."""
    groups: dict[tuple[object, ...], list[int]] = {}
    for run in runs([part.headers for part in parts]):
        headers = parts[run.start].headers
        groups.setdefault((*headers, *headers.values()), []).extend(range(run.start, run.stop))
    return list(groups.values())


def _dimension_lengths(parts: Sequence[Part], alike_parts: Sequence[list[int]]) -> Mapping[str, Array]:
    lengths: dict[str, Array] = {}
    for numbers in alike_parts:
        in_these_parts: dict[str, int] = {}
        for header in parts[numbers[0]].headers.values():
            in_these_parts.update(zip(header.dims, header.shape, strict=True))
        for dim, length in in_these_parts.items():
            if dim not in lengths:
                lengths[dim] = np.full(len(parts), ABSENT)
            lengths[dim][numbers] = length
    return lengths


def _unlimited_dims(parts: Sequence[Part]) -> set[str]:
    unlimited: set[str] = set()
    for part in parts:
        unlimited.update(*[header.unlimited for header in part.headers.values()])
    return unlimited


def _merged_roles(parts: Sequence[Part]) -> Roles:
    """Give each variable every role that it has in some part, except that bounds are never coordinates."""
    coordinates: set[str] = set()
    bounds: dict[str, str] = {}
    grid_mappings: set[str] = set()
    for part in parts:
        roles = find_roles(part.headers, part.groups)
        coordinates |= roles.coordinates
        bounds.update(roles.bounds)
        grid_mappings |= roles.grid_mappings
    return Roles(frozenset(coordinates - bounds.keys()), bounds, frozenset(grid_mappings))


def _unlinked_time_bounds(variables: Mapping[str, Fragments], roles: Roles) -> dict[str, str]:
    """Return the time bounds that no attribute names, each with its coordinate, if the files' epochs differ.

    Without units of their own, they would otherwise stay counted from epochs that the dataset no longer has.
    """
    found = {}
    for path in filter(_BOUNDS_NAME.search, filter(roles.is_data, variables)):
        headers = variables[path].distinct_headers
        if any("units" in header.attrs or header.shape[1:] != (2,) for header in headers):
            continue
        coordinate = variables.get(headers[0].dims[0])
        if coordinate and coordinate.path not in roles.bounds.values():
            units = {text(each.attrs, "units") for each in coordinate.distinct_headers if times.is_time(each.attrs)}
            if len(units) > 1:
                found[path] = coordinate.path
    return found


def _with_inherited_units(bounds: Fragments, coordinate: str, parts: Sequence[Part]) -> Fragments:
    """Return time bounds with the units and calendar that, by CF, they take from their coordinate in each file."""
    coordinate_headers = [parts[part].headers.get(coordinate) for part in bounds.parts]
    pairs = list(zip(bounds.headers, coordinate_headers, strict=True))
    completed: dict[tuple[Header, Header | None], Header] = {}
    inherits_units = False
    for header, coordinate_header in dict.fromkeys(pairs):
        completed[header, coordinate_header] = header
        if coordinate_header and times.is_time(coordinate_header.attrs):
            attrs = {**times.clock_attrs(coordinate_header.attrs), **header.attrs}
            completed[header, coordinate_header] = replace(header, attrs=attrs)
            inherits_units |= "units" not in header.attrs
    return replace(bounds, headers=[completed[pair] for pair in pairs], inherits_units=inherits_units)
