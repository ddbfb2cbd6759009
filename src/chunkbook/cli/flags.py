"""The arguments and flags that several commands share."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from chunkbook.cli.as_json import note_request
from chunkbook.cli.recipe_names import require_recipe
from chunkbook.errors import UsageError
from chunkbook.model.options import FLAGS, Takes
from chunkbook.spelling import flag_name

INPUTS_HELP = "Files, folders, quoted globs, URLs, STAC, recipes, or @list.txt with one of these on each line."
_PACK_HELP = "Store scaled integers, as in int16:0.0001 or sst=int16:0.01:273.15; 'keep' keeps the sources' own."
_FORMAT_HELP = "parquet, json, icechunk, vrt, nca or stac, whatever OUT's ending."
_TABLE_HELP = "Inputs with their labels: CSV or Parquet with a column path, url or file, and one for each coordinate."
_STORAGE_HELP = (
    "For remote files: bearer_token, profile, endpoint, region, anonymous, requester_pays, sign, timeout, retries and "
    "more. Put 'https://host:' or 's3://bucket:' before KEY to apply it there only. Repeatable."
)

Repeatable = list[str] | None

RecipePath = Annotated[
    str, Argument(metavar="RECIPE", help="A .recipe file.", callback=require_recipe, show_default=False)
]
AllowLocal = Annotated[bool, Option("--allow-local", help="Let a recipe from a URL name local files.")]
AsJson = Annotated[bool, Option("--json", callback=note_request, help="Print the result, or the error, as JSON.")]
Cache = Annotated[str | None, Option(metavar="FOLDER", help="Keep remote data here, so that it is fetched only once.")]
CacheSize = Annotated[str | None, Option(metavar="SIZE", help="The most that the cache may take. At first it is 10GB.")]
Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
Format = Annotated[str | None, Option("--format", metavar="NAME", help=_FORMAT_HELP)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Pack = Annotated[Repeatable, Option("--pack", metavar="TYPE:SCALE", help=_PACK_HELP)]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only errors, and what was left out.")]
Reencode = Annotated[bool, Option("--reencode", help="Store anew the parts that the export cannot refer to.")]
Rewrite = Annotated[Repeatable, Option(metavar="OLD=NEW", help="Export sources in the folder OLD as being at NEW.")]
SpecFile = Annotated[str | None, Option("--spec", metavar="FILE.toml", help="Take inputs and options from this file.")]
StorageOption = Annotated[Repeatable, Option(metavar="KEY=VALUE", help=_STORAGE_HELP)]
Table = Annotated[str | None, Option("--table", metavar="FILE.csv", help=_TABLE_HELP)]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="How many files to read at once.")]

Command = Callable[..., None]


def with_build_flags(keywords: Iterable[str] = FLAGS) -> Callable[[Command], Command]:
    """Give a command a flag for each of these build options, in the place of its parameter `build_flags`.

    The command gets their values in that parameter, as a dict in which None stands for a flag that was not given.
    Typer makes flags from a function's signature, so the signature is what is rewritten.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def collecting(**arguments: Any) -> None:
            build_flags = {keyword: arguments.pop(keyword) for keyword in keywords}
            command(build_flags=build_flags, **arguments)

        parameters: list[inspect.Parameter] = []
        for parameter in inspect.signature(command).parameters.values():
            if parameter.name == "build_flags":
                parameters += map(_flag_parameter, keywords)
            else:
                parameters.append(parameter)
        collecting.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        collecting.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return collecting

    return decorate


def _flag_parameter(keyword: str) -> inspect.Parameter:
    flag = FLAGS[keyword]
    value_type: Any = Repeatable
    if flag.takes in (Takes.CHOICE, Takes.GROUP, Takes.TEXT, Takes.DURATION):
        value_type = str | None
    elif flag.takes is Takes.COUNT:
        value_type = int | None
    elif flag.takes is Takes.SWITCH:
        value_type = bool | None
    option = Option(flag_name(keyword), metavar=flag.placeholder, help=flag.help)
    annotation = Annotated[value_type, option]
    return inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def parse_pairs(flag: str, given: Repeatable) -> dict[str, str]:
    """Return the KEY=VALUE texts of a repeatable flag as a dict."""
    pairs = {}
    for text in given or ():
        if "=" not in text:
            raise UsageError(f"{flag} takes KEY=VALUE")
        key, value = text.split("=", 1)
        pairs[key] = value
    return pairs


def storage_options(given: Repeatable, cache: str | None = None, cache_size: str | None = None) -> dict[str, Any]:
    """Return --storage-option, --cache and --cache-size as Python's `storage_options`. `sign` names a function."""
    from chunkbook.storage.access import with_cache
    from chunkbook.storage.signatures import import_signer

    if cache_size is not None and cache is None:
        raise UsageError("--cache-size is the size of a cache, and none was named\nAdd --cache FOLDER.")
    pairs = parse_pairs("--storage-option", given)
    options = {key: import_signer(text) if key.rpartition(":")[2] == "sign" else text for key, text in pairs.items()}
    return with_cache(options, cache, cache_size)
