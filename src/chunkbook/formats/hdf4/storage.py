"""Where a data set's values lie: plain, in linked blocks, compressed or in chunks."""

import struct
from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.codecs.hdf4 import ZEROS
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf4.elements import CHUNKED, COMPRESSED, COMPRESSED_BYTES, Elements, Key
from chunkbook.formats.hdf4.records import DataSet, attribute_values, parse_table, stored_type, table_bytes
from chunkbook.formats.linked import linked_table
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides, chunk_grid
from chunkbook.model.limits import CHUNK_ROW_BYTES, MAX_AXES, MAX_CHUNKS, check_chunk_count
from chunkbook.storage.handle import Range

_NONE, _RLE, _NBIT, _HUFFMAN, _DEFLATE, _SZIP = range(6)
_SLAB_BYTES = 1 << 16
_MAX_BYTES = 1 << 40
_UNSIGNED_CHAR = 3
_DEFAULT_FILLS = {1: -127, 2: -32767, 4: -2147483647, 8: -9223372036854775806}
_DEFAULT_FLOAT = 9.969209968386869e36


class Stored(NamedTuple):
    shape: tuple[int, ...]
    layout: Layout
    storage: Storage


def locate(elements: Elements, data_set: DataSet) -> Stored:
    dtype, shape, key = stored_type(data_set.number_type), data_set.shape, data_set.data
    if len(shape) > MAX_AXES or prod(filter(None, shape)) > _MAX_BYTES:
        raise FormatError(f"damaged: {data_set.name!r} claims the shape {shape}")
    if key is None or key not in elements:
        return Stored(shape, Layout(dtype, fill=_fill(data_set, dtype)), None)
    way, header = elements.special(key)
    if way == CHUNKED:
        return _chunked(elements, data_set, dtype, header)
    size, codecs, runs = _stream(elements, key)
    if data_set.is_unlimited:
        shape = (size // (prod(shape[1:]) * dtype.itemsize), *shape[1:])
    needed = prod(shape) * dtype.itemsize
    if not size or not needed:
        return Stored(shape, Layout(dtype, fill=_fill(data_set, dtype)), None)
    if size < data_set.skip + needed or (codecs and size != needed):
        raise UnsupportedError(f"it holds {size:,} bytes where its shape needs {needed:,}")
    if codecs:
        return Stored(shape, *linked_table(Layout(dtype, shape, codecs), 1, {0: runs}))
    if runs[0][0] != ZEROS and runs[0][1] >= data_set.skip + needed:
        return Stored(shape, Layout(dtype), Strided(runs[0][0] + data_set.skip, c_strides(shape, dtype.itemsize)))
    # Scattered blocks are cut into slabs of whole records, so that a part can be read without the rest.
    record = needed // shape[0]
    records = min(max(_SLAB_BYTES // record, 1), shape[0])
    slabs = dict(enumerate(_slabs(runs, needed, records * record)))
    return Stored(shape, *linked_table(Layout(dtype, (records, *shape[1:])), len(slabs), slabs))


def _fill(data_set: DataSet, dtype: np.dtype[Any]) -> bytes:
    """What the HDF4 library reads where nothing was written. Unsigned types get the bits of the signed default."""
    given = np.ravel(attribute_values(data_set.attrs).get("_FillValue", ()))
    if given.size and (given.dtype.kind == "S") == (dtype.kind == "S"):
        with np.errstate(invalid="ignore", over="ignore"):
            return given[:1].astype(dtype).tobytes()
    if dtype.kind == "S" or data_set.number_type[1] == _UNSIGNED_CHAR:
        return b""
    return np.array(_DEFAULT_FLOAT if dtype.kind == "f" else _DEFAULT_FILLS[dtype.itemsize]).astype(dtype).tobytes()


def _stream(elements: Elements, key: Key) -> tuple[int, tuple[Codec, ...], list[Range]]:
    """An element's plain size, its compression, and its stored bytes."""
    way, header = elements.special(key)
    if way != COMPRESSED:
        runs = elements.runs(key)
        return sum(length for _, length in runs), (), runs
    size, ref, _, coder = struct.unpack_from(">IHHH", header, 2)
    if not size:
        return 0, (), []
    if not (runs := elements.runs((COMPRESSED_BYTES, ref))):
        raise FormatError("damaged: compressed data was declared but never written")
    if coder == _NONE:
        return min(size, sum(length for _, length in runs)), (), runs
    return size, (_codec(coder, header[12:], size),), runs


def _codec(coder: int, details: bytes, size: int) -> Codec:
    if coder == _DEFLATE:
        return Codec("deflate")
    if coder == _RLE:
        return Codec("hdf4-rle", (size,))
    if coder == _HUFFMAN:
        return Codec("hdf4-huffman", (size, *struct.unpack_from(">I", details)))
    if coder == _NBIT:
        code, signed, ones, highest, bits = struct.unpack_from(">IHHII", details)
        width = stored_type(bytes([1, code & 0xFF, 0, 1])).itemsize
        return Codec("hdf4-nbit", (size, width, highest, bits, signed, ones))
    if coder == _SZIP:
        _, line, options, bits, block = struct.unpack_from(">IIIBB", details)
        return Codec("hdf4-szip", (size, options, block, bits, line))
    raise UnsupportedError(f"its HDF4 compression {coder} is not read")


def _chunked(elements: Elements, data_set: DataSet, dtype: np.dtype[Any], header: bytes) -> Stored:
    item, tag, ref, rank = struct.unpack_from(">IHH4xI", header, 17)
    axes = struct.unpack_from(f">{3 * min(rank, MAX_AXES)}I", header, 33)
    shape, chunks, fill = axes[1::3], axes[2::3], header[37 + 12 * rank :][:item]
    if data_set.is_unlimited:
        raise UnsupportedError("it is both chunked and unlimited")
    if shape != data_set.shape or not item == len(fill) == dtype.itemsize or not 0 < prod(chunks) * item < 1 << 31:
        raise FormatError(f"damaged: the chunks of {data_set.name!r} do not fit its shape or type")
    check_chunk_count(prod(grid := chunk_grid(shape, chunks)), MAX_CHUNKS)
    elements.source.spend(prod(grid) * CHUNK_ROW_BYTES, UnsupportedError)
    entry = np.dtype([("place", ">i4", (rank,)), ("key", ">u2", (2,))])
    entries = np.frombuffer(table_bytes(elements, ref, parse_table(elements.read((tag, ref)))), entry)
    rows = np.ravel_multi_index(tuple(entries["place"].T), grid).tolist()
    written, chains = {}, set()
    for row, key in zip(rows, entries["key"].tolist(), strict=True):
        size, codecs, written[row] = _stream(elements, tuple(key))
        if size != prod(chunks) * item:
            raise FormatError(f"damaged: a chunk of {data_set.name!r} holds {size:,} bytes")
        chains.add(codecs)
    if len(chains) > 1:
        raise UnsupportedError("its chunks are compressed in different ways")
    return Stored(shape, *linked_table(Layout(dtype, chunks, next(iter(chains), ()), fill), prod(grid), written))


def _slabs(runs: list[Range], total: int, size: int) -> Iterator[list[Range]]:
    """The first `total` bytes in parts of `size`. The last is padded."""
    slab, room = [], size
    for offset, length in runs:
        while taken := min(length, room, total):
            slab.append((offset, taken))
            offset += 0 if offset == ZEROS else taken
            length, room, total = length - taken, room - taken, total - taken
            if not room:
                yield slab
                slab, room = [], size
    if slab:
        yield [*slab, (ZEROS, room)]
