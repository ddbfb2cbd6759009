"""The errors of lazy recipes."""

from collections.abc import Mapping, Sequence

from chunkbook.errors import BuildError, Problem, SourceError
from chunkbook.model.source import Source
from chunkbook.spelling import command, option


def irregular_series(why: str, files: Mapping[str, str] | None = None) -> BuildError:
    """Return the error for files that cannot be foreseen from a few of them. `files` has a detail for each location."""
    cause = f"a lazy build cannot foresee the files that it does not read: {why}"
    return BuildError(Problem(cause, files or {}, f"Build without {option('lazy', True)}."))


def not_as_assumed(suspects: Sequence[Source], cause: str) -> SourceError:
    """Return the error for a file that turns out to differ from the anchors.

    Where several files were read together, the fault may be in any one of them.
    """
    if len(suspects) > 1:
        cause += f" (it, or one of the {len(suspects) - 1:,} files read with it)"
    return SourceError(suspects[0].location, cause, advice_to_update())


def advice_to_update() -> str:
    """Return the way out of any wrong assumption."""
    return f"Run {command('update')} on the recipe, to index every file as it is."
