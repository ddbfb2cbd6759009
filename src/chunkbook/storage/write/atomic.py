"""Single files that appear whole or not at all."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, BinaryIO

from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.storage.locations import is_object, is_url, shown
from chunkbook.storage.write import temporaries
from chunkbook.storage.write.local_turns import lock_beside
from chunkbook.storage.write.refusals import already_exists, check_parent_exists, disk_errors

_expected_version = ContextVar[tuple[str, dict[str, Any] | None]]("expected_version", default=("", None))
"""The URL of the object that `locked` is guarding, and the version that it had then."""


def check_writable(path: str, overwrite: bool) -> None:
    """Raise UsageError if a file cannot be written to this path or URL, so that no work is done in vain."""
    if is_object(path):
        from chunkbook.storage.remote import objects

        if not overwrite and objects.version(path) is not None:
            raise already_exists(path)
        return
    if is_url(path):
        raise UsageError(f"{path}: cannot write to this URL\nWrite to a local file, or an s3://, gs:// or az:// URL.")
    if os.path.isdir(path):
        raise UsageError(f"{shown(path)}: is a folder\nGive the name of a file.")
    check_parent_exists(path)
    if not overwrite and os.path.exists(path):
        raise already_exists(path)


@contextmanager
def write_atomically(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a file to write, which appears at this path or URL only when the block ends without an error.

    The temporary files that killed writers of the same path have left behind are removed first.
    """
    check_writable(path, overwrite)
    if is_object(path):
        buffer = io.BytesIO()
        yield buffer
        _upload(path, buffer.getvalue(), overwrite)
        return
    temporaries.remove_abandoned(path)
    temporary = temporaries.new_name(path)
    try:
        with disk_errors(path):
            with open(temporary, "xb") as file:
                yield file
            publish_file(temporary, path, overwrite)
    finally:
        with suppress(OSError):
            os.unlink(temporary)


def publish_file(finished: str, path: str, overwrite: bool) -> None:
    """Give a finished local file its final path or URL in one step. The caller removes whatever stays of it."""
    if is_object(path):
        with open(finished, "rb") as file:
            _upload(path, file.read(), overwrite)
        return
    with open(finished, "r+b") as file:
        os.fsync(file.fileno())
    if overwrite:
        with suppress(FileNotFoundError):
            os.chmod(finished, os.stat(path).st_mode)
        os.replace(finished, path)
        return
    try:
        os.link(finished, path)  # unlike a rename, this fails if someone else got there first
    except FileExistsError:
        raise already_exists(path) from None
    except OSError:  # the file system has no hard links
        check_writable(path, overwrite=False)
        os.replace(finished, path)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Make the processes that read and then rewrite a file take turns, so that none undoes another's change.

    On a disk, a later process waits. In an object store, the one that comes to write second is refused.
    """
    check_writable(path, overwrite=True)
    if not is_object(path):
        with lock_beside(path, wait=True):
            yield
        return
    from chunkbook.storage.remote import objects

    token = _expected_version.set((path, objects.version(path)))
    try:
        yield
    finally:
        _expected_version.reset(token)


def _upload(url: str, data: bytes, overwrite: bool) -> None:
    from chunkbook.storage.remote import objects

    locked_url, version = _expected_version.get()
    if locked_url == url and version:
        is_written = objects.put(url, data, version)
    else:
        is_written = objects.put(url, data, "overwrite" if overwrite else "create")
    if is_written:
        return
    if overwrite:
        raise ChunkbookError(f"{url}: was replaced meanwhile\nRun the command again.")
    raise already_exists(url)
