"""Writing one commit to the branch `main` of an Icechunk repository. Readers see all of it or nothing."""

import asyncio
import copy
import hashlib
import os
import re
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.model.layout import divide_up
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import write_atomically
from chunkbook.storage.write.icechunk_storage import is_version_1, library, repository_storage
from chunkbook.storage.write.local_turns import check_local_turn, local_turn, publish_folder
from chunkbook.storage.write.opening import open_store
from chunkbook.storage.write.store import KeyStore, StoreKind

if TYPE_CHECKING:
    from chunkbook.storage.write.bucket_turns import BucketTurn

_REPOSITORY = StoreKind("an Icechunk repository", ("snapshots",))
_RECORDS = "chunkbook"
"""The folder for the latest commit's record. Icechunk loads the metadata of all commits at once, so it is not there."""
_RECORD_NAME = re.compile(r"[0-9a-f]{32}\.json")
_CHUNKS_PER_MANIFEST = 250_000
_MAX_MANIFESTS = 100
"""For one array. A commit in Icechunk 2 goes through all of an array's new chunks once for each manifest."""


class CommitKind(NamedTuple):
    """What wrote a commit.

    Attributes:
        description: For messages, as in "an export".
        mark: The key of the commit's metadata that says so.
        error: The class of the error for a failure of Icechunk's.
    """

    description: str
    mark: str
    error: type[ChunkbookError] = ChunkbookError


