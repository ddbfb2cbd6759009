"""Open thousands of netCDF, HDF5, GeoTIFF or GRIB files as one dataset, without copying them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chunkbook.errors import (
    BuildError,
    ChunkbookError,
    ChunkbookWarning,
    ExportError,
    Problem,
    SourceChanged,
    SourceError,
    SourceNotFound,
    SourceUnavailable,
    UsageError,
)

if TYPE_CHECKING:
    from chunkbook.api import build, concat, load, merge, update
    from chunkbook.recipe import Recipe

__version__ = "0.1.0"

__all__ = [
    "BuildError",
    "ChunkbookError",
    "ChunkbookWarning",
    "ExportError",
    "Problem",
    "Recipe",
    "SourceChanged",
    "SourceError",
    "SourceNotFound",
    "SourceUnavailable",
    "UsageError",
    "build",
    "concat",
    "load",
    "merge",
    "update",
]


def __getattr__(name: str) -> Any:
    # Importing late keeps `--help`, and xarray's search for backends, quick.
    if name in __all__:
        return getattr(import_module("chunkbook.api"), name)
    raise AttributeError(f"module 'chunkbook' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
