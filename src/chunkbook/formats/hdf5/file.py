"""An open HDF5 file: relative addresses, the sizes of its fields, and checksummed blocks."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from imagecodecs import h5checksum_lookup3

from chunkbook.errors import FormatError
from chunkbook.storage.bytesource import ByteSource

T = TypeVar("T")


class Sizes(NamedTuple):
    """The widths of addresses and of lengths, in bytes."""

    address: int
    length: int


class Fields:
    """Reads little-endian fields in turn."""

    __slots__ = ("at", "data", "sizes")

    def __init__(self, data: bytes, sizes: Sizes, at: int = 0) -> None:
        self.data, self.sizes, self.at = data, sizes, at

    def take(self, count: int) -> bytes:
        start = self.at
        self.at += count
        if self.at > len(self.data):
            raise FormatError("damaged: a field runs past the end of its HDF5 structure")
        return self.data[start : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def length(self) -> int:
        return self.number(self.sizes.length)

    def address(self) -> int | None:
        """None for the undefined address."""
        value = self.number(self.sizes.address)
        return None if value + 1 == 1 << 8 * self.sizes.address else value

    def needed_address(self) -> int:
        if (address := self.address()) is None:
            raise FormatError("damaged: a required HDF5 structure has no address")
        return address

    def name(self, alignment: int = 1) -> str:
        """A NUL-terminated name."""
        length = self.data.index(0, self.at) - self.at
        return self.take(length + 1 + -(length + 1) % alignment)[:length].decode(errors="backslashreplace")


class File:
    def __init__(self, source: ByteSource, base: int, sizes: Sizes) -> None:
        self.source, self.base, self.sizes = source, base, sizes
        self.shared_heaps: tuple[tuple[int, int], ...] = ()
        """The message types (as bits) and heap address of each index of shared messages."""

    def read(self, address: int, length: int) -> bytes:
        return self.source.read(self.base + address, length)

    def read_many(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        return self.source.read_many([(self.base + address, length) for address, length in ranges])

    def prefetch(self, addresses: Iterable[int]) -> None:
        """Structures that are about to be read one by one."""
        if self.source.is_remote:
            self.source.prefetch_starts([self.base + address for address in addresses])

    def fields(self, data: bytes, at: int = 0) -> Fields:
        return Fields(data, self.sizes, at)

    def block(self, address: int, length: int, signature: bytes) -> Fields:
        """A checksummed structure, from after its signature and version. `length` excludes the checksum."""
        return Fields(checked(self.read(address, length + 4), signature), self.sizes, 5)

    def remembered(self, parse: Callable[..., T], *args: Hashable) -> T:
        """parse(file, *args), reused from an earlier file where the bytes that it reads are the same."""
        key = parse, args, self.base, self.sizes, self.shared_heaps
        return self.source.remembered(key, parse, self, *args)


def expect(data: bytes, signature: bytes) -> bytes:
    if not data.startswith(signature):
        raise FormatError(f"damaged: expected the HDF5 structure {signature[:4]!r}, found {data[:4]!r}")
    return data


def checked(data: bytes, signature: bytes) -> bytes:
    """A structure without its trailing checksum, which must be right."""
    body = expect(data, signature)[:-4]
    check(body, data[-4:])
    return body


def check(body: bytes, checksum: bytes) -> None:
    if h5checksum_lookup3(body) != int.from_bytes(checksum, "little"):
        raise FormatError("damaged: a checksum of its HDF5 metadata does not match")


def width_of(limit: int) -> int:
    """The bytes that HDF5 gives a field which can be as large as `limit`."""
    return max(limit.bit_length() - 1, 0) // 8 + 1


def first_visit(seen: set[int], addresses: list[int]) -> None:
    """A tree that comes back to a node would be followed for ever."""
    expected = len(seen) + len(addresses)
    seen.update(addresses)
    if len(seen) != expected:
        raise FormatError("damaged: its HDF5 structures form a loop")
