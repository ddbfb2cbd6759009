"""Names for variables and groups: cfgrib's, with a suffix wherever two different things would share one.

The parser names one file's fields by these rules, and a join applies them again to all its files.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations

from chunkbook.formats.grib.stacking import LEVEL, FieldSet
from chunkbook.formats.grib.traits import TRAIT_RULES, Separates, TraitValue, number_as_word

_TRAIT_ORDER = {name: position for position, name in enumerate(TRAIT_RULES)}
_NOT_IN_NAMES = re.compile(r"\W", re.ASCII)


def name_variables(field_sets: Sequence[FieldSet], has_members: bool) -> dict[str, list[FieldSet]]:
    """Sort the fields of one group into variables, and return each variable's fields by its name.

    The variables are in the order in which their first fields were given.

    Args:
        field_sets: The fields, from one file or from many.
        has_members: False if the only ensemble member is 0, so that having a number makes no difference.
    """
    by_plain_name: dict[str, list[FieldSet]] = {}
    for field_set in field_sets:
        by_plain_name.setdefault(field_set.name, []).append(field_set)

    candidates = []
    for name, namesakes in by_plain_name.items():
        for suffixes, fields in _separated(namesakes, differing_traits(namesakes), has_members):
            candidates.append((bool(suffixes), "_".join([name, *suffixes]), fields))

    # A suffix may by chance give the name of another variable. The one that needs no suffix keeps it.
    variables: dict[str, list[FieldSet]] = {}
    for _, name, fields in sorted(candidates, key=lambda candidate: candidate[:2]):
        while name in variables:
            name += "_"
        variables[name] = fields

    position = {field_set: index for index, field_set in enumerate(field_sets)}
    return dict(sorted(variables.items(), key=lambda variable: position[variable[1][0]]))


def differing_traits(field_sets: Sequence[FieldSet]) -> list[str]:
    """Return the names of the traits that are not the same in all fields, in the order of their rules."""
    distinct = {field_set.traits for field_set in field_sets}
    if len(distinct) == 1:
        return []
    differing = frozenset.union(*distinct) - frozenset.intersection(*distinct)
    return sorted({name for name, _ in differing}, key=_TRAIT_ORDER.__getitem__)


def _separated(
    field_sets: list[FieldSet], traits: Sequence[str], has_members: bool
) -> list[tuple[list[str], list[FieldSet]]]:
    """Divide fields by each of these traits in turn, where its rule asks for that. Return suffixes and fields."""
    if not traits:
        return [([], field_sets)]
    trait, *later_traits = traits
    if not _must_separate(field_sets, trait, has_members):
        return _separated(field_sets, later_traits, has_members)

    by_value: dict[TraitValue | None, list[FieldSet]] = {}
    for field_set in field_sets:
        # NCEP writes a running total and a bucket. Until the bucket is first emptied, it is a copy of the total.
        is_first_bucket = trait == "bucket" and field_set.trait("copy") == 2
        by_value.setdefault("bucket" if is_first_bucket else field_set.trait(trait), []).append(field_set)
    variables = []
    for value, alike in by_value.items():
        suffixes = [] if value is None else [_suffix(trait, value)]
        for later_suffixes, fields in _separated(alike, later_traits, has_members):
            variables.append((suffixes + later_suffixes, fields))
    return variables


def _suffix(trait: str, value: TraitValue) -> str:
    word = _NOT_IN_NAMES.sub("_", value) if isinstance(value, str) else number_as_word(value)
    return TRAIT_RULES[trait].prefix + word


def _must_separate(field_sets: Sequence[FieldSet], trait: str, has_members: bool) -> bool:
    separates = TRAIT_RULES[trait].separates
    values = {field_set: field_set.trait(trait) for field_set in field_sets}
    if separates is Separates.NEVER or len(set(values.values())) == 1:
        return False
    if separates is Separates.ALWAYS or (separates is Separates.IN_AN_ENSEMBLE and has_members):
        return True
    return _collide(values, separates) or _were_parsed_apart(values)


def _collide(values: dict[FieldSet, TraitValue | None], separates: Separates) -> bool:
    """Return whether two fields with different values of a trait are in the same place, as its rule means that."""
    value_by_place: dict[Hashable, TraitValue | None] = {}
    for field_set, value in values.items():
        places: Iterable[Hashable] = field_set.places
        if separates is Separates.ON_ONE_LEVEL:
            places = {place[LEVEL] for place in field_set.places}
        elif separates is Separates.IN_ONE_PLACE_OF_A_FILE:
            places = [(field_set.file, place) for place in field_set.places]
        if any(value_by_place.setdefault(place, value) != value for place in places):
            return True
    return False


def _were_parsed_apart(values: dict[FieldSet, TraitValue | None]) -> bool:
    """Return whether a trait tells two variables of one file apart. They stay two, even if the user dropped a third."""
    by_file: dict[int, dict[str, set[TraitValue | None]]] = {}
    for field_set, value in values.items():
        by_file.setdefault(field_set.file, {}).setdefault(field_set.parsed_path, set()).add(value)
    for values_by_variable in by_file.values():
        if any(first.isdisjoint(second) for first, second in combinations(values_by_variable.values(), 2)):
            return True
    return False


def name_groups(files: Iterable[Iterable[tuple[str, str]]]) -> dict[tuple[str, str], str]:
    """Return the path of the group for each pair of a level type and a grid's name, given each file's pairs.

    A group is named after its level type. Grids get groups of their own only where one file has several.
    """
    pairs = []
    types_with_several_grids = set()
    for file in files:
        grid_by_type: dict[str, str] = {}
        for level_type, grid in file:
            pairs.append((level_type, grid))
            if grid_by_type.setdefault(level_type, grid) != grid:
                types_with_several_grids.add(level_type)

    groups = {}
    for level_type, grid in pairs:
        name = level_type or "noLevel"
        groups[level_type, grid] = f"/{name}_{grid}" if level_type in types_with_several_grids else f"/{name}"
    return groups
