"""The errors for a file that is not a sound recipe."""

from chunkbook.errors import FormatError, SourceChanged, SourceError
from chunkbook.spelling import command
from chunkbook.storage import locations


class UnknownCodec(FormatError):
    """A layout names a codec that this version lacks. A later version may have it."""


def require(condition: object, fault: str) -> None:
    """Raise a FormatError that names the fault, unless the condition is true. The caller adds the file's name."""
    if not condition:
        raise FormatError(f"it is malformed: {fault}")


def damaged(location: str, cause: str) -> SourceError:
    """Return the error for a recipe that breaks the rules of the format."""
    return SourceError(locations.shown(location), f"cannot be opened: {cause}", "Fetch it again, or build it again.")


def too_new(location: str, cause: str) -> SourceError:
    """Return the error for a recipe that only a later version of chunkbook can read."""
    return SourceError(locations.shown(location), cause, "Upgrade chunkbook.")


def not_a_recipe(location: str) -> SourceError:
    """Return the error for a file of another kind, such as a netCDF file that was given in a recipe's place."""
    return SourceError(locations.shown(location), "is not a recipe", f"Make one with {command('build')}.")


def replaced(location: str) -> SourceChanged:
    """Return the error for a recipe whose opened version can no longer be read."""
    return SourceChanged(locations.shown(location), "was replaced after it was opened", "Open it again.")
