"""The zip around a recipe, read in parts."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterable
from typing import BinaryIO

from chunkbook.errors import SourceError
from chunkbook.storage import locations
from chunkbook.storage.handle import Handle
from chunkbook.storage.opening import open_handle

_END_BYTES = 1 << 19
_LOCAL_HEADER = struct.Struct("<26xHH")


def write_archive(file: BinaryIO, members: Iterable[tuple[str, bytes]]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members:
            entry = zipfile.ZipInfo(name)  # dated 1980, so that equal contents give equal bytes
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, data)


class Archive:
    """Holds no open file, so it can be pickled. A small recipe is in memory whole."""

    def __init__(self, location: str) -> None:
        self.location = location
        with open_handle(location) as handle:
            self._end = handle.read(0, _END_BYTES)
            self.stamp = handle.stamp()
            if not self._end.startswith(b"PK\x03\x04"):
                raise not_a_recipe(location)
            self._end_at = max(self.stamp.size - _END_BYTES, 0)
            if self._end_at:
                self._end = handle.read(self._end_at, _END_BYTES)
            try:
                entries = zipfile.ZipFile(_Seekable(self, handle)).infolist()
            except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, OverflowError, struct.error) as error:
                raise damaged(location, "it is cut short, or its zip directory is broken") from error
        if any(entry.compress_type for entry in entries):
            raise damaged(location, "its parts are compressed, as if it had been zipped anew")
        if not all(0 <= entry.header_offset <= self.stamp.size - entry.file_size for entry in entries):
            raise damaged(location, "its zip directory is broken")
        self._members = {entry.filename: (entry.header_offset, entry.file_size, entry.CRC) for entry in entries}

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def read(self, name: str) -> bytes:
        if name not in self._members:
            raise damaged(self.location, f"it lacks {name}")
        offset, size, checksum = self._members[name]
        guess = _LOCAL_HEADER.size + len(name) + 64
        block = self.fetch(offset, guess + size).ljust(_LOCAL_HEADER.size)
        lead = _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(block))
        data = block[lead : lead + size] if lead <= guess else self.fetch(offset + lead, size)
        if zlib.crc32(data) != checksum:
            cause = f"was replaced after it was opened, or its {name} is damaged"
            raise SourceError(locations.shown(self.location), cause, "Open it again; if that fails, build it again.")
        return data

    def fetch(self, offset: int, length: int, handle: Handle | None = None) -> bytes:
        if offset >= self._end_at:
            return self._end[offset - self._end_at : offset - self._end_at + length]
        if handle is not None:
            return handle.read(offset, length)
        with open_handle(self.location) as opened:
            return opened.read(max(offset, 0), length)


class _Seekable(io.RawIOBase):
    """What zipfile needs to read the directory."""

    def __init__(self, archive: Archive, handle: Handle) -> None:
        self._archive, self._handle, self._at = archive, handle, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        target = offset + (0, self._at, self._archive.stamp.size)[whence]
        if target < 0:
            raise OSError("before the start of the file")
        self._at = target
        return target

    def read(self, size: int = -1) -> bytes:
        data = self._archive.fetch(self._at, self._archive.stamp.size if size < 0 else size, self._handle)
        self._at += len(data)
        return data


def damaged(location: str, why: str) -> SourceError:
    return SourceError(locations.shown(location), f"cannot be opened: {why}", "Fetch it again, or build it again.")


def not_a_recipe(location: str) -> SourceError:
    return SourceError(
        locations.shown(location), "is not a recipe", "Make one with `chunkbook build FILES -o NAME.recipe`."
    )
