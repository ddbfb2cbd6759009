"""The names that are typed where a command wants a recipe, and what to say if they are something else."""

import glob
import os
import shlex
import zipfile
from collections.abc import Sequence

from chunkbook.errors import SourceError
from chunkbook.terminal import printable


def is_spec(name: str) -> bool:
    """Return whether this is the name of a spec file."""
    return name.lower().endswith(".toml")


def require_recipe(name: str) -> str:
    """Return the name, unless it is that of an input of `build`. Then raise an error that has the command to run."""
    from chunkbook.storage import locations

    what = _kind_of_input(name)
    if not what:
        return name
    shown = locations.shown(name) if locations.is_url(name) else name
    inputs = f"--spec {shlex.quote(shown)}" if is_spec(name) else shlex.quote(shown)
    build = printable(f"chunkbook build {inputs} -o data.recipe")
    raise SourceError(shown, f"is not a recipe, but {what}", f"Build one first, and give data.recipe here:\n  {build}")


def recipes_named(names: Sequence[str]) -> list[str]:
    """Return the names with each glob of local recipes replaced by its matches, as a shell would have done."""
    from chunkbook.recipefile import is_recipe

    found = []
    for name in names:
        matches = [] if os.path.exists(name) else sorted(glob.glob(os.path.expanduser(name), recursive=True))
        found += matches if matches and all(map(is_recipe, matches)) else [name]
    return found


def _kind_of_input(name: str) -> str:
    """Return what a name stands for, or '' if it may be a recipe. A recipe is a zip, and may have lost its ending."""
    from chunkbook.inputs.parsing import parse_input
    from chunkbook.model.options import LIST
    from chunkbook.recipefile import is_recipe
    from chunkbook.storage import locations

    if os.path.isfile(name) and (is_recipe(name) or zipfile.is_zipfile(name)):
        return ""
    if os.path.isfile(name):
        return "a spec file" if is_spec(name) else "a file of another kind"
    if os.path.isdir(name):
        return "a folder"
    if locations.is_url(name) and is_recipe(name):
        return ""
    unsigned = name.partition("?")[0] if locations.is_web(name) else name  # a recipe may be signed, and an input not
    if pattern := parse_input(unsigned, os.getcwd()).pattern:
        return "a list" if pattern == LIST else "a glob"
    from chunkbook.formats import has_known_ending

    return "a data file" if locations.is_url(name) and has_known_ending(locations.file_name(name)) else ""
