"""Remedies that mend the odd files' attributes, each with an option on a line of its own, to be pasted."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from chunkbook.cf import times
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.problems import leave_out_advice, usual_kinds
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text, value_key
from chunkbook.model.dataset import Dataset
from chunkbook.model.mends import FROM_ATTRIBUTE, format_attr_value
from chunkbook.scan.mends.conversions import can_convert
from chunkbook.spelling import command, is_command_line, option

AttrsByPart = Mapping[int, Attrs]


def attrs_by_part(fragments: Fragments) -> dict[int, Attrs]:
    """Return a variable's attributes in each part that has it."""
    return {part: header.attrs for part, header in zip(fragments.parts, fragments.headers, strict=True)}


def relabel_advice(collection: Collection, owner: str, all_attrs: AttrsByPart, *names: str) -> str:
    """Return the remedy of giving the variable or group `owner` the usual values of these attributes in all files."""
    usual = _usual_attrs(collection, all_attrs, names[0])
    mend = _attr_option(owner, {name: usual[name] for name in names if name in usual})
    return _remedy(collection, f"If the odd files are only labelled wrongly, correct them with\n  {mend}")


def units_advice(collection: Collection, fragments: Fragments) -> str:
    """Return the remedy for a variable whose units differ: to convert the odd files, or to correct their label."""
    all_attrs = attrs_by_part(fragments)
    units = str(_usual_attrs(collection, all_attrs, "units")["units"])
    offers = [f"If the odd files are only labelled wrongly, use\n  {_attr_option(fragments.path, {'units': units})}"]
    if all(can_convert(text(header.attrs, "units"), units) for header in fragments.distinct_headers):
        offers.insert(
            0, f"Convert the odd files' values with\n  {option('units', {paths.shown(fragments.path): units})}"
        )
    return _remedy(collection, *offers)


def time_units_advice(collection: Collection, fragments: Fragments, is_sound: Callable[[Attrs], bool]) -> str:
    """Return the remedy for time units that cannot be used in the files whose attributes are not `is_sound`."""
    sound = [header.attrs for header in fragments.distinct_headers if is_sound(header.attrs)]
    clocks = {(text(attrs, "units"), times.calendar_of(attrs)) for attrs in sound}
    if len(clocks) == 1:
        mend = _attr_option(fragments.path, times.clock_attrs(sound[0]))
        return _remedy(collection, f"If the odd files count time as the others do, say so with\n  {mend}")
    # One mend for all would give every file the same epoch.
    return _remedy(
        collection,
        f"Give each odd file its true units in a section of a spec file ({option('spec')}), such as\n"
        f'  [files."NAME".attrs."{paths.shown(fragments.path)}"]\n  units = "days since 2000-01-31"',
    )


def calendar_advice(collection: Collection, fragments: Fragments) -> str:
    """Return the remedy for calendars that differ, or that have no name in CF."""
    calendars = {part: times.calendar_of(attrs) for part, attrs in attrs_by_part(fragments).items()}
    known = {part: calendar for part, calendar in calendars.items() if calendar in times.CALENDARS}
    if not known:
        mend = _attr_option(fragments.path, {"calendar": "360_day"})
        names = ", ".join(sorted(times.CALENDARS))
        return _remedy(collection, f"The calendars of CF are {names}. Name the true one, as in\n  {mend}")
    mend = _attr_option(fragments.path, {"calendar": usual_kinds(collection, known)[0]})
    return _remedy(collection, f"If the odd files only name their calendar wrongly, correct them with\n  {mend}")


def packing_advice(collection: Collection, path: str, other_names: Mapping[str, str]) -> str:
    """Return the remedy of applying each file's packing. `other_names` gives the files' name for each of CF's."""
    changes = {cf_name: FROM_ATTRIBUTE + name for cf_name, name in other_names.items()}
    mend = option("attrs", {paths.leaf(path): changes})  # a bare name also mends its namesakes in other groups
    return _remedy(collection, f"If a value is the stored number times the scale plus the offset, use\n  {mend}")


def band_packing_advice(collection: Collection, owner: str, names: Iterable[str]) -> str:
    """Return the remedy for packing that has several numbers, and so cannot be applied: to remove it knowingly."""
    return _remedy(
        collection,
        "Packing with a number for each band cannot be applied.\n"
        "To join the stored numbers without it, and unpack them yourself by each file's own, use\n"
        f"  {_attr_option(owner, dict.fromkeys(names))}",
    )


def _usual_attrs(collection: Collection, all_attrs: AttrsByPart, name: str) -> Attrs:
    """Return the attributes of a part that has the usual value of one of them."""
    kinds = {part: value_key(attrs[name]) for part, attrs in all_attrs.items() if name in attrs}
    usual = usual_kinds(collection, kinds)[0]
    return next(all_attrs[part] for part, kind in kinds.items() if kind == usual)


def _attr_option(owner: str, changes: Attrs) -> str:
    return option("attrs", {owner[1:]: {name: _spelled(name, value) for name, value in changes.items()}})


def _spelled(name: str, value: Any) -> Any:
    if is_command_line():
        return format_attr_value(name, value)
    return value.tolist() if is_number(value) else value


def _remedy(collection: Collection, *offers: str) -> str:
    """Return the offers, with where to give their options if the call that failed does not take them."""
    lines = list(offers)
    if collection.established:
        lines.append(f"An update takes no new mends, so make the recipe again with {command('build')}.")
    elif any(isinstance(part.origin, Dataset) for part in collection.parts):
        lines.append(f"Mends are options of {command('build')}, which takes saved recipes as inputs too.")
    return "\n".join([*lines, leave_out_advice()])
