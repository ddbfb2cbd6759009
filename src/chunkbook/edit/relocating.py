"""Pointing a recipe at files that have moved."""

import os
from collections.abc import Callable, Sequence
from urllib.parse import quote, unquote

from chunkbook.errors import UsageError
from chunkbook.storage import locations


def mover(old: str, new: str, sources: Sequence[str]) -> Callable[[str], str]:
    """A function that rewrites the prefix `old`: a folder if any source is in it, else the start of a name."""
    old, new = (locations.canonical(locations.from_user(prefix)) for prefix in (old, new))
    if locations.is_url(new):
        locations.refuse_credentials(new)
    old, new = old.rstrip("/" + os.sep), new.rstrip("/" + os.sep)
    separator = "/" if locations.is_url(old) else os.sep
    is_folder = any(source.startswith(old + separator) for source in sources)
    if not is_folder and not any(source.startswith(old) for source in sources):
        example = f"The first is {sources[0]}." if sources else "The recipe has none."
        raise UsageError(f"no source starts with {old}\n{example}")

    def move(location: str) -> str:
        if not (location + separator).startswith(old + separator * is_folder):
            return location
        rest = location[len(old) :]
        if locations.is_url(old) and not locations.is_url(new):
            return os.path.normpath(new + unquote(rest))
        if locations.is_url(new) and not locations.is_url(old):
            return new + quote(rest.replace(os.sep, "/"), "/!")
        return new + rest

    return move
