"""Importing the optional libraries that a plain install lacks."""

from importlib import import_module
from typing import Any

from chunkbook.errors import ChunkbookError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import and return an optional module, or raise an error that says how to install it.

    `extra` is the name in `pip install 'chunkbook[extra]'`. `purpose` starts the message, as in "A plot".
    """
    library = module.partition(".")[0]
    try:
        return import_module(module)
    except ImportError as error:
        cause = f"{purpose} needs {library}"
        is_absent = isinstance(error, ModuleNotFoundError) and error.name in (module, library)
        if not is_absent:  # it is installed but broken, and only its own complaint says how
            cause += f", which cannot be imported ({error})"
        raise ChunkbookError(f"{cause}\nInstall it with: pip install 'chunkbook[{extra}]'") from error
