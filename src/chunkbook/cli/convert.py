"""chunkbook convert"""

from dataclasses import replace
from typing import Annotated, Any

from typer import Argument, Option

import chunkbook
from chunkbook.cli import flags
from chunkbook.cli.as_json import print_result
from chunkbook.cli.build import index
from chunkbook.cli.output import say, say_summary
from chunkbook.errors import UsageError
from chunkbook.model.defaults import DEFAULT_CHUNKS, DEFAULT_CODEC, DEFAULT_ZARR_FORMAT

_OUTPUT_HELP = "NAME.zarr or NAME.icechunk: a folder, or an s3://, gs:// or az:// URL."
_UPDATE_HELP = "Write only the chunks that are new or stale. The store keeps its own chunks and codec."
_CHUNKS_HELP = "timeseries, maps, balanced, or sizes such as time=30,y=512,x=512 (-1 is the whole axis)."
_SHARDS_HELP = "auto, or sizes that are multiples of --chunks."
_CODEC_HELP = "zstd or lz4 (Blosc; as in zstd:5 or lz4:bitshuffle), plain-zstd, gzip or none."


@flags.with_build_flags()
def convert(
    inputs: Annotated[
        flags.Repeatable, Argument(metavar="RECIPE|INPUT...", help=flags.INPUTS_HELP, show_default=False)
    ] = None,
    *,
    output: Annotated[str, Argument(metavar="OUT", help=_OUTPUT_HELP)],
    chunks: Annotated[str | None, Option(metavar="SHAPE", help=_CHUNKS_HELP, show_default=DEFAULT_CHUNKS)] = None,
    shards: Annotated[str | None, Option(metavar="SHAPE", help=_SHARDS_HELP)] = None,
    codec: Annotated[str | None, Option(metavar="NAME", help=_CODEC_HELP, show_default=DEFAULT_CODEC)] = None,
    pack: flags.Pack = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="The most that the whole process may take.")] = None,
    zarr_format: Annotated[int | None, Option(metavar="2|3", help="The version of Zarr.", show_default="3")] = None,
    temp_dir: Annotated[str | None, Option(metavar="FOLDER", help="Where a second pass keeps its data.")] = None,
    update: Annotated[bool, Option("--update", help=_UPDATE_HELP)] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print what would be written and why, and stop.")] = False,
    table: flags.Table = None,
    spec_file: flags.SpecFile = None,
    build_flags: dict[str, Any],
    overwrite: flags.Overwrite = False,
    allow_local: flags.AllowLocal = False,
    workers: flags.Workers = None,
    dask: flags.Dask = None,
    storage_option: flags.StorageOption = None,
    cache: flags.Cache = None,
    cache_size: flags.CacheSize = None,
    quiet: flags.Quiet = False,
    as_json: flags.AsJson = False,
) -> None:
    """Rewrite a recipe or files as a Zarr or Icechunk store. If it is stopped, the same command goes on."""
    from chunkbook.api import recipe_of
    from chunkbook.building.spec import read_spec
    from chunkbook.convert import Settings, open_output
    from chunkbook.storage import access

    spec = replace(read_spec(spec_file), lazy=False)  # every file is read in any case
    if not (inputs or table or spec.inputs):
        raise UsageError("convert takes inputs and an output\nGive both, as in: chunkbook convert sst.recipe sst.zarr")
    settings: dict[str, Any] = {
        "chunks": DEFAULT_CHUNKS if chunks is None else chunks,
        "shards": shards,
        "codec": DEFAULT_CODEC if codec is None else codec,
        "pack": pack or (),
        "memory": memory,
        "zarr_format": DEFAULT_ZARR_FORMAT if zarr_format is None else zarr_format,
        "workers": workers,
        "temp_dir": temp_dir,
        "overwrite": overwrite,
        "update": update,
        "dry_run": dry_run,
        "quiet": quiet,
        "dask": dask,
    }
    with access.adding({**spec.storage_options, **flags.storage_options(storage_option, cache, cache_size)}):
        open_output(output, Settings(**settings))  # so that a slip does not show only after all the indexing
        if inputs and not (table or spec_file) and _is_one_recipe_as_it_is(inputs, build_flags):
            recipe = chunkbook.load(inputs[0], allow_local=allow_local)
        else:
            built = index(inputs, table, build_flags, spec, workers=workers, quiet=quiet, dask=dask)
            say_summary("Indexed", built, quiet=quiet)
            recipe = recipe_of(built)
    report = recipe.convert(output, **settings)
    if as_json:
        print_result(report)
    elif dry_run:
        print(report)
    elif not quiet:
        say(str(report))


def _is_one_recipe_as_it_is(inputs: list[str], build_flags: dict[str, Any]) -> bool:
    from chunkbook.building.options import parse_options
    from chunkbook.model.options import Options
    from chunkbook.recipefile import is_recipe

    is_one_recipe = len(inputs) == 1 and is_recipe(inputs[0]) and "*" not in inputs[0]
    return is_one_recipe and parse_options(build_flags) == Options()
