"""From inputs as people give them (files, folders, globs, URLs, lists) to locations."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from chunkbook.errors import BuildError, SourceError, UsageError
from chunkbook.model.options import Input
from chunkbook.storage import locations, members, open_handle

LIST = "@"

_MAGIC = re.compile(r"[*?[]")
_URL_MAGIC = re.compile(r"^[^?]*?//[^/]*/[^?]*?[*[]")
_KEY_MAGIC = re.compile(r"^.*?//[^/]*/.*?[*?[]")
_SIDECARS = (
    ".md5", ".sha1", ".sha256", ".sha512", ".xml", ".json", ".txt", ".md", ".html", ".log", ".idx", ".dmrpp",
    ".png", ".jpg", ".pdf", ".csv", ".sh", ".py", ".recipe", ".part", ".tmp", ".crdownload", ".bak", ".orig", "~",
    ".ovr", ".msk", ".tfw", ".prj", ".aux", ".dbf", ".cpg", ".hdr", ".vrt", ".index", ".chunks",
)  # fmt: skip


class Kinds(NamedTuple):
    """How to tell data files in a folder from the rest."""

    has_ending: Callable[[str], bool]
    signatures: tuple[bytes, ...]
    is_store: Callable[[str], bool]
    """Whether a folder is one input, as a Zarr store is."""


class Listing(NamedTuple):
    files: list[str]
    passed_over: list[str]
    inputs: Mapping[str, Input] = {}
    """The input that gave each file."""


def parse_input(given: str | os.PathLike[str], start: str) -> Input:
    """Pin an input down, so that it means the same from any working folder."""
    text = os.fspath(given)
    if not text:
        raise UsageError("an input is empty\nGive a file, a folder, a glob, a URL or @list.txt.")
    if text.startswith(LIST) and not os.path.exists(text):
        return Input(locations.canonical(locations.from_user(text[1:])), LIST, start)
    text = locations.from_user(text)
    if locations.is_url(text):
        locations.refuse_credentials(text)
        magic = (_KEY_MAGIC if locations.is_object(text) else _URL_MAGIC).match(text)
        cut = text.rindex("/", 0, magic.end()) + 1 if magic else len(text)
        return Input(text[:cut], text[cut:])
    if not _MAGIC.search(text) or os.path.exists(os.path.join(start, text)):
        return Input(os.path.join(start, text))
    folder, pattern = os.path.split(text)
    while _MAGIC.search(folder) and not os.path.isdir(os.path.join(start, folder)):
        folder, name = os.path.split(folder)
        pattern = f"{name}/{pattern}"
    return Input(os.path.realpath(os.path.join(start, folder)), pattern)


def parse_inputs(given: Iterable[str | os.PathLike[str]]) -> list[Input]:
    start = os.path.realpath(os.getcwd())
    inputs = [parse_input(item, start) for item in given]
    real = _real_folders([item.location for item in inputs])
    return [item._replace(location=location) for item, location in zip(inputs, real, strict=True)]


def named_urls(inputs: Sequence[Input]) -> Iterator[str]:
    """The URLs that the user gave: as inputs, or in a list on this machine."""
    for item in inputs:
        if locations.is_url(item.location):
            yield item.location
        elif item.pattern == LIST:
            yield from named_urls(list(_read_list(item)))


def list_files(inputs: Sequence[Input], exclude: Sequence[str], kinds: Kinds) -> Listing:
    """Each file once, in the order given. A glob or folder is in natural order: day9 before day10."""
    found, wanted = Listing([], []), dict[str, Input]()
    for item in inputs:
        before = len(found.files)
        _expand(item, kinds, found)
        for file in found.files[before:]:
            if not _is_excluded(file, item, exclude):
                is_archive = file.lower().endswith(members.ENDINGS) and not kinds.is_store(file)
                inside = _unpacked(file, "", kinds, found) if is_archive else ()
                for name in [m for m in inside if not _is_excluded(m, item, exclude)] if inside else [file]:
                    wanted.setdefault(name, item)
    files: dict[str, tuple[str, Input]] = {}
    for location, item in zip(_real_folders(list(wanted)), wanted.values(), strict=True):
        files.setdefault(os.path.realpath(location) if os.path.islink(location) else location, (location, item))
    if not files:
        raise BuildError("--exclude leaves no files\nUse a narrower pattern.")
    return Listing([location for location, _ in files.values()], found.passed_over, dict(files.values()))


def _expand(item: Input, kinds: Kinds, found: Listing) -> None:
    location, pattern, before = item.location, item.pattern, len(found.files)
    remote = locations.is_url(location)
    inside = members.split(f"{location.rstrip('/' + os.sep)}/{pattern}") if pattern not in ("", LIST) else None
    if pattern == LIST:
        for line in _read_list(item):
            _expand(line, kinds, found)
    elif inside:
        archives = Listing([], [])
        _expand(parse_input(inside[0], ""), kinds, archives)
        found.files.extend(file for one in archives.files for file in _unpacked(one, inside[1], kinds, found))
    elif not pattern and (remote or os.path.isdir(location)) and kinds.is_store(location):
        found.files.append(location.rstrip("/"))
    elif remote and (pattern or location.endswith("/") or _is_prefix(location)):
        from chunkbook.storage.pages import match_pages

        location = location.removesuffix("/") + "/"
        everything = "**" if locations.is_object(location) else "*"  # a web page may link to a whole site
        for url in _natural(match_pages(location, (pattern or everything).split("/"), kinds.is_store)):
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
            raise BuildError(f"no file matches '{whole}'\nCheck the folder and the pattern.")
        raise BuildError(f"{name}: holds no files of a known format\nCheck the folder, or name the files with a glob.")


def _is_prefix(url: str) -> bool:
    """A folder in an object store may be given without its slash."""
    if not locations.is_object(url) or "." in locations.file_name(url):
        return False
    from chunkbook.storage import objects

    try:
        return bool(objects.children(url))
    except SourceError:  # reading may be allowed where listing is not
        return False


def _add_folder(folder: str, kinds: Kinds, found: Listing) -> None:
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


def _unpacked(location: str, pattern: str, kinds: Kinds, found: Listing) -> list[str]:
    """The members of an archive that match a pattern, or else those that are data."""
    with open_handle(location) as archive:
        names = _natural(members.names(archive))
    names = [name for name in names if not any(part.startswith((".", "__MACOSX")) for part in name.split("/"))]
    wanted = [name for name in names if (fnmatchcase(name, pattern) if pattern else kinds.has_ending(name))]
    if not wanted:
        what = f"nothing that matches {pattern!r}" if pattern else "no files of a known format"
        raise BuildError(f"{locations.shown(location)}: holds {what}\nName its members, as in 'a.zip!/*.dat'.")
    found.passed_over.extend(
        members.member_location(location, name) for name in names if not pattern and name not in wanted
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


def _read_list(item: Input) -> Iterator[Input]:
    with open_handle(item.location) as handle:
        data = handle.read(0, handle.stamp().size)
    try:
        lines = [line.strip() for line in data.decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        lines = ["\0"]
    if any("\0" in line for line in lines):
        raise SourceError(locations.shown(item.location), "the list is not UTF-8 text", "Save it as UTF-8.")
    remote = locations.is_url(item.location)
    for line in lines:
        if not line or line.startswith("#"):
            continue
        if line[0] == line[-1] and line[0] in "\"'":  # as Windows' "Copy as path" writes it
            line = line[1:-1]
        if remote:
            yield parse_input(_listed_url(item.location, line), "")
            continue
        # A relative name counts from the working folder, or failing that from the list's own.
        path = os.path.join(".", line) if line.startswith(LIST) else line
        here, beside = (parse_input(path, start) for start in (item.start, os.path.dirname(item.location)))
        yield beside if not _exists(here) and _exists(beside) else here


def _listed_url(list_url: str, line: str) -> str:
    url = locations.join(list_url, locations.from_user(line) if line.startswith("/vsi") else line)
    if not (locations.is_web(url) or locations.is_object(url)):
        raise SourceError(list_url, f"a remote list may not name the local file {line!r}", "Download the list.")
    return url


def _exists(item: Input) -> bool:
    if item.pattern:
        return any(glob.iglob(os.path.join(glob.escape(item.location), item.pattern), recursive=True))
    return os.path.exists(item.location)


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


def _real_folders(found: Sequence[str]) -> list[str]:
    """Resolve links in the folders only: a file keeps its own name, which may hold its date."""
    real: dict[str, str] = {}
    resolved = []
    for location in found:
        folder, _, name = location.rpartition(os.sep)
        if locations.is_url(location) or name in ("", ".", ".."):
            resolved.append(locations.canonical(location))
            continue
        if folder not in real:
            real[folder] = os.path.join(os.path.realpath(folder + os.sep), "")
        resolved.append(real[folder] + name)
    return resolved
