"""chunkbook serve"""

from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from chunkbook.cli import flags
from chunkbook.cli.output import say
from chunkbook.cli.recipe_names import recipes_named, require_recipe

_RECIPES_HELP = "The recipes. Each is served under its file's name without the ending."
_CORS_HELP = "Let pages from this origin read the data, as in https://maps.example.org, or '*' for all. Repeatable."
_ALLOW_HOST_HELP = "Answer to this host name too, as behind a proxy. Repeatable."

Host = Annotated[str, Option("--host", metavar="ADDRESS", help="Listen here. 0.0.0.0 lets other machines in.")]
Port = Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="Listen on this port. 0 picks a free one.")]


def serve(
    recipes: Annotated[list[str], Argument(metavar="RECIPE...", help=_RECIPES_HELP, show_default=False)],
    host: Host = "127.0.0.1",
    port: Port = 8000,
    cors: Annotated[flags.Repeatable, Option("--cors", metavar="ORIGIN", help=_CORS_HELP)] = None,
    allow_host: Annotated[flags.Repeatable, Option(metavar="NAME", help=_ALLOW_HOST_HELP)] = None,
    max_size: Annotated[str, Option(metavar="SIZE", help="Refuse a request for more data than this.")] = "500MB",
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
    cache: flags.Cache = None,
    cache_size: flags.CacheSize = None,
    quiet: flags.Quiet = False,
) -> None:
    """Serve recipes as Zarr and OPeNDAP. Any program can read them, and a browser gets the viewer."""
    from chunkbook.server import create_app
    from chunkbook.server.guards import hosts_to_allow
    from chunkbook.server.running import run
    from chunkbook.server.served import name_of

    recipes = [require_recipe(name) for name in recipes_named(recipes)]

    def say_addresses(address: str) -> None:
        for name in dict.fromkeys(quote(name_of(recipe), errors="surrogateescape") for recipe in recipes):
            say(f"  Zarr 3   {address}/zarr/{name}\n  Zarr 2   {address}/zarr2/{name}\n  OPeNDAP  {address}/dap/{name}")
        say("Press Ctrl+C to stop.")

    app = create_app(
        recipes,
        cors=cors or (),
        allow_host=allow_host or hosts_to_allow(host),
        max_size=max_size,
        allow_local=allow_local,
        storage_options=flags.storage_options(storage_option, cache, cache_size),
    )
    run(app, host, port, on_listening=None if quiet else say_addresses)
