"""The files to combine, regrouped by variable. This is the value that the three stages work on.

A *part* is one input: an indexed file, or a whole recipe. Parts are known by their number in `Collection.parts`.
A *fragment* is one variable as one part has it. A *path* names a variable or a dimension, as in '/group/tas'.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple, cast

import numpy as np

from chunkbook.cf.roles import Roles
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header, Storage
from chunkbook.model.part import Part
from chunkbook.model.sharing import AttrColumns, runs
from chunkbook.model.source import Source
from chunkbook.read.reader import Reader

ABSENT = -1
"""In an array that has a number for each part, this stands for a part that lacks the dimension or coordinate."""


@dataclass(frozen=True, eq=False)
class Fragments:
    """One variable in all the parts that have it. Each sequence has one entry for each fragment."""

    path: str
    parts: list[int]
    """The number of the part that each fragment is in."""
    headers: list[Header]
    values: list[Array | None]
    """The stored values, where they are in memory."""
    storage: Sequence[Storage | Variable]
    """Where the data is in its file, or the variable of a recipe."""
    bases: Sequence[int]
    """The byte offset of contiguous data, or the first row of its chunks in `SourceTable.chunks`."""
    inherits_units: bool = False
    """Whether these are time bounds that have no units of their own in some file."""

    @cached_property
    def distinct_headers(self) -> list[Header]:
        """The files of a series share one header object, so most work is done once for each of these."""
        return list(dict.fromkeys(self.headers))

    @cached_property
    def numbers_by_header(self) -> Mapping[Header, Array]:
        """The numbers of the fragments that have each header."""
        numbers = np.arange(len(self.headers))
        found: dict[Header, list[Array]] = {}
        for run in runs(self.headers):
            found.setdefault(self.headers[run.start], []).append(numbers[run])
        return {header: np.concatenate(of_runs) for header, of_runs in found.items()}

    @cached_property
    def part_numbers(self) -> Array:
        """`parts` as an array."""
        return np.array(self.parts, np.int64)

    @cached_property
    def base_numbers(self) -> Array:
        """`bases` as an array."""
        return np.asarray(self.bases, np.int64)

    @cached_property
    def in_recipes(self) -> list[Variable]:
        """The fragments that are variables of recipes, and not arrays of files."""
        # A header belongs to a recipe or to files, never to both, so one fragment with each shows which.
        firsts = [self.storage[numbers[0]] for numbers in self.numbers_by_header.values()]
        if not any(isinstance(storage, Variable) for storage in firsts):
            return []
        return [storage for storage in self.storage if isinstance(storage, Variable)]

    @cached_property
    def is_in_memory(self) -> bool:
        """Whether the values of every fragment are in memory. The recipe then stores them, and no references."""
        return all([values is not None for values in self.values])

    def loaded_values(self) -> list[Array]:
        """Return the stored values of each fragment, all of which must be in memory."""
        assert self.is_in_memory
        return cast(list[Array], self.values)

    @cached_property
    def originals(self) -> Array:
        """For each fragment in memory, the number of the first one that has the same header and the very same array.

        Files with the same bytes share one array, so this spares looking at a fixed coordinate in every file.
        """
        first_with: dict[tuple[Header, int], int] = {}
        identities = zip(self.headers, map(id, self.values), strict=True)
        return np.fromiter(map(first_with.setdefault, identities, count()), np.int64)

    def subset(self, numbers: Sequence[int]) -> "Fragments":
        """Return only the fragments with these numbers."""
        if len(numbers) == len(self.parts) and list(numbers) == list(range(len(numbers))):
            return self
        return replace(
            self,
            parts=[self.parts[n] for n in numbers],
            headers=[self.headers[n] for n in numbers],
            values=[self.values[n] for n in numbers],
            storage=[self.storage[n] for n in numbers],
            bases=[self.bases[n] for n in numbers],
        )

    def with_headers(self, replacements: Mapping[Header, Header]) -> "Fragments":
        """Return the fragments with each header exchanged for its replacement."""
        return replace(self, headers=[replacements[header] for header in self.headers])


class GroupAttrs(NamedTuple):
    """One group in all the parts that have it."""

    parts: list[int]
    attrs: AttrColumns


class SourceTable(NamedTuple):
    """The sources and the chunks of all parts, numbered as the combined dataset has them."""

    sources: list[Source]
    chunks: Array
    """A row of offset, length and filter mask for each chunk."""
    first_source: Array
    """For each part, the number of its source, or of its first source if it is a recipe."""
    part_of_source: list[int]
    """For each source, the number of the part that it is, or is in."""
    first_row: list[int]
    """For each part that is a recipe, where its chunks start."""


@dataclass(frozen=True, eq=False)
class Collection:
    """All parts, seen variable by variable. It never changes: the methods that edit it return a new one."""

    parts: Sequence[Part]
    variables: Mapping[str, Fragments]
    """By path."""
    groups: Mapping[str, GroupAttrs]
    """By path, in the order in which they first occur."""
    roles: Roles
    lengths: Mapping[str, Array]
    """For each dimension, its length in each part, or ABSENT."""
    unlimited: Set[str]
    """The dimensions that are unlimited in any part."""
    table: SourceTable
    reader: Reader
    """It reads the data of `table`."""
    established: Set[str]
    """In an update, the locations of the files that the recipe already has."""
    fallbacks: Set[str] = frozenset()
    """The locations of the files that count only where no other covers the step."""
    table_columns: tuple[str, ...] = ()
    """The paths of the scalars that came from the columns of the user's table, from left to right."""
    forecast_dims: Mapping[str, Set[str]] = field(default_factory=dict)
    """With the `forecast` option, the dimensions of runs and leads, each with the variables that must gain it."""

    def location(self, part: int) -> str:
        return self.parts[part].location

    def is_established(self, part: int) -> bool:
        return self.location(part) in self.established

    def any_established(self, parts: Iterable[int]) -> bool:
        return any(map(self.is_established, parts))

    def attrs_of(self, path: str) -> Attrs:
        """Return a variable's attributes in the first part that has it. They are empty if no part has it."""
        if path not in self.variables:
            return {}
        return self.variables[path].headers[0].attrs

    def dims_of(self, path: str) -> tuple[str, ...]:
        """Return a variable's dimensions in the first part that has it."""
        return self.variables[path].headers[0].dims

    @cached_property
    def data_paths(self) -> list[str]:
        """The variables that the files are for, as against coordinates, bounds and grid mappings.

        Scalars count only if there is no other data.
        """
        data = [path for path in self.variables if self.roles.is_data(path)]
        arrays = [path for path in data if self.dims_of(path)]
        return arrays if arrays else data

    @cached_property
    def scalar_paths(self) -> list[str]:
        """The variables that have no dimension in any part."""
        scalars = [fragments for path, fragments in self.variables.items() if not self.dims_of(path)]
        return [each.path for each in scalars if not any(header.dims for header in each.distinct_headers)]

    def with_variable(self, fragments: Fragments) -> "Collection":
        """Return the collection with this variable added, or put in place of the one with its path."""
        return replace(self, variables={**self.variables, fragments.path: fragments})

    def with_coordinate(self, fragments: Fragments) -> "Collection":
        """Do as `with_variable`, and mark the variable as a coordinate."""
        roles = self.roles._replace(coordinates=self.roles.coordinates | {fragments.path})
        return replace(self.with_variable(fragments), roles=roles)

    def with_table_column(self, fragments: Fragments) -> "Collection":
        """Do as `with_coordinate`, for a scalar that came from the user's table."""
        return replace(self.with_coordinate(fragments), table_columns=(*self.table_columns, fragments.path))

    def without(self, path: str) -> "Collection":
        """Return the collection without one variable."""
        variables = {other: fragments for other, fragments in self.variables.items() if other != path}
        bounds = {name: owner for name, owner in self.roles.bounds.items() if path not in (name, owner)}
        roles = self.roles._replace(coordinates=self.roles.coordinates - {path}, bounds=bounds)
        return replace(self, variables=variables, roles=roles)


def is_grib(part: Part) -> bool:
    """Return whether the part is a GRIB file."""
    return isinstance(part.origin, Source) and part.origin.kind == "grib"
