"""Refusing the files in which a variable holds another quantity, or is packed in a way that would not be applied."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from chunkbook.cf import meanings
from chunkbook.cf.valid_ranges import VALID_RANGE_ATTRS
from chunkbook.combine.collection import Collection, Fragments, is_grib
from chunkbook.combine.mend_advice import (
    AttrsByPart,
    attrs_by_part,
    band_packing_advice,
    packing_advice,
    relabel_advice,
)
from chunkbook.combine.problems import odd_files, require_same
from chunkbook.errors import BuildError
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, same_value, value_key
from chunkbook.model.index import Header
from chunkbook.model.layout import PACKING_ATTRS

FLAG_ATTRS = ("flag_meanings", "flag_values", "flag_masks")

_GRIB_PREFIX = "GRIB_"
_MAX_QUOTED = 200


def require_same_meaning(collection: Collection, fragments: Fragments, kept: Attrs, varying: Sequence[str]) -> None:
    """Check a variable's own attributes, of which `kept` are the same in all files and `varying` are not."""
    suspects = [name for name in varying if name != "units" and meanings.names_quantity(name)]
    if any(name in PACKING_ATTRS or meanings.is_other_packing(name) for name in varying):
        suspects += filter(meanings.is_other_packing, [*kept, *varying])
    if not _holds_counts(fragments):
        suspects = [name for name in suspects if not meanings.is_prefixed_packing(name)]
    if suspects:
        _require_agreement(collection, fragments, fragments.path, attrs_by_part(fragments), suspects)

    # GRIB files have been compared field by field already, and what differs among them has become a coordinate.
    has_grib_traits = any(name.startswith(_GRIB_PREFIX) for name in varying)
    if has_grib_traits and not all(is_grib(collection.parts[part]) for part in fragments.parts):
        from chunkbook.combine.fields.saved_traits import require_same_traits  # it imports the GRIB parser

        require_same_traits(collection, fragments)


def require_same_meaning_in_groups(collection: Collection) -> None:
    """Check the attributes by which groups describe the data in or beside them, as ODIM's 'what' does."""
    names_by_group = {path: set(group.attrs.names()) for path, group in collection.groups.items()}
    suspects = {group: _suspects_in_group(collection, group, names) for group, names in names_by_group.items()}
    if not any(suspects.values()):
        return
    for path in collection.data_paths:
        fragments = collection.variables[path]
        holds_counts = _holds_counts(fragments)
        for group in meanings.describing_groups(path, suspects, collection.variables):
            names = suspects[group]
            if not holds_counts and not meanings.is_odim_group(group):  # a 'scale' or 'offset' may be anything there
                names = [name for name in names if not meanings.cf_packing_name(name)]
            if names:
                all_attrs = {part: collection.parts[part].groups.get(group, {}) for part in fragments.parts}
                _require_agreement(collection, fragments, group, all_attrs, names)


def changed_meaning(assumed: Attrs, real: Attrs) -> str:
    """Return an attribute that gives values their meaning, and that is in `assumed` but not so in `real`, or ''."""
    for name, value in assumed.items():
        if same_value(value, real.get(name)):
            continue
        if meanings.names_quantity(name):
            if meanings.statements(name, value) != meanings.statements(name, real.get(name)):
                return name
        elif meanings.names_channel(name):
            if meanings.channel(name, value) != meanings.channel(name, real.get(name)):
                return name
        elif name in FLAG_ATTRS + VALID_RANGE_ATTRS or meanings.is_other_packing(name) or _is_grib_trait(name):
            return name
    return ""


def quoted_attr(name: str, attrs: Attrs) -> str:
    """Return one attribute as a message shows it: "units = 'K'", or "no units"."""
    if name not in attrs:
        return f"no {name}"
    value = attrs[name]
    return f"{name} = {value[:_MAX_QUOTED]!r}" if isinstance(value, str) else f"{name} = {value!s:.{_MAX_QUOTED}}"


def _holds_counts(fragments: Fragments) -> bool:
    return any(header.layout.dtype.kind in "iu" for header in fragments.distinct_headers)


def _is_grib_trait(name: str) -> bool:
    if not name.startswith(_GRIB_PREFIX):
        return False
    from chunkbook.combine.fields.saved_traits import TRAIT_ATTRS

    return name in TRAIT_ATTRS


