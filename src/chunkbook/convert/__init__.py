"""Rewriting a dataset as a real Zarr store."""

from chunkbook.convert.driver import convert
from chunkbook.convert.settings import Settings, open_output

__all__ = ["Settings", "convert", "open_output"]
