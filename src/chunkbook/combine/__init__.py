"""Making one dataset of many indexed files.

`combine` runs three stages. Each returns a value and changes none of its arguments.

1. `normalise` regroups the files by variable and makes them comparable. It returns a `Collection`.
2. `arrange` decides which dimensions the files are joined along, and where on each axis every file lies.
3. `assemble` puts each variable's pieces in those places, and checks that pieces which overlap agree.

The modules beside these packages are what the stages share.
"""

from chunkbook.combine.assemble.overlaps import resolve_overlaps
from chunkbook.combine.attributes import merge_attrs
from chunkbook.combine.combining import Combined, combine
from chunkbook.combine.dates.coverage import coverages
from chunkbook.combine.dates.names import find_dates
from chunkbook.combine.dates.patterns import DateFormat, NamePattern
from chunkbook.combine.lone_files import LoneFiles
from chunkbook.combine.source_arrays import ArrayPieces, SourceArrays

__all__ = [
    "ArrayPieces",
    "Combined",
    "DateFormat",
    "LoneFiles",
    "NamePattern",
    "SourceArrays",
    "combine",
    "coverages",
    "find_dates",
    "merge_attrs",
    "resolve_overlaps",
]
