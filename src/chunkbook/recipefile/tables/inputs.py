"""inputs.parquet: the files, folders and globs that the build was given, which an update looks at again."""

from collections.abc import Sequence

import pyarrow as pa

from chunkbook.model.limits import MAX_TABLE_VALUES
from chunkbook.model.options import Input
from chunkbook.recipefile import file_names, names
from chunkbook.recipefile.archive import Archive
from chunkbook.recipefile.tables.columns import string_column
from chunkbook.recipefile.tables.parquet import ParquetMember, to_parquet

_SCHEMA = pa.schema({"location": pa.string(), "pattern": pa.string(), "start": pa.string()})


def dump_inputs(inputs: Sequence[Input], recipe: str) -> bytes:
    """Return the Parquet file of these inputs, for a recipe at the location `recipe`."""
    starts = []
    for item in inputs:
        starts += file_names.inputs_to_stored(recipe, [item.start]) if item.start else [""]
    return to_parquet({
        "location": string_column(file_names.inputs_to_stored(recipe, [item.location for item in inputs])),
        "pattern": string_column([file_names.to_unicode(item.pattern) for item in inputs]),
        "start": string_column(starts),
    })  # fmt: skip


def load_inputs(archive: Archive) -> list[Input]:
    """Return a recipe's inputs, with absolute paths."""
    inputs = []
    for row in ParquetMember(archive, names.INPUTS, _SCHEMA, range(MAX_TABLE_VALUES)).whole().to_pylist():
        location = file_names.from_stored(archive.location, row["location"])
        start = file_names.from_stored(archive.location, row["start"]) if row["start"] else ""
        inputs.append(Input(location=location, pattern=file_names.to_locale(row["pattern"]), start=start))
    return inputs
