"""HDF4 scientific data sets, with the grids and swaths of HDF-EOS 2. `parser` is the place to start reading."""

from chunkbook.formats.hdf4.parser import SIGNATURE, parse, recognise

__all__ = ["SIGNATURE", "parse", "recognise"]
