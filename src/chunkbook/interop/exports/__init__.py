"""Exports: what xarray, GDAL, R and Icechunk open without chunkbook."""
