"""Reading a lazy recipe. The files that a selection touches are combined with the anchors, as a build would do."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chunkbook.building.lazy.checks import CombinedFiles, check_coordinates, check_encoding, check_structure
from chunkbook.building.lazy.refusals import advice_to_update
from chunkbook.building.lazy.resolving import ABSENT, path_in_files, resolve
from chunkbook.building.lazy.rules import CoordinateRule, learn_rules
from chunkbook.cf.packing import missing_value
from chunkbook.combine import combine
from chunkbook.edit.cutting import compact
from chunkbook.errors import BuildError, SourceChanged, SourceError, SourceNotFound, SourceUnavailable
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import preferred_blocks
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import DEFERRED
from chunkbook.model.labels import load_label
from chunkbook.model.lazy import Lazy
from chunkbook.model.part import Part
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.progress import progress_bar
from chunkbook.read.reader import Reader
from chunkbook.read.selection import Picks, outer_picks, point_picks, touched
from chunkbook.read.versions import CHANGED
from chunkbook.scan.indexing import Indexer
from chunkbook.scan.labelling import GivenLabels, labelled_parts
from chunkbook.scan.preparing import Preparer
from chunkbook.spelling import command, option
from chunkbook.storage import access, locations


class _WantedPieces(NamedTuple):
    """Those deferred pieces of a variable that are about to be read."""

    variable: Variable
    pieces: Pieces


class LazyReader:
    """Reads the variables of a lazy dataset, with the same `outer` and `points` as the ordinary Reader.

    It is thread-safe. It keeps the index of each file that it has read, but does not take them along when pickled.
    """

    def __init__(self, dataset: Dataset, given: access.Access | None = None) -> None:
        assert dataset.assumptions is not None
        self._dataset = dataset
        self._assumptions = dataset.assumptions
        self._access = given or access.current()
        self._indexer = Indexer(Preparer(self._assumptions.options), {})
        self._indexed: dict[str, Part] = {}
        self._last_combined: CombinedFiles | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyReader, (self._dataset, self._access)

    def outer(self, variable: Variable, key: Sequence[range | Array]) -> Array:
        """Return every combination of the cells that are picked on each axis."""
        reader, readable = self._prepare_read(variable, outer_picks(key))
        return reader.outer(readable, key)

    def points(self, variable: Variable, key: Sequence[Array]) -> Array:
        """Return the cells that the index arrays name, one array for each axis, broadcast together."""
        selection, _ = point_picks(key)
        reader, readable = self._prepare_read(variable, selection)
        return reader.points(readable, key)

    def completed(self, quiet: bool) -> Dataset:
        """Index every file, and return the same dataset as an ordinary one. Its edits stay in force."""
        dataset = self._dataset
        deferred = {}
        for path, variable in dataset.variables.items():
            if variable.pieces and has_deferred(variable.pieces.get()):
                deferred[path] = _WantedPieces(variable, variable.pieces.get())

        variables = dict(dataset.variables)
        sources = [source._replace(label="") for source in dataset.sources]
        chunk_table = whole_chunk_table(dataset)
        if deferred:
            with progress_bar("Indexing", len(sources), quiet) as advance:
                combined, resolved = self._resolve(list(deferred.values()), advance)
            # The new sources and chunks go after the dataset's own. Those that end up unused are dropped below.
            for path, variable in zip(deferred, resolved, strict=True):
                variables[path] = _renumbered(variable, first_source=len(sources), first_row=len(chunk_table))
            sources += combined.dataset.sources
            chunk_table = np.vstack([chunk_table, whole_chunk_table(combined.dataset)])
        return compact(replace(dataset, variables=variables, sources=sources, chunks=chunk_table, assumptions=None))

    def sample(self) -> CombinedFiles:
        """Index the anchors, and return them combined."""
        self._index(self._assumptions.anchors, may_be_absent=False, advance=lambda files: None)
        return self._sample

    def _prepare_read(self, variable: Variable, selection: Sequence[Picks]) -> tuple[Reader, Variable]:
        """Return an ordinary reader, and a variable for it that has real pieces wherever the selection falls."""
        assert variable.pieces is not None
        with access.using(self._access):
            pieces = touched(variable.pieces.get(), selection)
            if not has_deferred(pieces):
                return Reader(self._dataset.sources, self._dataset.chunks), variable
            combined, resolved = self._resolve([_WantedPieces(variable, pieces)], advance=lambda files: None)
            return combined.reader, resolved[0]

    def _resolve(
        self, wanted: Sequence[_WantedPieces], advance: Callable[[int], None]
    ) -> tuple[CombinedFiles, list[Variable]]:
        """Index, combine and check the files of these pieces. Return them, and each variable with real pieces."""
        numbers = np.unique(np.concatenate([pieces.source for _, pieces in wanted])).tolist()
        sources = {number: self._dataset.sources[number] for number in numbers}
        can_show_gaps = all(missing_value(variable.encoding, variable.attrs) is not None for variable, _ in wanted)
        may_be_absent = can_show_gaps and self._assumptions.options.on_error == "skip"

        anchors = {source.location: source for source in self._assumptions.anchors}
        others = [source for source in sources.values() if source.location not in anchors]
        self._index([*anchors.values(), *others], may_be_absent, advance)
        present = [source for source in others if source.location in self._indexed]
        with self._lock:
            combined = self._combine_and_check(present, [path_in_files(variable) for variable, _ in wanted])

        new_numbers = {old: combined.source_numbers.get(source.location, ABSENT) for old, source in sources.items()}
        resolved = []
        for variable, pieces in wanted:
            renumbered = pieces._replace(source=np.array([new_numbers[old] for old in pieces.source.tolist()]))
            resolved.append(resolve(variable, renumbered, self._sample, combined))
        return combined, resolved

    def _index(self, sources: Sequence[Source], may_be_absent: bool, advance: Callable[[int], None]) -> None:
        """Index those of the files that have not been indexed yet.

        A file is passed over only if `may_be_absent`, it was never seen, and its disk or server says that it is not
        there. A file that is out of reach may well hold data, so it must not turn into missing values.
        """
        new = [source for source in sources if source.location not in self._indexed]
        threads = REMOTE_THREADS if len(new) > 1 and locations.is_url(new[0].location) else 1
        results = in_threads(self._indexer.index, [source.location for source in new], threads)
        with closing(results):
            for source, result in zip(new, results, strict=True):
                advance(1)
                if isinstance(result, SourceNotFound):
                    if may_be_absent and not source.can_change:
                        continue
                    raise SourceNotFound(source.location, result.cause, self._advice_for_absent_file())
                if isinstance(result, SourceError):
                    raise type(result)(source.location, result.cause, result.remedy)
                assert result is not None  # that is only for files whose stamp the indexer was given
                _check_unchanged(source, result)
                self._indexed[source.location] = result

    def _advice_for_absent_file(self) -> str:
        skip = option("on_error", "skip")
        if self._assumptions.options.on_error == "skip":  # it is an anchor, or the variable has no missing value
            return f"Restore the file, or run {command('update')} on the recipe."
        return f"If the series has gaps, build it with {skip}, or run {command('update')} with {skip}."

    @cached_property
    def _sample(self) -> CombinedFiles:
        """The anchors alone, as they were when the recipe was built."""
        return self._combine_with_anchors([])

    @cached_property
    def _rules(self) -> dict[str, CoordinateRule]:
        """The rules that the recipe's coordinates were made by. They are not stored, but learned again."""
        labels = {source.location: load_label(source.label) for source in self._assumptions.anchors}
        rules = learn_rules(self._sample.dataset, labels, self._assumptions.step)
        return {path: rule for path, rule in rules.items() if path not in self._dataset.report.unsupported}

    def _combine_with_anchors(self, others: Sequence[Source]) -> CombinedFiles:
        labels = {source.location: load_label(source.label) for source in [*self._assumptions.anchors, *others]}
        parts = [self._indexed[file] for file in sorted(labels, key=labels.__getitem__)]
        options = self._assumptions.options._replace(on_error="fail")
        named_labels = {file: {self._assumptions.name: label} for file, label in labels.items()}
        parts = labelled_parts(parts, GivenLabels(named_labels), options)
        try:
            combined = combine(parts, [], options)
        except BuildError as error:
            context = "the files are not as this lazy recipe assumed"
            problems = [replace(problem, cause=f"{context}: {problem.cause}") for problem in error.problems]
            raise BuildError(*problems) from None
        self._indexed.update({part.location: part for part in combined.parts})  # they now have their digests
        return CombinedFiles(combined.dataset)

    def _combine_and_check(self, others: Sequence[Source], variable_paths: Sequence[str]) -> CombinedFiles:
        """Return a combination of at least the anchors and these files, in which those variables are as assumed."""
        if not others:
            return self._sample
        last = self._last_combined
        if last is not None and all(source.location in last.source_numbers for source in others):
            with suppress(SourceError):  # the fault may lie in a file that this read does not touch
                for path in variable_paths:
                    check_encoding(self._sample, last, path, others)
                return last

        try:
            combined = self._combine_with_anchors(others)
            check_structure(self._sample, combined, self._dataset.report.unsupported, others)
            check_coordinates(combined, self._rules, self._assumptions.step, others)
            for path in variable_paths:
                check_encoding(self._sample, combined, path, others)
        except (SourceNotFound, SourceChanged, SourceUnavailable):
            raise  # from reading a file to compare it, so these name their file already
        except (BuildError, SourceError) as error:
            refusal = error
        else:
            self._last_combined = combined
            return combined

        # Each half is tried alone, so that the error that is raised names the one file at fault if there is one.
        if len(others) > 1:
            half = len(others) // 2
            self._combine_and_check(others[:half], variable_paths)
            self._combine_and_check(others[half:], variable_paths)
        raise refusal


