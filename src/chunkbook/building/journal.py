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
from typing import Any

_SAVED_EVERY = 0.5
_KEPT_FOR = 3 * 24 * 3600
_WORTH_KEEPING = 8


class Journal:
    """Results by name, saved in batches. It only ever spares work, so a fault of the disk is no error."""

    def __init__(self, job: object, dump: Callable[[dict[str, Any]], bytes]) -> None:
        """`dump` encodes a batch."""
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._folder, self._dump = os.path.join(cache, "chunkbook", "resume"), dump
        # Another installation's results may differ from ours.
        self._job = hashlib.sha256(repr((job, __file__, os.stat(__file__).st_mtime_ns)).encode()).hexdigest()[:24]
        self._paths: list[str] = []
        self._unsaved: dict[str, Any] = {}
        self._count, self._lock = 0, threading.Lock()
        self._timer: threading.Timer | None = None

    def load(self, names: Set[str]) -> Iterator[bytes]:
        """Each whole batch that has any of these names, oldest first."""
        for path in sorted(self._fresh_paths()):
            with suppress(OSError, ValueError), open(path, "rb") as file:
                own, checksum = json.loads(file.readline())
                if not names.isdisjoint(own) and zlib.crc32(data := file.read()) == checksum:
                    self._paths.append(path)
                    yield data

    def _fresh_paths(self) -> Iterator[str]:
        with suppress(OSError):
            for entry in os.scandir(self._folder) if self._is_private() else ():
                with suppress(OSError):
                    if entry.stat().st_mtime < time.time() - _KEPT_FOR:
                        os.remove(entry)
                    elif entry.name.startswith(self._job):
                        yield entry.path

    def _is_private(self) -> bool:
        """Results are taken on trust, so nobody else may have written them."""
        status = os.stat(self._folder)
        return os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)

    def add(self, name: str, result: Any) -> None:
        with self._lock:
            self._unsaved[name], self._count = result, self._count + 1
            if self._timer is None:
                self._timer = threading.Timer(_SAVED_EVERY, self.save)
                self._timer.start()

    def save(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = None
            if not self._unsaved or not (self._paths or self._count >= _WORTH_KEEPING):
                return
            batch, self._unsaved = self._unsaved, {}
            self._paths.append(os.path.join(self._folder, f"{self._job}-{time.time_ns()}-{secrets.token_hex(4)}"))
            data = self._dump(batch)
            with suppress(OSError):
                os.makedirs(self._folder, 0o700, exist_ok=True)
                with open(self._paths[-1], "xb") as file:
                    file.write(json.dumps([list(batch), zlib.crc32(data)]).encode() + b"\n" + data)

    def discard(self) -> None:
        while self._paths:
            with suppress(OSError):
                os.remove(self._paths.pop())
