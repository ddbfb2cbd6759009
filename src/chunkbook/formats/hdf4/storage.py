"""Where a data set's values lie: plain, in linked blocks, compressed, or in chunks."""

import struct
from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.codecs.hdf4 import ZEROS
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf4.conventions import differ_only_in_sign
from chunkbook.formats.hdf4.elements import (
    DFTAG_COMPRESSED,
    SPECIAL_CHUNKED,
    SPECIAL_COMP,
    ElementDirectory,
    ElementKey,
)
from chunkbook.formats.hdf4.records import (
    DFNT_UCHAR8,
    ScientificDataSet,
    attribute_values,
    number_type_dtype,
    parse_vdata,
    vdata_field_dtype,
    vdata_rows,
)
from chunkbook.formats.linked import linked_table
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides, chunk_grid
from chunkbook.model.limits import CHUNK_ROW_BYTES, MAX_AXES, MAX_CHUNKS, check_chunk_count
from chunkbook.storage.handle import Range

_COMP_CODE_NONE = 0
_COMP_CODE_RLE = 1
_COMP_CODE_NBIT = 2
_COMP_CODE_SKPHUFF = 3
_COMP_CODE_DEFLATE = 4
_COMP_CODE_SZIP = 5

_COMPRESSION_HEADER = struct.Struct(">2xIH2xH")
"""The plain size, the reference number of the compressed bytes, and the coder. The coder's settings follow."""
_CHUNKING_HEADER = struct.Struct(">17xIHH4xI")
"""The bytes of a value, the tag and reference number of the chunk table, and the rank."""

_SLAB_BYTES = 1 << 16
_MAX_CELLS = 1 << 40
_MAX_CHUNK_BYTES = (1 << 31) - 1
_DEFAULT_INTEGER_FILLS = {1: -127, 2: -32767, 4: -2147483647, 8: -9223372036854775806}
"""By the bytes of a value. Unsigned types get the same bits."""
_DEFAULT_FLOAT_FILL = 9.969209968386869e36


class DataSetStorage(NamedTuple):
    """How to read a data set. Its shape includes the true length of an unlimited dimension."""

    shape: tuple[int, ...]
    layout: Layout
    storage: Storage


class _ElementBytes(NamedTuple):
    """The stored bytes of a whole data set or of one chunk."""

    plain_size: int
    codecs: tuple[Codec, ...]
    ranges: list[Range]


