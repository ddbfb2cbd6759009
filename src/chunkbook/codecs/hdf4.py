"""Codecs of HDF4 chunks. docs/sources/hdf4.md specifies them."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.layout import Codec

ZEROS = -1
"""In place of an offset: a run that was never written."""

_HAS_PREAMBLE = 1 << 16
_VALUES_AT_ONCE = 1 << 16


def _within(size: int, limit: int) -> int:
    if not 0 <= size <= limit:
        raise FormatError(f"it claims to hold {size:,} bytes, more than its shape allows")
    return size


@lru_cache(16)
def _runs_by_length(params: tuple[int, ...]) -> dict[int, list[tuple[int, int]]]:
    lists, at = {}, 0
    while at < len(params):
        length, count = params[at : at + 2]
        runs = params[at + 2 : (at := at + 2 + 2 * _within(count, len(params)))]
        lists[length] = list(zip(runs[::2], runs[1::2], strict=True))
    return lists


def _blocks(data: Any, codec: Codec, limit: int) -> bytes:
    """A decoder is not told which chunk it has, so the length of the range picks the list of runs."""
    if (runs := _runs_by_length(codec.params).get(len(data))) is None:
        raise FormatError("its linked blocks are not listed")
    _within(sum(abs(length) for _, length in runs), len(data) + limit)
    return b"".join([bytes(length) if at == ZEROS else data[at : at + length] for at, length in runs])


def _run_lengths(data: Any, codec: Codec, limit: int) -> bytearray:
    (size,), data = codec.params, bytes(data)
    result, at = bytearray(), 0
    _within(size, limit)
    while len(result) < size and at < len(data):
        if (count := data[at]) & 0x80:
            result += data[at + 1 : at + 2] * (count - 0x80 + 3)
            at += 2
        else:
            result += data[at + 1 : at + count + 2]
            at += count + 2
    return result[:size]


def _bit_fields(data: Any, codec: Codec, limit: int) -> Any:
    size, width, highest, bits, signed, ones = codec.params
    if width not in (1, 2, 4, 8) or not 0 < bits <= highest + 1 <= 8 * width:
        raise FormatError("its bit field lies outside its type")
    stored, top = np.frombuffer(data, np.uint8), 8 * width - 1 - highest
    result = np.empty((_within(size, limit) // width, width), np.uint8)
    for first in range(0, len(result), _VALUES_AT_ONCE):
        count = min(len(result) - first, _VALUES_AT_ONCE)
        fields = np.unpackbits(stored[first * bits // 8 : -(-(first + count) * bits // 8)])
        values = np.full((count, 8 * width), bool(ones), np.uint8)
        values[:, top : top + bits] = fields[: count * bits].reshape(count, bits)
        if signed:
            values[:, :top] = values[:, top, None]
        result[first : first + count] = np.packbits(values, axis=1)
    return result.ravel()


def _skipping_huffman(data: Any, codec: Codec, limit: int) -> bytearray:
    """Jones's splay-tree prefix code, with one tree for each byte of a value."""
    size, skip = codec.params
    if not 0 < skip <= 256:
        raise FormatError(f"it claims {skip:,} Huffman trees")
    # Node n's children are in slots 2n and 2n + 1. Nodes from 256 on are the leaves.
    trees = [(list(range(512)), list(range(512))) for _ in range(skip)]
    bits, result = iter(np.unpackbits(np.frombuffer(data, np.uint8)).tobytes()), bytearray()
    for n in range(_within(size, limit)):
        (node_in, slot_of), node = trees[n % skip], 0
        for bit in bits:
            if (node := node_in[2 * node + bit]) >= 256:
                break
        else:
            break
        result.append(node - 256)
        while node and (parent := slot_of[node] >> 1):  # swap with the uncle, and go on from the grandparent
            own, other = slot_of[node], slot_of[parent] ^ 1
            uncle = node_in[other]
            node_in[own], node_in[other], slot_of[node], slot_of[uncle] = uncle, node, other, own
            node = other >> 1
    return result


def _szip(data: Any, codec: Codec, limit: int) -> Any:
    size, options, block, bits, line = codec.params
    if options & _HAS_PREAMBLE:
        is_plain, length = struct.unpack_from(">BI", data)
        data = data[5 : 5 + length]
        if is_plain:
            return data
    if not (0 < block <= 64 and 0 < bits <= 64 and 0 < line <= 1 << 16):
        raise FormatError("its szip parameters are impossible")
    return imagecodecs.szip_decode(data, options & ~_HAS_PREAMBLE, block, bits, line, out=_within(size, limit))


DECODERS: dict[str, Callable[[Any, Codec, int], Any]] = {
    "hdf4-blocks": _blocks,
    "hdf4-rle": _run_lengths,
    "hdf4-nbit": _bit_fields,
    "hdf4-huffman": _skipping_huffman,
    "hdf4-szip": _szip,
}
