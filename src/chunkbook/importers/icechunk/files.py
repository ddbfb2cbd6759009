"""The names of an Icechunk repository's files, and the header and compression around their FlatBuffers."""

import struct
from base64 import b32encode

import pyarrow as pa

from chunkbook.errors import FormatError
from chunkbook.importers.icechunk.flatbuffers import FlatTables, root_table

_MAGIC = "ICE🧊CHUNK".encode()
_HEADER = struct.Struct("12x24xBxB")
"""The magic and the writer's name, then the specification's version, the type of file, and its compression."""
_NEWEST_VERSION = 2
_MAX_FLATBUFFER_BYTES = 1 << 31
_BLOCK_BYTES = 4 << 20
_TO_CROCKFORD = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789ABCDEFGHJKMNPQRSTVWXYZ")


def file_name(identifier: bytes) -> str:
    """Return the name of the file of a snapshot, a manifest or a chunk: its identifier in Crockford's base 32."""
    return b32encode(identifier).rstrip(b"=").translate(_TO_CROCKFORD).decode()


def parse_file(key: str, data: bytes) -> FlatTables:
    """Return the root table of a metadata file, given its key for messages, and its bytes."""
    if not data.startswith(_MAGIC) or len(data) < _HEADER.size:
        raise FormatError(f"damaged: {key} is no Icechunk file")
    version, is_compressed = _HEADER.unpack_from(data)
    if version > _NEWEST_VERSION:
        raise FormatError(f"version {version} of Icechunk's format is not supported")
    body = data[_HEADER.size :]
    return root_table(_decompress(key, body) if is_compressed else body)


def _decompress(key: str, data: bytes) -> bytes:
    """The zstd stream does not state its size, so it is read in blocks, up to a limit."""
    stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd")
    blocks = []
    try:
        while block := stream.read_buffer(_BLOCK_BYTES).to_pybytes():  # `read` leaks its block if it fails
            blocks.append(block)
            if len(blocks) * _BLOCK_BYTES > _MAX_FLATBUFFER_BYTES:
                raise FormatError(f"damaged: {key} is larger than its format allows")
    except OSError as error:
        raise FormatError(f"damaged: {key} cannot be decompressed") from error
    return b"".join(blocks)
