"""Where the chunks of one array are, as columns, and the records of the files that hold them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from chunkbook.errors import FormatError, SourceError, UnsupportedError
from chunkbook.importers import shards
from chunkbook.importers.metadata import ZarrArray
from chunkbook.model.attrs import Array
from chunkbook.model.source import UNSEEN, Source, Stamp
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.storage import locations, trees
from chunkbook.storage.bytesource import ByteSource, referred_source
from chunkbook.storage.opening import open_source

INLINE = WHOLE = -1
_MAX_INLINE_BYTES = 1 << 30


class Target(NamedTuple):
    location: str
    may_be_absent: bool = False
    """As a Zarr chunk may, which then reads as fill."""
    etag: str = ""
    not_after: int = 0
    """Seconds since 1970. The references are void if the file was modified later, or has another ETag."""


class References(NamedTuple):
    rows: Array
    """For each: the chunk's number in C order, its target's or INLINE, an offset, and a length or WHOLE."""
    targets: Sequence[Target]
    inline: bytes = b""


class Inliner:
    """Gathers inline chunks, equal ones once."""

    def __init__(self) -> None:
        self._offsets: dict[bytes, int] = {}
        self._size = 0

    def add(self, data: bytes) -> tuple[int, int, int]:
        if data not in self._offsets:
            self._offsets[data] = self._size
            self._size += len(data)
            if self._size > _MAX_INLINE_BYTES:
                raise UnsupportedError("it has more than 1 GB of inline chunks")
        return INLINE, self._offsets[data], len(data)

    def joined(self) -> bytes:
        return b"".join(self._offsets)


def stacked(blocks: Iterable[Array]) -> Array:
    return np.concatenate([np.empty((0, 4), np.int64), *blocks])


class Sources:
    """The sources of one store, numbered as they are met."""

    def __init__(self, store: str) -> None:
        self.found: list[Source] = []
        self._store = store
        self._numbers: dict[Source, int] = {}
        self._noted: dict[tuple[Target, bool], Source | None] = {}

    def number(self, source: Source) -> int:
        if source not in self._numbers:
            self._numbers[source] = len(self.found)
            self.found.append(source)
        return self._numbers[source]

    def inline(self, data: bytes = b"") -> Source:
        return Source(self._store, UNSEEN, 0, data=data or b"\0")

    def settle(self, array: ZarrArray, references: References) -> Array:
        """The rows of true chunks, not shards, with numbers of sources and with every length known."""
        rows = references.rows
        if not len(rows):
            return rows
        if (rows[:, 2] < 0).any() or (rows[:, 3] < WHOLE).any() or (rows[:, 2:] >= 2**62).any():
            raise FormatError(f"damaged: a chunk of {array.prefix[:-1]!r} has an impossible offset or length")
        rows = rows[np.argsort(rows[:, 1], kind="stable")]
        used, firsts, counts = np.unique(rows[:, 1], return_index=True, return_counts=True)
        needs_size = np.minimum.reduceat(rows[:, 3], firsts) == WHOLE

        def note(n: int) -> Source | None:
            if used[n] == INLINE:
                return self.inline(references.inline)
            return self._note(references.targets[used[n]], bool(needs_size[n] or array.sharding))

        is_remote = any(locations.is_url(target.location) for target in references.targets)
        threads = REMOTE_THREADS if is_remote and len(used) > 1 else 1
        sources = list(in_threads(note, range(len(used)), threads))
        sizes = np.repeat([len(s.data) or s.stamp.size if s else 0 for s in sources], counts)
        rows[:, 1] = np.repeat(np.arange(len(used)), counts)
        rows[:, 3] = np.where(rows[:, 3] == WHOLE, sizes, rows[:, 3])
        present = np.repeat([source is not None for source in sources], counts)
        for bad, fault in (
            (
                present & (sizes >= 0) & (rows[:, 2] + rows[:, 3] > sizes),
                "ends before a chunk that is said to be in it",
            ),
            (present & (rows[:, 3] == 0), "is said to hold a chunk of no bytes"),
        ):
            if bad.any() and (culprit := sources[rows[bad.argmax(), 1]]):
                raise SourceError(culprit.location, f"{fault}, of {array.prefix[:-1]!r}", _STALE)
        if not array.sharding:
            rows[:, 1] = np.repeat([self.number(source) if source else 0 for source in sources], counts)
            return rows[present]

        held = [(source, some) for source, some in zip(sources, np.split(rows, firsts[1:]), strict=True) if source]
        opened = list(in_threads(lambda pair: _open_shards(array, *pair), held, threads))
        for source, inner in opened:
            inner[:, 1] = self.number(source)
        return stacked(inner for _, inner in opened)

    def _note(self, target: Target, must_see: bool) -> Source | None:
        key = target, must_see
        if key not in self._noted:
            self._noted[key] = _noted(target, self._store, must_see or bool(target.etag or target.not_after))
        return self._noted[key]


_STALE = "Restore the file, or make the references again."


def _noted(target: Target, store: str, must_see: bool) -> Source | None:
    source = referred_source(target.location, store)
    if must_see and source.stamp == UNSEEN:
        try:
            with open_source(source) as handle:
                source = ByteSource(handle, {}).describe()
        except SourceError as error:
            if target.may_be_absent and trees.is_absence(error):
                return None
            raise
    if (target.not_after and source.stamp.modified > target.not_after * 10**9) or (
        target.etag and not _has_etag(source.stamp, target.etag.strip('"'))
    ):
        raise SourceError(target.location, "has changed since the references to it were made", _STALE)
    return source


def _has_etag(stamp: Stamp, etag: str) -> bool:
    """Icechunk's ETag of a local file is its inode, its time in microseconds and its size."""
    if stamp.etag:
        return stamp.etag.strip('"') == etag
    return etag.endswith(f"-{stamp.modified // 1000:x}-{stamp.size:x}")


def _open_shards(array: ZarrArray, source: Source, rows: Array) -> tuple[Source, Array]:
    """The indexes become part of the file's checksum."""
    try:
        with open_source(source) as handle:
            file = ByteSource(handle, {})
            inner = stacked(shards.chunks_in(array, file, row) for row in rows.tolist())
            return source if source.data else file.describe(), inner
    except FormatError as error:
        raise SourceError(source.location, f"the index of a shard is damaged: {error}", "Fetch it again.") from error
