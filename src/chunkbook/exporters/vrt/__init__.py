"""A GDAL multidimensional VRT.

It refers to the sources' arrays, which GDAL reads through its own drivers (`sources`). A variable that those would
not read as the recipe does (`limits`) is read through kerchunk references in a side file instead.
`bands` writes one variable as a classic VRT.
"""

from chunkbook.exporters.vrt.bands import write as write_bands
from chunkbook.exporters.vrt.document import REFERENCES_ENDING, write
from chunkbook.exporters.vrt.limits import plan

__all__ = ["REFERENCES_ENDING", "plan", "write", "write_bands"]
