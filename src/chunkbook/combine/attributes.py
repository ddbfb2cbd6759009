"""Keeping the attributes that files agree on, and refusing differences that change what numbers mean."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.cf.units import ratio_key, unit_key
from chunkbook.combine.collection import Collection, Members
from chunkbook.combine.problems import most_common, odd_files
from chunkbook.errors import BuildError
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, same_value, text
from chunkbook.model.index import Header


def merge_attrs(all_attrs: Iterable[Attrs]) -> tuple[dict[str, Any], list[str]]:
    """Return the attributes that are the same everywhere, and the names of the others."""
    first, *others = {id(attrs): attrs for attrs in all_attrs}.values()
    kept, names = dict(first), dict.fromkeys(first)
    for attrs in others:
        if attrs.keys() != names.keys():
            names.update(dict.fromkeys(attrs))
        for name in [name for name, value in kept.items() if attrs.get(name) is not value]:
            if name not in attrs or not same_value(kept[name], attrs[name]):
                del kept[name]
    varying = [name for name in names if name not in kept]
    # These tie variables together, which holds for the whole even where a file does not say it.
    for name in [name for name in varying if name in REFERRING_ATTRS]:
        said = dict.fromkeys(words for attrs in (first, *others) if (words := text(attrs, name)))
        if said and (name == "coordinates" or len(said) == 1):
            kept[name] = " ".join(dict.fromkeys(" ".join(said).split())) if len(said) > 1 else next(iter(said))
            varying.remove(name)
    return kept, varying


def require_same(
    collection: Collection,
    members: Members,
    subject: str,
    key: Callable[[Header], Hashable],
    describe: Callable[[Header], str],
    remedy: str = "",
) -> None:
    """Refuse the minority if `key` differs. A key of None says nothing, and agrees with all."""
    keys = {header: key(header) for header in members.distinct}
    if len(set(keys.values()) - {None}) > 1:
        headers = dict(zip(members.parts, members.headers, strict=True))
        kinds = {part: keys[header] for part, header in headers.items() if keys[header] is not None}
        subject = f"{paths.shown(members.path)!r} {subject}"
        raise BuildError(odd_files(collection, subject, kinds, lambda part: describe(headers[part]), remedy))


def variable_attrs(collection: Collection, members: Members) -> tuple[dict[str, Any], list[str]]:
    distinct = members.distinct
    attrs, varying = merge_attrs(header.attrs for header in distinct)
    if len(distinct) == 1:
        return attrs, varying

    def require(name: str, key: Callable[[Any], Hashable], subject: str = "") -> None:
        require_same(
            collection,
            members,
            subject or f"has another {name}",
            lambda header: key(header.attrs[name]) if name in header.attrs else None,
            lambda header: f"{name} = {_quoted(header.attrs[name])}",
        )

    if any(times.is_time(header.attrs) for header in distinct):
        require_same(
            collection,
            members,
            "has other units",
            lambda header: times.is_time(header.attrs),
            lambda header: f"units = {_quoted(header.attrs.get('units', ''))}",
        )
    elif "units" in varying:
        require("units", lambda units: unit_key(str(units)), "has other units")
        require("units", lambda units: ratio_key(str(units)), "has other units")
        if all("units" in header.attrs for header in distinct):
            attrs["units"] = most_common([str(header.attrs["units"]) for header in members.headers])
            varying.remove("units")
    require("positive", lambda direction: str(direction).lower())
    require_same(
        collection, members, "is another enum", lambda h: frozenset(h.enum) or None, lambda h: str(dict(h.enum))
    )
    if not {"flag_meanings", "flag_values", "flag_masks"}.isdisjoint(varying):
        _require_same_flags(collection, members)
    if "grid_mapping" in varying:
        require("grid_mapping", str)
    return attrs, varying


def _require_same_flags(collection: Collection, members: Members) -> None:
    """Flags may be added or reworded, but one meaning must keep its number."""
    codes = {}
    for header in members.distinct:
        numbers = np.ravel(header.attrs.get("flag_values", header.attrs.get("flag_masks", []))).tolist()
        codes[header] = dict(zip(text(header.attrs, "flag_meanings").split(), numbers, strict=False))
    for meaning in dict.fromkeys(meaning for code in codes.values() for meaning in code):
        numbered = {header: code.get(meaning) for header, code in codes.items()}
        said = {header: f"{meaning} = {number}" for header, number in numbered.items()}
        require_same(collection, members, "numbers its flags otherwise", numbered.__getitem__, said.__getitem__)


def _quoted(value: Any) -> str:
    return repr(value[:200]) if isinstance(value, str) else str(value)
