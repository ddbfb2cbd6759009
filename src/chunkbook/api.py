"""The public functions, which make and load recipes."""

import os
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import reduce
from typing import Any, TypeAlias

from chunkbook import recipefile
from chunkbook.building import build as building
from chunkbook.building import update as updating
from chunkbook.building.options import Names, Pairs, RunOptions, parse_options
from chunkbook.building.warnings import build_warnings, update_warnings
from chunkbook.combine import combine
from chunkbook.edit.cutting import compact
from chunkbook.errors import ChunkbookWarning, UsageError
from chunkbook.inputs.parsing import parse_inputs
from chunkbook.model.options import Input
from chunkbook.model.part import recipe_part
from chunkbook.parallel.clusters import executor_of
from chunkbook.recipe import Path, Recipe
from chunkbook.storage import access, locations
from chunkbook.storage.access import Access, StorageOptions

Inputs: TypeAlias = Path | Iterable[Path]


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
    """Index files as one dataset. Their order, and the dimensions to join them along, are worked out.

    Only the files' headers and coordinates are read. Whatever is left out is reported as a `ChunkbookWarning`.

    Args:
        inputs: One input or a list. Each is a file, a folder, a glob, a URL, a template such as
            "sst.{time:%Y%m%d}.nc", "@list.txt" with one input on each line, or the path of a recipe or a store.
        dim: The dimensions to join along, new or existing. No other is then inferred. Without a usable coordinate,
            files join in the order given.
        coord: Coordinates that the files do not hold as such, by name. Each comes from the file's name, by strftime
            codes ("sst_%Y%m%d") or a regular expression with one group; from an attribute ("attr:NAME"); or from a
            variable ("var:NAME").
        variables: Keep only these, with their coordinates, bounds and grid mappings.
        drop: Leave these variables out. A dropped coordinate is not checked.
        rename: New names for variables and dimensions, by their old ones. Each file is renamed before combining.
        group: Take this group of each file as the root, with the coordinates that it inherits.
        exclude: Globs of files to leave out. Each matches a file's name, the end of its path, or a folder inside
            an input.
        overlap: What to do where a step is in several files. "error" compares them and refuses if they differ.
            "first" and "last" take that input's values, without comparing.
        on_error: "fail" refuses the build if a file is unreadable or disagrees with most others. "skip" leaves such
            files out, and records them in the recipe.
        overview: Read each TIFF's Nth overview, counting from the largest. 0 is the full image.
        range: What fills in templates, by the name of the field, as in `{"time": "2020-01-01/today/1D"}` or
            `{"member": "1/50/1"}`. The end is included.
        lazy: Read only the first and last file now, and each of the others when its data is first needed.
        workers: How many files to read at once. By default that is 64 over a network. On disk it is one, and from
            10,000 files on a process for each core.
        quiet: Show no progress bar. One is shown only in a terminal or a notebook.
        storage_options: Logins and settings for remote files, such as `{"bearer_token": ...}` or
            `{"profile": "work"}`. They are never saved.
        dask: A `distributed.Client`, or a scheduler's address, to index the files on.
        executor: A `concurrent.futures.Executor` to index the files on.

    Returns:
        The recipe, in memory. `Recipe.save` writes it.

    Raises:
        BuildError: If the inputs are not one dataset. Its `problems` name the files, the cause and the remedy.
        UsageError: If an argument is wrong, or names a variable or group that no file has.
        SourceError: If a list, a folder or an archive among the inputs cannot be read.

    Examples:
        >>> recipe = chunkbook.build("sst/*.nc", variables="sst")
        >>> dict(recipe.to_xarray().sizes)
        {'time': 31, 'lat': 90, 'lon': 180}
    """
    options = parse_options(locals())  # it picks those of the keywords that `Options` declares
    with access.adding(storage_options), executor_of(dask, executor) as executor:
        run = RunOptions(workers=workers, quiet=quiet, executor=executor)
        built = building.build(_parse_inputs(inputs), options, run, lazy=lazy)
    _warn(build_warnings(built))
    return recipe_of(built)