def locate_data_set(elements: ElementDirectory, data_set: ScientificDataSet) -> DataSetStorage:
    """Return where a data set's values lie and how they are encoded. Raises UnsupportedError if they cannot be read."""
    dtype = number_type_dtype(data_set.number_type)
    shape = data_set.shape
    if len(shape) > MAX_AXES or prod(length for length in shape if length) > _MAX_CELLS:
        raise FormatError(f"damaged: {data_set.name!r} claims the shape {shape}")

    key = data_set.data_element
    if key is None or key not in elements:
        return _unwritten(data_set, shape, dtype)
    special_code, header = elements.special_header(key)
    if special_code == SPECIAL_CHUNKED:
        return _locate_chunks(elements, data_set, dtype, header)

    size, codecs, ranges = _element_bytes(elements, key)
    if data_set.is_unlimited:
        record_bytes = prod(shape[1:]) * dtype.itemsize
        shape = (size // record_bytes, *shape[1:])
    needed = prod(shape) * dtype.itemsize
    if not size or not needed:
        return _unwritten(data_set, shape, dtype)
    if size < data_set.data_start + needed or (codecs and size != needed):
        raise UnsupportedError(f"it holds {size:,} bytes where its shape needs {needed:,}")

    if codecs:
        layout, table = linked_table(Layout(dtype, shape, codecs), 1, {0: ranges})
        return DataSetStorage(shape, layout, table)
    offset, length = ranges[0]
    if offset != ZEROS and length >= data_set.data_start + needed:
        strided = Strided(offset + data_set.data_start, c_strides(shape, dtype.itemsize))
        return DataSetStorage(shape, Layout(dtype), strided)
    return _locate_scattered(ranges, shape, dtype)


def _unwritten(data_set: ScientificDataSet, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DataSetStorage:
    return DataSetStorage(shape, Layout(dtype, fill=_fill_bytes(data_set, dtype)), None)


def _fill_bytes(data_set: ScientificDataSet, dtype: np.dtype[Any]) -> bytes:
    """Return the value that the HDF4 library reads where nothing was written. Empty bytes stand for zero."""
    is_text = dtype.kind == "S"
    stated = np.ravel(attribute_values(data_set.attrs).get("_FillValue", ()))
    if stated.size and (stated.dtype.kind == "S") == is_text:
        with np.errstate(invalid="ignore", over="ignore"):
            fill = stated[:1].astype(dtype)
        if dtype.kind in "iu" and fill[0] != stated[0] and not differ_only_in_sign(stated.dtype, dtype):
            raise UnsupportedError(f"it was never written, and its type cannot hold its _FillValue of {stated[0]}")
        return fill.tobytes()
    type_code = data_set.number_type[1]
    if is_text or type_code == DFNT_UCHAR8:
        return b""
    default = _DEFAULT_FLOAT_FILL if dtype.kind == "f" else _DEFAULT_INTEGER_FILLS[dtype.itemsize]
    return np.array(default).astype(dtype).tobytes()


def _element_bytes(elements: ElementDirectory, key: ElementKey) -> _ElementBytes:
    special_code, header = elements.special_header(key)
    if special_code != SPECIAL_COMP:
        ranges = elements.ranges(key)
        return _ElementBytes(_total_length(ranges), (), ranges)

    plain_size, ref, coder = _COMPRESSION_HEADER.unpack_from(header)
    if not plain_size:
        return _ElementBytes(0, (), [])
    ranges = elements.ranges((DFTAG_COMPRESSED, ref))
    if not ranges:
        raise FormatError("damaged: compressed data was declared but never written")
    if coder == _COMP_CODE_NONE:
        return _ElementBytes(min(plain_size, _total_length(ranges)), (), ranges)
    codec = _codec(coder, header[_COMPRESSION_HEADER.size :], plain_size)
    return _ElementBytes(plain_size, (codec,), ranges)


def _total_length(ranges: list[Range]) -> int:
    return sum(length for _, length in ranges)


def _codec(coder: int, settings: bytes, plain_size: int) -> Codec:
    """Return the codec for one of HDF4's coders. docs/codecs.md explains the parameters."""
    if coder == _COMP_CODE_DEFLATE:
        return Codec("deflate")
    if coder == _COMP_CODE_RLE:
        return Codec("hdf4-rle", (plain_size,))
    if coder == _COMP_CODE_SKPHUFF:
        (tree_count,) = struct.unpack_from(">I", settings)
        return Codec("hdf4-huffman", (plain_size, tree_count))
    if coder == _COMP_CODE_NBIT:
        type_code, is_signed, fills_with_ones, highest_bit, bit_count = struct.unpack_from(">IHHII", settings)
        dtype = vdata_field_dtype(type_code & 0xFF)
        if dtype is None:
            raise UnsupportedError(f"its HDF4 number type {type_code} is not read")
        return Codec("hdf4-nbit", (plain_size, dtype.itemsize, highest_bit, bit_count, is_signed, fills_with_ones))
    if coder == _COMP_CODE_SZIP:
        pixels_per_line, options, bits_per_pixel, pixels_per_block = struct.unpack_from(">4xIIBB", settings)
        return Codec("hdf4-szip", (plain_size, options, pixels_per_block, bits_per_pixel, pixels_per_line))
    raise UnsupportedError(f"its HDF4 compression {coder} is not read")


def _locate_chunks(
    elements: ElementDirectory, data_set: ScientificDataSet, dtype: np.dtype[Any], header: bytes
) -> DataSetStorage:
    """Locate a chunked data set, given its special header. Each chunk is an element of its own."""
    item_size, table_tag, table_ref, rank = _CHUNKING_HEADER.unpack_from(header)
    # Each axis has a flag, its length and its chunks' length. The fill value follows, after its own length.
    axes = struct.unpack_from(f">{3 * min(rank, MAX_AXES)}I", header, _CHUNKING_HEADER.size)
    shape = axes[1::3]
    chunks = axes[2::3]
    fill_start = _CHUNKING_HEADER.size + 12 * rank + 4
    fill = header[fill_start : fill_start + item_size]
    chunk_bytes = prod(chunks) * item_size

    if data_set.is_unlimited:
        raise UnsupportedError("it is both chunked and unlimited")
    fits_type = item_size == len(fill) == dtype.itemsize
    if shape != data_set.shape or not fits_type or not 0 < chunk_bytes <= _MAX_CHUNK_BYTES:
        raise FormatError(f"damaged: the chunks of {data_set.name!r} do not fit its shape or type")
    grid = chunk_grid(shape, chunks)
    check_chunk_count(prod(grid), MAX_CHUNKS)
    elements.source.spend(prod(grid) * CHUNK_ROW_BYTES, UnsupportedError)

    ranges_by_row = {}
    codec_chains = set()
    for row, key in _written_chunks(elements, (table_tag, table_ref), grid):
        chunk = _element_bytes(elements, key)
        if chunk.plain_size != chunk_bytes:
            raise FormatError(f"damaged: a chunk of {data_set.name!r} holds {chunk.plain_size:,} bytes")
        ranges_by_row[row] = chunk.ranges
        codec_chains.add(chunk.codecs)
    if len(codec_chains) > 1:
        raise UnsupportedError("its chunks are compressed in different ways")
    codecs = codec_chains.pop() if codec_chains else ()
    layout, table = linked_table(Layout(dtype, chunks, codecs, fill), prod(grid), ranges_by_row)
    return DataSetStorage(shape, layout, table)


def _written_chunks(
    elements: ElementDirectory, table_key: ElementKey, grid: tuple[int, ...]
) -> Iterator[tuple[int, ElementKey]]:
    """Read HDF4's table of chunks. Return each one's number in C order, and the element that holds it."""
    _, table_ref = table_key
    rows = vdata_rows(elements, table_ref, parse_vdata(elements.read(table_key)))
    entries = np.frombuffer(rows, [("position", ">i4", (len(grid),)), ("key", ">u2", (2,))])
    numbers = np.ravel_multi_index(tuple(entries["position"].T), grid)
    keys = [(tag, ref) for tag, ref in entries["key"].tolist()]
    return zip(numbers.tolist(), keys, strict=True)


def _locate_scattered(ranges: list[Range], shape: tuple[int, ...], dtype: np.dtype[Any]) -> DataSetStorage:
    """Cut plain values in linked blocks into slabs of whole records, so that a part can be read without the rest."""
    record_bytes = prod(shape[1:]) * dtype.itemsize
    records_per_slab = min(max(_SLAB_BYTES // record_bytes, 1), shape[0])
    slabs = dict(enumerate(_cut_into_slabs(ranges, shape[0] * record_bytes, records_per_slab * record_bytes)))
    layout, table = linked_table(Layout(dtype, (records_per_slab, *shape[1:])), len(slabs), slabs)
    return DataSetStorage(shape, layout, table)


def _cut_into_slabs(ranges: list[Range], total_bytes: int, slab_bytes: int) -> Iterator[list[Range]]:
    """Yield the ranges of each slab of the first `total_bytes`. The last slab is padded with zeros."""
    slab = []
    room_in_slab = slab_bytes
    remaining = total_bytes
    for offset, length in ranges:
        while length and remaining:
            taken = min(length, room_in_slab, remaining)
            slab.append((offset, taken))
            if offset != ZEROS:
                offset += taken
            length -= taken
            remaining -= taken
            room_in_slab -= taken
            if not room_in_slab:
                yield slab
                slab = []
                room_in_slab = slab_bytes
    if slab:
        yield [*slab, (ZEROS, room_in_slab)]
