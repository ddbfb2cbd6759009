"""Parsers. Each module has `recognise(source)` and `parse(source)`, which returns one file's index."""

import re
import struct
import warnings
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from chunkbook.errors import ChunkbookWarning, FormatError
from chunkbook.formats import hdf5, netcdf3, tiff
from chunkbook.model.index import FileIndex
from chunkbook.storage.bytesource import ByteSource

_ENDINGS = (
    ".nc", ".nc3", ".nc4", ".nc5", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5", ".hdf", ".h4", ".hdf4", ".he4",
    ".tif", ".tiff", ".grib", ".grib1", ".grib2", ".grb", ".grb1", ".grb2", ".fits", ".fit", ".fts", ".fz",
    ".bsq", ".bil", ".bip",
)  # fmt: skip
SIGNATURES = (*netcdf3.SIGNATURES, hdf5.SIGNATURE, *tiff.SIGNATURES, b"GRIB", b"\x0e\x03\x13\x01", b"SIMPLE  ")
HOLDS_REFERENCES = "holds references to other files, not data"

_REFERENCES = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|(<\?xml[^>]*>\s*)?<VRTDataset)")
_NOT_DATA = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed as a whole, so it must be unpacked first",
    (b"PK\x03\x04",): "a zip archive, whose name must end in .zip",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def parse(source: ByteSource, overview: int = 0) -> tuple[str, FileIndex]:
    """The format's name, and the index."""
    try:
        if source.head.startswith(tiff.SIGNATURES):
            return "tiff overview" if overview else "tiff", tiff.parse(source, overview)
        if overview and source.head.startswith(SIGNATURES):
            raise FormatError("--overview is for TIFFs, and this is none")
        if source.head.startswith(netcdf3.SIGNATURES):
            return "netcdf3", netcdf3.parse(source)
        if source.head.startswith(hdf5.SIGNATURE):
            return "hdf5", hdf5.parse(source)
        for name, parser in _rarer_parsers():
            if parser.recognise(source):
                return name, parser.parse(source)
    except (struct.error, LookupError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        # A field that runs past its structure, or holds an impossible value.
        raise FormatError(f"damaged: its header cannot be parsed ({error})") from error
    raise FormatError(_identify(source.head))


def _rarer_parsers() -> Iterator[tuple[str, Any]]:
    """Those that must look further than the first bytes come last."""
    for name in ("hdf4", "fits", "dmrpp", "grib", "hdf5", "envi"):
        yield name, import_module(f"{__name__}.{name}")
    yield from _plugins().items()


@cache
def _plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points

    found = {}
    for entry in entry_points(group="chunkbook.formats"):
        try:
            found[f"plugin {entry.name}"] = entry.load()
        except Exception as error:  # anything may go wrong in importing another's code
            warnings.warn(f"the format {entry.name!r} cannot be loaded: {error!r}", ChunkbookWarning, stacklevel=1)
    return found


def has_known_ending(name: str) -> bool:
    """Whether a folder is expected to contribute this file. The parser is still chosen by the bytes."""
    name = name.lower()
    return name.endswith(_ENDINGS) or any(name.endswith(tuple(getattr(p, "ENDINGS", ()))) for p in _plugins().values())


def _identify(head: bytes) -> str:
    if not head:
        return "the file is empty"
    if _REFERENCES.match(head):
        return HOLDS_REFERENCES
    if any(tag in head[:1024].lower() for tag in (b"<html", b"<!doctype html")):
        return "an HTML page, not data (a server's error or login page?)"
    if any(signature.startswith(head) for signature in SIGNATURES):
        return "truncated: it ends inside its signature"
    known = (name for signatures, name in _NOT_DATA.items() if head.startswith(signatures))
    return next(known, f"not a file of a known format (it starts with {head[:8]!r})")
