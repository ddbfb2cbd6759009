"""The .hdr file: its items, and which data file goes with it."""

import re
from typing import NamedTuple

from chunkbook.errors import FormatError, SourceError
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_handle

_SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?ENVI[ \t]*([\r\n]|description)")
_ITEM = re.compile(r"^([^=;\n]+)=[ \t]*(\s*\{[^}]*\}?|.*)", re.MULTILINE)
_DATA_ENDINGS = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".sli")
# These share a header's stem without being its data.
_OTHER_ENDINGS = (
    ".hdr", ".json", ".vrt", ".xml", ".sta", ".stx", ".enp", ".ovr", ".prj", ".txt", ".png", ".jpg", ".zip", ".roi",
)  # fmt: skip


class DataFile(NamedTuple):
    location: str
    size: int


def is_header(data: bytes) -> bool:
    return _SIGNATURE.match(data) is not None


def parse_items(data: bytes) -> dict[str, str]:
    """By their names in lower case. Lists keep their braces."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    items = {}
    for name, value in _ITEM.findall(re.sub(r"\r\n?", "\n", text).removeprefix("ENVI")):
        name, value = " ".join(name.lower().replace("_", " ").split()), value.strip()
        if value.startswith("{") and not value.endswith("}"):
            raise FormatError(f"truncated or damaged: its ENVI header ends inside {name!r}")
        items[name] = value
    return items


def listed(value: str) -> list[str]:
    return [item.strip() for item in inner.split(",")] if (inner := value.strip("{}").strip()) else []


def find_header(source: ByteSource) -> bytes | None:
    """The header beside a data file: scene.img.hdr, else scene.hdr."""
    if source.location.lower().endswith(_OTHER_ENDINGS):
        return None
    for location in _beside(dict.fromkeys((source.location, _stem(source.location))), (".hdr",)):
        if (data := source.sidecar(location)) and is_header(data):
            return data
    return None


def find_data(header: str) -> DataFile:
    """Nothing in a header names its data file, so a local one must have a single candidate."""
    found: dict[object, DataFile] = {}
    for location in _beside({_stem(header): None}, _DATA_ENDINGS):
        try:
            with open_handle(location) as handle:
                if location != header and not handle.read(0, 16).lower().startswith(b"<!doctype html"):
                    found.setdefault(location.lower(), DataFile(location, handle.stamp().size))
        except SourceError:
            continue
        if found and locations.is_url(header):
            break
    if len(found) != 1:
        names = " and ".join(locations.file_name(file.location) for file in found.values())
        cause = f"fits both {names}" if found else "has no data file of a usual name beside it"
        raise FormatError(f"an ENVI header that {cause}; give the data file instead")
    return next(iter(found.values()))


def _stem(location: str) -> str:
    return re.sub(r"\.[^./\\]*$", "", location)


def _beside(stems: dict[str, None], endings: tuple[str, ...]) -> list[str]:
    return list(
        dict.fromkeys(stem + case(ending) for case in (str.lower, str.upper) for stem in stems for ending in endings)
    )
