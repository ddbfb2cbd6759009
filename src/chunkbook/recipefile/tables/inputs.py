"""What an update looks at again: inputs.parquet has what the build was given, and files.parquet what that gave."""

from collections.abc import Sequence

import pyarrow as pa

from chunkbook.model.limits import MAX_TABLE_VALUES
from chunkbook.model.options import Input
from chunkbook.recipefile import file_names, names
from chunkbook.recipefile.archive import Archive
from chunkbook.recipefile.tables.columns import string_column
from chunkbook.recipefile.tables.parquet import ParquetMember, to_parquet

_SCHEMA = pa.schema({"location": pa.string(), "pattern": pa.string(), "start": pa.string()})
_ROW_FIELD = pa.field("row", pa.string())
_FILES_SCHEMA = pa.schema([("location", pa.string())])


def dump_inputs(inputs: Sequence[Input], recipe: str) -> bytes:
    """Return the Parquet file of these inputs, for a recipe at the location `recipe`."""
    starts = []
    for item in inputs:
        starts += file_names.inputs_to_stored(recipe, [item.start]) if item.start else [""]
    columns = {
        "location": file_names.inputs_to_stored(recipe, [item.location for item in inputs]),
        "pattern": [file_names.to_unicode(item.pattern) for item in inputs],
        "start": starts,
    }
    if any(item.row for item in inputs):
        columns["row"] = [item.row for item in inputs]
    return to_parquet({name: string_column(texts) for name, texts in columns.items()})


def load_inputs(archive: Archive) -> list[Input]:
    """Return a recipe's inputs, with absolute paths."""
    inputs = []
    member = ParquetMember(archive, names.INPUTS, _SCHEMA, range(MAX_TABLE_VALUES), optional=[_ROW_FIELD])
    for row in member.whole().to_pylist():
        location = file_names.from_stored(archive.location, row["location"])
        start = file_names.from_stored(archive.location, row["start"]) if row["start"] else ""
        inputs.append(Input(location, file_names.to_locale(row["pattern"]), start, row.get("row", "")))
    return inputs


def dump_files(files: Sequence[str], recipe: str) -> bytes:
    """Return the Parquet file of these locations, for a recipe at the location `recipe`."""
    return to_parquet({"location": string_column(file_names.to_stored(recipe, files))})


def load_files(archive: Archive) -> list[str]:
    """Return the absolute locations of the files that a recipe was made from."""
    table = ParquetMember(archive, names.FILES, _FILES_SCHEMA, range(MAX_TABLE_VALUES)).whole()
    return [file_names.from_stored(archive.location, stored) for stored in table["location"].to_pylist()]
