"""GDAL's multidimensional VRT as an input.

A VRT says which cells of which files make up each of its arrays, but not where their bytes are. So `document` reads
the XML, `sources` indexes the files that it names, and `variables` puts their pieces where the VRT wants them.
"""

from chunkbook.importers.vrt.loading import load

__all__ = ["load"]
