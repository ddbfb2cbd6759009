"""Parsers. Each takes a byte source and returns one file's index."""

import struct

from chunkbook.errors import FormatError
from chunkbook.formats import hdf5, netcdf3
from chunkbook.model.index import FileIndex
from chunkbook.storage.bytesource import ByteSource

ENDINGS = (".nc", ".nc3", ".nc4", ".nc5", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5", ".hdf")
"""Files that a folder is expected to contribute. The parser is still chosen by the bytes."""
SIGNATURES = (*netcdf3.SIGNATURES, hdf5.SIGNATURE)

_OTHER_FORMATS = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed as a whole, so it must be unpacked first",
    (b"PK\x03\x04",): "a zip archive, so it must be unpacked first",
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "a TIFF file, not netCDF or HDF5",
    (b"GRIB",): "a GRIB file, not netCDF or HDF5",
    (b"\x0e\x03\x13\x01",): "an HDF4 file, not netCDF or HDF5",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def parse(source: ByteSource) -> FileIndex:
    try:
        if source.head.startswith(netcdf3.SIGNATURES):
            return netcdf3.parse(source)
        if (start := hdf5.find_superblock(source)) is not None:
            return hdf5.parse(source, start)
    except (struct.error, LookupError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        # A field that runs past its structure, or holds an impossible value.
        raise FormatError(f"damaged: its header cannot be parsed ({error})") from error
    raise FormatError(_identify(source.head))


def _identify(head: bytes) -> str:
    if not head:
        return "the file is empty"
    if any(tag in head[:1024].lower() for tag in (b"<html", b"<!doctype html")):
        return "an HTML page, not data (a server's error or login page?)"
    if any(signature.startswith(head) for signature in SIGNATURES):
        return "truncated: it ends inside its signature"
    known = (name for signatures, name in _OTHER_FORMATS.items() if head.startswith(signatures))
    return next(known, f"not a netCDF or HDF5 file (it starts with {head[:8]!r})")
