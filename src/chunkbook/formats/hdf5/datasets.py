"""A dataset's messages: type, shape, layout, filters and fill value."""

import struct
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.attributes import SCALES, Attribute, read_attributes
from chunkbook.formats.hdf5.datatypes import Dataspace, Datatype, parse_dataspace, parse_datatype
from chunkbook.formats.hdf5.file import Fields, File, Sizes
from chunkbook.formats.hdf5.objects import Kind, Message, ObjectHeader, body_of
from chunkbook.model.layout import Codec, Layout
from chunkbook.model.limits import MAX_AXIS_LENGTH, check_shape

PLAIN, BTREE_1, SINGLE, IMPLICIT, FIXED_ARRAY, EXTENSIBLE_ARRAY, BTREE_2 = range(-1, 6)

_NEVER_FILL = 1
_INDEX_PARAMETER_BYTES = {SINGLE: 0, IMPLICIT: 0, FIXED_ARRAY: 1, EXTENSIBLE_ARRAY: 5, BTREE_2: 6}
_CODECS = {
    1: "deflate", 2: "shuffle", 3: "fletcher32", 4: "szip", 307: "bzip2",
    32000: "lzf", 32001: "blosc", 32004: "lz4", 32008: "bitshuffle", 32015: "zstd",
}  # fmt: skip
_OTHER_FILTERS = {5: "n-bit", 6: "scale-offset", 32013: "zfp", 32017: "SZ", 32024: "SZ3", 32026: "Blosc2"}


class Placement(NamedTuple):
    """The layout message."""

    indexing: int
    address: int | None
    chunks: tuple[int, ...] | None = None
    """The chunk's shape, then the size of an element."""
    size: int | None = None
    """The stored bytes of plain data or of a single filtered chunk."""
    mask: int = 0
    plain_edges: bool = False
    """Chunks that reach past the shape skip the filters."""


@dataclass(frozen=True, slots=True, eq=False)
class Description:
    """What a dataset is, free of addresses. Equal messages give the same object."""

    space: Dataspace
    shape: tuple[int, ...]
    """The dataspace's axes, then those of an array type."""
    layout: Layout
    value_dtype: np.dtype[Any]
    members: tuple[tuple[str, int], ...]
    attributes: tuple[Attribute, ...]
    fill: bytes
    """Empty only if none is set. The layout does not tell that from zero."""


class Dataset(NamedTuple):
    address: int
    description: Description
    placement: Placement
    scales: tuple[int, ...]


def read_outline(file: File, header: ObjectHeader) -> Dataset | None:
    """Of a dataset that cannot be read, what other variables need: it may define or lengthen a dimension."""
    if (space := parse_dataspace(body_of(file, header, Kind.DATASPACE), file.sizes)) is None:
        return None
    if max(space.shape, default=0) > MAX_AXIS_LENGTH:
        return None
    attributes, scales = _attributes_and_scales(file, header)
    description = Description(space, space.shape, Layout(np.dtype("u1")), np.dtype("u1"), (), attributes, b"")
    return Dataset(header.address, description, Placement(PLAIN, None), scales)


def _attributes_and_scales(file: File, header: ObjectHeader) -> tuple[tuple[Attribute, ...], tuple[int, ...]]:
    attributes = read_attributes(file, header)
    scales = next((attribute.value for attribute in attributes if attribute.name == SCALES), ())
    return tuple([attribute for attribute in attributes if attribute.name != SCALES]), scales


def read_dataset(file: File, header: ObjectHeader) -> Dataset:
    if Kind.EXTERNAL in header.messages:
        raise UnsupportedError("its data is kept in other files; h5repack copies it in")
    datatype = parse_datatype(body_of(file, header, Kind.DATATYPE), file.sizes)
    space = parse_dataspace(body_of(file, header, Kind.DATASPACE), file.sizes)
    if space is None:
        raise UnsupportedError("an empty (null) dataspace has no array form")
    placement = _parse_layout(header.messages[Kind.LAYOUT][0], file.sizes)
    item = datatype.stored.itemsize
    if placement.chunks is None:
        if placement.address is not None and placement.size not in (None, prod(space.shape) * item):
            raise FormatError("damaged: an HDF5 dataset's storage does not fit its shape")
    elif placement.chunks[len(space.shape) :] != (item,) or 0 in placement.chunks:
        raise FormatError("damaged: an HDF5 dataset's chunks do not fit its shape or type")
    attributes, scales = _attributes_and_scales(file, header)
    description = _describe(
        datatype,
        space,
        placement.chunks,
        body_of(file, header, Kind.FILTERS),
        _parse_fill(body_of(file, header, Kind.FILL), body_of(file, header, Kind.OLD_FILL)),
        attributes,
    )
    return Dataset(header.address, description, placement, scales)


