"""chunkbook info"""

import io
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import chunkbook
from chunkbook.cli import flags
from chunkbook.cli.as_json import print_result
from chunkbook.cli.build import index
from chunkbook.cli.output import say
from chunkbook.cli.recipe_names import is_spec
from chunkbook.errors import SourceError, UsageError

if TYPE_CHECKING:
    from chunkbook.recipe import Recipe

_INPUTS_HELP = "A recipe. Or a spec file, or anything that `build` takes, with its options, to see what it would make."


@flags.with_build_flags()
def info(
    inputs: Annotated[flags.Repeatable, Argument(metavar="RECIPE|INPUT...", help=_INPUTS_HELP)] = None,
    *,
    as_json: flags.AsJson = False,
    as_spec: Annotated[bool, Option("--spec", help="Print the spec file that would build it again.")] = False,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
    table: flags.Table = None,
    build_flags: dict[str, Any],
    workers: flags.Workers = None,
) -> None:
    """List dimensions, variables, sources, gaps and encodings. Given files, show what a build would make."""
    from chunkbook.api import recipe_of
    from chunkbook.building.spec import read_spec
    from chunkbook.storage import access

    if as_spec and as_json:
        raise UsageError("give either --spec or --json")
    if not (inputs or table):
        raise UsageError("no inputs were given\nGive a recipe, or files, a folder, a glob or URLs.")
    storage_options = flags.storage_options(storage_option)
    given = {name for name, value in build_flags.items() if value is not None}
    spec_file = next(filter(is_spec, inputs or ()), None)
    spec = read_spec(spec_file)
    recipe = None
    if inputs and len(inputs) == 1 and not (table or spec_file) and given <= {"group"}:
        recipe = _saved_recipe(inputs[0], allow_local, storage_options)
    if recipe is not None:
        _print(recipe, build_flags["group"], as_json=as_json, as_spec=as_spec)
        return
    inputs = [name for name in inputs or () if name != spec_file]
    with access.adding({**spec.storage_options, **storage_options}):
        built = index(inputs, table, build_flags, spec, workers=workers, quiet=False, dask=None)
        say("A build would make this. Nothing has been written.")
        _print(recipe_of(built), None, as_json=as_json, as_spec=as_spec)


def _saved_recipe(name: str, allow_local: bool, storage_options: dict[str, str]) -> "Recipe | None":
    """Return the recipe at a path or URL, or None if that is something else. A recipe may have lost its ending."""
    from chunkbook.recipefile import is_recipe

    try:
        return chunkbook.load(name, allow_local=allow_local, storage_options=storage_options)
    except SourceError:
        if is_recipe(name) and not any(wildcard in name for wildcard in "*["):
            raise
        return None


def _print(recipe: "Recipe", group: str | None, *, as_json: bool, as_spec: bool) -> None:
    from chunkbook.describe import text
    from chunkbook.describe.facts import recipe_info
    from chunkbook.edit.groups import group_of

    if as_spec:
        if group:
            raise UsageError("a spec is that of the whole recipe\nLeave out --group.")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # TOML is UTF-8 in any locale
        print(recipe.to_spec(), end="")
        return
    facts = recipe_info(group_of(recipe._dataset, group), None) if group else recipe.info()
    if as_json:
        print_result(facts)
    else:
        print(text.info(facts))
