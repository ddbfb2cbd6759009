"""chunkbook build"""

import os
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chunkbook.cli import flags
from chunkbook.cli.as_json import built_result, print_result
from chunkbook.cli.export import export_recipe
from chunkbook.cli.output import say_summary
from chunkbook.cli.recipe_names import is_spec
from chunkbook.errors import UsageError
from chunkbook.terminal import from_working_folder, printable

if TYPE_CHECKING:
    from chunkbook.building.build import Built
    from chunkbook.building.spec import Spec

_OUTPUT_HELP = "NAME.recipe, or an export: .parquet, .json, .icechunk, .vrt, .nca or .stac.json."
_SPEC_HELP = "Take inputs and options from this file. By default the output is FILE.recipe."
_LAZY_HELP = "Read the first and last file now, and the others when needed."


@flags.with_build_flags()
def build(
    inputs: Annotated[
        flags.Repeatable, Argument(metavar="INPUT...", help=flags.INPUTS_HELP, show_default=False)
    ] = None,
    *,
    output: Annotated[str | None, Option("--output", "-o", metavar="OUT", help=_OUTPUT_HELP)] = None,
    table: flags.Table = None,
    spec_file: Annotated[str | None, Option("--spec", metavar="FILE.toml", help=_SPEC_HELP)] = None,
    build_flags: dict[str, Any],
    lazy: Annotated[bool, Option("--lazy", help=_LAZY_HELP)] = False,
    target: flags.Format = None,
    reencode: flags.Reencode = False,
    rewrite: flags.Rewrite = None,
    overwrite: flags.Overwrite = False,
    workers: flags.Workers = None,
    quiet: flags.Quiet = False,
    as_json: flags.AsJson = False,
    dask: flags.Dask = None,
    storage_option: flags.StorageOption = None,
) -> None:
    """Index files as one dataset. Their order and the joining dimension are worked out."""
    from chunkbook.api import recipe_of
    from chunkbook.building.saving import recipe_output
    from chunkbook.building.spec import read_spec
    from chunkbook.recipefile import is_recipe
    from chunkbook.storage import access

    moves = flags.parse_pairs("--rewrite", rewrite)
    spec = read_spec(spec_file)
    output = _output(output, spec)
    if not (inputs or table or spec.inputs):
        raise UsageError("no inputs were given\nGive files, a folder, a glob, URLs or @list.txt.")
    with access.adding({**spec.storage_options, **flags.storage_options(storage_option)}):
        # Either way the output is checked first, so that a slip does not show only after all the indexing.
        if target or not is_recipe(output):
            from chunkbook.exporters import make_request

            request = make_request(output, target, reencode, moves, store=None, overwrite=overwrite, quiet=quiet)
            if request.target != "vrt":  # the other formats hold offsets, so every file is indexed in any case
                spec = replace(spec, lazy=False)
                lazy = False
            built = index(inputs, table, build_flags, spec, workers=workers, quiet=quiet, dask=dask, lazy=lazy)
            say_summary("Indexed", built, quiet=quiet)
            report = export_recipe(
                recipe_of(built), output, quiet, format=target, reencode=reencode, rewrite=moves, overwrite=overwrite
            )
            if as_json:
                print_result(built_result(output, built, None, report["warnings"]))
            return
        if reencode or moves:
            raise UsageError("--reencode and --rewrite are for exports\nA recipe's sources are moved with `relocate`.")
        recipe_output(output, overwrite)
        built = index(inputs, table, build_flags, spec, workers=workers, quiet=quiet, dask=dask, lazy=lazy)
        recipe = recipe_of(built)
        recipe.save(output, overwrite=overwrite)
        say_summary(f"Wrote {output}", built, size=recipe._size, quiet=quiet)
        if as_json:
            print_result(built_result(output, built, recipe._size))


def _output(given: str | None, spec: "Spec") -> str:
    output = given or spec.output
    if output:
        return output
    if spec.location is None:
        raise UsageError("no output was given\nName one with --output, as in -o sst.recipe.")
    return from_working_folder(os.path.splitext(spec.location)[0] + ".recipe")


def index(
    inputs: flags.Repeatable,
    table: str | None,
    build_flags: dict[str, Any],
    spec: "Spec",
    *,
    workers: int | None,
    quiet: bool,
    dask: str | None,
    lazy: bool = False,
) -> "Built":
    """Run a build from the values of its flags."""
    from chunkbook.building.calls import run_build
    from chunkbook.building.options import RunOptions
    from chunkbook.inputs.parsing import parse_inputs
    from chunkbook.inputs.tables import parse_table
    from chunkbook.parallel.clusters import executor_of

    if specs := list(filter(is_spec, inputs or ())):
        name = printable(specs[0])
        raise UsageError(f"{name}: is a spec file, and no data file\nGive it as --spec {shlex.quote(name)}.")
    with executor_of(dask) as executor:
        run = RunOptions(workers=workers, quiet=quiet, executor=executor)
        return run_build(parse_table(table) + parse_inputs(inputs or ()), build_flags, run, spec=spec, lazy=lazy)
