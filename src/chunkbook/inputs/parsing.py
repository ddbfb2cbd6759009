"""Inputs as people give them (files, folders, globs, URLs, lists), pinned down."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from chunkbook.errors import SourceError, UsageError
from chunkbook.model.options import Input
from chunkbook.storage import locations
from chunkbook.storage.opening import open_handle

LIST = "@"

_MAGIC = re.compile(r"[*?[]")
_URL_MAGIC = re.compile(r"^[^?]*?//[^/]*/[^?]*?[*[]")
_KEY_MAGIC = re.compile(r"^.*?//[^/]*/.*?[*?[]")


def parse_input(given: str | os.PathLike[str], start: str) -> Input:
    """Pin an input down, so that it means the same from any working folder."""
    text = os.fspath(given)
    if not text:
        raise UsageError("an input is empty\nGive a file, a folder, a glob, a URL or @list.txt.")
    if text.startswith(LIST) and not os.path.exists(text):
        if locations.is_url(location := locations.canonical(locations.from_user(text[1:]))):
            locations.refuse_credentials(location)
        return Input(location, LIST, start)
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
    real = real_folders([item.location for item in inputs])
    return [item._replace(location=location) for item, location in zip(inputs, real, strict=True)]


def named_urls(inputs: Sequence[Input]) -> Iterator[str]:
    """The URLs that the user gave: as inputs, or in a list on this machine."""
    for item in inputs:
        if locations.is_url(item.location):
            yield item.location
        elif item.pattern == LIST:
            yield from named_urls(list(read_list(item)))


def read_list(item: Input) -> Iterator[Input]:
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


def real_folders(found: Sequence[str]) -> list[str]:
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
