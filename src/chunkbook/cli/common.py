"""What several commands do."""

import sys
import warnings
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import chunkbook
from chunkbook.cli.flags import (
    Many,
)
from chunkbook.errors import ChunkbookWarning, UsageError
from chunkbook.terminal import printable

if TYPE_CHECKING:
    from chunkbook.api import Outcome
    from chunkbook.recipe import Recipe


def pairs(flag: str, given: Many) -> dict[str, str]:
    if not all("=" in text for text in given or ()):
        raise UsageError(f"{flag} takes KEY=VALUE")
    return dict(text.split("=", 1) for text in given or ())


def close(headline: str, outcome: "Outcome", quiet: bool) -> None:
    from chunkbook.describe import text
    from chunkbook.describe.facts import facts as describe

    facts = describe(outcome.recipe._dataset, outcome.recipe._size)
    if not quiet:
        say(f"{printable(headline)}\n{text.summary(facts, outcome.passed_over)}")
    elif left_out := text.left_out(facts):
        say("\n".join(left_out).strip())


def say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def write_export(recipe: "Recipe", output: str, quiet: bool, **options: Any) -> None:
    with warnings.catch_warnings(action="ignore", category=ChunkbookWarning):
        report = recipe.export(output, quiet=quiet, **options)
    if message := "\n".join(f"warning: {text}" for text in report["warnings"]) if quiet else str(report):
        say(message)


def load(recipe: str, allow_local: bool, storage_option: Many) -> "Recipe":
    return chunkbook.load(recipe, allow_local=allow_local, storage_options=pairs("--storage-option", storage_option))


def storage(given: Many) -> AbstractContextManager[Any]:
    """Put --storage-option in force."""
    from chunkbook.storage import access

    return access.adding(pairs("--storage-option", given))
