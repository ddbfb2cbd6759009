"""GDAL's VRT as an input.

A VRT says which cells of which files make up each of its arrays, but not where their bytes are. So `document` reads
the XML, `sources` indexes the files that it names, and `variables` puts their pieces where the VRT wants them.
That is for a multidimensional VRT. `stack` does the like for a classic one.
"""

from chunkbook.importers.vrt.loading import load

__all__ = ["load"]
