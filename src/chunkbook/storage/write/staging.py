"""Outputs of several files, which are made in a local folder and published once all of them are complete.

Each function holds the output's turn from the start, so of two processes that write one output, one stops with an
error. An output that is there stays untouched until the new one has been made.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chunkbook.parallel.threads import in_threads
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import check_writable, publish_file
from chunkbook.storage.write.folder_store import FolderStore
from chunkbook.storage.write.local_turns import local_turn, publish_folder
from chunkbook.storage.write.refusals import already_exists, bucket_errors, disk_errors
from chunkbook.storage.write.store import StoreKind

_UPLOAD_THREADS = 8
_STAGED_NAME = "new"


@contextmanager
def staged_folder(output: str, kind: StoreKind, overwrite: bool) -> Iterator[str]:
    """Yield an empty local folder, whose contents become the store at `output` if the block ends without an error."""
    if locations.is_url(output):
        with _staged_for_bucket(output, kind, overwrite) as folder:
            yield folder
        return
    with local_turn(output) as work:
        if FolderStore(output, kind).exists() and not overwrite:
            raise already_exists(output)
        folder = os.path.join(work, _STAGED_NAME)
        os.mkdir(folder)
        yield folder
        publish_folder(folder, output, work)


@contextmanager
def _staged_for_bucket(output: str, kind: StoreKind, overwrite: bool) -> Iterator[str]:
    from chunkbook.storage.write.bucket_store import BucketStore

    store = BucketStore(output, kind)
    with store.turn(None, overwrite), disk_errors(output), tempfile.TemporaryDirectory() as folder:
        yield folder

        def upload(key: str) -> None:
            store.put(key, [Path(folder, key).read_bytes()])

        keys = [path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()]
        with store.replacing(overwrite):
            list(in_threads(upload, [key for key in keys if key not in kind.root_keys], _UPLOAD_THREADS))
            list(map(upload, [key for key in keys if key in kind.root_keys]))
            store.publish()


@contextmanager
def staged_files(output: str, overwrite: bool) -> Iterator[str]:
    """Yield a local path to write a file to, which becomes `output` if the block ends without an error.

    A side file is written to that path plus an ending, and is published as `output` plus the same ending. A file
    may refer to those with longer endings.
    """
    if not locations.is_url(output):
        with local_turn(output) as work:
            check_writable(output, overwrite)
            yield os.path.join(work, _STAGED_NAME)
            _publish_files(work, output, overwrite)
        return
    from chunkbook.storage.write.bucket_turns import bucket_turn_beside

    with bucket_turn_beside(output) as turn, disk_errors(output), tempfile.TemporaryDirectory() as work:
        check_writable(output, overwrite)
        yield os.path.join(work, _STAGED_NAME)
        with turn.replacing(), bucket_errors(output):
            _publish_files(work, output, overwrite)


def _publish_files(work: str, output: str, overwrite: bool) -> None:
    """Old files are removed from the main one down, and new ones appear the other way, so the two never meet."""
    staged = [name for name in os.listdir(work) if name.startswith(_STAGED_NAME)]
    endings = sorted((name.removeprefix(_STAGED_NAME) for name in staged), key=len)
    for ending in endings:
        check_writable(output + ending, overwrite)
    if overwrite:
        for ending in endings[:-1]:
            _remove_file(output + ending, work)
    for ending in reversed(endings):
        publish_file(os.path.join(work, _STAGED_NAME + ending), output + ending, overwrite)


def _remove_file(path: str, work: str) -> None:
    if locations.is_object(path):
        from chunkbook.storage.remote import objects

        if objects.version(path) is not None:  # not every store lets an absent object be deleted
            objects.delete([path])
    else:
        with suppress(FileNotFoundError):
            os.replace(path, os.path.join(work, "replaced"))
