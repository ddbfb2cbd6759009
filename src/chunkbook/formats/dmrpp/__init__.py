"""DMR++ sidecars: OPeNDAP's XML index of an HDF5 or HDF4 file. `parser` is the place to start reading."""

from chunkbook.formats.dmrpp.parser import parse, recognise

__all__ = ["parse", "recognise"]
