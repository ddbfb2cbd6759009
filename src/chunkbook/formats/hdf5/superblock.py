"""The superblock, versions 0 to 3, and its extension."""

from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import (
    CHECKSUM_SIZE,
    FieldReader,
    FieldSizes,
    Hdf5File,
    SharedMessageHeap,
    without_checksum,
)
from chunkbook.formats.hdf5.object_headers import MessageType, read_object_header
from chunkbook.storage.bytesource import ByteSource

SIGNATURE = b"\x89HDF\r\n\x1a\n"

_SMALLEST_USER_BLOCK = 512
_OPEN_FOR_WRITING = 0b101
"""The file consistency flags for write access and for single-writer, multiple-reader access."""
_SPLIT_FILE = "one part of an HDF5 file that is split over several; join them with h5repart or h5repack"


class _Superblock(NamedTuple):
    sizes: FieldSizes
    base_address: int
    end_of_file_address: int
    extension_address: int | None
    root_address: int


def find_superblock(source: ByteSource) -> int | None:
    """Return where the superblock starts, or None. It follows a user block of 0, 512, 1024, 2048... bytes."""
    start = 0
    while start + len(SIGNATURE) <= source.size:
        if source.read(start, len(SIGNATURE)) == SIGNATURE:
            return start
        start = max(_SMALLEST_USER_BLOCK, 2 * start)
    return None


def open_file(source: ByteSource, start: int) -> tuple[Hdf5File, int]:
    """Read the superblock at byte `start`. Return the file, and the address of its root group."""
    prefix = source.read(start, 16)
    version = prefix[len(SIGNATURE)]
    if version in (0, 1):
        superblock = _read_version_0_or_1(source, start, version, _field_sizes(prefix[13], prefix[14]))
    elif version in (2, 3):
        superblock = _read_version_2_or_3(source, start, version, _field_sizes(prefix[9], prefix[10]))
    else:
        raise FormatError(f"HDF5 superblock version {version} is newer than this chunkbook knows")

    # A user block may have been added or removed since the base address was written.
    end = superblock.end_of_file_address - superblock.base_address + start
    if source.size < end:
        raise FormatError(f"truncated: it has {source.size:,} of its {end:,} bytes")
    file = Hdf5File(source, start, superblock.sizes)
    if superblock.extension_address is not None:
        file.shared_heaps = file.remembered(_read_extension, superblock.extension_address)
    return file, superblock.root_address


def _field_sizes(address: int, length: int) -> FieldSizes:
    if address not in (2, 4, 8) or length not in (2, 4, 8):
        raise FormatError(f"damaged: HDF5 fields cannot be {address} and {length} bytes wide")
    return FieldSizes(address, length)


def _read_version_0_or_1(source: ByteSource, start: int, version: int, sizes: FieldSizes) -> _Superblock:
    addresses_start = 24 if version == 0 else 28
    fields = FieldReader(source.read(start + addresses_start, 5 * sizes.address + sizes.length), sizes)
    base_address = fields.required_address()
    fields.skip(sizes.address)  # free-space information
    end_of_file_address = fields.required_address()
    driver_information_address = fields.address()
    if driver_information_address is not None:
        raise FormatError(_SPLIT_FILE)
    fields.skip(sizes.length)  # the offset of the root group's name
    return _Superblock(sizes, base_address, end_of_file_address, None, fields.required_address())


def _read_version_2_or_3(source: ByteSource, start: int, version: int, sizes: FieldSizes) -> _Superblock:
    data = without_checksum(source.read(start, 12 + 4 * sizes.address + CHECKSUM_SIZE), SIGNATURE)
    consistency_flags = data[11]
    if version == 3 and consistency_flags & _OPEN_FOR_WRITING:
        raise FormatError("still open for writing, or its writer crashed (then run h5clear -s on it)")
    fields = FieldReader(data, sizes, position=12)
    base_address = fields.required_address()
    extension_address = fields.address()
    end_of_file_address = fields.required_address()
    return _Superblock(sizes, base_address, end_of_file_address, extension_address, fields.required_address())


def _read_extension(file: Hdf5File, address: int) -> tuple[SharedMessageHeap, ...]:
    """Return the heaps of shared messages, which are all that is needed from the superblock extension."""
    messages = read_object_header(file, address).messages
    if MessageType.DRIVER_INFO in messages:
        raise FormatError(_SPLIT_FILE)
    if MessageType.SHARED_MESSAGE_TABLE not in messages:
        return ()
    message = file.fields(messages[MessageType.SHARED_MESSAGE_TABLE][0].body)
    message.skip(1)  # version
    table_address = message.required_address()
    index_count = message.number(1)

    index_size = 14 + 2 * file.sizes.address
    table = file.read_checked(table_address, 4 + index_count * index_size, b"SMTB")
    table.position = 4  # this table has no version of its own
    heaps = []
    for _ in range(index_count):
        table.skip(2)  # version and index type
        message_types = table.number(2)
        table.skip(10 + file.sizes.address)  # thresholds, the number of messages and the index's address
        heap_address = table.address()
        if heap_address is not None:
            heaps.append(SharedMessageHeap(message_types, heap_address))
    return tuple(heaps)
