"""ENVI: plain bytes with a text header in a file beside them. An image is presented as a GeoTIFF is."""

from chunkbook.formats.envi.parser import parse, recognise

__all__ = ["parse", "recognise"]
