"""What local folders hold. One listing gives the matches of a glob, and tells which of them are folders or links."""

import fnmatch
import glob
import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

_MIN_PATHS_FOR_A_LISTING = 64


class _Contents(NamedTuple):
    """The names in a folder."""

    names: list[str]
    folders: set[str]
    links: set[str]


class LocalEntries:
    """Answers for many local paths at once, and lists no folder twice."""

    def __init__(self) -> None:
        self._contents: dict[str, _Contents | None] = {}

    def matches(self, folder: str, pattern: str) -> list[str]:
        """Return what `glob.glob` does for a pattern in a folder."""
        whole_pattern = os.path.join(glob.escape(folder), pattern)
        folders, last = os.path.split(whole_pattern)
        if not folders or last == "**" or not glob.has_magic(last):
            return glob.glob(whole_pattern, recursive=True)
        matches = []
        for parent in glob.glob(os.path.join(folders, ""), recursive=True):
            if contents := self._listed(parent):
                names = fnmatch.filter(contents.names, last)
                matches += [parent + name for name in names if name[0] != "." or last[0] == "."]
        return matches

    def folders_among(self, paths: Sequence[str]) -> set[str]:
        """Return the paths that are folders, or links to folders."""
        return self._those_that(os.path.isdir, lambda contents: contents.folders, paths)

    def links_among(self, paths: Sequence[str]) -> set[str]:
        """Return the paths that are symbolic links."""
        return self._those_that(os.path.islink, lambda contents: contents.links, paths)

    def _those_that(
        self, path_is: Callable[[str], bool], names_that_are: Callable[[_Contents], set[str]], paths: Sequence[str]
    ) -> set[str]:
        found: set[str] = set()
        for folder, inside in _by_folder(paths).items():
            is_worth_listing = folder in self._contents or len(inside) >= _MIN_PATHS_FOR_A_LISTING
            contents = self._listed(folder) if is_worth_listing else None
            if contents is None:
                found.update(filter(path_is, inside))
            elif names := names_that_are(contents):
                found.update(path for path in inside if path.removeprefix(folder) in names)
        return found

    def _listed(self, folder: str) -> _Contents | None:
        """Return what lies in a folder, whose path ends with a separator, or None if it cannot be listed."""
        if folder not in self._contents:
            try:
                self._contents[folder] = _list(folder)
            except OSError:
                self._contents[folder] = None
        return self._contents[folder]


def _list(folder: str) -> _Contents:
    contents = _Contents([], set(), set())
    with os.scandir(folder) as entries:
        for entry in entries:
            contents.names.append(entry.name)
            if not entry.is_file(follow_symlinks=False):
                if os.path.isdir(entry):
                    contents.folders.add(entry.name)
                if entry.is_symlink():
                    contents.links.add(entry.name)
    return contents


def _by_folder(paths: Iterable[str]) -> dict[str, list[str]]:
    by_folder: dict[str, list[str]] = {}
    for path in paths:
        by_folder.setdefault(path[: path.rfind(os.sep) + 1], []).append(path)
    return by_folder
