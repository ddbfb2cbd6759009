"""The option `attrs`: setting attributes in one part after another."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from chunkbook.cf.meanings import as_numbers, describing_groups
from chunkbook.cf.roles import find_roles
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, from_array, value_key
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header
from chunkbook.model.mends import AttrMend, parse_attr_mend
from chunkbook.model.part import Part
from chunkbook.scan.mends import projections
from chunkbook.scan.mends.headers import changed_attrs, changed_header
from chunkbook.scan.mends.refusals import CannotMend

_SHARED_WITH_BOUNDS = ("units", "calendar")

Headers = Mapping[str, Header]


class _MendedHeaders(NamedTuple):
    headers: Headers
    new_values: Mapping[str, Array]
    """The values of the grid mappings that were made."""


class AttributeMender:
    """Gives parts the attributes that their files should have had.

    Args:
        specs: The mends, as in 'pr:units=mm/day'. Of two for one attribute, the later wins.
        is_named: Tells whether the variable or group at a path in the file is meant by one of some names.

    Attributes:
        used: Those of `specs` that have matched something in some file.
    """

    def __init__(self, specs: Sequence[str], is_named: Callable[[str, tuple[str, ...]], bool]) -> None:
        self._mends = {spec: parse_attr_mend(spec) for spec in specs}
        self._source_names = [mend.source for mend in self._mends.values() if mend.source]
        self._is_named = is_named
        self._mends_by_path: dict[str, dict[str, AttrMend]] = {}
        self._mended_by_headers: dict[object, _MendedHeaders] = {}
        self.used: set[str] = set()

    def apply(self, part: Part) -> Part:
        """Return the mended part. Raises CannotMend if a value does not suit its variable."""
        if not self._mends:
            return part
        key = (*part.headers.items(), *self._sources_in_groups(part.groups))
        if key not in self._mended_by_headers:
            self._mended_by_headers[key] = self._mend_headers(part.headers, part.groups)
        headers, new_values = self._mended_by_headers[key]
        storage = {**part.storage, **dict.fromkeys(new_values)}
        for path, stored in storage.items():
            if isinstance(stored, Variable) and headers[path] is not part.headers[path]:
                storage[path] = _mend_recipe_variable(path, stored, part.headers[path], headers[path])
        groups = {path: self._mend_group(path, attrs) for path, attrs in part.groups.items()}
        return replace(part, groups=groups, headers=headers, storage=storage, values={**part.values, **new_values})

    def _sources_in_groups(self, groups: Mapping[str, Attrs]) -> list[Hashable]:
        """Return a key for the attributes of groups that mends take their values from."""
        return [(group, name, value_key(groups[group].get(name))) for name in self._source_names for group in groups]

    def _changes_for(self, path: str, attrs: Attrs) -> dict[str, Any]:
        """Return the new values for the variable or group at `path`, for which `attrs` hold now."""
        if path not in self._mends_by_path:
            mends = self._mends.items()
            self._mends_by_path[path] = {spec: m for spec, m in mends if self._is_named(path, (m.owner or "/",))}
        changes = {}
        for spec, mend in self._mends_by_path[path].items():
            value = mend.value
            if mend.source:
                if mend.source not in attrs:  # this file keeps what it has
                    continue
                value = _as_number(attrs[mend.source])
            changes[mend.name] = value
            if value is not None or mend.name in attrs:
                self.used.add(spec)
        return changes

    def _mend_group(self, path: str, attrs: Attrs) -> Attrs:
        changes = self._changes_for(path, attrs)
        return changed_attrs(attrs, changes) if changes else attrs

    def _attrs_from_groups(self, path: str, headers: Headers, groups: Mapping[str, Attrs]) -> dict[str, Any]:
        """Return the values to take from the groups that describe a variable. The nearest group wins."""
        found: dict[str, Any] = {}
        for name in self._source_names:
            for group in describing_groups(path, groups, headers):
                if name in groups[group]:
                    found.setdefault(name, groups[group][name])
        return found

    def _mend_headers(self, headers: Headers, groups: Mapping[str, Attrs]) -> _MendedHeaders:
        changes = {
            path: self._changes_for(path, self._attrs_from_groups(path, headers, groups) | _all_attrs(header))
            for path, header in headers.items()
        }
        # Bounds that repeat their coordinate's units or calendar would otherwise keep the wrong ones.
        for bounds, coordinate in find_roles(headers, {}).bounds.items():
            for name in _SHARED_WITH_BOUNDS:
                if name in changes[coordinate] and name in headers[bounds].attrs:
                    changes[bounds].setdefault(name, changes[coordinate][name])
        mended = dict(headers)
        new_values = {}
        for path, header in headers.items():
            crs = projections.given_crs(changes[path])
            if crs and header.dims:
                mapping = projections.grid_mapping_of(path, headers)
                mended[mapping], new_values[mapping] = projections.new_grid_mapping(crs, headers.get(mapping))
                changes[path] = projections.linking_changes(mapping, header.attrs, changes[path])
            elif crs:
                changes[path] = projections.grid_mapping_changes(crs, changes[path])
        for path in headers:
            if changes[path]:
                mended[path] = changed_header(path, mended[path], changes[path])
        return _MendedHeaders(mended, new_values)


def _as_number(value: Any) -> Any:
    """Return an attribute's value as numbers, if it is text that spells some."""
    numbers = as_numbers(value)
    return value if numbers is None else from_array(numbers)


def _all_attrs(header: Header) -> dict[str, Any]:
    """Return a variable's attributes, with those that each of its bands has for itself."""
    attrs = dict(header.attrs)
    for packing in header.packings:
        attrs.update(packing.attrs)
    return attrs


def _mend_recipe_variable(path: str, variable: Variable, before: Header, after: Header) -> Variable:
    """Return a variable of a recipe or store among the inputs, with the packing of its mended header."""
    changes_packing = after.layout.packing != before.layout.packing
    changes_clock = any(after.attrs.get(name) != before.attrs.get(name) for name in _SHARED_WITH_BOUNDS)
    if (changes_packing and variable.encoding.unpack) or (changes_clock and variable.encoding.time_units):
        raise CannotMend(
            f"{paths.shown(path)} cannot be mended here, since its own files differ in how they store it",
            "Build from those files, and mend them there.",
        )
    if not changes_packing:
        return variable
    layouts = tuple(replace(layout, packing=after.layout.packing) for layout in variable.layouts)
    return replace(variable, attrs=after.attrs, layouts=layouts)
