"""The dataset of a whole series, from that of a few of its files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from chunkbook.building.lazy.pattern import clock_of, learn, measured, not_regular, places
from chunkbook.cf import naming
from chunkbook.cf.roles import find_roles
from chunkbook.combine import combine
from chunkbook.combine.filenames import find_dates
from chunkbook.combine.problems import Problem
from chunkbook.errors import BuildError, SourceError, SourceUnavailable
from chunkbook.inputs.ranges import parse_range
from chunkbook.inputs.templates import as_gap
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import preferred_blocks
from chunkbook.model.dataset import Assumptions, Dataset, Encoding, Variable
from chunkbook.model.index import DEFERRED
from chunkbook.model.labels import Label, Step, dump_label
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import UNSEEN, Source
from chunkbook.scan.choose import Chooser
from chunkbook.scan.indexing import Indexer
from chunkbook.scan.labelling import label_parts
from chunkbook.storage import locations

_MAX_ABSENT = 40


def make_lazy(files: Sequence[str], ranged: Mapping[str, Mapping[str, Label]], chooser: Chooser) -> Dataset:
    options = chooser.options
    name, labels, step = _series(files, ranged, options)
    indexer, order = Indexer(chooser, {}), list(labels)
    # Two files show a constant offset. Months of differing length, or numbers of unknown meaning, take a third.
    rounds = [order, order[::-1]]
    if step.months or not isinstance(labels[order[0]], datetime):
        periods = {file: step.after(label) - label for file, label in labels.items()}  # type: ignore[operator]
        rounds.append(sorted(order, key=lambda file: periods[file] == periods[order[0]]))
    parts, errors = list[Part](), dict[str, SourceError]()
    for candidates in rounds:
        for file in candidates[:_MAX_ABSENT]:
            if file in errors or any(part.location == file for part in parts):
                continue
            if isinstance(found := indexer.index(file), Part):
                parts.append(found)
                break
            assert found is not None
            errors[file] = as_gap(found)
            if isinstance(found, SourceUnavailable):
                raise found
            if options.on_error != "skip":
                break
    if len(parts) < len(rounds) or (errors and options.on_error != "skip"):
        causes = {locations.shown(file): error.cause for file, error in errors.items()}
        remedy = next(iter(errors.values())).remedy
        raise BuildError(str(Problem("--lazy cannot read the files that it learns the series from", causes, remedy)))
    parts.sort(key=lambda part: labels[part.location])
    label_parts(parts, {part.location: {name: labels[part.location]} for part in parts}, options)
    chooser.check_names()
    sample = combine(parts, [], options._replace(on_error="fail")).dataset
    if [source.location for source in sample.sources] != [part.location for part in parts]:
        raise not_regular("they are sidecars")
    skipped = {file: error.cause for file, error in errors.items()}
    sample = replace(sample, report=sample.report._replace(skipped=skipped))
    return _extended(
        sample, {file: label for file, label in labels.items() if file not in skipped}, name, step, options
    )


def _series(
    files: Sequence[str], labels: Mapping[str, Mapping[str, Label]], options: Options
) -> tuple[str, dict[str, Label], Step]:
    """The name of the labels, each file's label in rising order, and their step."""
    if options.range:
        (name, _, _, step), *others = map(parse_range, options.range)
        if others or not all(file in labels for file in files):
            raise not_regular("it takes one --range, and inputs that are all templates")
        found = {file: labels[file][name] for file in files}
    elif dated := find_dates([locations.file_name(file) for file in files], True):
        name, found, dates = "time", dict[str, Label](zip(files, dated[0], strict=True)), sorted(dated[0])
        least = min([int((b - a).total_seconds()) for a, b in pairwise(dates)], default=1)
        is_monthly = least >= 28 * 86400 and len({date.day for date in dates}) == 1
        step = Step(round(least / 2.63e6), 0) if is_monthly else Step(0, least)
    else:
        raise not_regular("their names hold no dates, and there is no --range")
    if len(set(found.values())) < len(found):
        raise not_regular(f"several files have the same {name}")
    return name, dict(sorted(found.items(), key=lambda pair: pair[1])), step


