"""Building a saved recipe again, in place, without losing anything that it holds."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from chunkbook import recipefile
from chunkbook.building.build import Built, build
from chunkbook.building.changes import Changes, find_changes, lost_files, shown_steps
from chunkbook.building.earlier import Earlier, under_mends, what_is_known
from chunkbook.building.edits import repeat_edits
from chunkbook.building.joining import join_datasets
from chunkbook.building.options import RunOptions, updated_options
from chunkbook.building.outvoted import outvoted_variables
from chunkbook.building.saving import recipe_output
from chunkbook.building.since import settled_before
from chunkbook.errors import (
    BuildError,
    ChunkbookError,
    PresumedAbsent,
    Problem,
    SourceError,
    SourceNotFound,
    SourceUnavailable,
    UsageError,
)
from chunkbook.inputs.logins import named_urls
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Input, Options, Origin
from chunkbook.parallel.garbage import seldom_collecting
from chunkbook.spelling import option
from chunkbook.storage import access, locations
from chunkbook.storage.opening import open_handle
from chunkbook.storage.write.atomic import locked
from chunkbook.terminal import counted


class Updated(NamedTuple):
    """The result of an update."""

    built: Built
    location: str
    size: int
    """The bytes of the recipe file."""
    changes: Changes
    outvoted: Sequence[str]
    """The paths of the variables that are assumed to be the same, and of which most files now have other values."""
    differs: bool
    """Whether the result is not what the recipe's file held. Only then is the file written."""
    former_preprocess: str
    """The name of the function that the files went through before, or ''."""


class Limits(NamedTuple):
    """What holds for one update, and is not stored."""

    since: datetime | None = None
    max_gone: int | None = None
    dry_run: bool = False


def update(
    path: str | os.PathLike[str],
    added: Sequence[Input],
    given: Mapping[str, Any],
    run: RunOptions,
    limits: Limits,
    *,
    allow_local: bool,
) -> Updated:
    """Replace the recipe at `path` with what its inputs, and the `added` ones, now give.

    `given` holds the options that change the stored ones. If anything fails, the recipe is left as it was.
    """
    if limits.max_gone is not None and limits.max_gone < 0:
        raise UsageError(f"{option('max_gone')} cannot be {limits.max_gone}\nGive a number of files, from 0 on.")
    target = locations.of_recipe(path)
    recipefile.load(target, allow_local)  # so that no lock is left beside what is no recipe
    if not limits.dry_run:
        target = recipe_output(path, overwrite=True)
    turn = nullcontext() if limits.dry_run else locked(target)
    with access.using(access.current().naming(named_urls(added))), turn, seldom_collecting():
        old, origin, stamp = recipefile.load(target, allow_local)
        if origin is None:
            raise UsageError(
                f"{locations.shown(target)}: was joined from recipes that were not saved, so it cannot be updated\n"
                "Save those first, and pass them or their paths to concat or merge."
            )
        old = replace(old, sources=list(old.sources))  # stored ones are made anew on each pass
        built = _Rebuilder(run, allow_local, limits.since).rebuild(target, old, origin, added, given)
        changes = find_changes(old, built)
        _refuse_shrinking(changes, limits.max_gone)
        outvoted = outvoted_variables(old, built.dataset, origin.options.assume_same)
        has_other_files = bool(changes["new"] or changes["changed"] or changes["gone"])
        differs = has_other_files or not recipefile.holds(target, built.dataset, built.origin)
        size = stamp.size
        if differs and not limits.dry_run:
            with open_handle(target) as handle:
                if handle.stamp() != stamp:
                    raise ChunkbookError(f"{locations.shown(target)}: was replaced during the update\nRun it again.")
            size = recipefile.save(built.dataset, built.origin, target, overwrite=True)
    return Updated(built, target, size, changes, outvoted, differs, origin.options.preprocess)


def _refuse_shrinking(changes: Changes, max_gone: int | None) -> None:
    lost = lost_files(changes)
    if max_gone is None or len(lost) <= max_gone:
        return
    cause = f"the recipe would lose {counted(len(lost), 'file')}, which is more than {option('max_gone', max_gone)}"
    remedy = f"The recipe is as it was. If they are meant to go, update it with {option('max_gone', len(lost))}."
    raise BuildError(Problem(cause, {file: shown_steps(changes, file) or "gone" for file in lost}, remedy))


