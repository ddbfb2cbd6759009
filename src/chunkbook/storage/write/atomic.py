"""Outputs that appear whole or not at all."""

import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, BinaryIO

from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.storage.locations import is_object, is_url, shown

_held = ContextVar[tuple[str, dict[str, Any] | None]]("held", default=("", None))
"""The object that `locked` is guarding, and the version that it found."""


def check_writable(path: str, overwrite: bool) -> None:
    """Fail before the work rather than after it."""
    if is_object(path):
        from chunkbook.storage.remote import objects

        if not overwrite and objects.version(path) is not None:
            raise _exists(path)
        return
    if is_url(path):
        raise UsageError(f"{path}: cannot write to this URL\nWrite to a local file, or an s3://, gs:// or az:// URL.")
    if os.path.isdir(path):
        raise UsageError(f"{shown(path)}: is a folder\nGive the name of a file.")
    if not os.path.isdir(os.path.dirname(path)):
        raise UsageError(f"{shown(path)}: its folder does not exist\nCreate the folder, or write elsewhere.")
    if not overwrite and os.path.exists(path):
        raise _exists(path)


@contextmanager
def write_atomically(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    check_writable(path, overwrite)
    if is_object(path):
        yield (buffer := io.BytesIO())
        _upload(path, buffer.getvalue(), overwrite)
        return
    temporary = _beside(path, f"{secrets.token_hex(4)}.tmp")
    try:
        with open(temporary, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            with suppress(FileNotFoundError):
                os.chmod(temporary, os.stat(path).st_mode)
            os.replace(temporary, path)
        else:
            _publish_new(temporary, path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            os.unlink(temporary)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Make those who rewrite `path` take turns. The system frees the lock of a killed process.

    An object store has no locks. There, the later of two writers is refused.
    """
    from filelock import FileLock

    check_writable(path, overwrite=True)
    if is_object(path):
        from chunkbook.storage.remote import objects

        token = _held.set((path, objects.version(path)))
        try:
            yield
        finally:
            _held.reset(token)
        return
    lock = FileLock(_beside(path, "lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise _unwritable(path, error) from error
    try:
        yield
    finally:
        lock.release()


def _upload(url: str, data: bytes, overwrite: bool) -> None:
    from chunkbook.storage.remote import objects

    held, version = _held.get()
    if objects.put(url, data, version if held == url and version else "overwrite" if overwrite else "create"):
        return
    raise ChunkbookError(f"{url}: was replaced meanwhile\nRun the command again.") if overwrite else _exists(url)


def _publish_new(temporary: str, path: str) -> None:
    try:
        os.link(temporary, path)  # unlike a rename, this fails if someone else got there first
    except FileExistsError:
        raise _exists(path) from None
    except OSError:  # the file system has no hard links
        check_writable(path, overwrite=False)
        os.replace(temporary, path)


def _beside(path: str, ending: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{ending}")


def _exists(path: str) -> ChunkbookError:
    return UsageError(f"{shown(path)}: already exists\nReplace it with --overwrite, or choose another name.")


def _unwritable(path: str, error: OSError) -> ChunkbookError:
    return ChunkbookError(
        f"{shown(path)}: cannot be written ({error.strerror})\nCheck the folder's permissions and free space."
    )
