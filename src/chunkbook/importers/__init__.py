"""Datasets that other programs have described, as inputs: Zarr stores, kerchunk references, Icechunk and VRTs.

`loading` chooses among the folders `zarr`, `kerchunk`, `icechunk` and `vrt`. The first three all describe Zarr arrays,
and `common` holds what they share.
"""

from chunkbook.importers.loading import load
from chunkbook.importers.recognising import claims, is_store

__all__ = ["claims", "is_store", "load"]
