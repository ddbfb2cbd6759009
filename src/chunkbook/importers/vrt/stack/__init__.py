"""A classic VRT whose bands each show one band of some file, as `gdalbuildvrt -separate` writes.

`document` reads the XML, `bands` makes one array of the bands, and `loading` adds the coordinates.
"""

from chunkbook.importers.vrt.stack.loading import load

__all__ = ["load"]
