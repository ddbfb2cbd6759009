"""A classic VRT of one variable: a north-up raster with a band for each step, which terra and QGIS read."""

from chunkbook.exporters.vrt.bands.document import write

__all__ = ["write"]
