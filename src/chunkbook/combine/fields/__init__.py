"""GRIB files as the join sees them: with the names, groups and dimensions that all of them together need.

The parser sees one file at a time. Whether `step` is a dimension, or whether two sums of rain need two names,
shows only in the whole set. `presenting` is the place to start reading.
"""

from chunkbook.combine.fields.presenting import presented_parts

__all__ = ["presented_parts"]
