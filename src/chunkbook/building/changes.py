"""What an update changes: the files that are new, changed, gone and skipped, and the steps that they stand for."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import NamedTuple, TypedDict

import numpy as np

from chunkbook.building.build import Built
from chunkbook.cf import times
from chunkbook.combine.assemble.gaps import label_at
from chunkbook.describe.file_table import extent_of_sources
from chunkbook.inputs.names import matches_any
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.model.part import Part
from chunkbook.model.source import HEAD_BYTES, UNSEEN, Source
from chunkbook.storage import locations
from chunkbook.terminal import printable, split_long_folder

_FILES_SHOWN = 100

Steps = dict[str, list[str]]


class Changes(TypedDict):
    """What an update found. Each file goes by its absolute path or its URL."""

    new: list[str]
    """The files that the recipe has gained."""
    changed: list[str]
    """The files whose size, indexed bytes or sidecars have changed, and those with a new time whose values may have."""
    gone: list[str]
    """The files that have left the recipe."""
    skipped: list[str]
    """The files that are left out as unreadable, absent or odd."""
    replaced: list[str]
    """Those of the files that are gone whose variables and steps new files have."""
    steps: dict[str, dict[str, list[str]]]
    """For each of these files, its first and last label on each joined dimension, as far as they are known."""
    reasons: dict[str, str]
    """Why each skipped file is left out."""


class _Extent(NamedTuple):
    """The first and the last position that a file fills along a dimension."""

    dim: str
    coordinate: Variable | None
    first: int
    last: int

    def ends(self) -> list[str]:
        """Return the first and the last label."""
        first = label_at(self.first, self.coordinate)
        return [first, first if self.last == self.first else label_at(self.last, self.coordinate)]

    def stretches(self) -> list[tuple[str, ...]]:
        """Return each date by itself, since a month may replace its days. Any other extent is one stretch."""
        if self.coordinate and times.is_time(self.coordinate.attrs):
            return [(self.dim, label_at(step, self.coordinate)) for step in range(self.first, self.last + 1)]
        return [(self.dim, *self.ends())]


def find_changes(old: Dataset, built: Built) -> Changes:
    """Return how the result of an update differs from the dataset that the recipe had."""
    new = built.dataset
    before = {source.location: source for source in old.sources}
    after = {source.location: source for source in new.sources}
    added = [file for file in after if file not in before]
    changed = _changed_files(before, new)
    if redescribed := before.keys() & built.with_other_sidecars:
        redescribed.update(changed)
        changed = [file for file in after if file in redescribed]
    gone = [file for file in before if file not in after]
    skipped = dict(new.report.skipped)
    steps = _steps_of_skipped(built) | _steps_of(old, gone) | _steps_of(new, added + changed)
    return Changes(
        new=added,
        changed=changed,
        gone=gone,
        skipped=list(skipped),
        replaced=_replaced(old, gone, built, added) if gone and added else [],
        steps=steps,
        reasons=skipped,
    )


def lost_files(changes: Changes) -> list[str]:
    """Return the files that are gone, and that nothing has taken the place of."""
    replaced = set(changes["replaced"])
    return [file for file in changes["gone"] if file not in replaced]


def counts(changes: Changes) -> str:
    """Return the counts, as in '1 new, 0 changed, 0 gone'."""
    words = f"{len(changes['new']):,} new, {len(changes['changed']):,} changed, {len(changes['gone']):,} gone"
    return f"{words}, {len(changes['skipped']):,} skipped" if changes["skipped"] else words


def shown_steps(changes: Changes, file: str) -> str:
    """Return a file's steps, as in 'time = 2025-01-01 to 2025-01-31', or '' if they are not known."""
    steps = changes["steps"].get(file, {})
    return ", ".join(f"{dim} = {' to '.join(dict.fromkeys(ends))}" for dim, ends in steps.items())


def listing(changes: Changes) -> list[str]:
    """Return a line for each file, with its steps."""
    lists = {"new": changes["new"], "changed": changes["changed"], "gone": changes["gone"]}
    lists["skipped"] = changes["skipped"]
    shown = [(kind, file) for kind, files in lists.items() for file in files[:_FILES_SHOWN]]
    if not shown:
        return []
    folder, names = split_long_folder([locations.shown(file) for _, file in shown])
    lines = [f"  in {folder}"] if folder else []
    width = max(map(len, names))
    replaced = set(changes["replaced"])
    for (kind, file), name in zip(shown, names, strict=True):
        remark = " (replaced)" if file in replaced else ""
        lines.append(f"  {kind:<7}  {name:<{width}}  {shown_steps(changes, file)}{remark}".rstrip())
    for kind, files in lists.items():
        if len(files) > _FILES_SHOWN:
            lines.append(f"  and {len(files) - _FILES_SHOWN:,} more {kind}, which --json lists")
    return list(map(printable, lines))


def _changed_files(before: Mapping[str, Source], new: Dataset) -> list[str]:
    """Return the changed files. A new time alone does not count where the checksum would show new values."""
    restamped = [
        (number, source)
        for number, source in enumerate(new.sources)
        if source.location in before and before[source.location] != source and before[source.location].stamp != UNSEEN
    ]
    uncompressed = _sources_with_uncompressed_values(new) if restamped else set()
    changed = []
    for number, source in restamped:
        old = before[source.location]
        may_hide_a_change = old.stamp != source.stamp and number in uncompressed and source.stamp.size > HEAD_BYTES
        if old.stamp.size != source.stamp.size or old.checksum != source.checksum or may_hide_a_change:
            changed.append(source.location)
    return changed


