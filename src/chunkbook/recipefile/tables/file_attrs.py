"""attributes.parquet: each source's value of the attributes that differ among the files."""

from itertools import chain

import pyarrow as pa

from chunkbook.model.dataset import FileAttrs
from chunkbook.model.limits import MAX_TABLE_VALUES
from chunkbook.recipefile import names
from chunkbook.recipefile.archive import Archive
from chunkbook.recipefile.refusals import damaged
from chunkbook.recipefile.tables.columns import repeated_string_column, string_column
from chunkbook.recipefile.tables.parquet import ParquetMember, to_parquet

_SCHEMA = pa.schema([("owner", pa.string()), ("name", pa.string()), ("value", pa.string())])


def dump_file_attrs(file_attrs: FileAttrs) -> bytes:
    """Return the Parquet file. Each attribute has a row for each source, in the order of the sources."""
    lengths = list(map(len, file_attrs.values()))
    columns = {
        "owner": repeated_string_column([owner for owner, _ in file_attrs], lengths),
        "name": repeated_string_column([name for _, name in file_attrs], lengths),
        "value": string_column(list(chain.from_iterable(file_attrs.values()))),
    }
    return to_parquet(columns)


def load_file_attrs(archive: Archive, source_count: int) -> FileAttrs:
    """Return what `dump_file_attrs` wrote for a recipe with this many sources."""
    table = ParquetMember(archive, names.FILE_ATTRS, _SCHEMA, range(MAX_TABLE_VALUES)).whole().to_pydict()
    file_attrs: dict[tuple[str, str], list[str]] = {}
    for owner, name, value in zip(table["owner"], table["name"], table["value"], strict=True):
        file_attrs.setdefault((owner, name), []).append(value)
    if any(len(values) != source_count for values in file_attrs.values()):
        raise damaged(archive.location, f"its {names.FILE_ATTRS} does not have a row for each source")
    return file_attrs
