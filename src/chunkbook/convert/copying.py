"""Copying one array block by block, in one pass or through a temporary store."""

import json
import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from math import prod
from typing import Any

import numpy as np

from chunkbook.convert.planning import Plan
from chunkbook.convert.targets import Target
from chunkbook.convert.writing import Writer, Written
from chunkbook.model.attrs import Array
from chunkbook.parallel.threads import in_threads
from chunkbook.read.reader import Reader
from chunkbook.storage.write import scratch
from chunkbook.storage.write.stores import WORK

Box = tuple[range, ...]
Edges = Sequence[Sequence[int]]


class Copier:
    """Copies the conversion's array of this number. A finished block leaves a mark, and is not done again."""

    def __init__(self, number: int, target: Target, plan: Plan, reader: Reader, writer: Writer, temporary: str) -> None:
        self._variable, self._plan, self._reader, self._writer = target.variable, plan, reader, writer
        self.temporary, self._marks = os.path.join(temporary, str(number)), f"{WORK}/{number}"
        self._edges = [[*range(0, size, n), size] for size, n in zip(self._variable.shape, plan.block, strict=True)]
        self._item = self._variable.encoding.dtype.itemsize

    def copy(self, advance: Callable[[int], None]) -> Written:
        total, to_gather, to_write = self.remaining(advance)
        for box in to_gather:
            self.gather(box)
            advance(self.nbytes(box))
        for box in to_write:
            total = total.plus(self.write(box, advance))
        scratch.remove(self.temporary)
        return total

    def remaining(self, advance: Callable[[int], None]) -> tuple[Written, list[Box], list[Box]]:
        """What earlier runs wrote, and the blocks that each pass has yet to do."""
        store, total, to_gather, to_write = self._writer.store, Written(), [], []
        done = set(store.names(self._marks))
        for box in _boxes(self._edges):
            if _name(box) in done and (mark := store.get(f"{self._marks}/{_name(box)}")):
                total = total.plus(Written(*json.loads(mark)))
                advance(self.nbytes(box))
            else:
                done.discard(_name(box))
                to_write.append(box)
        for box in _boxes(self._plan.gather) if self._plan.gather else ():
            if not scratch.has(self.temporary, _name(box)) and {*map(_name, _boxes(self._edges, box))} - done:
                to_gather.append(box)
            else:
                advance(self.nbytes(box))
        return total, to_gather, to_write

    def write(self, box: Box, advance: Callable[[int], None]) -> Written:
        written = self._writer.write(self._load(box), [cells.start for cells in box], self._plan.threads, advance)
        self._writer.store.put(f"{self._marks}/{_name(box)}", [json.dumps(written).encode()])
        return written

    def nbytes(self, box: Box) -> int:
        return prod(map(len, box)) * self._item

    def gather(self, box: Box) -> None:
        """One file for each block of the first pass, holding in turn what it shares with each of the second."""
        values = self._reader.outer(self._variable, box)
        shares = (_within(values, box, _shared(box, other)) for other in _boxes(self._edges, box))
        scratch.write(self.temporary, _name(box), shares)

    def _load(self, box: Box) -> Array:
        variable = self._variable
        if variable.values is not None:
            return _within(variable.values, tuple(map(range, variable.shape)), box)
        if not self._plan.gather:
            return self._reader.outer(variable, box)
        values = np.empty([len(cells) for cells in box], variable.encoding.dtype)

        def fetch(gathered: Box) -> None:
            share = _shared(box, gathered)
            # The shares before this one, axis by axis: whole on the later axes, and as wide as it on the earlier.
            before = sum(
                prod(map(len, share[:axis]))
                * (share[axis].start - gathered[axis].start)
                * prod(map(len, gathered[axis + 1 :]))
                for axis in range(len(box))
            )
            scratch.read_into(self.temporary, _name(gathered), before * self._item, _within(values, box, share))

        for _ in in_threads(fetch, _boxes(self._plan.gather, box), self._plan.threads):
            pass
        return values


def _boxes(edges: Edges, touching: Box | None = None) -> Iterator[Box]:
    if touching is not None:
        edges = [
            along[bisect_right(along, cells.start) - 1 : bisect_left(along, cells.stop) + 1]
            for along, cells in zip(edges, touching, strict=True)
        ]
    return product(*[[range(a, b) for a, b in pairwise(along)] for along in edges])


def _shared(a: Box, b: Box) -> Box:
    return tuple(range(max(x.start, y.start), min(x.stop, y.stop)) for x, y in zip(a, b, strict=True))


def _within(values: Array, box: Box, part: Box) -> Array:
    key: list[Any] = [
        slice(inner.start - outer.start, inner.stop - outer.start) for outer, inner in zip(box, part, strict=True)
    ]
    return values[*key, ...]


def _name(box: Box) -> str:
    return "_".join(["block", *[f"{cells.start}-{cells.stop}" for cells in box]])
