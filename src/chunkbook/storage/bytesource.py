"""The bytes of one file as parsers see them, and the checksum that later shows whether the file has changed."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from math import ceil
from operator import add
from typing import Any, TypeAlias, TypeVar

from imagecodecs import deflate_crc32

from chunkbook.errors import FormatError, SourceError, SourceNotFound
from chunkbook.model.limits import indexing_bytes
from chunkbook.model.source import HEAD_BYTES, UNSEEN, Source
from chunkbook.storage import locations
from chunkbook.storage.handle import Handle, Range, merge_ranges, read_merged
from chunkbook.storage.opening import open_handle

T = TypeVar("T")
ReadLog: TypeAlias = list[tuple[int, bytes]]
"""The offset and the bytes of each read, in the order that they were made."""
Memo: TypeAlias = dict[Hashable, tuple[ReadLog, Any]]
"""Results of parsing that the files of one scan share, each with the reads that produced it."""

_MAX_MEMO_ENTRIES = 4096
_MAX_MEMO_BYTES = 256 << 10
"""A result that took more bytes than this to parse is not remembered."""
_CHECKSUM_GAP = 2 << 10
"""Reads closer than this are one range of the checksum, which keeps the recipe's list of ranges short."""
_CHECKSUM_BLOCK_BYTES = 1 << 20
_MAX_SIDECAR_BYTES = 16 << 20
_MAX_SINGLE_READS = 8
"""More ranges of a local file than this are faster to read as a batch."""
_RANGES_PER_BATCH = 1024

_RECORD_BLOCK_BYTES = 1 << 20
"""Records that lie close together are read in blocks of about this size."""
_RECORD_BLOCKS_PER_BATCH = 8
_SAMPLED_RECORDS = 8

# How much is fetched for a structure of unknown length. Those of one round trip share the total among them.
_MIN_GUESS = 4 << 10
_MAX_GUESS = 24 << 10
_ALL_GUESSES_BYTES = 192 << 10

_BECAME_SHORTER = "the file became shorter while it was being read"


