"""chunkbook verify"""

from typing import Annotated

from typer import Option

import chunkbook
from chunkbook.cli import flags
from chunkbook.cli.as_json import print_result
from chunkbook.errors import ChunkbookError
from chunkbook.terminal import counted, printable


def verify(
    recipe: flags.RecipePath,
    deep: Annotated[bool, Option("--deep", help="Decode every chunk too.")] = False,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
    workers: flags.Workers = None,
    quiet: flags.Quiet = False,
    as_json: flags.AsJson = False,
) -> None:
    """Check that the sources are there and unchanged."""
    from chunkbook.storage.locations import shown

    loaded = chunkbook.load(recipe, allow_local=allow_local, storage_options=flags.storage_options(storage_option))
    problems = loaded.verify(deep=deep, workers=workers, quiet=quiet)
    sources = counted(len(loaded.sources), "source")
    if as_json:
        print_result({"sources": len(loaded.sources), "problems": problems})
    else:
        for location, problem in problems.items():
            print(printable(f"{shown(location)}: {problem}"))
    if problems:
        raise ChunkbookError(
            f"{len(problems):,} of {sources} cannot be read as indexed\n"
            "Run `chunkbook relocate` if they have moved, or `chunkbook update` to take them as they are now."
        )
    if not quiet and not as_json:
        print(f"{sources} unchanged, and every chunk decodes" if deep else f"{sources} unchanged")
