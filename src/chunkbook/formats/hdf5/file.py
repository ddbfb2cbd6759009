"""What every HDF5 structure is read with: relative addresses, fields of the file's own widths, and checksums."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from imagecodecs import h5checksum_lookup3

from chunkbook.errors import FormatError
from chunkbook.storage.bytesource import ByteSource

T = TypeVar("T")

SIGNATURE_SIZE = 4
CHECKSUM_SIZE = 4

_OVERRUN = "damaged: a field runs past the end of its HDF5 structure"


class FieldSizes(NamedTuple):
    """How many bytes an address and a length take in this file. The superblock states both."""

    address: int
    length: int


class SharedMessageHeap(NamedTuple):
    """A fractal heap of messages that many objects share. Bit n of `message_types` says that it holds type n."""

    message_types: int
    address: int


class FieldReader:
    """Reads the little-endian fields of one structure in turn, from `position` on."""

    __slots__ = ("data", "position", "sizes")

    def __init__(self, data: bytes, sizes: FieldSizes, position: int = 0) -> None:
        self.data = data
        self.sizes = sizes
        self.position = position

    def take(self, count: int) -> bytes:
        start = self.position
        self.position = end = start + count
        if end > len(self.data):
            raise FormatError(_OVERRUN)
        return self.data[start:end]

    def skip(self, count: int) -> None:
        self.take(count)

    def number(self, size: int) -> int:
        start = self.position  # as in `take`, whose call would be a good part of the time that parsing takes
        self.position = end = start + size
        if end > len(self.data):
            raise FormatError(_OVERRUN)
        return int.from_bytes(self.data[start:end], "little")

    def numbers(self, count: int, size: int) -> tuple[int, ...]:
        return tuple([self.number(size) for _ in range(count)])

    def length(self) -> int:
        return int.from_bytes(self.take(self.sizes.length), "little")

    def address(self) -> int | None:
        """Return None for the undefined address, in which all bits are set."""
        size = self.sizes.address
        value = int.from_bytes(self.take(size), "little")
        return None if value == (1 << 8 * size) - 1 else value

    def required_address(self) -> int:
        address = self.address()
        if address is None:
            raise FormatError("damaged: a required HDF5 structure has no address")
        return address

    def name(self, alignment: int = 1) -> str:
        """Read a name that ends in a NUL and is then padded to a multiple of `alignment` bytes."""
        length = self.data.index(0, self.position) - self.position
        return decode_name(self.take(padded(length + 1, alignment))[:length])


class Hdf5File:
    """An open HDF5 file. Its addresses count from `base`, which is where its superblock starts."""

    def __init__(self, source: ByteSource, base: int, sizes: FieldSizes) -> None:
        self.source = source
        self.base = base
        self.sizes = sizes
        self.shared_heaps: tuple[SharedMessageHeap, ...] = ()

    def read(self, address: int, length: int) -> bytes:
        return self.source.read(self.base + address, length)

    def read_many(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """Read several (address, length) ranges in one round trip."""
        return self.source.read_many([(self.base + address, length) for address, length in ranges])

    def prefetch(self, addresses: Iterable[int]) -> None:
        """Fetch in one round trip the structures of a remote file that are about to be read one by one."""
        if self.source.is_remote:
            self.source.prefetch_starts([self.base + address for address in addresses])

    def fields(self, data: bytes, position: int = 0) -> FieldReader:
        return FieldReader(data, self.sizes, position)

    def read_checked(self, address: int, length: int, signature: bytes) -> FieldReader:
        """Read a structure of `length` bytes and check the checksum that follows it.

        The reader that is returned starts after the structure's signature and version.
        """
        body = without_checksum(self.read(address, length + CHECKSUM_SIZE), signature)
        return FieldReader(body, self.sizes, SIGNATURE_SIZE + 1)

    def remembered(self, parse: Callable[..., T], *args: Hashable) -> T:
        """Return parse(file, *args), or an earlier file's result if the bytes that it reads are the same here."""
        key = parse, args, self.base, self.sizes, self.shared_heaps
        return self.source.remembered(key, parse, self, *args)


def decode_name(data: bytes) -> str:
    """Decode the name of an object or attribute. Bytes that are not UTF-8 are spelled out, so names stay distinct."""
    return data.decode(errors="backslashreplace")


def check_signature(data: bytes, signature: bytes) -> None:
    """Refuse a structure that does not start with these bytes."""
    if not data.startswith(signature):
        expected = signature[:SIGNATURE_SIZE]
        raise FormatError(f"damaged: expected the HDF5 structure {expected!r}, found {data[:SIGNATURE_SIZE]!r}")


def check_checksum(body: bytes, checksum: bytes) -> None:
    """Refuse metadata whose stored checksum is not that of its bytes."""
    if h5checksum_lookup3(body) != int.from_bytes(checksum, "little"):
        raise FormatError("damaged: a checksum of its HDF5 metadata does not match")


def without_checksum(data: bytes, signature: bytes) -> bytes:
    """Check a structure's signature and its closing checksum, and return all that comes before the checksum."""
    check_signature(data, signature)
    body = data[:-CHECKSUM_SIZE]
    check_checksum(body, data[-CHECKSUM_SIZE:])
    return body


def mark_visited(visited: set[int], addresses: list[int]) -> None:
    """Add the addresses of nodes to `visited`. A tree that comes back to a node would be followed for ever."""
    expected = len(visited) + len(addresses)
    visited.update(addresses)
    if len(visited) != expected:
        raise FormatError("damaged: its HDF5 structures form a loop")


def bytes_to_hold(largest: int) -> int:
    """Return the width that HDF5 gives a field whose value can be as large as `largest`."""
    return max(bytes_for_bits(largest.bit_length()), 1)


def bytes_for_bits(bits: int) -> int:
    """Return how many whole bytes this many bits take."""
    return (bits + 7) // 8


def padded(size: int, alignment: int) -> int:
    """Round a size up to a multiple of `alignment`."""
    return size + -size % alignment
