"""Folders that appear whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.parallel.threads import in_threads
from chunkbook.storage import trees
from chunkbook.storage.locations import file_name, is_object, shown

_ANY_DEPTH, _UPLOADS = 1000, 8


def check_folder(path: str, marks: tuple[str, ...], kind: str) -> bool:
    """Whether a store of this kind, known by one of its `marks`, is there. Anything else in the way is refused."""
    if is_object(path):
        from chunkbook.storage.remote import objects

        names = {file_name(url.rstrip("/")) for url in objects.children(f"{path}/")}
        if names and names.isdisjoint(marks):
            raise _in_the_way(path, kind)
        return bool(names)
    if not os.path.isdir(os.path.dirname(path)):
        raise UsageError(f"{shown(path)}: its folder does not exist\nCreate the folder, or write elsewhere.")
    if any(os.path.exists(os.path.join(path, mark)) for mark in marks):
        return True
    if os.path.isfile(path) or (os.path.isdir(path) and os.listdir(path)):
        raise _in_the_way(path, kind)
    return False


def _in_the_way(path: str, kind: str) -> UsageError:
    return UsageError(f"{shown(path)}: exists and is not {kind}\nChoose another name.")


def remove_file(path: str) -> None:
    if is_object(path):
        from chunkbook.storage.remote import objects

        objects.delete([path])
    else:
        with suppress(FileNotFoundError):
            os.remove(path)


def _upload(folder: str, url: str, mark: str) -> None:
    """The mark is blank until all else is there, so that nothing opens a part and a new try may replace it."""
    from chunkbook.storage.remote import objects

    def put(key: str) -> None:
        objects.put(trees.below(url, key), trees.read_file(trees.below(folder, key)))

    objects.put(trees.below(url, mark), b"")
    objects.delete([old for old in objects.descendants(f"{url}/") if old != trees.below(url, mark)])
    for _ in in_threads(put, [key for key in trees.keys_below(folder, _ANY_DEPTH) if key != mark], _UPLOADS):
        pass
    put(mark)


@contextmanager
def folder_atomically(path: str, mark: str) -> Iterator[str]:
    """Yield a new folder, which then takes the place of `path`. Readers start at the file `mark`."""
    if is_object(path):
        with tempfile.TemporaryDirectory() as folder:
            yield folder
            _upload(folder, path, mark)
        return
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
