"""chunkbook info"""

import io
import sys
from typing import Annotated

from typer import Option

import chunkbook
from chunkbook.cli import flags
from chunkbook.cli.as_json import print_result
from chunkbook.errors import UsageError


def info(
    recipe: flags.RecipePath,
    as_json: flags.AsJson = False,
    as_spec: Annotated[bool, Option("--spec", help="Print the spec file that would build it again.")] = False,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
) -> None:
    """List dimensions, variables, sources, gaps and encodings."""
    loaded = chunkbook.load(recipe, allow_local=allow_local, storage_options=flags.storage_options(storage_option))
    if as_spec and as_json:
        raise UsageError("give either --spec or --json")
    if as_spec:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # TOML is UTF-8 in any locale
        print(loaded.to_spec(), end="")
    elif as_json:
        print_result(loaded.info())
    else:
        print(loaded)
