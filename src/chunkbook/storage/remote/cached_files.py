"""Reading a remote file through the disk cache.

The file is cut into blocks at fixed offsets, so any read that needs the same bytes finds them. A block from the cache
counts only once the server has said, to this very handle, that the file is still of the block's version.
"""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence

from imagecodecs import deflate_crc32

from chunkbook.errors import ChunkbookWarning
from chunkbook.model.source import Stamp
from chunkbook.storage import locations
from chunkbook.storage.handle import Range, merge_ranges
from chunkbook.storage.remote import network
from chunkbook.storage.remote.block_cache import BLOCK_BYTES, Block, BlockCache, version_of
from chunkbook.storage.remote.failures import Failure
from chunkbook.storage.remote.files import RemoteHandle
from chunkbook.storage.stamps import can_tell_versions_apart, would_show_next_change

_MAX_UNSAVED_BLOCKS = 128
_MAX_RANGE_BYTES = 1 << 32
"""A longer range is read past the cache. A damaged recipe may state any length, whose blocks could not be counted."""


class CachedHandle(RemoteHandle):
    """An open remote file that takes what it can from a cache, and adds to it what it has fetched.

    Small reads are added only if the `with` block ends well. So nothing is kept of a file that turns out not to be
    data, such as a list of signed URLs.
    """

    def __init__(self, location: str, cache: BlockCache) -> None:
        super().__init__(location)
        self._cache = cache
        self._opened_at = time.time()
        self._unsaved: dict[int, bytes] = {}

    def read_each(self, ranges: Sequence[Range]) -> list[bytes]:
        is_too_long = any(length > _MAX_RANGE_BYTES for _, length in ranges)
        if is_too_long or (self._stamp is not None and not self._has_sure_version()):
            return super().read_each(ranges)
        numbers = {number for span in ranges if self._may_hold_bytes(*span) for number in _blocks_under(span)}
        blocks = {number: self._unsaved[number] for number in numbers if number in self._unsaved}
        blocks |= self._from_cache(numbers - blocks.keys())
        fetched = self._from_server(numbers - blocks.keys())
        blocks |= fetched
        self._unsaved |= fetched
        if len(self._unsaved) > _MAX_UNSAVED_BLOCKS:
            self._save()
        return [_cut(blocks, span) for span in ranges]

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        if exception[1] is None:
            self._save()

    def _has_sure_version(self) -> bool:
        """Whether all that was read has one stamp, which the file would not have after a change."""
        return not self._stamps_differed and would_show_next_change(self.stamp(), self._opened_at)

    def _from_cache(self, numbers: set[int]) -> dict[int, bytes]:
        found = self._cache.get(self.location, sorted(numbers)) if numbers else {}
        if not found:
            return {}
        if self._stamp is None:
            self._ask_for_stamp({block.version for block in found.values()})
        version = version_of(self.stamp())
        blocks = {number: block.data for number, block in found.items() if block.version == version}
        # If the file's stamp changes before the handle closes, these are compared with the server's bytes too.
        for number, data in blocks.items():
            self._note_checksum((number * BLOCK_BYTES, BLOCK_BYTES), deflate_crc32(data))
        return blocks

    def _ask_for_stamp(self, cached_versions: set[bytes]) -> None:
        """Ask for the headers alone. Some servers refuse that or answer it differently, so a byte has the last word."""
        if self._client.answers_head:
            self._sign()
            (stamp,) = network.request_each(self._client, [self._head])
            if stamp is not None and version_of(stamp) in cached_versions:
                self._stamp = stamp
                return
        super().read_each([(0, 1)])
        if version_of(self.stamp()) in cached_versions:
            self._client.answers_head = False

    def _head(self) -> Stamp | None:
        try:
            return self._client.stamp(self._url)
        except Failure:  # the request for a byte is tried again as usual, and says what is wrong
            return None

    def _from_server(self, numbers: Iterable[int]) -> dict[int, bytes]:
        runs = merge_ranges([(number * BLOCK_BYTES, BLOCK_BYTES) for number in numbers], gap=0)
        blocks = {}
        for (offset, _), data in zip(runs, super().read_each(runs), strict=True):
            for start in range(0, len(data), BLOCK_BYTES):
                blocks[(offset + start) // BLOCK_BYTES] = data[start : start + BLOCK_BYTES]
        return blocks

    def _save(self) -> None:
        unsaved = list(self._unsaved.items())
        self._unsaved = {}
        if not unsaved:
            return
        if not can_tell_versions_apart(self.stamp()):
            message = f"{locations.place(self.location)} gives no date or strong ETag, so its files are not cached"
            warnings.warn(message, ChunkbookWarning, stacklevel=1)
        if not self._has_sure_version():
            return
        version = version_of(self.stamp())
        # The cache evicts after each step, so it outgrows its size by no more than one.
        for first in range(0, len(unsaved), _MAX_UNSAVED_BLOCKS):
            step = unsaved[first : first + _MAX_UNSAVED_BLOCKS]
            self._cache.put(self.location, {number: Block(version, data) for number, data in step})


def _blocks_under(span: Range) -> range:
    offset, length = span
    return range(offset // BLOCK_BYTES, (offset + length - 1) // BLOCK_BYTES + 1)


def _cut(blocks: Mapping[int, bytes], span: Range) -> bytes:
    """Return a range out of the blocks that it lies in. Those beyond the end of the file are absent."""
    offset, length = span
    parts = []
    for number in _blocks_under(span):
        start = offset - number * BLOCK_BYTES
        parts.append(memoryview(blocks.get(number, b""))[max(start, 0) : start + length])
    return b"".join(parts)
