"""The names of files as a recipe stores them: relative to the recipe, and in Unicode whatever the locale.

Where the locale is ASCII, as it may be under cron, Python spells each other byte of a name as a lone surrogate, and
refuses a name with any other character. Such names are taken to be UTF-8 on the disk. A recipe is then the same in
either locale, and can be read in both.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from chunkbook.recipefile.refusals import damaged
from chunkbook.storage import locations


def to_stored(recipe: str, files: Iterable[str]) -> list[str]:
    """Return paths and URLs as the recipe at the location `recipe` stores them."""
    return [to_unicode(stored) for stored in locations.relative_to(recipe, files)]


def inputs_to_stored(recipe: str, inputs: Sequence[str]) -> list[str]:
    """Like `to_stored`, for what may be a folder that the recipe itself lies in.

    That is stored as '.' or '..', not by its name, so that it can be renamed or copied with the recipe inside.
    """
    dots = {}
    if not locations.is_url(recipe):
        for levels_up, folder in enumerate(PurePath(recipe).parents):
            dots[str(folder)] = "/".join([".."] * levels_up) or "."
    stored = to_stored(recipe, inputs)
    return [dots.get(location, name) for location, name in zip(inputs, stored, strict=True)]


def from_stored(recipe: str, stored: str) -> str:
    """The inverse of `to_stored` for one file: its absolute path or its URL."""
    try:
        if "\0" in stored:
            raise ValueError("it holds a NUL")
        location = locations.resolve(recipe, stored)
        if location.isascii() or locations.is_url(location):
            return location
        return to_locale(location)
    except ValueError as error:
        raise damaged(recipe, f"{stored!r} is no path or URL") from error


def to_unicode(name: str) -> str:
    """Return a name or a glob with its surrogates read as UTF-8. One that is not UTF-8 is returned as it is."""
    if name.isascii():
        return name
    try:
        return name.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeError:
        return name


def to_locale(name: str) -> str:
    """The inverse of `to_unicode`: the name as this process would get it from a listing of its folder."""
    try:
        os.fsencode(name)
    except UnicodeEncodeError:
        return os.fsdecode(name.encode("utf-8", "surrogateescape"))
    return name
