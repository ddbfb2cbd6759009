"""Rewriting a dataset as a real Zarr store.

`driver` runs a conversion from start to end. `output_arrays` decides what the store's arrays are, with the help of
`shapes`, `packing` and `compression`. `planning` fits the copying into the memory that `budget` allows. `copying`
moves one block at a time, here or on a `cluster`, and `chunk_writer` encodes and stores it. `advice` compares chunk
shapes and codecs without converting anything.
"""

from chunkbook.convert.driver import convert
from chunkbook.convert.settings import Settings, open_output

__all__ = ["Settings", "convert", "open_output"]
