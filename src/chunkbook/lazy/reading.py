"""Reading a lazy recipe. The files that a selection touches are combined with the anchors, as a build would."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chunkbook.codecs.packing import missing_value
from chunkbook.combine import combine
from chunkbook.errors import BuildError, SourceError
from chunkbook.lazy.pattern import Places, Rule, clock_of, learn, measured, places, tolerance
from chunkbook.model import paths, times
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Lazy, Variable
from chunkbook.model.index import DEFERRED
from chunkbook.model.layout import Packing
from chunkbook.model.part import Part
from chunkbook.model.pieces import Pieces, concat_pieces, no_pieces
from chunkbook.model.ranges import load_label
from chunkbook.model.source import Source
from chunkbook.read import CHANGED, Reader
from chunkbook.read.selection import Picks, outer_picks, point_picks, touched
from chunkbook.scan.choose import Chooser
from chunkbook.scan.indexing import Indexer
from chunkbook.storage import access, locations
from chunkbook.storage.threads import REMOTE_THREADS, in_threads

_UPDATE = "Run `chunkbook update` on the recipe, to index every file as it is."


class _Indexed(NamedTuple):
    files: frozenset[str]
    dataset: Dataset
    places: Places
    reader: Reader


class LazyReader:
    """Like Reader. It keeps the indexes that it makes, but not across pickling."""

    def __init__(self, dataset: Dataset, given: access.Access | None = None) -> None:
        assert dataset.assumptions is not None
        self._dataset, self._assumed, self._access = dataset, dataset.assumptions, given or access.current()
        self._indexer = Indexer(Chooser(self._assumed.options), {})
        self._parts: dict[str, Part] = {}
        self._latest: _Indexed | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyReader, (self._dataset, self._access)

    def outer(self, variable: Variable, key: Sequence[range | Array]) -> Array:
        reader, resolved = self._resolved(variable, outer_picks(key))
        return reader.outer(resolved, key)

    def points(self, variable: Variable, key: Sequence[Array]) -> Array:
        reader, resolved = self._resolved(variable, point_picks(key)[0])
        return reader.points(resolved, key)

    def _resolved(self, variable: Variable, selection: Sequence[Picks]) -> tuple[Reader, Variable]:
        assert variable.pieces is not None
        with access.using(self._access):
            pieces = touched(variable.pieces.get(), selection)
            if not (pieces.base == DEFERRED).any():
                return Reader(self._dataset.sources, self._dataset.chunks), variable
            sources = {number: self._dataset.sources[number] for number in np.unique(pieces.source).tolist()}
            may_lack = self._assumed.options.on_error == "skip"
            may_lack &= missing_value(variable.form, variable.attrs) is not None
            present = self._index([*self._assumed.anchors, *sources.values()], may_lack)
            indexed = self._combined(present)
        (layout,), numbers = variable.layouts, {s.location: n for n, s in enumerate(indexed.dataset.sources)}
        real = indexed.dataset.variables[layout.array]
        try:
            self._check_form(indexed, layout.array)
        except SourceError:
            self._latest = None  # the odd file would spoil reads that do not touch it
            raise
        owners = np.array([numbers.get(sources[number].location, -1) for number in pieces.source.tolist()])
        found = _through(pieces._replace(source=owners).take(owners >= 0), _in_own_files(indexed, real), layout.axes)
        layouts = tuple(one.with_axes(layout.axes) for one in real.layouts)
        return indexed.reader, replace(
            variable, form=real.form, pieces=Lazy(found), layouts=layouts, has_gaps=bool((owners < 0).any())
        )

    def _index(self, sources: Sequence[Source], may_lack: bool) -> list[Source]:
        """Return those that are there."""
        wanted = {source.location: source for source in reversed(sources)}
        new = [source for location, source in wanted.items() if location not in self._parts]
        threads = REMOTE_THREADS if len(new) > 1 and locations.is_url(new[0].location) else 1
        for source, part in zip(new, in_threads(self._indexer.index, [s.location for s in new], threads), strict=True):
            name = locations.shown(source.location)
            if isinstance(part, SourceError):
                if may_lack and part.cause.startswith("no such file") and not source.can_change:
                    continue
                raise SourceError(name, part.cause, f"{part.remedy}\n{_UPDATE}")
            assert part is not None and isinstance(part.origin, Source)
            if source.can_change and (part.origin.stamp.size, part.origin.checksum) != (
                source.stamp.size,
                source.checksum,
            ):
                raise SourceError(name, CHANGED, _UPDATE)
            part.labels = {self._assumed.name: load_label(source.label)}
            self._parts[source.location] = part
        return [source for location, source in wanted.items() if location in self._parts]

    def _combine(self, sources: Sequence[Source]) -> Dataset:
        ordered = sorted(sources, key=lambda source: load_label(source.label))
        options = self._assumed.options._replace(on_error="fail")
        try:
            return combine([self._parts[source.location] for source in ordered], [], options).dataset
        except BuildError as error:
            raise BuildError(f"the files are not as this lazy recipe assumed\n{error}") from None

    @cached_property
    def _sample(self) -> tuple[Dataset, dict[str, Rule]]:
        anchors = self._assumed.anchors
        sample = self._combine(anchors)
        return sample, learn(sample, {s.location: load_label(s.label) for s in anchors}, self._assumed.step)

    def _combined(self, sources: Sequence[Source]) -> _Indexed:
        files = frozenset(source.location for source in sources)
        with self._lock:
            if not (self._latest and files <= self._latest.files):
                dataset = self._combine(sources)
                indexed = _Indexed(files, dataset, places(dataset), Reader(dataset.sources, dataset.chunks))
                self._check(indexed, [source for source in sources if not source.can_change])
                self._latest = indexed
            return self._latest

    def _check(self, indexed: _Indexed, sources: Sequence[Source]) -> None:
        """Combining has compared their grids. What is left is their structure and their times."""
        sample, rules = self._sample
        left_out = set(self._dataset.report.unsupported)
        for path, variable in sample.variables.items():
            if path not in left_out and getattr(indexed.dataset.variables.get(path), "dims", None) != variable.dims:
                raise _unlike(sources, f"has a {paths.shown(path)!r} unlike that of the first and last file")
        if indexed.places.keys() != {join.dim for join in sample.report.joins}:
            raise _unlike(sources, "does not continue the series of the first and last file")
        for path in rules.keys() - left_out:
            values, cells = measured(indexed.dataset, path), indexed.places[sample.variables[path].dims[0]]
            within, clock = tolerance(indexed.dataset, path), clock_of(sample, path)
            for source in sources:
                found = values[list(cells[source.location])]
                expected = rules[path].values(load_label(source.label), self._assumed.step)
                if not found.size:
                    raise _unlike([source], "supplies no data: it lacks the variables, or repeats another file")
                if found.shape != expected.shape or not (abs(found - expected) <= within).all():
                    said, assumed = (_shown(some, clock[1] if clock else None) for some in (found, expected))
                    raise _unlike([source], f"its {paths.shown(path)} is {said}, and the recipe assumed {assumed}")

    def _check_form(self, indexed: _Indexed, path: str) -> None:
        assumed, real = self._sample[0].variables[path], indexed.dataset.variables[path]
        assert real.pieces is not None
        pieces, sources = real.pieces.get(), list(indexed.dataset.sources)
        if real.has_gaps:
            holders = set(pieces.source.tolist())
            lacking = [source for n, source in enumerate(sources) if n not in holders]
            raise _unlike(lacking or sources, f"lacks {paths.shown(path)!r}")
        if (real.form, Packing(real.attrs)) != (assumed.form, Packing(assumed.attrs)):
            known = {(layout.dtype.name, layout.packing) for layout in assumed.layouts}
            odd = [n for n, layout in enumerate(real.layouts) if (layout.dtype.name, layout.packing) not in known]
            culprits = [sources[n] for n in np.unique(pieces.source[np.isin(pieces.layout, odd)])]
            raise _unlike(culprits or sources, f"has another type or packing of {paths.shown(path)!r} than was assumed")


def _unlike(sources: Sequence[Source], cause: str) -> SourceError:
    """Where several files were read together, the fault may be any one's."""
    others = f" (it, or one of the {len(sources) - 1:,} files read with it)" if len(sources) > 1 else ""
    return SourceError(locations.shown(sources[0].location), cause + others, _UPDATE)


