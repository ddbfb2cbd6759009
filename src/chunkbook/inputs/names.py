"""What a file's name says: its place in the order, which globs match it, and whether it is a mere sidecar."""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from chunkbook.storage import locations

_SIDECAR_ENDINGS = {
    ".md5", ".sha1", ".sha256", ".sha512", ".xml", ".json", ".txt", ".md", ".html", ".log", ".idx", ".dmrpp",
    ".png", ".jpg", ".pdf", ".csv", ".sh", ".py", ".recipe", ".part", ".tmp", ".crdownload", ".bak", ".orig",
    ".ovr", ".msk", ".tfw", ".prj", ".aux", ".dbf", ".cpg", ".hdr", ".vrt", ".index", ".chunks", ".nca", ".ncml",
}  # fmt: skip
_NUMBER = re.compile(r"([0-9]+)")
_DIGITS_ALIKE = str.maketrans("123456789", "0" * 9)
_LEADING_DOTS = re.compile(r"^(\.\.?/)+")


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names with their numbers compared as numbers: day9 comes before day10."""
    in_plain_order = sorted(names)
    shapes = "\0".join(in_plain_order).translate(_DIGITS_ALIKE).split("\0")
    if len(set(shapes)) == 1:  # as the names of a series mostly are
        return in_plain_order
    return sorted(in_plain_order, key=_natural_key)


def _natural_key(name: str) -> tuple[list[str | int], str]:
    pieces: list[str | int] = list(_NUMBER.split(name))
    pieces[1::2] = map(int, pieces[1::2])  # split puts the numbers at the odd places
    return pieces, name


def without_query(location: str) -> str:
    """Return a location without a URL's query, as in 'a.nc?download=1', so that it ends as the file's name does."""
    return location.partition("?")[0] if locations.is_web(location) else location


def is_sidecar(location: str, pattern: str = "") -> bool:
    """Return whether this is a checksum, sidecar or partial download that `pattern` does not ask for by its ending."""
    return _has_sidecar_ending(without_query(location)) and not _has_sidecar_ending(pattern)


def _has_sidecar_ending(name: str) -> bool:
    return name[name.rfind(".") :].lower() in _SIDECAR_ENDINGS or name.endswith("~")


def matches_any(location: str, input_folder: str, patterns: Sequence[str]) -> bool:
    """Return whether a pattern, or its plain text, matches the end of the file's path.

    It may also match the end of the path of a folder that holds the file, if that lies inside `input_folder`.
    """
    if not patterns:
        return False
    path = plain_path(location)
    folders_inside = 0
    if input_folder and location.startswith(input_folder):
        folders_inside = plain_path(location.removeprefix(input_folder)).strip("/").count("/")
    paths = [path.rsplit("/", up)[0] for up in range(folders_inside + 1)]
    if locations.is_web(location) and "?" in location:
        paths.append(plain_path(without_query(location)))
    for given in patterns:
        pattern = _LEADING_DOTS.sub("", given).strip("/")
        if any(_ends_with(path, pattern) for path in paths):
            return True
        # In a pattern of several names, a '*' may also stand for several folders.
        if "/" in pattern and fnmatchcase(path, f"*/{pattern}"):
            return True
    return False


def _ends_with(path: str, pattern: str) -> bool:
    names_in_pattern = pattern.count("/") + 1
    end = "/".join(path.split("/")[-names_in_pattern:])
    return end == pattern or fnmatchcase(end, pattern)


def plain_path(location: str) -> str:
    """Return a location as people type it in a pattern: with '/' between names, and no escapes."""
    return unquote(location) if locations.is_url(location) else location.replace(os.sep, "/")


def matches_glob(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Return whether the names along a path match the parts of a glob, where '**' stands for any number of them."""
    if not patterns:
        return not names
    if patterns[0] == "**":
        return any(matches_glob(names[skipped:], patterns[1:]) for skipped in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], patterns[0]) and matches_glob(names[1:], patterns[1:])
