"""One dataset, put together from the messages in its header: type, shape, layout, filters and fill value."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.attributes import DIMENSION_LIST, Hdf5Attribute, read_attributes
from chunkbook.formats.hdf5.data_layout import ChunkedLayout, ContiguousLayout, parse_data_layout
from chunkbook.formats.hdf5.dataspaces import Dataspace, parse_dataspace
from chunkbook.formats.hdf5.datatypes import Datatype, parse_datatype
from chunkbook.formats.hdf5.file import Hdf5File
from chunkbook.formats.hdf5.filters import parse_filter_pipeline
from chunkbook.formats.hdf5.object_headers import MessageType, ObjectHeader, message_body
from chunkbook.model.index import Enum
from chunkbook.model.layout import Codec, Layout
from chunkbook.model.limits import MAX_AXIS_LENGTH, check_shape

_FILL_VALUE_DEFINED = 0x20
"""A flag of a version 3 fill value message."""
_WRITE_TIME_NEVER = 1


@dataclass(frozen=True, slots=True, eq=False)
class DatasetDescription:
    """What a dataset is, free of addresses. Equal messages give the same object, also in different files."""

    dataspace: Dataspace
    shape: tuple[int, ...]
    """The dataspace's axes, and then those of an array type."""
    layout: Layout
    value_dtype: np.dtype[Any]
    attributes: tuple[Hdf5Attribute, ...]
    enum: Enum = ()
    fill_value: bytes = b""
    """Empty only if none is set. The layout's `fill` is also empty if it is zero."""


class Hdf5Dataset(NamedTuple):
    """A dataset in one file: its description, and the addresses that go with it there."""

    address: int
    description: DatasetDescription
    data_layout: ContiguousLayout | ChunkedLayout
    scale_addresses: tuple[int, ...]
    """The address of each axis's dimension scale, or 0. It is empty if no scale is attached."""


def read_dataset(file: Hdf5File, header: ObjectHeader) -> Hdf5Dataset:
    """Read the dataset with this header. One that chunkbook cannot represent raises UnsupportedError."""
    if MessageType.EXTERNAL_DATA_FILES in header.messages:
        raise UnsupportedError("its data is kept in other files; h5repack copies it in")
    datatype = parse_datatype(message_body(file, header, MessageType.DATATYPE), file.sizes)
    dataspace = parse_dataspace(message_body(file, header, MessageType.DATASPACE), file.sizes)
    if dataspace is None:
        raise UnsupportedError("an empty (null) dataspace has no array form")
    data_layout = parse_data_layout(header.messages[MessageType.DATA_LAYOUT][0], file.sizes)
    item_size = datatype.stored.itemsize
    _check_layout_fits(data_layout, dataspace.shape, item_size)
    attributes, scale_addresses = _read_attributes_and_scales(file, header)

    chunk_shape = None
    codecs: tuple[Codec, ...] = ()
    if isinstance(data_layout, ChunkedLayout):
        chunk_shape = data_layout.chunk_dims[:-1]
        codecs = parse_filter_pipeline(message_body(file, header, MessageType.FILTER_PIPELINE), file.sizes, item_size)
    fill_value = _read_fill_value(file, header)
    description = _describe(datatype, dataspace, chunk_shape, codecs, fill_value, attributes)
    return Hdf5Dataset(header.address, description, data_layout, scale_addresses)


def read_shape_and_attributes(file: Hdf5File, header: ObjectHeader) -> Hdf5Dataset | None:
    """Return a stand-in for a dataset whose values cannot be read, or None if it has no usable shape either.

    Other variables need it, because it may define a dimension or lengthen an unlimited one.
    """
    dataspace = parse_dataspace(message_body(file, header, MessageType.DATASPACE), file.sizes)
    if dataspace is None or max(dataspace.shape, default=0) > MAX_AXIS_LENGTH:
        return None
    attributes, scale_addresses = _read_attributes_and_scales(file, header)
    any_dtype = np.dtype("u1")
    description = DatasetDescription(dataspace, dataspace.shape, Layout(any_dtype), any_dtype, attributes)
    return Hdf5Dataset(header.address, description, ContiguousLayout(address=None), scale_addresses)