def _shown(values: Array, calendar: str | None) -> str:
    ends = dict.fromkeys(values.ravel()[[0, -1]].tolist())
    shown = [times.format_time(end, "seconds since 1970-01-01", calendar) if calendar else str(end) for end in ends]
    return " to ".join(shown) + (f" in {len(values)} steps" if len(values) > 1 else "")


def _in_own_files(indexed: _Indexed, variable: Variable) -> Pieces:
    """The variable's pieces in the order of their sources, with each file starting at 0."""
    assert variable.pieces is not None
    pieces = variable.pieces.get()
    pieces = pieces.take(np.argsort(pieces.source, kind="stable"))
    for dim in indexed.places.keys() & variable.dims:
        firsts = np.array([cells.start for cells in indexed.places[dim].values()])
        pieces.start[:, variable.dims.index(dim)] -= firsts[pieces.source]
    return pieces


def _through(deferred: Pieces, real: Pieces, axes: Sequence[int | None]) -> Pieces:
    """The real pieces of each deferred piece's file, seen through its window."""
    real, found = real.with_axes(axes), [no_pieces(deferred.rank)]
    windows, which = np.unique(np.hstack([deferred.origin, deferred.count, deferred.step]), axis=0, return_inverse=True)
    for number, window in enumerate(windows):
        alike = deferred.take(which.ravel() == number)
        low, high = (np.searchsorted(real.source, alike.source, side) for side in ("left", "right"))
        owner = np.repeat(np.arange(alike.size), high - low)
        rows = np.arange(len(owner)) + (high - np.cumsum(high - low))[owner]
        some = real.take(rows)._replace(source=owner)
        for axis, (origin, count, step) in enumerate(window.reshape(3, -1).T.tolist()):
            some = some.window(axis, range(origin, origin + count * step, step))
        found.append(some._replace(source=alike.source[some.source], start=some.start + alike.start[some.source]))
    return concat_pieces(found)