class IcechunkStore(KeyStore):
    """A repository on a disk or in S3. A writer takes its `turn`, calls `begin`, writes, and ends with `commit`."""

    copies = 3

    def __init__(self, location: str, kind: CommitKind) -> None:
        library().set_logs_filter("error")
        if locations.is_url(location) and not location.startswith("s3://"):
            raise UsageError(
                f"{locations.shown(location)}: Icechunk cannot be written to this URL\n"
                "Use a folder or an s3:// URL, or write it locally and upload the result."
            )
        self._files = open_store(location, _REPOSITORY).in_place()
        super().__init__(location.rstrip("/"))
        self._kind = kind
        self._work = ""
        self._bucket_turn: BucketTurn | None = None
        self._written_at = self.location
        self._repository: Any = None
        self._session: Any = None
        self._is_shared = False
        self._fork: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_repository": None, "_session": None}

    def is_there(self) -> bool:
        """Return whether a repository is there, without opening it. Raises UsageError if something else is."""
        return self._files.exists()

    def exists(self) -> bool:
        """A repository without a commit, as a killed run leaves it in a bucket, does not count."""
        return self._latest_commit() is not None

    def check_is_own(self, overwrite: bool) -> None:
        """Refuse to commit on top of what another program or command has committed, unless `overwrite` is set."""
        latest = self._latest_commit()
        if latest and latest.metadata.get(self._kind.mark) != "chunkbook" and not overwrite:
            raise UsageError(
                f"{self.name}: its latest commit is not {self._kind.description}\n"
                f"Add {option('overwrite', True)} to commit {self._kind.description} in its place; the history is kept."
            )

    def record(self) -> bytes | None:
        latest = self._latest_commit()
        if latest is None or latest.metadata.get(self._kind.mark) != "chunkbook":
            return None
        name = str(latest.metadata.get("record"))
        return self._files.get(f"{_RECORDS}/{name}") if _RECORD_NAME.fullmatch(name) else None

    def _latest_commit(self) -> Any:
        if not self.is_there():
            return None
        with self._failures():
            repository = library().Repository.open(repository_storage(self.location))
            latest = next(iter(repository.ancestry(branch="main")))
        return None if latest.parent_id is None else latest

    @contextmanager
    def turn(self, job: str | None, overwrite: bool) -> Iterator[None]:
        # Icechunk refuses the later of two commits, but the loser's configuration could still replace the winner's
        # and leave its references without containers. So writers take turns here too.
        with self._own_turn(), self._failures():
            if not overwrite:
                self.check_writable(overwrite)
            yield

    @contextmanager
    def _own_turn(self) -> Iterator[None]:
        if locations.is_url(self.location):
            from chunkbook.storage.write.bucket_turns import bucket_turn_beside

            with bucket_turn_beside(self.location) as self._bucket_turn:
                yield
        else:
            with local_turn(self.location) as self._work:
                yield

    def check_turn(self) -> None:
        if self._bucket_turn:
            self._bucket_turn.check()
        else:
            check_local_turn(self.location, self._work)

    def _alone(self) -> AbstractContextManager[None]:
        """New chunks have random names and harm nobody, so only creating and committing need this."""
        return self._bucket_turn.replacing() if self._bucket_turn else nullcontext()

    @property
    def work_folder(self) -> str:
        """A private folder beside a repository on a disk, which is removed after the turn or by the next one."""
        return self._work

    def begin(self, grids: Sequence[Sequence[int]], containers: Iterable[Any] = (), is_shared: bool = False) -> None:
        """Start the commit, in a new repository if there is none.

        Args:
            grids: For each array that the commit will have, the number of its chunks along each axis.
            containers: The containers of its virtual references.
            is_shared: Whether other processes will help.
        """
        icechunk = library()
        if self.is_there():
            repository = icechunk.Repository.open(repository_storage(self.location))
        else:
            if self._work:  # on a disk, a new repository appears only once it has the commit
                self._written_at = os.path.join(self._work, "new")
            # Manifests come out as small at this level as at the default one, and sooner.
            quick = icechunk.RepositoryConfig(compression=icechunk.CompressionConfig(level=1))
            with self._alone():
                repository = icechunk.Repository.create(repository_storage(self._written_at), quick)
        config = repository.config
        for container in containers:
            config.set_virtual_chunk_container(container)
        config.manifest = _manifest_config(grids)
        self._repository = repository.reopen(config=config)
        self._session = self._repository.writable_session("main")
        self._is_shared = is_shared
        if is_shared and is_version_1():  # it forks only a session without changes
            self._fork = self._session.fork()

    @property
    def zarr_store(self) -> Any:
        """The Zarr store of the commit that has been begun."""
        return (self._fork or self._session).store

    def put(self, key: str, parts: Sequence[Any]) -> None:
        self.put_all([(key, b"".join(parts))])

    def put_all(self, items: Iterable[tuple[str, bytes]]) -> None:
        """Store bytes under each of these keys."""
        from zarr.buffer import cpu

        store = self.zarr_store

        async def put() -> None:
            for key, data in items:
                await store.set(key, cpu.Buffer.from_bytes(data))

        _run(put)

    def put_documents(self, documents: Mapping[str, bytes]) -> None:
        """Store the metadata, which comes after all deletions of arrays and before any chunk."""
        parents_first = sorted(documents, key=lambda key: key.count("/"))
        self.put_all((key, documents[key]) for key in parents_first)
        if self._is_shared and not self._fork:  # Icechunk 2 cannot merge forks that have replaced an array
            self._fork = self._session.fork()

    def delete(self, keys: Sequence[str]) -> None:
        store = self.zarr_store

        async def delete() -> None:
            for key in keys:
                await store.delete(key)

        _run(delete)

    def delete_below(self, prefix: str) -> None:
        _run(lambda: self.zarr_store.delete_dir(prefix))

    @contextmanager
    def helping(self, job: str) -> Iterator[KeyStore]:
        library().set_logs_filter("error")
        self.check_turn()
        helper = copy.copy(self)
        helper._fork = copy.deepcopy(self._fork)  # so that each task hands back only its own chunks
        with self._failures():
            yield helper

    def changes(self) -> Any:
        return self._fork

    def take_over(self, changes: Any) -> None:
        self._fork.merge(changes)

    def commit(self, message: str, record: bytes) -> str:
        """Commit, with a record of what the commit was made from. Return the snapshot's id."""
        name = f"{hashlib.sha256(record).hexdigest()[:32]}.json"
        if self._fork:
            self._session.merge(self._fork)
        with self._alone():
            self._put_record(name, record)
            self._repository.save_config()
            snapshot = self._session.commit(message, metadata={self._kind.mark: "chunkbook", "record": name})
            if self._written_at != self.location:
                publish_folder(self._written_at, self.location, self._work)
            self._delete_records(keep=name)
        return str(snapshot)

    def _put_record(self, name: str, record: bytes) -> None:
        if locations.is_url(self.location):
            self._files.put(f"{_RECORDS}/{name}", [record])
            return
        self.check_turn()
        os.makedirs(os.path.join(self._written_at, _RECORDS), exist_ok=True)
        with write_atomically(os.path.join(self._written_at, _RECORDS, name), overwrite=True) as file:
            file.write(record)

    def _delete_records(self, keep: str) -> None:
        others = [name for name in self._files.names(_RECORDS) if name != keep]
        if locations.is_url(self.location):
            self._files.delete([f"{_RECORDS}/{name}" for name in others])
            return
        for name in others:
            with suppress(OSError):
                os.unlink(os.path.join(self.location, _RECORDS, name))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        icechunk = library()
        try:
            yield
        except (icechunk.IcechunkError, icechunk.ConflictError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise self._kind.error(f"{self.name}: Icechunk cannot write it ({reason})\nTry again.") from error


def _run(function: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """A Zarr store is asynchronous. It is run on a thread of its own, as a notebook's already has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: asyncio.run(function())).result()


def _manifest_config(grids: Sequence[Sequence[int]]) -> Any:
    """A reader loads a whole manifest for one chunk, so large ones are split along the first axis."""
    icechunk = library()
    config = icechunk.ManifestConfig(splitting=None)
    large = [grid for grid in grids if prod(grid) > _CHUNKS_PER_MANIFEST]
    if large:
        chunks_per_step = max(prod(grid[1:]) for grid in large)
        most_steps = max(grid[0] for grid in grids if grid)
        steps = max(_CHUNKS_PER_MANIFEST // chunks_per_step, divide_up(most_steps, _MAX_MANIFESTS))
        sizes = {icechunk.ManifestSplitCondition.AnyArray(): {icechunk.ManifestSplitDimCondition.Axis(0): steps}}
        config.splitting = icechunk.ManifestSplittingConfig.from_dict(sizes)
    if not is_version_1():
        # With a dictionary, each URL is compressed by itself. That is slow, and the whole is compressed anyway.
        config.virtual_chunk_location_compression = icechunk.ManifestVirtualChunkLocationCompressionConfig(
            dictionary_max_training_samples=0
        )
    return config
