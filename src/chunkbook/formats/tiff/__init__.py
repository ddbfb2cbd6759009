"""TIFF, BigTIFF and GeoTIFF, as `band_data` over (band, y, x).

`parser` reads the tags of each image from its `directory`. Three modules give them their meaning: `pixels`,
`georeferencing` and `metadata`.
"""

from chunkbook.formats.tiff.directory import SIGNATURES
from chunkbook.formats.tiff.parser import parse

__all__ = ["SIGNATURES", "parse"]
