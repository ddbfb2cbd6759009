"""A local file that stays open, so that it can still be read after another file has taken its name."""

import errno
import os
import weakref

from chunkbook.errors import SourceUnavailable
from chunkbook.model.source import Stamp
from chunkbook.recipefile.refusals import replaced
from chunkbook.storage import locations

_MAX_OPEN_FILES = 0 if os.name == "nt" else 32
"""A process may have as few as 256 open files in all. On Windows an open file could not be replaced."""


class OpenFile:
    """A file descriptor that is closed when nothing refers to this object any more.

    Reads name their own offset, so threads and forked children can share it. Other programs do not inherit it.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def stamp(self) -> Stamp:
        """Return the size and time that the open file has now."""
        try:
            status = os.fstat(self._descriptor)
        except OSError as error:
            raise self._unreadable(error) from error
        return Stamp(status.st_size, status.st_mtime_ns)

    def read(self, offset: int, length: int) -> bytes:
        """Return a range of bytes, which is short only at the end of the file."""
        data = b""
        try:
            while more := os.pread(self._descriptor, length - len(data), offset + len(data)):
                data += more
        except OSError as error:
            raise self._unreadable(error) from error
        return data

    def _unreadable(self, error: OSError) -> Exception:
        if error.errno == errno.ESTALE:  # NFS forgets a file that another machine has replaced
            return replaced(self._path)
        cause = f"cannot be read ({error.strerror})"
        return SourceUnavailable(locations.shown(self._path), cause, "Check its disk, and open it again.")


_open_files: weakref.WeakSet[OpenFile] = weakref.WeakSet()


def keep_open(location: str, larger_than: int) -> OpenFile | None:
    """Open a local file of more than this many bytes. Return None for any other, or if no descriptor can be spared."""
    if locations.is_url(location) or len(_open_files) >= _MAX_OPEN_FILES:
        return None
    try:
        if os.path.getsize(location) <= larger_than:
            return None
        file = OpenFile(location)
    except (OSError, ValueError):
        return None  # the caller then opens it in the usual way, which says what is wrong
    _open_files.add(file)
    return file
