"""Reading a lazy recipe. The files that a selection touches are combined with the anchors, as a build would."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from chunkbook.building.lazy.checking import UPDATE, Indexed, check_form, check_structure, check_times, indexed_of
from chunkbook.building.lazy.pattern import Rule, learn
from chunkbook.building.lazy.windows import resolved
from chunkbook.cf.packing import missing_value
from chunkbook.combine import combine
from chunkbook.edit.cutting import compact
from chunkbook.errors import BuildError, SourceError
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
from chunkbook.read.reader import CHANGED, Reader
from chunkbook.read.selection import Picks, outer_picks, point_picks, touched
from chunkbook.scan.choose import Chooser
from chunkbook.scan.indexing import Indexer
from chunkbook.scan.labelling import label_parts
from chunkbook.storage import access, locations
from chunkbook.storage.trees import is_absence

_MAY_SKIP = "If the series has gaps, build it with --on-error skip, or run `chunkbook update --on-error skip`."


class LazyReader:
    """Like Reader. It keeps the indexes that it makes, but not across pickling."""

    def __init__(self, dataset: Dataset, given: access.Access | None = None) -> None:
        assert dataset.assumptions is not None
        self._dataset, self._assumed, self._access = dataset, dataset.assumptions, given or access.current()
        self._indexer = Indexer(Chooser(self._assumed.options), {})
        self._parts: dict[str, Part] = {}
        self._latest: Indexed | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyReader, (self._dataset, self._access)

    def outer(self, variable: Variable, key: Sequence[range | Array]) -> Array:
        reader, real = self._touched(variable, outer_picks(key))
        return reader.outer(real, key)

    def points(self, variable: Variable, key: Sequence[Array]) -> Array:
        reader, real = self._touched(variable, point_picks(key)[0])
        return reader.points(real, key)

    def completed(self, quiet: bool) -> Dataset:
        """The same dataset, with no piece deferred."""
        own = self._dataset
        all_pieces = {path: variable.pieces.get() for path, variable in own.variables.items() if variable.pieces}
        deferred = {path: pieces for path, pieces in all_pieces.items() if (pieces.base == DEFERRED).any()}
        sources, variables = [source._replace(label="") for source in own.sources], dict(own.variables)
        tables = [own.chunks[np.arange(len(own.chunks))]]
        if deferred:
            with progress_bar("Indexing", len(sources), quiet) as advance:
                indexed, real = self._resolved([(variables[path], some) for path, some in deferred.items()], advance)
            for path, variable in zip(deferred, real, strict=True):
                assert variable.pieces is not None
                pieces = variable.pieces.get()
                base = pieces.base + len(own.chunks) * (pieces.rows > 0)
                pieces = pieces._replace(source=pieces.source + len(sources), base=base)
                pieces, layouts = pieces.with_used(variable.layouts)
                pieces = pieces.take(np.lexsort(pieces.start.T[::-1]))
                blocks = preferred_blocks(variable.shape, layouts, pieces)
                variables[path] = replace(variable, pieces=Lazy(pieces), layouts=layouts, blocks=blocks)
            sources += indexed.dataset.sources
            tables.append(indexed.dataset.chunks[np.arange(len(indexed.dataset.chunks))])
        return compact(replace(own, variables=variables, sources=sources, chunks=np.vstack(tables), assumptions=None))

    def _touched(self, variable: Variable, selection: Sequence[Picks]) -> tuple[Reader, Variable]:
        assert variable.pieces is not None
        with access.using(self._access):
            pieces = touched(variable.pieces.get(), selection)
            if not (pieces.base == DEFERRED).any():
                return Reader(self._dataset.sources, self._dataset.chunks), variable
            indexed, (real,) = self._resolved([(variable, pieces)], lambda files: None)
            return indexed.reader, real

    def _resolved(
        self, wanted: Sequence[tuple[Variable, Pieces]], advance: Callable[[int], None]
    ) -> tuple[Indexed, list[Variable]]:
        numbers = np.unique(np.concatenate([pieces.source for _, pieces in wanted])).tolist()
        sources = {number: self._dataset.sources[number] for number in numbers}
        may_lack = self._assumed.options.on_error == "skip"
        may_lack &= all(missing_value(variable.encoding, variable.attrs) is not None for variable, _ in wanted)
        present = self._index([*self._assumed.anchors, *sources.values()], may_lack, advance)
        anchors = {source.location for source in self._assumed.anchors}
        with self._lock:
            others = [source for source in present if source.location not in anchors]
            indexed = self._checked(others, [variable.layouts[0].array for variable, _ in wanted])
        real = []
        for variable, pieces in wanted:
            owners = np.array([indexed.numbers.get(sources[n].location, -1) for n in pieces.source.tolist()])
            real.append(resolved(variable, pieces._replace(source=owners), self._sample, indexed))
        return indexed, real

    def _index(self, sources: Sequence[Source], may_lack: bool, advance: Callable[[int], None]) -> list[Source]:
        """Return those that are there."""
        wanted = {source.location: source for source in reversed(sources)}
        new = [source for location, source in reversed(wanted.items()) if location not in self._parts]
        threads = REMOTE_THREADS if len(new) > 1 and locations.is_url(new[0].location) else 1
        for source, part in zip(new, in_threads(self._indexer.index, [s.location for s in new], threads), strict=True):
            name = locations.shown(source.location)
            advance(1)
            if isinstance(part, SourceError):
                if may_lack and is_absence(part) and not source.can_change:
                    continue
                raise SourceError(name, part.cause, _MAY_SKIP if is_absence(part) else part.remedy)
            assert part is not None and isinstance(part.origin, Source)
            is_same = (part.origin.stamp.size, part.origin.checksum) == (source.stamp.size, source.checksum)
            if source.can_change and not is_same:
                raise SourceError(name, CHANGED, UPDATE)
            self._parts[source.location] = part
        return [source for location, source in wanted.items() if location in self._parts]

    def _combined(self, others: Sequence[Source]) -> Indexed:
        ordered = sorted([*self._assumed.anchors, *others], key=lambda source: load_label(source.label))
        options = self._assumed.options._replace(on_error="fail")
        parts = [self._parts[source.location] for source in ordered]
        label_parts(parts, {s.location: {self._assumed.name: load_label(s.label)} for s in ordered}, options)
        try:
            return indexed_of(combine(parts, [], options).dataset)
        except BuildError as error:
            raise BuildError(f"the files are not as this lazy recipe assumed\n{error}") from None

    @cached_property
    def _sample(self) -> Indexed:
        return self._combined([])

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        labels = {source.location: load_label(source.label) for source in self._assumed.anchors}
        rules = learn(self._sample.dataset, labels, self._assumed.step)
        return {path: rule for path, rule in rules.items() if path not in self._dataset.report.unsupported}

    def _checked(self, others: Sequence[Source], arrays: Sequence[str]) -> Indexed:
        """The anchors and these, and perhaps more. A refusal is narrowed down to one file by halving."""
        if not others:
            return self._sample
        if (latest := self._latest) and all(source.location in latest.numbers for source in others):
            with suppress(SourceError):  # the fault may lie in a file that this read does not touch
                for path in arrays:
                    check_form(self._sample, latest, path, others)
                return latest
        try:
            indexed = self._combined(others)
            check_structure(self._sample, indexed, self._dataset.report.unsupported, others)
            check_times(indexed, self._rules, self._assumed.step, others)
            for path in arrays:
                check_form(self._sample, indexed, path, others)
        except (BuildError, SourceError) as error:
            refusal = error
        else:
            self._latest = indexed
            return indexed
        if half := len(others) // 2:
            self._checked(others[:half], arrays)
            self._checked(others[half:], arrays)
        raise refusal
