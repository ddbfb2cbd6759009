"""Finished work, kept in the user's cache folder until the job that it belongs to succeeds."""

import hashlib
import json
import os
import secrets
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from typing import Generic, TypeVar

Result = TypeVar("Result")

_SECONDS_BETWEEN_SAVES = 0.5
_SECONDS_KEPT = 3 * 24 * 3600
_MIN_RESULTS = 8
"""A job with fewer results is as quickly done again, and leaves nothing on the disk."""
_WRITABLE_BY_OTHERS = 0o022


class Journal(Generic[Result]):
    """A job's results by name, saved in batches so that a later run of the same job can go on from there.

    Runs share their results if their `job` has the same repr. `dump_batch` turns results into bytes, which `load`
    gives back. Threads may add results at once. A journal only ever spares work, so a fault of the disk is no error.

    Each batch is a file: one line of JSON with its names and a checksum, and then its bytes.
    """

    def __init__(self, job: object, dump_batch: Callable[[dict[str, Result]], bytes]) -> None:
        cache_folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._folder = os.path.join(cache_folder, "chunkbook", "resume")
        self._job_id = hashlib.sha256(repr(job).encode()).hexdigest()[:24]
        self._dump_batch = dump_batch
        self._batch_paths: list[str] = []
        self._unsaved: dict[str, Result] = {}
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def load(self, names: Set[str]) -> Iterator[bytes]:
        """Yield the bytes of each undamaged batch that has any of these names, oldest first."""
        for path in self._saved_batches():
            data = _read_batch(path, names)
            if data is not None:
                self._batch_paths.append(path)
                yield data

    def add(self, name: str, result: Result) -> None:
        """Take a result. It is saved within a moment, even if no other follows."""
        with self._lock:
            self._unsaved[name] = result
            if self._timer is None:
                self._timer = threading.Timer(_SECONDS_BETWEEN_SAVES, self.save)
                self._timer.start()

    def save(self) -> None:
        """Write the results that are not yet saved as a new batch."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            min_results = 1 if self._batch_paths else _MIN_RESULTS
            if len(self._unsaved) < min_results:
                return
            path = os.path.join(self._folder, f"{self._job_id}-{time.time_ns()}-{secrets.token_hex(4)}")
            self._batch_paths.append(path)
            _write_batch(path, list(self._unsaved), self._dump_batch(self._unsaved))
            self._unsaved = {}

    def discard(self) -> None:
        """Remove the batches that this run has loaded or saved, once the job has succeeded."""
        while self._batch_paths:
            with suppress(OSError):
                os.remove(self._batch_paths.pop())

    def _saved_batches(self) -> list[str]:
        """Return the paths of this job's batches, oldest first. The old batches of any job are removed on the way."""
        try:
            entries = list(os.scandir(self._folder)) if _is_private(self._folder) else []
        except OSError:
            return []
        paths = []
        for entry in entries:
            with suppress(OSError):
                if entry.stat().st_mtime < time.time() - _SECONDS_KEPT:
                    os.remove(entry)
                elif entry.name.startswith(self._job_id):
                    paths.append(entry.path)
        return sorted(paths)


def _is_private(folder: str) -> bool:
    """Results are taken on trust, so nobody else may have written them."""
    if os.name == "nt":
        return True
    status = os.stat(folder)
    return status.st_uid == os.getuid() and not status.st_mode & _WRITABLE_BY_OTHERS


def _write_batch(path: str, names: list[str], data: bytes) -> None:
    first_line = json.dumps([names, zlib.crc32(data)]).encode() + b"\n"
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(path, "xb") as file:
            file.write(first_line + data)


def _read_batch(path: str, wanted_names: Set[str]) -> bytes | None:
    """Return a batch's bytes, or None if it has none of these names or was not written to its end."""
    try:
        with open(path, "rb") as file:
            names, checksum = json.loads(file.readline())
            if wanted_names.isdisjoint(names):
                return None
            data = file.read()
    except (OSError, ValueError, TypeError):
        return None
    return data if zlib.crc32(data) == checksum else None