def _check_layout_fits(data_layout: ContiguousLayout | ChunkedLayout, shape: tuple[int, ...], item_size: int) -> None:
    if isinstance(data_layout, ChunkedLayout):
        if data_layout.chunk_dims[len(shape) :] != (item_size,) or 0 in data_layout.chunk_dims:
            raise FormatError("damaged: an HDF5 dataset's chunks do not fit its shape or type")
    elif data_layout.address is not None and data_layout.size not in (None, prod(shape) * item_size):
        raise FormatError("damaged: an HDF5 dataset's storage does not fit its shape")


def _read_attributes_and_scales(
    file: Hdf5File, header: ObjectHeader
) -> tuple[tuple[Hdf5Attribute, ...], tuple[int, ...]]:
    """Keep the addresses of the dimension scales apart from the other attributes, which files can then share."""
    attributes = []
    scale_addresses = ()
    for attribute in read_attributes(file, header):
        if attribute.name == DIMENSION_LIST:
            scale_addresses = attribute.value
        else:
            attributes.append(attribute)
    return tuple(attributes), scale_addresses


def _read_fill_value(file: Hdf5File, header: ObjectHeader) -> bytes:
    """Return the bytes that unwritten storage reads as, or none.

    Where filling is switched off, unwritten storage is undefined. It then reads as zeros, as in h5py.
    """
    body = message_body(file, header, MessageType.FILL_VALUE)
    if not body:
        return _after_its_size(message_body(file, header, MessageType.OLD_FILL_VALUE))
    version = body[0]
    if version == 3:
        flags = body[1]
        write_time = (flags >> 2) & 0x03
        is_defined = flags & _FILL_VALUE_DEFINED
        size_and_value = body[2:]
    else:
        write_time = body[2]
        is_defined = body[3]
        size_and_value = body[4:]
    if not is_defined or write_time == _WRITE_TIME_NEVER:
        return b""
    return _after_its_size(size_and_value)


def _after_its_size(size_and_value: bytes) -> bytes:
    """Return a value that follows its size in 4 bytes. A size of -1 means that there is none."""
    size = int.from_bytes(size_and_value[:4], "little", signed=True)
    return size_and_value[4 : 4 + max(size, 0)]


@lru_cache(1024)
def _describe(
    datatype: Datatype,
    dataspace: Dataspace,
    chunk_shape: tuple[int, ...] | None,
    codecs: tuple[Codec, ...],
    fill_value: bytes,
    attributes: tuple[Hdf5Attribute, ...],
) -> DatasetDescription:
    # An array type, such as three floats in each cell, becomes further axes of a plain type.
    type_shape = datatype.stored.shape
    dtype = datatype.stored.base
    shape = dataspace.shape + type_shape
    check_shape(shape, dtype.itemsize)
    check_shape(chunk_shape or (), datatype.stored.itemsize)

    if fill_value and len(fill_value) != datatype.stored.itemsize:
        raise FormatError("damaged: an HDF5 fill value does not fit its type")
    element_fill = fill_value[: dtype.itemsize]
    if fill_value != element_fill * prod(type_shape):
        raise UnsupportedError("the fill value of its array type differs from element to element")

    layout = Layout(
        dtype,
        chunks=None if chunk_shape is None else chunk_shape + type_shape,
        codecs=codecs,
        fill=element_fill if any(element_fill) else b"",
    )
    # A layout cannot say that trailing spaces are only padding, so the parser reads such text itself.
    has_padding = datatype.is_space_padded and dtype.itemsize > 1
    return DatasetDescription(
        dataspace=dataspace,
        shape=shape,
        layout=layout,
        value_dtype=np.dtype(object) if has_padding else datatype.value.base,
        attributes=attributes,
        enum=datatype.enum,
        fill_value=element_fill,
    )
