"""What a decoder is: a function that undoes one codec, from bytes to bytes."""

from collections.abc import Callable
from typing import Any, TypeAlias

from chunkbook.errors import FormatError
from chunkbook.model.layout import Codec

Buffer: TypeAlias = Any
"""bytes, a memoryview of bytes, or a flat uint8 array."""

Decoder: TypeAlias = Callable[[Buffer, Codec, int], Buffer]
"""It takes the encoded bytes, the codec with its parameters, and a limit on the size of what it may produce."""


def check_declared_size(size: int, limit: int) -> None:
    """Refuse a stream whose own header says that it decodes to more than `limit` bytes."""
    if size > limit:
        raise FormatError(f"it claims to hold {size:,} bytes, more than its shape allows")
