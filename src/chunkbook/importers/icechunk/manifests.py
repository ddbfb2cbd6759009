"""The references in Icechunk's manifests.

A chunk is *inline*, with its bytes in the manifest; *native*, in one of the repository's own chunk files; or
*virtual*, in some other file that a URL names.
"""

from collections.abc import Callable

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.extras import require
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.references import (
    CHUNK,
    COLUMN_COUNT,
    FILE,
    LENGTH,
    OFFSET,
    ChunkReferences,
    InlineChunks,
    Numbering,
    ReferredFile,
    stack_rows,
)
from chunkbook.importers.icechunk import fields
from chunkbook.importers.icechunk.files import file_name
from chunkbook.importers.icechunk.flatbuffers import FlatTables
from chunkbook.model.attrs import Array
from chunkbook.model.layout import c_strides
from chunkbook.storage import trees

_MAX_URL_BYTES = 1 << 14


class ManifestReader:
    """Gathers the references of one array from each of its manifests.

    `root` is the repository's location, and `resolve_url` turns the URL of a virtual chunk into a location of ours.
    """

    def __init__(self, root: str, array: ZarrArray, node_id: bytes, resolve_url: Callable[[str], str]) -> None:
        self._root = root
        self._grid = array.grid
        self._node_id = node_id
        self._resolve_url = resolve_url
        self._files = Numbering[ReferredFile]()
        self._inline = InlineChunks()
        self._blocks: list[Array] = []

    def add(self, manifest: FlatTables, starts: Array, stops: Array) -> None:
        """Take the array's references from a manifest that answers for this box of the chunk grid."""
        arrays = manifest.table_vector(fields.MANIFEST_ARRAYS)
        node_ids = arrays.structs(fields.ARRAY_MANIFEST_NODE_ID, fields.NODE_ID_BYTES)
        refs = arrays.take([node_ids.index(self._node_id)]).table_vector(fields.ARRAY_MANIFEST_REFS)
        positions = refs.uint32_vectors(fields.CHUNK_POSITION, len(self._grid))
        # It may still list chunks that another manifest has taken over, or that the array has lost by shrinking.
        is_inside = (starts <= positions) & (positions < stops) & (positions < self._grid)
        is_current = np.flatnonzero(is_inside.all(axis=1))
        refs = refs.take(is_current)

        rows = np.zeros((len(refs), COLUMN_COUNT), np.int64)
        rows[:, CHUNK] = positions[is_current] @ np.array(c_strides(self._grid), np.int64)
        rows[:, OFFSET] = refs.integers(fields.CHUNK_OFFSET, "<u8")
        rows[:, LENGTH] = refs.integers(fields.CHUNK_LENGTH, "<u8")
        is_inline = refs.has(fields.CHUNK_INLINE)
        is_native = refs.has(fields.CHUNK_ID)
        is_virtual = ~(is_inline | is_native)
        if is_inline.any():
            chunks = refs.take(is_inline).byte_strings(fields.CHUNK_INLINE)
            rows[is_inline, FILE:] = [self._inline.add(chunk) for chunk in chunks]
        rows[is_native, FILE] = self._native_files(refs.take(is_native))
        rows[is_virtual, FILE] = self._virtual_files(refs.take(is_virtual), manifest)
        self._blocks.append(rows)

    def references(self) -> ChunkReferences:
        """Return all that has been added."""
        return ChunkReferences(stack_rows(self._blocks), self._files.items(), self._inline.joined())

    def _native_files(self, refs: FlatTables) -> list[int]:
        keys = [f"chunks/{file_name(chunk_id)}" for chunk_id in refs.structs(fields.CHUNK_ID, fields.OBJECT_ID_BYTES)]
        return [self._files.number(ReferredFile(trees.below(self._root, key))) for key in keys]

    def _virtual_files(self, refs: FlatTables, manifest: FlatTables) -> Array:
        # Every reference repeats its file's URL and checksum. Each distinct description is worked out only once.
        descriptions = zip(
            refs.byte_strings(fields.CHUNK_LOCATION),
            refs.byte_strings(fields.CHUNK_COMPRESSED_LOCATION),
            refs.byte_strings(fields.CHUNK_ETAG),
            refs.integers(fields.CHUNK_LAST_MODIFIED, "<u4").tolist(),
            strict=True,
        )
        distinct = Numbering[tuple[bytes, bytes, bytes, int]]()
        positions = list(map(distinct.number, descriptions))

        is_compressed = refs.has(fields.CHUNK_COMPRESSED_LOCATION).any()
        decompress = _url_decompressor(manifest) if is_compressed else None
        file_numbers = []
        for url, compressed_url, etag, last_modified in distinct.items():
            if decompress and not url:
                url = decompress(compressed_url)
            file = ReferredFile(self._resolve_url(url.decode()), etag=etag.decode(), not_modified_after=last_modified)
            file_numbers.append(self._files.number(file))
        return np.array(file_numbers, np.int64)[positions]


def _url_decompressor(manifest: FlatTables) -> Callable[[bytes], bytes]:
    """Icechunk 2 compresses each URL of a large manifest with zstd, and a dictionary that the manifest holds."""
    zstandard = require("zstandard", "icechunk", "An Icechunk repository with compressed locations")
    (dictionary,) = manifest.byte_strings(fields.MANIFEST_LOCATION_DICTIONARY)
    decompressor = zstandard.ZstdDecompressor(zstandard.ZstdCompressionDict(dictionary) if dictionary else None)

    def decompress(compressed: bytes) -> bytes:
        try:
            return decompressor.stream_reader(compressed).read(_MAX_URL_BYTES)
        except zstandard.ZstdError as error:
            raise FormatError("damaged: a location cannot be decompressed") from error

    return decompress
