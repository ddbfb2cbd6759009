"""chunkbook relocate"""

from typing import Annotated

from typer import Argument

import chunkbook
from chunkbook.cli import flags
from chunkbook.cli.output import say


def relocate(
    recipe: flags.RecipePath,
    old: Annotated[str, Argument(metavar="OLD", help="The folder or URL that the sources were in.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where they are now.")],
    quiet: flags.Quiet = False,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
) -> None:
    """Point a recipe at sources that have moved."""
    from chunkbook.building.saving import recipe_output
    from chunkbook.storage import access
    from chunkbook.storage.write.atomic import locked

    with access.adding(flags.storage_options(storage_option)):
        chunkbook.load(recipe)  # so that no lock is left beside what is no recipe
        with locked(recipe_output(recipe, overwrite=True)):
            before = chunkbook.load(recipe, allow_local=allow_local)
            old_sources = before.sources
            after = before.relocate(old, new)
            after.save(recipe, overwrite=True)
    if not quiet:
        moved = [now for was, now in zip(old_sources, after.sources, strict=True) if was != now]
        example = f", such as {moved[0]}" if moved else ""
        say(f"Relocated {len(moved):,} of {len(old_sources):,} sources{example}\nCheck them with `chunkbook verify`.")
