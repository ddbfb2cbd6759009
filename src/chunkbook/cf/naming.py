"""Choosing and renaming variables, with the attributes that refer to them kept in step."""

import re
from collections.abc import Collection, Iterable, Mapping

from chunkbook.cf.roles import REFERRING_ATTRS, Described, referred
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text


def matching(known: Iterable[str], names: Collection[str]) -> set[str]:
    return {path for path in known if any(paths.matches(path, name) for name in names)}


def with_companions(variables: Mapping[str, Described], groups: Mapping[str, Attrs], wanted: set[str]) -> set[str]:
    """The wanted variables and their coordinates, bounds and grid mappings."""
    kept, waiting = set(), list(wanted)
    for group, attrs in groups.items():
        waiting += referred(paths.join(group, "_"), attrs, "coordinates", variables)
    while waiting:
        if (path := waiting.pop()) not in kept:
            kept.add(path)
            waiting += [dim for dim in variables[path].dims if dim in variables]
            for attribute in REFERRING_ATTRS:
                waiting += referred(path, variables[path].attrs, attribute, variables)
    return kept


def renamed(path: str, renames: Mapping[str, str]) -> str:
    for old, new in renames.items():
        if paths.matches(path, old):
            return paths.join(paths.parent(path), new)
    return path


def relinked(attrs: Attrs, group: str, moves: Mapping[str, str | None]) -> Attrs:
    """Attributes in `group` after each variable has moved to its new path, or to None by being dropped."""

    def follow(word: re.Match[str]) -> str:
        old = paths.resolve(word[0], group, moves)
        new = moves[old] if old else word[0]
        return word[0] if new == old or not old else paths.leaf(new) if new else ""

    changed = dict(attrs)
    for attribute in (*REFERRING_ATTRS, "ancillary_variables"):
        before = text(attrs, attribute)
        if (after := re.sub(r"[^\s:]+", follow, before)) != before:
            changed[attribute] = " ".join(after.split())
            if not changed[attribute]:
                del changed[attribute]
    return changed


def dimension_names(variables: Iterable[Described]) -> dict[str, str]:
    """A dimension goes by its last name, unless one group uses two of that name. The nearest then keeps it."""
    dims = sorted({dim for variable in variables for dim in variable.dims}, key=lambda dim: (-dim.count("/"), dim))
    names: dict[str, str] = {}
    for dim in dims:
        names[dim] = dim.replace("/", "_") if paths.leaf(dim) in names.values() else paths.leaf(dim)
    return names