def load(path: Path, *, allow_local: bool = False, storage_options: StorageOptions = None) -> Recipe:
    """Open a saved recipe. No source is touched.

    Args:
        path: The recipe's path or URL.
        allow_local: Let a recipe from a URL read files on this machine. Give this only for one that you trust.
        storage_options: Logins and settings for the recipe's own URL and for remote sources.

    Returns:
        The recipe.

    Raises:
        SourceNotFound: If there is no such file.
        SourceError: If the file is no recipe, is damaged, or needs a later chunkbook.

    Examples:
        >>> len(chunkbook.load("sst.recipe").sources)
        31
    """
    location = locations.of_recipe(path)
    with access.adding(storage_options) as given, access.using(given.naming([location])):
        dataset, origin, stamp = recipefile.load(location, allow_local)
        return Recipe(dataset, origin, stamp.size, loaded_from=location)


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
    """Build a saved recipe again, in place, reading only the files that are new or have changed.

    The stored inputs are listed again, the stored options apply, and any edits are repeated. A lazy recipe is
    completed. A file leaves the recipe only if it is excluded, is no longer named, or is said by its disk or server
    to be absent; such files are reported as a `ChunkbookWarning`. After any error the recipe is as it was.

    Args:
        path: The recipe's path, or its URL in a bucket.
        inputs: More inputs, which are stored with the others. See `build`.
        exclude: More globs of files to leave out, which are stored with the others.
        overlap: "error", "first" or "last", in place of the stored choice.
        on_error: "fail" or "skip", in place of the stored choice. Only new files are ever skipped as unreadable or
            as disagreeing with the rest.
        range: Ranges in place of the stored ones of the same names.
        workers: How many files to read at once.
        quiet: Show no progress bar.
        allow_local: Let a recipe in a bucket read files on this machine.
        storage_options: Logins and settings for remote files.
        dask: A `distributed.Client`, or a scheduler's address, to index the files on.
        executor: A `concurrent.futures.Executor` to index the files on.

    Returns:
        The new recipe, which has been saved.

    Raises:
        BuildError: If the files are no longer one dataset, or one that the recipe holds is damaged or out of reach.
        SourceError: If the recipe, or a list or folder among its inputs, cannot be read.
        UsageError: If an argument is wrong, or the recipe has no inputs to look at again.

    Examples:
        >>> chunkbook.build("sst/sst_2025010*.nc").save("growing.recipe")
        >>> len(chunkbook.update("growing.recipe", "sst/sst_2025011*.nc").sources)
        19
    """
    given = dict(locals())  # `update` picks those of the keywords that `Options` declares
    with access.adding(storage_options), executor_of(dask, executor) as executor:
        run = RunOptions(workers=workers, quiet=quiet, executor=executor)
        updated = updating.update(path, _parse_inputs(inputs), given, run, allow_local=allow_local)
    _warn(build_warnings(updated.built) + update_warnings(updated))
    return recipe_of(updated.built, updated.size)


def concat(recipes: Iterable[Recipe | Path], dim: Names = None, *, overlap: str = "error") -> Recipe:
    """Join recipes along a dimension, by the rules of `build`. Data is read only to compare steps that overlap.

    Args:
        recipes: The recipes, or their paths.
        dim: The dimension to join along, new or existing. By default it is worked out.
        overlap: What to do where a step is in several recipes: "error", "first" or "last". See `build`.

    Returns:
        The joined recipe.

    Raises:
        BuildError: If the recipes are not one dataset.
        UsageError: If `recipes` is no list, or an argument is wrong.

    Examples:
        >>> early, late = recipe.isel(time=slice(10)), recipe.isel(time=slice(10, None))
        >>> chunkbook.concat([late, early], "time").to_xarray().sizes["time"]
        31
    """
    return _combine_recipes(recipes, {"dim": dim, "overlap": overlap})


def merge(recipes: Iterable[Recipe | Path], *, overlap: str = "error") -> Recipe:
    """Put the variables of several recipes into one, by the rules of `build`.

    Args:
        recipes: The recipes, or their paths.
        overlap: What to do where a variable is in several recipes: "error", "first" or "last". See `build`.

    Returns:
        The merged recipe.

    Raises:
        BuildError: If the recipes are not one dataset.
        UsageError: If `recipes` is no list, or an argument is wrong.

    Examples:
        >>> merged = chunkbook.merge([recipe.drop_vars("ice"), recipe.drop_vars("sst")])
        >>> list(merged.to_xarray().data_vars)
        ['sst', 'ice']
    """
    return _combine_recipes(recipes, {"overlap": overlap})


def recipe_of(built: building.Built, size: int | None = None) -> Recipe:
    """Return the recipe that a build made. `size` is that of its file, if it has been saved."""
    with access.using(built.access):
        return Recipe(built.dataset, built.origin, size, built_from=built.files)


def _parse_inputs(inputs: Inputs) -> list[Input]:
    given = [inputs] if isinstance(inputs, str | os.PathLike | Recipe) else list(inputs)
    for item in given:
        if not isinstance(item, str | os.PathLike):
            hint = "Use chunkbook.concat, or save it first." if isinstance(item, Recipe) else "Give paths or URLs."
            raise UsageError(f"an input cannot be a {type(item).__name__}\n{hint}")
    return parse_inputs(given)


def _combine_recipes(recipes: Iterable[Recipe | Path], given: Mapping[str, Any]) -> Recipe:
    options = parse_options(given)
    items = [] if isinstance(recipes, str | os.PathLike | Recipe) else list(recipes)
    if not items:
        raise UsageError("give a list of recipes, or of their paths")
    parts = []
    accesses = []
    built_from: list[str] = []
    for number, item in enumerate(items):
        recipe = item if isinstance(item, Recipe) else load(item)
        name = f"recipes[{number}]" if isinstance(item, Recipe) else os.fspath(item)
        with recipe._reading():
            parts.append(recipe_part(name, recipe._indexed_dataset(quiet=False)))
        # One recipe's credentials must not reach another's buckets.
        accesses.append(recipe._access.kept_to(recipe.sources))
        built_from += recipe._built_from
    with access.using(reduce(Access.plus, accesses)):
        return Recipe(compact(combine(parts, [], options).dataset), built_from=built_from)


def _warn(messages: Iterable[str]) -> None:
    """In Python there may be nobody to read the summary."""
    for message in messages:
        warnings.warn(message, ChunkbookWarning, stacklevel=3)
