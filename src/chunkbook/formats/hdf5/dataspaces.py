"""The dataspace message, which gives the shape of a dataset or attribute."""

from functools import lru_cache
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import FieldReader, FieldSizes

_MAX_RANK = 32
_HAS_MAX_SHAPE = 0x01
_NULL_DATASPACE = 2


class Dataspace(NamedTuple):
    """A shape, and the shape that it may grow to. An unlimited axis has None in `max_shape`."""

    shape: tuple[int, ...]
    max_shape: tuple[int | None, ...]


@lru_cache(1024)
def parse_dataspace(body: bytes, sizes: FieldSizes) -> Dataspace | None:
    """Return what a dataspace message says, or None for the null dataspace, which has no elements at all."""
    version, rank, flags, dataspace_type = body[:4]
    if version not in (1, 2) or rank > _MAX_RANK:
        raise FormatError("damaged: an HDF5 dataspace has an impossible version or rank")
    if version == 2 and dataspace_type == _NULL_DATASPACE:
        return None
    fields = FieldReader(body, sizes, position=8 if version == 1 else 4)
    shape = fields.numbers(rank, sizes.length)
    max_shape = fields.numbers(rank, sizes.length) if flags & _HAS_MAX_SHAPE else shape
    if any(length > max_length for length, max_length in zip(shape, max_shape, strict=True)):
        raise FormatError("damaged: an HDF5 dataspace is larger than its own limit")
    unlimited = 256**sizes.length - 1
    return Dataspace(shape, tuple([None if length == unlimited else length for length in max_shape]))
