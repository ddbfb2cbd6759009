"""One writer at a time for an output on a disk, through a lock that the system frees when its holder dies."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from chunkbook.errors import ChunkbookError
from chunkbook.storage.locations import shown
from chunkbook.storage.write import temporaries
from chunkbook.storage.write.refusals import TakenOver, disk_errors

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
"""How a file system says that it has no locks, as some on clusters do."""
_TOKEN = "turn"
"""An empty folder in a work folder. A writer that makes a removed work folder again by accident will lack it."""


@contextmanager
def local_turn(path: str) -> Iterator[str]:
    """Become the only writer of a path, or raise if another process is. Yield a private work folder beside it.

    The work folders of earlier writers are removed. Whatever a writer publishes passes through its work folder,
    so one that is somehow still running, such as a Dask worker whose client was killed, can publish nothing more.
    """
    with lock_beside(path, wait=False), disk_errors(path):
        leftovers = temporaries.existing(path)
        work = temporaries.new_name(path)
        os.makedirs(os.path.join(work, _TOKEN))
        try:
            for leftover in leftovers:
                with suppress(OSError):
                    remove_at_once(leftover, work)
            yield work
        except FileNotFoundError:
            check_local_turn(path, work)
            raise
        finally:
            shutil.rmtree(work, ignore_errors=True)


def check_local_turn(path: str, work: str) -> None:
    """Raise if a later writer has removed this one's work folder."""
    if not os.path.isdir(os.path.join(work, _TOKEN)):
        raise TakenOver(path)


def remove_at_once(path: str, work: str) -> None:
    """Remove a file or folder by way of the work folder, so that half of it is never left under its name."""
    holder = tempfile.mkdtemp(dir=work)
    os.rename(path, os.path.join(holder, "old"))
    shutil.rmtree(holder, ignore_errors=True)


def publish_folder(finished: str, path: str, work: str) -> None:
    """Move a finished folder to its final path. What was there is removed with the work folder."""
    check_local_turn(path, work)
    replaced = os.path.join(work, "replaced")
    try:
        if os.path.exists(path):
            os.rename(path, replaced)
        os.rename(finished, path)
    finally:
        if os.path.exists(replaced) and not os.path.exists(path):
            os.rename(replaced, path)


@contextmanager
def lock_beside(path: str, wait: bool) -> Iterator[None]:
    """Hold the lock file `.NAME.lock`, and remove it afterwards. If another process holds it, wait or raise."""
    folder, name = os.path.split(path)
    lock_path = os.path.join(folder, f".{name}.lock")
    with disk_errors(path):
        file = _open_locked(lock_path, wait)
    if file is None:
        raise ChunkbookError(f"{shown(path)}: another process is writing it\nWait for that one, or end it.")
    with file:
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(lock_path)


def _open_locked(lock_path: str, wait: bool) -> BinaryIO | None:
    while True:
        file = open(lock_path, "ab")  # noqa: SIM115 (closing it frees the lock)
        if not _lock(file, wait):
            file.close()
            return None
        # The last holder may have removed the file after we opened it, and a lock on that one keeps nobody out.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), os.stat(lock_path)):
                return file
        file.close()


def _lock(file: BinaryIO, wait: bool) -> bool:
    from filelock import lock_descriptor

    try:
        return lock_descriptor(file.fileno(), blocking=wait)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            return True  # the later writer then wins, as it removes the earlier one's work folder
        raise
