"""The commands that look at a recipe."""

import json
from typing import Annotated

from typer import Argument, Option

from chunkbook.cli.common import load, pairs, say
from chunkbook.cli.flags import (
    AllowLocal,
    AsJson,
    Many,
    Overwrite,
    Pack,
    Quiet,
    RecipePath,
    StorageOption,
    Workers,
)
from chunkbook.errors import ChunkbookError
from chunkbook.terminal import printable


def info(
    recipe: RecipePath,
    as_json: AsJson = False,
    allow_local: AllowLocal = False,
    storage_option: StorageOption = None,
) -> None:
    """List dimensions, variables, sources, gaps and encodings."""
    loaded = load(recipe, allow_local, storage_option)
    print(json.dumps(loaded.info(), indent=2) if as_json else loaded)


def verify(
    recipe: RecipePath,
    deep: Annotated[bool, Option("--deep", help="Decode every chunk too.")] = False,
    allow_local: AllowLocal = False,
    storage_option: StorageOption = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Check that the sources are there and unchanged."""
    from chunkbook.storage.locations import shown
    from chunkbook.terminal import counted

    loaded = load(recipe, allow_local, storage_option)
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


def advise(
    recipe: RecipePath,
    variable: Annotated[str | None, Argument(metavar="[VAR]", help="By default the largest.")] = None,
    chunks: Annotated[Many, Option(metavar="SHAPE", help="Sizes of your own to compare. Repeatable.")] = None,
    pack: Pack = None,
    as_json: AsJson = False,
    allow_local: AllowLocal = False,
    storage_option: StorageOption = None,
) -> None:
    """Compare chunk shapes and codecs. Shapes go by what they cost to read, and codecs by a sample of the data."""
    report = load(recipe, allow_local, storage_option).advise(variable, chunks=chunks or (), pack=pack)
    print(json.dumps(report, indent=2) if as_json else report)


def plot(
    recipe: RecipePath,
    variable: Annotated[str, Argument(metavar="VAR", show_default=False)],
    output: Annotated[str, Option("--output", "-o", metavar="OUT", help="A .png, .svg, .pdf or .jpg file.")],
    sel: Annotated[Many, Option(metavar="DIM=VALUE", help="Take this date or the nearest value. Repeatable.")] = None,
    overwrite: Overwrite = False,
    allow_local: AllowLocal = False,
    storage_option: StorageOption = None,
    quiet: Quiet = False,
) -> None:
    """Draw a map of a variable. It is a line if --sel leaves one dimension."""
    labels = pairs("--sel", [pair for text in sel or () for pair in text.split(",")])
    load(recipe, allow_local, storage_option).plot(variable, output, sel=labels, overwrite=overwrite)
    if not quiet:
        say(f"Wrote {output}")
