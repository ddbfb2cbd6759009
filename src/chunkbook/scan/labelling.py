"""Giving indexed files what --range filled into their names."""

from collections.abc import Hashable, Mapping, Sequence

from chunkbook.cf import times
from chunkbook.model.labels import Label
from chunkbook.model.options import Options
from chunkbook.model.part import Part


def label_parts(parts: Sequence[Part], labels: Mapping[str, Mapping[str, Label]], options: Options) -> None:
    """`labels` are by location. Numbers that only count the files of a time series are no dimension of it."""
    numbered = {name for own in labels.values() for name, label in own.items() if isinstance(label, int)}
    idle = {name for name in numbered.difference(options.dim) if _only_counts(name, parts, labels)}
    for part in parts:
        part.labels = {name: label for name, label in labels.get(part.location, {}).items() if name not in idle}


def _only_counts(name: str, parts: Sequence[Part], labels: Mapping[str, Mapping[str, Label]]) -> bool:
    """Whether all the files hold times, and no two numbers start at the same one, as an ensemble's members would."""
    numbers: dict[Hashable, Label | None] = {}
    for part in parts:
        number = labels.get(part.location, {}).get(name)
        starts = [
            (path, str(header.attrs["units"]), values.flat[0])
            for path, values in part.values.items()
            if (header := part.headers[path]).dims in ((path,), ()) and values.size and times.is_time(header.attrs)
        ]
        if not starts or any(numbers.setdefault(start, number) != number for start in starts):
            return False
    return len(set(numbers.values())) > 1
