"""Files stored uncompressed in a zip or tar archive. Their locations are 'archive.zip!/name'."""

import io
import os
import re
import struct
import tarfile
import threading
import zipfile
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from chunkbook.errors import SourceError, SourceNotFound
from chunkbook.model.source import Stamp
from chunkbook.storage import locations
from chunkbook.storage.handle import Handle, Range

MARK = "!/"
ENDINGS = (".zip", ".tar")

_MEMBER = re.compile(r"(.*?\.(?:zip|tar))![/\\](.*)", re.IGNORECASE | re.DOTALL)
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_DAMAGE = zipfile.BadZipFile, tarfile.TarError, OSError, ValueError, RuntimeError, LookupError, OverflowError
_REPACK = "Unpack it, or pack it again with `zip -0` or plain `tar`."


class _Member(NamedTuple):
    start: int
    """Of its data or, in a zip, of its header."""
    size: int
    problem: str


class _Directory(NamedTuple):
    stamp: Stamp
    is_zip: bool
    members: dict[str, _Member]
    starts: dict[str, int]


_directories: dict[str, _Directory] = {}
_lock = threading.Lock()


def split(location: str) -> tuple[str, str] | None:
    """The archive, and the name in it."""
    if "!" not in location or not (found := _MEMBER.fullmatch(location)):
        return None
    return found[1], unquote(found[2]) if locations.is_url(location) else found[2].replace(os.sep, "/")


def member_location(archive: str, name: str) -> str:
    return archive + MARK + (quote(name) if locations.is_url(archive) else name)


def names(archive: Handle) -> list[str]:
    if not archive.stamp().vouches_for(archive.stamp()):  # a size alone does not show that it is as last seen
        with _lock:
            _directories.pop(archive.location, None)
    return list(_directory(archive, archive.stamp()).members)


class MemberHandle(Handle):
    """Its stamp is the archive's, with its own size."""

    def __init__(self, location: str, archive: Handle, name: str) -> None:
        self.location, self.gap, self.readahead = location, archive.gap, archive.readahead
        self._archive, self._name = archive, name

    def whereabouts(self, stamp: Stamp | None) -> tuple[int, int, Stamp]:
        """Its offset and size, and the stamp of the archive that they hold for. With no `stamp`, as last seen."""
        directory = _directory(self._archive, stamp)
        if (member := directory.members.get(self._name)) is None:
            if stamp is None:
                return self.whereabouts(self._archive.stamp())
            raise SourceNotFound(self.location, "no such file in the archive", "Check the name.")
        if member.problem:
            raise SourceError(self.location, f"{member.problem}, so its bytes cannot be read in place", _REPACK)
        if directory.is_zip and self._name not in directory.starts:
            signature, *lengths = _LOCAL_HEADER.unpack(self._archive.read(member.start, 30).ljust(30))
            if self._archive.stamp() != directory.stamp:
                return self.whereabouts(self._archive.stamp())
            if signature != b"PK\x03\x04":
                raise SourceError(self.location, "its entry in the archive is damaged", "Fetch the archive again.")
            directory.starts[self._name] = member.start + _LOCAL_HEADER.size + sum(lengths)
        return directory.starts.get(self._name, member.start), member.size, directory.stamp

    def stamp(self) -> Stamp:
        return self._archive.stamp()._replace(size=self.whereabouts(self._archive.stamp())[1])

    def read(self, offset: int, length: int) -> bytes:
        return self.read_each([(offset, length)])[0]

    def read_each(self, ranges: Sequence[Range], stamp: Stamp | None = None) -> list[bytes]:
        # Asking first whether the archive has changed would cost a request.
        start, size, seen = self.whereabouts(stamp)
        blocks = self._archive.read_each([(start + at, max(min(length, size - at), 0)) for at, length in ranges])
        return blocks if seen == self._archive.stamp() else self.read_each(ranges, self._archive.stamp())

    def confirm(self) -> None:
        self._archive.confirm()

    def close(self) -> None:
        self._archive.close()


def _directory(archive: Handle, stamp: Stamp | None) -> _Directory:
    with _lock:
        known = _directories.get(archive.location)
        if known is None or stamp not in (None, known.stamp):
            if len(_directories) >= 1024:
                _directories.clear()
            known = _directories[archive.location] = _read_directory(archive)
        return known


def _read_directory(archive: Handle) -> _Directory:
    is_zip = archive.read(0, 2) == b"PK"
    try:
        if is_zip:
            with zipfile.ZipFile(_File(archive)) as zipped:
                found = {e.filename: _zip_member(e) for e in zipped.infolist()}
        else:
            found = _tar_members(archive)
    except _DAMAGE as error:
        raise SourceError(archive.location, "is damaged, or no plain zip or tar archive", _REPACK) from error
    found = {name.removeprefix("./").lstrip("/"): member for name, member in found.items()}
    found = {name: member for name, member in found.items() if _is_plain(name)}
    return _Directory(archive.stamp(), is_zip, found, {})


def _tar_members(archive: Handle) -> dict[str, _Member]:
    found: dict[str, _Member] = {}
    with tarfile.open(fileobj=_File(archive), mode="r:") as packed:
        for entry in packed:
            if entry.size < 0 or packed.offset <= entry.offset:  # tarfile would go round for ever
                raise tarfile.ReadError("a member has a negative size")
            if entry.isfile():
                found[entry.name] = _Member(entry.offset_data, entry.size, "it is sparse" * entry.issparse())
            elif entry.islnk() and entry.linkname in found:
                found[entry.name] = found[entry.linkname]
        # tarfile takes a damaged or absent header for the end, and would lose the later members in silence.
        if archive.read(packed.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end mark")
    return found


def _is_plain(name: str) -> bool:
    """No folder, no name that climbs to another location, and none with a NUL."""
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))


def _zip_member(entry: zipfile.ZipInfo) -> _Member:
    problem = (
        "it is encrypted" if entry.flag_bits & 1 else "it is compressed in its archive" * bool(entry.compress_type)
    )
    return _Member(entry.header_offset, entry.file_size, problem)


class _File(io.RawIOBase):
    def __init__(self, handle: Handle) -> None:
        self._handle, self._at = handle, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        target = offset + (0, self._at, self._handle.stamp().size)[whence]
        if target < 0:
            raise OSError("before the start of the file")
        self._at = target
        return target

    def read(self, size: int = -1) -> bytes:
        data = self._handle.read(self._at, self._handle.stamp().size if size < 0 else size)
        self._at += len(data)
        return data
