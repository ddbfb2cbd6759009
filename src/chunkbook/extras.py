"""Libraries that the plain install lacks."""

from importlib import import_module
from typing import Any

from chunkbook.errors import ChunkbookError


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ChunkbookError(
            f"{purpose} needs {module.partition('.')[0]}\nInstall it with: pip install 'chunkbook[{extra}]'"
        ) from error
