"""GRIB 1 and 2. `parser` is the place to start reading, and `traits` says what keeps two fields apart."""

from chunkbook.formats.grib.messages import recognise
from chunkbook.formats.grib.parser import parse

__all__ = ["parse", "recognise"]
