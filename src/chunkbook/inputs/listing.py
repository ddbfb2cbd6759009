"""The files that inputs stand for."""

import glob
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from chunkbook.errors import BuildError, SourceError, SourceNotFound
from chunkbook.inputs.parsing import LIST, parse_input, read_list, real_folders
from chunkbook.inputs.templates import as_gap
from chunkbook.model.options import Input
from chunkbook.storage import locations, members, trees
from chunkbook.storage.opening import open_handle

_SIDECARS = (
    ".md5", ".sha1", ".sha256", ".sha512", ".xml", ".json", ".txt", ".md", ".html", ".log", ".idx", ".dmrpp",
    ".png", ".jpg", ".pdf", ".csv", ".sh", ".py", ".recipe", ".part", ".tmp", ".crdownload", ".bak", ".orig", "~",
    ".ovr", ".msk", ".tfw", ".prj", ".aux", ".dbf", ".cpg", ".hdr", ".vrt", ".index", ".chunks",
)  # fmt: skip


_ZARR_NODES = ("zarr.json", ".zgroup", ".zarray")
"""A store in an archive is named by its root's document."""


class Kinds(NamedTuple):
    """How to tell data files in a folder from the rest."""

    has_ending: Callable[[str], bool]
    signatures: tuple[bytes, ...]
    is_store: Callable[[str], bool]
    """Whether a folder is one input, as a Zarr store is."""


class Listing(NamedTuple):
    files: list[str]
    passed_over: list[str]
    inputs: Mapping[str, Input]
    """The input that gave each file."""
    absent: list[SourceError]
    """For each filled-in template that is a glob, a folder or an archive, and gave nothing."""


class _Found(NamedTuple):
    files: list[str]
    passed_over: list[str]
    pages: dict[str, list[str]]
    """The remote folders listed so far. A template may name one for every day."""


class _Nothing(BuildError):
    """An input gives no file."""


def list_files(inputs: Sequence[Input], exclude: Sequence[str], kinds: Kinds, templated: Container[Input]) -> Listing:
    """Each file once, in the order given. A glob or folder is in natural order: day9 before day10."""
    found, wanted, absent = _Found([], [], {}), dict[str, Input](), list[SourceError]()
    for item in inputs:
        try:
            for file in _files_of(item, exclude, kinds, found):
                wanted.setdefault(file, item)
        except (_Nothing, SourceError) as error:
            if item not in templated or (isinstance(error, SourceError) and not trees.is_absence(error)):
                raise
            name = f"{item.location.rstrip('/')}/{item.pattern}" if item.pattern else item.location
            absent.append(as_gap(SourceNotFound(name, "no such file", "")))
    if absent and not wanted:
        raise BuildError(f"the template gives no files, such as {locations.shown(absent[0].location)}\nCheck it.")
    files: dict[str, tuple[str, Input]] = {}
    for location, item in zip(real_folders(list(wanted)), wanted.values(), strict=True):
        files.setdefault(os.path.realpath(location) if os.path.islink(location) else location, (location, item))
    if not files:
        raise BuildError("--exclude leaves no files\nUse a narrower pattern.")
    return Listing([location for location, _ in files.values()], found.passed_over, dict(files.values()), absent)


def _files_of(item: Input, exclude: Sequence[str], kinds: Kinds, found: _Found) -> Iterator[str]:
    before = len(found.files)
    _expand(item, kinds, found)
    for file in found.files[before:]:
        if _is_excluded(file, item, exclude):
            continue
        if file.lower().endswith(members.ENDINGS) and not kinds.is_store(file):
            yield from (name for name in _unpacked(file, "", kinds, found) if not _is_excluded(name, item, exclude))
        else:
            yield file


def _expand(item: Input, kinds: Kinds, found: _Found) -> None:
    location, pattern, before = item.location, item.pattern, len(found.files)
    remote = locations.is_url(location)
    inside = members.split(f"{location.rstrip('/' + os.sep)}/{pattern}") if pattern not in ("", LIST) else None
    if pattern == LIST:
        for line in read_list(item):
            _expand(line, kinds, found)
    elif inside:
        archives = _Found([], [], found.pages)
        _expand(parse_input(inside[0], ""), kinds, archives)
        found.files.extend(file for one in archives.files for file in _unpacked(one, inside[1], kinds, found))
    elif not pattern and (remote or os.path.isdir(location)) and kinds.is_store(location):
        found.files.append(location.rstrip("/"))
    elif remote and (pattern or location.endswith("/") or _is_prefix(location)):
        from chunkbook.storage.remote.pages import match_pages

        location = location.removesuffix("/") + "/"
        everything = "**" if locations.is_object(location) else "*"  # a web page may link to a whole site
        for url in _natural(match_pages(location, (pattern or everything).split("/"), kinds.is_store, found.pages)):
            wanted = not _is_stray(url, pattern) if pattern else kinds.has_ending(url)
            (found.files if wanted else found.passed_over).append(url)
    elif pattern:
        for path in _natural(glob.glob(os.path.join(glob.escape(location), pattern), recursive=True)):
            if os.path.isdir(path) and not kinds.is_store(path):
                _add_folder(path, kinds, found)
            else:
                (found.passed_over if _is_stray(path, pattern) else found.files).append(path)
    elif not remote and os.path.isdir(location):
        _add_folder(location, kinds, found)
    else:
        found.files.append(location)
    if len(found.files) == before:
        name = locations.shown(location)
        if pattern == LIST:
            raise BuildError(f"{name}: lists no files\nPut one path, glob or URL on each line.")
        if pattern:
            whole = location + pattern if remote else locations.shown(os.path.join(location, pattern))
            raise _Nothing(f"no file matches '{whole}'\nCheck the folder and the pattern.")
        raise _Nothing(f"{name}: holds no files of a known format\nCheck the folder, or name the files with a glob.")