class ByteSource:
    """One open file that is being indexed.

    A read returns exactly the bytes that were asked for, or raises FormatError. Every read is logged. The log
    lets `remembered` reuse what was parsed in an earlier file, and lets `describe` make a checksum of all the
    bytes that the index depends on.

    Attributes:
        head: The first bytes of the file, which hold all the metadata of most files.
        location: The file's path or URL.
        size: Its length in bytes.
        is_remote: Whether each read beyond the head may cost a round trip.
    """

    def __init__(self, handle: Handle, memo: Memo) -> None:
        self.head = handle.read(0, HEAD_BYTES)
        self.location = handle.location
        self.size = handle.stamp().size
        self.is_remote = bool(handle.readahead)
        self.listed_sidecars: Sequence[str] | None = None
        """The sidecars that a listing of the file's folder has shown, if there was one."""
        self.sidecar_checksum: int | None = None
        """The CRC-32 of the sidecars that were read. It is None if none was looked for."""
        self._handle = handle
        self._memo = memo
        self._log: ReadLog = []
        self._has_read_beyond_head = False
        self._bytes_spent = 0
        self._fetched = _FetchedBlocks()

    def read(self, offset: int, length: int) -> bytes:
        """Return `length` bytes from `offset` on."""
        end = offset + length
        if 0 <= offset <= end <= len(self.head):
            data = self.head[offset:end]
        else:
            data = self._read_beyond_head(offset, length)
            self.spend(length)
        self._log.append((offset, data))
        return data

    def read_many(self, ranges: Sequence[Range]) -> list[bytes]:
        """Return the bytes of each (offset, length), in one round trip."""
        if self.is_remote:
            for offset, length in ranges:
                self._check_range(offset, length)
            self._fetch_absent(ranges)
        elif len(ranges) > _MAX_SINGLE_READS:
            return self._read_local_batch(ranges)
        return [self.read(offset, length) for offset, length in ranges]

    def _read_local_batch(self, ranges: Sequence[Range]) -> list[bytes]:
        # A chunk index has thousands of nodes, so only the extremes are checked, and no loop is written in Python.
        offsets, lengths = zip(*ranges, strict=True)
        self._check_range(min(offsets), min(lengths))
        self._check_range(0, max(map(add, offsets, lengths)))
        self.spend(sum(lengths))
        blocks = self._handle.read_each(ranges)
        self._has_read_beyond_head = True
        if tuple(map(len, blocks)) != lengths:
            raise FormatError(_BECAME_SHORTER)
        self._log += zip(offsets, blocks, strict=True)
        return blocks

    def read_spaced(self, offsets: range, length: int) -> bytes:
        """Return evenly spaced records of `length` bytes, joined, such as the time of each netCDF3 record.

        They may run through the whole file, so only a sample of them is logged and goes into the checksum.
        """
        self._check_range(offsets[-1], length)
        if offsets[-1] + length <= len(self.head):
            return b"".join([self.head[at : at + length] for at in offsets])
        data = self._read_records(offsets, length)
        if len(data) < len(offsets) * length:
            raise FormatError(_BECAME_SHORTER)
        count = len(offsets)
        for n in {*range(0, count, ceil(count / _SAMPLED_RECORDS)), count - 1}:
            self._log.append((offsets[n], data[n * length : (n + 1) * length]))
        self._has_read_beyond_head = True
        return data

    def _read_records(self, offsets: range, length: int) -> bytes:
        spacing = offsets.step
        if spacing <= self._handle.gap:  # the bytes between records cost less than a read for each
            records_per_block = _RECORD_BLOCK_BYTES // spacing
            blocks_per_batch = _RECORD_BLOCKS_PER_BATCH
        else:
            records_per_block = 1
            blocks_per_batch = _RANGES_PER_BATCH
        ranges = [(group[0], group[-1] - group[0] + length) for group in _batched(offsets, records_per_block)]
        records = []
        for batch in _batched(ranges, blocks_per_batch):
            for block in self._handle.read_each(batch):
                records.append(b"".join([block[at : at + length] for at in range(0, len(block), spacing)]))
        return b"".join(records)

    def spend(self, nbytes: int, error: type[FormatError] = FormatError) -> None:
        """Count memory that indexing this file needs, and raise `error` if the total passes its limit.

        A small file can ask for any amount, by referring to the same bytes many times.
        """
        limit = indexing_bytes(self.size)
        if self._bytes_spent + nbytes > limit:
            raise error(f"indexing it takes more than the {limit >> 20:,} MiB that a file of its size may")
        self._bytes_spent += nbytes

    def prefetch(self, ranges: Iterable[Range]) -> None:
        """Fetch in one round trip the ranges that are likely to be read. One that is out of bounds does no harm."""
        if self.is_remote:
            self._fetch_absent([(at, min(length, self.size - at)) for at, length in ranges if 0 <= at < self.size])

    def prefetch_starts(self, offsets: Sequence[int]) -> None:
        """Fetch in one round trip the structures that start at these offsets, guessing at their lengths."""
        if not self.is_remote:
            return
        absent = [at for at in offsets if self._in_memory(at, _MIN_GUESS // 4) is None]
        if absent:
            guess = min(max(_ALL_GUESSES_BYTES // len(absent), _MIN_GUESS), _MAX_GUESS)
            self.prefetch([self._widened(at, 1, guess) for at in absent if 0 <= at < self.size])

    def sidecar(self, location: str) -> bytes | None:
        """Return a small file that goes with this one, such as a header, or None if it is known not to exist.

        A sidecar can change what the data means. So one that is out of reach or cannot be read is an error of
        this file, of the class that reading the sidecar gave. Its bytes are no part of the checksum.
        """
        self.sidecar_checksum = self.sidecar_checksum or 0
        try:
            with open_handle(location) as handle:
                data = handle.read(0, _MAX_SIDECAR_BYTES + 1)
        except SourceNotFound:
            return None
        except SourceError as error:
            cause = f"its sidecar {locations.file_name(location)} could not be checked: {error.cause}"
            raise type(error)(self.location, cause, error.remedy) from error
        if len(data) > _MAX_SIDECAR_BYTES:
            cause = f"its sidecar {locations.file_name(location)} is larger than {_MAX_SIDECAR_BYTES >> 20} MiB"
            raise SourceError(self.location, cause, "If that file does not belong with it, rename it.")
        self.sidecar_checksum = deflate_crc32(data, self.sidecar_checksum)
        return data

    def remembered(self, key: Hashable, parse: Callable[..., T], *args: Any) -> T:
        """Return parse(*args), or its result for an earlier file if this file has the same bytes.

        This is what makes indexing a series fast. The result must depend on nothing but `key` and what `parse`
        reads. The earlier reads are compared in order, so none is made that `parse` would not have made itself.
        """
        entry = self._memo.get(key)
        if entry is not None:
            # The hottest loop of indexing, so it is not a function of its own. Most reads lie in the head.
            reads, result = entry
            head = self.head
            for offset, data in reads:
                if not head.startswith(data, offset) and not self._has_beyond_head(offset, data):
                    break
            else:
                self._log += reads
                return result

        first_read = len(self._log)
        result = parse(*args)
        reads = self._log[first_read:]
        if sum([len(data) for _, data in reads]) <= _MAX_MEMO_BYTES:
            if len(self._memo) >= _MAX_MEMO_ENTRIES:
                self._memo.clear()
            self._memo[key] = reads, result
        return result

    def describe(self) -> Source:
        """Return what a recipe records of this file, with a checksum of everything that has been read so far."""
        checksum = deflate_crc32(self.head)
        if not self._has_read_beyond_head:
            return Source(self.location, self._handle.stamp(), checksum)

        head_size = len(self.head)
        beyond_head = {(offset, len(data)): data for offset, data in self._log if offset + len(data) > head_size}
        ranges = merge_ranges(beyond_head, _CHECKSUM_GAP)
        self.prefetch(ranges)
        for offset, length in ranges:
            data = beyond_head.get((offset, length))
            if data is not None:
                checksum = deflate_crc32(data, checksum)
                continue
            # Several reads were merged, and the bytes between them count too.
            for start in range(offset, offset + length, _CHECKSUM_BLOCK_BYTES):
                block = self._read_beyond_head(start, min(_CHECKSUM_BLOCK_BYTES, offset + length - start))
                checksum = deflate_crc32(block, checksum)
        return Source(self.location, self._handle.stamp(), checksum, tuple(chain.from_iterable(ranges)))

    def _has_beyond_head(self, offset: int, data: bytes) -> bool:
        """Return whether `data` ends beyond the head, and the file has just these bytes at `offset`."""
        return len(self.head) < offset + len(data) <= self.size and self._read_beyond_head(offset, len(data)) == data

    def _check_range(self, offset: int, length: int) -> None:
        if offset < 0 or length < 0 or offset + length > self.size:
            raise FormatError(f"truncated or damaged: it refers to byte {offset + length:,} but has {self.size:,}")

    def _read_beyond_head(self, offset: int, length: int) -> bytes:
        """Read from the file without logging it."""
        self._check_range(offset, length)
        self._has_read_beyond_head = True
        data: bytes | None
        if self.is_remote:
            data = self._in_memory(offset, length)
            if data is None:
                self._fetch([(offset, length)])
                data = self._in_memory(offset, length)
        else:
            data = self._handle.read(offset, length)
        if data is None or len(data) < length:
            raise FormatError(_BECAME_SHORTER)
        return data

    def _in_memory(self, offset: int, length: int) -> bytes | None:
        """Return these bytes of a remote file if they need no request."""
        if offset + length <= len(self.head):
            return self.head[offset : offset + length]
        return self._fetched.find(offset, length)

    def _fetch_absent(self, ranges: Iterable[Range]) -> None:
        absent = [(offset, length) for offset, length in ranges if self._in_memory(offset, length) is None]
        if absent:
            self._fetch(merge_ranges(absent, self._handle.gap))

    def _fetch(self, ranges: list[Range]) -> None:
        if len(ranges) == 1:  # the round trip is what costs, so its neighbourhood comes along
            offset, length = ranges[0]
            ranges = [self._widened(offset, length, self._handle.readahead)]
        for (offset, _), block in zip(ranges, self._handle.read_each(ranges), strict=True):
            self._fetched.add(offset, block)

    def _widened(self, offset: int, length: int, min_length: int) -> Range:
        """Return a range of at least `min_length` bytes around the given one, as far as the file has them."""
        extra = max(min_length - length, 0)
        start = offset - extra // 4  # writers put related structures on both sides, though mostly after
        start = min(start, self.size - length - extra)  # near the end of the file, take more from before
        start = max(start, min(offset, len(self.head)))  # but do not fetch the head again
        return start, min(length + extra, self.size - start)


class _FetchedBlocks:
    """The stretches of a remote file that have been fetched, found by any range that lies inside one of them."""

    __slots__ = ("_blocks", "_starts")

    def __init__(self) -> None:
        self._starts: list[int] = []  # in rising order
        self._blocks: dict[int, bytes] = {}

    def find(self, offset: int, length: int) -> bytes | None:
        """Return these bytes, if the last block that starts at or before them has them all."""
        position = bisect_right(self._starts, offset)
        if position == 0:
            return None
        start = self._starts[position - 1]
        block = self._blocks[start]
        if offset + length > start + len(block):
            return None
        return block[offset - start : offset - start + length]

    def add(self, offset: int, block: bytes) -> None:
        """Keep a block. Those that lie inside it are dropped, since they would hide it from `find`."""
        end = offset + len(block)
        for start in self._starts[bisect_left(self._starts, offset) : bisect_right(self._starts, end)]:
            if start + len(self._blocks[start]) <= end:
                self._starts.remove(start)
                del self._blocks[start]
        if offset not in self._blocks:
            insort(self._starts, offset)
            self._blocks[offset] = block


def referred_source(location: str, referrer: str) -> Source:
    """Return the record of a file that references in the file `referrer` point into.

    A local file is recorded as it is now, so that a later change is noticed. A remote one is not touched.
    """
    if locations.is_url(location):
        locations.refuse_credentials(location)
        return Source(location, UNSEEN, 0)
    if locations.is_url(referrer):
        raise SourceError(referrer, f"a file from a URL may not name the local file {location!r}", "Download it first.")
    try:
        with open_handle(location) as handle:
            return ByteSource(handle, {}).describe()
    except SourceError:
        # References often name another machine's paths, to be relocated later. Reading the file raises this again.
        return Source(location, UNSEEN, 0)


def is_unchanged(handle: Handle, source: Source) -> bool:
    """Return whether an open file still has the size and the bytes that it was indexed from."""
    size = source.stamp.size
    if handle.stamp().size != size:
        return False
    offsets = source.ranges[::2]
    lengths = source.ranges[1::2]
    ranges = [(0, min(HEAD_BYTES, size)), *zip(offsets, lengths, strict=True)]
    checksum = 0
    for batch in _batched(ranges, _RANGES_PER_BATCH):
        for data in read_merged(handle, batch):
            checksum = deflate_crc32(data, checksum)
    return checksum == source.checksum


def _batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[at : at + size] for at in range(0, len(items), size)]
