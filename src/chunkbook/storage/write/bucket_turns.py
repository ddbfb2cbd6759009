"""One writer at a time for an output in an object store.

An object store has no locks, and a request that a suspended process is about to send cannot be called back. So a
second writer is never let in while an earlier one might still do it harm, however long that one has been silent.

Writers post notices, which are small objects in one folder, each under a name of its own:

- A *turn* says that its owner wants the output. It allows no writing, so a newcomer may remove it.
- A *job* says that its owner may be putting that job's objects. Every run of a job stores the same values under
  the same keys, so a newcomer with the same job may carry on. Any other is refused.
- *Replacing* says that its owner may be deleting or putting anything. Every newcomer is refused.

A newcomer removes the other turns, posts its own, and then looks at the notices again. A writer posts a job or
replacing notice, and then checks that its turn is still there. So whichever comes second sees the other.

A notice is removed by its owner, or by a process that can prove the owner dead. The proof is a file in the
temporary folder of the owner's machine, which the owner keeps locked. A newcomer that finds it still locked gives
way at once, even to a mere turn.
"""

import os
import random
import re
import secrets
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from filelock import lock_descriptor

from chunkbook.errors import ChunkbookError, SourceError
from chunkbook.storage import locations, trees
from chunkbook.storage.remote import objects
from chunkbook.storage.write.refusals import TakenOver, bucket_errors, disk_errors
from chunkbook.terminal import printable

_TURN = "turn"
_REPLACING = "replacing"
_NOTICE_NAME = re.compile(r"(?P<activity>\w+)\.(?P<token>[0-9a-f]{16})")
_TRIES = 8
_LONGEST_PAUSE_SECONDS = 0.5
_LONGEST_DESCRIPTION = 200

_OwnerState = Literal["running", "dead", "unknown"]


class _Notice(NamedTuple):
    url: str
    activity: str
    """_TURN, _REPLACING or the id of a job."""
    is_running: bool
    """Whether its owner is known to run on this machine. If not, nothing is known of it."""


@dataclass(frozen=True)
class BucketTurn:
    """The right to write one output. It can be sent to other processes that help with the same job.

    Attributes:
        output: The URL of the output.
        folder: The URL of the folder of notices.
        url: The URL of this turn's own notice.
    """

    output: str
    folder: str
    url: str

    def check(self) -> None:
        """Raise if the turn has passed to another writer."""
        with bucket_errors(self.output):
            if objects.version(self.url) is None:
                raise TakenOver(self.output)

    @contextmanager
    def writing(self, job: str) -> Iterator[None]:
        """Allow the block to put the objects of the job that the turn was taken for."""
        with _posted(self.output, self.folder, job):
            self.check()
            yield

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """Allow the block to delete and put anything. Raises if even a run of the same job may be writing."""
        with _posted(self.output, self.folder, _REPLACING) as url:
            self.check()
            for notice in _notices(self.output, self.folder):
                if notice.url != url and notice.activity != _TURN:
                    raise _refusal(self.output, self.folder, notice)
            yield


@contextmanager
def bucket_turn(output: str, folder: str, job: str | None = None) -> Iterator[BucketTurn]:
    """Become the writer of an output, or raise if another process is or may be.

    Args:
        output: The URL of the output.
        folder: The URL of the folder in which its writers post their notices.
        job: The id of what will be written, if every run with this id stores the same values under the same keys.
    """
    for _ in range(_TRIES):
        _end_other_turns(output, folder, job)
        with _posted(output, folder, _TURN) as url:
            rivals = [notice for notice in _notices(output, folder) if notice.url != url and notice.activity != job]
            if not rivals:
                try:
                    yield BucketTurn(output, folder, url)
                finally:
                    with suppress(ChunkbookError):
                        _notices(output, folder)  # tidies up after helpers that were killed
                return
        # Two came at the same moment, and both may have stepped back.
        time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE_SECONDS))
    raise _refusal(output, folder, rivals[0])


def bucket_turn_beside(output: str) -> AbstractContextManager[BucketTurn]:
    """Like `bucket_turn`, for an output that cannot hold the notices itself. They go to `.NAME.chunkbook/`."""
    return bucket_turn(output, trees.below(trees.above(output), f".{locations.file_name(output)}.chunkbook"))


def _end_other_turns(output: str, folder: str, job: str | None) -> None:
    notices = _notices(output, folder)
    for notice in notices:
        if notice.is_running or notice.activity not in (_TURN, job):
            raise _refusal(output, folder, notice)
    with bucket_errors(output):
        objects.delete([notice.url for notice in notices if notice.activity == _TURN])


@contextmanager
def _posted(output: str, folder: str, activity: str) -> Iterator[str]:
    """Keep a notice posted during the block, and yield its URL."""
    token = secrets.token_hex(8)
    url = f"{folder}/{activity}.{token}"
    description = f"process {os.getpid()} on {socket.gethostname()}, since {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    with disk_errors(_lock_path(token)):
        lock = open(_lock_path(token), "xb")  # noqa: SIM115 (closing it frees the lock)
    with lock:
        with suppress(OSError):  # where there are no locks, nobody can take this process for dead either
            lock_descriptor(lock.fileno())
        try:
            with bucket_errors(output):
                objects.put(url, description.encode())
            yield url
        finally:
            _take_down(url, token)


def _take_down(url: str, token: str) -> None:
    """If the bucket is out of reach, the lock file stays, as proof for the next writer that the notice is void."""
    with suppress(SourceError, OSError):
        objects.delete([url])
        os.unlink(_lock_path(token))


def _notices(output: str, folder: str) -> list[_Notice]:
    """Return the notices that count, and take down those of dead owners."""
    with bucket_errors(output):
        urls = objects.descendants(f"{folder}/")
    notices = []
    for name in filter(None, map(_NOTICE_NAME.fullmatch, map(locations.file_name, urls))):
        url = f"{folder}/{name[0]}"
        state = _owner_state(name["token"])
        if state == "dead":
            _take_down(url, name["token"])
        else:
            notices.append(_Notice(url, name["activity"], is_running=state == "running"))
    return notices


def _lock_path(token: str) -> str:
    """It has the host's name, because machines may share a temporary folder without sharing its locks."""
    return os.path.join(tempfile.gettempdir(), f"chunkbook-{socket.gethostname()}-{token}.lock")


def _owner_state(token: str) -> _OwnerState:
    try:
        with open(_lock_path(token), "r+b") as lock:
            return "dead" if lock_descriptor(lock.fileno(), blocking=False) else "running"
    except OSError:
        return "unknown"


def _refusal(output: str, folder: str, notice: _Notice) -> ChunkbookError:
    with bucket_errors(output):
        description = objects.get(notice.url)
    if description is None:
        return ChunkbookError(f"{output}: another process was writing it just now\nRun the command again.")
    owner = printable(description[:_LONGEST_DESCRIPTION].decode(errors="replace"))
    if notice.is_running:
        return ChunkbookError(f"{output}: another process is writing it ({owner})\nWait for that one, or end it.")
    return ChunkbookError(
        f"{output}: another process may still be writing it ({owner})\n"
        f"Wait for that one. If you know that it has ended, delete all under {folder}/ and run the command again."
    )
