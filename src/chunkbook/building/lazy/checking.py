"""Whether files, combined with a lazy recipe's anchors, are as it assumed."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from chunkbook.building.lazy.pattern import Places, Rule, clock_of, measured, places, tolerance
from chunkbook.cf import times
from chunkbook.errors import SourceError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.labels import Step, load_label
from chunkbook.model.layout import Packing
from chunkbook.model.source import Source
from chunkbook.read.reader import Reader
from chunkbook.storage import locations

UPDATE = "Run `chunkbook update` on the recipe, to index every file as it is."


class Indexed(NamedTuple):
    """Some of the files, combined."""

    dataset: Dataset
    numbers: dict[str, int]
    """Of its sources, by location."""
    places: Places
    reader: Reader


def indexed_of(dataset: Dataset) -> Indexed:
    numbers = {source.location: n for n, source in enumerate(dataset.sources)}
    return Indexed(dataset, numbers, places(dataset), Reader(dataset.sources, dataset.chunks))


def check_structure(sample: Indexed, indexed: Indexed, left_out: Collection[str], suspects: Sequence[Source]) -> None:
    """Combining has compared the files' grids, but takes some differences for more to join along."""
    if extra := indexed.places.keys() - sample.places.keys():
        raise _unlike(suspects, f"its {paths.shown(min(extra))} is not that of the first and last file")
    if indexed.places.keys() != sample.places.keys():
        raise _unlike(suspects, "does not continue the series of the first and last file")
    for path, variable in sample.dataset.variables.items():
        real = indexed.dataset.variables.get(path)
        if path not in left_out and not (real and _axes(real, sample.places) == _axes(variable, sample.places)):
            raise _unlike(suspects, f"has a {paths.shown(path)!r} unlike that of the first and last file")


def _axes(variable: Variable, joined: Collection[str]) -> list[tuple[str, int]]:
    """Data may be stored with its axes in any order."""
    axes = [(dim, 0 if dim in joined else size) for dim, size in zip(variable.dims, variable.shape, strict=True)]
    return sorted(axes) if variable.pieces else axes


def check_times(indexed: Indexed, rules: Mapping[str, Rule], step: Step, suspects: Sequence[Source]) -> None:
    for path, rule in rules.items():
        values, cells = measured(indexed.dataset, path), indexed.places[indexed.dataset.variables[path].dims[0]]
        within, clock = tolerance(indexed.dataset, path), clock_of(indexed.dataset, path)
        for source in suspects:
            found, expected = values[list(cells[source.location])], rule.values(load_label(source.label), step)
            if not found.size:
                raise _unlike([source], "supplies no data: it lacks the variables, or repeats another file")
            if found.shape != expected.shape or not (abs(found - expected) <= within).all():
                said, assumed = (_shown(some, clock[1] if clock else None) for some in (found, expected))
                raise _unlike([source], f"its {paths.shown(path)} is {said}, and the recipe assumed {assumed}")


def check_form(sample: Indexed, indexed: Indexed, path: str, suspects: Sequence[Source]) -> None:
    assumed, real = sample.dataset.variables[path], indexed.dataset.variables[path]
    if real.has_gaps:
        raise _unlike(suspects, f"lacks {paths.shown(path)!r}, or a part of it")
    if (real.encoding, Packing(real.attrs)) != (assumed.encoding, Packing(assumed.attrs)):
        raise _unlike(suspects, f"has another type or packing of {paths.shown(path)!r} than was assumed")


def _unlike(sources: Sequence[Source], cause: str) -> SourceError:
    """Where several files were read together, the fault may be any one's."""
    others = f" (it, or one of the {len(sources) - 1:,} files read with it)" if len(sources) > 1 else ""
    return SourceError(locations.shown(sources[0].location), cause + others, UPDATE)


def _shown(values: Array, calendar: str | None) -> str:
    ends = dict.fromkeys(values.ravel()[[0, -1]].tolist())
    shown = [times.format_time(end, "seconds since 1970-01-01", calendar) if calendar else str(end) for end in ends]
    return " to ".join(shown) + (f" in {len(values)} steps" if len(values) > 1 else "")