def _sources_with_uncompressed_values(dataset: Dataset) -> set[int]:
    """Such values can be rewritten without a trace in the file's index."""
    numbers: set[int] = set()
    for variable in dataset.variables.values():
        if variable.pieces is not None:
            pieces = variable.pieces.get()
            is_uncompressed = np.array([not layout.codecs for layout in variable.layouts], bool)
            numbers.update(pieces.source[is_uncompressed[pieces.layout]].tolist())
    return numbers


def _numbers_of(dataset: Dataset, files: Sequence[str]) -> dict[str, int]:
    wanted = set(files)
    if not wanted:
        return {}
    return {source.location: number for number, source in enumerate(dataset.sources) if source.location in wanted}


def _extents(dataset: Dataset, files: Sequence[str]) -> dict[str, list[_Extent]]:
    """Return where each file lies along the joined dimensions, or along its dates if it was joined to no other."""
    numbers = _numbers_of(dataset, files)
    if not numbers:
        return {}
    extents = _extents_along(_joined_dims(dataset), dataset, numbers)
    dated = {
        path: path for path, each in dataset.variables.items() if each.dims == (path,) and times.is_time(each.attrs)
    }
    lone = {file: number for file, number in numbers.items() if not extents[file]}
    return extents | _extents_along(dated, dataset, lone)


def _extents_along(
    label_of: Mapping[str, str], dataset: Dataset, numbers: Mapping[str, int]
) -> dict[str, list[_Extent]]:
    """`label_of` has the path of each dimension's coordinate, and `numbers` each file's number as a source."""
    extents: dict[str, list[_Extent]] = {file: [] for file in numbers}
    if not numbers:
        return extents
    sizes = dataset.sizes()
    for dim, label in label_of.items():
        coordinate = dataset.variables.get(label)
        if coordinate and coordinate.dims != (dim,):
            coordinate = None
        first, last = extent_of_sources(dataset, dim, sizes[dim])
        for file, number in numbers.items():
            if last[number] >= 0:
                extents[file].append(_Extent(dim, coordinate, int(first[number]), int(last[number])))
    return extents


def _joined_dims(dataset: Dataset) -> dict[str, str]:
    """Return the dimensions that the sources are joined along, each with the path of its labels."""
    sizes = dataset.sizes()
    dims = {join.dim: join.label or join.dim for join in dataset.report.joins if join.dim in sizes}
    # An input such as an aggregation or a recipe has joined its own files, which the report does not tell.
    for variable in dataset.variables.values():
        if variable.pieces is not None:
            pieces = variable.pieces.get()
            for axis, dim in enumerate(variable.dims):
                if dim not in dims and _sources_begin_apart(pieces.source, pieces.start[:, axis]):
                    dims[dim] = dim
    return dims


def _sources_begin_apart(sources: Array, starts: Array) -> bool:
    """Return whether some source begins further along an axis than another, given those of each piece."""
    if not starts.any():
        return False
    first = np.full(sources.max() + 1, starts.max())
    np.minimum.at(first, sources, starts)
    return len(np.unique(first[sources])) > 1


def _steps_of(dataset: Dataset, files: Sequence[str]) -> dict[str, Steps]:
    return {
        file: {paths.shown(extent.dim): extent.ends() for extent in extents}
        for file, extents in _extents(dataset, files).items()
    }


def _steps_of_skipped(built: Built) -> dict[str, Steps]:
    """A skipped file has no place in the dataset. But it may have been read, or have a date from a template."""
    skipped = built.dataset.report.skipped
    steps: dict[str, Steps] = {}
    for file in skipped:
        labels = built.labels.get(file, {})
        texts = {name: str(label).replace(" ", "T").removesuffix("T00:00:00") for name, label in labels.items()}
        steps[file] = {name: [text, text] for name, text in texts.items()}
    for part in built.left_out:
        if part.location in skipped:
            steps[part.location] |= _own_times(part)
    return steps


def _own_times(part: Part) -> Steps:
    steps = {}
    for path, values in part.values.items():
        header = part.headers[path]
        if header.dims == (path,) and values.size and values.dtype.kind in "iuf" and times.is_time(header.attrs):
            coordinate = Variable(header.dims, header.shape, Encoding(values.dtype), header.attrs, values)
            steps[paths.shown(path)] = [label_at(0, coordinate), label_at(values.size - 1, coordinate)]
    return steps


def _replaced(old: Dataset, gone: Sequence[str], built: Built, added: Sequence[str]) -> list[str]:
    """Return the gone files whose places the added ones fill. A fallback file replaces only another such file."""
    fallback = built.origin.options.fallback
    filled: set[Hashable] = set()
    filled_for_good: set[Hashable] = set()
    for file, places in _places_of(built.dataset, added).items():
        filled.update(places)
        if not matches_any(file, "", fallback):
            filled_for_good.update(places)
    return [
        file
        for file, places in _places_of(old, gone).items()
        if places and places <= (filled if matches_any(file, "", fallback) else filled_for_good)
    ]


def _places_of(dataset: Dataset, files: Sequence[str]) -> dict[str, set[Hashable]]:
    """Return for each file the places that it fills. A place is a variable and a stretch of each extent."""
    sources_of = {
        path: set(variable.pieces.get().source.tolist())
        for path, variable in dataset.variables.items()
        if variable.pieces is not None
    }
    extents = _extents(dataset, files)
    places: dict[str, set[Hashable]] = {}
    for file, number in _numbers_of(dataset, files).items():
        variables = [path for path, sources in sources_of.items() if number in sources]
        if dims := {extent.dim for extent in extents[file]}:  # any file may give what all of them share
            variables = [path for path in variables if dims.intersection(dataset.variables[path].dims)]
        places[file] = set(product(variables, *[extent.stretches() for extent in extents[file]]))
    return places
