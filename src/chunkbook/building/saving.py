"""Where a recipe may be saved."""

import os
from collections.abc import Sequence

from chunkbook import recipefile
from chunkbook.errors import UsageError
from chunkbook.model.options import Origin
from chunkbook.spelling import command
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import check_writable
from chunkbook.storage.write.guard import check_not_read


def recipe_output(path: str | os.PathLike[str], overwrite: bool) -> str:
    """Return the full location of a recipe that is to be written, or raise UsageError if it cannot be there."""
    given = locations.from_user(path)
    target = locations.canonical(given)
    # The ending is what xarray goes by, and it keeps `overwrite` away from data files, also behind a link.
    if not (recipefile.is_recipe(given) and recipefile.is_recipe(target)):
        raise UsageError(f"{given}: the name of a recipe must end in {recipefile.ENDING}\nFor example: sst.recipe.")
    check_writable(target, overwrite)
    return target


def origin_to_save(target: str, origin: Origin | None, built_from: Sequence[str]) -> Origin | None:
    """Return the origin that a recipe can have at `target`, or raise UsageError if it would replace an input."""
    if origin and any(item.location == target for item in origin.inputs.get()):
        if origin.edits_of_inputs is None:
            raise UsageError(
                f"{locations.shown(target)}: is one of the inputs\n"
                f"Write to another name, or add files to it with {command('update')}."
            )
        origin = None  # a joined recipe holds all that its parts did, so it may replace one, but not be updated then
    check_not_read(target, built_from)
    return origin
