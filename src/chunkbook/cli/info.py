"""chunkbook info"""

import json

import chunkbook
from chunkbook.cli import flags


def info(
    recipe: flags.RecipePath,
    as_json: flags.AsJson = False,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
) -> None:
    """List dimensions, variables, sources, gaps and encodings."""
    loaded = chunkbook.load(recipe, allow_local=allow_local, storage_options=flags.storage_options(storage_option))
    print(json.dumps(loaded.info(), indent=2) if as_json else loaded)
