"""The command line. Commands import what they need, so that --help is quick."""

import json
import os
import sys
import warnings
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import chunkbook
from chunkbook.errors import ChunkbookError, ChunkbookWarning, UsageError
from chunkbook.flags import (
    CHUNKS,
    CODEC,
    INPUTS,
    ON_ERROR,
    OUTPUT,
    OVERLAP,
    AllowLocal,
    AsJson,
    Coord,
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
    Pack,
    Quiet,
    RecipePath,
    Reencode,
    Rename,
    Rewrite,
    Variables,
    Workers,
)
from chunkbook.terminal import printable

if TYPE_CHECKING:
    from chunkbook.api import Outcome
    from chunkbook.recipe import Recipe

_HELP = """Open thousands of netCDF, HDF5 and GeoTIFF files as one dataset, without copying them.

\b
chunkbook build 'sst/*.nc' -o sst.recipe    index the files
chunkbook info sst.recipe                   list variables, sizes and sources
chunkbook update sst.recipe                 take in new and changed files
chunkbook export sst.recipe sst.vrt         write kerchunk, Icechunk or GDAL VRT
chunkbook convert sst.recipe sst.zarr --chunks timeseries --memory 2GB

In Python: xarray.open_dataset("sst.recipe")
"""

app = typer.Typer(
    help=_HELP,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"chunkbook {chunkbook.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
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
    target: Format = None,
    reencode: Reencode = False,
    rewrite: Rewrite = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Index files as one dataset. Their order and the joining dimension are worked out."""
    from chunkbook.api import build_with
    from chunkbook.building import make_options
    from chunkbook.interop import exports
    from chunkbook.recipe import output_path
    from chunkbook.recipefile import is_recipe

    options = make_options(dim, coord, variables, drop, rename, group, exclude, overlap.value, on_error.value, overview)
    moves, is_export = _pairs("--rewrite", rewrite), target or not is_recipe(output)
    if is_export:
        exports.make_request(output, target, reencode, moves, None, overwrite, quiet)
    elif reencode or moves:
        raise UsageError("--reencode and --rewrite are for exports\nA recipe's sources are moved with `relocate`.")
    else:
        output_path(output, overwrite)
    outcome = build_with(inputs, options, workers, quiet)
    if is_export:
        _close("Indexed", outcome, quiet)
        _export(outcome.recipe, output, quiet, format=target, reencode=reencode, rewrite=moves, overwrite=overwrite)
    else:
        outcome.recipe.save(output, overwrite=overwrite)
        _close(f"Wrote {output}", outcome, quiet)


@app.command()
def info(
    recipe: RecipePath,
    as_json: AsJson = False,
    allow_local: AllowLocal = False,
) -> None:
    """List a recipe's dimensions, variables, sources, gaps and encodings."""
    loaded = chunkbook.load(recipe, allow_local=allow_local)
    print(json.dumps(loaded.info(), indent=2) if as_json else loaded)


@app.command()
def update(
    recipe: RecipePath,
    inputs: Annotated[Many, Argument(metavar="[INPUT]...", help="More inputs, from now on.")] = None,
    exclude: Exclude = None,
    overlap: Annotated[Overlap | None, Option(help=OVERLAP)] = None,
    on_error: Annotated[OnError | None, Option(help=ON_ERROR)] = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Take in new and changed files, with the inputs and options of the build."""
    from chunkbook.api import update_with

    policies = overlap and overlap.value, on_error and on_error.value
    outcome = update_with(recipe, inputs or (), exclude, *policies, workers, quiet)
    _close(f"Updated {recipe}: {outcome.changes}", outcome, quiet)


@app.command()
def verify(
    recipe: RecipePath,
    deep: Annotated[bool, Option("--deep", help="Decode every chunk too.")] = False,
    allow_local: AllowLocal = False,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Check that the sources are there and unchanged."""
    from chunkbook.combine.problems import counted
    from chunkbook.storage.locations import shown

    loaded = chunkbook.load(recipe, allow_local=allow_local)
    problems, files = (loaded.verify(deep=deep, workers=workers, quiet=quiet), counted(len(loaded.sources), "source"))
    for location, problem in problems.items():
        print(printable(f"{shown(location)}: {problem}"))
    if problems:
        raise ChunkbookError(
            f"{len(problems):,} of {files} cannot be read as indexed\n"
            "Run `chunkbook relocate` if they have moved, or `chunkbook update` to take them as they are now."
        )
    if not quiet:
        print(f"{files} unchanged{', and every chunk decodes' if deep else ''}")


@app.command()
def relocate(
    recipe: RecipePath,
    old: Annotated[str, Argument(metavar="OLD", help="The folder or URL that the sources were in.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where they are now.")],
    quiet: Quiet = False,
) -> None:
    """Point a recipe at sources that have moved."""
    from chunkbook.recipe import output_path
    from chunkbook.storage.atomic import locked

    chunkbook.load(recipe)
    with locked(output_path(recipe, overwrite=True)):
        before = chunkbook.load(recipe)
        after = before.relocate(old, new)
        after.save(recipe, overwrite=True)
    moved = [now for was, now in zip(before.sources, after.sources, strict=True) if was != now]
    if not quiet:
        example = f", such as {moved[0]}" if moved else ""
        _say(
            f"Relocated {len(moved):,} of {len(after.sources):,} sources{example}\nCheck them with `chunkbook verify`."
        )


@app.command()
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
    quiet: Quiet = False,
) -> None:
    """Write what xarray, GDAL, R and Icechunk open without chunkbook."""
    loaded, moves = chunkbook.load(recipe, allow_local=allow_local), _pairs("--rewrite", rewrite)
    if drop:
        loaded = loaded.drop_vars([name.strip() for text in drop for name in text.split(",")])
    _export(loaded, output, quiet, format=target, reencode=reencode, rewrite=moves, store=store, overwrite=overwrite)


def _export(recipe: "Recipe", output: str, quiet: bool, **options: Any) -> None:
    with warnings.catch_warnings(action="ignore", category=ChunkbookWarning):
        report = recipe.export(output, quiet=quiet, **options)
    if message := "\n".join(f"warning: {text}" for text in report["warnings"]) if quiet else str(report):
        _say(message)


@app.command()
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
    storage_option: Annotated[Many, Option(metavar="KEY=VALUE", help="For the object store. Repeatable.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print passes, temporary space and memory, and stop.")] = False,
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
    overwrite: Overwrite = False,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Rewrite a recipe or files as a Zarr store. If it is stopped, the same command goes on."""
    from chunkbook.api import build_with
    from chunkbook.building import make_options
    from chunkbook.convert import Settings, open_output
    from chunkbook.recipefile import is_recipe
    from chunkbook.storage.locations import canonical

    options = make_options(dim, coord, variables, drop, rename, group, exclude, overlap.value, on_error.value, overview)
    settings = Settings(
        chunks, shards, codec, pack or (), memory, zarr_format, workers, temp_dir,
        _pairs("--storage-option", storage_option), overwrite, dry_run, quiet,
    )  # fmt: skip
    open_output(output, settings)
    if inside := [name for name in inputs if canonical(name).startswith(canonical(output) + os.sep)]:
        raise UsageError(f"{inside[0]}: lies inside the output\nChoose another name for the store.")
    if len(inputs) == 1 and is_recipe(inputs[0]) and "*" not in inputs[0] and options == make_options():
        recipe = chunkbook.load(inputs[0])
    else:
        outcome = build_with(inputs, options, workers, quiet)
        recipe = outcome.recipe
        _close("Indexed", outcome, quiet)
    report = recipe.convert(output, **settings._asdict())
    if dry_run:
        print(report)
    elif not quiet:
        _say(str(report))


@app.command()
def advise(
    recipe: RecipePath,
    variable: Annotated[str | None, Argument(metavar="[VAR]", help="By default the largest.")] = None,
    chunks: Annotated[Many, Option(metavar="SHAPE", help="Sizes of your own to compare. Repeatable.")] = None,
    pack: Pack = None,
    as_json: AsJson = False,
    allow_local: AllowLocal = False,
) -> None:
    """Compare chunk shapes by what they cost to read, and codecs on a sample of the data."""
    report = chunkbook.load(recipe, allow_local=allow_local).advise(variable, chunks=chunks or (), pack=pack)
    print(json.dumps(report, indent=2) if as_json else report)


@app.command()
def plot(
    recipe: RecipePath,
    variable: Annotated[str, Argument(metavar="VAR", show_default=False)],
    output: Annotated[str, Option("--output", "-o", metavar="OUT", help="A .png, .svg, .pdf or .jpg file.")],
    sel: Annotated[Many, Option(metavar="DIM=VALUE", help="Take this date or the nearest value. Repeatable.")] = None,
    overwrite: Overwrite = False,
    allow_local: AllowLocal = False,
    quiet: Quiet = False,
) -> None:
    """Draw a map of a variable, or a line if --sel leaves one dimension."""
    labels = _pairs("--sel", [pair for text in sel or () for pair in text.split(",")])
    chunkbook.load(recipe, allow_local=allow_local).plot(variable, output, sel=labels, overwrite=overwrite)
    if not quiet:
        _say(f"Wrote {output}")


def _pairs(flag: str, given: Many) -> dict[str, str]:
    if not all("=" in text for text in given or ()):
        raise UsageError(f"{flag} takes KEY=VALUE")
    return dict(text.split("=", 1) for text in given or ())


def _close(headline: str, outcome: "Outcome", quiet: bool) -> None:
    from chunkbook.describe import text

    facts = outcome.recipe.info()
    if not quiet:
        _say(f"{printable(headline)}\n{text.summary(facts, outcome.passed_over)}")
    elif left_out := text.left_out(facts):
        _say("\n".join(left_out).strip())


def _say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="chunkbook")
    except ChunkbookError as error:
        _say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
