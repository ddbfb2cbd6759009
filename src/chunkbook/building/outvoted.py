"""Noticing that an update has changed a variable which is taken from most files."""

from collections.abc import Sequence

from chunkbook.cf.naming import matching
from chunkbook.errors import SourceError
from chunkbook.model.attrs import same_value
from chunkbook.model.dataset import Dataset
from chunkbook.model.source import Source
from chunkbook.read.reader import Reader


def outvoted_variables(old: Dataset, new: Dataset, assume_same: Sequence[str]) -> list[str]:
    """Return the paths of the variables named in `assume_same` whose values differ between the two datasets."""
    in_both = matching(old.variables, assume_same) & new.variables.keys()
    return [path for path in sorted(in_both) if not _has_same_values(old, new, path)]


def _has_same_values(old: Dataset, new: Dataset, path: str) -> bool:
    old_sources = _sources_of(old, path)
    if old_sources and old_sources == _sources_of(new, path):
        return True
    try:
        before, after = [Reader(each.sources, each.chunks).whole(each.variables[path]) for each in (old, new)]
    except SourceError:  # the file that the values came from has gone or changed, which is reported as such
        return True
    return same_value(before, after)


def _sources_of(dataset: Dataset, path: str) -> set[Source]:
    pieces = dataset.variables[path].pieces
    if pieces is None:
        return set()
    return {dataset.sources[number] for number in pieces.get().source.tolist()}
