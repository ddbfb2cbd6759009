"""Whether pieces that cover the same cells hold the same values."""

import hashlib
from collections.abc import Callable, Iterator
from math import prod

import numpy as np

from chunkbook.cf.packing import physical
from chunkbook.combine.collection import Collection, Members
from chunkbook.combine.forms import presented
from chunkbook.combine.overlaps import shared_box
from chunkbook.combine.placing import Placed, as_variable, source_axes
from chunkbook.errors import SourceError
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Encoding
from chunkbook.model.index import Strided
from chunkbook.model.layout import c_strides
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source
from chunkbook.parallel.threads import REMOTE_THREADS, cores, in_threads
from chunkbook.storage import locations

_SLAB_CELLS = 1 << 23
_RANGE_BYTES = 4 << 20


class Unreadable(Exception):
    """A part's data could not be read for a comparison."""

    def __init__(self, part: int, error: SourceError) -> None:
        self.part, self.error = part, error


def held_box(values: Array, axes: list[int | None], origin: list[int], count: list[int], step: list[int]) -> Array:
    """What a piece takes from a member's values. An axis that it repeats has length 1."""
    values = values.transpose([axis for axis in axes if axis is not None])
    key = []
    for axis, first, cells, pace in zip(axes, origin, count, step, strict=True):
        stop = first + cells * pace
        key.append(None if axis is None else slice(first, stop if stop >= 0 else None, pace))
    return values[*key, ...]


