"""Why a mend cannot be made."""


class CannotMend(Exception):
    """A mend does not suit one file. The caller turns this into an error that names the file."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy
