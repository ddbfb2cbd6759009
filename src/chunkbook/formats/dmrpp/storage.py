"""Where a variable's bytes lie in the data file, and how they are encoded."""

from collections.abc import Mapping
from itertools import accumulate
from math import gcd, prod
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.dmrpp.datatypes import INDEX_DIRECTLY
from chunkbook.formats.dmrpp.fills import fill_bytes
from chunkbook.formats.linked import linked_table
from chunkbook.model.attrs import Array
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides, chunk_grid
from chunkbook.model.limits import MAX_CHUNKS, check_chunk_count
from chunkbook.storage.handle import Range

_FILTERS = ("shuffle", "deflate", "fletcher32")
"""Those that are read, in the order in which they are usually applied."""
_HEAP_POINTER_BYTES = 16
"""HDF5 stores this much in place of a string of variable length."""
_MAX_ADDRESS = (1 << 62) - 1


def chunk_elements(variable: Element) -> list[Element]:
    """Return the elements that give an offset and a length: a variable's chunks, or HDF4's linked blocks."""
    return [*variable.iterfind("chunk"), *variable.iterfind("chunks/chunk"), *variable.iterfind("chunks/block")]


def chunk_settings(variable: Element) -> Mapping[str, str]:
    """Return what holds for all of a variable's chunks, such as `byteOrder` and `compressionType`."""
    chunks = variable.find("chunks")
    return {} if chunks is None else chunks.attrib


def stored_string_dtype(variable: Element, shape: tuple[int, ...]) -> np.dtype[Any]:
    """Work out the length of strings for which the sidecar states none, from the size of their one chunk.

    Raises UnsupportedError for strings of variable length, which are only pointers in the data file.
    """
    chunks = chunk_elements(variable)
    settings = chunk_settings(variable)
    is_one_plain_chunk = len(chunks) == 1 and "compressionType" not in settings
    if is_one_plain_chunk and "variable-length" not in settings.get("fillValue", ""):
        size = int(chunks[0].attrib["nBytes"])
        if size == prod(shape):
            return np.dtype("S1")
        may_be_pointer = size == _HEAP_POINTER_BYTES and "fillValue" not in settings
        if not shape and size > 0 and not may_be_pointer:
            return np.dtype(f"S{size}")
    raise UnsupportedError(f"the sidecar does not hold its strings, or say how long they are; {INDEX_DIRECTLY}")


def locate_variable(
    variable: Element, shape: tuple[int, ...], dtype: np.dtype[Any], fill_attribute: Any, *, states_filter_order: bool
) -> tuple[Layout, Storage]:
    """Return how a variable is encoded and where its bytes lie. Raises UnsupportedError if the sidecar says too little.

    Args:
        variable: The variable's element.
        shape: Its shape.
        dtype: Its stored type.
        fill_attribute: Its `_FillValue`, or None.
        states_filter_order: False for early sidecars, which list the filters in any order.
    """
    if 0 in shape:
        return Layout(dtype), None
    settings = chunk_settings(variable)
    written = [element for element in chunk_elements(variable) if int(element.attrib["nBytes"])]
    chunks = _chunk_shape(variable, shape)
    fill = fill_bytes(settings.get("fillValue", ""), dtype, fill_attribute)
    codecs = _codecs(settings.get("compressionType", "").split(), dtype.itemsize, prod(chunks), states_filter_order)

    if not written:
        if fill is None or variable.find("chunks") is None:
            raise UnsupportedError(f"the sidecar gives neither its bytes nor a fill value; {INDEX_DIRECTLY}")
        return Layout(dtype, fill=fill), None
    has_several_chunks = any("chunkPositionInArray" in element.attrib for element in written[1:])
    if not codecs and chunks == shape and not has_several_chunks:
        return _locate_plain(_merged_ranges(written), shape, dtype, fill or b"")

    layout, table = _locate_chunks(written, shape, Layout(dtype, chunks, codecs, fill or b""), states_filter_order)
    if fill is None and not table[:, 1].all():
        raise UnsupportedError(f"the sidecar gives no fill value for its unwritten chunks; {INDEX_DIRECTLY}")
    return layout, table


def _chunk_shape(variable: Element, shape: tuple[int, ...]) -> tuple[int, ...]:
    stated = variable.findtext("chunks/chunkDimensionSizes", "").split()
    chunks = tuple(map(int, stated)) if stated else shape
    if len(chunks) != len(shape) or min(chunks, default=1) < 1:
        raise FormatError(f"damaged: the chunks of {variable.get('name')!r} do not fit its shape")
    return chunks


def _codecs(filters: list[str], item_size: int, chunk_cells: int, states_filter_order: bool) -> tuple[Codec, ...]:
    for name in filters:
        if name not in _FILTERS:
            raise UnsupportedError(f"the filter {name} is not read through a sidecar; {INDEX_DIRECTLY}")
    if not states_filter_order:
        filters = sorted(filters, key=_FILTERS.index)
    codecs = tuple(Codec(name, (item_size,)) if name == "shuffle" else Codec(name) for name in filters)
    if not states_filter_order and len(filters) > 1 and filters[-1] == "fletcher32":
        # netCDF applies the checksum first and h5py last. Early sidecars do not tell the two apart.
        checksum = Codec("fletcher32-if-present", (chunk_cells * item_size,))
        return checksum, *codecs[:-1], checksum
    return codecs


