"""Making sure that the values read from a file are of the version that was indexed, and all of one version.

A file's stamp (size, time and ETag) may change although its bytes do not: it was copied or touched, or mirrors stamp it
differently. So where stamps differ, the bytes decide.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachetools import LRUCache
from imagecodecs import deflate_crc32

from chunkbook.errors import FormatError, SourceChanged
from chunkbook.model.source import Source, Stamp
from chunkbook.spelling import command
from chunkbook.storage.bytesource import is_unchanged
from chunkbook.storage.handle import Handle, Range, read_exactly
from chunkbook.storage.opening import open_source

CHANGED = "has changed since it was indexed"

_REMEMBERED_RANGES = 1 << 17
_RECEIPTS_PER_SOURCE = 32


class Receipt(NamedTuple):
    """What one visit to a file fetched: under which stamp, which ranges, and the CRC-32 of their bytes."""

    stamp: Stamp
    ranges: Sequence[Range]
    checksum: int


class ReceiptHistory:
    """The latest receipts of each source, by its number. Threads may share it.

    Dask and `convert` read one array in many calls, so each call is also checked against those before. The last one
    alone would not do, since its block may be the same in both versions, as one of fill values is.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_source = LRUCache[int, list[Receipt]](_REMEMBERED_RANGES, _weight)

    def last_stamp(self, source: int) -> Stamp | None:
        """Return the stamp under which the source was last read, or None if that is not remembered."""
        with self._lock:
            receipts = self._by_source.get(source)
        return receipts[-1].stamp if receipts else None

    def add(self, source: int, receipts: Sequence[Receipt]) -> list[Receipt]:
        """Remember these and return the earlier ones. It is one step, so that of two threads one sees the other's."""
        with self._lock:
            earlier = self._by_source.get(source, [])
            # Blocks with equal bytes, such as empty ones, must not crowd the others out.
            distinct = {(receipt.stamp, receipt.checksum): receipt for receipt in (*earlier, *receipts)}
            kept = list(distinct.values())
            if len(kept) > _RECEIPTS_PER_SOURCE:
                # The oldest stay. Those of an old version thus go on failing every read of a new one.
                kept = kept[: _RECEIPTS_PER_SOURCE // 2] + kept[-_RECEIPTS_PER_SOURCE // 2 :]
            if _weight(kept) <= _REMEMBERED_RANGES:
                self._by_source[source] = kept
        return earlier

    def keep_only(self, source: int, stamp: Stamp) -> None:
        """Forget the receipts with other stamps, once they have been checked, so that none is read again and again."""
        with self._lock:
            receipts = self._by_source.get(source, [])
            self._by_source[source] = [receipt for receipt in receipts if receipt.stamp == stamp]


def _weight(receipts: list[Receipt]) -> int:
    return 1 + sum(len(receipt.ranges) for receipt in receipts)


def make_receipt(stamp: Stamp, ranges: Sequence[Range], blocks: Iterable[bytes]) -> Receipt:
    """Return the receipt for the `blocks` that were read at `ranges`."""
    checksum = 0
    for block in blocks:
        checksum = deflate_crc32(block, checksum)
    return Receipt(stamp, ranges, checksum)


def check_index(source: Source, handle: Handle, accepted: Stamp) -> None:
    """Raise SourceChanged unless the open file still has the bytes that `source` was indexed from.

    `accepted` is a stamp under which that is known to be so.
    """
    if not source.can_change or handle.stamp().vouches_for(accepted):
        return
    if not is_unchanged(handle, source):
        raise SourceChanged(source.location, CHANGED, f"Run {command('update')} on the recipe.")


def check_one_version(source: Source, receipts: Sequence[Receipt]) -> None:
    """Raise SourceChanged unless one version of the file holds the bytes of all these receipts.

    The index does not show that, since uncompressed values can be replaced behind an unchanged header.
    """
    first = receipts[0].stamp
    if all(receipt.stamp.vouches_for(first) for receipt in receipts):
        return
    remedy = f"Once it has been written, run {command('update')} and open the recipe again."
    changed = SourceChanged(source.location, "changed while it was being read", remedy)
    with open_source(source) as handle:
        for receipt in receipts:
            try:
                again = make_receipt(receipt.stamp, receipt.ranges, read_exactly(handle, receipt.ranges))
            except FormatError as error:
                raise changed from error
            if again != receipt:
                raise changed
        handle.confirm()
