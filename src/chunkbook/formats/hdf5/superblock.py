"""The superblock, versions 0 to 3, and its extension."""

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.file import Fields, File, Sizes, checked
from chunkbook.formats.hdf5.objects import Kind, read_header
from chunkbook.storage.bytesource import ByteSource

SIGNATURE = b"\x89HDF\r\n\x1a\n"

_OPEN_FOR_WRITING = 0b101
_SEVERAL_FILES = "one part of an HDF5 file that is split over several; join them with h5repart or h5repack"


def find_superblock(source: ByteSource) -> int | None:
    """It follows a user block of 0, 512, 1024, 2048... bytes."""
    start = 0
    while start + len(SIGNATURE) <= source.size:
        if source.read(start, len(SIGNATURE)) == SIGNATURE:
            return start
        start = max(512, 2 * start)
    return None


def open_file(source: ByteSource, start: int) -> tuple[File, int]:
    """Return the file and the address of its root group."""
    lead = source.read(start, 16)
    version = lead[8]
    if version > 3:
        raise FormatError(f"HDF5 superblock version {version} is newer than this chunkbook knows")
    sizes = Sizes(*lead[13:15]) if version < 2 else Sizes(*lead[9:11])
    if not {2, 4, 8}.issuperset(sizes):
        raise FormatError(f"damaged: HDF5 fields cannot be {sizes.address} and {sizes.length} bytes wide")
    extension = None
    if version < 2:
        fields = Fields(source.read(start + 24 + 4 * version, 5 * sizes.address + sizes.length), sizes)
        base, _, end, driver = (fields.needed_address(), fields.address(), fields.needed_address(), fields.address())
        fields.length()
        if driver is not None:
            raise FormatError(_SEVERAL_FILES)
    else:
        fields = Fields(checked(source.read(start, 16 + 4 * sizes.address), SIGNATURE), sizes, 12)
        base, extension, end = fields.needed_address(), fields.address(), fields.needed_address()
        if version == 3 and lead[11] & _OPEN_FOR_WRITING:
            raise FormatError("still open for writing, or its writer crashed (then run h5clear -s on it)")
    # A user block may have been added or removed since the base address was written.
    end += start - base
    if source.size < end:
        raise FormatError(f"truncated: it has {source.size:,} of its {end:,} bytes")
    file = File(source, start, sizes)
    if extension is not None:
        file.shared_heaps = file.remembered(_read_extension, extension)
    return file, fields.needed_address()


def _read_extension(file: File, address: int) -> tuple[tuple[int, int], ...]:
    messages = read_header(file, address).messages
    if Kind.DRIVER in messages:
        raise FormatError(_SEVERAL_FILES)
    if Kind.SHARED_TABLE not in messages:
        return ()
    message = file.fields(messages[Kind.SHARED_TABLE][0].body, 1)
    table, count = message.needed_address(), message.number(1)
    entry = 14 + 2 * file.sizes.address
    data = file.block(table, 4 + count * entry, b"SMTB").data
    heaps = []
    for at in range(4, len(data), entry):
        if (heap := file.fields(data, at + 14 + file.sizes.address).address()) is not None:
            heaps.append((file.fields(data, at + 2).number(2), heap))
    return tuple(heaps)
