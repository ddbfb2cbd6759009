"""Making sure that the values read from a file are of the version that was indexed, and all of one version.

A file's stamp (size, time and ETag) may change although its bytes do not: it was copied or touched, or mirrors stamp it
differently. So where stamps differ, the bytes decide.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from imagecodecs import deflate_crc32

from chunkbook.errors import FormatError, SourceChanged
from chunkbook.model.source import Source, Stamp
from chunkbook.spelling import command
from chunkbook.storage.bytesource import is_unchanged
from chunkbook.storage.handle import Handle, Range, read_exactly
from chunkbook.storage.opening import open_source

CHANGED = "has changed since it was indexed"


class Receipt(NamedTuple):
    """What one visit to a file fetched: under which stamp, which ranges, and the CRC-32 of their bytes."""

    stamp: Stamp
    ranges: Sequence[Range]
    checksum: int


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
