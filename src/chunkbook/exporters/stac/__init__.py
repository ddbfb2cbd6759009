"""A STAC item that describes the dataset as a datacube and points to a store of it."""

from chunkbook.exporters.stac.item import ENDING, write

__all__ = ["ENDING", "write"]
