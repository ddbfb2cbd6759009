"""What a build was asked to do. A recipe keeps this so that it can be built again."""

from typing import Any, NamedTuple

from chunkbook.model.lazy import Lazy


class Input(NamedTuple):
    location: str
    """A file, a folder, a list file, or the folder that `pattern` starts in."""
    pattern: str = ""
    """A glob. For a list file it is '@'."""
    start: str = ""
    """The working folder in which a list file was given."""


class Options(NamedTuple):
    dim: tuple[str, ...] = ()
    coord: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    rename: tuple[str, ...] = ()
    group: str = "/"
    exclude: tuple[str, ...] = ()
    overlap: str = "error"
    on_error: str = "fail"
    overview: int = 0
    range: tuple[str, ...] = ()


class Edit(NamedTuple):
    """A method of Recipe that was called on the result, with its arguments as JSON values."""

    method: str
    arguments: dict[str, Any]


class Origin(NamedTuple):
    inputs: Lazy[list[Input]]
    options: Options
    edits: tuple[Edit, ...] = ()
    indexes: Lazy[bytes] | None = None
    """The encoded index of each file, which spares an update reading it again."""
