"""The errors that chunkbook raises."""

from chunkbook.terminal import printable


class ChunkbookError(Exception):
    """Base of every error that chunkbook raises about files, data or arguments."""


class UsageError(ChunkbookError, ValueError):
    """An argument is wrong, whatever the files hold."""


class SourceError(ChunkbookError):
    """A file is missing, damaged, or no longer what was indexed."""

    def __init__(self, location: str, cause: str, remedy: str = "") -> None:
        super().__init__(location, cause, remedy)
        self.location, self.cause, self.remedy = location, cause, remedy

    def __str__(self) -> str:
        return f"{printable(self.location)}: {printable(self.cause)}\n{self.remedy}".rstrip()


class BuildError(ChunkbookError):
    """The inputs cannot be made into one dataset. The message lists every problem found."""


class ExportError(ChunkbookError):
    """The target cannot hold the dataset as it is stored. The message names the files and the way out."""


class FormatError(ChunkbookError):
    """Bytes break their format's rules. Whoever fetched them turns this into a SourceError."""


class UnsupportedError(FormatError):
    """One variable or attribute is valid but cannot be represented. The rest of its file can."""


class ChunkbookWarning(UserWarning):
    """A recipe was made, but something was left out of it."""
