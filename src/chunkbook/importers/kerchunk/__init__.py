"""kerchunk's references, as one JSON file or as a folder of Parquet files."""

from chunkbook.importers.kerchunk.json_references import load_json
from chunkbook.importers.kerchunk.parquet_references import load_parquet

__all__ = ["load_json", "load_parquet"]
