"""The files that a template names and that may be absent, although the build allows no gaps."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

from chunkbook.errors import PresumedAbsent
from chunkbook.inputs.names import matches_any
from chunkbook.inputs.ranges import parse_range
from chunkbook.inputs.templates import Labels
from chunkbook.inputs.unlisted import is_there
from chunkbook.model.options import Options

_MAX_AWAITED_BY_LAZY_BUILD = 100


class Excused(NamedTuple):
    """Absent files that are no gaps."""

    awaited: list[str]
    """Those after the last file of a range that ends today."""
    needless: list[str]
    """Fallback files, and those that a fallback file stands in for."""


def excused(absent: Mapping[str, Labels], present: Mapping[str, Labels], options: Options) -> Excused:
    """Return which of the `absent` files are no gaps. Both mappings give the labels that were filled into a name."""
    if not (absent and present):
        return Excused([], [])
    fallbacks = {file for file in [*absent, *present] if matches_any(file, "", options.fallback)}
    stand_ins = Counter(_key(labels) for file, labels in present.items() if file in fallbacks)
    wanted = Counter(_key(labels) for file, labels in absent.items() if file not in fallbacks)
    needless = {
        file for file, labels in absent.items() if file in fallbacks or wanted[_key(labels)] <= stand_ins[_key(labels)]
    }
    awaited: set[str] = set()
    for name in _open_ended(options):
        newest = max([labels[name] for labels in present.values() if name in labels], default=None)
        if newest is not None:
            awaited.update(file for file, labels in absent.items() if labels.get(name, newest) > newest)  # type: ignore[operator]
    return Excused(sorted(awaited - needless), sorted(needless))


def without_awaited(files: Sequence[str], templated: Set[str], options: Options) -> list[str]:
    """Return the files of a lazy build up to the last one that is there, if its range ends today."""
    if _open_ended(options):
        for count in range(len(files), max(len(files) - _MAX_AWAITED_BY_LAZY_BUILD, 0), -1):
            with suppress(PresumedAbsent):  # some servers refuse what they do not have
                if files[count - 1] not in templated or is_there(files[count - 1]):
                    return list(files[:count])
    return list(files)


def _open_ended(options: Options) -> list[str]:
    return [each.name for each in map(parse_range, options.range) if each.ends_today]


def _key(labels: Labels) -> Hashable:
    return frozenset(labels.items())
