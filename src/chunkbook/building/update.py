"""Building a saved recipe again, in place, without losing anything that it holds."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from chunkbook import formats, recipefile
from chunkbook.building.build import Built, Earlier, build
from chunkbook.building.edits import repeat_edit, with_edit
from chunkbook.building.options import RunOptions, updated_options
from chunkbook.building.saving import recipe_output
from chunkbook.errors import (
    BuildError,
    ChunkbookError,
    Problem,
    SourceError,
    SourceNotFound,
    SourceUnavailable,
    UsageError,
)
from chunkbook.inputs.parsing import named_urls
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Input, Origin
from chunkbook.model.source import UNSEEN, Source
from chunkbook.recipefile.indexes import load_indexes
from chunkbook.spelling import command, option
from chunkbook.storage import access, locations
from chunkbook.storage.opening import open_handle
from chunkbook.storage.write.atomic import locked
from chunkbook.terminal import counted


class Changes(NamedTuple):
    """How the sources of a recipe differ after an update, by location."""

    new: list[str]
    changed: list[str]
    gone: list[str]


class Updated(NamedTuple):
    """The result of an update."""

    built: Built
    size: int
    """The bytes of the recipe file."""
    changes: Changes


def update(
    path: str | os.PathLike[str],
    added: Sequence[Input],
    given: Mapping[str, Any],
    run: RunOptions,
    *,
    allow_local: bool,
) -> Updated:
    """Replace the recipe at `path` with what its inputs, and the `added` ones, now give.

    `given` holds the options that change the stored ones. If anything fails, the recipe is left as it was.
    """
    recipefile.load(locations.of_recipe(path), allow_local)  # so that no lock is left beside what is no recipe
    target = recipe_output(path, overwrite=True)
    with access.using(access.current().naming(named_urls(added))), locked(target):
        old, origin, stamp = recipefile.load(target, allow_local)
        origin = _check_updatable(target, origin, allow_local)
        inputs = list(dict.fromkeys([*origin.inputs.get(), *added]))
        earlier = _what_is_known(old, origin)
        built = build(inputs, updated_options(origin.options, given), run, earlier=earlier)
        _refuse_unreadable_known_files(built, earlier)
        built = _repeat_edits(built, origin)
        changes = _compare_sources(old, built.dataset)
        _refuse_losses_during_an_outage(built, old, changes)
        with open_handle(target) as handle:
            if handle.stamp() != stamp:
                raise ChunkbookError(f"{locations.shown(target)}: was replaced during the update\nRun it again.")
        size = recipefile.save(built.dataset, built.origin, target, overwrite=True)
    return Updated(built, size, changes)


def _check_updatable(target: str, origin: Origin | None, allow_local: bool) -> Origin:
    if origin is None:
        raise UsageError(
            f"{locations.shown(target)}: was made by concat or merge, so it has no inputs to look at again\n"
            f"Update its parts, and give them as inputs to {command('build')}, whose result can be updated."
        )
    if locations.is_url(target) and not allow_local:
        for item in origin.inputs.get():
            if not locations.is_url(item.location):
                cause = f"a recipe from a URL may not read the local {item.location!r}"
                raise SourceError(target, cause, f"If you trust it, pass {option('allow_local', True)}.")
    return origin


def _what_is_known(old: Dataset, origin: Origin) -> Earlier:
    if old.assumptions:
        files = frozenset(source.location for source in old.sources)
        return Earlier(files, indexed=frozenset(source.location for source in old.assumptions.anchors))
    files = frozenset(source.location for source in old.sources if source.kind)
    parts = load_indexes(origin.indexes.get(), old) if origin.indexes else []
    indexes = {part.location: part for part in parts if _stamp_vouches_for_index(part.origin)}
    return Earlier(files, indexed=files, indexes=indexes)


def _stamp_vouches_for_index(source: Source | Dataset) -> bool:
    """Return whether an unchanged file has an unchanged index. That is not so if a second file describes it."""
    return isinstance(source, Source) and bool(source.kind) and not formats.has_sidecar(source.kind)


def _repeat_edits(built: Built, old_origin: Origin) -> Built:
    for edit in old_origin.edits:
        edited = repeat_edit(built.dataset, edit)
        built = built._replace(dataset=edited, origin=with_edit(built.origin, edit, built.dataset, edited))
    return built


def _compare_sources(old: Dataset, new: Dataset) -> Changes:
    before = {source.location: source for source in old.sources}
    after = {source.location: source for source in new.sources}
    return Changes(
        new=[location for location in after if location not in before],
        changed=[location for location in after if location in before and _differ(before[location], after[location])],
        gone=[location for location in before if location not in after],
    )


def _differ(before: Source, after: Source) -> bool:
    if before.stamp == UNSEEN:
        return False
    return before.stamp.size != after.stamp.size or before.checksum != after.checksum


def _refuse_unreadable_known_files(built: Built, earlier: Earlier) -> None:
    """Skipping is for new files. One that the recipe holds leaves it only if its disk or server says it is absent."""
    errors = [error for error in built.unreadable if error.location in earlier.indexed]
    errors = [error for error in errors if not isinstance(error, SourceNotFound)]
    if errors:
        raise _left_as_it_was(f"cannot read {counted(len(errors), 'file')} that the recipe holds", errors)


def _refuse_losses_during_an_outage(built: Built, old: Dataset, changes: Changes) -> None:
    """Refuse to lose any source while an input is out of reach, since the source may have come through that."""
    out_of_reach = [error for error in built.unreadable if isinstance(error, SourceUnavailable)]
    out_of_reach = [error for error in out_of_reach if error.location not in old.report.skipped]
    absent = {error.location for error in built.unreadable if isinstance(error, SourceNotFound)}
    lost = [location for location in changes.gone if location not in absent]
    if out_of_reach and lost:
        cause = f"the recipe would lose {counted(len(lost), 'source')} while some inputs are out of reach"
        raise _left_as_it_was(cause, out_of_reach)


def _left_as_it_was(cause: str, errors: Sequence[SourceError]) -> BuildError:
    remedy = (
        "The recipe is as it was. Update it again once these files can be read, "
        f"or take them out of it with {option('exclude')}."
    )
    return BuildError(Problem(cause, {error.location: error.cause for error in errors}, remedy))
