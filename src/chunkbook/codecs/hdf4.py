"""Decoders for the chunks of HDF4 data sets. docs/codecs.md specifies each encoding.

Each takes the encoded bytes, the codec with its parameters, and the most bytes that it may produce.
"""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from chunkbook.codecs.hdf5 import decode_szip
from chunkbook.errors import FormatError
from chunkbook.model.layout import Codec

ZEROS = -1
"""Stands in place of the offset of a block that was never written, and so reads as zeros."""

_RLE_REPEAT_BIT = 0x80
_RLE_SHORTEST_REPEAT = 3
_NBIT_VALUES_AT_ONCE = 1 << 16
_SZ_H4_REV_2 = 1 << 16
"""The option which says that a szip stream comes after a flag and its length."""
_SZIP_PREAMBLE = struct.Struct(">BI")


def _check_size(size: int, limit: int) -> None:
    if not 0 <= size <= limit:
        raise FormatError(f"it claims to hold {size:,} bytes, more than its shape allows")


@lru_cache(16)
def _blocks_by_range_length(params: tuple[int, ...]) -> dict[int, list[tuple[int, int]]]:
    """Unpack the parameters of 'hdf4-blocks' into each chunk's list of offsets and lengths."""
    blocks = {}
    start = 0
    while start < len(params):
        range_length, count = params[start : start + 2]
        _check_size(count, len(params))
        end = start + 2 + 2 * count
        numbers = params[start + 2 : end]
        blocks[range_length] = list(zip(numbers[::2], numbers[1::2], strict=True))
        start = end
    return blocks


def _join_linked_blocks(data: Any, codec: Codec, limit: int) -> bytes:
    # A decoder is not told which chunk it has, so the length of the range picks the list of blocks.
    blocks = _blocks_by_range_length(codec.params).get(len(data))
    if blocks is None:
        raise FormatError("its linked blocks are not listed")
    _check_size(sum(abs(length) for _, length in blocks), len(data) + limit)
    return b"".join([bytes(length) if offset == ZEROS else data[offset : offset + length] for offset, length in blocks])


def _decode_run_lengths(data: Any, codec: Codec, limit: int) -> bytearray:
    (size,) = codec.params
    _check_size(size, limit)
    data = bytes(data)
    result = bytearray()
    position = 0
    while len(result) < size and position < len(data):
        control = data[position]
        position += 1
        if control & _RLE_REPEAT_BIT:
            repeats = control - _RLE_REPEAT_BIT + _RLE_SHORTEST_REPEAT
            result += data[position : position + 1] * repeats
            position += 1
        else:
            count = control + 1
            result += data[position : position + count]
            position += count
    return result[:size]


def _decode_nbit(data: Any, codec: Codec, limit: int) -> Any:
    """Put each packed field of bits back into its place in a whole value."""
    size, width, highest_bit, bit_count, is_signed, fills_with_ones = codec.params
    if width not in (1, 2, 4, 8) or not 0 < bit_count <= highest_bit + 1 <= 8 * width:
        raise FormatError("its bit field lies outside its type")
    _check_size(size, limit)
    stored = np.frombuffer(data, np.uint8)
    bits_above = 8 * width - 1 - highest_bit
    result = np.empty((size // width, width), np.uint8)
    # Each bit takes a byte while it is worked on, so the values are done in batches.
    for first in range(0, len(result), _NBIT_VALUES_AT_ONCE):
        count = min(len(result) - first, _NBIT_VALUES_AT_ONCE)
        fields = np.unpackbits(stored[first * bit_count // 8 : ((first + count) * bit_count + 7) // 8])
        bits = np.full((count, 8 * width), bool(fills_with_ones), np.uint8)
        bits[:, bits_above : bits_above + bit_count] = fields[: count * bit_count].reshape(count, bit_count)
        if is_signed:
            bits[:, :bits_above] = bits[:, bits_above, None]
        result[first : first + count] = np.packbits(bits, axis=1)
    return result.ravel()


class _SplayTree:
    """A prefix code that adapts to what it has decoded, by Douglas Jones's method.

    The children of node n lie in the slots 2n and 2n + 1. Node 0 is the root, and node 256 + b is the leaf of byte b.
    """

    def __init__(self) -> None:
        self._node_in_slot = list(range(512))
        self._slot_of_node = list(range(512))

    def decode_byte(self, bits: Iterator[int]) -> int | None:
        """Follow the bits down to a leaf, and move that nearer to the root. Return None if they run out."""
        node_in_slot = self._node_in_slot
        slot_of_node = self._slot_of_node
        node = 0
        for bit in bits:
            node = node_in_slot[2 * node + bit]
            if node >= 256:
                break
        else:
            return None
        byte = node - 256

        # Swap the node with its uncle, and go on from its grandparent.
        while node:
            slot = slot_of_node[node]
            parent = slot >> 1
            if not parent:
                break
            uncle_slot = slot_of_node[parent] ^ 1
            uncle = node_in_slot[uncle_slot]
            node_in_slot[slot] = uncle
            slot_of_node[uncle] = slot
            node_in_slot[uncle_slot] = node
            slot_of_node[node] = uncle_slot
            node = uncle_slot >> 1
        return byte


def _decode_skipping_huffman(data: Any, codec: Codec, limit: int) -> bytearray:
    """Each byte of a value has a tree of its own, so the trees take turns."""
    size, tree_count = codec.params
    if not 0 < tree_count <= 256:
        raise FormatError(f"it claims {tree_count:,} Huffman trees")
    _check_size(size, limit)
    trees = [_SplayTree() for _ in range(tree_count)]
    bits = iter(np.unpackbits(np.frombuffer(data, np.uint8)).tobytes())
    result = bytearray()
    for position in range(size):
        byte = trees[position % tree_count].decode_byte(bits)
        if byte is None:
            break  # the caller reports a result that is too short
        result.append(byte)
    return result


def _decode_szip(data: Any, codec: Codec, limit: int) -> Any:
    size, options, pixels_per_block, bits_per_pixel, pixels_per_line = codec.params
    if options & _SZ_H4_REV_2:
        is_left_plain, length = _SZIP_PREAMBLE.unpack_from(data)
        data = data[_SZIP_PREAMBLE.size : _SZIP_PREAMBLE.size + length]
        if is_left_plain:
            return data
    _check_size(size, limit)
    options &= ~_SZ_H4_REV_2
    return decode_szip(data, (options, pixels_per_block, bits_per_pixel, pixels_per_line), size)


DECODERS: dict[str, Callable[[Any, Codec, int], Any]] = {
    "hdf4-blocks": _join_linked_blocks,
    "hdf4-rle": _decode_run_lengths,
    "hdf4-nbit": _decode_nbit,
    "hdf4-huffman": _decode_skipping_huffman,
    "hdf4-szip": _decode_szip,
}
