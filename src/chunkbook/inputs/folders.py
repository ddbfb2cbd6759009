"""Telling the data files in a local folder, or in an archive, from everything else there."""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from chunkbook.errors import BuildError, SourceError, SourceUnavailable
from chunkbook.inputs.names import is_sidecar, natural_order
from chunkbook.storage import locations, members
from chunkbook.storage.opening import open_handle

_ZARR_DOCUMENTS = ("zarr.json", ".zgroup", ".zarray")
_LAST_RESORTS = ((".hdr",), (".dmrpp",), members.ENDINGS)
"""The endings of what is taken from a folder that has neither data files nor stores, in the order of preference."""
_SIGNATURE_BYTES = 8


class FileKinds(NamedTuple):
    """How to recognise data. The parsers and importers know that, and they lie above this package."""

    has_ending: Callable[[str], bool]
    signatures: tuple[bytes, ...]
    is_store: Callable[[str], bool]
    """Whether a folder is one input, as a Zarr store is."""


class Found(NamedTuple):
    """What lies in a folder, a glob or an archive."""

    files: list[str]
    passed_over: list[str]
    """The files that are not data."""


class NoFiles(BuildError):
    """An input gives no file."""


def files_in_folder(folder: str, kinds: FileKinds) -> Found:
    """Return the data files in a local folder and those below it, in natural order."""
    paths, stores = _walk(folder, kinds)
    files = [path for path in paths if _is_data(path, kinds)]
    # Beside data files, stores, headers and archives are most likely copies or descriptions of them.
    if not files:
        files = stores
    for endings in _LAST_RESORTS:
        if not files:
            files = [path for path in paths if path.lower().endswith(endings)]
    taken = set(files)
    return Found(files, [path for path in paths + stores if path not in taken])


def _walk(folder: str, kinds: FileKinds) -> tuple[list[str], list[str]]:
    """Return the files and the stores that are not hidden. Links are followed, but not in a circle."""

    def refuse(error: OSError) -> None:
        raise SourceUnavailable(error.filename, f"cannot be listed ({error.strerror})", "Check its permissions.")

    files: list[str] = []
    stores: list[str] = []
    visited: set[str] = set()
    for parent, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(parent))
        files += [os.path.join(parent, name) for name in names if not name.startswith(".")]
        to_enter = []
        for name in subfolders:
            path = os.path.join(parent, name)
            if name.startswith(".") or os.path.realpath(path) in visited:
                continue
            if kinds.is_store(path):
                stores.append(path)
            else:
                to_enter.append(name)
        subfolders[:] = to_enter  # os.walk enters only these
    return natural_order(files), natural_order(stores)


def _is_data(path: str, kinds: FileKinds) -> bool:
    if kinds.has_ending(path):
        return True
    if is_sidecar(path) or not os.path.isfile(path):
        return False
    try:  # model output often has no ending
        with open_handle(path) as handle:
            return handle.read(0, _SIGNATURE_BYTES).startswith(kinds.signatures)
    except SourceError:
        return True  # it may be data, so the scan is left to report it


def files_in_archive(archive: str, pattern: str, kinds: FileKinds) -> Found:
    """Return the members of a zip or tar file that match `pattern`. Without one, return its stores or data files."""
    with open_handle(archive) as handle:
        names = natural_order(members.names(handle))
    visible = [name for name in names if not _is_hidden(name)]
    others = []
    if pattern:
        wanted = [name for name in visible if fnmatchcase(name, pattern)]
    elif roots := _zarr_roots(names):
        wanted = roots
    else:
        wanted = [name for name in visible if kinds.has_ending(name)]
        others = [name for name in visible if not kinds.has_ending(name)]
    if not wanted:
        what = f"nothing that matches {pattern!r}" if pattern else "no files of a known format"
        raise NoFiles(f"{locations.shown(archive)}: holds {what}\nName its members, as in 'a.zip!/*.dat'.")
    return Found(
        [members.member_location(archive, name) for name in wanted],
        [members.member_location(archive, name) for name in others],
    )


def _is_hidden(member: str) -> bool:
    return any(name.startswith((".", "__MACOSX")) for name in member.split("/"))


def _zarr_roots(names: list[str]) -> list[str]:
    """Return the topmost Zarr documents. A store in an archive is named by the document of its root."""
    documents = [name for name in names if name.rpartition("/")[2] in _ZARR_DOCUMENTS]
    top = min((name.count("/") for name in documents), default=0)
    return [name for name in documents if name.count("/") == top]
