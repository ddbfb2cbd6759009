"""Opening a recipe in xarray."""

from chunkbook.backend.entrypoint import RecipeBackend

__all__ = ["RecipeBackend"]
