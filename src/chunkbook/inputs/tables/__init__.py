"""Tables that name the files of a build, and give each its labels."""

from chunkbook.inputs.tables.rows import Table, parse_table, rows_of, with_table_rows

__all__ = ["Table", "parse_table", "rows_of", "with_table_rows"]