def _suspects_in_group(collection: Collection, group: str, names: Iterable[str]) -> list[str]:
    """Return those of a group's attributes that may describe data, and are not the same in all files."""
    suspects = []
    for name in sorted(names):
        if meanings.group_describes_data(group, name):
            values = {value_key(part.groups.get(group, {}).get(name)) for part in collection.parts}
            if len(values) > 1:
                suspects.append(name)
    return sorted(suspects, key=meanings.cf_packing_name)  # another quantity is the worse news, and comes first


def _require_agreement(
    collection: Collection, fragments: Fragments, owner: str, all_attrs: AttrsByPart, names: Iterable[str]
) -> None:
    """Check some attributes of `owner`, which is the variable itself or a group that describes it."""
    own_attrs = attrs_by_part(fragments)
    for name in names:
        subject = f"{paths.shown(fragments.path)!r} has another {name}"
        if owner != fragments.path:
            subject += " (a global attribute)" if owner == "/" else f" (in {paths.shown(owner)!r})"
        values = {part: attrs.get(name) for part, attrs in all_attrs.items()}
        if meanings.cf_packing_name(name):
            topics = [{part: meanings.unapplied_packing(name, values[part], own_attrs[part]) for part in values}]
            describe = partial(_describe_packing, name, all_attrs, own_attrs)
            remedy = partial(_packing_remedy, collection, fragments.path, owner, all_attrs, name)
        else:
            stated = {part: value for part, value in values.items() if not meanings.is_overruled(name, own_attrs[part])}
            topics = _by_topic(name, stated)
            describe = partial(_describe, name, all_attrs)
            remedy = partial(relabel_advice, collection, owner, all_attrs, name)
        for kinds in topics:
            require_one_kind(collection, subject, kinds, describe, remedy)


def require_one_kind(
    collection: Collection,
    subject: str,
    kinds: Mapping[int, Hashable],
    describe: Callable[[int], str],
    remedy: Callable[[], str],
) -> None:
    """Raise what `odd_files` returns, unless all parts whose kind is not None agree."""
    stated = {part: kind for part, kind in kinds.items() if kind is not None}
    if len(set(stated.values())) > 1:
        raise BuildError(odd_files(collection, subject, stated, describe=describe, remedy=remedy()))


def require_same_header(
    collection: Collection,
    fragments: Fragments,
    complaint: str,
    *,
    key: Callable[[Header], Hashable],
    describe: Callable[[Header], str],
    remedy: Callable[[], str],
) -> None:
    """Do as `require_same`, with a remedy that is worked out only if the headers do disagree."""
    if len({key(header) for header in fragments.distinct_headers} - {None}) > 1:
        require_same(collection, fragments, complaint, key=key, describe=describe, remedy=remedy())


def _by_topic(name: str, values: Mapping[int, Any]) -> list[dict[int, Hashable]]:
    topics: dict[str, dict[int, Hashable]] = {}
    for part, value in values.items():
        for topic, kind in meanings.statements(name, value).items():
            topics.setdefault(topic, {})[part] = kind
    return list(topics.values())


def _describe(name: str, all_attrs: AttrsByPart, part: int) -> str:
    return quoted_attr(name, all_attrs[part])


def _describe_packing(name: str, all_attrs: AttrsByPart, own_attrs: AttrsByPart, part: int) -> str:
    cf_name = meanings.cf_packing_name(name)
    return f"{quoted_attr(name, all_attrs[part])}, with {quoted_attr(cf_name, own_attrs[part])} on the variable"


def _packing_remedy(collection: Collection, path: str, owner: str, all_attrs: AttrsByPart, differing: str) -> str:
    """Offer to apply the attribute that differs, together with the rest of the packing that stands beside it."""
    other_names = {meanings.cf_packing_name(differing): differing}
    for attrs in all_attrs.values():
        for name, value in attrs.items():
            is_unapplied = owner != path or name not in PACKING_ATTRS
            if is_unapplied and meanings.cf_packing_name(name) and meanings.as_numbers(value) is not None:
                other_names.setdefault(meanings.cf_packing_name(name), name)
    all_numbers = [meanings.as_numbers(attrs.get(differing)) for attrs in all_attrs.values()]
    is_scaling = meanings.cf_packing_name(differing) in meanings.SCALING_ATTRS  # there may be several missing values
    if is_scaling and any(numbers is not None and numbers.size > 1 for numbers in all_numbers):
        scaling_names = [name for cf_name, name in other_names.items() if cf_name in meanings.SCALING_ATTRS]
        return band_packing_advice(collection, owner, scaling_names)
    return packing_advice(collection, path, other_names)
