"""The functions that make recipes."""

import os
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from chunkbook import recipefile
from chunkbook.building import Names, Pairs, make_options, run_build
from chunkbook.combine import combine
from chunkbook.combine.problems import counted
from chunkbook.edit.cutting import compact
from chunkbook.errors import BuildError, ChunkbookError, ChunkbookWarning, UsageError
from chunkbook.model import paths
from chunkbook.model.options import Options
from chunkbook.model.part import recipe_part
from chunkbook.recipe import Path, Recipe, output_path, repeat_edit
from chunkbook.recipefile.indexes import load_indexes
from chunkbook.storage import locations, open_handle
from chunkbook.storage.atomic import locked
from chunkbook.storage.listing import parse_inputs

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
    workers: int | None = None,
    quiet: bool = False,
) -> Recipe:
    """Index files, folders, globs, URLs, @lists or recipes as one dataset.

    The options are the flags of `chunkbook build`. A progress bar shows in a terminal or notebook
    unless `quiet`. Raises BuildError, with every problem found, if the inputs are not one dataset.
    """
    options = make_options(dim, coord, variables, drop, rename, group, exclude, overlap, on_error, overview)
    return _warned(build_with(inputs, options, workers, quiet).recipe)


def load(path: Path, *, allow_local: bool = False) -> Recipe:
    """Open a recipe from a path or URL. One from a URL reads local files only with `allow_local`."""
    dataset, origin, stamp = recipefile.load(locations.canonical(locations.from_user(path)), allow_local)
    return Recipe(dataset, origin, stamp.size)


def update(
    path: Path,
    inputs: Inputs = (),
    *,
    exclude: Names = None,
    overlap: str | None = None,
    on_error: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Recipe:
    """Build the recipe at `path` again, in place, reading only new and changed files.

    `inputs` and `exclude` add to the stored ones; `overlap` and `on_error` replace them.
    """
    return _warned(update_with(path, inputs, exclude, overlap, on_error, workers, quiet).recipe)


def concat(recipes: Iterable[Recipe | Path], dim: Names = None, *, overlap: str = "error") -> Recipe:
    """Join recipes along `dim`, or along what is inferred, by the rules of `build`."""
    return _combined(recipes, make_options(dim=dim, overlap=overlap))


def merge(recipes: Iterable[Recipe | Path], *, overlap: str = "error") -> Recipe:
    """Put the variables of several recipes into one, by the rules of `build`."""
    return _combined(recipes, make_options(overlap=overlap))


def build_with(inputs: Inputs, options: Options, workers: int | None, quiet: bool) -> Outcome:
    if not (parsed := parse_inputs(_each(inputs))):
        raise BuildError("no files were given\nGive files, a folder, a glob, URLs or @list.txt.")
    dataset, origin, passed_over = run_build(parsed, options, None, workers, quiet)
    return Outcome(Recipe(dataset, origin), passed_over)


def update_with(
    path: Path,
    inputs: Inputs,
    exclude: Names,
    overlap: str | None,
    on_error: str | None,
    workers: int | None,
    quiet: bool,
) -> Outcome:
    load(path)  # so that no lock is left beside something that is no recipe
    target = output_path(path, overwrite=True)
    with locked(target):
        old, origin, stamp = recipefile.load(target, allow_local=False)
        if origin is None:
            raise UsageError(
                f"{locations.shown(target)}: was made by concat or merge, so it has no inputs to look at again\n"
                "Update its parts and combine them with `chunkbook build a.recipe b.recipe`, which can be updated."
            )
        stored = origin.options
        given = make_options(exclude=exclude, overlap=overlap or stored.overlap, on_error=on_error or stored.on_error)
        excluded = tuple(dict.fromkeys(stored.exclude + given.exclude))
        options = stored._replace(exclude=excluded, overlap=given.overlap, on_error=given.on_error)
        known = {part.location: part for part in load_indexes(origin.indexes.get(), old)} if origin.indexes else {}
        all_inputs = list(dict.fromkeys([*origin.inputs.get(), *parse_inputs(_each(inputs))]))
        dataset, new_origin, passed_over = run_build(all_inputs, options, known, workers, quiet)
        recipe = Recipe(dataset, new_origin)
        for edit in origin.edits:
            recipe = repeat_edit(recipe, edit)
        with open_handle(target) as handle:
            if handle.stamp() != stamp:
                raise ChunkbookError(f"{locations.shown(target)}: was replaced during the update\nRun it again.")
        recipe.save(target, overwrite=True)

    before, after = ({s.location: (s.stamp.size, s.checksum) for s in d.sources} for d in (old, recipe._dataset))
    changed = sum(before[file] != after[file] for file in before.keys() & after.keys())
    changes = f"{len(after.keys() - before):,} new, {changed:,} changed, {len(before.keys() - after):,} gone"
    return Outcome(recipe, passed_over, changes)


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
    parts = [
        recipe_part(f"recipes[{n}]", item._dataset)
        if isinstance(item, Recipe)
        else recipe_part(os.fspath(item), load(item)._dataset)
        for n, item in enumerate(given)
    ]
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
