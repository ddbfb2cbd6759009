"""The check that no output replaces, clears or lands in anything that is being read."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, urlsplit

from chunkbook.errors import UsageError
from chunkbook.storage import locations, members

_ROOT_KEYS = ("zarr.json", ".zgroup", ".zarray", ".zmetadata")
"""A folder that has one of these files is a Zarr or kerchunk store. Naming that file names the whole store."""
_STORE_ENDINGS = (".zarr", ".parquet", ".parq", ".icechunk")

_FileId = tuple[int, int]
"""A device and an inode number, which all names of one file or folder share."""


def check_not_read(output: str, read: Iterable[str]) -> None:
    """Refuse an output that is, contains or lies inside anything that is read.

    Links, and other spellings of one URL, are seen through. An output may lie in a plain folder of inputs, but
    not in a store or an archive.

    Args:
        output: The path or URL of the file or store that is about to be written.
        read: The paths and URLs of the files, folders, stores and members of archives that are read.

    Raises:
        UsageError: If writing the output would change something that is read.
    """
    output = _outermost(locations.from_user(output))
    if locations.is_url(output):
        _check_url(output, read)
    else:
        _check_path(output, read)


def _outermost(location: str) -> str:
    """Return the archive, if this is a member of one."""
    member = members.split(location)
    return member[0] if member else location


def _is_read(output: str, location: str) -> UsageError:
    name, other = locations.shown(output), locations.shown(location)
    alias = "" if name == other else f" ({other})"
    return UsageError(f"{name}: is one of the inputs{alias}, and would be replaced\nWrite to another name.")


def _holds_read(output: str, location: str) -> UsageError:
    return UsageError(
        f"{locations.shown(output)}: holds some of the inputs, such as {locations.shown(location)}\n"
        "Write to another name."
    )


def _lies_inside(output: str, store: str) -> UsageError:
    return UsageError(
        f"{locations.shown(output)}: lies inside {locations.shown(store)}, which is being read\nWrite outside it."
    )


def _check_path(output: str, read: Iterable[str]) -> None:
    real = os.path.realpath(output)
    at_risk = [folder for folder in _folders_above(real) if _is_local_store(folder)]
    if os.path.exists(real):
        at_risk.append(real)
    if not at_risk:  # a new name in a plain folder, which is the usual case and needs no look at the sources
        return
    finder = _PathFinder(at_risk)
    for location in read:
        path = location if location.startswith("/") and not location.startswith("/vsi") else _as_path(location)
        found = finder.first_reached(_outermost(path)) if path else None
        if found is None:
            continue
        if found != real:
            raise _lies_inside(output, found)
        if os.path.isdir(real) and os.path.realpath(path) != real:
            raise _holds_read(output, path)
        raise _is_read(output, path)


def _as_path(location: str) -> str:
    """Return the absolute path that a location stands for, or '' if it is remote."""
    if location.startswith(("http://", "https://", "s3://")):  # a short cut, as there may be 100,000 of them
        return ""
    path = locations.from_user(location)
    return "" if locations.is_url(path) else _absolute(path)


def _absolute(path: str) -> str:
    """After a symbolic link, '..' does not simply undo the name before it, so only the system can resolve it."""
    if ".." not in path:
        return os.path.abspath(path)
    folder, name = os.path.split(path)
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _folders_above(path: str) -> Iterator[str]:
    while os.path.dirname(path) != path:
        path = os.path.dirname(path)
        yield path


def _is_local_store(folder: str) -> bool:
    def has(name: str) -> bool:
        return os.path.exists(os.path.join(folder, name))

    is_icechunk = has("snapshots") and (has("transactions") or has("refs"))
    return is_icechunk or any(map(has, _ROOT_KEYS))


class _PathFinder:
    """Tells which of a few files and folders a path leads to or through. It looks at each folder only once."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self._wanted = {_file_id(os.stat(path)): path for path in wanted}
        self._known: dict[str, str | None] = {}

    def first_reached(self, path: str) -> str | None:
        """Return the wanted path that is this one or the nearest above it, following links, or None."""
        if path not in self._known:
            self._known[path] = None  # ends a circle of links
            self._known[path] = self._look_at(path) or self.first_reached(os.path.dirname(path))
        return self._known[path]

    def _look_at(self, path: str) -> str | None:
        try:
            status = os.lstat(path)
        except (OSError, ValueError):  # it is gone, or no file can have this name
            return None
        if stat.S_ISLNK(status.st_mode):
            return self.first_reached(_absolute(os.path.join(os.path.dirname(path), os.readlink(path))))
        return self._wanted.get(_file_id(status))


def _file_id(status: os.stat_result) -> _FileId:
    return status.st_dev, status.st_ino


def _check_url(output: str, read: Iterable[str]) -> None:
    if not locations.is_object(output):  # nothing else can be written
        return
    bucket = locations.place(output)
    bucket_name = urlsplit(output).netloc.partition("@")[0]
    key = _tidy_key(urlsplit(output).path)
    for location in read:
        if bucket_name not in location:
            continue
        url = _outermost(location if locations.is_object(location) else locations.from_user(location))
        for other in _keys_in_bucket(url, bucket, bucket_name):
            error = _clash(output, key, url, other)
            # Another server may have a bucket or folder of the same name, so a web address must also be found here.
            if error and (locations.is_object(url) or _exists(locations.object_url(bucket, other))):
                raise error


def _tidy_key(path: str) -> str:
    """Return the key that a URL's path stands for: unescaped, and without '.', '..' or spare slashes."""
    return posixpath.normpath("/" + unquote(path).lstrip("/"))[1:]


def _keys_in_bucket(url: str, bucket: str, bucket_name: str) -> list[str]:
    """Return the keys of the bucket that a URL may name. A web address has the bucket in its host or in its path."""
    if url.startswith(f"{bucket}/") or url == bucket:
        return [_tidy_key(url.removeprefix(bucket).partition("?")[0])]
    if not locations.is_web(url):
        return []
    parts = urlsplit(url)
    key = _tidy_key(parts.path)
    keys = []
    if parts.netloc.startswith(f"{bucket_name}."):
        keys.append(key)
    if key.startswith(f"{bucket_name}/"):
        keys.append(key.removeprefix(f"{bucket_name}/"))
    return keys


def _clash(output: str, key: str, url: str, other: str) -> UsageError | None:
    """Return the error for writing `key` while `other` is read, or None if the two are apart."""
    if other == key:
        return _is_read(output, url)
    if not key or other.startswith(f"{key}/"):
        return _holds_read(output, url)
    store = _store_around(other)
    if store and key.startswith(f"{store}/"):
        return _lies_inside(output, locations.object_url(locations.place(output), store))
    return None


def _store_around(key: str) -> str:
    """Return the store that a key names or lies in, or ''. As for inputs, a remote store is known by its name."""
    folded = f"{key}/".lower()
    ends = [folded.index(f"{ending}/") + len(ending) for ending in _STORE_ENDINGS if f"{ending}/" in folded]
    if ends:
        return key[: min(ends)]
    folder, _, name = key.rpartition("/")
    return folder if name in _ROOT_KEYS else ""


def _exists(url: str) -> bool:
    from chunkbook.storage.remote import objects

    return bool(objects.children(f"{url}/")) or objects.version(url) is not None
