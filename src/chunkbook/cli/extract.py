"""chunkbook extract"""

from typing import Annotated

from typer import Argument, Option

import chunkbook
from chunkbook.cli import flags
from chunkbook.cli.as_json import print_result
from chunkbook.cli.output import say
from chunkbook.errors import UsageError

_SEL_HELP = "A value, a list, or a range with both its ends, as in time=2020/2021 or level=500,850. Repeatable."
_BOX_HELP = "Take the cells whose centres lie in this box of degrees. It runs east from W to E."
_POINTS_HELP = "Take the cell that each point lies in. CSV or Parquet with columns lat and lon; others are kept."


def extract(
    recipe: flags.RecipePath,
    output: Annotated[str, Argument(metavar="OUT", help="A .csv, .parquet, .nc or .tif file.", show_default=False)],
    variables: Annotated[flags.Repeatable, Option(metavar="A,B", help="Take only these variables.")] = None,
    sel: Annotated[flags.Repeatable, Option(metavar="DIM=VALUES", help=_SEL_HELP)] = None,
    box: Annotated[str | None, Option(metavar="W,S,E,N", help=_BOX_HELP)] = None,
    points: Annotated[str | None, Option(metavar="FILE.csv", help=_POINTS_HELP)] = None,
    overwrite: flags.Overwrite = False,
    allow_local: flags.AllowLocal = False,
    storage_option: flags.StorageOption = None,
    cache: flags.Cache = None,
    cache_size: flags.CacheSize = None,
    quiet: flags.Quiet = False,
    as_json: flags.AsJson = False,
) -> None:
    """Write a part of the data to one file. Choose variables, dates, a region or the series at some points."""
    labels = _parse_selections(sel)
    storage_options = flags.storage_options(storage_option, cache, cache_size)
    loaded = chunkbook.load(recipe, allow_local=allow_local, storage_options=storage_options)
    report = loaded.extract(
        output,
        variables=",".join(variables) if variables else None,
        sel=labels,
        box=box,
        points=points,
        overwrite=overwrite,
        quiet=quiet,
    )
    if as_json:
        print_result(report)
    elif not quiet:
        say(str(report))


def _parse_selections(given: flags.Repeatable) -> dict[str, list[str]]:
    """A comma starts another dimension if a name follows it, as in level=500,850,time=2020."""
    selections: dict[str, list[str]] = {}
    for text in given or ():
        name = ""
        for item in text.split(","):
            if "=" in item:
                name, item = item.split("=", 1)
            if not name.strip() or not item.strip():
                raise UsageError(
                    f"--sel takes DIM=VALUES, and {text!r} is not that\nAn example is --sel time=2020/2021."
                )
            selections.setdefault(name.strip(), []).append(item.strip())
    return selections
