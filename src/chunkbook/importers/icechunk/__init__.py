"""The main branch of an Icechunk repository, of specification 1 or 2.

Its files are read directly, because the library tells neither the checksums of references nor, before version 2,
their offsets. A branch names a snapshot, which lists the groups and arrays. Each array names manifests, which say
where its chunks are.
"""

from chunkbook.importers.icechunk.repository import load

__all__ = ["load"]
