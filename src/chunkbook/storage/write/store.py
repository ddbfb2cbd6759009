"""A store that is written key by key: a folder on a disk, or a prefix in an object store.

A writer takes its `turn`, may `clear` what an earlier run left, puts its keys inside `writing`, and ends with
`publish`. Until then no reader can open the store, and what has been put survives a kill.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from chunkbook.errors import UsageError
from chunkbook.storage import locations
from chunkbook.storage.write.guard import check_not_read
from chunkbook.storage.write.refusals import already_exists

PROGRESS = ".chunkbook"
"""The folder in which an unfinished store keeps its progress."""
JOB_KEY = f"{PROGRESS}/job.json"
"""Says what an unfinished store is to become."""


class StoreKind(NamedTuple):
    """How to recognise a kind of store.

    Attributes:
        description: For messages, as in "a Zarr store".
        root_keys: The names at the top of a store, any of which shows that it is one and can be opened.
    """

    description: str
    root_keys: tuple[str, ...]


ZARR = StoreKind("a Zarr store", ("zarr.json", ".zgroup", ".zarray", ".zmetadata"))


class OutputStore(ABC):
    """A store to write. A copy that is sent to another process during a turn can help with the writing.

    Attributes:
        location: The absolute path or the URL.
        name: The location as messages show it.
        kind: What kind of store it is to be.
    """

    def __init__(self, location: str, kind: StoreKind) -> None:
        self.location = location
        self.name = locations.shown(location)
        self.kind = kind

    def check_not_read(self, read: Sequence[str]) -> None:
        """Raise UsageError if writing the store would change any of these paths or URLs."""
        check_not_read(self.location, read)

    @abstractmethod
    def exists(self) -> bool:
        """Return whether a store of this kind is there. Raises UsageError if something else is."""

    def check_writable(self, overwrite: bool) -> None:
        """Refuse to replace a store unless `overwrite` is set, and to replace anything else even if it is."""
        if self.exists() and not overwrite:
            raise already_exists(self.location)

    @abstractmethod
    def turn(self, job: str | None, overwrite: bool) -> AbstractContextManager[None]:
        """Become the store's only writer for the block, or raise. The methods below are for use inside it.

        Args:
            job: The id of what will be written. Runs with one id must store the same values under the same keys.
            overwrite: Whether a finished store may be replaced.
        """

    @abstractmethod
    def check_turn(self) -> None:
        """Raise if the turn has passed to another writer."""

    @abstractmethod
    def writing(self, job: str) -> AbstractContextManager[None]:
        """Allow this process to `put` during the block."""

    @abstractmethod
    def get(self, key: str) -> bytes | None:
        """Return what the unfinished store holds under a key, or None."""

    @abstractmethod
    def put(self, key: str, parts: Sequence[Any]) -> None:
        """Store these buffers, one after another, under a key. They appear whole or not at all."""

    @abstractmethod
    def names(self, prefix: str) -> list[str]:
        """Return the names directly below a prefix of the unfinished store."""

    @abstractmethod
    def clear(self, overwrite: bool) -> None:
        """Make the unfinished store empty. Not for use inside `writing`."""

    @abstractmethod
    def publish(self) -> None:
        """Declare the store finished, and remove the record of its progress."""

    @abstractmethod
    def discard(self) -> None:
        """Remove the unfinished store. Not for use inside `writing`."""

    def _something_else(self) -> UsageError:
        return UsageError(f"{self.name}: exists and is not {self.kind.description}\nChoose another name.")
