"""The command line. Commands import what they need, so that --help is quick."""

import sys
from typing import Annotated

import typer
from typer import Option

import chunkbook
from chunkbook import spelling
from chunkbook.cli import looking, making, writing
from chunkbook.cli.common import say
from chunkbook.errors import ChunkbookError, UsageError

_HELP = """Open thousands of netCDF, HDF5, GeoTIFF or GRIB files as one dataset, without copying them.

\b
chunkbook build 'sst/*.nc' -o sst.recipe    index the files
chunkbook info sst.recipe                   list variables, sizes and sources
chunkbook update sst.recipe                 take in new and changed files
chunkbook export sst.recipe sst.vrt         write kerchunk, Icechunk or GDAL VRT
chunkbook convert sst.recipe sst.zarr --chunks timeseries --memory 2GB

In Python: xarray.open_dataset("sst.recipe")
"""

app = typer.Typer(
    help=_HELP,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"chunkbook {chunkbook.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


for command in (
    making.build, looking.info, making.update, looking.verify, making.relocate,
    writing.export, writing.convert, looking.advise, looking.plot,
):  # fmt: skip
    app.command()(command)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with spelling.command_line():
            app(prog_name="chunkbook")
    except ChunkbookError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
