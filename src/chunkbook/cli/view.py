"""chunkbook view"""

import threading
import webbrowser
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chunkbook.cli import flags
from chunkbook.cli.build import index
from chunkbook.cli.output import say, say_summary
from chunkbook.cli.recipe_names import recipes_named
from chunkbook.cli.serve import Host, Port
from chunkbook.errors import UsageError

if TYPE_CHECKING:
    from chunkbook.server.served import Recipes

_INPUTS_HELP = "Recipes, or else files, folders, quoted globs or URLs to index first."
_NAME_OF_FILES = "files"
"""What files that are indexed on the spot are served as."""


@flags.with_build_flags()
def view(
    inputs: Annotated[flags.Repeatable, Argument(metavar="INPUT...", help=_INPUTS_HELP, show_default=False)] = None,
    *,
    host: Host = "127.0.0.1",
    port: Port = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address of the page.")] = False,
    table: flags.Table = None,
    spec_file: flags.SpecFile = None,
    build_flags: dict[str, Any],
    lazy: Annotated[bool, Option("--lazy", help="Index each file only when it is looked at.")] = False,
    workers: flags.Workers = None,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
    cache: flags.Cache = None,
    cache_size: flags.CacheSize = None,
    quiet: flags.Quiet = False,
) -> None:
    """Look at a recipe, or at files, in a browser. It shows maps, series and a timeline of the archive."""
    from chunkbook.api import recipe_of
    from chunkbook.building.spec import read_spec
    from chunkbook.recipefile import is_recipe
    from chunkbook.server import create_app
    from chunkbook.server.guards import hosts_to_allow
    from chunkbook.server.running import run
    from chunkbook.storage import access

    spec = read_spec(spec_file)
    if not (inputs or table or spec.inputs):
        raise UsageError("no inputs were given\nGive a recipe, or files, a folder, a glob, URLs or @list.txt.")
    storage_options = {**spec.storage_options, **flags.storage_options(storage_option, cache, cache_size)}
    names = recipes_named(inputs or ())
    recipes: Recipes = names
    has_build_options = table or spec_file or lazy or any(value is not None for value in build_flags.values())
    if has_build_options or not all(map(is_recipe, names)):
        with access.adding(storage_options):
            built = index(inputs, table, build_flags, spec, workers=workers, quiet=quiet, dask=None, lazy=lazy)
            say_summary("Indexed", built, quiet=quiet)
            recipes = {_NAME_OF_FILES: recipe_of(built)}

    def open_page(address: str) -> None:
        if not quiet:
            say("Open that address in a browser. Press Ctrl+C to stop.")
        if not no_browser:  # on a thread, since a browser in the terminal returns only when it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    app = create_app(recipes, allow_host=hosts_to_allow(host), allow_local=allow_local, storage_options=storage_options)
    run(app, host, port, on_listening=open_page)