def _merged_ranges(blocks: list[Element]) -> list[Range]:
    """Return the offset and length of each block, with neighbours made one."""
    ranges: list[Range] = []
    previous_end = None
    for block in blocks:
        offset = int(block.attrib["offset"])
        length = int(block.attrib["nBytes"])
        if offset < 0 or length < 0 or offset + length > _MAX_ADDRESS:
            raise FormatError("damaged: the sidecar holds an impossible address")
        if offset == previous_end:
            last_offset, last_length = ranges[-1]
            ranges[-1] = last_offset, last_length + length
        else:
            ranges.append((offset, length))
        previous_end = offset + length
    return ranges


def _locate_plain(
    ranges: list[Range], shape: tuple[int, ...], dtype: np.dtype[Any], fill: bytes
) -> tuple[Layout, Storage]:
    """Locate unfiltered values. If they lie in several blocks, cut them into chunks that never span two."""
    size = prod(shape) * dtype.itemsize
    block_offsets, block_lengths = zip(*ranges, strict=True)
    if sum(block_lengths) < size:
        raise UnsupportedError(
            f"the sidecar gives it {sum(block_lengths):,} bytes where {size:,} are needed; {INDEX_DIRECTLY}"
        )
    if block_lengths[0] >= size:
        return Layout(dtype, fill=fill), Strided(block_offsets[0], c_strides(shape, dtype.itemsize))

    block_starts = [0, *accumulate(block_lengths)]  # counted in the variable's own bytes
    common_bytes = gcd(size, *[start for start in block_starts if start < size])
    chunks = _largest_chunks_dividing(common_bytes // dtype.itemsize, shape)
    chunk_bytes = prod(chunks) * dtype.itemsize
    if common_bytes % dtype.itemsize or size // chunk_bytes > MAX_CHUNKS:
        raise UnsupportedError(f"its linked blocks do not divide into chunks; {INDEX_DIRECTLY}")

    chunk_starts = np.arange(0, size, chunk_bytes)
    block = np.searchsorted(block_starts, chunk_starts, "right") - 1
    table = np.zeros((len(chunk_starts), 3), np.int64)
    table[:, 0] = np.array(block_offsets)[block] + chunk_starts - np.array(block_starts)[block]
    table[:, 1] = chunk_bytes
    return Layout(dtype, chunks, fill=fill), table


def _largest_chunks_dividing(cells: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the largest chunk shape whose cells are consecutive in C order, and whose size divides `cells`."""
    chunks: list[int] = []
    for length in reversed(shape):
        chunk_length = gcd(cells, length)
        chunks.insert(0, chunk_length)
        # Only a chunk that spans this axis can be longer than 1 on the slower ones.
        cells = cells // length if chunk_length == length else 1
    return tuple(chunks)


def _locate_chunks(
    written: list[Element], shape: tuple[int, ...], layout: Layout, states_filter_order: bool
) -> tuple[Layout, Array]:
    """Return the chunk table, and the layout with a codec added if some chunks lie in linked blocks."""
    assert layout.chunks is not None
    count = prod(chunk_grid(shape, layout.chunks))
    check_chunk_count(count, MAX_CHUNKS + len(written))
    blocks_by_row = _blocks_by_row(written, shape, layout.chunks)
    ranges_by_row = {row: _merged_ranges(blocks) for row, blocks in blocks_by_row.items()}
    linked_layout, table = linked_table(layout, count, ranges_by_row)

    # Bit n of a filter mask says that filter n was skipped for that chunk.
    filter_bits = (1 << len(layout.codecs)) - 1
    masks = [int(blocks[0].get("fm", 0)) & filter_bits for blocks in blocks_by_row.values()]
    if any(masks) and not states_filter_order:
        raise UnsupportedError(f"the sidecar masks filters whose order it does not give; {INDEX_DIRECTLY}")
    table[list(blocks_by_row), 2] |= np.array(masks, np.int64)
    return linked_layout, table


def _blocks_by_row(written: list[Element], shape: tuple[int, ...], chunks: tuple[int, ...]) -> dict[int, list[Element]]:
    """Return each chunk's blocks in order, by its row in the chunk table. Most chunks are one block."""
    row_strides = c_strides(chunk_grid(shape, chunks))
    blocks_by_row: dict[int, list[Element]] = {}
    for element in sorted(written, key=lambda block: int(block.get("LinkedBlockIndex", 0))):
        corner = _first_cell(element, chunks)
        if any(index >= length for index, length in zip(corner, shape, strict=True)):
            continue  # left behind when the array shrank
        row = sum(index // chunk * stride for index, chunk, stride in zip(corner, chunks, row_strides, strict=True))
        is_linked_block = element.tag == "block" or "LinkedBlockIndex" in element.attrib
        if row in blocks_by_row and not is_linked_block:
            raise FormatError("damaged: the sidecar lists one chunk twice")
        blocks_by_row.setdefault(row, []).append(element)
    return blocks_by_row


def _first_cell(element: Element, chunks: tuple[int, ...]) -> list[int]:
    """Return the index in the array at which a chunk starts."""
    stated = element.get("chunkPositionInArray", "").strip("[] ")
    if not stated or not chunks:
        return [0] * len(chunks)
    corner = [int(index) for index in stated.split(",")]
    if len(corner) != len(chunks) or any(index < 0 or index % n for index, n in zip(corner, chunks, strict=True)):
        raise FormatError(f"damaged: no chunk can start at [{stated}]")
    return corner
