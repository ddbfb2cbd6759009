"""Real Zarr stores, of format 2 or 3. Every chunk or shard is a file of its own."""

from chunkbook.importers.zarr.documents import find_documents
from chunkbook.importers.zarr.store import load

__all__ = ["find_documents", "load"]
