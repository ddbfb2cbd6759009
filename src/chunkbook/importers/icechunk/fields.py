"""The number of each field that is read from Icechunk's FlatBuffers, table by table."""

OBJECT_ID_BYTES = 12
"""The size of the identifier of a snapshot, a manifest or a chunk."""
NODE_ID_BYTES = 8
"""The size of the identifier of a group or an array."""

# The file 'repo', of specification 2.
REPO_BRANCHES = 2
REPO_SNAPSHOTS = 4
REPO_CONFIG = 9

BRANCH_NAME = 0
BRANCH_SNAPSHOT_INDEX = 1

SNAPSHOT_INFO_ID = 0

# A snapshot.
SNAPSHOT_NODES = 2

NODE_ID = 0
NODE_PATH = 1
NODE_ZARR_JSON = 2
NODE_DATA = 4

ARRAY_DATA_MANIFESTS = 2

MANIFEST_REF_ID = 0
MANIFEST_REF_EXTENTS = 1

# A manifest.
MANIFEST_ARRAYS = 1
MANIFEST_LOCATION_DICTIONARY = 2

ARRAY_MANIFEST_NODE_ID = 0
ARRAY_MANIFEST_REFS = 1

CHUNK_POSITION = 0
CHUNK_INLINE = 1
CHUNK_OFFSET = 2
CHUNK_LENGTH = 3
CHUNK_ID = 4
CHUNK_LOCATION = 5
CHUNK_ETAG = 6
CHUNK_LAST_MODIFIED = 7
CHUNK_COMPRESSED_LOCATION = 8
