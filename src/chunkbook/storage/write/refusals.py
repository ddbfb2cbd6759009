"""The errors that every kind of output has in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from chunkbook.errors import ChunkbookError, SourceError, UsageError
from chunkbook.spelling import option
from chunkbook.storage.locations import shown


def already_exists(output: str) -> UsageError:
    """Return the error for an output that is there and may not be replaced."""
    return UsageError(
        f"{shown(output)}: already exists\nReplace it with {option('overwrite', True)}, or choose another name."
    )


class TakenOver(ChunkbookError):
    """This process's turn to write an output has passed to another. Its one argument is the output."""

    def __str__(self) -> str:
        return (
            f"{shown(self.args[0])}: another process has taken over writing it\n"
            "Let that one finish, or write to another name."
        )


def check_parent_exists(path: str) -> None:
    """Refuse a local output whose folder is missing, which is more often a slip than a wish for a new folder."""
    if not os.path.isdir(os.path.dirname(path)):
        raise UsageError(f"{shown(path)}: its folder does not exist\nCreate the folder, or write elsewhere.")


@contextmanager
def disk_errors(output: str) -> Iterator[None]:
    """Turn an error of the operating system into one that names the output."""
    try:
        yield
    except OSError as error:
        raise ChunkbookError(
            f"{shown(output)}: cannot be written ({error.strerror})\n"
            "Check the free space and permissions, then run the same command again."
        ) from error


@contextmanager
def bucket_errors(output: str) -> Iterator[None]:
    """Turn an error about some object of an output into one that names the output, and is not about a source."""
    try:
        yield
    except SourceError as error:
        raise ChunkbookError(
            f"{output}: cannot be written ({error.cause})\n{error.remedy} Then run the same command again."
        ) from error
