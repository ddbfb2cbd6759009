"""The parts to combine, regrouped by variable, with one list of sources and one chunk table."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import Roles, find_roles
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import NOWHERE, Header, Storage, Strided
from chunkbook.model.part import Part
from chunkbook.model.source import Source
from chunkbook.read.reader import Reader


@dataclass(slots=True)
class Members:
    """One variable in each part that has it, as parallel lists."""

    path: str
    parts: list[int] = field(default_factory=list)
    headers: list[Header] = field(default_factory=list)
    values: list[Array | None] = field(default_factory=list)
    storage: list[Storage | Variable] = field(default_factory=list)
    bases: list[int] = field(default_factory=list)
    inherits_units: bool = False

    @property
    def distinct(self) -> list[Header]:
        return list(dict.fromkeys(self.headers))

    @property
    def is_held(self) -> bool:
        return not any([values is None for values in self.values])

    def subset(self, which: Sequence[int]) -> "Members":
        return replace(
            self,
            parts=[self.parts[n] for n in which],
            headers=[self.headers[n] for n in which],
            values=[self.values[n] for n in which],
            storage=[self.storage[n] for n in which],
            bases=[self.bases[n] for n in which],
        )


class Collection:
    roles: Roles

    def __init__(
        self, parts: Sequence[Part], wanted_dims: Sequence[str] = (), established: Set[str] = frozenset()
    ) -> None:
        self.established = established
        self.parts = parts
        self.members = _regroup(parts)
        self.notes: list[str] = []
        self.gains: dict[str, list[str]] = {}
        """The variables that took on a dimension, by its name."""
        self.digests: list[dict[str, str]] = [{} for _ in parts]
        """Those that this combination used."""
        self._lay_out()
        if any(map(is_grib, parts)):
            self._present_fields(wanted_dims)
        self._find_sizes()
        self.reader = Reader(self.sources, self.table)
        self._inherit_time_units()

    def location(self, part: int) -> str:
        return self.parts[part].location

    def is_established(self, part: int) -> bool:
        return self.parts[part].location in self.established

    def any_established(self, parts: Iterable[int]) -> bool:
        return any(map(self.is_established, parts))

    @cached_property
    def data_paths(self) -> list[str]:
        """The variables that a file is for, as against those that describe them."""
        arrays = [path for path, m in self.members.items() if self.roles.is_data(path) and m.headers[0].dims]
        return arrays or [path for path in self.members if self.roles.is_data(path)]

    def set_coordinate(self, path: str, headers: list[Header], values: list[Array]) -> None:
        """Give every part a coordinate, in place of any that it has."""
        count = len(self.parts)
        self.members[path] = Members(path, list(range(count)), headers, [*values], [None] * count, [NOWHERE] * count)
        self.roles = self.roles._replace(coordinates=self.roles.coordinates | {path})

    def leave_out(self, path: str) -> None:
        del self.members[path]
        bounds = {name: owner for name, owner in self.roles.bounds.items() if path not in (name, owner)}
        self.roles = self.roles._replace(coordinates=self.roles.coordinates - {path}, bounds=bounds)

    def _lay_out(self) -> None:
        """Files come first, and their tables variable by variable: an update finds them by that order."""
        self.sources: list[Source] = []
        self.first_source, self.first_row = [0] * len(self.parts), [0] * len(self.parts)
        for number, part in enumerate(self.parts):
            if isinstance(part.origin, Source):
                self.first_source[number] = len(self.sources)
                self.sources.append(part.origin)
        tables, rows = [np.empty((0, 3), np.int64)], 0
        by_file_order = dict.fromkeys(p for part in self.parts if isinstance(part.origin, Source) for p in part.headers)
        for path in {**by_file_order, **dict.fromkeys(self.members)}:
            members = self.members[path]
            for storage in members.storage:
                if isinstance(storage, np.ndarray):
                    members.bases.append(rows)
                    tables.append(storage)
                    rows += len(storage)
                else:
                    members.bases.append(storage.offset if isinstance(storage, Strided) else NOWHERE)
        for number, part in enumerate(self.parts):
            if isinstance(part.origin, Dataset):
                self.first_source[number], self.first_row[number] = len(self.sources), rows
                self.sources += part.origin.sources
                tables.append(part.origin.chunks[np.arange(len(part.origin.chunks))])
                rows += len(tables[-1])
        self.table = np.concatenate(tables)

    def _present_fields(self, wanted_dims: Sequence[str]) -> None:
        """The table keeps the rows as they were parsed, for an update. Those of trimmed variables follow."""
        from chunkbook.combine.fields import presented_parts

        parsed = self.members
        bases = {id(s): base for m in parsed.values() for s, base in zip(m.storage, m.bases, strict=True)}
        self.parts = presented_parts(self.parts, wanted_dims)
        self.members = _regroup(self.parts)
        tables, rows = [self.table], len(self.table)
        for members in self.members.values():
            for storage in members.storage:
                if isinstance(storage, np.ndarray) and id(storage) not in bases:
                    bases[id(storage)], rows = rows, rows + len(storage)
                    tables.append(storage)
                members.bases.append(bases.get(id(storage), NOWHERE))
        self.table = np.concatenate(tables)

    def _find_sizes(self) -> None:
        alike: dict[tuple[object, ...], list[int]] = {}
        for number, part in enumerate(self.parts):
            alike.setdefault((*part.headers, *part.headers.values()), []).append(number)
        self.sizes: dict[str, Array] = {}
        """Each dimension's length in each part, or -1."""
        self.unlimited: set[str] = set()
        coordinates, bounds, mappings = set[str](), dict[str, str](), set[str]()
        for numbers in alike.values():
            part = self.parts[numbers[0]]
            lengths = {d: n for h in part.headers.values() for d, n in zip(h.dims, h.shape, strict=True)}
            for dim, length in lengths.items():
                if dim not in self.sizes:
                    self.sizes[dim] = np.full(len(self.parts), -1)
                self.sizes[dim][numbers] = length
            self.unlimited.update(*[header.unlimited for header in part.headers.values()])
            roles = find_roles(part.headers, part.groups)
            coordinates |= roles.coordinates
            mappings |= roles.grid_mappings
            bounds.update(roles.bounds)
        self.roles = Roles(frozenset(coordinates - bounds.keys()), bounds, frozenset(mappings))

    def _inherit_time_units(self) -> None:
        """Time bounds count as their coordinate does in the same file."""
        for path, owner in self.roles.bounds.items():
            members, completed = self.members[path], dict[tuple[Header, Header | None], Header]()
            for n, header in enumerate(members.headers):
                key = header, self.parts[members.parts[n]].headers.get(owner)
                if key not in completed:
                    completed[key] = header
                    if key[1] and times.is_time(key[1].attrs):
                        completed[key] = replace(header, attrs={**times.clock_attrs(key[1].attrs), **header.attrs})
                        members.inherits_units |= "units" not in header.attrs
                members.headers[n] = completed[key]


def is_grib(part: Part) -> bool:
    return isinstance(part.origin, Source) and part.origin.kind == "grib"


def _regroup(parts: Sequence[Part]) -> dict[str, Members]:
    regrouped: dict[str, Members] = {}
    for number, part in enumerate(parts):
        values, storage = part.values, part.storage
        for path, header in part.headers.items():
            members = regrouped.get(path) or regrouped.setdefault(path, Members(path))
            members.parts.append(number)
            members.headers.append(header)
            members.values.append(values.get(path))
            members.storage.append(storage[path])
    return regrouped
