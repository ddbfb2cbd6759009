"""The Parquet tables of a recipe, each in a module of its own."""

from chunkbook.recipefile.tables.chunks import PART_ROWS, StoredChunks, dump_chunks
from chunkbook.recipefile.tables.file_attrs import dump_file_attrs, load_file_attrs
from chunkbook.recipefile.tables.inputs import dump_files, dump_inputs, load_files, load_inputs
from chunkbook.recipefile.tables.pieces import StoredPieces, VariablePieces, dump_pieces
from chunkbook.recipefile.tables.sources import StoredSources, dump_sources
from chunkbook.recipefile.tables.values import dump_values, load_values

__all__ = [
    "PART_ROWS",
    "StoredChunks",
    "StoredPieces",
    "StoredSources",
    "VariablePieces",
    "dump_chunks",
    "dump_file_attrs",
    "dump_files",
    "dump_inputs",
    "dump_pieces",
    "dump_sources",
    "dump_values",
    "load_file_attrs",
    "load_files",
    "load_inputs",
    "load_values",
]
