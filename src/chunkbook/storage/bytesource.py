"""The bytes of one file as parsers see them."""

from bisect import bisect_right, insort
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from operator import add
from typing import Any, TypeAlias, TypeVar

from imagecodecs import deflate_crc32

from chunkbook.errors import FormatError, SourceError, SourceUnavailable
from chunkbook.model.limits import indexing_bytes
from chunkbook.model.source import HEAD_BYTES, UNSEEN, Source
from chunkbook.storage import locations
from chunkbook.storage.handle import Handle, Range, merge_ranges, read_merged
from chunkbook.storage.opening import open_handle

T = TypeVar("T")
Memo: TypeAlias = dict[Hashable, tuple[list[tuple[int, bytes]], Any]]
"""Results shared among the files of one scan, each with the reads that produced it."""

_MEMO_ENTRIES = 4096
_MEMO_BYTES = 1 << 18
_CHECKSUM_GAP = 2 << 10
_SPACED_BLOCK = 1 << 20
_SIDECAR_BYTES = 16 << 20
_FEW = 8
_GUESSED_BYTES, _MIN_GUESS = 192 << 10, 4 << 10
_SHRANK = "the file became shorter while it was being read"


class ByteSource:
    """Exact reads with a cache, and a log of them that makes results reusable and changes detectable."""

    def __init__(self, handle: Handle, memo: Memo) -> None:
        self.head = handle.read(0, HEAD_BYTES)
        self.location, self.size = handle.location, handle.stamp().size
        self.is_remote = bool(handle.readahead)
        self._handle, self._memo = handle, memo
        self._log: list[tuple[int, bytes]] = []
        self._went_far, self._spent = False, 0
        self._starts: list[int] = []
        self._blocks: dict[int, bytes] = {}

    def read(self, offset: int, length: int) -> bytes:
        end = offset + length
        if 0 <= offset <= end <= len(self.head):
            data = self.head[offset:end]
        else:
            data = self._far(offset, length)
            self.spend(length)
        self._log.append((offset, data))
        return data

    def read_many(self, ranges: Sequence[Range]) -> list[bytes]:
        """Like read, in one round trip."""
        if self._handle.readahead:
            absent = [span for span in ranges if self._cached(*self._checked(*span)) is None]
            self._fetch(merge_ranges(absent, self._handle.gap))
        elif len(ranges) > _FEW:
            offsets, lengths = zip(*ranges, strict=True)
            self._checked(min(offsets), min(lengths))
            self._checked(0, max(map(add, offsets, lengths)))
            self.spend(sum(lengths))
            blocks, self._went_far = self._handle.read_each(ranges), True
            if tuple(map(len, blocks)) != lengths:
                raise FormatError(_SHRANK)
            self._log += zip(offsets, blocks, strict=True)
            return blocks
        return [self.read(offset, length) for offset, length in ranges]

    def spend(self, nbytes: int, error: type[FormatError] = FormatError) -> None:
        """Count memory that the file asks for. Many references to the same bytes can make that any amount."""
        if self._spent + nbytes > (most := indexing_bytes(self.size)):
            raise error(f"indexing it takes more than the {most >> 20:,} MiB that a file of its size may")
        self._spent += nbytes

    def prefetch(self, ranges: Iterable[Range]) -> None:
        """Fetch in one round trip what is likely to be read. A guess that is out of bounds does no harm."""
        if self.is_remote:
            inside = [(at, min(length, self.size - at)) for at, length in ranges if 0 <= at < self.size]
            self._fetch(merge_ranges([span for span in inside if self._cached(*span) is None], self._handle.gap))

    def prefetch_starts(self, offsets: Sequence[int]) -> None:
        """Likewise for structures whose length is not known yet."""
        absent = [at for at in offsets if self._cached(at, _MIN_GUESS // 4) is None] if self.is_remote else []
        guess = max(_GUESSED_BYTES // max(len(absent), 8), _MIN_GUESS)
        self.prefetch([self._widened(at, 1, guess) for at in absent if 0 <= at < self.size])

    def read_spaced(self, offsets: range, length: int) -> bytes:
        """Evenly spaced records, joined. They may run through the whole file, so only a sample is logged."""
        self._checked(offsets[-1], length)
        step = offsets.step
        per_block = max(_SPACED_BLOCK // step, 1) if step <= self._handle.gap else 1
        if offsets[-1] + length <= len(self.head):
            return b"".join([self.head[at : at + length] for at in offsets])
        spans = [(some[0], some[-1] - some[0] + length) for some in _batched(offsets, per_block)]
        records = []
        for batch in _batched(spans, _FEW if per_block > 1 else 1024):
            for block in self._handle.read_each(batch):
                records.append(b"".join([block[at : at + length] for at in range(0, len(block), step)]))
        data = b"".join(records)
        if len(data) < len(offsets) * length:
            raise FormatError(_SHRANK)
        for n in {*range(0, len(offsets), -(-len(offsets) // _FEW)), len(offsets) - 1}:
            self._log.append((offsets[n], data[n * length : (n + 1) * length]))
        self._went_far = True
        return data

    def sidecar(self, location: str) -> bytes | None:
        """A small file that goes with this one, if there is any. It is no part of the checksum."""
        try:
            with open_handle(location) as handle:
                return handle.read(0, _SIDECAR_BYTES)
        except SourceUnavailable:
            raise
        except SourceError:
            return None

    def remembered(self, key: Hashable, parse: Callable[..., T], *args: Any) -> T:
        """Return parse(*args), or an earlier file's result if this file has the same bytes.

        The result must depend on nothing but `key` and what `parse` reads. The earlier reads are
        compared in order, so none is made that `parse` would not have made itself.
        """
        if (entry := self._memo.get(key)) is not None:
            reads, head = entry[0], self.head
            for offset, data in reads:
                if not head.startswith(data, offset) and not self._has(offset, data):
                    break
            else:
                self._log += reads
                return entry[1]
        mark = len(self._log)
        result = parse(*args)
        reads = self._log[mark:]
        if sum([len(data) for _, data in reads]) <= _MEMO_BYTES:
            if len(self._memo) >= _MEMO_ENTRIES:
                self._memo.clear()
            self._memo[key] = reads, result
        return result

    def describe(self) -> Source:
        """The file's record, with a checksum of everything read so far."""
        checksum, limit = deflate_crc32(self.head), len(self.head)
        log = self._log if self._went_far else []
        far = {(offset, len(data)): data for offset, data in log if offset + len(data) > limit}
        spans = merge_ranges(far, _CHECKSUM_GAP)
        self.prefetch(spans)
        for span in spans:
            checksum = deflate_crc32(far.get(span) or self._far(*span), checksum)
        return Source(self._handle.location, self._handle.stamp(), checksum, tuple(chain.from_iterable(spans)))

    def _has(self, offset: int, data: bytes) -> bool:
        return len(self.head) < offset + len(data) <= self.size and self._far(offset, len(data)) == data

    def _checked(self, offset: int, length: int) -> Range:
        if offset < 0 or length < 0 or offset + length > self.size:
            raise FormatError(f"truncated or damaged: it refers to byte {offset + length:,} but has {self.size:,}")
        return offset, length

    def _far(self, offset: int, length: int) -> bytes:
        self._checked(offset, length)
        self._went_far = True
        if not self._handle.readahead:
            data: bytes | None = self._handle.read(offset, length)
        elif (data := self._cached(offset, length)) is None:
            self._fetch([(offset, length)])
            data = self._cached(offset, length)
        if data is None or len(data) < length:
            raise FormatError(_SHRANK)
        return data

    def _cached(self, offset: int, length: int) -> bytes | None:
        if offset + length <= len(self.head):
            return self.head[offset : offset + length]
        if at := bisect_right(self._starts, offset):
            start = self._starts[at - 1]
            if offset + length <= start + len(self._blocks[start]):
                return self._blocks[start][offset - start : offset - start + length]
        return None

    def _widened(self, offset: int, length: int, least: int) -> Range:
        """Writers put related structures on both sides of one, though mostly after it."""
        spare = max(least - length, 0)
        start = max(min(offset - spare // 4, self.size - length - spare), min(offset, len(self.head)))
        return start, min(length + spare, self.size - start)

    def _fetch(self, ranges: list[Range]) -> None:
        if len(ranges) == 1:
            ranges = [self._widened(*ranges[0], self._handle.readahead)]
        for (offset, _), block in zip(ranges, self._handle.read_each(ranges), strict=True):
            # Blocks inside the new one go, so that the last block to start before a byte reaches furthest.
            inside = slice(bisect_right(self._starts, offset - 1), bisect_right(self._starts, offset + len(block)))
            for start in self._starts[inside]:
                if start + len(self._blocks[start]) <= offset + len(block):
                    self._starts.remove(start)
                    del self._blocks[start]
            if offset not in self._blocks:
                insort(self._starts, offset)
                self._blocks[offset] = block


def referred_source(location: str, referrer: str) -> Source:
    """The record of a file that references point into. A local one is noted as it is now; no other is touched."""
    if locations.is_url(location):
        locations.refuse_credentials(location)
        return Source(location, UNSEEN, 0)
    if locations.is_url(referrer):
        raise SourceError(referrer, f"a file from a URL may not name the local file {location!r}", "Download it first.")
    try:
        with open_handle(location) as handle:
            return ByteSource(handle, {}).describe()
    except SourceError:
        return Source(location, UNSEEN, 0)


def is_unchanged(handle: Handle, source: Source) -> bool:
    """Whether the file still has the bytes that it was indexed from."""
    if handle.stamp().size != source.stamp.size:
        return False
    ranges = [(0, min(HEAD_BYTES, source.stamp.size)), *zip(source.ranges[::2], source.ranges[1::2], strict=True)]
    checksum = 0
    for batch in _batched(ranges, 1024):
        for data in read_merged(handle, batch):
            checksum = deflate_crc32(data, checksum)
    return checksum == source.checksum


def _batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[at : at + size] for at in range(0, len(items), size)]