class Comparer:
    def __init__(
        self, collection: Collection, members: Members, placed: Placed, dims: list[str], encoding: Encoding, held: bool
    ) -> None:
        self._collection, self._members, self._placed = collection, members, placed
        self._dims, self._encoding, self._held = dims, encoding, held
        roles = collection.roles
        self._is_bounds = members.path in roles.bounds
        self._forgives_rounding = self._is_bounds or members.path in roles.coordinates

    def conflicts(self, pairs: list[tuple[int, int]], stop_early: bool) -> list[tuple[int, int]]:
        """The pairs that differ; with `stop_early`, enough of them to show that some do."""
        remote = locations.is_url(self._collection.parts[0].location)
        threads = 1 if self._held else REMOTE_THREADS if remote else cores()
        found, at, size = list[tuple[int, int]](), 0, 1
        # Waves of fixed sizes, so that the same data is read whatever the threads do.
        while at < len(pairs) and not (found and stop_early):
            wave = pairs[at : at + size]
            same = in_threads(self._same, wave, min(threads, len(wave)))
            found += [pair for pair, equal in zip(wave, same, strict=True) if not equal]
            at, size = at + size, size * 8
        return found

    def difference(self, rows: tuple[int, int], attrs: Attrs) -> tuple[list[int], str, str]:
        """A cell in which two pieces differ, counted from the corner that they share, and its value in each."""
        pair = shared_box(self._placed.pieces, rows)
        read = (lambda piece: [self._held_values(piece)]) if self._held else self._slabs
        corner = np.zeros(len(self._dims), np.int64)
        for slabs in zip(read(pair.take([0])), read(pair.take([1])), strict=True):
            a, b = (physical(values, attrs) for values in np.broadcast_arrays(*slabs))
            unequal = np.asarray((a != b) & ((a == a) | (b == b)))
            if unequal.any():
                size = np.nan_to_num(np.abs(a - b), nan=np.inf) * unequal if a.dtype.kind == "f" else unequal
                cell = np.unravel_index(np.nan_to_num(size).argmax(), a.shape)
                return (corner + np.array(cell, np.int64)).tolist(), str(a[cell]), str(b[cell])
            axis = int(np.argmax(pair.count[0, : a.ndim] > 1)) if a.ndim else None
            corner[axis] += a.shape[axis] if axis is not None else 0
        return [], "one value", "another"

    def digest_of_second(self, rows: tuple[int, int]) -> str:
        piece = shared_box(self._placed.pieces, rows).take([1])
        return hashlib.sha256(_canonical(self._held_values(piece))).hexdigest() if self._held else self._digest(piece)

    def _same(self, rows: tuple[int, int]) -> bool:
        pair = shared_box(self._placed.pieces, rows)
        a, b = pair.take([0]), pair.take([1])
        if self._held:
            return self._close(self._held_values(a), self._held_values(b))
        if self._are_same_bytes(a, b):
            return True
        if (stored := self._stored_digest(a, b)) and stored == self._stored_digest(b, a):
            return True
        if (digest := self._digest(a)) == self._digest(b):
            return True
        if not self._forgives_rounding:
            return False
        return bool(
            self._kept(b, f"near {digest}", lambda: "yes" * all(map(self._close, self._slabs(a), self._slabs(b))))
        )

    def _are_same_bytes(self, a: Pieces, b: Pieces) -> bool:
        """Two recipes may refer to the very same cells of one file."""
        sources = [self._collection.sources[self._placed.sources[piece.source[0]]] for piece in (a, b)]
        if sources[0] != sources[1] or not _lie_alike(a, b) or a.rows[0] != b.rows[0]:
            return False
        if not a.rows[0]:
            return bool(a.base[0] == b.base[0])
        first, second = [self._collection.table[piece.base[0] : piece.base[0] + piece.rows[0]] for piece in (a, b)]
        return np.array_equal(first, second)

    def _close(self, a: Array, b: Array) -> bool:
        a, b = np.broadcast_arrays(a, b)
        if a.dtype.kind not in "iufc":
            return _canonical(a) == _canonical(b)
        if self._is_bounds and a.ndim:  # a flipped axis may have its two bounds swapped as well
            a, b = np.sort(a), np.sort(b)
        if np.array_equal(a, b, equal_nan=True):
            return True
        if not self._forgives_rounding or "f" not in (a.dtype.kind, b.dtype.kind):
            return False
        # As for dimension coordinates: within single precision, and well within the grid's spacing.
        with np.errstate(invalid="ignore", over="ignore"):
            steps = [np.abs(np.diff(a, axis=axis)) for axis in range(a.ndim) if a.shape[axis] > 1]
            typical = max((np.median(step[step > 0]) for step in steps if (step > 0).any()), default=0.0)
            rounding = 2.0 * np.spacing(np.abs(a).astype(np.float32))
            is_grid = a.ndim > 1 or all(step.max() < 1.05 * step.min() for step in steps)  # not a list of stations
            allowed = np.maximum(np.minimum(rounding, 0.1 * typical), 1e-3 * typical * is_grid)
            same = (np.abs(a - b) <= allowed) | (a == b) | ((a != a) & (b != b))
            if not typical:
                same |= (a.astype(np.float32) == b) | (a == b.astype(np.float32))
        return bool(same.all())

    def _member(self, piece: Pieces) -> int:
        return int(self._placed.members[piece.source[0]])

    def _held_values(self, piece: Pieces) -> Array:
        n = self._member(piece)
        axes = source_axes(self._members.headers[n], self._dims)
        values = presented(self._collection, self._members, n, self._encoding)
        return held_box(values, axes, *[column[0].tolist() for column in (piece.origin, piece.count, piece.step)])

    def _kept(self, piece: Pieces, what: str, compute: Callable[[], str]) -> str:
        """A result about this piece's data, computed once for as long as its file is unchanged."""
        part = self._members.parts[self._member(piece)]
        window = [column[0].tolist() for column in (piece.origin, piece.count, piece.step)]
        key = f"{self._members.path} {what} {window} {self._dims} {self._encoding[0].str} {self._encoding[1:]}"
        used, earlier = self._collection.digests[part], self._collection.parts[part]
        try:
            if not isinstance(earlier.origin, Source):  # a recipe has many pieces with the same window
                key += f" {self._placed.sources[piece.source[0]]} {piece.base[0]}"
            if key not in used:
                used[key] = earlier.digests[key] if key in earlier.digests else compute()
        except SourceError as error:
            raise Unreadable(part, error) from error
        return used[key]

    def _stored_digest(self, piece: Pieces, other: Pieces) -> str | None:
        """A hash of the undecoded bytes, which settles the usual case of a grid copied into every file."""
        n = self._member(piece)
        header, storage = self._members.headers[n], self._members.storage[n]
        if not _lie_alike(piece, other) or piece.cells() < prod(header.shape) or header.extent is not None:
            return None
        item = header.layout.dtype.itemsize
        if isinstance(storage, np.ndarray):
            ranges = [(offset, length) for offset, length, _ in storage.tolist() if length]
            digest = hashlib.sha256(storage[:, 1:].tobytes())
        elif isinstance(storage, Strided) and storage.strides == c_strides(header.shape, item):
            end = storage.offset + prod(header.shape) * item
            ranges = [(at, min(_RANGE_BYTES, end - at)) for at in range(storage.offset, end, _RANGE_BYTES)]
            digest = hashlib.sha256()
        else:
            return None

        def compute() -> str:
            self._collection.reader.stored_bytes(int(self._placed.sources[piece.source[0]]), ranges, digest.update)
            return digest.hexdigest()[:32]

        return self._kept(piece, "stored", compute)

    def _digest(self, piece: Pieces) -> str:
        def compute() -> str:
            digest = hashlib.sha256()
            for slab in self._slabs(piece):
                digest.update(_canonical(slab))
            return digest.hexdigest()[:32]

        return self._kept(piece, "values", compute)

    def _slabs(self, piece: Pieces) -> Iterator[Array]:
        shape = tuple(piece.count[0, : len(self._dims)].tolist())
        placed = self._placed._replace(pieces=piece._replace(start=np.zeros_like(piece.start)))
        variable = as_variable(placed, shape, self._encoding, self._members.headers[self._member(piece)], False)
        key = [range(length) for length in shape]
        axis = next((n for n, length in enumerate(shape) if length > 1), None)
        if axis is None:
            yield self._collection.reader.outer(variable, key)
            return
        rows = max(_SLAB_CELLS // prod(shape[axis + 1 :]), 1)
        for at in range(0, shape[axis], rows):
            key[axis] = range(shape[axis])[at : at + rows]
            yield self._collection.reader.outer(variable, key)


def _lie_alike(a: Pieces, b: Pieces) -> bool:
    return all(np.array_equal(getattr(a, name), getattr(b, name)) for name in ("layout", "origin", "step", "strides"))


def _canonical(values: Array) -> bytes:
    """Equal for equal values: one kind of NaN and of zero, and no padding between fields."""
    if values.dtype.names:
        return b"".join(_canonical(values[name]) for name in values.dtype.names)
    if values.dtype.kind in "OU":
        return repr(values.tolist()).encode()
    if values.dtype.kind in "fc":
        values = np.where(values != values, np.nan, values + 0)
    return values.tobytes()
