"""The fields in which the names and folders of some files differ, and the patterns that pick them out."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_SEPARATORS = ("_.", "_", "_.-")
"""Hyphens come last, since a model may be called MPI-ESM1-2-HR."""
_VARIANT = r"r\d+i\d+p\d+(?:f\d+)?"
"""An ensemble member in CMIP."""
_DIMENSION_BY_PREFIX = {
    **dict.fromkeys(["r", "m", "e", "p", "en", "ens", "mem", "mbr", "gep", "real"], "member"),
    **dict.fromkeys(["f", "fh", "fhr"], "lead"),
    "b": "band",
    "d": "domain",
}
_DIMENSION_WORDS = ("band", "channel", "face", "layer", "level", "member", "run", "station", "tile", "depth")


class NameField(NamedTuple):
    """One field of all the names."""

    labels: list[str]
    """One for each file."""
    patterns: list[str]
    """Regular expressions that may give these labels, the plainest first. They have not been tried."""
    dim: str = ""
    """What the field stands for, if that can be told."""


def name_fields(file_paths: Sequence[str]) -> Iterator[NameField]:
    """Yield the fields that differ among these paths, which have slashes. The same labels may come several times."""
    names = [path.rpartition("/")[2] for path in file_paths]
    for separators in _SEPARATORS:
        yield from _separated_fields(names, separators)
    yield from _middle(names)
    yield from _folders(file_paths)


def _separated_fields(names: Sequence[str], separators: str) -> Iterator[NameField]:
    """Count the fields from the left, and from the right as well, since names may differ in how many they have."""
    separator = f"[{separators}]" if len(separators) > 1 else separators
    field = f"[^{separators}]"
    split_names = [re.split(f"([{separators}])", name) for name in names]
    for count in range((min(map(len, split_names)) + 1) // 2):
        from_left = f"^(?:{field}*{separator}){{{count}}}({field}+)" if count else f"^({field}+)"
        from_right = f"({field}+)(?:{separator}{field}*){{{count}}}$"
        for index, by_position in ((2 * count, from_left), (-2 * count - 1, from_right)):
            labels = [pieces[index] for pieces in split_names]
            if len(set(labels)) == 1 or not all(labels):
                continue
            position = index % len(split_names[0])
            before = _escaped("".join(split_names[0][max(position - 2, 0) : position]))
            after = _escaped("".join(split_names[0][position + 1 : position + 3]))
            by_neighbours = [f"{before}({field}+)", f"({field}+){after}"]
            just_before = _escaped(split_names[0][position - 1]) if position else "^"
            yield from _numbered(labels, just_before)
            yield NameField(labels, [f"({_VARIANT})", *by_neighbours, by_position], _dimension_of(labels))


def _numbered(labels: Sequence[str], before: str) -> Iterator[NameField]:
    """Yield the numbers of a field such as 'tile1', so that 10 comes after 2."""
    prefix = labels[0].rstrip("0123456789")
    numbers = [label.removeprefix(prefix) for label in labels]
    if prefix.isalpha() and all(label.startswith(prefix) for label in labels) and all(map(str.isdecimal, numbers)):
        yield NameField(numbers, [rf"{before}{prefix}(\d+)"], _dimension_of(labels))


def _dimension_of(labels: Sequence[str]) -> str:
    if all(re.fullmatch(_VARIANT, label) for label in labels):
        return "member"
    prefixes = {re.split(r"\d", label)[0].lower() if re.search(r"\d", label) else "" for label in labels}
    if len(prefixes) > 1:
        return ""
    prefix = prefixes.pop()
    return prefix if prefix in _DIMENSION_WORDS else _DIMENSION_BY_PREFIX.get(prefix, "")


def _middle(names: Sequence[str]) -> Iterator[NameField]:
    """Yield all that lies between the start and the end that the names share."""
    start = os.path.commonprefix(list(names)).rstrip("0123456789")  # noqa: RUF071 (these are not folders)
    backwards = [name[len(start) :][::-1] for name in names]
    end = os.path.commonprefix(backwards)[::-1].lstrip("0123456789")  # noqa: RUF071
    labels = [name[len(start) : len(name) - len(end)] for name in names]
    if all(labels):
        yield NameField(labels, [f"^{_escaped(start)}(.+){_escaped(end)}$"])


def _folders(file_paths: Sequence[str]) -> Iterator[NameField]:
    split_paths = [path.split("/") for path in file_paths]
    for height in range(1, min(map(len, split_paths))):
        labels = [pieces[-height - 1] for pieces in split_paths]
        if len(set(labels)) > 1:
            below = "/[^/]+$" if height == 1 else f"(?:/[^/]+){{{height}}}$"
            for numbered in _numbered(labels, "/"):
                yield numbered._replace(patterns=[numbered.patterns[0] + below])
            yield NameField(labels, [f"([^/]+){below}"], _dimension_of(labels))


def _escaped(text: str) -> str:
    """Escape no more than a regular expression needs. A percent sign would make the pattern one for a date."""
    escaped = re.sub(r"[][.^$*+?{}()|\\]", r"\\\g<0>", text).replace("%", "[%]")
    return "".join(character if character.isprintable() else "." for character in escaped)
