"""The flags and help texts that commands share."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option


class Overlap(StrEnum):
    error = "error"
    first = "first"
    last = "last"


class OnError(StrEnum):
    fail = "fail"
    skip = "skip"


INPUTS = "Files, folders, quoted globs, URLs, recipes, or @list.txt with one of these on each line."
OUTPUT = "NAME.recipe, or an export: .parquet, .json, .icechunk, .vrt or .stac.json."
OVERLAP = "Which file counts where steps repeat with different values."
ON_ERROR = "What to do with unreadable and odd files."
_COORD = (
    "A coordinate from the file name ('time=sst_%Y%m%d.nc', or a regex with one group), "
    "or from inside the file ('time=attr:NAME', 'time=var:NAME'). Repeatable."
)
CHUNKS = "timeseries, maps, balanced, or sizes such as time=30,y=512,x=512 (-1 is the whole axis)."
CODEC = "zstd or lz4 (Blosc; as in zstd:5 or lz4:bitshuffle), plain-zstd, gzip or none."
_PACK = "Store scaled integers, as in int16:0.0001 or sst=int16:0.01:273.15; 'keep' keeps the sources' own."
_RANGE = "Fill in templates such as 'https://host/{time:%Y%m%d}.nc', as in time=2020-01-01/today/1D. Repeatable."
_STORAGE = (
    "For remote files: bearer_token, profile, endpoint, region, anonymous, requester_pays, timeout, retries and more. "
    "Put 'https://host:' or 's3://bucket:' before KEY to apply it there only. Repeatable."
)

Many = list[str] | None
RecipePath = Annotated[str, Argument(metavar="RECIPE", help="A .recipe file.", show_default=False)]
Dim = Annotated[Many, Option(metavar="NAME", help="Join along this dimension, new or existing. Repeatable.")]
Coord = Annotated[Many, Option(metavar="NAME=HOW", help=_COORD)]
Variables = Annotated[Many, Option(metavar="A,B", help="Keep only these and their coordinates.")]
Drop = Annotated[Many, Option(metavar="A,B", help="Leave out these variables.")]
Rename = Annotated[Many, Option(metavar="OLD=NEW", help="Rename a variable or dimension in each file.")]
Group = Annotated[str | None, Option(metavar="PATH", help="Take this group as the root.")]
Overview = Annotated[int, Option(metavar="N", help="Read TIFFs' Nth overview; 0 is the full image.")]
Range = Annotated[Many, Option("--range", metavar="NAME=START/END/STEP", help=_RANGE)]
Pack = Annotated[Many, Option("--pack", metavar="TYPE:SCALE", help=_PACK)]
Format = Annotated[
    str | None, Option("--format", metavar="NAME", help="parquet, json, icechunk, vrt or stac, whatever OUT's ending.")
]
Reencode = Annotated[bool, Option("--reencode", help="Store anew the parts that the export cannot refer to.")]
Rewrite = Annotated[Many, Option(metavar="OLD=NEW", help="Export sources in the folder OLD as being at NEW.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
AsJson = Annotated[bool, Option("--json", help="Print everything, as JSON.")]
Exclude = Annotated[Many, Option(metavar="GLOB", help="Leave out these files. Repeatable.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="How many files to read at once.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only errors, and what was left out.")]
AllowLocal = Annotated[bool, Option("--allow-local", help="Let a recipe from a URL name local files.")]
Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
StorageOption = Annotated[Many, Option(metavar="KEY=VALUE", help=_STORAGE)]
