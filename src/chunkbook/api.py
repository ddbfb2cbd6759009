"""The functions that make recipes."""

import os
import warnings
from collections.abc import Iterable
from concurrent.futures import Executor
from functools import reduce
from typing import Any, NamedTuple

from chunkbook import recipefile
from chunkbook.building.build import run_build
from chunkbook.building.options import Names, Pairs, make_options, make_ranges
from chunkbook.combine import combine
from chunkbook.edit.cutting import compact
from chunkbook.errors import BuildError, ChunkbookError, ChunkbookWarning, SourceError, UsageError
from chunkbook.inputs.parsing import named_urls, parse_inputs
from chunkbook.model import paths
from chunkbook.model.options import Input, Options
from chunkbook.model.part import recipe_part
from chunkbook.parallel.clusters import executor_of
from chunkbook.recipe import Path, Recipe, output_path, repeat_edit
from chunkbook.recipefile.indexes import load_indexes
from chunkbook.storage import access, locations
from chunkbook.storage.access import Access, StorageOptions
from chunkbook.storage.opening import open_handle
from chunkbook.storage.write.atomic import locked
from chunkbook.terminal import counted

Inputs = Path | Iterable[Path]


class Outcome(NamedTuple):
    """A recipe, and what only this run knows of it."""

    recipe: Recipe
    passed_over: list[str]
    changes: str = ""


def build(
    inputs: Inputs,
    *,
    dim: Names = None,
    coord: Pairs = None,
    variables: Names = None,
    drop: Names = None,
    rename: Pairs = None,
    group: str | None = None,
    exclude: Names = None,
    overlap: str = "error",
    on_error: str = "fail",
    overview: int = 0,
    range: Pairs = None,
    lazy: bool = False,
    workers: int | None = None,
    quiet: bool = False,
    storage_options: StorageOptions = None,
    dask: Any = None,
    executor: Executor | None = None,
) -> Recipe:
    """Index files, folders, globs, URLs, @lists or recipes as one dataset.

    The options are the flags of `chunkbook build`. A progress bar shows in a terminal or notebook
    unless `quiet`. Raises BuildError, with every problem found, if the inputs are not one dataset.

    `dask` is a distributed client or a scheduler's address, and `executor` any of concurrent.futures.
    """
    options = make_options(dim, coord, variables, drop, rename, group, exclude, overlap, on_error, overview, range)
    with access.adding(storage_options), executor_of(dask, executor) as executor:
        return _warned(build_with(inputs, options, workers, quiet, executor, lazy).recipe)


def load(path: Path, *, allow_local: bool = False, storage_options: StorageOptions = None) -> Recipe:
    """Open a recipe from a path or URL. One from a URL reads local files only with `allow_local`."""
    location = locations.of_recipe(path)
    with access.adding(storage_options) as given, access.using(given.naming([location])):
        dataset, origin, stamp = recipefile.load(location, allow_local)
        return Recipe(dataset, origin, stamp.size)


def update(
    path: Path,
    inputs: Inputs = (),
    *,
    exclude: Names = None,
    overlap: str | None = None,
    on_error: str | None = None,
    range: Pairs = None,
    workers: int | None = None,
    quiet: bool = False,
    allow_local: bool = False,
    storage_options: StorageOptions = None,
    dask: Any = None,
    executor: Executor | None = None,
) -> Recipe:
    """Build the recipe at `path` again, in place, reading only new and changed files.

    `inputs` and `exclude` add to the stored ones; `overlap`, `on_error` and `range` replace them. A lazy recipe
    is completed.
    """
    with access.adding(storage_options), executor_of(dask, executor) as executor:
        return _warned(
            update_with(path, inputs, exclude, overlap, on_error, workers, quiet, allow_local, executor, range).recipe
        )


def concat(recipes: Iterable[Recipe | Path], dim: Names = None, *, overlap: str = "error") -> Recipe:
    """Join recipes along `dim`, or along what is inferred, by the rules of `build`."""
    return _combined(recipes, make_options(dim=dim, overlap=overlap))


def merge(recipes: Iterable[Recipe | Path], *, overlap: str = "error") -> Recipe:
    """Put the variables of several recipes into one, by the rules of `build`."""
    return _combined(recipes, make_options(overlap=overlap))


def build_with(
    inputs: Inputs,
    options: Options,
    workers: int | None,
    quiet: bool,
    executor: Executor | None = None,
    lazy: bool = False,
) -> Outcome:
    if not (parsed := parse_inputs(_each(inputs))):
        raise BuildError("no files were given\nGive files, a folder, a glob, URLs or @list.txt.")
    with access.using(access.current().naming(named_urls(parsed))):
        dataset, origin, passed_over = run_build(parsed, options, None, workers, quiet, executor, lazy)
        return Outcome(Recipe(dataset, origin), passed_over)


