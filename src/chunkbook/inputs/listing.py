"""The files that inputs stand for."""

import os
from collections.abc import Container, Mapping, Sequence, Set
from typing import Any, NamedTuple

from chunkbook.errors import BuildError, SourceError, SourceNotFound, SourceUnavailable
from chunkbook.inputs.entries import LocalEntries
from chunkbook.inputs.folders import FileKinds, Found, NoFiles, files_in_archive, files_in_folder
from chunkbook.inputs.gdal_names import WHOLE_FILE, variable_of
from chunkbook.inputs.left_alone import LeftAlone
from chunkbook.inputs.names import is_sidecar, matches_any, natural_order, without_query
from chunkbook.inputs.parsing import parse_input, read_list, resolve_folder_links
from chunkbook.inputs.templates import as_gap
from chunkbook.inputs.unlisted import KnownFiles
from chunkbook.inputs.versions import newest_versions
from chunkbook.model.options import LIST, Input
from chunkbook.spelling import option
from chunkbook.storage import locations, members


class Listing(NamedTuple):
    """The files of all inputs."""

    files: list[str]
    passed_over: list[str]
    """The files in folders, globs and archives that are not data."""
    inputs: Mapping[str, Input]
    """The input that gave each file."""
    absent: list[SourceError]
    """An error for each input that may be absent, is a glob, a folder or an archive, and gave nothing."""
    unmatched: list[str]
    """The other globs that match nothing."""
    unlisted: list[str]
    """The known files that were kept because they are there, although no listing showed them."""
    variables: Mapping[str, Set[str]]
    """The paths of the variables that the inputs name in each file, or WHOLE_FILE. It is empty if they name none."""
    remote_folders: Mapping[str, Any]
    """The listings that were fetched, as `match_pages` keeps them."""


def list_files(
    inputs: Sequence[Input],
    kinds: FileKinds,
    *,
    exclude: Sequence[str] = (),
    latest: bool = False,
    may_be_absent: Container[Input] = (),
    known: KnownFiles | None = None,
    left_alone: LeftAlone | None = None,
) -> Listing:
    """Return each file once, in the order of the inputs. Within a glob or folder the order is natural.

    An input that gives no file is an error, unless it is in `may_be_absent`, as those from a template are, or is a
    glob beside inputs that give some. `known` holds the files of a recipe under update: they are not taken for gone
    only because a listing lacks them. Those that are `left_alone` are not looked for.
    """
    known_files = known or KnownFiles((), exclude, kinds.is_store)
    lister = _Lister(kinds, exclude, known_files, left_alone or LeftAlone(known_files))
    input_of: dict[str, Input] = {}
    absent = []
    for item in inputs:
        try:
            for file in lister.files_of(item, may_match_nothing=item not in may_be_absent):
                input_of.setdefault(file, item)
        except (NoFiles, SourceNotFound) as error:
            if item not in may_be_absent:
                raise
            known_files.refuse_if_only_presumed_absent(error)
            absent.append(as_gap(SourceNotFound(as_typed(item), "no such file")))
    if absent and not input_of:
        raise BuildError(f"the template gives no files, such as {locations.shown(absent[0].location)}\nCheck it.")
    if lister.unmatched and not input_of:
        raise _no_files(lister.unmatched[0])
    if not input_of:
        raise BuildError(f"{option('exclude')} leaves no files\nUse a narrower pattern.")
    known_files.refuse_if_passed_over(list(input_of), lister.passed_over, [item.location for item in inputs])
    if latest:
        input_of = {file: input_of[file] for file in newest_versions(list(input_of))}
    input_of = _without_aliases(input_of, lister.entries)
    files = list(input_of)
    variables = _by_file(lister.named, files)
    unmatched = list(map(as_typed, lister.unmatched))
    return Listing(
        files, lister.passed_over, input_of, absent, unmatched, lister.unlisted, variables, lister.remote_folders
    )


def _by_file(named: Sequence[tuple[list[str], str]], files: Sequence[str]) -> dict[str, set[str]]:
    """Gather the variable that each input names by its files, under the one of its names that is in `files`."""
    if all(variable == WHOLE_FILE for _, variable in named):
        return {}
    by_real_path: dict[str, set[str]] = {}
    for of_input, variable in named:
        for file in of_input:
            by_real_path.setdefault(locations.canonical(file), set()).add(variable)
    return {file: by_real_path[locations.canonical(file)] for file in files}


def _without_aliases(input_of: dict[str, Input], entries: LocalEntries) -> dict[str, Input]:
    """Keep the first name of a file that links give several."""
    files = list(input_of)
    links = entries.links_among(files)
    resolved = resolve_folder_links(files)
    if resolved == files and not links:
        return input_of
    seen = set()
    kept = {}
    for file, location in zip(files, resolved, strict=True):
        real_path = os.path.realpath(file) if file in links else location
        if real_path not in seen:
            seen.add(real_path)
            kept[location] = input_of[file]
    return kept


