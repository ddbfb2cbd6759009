"""How to copy an array within a memory budget. All of it is arithmetic on shapes."""

from collections.abc import Sequence
from functools import cache
from math import lcm, log, prod
from typing import NamedTuple

import numpy as np

from chunkbook.convert.shapes import Shape
from chunkbook.convert.targets import Target
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import stored_edges

MAX_DECODES = 2.0
"""Beyond this many decodings of each source chunk, a temporary store is cheaper."""

_WORTHWHILE_BLOCK = 128 << 20
_READ_BUFFERS, _PLAIN_BUFFERS, _CODEC_STATE = 9 << 20, 16 << 20, 8 << 20


class Plan(NamedTuple):
    threads: int
    block: Shape
    """What is held in memory while it is written: a whole number of target chunks."""
    gather: list[list[int]] | None
    """With two passes, where the first one's blocks end on each axis: on the sources' own chunks."""
    decodes: float
    """How often a source chunk is decoded, on average."""
    memory: int


def least_memory(target: Target) -> int:
    """With one thread, and blocks of one chunk."""
    return _per_thread(target) + _least_block(target, stored_edges(target.variable))


def make_plan(target: Target, budget: int, threads: int) -> Plan:
    """`budget` must be at least least_memory."""
    each, edges = _per_thread(target), stored_edges(target.variable)
    threads = min(threads, (budget - _least_block(target, edges)) // each)
    room = budget - threads * each
    block, decodes = _best_block(target, edges, room)
    if decodes <= MAX_DECODES:
        return Plan(threads, block, None, decodes, threads * each + _nbytes(target, block))
    # The first pass grows its blocks the way that the second reads, so that they share few, large parts.
    lengths = list(_largest(edges))
    while growing := [n for n, size in enumerate(target.variable.shape) if lengths[n] < size]:
        axis = max(growing, key=lambda n: block[n] / lengths[n])
        most = room // (_nbytes(target, lengths) // lengths[axis])
        if most <= lengths[axis] or _nbytes(target, lengths) >= 4 * _WORTHWHILE_BLOCK:
            break
        lengths[axis] = min(2 * lengths[axis], most, target.variable.shape[axis])
    gather = [_grouped(along, length) for along, length in zip(edges, lengths, strict=True)]
    return Plan(threads, block, gather, 1.0, threads * each + max(_nbytes(target, block), _nbytes(target, lengths)))


def _least_block(target: Target, edges: Sequence[Array]) -> int:
    return max(_nbytes(target, target.unit), _nbytes(target, _largest(edges)))


def _nbytes(target: Target, shape: Sequence[int]) -> int:
    return prod(map(min, shape, target.variable.shape)) * target.variable.encoding.dtype.itemsize


def _largest(edges: Sequence[Array]) -> Shape:
    return tuple(int(np.diff(along).max(initial=1)) for along in edges)


def _per_thread(target: Target) -> int:
    """The copies that decoding one source chunk and encoding one target chunk make."""
    variable, storing, reading = target.variable, target.storing, 0
    for layout in variable.layouts:
        cells = prod(layout.chunks or (1 << 19,))
        unpacking = cells * (2 * 8 + 2) * variable.encoding.unpack
        decoding = cells * layout.dtype.itemsize * (2 + len(layout.codecs)) if layout.chunks else _PLAIN_BUFFERS
        reading = max(reading, _READ_BUFFERS + decoding + unpacking)
    item = storing.dtype.itemsize if storing.dtype.kind in "iufc" else 4 * storing.dtype.itemsize + 64
    sharding = 2 * prod(target.shards) * item if target.shards else 0
    return reading + prod(target.chunks) * 3 * item + sharding + _CODEC_STATE


def _best_block(target: Target, edges: Sequence[Array], room: int) -> tuple[Shape, float]:
    """Grow from one target chunk, each time by the step that saves the most decoding for its size."""
    shape, block, source = target.variable.shape, list(target.unit), _largest(edges)

    @cache
    def decodes(axis: int, length: int) -> float:
        """A source chunk is decoded once more for each block that begins inside it."""
        borders, along = np.arange(length, shape[axis], length), edges[axis]
        after = np.searchsorted(along, borders)
        return 1 + float((along[after] - along[after - 1])[along[after] != borders].sum()) / max(shape[axis], 1)

    def longer(axis: int) -> list[int]:
        unit, size = target.unit[axis], shape[axis]
        fitting = room // max(_nbytes(target, block) // max(min(block[axis], size), 1), 1)
        wishes = [2 * block[axis], lcm(unit, source[axis]), *[-(-size // parts) for parts in (1, 2, 3, 4)]]
        lengths = {-(-min(wish, size) // unit) * unit for wish in wishes} | {
            min(fitting, 2 * block[axis]) // unit * unit
        }
        return sorted(n for n in lengths if block[axis] < n < size + unit and min(n, size) <= fitting)

    def total() -> float:
        return prod(decodes(axis, length) for axis, length in enumerate(block))

    while total() > 1.05:
        gains = {
            (axis, n): log(decodes(axis, block[axis]) / decodes(axis, n)) / log(n / block[axis])
            for axis in range(len(block))
            for n in longer(axis)
        }
        if max(gains.values(), default=0) <= 0:
            break
        axis, block[axis] = max(gains, key=gains.__getitem__)
    # Very small blocks would keep the threads waiting for each other.
    for axis in reversed(range(len(block))):
        while _nbytes(target, block) < _WORTHWHILE_BLOCK // 2 and (
            free := [n for n in longer(axis) if n <= 2 * block[axis] and decodes(axis, n) <= decodes(axis, block[axis])]
        ):
            block[axis] = free[-1]
    return tuple(block), total()


def _grouped(edges: Array, length: int) -> list[int]:
    """Edges that are at most `length` apart, and as few as can be."""
    kept = [0]
    while kept[-1] < edges[-1]:
        kept.append(int(edges[np.searchsorted(edges, kept[-1] + length, "right") - 1]))
    return kept
