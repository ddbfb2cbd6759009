"""The cache of each file's index, which spares an update or a resumed build reading the file again.

It is no part of the format. Only the very code that wrote a cache uses it, and any other indexes the files anew.
"""

from chunkbook.recipefile.indexes.dumping import dump_indexes, make_standalone
from chunkbook.recipefile.indexes.loading import load_indexes

__all__ = ["dump_indexes", "load_indexes", "make_standalone"]