def update_with(
    path: Path,
    inputs: Inputs,
    exclude: Names,
    overlap: str | None,
    on_error: str | None,
    workers: int | None,
    quiet: bool,
    allow_local: bool = False,
    executor: Executor | None = None,
    ranges: Pairs = None,
) -> Outcome:
    load(path)  # so that no lock is left beside something that is no recipe
    target = output_path(path, overwrite=True)
    added = parse_inputs(_each(inputs))
    with access.using(access.current().naming(named_urls(added))), locked(target):
        old, origin, stamp = recipefile.load(target, allow_local)
        if origin is None:
            raise UsageError(
                f"{locations.shown(target)}: was made by concat or merge, so it has no inputs to look at again\n"
                "Update its parts and combine them with `chunkbook build a.recipe b.recipe`, which can be updated."
            )
        if locations.is_url(target) and not allow_local:
            _refuse_local_inputs(target, origin.inputs.get())
        stored = origin.options
        given = make_options(exclude=exclude, overlap=overlap or stored.overlap, on_error=on_error or stored.on_error)
        excluded = tuple(dict.fromkeys(stored.exclude + given.exclude))
        options = stored._replace(exclude=excluded, overlap=given.overlap, on_error=given.on_error)
        by_name = {spec.partition("=")[0]: spec for spec in (*stored.range, *make_ranges(ranges))}
        options = options._replace(range=tuple(by_name.values()))
        known = {part.location: part for part in load_indexes(origin.indexes.get(), old)} if origin.indexes else {}
        # What a sidecar says is not vouched for by its data file's stamp.
        known = {file: part for file, part in known.items() if getattr(part.origin, "kind", "") not in ("", "envi")}
        all_inputs = list(dict.fromkeys([*origin.inputs.get(), *added]))
        dataset, new_origin, passed_over = run_build(all_inputs, options, known, workers, quiet, executor)
        recipe = Recipe(dataset, new_origin)
        for edit in origin.edits:
            recipe = repeat_edit(recipe, edit)
        with open_handle(target) as handle:
            if handle.stamp() != stamp:
                raise ChunkbookError(f"{locations.shown(target)}: was replaced during the update\nRun it again.")
        recipe.save(target, overwrite=True)

        before, after = ({s.location: (s.stamp.size, s.checksum) for s in d.sources} for d in (old, recipe._dataset))
    changed = sum(before[file] != after[file] for file in before.keys() & after.keys() if before[file][0] >= 0)
    changes = f"{len(after.keys() - before):,} new, {changed:,} changed, {len(before.keys() - after):,} gone"
    return Outcome(recipe, passed_over, changes)


def _refuse_local_inputs(recipe: str, inputs: Iterable[Input]) -> None:
    for item in inputs:
        if not locations.is_url(item.location):
            cause = f"a recipe from a URL may not read the local {item.location!r}"
            raise SourceError(recipe, cause, "If you trust it, pass --allow-local.")


def _each(inputs: Inputs) -> list[Path]:
    given = [inputs] if isinstance(inputs, str | os.PathLike | Recipe) else list(inputs)
    for item in given:
        if not isinstance(item, str | os.PathLike):
            hint = "Use chunkbook.concat, or save it first." if isinstance(item, Recipe) else "Give paths or URLs."
            raise UsageError(f"an input cannot be a {type(item).__name__}\n{hint}")
    return given


def _combined(recipes: Iterable[Recipe | Path], options: Options) -> Recipe:
    if isinstance(recipes, str | os.PathLike | Recipe) or not (given := list(recipes)):
        raise UsageError("give a list of recipes, or of their paths")
    opened = [(item if isinstance(item, Recipe) else load(item))._completed(quiet=False) for item in given]
    names = [f"recipes[{n}]" if isinstance(item, Recipe) else os.fspath(item) for n, item in enumerate(given)]
    parts = [recipe_part(name, recipe._dataset) for name, recipe in zip(names, opened, strict=True)]
    with access.using(reduce(Access.plus, [recipe._access.kept_to(recipe.sources) for recipe in opened])):
        return Recipe(compact(combine(parts, [], options).dataset))


def _warned(recipe: Recipe) -> Recipe:
    """In Python there may be nobody to read the summary."""
    report = recipe._dataset.report
    for what, noun, reasons in (
        ("left out", "unsupported item", {paths.shown(path): why for path, why in report.unsupported.items()}),
        ("skipped", "file", {locations.shown(file): why for file, why in report.skipped.items()}),
    ):
        if reasons:
            listed = "".join(f"\n  {name!r}: {why}" for name, why in list(reasons.items())[:10])
            warnings.warn(f"{what} {counted(len(reasons), noun)}:{listed}", ChunkbookWarning, stacklevel=3)
    return recipe
