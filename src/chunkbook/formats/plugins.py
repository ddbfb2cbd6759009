"""Parsers that other packages provide, through the entry point group `chunkbook.formats`."""

import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from chunkbook.errors import ChunkbookWarning

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_KIND_PREFIX = "plugin "
_NOT_INSTALLED = "not installed"


@cache
def load_plugins() -> dict[str, Any]:
    """Import every plugin, and return their modules by kind, as in 'plugin daygrid'.

    A plugin that cannot be imported is left out with a warning, so that it does not stop the other formats.
    """
    plugins = {}
    for kind, entry_point in _entry_points().items():
        try:
            plugins[kind] = entry_point.load()
        except Exception as error:  # anything may go wrong in importing another's code
            message = f"the format {entry_point.name!r} cannot be loaded: {error!r}"
            warnings.warn(message, ChunkbookWarning, stacklevel=1)
    return plugins


@cache
def parser_version(kind: str) -> str:
    """Return the version of the package whose plugin parses files of this kind, without importing it.

    An index that another version made may be out of date. The result is '' for chunkbook's own parsers, and
    'not installed' for a plugin that has been removed.
    """
    if not kind.startswith(_KIND_PREFIX):
        return ""
    entry_point = _entry_points().get(kind)
    if entry_point is None or entry_point.dist is None:
        return _NOT_INSTALLED
    return entry_point.dist.version


@cache
def _entry_points() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points  # slow to import, and most builds never ask

    return {_KIND_PREFIX + entry_point.name: entry_point for entry_point in entry_points(group="chunkbook.formats")}
