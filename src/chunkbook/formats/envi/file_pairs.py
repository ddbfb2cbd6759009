"""Finding the header that goes with an ENVI data file, and the data file that goes with a header."""

import re
from typing import NamedTuple

from chunkbook.errors import FormatError, SourceError, SourceUnavailable
from chunkbook.formats.envi.header import is_header
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_handle

_DATA_ENDINGS = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".sli")
# These share a header's stem without being its data.
_OTHER_ENDINGS = (
    ".hdr", ".json", ".vrt", ".xml", ".sta", ".stx", ".enp", ".ovr", ".prj", ".txt", ".png", ".jpg", ".zip", ".roi",
)  # fmt: skip


class EnviDataFile(NamedTuple):
    """The path or URL of the file that holds an image's values, and its size in bytes."""

    location: str
    size: int


def find_header(source: ByteSource) -> bytes | None:
    """Return the text of the header beside a data file, or None. For scene.img it is scene.img.hdr or scene.hdr."""
    if source.location.lower().endswith(_OTHER_ENDINGS):
        return None
    for location in _candidates([source.location, _stem(source.location)], (".hdr",)):
        data = source.sidecar(location)
        if data and is_header(data):
            return data
    return None


def find_data_file(header_location: str) -> EnviDataFile:
    """Return the data file beside a header.

    Nothing in a header names its data file, so the usual endings are tried. On disk exactly one must exist. On a
    server, where each try costs a request, the first is taken.
    """
    found: dict[str, EnviDataFile] = {}
    out_of_reach = None
    for location in _candidates([_stem(header_location)], _DATA_ENDINGS):
        try:
            data_file = None if location == header_location else _look_at(location)
        except SourceUnavailable as error:  # some servers answer like this for any name that they lack
            out_of_reach = error
            continue
        if data_file:
            # A disk that ignores case finds one file under two names.
            found.setdefault(location.lower(), data_file)
            if locations.is_url(location):
                break

    if len(found) > 1:
        names = " and ".join(locations.file_name(file.location) for file in found.values())
        raise FormatError(f"an ENVI header that fits both {names}; give the data file instead")
    if found:
        return next(iter(found.values()))
    if out_of_reach:
        raise SourceUnavailable(
            header_location, f"its data file is out of reach: {out_of_reach.cause}", out_of_reach.remedy
        )
    raise FormatError("an ENVI header that has no data file of a usual name beside it; give the data file instead")


def _look_at(location: str) -> EnviDataFile | None:
    """Return None if there is no such file, or if it is a folder or a server's listing of one."""
    try:
        with open_handle(location) as handle:
            if handle.read(0, 16).lower().startswith(b"<!doctype html"):
                return None
            return EnviDataFile(location, handle.stamp().size)
    except SourceUnavailable:
        raise
    except SourceError:
        return None


def _stem(location: str) -> str:
    return re.sub(r"\.[^./\\]*$", "", location)


def _candidates(stems: list[str], endings: tuple[str, ...]) -> list[str]:
    """Return each stem with each ending, first in lower case and then in upper case, without repeats."""
    lower = [stem + ending for stem in stems for ending in endings]
    upper = [stem + ending.upper() for stem in stems for ending in endings]
    return list(dict.fromkeys(lower + upper))
