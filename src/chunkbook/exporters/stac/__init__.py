"""A STAC item that describes the dataset as a datacube and points to a store of it, and a collection that holds it."""

from chunkbook.exporters.stac.writing import ENDING, write

__all__ = ["ENDING", "write"]