def has_deferred(pieces: Pieces) -> bool:
    """Return whether any piece lies in a file that has not been indexed."""
    return bool((pieces.base == DEFERRED).any())


def _check_unchanged(recorded: Source, indexed: Part) -> None:
    """Raise SourceChanged if an anchor is no longer the file that the recipe was made from."""
    now = indexed.origin
    assert isinstance(now, Source)
    if recorded.can_change and (now.stamp.size != recorded.stamp.size or now.checksum != recorded.checksum):
        raise SourceChanged(recorded.location, CHANGED, advice_to_update())


def whole_chunk_table(dataset: Dataset) -> Array:
    """Return every row of a dataset's chunk table, which may not be loaded yet."""
    return dataset.chunks[np.arange(len(dataset.chunks))]


def _renumbered(variable: Variable, first_source: int, first_row: int) -> Variable:
    """Return a resolved variable for a dataset in which its sources and chunk rows start at these positions."""
    assert variable.pieces is not None
    pieces = variable.pieces.get()
    is_chunked = pieces.rows > 0
    base = np.where(is_chunked, pieces.base + first_row, pieces.base)
    pieces = pieces._replace(source=pieces.source + first_source, base=base)
    pieces, layouts = pieces.in_order().with_used(variable.layouts)
    blocks = preferred_blocks(variable.shape, layouts, pieces)
    return replace(variable, pieces=Lazy(pieces), layouts=layouts, blocks=blocks)
