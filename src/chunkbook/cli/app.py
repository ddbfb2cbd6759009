"""The `chunkbook` program: its commands, and how errors end it."""

import atexit
import gc
import os
import sys
import warnings
from contextlib import suppress
from typing import Annotated

import typer

import chunkbook
from chunkbook import spelling
from chunkbook.cli.advise import advise
from chunkbook.cli.as_json import print_error
from chunkbook.cli.build import build
from chunkbook.cli.convert import convert
from chunkbook.cli.export import export
from chunkbook.cli.extract import extract
from chunkbook.cli.info import info
from chunkbook.cli.output import say, say_warnings
from chunkbook.cli.plot import plot
from chunkbook.cli.relocate import relocate
from chunkbook.cli.serve import serve
from chunkbook.cli.update import update
from chunkbook.cli.verify import verify
from chunkbook.cli.view import view
from chunkbook.errors import ChunkbookError, UsageError

_PROBLEM_WITH_DATA = 1
_WRONG_CALL = 2

# The \b keeps the help from rewrapping the lines after it.
_HELP = """Open thousands of netCDF, HDF5, GeoTIFF or GRIB files as one dataset, without copying them.

\b
chunkbook build 'sst/*.nc' -o sst.recipe    index the files
chunkbook info sst.recipe                   list variables, sizes and sources
chunkbook view sst.recipe                   look at it in a browser
chunkbook extract sst.recipe series.csv --points stations.csv
chunkbook export sst.recipe sst.vrt         write kerchunk, Icechunk or GDAL VRT
chunkbook serve sst.recipe                  offer it as Zarr and OPeNDAP
chunkbook convert sst.recipe sst.zarr --chunks timeseries --memory 2GB
chunkbook update sst.recipe                 take in new and changed files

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
def _before_any_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    context.with_resource(spelling.command_line())


for _command in (build, info, view, plot, extract, export, serve, convert, advise, update, verify, relocate):
    app.command()(_command)


def main() -> None:
    """Run the command line. A problem with the data, the call or the machine ends it with a message."""
    if sys.stdout:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning
    # Python's last search for garbage would take a tenth of a short command, to free what exiting frees anyway.
    atexit.register(gc.freeze)
    try:
        _run()
    except ChunkbookError as error:
        _fail(error, str(error))
    except UnicodeEncodeError as error:
        advice = "Use a UTF-8 locale, or set PYTHONUTF8=1 in the environment."
        _fail(error, f"{error.object!a} cannot be written in {error.encoding}\n{advice}")
    except OSError as error:
        _fail(error, _explain(error))


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    """Python would add a path and a line of our source, which mean nothing to the user of a command."""
    say_warnings([str(message)])


def _run() -> None:
    try:
        app(prog_name="chunkbook")
    finally:
        if sys.stdout:
            sys.stdout.flush()  # so that a full disk shows here, and not while Python exits


def _explain(error: OSError) -> str:
    """Errors in reading and writing files have their own messages, so what is left is mostly standard output."""
    if error.filename is not None:
        return f"{error.filename}: {error.strerror}\nCheck the path, its permissions and the free space."
    return f"{error.strerror or error}\nIf the output goes to a file, check the free space there."


def _fail(error: Exception, message: str) -> None:
    with suppress(OSError):
        say(f"error: {message}")
        print_error(error, message)
    # Python would try once more to write what is left in the buffers, and print a traceback if it cannot.
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream:
                stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(_WRONG_CALL if isinstance(error, UsageError) else _PROBLEM_WITH_DATA)