def _is_prefix(url: str) -> bool:
    """A folder in an object store may be given without its slash."""
    if not locations.is_object(url) or "." in locations.file_name(url):
        return False
    from chunkbook.storage.remote import objects

    try:
        return bool(objects.children(url))
    except SourceError:  # reading may be allowed where listing is not
        return False


def _add_folder(folder: str, kinds: Kinds, found: _Found) -> None:
    def refuse(error: OSError) -> None:
        raise SourceError(error.filename, f"cannot be listed ({error.strerror})", "Check its permissions.")

    paths, seen, stores = [], set(), set[str]()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        unseen = [name for name in folders if os.path.realpath(os.path.join(parent, name)) not in seen]
        stores.update(path for name in unseen if kinds.is_store(path := os.path.join(parent, name)))
        folders[:] = [name for name in unseen if not name.startswith(".") and os.path.join(parent, name) not in stores]
        paths += [os.path.join(parent, name) for name in names if not name.startswith(".")]
    before = len(found.files)
    for path in _natural(paths):
        wanted = kinds.has_ending(path) or (not _is_stray(path, "") and _has_signature(path, kinds))
        (found.files if wanted else found.passed_over).append(path)
    # Beside data files, these are most likely copies or descriptions of them.
    found.passed_over.extend(_natural(stores))
    for is_wanted in (stores.__contains__, _has_ending(".hdr"), _has_ending(".dmrpp"), _has_ending(*members.ENDINGS)):
        if len(found.files) == before and (taken := set(filter(is_wanted, [*paths, *stores]))):
            found.files.extend(_natural(taken))
            found.passed_over[:] = [path for path in found.passed_over if path not in taken]


def _has_ending(*endings: str) -> Callable[[str], bool]:
    return lambda path: path.lower().endswith(endings)


def _unpacked(location: str, pattern: str, kinds: Kinds, found: _Found) -> list[str]:
    """The members of an archive that match a pattern, or else those that are data."""
    with open_handle(location) as archive:
        names = _natural(members.names(archive))
    if not pattern and (nodes := [name for name in names if name.rpartition("/")[2] in _ZARR_NODES]):
        top = min(name.count("/") for name in nodes)
        return [members.member_location(location, name) for name in nodes if name.count("/") == top]
    names = [name for name in names if not any(part.startswith((".", "__MACOSX")) for part in name.split("/"))]
    wanted = [name for name in names if (fnmatchcase(name, pattern) if pattern else kinds.has_ending(name))]
    if not wanted:
        what = f"nothing that matches {pattern!r}" if pattern else "no files of a known format"
        raise _Nothing(f"{locations.shown(location)}: holds {what}\nName its members, as in 'a.zip!/*.dat'.")
    if not pattern:
        found.passed_over.extend(
            members.member_location(location, name) for name in names if not kinds.has_ending(name)
        )
    return [members.member_location(location, name) for name in wanted]


def _has_signature(path: str, kinds: Kinds) -> bool:
    """Model output often has no ending."""
    if not os.path.isfile(path):
        return False
    try:
        with open_handle(path) as handle:
            return handle.read(0, 8).startswith(kinds.signatures)
    except SourceError:
        return True  # it may be data, so the scan reports it


def _is_stray(path: str, pattern: str) -> bool:
    """A checksum, sidecar or partial download that the pattern does not ask for by its ending."""
    return path.lower().endswith(_SIDECARS) and not pattern.lower().endswith(_SIDECARS)


def _is_excluded(location: str, item: Input, patterns: Sequence[str]) -> bool:
    return any(_excludes(pattern, location, item) for pattern in patterns)


def _excludes(pattern: str, location: str, item: Input) -> bool:
    """The pattern, or its plain text, may match the end of the file's path, or of a folder's inside the input."""
    pattern = re.sub(r"^(\.\.?/)+", "", pattern).strip("/")
    names = (unquote(location) if locations.is_url(location) else location.replace(os.sep, "/")).split("/")
    inside = location.removeprefix(item.location) if location.startswith(item.location) else ""
    folders, depth = inside.replace(os.sep, "/").strip("/").count("/"), pattern.count("/") + 1
    ends = ["/".join(names[: len(names) - up][-depth:]) for up in range(folders + 1)]
    return any(end == pattern or fnmatchcase(end, pattern) for end in ends) or (
        depth > 1 and fnmatchcase("/".join(names), f"*/{pattern}")
    )


def _natural(names: Iterable[str]) -> list[str]:
    def key(name: str) -> tuple[list[str | int], str]:
        parts = re.split(r"([0-9]+)", name)
        return [int(part) if n % 2 else part for n, part in enumerate(parts)], name

    return sorted(names, key=key)
