"""Mappings that are nearly the same in all files of a series, held once. A million files then fit in memory."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, pairwise
from operator import is_not
from typing import Any, NamedTuple, TypeVar, cast

from chunkbook.model.attrs import Attrs, value_key

Item = TypeVar("Item")


class Blank(NamedTuple):
    """A place in a template that each file fills from its own values."""

    at: int | slice


class Filled(Mapping[str, Any]):
    """A template that many files share, with one file's own values in its blanks."""

    __slots__ = ("own", "template")

    def __init__(self, template: Mapping[str, Any], own: Any) -> None:
        self.template = template
        self.own = own

    def __getitem__(self, key: str) -> Any:
        item = self.template[key]
        return self.own[item.at] if type(item) is Blank else item

    def get(self, key: str, default: Any = None) -> Any:  # quicker than the one that Mapping has
        item = self.template.get(key, default)
        return self.own[item.at] if type(item) is Blank else item

    def __contains__(self, key: object) -> bool:
        return key in self.template

    def __iter__(self) -> Iterator[str]:
        return iter(self.template)

    def __len__(self) -> int:
        return len(self.template)

    def __reduce__(self) -> tuple[Any, ...]:
        return Filled, (self.template, self.own)


def templates_of(mappings: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Return the part of each mapping that other files may share: its template, or else the mapping itself."""
    return [mapping.template if type(mapping) is Filled else mapping for mapping in mappings]


def runs(*columns: Sequence[Any]) -> list[slice]:
    """Cut equally long columns into runs, within which each column repeats the very same object.

    A series is a few long runs, so what is done once for each run costs next to nothing.
    """
    count = len(columns[0])
    edges = {0, count}
    for column in columns:
        edges.update(compress(range(1, count), map(is_not, column, column[1:])))
    return [slice(start, end) for start, end in pairwise(sorted(edges))]


def distinct(items: Sequence[Item]) -> list[Item]:
    """Return each object once, in the order in which they first occur."""
    return list({id(items[run.start]): items[run.start] for run in runs(items)}.values())


class AttrColumns:
    """The attributes of one group or variable in many files, seen name by name. Each template is looked at once."""

    def __init__(self, all_attrs: Sequence[Attrs]) -> None:
        self.all_attrs = all_attrs
        self.templates = templates_of(all_attrs)
        self._runs = runs(self.templates)
        self._distinct = distinct([self.templates[run.start] for run in self._runs])

    def names(self) -> list[str]:
        """Return the names that any file has, in the order in which they first occur."""
        return list(dict.fromkeys(chain.from_iterable(self._distinct)))

    def unshared_names(self) -> list[str]:
        """Return the names whose values may differ among the files."""
        shared = {name: value for name, value in self._distinct[0].items() if type(value) is not Blank}
        for template in self._distinct[1:]:
            for name in [name for name, value in shared.items() if template.get(name) is not value]:
                if value_key(template.get(name)) != value_key(shared[name]):
                    del shared[name]
        return [name for name in self.names() if name not in shared]

    def column(self, name: str) -> list[Any]:
        """Return each file's value of one attribute, or None where it has none."""
        values = []
        for run in self._runs:
            item = self.templates[run.start].get(name)
            if type(item) is Blank:
                at = item.at
                values += [attrs.own[at] for attrs in cast(Sequence[Filled], self.all_attrs[run])]
            else:
                values += [item] * (run.stop - run.start)
        return values
