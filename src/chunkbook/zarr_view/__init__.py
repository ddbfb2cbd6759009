"""The one description of a dataset as Zarr arrays, which conversions and exports share."""
