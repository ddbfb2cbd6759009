"""Keeping the attributes that files agree on, and refusing differences that change what the numbers mean."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.cf.units import ratio_key, unit_key
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.meanings import FLAG_ATTRS, quoted_attr, require_same_header, require_same_meaning
from chunkbook.combine.mend_advice import attrs_by_part, relabel_advice, time_units_advice, units_advice
from chunkbook.combine.problems import most_common, require_same
from chunkbook.model.attrs import Attrs, same_value, text
from chunkbook.model.index import Header
from chunkbook.model.sharing import AttrColumns

_SPARE_FLAG = re.compile("spare|reserved|unused|not_used|future")


class MergedAttrs(NamedTuple):
    """The attributes of one group or variable over many files."""

    attrs: dict[str, Any]
    """Those that hold for all the files."""
    varying: list[str]
    """The names of the others."""


def merge_attrs(all_attrs: Iterable[Attrs]) -> MergedAttrs:
    """Return the attributes that are the same in every file, and the names of the others."""
    return merge_columns(AttrColumns(list(all_attrs)))


def merge_columns(columns: AttrColumns) -> MergedAttrs:
    """Do as `merge_attrs`, for attributes that are in columns already."""
    all_attrs = columns.all_attrs
    varying = [name for name in columns.unshared_names() if not _is_same_in_all(name, all_attrs)]
    kept = {name: value for name, value in all_attrs[0].items() if name not in varying}
    for name in varying:
        if name in REFERRING_ATTRS and (reference := _merged_reference(name, all_attrs)):
            kept[name] = reference
    return MergedAttrs(kept, [name for name in varying if name not in kept])


def _is_same_in_all(name: str, all_attrs: Sequence[Attrs]) -> bool:
    value = all_attrs[0].get(name)
    return all(same_value(value, attrs.get(name)) for attrs in all_attrs)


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
    require_same_meaning(collection, fragments, attrs, varying)
    _require_same_enum(collection, fragments)
    if any(name in varying for name in FLAG_ATTRS):
        _require_same_flags(collection, fragments)
    if "grid_mapping" in varying:
        require_same(
            collection,
            fragments,
            "has another grid_mapping",
            key=lambda header: text(header.attrs, "grid_mapping") or None,
            describe=partial(_describe, "grid_mapping"),
        )
    return MergedAttrs(attrs, varying)


def _describe(name: str, header: Header) -> str:
    return quoted_attr(name, header.attrs)


def _require_all_times(collection: Collection, fragments: Fragments) -> None:
    """Time units may differ, as they can be converted. But what is a time in one file must be a time in all."""
    require_same_header(
        collection,
        fragments,
        "has other units",
        key=lambda header: times.is_time(header.attrs),
        describe=partial(_describe, "units"),
        remedy=partial(time_units_advice, collection, fragments, is_sound=times.is_time),
    )


def _require_same_units(collection: Collection, fragments: Fragments) -> None:
    stating = [header for header in fragments.distinct_headers if "units" in header.attrs]
    for key in (unit_key, ratio_key):
        require_same_header(
            collection,
            fragments,
            "has other units",
            key={header: key(str(header.attrs["units"])) for header in stating}.get,
            describe=partial(_describe, "units"),
            remedy=partial(units_advice, collection, fragments),
        )


def _require_same_enum(collection: Collection, fragments: Fragments) -> None:
    require_same(
        collection,
        fragments,
        "is another enum",
        key=lambda header: frozenset(header.enum) if header.enum else None,
        describe=lambda header: str(dict(header.enum)),
    )


def _require_same_flags(collection: Collection, fragments: Fragments) -> None:
    """Flags may be added, but a meaning has one number in all files, and a number one meaning."""
    numbers_by_meaning: dict[str, dict[Header, Hashable]] = {}
    meanings_by_number: dict[Hashable, dict[Header, str]] = {}
    for header in fragments.distinct_headers:
        for meaning, number in _flags(header.attrs):
            numbers_by_meaning.setdefault(meaning, {})[header] = number
            meanings_by_number.setdefault(number, {})[header] = meaning

    names = [name for name in FLAG_ATTRS if any(name in header.attrs for header in fragments.distinct_headers)]
    remedy = partial(relabel_advice, collection, fragments.path, attrs_by_part(fragments), *names)
    require = partial(require_same_header, collection, fragments, remedy=remedy)
    for meaning, number_in in numbers_by_meaning.items():
        words = {header: f"{meaning} = {number}" for header, number in number_in.items()}
        require("numbers its flags otherwise", key=number_in.get, describe=words.__getitem__)
    for number, meaning_in in meanings_by_number.items():
        words = {header: f"{meaning} = {number}" for header, meaning in meaning_in.items()}
        require("gives a flag another meaning", key=meaning_in.get, describe=words.__getitem__)


def _flags(attrs: Attrs) -> list[tuple[str, Hashable]]:
    """Return each flag's meaning and number, but for those not yet in use. A field of bits has a value and a mask."""
    meanings = text(attrs, "flag_meanings").lower().replace("-", "_").split()
    values, masks = (np.ravel(attrs.get(name, [])).tolist() for name in ("flag_values", "flag_masks"))
    numbers = values or masks
    if values and masks:
        numbers = [f"{value} under the mask {mask}" for value, mask in zip(values, masks, strict=False)]
    pairs = zip(meanings, numbers, strict=False)
    return [(meaning, number) for meaning, number in pairs if not _SPARE_FLAG.search(meaning)]
