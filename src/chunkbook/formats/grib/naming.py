"""Names for variables and groups: cfgrib's, with a suffix wherever two things would share one.

The parser names a file's fields by these rules, and a join applies them again to all its files.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

IDENTITY = "_grib_identity"
"""The attribute in which a parsed variable has its level type, grid, name in the file, plain name and traits."""
MIXED = "mixed"

Cell: TypeAlias = tuple[int, int, int, float]
"""Member, time, step and level."""


class Traits(NamedTuple):
    """Each is the suffix that it adds to a name, if it has to."""

    parameter: str = ""
    step_type: str = ""
    product: str = ""
    members: str = ""
    bottom: str = ""
    bucket: str = ""
    length: str = ""
    copy: str = ""


class Claim(NamedTuple):
    """Fields that ask for a name."""

    name: str
    traits: Traits
    cells: Callable[[], Iterable[Cell]]
    file: int | None = None
    """If set, the claims of one file never share a name."""


_QUANTITY = ("parameter", "step_type", "product")
"""These always part fields. The others may vary within a variable, and do so only where fields would collide."""
SECOND_COPY = "copy2"


def variable_names(claims: Sequence[Claim], has_members: bool = True) -> list[str]:
    """Without `has_members` the only member is 0, so having a number makes no difference."""
    sets: dict[tuple[str, ...], list[int]] = {}
    for n, claim in enumerate(claims):
        sets.setdefault((claim.name,), []).append(n)
    for at, trait in enumerate(Traits._fields):
        always = trait in _QUANTITY or (trait == "members" and has_members)
        parted: dict[tuple[str, ...], list[int]] = {}
        for words, which in sets.items():
            differs = len({claims[n].traits[at] for n in which}) > 1
            if differs and (always or _collide([claims[n] for n in which], trait)):
                for n in which:
                    parted.setdefault((*words, _suffix(claims[n].traits, trait)), []).append(n)
            else:
                parted[*words, ""] = which
        sets = parted
    names, taken = [""] * len(claims), set[str]()
    for words in sorted(sets, key=lambda words: (any(words[1:]), words)):
        name = "_".join(filter(None, words))
        while name in taken:
            name += "_"
        taken.add(name)
        for n in sets[words]:
            names[n] = name
    return names


def _suffix(traits: Traits, trait: str) -> str:
    # Until its first bucket is emptied, NCEP's bucket repeats the total.
    return "bucket" if trait == "bucket" and traits.copy == SECOND_COPY else getattr(traits, trait)


def _collide(claims: Sequence[Claim], trait: str) -> bool:
    seen: dict[Hashable, str] = {}
    for claim in claims:
        value = getattr(claim.traits, trait)
        # A level stands for one layer, at all times.
        places: list[Hashable] = [cell[3:] if trait == "bottom" else cell for cell in claim.cells()]
        places += [] if claim.file is None else [claim.file]
        if any(seen.setdefault(place, value) != value for place in places):
            return True
    return False


def group_names(files: Iterable[Iterable[tuple[str, str]]]) -> dict[tuple[str, str], str]:
    """For each level type and grid. Grids get groups of their own only where one file has several."""
    kinds, split = dict[tuple[str, str], None](), set[str]()
    for file in files:
        grids: dict[str, str] = {}
        for level_type, grid in file:
            kinds[level_type, grid] = None
            if grids.setdefault(level_type, grid) != grid:
                split.add(level_type)
    return {(kind, grid): "/" + (kind or "noLevel") + (f"_{grid}" if kind in split else "") for kind, grid in kinds}
