"""Files that a recipe holds, and that a folder's listing no longer shows.

A web server may answer for a folder with a page about maintenance, and a glob passes over a local folder that it may
not read. So a listing does not prove that a file is gone: the file itself is asked for. A bucket's listing is exact.
"""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import takewhile
from urllib.parse import unquote

from chunkbook.errors import BuildError, PresumedAbsent, Problem, SourceError, SourceNotFound
from chunkbook.inputs.names import matches_any, matches_glob, without_query
from chunkbook.inputs.parsing import WILDCARD, resolve_folder_links
from chunkbook.model.options import Input
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.spelling import option
from chunkbook.storage import locations, members, trees
from chunkbook.storage.opening import open_handle
from chunkbook.terminal import counted

_STORE_DOCUMENTS = ("zarr.json", ".zmetadata", ".zgroup", ".zarray", "repo", "refs/branch.main/ref.json")
"""A Zarr store, a kerchunk Parquet store or an Icechunk repository has one of these."""


class KnownFiles:
    """The files of a recipe that is being updated. `is_store` tells which of them are folders."""

    def __init__(self, files: Iterable[str], exclude: Collection[str], is_store: Callable[[str], bool]) -> None:
        self._members: dict[str, list[str]] = {}
        plain = []
        for file in files:
            if in_archive := members.split(file):
                self._members.setdefault(in_archive[0], []).append(file)
            else:
                plain.append(file)
        self._files = sorted(dict.fromkeys([*plain, *self._members]))
        self._exclude = list(exclude)
        self._is_store = is_store

    def __contains__(self, location: str) -> bool:
        position = bisect_left(self._files, location)
        return self._files[position : position + 1] == [location]

    def unpacked(self, file: str) -> list[str]:
        """Return the known members of an archive, or any other file by itself."""
        return self._members.get(file, [file])

    def starting_with(self, prefix: str) -> list[str]:
        """Return the files whose locations start with this text."""
        first = bisect_left(self._files, prefix)
        end = bisect_right(self._files, prefix, lo=first, key=lambda file: file[: len(prefix)])
        return self._files[first:end]

    def matching(self, folder: str, pattern: str, but_for: Collection[str] = ()) -> list[str]:
        """Return the files that match a glob in `folder` and are not in `but_for`, in plain order."""
        folder = with_separator(folder)
        # A template may give a glob for each of thousands of days, so each looks only at its own files.
        literal_start = "".join(takewhile(_is_never_escaped, WILDCARD.split(pattern)[0]))
        candidates = set(self.starting_with(folder + literal_start)).difference(but_for)
        return sorted(file for file in candidates if _matches(file, folder, pattern))

    def has_lost_folder_of(self, item: Input) -> bool:
        """Return whether known files lay in a glob's folder, which is now absent, as that of an unmounted disk is."""
        if locations.is_url(item.location) or os.path.isdir(item.location):
            return False
        files = self.matching(item.location, item.pattern)
        return any(not matches_any(file, item.location, self._exclude) for file in files)

    def unlisted(self, folder: str, pattern: str, listed: Collection[str]) -> list[str]:
        """Return the known files that match a glob in `folder`, are not `listed`, and are there all the same.

        Raises BuildError if it cannot be found out whether one is there.
        """
        if not self._files or locations.is_object(folder):
            return []
        folder = with_separator(folder)
        missing = self.matching(folder, pattern, but_for=listed)
        files = [file for file in missing if not matches_any(file, folder, self._exclude)]
        threads = REMOTE_THREADS if locations.is_url(folder) and len(files) > 1 else 1
        answers = dict(zip(files, in_threads(self._ask_for, files, threads), strict=True))
        unanswered = {file: answer.cause for file, answer in answers.items() if isinstance(answer, SourceError)}
        if unanswered:
            raise _cannot_tell(unanswered)
        return [file for file, answer in answers.items() if answer]

    def refuse_if_only_presumed_absent(self, error: Exception) -> None:
        """Raise BuildError if this error is about a known file, which may be merely forbidden."""
        if isinstance(error, PresumedAbsent) and error.location in self:
            raise _cannot_tell({error.location: error.cause})

    def refuse_if_passed_over(self, taken: Sequence[str], passed_over: Sequence[str], inputs: Sequence[str]) -> None:
        """Raise BuildError if a known file is still in its local folder, but no longer counts as data there.

        What a folder gives depends on all that is in it: one stray data file hides its stores and archives. And a
        file without an ending, or a store, is not recognised once it is damaged.
        """
        if not self._files:
            return
        lost = set(self._files).difference(taken)
        if lost:
            lost.difference_update(map(_outside_archive, resolve_folder_links(taken)))
        passed = set(resolve_folder_links(passed_over))
        reasons = {}
        for file in sorted(lost):
            if file in passed:
                reasons[file] = "is damaged, or is hidden by data files of another kind in its folder"
            elif os.path.isdir(file) and not self._is_store(file):
                reasons[file] = "is not a store any more"
        reasons = {file: reason for file, reason in reasons.items() if not self._is_excluded(file, inputs)}
        if reasons:
            cause = f"the recipe would lose {counted(len(reasons), 'file')} that the disk still has"
            remedy = (
                "The recipe is as it was. Mend these files, give them to the update as further inputs, "
                f"or take them out with {option('exclude')}."
            )
            raise BuildError(Problem(cause, reasons, remedy))

    def _is_excluded(self, file: str, inputs: Sequence[str]) -> bool:
        folders = [location for location in inputs if file.startswith(location)]
        return matches_any(file, min(folders, key=len, default=""), self._exclude)

    def _ask_for(self, location: str) -> bool | SourceError:
        try:
            return is_there(location, self._is_store(location))
        except SourceError as error:
            return error


def is_there(location: str, is_store: bool = False) -> bool:
    """Return whether a file or a store is there.

    Raises SourceError if its disk or server does not say. That is a PresumedAbsent if it may be merely forbidden.
    """
    try:
        if is_store:
            return any(trees.read_key(location, key) is not None for key in _STORE_DOCUMENTS)
        with open_handle(location) as handle:
            handle.stamp()
    except PresumedAbsent:
        raise
    except SourceNotFound:
        return False
    return True


def _cannot_tell(causes: dict[str, str]) -> BuildError:
    cause = f"cannot tell whether {counted(len(causes), 'file')} of the recipe can still be read"
    remedy = f"The recipe is as it was. Update it again later, or take them out with {option('exclude')}."
    return BuildError(Problem(cause, causes, remedy))


def with_separator(folder: str) -> str:
    """Return a local or remote folder with one separator at its end."""
    return folder.rstrip("/" + os.sep) + ("/" if locations.is_url(folder) else os.sep)


def _outside_archive(location: str) -> str:
    """Return the archive for one of its members, since that is what a folder shows."""
    member = members.split(location)
    return member[0] if member else location


def _matches(file: str, folder: str, pattern: str) -> bool:
    inside = without_query(file).removeprefix(folder)
    if locations.is_url(file):
        return matches_glob(unquote(inside).split("/"), unquote(pattern).split("/"))
    return matches_glob(inside.split(os.sep), pattern.split("/"))


def _is_never_escaped(character: str) -> bool:
    return character.isascii() and (character.isalnum() or character in "._-")
