"""The name of a recipe file, and the names of the members inside it."""

from chunkbook.storage import locations

ENDING = ".recipe"

DOCUMENT = "recipe.json"
VALUES = "values.parquet"
PIECES = "pieces.parquet"
SOURCES = "sources.parquet"
ANCHORS = "anchors.parquet"
INPUTS = "inputs.parquet"
FILES = "files.parquet"
FILE_ATTRS = "attributes.parquet"
INDEXES = "indexes.json.zst"


def chunk_part(number: int) -> str:
    """Return the name of the member that holds one part of the chunk table."""
    return f"chunks/{number}.parquet"


def is_recipe(location: str) -> bool:
    """Return whether a path or URL names a recipe. Only the name is looked at."""
    return locations.file_name(location).lower().endswith(ENDING)
