"""Folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.storage.locations import shown


def check_folder(path: str, marks: tuple[str, ...], kind: str) -> bool:
    """Whether a store of this kind, known by one of its `marks`, is there. Anything else in the way is refused."""
    if not os.path.isdir(os.path.dirname(path)):
        raise UsageError(f"{shown(path)}: its folder does not exist\nCreate the folder, or write elsewhere.")
    if any(os.path.exists(os.path.join(path, mark)) for mark in marks):
        return True
    if os.path.isfile(path) or (os.path.isdir(path) and os.listdir(path)):
        raise UsageError(f"{shown(path)}: exists and is not {kind}\nChoose another name.")
    return False


@contextmanager
def folder_atomically(path: str) -> Iterator[str]:
    """Yield a new folder, which then takes the place of `path`."""
    parent, name = os.path.split(path)
    work = os.path.join(parent, f".{name}.{secrets.token_hex(4)}.tmp")
    new, old = os.path.join(work, "new"), os.path.join(work, "old")
    try:
        os.makedirs(new)
        yield new
        with suppress(FileNotFoundError):
            os.rename(path, old)
        os.rename(new, path)
    except OSError as error:
        raise ChunkbookError(
            f"{shown(path)}: cannot be written ({error.strerror})\nCheck the folder's permissions and free space."
        ) from error
    finally:
        if os.path.exists(old) and not os.path.exists(path):
            os.rename(old, path)
        shutil.rmtree(work, ignore_errors=True)
