"""HDF5 and netCDF-4, parsed without the HDF5 library. Names follow the HDF5 file format specification.

Start at `parser`. It opens the `superblock`, has `walk` find the groups and `datasets`, gives them `netcdf` names,
and asks `chunk_index` where their bytes lie. The other modules each read one structure of the specification.
"""

from chunkbook.formats.hdf5.parser import parse, recognise
from chunkbook.formats.hdf5.superblock import SIGNATURE

__all__ = ["SIGNATURE", "parse", "recognise"]