def _extended(sample: Dataset, labels: Mapping[str, Label], name: str, step: Step, options: Options) -> Dataset:
    read = {source.location: source._replace(label=dump_label(labels[source.location])) for source in sample.sources}
    anchors = sorted(read, key=labels.__getitem__)
    cells, rules = places(sample), learn(sample, {file: labels[file] for file in anchors}, step)
    if not cells:
        raise not_regular("the first and the last are not joined along any dimension")
    held: dict[str, list[Array]] = {}
    for path, rule in rules.items():
        values, own = measured(sample, path), cells[sample.variables[path].dims[0]]
        held[path] = [values[list(own[f])] if f in own else rule.values(label, step) for f, label in labels.items()]
    counts = {join.dim: _counts(join.dim, join.label, held, cells[join.dim]) for join in sample.report.joins}

    order = {file: n for n, file in enumerate(labels)}
    numbers = np.array([order[source.location] for source in sample.sources], np.int64)
    roles, variables, unknown = find_roles(sample.variables, sample.groups), {}, {}
    for path, variable in sample.variables.items():
        joined = [dim for dim in variable.dims if dim in counts]
        if len(joined) > 1:
            raise not_regular(f"they are joined along both {' and '.join(map(paths.shown, joined))}")
        if not joined:
            pieces = variable.pieces and variable.pieces.get()
            moved = pieces and Lazy(pieces._replace(source=numbers[pieces.source]))
            variables[path] = replace(variable, pieces=moved)
        elif variable.pieces:
            variables[path] = _deferred(path, variable, variable.dims.index(joined[0]), counts[joined[0]])
        elif path in held and not roles.is_data(path):
            variables[path] = _continued(sample, path, np.concatenate(held[path]))
        else:
            unknown[path] = "its values are known only once an update has read every file"
    moves = {path: path if path in variables else None for path in sample.variables}
    variables = {p: replace(v, attrs=naming.relinked(v.attrs, paths.parent(p), moves)) for p, v in variables.items()}
    return replace(
        sample,
        variables=variables,
        sources=[read.get(file) or Source(file, UNSEEN, 0, label=dump_label(label)) for file, label in labels.items()],
        report=sample.report._replace(unsupported={**sample.report.unsupported, **unknown}),
        assumptions=Assumptions(tuple(read[file] for file in anchors), name, step, options),
    )


def _counts(
    dim: str,
    coordinate: str | None,
    held: Mapping[str, list[Array]],
    cells: Mapping[str, range],
) -> Array:
    """How many steps along a dimension each file has."""
    if not coordinate or coordinate not in held:
        names = ", ".join(map(locations.file_name, cells))
        raise not_regular(f"the {paths.shown(dim)} of {names} follows no rule that it knows from their names")
    if (np.diff(np.concatenate(held[coordinate])) <= 0).any():
        raise not_regular(f"their {paths.shown(dim)} would overlap or run backwards")
    return np.array([len(values) for values in held[coordinate]], np.int64)


def _deferred(path: str, variable: Variable, axis: int, counts: Array) -> Variable:
    if variable.has_gaps:
        raise not_regular(f"{paths.shown(path)!r} is in only some of the files")
    rank, size = len(variable.shape), len(counts)
    shape = (*variable.shape[:axis], int(counts.sum()), *variable.shape[axis + 1 :])
    pieces = Pieces(*np.zeros((4, size), np.int64), *np.zeros((5, size, rank), np.int64))
    pieces.source[:], pieces.base[:], pieces.count[:], pieces.step[:] = np.arange(size), DEFERRED, shape, 1
    pieces.start[:, axis], pieces.count[:, axis] = np.cumsum(counts) - counts, counts
    # The chunks are a guess at the blocks that are efficient to read.
    layout = Layout(variable.encoding.dtype, variable.layouts[-1].chunks, array=path, axes=tuple(range(rank)))
    blocks = preferred_blocks(shape, [layout], pieces)
    return replace(variable, shape=shape, pieces=Lazy(pieces), layouts=(layout,), blocks=blocks)


def _continued(sample: Dataset, path: str, values: Array) -> Variable:
    variable, clock = sample.variables[path], clock_of(sample, path)
    if Packing(variable.attrs).is_scaled:
        raise not_regular(f"{paths.shown(path)!r} is packed")
    if clock:
        values = (values - clock[0].epoch / 1e9) / (clock[0].tick / 1e9)
    dtype = variable.encoding.dtype
    if dtype.kind != "f":
        is_whole = np.allclose(values, np.rint(values), rtol=0, atol=1e-6)
        values, dtype = (np.rint(values), dtype) if is_whole else (values, values.dtype)
    return replace(variable, shape=values.shape, encoding=Encoding(dtype), values=values.astype(dtype))
