"""Copying one array block by block, in one pass or through a temporary store."""

import json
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
from chunkbook.read import Reader
from chunkbook.storage import scratch
from chunkbook.storage.stores import Store
from chunkbook.storage.threads import in_threads

Box = tuple[range, ...]
Edges = Sequence[Sequence[int]]


class Copier:
    """Each finished block leaves a mark under `marks` in the store, and is not done again."""

    def __init__(
        self, target: Target, plan: Plan, reader: Reader, temporary: str, advance: Callable[[int], None]
    ) -> None:
        self._variable, self._plan, self._reader = target.variable, plan, reader
        self._temporary, self._advance = temporary, advance
        self._edges = [[*range(0, size, n), size] for size, n in zip(self._variable.shape, plan.block, strict=True)]
        self._item = self._variable.form.dtype.itemsize

    def copy(self, writer: Writer, store: Store, marks: str) -> Written:
        done, total = set(store.names(marks)), Written()
        boxes = list(_boxes(self._edges))
        if self._plan.gather:
            for box in _boxes(self._plan.gather):
                if not scratch.has(self._temporary, _name(box)) and {*map(_name, _boxes(self._edges, box))} - done:
                    self._gather(box)
                self._advance(self._nbytes(box))
        for box in boxes:
            if _name(box) in done and (mark := store.get(f"{marks}/{_name(box)}")):
                written = Written(*json.loads(mark))
                self._advance(self._nbytes(box))
            else:
                written = writer.write(
                    self._load(box), [cells.start for cells in box], self._plan.threads, self._advance
                )
                store.put(f"{marks}/{_name(box)}", [json.dumps(written).encode()])
            total = total.plus(written)
        scratch.remove(self._temporary)
        return total

    def _nbytes(self, box: Box) -> int:
        return prod(map(len, box)) * self._item

    def _gather(self, box: Box) -> None:
        """One file for each block of the first pass, holding in turn what it shares with each of the second."""
        values = self._reader.outer(self._variable, box)
        shares = (_within(values, box, _shared(box, other)) for other in _boxes(self._edges, box))
        scratch.write(self._temporary, _name(box), shares)

    def _load(self, box: Box) -> Array:
        variable = self._variable
        if variable.values is not None:
            return _within(variable.values, tuple(map(range, variable.shape)), box)
        if not self._plan.gather:
            return self._reader.outer(variable, box)
        values = np.empty([len(cells) for cells in box], variable.form.dtype)

        def fetch(gathered: Box) -> None:
            share = _shared(box, gathered)
            # The shares before this one, axis by axis: whole on the later axes, and as wide as it on the earlier.
            before = sum(
                prod(map(len, share[:axis]))
                * (share[axis].start - gathered[axis].start)
                * prod(map(len, gathered[axis + 1 :]))
                for axis in range(len(box))
            )
            scratch.read_into(self._temporary, _name(gathered), before * self._item, _within(values, box, share))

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