@dataclass(frozen=True)
class _Rebuilder:
    """Makes a recipe's dataset again, in memory."""

    run: RunOptions
    allow_local: bool
    since: datetime | None
    enclosing: tuple[str, ...] = ()
    """The joined recipes that led to the one at hand."""

    def rebuild(
        self, location: str, old: Dataset, origin: Origin, added: Sequence[Input], given: Mapping[str, Any]
    ) -> Built:
        """Return what the recipe at `location` would be now, with the `added` inputs and the `given` options."""
        if locations.is_url(location) and not self.allow_local:
            _refuse_local_inputs(location, origin)
        options = updated_options(origin.options, given)
        if origin.edits_of_inputs is None:
            built = self._build_from_files(location, old, origin, options, added)
        elif added or options._replace(overlap=origin.options.overlap) != origin.options:
            raise UsageError(
                f"{locations.shown(location)}: was made by concat or merge, so it has no files of its own\n"
                "Give the new inputs and options to an update of one of its parts."
            )
        else:
            built = self._join_parts(location, origin._replace(options=options))
        built = repeat_edits(built, origin.edits)
        _refuse_losses_during_an_outage(built, old)
        return built

    def _build_from_files(
        self, location: str, old: Dataset, origin: Origin, options: Options, added: Sequence[Input]
    ) -> Built:
        run = self.run
        if options.preprocess and not run.preprocess:
            raise UsageError(
                f"{locations.shown(location)}: was built with preprocess={options.preprocess}, "
                "and a recipe never stores code\n"
                f"Update it in Python: chunkbook.update({locations.shown(location)!r}, preprocess=...)."
            )
        if run.preprocess and not options.preprocess:
            if not self.enclosing:
                raise UsageError(f"{locations.shown(location)}: was built without preprocess\nBuild it again with it.")
            run = replace(run, preprocess=None)  # it is meant for another part
        if run.preprocess:
            options = options._replace(preprocess=run.preprocess.name)
        settled = settled_before(self.since, old, location) if self.since and not old.assumptions else None
        earlier = under_mends(what_is_known(old, origin, settled), origin.options, options)
        stored = origin.inputs.get()
        if any(item.is_table for item in added):
            stored = [item for item in stored if not item.is_table]
        built = build(list(dict.fromkeys([*stored, *added])), options, run, earlier=earlier)
        _refuse_unreadable_known_files(built, earlier)
        return built

    def _join_parts(self, location: str, origin: Origin) -> Built:
        """Bring each part up to date in memory, and join them again. The parts' own files stay as they are."""
        if location in self.enclosing:
            raise SourceError(location, "is one of its own parts", "Join the recipes again.")
        inner = replace(self, enclosing=(*self.enclosing, location))
        names = [item.location for item in origin.inputs.get()]
        parts = []
        for name, edits in zip(names, origin.edits_of_inputs or (), strict=False):
            dataset, part_origin, _ = recipefile.load(name, self.allow_local)
            if part_origin is None:
                part = Built(dataset, origin, access=access.current())
            else:
                part = inner.rebuild(name, dataset, part_origin, added=(), given={})
            parts.append(repeat_edits(part, edits))
        if len(parts) < len(names):
            raise SourceError(location, "is damaged: it lacks the edits of a part", "Join the recipes again.")
        return Built(
            join_datasets(names, [part.dataset for part in parts], origin.options),
            origin._replace(edits=()),
            access=access.current(),
            unreadable=[error for part in parts for error in part.unreadable],
            unlisted=[file for part in parts for file in part.unlisted],
            with_other_sidecars={file for part in parts for file in part.with_other_sidecars},
        )


def _refuse_local_inputs(recipe: str, origin: Origin) -> None:
    for item in origin.inputs.get():
        if not locations.is_url(item.location):
            cause = f"a recipe from a URL may not read the local {item.location!r}"
            raise SourceError(recipe, cause, f"If you trust it, pass {option('allow_local', True)}.")


def _refuse_unreadable_known_files(built: Built, earlier: Earlier) -> None:
    """Skipping is for new files. One that the recipe holds leaves it only if its disk or server says it is absent."""
    errors = [error for error in built.unreadable if error.location in earlier.indexed]
    errors = [error for error in errors if not _is_surely_absent(error)]
    if errors:
        raise _left_as_it_was(f"cannot read {counted(len(errors), 'file')} that the recipe holds", errors)


def _is_surely_absent(error: SourceError) -> bool:
    return isinstance(error, SourceNotFound) and not isinstance(error, PresumedAbsent)


def _refuse_losses_during_an_outage(built: Built, old: Dataset) -> None:
    """Refuse to lose any source while an input is out of reach, since the source may have come through that."""
    out_of_reach = [error for error in built.unreadable if isinstance(error, SourceUnavailable)]
    out_of_reach = [error for error in out_of_reach if error.location not in old.report.skipped]
    if not out_of_reach:
        return
    absent = {error.location for error in built.unreadable if isinstance(error, SourceNotFound)}
    lost = {source.location for source in old.sources} - {source.location for source in built.dataset.sources} - absent
    if lost:
        cause = f"the recipe would lose {counted(len(lost), 'source')} while some inputs are out of reach"
        raise _left_as_it_was(cause, out_of_reach)


def _left_as_it_was(cause: str, errors: Sequence[SourceError]) -> BuildError:
    remedy = (
        "The recipe is as it was. Update it again once these files can be read, "
        f"or take them out of it with {option('exclude')}."
    )
    return BuildError(Problem(cause, {error.location: error.cause for error in errors}, remedy))
