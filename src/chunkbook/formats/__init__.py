"""Parsers. Each takes a byte source and returns one file's index."""

import struct

from chunkbook.errors import FormatError
from chunkbook.formats import hdf5, netcdf3, tiff
from chunkbook.model.index import FileIndex
from chunkbook.storage.bytesource import ByteSource

ENDINGS = (".nc", ".nc3", ".nc4", ".nc5", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5", ".hdf", ".tif", ".tiff")
"""Files that a folder is expected to contribute. The parser is still chosen by the bytes."""
SIGNATURES = (*netcdf3.SIGNATURES, hdf5.SIGNATURE, *tiff.SIGNATURES)

_OTHER_FORMATS = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed as a whole, so it must be unpacked first",
    (b"PK\x03\x04",): "a zip archive, so it must be unpacked first",
    (b"GRIB",): "a GRIB file, which is not supported",
    (b"\x0e\x03\x13\x01",): "an HDF4 file, which is not supported",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def parse(source: ByteSource, overview: int = 0) -> FileIndex:
    try:
        if source.head.startswith(tiff.SIGNATURES):
            return tiff.parse(source, overview)
        if overview and source.head.startswith(SIGNATURES):
            raise FormatError("--overview is for TIFFs, and this is none")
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
    return next(known, f"not a netCDF, HDF5 or TIFF file (it starts with {head[:8]!r})")
