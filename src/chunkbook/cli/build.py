"""chunkbook build"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chunkbook.cli import flags
from chunkbook.cli.export import export_recipe
from chunkbook.cli.output import say_summary
from chunkbook.errors import UsageError

if TYPE_CHECKING:
    from chunkbook.building.build import Built

_OUTPUT_HELP = "NAME.recipe, or an export: .parquet, .json, .icechunk, .vrt or .stac.json."
_LAZY_HELP = "Read the first and last file now, and the others when needed."


@flags.with_build_flags()
def build(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help=flags.INPUTS_HELP, show_default=False)],
    *,
    output: Annotated[str, Option("--output", "-o", metavar="OUT", help=_OUTPUT_HELP)],
    build_flags: dict[str, Any],
    lazy: Annotated[bool, Option("--lazy", help=_LAZY_HELP)] = False,
    target: flags.Format = None,
    reencode: flags.Reencode = False,
    rewrite: flags.Rewrite = None,
    overwrite: flags.Overwrite = False,
    workers: flags.Workers = None,
    quiet: flags.Quiet = False,
    dask: flags.Dask = None,
    storage_option: flags.StorageOption = None,
) -> None:
    """Index files as one dataset. Their order and the joining dimension are worked out."""
    from chunkbook.api import recipe_of
    from chunkbook.building.saving import recipe_output
    from chunkbook.recipefile import is_recipe
    from chunkbook.storage import access

    moves = flags.parse_pairs("--rewrite", rewrite)
    with access.adding(flags.storage_options(storage_option)):
        # Either way the output is checked first, so that a slip does not show only after all the indexing.
        if target or not is_recipe(output):
            from chunkbook.exporters import make_request

            make_request(output, target, reencode=reencode, rewrite=moves, store=None, overwrite=overwrite, quiet=quiet)
            built = index(inputs, build_flags, workers=workers, quiet=quiet, dask=dask)
            say_summary("Indexed", built, quiet=quiet)
            export_recipe(
                recipe_of(built), output, quiet, format=target, reencode=reencode, rewrite=moves, overwrite=overwrite
            )
            return
        if reencode or moves:
            raise UsageError("--reencode and --rewrite are for exports\nA recipe's sources are moved with `relocate`.")
        recipe_output(output, overwrite)
        built = index(inputs, build_flags, workers=workers, quiet=quiet, dask=dask, lazy=lazy)
        recipe = recipe_of(built)
        recipe.save(output, overwrite=overwrite)
        say_summary(f"Wrote {output}", built, size=recipe._size, quiet=quiet)


def index(
    inputs: list[str],
    build_flags: dict[str, Any],
    *,
    workers: int | None,
    quiet: bool,
    dask: str | None,
    lazy: bool = False,
) -> "Built":
    """Run a build from the values of its flags."""
    from chunkbook.building.build import build
    from chunkbook.building.options import RunOptions, parse_options
    from chunkbook.inputs.parsing import parse_inputs
    from chunkbook.parallel.clusters import executor_of

    options = parse_options(build_flags)
    with executor_of(dask) as executor:
        run = RunOptions(workers=workers, quiet=quiet, executor=executor)
        return build(parse_inputs(inputs), options, run, lazy=lazy)
