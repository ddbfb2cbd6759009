"""chunkbook verify"""

from typing import Annotated

from typer import Option

import chunkbook
from chunkbook.cli import flags
from chunkbook.errors import ChunkbookError
from chunkbook.terminal import counted, printable


def verify(
    recipe: flags.RecipePath,
    deep: Annotated[bool, Option("--deep", help="Decode every chunk too.")] = False,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
    workers: flags.Workers = None,
    quiet: flags.Quiet = False,
) -> None:
    """Check that the sources are there and unchanged."""
    from chunkbook.storage.locations import shown

    loaded = chunkbook.load(recipe, allow_local=allow_local, storage_options=flags.storage_options(storage_option))
    problems = loaded.verify(deep=deep, workers=workers, quiet=quiet)
    sources = counted(len(loaded.sources), "source")
    for location, problem in problems.items():
        print(printable(f"{shown(location)}: {problem}"))
    if problems:
        raise ChunkbookError(
            f"{len(problems):,} of {sources} cannot be read as indexed\n"
            "Run `chunkbook relocate` if they have moved, or `chunkbook update` to take them as they are now."
        )
    if not quiet:
        print(f"{sources} unchanged, and every chunk decodes" if deep else f"{sources} unchanged")
