"""Kerchunk references: Zarr 2 metadata and a row for each chunk, as a JSON file or as a Parquet store."""

from chunkbook.exporters.kerchunk.arrays import plan
from chunkbook.exporters.kerchunk.json_file import write_json, write_references
from chunkbook.exporters.kerchunk.parquet_store import (
    check_parquet_output,
    has_parquet_store,
    has_shapes_of,
    write_parquet,
)
from chunkbook.exporters.kerchunk.rows import CHUNKS_ENDING

__all__ = [
    "CHUNKS_ENDING",
    "check_parquet_output",
    "has_parquet_store",
    "has_shapes_of",
    "plan",
    "write_json",
    "write_parquet",
    "write_references",
]