@lru_cache(1024)
def _describe(
    datatype: Datatype,
    space: Dataspace,
    chunks: tuple[int, ...] | None,
    filters: bytes,
    fill: bytes,
    attributes: tuple[Attribute, ...],
) -> Description:
    inner, dtype = datatype.stored.shape, datatype.stored.base
    check_shape(space.shape + inner, dtype.itemsize)
    check_shape(() if chunks is None else chunks[:-1], datatype.stored.itemsize)
    if fill and len(fill) != datatype.stored.itemsize:
        raise FormatError("damaged: an HDF5 fill value does not fit its type")
    if fill != fill[: dtype.itemsize] * prod(inner):
        raise UnsupportedError("the fill value of its array type differs from element to element")
    layout = Layout(
        dtype,
        chunks=None if chunks is None else chunks[:-1] + inner,
        codecs=_parse_filters(filters, datatype.stored.itemsize) if filters and chunks else (),
        fill=fill[: dtype.itemsize] if any(fill) else b"",
    )
    return Description(
        space, space.shape + inner, layout, datatype.value.base, datatype.members, attributes, fill[: dtype.itemsize]
    )


def _parse_layout(message: Message, sizes: Sizes) -> Placement:
    fields = Fields(message.body, sizes)
    version = fields.number(1)
    if not 1 <= version <= 5:
        raise UnsupportedError(f"HDF5 layout version {version} is newer than this chunkbook knows")
    if version < 3:
        rank, kind = fields.take(7)[:2]
        address = fields.address() if kind else None
        dims = tuple([fields.number(4) for _ in range(rank)])
        if kind:
            return Placement(BTREE_1, address, dims) if kind == 2 else Placement(PLAIN, address)
    else:
        kind = fields.number(1)
    if kind == 0:  # compact data has an address like any other
        size = fields.number(4 if version < 3 else 2)
        fields.take(size)
        return Placement(PLAIN, message.address + fields.at - size, size=size)
    if kind == 1:
        return Placement(PLAIN, fields.address(), size=fields.length())
    if kind != 2:
        raise UnsupportedError("a virtual dataset; index the files that it refers to")
    if version == 3:
        rank, address = fields.number(1), fields.address()
        return Placement(BTREE_1, address, tuple([fields.number(4) for _ in range(rank)]))
    flags, rank, width = fields.take(3)
    chunks, index = tuple([fields.number(width) for _ in range(rank)]), fields.number(1)
    if index not in _INDEX_PARAMETER_BYTES:
        raise UnsupportedError(f"HDF5 chunk index type {index} is newer than this chunkbook knows")
    stored, mask = (fields.length(), fields.number(4)) if index == SINGLE and flags & 2 else (None, 0)
    fields.take(_INDEX_PARAMETER_BYTES[index])
    return Placement(index, fields.address(), chunks, stored, mask, bool(flags & 1))


def _parse_fill(body: bytes, old: bytes) -> bytes:
    """Where filling is switched off, unwritten storage is undefined. It reads as zeros, as in h5py."""
    if not body:
        value = old
    elif body[0] == 3:
        value = body[2:] if body[1] & 0x20 and body[1] >> 2 & 3 != _NEVER_FILL else b""
    else:
        value = body[4:] if body[3] and body[2] != _NEVER_FILL else b""
    return value[4 : 4 + max(int.from_bytes(value[:4], "little", signed=True), 0)]


def _parse_filters(body: bytes, item_size: int) -> tuple[Codec, ...]:
    version, count = body[:2]
    at, codecs = 8 if version == 1 else 2, []
    for _ in range(count):
        (number,) = struct.unpack_from("<H", body, at)
        named = version == 1 or number >= 256
        name_size = struct.unpack_from("<H", body, at + 2)[0] if named else 0
        (length,) = struct.unpack_from("<H", body, at + (6 if named else 4))
        at += (8 if named else 6) + name_size
        codecs.append(_codec(number, struct.unpack_from(f"<{length}I", body, at), item_size))
        at += 4 * (length + length % 2 if version == 1 else length)
    return tuple(codecs)


def _codec(number: int, values: tuple[int, ...], item_size: int) -> Codec:
    """Keeps only what decoding needs, so that deflate levels 4 and 5 are one layout."""
    if number not in _CODECS:
        name = _OTHER_FILTERS.get(number, f"number {number}")
        raise UnsupportedError(f"the HDF5 filter {name} is not supported; rewrite it with nccopy -d4 or h5repack")
    name = _CODECS[number]
    if name == "shuffle":
        return Codec(name, values[:1] or (item_size,))
    if name == "szip":
        return Codec(name, values[:4])
    if name == "bitshuffle":
        width, block, compressor = (*values[2:], 0, 0, 0)[:3]
        return Codec(name, (width or item_size, block, compressor))
    return Codec(name)
