"""values.parquet: the arrays that a recipe holds itself, such as coordinates. Each is one row."""

from collections.abc import Sequence

import pyarrow as pa

from chunkbook.model.attrs import Array
from chunkbook.recipefile import names
from chunkbook.recipefile.archive import Archive
from chunkbook.recipefile.tables.columns import binary_column, list_column, string_column
from chunkbook.recipefile.tables.parquet import ParquetMember, to_parquet
from chunkbook.recipefile.values import dump_array

_SCHEMA = pa.schema({"bytes": pa.binary(), "text": pa.list_(pa.string())})


def dump_values(arrays: Sequence[Array]) -> bytes:
    """Return the Parquet file of these arrays."""
    rows = [dump_array(values) for values in arrays]
    return to_parquet({
        "bytes": binary_column([data for data, _ in rows]),
        "text": list_column([strings for _, strings in rows], string_column),
    })  # fmt: skip


def load_values(archive: Archive, max_rows: int) -> list[tuple[bytes, list[str]]]:
    """Return the bytes and strings of each array, from which `load_array` makes it."""
    table = ParquetMember(archive, names.VALUES, _SCHEMA, range(max_rows + 1)).whole()
    return [(row["bytes"], row["text"]) for row in table.to_pylist()]
