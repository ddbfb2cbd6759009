"""Running work on threads, in processes, or on a Dask cluster."""
