"""Keeping recently decoded chunks, since clients come back to them.

The netCDF library may ask for a map row by row, GDAL asks for a chunk's size and then for its bytes, and the viewer
for the same step at another zoom. Each of those would otherwise decode the same chunks again.
"""

import threading
import time
from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from chunkbook.backend.lazy_array import CellReader
from chunkbook.errors import SourceError
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import stored_edges
from chunkbook.model.dataset import Variable
from chunkbook.model.source import Source, Stamp
from chunkbook.read.selection import outer_picks, pieces_near, touched
from chunkbook.storage import access
from chunkbook.storage.opening import open_source
from chunkbook.storage.stamps import would_show_next_change

Box: TypeAlias = tuple[range, ...]

_TOTAL_BYTES = 64 << 20
_MAX_BOX_BYTES = 32 << 20
_MIN_WEIGHT = _TOTAL_BYTES // 256
"""A small box counts as this much, which keeps the boxes few enough to search one by one."""
_MAX_SOURCES = 4
"""Each source of a box is looked at whenever the box is used, which may take a request."""


class DecodedBox(NamedTuple):
    """The values in some whole chunks, and the stamp that each of their sources had before they were read."""

    box: Box
    values: Array
    stamps: dict[int, Stamp]


class RecentReads:
    """The boxes that were decoded last, of any recipe, up to a fixed number of bytes. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._boxes = LRUCache[tuple[Variable, Box], DecodedBox](_TOTAL_BYTES, _weight)

    def holding(self, variable: Variable, box: Box) -> DecodedBox | None:
        """Return a decoded box of the variable that has all of `box`, or None."""
        with self._lock:
            for key in self._boxes:
                if key[0] is variable and _contains(key[1], box):
                    return self._boxes[key]
        return None

    def keep(self, variable: Variable, decoded: DecodedBox) -> None:
        """Remember a box, and forget those that were used longest ago if there is no room."""
        with self._lock:
            self._boxes[variable, decoded.box] = decoded

    def forget(self, variable: Variable, box: Box) -> None:
        """Drop a box, if it is still there."""
        with self._lock:
            self._boxes.pop((variable, box), None)


class CachingReader:
    """A reader that takes values from recent reads for as long as their files are seen to be unchanged.

    It keeps the storage options that are in force when it is made.
    """

    def __init__(self, reader: CellReader, sources: Sequence[Source], recent: RecentReads) -> None:
        self._reader = reader
        self._sources = sources
        self._recent = recent
        self._access = access.current()
        self._edges = WeakKeyDictionary[object, list[Array]]()

    def points(self, variable: Variable, key: list[Array]) -> Array:
        """Return the cells that index arrays name. These are not kept."""
        return self._reader.points(variable, key)

    def outer(self, variable: Variable, key: list[range | Array]) -> Array:
        """Return every combination of the cells that `key` picks on each axis."""
        with access.using(self._access):
            box = self._box_around(variable, key)
            decoded = None if box is None else self._recent_box(variable, box) or self._new_box(variable, box)
        if decoded is None:
            return self._reader.outer(variable, key)
        return _picked(decoded, key)

    def _box_around(self, variable: Variable, key: list[range | Array]) -> Box | None:
        """Return the whole chunks that a selection lies in, or None if they are not worth keeping."""
        is_compressed = any(layout.codecs for layout in variable.layouts)
        if not key or not is_compressed or not all(len(cells) for cells in key):
            return None
        if variable.pieces not in self._edges:
            self._edges[variable.pieces] = stored_edges(variable)
        box = []
        for cells, edges in zip(key, self._edges[variable.pieces], strict=True):
            numbers = np.arange(cells.start, cells.stop, cells.step) if isinstance(cells, range) else cells
            chunks = np.sort(np.searchsorted(edges, numbers, "right") - 1)
            if (np.diff(chunks) > 1).any():  # a chunk between them would be decoded for nothing
                return None
            box.append(range(int(edges[chunks[0]]), int(edges[chunks[-1] + 1])))
        box_bytes = prod(map(len, box)) * variable.encoding.dtype.itemsize
        return tuple(box) if box_bytes <= _MAX_BOX_BYTES else None

    def _recent_box(self, variable: Variable, box: Box) -> DecodedBox | None:
        decoded = self._recent.holding(variable, box)
        if decoded is not None and self._stamps(list(decoded.stamps)) != decoded.stamps:
            self._recent.forget(variable, decoded.box)
            return None
        return decoded

    def _new_box(self, variable: Variable, box: Box) -> DecodedBox | None:
        assert variable.pieces is not None
        selection = outer_picks(box)
        sources = np.unique(touched(pieces_near(variable.pieces, selection), selection).source).tolist()
        stamps = self._stamps(sources) if len(sources) <= _MAX_SOURCES else None
        if stamps is None:
            return None
        decoded = DecodedBox(box, self._reader.outer(variable, [*box]), stamps)
        self._recent.keep(variable, decoded)
        return decoded

    def _stamps(self, sources: list[int]) -> dict[int, Stamp] | None:
        """Return the stamps that these sources have now, or None unless each would show a change."""
        now = time.time()
        stamps = {}
        for number in sources:
            try:
                with open_source(self._sources[number]) as handle:
                    stamps[number] = handle.stamp()
            except SourceError:  # the reader will say what is wrong
                return None
        return stamps if all(would_show_next_change(stamp, now) for stamp in stamps.values()) else None


def _weight(decoded: DecodedBox) -> int:
    return max(decoded.values.nbytes, _MIN_WEIGHT)


def _contains(outer: Box, inner: Box) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))


def _picked(decoded: DecodedBox, key: list[range | Array]) -> Array:
    """Return a copy of the selected cells of a box."""
    values = decoded.values
    for axis, (cells, kept) in enumerate(zip(key, decoded.box, strict=True)):
        index: slice | Array
        if isinstance(cells, range) and cells.step > 0:
            index = slice(cells.start - kept.start, cells.stop - kept.start, cells.step)
        else:
            index = np.asarray(cells) - kept.start
        values = values[(slice(None),) * axis + (index,)]
    return values.copy()
