"""A CF-1.13 aggregation file: a netCDF file in which each large variable is a grid of whole variables of other files.

Its readers open those files with the netCDF library, and apply each one's own packing and units. `limits` finds the
pieces that they would read as the recipe does, and `grids` lays those out. `canonical` gives the type and attributes
that a variable has to those readers, and `writing` writes it all, through `netcdf_file`.
"""

from chunkbook.exporters.cf_aggregation.limits import has_only_netcdf_sources
from chunkbook.exporters.cf_aggregation.writing import FRAGMENTS_ENDING, write

__all__ = ["FRAGMENTS_ENDING", "has_only_netcdf_sources", "write"]
