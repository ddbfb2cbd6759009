"""Where a Zarr store is written: a folder, or a prefix in an object store."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from chunkbook.errors import ChunkbookError, SourceError, UsageError
from chunkbook.storage import locations
from chunkbook.storage.remote import objects

WORK = ".chunkbook"
"""The prefix under which an unfinished store keeps its progress."""
ROOT_KEYS = ("zarr.json", ".zgroup", ".zarray", ".zmetadata")


class Store(ABC):
    location: str
    name: str

    @abstractmethod
    def get(self, key: str) -> bytes | None: ...

    @abstractmethod
    def put(self, key: str, parts: Sequence[Any]) -> None: ...

    @abstractmethod
    def names(self, prefix: str) -> list[str]:
        """Of the objects directly below a prefix."""

    @abstractmethod
    def check(self, overwrite: bool) -> None:
        """Refuse to replace anything unasked, and anything but a Zarr store even if asked."""

    @abstractmethod
    def clear(self) -> None:
        """Remove what is under construction."""

    @abstractmethod
    def publish(self) -> None: ...

    @abstractmethod
    def discard(self) -> None: ...

    @contextmanager
    def claimed(self) -> Iterator[None]:
        yield

    def _refuse_to_replace(self, is_zarr: bool, overwrite: bool) -> None:
        if not is_zarr:
            raise UsageError(f"{self.name}: exists and is not a Zarr store\nChoose another name.")
        if not overwrite:
            raise UsageError(f"{self.name}: already exists\nReplace it with --overwrite, or choose another name.")


def open_store(target: str) -> Store:
    return ObjectStore(target) if locations.is_url(target) else Folder(target)


class Folder(Store):
    """Built beside its final place, and moved there when it is complete."""

    def __init__(self, path: str) -> None:
        self.location = path
        self.path, self.partial, self.name = path, f"{path}.partial", locations.shown(path)

    def _at(self, key: str) -> str:
        return os.path.join(self.partial, *key.split("/"))

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError), open(self._at(key), "rb") as file:
            return file.read()
        return None

    def put(self, key: str, parts: Sequence[Any]) -> None:
        os.makedirs(os.path.dirname(path := self._at(key)), exist_ok=True)
        with open(f"{path}.tmp", "wb") as file:
            file.writelines(parts)
        os.replace(f"{path}.tmp", path)

    def names(self, prefix: str) -> list[str]:
        return os.listdir(self._at(prefix)) if os.path.isdir(self._at(prefix)) else []

    def check(self, overwrite: bool) -> None:
        if not os.path.isdir(os.path.dirname(self.path)):
            raise UsageError(f"{self.name}: its folder does not exist\nCreate the folder, or write elsewhere.")
        if os.path.isfile(self.path) or (os.path.isdir(self.path) and os.listdir(self.path)):
            self._refuse_to_replace(any(os.path.exists(os.path.join(self.path, key)) for key in ROOT_KEYS), overwrite)
        if os.path.isfile(self.partial) or (self.names("") and WORK not in self.names("")):
            raise UsageError(f"{self.name}.partial: is in the way\nMove it, or choose another name.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        os.makedirs(self._at(WORK), exist_ok=True)
        self._lock = FileLock(self._at(f"{WORK}/lock"), timeout=0)
        try:
            with self._lock:
                yield
        except Timeout:
            raise ChunkbookError(f"{self.name}: another conversion is writing it\nWait for that one.") from None

    def clear(self) -> None:
        for key in [*self.names(""), *[f"{WORK}/{name}" for name in self.names(WORK)]]:
            if key not in (WORK, f"{WORK}/lock"):
                shutil.rmtree(self._at(key)) if os.path.isdir(self._at(key)) else os.remove(self._at(key))

    def publish(self) -> None:
        self._lock.release()  # Windows moves no folder that holds an open file
        if os.path.exists(self.path):
            shutil.rmtree(self._at(f"{WORK}/replaced"), ignore_errors=True)
            os.rename(self.path, self._at(f"{WORK}/replaced"))
        os.rename(self.partial, self.path)
        shutil.rmtree(os.path.join(self.path, WORK))

    def discard(self) -> None:
        self._lock.release()
        shutil.rmtree(self.partial)


class ObjectStore(Store):
    """Written in place. It cannot be opened until its root metadata is there, which comes last."""

    def __init__(self, url: str) -> None:
        locations.refuse_credentials(url)
        if not locations.is_object(url):
            raise UsageError(f"{url}: cannot write there\nUse a folder, or an s3://, gs:// or az:// URL.")
        self.location = self.name = url.rstrip("/")

    def _at(self, key: str) -> str:
        return locations.object_url(self.location, key)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            raise ChunkbookError(
                f"{self.name}: cannot be written ({error.cause})\n{error.remedy} The same command then resumes."
            ) from error

    def get(self, key: str) -> bytes | None:
        with self._errors():
            return objects.get(self._at(key))

    def put(self, key: str, parts: Sequence[Any]) -> None:
        with self._errors():
            objects.put(self._at(key), b"".join(parts))

    def names(self, prefix: str) -> list[str]:
        with self._errors():
            return [locations.file_name(url.rstrip("/")) for url in objects.children(self._at(prefix))]

    def check(self, overwrite: bool) -> None:
        names = set(self.names(""))
        if names and WORK not in names:
            self._refuse_to_replace(not names.isdisjoint(ROOT_KEYS), overwrite)
        elif not names.isdisjoint(ROOT_KEYS):
            self._refuse_to_replace(True, overwrite)

    def clear(self) -> None:
        self.put(f"{WORK}/lock", [])  # marks the prefix as ours, should this be cut short
        with self._errors():
            objects.delete([self._at(key) for key in self.names("") if key in ROOT_KEYS])
            objects.delete([url for url in objects.descendants(self.location) if not url.endswith(f"/{WORK}/lock")])

    def publish(self) -> None:
        with self._errors():
            objects.delete(objects.descendants(self._at(WORK)))

    def discard(self) -> None:
        self.clear()
        self.publish()
