"""Checking that files, once they are indexed and combined with the anchors, are as the lazy recipe assumed.

In each check, `sample` is the anchors alone, and `combined` is the anchors together with the `suspects`: the files
that are being read for the first time.
"""

from collections.abc import Collection, Mapping, Sequence

from chunkbook.building.lazy.coordinates import comparable_values, rounding_error, steps_by_file, time_scale
from chunkbook.building.lazy.refusals import not_as_assumed
from chunkbook.building.lazy.rules import CoordinateRule, are_close
from chunkbook.cf import times
from chunkbook.combine.meanings import changed_meaning, quoted_attr
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.labels import Step, load_label
from chunkbook.model.layout import Packing
from chunkbook.model.source import Source
from chunkbook.read.reader import Reader


class CombinedFiles:
    """Some files of a lazy recipe, indexed and combined into an ordinary dataset.

    Attributes:
        dataset: The result of combining them.
        source_numbers: The position of each file among that dataset's sources, by its location.
        steps: For each joined dimension, the positions on it that each file supplies.
        reader: What reads that dataset's variables.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.source_numbers = {source.location: number for number, source in enumerate(dataset.sources)}
        self.steps = steps_by_file(dataset)
        self.reader = Reader(dataset.sources, dataset.chunks)


def check_structure(
    sample: CombinedFiles, combined: CombinedFiles, left_out: Collection[str], suspects: Sequence[Source]
) -> None:
    """Raise SourceError unless the files are joined like the anchors, and all variables but `left_out` keep their axes.

    Combining has compared the grids already, but it takes some differences for another dimension to join along.
    """
    joined_dims = sample.steps.keys()
    extra_dims = combined.steps.keys() - joined_dims
    if extra_dims:
        raise not_as_assumed(suspects, f"its {paths.shown(min(extra_dims))} is not that of the first and last file")
    if combined.steps.keys() != joined_dims:
        raise not_as_assumed(suspects, "does not continue the series of the first and last file")
    for path, assumed in sample.dataset.variables.items():
        if path in left_out:
            continue
        real = combined.dataset.variables.get(path)
        if real is None or _axes(real, joined_dims) != _axes(assumed, joined_dims):
            raise not_as_assumed(suspects, f"has a {paths.shown(path)!r} unlike that of the first and last file")


def _axes(variable: Variable, joined_dims: Collection[str]) -> list[tuple[str, int]]:
    """Return the name and length of each axis. A joined one may have any length, and data may have any order."""
    axes = [(dim, 0 if dim in joined_dims else size) for dim, size in zip(variable.dims, variable.shape, strict=True)]
    return sorted(axes) if variable.pieces else axes


def check_coordinates(
    combined: CombinedFiles, rules: Mapping[str, CoordinateRule], step: Step, suspects: Sequence[Source]
) -> None:
    """Raise SourceError unless each file has the times, or other coordinate values, that its name promised."""
    dataset = combined.dataset
    for path, rule in rules.items():
        values = comparable_values(dataset, path)
        tolerance = rounding_error(dataset, path)
        steps = combined.steps[dataset.variables[path].dims[0]]
        for source in suspects:
            found = values[list(steps[source.location])]
            if not found.size:
                raise not_as_assumed([source], "supplies no data: it lacks the variables, or repeats another file")
            expected = rule.values(load_label(source.label), step)
            if not are_close(found, expected, tolerance):
                real = _in_words(dataset, path, found)
                assumed = _in_words(dataset, path, expected)
                raise not_as_assumed([source], f"its {paths.shown(path)} is {real}, and the recipe assumed {assumed}")


def _in_words(dataset: Dataset, path: str, values: Array) -> str:
    """Return the span of one file's values of a coordinate, for a message."""
    ends = list(dict.fromkeys(values.ravel()[[0, -1]].tolist()))
    scale = time_scale(dataset, path)
    if scale is not None:
        ends = [times.format_time(end, "seconds since 1970-01-01", scale.calendar) for end in ends]
    words = " to ".join(map(str, ends))
    if len(values) > 1:
        words += f" in {len(values)} steps"
    return words


def check_encoding(sample: CombinedFiles, combined: CombinedFiles, path: str, suspects: Sequence[Source]) -> None:
    """Raise SourceError unless every file has the whole of one variable, with the type, packing and meaning assumed."""
    assumed = sample.dataset.variables[path]
    real = combined.dataset.variables[path]
    if real.has_gaps:
        raise not_as_assumed(suspects, f"lacks {paths.shown(path)!r}, or a part of it")
    if real.encoding != assumed.encoding or Packing(real.attrs) != Packing(assumed.attrs):
        raise not_as_assumed(suspects, f"has another type or packing of {paths.shown(path)!r} than was assumed")
    if name := changed_meaning(assumed.attrs, real.attrs):
        cause = f"its {paths.shown(path)!r} does not have {quoted_attr(name, assumed.attrs)}, as was assumed"
        raise not_as_assumed(suspects, cause)
