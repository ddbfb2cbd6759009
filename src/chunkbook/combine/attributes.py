"""Keeping the attributes that files agree on, and refusing differences that change what the numbers mean."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.cf.units import ratio_key, unit_key
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.problems import most_common, require_same
from chunkbook.model.attrs import Attrs, same_value, text
from chunkbook.model.index import Header

_FLAG_ATTRS = frozenset({"flag_meanings", "flag_values", "flag_masks"})
_MAX_QUOTED = 200


class MergedAttrs(NamedTuple):
    """The attributes of one group or variable over many files."""

    attrs: dict[str, Any]
    """Those that hold for all the files."""
    varying: list[str]
    """The names of the others."""


def merge_attrs(all_attrs: Iterable[Attrs]) -> MergedAttrs:
    """Return the attributes that are the same in every file, and the names of the others."""
    # This runs for every file, so it skips by identity what files share: whole dicts, and single values.
    distinct = list({id(attrs): attrs for attrs in all_attrs}.values())
    kept = dict(distinct[0])
    names = dict.fromkeys(kept)
    for attrs in distinct[1:]:
        if attrs.keys() != names.keys():
            names.update(dict.fromkeys(attrs))
        suspects = [name for name, value in kept.items() if attrs.get(name) is not value]
        for name in suspects:
            if name not in attrs or not same_value(kept[name], attrs[name]):
                del kept[name]

    for name in names:
        if name in REFERRING_ATTRS and name not in kept:
            reference = _merged_reference(name, distinct)
            if reference:
                kept[name] = reference
    return MergedAttrs(kept, [name for name in names if name not in kept])


def _merged_reference(name: str, all_attrs: Sequence[Attrs]) -> str:
    """Return the value of an attribute that names other variables, or '' if the files contradict each other.

    Such a tie between variables holds for the whole dataset, even where some files do not state it.
    """
    stated = list(dict.fromkeys(text(attrs, name) for attrs in all_attrs if text(attrs, name)))
    if len(stated) == 1:
        return stated[0]
    if name == "coordinates":
        words = " ".join(stated).split()
        return " ".join(dict.fromkeys(words))
    return ""


def variable_attrs(collection: Collection, fragments: Fragments) -> MergedAttrs:
    """Merge a variable's attributes, and refuse the files in which its numbers would mean something else."""
    headers = fragments.distinct_headers
    attrs, varying = merge_attrs(header.attrs for header in headers)
    if len(headers) == 1:
        return MergedAttrs(attrs, varying)

    if any(times.is_time(header.attrs) for header in headers):
        _require_all_times(collection, fragments)
    elif "units" in varying:
        _require_same_units(collection, fragments)
        if all("units" in header.attrs for header in headers):  # only the spelling differs
            attrs["units"] = most_common([str(header.attrs["units"]) for header in fragments.headers])
            varying.remove("units")
    _require_same_attr(collection, fragments, "positive", key=str.lower)
    _require_same_enum(collection, fragments)
    if not _FLAG_ATTRS.isdisjoint(varying):
        _require_same_flags(collection, fragments)
    if "grid_mapping" in varying:
        _require_same_attr(collection, fragments, "grid_mapping", key=str)
    return MergedAttrs(attrs, varying)


def _require_same_attr(
    collection: Collection, fragments: Fragments, name: str, key: Callable[[str], Hashable], complaint: str = ""
) -> None:
    """Require `key` of an attribute's text to be the same in all the files that have the attribute."""
    require_same(
        collection,
        fragments,
        complaint or f"has another {name}",
        key=lambda header: key(str(header.attrs[name])) if name in header.attrs else None,
        describe=lambda header: f"{name} = {_quoted(header.attrs[name])}",
    )


def _require_all_times(collection: Collection, fragments: Fragments) -> None:
    """Time units may differ, as they can be converted. But what is a time in one file must be a time in all."""
    require_same(
        collection,
        fragments,
        "has other units",
        key=lambda header: times.is_time(header.attrs),
        describe=lambda header: f"units = {_quoted(header.attrs.get('units', ''))}",
    )


def _require_same_units(collection: Collection, fragments: Fragments) -> None:
    for key in (unit_key, ratio_key):
        _require_same_attr(collection, fragments, "units", key=key, complaint="has other units")


def _require_same_enum(collection: Collection, fragments: Fragments) -> None:
    require_same(
        collection,
        fragments,
        "is another enum",
        key=lambda header: frozenset(header.enum) if header.enum else None,
        describe=lambda header: str(dict(header.enum)),
    )


def _require_same_flags(collection: Collection, fragments: Fragments) -> None:
    """Flags may be added or reworded, but a meaning must have the same number wherever it occurs."""
    numbers_by_meaning: dict[str, dict[Header, int]] = {}
    for header in fragments.distinct_headers:
        meanings = text(header.attrs, "flag_meanings").split()
        numbers = np.ravel(header.attrs.get("flag_values", header.attrs.get("flag_masks", []))).tolist()
        for meaning, number in zip(meanings, numbers, strict=False):
            numbers_by_meaning.setdefault(meaning, {})[header] = number

    for meaning, number_in in numbers_by_meaning.items():
        words = {header: f"{meaning} = {number}" for header, number in number_in.items()}
        require_same(
            collection, fragments, "numbers its flags otherwise", key=number_in.get, describe=words.__getitem__
        )


def _quoted(value: Any) -> str:
    return repr(value[:_MAX_QUOTED]) if isinstance(value, str) else str(value)