class _Lister:
    """Lists one input after another. It remembers folders, since a template may name one for every day."""

    def __init__(self, kinds: FileKinds, exclude: Sequence[str], known: KnownFiles, left_alone: LeftAlone) -> None:
        self._kinds = kinds
        self._exclude = exclude
        self._known = known
        self._left_alone = left_alone
        self.entries = LocalEntries()
        self.remote_folders: dict[str, Any] = {}
        self.passed_over: list[str] = []
        self.unlisted: list[str] = []
        self.unmatched: list[Input] = []
        self.named: list[tuple[list[str], str]] = []

    def files_of(self, item: Input, may_match_nothing: bool) -> list[str]:
        """Return the files of an input that are not excluded, with each archive replaced by its members."""
        if (as_before := self._left_alone.files_of(item)) is not None:
            files = [file for file in as_before if not matches_any(file, item.location, self._exclude)]
            self.named.append((files, variable_of(item)))
            return files
        lines = list(read_list(item)) if item.pattern == LIST else [item]
        if not lines:
            raise _no_files(item)
        files = []
        for line in lines:
            try:
                found = self._unpacked(self._expand(line), item.location)
            except NoFiles:
                if not (line.pattern and may_match_nothing) or line.row or self._known.has_lost_folder_of(line):
                    raise
                self.unmatched.append(line)
                continue
            self.named.append((found, variable_of(line)))
            files += found
        return files

    def _unpacked(self, found: Sequence[str], input_folder: str) -> list[str]:
        files = []
        for file in found:
            if matches_any(file, input_folder, self._exclude):
                continue
            if file.lower().endswith(members.ENDINGS) and not self._kinds.is_store(file):
                inside = self._take(files_in_archive(file, "", self._kinds))
                files += [member for member in inside if not matches_any(member, input_folder, self._exclude)]
            else:
                files.append(file)
        return files

    def _expand(self, item: Input) -> list[str]:
        if item.pattern:
            files = self._glob(item.location, item.pattern)
        elif locations.is_url(item.location):
            files = self._url(item.location)
        elif not os.path.isdir(item.location):
            files = [item.location]
        elif self._kinds.is_store(item.location):
            files = [item.location.rstrip("/")]
        else:
            files = self._take(files_in_folder(item.location, self._kinds))
            if unseen := self._left_alone.unlisted(item.location, "**", files):
                files = natural_order(files + unseen)
        if not files:
            raise _no_files(item)
        return files

    def _glob(self, folder: str, pattern: str) -> list[str]:
        in_archive = members.split(f"{folder.rstrip('/' + os.sep)}/{pattern}")
        files = []
        if in_archive:
            archives, member_pattern = in_archive
            for archive in self._expand(parse_input(archives, "")):
                files += self._take(files_in_archive(archive, member_pattern, self._kinds))
            return files
        matches = self._matches(folder, pattern)
        folders = set() if locations.is_url(folder) else self.entries.folders_among(matches)
        for match in matches:
            if match in folders and not self._kinds.is_store(match):
                files += self._take(files_in_folder(match, self._kinds))
            elif is_sidecar(match, pattern):
                self.passed_over.append(match)
            else:
                files.append(match)
        return files

    def _url(self, url: str) -> list[str]:
        """Return the file or store at a URL, or the data files in it if it is a folder."""
        if self._kinds.is_store(url):
            return [url.rstrip("/")]
        if not url.endswith("/") and not _is_folder_in_bucket(url):
            return [url]
        everything = "**" if locations.is_object(url) else "*"  # a web page may link to a whole site
        files = []
        for match in self._matches(url, everything):
            if self._kinds.has_ending(without_query(match)):
                files.append(match)
            else:
                self.passed_over.append(match)
        return files

    def _matches(self, folder: str, pattern: str) -> list[str]:
        """Return all that matches a glob, in natural order."""
        if locations.is_url(folder):
            from chunkbook.storage.remote.pages import FolderListing, match_pages

            folder = folder.removesuffix("/") + "/"
            if not self.remote_folders:
                closed = self._left_alone.folder_contents()
                self.remote_folders.update({name: FolderListing("", urls) for name, urls in closed.items()})
            try:
                listed = match_pages(folder, pattern.split("/"), self._kinds.is_store, self.remote_folders)
            except SourceNotFound as error:
                if self._known.unlisted(folder, pattern, listed=[]):
                    cause = "has no listing any more, although the recipe's files in it are still there"
                    raise SourceUnavailable(error.location, cause, "Try again later.") from error
                raise
        else:
            listed = self.entries.matches(folder, pattern)
        listed += self._left_alone.unlisted(folder, pattern, listed)
        unlisted = self._known.unlisted(folder, pattern, listed)
        self.unlisted += unlisted
        return natural_order(listed + unlisted)

    def _take(self, found: Found) -> list[str]:
        self.passed_over += found.passed_over
        return found.files


def _is_folder_in_bucket(url: str) -> bool:
    """A folder in a bucket may be given without its slash."""
    if not locations.is_object(url) or "." in locations.file_name(url):
        return False
    from chunkbook.storage.remote import objects

    try:
        return bool(objects.children(url))
    except SourceError:  # reading may be allowed where listing is not
        return False


def as_typed(item: Input) -> str:
    """Return an input as one path, URL or glob."""
    return f"{item.location.rstrip('/')}/{item.pattern}" if item.pattern else item.location


def _no_files(item: Input) -> BuildError:
    name = locations.shown(item.location)
    if item.pattern == LIST:
        return BuildError(f"{name}: lists no files\nPut one path, glob or URL on each line.")
    if item.pattern:
        return NoFiles(f"no file matches '{locations.shown(as_typed(item))}'\nCheck the folder and the pattern.")
    return NoFiles(f"{name}: holds no files of a known format\nCheck the folder, or name the files with a glob.")
