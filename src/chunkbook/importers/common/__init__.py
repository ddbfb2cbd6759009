"""What the importers of Zarr, kerchunk and Icechunk share.

All three describe Zarr arrays, and differ only in where the metadata and the chunks are. Each finds the metadata
documents, and hands them to `dataset.make_dataset` with a function that gives an array's `ChunkReferences`.
"""
