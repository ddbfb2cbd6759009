"""The commands that write other formats."""

import os
from typing import Annotated

from typer import Argument, Option

import chunkbook
from chunkbook.cli.common import close, load, pairs, say, storage, write_export
from chunkbook.cli.flags import (
    CHUNKS,
    CODEC,
    INPUTS,
    ON_ERROR,
    OVERLAP,
    AllowLocal,
    Coord,
    Dask,
    Dim,
    Drop,
    Exclude,
    Format,
    Group,
    OnError,
    Overlap,
    Overview,
    Overwrite,
    Pack,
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


def export(
    recipe: RecipePath,
    output: Annotated[str, Argument(metavar="OUT", help="NAME.parquet, .json, .icechunk, .vrt or .stac.json.")],
    target: Format = None,
    reencode: Reencode = False,
    rewrite: Rewrite = None,
    store: Annotated[str | None, Option(metavar="PATH|URL", help="The store that a STAC item points to.")] = None,
    drop: Drop = None,
    overwrite: Overwrite = False,
    allow_local: AllowLocal = False,
    storage_option: StorageOption = None,
    quiet: Quiet = False,
) -> None:
    """Write what xarray, GDAL, R and Icechunk open without chunkbook."""
    loaded, moves = load(recipe, allow_local, storage_option), pairs("--rewrite", rewrite)
    if drop:
        loaded = loaded.drop_vars([name.strip() for text in drop for name in text.split(",")])
    write_export(
        loaded, output, quiet, format=target, reencode=reencode, rewrite=moves, store=store, overwrite=overwrite
    )


def convert(
    inputs: Annotated[list[str], Argument(metavar="RECIPE|INPUT...", help=INPUTS, show_default=False)],
    output: Annotated[str, Argument(metavar="OUT.zarr", help="A folder, or an s3://, gs:// or az:// URL.")],
    chunks: Annotated[str, Option(metavar="SHAPE", help=CHUNKS)] = "balanced",
    shards: Annotated[
        str | None, Option(metavar="SHAPE", help="auto, or sizes that are multiples of --chunks.")
    ] = None,
    codec: Annotated[str, Option(metavar="NAME", help=CODEC)] = "zstd",
    pack: Pack = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="The most that the whole process may take.")] = None,
    zarr_format: Annotated[int, Option(metavar="2|3", help="The version of Zarr.")] = 3,
    temp_dir: Annotated[str | None, Option(metavar="FOLDER", help="Where a second pass keeps its data.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print passes, temporary space and memory, and stop.")] = False,
    dim: Dim = None,
    coord: Coord = None,
    variables: Variables = None,
    drop: Drop = None,
    rename: Rename = None,
    group: Group = None,
    overview: Overview = 0,
    ranges: Range = None,
    exclude: Exclude = None,
    overlap: Annotated[Overlap, Option(help=OVERLAP)] = Overlap.error,
    on_error: Annotated[OnError, Option(help=ON_ERROR)] = OnError.fail,
    overwrite: Overwrite = False,
    allow_local: AllowLocal = False,
    workers: Workers = None,
    dask: Dask = None,
    storage_option: StorageOption = None,
    quiet: Quiet = False,
) -> None:
    """Rewrite a recipe or files as a Zarr store. If it is stopped, the same command goes on."""
    from chunkbook.api import build_with
    from chunkbook.building.options import make_options
    from chunkbook.convert import Settings, open_output
    from chunkbook.parallel.clusters import executor_of
    from chunkbook.recipefile import is_recipe
    from chunkbook.storage.locations import canonical

    options = make_options(
        dim, coord, variables, drop, rename, group, exclude, overlap.value, on_error.value, overview, ranges
    )
    settings = Settings(
        chunks, shards, codec, pack or (), memory, zarr_format, workers, temp_dir, overwrite, dry_run, quiet, dask
    )
    with storage(storage_option):
        open_output(output, settings)
        if inside := [name for name in inputs if canonical(name).startswith(canonical(output) + os.sep)]:
            raise UsageError(f"{inside[0]}: lies inside the output\nChoose another name for the store.")
        if len(inputs) == 1 and is_recipe(inputs[0]) and "*" not in inputs[0] and options == make_options():
            recipe = chunkbook.load(inputs[0], allow_local=allow_local)
        else:
            with executor_of(dask, None) as executor:
                outcome = build_with(inputs, options, workers, quiet, executor)
            recipe = outcome.recipe
            close("Indexed", outcome, quiet)
    report = recipe.convert(output, **settings._asdict())
    if dry_run:
        print(report)
    elif not quiet:
        say(str(report))
