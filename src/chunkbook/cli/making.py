"""The commands that make and change recipes."""

from typing import Annotated

from typer import Argument, Option

import chunkbook
from chunkbook.cli.common import close, pairs, say, storage, write_export
from chunkbook.cli.flags import (
    INPUTS,
    ON_ERROR,
    OUTPUT,
    OVERLAP,
    AllowLocal,
    Coord,
    Dask,
    Dim,
    Drop,
    Exclude,
    Format,
    Group,
    Many,
    OnError,
    Overlap,
    Overview,
    Overwrite,
    Quiet,
    Range,
    RecipePath,
    Reencode,
    Rename,
    Rewrite,
    StorageOption,
    Variables,
    Workers,
)
from chunkbook.errors import UsageError


def build(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help=INPUTS, show_default=False)],
    output: Annotated[str, Option("--output", "-o", metavar="OUT", help=OUTPUT)],
    dim: Dim = None,
    coord: Coord = None,
    variables: Variables = None,
    drop: Drop = None,
    rename: Rename = None,
    group: Group = None,
    overview: Overview = 0,
    exclude: Exclude = None,
    overlap: Annotated[Overlap, Option(help=OVERLAP)] = Overlap.error,
    on_error: Annotated[OnError, Option(help=ON_ERROR)] = OnError.fail,
    ranges: Range = None,
    lazy: Annotated[
        bool, Option("--lazy", help="Read the first and last file now, and the others when needed.")
    ] = False,
    target: Format = None,
    reencode: Reencode = False,
    rewrite: Rewrite = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    quiet: Quiet = False,
    dask: Dask = None,
    storage_option: StorageOption = None,
) -> None:
    """Index files as one dataset. Their order and the joining dimension are worked out."""
    from chunkbook import exporters
    from chunkbook.api import build_with
    from chunkbook.building.options import make_options
    from chunkbook.parallel.clusters import executor_of
    from chunkbook.recipe import output_path
    from chunkbook.recipefile import is_recipe

    options = make_options(
        dim, coord, variables, drop, rename, group, exclude, overlap.value, on_error.value, overview, ranges
    )
    moves, is_export = pairs("--rewrite", rewrite), target or not is_recipe(output)
    with storage(storage_option):
        if is_export:
            exporters.make_request(output, target, reencode, moves, None, overwrite, quiet)
        elif reencode or moves:
            raise UsageError("--reencode and --rewrite are for exports\nA recipe's sources are moved with `relocate`.")
        else:
            output_path(output, overwrite)
        with executor_of(dask, None) as executor:
            outcome = build_with(inputs, options, workers, quiet, executor, lazy and not is_export)
        if is_export:
            close("Indexed", outcome, quiet)
            write_export(
                outcome.recipe, output, quiet, format=target, reencode=reencode, rewrite=moves, overwrite=overwrite
            )
        else:
            outcome.recipe.save(output, overwrite=overwrite)
            close(f"Wrote {output}", outcome, quiet)


def update(
    recipe: RecipePath,
    inputs: Annotated[Many, Argument(metavar="[INPUT]...", help="More inputs, from now on.")] = None,
    exclude: Exclude = None,
    overlap: Annotated[Overlap | None, Option(help=OVERLAP)] = None,
    on_error: Annotated[OnError | None, Option(help=ON_ERROR)] = None,
    ranges: Range = None,
    workers: Workers = None,
    quiet: Quiet = False,
    allow_local: AllowLocal = False,
    dask: Dask = None,
    storage_option: StorageOption = None,
) -> None:
    """Take in new and changed files. It uses the build's inputs and options, and completes a lazy recipe."""
    from chunkbook.api import update_with
    from chunkbook.parallel.clusters import executor_of

    policies = overlap and overlap.value, on_error and on_error.value
    with storage(storage_option), executor_of(dask, None) as executor:
        outcome = update_with(recipe, inputs or (), exclude, *policies, workers, quiet, allow_local, executor, ranges)
        close(f"Updated {recipe}: {outcome.changes}", outcome, quiet)


def relocate(
    recipe: RecipePath,
    old: Annotated[str, Argument(metavar="OLD", help="The folder or URL that the sources were in.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where they are now.")],
    quiet: Quiet = False,
    allow_local: AllowLocal = False,
    storage_option: StorageOption = None,
) -> None:
    """Point a recipe at sources that have moved."""
    from chunkbook.recipe import output_path
    from chunkbook.storage.write.atomic import locked

    with storage(storage_option):
        chunkbook.load(recipe)
        with locked(output_path(recipe, overwrite=True)):
            before = chunkbook.load(recipe, allow_local=allow_local)
            after = before.relocate(old, new)
            was_at = before.sources
            after.save(recipe, overwrite=True)
        moved = [now for was, now in zip(was_at, after.sources, strict=True) if was != now]
        if not quiet:
            example = f", such as {moved[0]}" if moved else ""
            say(
                f"Relocated {len(moved):,} of {len(after.sources):,} sources{example}\n"
                "Check them with `chunkbook verify`."
            )
