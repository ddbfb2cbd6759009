"""FITS images and tables. `parser` is the place to start reading."""

from chunkbook.formats.fits.parser import parse, recognise

__all__ = ["parse", "recognise"]
